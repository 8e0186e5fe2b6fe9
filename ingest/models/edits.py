"""Reading and changing the neurons and attention heads of any dense decoder in transformers."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from topicscope.ingest.models.anatomy import Anatomy, anatomy_of, naming
from topicscope.ingest.models.linear import linear_sizes
from topicscope.warehouse.errors import TopicscopeError

# (layer, its [passages, positions, neurons] activations) -> the activations to go on with.
Edit = Callable[[int, Tensor], Tensor]

ATTENTION_OUTPUT = re.compile(r"(?<!linear_)att(n|ention)\.((o|out|c)_proj|dense|wo)$")

_described: WeakKeyDictionary[nn.Module, Anatomy] = WeakKeyDictionary()


def describe(model: Any) -> Anatomy:
    """Of a loaded model, with or without its language-model head."""
    if not hasattr(model, "base_model"):
        raise TopicscopeError(f"Expected a loaded transformers model, not {type(model).__name__}.")
    if model not in _described:
        with naming(type(model).__name__):
            _described[model] = anatomy_of(model)
    return _described[model]


def blocks_of(model: Any) -> list[Any]:
    return list(model.base_model.get_submodule(describe(model).blocks))


def mlp_outputs(model: Any) -> list[Any]:
    """Each layer's last MLP projection. Its inputs are the neurons."""
    return [block.get_submodule(describe(model).mlp_output) for block in blocks_of(model)]


def attention_outputs(model: Any) -> tuple[dict[int, Any], int]:
    """(by layer, the projection whose inputs are the attention heads, the number of heads).

    A layer that mixes positions in another way, such as by a convolution, has none.
    """
    heads = getattr(model.config.get_text_config(), "num_attention_heads", 0)
    return {
        layer: module
        for layer, block in enumerate(blocks_of(model) if heads else ())
        for name, module in block.named_modules()
        if ATTENTION_OUTPUT.search(name) and (size := linear_sizes(module)) and not size[0] % heads
    }, heads


@contextmanager
def editing(
    model: Any, edit: Edit | None, modules: Mapping[int, Any] | None = None, after: bool = False
) -> Iterator[None]:
    """Pass every layer's neurons through `edit` until the block ends. Inner blocks edit first.

    With `modules`, by layer, their inputs take the neurons' place, or `after` them their outputs.
    """
    passages = 0

    def count(_: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        nonlocal passages
        passages = len(inputs[0])

    def hook(edit: Edit, layer: int, _: nn.Module, *call: Any) -> Any:
        values, *rest = (call[-1],) if isinstance(call[-1], Tensor) else call[-1]
        if values.ndim == 2:  # OPT runs its MLPs on all passages' positions in a row.
            values = edit(layer, values.unflatten(0, (passages, -1))).flatten(0, 1)
        else:
            values = edit(layer, values)
        return values if isinstance(call[-1], Tensor) else (values, *rest)

    modules = dict(enumerate(mlp_outputs(model))) if modules is None else modules
    with ExitStack() as hooks:
        if edit:
            hooks.enter_context(blocks_of(model)[0].register_forward_pre_hook(count))
            for layer, each in modules.items():
                register = each.register_forward_hook if after else each.register_forward_pre_hook
                hooks.enter_context(register(partial(hook, edit, layer), prepend=True))
        yield


def removing(is_removed: Tensor) -> Edit:
    """Set neurons to 0. `is_removed` is [layers, neurons], or [passages, layers, neurons]."""

    def edit(layer: int, values: Tensor) -> Tensor:
        mask = is_removed[..., layer, None, :]
        return torch.where(mask.to(values.device), 0, values) if mask.any() else values

    return edit


def adding(doses: Tensor) -> Edit:
    """Add [layers, neurons] doses at every position."""
    return lambda layer, values: values + doses[layer].to(values)
