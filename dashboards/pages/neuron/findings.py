"""What is known of a neuron's topic: its findings, the commands that add to them, its theme."""

from topicscope.dashboards.components.markup import Html, tag
from topicscope.dashboards.components.neuron_picker import Neuron
from topicscope.dashboards.components.reading import fetch
from topicscope.dashboards.components.text import sentence
from topicscope.dashboards.components.themes import theme_href, theme_sets
from topicscope.warehouse.neurons import MLP_PATHS
from topicscope.warehouse.query.findings import Finding, findings
from topicscope.warehouse.query.wording import capitalized
from topicscope.warehouse.rows import Row


def finding_list(neuron: Neuron, topic: Row) -> Html:
    found = findings(topic)
    if topic["is_coherent"] is None and neuron.run.kind != "explain":  # That draws no random pools.
        advice = neuron.run.how_to_test()
        found.append(Finding("weak", "not tested against random words", note=advice))
    if not topic["verify_run"] and topic["path"] in MLP_PATHS:
        advice = f"{verify_command(neuron)} does that."
        found.append(Finding("weak", "not tested on text", note=advice))
    return tag("ul.findings", map(_item, found))


def _item(finding: Finding) -> Html:
    verdict = tag("b", capitalized(finding.verdict))
    figures = f" ({finding.figures})" if finding.figures else ""
    return tag(f"li.{finding.tone}", verdict, figures, ". ", sentence(finding.note))


def theme_links(neuron: Neuron) -> dict[int, Html]:
    """By topic, a link to its theme."""
    return {
        theme["topic_id"]: tag(
            "small", "Theme: ", tag("a.over", theme["name"], href=theme_href(theme))
        )
        for topic_set in theme_sets(neuron.run)[:1]
        for theme in fetch("neuron_themes", **neuron.key, topic_set=topic_set).rows
    }


def verify_command(neuron: Neuron) -> str:
    corpus = next(iter(fetch("text_corpora").column("corpus")), "NAME")
    place = ["--layers", neuron.layer, "--neurons", neuron.neuron]
    return neuron.run.command("verify", "--corpus", corpus, *place)
