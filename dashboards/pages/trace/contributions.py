"""The neurons and heads that make a word come next, and their circuit."""

from typing import Any

import streamlit as st

from topicscope.dashboards.components import controls
from topicscope.dashboards.components.circuit import AGAINST, TOWARD, Drawing
from topicscope.dashboards.components.downloads import section
from topicscope.dashboards.components.figures import bar, captioned, grid
from topicscope.dashboards.components.glossary import term
from topicscope.dashboards.components.markup import Html, flag, show, tag
from topicscope.dashboards.components.openings import Openings
from topicscope.dashboards.components.running_model import Answer, ask
from topicscope.dashboards.components.runs import Run
from topicscope.dashboards.components.shading import shaded_text
from topicscope.dashboards.components.text import heading, number, percent, visible_token
from topicscope.dashboards.components.topic_lists import token_chips
from topicscope.warehouse.rows import Row

CANDIDATES = 6
# Of a long text, a neuron's row shows this many tokens up to its strongest.
TOKENS_BEFORE, TOKENS_AFTER = 14, 4
KINDS = {"neurons": "Neurons", "heads": "Attention heads"}
READINGS = {"auto": "As it fits", "chat": "Answer it", "plain": "Continue it"}
CHAT = {"chat": True, "plain": False}


def draw_contributions(run: Run, text: str, layers: list[int] | None) -> None:
    chat = CHAT.get(controls.asked("reading") or "")
    with controls.toolbar():
        against = controls.text_box(
            "Twin text", "against", placeholder="The same text, with what you ask about changed"
        )
        word = controls.text_box("Next word", "next", 100, width=150, placeholder="The likeliest")
        versus = controls.text_box("Rival word", "versus", 100, width=150, placeholder="None")
        is_of_heads = controls.switch("List", "list", KINDS) == "heads"
        reading = st.container(width="content")
    likely = ask(run, "likely_tokens", text=text, count=CANDIDATES, chat=chat)
    if likely.details["has_chat"]:
        with reading:
            controls.switch("The chat model should", "reading", READINGS)
    with controls.toolbar():
        show(tag("p.prompt", text), tag("div.buttons", _candidates(likely.rows)))
    typed = {"next": word, "versus": versus, "against": against}
    settings = {name: value or None for name, value in typed.items()}
    found = ask(
        run, "contributions", text=text, **settings, heads=is_of_heads, layers=layers, chat=chat
    )
    nodes = [node for node in found.details["circuit"]["nodes"] if node["kind"] == "neuron"]
    places = [(node["layer"], node["number"]) for node in nodes]
    places += [] if is_of_heads else [(row["layer"], row["neuron"]) for row in found.rows]
    openings = Openings(run, places)
    _draw_circuit(openings, found, is_of_heads)
    openings.say_why_closed()
    _draw_rows(openings, found, is_of_heads)


def _draw_circuit(openings: Openings, found: Answer, is_of_heads: bool) -> None:
    from topicscope.ingest.probes.neuronpedia import graph_json

    circuit, verdict = found.details["circuit"], found.details["verdict"]
    rival = f", and not “{_spelled(circuit['rival'])}”" if circuit["rival"] else ""
    heads = None
    if found.details["figures"]["points_to_attention"] and not is_of_heads:
        heads = [" ", tag("a.stay", "List the heads.", href=controls.here("trace", list="heads"))]
    section(heading(f"Why “{_spelled(circuit['word'])}”{rival}?"), found)
    drawing = Drawing(circuit)

    def address(node: Row) -> str | None:
        return openings.href(node["layer"], node["number"]) if node["kind"] == "neuron" else None

    notes = (tag("p", note) for note in found.details["notes"] if note != verdict)
    show(
        tag("p.verdict.long", verdict, heads),
        tag("div.scroll", drawing.html(address, follows_theme=True)),
        tag("div.notes", notes),
    )
    with controls.toolbar():
        for name, suffix, mime, data in (
            ("Save as SVG", "svg", "image/svg+xml", drawing.svg()),
            ("Save for Neuronpedia", "json", "application/json", graph_json(circuit, verdict)),
        ):
            options: dict[str, Any] = {"on_click": "ignore", "icon": ":material/download:"}
            st.download_button(name, str(data), f"circuit.{suffix}", mime, **options)


def _draw_rows(openings: Openings, found: Answer, is_of_heads: bool) -> None:
    top = max((abs(value) for row in found.rows for value in row["by_token"]), default=0)
    largest = max(map(abs, found.column("contribution")), default=0)
    rows = (
        [
            captioned(f"Layer {row['layer']}, head {row['head']}", None)
            if is_of_heads
            else openings.link(row["layer"], row["neuron"]),
            [
                tag("p", row["label"]) if row["label"] else token_chips(row.get("promotes", ())),
                tag("p.where", _where(found.details["tokens"], row, top)),
            ],
            bar(abs(row["contribution"]), largest, ".2f", (TOWARD, AGAINST)[is_against]),
            "against" if is_against else "for",
            number(row["measured"], "+.2f"),
        ]
        for row in found.rows
        for is_against in [row["contribution"] < 0]
    )
    headers = [
        "Head" if is_of_heads else "Neuron",
        "What it reads" if is_of_heads else "Its label, or else what it promotes",
        term("contribution", "Contribution"),
        "",
        term("measured", "Measured"),
    ]
    lead = heading("One by one", "The text is shaded where each acts.")
    show(lead, grid(headers, rows, ".links.results"))


def _spelled(token: str) -> str:
    return visible_token(token.strip(" ") or token)


def _candidates(likely: list[Row]) -> list[Html]:
    picked = controls.asked("next") or likely[0]["token"]
    return [
        tag(
            "a.button.stay" + flag("picked", picked in (row["token"], row["token"].lstrip(" "))),
            _spelled(row["token"]),
            " ",
            tag("small", percent(row["probability"])),
            href=controls.here("trace", next=row["token"]),
        )
        for row in likely
    ]


def _where(tokens: list[str], row: Row, top: float) -> list[object]:
    start, end = max(row["position"] - TOKENS_BEFORE, 0), row["position"] + TOKENS_AFTER + 1
    shaded = shaded_text(tokens[start:end], row["by_token"][start:end], top)
    return ["…" if start else None, shaded, "…" if end < len(tokens) else None]
