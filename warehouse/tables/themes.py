"""Reading what `themes` and `compare` are made of, and storing what they find."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from duckdb import DuckDBPyConnection

from topicscope import sql
from topicscope.warehouse.database import Database, fetch_rows, fetch_table, fetch_value, insert
from topicscope.warehouse.errors import TopicscopeError
from topicscope.warehouse.tables.models import Model, list_models
from topicscope.warehouse.tables.runs import Run, finish_run, list_runs
from topicscope.warehouse.tables.topic_sets import TopicSet, insert_topic_sets

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class Source:
    """A run of `explain`. It covers the neurons that have verdicts, which come as it ends."""

    run: Run
    model: Model
    coverage: dict[int, list[int]]  # Neurons by layer.

    @property
    def neuron_count(self) -> int:
        return sum(map(len, self.coverage.values()))


def list_sources(connection: DuckDBPyConnection) -> list[Source]:
    """The best first, and last those that have no neurons yet."""
    models = {model.model_id: model for model in list_models(connection)}
    query = """
        select layer, list(neuron order by neuron) from stored.neuron_labels
        where run_id = ? group by layer order by layer
    """
    runs = {run.name: run for run in list_runs(connection)}
    ranked = connection.execute("select run from ranked_runs(['explain']) order by rank").fetchall()
    return [
        Source(run, models[run.model_id], dict(connection.execute(query, [run.run_id]).fetchall()))
        for run in (runs[name] for (name,) in ranked)
        if run.model_id
    ]


def text_hash(connection: DuckDBPyConnection, run: Run) -> int | None:
    query = "select hash(list(tokens order by passage)) from stored.passages where run_id = ?"
    return fetch_value(connection, query, [run.run_id])


def supported_topics(connection: DuckDBPyConnection, source: Source) -> "pa.Table":
    return fetch_table(connection, sql.query("supported_topics"), {"run": source.run.name})


def neuron_traits(database: Database, source: Source, tokens: int) -> "pa.Table":
    """Hashes of each neuron's patterns, and of the first `tokens` of each of its pools."""
    parameters = {"run_id": source.run.run_id, "tokens": tokens}
    return database.table(sql.query("neuron_traits"), parameters)


def whole_words(database: Database, source: Source) -> list[str]:
    """The words that the model's tokeniser spells as one token."""
    query = "select distinct word from stored.word_tokens where run_id = ? and len(token_ids) = 1"
    return database.column(query, [source.run.run_id])


def store_themes(
    database: Database,
    run: Run,
    sources: Sequence[Source],
    sets: Sequence[TopicSet],
    tables: Mapping[str, "pa.Table"],
) -> None:
    """Store all of a run, and finish it, in one transaction."""
    with database.write() as connection:
        stored = {row["run_id"] for row in fetch_rows(connection, "select run_id from stored.runs")}
        for source in sources:
            if source.run.run_id not in stored:
                raise TopicscopeError(f"Run {source.run.name!r} was removed meanwhile.")
        insert_topic_sets(connection, run, sets)
        for name, rows in tables.items():
            insert(connection, name, rows, run_id=run.run_id)
        finish_run(connection, run)
