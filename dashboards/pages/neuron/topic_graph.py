"""The section that draws some of a neuron's topics as a graph."""

from topicscope.dashboards.components.downloads import section
from topicscope.dashboards.components.glossary import pool_verb, term
from topicscope.dashboards.components.markup import show, tag
from topicscope.dashboards.components.neuron_picker import Neuron
from topicscope.dashboards.components.reading import fetch
from topicscope.dashboards.components.text import heading
from topicscope.dashboards.components.topic_lists import neuron_href, topic_colour
from topicscope.dashboards.pages.neuron.word_graph import DrawnTopic, word_graph
from topicscope.warehouse.rows import Row

EDGE_SETTINGS = ("min_pair_count", "shrinkage", "min_edge_npmi", "max_edge_npmi")
GRAPH_TOPICS = 6


def draw_graph(neuron: Neuron, of_pool: list[Row], picked: Row) -> None:
    topics = of_pool[:GRAPH_TOPICS]
    if picked not in topics:
        topics[-1] = picked
    settings = neuron.run.parameters
    edges = fetch(
        "word_graph",
        corpus=topics[0]["corpus"],
        window_size=settings["window"],
        word_sets=[word for topic in topics for word in topic["word_set"]],
        **{name: settings[name] for name in EDGE_SETTINGS},
    )
    note = [
        f"Each colour is a topic. Lines join words that meet in {picked['corpus']}. ",
        *("Plain words were in a ", term("word set"), " but left out of its topic."),
        f" Of its {len(of_pool)} topics, {len(topics)} are drawn." if topics != of_pool else None,
    ]
    section(heading(f"{pool_verb(picked)}: the words", note), edges.about(**neuron.key))
    groups = [
        DrawnTopic(
            topic["words"],
            [word for word in topic["word_set"] if word not in topic["words"]],
            topic_colour(topic),
            neuron_href(topic, view="topics"),
            topic is picked,
        )
        for topic in topics
    ]
    show(tag("div.scroll", word_graph(groups, edges.rows)))
