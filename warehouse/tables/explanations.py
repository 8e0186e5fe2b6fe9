"""Storing what `explain` finds, and reading back what it needs to go on."""

from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING

from duckdb import DuckDBPyConnection

from topicscope import sql
from topicscope.warehouse.database import Database, insert
from topicscope.warehouse.neurons import FIRES
from topicscope.warehouse.rows import Row
from topicscope.warehouse.tables.pools import store_mined
from topicscope.warehouse.tables.runs import Run

if TYPE_CHECKING:
    import pyarrow as pa


def explained_neurons(database: Database, run: Run) -> defaultdict[int, set[int]]:
    """The neurons that the run has, by layer."""
    query = "select layer, list(neuron) as own from stored.firing where run_id = ? group by layer"
    rows = database.rows(query, [run.run_id])
    return defaultdict(set, {row["layer"]: set(row["own"]) for row in rows})


def read_passages(database: Database, run: Run) -> "pa.Table":
    query = """
        select token_ids, is_held_out, is_conversation
        from stored.passages where run_id = ? order by passage
    """
    return database.table(query, [run.run_id])


def read_concepts(database: Database, run: Run) -> list[Row]:
    """The run's dictionary, in order."""
    query = """
        select kind, name, token_ids, parts, low, high
        from stored.concepts where run_id = ? order by concept_id
    """
    return database.rows(query, [run.run_id])


def store_rows(database: Database, run: Run, table: str, rows: "pa.Table") -> None:
    with database.write() as connection:
        insert(connection, table, rows, run_id=run.run_id)


def store_explained(
    connection: DuckDBPyConnection, tables: Mapping[str, "pa.Table"], run: Run, projection: str
) -> None:
    """Store one shard's rows, which are keyed by the name of their table."""
    import pyarrow.compute as pc

    # Other runs can share the token pools of what a neuron writes, but not of what it fires on.
    for key, is_own in ((projection, False), (run.fingerprint, True)):
        side = (pc.field("path") == FIRES) == is_own
        mined = {
            name: tables[name].filter(side) for name in ("token_pools", "pools", "neuron_topics")
        }
        if len(mined["pools"]):
            store_mined(connection, mined, run, key)
    for name in (
        "firing",
        "logit_moments",
        "neuron_patterns",
        "explained_contexts",
        "topic_evidence",
    ):
        if name in tables:
            insert(connection, name, tables[name], run_id=run.run_id)


def label_neurons(database: Database, run: Run) -> None:
    """Write every label of the run afresh, since verdicts depend on all of a layer's neurons."""
    with database.write() as connection:
        connection.execute("delete from stored.neuron_labels where run_id = ?", [run.run_id])
        connection.execute(sql.query("label_neurons"), {"run_id": run.run_id, "run": run.name})
