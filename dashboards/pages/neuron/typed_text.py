"""A neuron on the reader's own text: what it does, beside what was predicted."""

import itertools
from collections.abc import Callable

from topicscope.dashboards.components import controls
from topicscope.dashboards.components.figures import grid
from topicscope.dashboards.components.markup import show, tag
from topicscope.dashboards.components.neuron_picker import Neuron
from topicscope.dashboards.components.running_model import ask
from topicscope.dashboards.components.shading import shaded_text
from topicscope.dashboards.components.text import heading, notice
from topicscope.warehouse.errors import TopicscopeError

MAX_LETTERS = 2_000
PREDICTIONS = {"label_predicted": "By its label", "predicted": "By all patterns"}
SIGNS = {"pos": 1, "neg": -1}


def draw_typed_text(neuron: Neuron, peak: float) -> None:
    """`peak` is its largest activation in its contexts."""
    show(heading("Try it", "Its real activations on your text, beside those that are predicted."))
    text = controls.text_box(
        "Your own text",
        "text",
        max_chars=MAX_LETTERS,
        placeholder="Type a text and press Enter",
        label_visibility="collapsed",
    )
    if not text.strip():
        return
    try:
        place = [(neuron.layer, neuron.neuron)]
        answer = ask(neuron.run, "activations", neurons=place, texts=text, run=neuron.run.run)
    except TopicscopeError as error:
        notice(str(error), "warning")
        return
    # A token has a row for each sign that is explained.
    rows = sorted(answer.rows, key=lambda row: row["position"])
    tokens = [list(own) for _, own in itertools.groupby(rows, lambda row: row["position"])]
    lines = {"Real": [own[0]["activation"] for own in tokens]}
    for column, name in PREDICTIONS.items():
        if answer.distinct(column):
            lines[name] = [
                sum(SIGNS[row["polarity"]] * (row[column] or 0) for row in own) for own in tokens
            ]
    pieces, top = [own[0]["token"] for own in tokens], max(peak, *map(abs, lines["Real"]))
    size: Callable[[float], float] = abs if "neg" in answer.column("polarity") else float
    shaded = (
        [name, tag("p", shaded_text(pieces, values, top)), f"{max(values, key=size):.2f}"]
        for name, values in lines.items()
    )
    note = tag("small", f"Its contexts reach {peak:.2f}.")
    show(tag("div.typed", grid(["", "", "Peak"], shaded), note))
