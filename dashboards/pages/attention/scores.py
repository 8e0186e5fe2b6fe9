"""The coherence of some attention runs by layer and K, each beside its own controls."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import altair as alt
import streamlit as st

from topicscope.dashboards.components import controls
from topicscope.dashboards.components.figures import COLOURS, GREY, captioned, grid, heat
from topicscope.dashboards.components.glossary import METHODS
from topicscope.dashboards.components.markup import Html, flag, show, tag
from topicscope.dashboards.components.text import notice, number
from topicscope.warehouse.rows import Row

# A control rests on its run's own words and text, so each run has its own. By method, its line.
CONTROLS = {"attention-uniform": "dashed", "random": "dotted"}
DASHES = {"solid": [1, 0], "dashed": [6, 4], "dotted": [2, 3]}


def distinct(rows: Iterable[Row], column: str) -> list[Any]:
    return sorted({row[column] for row in rows})


def draw_curves(names: Mapping[str, str], scores: list[Row], method: str, k: int) -> None:
    """`names` has what to call each run."""
    rows = list(_series(names, scores, method, k))
    looks = {row["series"]: row for row in rows}
    legend = (tag(f"span.{row['line']}", name, tint=row["tint"]) for name, row in looks.items())
    show(tag("div.legend", legend))
    for column, measure in zip(st.columns(2, gap="large"), ("c_v", "npmi"), strict=True):
        column.altair_chart(_chart(rows, measure))


def _series(names: Mapping[str, str], scores: list[Row], method: str, k: int) -> Iterator[Row]:
    def drawn(sets: list[Row], name: str, tint: str, line: str, wanted: int) -> list[Row]:
        """The sets of the K that is nearest to `wanted`."""
        own = min(distinct(sets, "k"), key=lambda each: abs(each - wanted), default=k)
        series = name + f", K = {own}" * (own != k)
        look = {"series": series, "tint": tint, "line": line, "dash": DASHES[line]}
        return [row | look for row in sets if row["k"] == own]

    for (run, name), tint in zip(names.items(), COLOURS, strict=False):
        curve = drawn(_sets_of(scores, run, method), name, tint, "solid", k)
        if not curve:
            notice(f"Run {run} has no clusters of this kind to compare with.")
            continue
        yield from curve
        for control, line in CONTROLS.items():
            label = METHODS[control] + f" of {run}" * (len(names) > 1)
            yield from drawn(_sets_of(scores, run, control), label, tint, line, curve[0]["k"])
    if lda := [row for row in scores if row["method"] == "lda"]:
        latest = min(lda, key=lambda row: abs(row["k"] - k))
        yield from drawn([latest], f"LDA ({latest['topic_set']})", GREY, "solid", k)


def _sets_of(scores: list[Row], run: str, method: str) -> list[Row]:
    return [row for row in scores if (row["run"], row["method"]) == (run, method)]


def _chart(rows: list[Row], measure: str) -> alt.LayerChart | alt.FacetChart:
    y = alt.Y(f"{measure}:Q", title="NPMI" if measure == "npmi" else measure)
    shared = [y.scale(zero=False, nice=False, padding=12), alt.Color("tint:N").scale(None)]
    tooltip = [alt.Tooltip("topic_set:N"), alt.Tooltip(f"{measure}:Q", format=".3f")]
    x = alt.X("layer:O", title="Layer").axis(labelAngle=0)
    levels, lines = (
        alt.Chart(alt.Data(values=[row for row in rows if (row["layer"] is None) == is_level]))
        for is_level in (True, False)
    )
    return alt.layer(
        levels.mark_rule(strokeDash=alt.ExprRef("datum.dash"), size=1.6),
        lines.mark_line(point={"size": 55}).encode(x),
        height=320,
    ).encode(*shared, tooltip=tooltip)


def draw_score_table(names: Mapping[str, str], scores: list[Row], picked: Row) -> None:
    """A row for each run and K: its layers, then its controls."""
    sets = [row for row in scores if row["method"] == picked["method"] and row["run"] in names]
    shown = [*sets, *(row for row in scores if row["method"] in CONTROLS)]
    cells = {(row["run"], row["k"], row["method"], row["layer"]): row for row in shown}
    layers = distinct(sets, "layer")
    columns = [(picked["method"], layer) for layer in layers] + [(each, None) for each in CONTROLS]
    figures = [row["npmi"] for row in shown if row["npmi"] is not None] or [0]
    low, span = min(figures), max(figures) - min(figures)

    def cell(row: Row | None) -> Html | None:
        if row is None:
            return None
        place = {name: row[name] for name in ("run", "k", "layer")}
        place["other"] = next((run for run in names if run != row["run"]), controls.asked("other"))
        is_control = row["method"] in CONTROLS
        return tag(
            "span" if is_control else "a.lift" + flag("picked", row is picked),
            tag("b", number(row["npmi"])),
            tag("small", number(row["c_v"])),
            href=None if is_control else controls.here("attention", **place, cluster=None),
            style=heat(((row["npmi"] or 0) - low) / span if span else 0.5),
        )

    rows = (
        [
            captioned(f"K = {k}", name if len(names) > 1 else None),
            *(cell(cells.get((run, k, *column))) for column in columns),
        ]
        for run, name in names.items()
        for k in distinct(_sets_of(sets, run, picked["method"]), "k")
    )
    headers = [*(f"Layer {layer}" for layer in layers), *map(METHODS.get, CONTROLS)]
    show(grid(["NPMI over c_v. Click to map.", *headers], rows, ".map.wide"))
