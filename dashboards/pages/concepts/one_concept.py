"""One concept: what it is made of, and the neurons that use it, by layer."""

from topicscope.dashboards.components import controls
from topicscope.dashboards.components.description import concept_href
from topicscope.dashboards.components.downloads import section
from topicscope.dashboards.components.figures import bar, captioned, chips, fold, grid, heat
from topicscope.dashboards.components.glossary import CONCEPT_KINDS
from topicscope.dashboards.components.markup import Html, flag, show, tag
from topicscope.dashboards.components.reading import fetch
from topicscope.dashboards.components.runs import Run
from topicscope.dashboards.components.text import heading, visible_token
from topicscope.dashboards.components.topic_lists import (
    more_link,
    neuron_href,
    neuron_name,
    rows_wanted,
)
from topicscope.warehouse.neurons import FIRES
from topicscope.warehouse.query import wording
from topicscope.warehouse.rows import Row

SHOWN_TOKENS, MAX_TOKENS = 40, 500
# By column of `concept_layers`.
USES = {"labels": "In the label", "raised": "Raised by it", "lowered": "Held back"}


def draw_concept(run: Run, concept: Row) -> None:
    key = {"run": run.run, "concept_id": concept["concept_id"]}
    layers = fetch("concept_layers", **key)
    picked = controls.asked_among("layer", layers.column("layer"), None)
    back = controls.here("concepts", concept=None, layer=None, rows=None)
    show(tag("nav.trail", tag("a", "All concepts", href=back)))
    section(heading(concept["name"], CONCEPT_KINDS[concept["kind"]]), layers)
    show(_makeup(run, concept), _by_layer(layers.rows, picked))
    neurons = fetch("concept_neurons", **key, layer=picked, limit=rows_wanted())
    total = next(iter(neurons.column("neurons_in_all")), 0)
    where = "" if picked is None else f" of layer {picked}"
    note = "Those that it explains most come first. Click a layer above to keep to it."
    section(heading(f"The neurons{where} that use it: {total:,}", note), neurons)
    if total:
        top = neurons.rows[0]["explained"] or 0
        headers = ["Neuron", "Label", "Weight", "Variance explained"]
        table = grid(headers, (_neuron_row(row, top) for row in neurons.rows), ".links.results")
        show(table, more_link("concepts", len(neurons.rows), total))


def _makeup(run: Run, concept: Row) -> list[Html | None]:
    tokens = [visible_token(token) for token in concept["tokens"] or ()]
    rest = tokens[SHOWN_TOKENS:MAX_TOKENS]
    more = f"{len(rest):,} more of its {len(tokens):,} tokens"
    parts = [
        tag("a.chip", part["name"], href=concept_href(run.run, part)) for part in concept["parts"]
    ]
    return [
        chips(tokens[:SHOWN_TOKENS]),
        fold(more, chips(rest)) if rest else None,
        tag("p.chips", tag("span.muted", "Made of\N{NO-BREAK SPACE}"), parts) if parts else None,
    ]


def _by_layer(layers: list[Row], picked: int | None) -> Html:
    def cell(row: Row, column: str) -> Html:
        is_picked = row["layer"] == picked
        return tag(
            "a.stay" + flag("picked", is_picked),
            f"{row[column]:,}",
            href=controls.here("concepts", layer=None if is_picked else row["layer"], rows=None),
            style=heat(row[column] / (max(each[column] for each in layers) or 1)),
        )

    rows = ([name, *(cell(row, column) for row in layers)] for column, name in USES.items())
    return grid(["Neurons by layer", *(row["layer"] for row in layers)], rows, ".map.low.uses")


def _neuron_row(row: Row, top: float) -> list[object]:
    place = row | {"path": FIRES}
    side = "on its negative side" if row["polarity"] == "neg" else None
    return [
        captioned(neuron_name(place), side, neuron_href(place)),
        tag("p", wording.label(row)),
        f"{row['weight']:+.2f}",
        bar(row["explained"], top, ".1%"),
    ]
