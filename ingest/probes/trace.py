"""`trace`: the neurons or attention heads that make a word come next, and how much they explain."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from topicscope.ingest.engine.progress import Advance
from topicscope.ingest.engine.progress import progress as terminal_progress
from topicscope.ingest.probes.cases import Case, read_pairs, read_question
from topicscope.ingest.probes.circuit import find_links, node_id
from topicscope.ingest.probes.neuron_groups import random_group
from topicscope.ingest.probes.patching import Group, Patching, Unit
from topicscope.ingest.probes.probe import Probe, Progress, Units
from topicscope.ingest.probes.settings import TraceSettings
from topicscope.ingest.probes.trace_wording import Findings, Tests
from topicscope.solve.effects import clustered_mean
from topicscope.warehouse.database import Database
from topicscope.warehouse.errors import TopicscopeError
from topicscope.warehouse.results import with_details

OPPOSED = 3  # Rows that push against the word.
RANDOM_GROUPS = 3
DRAWN = 15  # Of the rows that push toward it.
# Of the kind that is not listed: heads beside neurons, and neurons beside heads.
OTHERS, OTHERS_DRAWN = 10, 3
FEWEST_TO_HOLD_OUT = 4


@torch.inference_mode(False)
def trace(
    probe: Probe,
    database: Database,
    settings: TraceSettings,
    progress: Progress = terminal_progress,
) -> pa.Table:
    """A row for each neuron or head: `limit` that push toward the word, then a few against it.

    `contribution` is estimated, and `by_token` has its terms. `measured` is what the measure really
    loses with the row patched. Of several prompts, both are means, and what is given by token is
    the first prompt's. The details hold the `verdict`, its `figures`, and the `circuit`.
    """
    layers = probe.chosen_layers(settings.layers)
    if settings.text is None:
        questions = read_pairs(probe, settings.chat, settings.pairs)
    else:
        typed = settings.text, settings.next, settings.against, settings.versus
        questions = [read_question(probe, settings.chat, *typed)]
    with probe.in_use():
        listed, other = (probe.heads, probe.neurons)[:: 1 if settings.heads else -1]
        if not set(layers) & set(listed.layers):
            raise TopicscopeError(f"No {listed.noun} was found in these layers of the model.")
        cases = [question.settle(probe.decoder) for question in questions]
        with progress("Ranking", len(cases)) as advance:
            first, halves = estimate(probe, cases, advance)
        means = {units: each.sum(dim=0) for units, each in halves.items()}
        toward = ranked(listed, means[listed], layers, settings.limit)
        opposed = ranked(listed, means[listed], layers, OPPOSED, sign=-1)
        others = ranked(other, means[other], layers, OTHERS)
        units = [*toward, *opposed, *others[:OTHERS_DRAWN]]
        # Each half of the prompts tests the units that the other half picks.
        held_out = [ranked(listed, half, layers, settings.limit) for half in halves[listed].flip(0)]
        groups = _groups(probe, listed, toward, others)
        with progress("Patching", len(cases) * (len(units) + len(groups))) as advance:
            measured, tests = _measure(first, cases, units, groups, held_out, advance)
        rows = [
            _row(first, unit, means[unit.units][unit.layer, unit.number].item(), drops)
            for unit, drops in zip(units, measured.T, strict=True)
        ]
        described = dict(zip(units, rows, strict=True))
        _add_labels(probe, database, described)
        drawn = [*toward[:DRAWN], *units[len(toward) :]]
        links, labels = find_links(first, {unit: described[unit]["position"] for unit in drawn})
        warnings = probe.warnings
    for unit, label in labels.items():
        described[unit]["label"] = label
    counts = {listed.noun: len(toward), other.noun: len(others)}
    findings = Findings(probe, cases, first.plain.next_token[0], listed.noun, counts, tests)
    nodes = [{"id": node_id(unit), **_node(unit, described[unit])} for unit in drawn]
    return with_details(
        _table(rows[: len(toward) + len(opposed)], settings.heads, findings),
        "contributions",
        [*findings.notes(), findings.verdict(), *warnings],
        verdict=findings.verdict(),
        figures=asdict(findings.figures),
        noun=listed.noun,
        tokens=cases[0].prompt.pieces,
        circuit=findings.setting() | {"nodes": nodes, "links": links},
    )


def estimate(
    probe: Probe, cases: Sequence[Case], advance: Advance
) -> tuple[Patching, dict[Units, Tensor]]:
    """(the first case's patching, [2, layers, units] contributions of the odd and the even cases).

    The two halves add up to the mean.
    """
    shapes = {
        each: (2, probe.checkpoint.layers, each.count) for each in (probe.neurons, probe.heads)
    }
    halves = {units: torch.zeros(shape) for units, shape in shapes.items()}
    for at in reversed(range(len(cases))):
        patching = Patching(probe, cases[at])
        patching.estimate()
        for units, sums in halves.items():
            sums[at % 2] += patching.contributions(units) / len(cases)
        advance(1)
    return patching, halves


def ranked(
    units: Units, contributions: Tensor, layers: Iterable[int], limit: int, sign: int = 1
) -> list[Unit]:
    """Up to `limit` that push toward the word, strongest first. A `sign` of -1 is against it."""
    rows = sorted(set(layers) & set(units.layers))
    values, places = (sign * contributions[rows]).flatten().sort(descending=True, stable=True)
    kept = places[values >= 0 if sign > 0 else values > 0][:limit].tolist()
    return [Unit(units, rows[at // units.count], at % units.count) for at in kept]


def _group(probe: Probe, units: Units, members: Iterable[Unit]) -> Group:
    mask = torch.zeros(probe.checkpoint.layers, units.count, dtype=torch.bool)
    for member in members:
        mask[member.layer, member.number] = True
    return Group(units, mask)


def _groups(
    probe: Probe, listed: Units, toward: list[Unit], others: list[Unit]
) -> dict[str, Group]:
    """What the verdict rests on, by the names of the fields of `Tests`."""
    together, generator = _group(probe, listed, toward), np.random.default_rng(0)
    return {
        "together": together,
        "all_others": Group(listed, ~together.mask),
        "everything": Group(listed, torch.ones_like(together.mask)),
        "neurons": _group(probe, probe.neurons, others if listed is probe.heads else toward),
    } | {
        f"random {draw}": Group(listed, random_group(together.mask, generator))
        for draw in range(RANDOM_GROUPS)
    }


def _measure(
    first: Patching,
    cases: list[Case],
    units: list[Unit],
    groups: dict[str, Group],
    held_out: list[list[Unit]],
    advance: Advance,
) -> tuple[np.ndarray, Tests]:
    """([cases, units]: what the measure loses with each patched, and the groups' measures)."""
    probe, listed = first.probe, groups["together"].units
    singles = [_group(probe, unit.units, [unit]) for unit in units]
    drops, found = [], []
    for at, case in enumerate(cases):
        patching, tested = Patching(probe, case) if at else first, dict(groups)
        if len(cases) >= FEWEST_TO_HOLD_OUT:
            tested["held_out"] = _group(probe, listed, held_out[at % 2])
        outcome, tops = patching.measure([*tested.values(), *singles], advance)
        plain, twin = patching.plain, patching.on_twin
        measures = dict(zip(tested, outcome.tolist(), strict=False))
        measures["random"] = np.mean([measures.pop(f"random {n}") for n in range(RANDOM_GROUPS)])
        measures |= {"plain": plain.measure.item(), "probability": plain.words[0, 0].exp().item()}
        measures |= {"twin": twin.measure.item()} if twin else {}
        measures["by_heads"], measures["by_neurons"] = patching.direct_writes()
        found.append(measures | {"top_token": int(tops[0])})
        drops.append((plain.measure - outcome[len(tested) :]).tolist())
    columns = {name: np.array([each[name] for each in found]) for name in found[0]}
    return np.array(drops), Tests(**columns)


def _row(first: Patching, unit: Unit, contribution: float, drops: np.ndarray) -> dict[str, Any]:
    by_token = first.terms(unit.site)[:, unit.number]
    # Among equal terms, such as zeros, the last.
    position = len(by_token) - 1 - int((by_token * np.sign(contribution)).flip(0).argmax())
    own, usual = (unit.of(each[unit.site][position]) for each in (first.own, first.patched))
    measured, low, high = clustered_mean(list(drops[:, None]))
    is_head = unit.units is first.probe.heads
    return {
        "layer": unit.layer,
        "head" if is_head else "neuron": unit.number,
        "contribution": contribution,
        "measured": measured,
        "low": low,
        "high": high,
        "position": position,
        "token": first.case.prompt.tokens[position],
        "by_token": by_token.tolist(),
    } | ({} if is_head else {"activation": own.item(), "usual": usual.item()})


def _add_labels(probe: Probe, database: Database, rows: dict[Unit, dict[str, Any]]) -> None:
    neurons = [row for unit, row in rows.items() if unit.units is probe.neurons]
    layers, numbers = (torch.tensor([row[name] for row in neurons]) for name in ("layer", "neuron"))
    signs = torch.tensor([-1 if row["activation"] < row["usual"] else 1 for row in neurons])
    promoted, labels = (
        probe.promoted(layers, numbers, signs),
        probe.labels(database, layers, numbers),
    )
    for row, promotes, label in zip(neurons, promoted, labels.to_pylist(), strict=True):
        row |= {"promotes": promotes, "label": label}


def _node(unit: Unit, row: dict[str, Any]) -> dict[str, Any]:
    names = ("layer", "position", "contribution", "measured", "activation", "promotes", "label")
    return {"kind": unit.units.noun, "number": unit.number} | {
        name: row.get(name) for name in names
    }


def _table(rows: list[dict[str, Any]], of_heads: bool, findings: Findings) -> pa.Table:
    number = pa.float32()
    of_neurons = {"activation": number, "usual": number, "promotes": pa.list_(pa.string())}
    schema = pa.schema(
        dict.fromkeys(("rank", "layer", "head" if of_heads else "neuron"), pa.int64())
        | dict.fromkeys(("contribution", "measured"), number)
        | {"position": pa.int64(), "token": pa.string()}
        | ({} if of_heads else of_neurons)
        | {"label": pa.string(), "next_token": pa.string(), "probability": pa.float64()}
        | {"by_token": pa.list_(number), "low": number, "high": number}
    )
    shared = {"next_token": findings.word, "probability": findings.tests.probability.mean()}
    return pa.Table.from_pylist(
        [{"rank": rank, **row, **shared} for rank, row in enumerate(rows, 1)], schema
    )
