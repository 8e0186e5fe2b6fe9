"""Writing some or all of a warehouse to a folder: as Parquet files, or as a smaller warehouse."""

import hashlib
import json
import logging
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection

from topicscope import sql
from topicscope.warehouse import locks
from topicscope.warehouse.database import Database, fetch_value
from topicscope.warehouse.errors import TopicscopeError, first_line, require_choice
from topicscope.warehouse.maintenance import excerpts
from topicscope.warehouse.maintenance.contents import TABLES
from topicscope.warehouse.maintenance.disclosure import Filters, decide, text_held
from topicscope.warehouse.maintenance.selection import attached, literal, quoted
from topicscope.warehouse.rows import Row

summary = logging.getLogger("topicscope.summary")

FORMATS = ("parquet", "duckdb")
MANIFEST = "manifest.json"
WAREHOUSE_FILE = "topicscope.duckdb"
MAX_ROWS_UNASKED = 20_000_000
# Asking for one of these by name asks for every word.
VOCABULARY_RELATIONS = {"word_counts", "word_pairs", "word_tokens", "pool_words"}
# Types that pandas or Polars would read as bytes or as Python objects.
PLAINER_TYPES = {"JSON": "varchar", "HUGEINT": "bigint", "DECIMAL": "double"}

Files = dict[str, dict[str, Any]]  # What the manifest says of each file.


@dataclass(frozen=True)
class ExportOptions:
    format: str = "parquet"
    relations: Sequence[str] = ()
    full: bool = False
    overwrite: bool = False

    def __post_init__(self) -> None:
        require_choice("format", self.format, FORMATS)
        if self.relations and self.format != "parquet":
            raise TopicscopeError("A warehouse needs all its relations. Leave out --relation.")


def export(database: Database, folder: Path, filters: Filters, options: ExportOptions) -> list[Row]:
    """Write the files and their manifest. Returns the name, rows and bytes of each."""
    is_parquet = options.format == "parquet"
    database.require_file()
    with _draft(folder) as draft, database.read() as connection:
        relations = _relations(connection, options.relations)
        files = [f"{name}.parquet" for name in relations] if is_parquet else [WAREHOUSE_FILE]
        _check_target(folder, files, options.overwrite, database.path)
        is_asked = options.full or bool(options.relations)
        all_words = options.full or not VOCABULARY_RELATIONS.isdisjoint(options.relations)
        allowed = decide(
            connection, filters, all_words=all_words, all_pairs=is_parquet or options.full
        )
        with excerpts.showing(connection, allowed):
            held = text_held(connection, allowed)
            if is_parquet:
                rows = _write_parquet(connection, relations, draft, is_asked)
            else:
                rows = _write_warehouse(connection, draft)
            left_out = [file.removesuffix(".parquet") for file in files if file not in rows]
            manifest = _manifest(connection, filters, options, rows, left_out, held)
            (draft / MANIFEST).write_text(manifest, encoding="utf-8")
            sizes = {name: (draft / name).stat().st_size for name in (*rows, MANIFEST)}
            _publish(draft, folder, list(sizes), left_out)
    if left_out:
        summary.warning(
            "Left out %s: over %s rows to write or compare. Ask with --relation or --full, or "
            "choose fewer runs with --run.",
            ", ".join(left_out),
            f"{MAX_ROWS_UNASKED:,}",
        )
    holds = "holds at most" if options.relations else "holds"
    for corpus, parts in held.items():
        summary.info("Of corpus %s, the export %s: %s.", corpus, holds, "; ".join(parts))
    if not held:
        summary.info("The export holds no text of your corpora.")
    return [
        {"file": str(folder / name), "rows": rows.get(name, {}).get("rows"), "bytes": size}
        for name, size in sizes.items()
    ]


def _relations(connection: DuckDBPyConnection, wanted: Sequence[str]) -> list[str]:
    views = connection.execute("select distinct view_name from duckdb_views() where not internal")
    public = sorted(name for (name,) in views.fetchall() if name in sql.definitions())
    for name in wanted:
        require_choice("relation", name, public)
    return list(dict.fromkeys(wanted)) or public


def _check_target(folder: Path, files: list[str], overwrite: bool, warehouse: Path) -> None:
    # Checked first, since opening and closing the file again would drop this process's lock on it.
    if (folder / WAREHOUSE_FILE).resolve() == warehouse and (
        WAREHOUSE_FILE in files or WAREHOUSE_FILE in _listed_files(folder)
    ):
        raise TopicscopeError(f"{folder} holds the warehouse itself. Name another folder.")
    is_taken = WAREHOUSE_FILE in files and (folder / WAREHOUSE_FILE).exists()
    if is_taken and WAREHOUSE_FILE not in _earlier_files(folder):
        raise TopicscopeError(
            f"{folder / WAREHOUSE_FILE} is a warehouse with work of its own, not an untouched "
            "export, so it is never replaced. Name another folder."
        )
    taken = [name for name in (MANIFEST, *files) if (folder / name).exists()]
    if taken and not overwrite:
        raise TopicscopeError(
            f"{folder / taken[0]} exists. Name another folder, or give --overwrite."
        )


def _listed_files(folder: Path) -> Files:
    with suppress(OSError, ValueError, LookupError, TypeError):
        return dict(json.loads((folder / MANIFEST).read_text(encoding="utf-8"))["files"])
    return {}


def _earlier_files(folder: Path) -> list[str]:
    """What an earlier export wrote here, less a warehouse that has been worked in since."""
    listed = _listed_files(folder)
    ours = [f"{name}.parquet" for name in sql.definitions()]
    if listed.get(WAREHOUSE_FILE) and listed[WAREHOUSE_FILE] == _checksum(folder / WAREHOUSE_FILE):
        ours.append(WAREHOUSE_FILE)
    return [name for name in ours if name in listed]


def _checksum(warehouse: Path) -> dict[str, Any]:
    """The file's hash, or nothing if it is missing or has commits that wait in its log."""
    if not warehouse.is_file() or Path(f"{warehouse}.wal").exists():
        return {}
    with warehouse.open("rb") as file:
        return {"sha256": hashlib.file_digest(file, "sha256").hexdigest()}


@contextmanager
def _draft(folder: Path) -> Iterator[Path]:
    """Lock the folder, and yield a hidden one in it for files until all of them are whole."""
    if folder.exists() and not folder.is_dir():
        raise TopicscopeError(f"{folder} is a file. Name a folder to export to.")
    is_new = not folder.exists()
    draft = folder / ".unfinished-export"
    lock_file = folder / ".unfinished-export.lock"
    with locks.exclusive(lock_file, str(folder)):
        try:
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            yield draft
        except (OSError, duckdb.Error) as error:
            raise TopicscopeError(f"Could not export to {folder}: {first_line(error)}") from error
        finally:
            shutil.rmtree(draft, ignore_errors=True)
            with suppress(OSError):
                lock_file.unlink()
                if is_new:
                    folder.rmdir()  # It goes only if it is empty.


def _publish(draft: Path, folder: Path, files: list[str], left_out: list[str]) -> None:
    """Delete an earlier export's files, then move these in, with the manifest last."""
    stale = [*_earlier_files(folder), MANIFEST, *(f"{name}.parquet" for name in left_out)]
    for name in stale + ([f"{WAREHOUSE_FILE}.wal"] if WAREHOUSE_FILE in files else []):
        (folder / name).unlink(missing_ok=True)
    for name in files:
        (draft / name).replace(folder / name)


def _write_parquet(
    connection: DuckDBPyConnection, relations: list[str], draft: Path, is_asked: bool
) -> Files:
    rows: Files = {}
    estimates = {} if is_asked else dict(connection.execute(sql.query("export_sizes")).fetchall())
    for name in relations:
        if not is_asked and _is_huge(connection, name, estimates.get(name)):
            continue
        described = connection.execute(f"describe {name}").fetchall()
        columns = ", ".join(_plain_column(column, kind) for column, kind, *_ in described)
        target = literal(draft.absolute() / f"{name}.parquet")
        count = fetch_value(
            connection,
            f"copy (select {columns} from {name}) to {target} (format parquet, compression zstd)",
        )
        rows[f"{name}.parquet"] = {"rows": count}
    return rows


def _plain_column(name: str, kind: str) -> str:
    plainer = PLAINER_TYPES.get(kind.partition("(")[0])
    return f"{quoted(name)}::{plainer} as {quoted(name)}" if plainer else quoted(name)


def _is_huge(connection: DuckDBPyConnection, relation: str, rows: int | None) -> bool:
    """Whether it is too large to write unasked. `rows` is an estimate, where counting is slow."""
    if rows is None:
        first = f"select 1 from {relation} limit {MAX_ROWS_UNASKED + 1}"
        rows = fetch_value(connection, f"select count(*) from ({first})")
    return rows > MAX_ROWS_UNASKED


def _write_warehouse(connection: DuckDBPyConnection, draft: Path) -> Files:
    copy = Database(draft / WAREHOUSE_FILE)
    copy.create()
    with attached(connection, copy.path) as alias:
        for table in sorted(TABLES.keys() - {"format"}):
            connection.execute(f"insert into {alias}.stored.{table} by name from stored.{table}")
        connection.execute(f"checkpoint {alias}")
    return {WAREHOUSE_FILE: _checksum(copy.path)}


def _manifest(
    connection: DuckDBPyConnection,
    filters: Filters,
    options: ExportOptions,
    files: Files,
    left_out: list[str],
    held: dict[str, list[str]],
) -> str:
    def described(relation: str, order: str) -> list[dict[str, Any]]:
        query = f"select to_json(described) from {relation} as described order by {order}"
        return [json.loads(text) for (text,) in connection.execute(query).fetchall()]

    manifest = {
        "topicscope": version("topicscope"),
        "exported_at": datetime.now(UTC).isoformat(timespec="seconds"),
        "format": options.format,
        "filters": vars(filters),
        "files": files,
        "left_out": left_out,
        "text": held,
        "runs": described("runs", "created_at, run"),
        "models": described("models", "model"),
        "corpora": described(
            "(select corpora.*, own.fingerprint from corpora "
            "inner join stored.corpora as own using (corpus))",
            "corpus",
        ),
    }
    return json.dumps(manifest, indent=2, ensure_ascii=False) + "\n"
