"""One neuron: its explanation, all its topics with their evidence, and its ablation."""

import streamlit as st

from topicscope.dashboards.components import controls
from topicscope.dashboards.components.ablation import choose_text, draw_ablation
from topicscope.dashboards.components.description import summary
from topicscope.dashboards.components.glossary import PATHS
from topicscope.dashboards.components.markup import show, tag
from topicscope.dashboards.components.neuron_picker import Neuron, pick_neuron
from topicscope.dashboards.components.reading import Result, fetch
from topicscope.dashboards.components.runs import mining_runs
from topicscope.dashboards.components.text import notice
from topicscope.dashboards.pages.neuron.explanation import draw_explanation
from topicscope.dashboards.pages.neuron.topics import draw_topics
from topicscope.warehouse.neurons import FIRES, MLP_PATHS
from topicscope.warehouse.query.description import describe
from topicscope.warehouse.query.findings import is_weak
from topicscope.warehouse.query.search import split_query
from topicscope.warehouse.rows import Row

EXPLANATION, ALL_TOPICS, PAPER, ABLATE = "Explanation", "All topics", "The paper's paths", "Ablate"
SUBJECT_WORDS = 5


def draw() -> None:
    neuron = pick_neuron("neuron", mining_runs(), controls.toolbar())
    st.set_page_config(page_title=f"{neuron.name} · topicscope")
    is_own = neuron.run.kind == "explain"
    is_mlp = neuron.path in (*MLP_PATHS, FIRES)
    holders = fetch("neuron_runs", model=neuron.run.model, **neuron.key).rows if is_mlp else []
    explainer = next((row["run"] for row in holders if row["kind"] == "explain"), None)
    miner = next((row for row in holders if row["kind"] != "explain"), None)
    found = fetch("explanation", **neuron.key | {"run": explainer}) if explainer else None
    topics = fetch("neuron_topics", **neuron.key, paths=neuron.paths)
    by_id = {topic["topic_id"]: topic for topic in topics.rows}
    asked = by_id.get(controls.asked_among("topic", list(by_id), None))
    views = [*["explanation"] * is_own, "topics", *["ablate"] * is_mlp]
    is_folded = asked and not asked["is_evidence"]
    view = controls.asked_among("view", views, "topics" if is_folded else views[0])

    captions = {"explanation": EXPLANATION, "ablate": ABLATE}
    caption = captions.get(view, ALL_TOPICS if is_own else PAPER)
    lead = [neuron.run.model, *([] if is_own else [PATHS.get(neuron.path, neuron.path)])]
    name = tag("div.name", tag("h1", neuron.name), tag("p.lead", " · ".join(lead)))
    head = summary(name, describe(found.rows[0])) if found else name
    show(head)
    if is_mlp:
        controls.tabs(_tabs(neuron, explainer, miner), caption)
    if view == "ablate":
        _ablate(neuron, asked, topics)
    elif found and view == "explanation":
        draw_explanation(neuron, found, asked)
    else:
        draw_topics(neuron, topics, asked, is_explained=found is not None)


def _tabs(neuron: Neuron, explainer: str | None, miner: Row | None) -> dict[str, Row]:
    """Tabs that lead across runs, since one run explains a neuron and another mines it."""

    def changes(run: str, path: str, view: str | None) -> Row:
        other = {} if run == neuron.run.run else {"run": run, "path": path, "topic": None}
        return other | {"view": view}

    tabs = {}
    if explainer:
        tabs[EXPLANATION] = changes(explainer, FIRES, "explanation")
        tabs[ALL_TOPICS] = changes(explainer, FIRES, "topics")
    if miner:
        tabs[PAPER] = changes(miner["run"], miner["path"], None)
    return tabs | {ABLATE: {"view": "ablate"}}


def _ablate(neuron: Neuron, asked: Row | None, topics: Result) -> None:
    usable = (row for row in topics.rows if not is_weak(row))
    topic = asked or next(usable, None)
    text = controls.asked("words") or " ".join(topic["words"][:SUBJECT_WORDS] if topic else [])
    with controls.toolbar():
        controls.enter(st.text_input, "Subject", "words", text, placeholder="A few words")
        corpus = choose_text()
    words = split_query(text)
    if not words:
        notice("It has no supported topic. Type a subject to test it on.")
        return
    draw_ablation(neuron.run, words, neurons=f"{neuron.layer}.{neuron.neuron}", corpus=corpus)
