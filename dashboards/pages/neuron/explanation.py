"""A neuron's description in two columns, with a box for typed text."""

import streamlit as st

from topicscope.dashboards.components.description import sections
from topicscope.dashboards.components.downloads import section
from topicscope.dashboards.components.figures import card, chips, colour
from topicscope.dashboards.components.markup import Html, join, show, tag
from topicscope.dashboards.components.neuron_picker import Neuron
from topicscope.dashboards.components.reading import Result, fetch
from topicscope.dashboards.components.themes import theme_href, theme_sets
from topicscope.dashboards.components.topic_lists import neuron_href
from topicscope.dashboards.pages.neuron.typed_text import draw_typed_text
from topicscope.warehouse.query.description import describe
from topicscope.warehouse.query.wording import capitalized
from topicscope.warehouse.rows import Row


def draw_explanation(neuron: Neuron, found: Result, asked: Row | None) -> None:
    """The topic that a link names leads the others."""
    [row] = found.rows
    asked_id = asked["topic_id"] if asked else None
    described = describe(row, first_topic=asked_id)
    leading = [topic["topic_id"] for each in described.of_kind("topic") for topic in each.shown]
    tints = {topic_id: colour(place) for place, topic_id in enumerate(leading)}
    themes = {
        theme["topic_id"]: theme
        for topic_set in theme_sets(neuron.run)[:1]
        for theme in fetch("neuron_themes", **neuron.key, topic_set=topic_set).rows
    }

    def linked_card(topic: Row) -> Html:
        key = topic["topic_id"]
        address = neuron_href(neuron.place | topic, view="topics")
        link = tag("a.cover", capitalized(topic["verb"]), href=address)
        theme = themes.get(key)
        home = theme and ["Theme: ", tag("a.over", theme["name"], href=theme_href(theme))]
        body = [chips(topic["words"]), tag("small", home) if home else None]
        top = [link, tag("span.score", topic["size"])]
        return card(top, body, tint=tints.get(key), is_picked=key == asked_id)

    left, right = st.columns([7, 5], gap="large")
    with left:
        title, *contexts = sections(described, "context", run=neuron.run.run)
        section(join([title]), found)
        show(contexts)
        typed = st.container()
        show(sections(described, "pattern", run=neuron.run.run))
    with right:
        show(sections(described, "topic", "token", draw_topic=linked_card))
    with typed:  # Last, since the rest need not wait for the model.
        draw_typed_text(neuron, described.peak)
