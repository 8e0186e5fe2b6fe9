"""Removing neurons from the running model, and what that does to its loss."""

from collections.abc import Sequence

import streamlit as st

from topicscope.dashboards.components import controls
from topicscope.dashboards.components.charts import ablation_chart
from topicscope.dashboards.components.downloads import section
from topicscope.dashboards.components.figures import COLOURS, captioned, grid
from topicscope.dashboards.components.glossary import term
from topicscope.dashboards.components.markup import Html, show, tag
from topicscope.dashboards.components.openings import Openings
from topicscope.dashboards.components.reading import fetch
from topicscope.dashboards.components.running_model import ask
from topicscope.dashboards.components.runs import Run
from topicscope.dashboards.components.text import count, heading, notes, number
from topicscope.dashboards.components.topic_lists import token_chips
from topicscope.warehouse.rows import Row

OWN_TEXT = "text that the model writes"
TEXTS = {"subject": "On the subject", "other": "Elsewhere"}


def choose_text() -> str | None:
    """A drop-down list of the corpora to test on. None stands for the model's own text."""
    corpora = fetch("text_corpora").column("corpus")
    chosen = controls.choose("Test on", "corpus", [OWN_TEXT, *corpora], width=250)
    return None if chosen == OWN_TEXT else chosen


def draw_ablation(run: Run, words: Sequence[str], **settings: object) -> None:
    """`settings` are those of `topicscope ablate`."""
    result = ask(run, "ablate", words=list(words), **settings)
    removed = count(len(result.details["neurons"]), "neuron")
    section(
        heading(
            f"Without {removed}",
            "How far the ",
            term("loss"),
            " rises when they are set to 0, with its 95% interval, beside as many random neurons "
            "of the same layers.",
        ),
        result,
    )
    verdict = result.details["verdict"]
    show(tag("p.verdict", verdict))
    table, picture = st.columns([7, 5], gap="large")
    with table:
        headers = ["Text", "Change in loss", "Tokens that suffered most"]
        show(grid(headers, map(_row, result.rows), ".results"))
    chart = ablation_chart(result.table).properties(height=240).configure_axis(labelLimit=200)
    picture.altair_chart(chart.configure_rule(color="currentColor"), width="stretch")
    names = result.details["neurons"]
    places = [(int(layer), int(neuron)) for layer, neuron in (name.split(".") for name in names)]
    openings = Openings(run, places)
    show(
        notes(result.details["notes"], verdict, f"Removed: {', '.join(names)}"),
        heading("The neurons that were removed"),
        tag("div.buttons.links", (tag("div.button", openings.link(*place)) for place in places)),
    )
    openings.say_why_closed()


def _row(row: Row) -> list[Html | None]:
    interval = f"{number(row['low'], '+.3f')} to {number(row['high'], '+.3f')}"
    return [
        captioned(TEXTS[row["text"]], f"{row['removed']} neurons"),
        captioned(number(row["loss_change"], "+.3f"), interval),
        token_chips(row["hurt_most"], COLOURS[7]) if row["removed"] == "chosen" else None,
    ]
