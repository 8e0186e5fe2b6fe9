"""The stored neurons and topic sets whose topics or patterns hold some words."""

from collections.abc import Sequence

import streamlit as st
from duckdb import DuckDBPyConnection

from topicscope.dashboards.components import controls, reading
from topicscope.dashboards.components.downloads import section
from topicscope.dashboards.components.figures import captioned, card, chips, grid
from topicscope.dashboards.components.glossary import POLARITIES, TERMS
from topicscope.dashboards.components.markup import Html, join, show, tag
from topicscope.dashboards.components.reading import fetch
from topicscope.dashboards.components.runs import Run
from topicscope.dashboards.components.text import heading
from topicscope.dashboards.components.themes import theme_href, theme_sets
from topicscope.dashboards.components.topic_lists import (
    more_link,
    rows_wanted,
    search_run,
    search_table,
    set_href,
)
from topicscope.warehouse.query import search
from topicscope.warehouse.query.search import Filters
from topicscope.warehouse.rows import Row
from topicscope.warehouse.tables.runs import find_run

THEMES = 3
THEME_WORDS = 10
ORDER = (
    "Supported topics and patterns come first, and what a neuron fires on or promotes before what "
    "it suppresses. "
)


def draw_matches(run: Run, runs: dict[str, Run], text: str) -> None:
    words = search.split_query(text)
    _suggest_similar_words(run, words)
    words = search.with_parts(words)
    _themes(run, words)
    top = st.container()
    filters = _choose_filters(run)
    shown = rows_wanted()
    found = search_run(run, text, filters, shown)
    asides = _other_runs(run, runs, words)
    if found.rows:
        with top:
            section(heading(f"Neurons of {run.model}", ORDER, asides), found)
        more = more_link("search", shown) if len(found.rows) == shown else None
        show(search_table(run, found, words), more)
    else:
        kinds = "topic or pattern" if run.kind == "explain" else "topic"
        is_filtered = filters.paths or filters.layers or filters.polarity
        find = tag("a.stay", "Ask the model", href=controls.here("search", view="find"))
        show(
            tag(
                "div.notice",
                f"No neuron of {run.model} in this run has a {kinds} with any of these words. ",
                "Try it without the filters. " if is_filtered else None,
                asides,
                [find, ", which takes any word."],
            )
        )
    _set_topics(words)


def search_link(text: str, words: Sequence[str]) -> Html:
    return tag("a.button", text, href=controls.here("search", words=" ".join(words), rows=None))


def _themes(run: Run, words: list[str]) -> None:
    for topic_set in theme_sets(run)[:1]:
        found = fetch("theme_search", run=run.run, topic_set=topic_set, words=words, limit=THEMES)
        if found.rows:
            section(heading("Closest themes"), found)
            show(tag("div.cards", (_theme_card(theme, words) for theme in found.rows)))


def _theme_card(theme: Row, words: list[str]) -> Html:
    shown = [word for i, word in enumerate(theme["words"]) if i < THEME_WORDS or word in words]
    sizes = f"{theme['firing_neurons']:,} neurons fire on it, {theme['writing_neurons']:,} write it"
    link = tag("a.cover", theme["name"], href=theme_href(theme))
    return card([link], chips(shown, words), tag("small", sizes), tint=None)


def _choose_filters(run: Run) -> Filters:
    is_set = any(map(controls.asked, ("path", "layer", "polarity")))
    with st.expander("Filters", is_set, type="compact"), controls.toolbar():
        mined = fetch("mined_neurons", run=run.run)
        paths = controls.choose_any("Paths", "path", mined.distinct("path"), help=TERMS["path"])
        layers = controls.choose_any("Layers", "layer", sorted(mined.distinct("layer")))
        sides = POLARITIES | ({"pos": "Fires on or promotes"} if run.kind == "explain" else {})
        polarity = controls.switch("Polarity", "polarity", {"both": "Both", **sides})
    return Filters(paths, layers, None if polarity == "both" else polarity)


def _other_runs(run: Run, runs: dict[str, Run], words: list[str]) -> list[Html | str]:
    """The best run of each model, if it is not this one and has results. This model comes first."""
    best = {other.model: other.run for other in reversed(runs.values())}
    links = [
        tag(
            "a",
            f"its run {name}" if model == run.model else model,
            href=controls.here("search", run=name, path=None, layer=None, rows=None),
        )
        for model, name in sorted(best.items(), key=lambda item: item[0] != run.model)
        if name != run.run and reading.read(search.has_matches, name, words)
    ]
    return ["There are results for ", join(links, ", "), ". "] if links else []


def _unfindable(connection: DuckDBPyConnection, run: str, words: list[str]) -> dict[str, list[str]]:
    return search.unfindable_words(connection, [find_run(connection, run)], words)


def _suggest_similar_words(run: Run, words: list[str]) -> None:
    for word, similar in reading.read(_unfindable, run.run, words).items():
        links = [
            search_link(other, [other if each == word else each for each in words])
            for other in similar
        ]
        show(
            tag(
                "div.notice.warning",
                f"“{word}” is not among the words that this run can find. ",
                links and ["Try ", join(links, " ")],
            )
        )


def _set_topics(words: list[str]) -> None:
    found = fetch("set_search", words=words)
    if not found.rows:
        return
    section(heading("In topic sets", "Up to ten, with most of your words first."), found)
    rows = (
        [
            captioned(row["topic_set"], f"topic {row['topic_id']}", set_href(row)),
            chips(row["words"], words),
        ]
        for row in found.rows
    )
    show(grid(["Set", "Topic"], rows, ".links.results"))
