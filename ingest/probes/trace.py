"""`trace`: the neurons or attention heads that make a word come next, and how much they explain."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from topicscope.ingest.engine.progress import progress as terminal_progress
from topicscope.ingest.probes.cases import Case, read_pairs, read_question
from topicscope.ingest.probes.circuit import find_links, node_id
from topicscope.ingest.probes.neuron_groups import random_group
from topicscope.ingest.probes.patching import Group, Unit
from topicscope.ingest.probes.probe import Probe, Progress, Units
from topicscope.ingest.probes.ranking import OTHERS_MEASURED, Ranking, group_with, patchings, rank
from topicscope.ingest.probes.settings import TraceSettings
from topicscope.ingest.probes.trace_wording import Findings, Tests
from topicscope.solve.effects import clustered_mean
from topicscope.warehouse.database import Database
from topicscope.warehouse.errors import TopicscopeError
from topicscope.warehouse.results import with_details

RANDOM_GROUPS = 3
DRAWN = 15  # Of the rows that push toward the word.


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
        listed = probe.heads if settings.heads else probe.neurons
        if not set(layers) & set(listed.layers):
            raise TopicscopeError(f"No {listed.noun} was found in these layers of the model.")
        cases = [question.settle(probe.decoder) for question in questions]
        found = rank(probe, cases, listed, layers, settings.limit, progress)
        tests = _test_groups(found, cases, listed, progress)
        rest = [*found.opposed, *found.others[:OTHERS_MEASURED]]
        rows = {unit: _row(found, unit) for unit in (*found.toward, *rest)}
        _add_labels(probe, database, rows)
        drawn = [*found.toward[:DRAWN], *rest]
        links, labels = find_links(found.first, {unit: rows[unit]["position"] for unit in drawn})
        warnings = probe.warnings
    for unit, label in labels.items():
        rows[unit]["label"] = label
    next_token = found.first.plain.next_token[0]
    findings = Findings(probe, cases, next_token, listed.noun, len(found.toward), tests)
    nodes = [{"id": node_id(unit), **_node(unit, rows[unit])} for unit in drawn]
    return with_details(
        _table([rows[unit] for unit in found.toward + found.opposed], settings.heads, findings),
        "contributions",
        [*findings.notes(), findings.verdict(), *warnings],
        verdict=findings.verdict(),
        figures=asdict(findings.figures),
        noun=listed.noun,
        tokens=cases[0].prompt.pieces,
        circuit=findings.setting() | {"nodes": nodes, "links": links},
    )


def _test_groups(found: Ranking, cases: list[Case], listed: Units, progress: Progress) -> Tests:
    probe, generator = found.first.probe, np.random.default_rng(0)
    together = group_with(probe, listed, found.toward)
    neurons = found.others if listed is probe.heads else found.toward
    groups = {
        "together": together,
        "all_others": Group(listed, ~together.mask),
        "everything": Group(listed, torch.ones_like(together.mask)),
        "neurons": group_with(probe, probe.neurons, neurons),
    }
    random = [Group(listed, random_group(together.mask, generator)) for _ in range(RANDOM_GROUPS)]
    results = []
    with progress("Patching them together", len(cases)) as advance:
        for at, patching in enumerate(patchings(found.first, cases)):
            if found.halves:
                groups["held_out"] = group_with(probe, listed, found.halves[1 - at % 2])
            measures, tops = patching.measure([*groups.values(), *random], lambda _: None)
            plain, twin = patching.plain, patching.on_twin
            result = dict(zip(groups, measures, strict=False))
            result |= {"random": measures[len(groups) :].mean(), "top_token": tops[0]}
            result |= {"plain": plain.measure[0], "probability": plain.words[0, 0].exp()}
            result |= {"twin": twin.measure[0]} if twin else {}
            written = dict(zip(("by_heads", "by_neurons"), patching.direct_writes(), strict=True))
            results.append({name: value.item() for name, value in result.items()} | written)
            advance(1)
    return Tests(**{name: np.array([each[name] for each in results]) for name in results[0]})


def _row(found: Ranking, unit: Unit) -> dict[str, Any]:
    first, contribution = found.first, found.contributions[unit.units][unit[1:]].item()
    by_token = first.terms(unit.site)[:, unit.number]
    # Among equal terms, such as zeros, the last.
    position = len(by_token) - 1 - int((by_token * np.sign(contribution)).flip(0).argmax())
    own, usual = (unit.of(each[unit.site][position]) for each in (first.own, first.patched))
    measured, low, high = clustered_mean(list(found.drops[unit][:, None]))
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
    figures = ("contribution", "measured", "activation", "usual")
    names = ("layer", "position", *figures, "promotes", "label")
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
        [{"rank": place, **row, **shared} for place, row in enumerate(rows, 1)], schema
    )
