"""An ablation or a steering, applied to a transformers model that the user has loaded."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from typing import Any

import pyarrow as pa
import torch
from torch import Tensor, nn

from topicscope.ingest.models.edits import Edit, adding, describe, editing, mlp_outputs, removing
from topicscope.ingest.probes.neuron_groups import group_of, read_neurons
from topicscope.warehouse.errors import TopicscopeError
from topicscope.warehouse.results import details

# Writes a layer's row of an edit into its [outputs, neurons] matrix and its bias.
Fold = Callable[[Tensor, Tensor, Tensor | None], None]


def ablated(model: Any, neurons: Any) -> AbstractContextManager[None]:
    """Within the block, these MLP neurons of a transformers model are 0 at every position.

    `neurons` is a result of `find`, `trace` or `ablate`, any table with the columns layer and
    neuron, names such as "7.1201,9.840", or (layer, neuron) pairs. Of a trace, it takes the rows
    that push toward the word. Saving within the block writes the model without them.
    """
    group = _group(model, read_neurons(neurons))
    return _edited(model, removing(group), group, _without)


def steered(model: Any, doses: Any, strength: float = 1.0) -> AbstractContextManager[None]:
    """Within the block, `strength` times each dose is added to its neuron at every position.

    `doses` is a result of `steer`, or a dict such as {"7.1201": 2.5}. Saving within the block
    writes the steered model if its MLPs have biases, as GPT-2's do, and fails otherwise.
    """
    if isinstance(doses, pa.Table):
        if details(doses).get("noun") == "feature":
            raise TopicscopeError("That result doses features, and neurons are needed here.")
        doses = details(doses).get("doses")
    if not isinstance(doses, Mapping):
        raise TopicscopeError('Give a result of `steer`, or doses such as {"7.1201": 2.5}.')
    neurons = read_neurons(list(doses)) if doses else []
    amounts = torch.zeros(_group(model, neurons).shape)
    for neuron, dose in zip(neurons, doses.values(), strict=True):
        amounts[neuron] = strength * dose
    return _edited(model, adding(amounts), amounts, _dosed)


def _group(model: Any, neurons: list[tuple[int, int]]) -> Tensor:
    anatomy = describe(model)
    return group_of(neurons, range(anatomy.layers), anatomy.mlp_size)


@contextmanager
def _edited(model: Any, edit: Edit, rows: Tensor, fold: Fold) -> Iterator[None]:
    """The model's own weights are never touched: `state_dict`, which saving reads, gets copies."""

    def into_state(row: Tensor, module: nn.Module, state: Any, prefix: str, _: object) -> None:
        weight = state.get(f"{prefix}weight")
        if type(module).__name__ not in ("Linear", "Conv1D") or weight is None or weight.is_meta:
            raise TopicscopeError(
                "An edit cannot be saved into quantised, offloaded or adapted weights. Load the "
                "model whole, in floating point, with any adapter merged."
            )
        keys = state.keys() & {f"{prefix}weight", f"{prefix}bias"}
        state.update({key: state[key].detach().clone() for key in keys})
        matrix = state[f"{prefix}weight"]
        fold(row, matrix if type(module) is nn.Linear else matrix.T, state.get(f"{prefix}bias"))

    with editing(model, edit), ExitStack() as hooks:
        for row, module in zip(rows, mlp_outputs(model), strict=True):
            if row.any():
                hooks.enter_context(module.register_state_dict_post_hook(partial(into_state, row)))
        yield


def _without(is_removed: Tensor, matrix: Tensor, bias: Tensor | None) -> None:
    matrix[:, is_removed] = 0


def _dosed(doses: Tensor, matrix: Tensor, bias: Tensor | None) -> None:
    if bias is None:
        raise TopicscopeError(
            "This model cannot be saved while it is steered: its MLPs have no bias to hold the "
            "doses. Save it outside `steered`, and keep the doses beside it."
        )
    bias += matrix.float() @ doses.to(matrix.device)
