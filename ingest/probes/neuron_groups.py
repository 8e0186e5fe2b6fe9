"""Groups of MLP neurons: as users list them, and as masks over a model."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from topicscope.ingest.models.anatomy import Anatomy
from topicscope.ingest.models.checkpoints import Shape
from topicscope.warehouse.errors import TopicscopeError
from topicscope.warehouse.results import details


def read_neurons(listed: Any) -> list[tuple[int, int]]:
    """(layer, neuron) from "7.1201,9.840", a list of names or pairs, or a table of results."""
    if isinstance(listed, pa.Table) and "neurons" in details(listed):
        listed = details(listed)["neurons"]
    elif {"layer", "neuron"} <= set(
        getattr(listed, "column_names", getattr(listed, "columns", ()))
    ):
        listed = zip(np.asarray(listed["layer"]), np.asarray(listed["neuron"]), strict=True)
    elif isinstance(listed, str):
        listed = listed.replace(",", " ").split()
    neurons = [
        _read_neuron(each) for each in (listed if isinstance(listed, Iterable) else [listed])
    ]
    if not neurons:
        raise TopicscopeError("The list of neurons is empty.")
    return neurons


def group_of(neurons: Iterable[tuple[Any, Any]], shape: Anatomy | Shape) -> Tensor:
    """[layers, neurons]: true for these, which the model must have."""
    group = torch.zeros(shape.layers, shape.mlp_size, dtype=torch.bool)
    for layer, neuron in neurons:
        if layer >= shape.layers or neuron >= shape.mlp_size:
            raise TopicscopeError(
                f"There is no neuron {layer}.{neuron}: the model has layers 0-{shape.layers - 1}, "
                f"each with neurons 0-{shape.mlp_size - 1}."
            )
        group[layer, neuron] = True
    return group


def random_group(group: Tensor, generator: np.random.Generator) -> Tensor:
    """As many neurons from each layer. They are others, as far as the layer has enough."""
    order = (torch.from_numpy(generator.random(group.shape)) + group).argsort(dim=1)
    is_drawn = torch.arange(group.shape[1]) < group.sum(dim=1, keepdim=True)
    return torch.zeros_like(group).scatter(1, order, is_drawn)


def _read_neuron(each: Any) -> tuple[int, int]:
    name = ".".join(map(str, each)) if isinstance(each, tuple | list | np.ndarray) else each
    # A float will not do, since 9.840 would be neuron 84.
    found = isinstance(name, str) and re.fullmatch(r"([0-9]{1,9})\.([0-9]{1,9})", name)
    if not found:
        raise TopicscopeError(f'Write a neuron as LAYER.NEURON, such as "7.1201", not {each!r}.')
    return int(found[1]), int(found[2])
