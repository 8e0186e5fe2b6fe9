"""Reading the warehouse for a page. Results are cached, and connections never are."""

import os
import re
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Self, TypeVar

import pyarrow as pa
import streamlit as st
from duckdb import DuckDBPyConnection

from topicscope import sql
from topicscope.warehouse.database import Database, fetch_table
from topicscope.warehouse.rows import Row

T = TypeVar("T")

# By name, which is unique: those of components/ and those of every page.
QUERIES = {path.stem: path for path in Path(__file__).parents[1].glob("**/queries/*.sql")}
PATIENCE_SECONDS = 15.0
# The parameters that say what a result is about.
NAMING = (
    "topic_set",
    "run",
    "path",
    "layer",
    "neuron",
    "polarity",
    "topic_id",
    "concept_id",
    "words",
    "text",
)


@dataclass(frozen=True)
class Result:
    """The rows of a query, with what it takes to show where they came from."""

    name: str
    table: pa.Table
    query: str
    parameters: Mapping[str, Any]

    @cached_property
    def rows(self) -> list[Row]:
        return self.table.to_pylist()

    def column(self, name: str) -> list[Any]:
        return self.table[name].to_pylist()

    def distinct(self, name: str) -> list[Any]:
        return [value for value in dict.fromkeys(self.column(name)) if value is not None]

    def about(self, **subject: Any) -> Self:
        """The same, with more to name its file by."""
        return replace(self, parameters={**subject, **self.parameters})

    @property
    def file_stem(self) -> str:
        """Its name and subject, as in neuron_topics-explain-gpt2-layer-5-neuron-1109."""
        parts: list[object] = [self.name]
        for name in NAMING:
            value = self.parameters.get(name)
            if value is not None:
                parts += [name, value] if isinstance(value, int) else [value]
        return file_stem(" ".join(map(str, parts)))

    @property
    def sql(self) -> str:
        """The query with its parameters written out, for people to read and run."""

        def written(found: re.Match[str]) -> str:
            return literal(self.parameters[found[1]]) if found[1] in self.parameters else found[0]

        return re.sub(r"--[^\n]*|\$(\w+)", written, self.query).strip()


class _Page(threading.local):
    """The connection of the page being drawn. Streamlit draws each in a thread of its own."""

    def __init__(self) -> None:
        self.connection: DuckDBPyConnection | None = None
        self.exits = ExitStack()


_page = _Page()


def file_stem(text: str) -> str:
    return "-".join(re.findall(r"\w+", text)).encode()[:120].decode(errors="ignore")


def database() -> Database:
    return Database(os.environ["TOPICSCOPE_WAREHOUSE"])


def fetch(name: str, **parameters: Any) -> Result:
    """Run one of the dashboard's queries, or else the one of that name that a command runs."""
    query = _query(name)
    return Result(name, read(fetch_table, query, parameters), query, parameters)


def read(function: Callable[..., T], *arguments: Any) -> T:
    """`function(connection, *arguments)`, or what it gave before if the file has not changed."""
    return _read(warehouse_version(), function.__qualname__, function, arguments)


@st.cache_data(max_size="100MB", max_entries=2_000, show_spinner=False)
def _read(version: object, name: str, _function: Callable[..., T], arguments: tuple[Any]) -> T:
    return _function(connection(), *arguments)


def connection() -> DuckDBPyConnection:
    """The connection of the page being drawn, which its first query opens.

    A page's queries share one since opening takes as long as most of them.
    """
    if _page.connection is None:
        _page.connection = _page.exits.enter_context(database().read(PATIENCE_SECONDS))
    return _page.connection


def release() -> None:
    """Close the page's connection, to let writers in: when it ends, and before anything slow."""
    _page.connection = None
    _page.exits.close()


def warehouse_version() -> list[object]:
    """A cache key that differs between two warehouses, and after every commit."""
    path = database().path
    version: list[object] = [str(path)]
    for file in (path, path.with_name(f"{path.name}.wal")):
        with suppress(OSError):
            status = file.stat()
            version += [status.st_ino, status.st_size, status.st_mtime_ns]
    return version


@cache
def _query(name: str) -> str:
    return QUERIES[name].read_text(encoding="utf-8") if name in QUERIES else sql.query(name)


def literal(value: Any) -> str:
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(literal, value))}]"
    return "null" if value is None else str(value).lower()
