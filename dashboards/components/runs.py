"""Choosing the run that a page shows."""

import json
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import streamlit as st

from topicscope.dashboards.components import controls
from topicscope.dashboards.components.reading import database, fetch
from topicscope.warehouse.errors import TopicscopeError
from topicscope.warehouse.query.run_choice import EXPLAIN_FIRST
from topicscope.warehouse.tables.models import split_source

JSON_COLUMNS = ("parameters", "report")


@dataclass(frozen=True)
class Run:
    """A row of the query `runs`."""

    run: str
    kind: str
    model: str
    corpus: str
    status: str
    parameters: dict[str, Any]
    report: dict[str, Any]
    source: str
    weights_hash: str
    layers: int
    residual_size: int
    mlp_size: int

    @property
    def is_explained(self) -> bool:
        return self.kind == "explain" and self.status == "complete"

    @property
    def autoencoder(self) -> tuple[str, str] | None:
        """(its model, its folder), if the run's neurons are an autoencoder's features."""
        return split_source(self.source)

    def identify_model(self) -> tuple[str, str]:
        return self.source, self.weights_hash

    def command(self, verb: str, *flags: object) -> str:
        return shell(verb, self.source, *flags)

    def how_to_mine(self, *flags: object) -> str:
        command = self.command("mine", "--corpus", self.corpus, *flags)
        caveat = ", given any settings that the run was made with" if self.kind == "mine" else ""
        return f"{command} does that{caveat}."

    def how_to_explain(self, *flags: object) -> str:
        if self.kind != "explain":
            return f"{self.command('explain', *flags)} does that."
        corpus = ["--corpus", self.corpus] if self.parameters.get("corpus") else []
        command = self.command("explain", *corpus, *flags)
        return f"{command} does that, given any settings that the run was made with."

    def how_to_resume(self) -> str:
        return f"If it was stopped, repeat its `topicscope {self.kind}` command."

    def how_to_test(self) -> str:
        """Advice on getting p-values. Only the run's own command is sure to cover its neurons."""
        if self.kind != "mine":
            return self.how_to_mine()
        return "Repeat the run's `topicscope mine` command with `--random-pools 1000`."


def shell(*arguments: object) -> str:
    """A command line for this warehouse that can be pasted, in backquotes."""
    path = database().path
    target = [] if path == Path("topicscope.duckdb").resolve() else ["-w", path]
    caveat = ""
    if arguments[0] != "sql" and fetch("excerpts").rows:
        target, caveat = ["-w", "ORIGINAL"], ", on the warehouse that this export came from,"
    return f"`{shlex.join(map(str, ['topicscope', *arguments, *target]))}`{caveat}"


def nothing_mined() -> str:
    return (
        f"There are no neurons here yet. {shell('explain', 'gpt2')} explains a whole model, "
        f"{shell('mine', 'gpt2')} mines one as the paper does, and {shell('demo')} gives a tour."
    )


def list_runs(kinds: Sequence[str] = EXPLAIN_FIRST) -> dict[str, Run]:
    return {
        row["run"]: Run(**row | {key: json.loads(row[key] or "{}") for key in JSON_COLUMNS})
        for row in fetch("runs", kinds=list(kinds)).rows
    }


def mining_runs() -> dict[str, Run]:
    runs = list_runs()
    if not runs:
        raise TopicscopeError(nothing_mined())
    return runs


def choose_run(
    runs: dict[str, Run], resets: Sequence[str] = (), prefer: Sequence[str] = (), **settings: Any
) -> Run:
    """The run that the address names, or else the best that holds the place that it names.

    A model or a run that the reader has looked at goes before others of its kind.
    """
    visited = st.session_state.setdefault("visited-runs", [])
    fitting = [runs[name] for name in _holders() if name in runs] or list(runs.values())
    fitting = [run for run in fitting if run.run in prefer] or fitting
    seen = [runs[name] for name in reversed(visited) if name in runs]
    best = next((run for run in fitting if seen and run.model == seen[0].model), fitting[0])
    alike = (run for run in seen if (run.model, run.kind) == (best.model, best.kind))
    default = next((run for run in alike if run in fitting), best).run
    name = controls.choose("Run", "run", list(runs), default, resets=resets, **settings)
    controls.pin(run=name)
    visited[:] = [*(other for other in visited if other != name), name]
    return runs[name]


def _holders() -> list[str]:
    layers, neurons = (
        [int(text) for text in controls.asked_all(name) if re.fullmatch("[0-9]{1,9}", text)]
        for name in ("layer", "neuron")
    )
    place = {"paths": controls.asked_all("path") or None, "layers": layers or None}
    return fetch("holders", **place, neuron=next(iter(neurons), None)).column("run")
