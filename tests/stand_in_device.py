"""A make-believe GPU. It computes on the CPU, and fails wherever a real one would on devices.

Mixing its tensors with the CPU's is an error, and so is handing one to NumPy.
"""

import threading
from contextlib import contextmanager

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

DEVICE, CPU = torch.device("mps"), torch.device("cpu")
# These take a CPU tensor beside the device's: as an index, a source to copy, or for its shape.
MAY_MIX = {
    "copy_",
    "view_as",
    "expand_as",
    "reshape_as",
    "__set__",
    "_has_compatible_shallow_copy_type",
}


def tensors_in(values):
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from tensors_in(value)


def is_there(value):
    is_dense = isinstance(value, Tensor) and not value.is_mkldnn and not value.is_sparse_csr
    return is_dense and not value.is_sparse and hasattr(value.untyped_storage(), "is_there")


def put_there(value):
    if isinstance(value, Tensor) and not value.is_meta:
        value.untyped_storage().is_there = True
    return value


class StandIn(TorchFunctionMode):
    operations = 0

    def __torch_function__(self, function, _, arguments=(), options=None):
        options, name = dict(options or {}), getattr(function, "__name__", "")
        tensors = list(tensors_in((*arguments, *options.values())))
        is_any_there = any(map(is_there, tensors))
        if name == "__get__" and function.__self__ is Tensor.device and is_any_there:
            return DEVICE
        if name in ("numpy", "__array__") and is_any_there:
            raise TypeError("Cannot convert a tensor of the stand-in device to NumPy.")
        if name in ("to", "cpu", "type_as"):
            return self._move(name, *arguments, **options)
        target = options.get("device") if name != "_parse_to" else None
        if target is not None and torch.device(target).type == DEVICE.type:
            made = function(*arguments, **options | {"device": CPU})
            return put_there(made.clone())
        if is_any_there and name not in MAY_MIX:
            self._check(name, arguments, tensors)
        result = function(*arguments, **options)
        if is_any_there and target is None and name != "copy_":
            StandIn.operations += 1
            if not name.endswith("_as") or is_there(arguments[0]):
                for each in tensors_in([result]):
                    put_there(each)
        return result

    @staticmethod
    def _check(name, arguments, tensors):
        if name in ("__getitem__", "__setitem__") and is_there(arguments[0]):
            return
        if any(each.ndim and each.numel() and not is_there(each) for each in tensors):
            raise RuntimeError(f"Expected all tensors to be on the same device, in {name}.")

    @staticmethod
    def _move(name, tensor, *arguments, **options):
        given = [CPU] if name == "cpu" else [*arguments, *options.values()]
        goes_there, dtype = is_there(tensor), tensor.dtype
        for each in given:
            if isinstance(each, Tensor):
                goes_there, dtype = is_there(each), each.dtype
            elif isinstance(each, torch.dtype):
                dtype = each
            elif isinstance(each, str | torch.device):
                if torch.device(each).type == "meta":
                    return tensor.to(*arguments, **options)
                goes_there = torch.device(each).type == DEVICE.type
        moved = tensor.to(dtype, copy=goes_there != is_there(tensor))
        return put_there(moved) if goes_there else moved


@contextmanager
def standing_in(monkeypatch):
    """Makes it the best device present, in this thread and in those that shards run on."""
    run = threading.Thread.run

    def run_there(thread):
        with StandIn():
            run(thread)

    with monkeypatch.context() as patch, StandIn():
        patch.setattr(threading.Thread, "run", run_there)
        patch.setattr(torch.accelerator, "current_accelerator", lambda **_: DEVICE)
        patch.setattr(torch.accelerator, "device_count", lambda: 1)
        yield
