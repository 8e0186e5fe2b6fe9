"""`find`, `ablate` and `steer` for the searched subject. They run the model."""

import streamlit as st

from topicscope.dashboards.components import controls
from topicscope.dashboards.components.ablation import choose_text, draw_ablation
from topicscope.dashboards.components.downloads import section
from topicscope.dashboards.components.figures import COLOURS, bar, grid
from topicscope.dashboards.components.glossary import term
from topicscope.dashboards.components.markup import Html, flag, show, tag
from topicscope.dashboards.components.openings import Openings
from topicscope.dashboards.components.running_model import ask
from topicscope.dashboards.components.runs import Run
from topicscope.dashboards.components.text import heading, marked, notes
from topicscope.dashboards.components.topic_lists import token_chips
from topicscope.warehouse.rows import Row
from topicscope.warehouse.spelling import normalize

GROUP_SIZES = (5, 10, 20, 50, 100)
STRENGTHS = (0.5, 0.75, 1.0, 1.5, 2.0)
DIRECTIONS = {"toward": "Toward", "away_from": "Away from"}
PROMPT = "Yesterday I"
SAMPLES = 5


def _choose_size() -> int:
    return controls.choose("Neurons", "limit", GROUP_SIZES, 20, width=110)


def draw_find(run: Run, words: list[str]) -> None:
    found = ask(run, "find", words=words, limit=_choose_size())
    ablate = tag("a.stay", "Remove them", href=controls.here("search", view="ablate"))
    section(
        heading(
            "The neurons that both fire on it and write it",
            f"Ranked by running {run.model} on the subject. ",
            ablate,
            " to see whether they matter.",
        ),
        found,
    )
    openings = Openings(run, ((row["layer"], row["neuron"]) for row in found.rows))
    tops = {name: max(map(abs, found.column(name)), default=0) for name in ("fires", "writes")}
    rows = (
        [
            openings.link(row["layer"], row["neuron"]),
            [tag("p", row["label"]), tag("div.promotes", token_chips(row["promotes"]))],
            bar(abs(row["fires"]), tops["fires"], ".1f", COLOURS[1]),
            bar(abs(row["writes"]), tops["writes"], ".1f"),
        ]
        for row in found.rows
    )
    headers = [
        "Neuron",
        "Its label, and the tokens that it promotes",
        tag("abbr", "Fires", title="On the subject, in units of its size on other words."),
        tag("abbr", "Writes", title="The subject's words, in standard deviations of its logits."),
    ]
    show(notes(found.details["notes"]), grid(headers, rows, ".links.results"))
    openings.say_why_closed()


def draw_ablate(run: Run, words: list[str]) -> None:
    with controls.toolbar():
        limit, corpus = _choose_size(), choose_text()
    draw_ablation(run, words, limit=limit, corpus=corpus)


def draw_steer(run: Run, words: list[str]) -> None:
    with controls.toolbar():
        prompt = controls.asked("prompt") or PROMPT
        controls.enter(st.text_input, "Prompt", "prompt", prompt)
        direction = controls.switch("Steer", "direction", DIRECTIONS)
        strength = controls.choose(
            "Strength", "strength", STRENGTHS, 1.0, width=110, help="1 is the calibrated dose."
        )
    settings = {direction: words, "prompt": prompt, "strength": strength, "samples": SAMPLES}
    result = ask(run, "steer", **settings)
    section(
        heading(
            f"{DIRECTIONS[direction]} {' '.join(words)}",
            "Each pair is sampled from the same seed, and ends with its ",
            term("loss"),
            " under the plain model. The model wrote this text: it can be false or offensive.",
        ),
        result.about(words=words),
    )
    said = result.details
    samples = [_sample(said["prompt"], row, said["words"]) for row in result.rows]
    pairs = zip(samples[:SAMPLES], samples[SAMPLES:], strict=True)
    show(
        tag("p.verdict", said["verdict"]),
        grid(["Plain", "Steered"], pairs, ".samples"),
        notes(said["notes"], said["verdict"]),
    )


def _sample(prompt: str, row: Row, words: list[str]) -> Html:
    return tag(
        "p" + flag("on", row["is_on_subject"] or row["is_on_avoided"]),
        tag("span.muted", prompt),
        marked(row["text"], list(map(normalize, words))),
        " ",
        tag("span.badge", f"{row['loss']:.1f}"),
    )
