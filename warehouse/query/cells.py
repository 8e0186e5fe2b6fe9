"""Rows as CSV or JSON text, in which text stays text."""

import csv
import json
import logging
import math
import re
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from types import SimpleNamespace
from typing import Any

import pyarrow as pa

log = logging.getLogger("topicscope")

BATCH_ROWS = 10_000
# Apostrophes before a formula get one more too, so that no two texts are written alike.
FORMULA = re.compile(r"'*+(?![-+](\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?\Z)([\t\r]|\s*[-+=@])")


def as_csv(
    names: list[str], batches: Iterable[pa.Table], escape: Callable[[str], str] = str
) -> Iterator[str]:
    """A header and the rows, in pieces. `escape` is applied to all text.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    guarded = 0

    def cell(value: Any) -> Any:
        nonlocal guarded
        if isinstance(value, str):
            text = escape(value)
            if FORMULA.match(text):
                guarded += 1
                return f"'{text}"
            return text
        if isinstance(value, list | dict):
            return escape(json.dumps(jsonable(value), ensure_ascii=False))
        return value

    # Before Python 3.13, csv quotes a carriage return only if its lines end in one.
    writer = csv.writer(SimpleNamespace(write=lambda line: line.removesuffix("\r\n") + "\n"))
    yield writer.writerow(map(cell, names))
    for rows in _rows(batches, cell):
        yield "".join(map(writer.writerow, rows))
    if guarded:
        log.warning(
            "Cells that got a leading apostrophe, so that no spreadsheet runs them as formulas: "
            "%s. --format json and Parquet keep them exact.",
            f"{guarded:,}",
        )


def as_json(names: list[str], batches: Iterable[pa.Table]) -> Iterator[str]:
    """An array with an object a line, in pieces."""
    keys: list[str] = []
    for name in names:  # An object cannot hold two columns of one name.
        while name in keys:
            name += "_1"
        keys.append(name)
    pieces = (
        "".join(",\n " + json.dumps(dict(zip(keys, row, strict=True))) for row in rows)
        for rows in _rows(batches, jsonable)
    )
    yield "[" + next(pieces, "").removeprefix(",\n ")
    yield from pieces
    yield "]\n"


def jsonable(value: Any) -> Any:
    """The value in the types that JSON has. NaN and infinity become None."""
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    if isinstance(value, dict):
        return {key: jsonable(item) for key, item in value.items()}
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    return str(value)


def _rows(
    batches: Iterable[pa.Table], cell: Callable[[Any], Any]
) -> Iterator[Iterator[tuple[Any, ...]]]:
    """The rows of each batch that has any, with `cell` applied to all but integers."""
    for table in batches:
        for batch in filter(len, table.to_batches(BATCH_ROWS)):
            columns = (
                each.to_pylist() if pa.types.is_integer(each.type) else map(cell, each.to_pylist())
                for each in batch.columns
            )
            yield zip(*columns, strict=True)
