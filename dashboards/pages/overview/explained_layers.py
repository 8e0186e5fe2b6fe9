"""How much of each layer a run of `explain` has explained, and the labels of one layer."""

from topicscope.dashboards.components import controls
from topicscope.dashboards.components.downloads import section
from topicscope.dashboards.components.figures import bar, captioned, grid
from topicscope.dashboards.components.glossary import term
from topicscope.dashboards.components.markup import flag, show, tag
from topicscope.dashboards.components.reading import fetch
from topicscope.dashboards.components.runs import Run
from topicscope.dashboards.components.text import heading
from topicscope.dashboards.components.topic_lists import (
    more_link,
    neuron_href,
    neuron_name,
    rows_wanted,
)
from topicscope.warehouse.query import wording

# By column: its header, and how its figures are written.
MEASURES = {
    "label_score": ("Score of labels", ".2f"),
    "activation_score": ("Of all patterns", ".2f"),
    "token_score": ("Best possible from single tokens", ".2f"),
    "fires_topic_share": ("Fire on a supported topic", ".0%"),
    "writes_topic_share": ("Promote one", ".0%"),
}


def draw_explained_layers(run: Run) -> None:
    layers = fetch("explained_layers", run=run.run)
    picked = controls.asked_among("layer", layers.column("layer"), None)
    section(
        heading(
            "Layer by layer",
            "A score is how well a neuron's label, or all its ",
            term("pattern", "patterns"),
            ", predict it on held-out text, as a correlation. Topics count if they are ",
            term("supported"),
            ". Click a layer to see its neurons.",
        ),
        layers,
    )
    rows = (
        [
            tag(
                "a.cover.lift" + flag("picked", row["layer"] == picked),
                tag("b", f"Layer\N{NO-BREAK SPACE}{row['layer']}"),
                href=controls.here("", run=run.run, layer=row["layer"], rows=None),
            ),
            f"{row['neurons']:,}",
            *(bar(row[column], 1, pattern) for column, (_, pattern) in MEASURES.items()),
        ]
        for row in layers.rows
    )
    show(grid(["", "Neurons", *(header for header, _ in MEASURES.values())], rows, ".links.scores"))
    for row in layers.rows:
        if row["layer"] == picked:
            _labels(run, row["layer"], row["neurons"])


def _labels(run: Run, layer: int, total: int) -> None:
    neurons = fetch("explained_neurons", run=run.run, layer=layer, limit=rows_wanted())
    section(
        heading(f"The neurons of layer {layer}", "Those with the best labels come first."), neurons
    )
    rows = (
        [captioned(neuron_name(row), None, neuron_href(row)), tag("p", wording.label(row))]
        for row in neurons.rows
    )
    more = more_link("", len(neurons.rows), total)
    show(grid(["Neuron", "Label"], rows, ".links.results"), more)
