"""Widgets whose values live in the page's address, so that every view has a link.

Typing and then clicking sends two events, and the second still carries the address from before the
first. So a widget changes the address that the server last drew, never the one that it was sent,
and every page tells the browser the address that it draws.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from topicscope.dashboards.components.markup import href
from topicscope.dashboards.components.text import notice

T = TypeVar("T")


def start_page() -> None:
    address = {name: st.query_params.get_all(name) for name in st.query_params}
    st.session_state.update(address=address, pinned={}, stale=st.container())
    st.query_params.from_dict(address)


def go(changes: Mapping[str, Any]) -> None:
    """Change the address, in one step of the browser's history. None drops a value."""
    values = {
        name: value
        for name, value in _changed(changes).items()
        if value is not None and value is not False and value not in ("", [])
    }
    st.session_state.update(address=values, pinned={})
    st.query_params.from_dict(values)


def here(page: str, **changes: Any) -> str:
    """The address of this view with some values changed. None drops one."""
    return href(page, **_changed(changes))


def _changed(changes: Mapping[str, Any]) -> dict[str, Any]:
    return st.session_state["address"] | st.session_state["pinned"] | dict(changes)


def pin(**values: Any) -> None:
    """Put defaults into the next address, so that it means the same after the warehouse grows."""
    st.session_state["pinned"] = st.session_state["pinned"] | values


def asked_all(name: str) -> list[str]:
    return st.session_state["address"].get(name, [])


def asked(name: str) -> str | None:
    """What the address gives for `name`."""
    return next(reversed(asked_all(name)), None) or None


def asked_number(name: str) -> int | None:
    text = asked(name)
    if text is not None and text.isascii() and text.isdigit() and len(text) < 10:
        return int(text)
    if text is not None:
        _drop_stale(name, text)
    return None


def asked_among(name: str, options: Sequence[T], default: T, resets: Sequence[str] = ()) -> T:
    """The option that the address names. A stale link gets a notice, and the default.

    `resets` are the values that mean something only beside this one, and so go with it.
    """
    text = asked(name)
    for option in options:
        if str(option) == text:
            return option
    if text is not None:
        _drop_stale(name, text, default, resets)
    return default


def _drop_stale(name: str, text: str, default: Any = None, resets: Sequence[str] = ()) -> None:
    address = st.session_state["address"]
    kept = {key: values for key, values in address.items() if key not in (name, *resets)}
    st.session_state["address"] = kept | {name: [each for each in asked_all(name) if each != text]}
    instead = "It is left out." if default is None else f"Showing {default} instead."
    with st.session_state["stale"]:
        notice(f"The link asks for {name} “{text[:200]}”, which is not here. {instead}", "warning")


def toolbar() -> DeltaGenerator:
    """A row to put widgets in."""
    return st.container(horizontal=True, vertical_alignment="bottom")


def choose(
    label: str,
    name: str,
    options: Sequence[T],
    default: T | None = None,
    *,
    resets: Sequence[str] = (),
    **settings: Any,
) -> T:
    """A drop-down list. Unlike Streamlit's other widgets, it shows its options as plain text."""
    value = asked_among(name, options, options[0] if default is None else default, resets)
    st.selectbox(label, options, **_bound(name, value, resets), **settings)
    return value


def choose_any(
    label: str, name: str, options: Sequence[T], resets: Sequence[str] = (), **settings: Any
) -> list[T] | None:
    """A list to pick several options from. Returns those picked, or None for no filter."""
    values = [option for option in options if str(option) in asked_all(name)]
    for text in set(asked_all(name)) - set(map(str, values)):
        _drop_stale(name, text)
    st.multiselect(label, options, placeholder="All", **_bound(name, values, resets), **settings)
    return values or None


def switch(
    label: str, name: str, options: Mapping[str, str], resets: Sequence[str] = (), **settings: Any
) -> str:
    """A row of buttons. Their captions are Markdown, so they must be our own words."""
    value = asked_among(name, list(options), next(iter(options)))
    settings |= _bound(name, value, resets)
    st.segmented_control(
        label, list(options), format_func=options.__getitem__, required=True, **settings
    )
    return value


def tabs(changes: Mapping[str, Mapping[str, Any]], picked: str) -> None:
    """By caption, what each tab changes in the address. A link would lose what was just typed."""
    settings = _bound("view", picked)
    settings["on_change"] = lambda: go(changes[_value("view")])
    st.segmented_control(
        "View", list(changes), required=True, wrap=False, label_visibility="collapsed", **settings
    )


def choose_view(
    views: Mapping[str, str], default: str | None = None, resets: Sequence[str] = ()
) -> str:
    """Tabs, by the value of `view`."""
    view = asked_among("view", list(views), default or next(iter(views)))
    dropped = dict.fromkeys(["rows", *resets])
    tabs({caption: dropped | {"view": name} for name, caption in views.items()}, views[view])
    return view


def toggle(label: str, name: str, **settings: Any) -> bool:
    value = asked(name) == "True"
    st.toggle(label, **_bound(name, value), **settings)
    return value


def text_box(label: str, name: str, max_chars: int | None = None, **settings: Any) -> str:
    text = (asked(name) or "")[:max_chars]
    return enter(st.text_input, label, name, text, max_chars=max_chars, **settings)


def enter(widget: Callable[..., Any], label: str, name: str, value: T, **settings: Any) -> T:
    """A box to type in, such as `st.text_input`, that holds `value`."""
    widget(label, **_bound(name, value, settings.pop("resets", ())), **settings)
    return value


def _bound(name: str, value: Any, resets: Sequence[str] = ()) -> dict[str, Any]:
    key = f"control-{name}"
    st.session_state[key] = value
    return {"key": key, "on_change": lambda: go(dict.fromkeys(resets) | {name: _value(name)})}


def _value(name: str) -> Any:
    return st.session_state[f"control-{name}"]
