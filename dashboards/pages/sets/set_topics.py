"""One topic set: its topics, and for one of them its words, documents and neurons."""

from dataclasses import asdict

import streamlit as st

from topicscope.dashboards.components import controls
from topicscope.dashboards.components.downloads import section
from topicscope.dashboards.components.figures import GREY, bar, captioned, grid
from topicscope.dashboards.components.glossary import term
from topicscope.dashboards.components.markup import flag, show, tag
from topicscope.dashboards.components.reading import fetch
from topicscope.dashboards.components.runs import choose_run, list_runs, nothing_mined, shell
from topicscope.dashboards.components.text import count, heading, notice, number, sentence
from topicscope.dashboards.components.topic_lists import (
    neuron_href,
    neuron_name,
    topic_table,
)
from topicscope.dashboards.pages.sets.excerpts import TYPICAL_BY, document
from topicscope.warehouse.query.search import Filters
from topicscope.warehouse.rows import Row

SHOWN_WORDS = 20
SHOWN_DOCUMENTS = 5
SHOWN_NEURONS = 6
DOCUMENT_LETTERS = 20_000


def draw_topics(topic_set: Row) -> None:
    topics = fetch("set_outline", topic_set=topic_set["topic_set"], corpus=topic_set["corpus"])
    by_id = {row["topic_id"]: row for row in topics.rows}
    picked = by_id[controls.asked_among("topic", list(by_id), next(iter(by_id)))]
    listing, words, documents = st.columns([9, 7, 8], gap="large")
    with listing:
        section(
            heading(
                count(topic_set["topics"], "topic"),
                term("NPMI"),
                f" {number(topic_set['npmi'])} · ",
                term("c_v"),
                f" {number(topic_set['c_v'])} · ",
                term("uniqueness"),
                f" {number(topic_set['uniqueness'], '.0%')}",
                scored_note(topic_set, " · "),
            ),
            topics,
        )
        rows = (_topic_row(row, row is picked) for row in topics.rows)
        show(grid(["Id", "Topic", "Documents", term("NPMI")], rows, ".links.tall"))
        _unsorted(topics.rows, topic_set["source_corpus"])
    with words:
        _word_weights(topic_set, picked)
    with documents:
        _documents(topic_set, picked)
    renaming = shell("rename", picked["topic_set"], str(picked["topic_id"]), "NAME")
    show(tag("p.muted", sentence(f"{renaming} gives this topic a name of your own.")))
    _neurons(topic_set, picked)


def scored_note(topic_set: Row, lead: str = "") -> str | None:
    """How many topics stand behind the set's mean NPMI, unless all do."""
    scored, topics = topic_set["scored_topics"], topic_set["topics"]
    return f"{lead}{scored:,} of {topics:,} scored" if scored < topics else None


def _unsorted(topics: list[Row], corpus: str) -> None:
    total = topics[0]["corpus_documents"]
    note = f"A document of {corpus} counts under its strongest topic."
    if total and (unsorted := total - sum(topic["documents"] or 0 for topic in topics)):
        note += f" No topic: {unsorted:,} of {count(total, 'document')}."
    show(tag("p.muted", note))


def _topic_row(topic: Row, is_picked: bool) -> list[object]:
    link = controls.here("sets", set=topic["topic_set"], topic=topic["topic_id"])
    return [
        tag("a.cover.stay.opens" + flag("picked", is_picked), topic["topic_id"], href=link),
        captioned(topic["name"], " ".join(topic["words"][:8]), classes=".wraps"),
        number(topic["documents"], ","),
        number(topic["npmi"]),
    ]


def _key(topic: Row) -> Row:
    return {"topic_set": topic["topic_set"], "topic_id": topic["topic_id"]}


def _word_weights(topic_set: Row, topic: Row) -> None:
    counts = {"corpus": topic_set["corpus"], "window_size": topic_set["npmi_window"]}
    words = fetch("topic_words", **_key(topic), **counts)
    has_weights = bool(words.distinct("weight"))
    note = "Its words, best first." if has_weights else "Its words, best first, with no weights."
    led = topic["documents"] and f" It is strongest in {count(topic['documents'], 'document')}."
    title = heading(f"Topic {topic['topic_id']}: {topic['name']}", note, led or None)
    section(tag("div.opened", title), words)
    shown = words.rows[:SHOWN_WORDS]
    heaviest, commonest = (
        max([0, *(row[name] or 0 for row in shown)]) for name in ("weight", "word_count")
    )
    rows = (
        [
            row["word"],
            bar(row["weight"], heaviest, ".3g") if has_weights else None,
            bar(row["word_count"], commonest, ",", GREY),
        ]
        for row in shown
    )
    headers = ["Word", "Weight" if has_weights else None, term("frequency", "Windows")]
    show(grid(headers, rows, ".dense"))


def _documents(topic_set: Row, topic: Row) -> None:
    corpus = topic_set["source_corpus"]
    found = fetch("typical_documents", **_key(topic), corpus=corpus, documents=SHOWN_DOCUMENTS)
    if not found.rows:
        show(heading("Typical documents", f"No stored document of {corpus} has this topic."))
        return
    note = f"From {corpus}, {TYPICAL_BY[found.rows[0]['basis']]}."
    section(heading("Typical documents", note), found)
    items = (document(row, topic["words"], DOCUMENT_LETTERS) for row in found.rows)
    show(tag("div.tall.excerpts", items))


def _neurons(topic_set: Row, topic: Row) -> None:
    runs = list_runs()
    if not runs:
        show(heading("Neurons that hold it"))
        notice(nothing_mined())
        return
    top = st.container()
    run = choose_run(runs, width=290, label_visibility="collapsed")
    words = topic["words"][:10]
    found = fetch("search", run=run.run, words=words, limit=SHOWN_NEURONS, **asdict(Filters()))
    origin = None
    if topic["source_run"] in runs:
        link = neuron_href(
            {**topic, "run": topic["source_run"], "topic_id": topic["source_topic_id"]}
        )
        origin = ["It was taken from ", tag("a", neuron_name(topic), href=link), ". "]
    verdict = "These share some" if found.rows else "None shares any"
    note = f"{verdict} of its first ten words, in the run below."
    with top:
        section(heading("Neurons that hold it", origin, note), found)
    if found.rows:
        show(topic_table(found.rows, words))
