"""A model's map of themes, its layers, the paper's paths, and what the warehouse holds."""

import streamlit as st

from topicscope.dashboards.components import controls
from topicscope.dashboards.components.downloads import section
from topicscope.dashboards.components.figures import grid
from topicscope.dashboards.components.markup import Html, join, show, tag
from topicscope.dashboards.components.reading import database, fetch
from topicscope.dashboards.components.runs import Run, choose_run, list_runs, nothing_mined, shell
from topicscope.dashboards.components.text import count, heading, notice, sentence, title
from topicscope.dashboards.pages.overview.explained_layers import draw_explained_layers
from topicscope.dashboards.pages.overview.paths import draw_paths
from topicscope.dashboards.pages.overview.theme_map import draw_map
from topicscope.warehouse.rows import Row

VIEWS = {
    "map": "Map",
    "layers": "Layers",
    "paths": "The paper's paths",
    "contents": "In this warehouse",
}
DRAWINGS = {"map": draw_map, "layers": draw_explained_layers, "paths": draw_paths}
PLACE = ("view", "path", "layer", "rows", "set", "group", "theme", "side", "polarity", "colour")


def draw() -> None:
    runs = list_runs()
    if not runs:
        title("The topics inside a language model", _totals())
        notice(nothing_mined())
        _contents()
        return
    with st.container(horizontal=True, vertical_alignment="bottom", key="masthead"):
        name, box = st.container(), st.container(width=380)
        run = choose_run(runs, resets=PLACE, width=250)
    with name:
        title(f"Inside {run.model}", _totals())
    with box:
        show(_subject_box(next(each for each in runs.values() if each.model == run.model)))
    views = ["map", "layers"] if run.kind == "explain" else ["paths"]
    is_layer = controls.asked("layer") and not controls.asked("theme")
    view = controls.asked_among("view", [*views, "contents"], views[-1 if is_layer else 0])
    controls.tabs(_tabs(run, runs), VIEWS[view])
    if view == "contents":
        _contents()
    elif run.status == "complete":
        DRAWINGS[view](run)
    else:
        notice(
            "This run is unfinished, so it has no summaries yet. Its neurons can be searched "
            f"already. {run.how_to_resume()}"
        )


def _tabs(run: Run, runs: dict[str, Run]) -> dict[str, Row]:
    """Tabs that lead across the runs of a model, since one explains it and another mines it."""
    own = [run, *(other for other in runs.values() if other.model == run.model)]
    explainer = next((each for each in own if each.kind == "explain"), None)
    miner = next((each for each in own if each.kind != "explain"), None)
    shown = {"map": explainer, "layers": explainer, "paths": miner, "contents": run}
    return {
        VIEWS[view]: dict.fromkeys(PLACE) | {"run": each.run, "view": view}
        for view, each in shown.items()
        if each
    }


def _subject_box(run: Run) -> Html:
    box = {"aria-label": "Subject", "placeholder": "A subject, such as volcano lava"}
    return tag(
        "form.subject",
        tag("input", type="hidden", name="run", value=run.run),
        tag("input", type="search", name="words", **box),
        tag("button", "Search"),
        action="/search",
    )


def _totals() -> Html:
    [totals] = fetch("totals").rows
    figures = [
        count(totals["neurons"], "neuron"),
        count(totals["topic_sets"], "topic set"),
        count(totals["models"], "model"),
        count(totals["corpora"], "corpus", "corpora"),
    ]
    return join([tag("b", database().path.name), *figures], " · ")


def _contents() -> None:
    contents = fetch("status")
    section(heading("In this warehouse"), contents)
    if contents.rows:
        rows = (
            [row["kind"], tag("b", row["name"]), row["status"], row["contents"]]
            for row in contents.rows
        )
        show(grid(["Kind", "Name", "Status", "Contents"], rows, ".results"))
    else:
        show(tag("p", sentence(f"Nothing yet. {shell('demo')} adds a little of everything.")))
