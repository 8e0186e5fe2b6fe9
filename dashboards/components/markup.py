"""HTML in which every string is text unless it was built here.

Streamlit reads most strings as Markdown, so whatever comes from a warehouse or an address goes
through these functions.
"""

import html
from collections.abc import Iterable
from typing import Any
from urllib.parse import urlencode

from topicscope.warehouse.printable import printable


class Html(str):
    """Markup that is safe as it stands."""


def tag(name: str, /, *children: Any, tint: str | None = None, **attributes: Any) -> Html:
    """An element. `name` may carry classes, as in `div.card`; children may be iterables or None."""
    element, *classes = name.split(".")
    if tint:
        attributes["style"] = f"--tint:{tint}"
    attributes["class"] = " ".join(filter(None, classes)) or None
    written = "".join(
        f' {key}="{_markup(str(value))}"' for key, value in attributes.items() if value
    )
    return Html(f"<{element}{written}>{join(children)}</{element}>")


def join(parts: Iterable[Any], separator: str = "") -> Html:
    return Html(separator.join(_markup(part) for part in parts if part is not None))


def _markup(part: Any) -> str:
    if isinstance(part, Html):
        return part
    if isinstance(part, Iterable) and not isinstance(part, str):
        return join(part)
    return html.escape(printable(str(part), keep="\n\r"))


def flag(name: str, is_set: object) -> str:
    """A class to append to a tag's name, or nothing."""
    return f".{name}" if is_set else ""


def href(page: str, /, **parameters: Any) -> str:
    given = {name: value for name, value in parameters.items() if value is not None}
    return f"/{page}?{urlencode(given, doseq=True)}".removesuffix("?")


def show(*children: Any) -> None:
    import streamlit as st  # Notebooks use the rest of this module without it.

    st.html(tag("div.ts", *children))
