"""All of a neuron's topics in a list, and beside it the evidence for the picked one."""

from dataclasses import replace

import streamlit as st

from topicscope.dashboards.components.downloads import section
from topicscope.dashboards.components.figures import captioned, card, chips, fold, grid, heat
from topicscope.dashboards.components.glossary import pool_verb, term
from topicscope.dashboards.components.markup import Html, href, show, tag
from topicscope.dashboards.components.neuron_picker import Neuron
from topicscope.dashboards.components.reading import Result, fetch
from topicscope.dashboards.components.text import count, heading
from topicscope.dashboards.components.topic_lists import (
    badges,
    neuron_href,
    topic_colour,
    topic_table,
)
from topicscope.dashboards.pages.neuron.findings import finding_list, theme_links
from topicscope.dashboards.pages.neuron.logit_curve import draw_logits
from topicscope.dashboards.pages.neuron.paths import draw_paths
from topicscope.dashboards.pages.neuron.topic_graph import draw_graph
from topicscope.dashboards.pages.neuron.verified_contexts import draw_contexts
from topicscope.warehouse.neurons import FIRES, MLP_PATHS
from topicscope.warehouse.query.findings import is_weak
from topicscope.warehouse.rows import Row

SIMILAR_TOPICS = 8


def draw_topics(neuron: Neuron, topics: Result, asked: Row | None, is_explained: bool) -> None:
    pools = fetch("neuron_pools", **neuron.key, paths=neuron.paths).rows
    is_gated = any((pool["path"], pool["polarity"]) == (FIRES, "neg") for pool in pools)
    for row in (*pools, *topics.rows):
        row["is_gated"] = is_gated
    picked = asked or min(topics.rows, key=_preference, default=None)
    detail, listing = st.columns([7, 5], gap="large") if picked else (None, st.container())
    with listing:
        section(heading(count(len(topics.rows), "topic")), topics)
        lists = (_pool_list(neuron, pool, _of_pool(topics, pool), picked) for pool in pools)
        show(tag("div.tall.pools", lists))
    if picked and detail:
        [pool] = (each for each in pools if picked in _of_pool(topics, each))
        with detail:
            _evidence(neuron, picked)
            draw_graph(neuron, _of_pool(topics, pool), picked)
            _pair_scores(neuron, picked)
    if neuron.path in (*MLP_PATHS, FIRES):
        draw_contexts(neuron, is_explained)
    draw_logits(replace(neuron, path="hi-i") if neuron.path == FIRES else neuron)
    draw_paths(neuron)
    if picked:
        _similar(neuron, picked)


def _preference(topic: Row) -> tuple[bool, ...]:
    return is_weak(topic), topic["polarity"] == "neg", bool(topic["is_stop_topic"])


def _of_pool(topics: Result, pool: Row) -> list[Row]:
    side = pool["path"], pool["polarity"]
    return [topic for topic in topics.rows if (topic["path"], topic["polarity"]) == side]


def _pool_list(neuron: Neuron, pool: Row, topics: list[Row], picked: Row | None) -> list[object]:
    def cards(some: list[Row]) -> Html:
        return tag("div.stack", (_card(topic, topic is picked) for topic in some))

    weak = [topic for topic in topics if is_weak(topic)]
    # For `explain`, this view is already one click from the supported ones.
    is_open = neuron.run.kind == "explain" or picked in weak
    found = count(len(topics), "topic") if topics else "No topic"
    return [
        tag("h3", pool_verb(pool)),
        tag("small", f"{found} among the {pool['word_count']:,} words of this ", term("pool")),
        cards([topic for topic in topics if topic not in weak]),
        fold(count(len(weak), "weak topic"), cards(weak), is_open) if weak else None,
    ]


def _npmi(topic: Row) -> Html:
    return tag("span.score", term("NPMI"), " ", tag("b", f"{topic['npmi']:.3f}"))


def _card(topic: Row, is_picked: bool) -> Html:
    link = tag("a.cover.stay.opens", f"Topic {topic['rank']}", href=neuron_href(topic, "topics"))
    top = [link, badges(topic), _npmi(topic)]
    return card(top, chips(topic["words"]), tint=topic_colour(topic), is_picked=is_picked)


def _evidence(neuron: Neuron, topic: Row) -> None:
    top = [tag("h2", f"{pool_verb(topic)}: topic {topic['rank']}"), _npmi(topic)]
    body = [
        chips(topic["words"]),
        theme_links(neuron).get(topic["topic_id"]),
        finding_list(neuron, topic),
    ]
    show(tag("div.opened", card(top, body, tint=topic_colour(topic), is_picked=True)))


def _pair_scores(neuron: Neuron, topic: Row) -> None:
    pairs = fetch("topic_pairs", run=neuron.run.run, topic_id=topic["topic_id"])
    by_words = {frozenset((row["word_a"], row["word_b"])): row for row in pairs.rows}
    counts = {row[f"word_{side}"]: row[f"count_{side}"] for row in pairs.rows for side in "ab"}
    words, tint = topic["words"], topic_colour(topic)
    section(
        heading(
            f"Why topic {topic['rank']} scores {topic['npmi']:.3f}",
            "That is the mean ",
            term("NPMI"),
            " of its pairs. The small figures count the windows of text that hold a word or a "
            f"pair, out of {pairs.rows[0]['total_windows']:,}.",
        ),
        pairs.about(**neuron.key),
    )
    rows = (
        [
            captioned(word, f"{counts[word]:,}"),
            *(_pair_cell(by_words[frozenset((word, other))], tint) for other in words[:index]),
        ]
        for index, word in enumerate(words)
    )
    show(grid(["", *words[:-1]], rows, ".map.pairs"))


def _pair_cell(pair: Row, tint: str) -> Html:
    seen = "rare" if pair["pair_count"] is None else f"{pair['pair_count']:,}"
    return tag(
        "span",
        tag("b", f"{pair['npmi']:.2f}"),
        tag("small", seen),
        title=f"{pair['word_a']} and {pair['word_b']}",
        style=heat(pair["npmi"] / 0.7, tint if pair["npmi"] > 0 else "currentColor"),
    )


def _similar(neuron: Neuron, topic: Row) -> None:
    place = {name: topic[name] for name in ("run", "site", "layer", "neuron", "topic_id")}
    similar = fetch("similar_topics", **place, limit=SIMILAR_TOPICS)
    match = href("compare", **neuron.place | {"path": topic["path"]}, view="neuron")
    closest = "The closest, with shared words marked. "
    section(
        heading(
            f"Neurons with a topic like topic {topic['rank']}",
            closest if similar.rows else "No other shares two of its words. ",
            tag("a", "Look in another model", href=match),
            ".",
        ),
        similar,
    )
    if similar.rows:
        show(topic_table(similar.rows, topic["words"]))
