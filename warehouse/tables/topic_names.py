"""The names that users give to topics."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from duckdb import DuckDBPyConnection

from topicscope.warehouse import identity
from topicscope.warehouse.database import Database, fetch_table
from topicscope.warehouse.errors import TopicscopeError, unknown
from topicscope.warehouse.printable import printable
from topicscope.warehouse.schema import ONLY_TOPIC_WORDS

if TYPE_CHECKING:
    import pyarrow as pa

RENAME = """
    update stored.topics set given_name = ?
    where topic_set_id in (select topic_set_id from stored.topic_sets where topic_set = ?)
"""


def require_topic_set(connection: DuckDBPyConnection, topic_set: str) -> None:
    rows = connection.execute("select topic_set from stored.topic_sets order by all").fetchall()
    known = [name for (name,) in rows]
    if topic_set not in known:
        raise unknown("topic set", topic_set, known, "" if known else "`baseline` makes one.")


def require_assignable(database: Database, topic_set: str) -> None:
    """Refuse a set whose export left out the words that its model reads."""
    query = """
        from topic_sets inner join corpora on corpora.corpus = topic_sets.source_corpus
        where topic_set = ? and (corpora.parameters ->> 'excerpt') = ?
    """
    if database.column(query, [topic_set, ONLY_TOPIC_WORDS]):
        raise TopicscopeError(
            f"This export has only the words of the topics of {topic_set}, and assign needs the "
            "whole vocabulary. Use the original warehouse, or an export with its documents."
        )


def rename_topic(database: Database, topic_set: str, topic_id: int, name: str) -> "pa.Table":
    """Give a topic a name, and return its row. Control characters are stored spelled out."""
    name = printable(name, keep="\n\r")  # A name of several lines is refused.
    identity.check_name("topic", name)
    database.require_file()
    listed = "select topic_set, topic_id, name, words from topics where topic_set = ?"
    with database.write() as connection:
        require_topic_set(connection, topic_set)
        ids = fetch_table(connection, listed, [topic_set])["topic_id"].to_pylist()
        if topic_id not in ids:
            raise unknown("topic", topic_id, map(str, sorted(ids)))
        connection.execute(f"{RENAME} and topic_id = ?", [name.strip(), topic_set, topic_id])
        return fetch_table(connection, f"{listed} and topic_id = ?", [topic_set, topic_id])


@contextmanager
def keeping_names(connection: DuckDBPyConnection, topic_sets: list[str]) -> Iterator[None]:
    """The block may replace these sets. A topic that comes back with its words keeps its name."""
    named = connection.execute(
        """
        select given_name, topic_set, words
        from stored.topics
        inner join stored.topic_sets using (topic_set_id)
        where given_name is not null and list_contains(?, topic_set)
        """,
        [topic_sets],
    ).fetchall()
    yield
    for row in named:
        connection.execute(f"{RENAME} and words = ?", row)
