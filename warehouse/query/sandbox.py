"""Running a query that was typed into a web page.

It runs in a process of its own, which reads no file but the warehouse, writes none, and is ended
when it takes too much time or memory. DuckDB's own limits on those two are only advice.
"""

import json
import os
import re
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import chain, count
from typing import NamedTuple

import duckdb
import pyarrow as pa
from duckdb import DuckDBPyConnection, DuckDBPyRelation
from duckdb.sqltypes import DuckDBPyType

from topicscope.warehouse.database import Database
from topicscope.warehouse.errors import TopicscopeError
from topicscope.warehouse.query.console import one_select

# For starting Python and waiting for a writer, on top of the query's own time.
START_SECONDS = 30.0
PATIENCE_SECONDS = 10.0

# The child's exit statuses.
REFUSED = 3
TIMED_OUT = 4

# DuckDB runs a limited and projected query inside this many lines of its own.
WRAPPER_LINES = 2

REMEDY = "Narrow it, or run it with `topicscope sql`, which has no limit."

# Other types come back as text, since not every value of theirs has a form in Python or a browser.
PLAIN_TYPES = {
    "boolean", "tinyint", "smallint", "integer", "bigint", "utinyint", "usmallint", "uinteger",
    "ubigint", "float", "double", "decimal", "varchar",
}  # fmt: skip


@dataclass(frozen=True)
class Limits:
    seconds: float = 10.0
    rows: int = 10_000
    result_bytes: int = 20_000_000
    memory_bytes: int = 2_000_000_000


class Answer(NamedTuple):
    table: pa.Table
    is_cut: bool


def run_sandboxed(database: Database, query: str, limits: Limits) -> Answer:
    """The first rows of one SELECT."""
    request = {"path": str(database.readable().path), "query": query, "limits": asdict(limits)}
    try:
        child = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            input=json.dumps(request).encode(),
            capture_output=True,
            timeout=limits.seconds + START_SECONDS,
            check=False,
            env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
        )
    except subprocess.TimeoutExpired:
        raise _too_slow(limits) from None
    if child.returncode == TIMED_OUT:
        raise _too_slow(limits)
    if child.returncode == REFUSED:
        raise TopicscopeError(child.stdout.decode(errors="replace"))
    if child.returncode < 0:  # Native code that is refused memory just aborts.
        raise TopicscopeError(f"The query's process died, most likely because {_too_large(limits)}")
    if child.returncode:
        cause = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise TopicscopeError(f"The query failed. {cause[:2_000]}")
    return Answer(pa.ipc.open_stream(child.stdout[1:]).read_all(), bool(child.stdout[0]))


def _too_slow(limits: Limits) -> TopicscopeError:
    return TopicscopeError(f"The query was stopped after {limits.seconds:g} seconds. {REMEDY}")


def _too_large(limits: Limits) -> str:
    return f"it needs more than {limits.memory_bytes / 1e9:g} GB of memory. {REMEDY}"


def _serve_request() -> None:
    """The child's side: a request on stdin, and a byte for `is_cut` and the rows on stdout."""
    request = json.load(sys.stdin)
    try:
        answer = _answer(Database(request["path"]), request["query"], Limits(**request["limits"]))
    except TopicscopeError as error:
        sys.stdout.buffer.write(str(error)[:2_000].encode(errors="replace"))
        sys.exit(REFUSED)
    sys.stdout.buffer.write(bytes([answer.is_cut]))
    with pa.ipc.new_stream(sys.stdout.buffer, answer.table.schema) as stream:
        stream.write_table(answer.table)


def _answer(database: Database, query: str, limits: Limits) -> Answer:
    query = query.encode(errors="replace").decode()
    with database.read(PATIENCE_SECONDS) as connection:
        _lock_down(connection, limits)
        try:
            return _first_rows(one_select(connection, query), limits)
        except (duckdb.OutOfMemoryException, MemoryError):
            raise TopicscopeError(f"The query was stopped, since {_too_large(limits)}") from None
        except duckdb.PermissionException:
            raise TopicscopeError(
                "The console reads only the warehouse. `topicscope sql` can read your files too."
            ) from None
        except (duckdb.Error, OSError) as error:
            raise TopicscopeError(f"The query failed. {_with_own_lines(error)}") from None


def _with_own_lines(error: Exception) -> str:
    """A message whose line numbers count from the user's query, as those of its parser do."""
    found = re.fullmatch(r"(.*\n\nLINE )(\d+)(:.*)", str(error), re.DOTALL)
    if not found or isinstance(error, duckdb.ParserException):
        return str(error)
    return f"{found[1]}{int(found[2]) - WRAPPER_LINES:{len(found[2])}}{found[3]}"


def _lock_down(connection: DuckDBPyConnection, limits: Limits) -> None:
    connection.execute(f"""
        set threads = {min(os.cpu_count() or 1, 4)};
        set memory_limit = '{limits.memory_bytes // 2} bytes';
        set temp_directory = '';
        set python_enable_replacements = false;
        set autoload_known_extensions = false;
        set enable_external_access = false;
        set lock_configuration = true;
    """)
    # Not max_execution_time, which one long call of a function outlasts.
    timer = threading.Timer(limits.seconds, os._exit, [TIMED_OUT])
    timer.daemon = True
    timer.start()
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(ValueError):  # A lower limit is set already, or macOS takes none.
            resource.setrlimit(resource.RLIMIT_DATA, (limits.memory_bytes, limits.memory_bytes))


def _first_rows(relation: DuckDBPyRelation, limits: Limits) -> Answer:
    columns = ", ".join(
        f"#{place}" if _is_plain(kind) else f"#{place}::{_stand_in(kind)}"
        for place, kind in enumerate(relation.types, 1)
    )
    table = relation.limit(limits.rows + 1).project(columns).to_arrow_table()
    kept = min(len(table), limits.rows)
    while kept and table.slice(0, kept).nbytes > limits.result_bytes:
        kept = kept * 3 // 4
    return Answer(table.slice(0, kept).rename_columns(_unique(relation.columns)), kept < len(table))


def _is_plain(kind: DuckDBPyType) -> bool:
    return (kind.child.id if kind.id == "list" else kind.id) in PLAIN_TYPES


def _stand_in(kind: DuckDBPyType) -> str:
    """The type to send in place of `kind`. Sums are HUGEINT, and should sort as numbers."""
    return "decimal(38, 0)" if kind.id == "hugeint" else "varchar"


def _unique(names: list[str]) -> list[str]:
    unique: dict[str, None] = {}
    for name in names:
        candidates = chain([name], (f"{name}_{number}" for number in count(1)))
        unique[next(candidate for candidate in candidates if candidate not in unique)] = None
    return list(unique)


if __name__ == "__main__":
    _serve_request()
