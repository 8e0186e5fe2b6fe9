"""Topic sets of every method: ranked, opened, and compared two at a time."""

from collections.abc import Callable
from dataclasses import replace

import altair as alt
import pyarrow as pa
import streamlit as st

from topicscope.dashboards.components import controls
from topicscope.dashboards.components.downloads import section
from topicscope.dashboards.components.figures import bar, captioned, colour, grid
from topicscope.dashboards.components.glossary import METHODS, term
from topicscope.dashboards.components.markup import Html, show, tag
from topicscope.dashboards.components.reading import Result, fetch
from topicscope.dashboards.components.runs import shell
from topicscope.dashboards.components.text import count, heading, notice, number, title
from topicscope.dashboards.components.topic_lists import set_href
from topicscope.dashboards.pages.sets.set_overlap import draw_overlap
from topicscope.dashboards.pages.sets.set_shares import draw_shares, offer_report
from topicscope.dashboards.pages.sets.set_topics import draw_topics, scored_note
from topicscope.warehouse.errors import TopicscopeError
from topicscope.warehouse.rows import Row

VIEWS = {"ranking": "Ranking", "topics": "Topics", "shares": "Shares", "overlap": "Overlap"}
ORDERS = {"npmi": "NPMI", "c_v": "c_v", "uniqueness": "Uniqueness", "label_nmi": "Labels"}
COHERENCES = ("npmi", "c_v")
LABELS = ("label_nmi", "label_purity")
# A column's term in the glossary, its header and its format.
FIGURES = {
    "c_v": ("c_v", "c_v", ".3f"),
    "uniqueness": ("uniqueness", "Unique", ".0%"),
    "coverage": ("coverage", "Covered", ".0%"),
    "stability": ("stability", "Stable", ".0%"),
    "label_nmi": ("label NMI", "Label NMI", ".2f"),
    "label_purity": ("label purity", "Purity", ".0%"),
}
MAX_ROWS = 500


def draw() -> None:
    title(
        "Topic sets",
        "Topics from neurons, from attention and from classic topic models, all scored in one way.",
    )
    everything = fetch("topic_sets")
    if not everything.rows:
        raise TopicscopeError(
            "There are no topic sets yet. "
            f"Add text with {shell('corpus', 'add', 'NAME', 'FILE')}. "
            f"Then {shell('zstm', 'gpt2', '--corpus', 'NAME')} finds its topics in a model's "
            f"neurons, and {shell('baseline', 'kmeans', '--corpus', 'NAME')} sorts its documents."
        )
    view = controls.choose_view(VIEWS, resets=["topic"])
    toolbar = controls.toolbar()
    with toolbar:
        corpora = everything.distinct("corpus")
        corpus = controls.choose("Scored on", "corpus", corpora, _own_corpus(everything), width=220)
    controls.pin(corpus=corpus)
    sets = [row for row in everything.rows if row["corpus"] == corpus]
    if view == "ranking":
        own = [row for row in sets if row["source_corpus"] == corpus]
        with toolbar:
            methods = controls.choose_any(
                "Methods", "method", sorted(everything.distinct("method"))
            )
            order = controls.switch("Rank by", "order", ORDERS)
            if 0 < len(own) < len(sets):
                others = f"Also the {count(len(sets) - len(own), 'set')} of other corpora"
                sets = sets if controls.toggle(others, "others") else own
        _ranking(
            [row for row in sets if not methods or row["method"] in methods], order, everything
        )
        return
    with toolbar:
        chosen = _choose_set("Set", "set", sets, lambda row: row["source_corpus"] == corpus)
    if view != "overlap":
        with toolbar:
            offer_report(chosen["topic_set"])
        (draw_topics if view == "topics" else draw_shares)(chosen)
        return
    with toolbar:
        other = _choose_set("Against", "other", sets, lambda row: row["run"] != chosen["run"])
    draw_overlap(chosen, other)


def _choose_set(label: str, name: str, sets: list[Row], is_fit: Callable[[Row], bool]) -> Row:
    """A drop-down list of sets. Its default is the most coherent one that `is_fit`."""
    by_name = {row["topic_set"]: row for row in sets}
    default = next((row["topic_set"] for row in sets if is_fit(row)), None)
    chosen = controls.choose(
        label,
        name,
        list(by_name),
        default,
        resets=["topic"],
        # A narrow list cuts off the end, where the names of one run's sets differ.
        format_func=lambda each: " · ".join([*_facts(by_name[each]), each]),
    )
    controls.pin(**{name: chosen})
    return by_name[chosen]


def _facts(row: Row) -> list[str]:
    layer = None if row["layer"] is None else f"layer {row['layer']}"
    method = METHODS.get(row["method"], row["method"])
    return list(filter(None, [method, row["path"], layer, row["k"] and f"K = {row['k']}"]))


def _own_corpus(everything: Result) -> str:
    """The corpus that the set in the address was made from, or else that most sets were."""
    sources = everything.column("source_corpus")
    named = (
        row["source_corpus"] for row in everything.rows if row["topic_set"] == controls.asked("set")
    )
    return next(named, max(everything.distinct("source_corpus"), key=sources.count))


def _ranking(sets: list[Row], order: str, source: Result) -> None:
    if not sets:
        notice("No set of these methods is scored on this corpus.")
        return
    sets = sorted(sets, key=lambda row: _rank(row, order))
    methods = sorted(source.distinct("method"))
    tints = {method: colour(index) for index, method in enumerate(methods)}
    first = sets[0]
    size = count(len(sets), "set")
    shown = sets[:MAX_ROWS]
    section(
        heading(
            size if len(sets) <= MAX_ROWS else f"The first {MAX_ROWS} of {size}",
            f"NPMI takes a topic's first {first['npmi_words']} words, and c_v its first "
            f"{first['c_v_words']}. Click a set to open it.",
            " Sets with under half of their topics scored come last."
            if order in COHERENCES and any(map(_is_barely_scored, sets))
            else None,
            " A set's labels are those of the corpus that it was made from."
            if any(map(_has_foreign_labels, sets))
            else None,
        ),
        replace(source, table=pa.Table.from_pylist(shown, source.table.schema)),
    )
    top = max(abs(row["npmi"] or 0) for row in sets)
    figures = [name for name in FIGURES if any(row[name] is not None for row in sets)]
    headers = ["", "Set", "Topics", term("NPMI"), *(term(*FIGURES[name][:2]) for name in figures)]
    rows = (
        _ranked_row(place, row, top, tints[row["method"]], figures)
        for place, row in enumerate(shown, 1)
    )
    show(grid(headers, rows, ".links.tall.ranking"))
    show(
        heading(
            "Coherence against uniqueness",
            "A set can score well by repeating one good topic. The best lie at the top right.",
        )
    )
    _scatter(sets, tints)


def _is_barely_scored(row: Row) -> bool:
    return row["scored_topics"] < row["topics"] / 2


def _has_foreign_labels(row: Row) -> bool:
    return row["source_corpus"] != row["corpus"] and row["label_nmi"] is not None


def _rank(row: Row, order: str) -> tuple[bool, bool, float]:
    is_apart = order in LABELS and _has_foreign_labels(row)
    is_doubtful = order in COHERENCES and _is_barely_scored(row)
    return row[order] is None, is_apart or is_doubtful, -(row[order] or 0)


def _ranked_row(place: int, row: Row, top: float, tint: str, figures: list[str]) -> list[object]:
    def figure(name: str) -> Html:
        is_foreign = name in LABELS and _has_foreign_labels(row)
        where = tag("p.aside", f"on {row['source_corpus']}") if is_foreign else None
        return _named(FIGURES[name][1], [number(row[name], FIGURES[name][2]), where])

    caveat = "did not converge" if row["converged"] is False else None
    foreign = f"from {row['source_corpus']}" if row["source_corpus"] != row["corpus"] else None
    facts = filter(None, [*_facts(row), foreign, caveat])
    return [
        tag("span.muted", place),
        captioned(" · ".join(facts), row["topic_set"], set_href(row), ".wraps"),
        _named("Topics", scored_note(row) or row["topics"]),
        _named("NPMI", bar(row["npmi"], top, tint=tint)),
        *map(figure, figures),
    ]


def _named(name: str, figure: object) -> Html:
    """A cell that carries its column's name, for narrow windows, which hide the header."""
    return tag("div.named", tag("small", name), figure)


def _scatter(sets: list[Row], tints: dict[str, str]) -> None:
    columns = ("topic_set", "method", "npmi", "c_v", "uniqueness")
    points = [{name: row[name] for name in columns} for row in sets]
    shown = sorted({row["method"] for row in sets})
    chart = (
        alt.Chart(alt.Data(values=points), height=400)
        .mark_circle(size=110, opacity=0.8, cursor="pointer")
        .encode(
            alt.X("uniqueness:Q")
            .scale(zero=False, padding=12)
            .axis(format="%", tickCount=5)
            .title("Uniqueness"),
            alt.Y("npmi:Q").scale(zero=False, padding=12).title("NPMI"),
            alt.Color("method:N")
            .scale(domain=shown, range=[tints[method] for method in shown])
            .legend(orient="bottom", columns=3, title=None),
            tooltip=[
                "topic_set:N",
                *(alt.Tooltip(f"{name}:Q", format=".3f") for name in columns[2:]),
            ],
        )
        .add_params(alt.selection_point("clicked", fields=["topic_set"]))
    )

    def open_set() -> None:
        for point in st.session_state["sets-chart"]["selection"]["clicked"]:
            controls.go({"view": "topics", "set": point["topic_set"]})

    st.altair_chart(chart, key="sets-chart", on_select=open_set)
