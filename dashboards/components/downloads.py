"""The button beside every table: its rows as a file, and the SQL behind them."""

import io

import pyarrow as pa
import streamlit as st
from pyarrow import parquet

from topicscope.dashboards.components.markup import Html, href, show, tag
from topicscope.dashboards.components.reading import Result
from topicscope.warehouse.query.cells import as_csv


def section(heading: Html, *results: Result) -> None:
    """A heading, with the data of what follows on offer at its right."""
    with st.container(horizontal=True, wrap=False, vertical_alignment="top"):
        show(heading)
        with st.popover("Data", icon=":material/download:", type="tertiary"):
            for result in results:
                _offer(result, is_alone=len(results) == 1)


def _offer(result: Result, is_alone: bool) -> None:
    with st.container(horizontal=True, vertical_alignment="center", width=560):
        if not is_alone:
            show(tag("b", result.name.replace("_", " ").capitalize()))
        download_buttons(result.file_stem, result.table)
        if result.query:
            show(tag("a.plain", "Open in the SQL console", href=href("sql", query=result.sql)))
    if result.query:
        st.code(
            result.sql,
            language="sql",
            wrap_lines=True,
            width=560,
            height="content" if is_alone else 150,
        )


def download_buttons(name: str, table: pa.Table) -> None:
    for label, write, mime in (
        ("CSV", to_csv, "text/csv"),
        ("Parquet", to_parquet, "application/vnd.apache.parquet"),
    ):
        st.download_button(
            label,
            lambda write=write: write(table),  # type: ignore[misc]
            file_name=f"{name}.{label.lower()}",
            mime=mime,
            key=f"download-{name}-{label}",
            on_click="ignore",
            icon=":material/download:",
        )


def to_parquet(table: pa.Table) -> bytes:
    file = io.BytesIO()
    parquet.write_table(table, file)
    return file.getvalue()


def to_csv(table: pa.Table) -> bytes:
    return "".join(as_csv(table.column_names, [table])).encode()
