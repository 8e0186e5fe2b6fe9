"""A read-only console, with the schema and worked examples beside it."""

import time

import streamlit as st

from topicscope import sql
from topicscope.dashboards.components import controls
from topicscope.dashboards.components.downloads import download_buttons
from topicscope.dashboards.components.markup import Html, show, tag
from topicscope.dashboards.components.reading import (
    database,
    fetch,
    file_stem,
    release,
    warehouse_version,
)
from topicscope.dashboards.components.running_model import running
from topicscope.dashboards.components.runs import shell
from topicscope.dashboards.components.text import count, heading, notice, title
from topicscope.dashboards.pages.sql.first_rows import first_rows
from topicscope.warehouse.errors import TopicscopeError
from topicscope.warehouse.query.sandbox import Answer, Limits, run_sandboxed
from topicscope.warehouse.rows import Row

LIMITS = Limits()


def draw() -> None:
    title(
        "SQL",
        "Ask the warehouse anything in DuckDB's SQL. The console reads only, and stops at "
        f"{LIMITS.rows:,} rows or {LIMITS.seconds:g} seconds.",
    )
    relations = fetch("schema").rows
    console, reference = st.columns([5, 3], gap="large")
    with reference:
        examples, schema = st.tabs(["Examples", "Views and macros"])
        with examples, st.container(height=290, border=False, gap=None, key="examples"):
            for question, query in sql.examples().items():
                st.button(question, type="tertiary", on_click=_run_query, args=[query.strip()])
        with schema:
            _browse(relations)
    with console:
        query = _editor()
    views = {relation["name"]: relation for relation in relations if relation["kind"] == "view"}
    if name := controls.asked_among("peek", list(views), None):
        _answer(first_rows(views[name]))
    elif query:
        _answer([query])


@st.fragment
def _browse(relations: list[Row]) -> None:
    wanted = st.text_input(
        "Filter", placeholder="Filter by name or column", label_visibility="collapsed"
    )
    wanted = wanted.strip().lower()
    found = [
        relation
        for relation in relations
        if any(wanted in each["name"] for each in (relation, *relation["fields"]))
    ]
    show(
        tag("div.reference", map(_describe, found))
        if found
        else tag("p.muted", "Nothing has that name.")
    )


def _describe(relation: Row) -> Html:
    name, fields = relation["name"], relation["fields"]
    summary = tag("summary", tag("code", name), tag("small", relation["comment"]))
    if relation["kind"] == "macro":
        call = f"{name}({', '.join(field['name'] for field in fields)})"
        return tag("details.item", summary, tag("p", tag("code", call)))
    columns = (
        [
            tag("dt", tag("code", field["name"]), " ", tag("span.muted", field["type"].lower())),
            tag("dd", field["comment"]),
        ]
        for field in fields
    )
    # The editor is left as it is.
    peek = tag("a.button.stay", "First rows", href=controls.here("sql", peek=name))
    return tag("details.item", summary, tag("dl", columns), peek)


def _editor() -> str:
    """The query that the address names. The editor takes it when it is new, or else the draft."""
    state, query = st.session_state, (controls.asked("query") or "").strip()
    draft = state.get("draft", "")
    if "editor" not in state or query != state["last-query"]:
        state["editor"] = query or draft
    state["last-query"] = query
    typed = st.text_area(
        "Query",
        key="editor",
        height=280,
        placeholder="Type one SELECT and press Ctrl+Enter, or pick an example.",
        label_visibility="collapsed",
        on_change=lambda: state.update(draft=state["editor"]),
    )
    with st.container(horizontal=True):
        st.button("Run", type="primary", shortcut="Ctrl+Enter", on_click=_run_query)
        if draft.strip() not in ("", typed.strip()):
            st.button("Back to your draft", on_click=lambda: state.update(editor=state["draft"]))
    return query


def _run_query(example: str | None = None) -> None:
    state = st.session_state
    query = example or state["editor"].strip()
    state.update({"console-outcome": [None], "last-query": None})
    controls.go({"query": query, "peek": None})


def _answer(queries: list[str]) -> None:
    """Show the first of the queries that has rows. It is named, unless the editor holds it."""
    # A failure is kept too, or a query that timed out would run again with each redraw.
    key = (warehouse_version(), queries)
    if st.session_state.get("console-outcome", [None])[0] != key:
        for query in queries:
            answer, seconds = _run(query)
            if isinstance(answer, str) or len(answer.table):
                break
        st.session_state["console-outcome"] = key, query, answer, seconds
    _, query, answer, seconds = st.session_state["console-outcome"]
    if query != st.session_state["editor"].strip():
        show(tag("p.muted", "This is the query that was run:"))
        st.code(query, language="sql")
    if isinstance(answer, str):
        show(tag("pre.notice.warning", answer, role="alert"))
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        show(heading(count(len(answer.table), "row"), f"in {seconds:.1f} s"))
        kind = "first_rows" if answer.is_cut else "query"
        download_buttons(file_stem(f"{kind} {query}"), answer.table)
    if answer.is_cut:
        notice(
            f"Cut after {count(len(answer.table), 'row')}, here and in the downloads. "
            f"{shell('sql', 'QUERY', '--format', 'csv')} gives them all.",
            "warning",
        )
    st.dataframe(answer.table, hide_index=True, placeholder="NULL")


def _run(query: str) -> tuple[Answer | str, float]:
    """(the rows or else the error's message, seconds)."""
    release()
    started = time.perf_counter()
    try:
        with running() as status:
            status.progress(0.0, "Running the query")
            return run_sandboxed(database(), query, LIMITS), time.perf_counter() - started
    except TopicscopeError as error:
        return str(error), 0
