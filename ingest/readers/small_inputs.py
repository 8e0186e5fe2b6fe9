"""Texts and small tables that a command reads beside its main work, with no flags for reading."""

import itertools
from collections.abc import Sequence
from typing import Any

from topicscope.ingest.readers.options import ReadOptions
from topicscope.ingest.readers.records import ReadState
from topicscope.ingest.readers.remedies import without_flags
from topicscope.ingest.readers.sources import cell_text, open_documents, read_records
from topicscope.warehouse.errors import TopicscopeError

MAX_ROWS = 100_000


@without_flags()
def read_texts(source: Any) -> list[str]:
    """The first batch of documents, which is megabytes of text."""
    first = next(open_documents(source, ReadOptions()).batches, None)
    return [] if first is None else first["text"].to_pylist()


@without_flags()
def read_columns(
    source: Any, required: Sequence[str], optional: Sequence[str] = ()
) -> list[dict[str, str | None]]:
    """The rows of a table, each cell as it was typed. An empty or absent optional one is None."""
    names = [*required, *optional]
    options = ReadOptions(text_column=names[0], id_column="none")
    reading = ReadState(options, names, optional_columns=optional, keeps_spaces=True)
    rows = []
    for record in itertools.islice(read_records(source, reading), MAX_ROWS + 1):
        if len(record.kept) != len(names):
            raise TopicscopeError(f"Give a table with the columns {', '.join(required)}.")
        cells = [cell or None if isinstance(cell, str) else cell_text(cell) for cell in record.kept]
        if any(cell and cell.strip() for cell in cells):
            rows.append(dict(zip(names, cells, strict=True)))
            if None in cells[: len(required)]:
                raise TopicscopeError(f"Row {len(rows):,} has no {names[cells.index(None)]!r}.")
    if not 0 < len(rows) <= MAX_ROWS:
        raise TopicscopeError(f"The table must have between 1 and {MAX_ROWS:,} rows.")
    return rows
