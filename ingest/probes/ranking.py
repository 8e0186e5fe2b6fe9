"""Choosing the neurons or heads behind a word: estimate all of them, then patch the best."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from topicscope.ingest.probes.cases import Case
from topicscope.ingest.probes.patching import Group, Patching, Unit
from topicscope.ingest.probes.probe import Probe, Progress, Units

OPPOSED = 3
# The rules overrate some early neurons, so this many past the limit are patched too. Those that
# measure most alone are listed instead, if they also undo more together, as they may not.
# Heads stay as ranked, since others often make up for a patched one.
SPARE_NEURONS = 10
OTHERS, OTHERS_MEASURED = 10, 3
FEWEST_TO_HOLD_OUT = 4


@dataclass(frozen=True)
class Ranking:
    """Each list is in order of the size of the contribution."""

    first: Patching  # Of the first case, with its gradients.
    toward: list[Unit]
    opposed: list[Unit]
    others: list[Unit]  # Toward the word: heads beside neurons, or neurons beside heads.
    halves: list[list[Unit]]  # `toward`, as the even cases alone pick it and the odd, if enough.
    contributions: dict[Units, Tensor]  # [layers, units] means over the cases.
    drops: dict[Unit, np.ndarray]  # [cases]: what the measure loses with that one patched.


def rank(
    probe: Probe,
    cases: Sequence[Case],
    listed: Units,
    layers: Sequence[int],
    limit: int,
    progress: Progress,
) -> Ranking:
    other = probe.heads if listed is probe.neurons else probe.neurons
    shape = 2, probe.checkpoint.layers
    sums = {units: torch.zeros(*shape, units.count) for units in (listed, other)}
    first = Patching(probe, cases[0])
    with progress("Ranking", len(cases)) as advance:
        for at, patching in enumerate(patchings(first, cases)):
            patching.estimate()
            for units, each in sums.items():
                each[at % 2] += patching.contributions(units)
            advance(1)
    means = {units: each.sum(dim=0) / len(cases) for units, each in sums.items()}
    parts = [(slice(None), means[listed])]
    if len(cases) >= FEWEST_TO_HOLD_OUT:
        parts += [(slice(at, None, 2), sums[listed][at]) for at in (0, 1)]
    size = limit + SPARE_NEURONS * (listed is probe.neurons)
    shortlists = [_strongest(listed, estimates, layers, size) for _, estimates in parts]
    opposed = _strongest(listed, means[listed], layers, OPPOSED, sign=-1)
    others = _strongest(other, means[other], layers, OTHERS)
    lists = *shortlists, opposed, others[:OTHERS_MEASURED]
    tested = list(dict.fromkeys(unit for each in lists for unit in each))
    drops = dict(
        zip(tested, _drops(first, cases, [[each] for each in tested], progress), strict=True)
    )
    choices = []
    for shortlist, (part, _) in zip(shortlists, parts, strict=True):
        order = np.argsort([-drops[unit][part].mean() for unit in shortlist], kind="stable")
        choices += [shortlist[:limit], [shortlist[at] for at in sorted(order[:limit])]]
    chosen = choices[::2]
    if chosen != choices[1::2]:
        together = _drops(first, cases, choices, progress).reshape(len(parts), 2, -1)
        for at, (part, _) in enumerate(parts):
            chosen[at] = choices[2 * at + together[at, :, part].mean(axis=1).argmax()]
    return Ranking(first, chosen[0], opposed, others, chosen[1:], means, drops)


def _drops(
    first: Patching, cases: Sequence[Case], lists: list[list[Unit]], progress: Progress
) -> np.ndarray:
    """[lists, cases]: what the measure loses with all of a list, which is of one kind, patched."""
    probe = first.probe
    groups = [group_with(probe, each[0].units if each else probe.neurons, each) for each in lists]
    with progress("Patching", len(cases) * len(groups)) as advance:
        found = [
            (each.plain.measure - each.measure(groups, advance)[0]).tolist()
            for each in patchings(first, cases)
        ]
    return np.array(found).T


def patchings(first: Patching, cases: Sequence[Case]) -> Iterator[Patching]:
    """One at a time, since each holds all of its prompt's activations."""
    yield first
    yield from (Patching(first.probe, case) for case in cases[1:])


def group_with(probe: Probe, units: Units, members: Iterable[Unit]) -> Group:
    mask = torch.zeros(probe.checkpoint.layers, units.count, dtype=torch.bool)
    for member in members:
        mask[member.layer, member.number] = True
    return Group(units, mask)


def _strongest(
    units: Units, contributions: Tensor, layers: Iterable[int], limit: int, sign: int = 1
) -> list[Unit]:
    """Up to `limit` that push toward the word, or with a `sign` of -1 against it."""
    rows = sorted(set(layers) & set(units.layers))
    values, places = (sign * contributions[rows]).flatten().sort(descending=True, stable=True)
    kept = places[values >= 0 if sign > 0 else values > 0][:limit].tolist()
    return [Unit(units, rows[at // units.count], at % units.count) for at in kept]
