"""The frame around every page: navigation, style, and errors as messages."""

import json
import logging
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from pathlib import Path

import duckdb
import streamlit as st

from topicscope.dashboards.components import controls, reading
from topicscope.dashboards.components.text import notice
from topicscope.warehouse.errors import TopicscopeError, first_line
from topicscope.warehouse.locks import BusyError

log = logging.getLogger("topicscope")

ASSETS = Path(__file__).parent / "assets"
SCRIPTS = ("links.js", "theme.js")

# By address. Each is drawn by `draw` in pages/ADDRESS/page.py.
PAGES = {
    "overview": "Overview",
    "search": "Search",
    "neuron": "Neuron",
    "concepts": "Concepts",
    "trace": "Trace",
    "compare": "Compare",
    "sets": "Topic sets",
    "attention": "Attention",
    "sql": "SQL",
}


def main() -> None:
    # A named icon would be fetched from a font service.
    st.set_page_config(page_icon=_asset("logo.svg"), layout="wide")
    pages = {
        st.Page(
            partial(draw_page, name),
            title=title,
            url_path="home" if name == "overview" else name,
            default=name == "overview",
        ): name
        for name, title in PAGES.items()
    }
    # Streamlit serves its default page at / alone.
    overview = partial(draw_page, "overview")
    pages[st.Page(overview, title="Overview", url_path="overview", visibility="hidden")] = (
        "overview"
    )
    page = st.navigation(list(pages), position="top")
    st.set_page_config(page_title=f"{page.title} · topicscope")
    st.logo(_asset("logo.svg"), size="large")
    st.html(f"<style>{_asset('style.css')}</style>")
    with st.container(key="script"):
        st.html(_scripts([f"/{each.url_path}" for each in pages]), unsafe_allow_javascript=True)
    with st.container(key=f"page-{pages[page]}"):
        page.run()


def _scripts(paths: list[str]) -> str:
    """They run once in a tab, and listen from then on."""
    code = "\n".join(f"{{{_asset(name)}}}" for name in SCRIPTS)
    first = f"window.topicscope = {json.dumps({'paths': paths})};"
    return f"<script>if (!window.topicscope) {{{first}\n{code}}}</script>"


def draw_page(name: str) -> None:
    draw: Callable[[], None] = import_module(f"topicscope.dashboards.pages.{name}.page").draw
    controls.start_page()
    try:
        draw()
    except BusyError as error:
        notice(str(error), "warning")
        st.button("Try again")
    except TopicscopeError as error:
        notice(str(error))
    except duckdb.Error as error:
        log.exception("A query of the page %s failed.", name)
        notice(f"The warehouse could not answer: {first_line(error)}", "warning")
    finally:
        reading.release()


@cache
def _asset(name: str) -> str:
    return (ASSETS / name).read_text(encoding="utf-8")
