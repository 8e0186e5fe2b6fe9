"""Part of a warehouse that looks like a whole one: the same views, over only some stored rows."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

import duckdb
from duckdb import DuckDBPyConnection

from topicscope import sql
from topicscope.warehouse.database import fetch_value
from topicscope.warehouse.maintenance.contents import TABLES, Reveals
from topicscope.warehouse.maintenance.disclosure import Disclosure
from topicscope.warehouse.maintenance.selection import among, attached, quoted, stored_tables
from topicscope.warehouse.schema import ONLY_TOPIC_WORDS

COUNT_TABLES = ("word_counts", "pair_counts")
TOPIC_WORDS = """
    insert into main.exported_words
    with listed as (
        select unnest(words) as word from stored.topics
        union
        select unnest(words || spare_words) from stored.neuron_topics
    )
    select word, corpus_id, word_id from listed left join {source}.words using (word)
"""


@contextmanager
def showing(connection: DuckDBPyConnection, disclosure: Disclosure) -> Iterator[None]:
    """In the block, the connection's views and `stored` show only what may leave.

    A corpus that is cut down to the topics' words keeps every pair among those, so that a pair
    that is missing is still one that was never seen.
    """
    database = quoted(fetch_value(connection, "select current_database()"))
    source = f"{database}.stored"
    tables = stored_tables(connection)
    with attached(connection, ":memory:") as excerpt:
        connection.execute(f"""
            use {excerpt};
            create schema stored;
            create table main.exported_words (word varchar, corpus_id integer, word_id integer)
        """)
        try:
            for table, columns in tables.items():
                rows = _rows(table, columns, source, disclosure)
                connection.execute(f"create view stored.{quoted(table)} as {rows}")
            connection.execute(TOPIC_WORDS.format(source=source))
            for script in sql.definitions().values():
                connection.execute(script)
            yield
        finally:
            with suppress(duckdb.Error):  # A fatal error ends the connection.
                connection.execute(f"use {database}")


def _rows(table: str, columns: Collection[str], source: str, disclosure: Disclosure) -> str:
    """A query for what may leave of a table."""
    if table not in TABLES:
        return f"from {source}.{quoted(table)} where false"
    contents, allowed = TABLES[table], disclosure.allowed

    def may(reveal: Reveals) -> str:
        return f"({allowed[reveal].condition(table, columns, source)})"

    is_kept, too_large = may(contents.reveals), disclosure.too_large
    if table in COUNT_TABLES:
        is_kept += f" and not {among('corpus_id', too_large)}"
    if contents.words and (too_large or allowed[Reveals.COUNTS] != allowed[contents.reveals]):
        are_listed = (_is_exported(word, columns, source) for word in contents.words)
        is_kept += f" or {may(Reveals.COUNTS)} and {' and '.join(are_listed)}"
    replaced = {
        column: f"if({may(reveal)}, {column}, {stand_in})"
        for column, (reveal, stand_in) in contents.masks.items()
        if allowed[reveal].run_ids != allowed[contents.reveals].run_ids
    }
    if table == "corpora":
        replaced = {
            "has_documents": f"has_documents and {may(Reveals.DOCUMENTS)}",
            "parameters": f"""case
                when {among("corpus_id", too_large)} then {_marked("true")}
                when {may(Reveals.COUNTS)} and not {may(Reveals.VOCABULARY)}
                    then {_marked(f'"{ONLY_TOPIC_WORDS}"')}
                else parameters
            end""",
        }
    changes = ", ".join(f"{value} as {column}" for column, value in replaced.items())
    selected = f"* replace ({changes})" if changes else "*"
    return f"select {selected} from {source}.{table} where {is_kept}"


def _is_exported(column: str, columns: Collection[str], source: str) -> str:
    """SQL that is true where the column holds a word of an exported topic, or that word's id."""
    if column == "word":
        return "word in (select word from main.exported_words)"
    owner = "corpus_id" if "corpus_id" in columns else "run_id"
    ids = f"main.exported_words left join {source}.runs using (corpus_id)"
    return f"({owner}, {column}) in (select {owner}, word_id from {ids})"


def _marked(excerpt: str) -> str:
    return f"""json_merge_patch(parameters, '{{"excerpt": {excerpt}}}')"""
