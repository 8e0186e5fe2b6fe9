"""An ablation or a steering, applied to a transformers model that the user has loaded."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any

import pyarrow as pa
import torch

from topicscope.ingest.models.edits import adding, describe, editing, removing
from topicscope.ingest.probes.neuron_groups import group_of, read_neurons
from topicscope.warehouse.errors import TopicscopeError
from topicscope.warehouse.results import details


def ablated(model: Any, neurons: Any) -> AbstractContextManager[None]:
    """Within the block, these MLP neurons of a transformers model are 0 at every position.

    `neurons` is a result of `find`, `trace` or `ablate`, any table with the columns layer and
    neuron, names such as "7.1201,9.840", or (layer, neuron) pairs.
    """
    return editing(model, removing(group_of(read_neurons(neurons), describe(model))))


def steered(model: Any, doses: Any, strength: float = 1.0) -> AbstractContextManager[None]:
    """Within the block, `strength` times each dose is added to its neuron at every position.

    `doses` is a result of `steer`, or a dict such as {"7.1201": 2.5}.
    """
    if isinstance(doses, pa.Table):
        doses = details(doses).get("doses")
    if not isinstance(doses, Mapping):
        raise TopicscopeError('Give a result of `steer`, or doses such as {"7.1201": 2.5}.')
    neurons = read_neurons(list(doses)) if doses else []
    amounts = torch.zeros(group_of(neurons, describe(model)).shape)
    for neuron, dose in zip(neurons, doses.values(), strict=True):
        amounts[neuron] = strength * dose
    return editing(model, adding(amounts))
