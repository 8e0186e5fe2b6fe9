"""The attention that each word of a typed sentence receives: Figure 2 of Talebpour et al."""

from typing import TYPE_CHECKING

import pyarrow as pa
import streamlit as st

from topicscope.dashboards.components import controls
from topicscope.dashboards.components.downloads import section
from topicscope.dashboards.components.figures import COLOURS, heat
from topicscope.dashboards.components.glossary import METHODS
from topicscope.dashboards.components.markup import Html, show, tag
from topicscope.dashboards.components.reading import Result, database
from topicscope.dashboards.components.running_model import ask_model
from topicscope.dashboards.components.runs import Run, shell
from topicscope.dashboards.components.text import heading, notice, number
from topicscope.warehouse.rows import Row
from topicscope.warehouse.tables.attention import add_topic_weights, choose_topic_set

if TYPE_CHECKING:
    from topicscope.ingest.attention.received_attention import Encoder

MAX_LETTERS = 2_000
TINTS = {"attention": COLOURS[0], "lda": COLOURS[4], "nmf": COLOURS[2]}


def draw_word_weights(run: Run, layer: int, k: int) -> None:
    """Draw a typed sentence's attention, beside the sets that `word-weights` would take."""
    head = heading(
        "Which words of a sentence matter?",
        f"The attention that each word receives in layer {layer}, beside its highest weight in a "
        "classic topic model. Each row is shaded on its own scale.",
    )
    top = st.empty()
    top.html(tag("div.ts", head))
    text = controls.text_box(
        "Sentence",
        "text",
        max_chars=MAX_LETTERS,
        placeholder="Type a sentence and press Enter",
        label_visibility="collapsed",
    )
    if not text.strip():
        return
    received = _received(run, text, layer)
    names = {
        method: choose_topic_set(database(), method, corpus=run.corpus) for method in ("lda", "nmf")
    }
    words = add_topic_weights(database(), received, names)
    weights = Result("word_weights", words, "", {"run": run.run, "layer": layer, "text": text})
    with top.container():
        section(head, weights)
    columns = ["attention", *(method for method, name in names.items() if name)]
    sources = [f"{METHODS[method]} is the set {name}." for method, name in names.items() if name]
    show(_strip(weights, columns), tag("p.more", tag("small", " ".join(sources))))
    for method in (method for method, name in names.items() if not name):
        command = shell("baseline", method, "--corpus", run.corpus, "-k", k)
        notice(f"{command} adds a row for {METHODS[method]}.")


def _strip(weights: Result, columns: list[str]) -> Html:
    """A column of figures under each word. Columns wrap like the words of a line."""
    tops = {name: max(weights.distinct(name), default=0) or 1 for name in columns}

    def figure(row: Row, name: str) -> Html:
        shade = None if row[name] is None else heat(row[name] / tops[name], TINTS[name])
        return tag("span", number(row[name]), style=shade)

    labels = (tag("span.muted", METHODS.get(name, "Attention")) for name in columns)
    words = (
        tag("div", tag("b", row["word"]), (figure(row, name) for name in columns))
        for row in weights.rows
    )
    return tag("div.strip", tag("div", tag("b", "Word"), labels), words)


def _received(run: Run, text: str, layer: int) -> pa.Table:
    def answer(encoder: "Encoder", _: object) -> pa.Table:
        from topicscope.ingest.attention.received_attention import received_attention

        return received_attention(encoder, text, layer)

    return ask_model(run, _encoder, answer, text, layer)


@st.cache_resource(max_entries=1, show_spinner=False, hash_funcs={Run: Run.identify_model})
def _encoder(run: Run) -> "Encoder":
    from topicscope.ingest.attention.received_attention import load_model

    return load_model(run.source, weights_hash=run.weights_hash)
