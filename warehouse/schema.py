"""Bringing a file's tables, macros and views up to this release."""

import hashlib
import re
from functools import cache
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from topicscope import sql
from topicscope.warehouse.errors import TopicscopeError, first_line

# The oldest DuckDB client that must be able to open a warehouse.
STORAGE_VERSION = "v1.4.0"
# The `excerpt` parameter of a corpus whose other words an export left out.
ONLY_TOPIC_WORDS = "only topic words"


def is_current(connection: DuckDBPyConnection, path: Path) -> bool:
    """Whether the file needs no upgrade. Raises if it is no warehouse, or a newer one."""
    version, definitions_hash = _stamp(connection, path)
    if version > len(sql.migrations()):
        raise TopicscopeError(
            f"{path} was written by a newer topicscope (format {version}; this one reads up to "
            f"{len(sql.migrations())}). It was left untouched. Upgrade topicscope to open it."
        )
    return (version, definitions_hash) == (len(sql.migrations()), _definitions_hash())


def create(connection: DuckDBPyConnection, path: Path) -> None:
    connection.execute("""
        create schema stored;
        create table stored.format as select 0 as version, '' as definitions_hash;
    """)
    upgrade(connection, path)


def upgrade(connection: DuckDBPyConnection, path: Path) -> None:
    """Run the missing migrations and re-create macros and views, all or nothing."""
    version, _ = _stamp(connection, path)
    connection.begin()
    try:
        for script in (*sql.migrations()[version:], *sql.definitions().values()):
            connection.execute(script)
        connection.execute(
            "update stored.format set version = ?, definitions_hash = ?",
            [len(sql.migrations()), _definitions_hash()],
        )
    except duckdb.Error as error:
        connection.rollback()
        raise TopicscopeError(
            f"Could not upgrade {path} from format {version}, so it is as it was: "
            f"{first_line(error)}"
        ) from error
    connection.commit()


def require_whole(connection: DuckDBPyConnection, path: Path) -> None:
    """Refuse an export that left pairs out: new topics would take them for pairs never seen."""
    if connection.execute(
        "from stored.corpora where (parameters -> 'excerpt') is not null"
    ).fetchall():
        raise TopicscopeError(
            f"{path} is an export with only the counts behind its own topics, so it takes no new "
            "work. Use another warehouse, or export again with --full and its documents."
        )


def check_file_name(path: Path) -> None:
    """Refuse stored.duckdb. DuckDB names a database after its file, and so hides that schema."""
    if re.match(r"\.*stored([.?]|$)", path.name, re.IGNORECASE):
        raise TopicscopeError(
            f"A warehouse cannot be called {path.name}: DuckDB confuses it with the schema "
            "`stored` inside it. Give the file another name."
        )


def not_a_warehouse(path: Path) -> TopicscopeError:
    return TopicscopeError(
        f"{path} is not a topicscope warehouse. Name another file with --warehouse."
    )


def _stamp(connection: DuckDBPyConnection, path: Path) -> tuple[int, str]:
    try:
        [stamp] = connection.execute(
            "select version, definitions_hash from stored.format"
        ).fetchall()
    except (duckdb.CatalogException, duckdb.BinderException):
        raise not_a_warehouse(path) from None
    return stamp


@cache
def _definitions_hash() -> str:
    return hashlib.sha256("".join(sql.definitions().values()).encode()).hexdigest()
