"""The warehouse file. It is opened for one read or one transaction, and closed again."""

import atexit
import logging
import math
import os
import re
import shlex
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb
from duckdb import DuckDBPyConnection

from topicscope import sql
from topicscope.warehouse import locks, schema
from topicscope.warehouse.errors import TopicscopeError, first_line
from topicscope.warehouse.rows import Row

if TYPE_CHECKING:
    import pyarrow as pa

log = logging.getLogger("topicscope")

Parameters = Sequence[Any] | Mapping[str, Any] | None

READER_PATIENCE_SECONDS = 120.0
OWN_CONNECTION_SECONDS = 10.0

# Connections in one process must share a configuration, so readers use the writers' too.
CONFIG: dict[str, Any] = {
    "storage_compatibility_version": schema.STORAGE_VERSION,
    # Otherwise every checkpoint rewrites the token pools to merge their row groups.
    "max_vacuum_tasks": 0,
    "autoinstall_known_extensions": False,
}

# What DuckDB says of a file that is cut short or overwritten in part.
DAMAGE = re.compile("Corrupt database file|Could not read enough bytes from file")

# (file, thread) for each connection that this module has open.
_open_now: list[tuple[Path, int]] = []

# DuckDB shares a newly opened file with other threads before it can read Arrow tables there.
_connecting = threading.Lock()
_copying = threading.Lock()


class Database:
    """One warehouse on disk. Holds no connection between calls."""

    def __init__(self, path: str | os.PathLike[str], *, for_job: bool = False) -> None:
        """A job's reads wait for as long as it takes, so that no job dies of a busy file."""
        self.path = Path(path).expanduser().resolve()
        self._read_patience = math.inf if for_job else READER_PATIENCE_SECONDS

    @property
    def work_folder(self) -> Path:
        """Where locks and the spool files of unfinished jobs lie."""
        return self.path.with_name(f"{self.path.name}.work")

    @property
    def draft(self) -> Path:
        """Where a new or compacted file is built, by whoever has the writer's turn."""
        return self.work_folder / "compacted.duckdb"

    def exists(self) -> bool:
        try:
            return self.path.exists()
        except OSError as error:
            raise TopicscopeError(f"Cannot open {self.path}: {error.strerror}.") from error

    @contextmanager
    def read(self, patience: float | None = None) -> Iterator[DuckDBPyConnection]:
        """A read-only connection. Writers are locked out until the block ends."""
        patience = self._read_patience if patience is None else patience
        self.require_file()
        locks.yield_to_writers(self._writer_lock, self._draft_files)
        with self._open(read_only=True, patience=patience) as connection:
            if schema.is_current(connection, self.path):
                yield connection
                return
        source = self.readable()
        if source is self:
            with self.write(patience):
                pass
        with source._open(read_only=True, patience=patience) as connection:
            yield connection

    def readable(self) -> "Database":
        """This warehouse, or a temporary copy if an older release wrote it and it is read-only."""
        if not self.exists() or not self._obstacle_to_writing():
            return self
        with self._open(read_only=True, patience=self._read_patience) as connection:
            if schema.is_current(connection, self.path):
                return self
        with _copying:
            return _upgraded_copy(self.path, self.path.stat().st_mtime_ns)

    @contextmanager
    def write(self, patience: float = math.inf) -> Iterator[DuckDBPyConnection]:
        """One transaction: it commits when the block ends, and is dropped if the block raises."""
        self.create()
        with self.exclusive(patience) as connection:
            connection.begin()
            yield connection
            self._require_distinct_ids(connection)
            connection.commit()

    @contextmanager
    def exclusive(self, patience: float = math.inf) -> Iterator[DuckDBPyConnection]:
        """The only connection to the file, which is upgraded first. No transaction is open."""
        if self._by_this_thread in _open_now:
            raise TopicscopeError(
                f"Cannot write to {self.path} inside a `with warehouse.connect()` block. "
                "End the block first."
            )
        self.require_file()
        with (
            self._writers_turn(patience),
            self._open(read_only=False, patience=patience) as connection,
        ):
            if not schema.is_current(connection, self.path):
                schema.upgrade(connection, self.path)
            yield connection

    def table(self, query: str, parameters: Parameters = None) -> "pa.Table":
        with self.read() as connection:
            return fetch_table(connection, query, parameters)

    def rows(self, query: str, parameters: Parameters = None) -> list[Row]:
        with self.read() as connection:
            return fetch_rows(connection, query, parameters)

    def column(self, query: str, parameters: Parameters = None) -> list[Any]:
        with self.read() as connection:
            return [row[0] for row in connection.execute(query, parameters).fetchall()]

    def prepare(self) -> None:
        """Make the file, or check that it is a warehouse. Jobs call this before any long work."""
        self.create()
        with self.read() as connection:
            schema.require_whole(connection, self.path)

    def create(self) -> None:
        """Make the file if it is missing, whole or not at all. Raises unless it can be written."""
        self._require_writable()
        if self.exists():
            return
        schema.check_file_name(self.path)
        try:
            with self._writers_turn(math.inf):
                if not self.exists():
                    with duckdb.connect(self.draft, config=CONFIG) as connection:
                        schema.create(connection, self.path)
                        connection.execute("checkpoint")
                    self.draft.rename(self.path)
        except (OSError, duckdb.Error) as error:
            raise TopicscopeError(f"Cannot create {self.path}: {first_line(error)}") from error

    def require_file(self) -> None:
        if not self.exists():
            raise TopicscopeError(
                f"There is no warehouse at {self.path}. "
                f"{how_to_make(self.path)} makes one, and --warehouse names another."
            )
        schema.check_file_name(self.path)

    def _require_writable(self) -> None:
        if obstacle := self._obstacle_to_writing():
            raise TopicscopeError(f"Cannot write to {self.path}: {obstacle}.")

    def _obstacle_to_writing(self) -> str | None:
        if "?" in str(self.path):  # DuckDB takes the rest for a URL's query, and misplaces its log.
            return "DuckDB cannot write to a path with a '?' in it. Choose another"
        folder = next(filter(os.path.exists, self.path.parents))
        if not os.access(folder, os.W_OK) or (self.exists() and not os.access(self.path, os.W_OK)):
            return "it or its folder is read-only"
        return None

    def _require_distinct_ids(self, connection: DuckDBPyConnection) -> None:
        """Refuse a transaction that adds a duplicate id.

        A primary key would keep a file that has duplicates already from being upgraded.
        """
        if shared := set(connection.execute(sql.query("shared_ids")).fetchall()):
            with connection.cursor() as before:
                shared -= set(before.execute(sql.query("shared_ids")).fetchall())
        if shared:
            raise TopicscopeError(f"Two {min(shared)[0]} would have one id, so nothing was stored.")

    @contextmanager
    def _writers_turn(self, patience: float) -> Iterator[None]:
        """Keep other writers out. DuckDB's own lock admits every thread of one process."""
        self._require_writable()
        with locks.exclusive(self._writer_lock, str(self.path), patience=patience):
            self._discard_draft()
            try:
                yield
            finally:
                self._discard_draft()

    def _discard_draft(self) -> None:
        for path in self._draft_files:
            path.unlink(missing_ok=True)

    @property
    def _draft_files(self) -> tuple[Path, Path]:
        return self.draft, Path(f"{self.draft}.wal")

    @property
    def _writer_lock(self) -> Path:
        return self.work_folder / "writer.lock"

    @property
    def _by_this_thread(self) -> tuple[Path, int]:
        return self.path, threading.get_ident()

    def _connect(self, read_only: bool, patience: float) -> DuckDBPyConnection:
        """Connect once the file is free. A connection that the user opened is not waited for."""
        last_ours = time.monotonic()

        def attempt() -> DuckDBPyConnection:
            nonlocal last_ours
            try:
                with _connecting:
                    return duckdb.connect(self.path, read_only=read_only, config=CONFIG)
            except duckdb.Error as error:
                is_ours = any(path == self.path for path, _ in _open_now.copy())
                if is_ours or "different configuration" not in str(error):
                    last_ours = time.monotonic()
                if time.monotonic() - last_ours > OWN_CONNECTION_SECONDS:
                    raise TopicscopeError(
                        f"This program has a DuckDB connection of its own to {self.path}. "
                        "Close it, and use `with warehouse.connect()` in its place."
                    ) from error
                raise

        return locks.retry_while_held(attempt, self.path, patience)

    @contextmanager
    def _open(self, *, read_only: bool, patience: float) -> Iterator[DuckDBPyConnection]:
        try:
            connection = self._connect(read_only, patience)
        except duckdb.Error as error:
            # DuckDB takes a CSV or Parquet file for an in-memory database with one view.
            if self.path.is_dir() or re.search("not a valid DuckDB|in-memory|sqlite", str(error)):
                raise schema.not_a_warehouse(self.path) from error
            self._report_damage(error)
            raise TopicscopeError(f"Cannot open {self.path}: {first_line(error)}") from error
        _open_now.append(self._by_this_thread)
        try:
            connection.execute("set enable_progress_bar = false")
            with interruptible():
                yield connection
        except Exception as error:
            self._report_damage(error)
            raise
        finally:
            _open_now.remove(self._by_this_thread)
            with suppress(duckdb.FatalException):  # Already raised by the statement that failed.
                connection.close()

    def _report_damage(self, error: Exception) -> None:
        if found := DAMAGE.search(str(error)):
            raise TopicscopeError(
                f"{self.path} is damaged (DuckDB: {found[0]}). Copy it again or restore a backup, "
                "or name a new file with --warehouse."
            ) from error


@cache
def _upgraded_copy(path: Path, version: int) -> Database:
    log.info("%s is read-only and from an older release, so a temporary copy is read.", path)
    folder = Path(tempfile.mkdtemp(prefix="topicscope-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    for suffix in ("", ".wal"):
        with suppress(FileNotFoundError):
            shutil.copyfile(f"{path}{suffix}", folder / f"copy.duckdb{suffix}")
    copy = Database(folder / "copy.duckdb")
    with copy.write():
        return copy


def how_to_make(path: Path) -> str:
    """The command that makes a first warehouse at this path, in backquotes."""
    return f"`{shlex.join(['topicscope', 'demo', '-w', str(path)])}`"


@contextmanager
def interruptible() -> Iterator[None]:
    """Raise KeyboardInterrupt for Ctrl-C, which DuckDB turns into an ordinary error."""
    try:
        yield
    except RuntimeError as error:
        if str(error) == "Query interrupted":
            raise KeyboardInterrupt from error
        raise


def fetch_table(
    connection: DuckDBPyConnection, query: str, parameters: Parameters = None
) -> "pa.Table":
    return connection.sql(query, params=parameters).to_arrow_table()


def fetch_rows(
    connection: DuckDBPyConnection, query: str, parameters: Parameters = None
) -> list[Row]:
    result = connection.execute(query, parameters)
    names = [column[0] for column in result.description]
    return [dict(zip(names, row, strict=True)) for row in result.fetchall()]


def fetch_value(connection: DuckDBPyConnection, query: str, parameters: Parameters = None) -> Any:
    """The first column of the first row, or None if there is no row."""
    rows = connection.execute(query, parameters).fetchall()
    return rows[0][0] if rows else None


def insert(connection: DuckDBPyConnection, table: str, rows: "pa.Table", **constants: Any) -> None:
    """Append `rows` to stored.TABLE by column name, with `constants` as further columns."""
    columns = "".join(f", ${name} as {name}" for name in constants)
    with registered(connection, incoming=rows):
        connection.execute(
            f"insert into stored.{table} by name select *{columns} from incoming", constants
        )


def insert_row(connection: DuckDBPyConnection, table: str, **values: Any) -> None:
    columns = ", ".join(f"${name} as {name}" for name in values)
    connection.execute(f"insert into stored.{table} by name select {columns}", values)


@contextmanager
def registered(connection: DuckDBPyConnection, **tables: "pa.Table") -> Iterator[None]:
    """Let the block's queries read Arrow tables under the given names."""
    for name, table in tables.items():
        connection.register(name, table)
    yield
    for name in tables:
        connection.unregister(name)
