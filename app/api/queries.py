"""Reading the warehouse."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from duckdb import DuckDBPyConnection

from topicscope import sql
from topicscope.api.base import Methods
from topicscope.ingest.engine.ranges import Range, parse_names, parse_range
from topicscope.warehouse.database import Parameters
from topicscope.warehouse.neurons import MAX_LAYER
from topicscope.warehouse.query import lookup
from topicscope.warehouse.query.console import run_select
from topicscope.warehouse.query.search import Filters, search
from topicscope.warehouse.tables.models import find_model

if TYPE_CHECKING:
    import pyarrow as pa

log = logging.getLogger("topicscope")


class QueryMethods(Methods):
    @contextmanager
    def connect(self) -> Iterator[DuckDBPyConnection]:
        """A read-only DuckDB connection. Jobs cannot write until the block ends."""
        with self._database.read() as connection:
            yield connection

    def sql(self, query: str, parameters: Parameters = None) -> "pa.Table":
        """The result of one read-only query. `parameters` fill its ? or $name marks."""
        return run_select(self._database, query, parameters)

    def status(self) -> "pa.Table":
        """One row for each corpus, model and run."""
        rows = self._database.table(sql.query("status"))
        if "damaged" in rows["status"].to_pylist():
            log.warning(
                "What is marked damaged shares an id with something else, so queries on it give "
                "wrong rows. Use `corpus remove` or `run remove` with --cascade, and make it again."
            )
        return rows

    def show(
        self,
        model: str,
        path: str | None = None,
        layer: int | None = None,
        neuron: int | None = None,
        *,
        run: str | None = None,
    ) -> "pa.Table":
        """A neuron's explanation, or its topics on one path.

        `show("gpt2", "7.1201")` and `show("gpt2", layer=7, neuron=1201)` give one row: that of
        `neurons`, with `is_gated`, `run_status` and the lists `patterns`, `contexts`, `topics` and
        `paths`.
        `show("gpt2", "hi-i", 7, 1201)` gives a row for each topic, with its word pool and word set.
        A pool with no topic has one row.
        """
        path, layer, neuron = lookup.parse_place(path, layer, neuron)
        with self._database.read() as connection:
            found = find_model(connection, os.fspath(model))
            if path is None:
                return lookup.show_explanation(connection, found, layer, neuron, run)
            return lookup.show_neuron(connection, found, path, layer, neuron, run)

    def search(
        self,
        words: str | Sequence[str],
        *more_words: str,
        run: str | None = None,
        model: str | None = None,
        paths: str | Sequence[str] | None = None,
        layers: Range | None = None,
        polarity: str | None = None,
        limit: int = 20,
    ) -> "pa.Table":
        """The neurons whose topics or patterns hold these words, best first.

        A run of `mine` gives a row for each topic. A run of `explain` gives one for each neuron,
        with its `label`, `label_score`, and the `patterns` that match with their `pattern_names`.
        The topic's columns are then those of its best match, or NULL if only patterns match.
        """
        text = " ".join([*([words] if isinstance(words, str) else words), *more_words])
        in_layers = None if layers is None else parse_range("layers", layers, high=MAX_LAYER)
        filters = Filters(parse_names(paths), in_layers, polarity)
        with self._database.read() as connection:
            found = None if model is None else find_model(connection, os.fspath(model))
            return search(connection, found, run, text, filters, limit)
