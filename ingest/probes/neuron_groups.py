"""Groups of MLP neurons: as users list them, and as masks over a model."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from topicscope.warehouse.errors import TopicscopeError
from topicscope.warehouse.results import details


def read_neurons(listed: Any, noun: str = "neuron") -> list[tuple[int, int]]:
    """(layer, neuron) from "7.1201,9.840", a list of names or pairs, or a table of results.

    Of a trace, they are the rows that push toward the word, unless it has been cut to the others.
    """
    more = details(listed) if isinstance(listed, pa.Table) else {}
    columns = set(getattr(listed, "column_names", getattr(listed, "columns", ())))
    if more.get("noun", noun) != noun:
        raise TopicscopeError(f"That result lists {more['noun']}s, and {noun}s are needed here.")
    if "neurons" in more:
        listed = more["neurons"]
    elif {"layer", "neuron"} <= columns:
        places = np.column_stack([np.asarray(listed[name]) for name in ("layer", "neuron")])
        is_toward = np.asarray(listed["contribution"] if "contribution" in columns else []) >= 0
        listed = places[is_toward] if is_toward.any() else places
    elif columns:
        raise TopicscopeError("A table of neurons needs the columns layer and neuron.")
    elif isinstance(listed, str):
        listed = listed.replace(",", " ").split()
    neurons = [
        _read_neuron(each) for each in (listed if isinstance(listed, Iterable) else [listed])
    ]
    if not neurons:
        raise TopicscopeError("The list of neurons is empty.")
    return neurons


def group_of(neurons: Iterable[tuple[Any, Any]], layers: Sequence[int], size: int) -> Tensor:
    """[layers up to the last, size]: true for these neurons, which must be among them."""
    group = torch.zeros(layers[-1] + 1, size, dtype=torch.bool)
    for layer, neuron in neurons:
        if layer not in layers or neuron >= size:
            known = f"layers 0-{layers[-1]}, each" if len(layers) > 1 else f"layer {layers[0]},"
            raise TopicscopeError(
                f"There is no neuron {layer}.{neuron}: the model has {known} with neurons "
                f"0-{size - 1}."
            )
        group[layer, neuron] = True
    return group


def names_of(group: Tensor) -> list[str]:
    return [f"{layer}.{neuron}" for layer, neuron in group.nonzero().tolist()]


def random_group(group: Tensor, generator: np.random.Generator) -> Tensor:
    """As many neurons from each layer. They are others, as far as the layer has enough."""
    drawn = torch.zeros_like(group)
    for layer in group.any(dim=1).nonzero()[:, 0]:
        order = torch.from_numpy(generator.random(group.shape[1])) + group[layer]
        drawn[layer, order.topk(int(group[layer].sum()), largest=False).indices] = True
    return drawn


def _read_neuron(each: Any) -> tuple[int, int]:
    name = ".".join(map(str, each)) if isinstance(each, tuple | list | np.ndarray) else each
    # A float will not do, since 9.840 would be neuron 84.
    found = isinstance(name, str) and re.fullmatch(r"([0-9]{1,9})\.([0-9]{1,9})", name)
    if not found:
        raise TopicscopeError(f'Write a neuron as LAYER.NEURON, such as "7.1201", not {each!r}.')
    return int(found[1]), int(found[2])
