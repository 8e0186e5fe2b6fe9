"""Headings, notices, and the way that words and numbers are written."""

import re
from collections.abc import Sequence
from typing import Any

from topicscope.dashboards.components.markup import Html, join, show, tag
from topicscope.warehouse.query.wording import count as count
from topicscope.warehouse.spelling import normalize

MISSING = "\N{EN DASH}"


def title(text: Any, *lead: Any) -> None:
    show(tag("h1", text), tag("p.lead", *lead))


def heading(text: Any, *explanation: Any) -> Html:
    return tag("header", tag("h2", text), tag("p.muted", *explanation) if explanation else None)


def sentence(text: str) -> Html:
    """Text in which `backquoted` parts are commands, as in the messages of errors."""
    return join(tag("code", part) if i % 2 else part for i, part in enumerate(text.split("`")))


def notice(text: str, kind: str = "info") -> None:
    show(tag(f"div.notice.{kind}", sentence(text), role="status"))


def notes(texts: Sequence[str], *shown_elsewhere: str) -> Html:
    """What a command prints under its result."""
    return tag("div.notes", (tag("p", sentence(t)) for t in texts if t not in shown_elsewhere))


def marked(text: str, words: Sequence[str]) -> Html:
    pieces = re.split(r"(\w+)", text)
    return join(tag("mark", piece) if normalize(piece) in words else piece for piece in pieces)


def visible_token(token: str) -> str:
    return token.replace(" ", "·").replace("\n", "↵").replace("\t", "⇥")


def number(value: float | None, pattern: str = ".3f") -> str:
    return MISSING if value is None else format(value, pattern)


def percent(share: float) -> str:
    """With two digits where it is small."""
    return f"{share:.0%}" if share >= 0.1 else f"{float(f'{100 * share:.2g}'):g}%"
