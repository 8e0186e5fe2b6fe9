"""Reading and changing MLP neurons in any dense decoder that transformers has loaded."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from topicscope.ingest.models.anatomy import Anatomy, anatomy_of, naming
from topicscope.warehouse.errors import TopicscopeError

# (layer, its [passages, positions, neurons] activations) -> the activations to go on with.
Edit = Callable[[int, Tensor], Tensor]


_described: WeakKeyDictionary[nn.Module, Anatomy] = WeakKeyDictionary()


def describe(model: Any) -> Anatomy:
    """Of a loaded model, with or without its language-model head."""
    if not hasattr(model, "base_model"):
        raise TopicscopeError(f"Expected a loaded transformers model, not {type(model).__name__}.")
    if model not in _described:
        with naming(type(model).__name__):
            _described[model] = anatomy_of(model)
    return _described[model]


def mlp_outputs(model: Any) -> list[Any]:
    """Each layer's last MLP projection. Its inputs are the neurons."""
    anatomy = describe(model)
    blocks = model.base_model.get_submodule(anatomy.blocks)
    return [block.get_submodule(anatomy.mlp_output) for block in blocks]


@contextmanager
def editing(model: Any, edit: Edit | None) -> Iterator[None]:
    """Pass every layer's activations through `edit` until the block ends."""
    modules, passages = mlp_outputs(model), 0

    def count(_: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        nonlocal passages
        passages = len(inputs[0])

    def hook(layer: int, _: nn.Module, inputs: tuple[Tensor]) -> Tensor:
        [values] = inputs
        if edit and values.ndim == 2:  # OPT runs its MLPs on all passages' positions in a row.
            return edit(layer, values.unflatten(0, (passages, -1))).flatten(0, 1)
        return edit(layer, values) if edit else values

    with ExitStack() as hooks:
        first_block = model.base_model.get_submodule(describe(model).blocks)[0]
        hooks.enter_context(first_block.register_forward_pre_hook(count))
        for layer, module in enumerate(modules):
            hooks.enter_context(module.register_forward_pre_hook(partial(hook, layer)))
        yield


def removing(is_removed: Tensor) -> Edit:
    """Set neurons to 0. `is_removed` is [layers, neurons], or [passages, layers, neurons]."""
    return lambda layer, values: torch.where(
        is_removed[..., layer, None, :].to(values.device), 0, values
    )


def adding(doses: Tensor) -> Edit:
    """Add [layers, neurons] doses at every position."""
    return lambda layer, values: values + doses[layer].to(values)


def holding(layer: int, neuron: int, value: Tensor) -> Edit:
    """Hold one neuron at a value, at every position but the start token's."""

    def edit(current: int, values: Tensor) -> Tensor:
        if current == layer:
            values = values.clone()
            values[:, 1:, neuron] = value.item()
        return values

    return edit
