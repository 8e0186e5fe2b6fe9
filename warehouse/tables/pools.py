"""Storing what mining finds, and reading back what it needs to go on."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from duckdb import DuckDBPyConnection

from topicscope import sql
from topicscope.warehouse.database import Database, fetch_table, fetch_value, insert, registered
from topicscope.warehouse.tables.corpora import Corpus
from topicscope.warehouse.tables.runs import Run, reopen_run

if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa

# Neurons by path and layer.
Coverage = dict[tuple[str, int], list[int]]

STATISTICS = ("topic_marks", "pool_marks", "chance_tests")


def counted_words(database: Database, corpus: Corpus, window: int) -> "pa.Table":
    """word_id, word and word_count of the words that some window holds, in order."""
    return database.table(
        """
        select word_id, word, word_count
        from stored.word_counts
        where corpus_id = ? and window_size = ?
        order by word_id
        """,
        [corpus.corpus_id, window],
    )


def pair_weights(database: Database, vertices: "pa.Table", **parameters: Any) -> "pa.Table":
    with database.read() as connection, registered(connection, vertices=vertices):
        return fetch_table(connection, sql.query("pair_weights"), parameters)


def store_spellings(
    connection: DuckDBPyConnection, run: Run, tokens: "pa.Table", word_tokens: "pa.Table"
) -> None:
    """Store a model's tokens and a run's spellings, unless they are there already."""
    # Format 11 stored every token that is part of a character as U+FFFD. Those are stored afresh.
    unreadable = "select model_id from stored.tokens where model_id = ? and token = chr(65533)"
    connection.execute(
        f"delete from stored.tokens where model_id in ({unreadable})", [run.model_id]
    )
    for table, rows, key in (
        ("tokens", tokens, "model_id"),
        ("word_tokens", word_tokens, "run_id"),
    ):
        owner = getattr(run, key)
        if not fetch_value(
            connection, f"select count(*) from stored.{table} where {key} = ?", [owner]
        ):
            insert(connection, table, rows, **{key: owner})


def mined_neurons(database: Database, run: Run) -> Coverage:
    return _coverage(database, "pools where run_id = ?", [run.run_id])


def drop_orphaned_pools(database: Database, run: Run) -> bool:
    """Delete the run's pools that have no token pool, so that they are mined again.

    In format 5, removing a run could take the token pools that a running job had planned to reuse.
    Returns whether there were any.
    """
    orphans = database.column(sql.query("orphaned_pools"), [run.run_id])
    if orphans:
        with database.write() as connection:
            reopen_run(connection, run, None)
            connection.execute("delete from stored.ledger where job = ?", [run.fingerprint])
            for table in ("null_draws", "direction_draws", "topic_evidence"):
                connection.execute(f"delete from stored.{table} where run_id = ?", [run.run_id])
            for table, pool in (("pools", "pool_id"), ("neuron_topics", "topic_id // 1000")):
                connection.execute(
                    f"delete from stored.{table} where run_id = ? and {pool} in (select unnest(?))",
                    [run.run_id, orphans],
                )
    return bool(orphans)


def projected_neurons(database: Database, run: Run, projection: str) -> Coverage:
    """The neurons whose token pools some run has stored."""
    return _coverage(
        database, "token_pools where model_id = ? and projection = ?", [run.model_id, projection]
    )


def _coverage(database: Database, source: str, parameters: list[Any]) -> Coverage:
    rows = database.rows(
        f"""
        select path, layer, list(neuron) as neurons
        from stored.{source} and polarity = 'pos'
        group by path, layer
        """,
        parameters,
    )
    return {(row["path"], row["layer"]): row["neurons"] for row in rows}


def read_token_pools(
    database: Database, run: Run, projection: str, path: str, layer: int, neurons: list[int]
) -> "pa.Table":
    """token_ids of the pos pools, in order of neuron, and then of the neg pools."""
    return database.table(
        """
        select token_ids
        from stored.token_pools
        where
            model_id = ? and projection = ? and path = ? and layer = ?
            and neuron between ? and ? and list_contains(?, neuron)
        order by polarity desc, neuron
        """,
        [run.model_id, projection, path, layer, neurons[0], neurons[-1], neurons],
    )


def store_mined(
    connection: DuckDBPyConnection, tables: Mapping[str, "pa.Table"], run: Run, projection: str
) -> None:
    """Store one shard's rows, which are keyed by the name of their table."""
    if "token_pools" in tables:
        _store_token_pools(connection, run, projection, tables["token_pools"])
    insert(connection, "pools", tables["pools"], run_id=run.run_id, projection=projection)
    insert(connection, "neuron_topics", tables["neuron_topics"], run_id=run.run_id)


def _store_token_pools(
    connection: DuckDBPyConnection, run: Run, projection: str, rows: "pa.Table"
) -> None:
    """Store token pools, less those that another run stored while this one computed them."""
    import pyarrow.compute as pc

    bounds = pc.min_max(rows["pool_id"]).as_py()
    stored = fetch_value(
        connection,
        """
        select list(pool_id)
        from stored.token_pools
        where model_id = ? and projection = ? and pool_id between ? and ?
        """,
        [run.model_id, projection, bounds["min"], bounds["max"]],
    )
    if stored:
        rows = rows.filter(~pc.field("pool_id").isin(stored))
    insert(connection, "token_pools", rows, model_id=run.model_id, projection=projection)


def read_pools(database: Database, run: Run) -> "pa.Table":
    return database.table(
        """
        select pool_id, path, layer, polarity, word_count, word_set_count, top1_npmi
        from stored.pools
        where run_id = ?
        order by pool_id
        """,
        [run.run_id],
    )


def read_topics(
    database: Database, run: Run, path: str, vocabulary: "pa.ChunkedArray", topic_size: int
) -> tuple["pa.Table", "np.ndarray"]:
    """(a path's topics in order, [topics, topic_size] places of their words in `vocabulary`).

    The words are read a batch at a time: as text, a large model's take gigabytes.
    """
    import numpy as np
    import pyarrow as pa
    import pyarrow.compute as pc

    query = """
        select topic_id, layer, neuron, polarity, npmi, words
        from stored.neuron_topics
        where run_id = ? and path = ?
    """
    batches, places = [], [np.empty(0, np.int32)]
    with database.read() as connection:
        reader = connection.sql(query, params=[run.run_id, path]).to_arrow_reader(100_000)
        for batch in reader:
            batches.append(batch.drop_columns("words"))
            places.append(pc.index_in(batch["words"].flatten(), vocabulary).to_numpy())
    topics = pa.Table.from_batches(batches, reader.schema.remove(len(reader.schema) - 1))
    order = np.argsort(topics["topic_id"].to_numpy())
    return topics.take(order), np.concatenate(places).reshape(-1, topic_size)[order]


def read_null_draws(database: Database, run: Run) -> "pa.Table":
    return database.table(
        "select max_set_size, band, block, top1_npmi from stored.null_draws where run_id = ?",
        [run.run_id],
    )


def replace_statistics(
    connection: DuckDBPyConnection, run: Run, tables: Mapping[str, "pa.Table"]
) -> None:
    for table in STATISTICS:
        connection.execute(f"delete from stored.{table} where run_id = ?", [run.run_id])
        if table in tables:
            insert(connection, table, tables[table], run_id=run.run_id)
