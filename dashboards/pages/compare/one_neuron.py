"""One neuron's counterpart in another model, and the neurons there that have its topics."""

from topicscope.dashboards.components import controls
from topicscope.dashboards.components.downloads import section
from topicscope.dashboards.components.figures import card, chips, grid
from topicscope.dashboards.components.glossary import pool_verb
from topicscope.dashboards.components.markup import Html, href, show, tag
from topicscope.dashboards.components.neuron_picker import Neuron, pick_neuron
from topicscope.dashboards.components.reading import fetch
from topicscope.dashboards.components.runs import Run
from topicscope.dashboards.components.text import count, heading, notice
from topicscope.dashboards.components.topic_lists import (
    badge,
    badges,
    more_link,
    neuron_href,
    neuron_link,
    rows_wanted,
    topic_colour,
)
from topicscope.dashboards.pages.compare.counterparts import counterpart_table, draw_caveats
from topicscope.warehouse.query.findings import support
from topicscope.warehouse.rows import Row

MATCHES = 3


def draw_neuron(runs: dict[str, Run], sides: list[Row]) -> None:
    """`sides` are the rows of the query `comparisons`."""
    toolbar = controls.toolbar()
    neuron = pick_neuron("compare", runs, toolbar, prefer=[side["run"] for side in sides])
    compared = {side["other_run"]: side for side in sides[::-1] if side["run"] == neuron.run.run}
    others = [name for name, run in runs.items() if run.model != neuron.run.model]
    if not (choices := list(dict.fromkeys([*compared, *others]))):
        notice("This run has not been compared with another. Choose one that has.")
        return
    with toolbar:
        other = runs[controls.choose("Against", "other", choices, width=250)]
    if other.run in compared:
        _counterpart(neuron, compared[other.run])
    if other.run in others:
        _matches(neuron, other)


def _counterpart(neuron: Neuron, comparison: Row) -> None:
    draw_caveats(comparison)
    topic_set = comparison["topic_set"]
    found = fetch("counterparts", **neuron.key, topic_set=topic_set, other_layer=None, limit=1)
    if not found.rows:
        notice(f"{neuron.name} has no counterpart in {topic_set}.")
        return
    if found.rows[0]["is_alike"]:
        lead = heading("Its counterpart", "The most similar explained neuron of the other run.")
    else:
        lead = heading("No counterpart", "Even the nearest neuron of the other run is not like it.")
    section(lead, found)
    show(counterpart_table(found.rows))


def _matches(neuron: Neuron, other: Run) -> None:
    everything = fetch("neuron_topics", **neuron.key, paths=neuron.paths).rows
    topics = [topic for topic in everything if topic["is_supported"] is not False]
    weak = len(everything) - len(topics)
    left_out = f" Left out: {count(weak, 'weak topic')}." if weak else ""
    if not topics:
        notice(f"{neuron.name} has no topic to match. Try Random.{left_out}")
        return
    settings = {"paths": neuron.paths, "other": other.run, "limit": rows_wanted(MATCHES)}
    matches = fetch("neuron_matches", **neuron.key, **settings)
    section(
        heading(
            f"Topics with a match: {len(matches.distinct('topic_id_a'))} of {len(topics)}",
            f"A match is a neuron of run {other.run} that shares at least half the words, which "
            f"are marked.{left_out}",
        ),
        matches,
    )
    own = tag("a", f"{neuron.run.model}: {neuron.name}", href=href("neuron", **neuron.place))
    rows = ([_card(topic), _holders(topic, matches.rows)] for topic in topics)
    show(grid([own, other.model], rows, ".matches"))


def _card(topic: Row) -> Html:
    name = f"{pool_verb(topic)}, topic {topic['rank']}"
    link = tag("a.cover", name, href=neuron_href(topic))
    return card([link, badges(topic)], chips(topic["words"]), tint=topic_colour(topic))


def _holders(topic: Row, all_matches: list[Row]) -> Html:
    matches = [row for row in all_matches if row["topic_id_a"] == topic["topic_id"]]
    if not matches:
        return tag("span.muted", "No match")
    return tag(
        "div.links",
        (
            tag(
                "div.match",
                neuron_link(match),
                chips(match["words"], topic["words"], topic_colour(topic)),
                tag("span.score", badge(support(match)), f" {match['shared_words']} shared"),
            )
            for match in matches
        ),
        more_link("compare", len(matches), matches[0]["matches_in_all"]),
    )
