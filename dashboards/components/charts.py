"""Altair charts of results, for pages and notebooks alike. Nothing here needs Streamlit."""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import altair as alt

from topicscope.dashboards.components.figures import COLOURS, GREY
from topicscope.dashboards.components.text import visible_token
from topicscope.warehouse.errors import TopicscopeError
from topicscope.warehouse.results import Kind, details

if TYPE_CHECKING:
    import pyarrow as pa

WIDTH = 420


def neurons_chart(rows: "pa.Table") -> alt.Chart:
    """A result of `find`: each neuron by how it fires on the subject and writes it."""
    values = [
        {**row, "name": _name(row), "fires": abs(row["fires"]), "writes": abs(row["writes"])}
        for row in rows.to_pylist()
    ]
    return (
        _chart(values)
        .mark_circle(size=90, opacity=0.9)
        .encode(
            alt.X("fires:Q", title="Fires on the subject (times its usual size)"),
            alt.Y("writes:Q", title="Writes the subject (standard deviations)"),
            alt.Color("layer:Q", title="Layer").scale(scheme="viridis"),
            tooltip=["name:N", "fires:Q", "writes:Q", "promotes:N", "label:N"],
        )
        .properties(width=WIDTH)
    )


def ablation_chart(rows: "pa.Table") -> alt.LayerChart:
    """A result of `ablate`: the change in loss, with its 95% interval."""
    values = [
        {**row, "name": f"{row['text']} text, {row['removed']} neurons"} for row in rows.to_pylist()
    ]
    base = _chart(values).encode(alt.Y("name:N", sort=None, title=None))
    title = "Change in loss (nats a token)"
    bars = base.mark_bar().encode(
        alt.X("loss_change:Q", title=title),
        alt.Color("removed:N", legend=None).scale(**_accent("chosen", "random")),
        tooltip=["loss_change:Q", "low:Q", "high:Q", "source:N", "hurt_most:N"],
    )
    intervals = base.mark_rule().encode(alt.X("low:Q", title=title), alt.X2("high:Q"))
    return alt.LayerChart(layer=[bars, intervals], width=WIDTH)


def steering_chart(rows: "pa.Table") -> alt.Chart:
    """A result of `steer`: each sample's loss, and whether it is on the subject."""
    values = [
        {
            **row,
            "kind": "steered" if row["is_steered"] else "plain",
            "holds": "yes" if row["is_on_subject"] or row["is_on_avoided"] else "no",
        }
        for row in rows.to_pylist()
    ]
    return (
        _chart(values)
        .mark_circle(size=110, opacity=0.8)
        .encode(
            alt.X("loss:Q", title="Loss under the plain model (nats a token)").scale(zero=False),
            alt.Y("kind:N", title=None),
            alt.Color("holds:N", title="Holds a subject's word").scale(**_accent("yes", "no")),
            tooltip=["text:N", "loss:Q"],
        )
        .properties(width=WIDTH, height=90)
    )


def contributions_chart(rows: "pa.Table") -> alt.Chart:
    """A result of `trace` by contribution: a bar a row, named with the token where it acts."""
    values = [
        {**row, "name": f"{_name(row)} at {visible_token(row['token'])}"}
        for row in rows.drop_columns("by_token").to_pylist()
    ]
    return (
        _chart(values)
        .mark_bar(color=COLOURS[0])
        .encode(
            alt.X("contribution:Q", title="Contribution to the next word (nats)"),
            alt.Y("name:N", sort=None, title=None),
            tooltip=["contribution:Q", "measured:Q", "promotes:N", "label:N"],
        )
        .properties(width=WIDTH)
    )


def writes_chart(rows: "pa.Table") -> alt.Chart:
    """A result of `trace` by write: neurons by tokens."""
    values = [
        {
            "name": _name(row),
            "place": f"{row['position']} {visible_token(row['token'])}",
            "write_norm": row["write_norm"],
        }
        for row in rows.to_pylist()
    ]
    return (
        _chart(values)
        .mark_rect()
        .encode(
            alt.X("place:N", sort=None, title=None),
            alt.Y("name:N", sort=None, title="Neuron"),
            alt.Color("write_norm:Q", title="Writes").scale(scheme="blues"),
            tooltip=["name:N", "write_norm:Q"],
        )
    )


CHARTS: dict[Kind, Callable[["pa.Table"], Any]] = {
    "find": neurons_chart,
    "ablate": ablation_chart,
    "steer": steering_chart,
    "contributions": contributions_chart,
    "writes": writes_chart,
}


def chart(rows: "pa.Table") -> alt.Chart | alt.LayerChart:
    """The Altair chart of a result of `find`, `ablate`, `steer` or `trace`, or some of its rows."""
    with suppress(AttributeError, KeyError):  # No Arrow table, another kind, or a column is gone.
        return CHARTS[details(rows)["kind"]](rows)
    raise TopicscopeError(
        "Only the Arrow table of find, ablate, steer or trace, with all its columns, has a chart."
    )


def _chart(values: list[dict[str, Any]]) -> alt.Chart:
    """Altair writes data into a <script> as it stands, so text must not be able to end that."""

    def inert(value: Any) -> Any:
        if isinstance(value, list):
            value = " ".join(map(str, value))
        return value.replace("<", "<\N{WORD JOINER}") if isinstance(value, str) else value

    return alt.Chart({"values": [{key: inert(row[key]) for key in row} for row in values]})


def _name(row: dict[str, Any]) -> str:
    return f"{row['layer']}.{row['head'] if 'head' in row else row['neuron']}"


def _accent(first: str, second: str) -> dict[str, Any]:
    return {"domain": [first, second], "range": [COLOURS[0], GREY]}
