"""Records from sources that name their own columns: Parquet, JSON and data frames."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import pyarrow.parquet as pq

from topicscope.ingest.readers import json_values, limits, wikipedia
from topicscope.ingest.readers.columns import (
    PROSE_WORDS,
    TEXT_NAMES,
    Columns,
    header_test,
    to_record,
)
from topicscope.ingest.readers.files import OpenFile
from topicscope.ingest.readers.frames import batch_rows, frame_rows, records_to_rows
from topicscope.ingest.readers.grids import SAMPLE_ROWS, column_key
from topicscope.ingest.readers.records import ReadState, Record
from topicscope.warehouse.errors import TopicscopeError

PARQUET_BATCH_ROWS = 256


def read_parquet(file: OpenFile, reading: ReadState) -> Iterator[Record]:
    parquet = pq.ParquetFile(file.random_access(), buffer_size=1 << 20, pre_buffer=False)
    names = parquet.schema_arrow.names
    first = itertools.islice(parquet.iter_batches(32), 1)
    sample = [row for batch in first for row in batch_rows(batch)]
    columns = Columns(names, sample, reading, str(file.path))
    reading.layouts[f"Parquet, {columns.describe()}"] += 1
    wanted = [None if place is None else names[place] for place in columns.places]
    for batch in parquet.iter_batches(PARQUET_BATCH_ROWS, columns=[*{*wanted} - {None}]):
        values = [batch[name].to_pylist() if name else [None] * len(batch) for name in wanted]
        yield from map(to_record, *values)


def read_frame(frame: Any, reading: ReadState) -> Iterator[Record]:
    names, rows = frame_rows(frame)
    sample = list(itertools.islice(rows, SAMPLE_ROWS))
    columns = Columns(names, sample, reading, "the data frame")
    has_index = hasattr(frame, "itertuples") and len(names) > len(frame.columns)
    if has_index and columns.others[0] is None and reading.options.id_column is None:
        columns.others[0] = 0
    reading.layouts[f"data frame, {columns.describe()}"] += 1
    return map(columns.record, itertools.chain(sample, rows))


def read_json(file: OpenFile, reading: ReadState) -> Iterator[Record]:
    values = map(wikipedia.unescape_extracted, json_values.read_values(file))
    first = list(itertools.islice(values, 2))
    is_one_object = len(first) == 1 and file.opening.startswith("{")
    items = unwrap(first[0], reading) if is_one_object else itertools.chain(first, values)
    return read_items(items, reading, str(file.path), "JSON")


def read_items(
    items: Iterable[Any], reading: ReadState, source: str, kind: str
) -> Iterator[Record]:
    """Records from items that are all mappings, all texts, or all lists of tokens."""
    items = iter(items)
    first = list(itertools.islice(items, SAMPLE_ROWS))
    items = itertools.chain(first, items)
    if not any(isinstance(item, Mapping) for item in first):
        lists = [i for i in first if hasattr(i, "__len__") and not isinstance(i, str | bytes)]
        if len(set(map(len, lists))) == 1 and any(map(_is_prose, zip(*lists, strict=True))):
            raise TopicscopeError(
                f"{source} seems to hold rows, not lists of words. Name their fields: give dicts, "
                "such as {'text': ..., 'label': ...}, or a data frame."
            )
        reading.is_tokenized |= bool(lists)
        reading.layouts[f"{kind} of {'token lists' if reading.is_tokenized else 'texts'}"] += 1
        yield from map(Record, items)
        return
    names, *sample = records_to_rows([_flat(item, source) for item in first])
    # Keys are matched record by record, so they may differ in case, or first appear late.
    options = reading.options
    given = (options.text_column, options.id_column, options.label_column, options.split_column)
    columns = Columns(names, sample, reading, source)
    reading.layouts[f"{kind}, {columns.describe()}"] += 1
    late = ("text", None, "label", "split", *map(column_key, reading.kept_columns))
    keys = [
        names[place] if place is not None else None if name else usual
        for place, name, usual in itertools.zip_longest(columns.places, given, late)
    ]
    for item in items:
        flat = _flat(item, source)
        yield to_record(*[None if key is None else flat.get(key) for key in keys])


def unwrap(whole: Mapping[Any, Any], reading: ReadState) -> Iterable[Any]:
    """The records in one object: a list inside it, its columns, its values by id, or itself."""
    wanted = reading.options.text_column
    is_name = header_test(reading) if wanted else TEXT_NAMES.__contains__
    values = list(whole.values())
    if isinstance(whole.get("columns"), list) and isinstance(whole.get("data"), list):
        return (dict(zip(whole["columns"], row, strict=False)) for row in whole["data"])
    tables = {key: value for key, value in whole.items() if _holds_records(value)}
    texts = [key for key, value in _flat(whole, "JSON").items() if isinstance(value, str)]
    # Beside a list, a `message` or a `comment` is about the file, and no document.
    lists = [value for value in values if isinstance(value, list)]
    has_items = bool(tables) or any(_is_prose(value) for value in lists)
    if column_key(wanted or "text") in texts or (any(map(is_name, texts)) and not has_items):
        return [whole]
    if "schema" in whole or len(tables) == 1:
        return whole.get("data") or max(tables.values(), key=len, default=[])
    if tables:  # Such as train and test.
        return ({"split": key, **record} for key in tables for record in tables[key] if record)
    has_name = any(is_name(column_key(key)) for key in whole)
    if all(isinstance(value, list) for value in values) and (has_name or len(values) == 1):
        return (dict(zip(whole, row, strict=True)) for row in itertools.zip_longest(*values))
    if all(isinstance(value, Mapping) for value in values):
        if has_name:  # Columns, as pandas writes them unless told otherwise.
            ids = {key: None for column in values for key in column}
            return ({"index": i, **{name: whole[name].get(i) for name in whole}} for i in ids)
        return ({"index": key, **record} for key, record in whole.items())
    if len(lists) == 1:
        return lists[0]
    if len({type(value) for value in values if value is not None}) > 1:
        raise TopicscopeError(
            f"Cannot tell which of {', '.join(map(str, list(whole)[:12]))} holds the documents. "
            "Save them as one list of records or of texts."
        )
    return ({"id": key, wanted or "text": text} for key, text in whole.items())


def _is_prose(cells: Sequence[Any]) -> bool:
    long = sum(isinstance(cell, str) and len(cell.split()) >= PROSE_WORDS for cell in cells)
    return long > len(cells) / 2


def _holds_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], Mapping)


def _flat(item: Any, source: str, prefix: str = "", depth: int = 0) -> dict[str, Any]:
    """A record's values by column key. Nested keys are joined with dots, as in `meta.title`."""
    if depth > limits.MAX_NESTING:
        raise limits.too_deep(source)
    if item is not None and not isinstance(item, Mapping):
        raise TopicscopeError(f"{source} has {str(item)[:40]!r} among its records.")
    flat = {}
    for key, value in (item or {}).items():
        if isinstance(value, dict):
            flat.update(_flat(value, source, f"{prefix}{column_key(key)}.", depth + 1))
        else:
            flat[prefix + column_key(key)] = value
    return flat
