"""The controls that choose a neuron, and the buttons that step to another."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from topicscope.dashboards.components import controls
from topicscope.dashboards.components.glossary import TERMS, site
from topicscope.dashboards.components.markup import Html, href, tag
from topicscope.dashboards.components.reading import Result, fetch
from topicscope.dashboards.components.runs import Run, choose_run
from topicscope.dashboards.components.topic_lists import highlights, neuron_name
from topicscope.warehouse.errors import TopicscopeError
from topicscope.warehouse.neurons import DIRECTION, RESIDUAL_PATHS
from topicscope.warehouse.query.run_choice import EXPLAINED_PATHS

KEPT_BY_STEPS = ("view", "other", "text")


@dataclass(frozen=True)
class Neuron:
    run: Run
    path: str
    layer: int
    neuron: int

    @property
    def place(self) -> dict[str, str | int]:
        """The run, path, layer and number, as the parameters of a query or a link."""
        return {"run": self.run.run, "path": self.path, "layer": self.layer, "neuron": self.neuron}

    @property
    def key(self) -> dict[str, str | int]:
        """The same without the path."""
        return {"run": self.run.run, "layer": self.layer, "neuron": self.neuron}

    @property
    def paths(self) -> list[str]:
        """Those that are shown together: both of `explain`, or else the one."""
        return list(EXPLAINED_PATHS) if self.run.kind == "explain" else [self.path]

    @property
    def name(self) -> str:
        return neuron_name(self.place)


def pick_neuron(
    page: str, runs: dict[str, Run], toolbar: DeltaGenerator, prefer: Sequence[str] = ()
) -> Neuron:
    """The neuron that the address names, or else a good one to start with."""
    with toolbar:
        run = choose_run(runs, ("path", "layer", "neuron", "topic", "other"), prefer, width=250)
        mined = fetch("mined_neurons", run=run.run)
        if not mined.rows:
            raise TopicscopeError(f"This run has no neurons yet. {run.how_to_resume()}")
        neuron = _choose_place(run, mined)
        controls.pin(**neuron.place)
        st.html(tag("div.ts.buttons", _steps(page, neuron, mined)), width="content")
    _require_mined(neuron, mined)
    return neuron


def _choose_place(run: Run, mined: Result) -> Neuron:
    first = {**mined.rows[0], "neuron": mined.rows[0]["neurons"][0]}
    asked = {name: controls.asked_number(name) for name in ("layer", "neuron")}
    if None in asked.values() or not controls.asked("path"):
        best = fetch("showcase", run=run.run).rows if run.is_explained else []
        first = next(iter(best or highlights(run.run, 1)), first)
    settings: dict[str, Any] = {"resets": ["topic", "words"], "width": 125}
    paths = mined.distinct("path")
    if run.kind == "explain":  # Its page shows both of its paths at once.
        path = controls.asked_among("path", paths, paths[0])
    else:
        path = controls.choose("Path", "path", paths, first["path"], help=TERMS["path"], **settings)
    layer, neuron = (
        controls.enter(
            st.number_input,
            name.capitalize(),
            name,
            first[name] if value is None else value,
            min_value=0,
            **settings,
        )
        for name, value in asked.items()
    )
    return Neuron(run, path, layer, neuron)


def _steps(page: str, current: Neuron, mined: Result) -> list[Html]:
    rows = [row for row in mined.rows if row["path"] == current.path]
    places = [(row["layer"], neuron) for row in rows for neuron in row["neurons"]]
    here = (current.layer, current.neuron)
    topical = {(row["layer"], neuron) for row in rows for neuron in row["topical"]} - {here}
    targets = {
        "← Previous": max((place for place in places if place < here), default=places[-1]),
        "Next →": min((place for place in places if place > here), default=places[0]),
        "Random": random.choice(list(topical) or places),
    }
    kept = current.place | {name: controls.asked(name) for name in KEPT_BY_STEPS}
    if kept["view"] == "ablate":  # Each step would start a minute's work.
        kept["view"] = None
    return [
        tag("a.button", text, href=href(page, **kept | {"layer": layer, "neuron": neuron}))
        for text, (layer, neuron) in targets.items()
    ]


def _require_mined(neuron: Neuron, mined: Result) -> None:
    rows = [row for row in mined.rows if (row["path"], row["layer"]) == (neuron.path, neuron.layer)]
    if rows and neuron.neuron in rows[0]["neurons"]:
        return
    run = neuron.run
    if neuron.layer >= run.layers:
        raise TopicscopeError(f"{run.model} has layers 0 to {run.layers - 1}, not {neuron.layer}.")
    size = run.residual_size if neuron.path in RESIDUAL_PATHS else run.mlp_size
    if neuron.path != DIRECTION and neuron.neuron >= size:
        raise TopicscopeError(
            f"A layer of {run.model} has {site(neuron.path)}s 0 to {size - 1}, not {neuron.neuron}."
        )
    place = ["--layers", neuron.layer, "--neurons", neuron.neuron]
    if run.kind == "explain":
        raise TopicscopeError(f"{neuron.name} has not been explained. {run.how_to_explain(*place)}")
    source = ["--directions", "FILE"] if neuron.path == DIRECTION else ["--paths", neuron.path]
    remedy = run.how_to_mine(*source, *place)
    raise TopicscopeError(f"{neuron.name} has not been mined on this path. {remedy}")
