"""A neuron's description in two columns, with a box for typed text."""

import streamlit as st

from topicscope.dashboards.components.description import sections
from topicscope.dashboards.components.downloads import section
from topicscope.dashboards.components.figures import card, chips, colour
from topicscope.dashboards.components.markup import Html, join, show, tag
from topicscope.dashboards.components.neuron_picker import Neuron
from topicscope.dashboards.components.reading import Result
from topicscope.dashboards.components.topic_lists import neuron_href
from topicscope.dashboards.pages.neuron.findings import theme_links
from topicscope.dashboards.pages.neuron.typed_text import draw_typed_text
from topicscope.warehouse.query.description import describe
from topicscope.warehouse.query.wording import capitalized
from topicscope.warehouse.rows import Row

CONTEXTS = 6


def draw_explanation(neuron: Neuron, found: Result, asked: Row | None) -> None:
    """The topic that a link names leads the others."""
    [row] = found.rows
    asked_id = asked["topic_id"] if asked else None
    described = describe(row, CONTEXTS, first_topic=asked_id)
    leading = [topic["topic_id"] for each in described.of_kind("topic") for topic in each.shown]
    tints = {topic_id: colour(place) for place, topic_id in enumerate(leading)}
    themes = theme_links(neuron)

    def linked_card(topic: Row) -> Html:
        key = topic["topic_id"]
        address = neuron_href(neuron.place | topic, view="topics")
        link = tag("a.cover", capitalized(topic["verb"]), href=address)
        body = [chips(topic["words"]), themes.get(key)]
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
