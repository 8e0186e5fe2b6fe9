"""Neurons beside their counterparts in another model."""

from topicscope.dashboards.components.figures import bar, grid
from topicscope.dashboards.components.markup import Html, show, tag
from topicscope.dashboards.components.text import notice
from topicscope.dashboards.components.topic_lists import neuron_href, neuron_name
from topicscope.warehouse.neurons import FIRES
from topicscope.warehouse.rows import Row

SIMILARITY = "Cosine, from 0 to 1, over their patterns and the words that they fire on and write."


def draw_caveats(comparison: Row) -> None:
    """What `compare` warned of."""
    if comparison["caveats"] is None:
        notice("An older release made this, and kept no warnings. Repeat `compare` to see them.")
    elif comparison["caveats"]:
        show(tag("div.notice.warning", (tag("p", each) for each in comparison["caveats"])))


def counterpart_table(pairs: list[Row]) -> Html:
    """Rows of the query `counterparts`."""
    rows = (
        [
            _neuron(pair, ""),
            _neuron(pair, "other_"),
            [
                bar(pair["similarity"], 1, ".2f"),
                tag("small", _verdict(pair)),
            ],
        ]
        for pair in pairs
    )
    headers = [pairs[0]["run"], pairs[0]["other_run"], tag("abbr", "Similarity", title=SIMILARITY)]
    return grid(headers, rows, ".results.twins")


def _verdict(pair: Row) -> str | None:
    if not pair["is_alike"]:
        return "not alike"
    return "mutual" if pair["is_mutual"] else None


def _neuron(pair: Row, prefix: str) -> list[Html]:
    place = {name: pair[prefix + name] for name in ("run", "layer", "neuron")} | {"path": FIRES}
    link = tag("a", tag("b", neuron_name(place)), href=neuron_href(place))
    return [link, tag("p", pair[prefix + "label"])]
