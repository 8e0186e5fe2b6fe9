"""Matrix products, by the quickest route that the device has.

torch sends float32 products on a CPU to MKL, which leaves AVX-512 unused on AMD processors.
The oneDNN kernels that torch also ships use it, and take weights laid out ahead of time.
"""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

TYPICAL_BATCH = 256

StandIns = Mapping[nn.Module, Callable[[Tensor], Tensor]]


class _Thread(threading.local):
    stand_ins: StandIns | None = None


_thread = _Thread()


class FastLinear(nn.Module):
    """x @ weight.T + bias, with gradients for x alone. `weight` is [outputs, inputs].

    The product is taken in the type of x, or in that of `torch.autocast`, whatever the weights are
    stored in. With `keeps_copies` they are converted for that once, and otherwise on every call.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None, *, keeps_copies: bool = True) -> None:
        super().__init__()
        self.weight, self.bias = weight, bias
        self.keeps_copies = keeps_copies
        self.copies: dict[torch.dtype, Tensor] = {}

    def forward(self, x: Tensor) -> Tensor:
        if _thread.stand_ins and self in _thread.stand_ins:
            return _thread.stand_ins[self](x)
        if torch.is_autocast_enabled(x.device.type):
            x = x.to(torch.get_autocast_dtype(x.device.type))
        return _Product.apply(x, self) if x.requires_grad else self.product(x)

    def product(self, x: Tensor) -> Tensor:
        if not self.keeps_copies:
            return self.uncopied(x)
        return _product(x, self._weight_for(x), None if self.bias is None else self.bias.to(x))

    def uncopied(self, x: Tensor) -> Tensor:
        """The product, with no converted weights kept."""
        return _product(x, self.weight.to(x), None if self.bias is None else self.bias.to(x))

    def _weight_for(self, x: Tensor) -> Tensor:
        if (copy := self.copies.get(x.dtype)) is None:
            with _copying:
                if (copy := self.copies.get(x.dtype)) is None:
                    copy = self.copies[x.dtype] = _laid_out(self.weight.to(x))
        return copy


_copying = threading.Lock()


@contextmanager
def standing_in(stand_ins: StandIns | None) -> Iterator[None]:
    """In this thread, let other functions take the place of some FastLinear layers."""
    _thread.stand_ins = stand_ins
    try:
        yield
    finally:
        _thread.stand_ins = None


class _Product(torch.autograd.Function):
    """Keeps no converted weights for the backward pass, where they would add up to a model."""

    @staticmethod
    def forward(context: Any, x: Tensor, linear: FastLinear) -> Tensor:
        context.linear = linear
        return linear.product(x)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _product(gradient, context.linear.weight.to(gradient).T, None), None


def _product(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    if _uses_onednn(x):
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
    return nn.functional.linear(x, weight, bias)


def _laid_out(weight: Tensor) -> Tensor:
    if _uses_onednn(weight):
        return torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), TYPICAL_BATCH)
    return weight


def speed_up(module: nn.Module, keeps_copies: bool = True) -> None:
    """Swap a transformers model's linear layers for FastLinear. `matrix_of` still reads them."""
    for name, child in module.named_children():
        if not linear_sizes(child):
            speed_up(child, keeps_copies)
        elif not isinstance(child, FastLinear):
            fast = FastLinear(matrix_of(child), bias_of(child), keeps_copies=keeps_copies)
            setattr(module, name, fast)


def linear_sizes(module: Any) -> tuple[int, int] | None:
    """(inputs, outputs) of a linear layer, even a quantised one. None for any other module."""
    if "Linear" in type(module).__name__ and hasattr(module, "in_features"):
        return module.in_features, module.out_features
    if isinstance(module, FastLinear):
        return module.weight.shape[1], module.weight.shape[0]
    return (module.nx, module.nf) if _is_transposed(module) else None


def matrix_of(module: Any) -> Tensor:
    """A linear layer's [outputs, inputs] weights, as they are stored."""
    weight = module.weight.detach()
    return weight.T if _is_transposed(module) else weight


def bias_of(module: Any) -> Tensor | None:
    return None if module.bias is None else module.bias.detach()


def _is_transposed(module: nn.Module) -> bool:
    return type(module).__name__ == "Conv1D"  # GPT-2's linear layer


@cache
def has_fast_bfloat16() -> bool:
    """Whether the CPU has instructions for it. Without them it is slower than float32."""
    return _has_onednn() and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()


def _uses_onednn(tensor: Tensor) -> bool:
    has_kernels = has_fast_bfloat16() if tensor.dtype == torch.bfloat16 else _has_onednn()
    return tensor.device.type == "cpu" and has_kernels


@cache
def _has_onednn() -> bool:
    """These operators are not public, so a torch without them falls back to the usual route."""
    return (
        torch.backends.mkldnn.is_available()
        and torch.backends.cpu.get_cpu_capability() == "AVX512"
        and hasattr(torch.ops.mkldnn, "_linear_pointwise")
        and hasattr(torch.ops.mkldnn, "_reorder_linear_weight")
    )
