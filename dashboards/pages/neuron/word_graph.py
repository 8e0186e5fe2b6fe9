"""The words of a pool's topics as a graph: Figure 2 of Lim and Lauw."""

import base64
import math
from collections.abc import Sequence
from dataclasses import dataclass

import networkx as nx
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from topicscope.dashboards.components.figures import GREY
from topicscope.dashboards.components.markup import Html, flag, tag
from topicscope.warehouse.rows import Row

Points = NDArray[np.float64]

# The picture is laid out in these units, and scales with its column.
WIDTH = 720
LETTER_WIDTH, LABEL_PADDING, ROW_HEIGHT = 6.3, 14, 26
CELLS_PER_WORD, FEWEST_ROWS = 2, 8


@dataclass(frozen=True)
class DrawnTopic:
    """A topic's words, and those of its word set that the solver left out."""

    words: Sequence[str]
    spare_words: Sequence[str]
    colour: str
    link: str
    is_picked: bool


def word_graph(topics: Sequence[DrawnTopic], edges: Sequence[Row]) -> Html:
    """The graph as links laid over a picture of its edges, since Streamlit strips inline SVG."""
    # A word of two topics goes to the first that kept it.
    owners: dict[str, int] = {}
    for kind in ("words", "spare_words"):
        for index, topic in enumerate(topics):
            owners = dict.fromkeys(getattr(topic, kind), index) | owners
    words = list(owners)
    weights = np.zeros((len(words), len(words)))
    for edge in edges:
        a, b = words.index(edge["word_a"]), words.index(edge["word_b"])
        weights[a, b] = weights[b, a] = edge["npmi"]
    widths = np.array([LETTER_WIDTH * len(word) + LABEL_PADDING for word in words])
    _, groups = np.unique(list(owners.values()), return_inverse=True)
    points, height = lay_out(groups, weights, widths)
    labels = (
        _label(word, topics[owners[word]], x / WIDTH, y / height)
        for word, (x, y) in zip(words, points, strict=True)
    )
    lines = _lines(points, weights, [topics[owners[word]] for word in words], height)
    picture = tag("img", src=lines, alt="Lines join the words that occur together")
    return tag("div.graph", picture, labels, style=f"aspect-ratio:{WIDTH}/{height:.0f}")


def lay_out(groups: NDArray[np.int_], weights: Points, widths: Points) -> tuple[Points, float]:
    """(centres [words, 2], the picture's height): a group together, and tied words close.

    Springs place the words, and each then takes a nearby cell of a grid, so that none overlap.
    """
    springs = np.where(groups[:, None] == groups, weights.clip(0) + 0.3, 0.05 * weights.clip(0))
    springs += 0.01  # Or groups with no line between them would fly apart.
    places = np.array(list(nx.spring_layout(nx.from_numpy_array(springs), seed=0).values()))
    columns = max(int(WIDTH / widths.max() - 0.5), 1)
    rows = max(math.ceil(CELLS_PER_WORD * len(groups) / columns), FEWEST_ROWS)
    row, column = np.indices((rows, columns)).reshape(2, -1)
    # Every other row is shifted, as in a brick wall, so that fewer lines run along each other.
    cells = np.column_stack([(column + 0.5 + row % 2 / 2) / (columns + 0.5), (row + 0.5) / rows])
    size = np.array([WIDTH, rows * ROW_HEIGHT])
    shares = 0.1 + 0.8 * (places - places.min(axis=0)) / np.ptp(places, axis=0).clip(1e-9)
    _, taken = linear_sum_assignment(cdist(shares * size, cells * size, "sqeuclidean"))
    return cells[taken] * size, size[1]


def _label(word: str, topic: DrawnTopic, x: float, y: float) -> Html:
    is_spare = word in topic.spare_words
    return tag(
        "a.stay.opens" + flag("spare", is_spare) + flag("picked", topic.is_picked),
        word,
        href=topic.link,
        style=f"left:{x:.2%};top:{y:.2%};--tint:{topic.colour}",
        title="In the word set, but left out of its topic" if is_spare else None,
    )


def _lines(points: Points, weights: Points, owners: Sequence[DrawnTopic], height: float) -> str:
    lines = []
    for a, b in zip(*np.nonzero(np.triu(weights)), strict=True):
        is_inside = owners[a] is owners[b]
        opacity = (0.55 if owners[a].is_picked else 0.3) if is_inside else 0.16
        ends = " ".join(f"{value:.0f}" for value in (*points[a], *points[b]))
        lines.append(
            f'<path d="M{ends}" '
            f'stroke="{owners[a].colour if is_inside else GREY}" opacity="{opacity}" '
            f'stroke-width="{0.3 + 3.2 * max(weights[a, b], 0):.1f}"/>'
        )
    box = f'viewBox="0 0 {WIDTH} {height:.0f}"'
    picture = f'<svg xmlns="http://www.w3.org/2000/svg" {box}>{"".join(lines)}</svg>'
    return f"data:image/svg+xml;base64,{base64.b64encode(picture.encode()).decode()}"
