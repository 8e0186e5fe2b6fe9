"""How each kind of result is drawn."""

import itertools
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from topicscope.dashboards.components.circuit import Drawing
from topicscope.dashboards.components.description import sections, summary
from topicscope.dashboards.components.figures import grid
from topicscope.dashboards.components.markup import Html, join, tag
from topicscope.dashboards.components.shading import shaded_context, shaded_text
from topicscope.dashboards.components.text import visible_token
from topicscope.terminal import readable
from topicscope.warehouse.query import wording
from topicscope.warehouse.query.description import describe
from topicscope.warehouse.results import Kind, details
from topicscope.warehouse.rows import Row

if TYPE_CHECKING:
    import pyarrow as pa

MAX_CHARACTERS = 600
CONTEXT = ("activation", "text_before", "token", "text_after")


def draw(rows: "pa.Table") -> Html:
    """A result's own drawing, or else a table."""
    with suppress(KeyError, TypeError):  # Its user may have dropped or emptied a column.
        return DRAWINGS[details(rows)["kind"]](rows)
    return plain_table(rows)


def plain_table(rows: "pa.Table") -> Html:
    """A cell for each value, but one shaded cell for the columns that spell a context."""
    if all(rows.column_names.count(name) == 1 and not rows[name].null_count for name in CONTEXT):
        return _with_contexts(rows)
    columns = (map(_cell, column.to_pylist()) for column in rows.columns)
    return grid(rows.column_names, zip(*columns, strict=True))


def draw_neurons(rows: "pa.Table") -> Html:
    """Results of `show` for LAYER.NEURON."""
    return join(
        [
            summary(tag("p", tag("b", each.name), f" ({each.origin})"), each),
            sections(each, "pattern", "context", "topic", "token"),
        ]
        for each in map(describe, rows.to_pylist())
    )


def _with_contexts(rows: "pa.Table") -> Html:
    """Rows of `neuron_contexts`, all shaded on one scale."""
    contexts = rows.to_pylist()
    drawn = {*CONTEXT, "tokens", "activations", "is_model_written"}
    # Of a whole row, the neuron's name is enough.
    is_whole = "verify_run" in rows.column_names
    names = [name for name in rows.column_names if name not in drawn]
    names = [name for name in names if not is_whole or name in ("model", "layer", "neuron")]
    top = _strongest(contexts)
    body = (
        [
            *(_cell(row[name]) for name in (*names, "activation")),
            shaded_context(row, top),
            "model-written" if row.get("is_model_written") else None,
        ]
        for row in contexts
    )
    is_written = any(row.get("is_model_written") for row in contexts)
    note = tag("p", f"{wording.MODEL_WRITTEN.capitalize()}.") if is_written else None
    return join([grid([*names, "activation", "context", ""], body, ".shaded"), note])


def draw_contributions(rows: "pa.Table") -> Html:
    """A trace's circuit, and for each row the text shaded by where it contributes."""
    said, found = details(rows), rows.to_pylist()
    top = max((abs(value) for row in found for value in row["by_token"]), default=0)
    about = [name for name in ("promotes", "label") if name in rows.column_names]
    body = (
        [
            _name(row),
            *(_cell(row.get(name)) for name in ("contribution", "measured")),
            shaded_text(said["tokens"], row["by_token"], top),
            *(_cell(row[name]) for name in about),
        ]
        for row in found
    )
    table = grid([said["noun"], "contribution", "measured", "where", *about], body, ".shaded")
    return join([Drawing(said["circuit"]).html(), table])


def draw_writes(rows: "pa.Table") -> Html:
    """A trace by write: each token with its neurons, shaded by how much they write."""
    neurons = rows.to_pylist()
    top = max((row["write_norm"] for row in neurons), default=0)

    def line(row: Row) -> Html:
        name = shaded_text([_name(row)], [row["write_norm"]], top)
        return tag("div", name, " ", _cell(row.get("words")))

    by_token = itertools.groupby(neurons, key=lambda row: (row["position"], row["token"]))
    return grid(
        ["token", "neurons that write most"],
        ([visible_token(token), join(map(line, group))] for (_, token), group in by_token),
    )


def _name(row: Row) -> str:
    return f"{row['layer']}.{row['head'] if 'head' in row else row['neuron']}"


def _strongest(contexts: list[Row]) -> float:
    return max((abs(row["activation"]) for row in contexts), default=0)


def _cell(value: Any) -> str:
    text = readable(value)
    return text if len(text) <= MAX_CHARACTERS else f"{text[:MAX_CHARACTERS]}…"


DRAWINGS: dict[Kind, Callable[["pa.Table"], Html]] = {
    "neuron": draw_neurons,
    "contributions": draw_contributions,
    "writes": draw_writes,
}
