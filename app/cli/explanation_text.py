"""A neuron's description laid out for the terminal, on one screen unless all is asked for."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from topicscope.cli.layout import fitting, indented, line_width, visible
from topicscope.cli.output import print_table, say
from topicscope.warehouse.query.description import Section, describe
from topicscope.warehouse.query.wording import count, quoted
from topicscope.warehouse.results import details
from topicscope.warehouse.rows import Row

if TYPE_CHECKING:
    import pyarrow as pa

MARGIN = 11
BAR = 20
CONTEXTS = 7
TOPICS = 5
GATED_TOPICS = 3  # The second sign takes three lines.


def print_explanation(neuron: Row, is_unfolded: bool = False) -> None:
    """`neuron` is the row that `Warehouse.show` returns for LAYER.NEURON."""
    described = describe(neuron, CONTEXTS, GATED_TOPICS if neuron["is_gated"] else TOPICS)
    say(f"{described.name} ({described.origin})")
    for line in (described.label, *described.caveats):
        indented(line, 0)
    say()
    for figure in described.figures:
        indented(figure.text, MARGIN, figure.name)
    folded: Counter[str] = Counter()
    for section in described.sections:
        if is_unfolded or not section.is_folded:
            _print_section(section, is_unfolded)
        if section.folded:
            folded[section.folded_noun] += len(section.folded)
    additions = [count(number, noun) for noun, number in folded.items()]
    additions += ["every pattern with its weight"] * bool(described.of_kind("pattern"))
    if additions and not is_unfolded:
        say()
        indented(f"--all adds {', '.join(additions)}.", 0)


def print_summary(neuron: Row) -> None:
    """Its label and score, with its strongest context and a topic of each side."""
    described = describe(neuron)
    indented(described.label, MARGIN, f"{neuron['layer']}.{neuron['neuron']}")
    sign = neuron["label_polarity"] or "pos"
    strongest = [each for each in neuron["contexts"] if each["polarity"] == sign][:1]
    _print_items("context", strongest, is_unfolded=False)
    for section in described.of_kind("topic"):
        _print_items(section.kind, section.shown[:1], is_unfolded=False)


def print_activations(rows: "pa.Table", polarity: str) -> None:
    """A line for each token, from the rows that `Warehouse.activations` gives for one neuron."""
    figures = {"activation": "activation", "predicted": "predicted", "label_predicted": "by label"}
    sign = 1 if polarity == "pos" else -1
    own = [row for row in rows.to_pylist() if row["polarity"] == polarity]
    top = max(row["firing"] for row in own) or 1

    def cell(row: Row, column: str) -> str:
        value = row[column] if column == "activation" else row[column] and sign * row[column]
        return "" if value is None else f"{value:.2f}"

    lines = [
        {"token": quoted(row["token"])}
        | {header: cell(row, column) for column, header in figures.items()}
        | {"": "#" * round(BAR * row["firing"] / top)}
        for row in own
    ]
    say()
    print_table(lines, figures.values())
    for note in details(rows)["notes"]:
        indented(note, 0)


def _print_section(section: Section, is_unfolded: bool) -> None:
    items = [*section.shown, *(section.folded if is_unfolded else ())]
    if section.kind == "token" or (section.kind == "pattern" and not is_unfolded):
        lead = section.title.ljust(MARGIN) + (f"{section.note}: " if section.note else "")
        others = [item for item in items if not item.get("in_label")] or items
        lead, items = lead + "also " * (len(others) < len(items)), others
        between = " " if section.kind == "token" else " | "
        say(lead + fitting([item["name"] for item in items], between, line_width() - len(lead)))
        return
    legend = "each after its weight and share" if section.kind == "pattern" else ""
    title = "" if section.kind == "context" and items else section.title
    indented("; ".join(filter(None, [section.note, legend])), MARGIN, title)
    _print_items(section.kind, items, is_unfolded)


def _print_items(kind: str, items: Sequence[Row], is_unfolded: bool) -> None:
    """A line each, with a figure in the margin."""
    for item in items:
        if kind == "pattern":
            say(_margin(f"{item['weight']:.2f}") + f"{item['share']:4.0%}  {visible(item['name'])}")
        elif kind == "context":
            say(_margin(f"{item['activation']:.2f}") + _excerpt(item, line_width() - MARGIN))
        else:
            lead = f"{_margin(item['size'])}{item['verb']}: "
            if is_unfolded:
                indented(" ".join(item["words"]), len(lead), lead)
            else:
                say(lead + fitting(item["words"], " ", line_width() - len(lead)))


def _margin(figure: str) -> str:
    return f"{figure}  ".rjust(MARGIN)


def _excerpt(context: Row, room: int) -> str:
    """A context on one line, with its token in double brackets. What leads up to it comes first."""
    before, token, after = (
        visible(context[name]) for name in ("text_before", "token", "text_after")
    )
    bare = token.lstrip(" ") or token
    marked = f"{token.removesuffix(bare)}[[{bare}]]"
    room = max(room - len(marked), 8)
    after_room = max(room // 4, room - len(before))
    if len(after) > after_room:
        after = after[: after_room - 1] + "…"
    if len(before) > room - len(after):
        before = "…" + before[len(before) - (room - len(after) - 1) :]
    return (before + marked + after).strip(" ")
