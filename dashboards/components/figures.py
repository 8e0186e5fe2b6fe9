"""Colours, and the chips, bars, cards and tables that use them."""

from collections.abc import Iterable, Sequence
from typing import Any

from topicscope.dashboards.components.markup import Html, flag, join, tag
from topicscope.dashboards.components.text import number

COLOURS = (
    "#4c78e8", "#e8833a", "#2fa86b", "#d65fa6", "#8e6ae0",
    "#1fa9bd", "#c9a211", "#e0524f", "#7fa62c", "#a9775a",
)  # fmt: skip
GREY = "#8a90a0"


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def chips(words: Iterable[str], wanted: Sequence[str] = (), tint: str | None = None) -> Html:
    pieces = (tag("span.chip" + flag("marked", word in wanted), word) for word in words)
    return tag("span.chips", join(pieces, " "), tint=tint)


def bar(value: float | None, top: float, pattern: str = ".3f", tint: str | None = None) -> Html:
    """A figure beside a bar that is full at `top`. That of a negative figure grows leftward."""
    share = min(abs(value or 0) / top, 1) if top > 0 else 0
    fill = tag("i" + flag("negative", (value or 0) < 0), style=f"width:{share:.1%}")
    figure = tag("b", number(value, pattern))
    return tag("span.bar", figure, tag("span", fill), tint=tint)


def grid(headers: Sequence[Any], rows: Iterable[Sequence[Any]], classes: str = "") -> Html:
    return tag(
        f"div.scroll{classes}",
        tag(
            "table",
            tag("thead", tag("tr", (tag("th", header) for header in headers))),
            tag("tbody", (tag("tr", (tag("td", cell) for cell in row)) for row in rows)),
        ),
    )


def heat(share: float, tint: str = "var(--accent)") -> str:
    """The style of a cell whose figure lies `share` of the way up its scale."""
    strength = 4 + 62 * min(max(share, 0), 1)
    return f"background:color-mix(in srgb,{tint} {strength:.0f}%,transparent)"


def scale(low: str, high: str, caption: Any, tint: str = "var(--accent)") -> Html:
    """The legend of cells that `heat` shades."""
    steps = (tag("i", style=heat(step / 4, tint)) for step in range(5))
    return tag("span.scale", caption, ": ", low, tag("span", steps), high)


def fold(summary: str, content: Any, is_open: bool = False) -> Html:
    return tag("details.rest", tag("summary", summary), content, open=is_open)


def card(top: Iterable[Any], *body: Any, tint: str | None, is_picked: bool = False) -> Html:
    return tag("div.card" + flag("picked", is_picked), tag("div.top", top), body, tint=tint)


def captioned(name: Any, caption: Any, link: str | None = None, classes: str = "") -> Html:
    """A bold name over a small caption. With a link, its whole row can be clicked."""
    element = "a.cover" if link else "span"
    return tag(f"{element}.place{classes}", tag("b", name), tag("small", caption), href=link)


def row_picker(name: Any, link: str, is_picked: bool) -> Html:
    """The first cell of a row that a click picks, without scrolling the page."""
    return tag("a.cover.stay" + flag("picked", is_picked), tag("b", name), href=link)
