"""The results of `search` in plain words."""

from typing import TYPE_CHECKING

from topicscope.cli.layout import fitting, indented, line_width
from topicscope.cli.neuron_text import evidence
from topicscope.cli.output import say
from topicscope.warehouse.query import wording
from topicscope.warehouse.query.findings import effect, support
from topicscope.warehouse.results import details
from topicscope.warehouse.rows import Row

if TYPE_CHECKING:
    import pyarrow as pa

MARGIN = 10


def print_matches(rows: "pa.Table") -> None:
    """`rows` as `Warehouse.search` returns them."""
    is_explained = details(rows)["kind"] == "neuron_matches"
    if not len(rows):
        say(f"No topic {'or pattern ' if is_explained else ''}holds any of these words.")
    for row in rows.to_pylist():
        (_print_neuron if is_explained else _print_topic)(row)


def _print_topic(topic: Row) -> None:
    place = f"{topic['path']} {topic['layer']:2} {topic['neuron']:5} {topic['polarity']}  "
    match = f"{wording.verb(topic['path'], topic['polarity'])} {', '.join(topic['matched'])}"
    indented(" ".join(topic["words"]), len(place), place)
    indented(f"{match}; {evidence(topic)}", len(place))


def _print_neuron(row: Row) -> None:
    """Its label, and under that what matched."""
    indented(wording.label(row), MARGIN, f"{row['layer']}.{row['neuron']} ")
    if row["words"]:
        verb = wording.verb(row["path"], row["polarity"], row["is_gated"])
        words = [f"[{word}]" if word in row["matched"] else word for word in row["words"]]
        verdict = support(row) or "not tested"
        indented(f"{verb} ({verdict}): {' '.join(words)}", MARGIN + 2)
    if row["patterns"]:
        name, patterns = wording.matched_patterns(row)
        lead = f"{name}: "
        indented(lead + fitting(patterns, " | ", line_width() - MARGIN - 2 - len(lead)), MARGIN + 2)
    indented(str(effect(row) or ""), MARGIN + 2)
