"""From whatever the user names as a corpus to one stream of documents."""

import itertools
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from topicscope.ingest.readers import (
    decoding,
    grids,
    json_values,
    limits,
    sheets,
    tables,
    texts,
    wikipedia,
)
from topicscope.ingest.readers.columns import formatted_text
from topicscope.ingest.readers.files import OpenFile, format_suffix, open_file
from topicscope.ingest.readers.frames import is_frame
from topicscope.ingest.readers.locations import Location, locate
from topicscope.ingest.readers.options import ReadOptions
from topicscope.ingest.readers.records import ReadState, Record
from topicscope.ingest.readers.remedies import remedy
from topicscope.warehouse.errors import TopicscopeError

# `record` numbers the lines, rows or pages of all the sources from 0, skipped ones included.
SCHEMA = pa.schema(
    [("record", pa.int64())]
    + [(name, pa.large_string()) for name in ("document_id", "label", "split", "text")]
    + [("kept", pa.list_(pa.large_string()))]
)
BATCH_CHARACTERS = 8_000_000
BATCH_DOCUMENTS = 100_000
FILES_CHECKED_FIRST = 100

TABLE_SUFFIXES = (*grids.DELIMITED_SUFFIXES, *json_values.SUFFIXES, ".parquet")
SPLIT_FILE = re.compile(r"(train|val|valid|validation|dev|test)(?:-\d+-of-\S+?)?(?:\.\w+)+")
PATH_LIKE = re.compile(
    r"(?!https?:)\S*[/\\*]\S*|\S+\.\w{2,9}|.*\.(?:txt|csv|tsv|jsonl?|parquet|xlsx)"
)


@dataclass
class Documents:
    """A stream of tables with SCHEMA and no blank text. `skipped` fills as it is read."""

    batches: Iterator[pa.Table]
    skipped: Counter[str]
    reading: ReadState

    def prepared(self, prepare: Callable[[str], str]) -> "Documents":
        """The same documents with each text rewritten, less those of which nothing is left."""

        def batches() -> Iterator[pa.Table]:
            for batch in self.batches:
                texts = [prepare(text) for text in batch["text"].to_pylist()]
                column = pa.array(map(_encodable, texts), pa.large_string())
                batch = batch.set_column(SCHEMA.names.index("text"), "text", column)
                if not all(texts):
                    self.skipped["empty once cleaned"] += texts.count("")
                    batch = batch.filter([bool(text) for text in texts])
                if len(batch):
                    yield batch

        return Documents(batches(), self.skipped, self.reading)


def open_documents(
    sources: Any, options: ReadOptions, kept_columns: Sequence[str] = ()
) -> Documents:
    """Open files, folders, globs and hf:// paths, or data frames, texts, token lists or records.

    Missing files and columns are refused here, before the long work.
    """
    reading = ReadState(options, kept_columns)
    records = read_records(sources, reading)
    first = list(itertools.islice(records, 1))
    skipped: Counter[str] = Counter()
    batches = _batches(itertools.chain(first, records), skipped, kept_columns)
    return Documents(batches, skipped, reading)


def read_records(sources: Any, reading: ReadState) -> Iterator[Record]:
    """Every line, row or page of the sources, with its values as they have them."""
    if isinstance(sources, str | os.PathLike):
        return _read_files(locate(sources), reading)
    if hasattr(sources, "to_frame"):  # A pandas or Polars Series.
        return read_records(sources.to_frame(reading.options.text_column or "text"), reading)
    if isinstance(sources, Mapping):
        if sources and all(map(is_frame, sources.values())):
            return _read_splits(sources, reading)
        return tables.read_items(tables.unwrap(sources, reading), reading, "The dict", "dict")
    if is_frame(sources):
        return tables.read_frame(sources, reading)
    if isinstance(sources, bytes) or not isinstance(sources, Iterable):
        raise TopicscopeError(
            f"Cannot read documents from {type(sources).__name__}. "
            "Give paths, a data frame, or a list of texts or of token lists."
        )
    items = iter(sources.to_pylist() if hasattr(sources, "to_pylist") else sources)
    first = list(itertools.islice(items, grids.SAMPLE_ROWS))
    items = itertools.chain(first, items)
    if first and all(map(_is_path, first)):
        return _read_files([found for item in items for found in locate(item)], reading)
    if first and all(map(is_frame, first)):
        return itertools.chain.from_iterable(tables.read_frame(item, reading) for item in items)
    return tables.read_items(items, reading, "The list", "list")


def _is_path(item: Any) -> bool:
    """Whether an item of a list names a file, or was plainly meant to, and so is no text."""
    if isinstance(item, os.PathLike):
        return True
    is_short = isinstance(item, str) and len(item) < 1024
    return is_short and (os.path.exists(item) or bool(PATH_LIKE.fullmatch(item)))  # noqa: PTH110


def _read_splits(frames: Mapping[Any, Any], reading: ReadState) -> Iterator[Record]:
    for split, frame in frames.items():
        yield from _in_split(tables.read_frame(frame, reading), split)


def _in_split(records: Iterator[Record], split: Any) -> Iterator[Record]:
    return (record if record.split else record._replace(split=split) for record in records)


def _read_files(locations: list[Location], reading: ReadState) -> Iterator[Record]:
    # A file that two patterns match is read once.
    locations = list({each.path.absolute(): each for each in locations}.values())
    later_tables = (each for each in locations[1:] if format_suffix(each.path) in TABLE_SUFFIXES)
    for location in itertools.islice(later_tables, FILES_CHECKED_FIRST):
        if location.path.is_file():  # A pipe cannot be read twice.
            next(
                _read_file(location, replace(reading, layouts=Counter(), unreadable_files=[])), None
            )
    named = [SPLIT_FILE.fullmatch(each.path.name) for each in locations]
    has_splits = any(name and name[1] == "train" for name in named) and len(locations) > 1
    for location, name in zip(locations, named, strict=True):
        records = _read_file(location, reading)
        is_split = has_splits and reading.options.split_column is None
        yield from _in_split(records, name[1]) if name and is_split else records


def _read_file(location: Location, reading: ReadState) -> Iterator[Record]:
    with open_file(location.path, reading.options.encoding) as file:
        if file.head.startswith(b"PAR1") or file.suffix == ".parquet":
            yield from tables.read_parquet(file, reading)
        elif grids.is_workbook(file):
            yield from sheets.read_workbook(file, reading)
        elif location.folder and not file.is_text:
            reading.unreadable_files.append(str(file.path))
        else:
            yield from _read_text_format(file, reading, location.folder)


def _read_text_format(file: OpenFile, reading: ReadState, folder: Path | None) -> Iterator[Record]:
    match reading.options.format or _evident_format(file, reading.options, folder):
        case "octis":
            return texts.read_octis(file, reading)
        case "dump":
            return wikipedia.read_dump(file, reading)
        case "extracted":
            return wikipedia.read_extracted(file, reading)
        case "json":
            return tables.read_json(file, reading)
        case "csv":
            return sheets.read_csv(file, reading)
    return texts.read_text(file, reading, folder)


def _evident_format(file: OpenFile, options: ReadOptions, folder: Path | None) -> str:
    opening = file.opening[:4096]
    if texts.is_octis(file):
        return "octis"
    if file.suffix in (*grids.DELIMITED_SUFFIXES, *grids.WORKBOOK_SUFFIXES):
        return "csv"
    if file.suffix in json_values.SUFFIXES or re.match(r'(?:\[\s*)?\{\s*"[^"]*"\s*:', opening):
        return "json"
    if opening.startswith("<") and "<mediawiki" in opening:
        return "dump"
    if opening.startswith("<doc id="):
        return "extracted"
    if file.suffix in (".xml", ".html", ".htm"):
        raise TopicscopeError(
            f"{file.path} is markup, but no Wikipedia dump. Extract its text first"
            + remedy(", or read it as it is with --format text.", ".")
        )
    if options.text_column or options.delimiter:
        return "csv"
    return "csv" if not options.text_unit and _is_table(opening, folder) else "text"


def _is_table(opening: str, folder: Path | None) -> bool:
    """Whether text has a column called text or, as a file of its own, tabs inside every line."""
    first, *others = filter(None, (opening or " ").split("\n"))
    names = [grids.column_key(name.strip('"')) for name in re.split(r"[\t;|]|,(?! )", first)]
    tabs = first.strip().count("\t")
    is_tabbed = tabs > 0 and all(line.count("\t") >= tabs for line in others[:-1] or others or [""])
    return (len(names) > 1 and "text" in names) or (is_tabbed and not folder)


def _batches(
    records: Iterator[Record], skipped: Counter[str], kept_columns: Sequence[str]
) -> Iterator[pa.Table]:
    rows: list[tuple[Any, ...]] = []
    size = 0
    for number, record in enumerate(records):
        text = record.text if isinstance(record.text, str) else _as_text(record.text, number)
        if not text or text.isspace():
            skipped[record.skipped_as or "blank"] += 1
            continue
        if len(text) > limits.MAX_DOCUMENT_CHARACTERS:
            raise limits.too_long(f"Record {number:,}")
        if len(record.kept) != len(kept_columns):
            raise TopicscopeError(
                f"Cannot keep the column {kept_columns[0]!r}: the source of record {number:,} has "
                "no columns. If it is a table, say so with --format csv or --format json."
            )
        kept = [_encodable(cell_text(value)) for value in record.kept] if kept_columns else None
        rows.append(
            (number, cell_text(record[1]), cell_text(record[2]), cell_text(record[3]), text, kept)
        )
        size += len(text)
        if size > BATCH_CHARACTERS or len(rows) == BATCH_DOCUMENTS:
            yield _table(rows)
            rows, size = [], 0
    if rows:
        yield _table(rows)


def _as_text(value: Any, number: int) -> str | None:
    if isinstance(value, bytes):
        return "".join(decoding.decode([value], f"Record {number:,}", None))
    if not isinstance(value, Iterable):
        return cell_text(value)
    if (text := formatted_text(value)) is not None:
        return text
    tokens = list(value)
    if isinstance(value, Mapping) or not all(isinstance(token, str) for token in tokens):
        raise TopicscopeError(
            f"Record {number:,} is neither text nor a list of words: {str(value)[:60]}"
        )
    text = " ".join(tokens)
    if len(text.split()) == len(tokens) and all(tokens):
        return text
    return " ".join("_".join(token.split()) for token in tokens)  # A phrase stays one word.


def cell_text(value: Any) -> str | None:
    """An id, label or other value as text, the same from every format: 7.0 and 7 are both "7"."""
    if value is None or (isinstance(value, float) and value != value):
        return None
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).strip() or None


def _table(rows: list[tuple[Any, ...]]) -> pa.Table:
    try:
        return pa.table(list(zip(*rows, strict=True)), schema=SCHEMA)
    except UnicodeEncodeError:  # JSON can hold half of a surrogate pair, and UTF-8 cannot.
        return _table([tuple(map(_encodable, row)) for row in rows])


def _encodable(value: Any) -> Any:
    return value.encode("utf-8", "replace").decode() if isinstance(value, str) else value
