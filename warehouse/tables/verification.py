"""Storing what `verify` finds, reading what it needs, and naming the topics in a trace."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from duckdb import DuckDBPyConnection

from topicscope import sql
from topicscope.warehouse.database import Database, fetch_table, insert, registered
from topicscope.warehouse.query.run_choice import MINING_KINDS, nothing_mined, ranked_runs
from topicscope.warehouse.tables.models import Model, list_models, same_model
from topicscope.warehouse.tables.runs import Run, list_runs

if TYPE_CHECKING:
    import pyarrow as pa


class Neuron(NamedTuple):
    layer: int
    neuron: int


def mined_mlp_neurons(database: Database, model: Model) -> list[Neuron]:
    """The MLP neurons that any run has mined, in order."""
    rows = database.rows(
        """
        select distinct layer, neuron
        from stored.pools
        inner join stored.runs using (run_id)
        where model_id = ? and site_of(path) = 'mlp'
        order by layer, neuron
        """,
        [model.model_id],
    )
    return [Neuron(**row) for row in rows]


def verified_neurons(database: Database, run: Run) -> set[Neuron]:
    """The neurons with contexts, and with an effect for each topic that they have by now."""
    rows = database.rows(
        f"""
        select layer, neuron from stored.neuron_contexts where run_id = $run_id
        except
        select layer, neuron from ({sql.query("unverified_topics")})
        """,
        {"run_id": run.run_id},
    )
    return {Neuron(**row) for row in rows}


def unscored_topics(
    database: Database, run: Run, neurons: Sequence[Neuron]
) -> dict[str, tuple["pa.Table", "pa.Table"]]:
    """Each mining run's words, and its topics that lack an effect, by the run's fingerprint.

    A topic's `owner` is its neuron's index in `neurons`. One connection reads both tables, since
    the run may be removed at any time.
    """
    import pyarrow as pa
    import pyarrow.compute as pc

    owners = pa.Table.from_pylist(
        [{**neuron._asdict(), "owner": index} for index, neuron in enumerate(neurons)]
    )
    with database.read() as connection, registered(connection, owners=owners):
        topics = fetch_table(
            connection,
            f"""
            select mined_by, topic_id, polarity, words, owner
            from ({sql.query("unverified_topics")})
            inner join owners using (layer, neuron)
            order by mined_by, topic_id
            """,
            {"run_id": run.run_id},
        )
        return {
            run: (_spelled_words(connection, run), topics.filter(pc.field("mined_by") == run))
            for run in topics["mined_by"].unique().to_pylist()
        }


def _spelled_words(connection: DuckDBPyConnection, mined_by: str) -> "pa.Table":
    """A mining run's words, the commonest first, each with the tokens of all its spellings."""
    return fetch_table(
        connection,
        """
        select word, flatten(list(token_ids order by token_ids)) as token_ids
        from stored.word_tokens
        inner join stored.runs using (run_id)
        inner join stored.words using (corpus_id, word)
        where runs.fingerprint = ?
        group by word, frequency
        order by frequency desc, word
        """,
        [mined_by],
    )


def store_contexts(connection: DuckDBPyConnection, run: Run, contexts: "pa.Table") -> None:
    """Store the contexts of neurons that have none. One that is read again keeps its own."""
    with registered(connection, contexts=contexts):
        connection.execute(
            """
            insert into stored.neuron_contexts by name
            select *
            from (select *, ?::integer as run_id from contexts)
            anti join stored.neuron_contexts using (run_id, layer, neuron)
            order by layer, neuron, rank
            """,
            [run.run_id],
        )


def store_effects(connection: DuckDBPyConnection, run: Run, effects: "pa.Table") -> None:
    """Store effects, less those of a mining run that was removed while they were measured."""
    import pyarrow.compute as pc

    stored = [each.fingerprint for each in list_runs(connection)]
    kept = effects.filter(pc.field("mined_by").isin(stored))
    insert(connection, "topic_effects", kept, run_id=run.run_id)


def mlp_run(connection: DuckDBPyConnection, name: str | None, model: Model) -> Run:
    """The named run, or the best one for the MLP neurons of a model."""
    stored = same_model(list_models(connection), model)
    if runs := ranked_runs(connection, stored, name, MINING_KINDS):
        return runs[0]
    raise nothing_mined(stored, name)


def name_topics(connection: DuckDBPyConnection, run: Run, trace: "pa.Table") -> "pa.Table":
    """The rows of a trace, each with its neuron's best topic in a mining run."""
    with registered(connection, trace=trace):
        return fetch_table(connection, sql.query("trace_topics"), {"run": run.name})
