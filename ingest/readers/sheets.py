"""Records from CSV files and spreadsheets, in which the header has to be told from the data."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

from topicscope.ingest.readers import grids
from topicscope.ingest.readers.columns import Columns, header_test
from topicscope.ingest.readers.dates import is_date
from topicscope.ingest.readers.files import OpenFile
from topicscope.ingest.readers.grids import SAMPLE_ROWS, Row, column_key, filled
from topicscope.ingest.readers.records import ReadState, Record
from topicscope.ingest.readers.remedies import remedy
from topicscope.warehouse.errors import TopicscopeError, unknown

NUMBER = re.compile(r"[-+]?\d[\d.,]*")
MISSING = {"", "na", "n/a", "nan", "none", "null", "unknown", "?"}
# Below the column names there may be this many rows of questions, units or codes.
MAX_SUBHEADERS = 3
TYPED_ROWS = 20


def read_csv(file: OpenFile, reading: ReadState) -> Iterator[Record]:
    rows = grids.read_delimited(
        file, header_test(reading), reading.options.delimiter, reading.keeps_spaces
    )
    return _read_grid(rows, reading, str(file.path), "CSV")


def read_workbook(file: OpenFile, reading: ReadState) -> Iterator[Record]:
    sheets = grids.read_sheets(file)
    wanted = reading.options.sheet
    if wanted is not None:
        names = [name for name in sheets if column_key(name) == column_key(wanted)]
        if not names:
            raise unknown(f"sheet of {file.path}:", wanted, sheets)
    else:
        is_name = header_test(reading)
        names = [name for name in sheets if grids.find_header(sheets[name], is_name) is not None]
        names = names or list(sheets)
    if len(names) > 1:
        advice = remedy("Name one with --sheet", "Keep only one")
        raise TopicscopeError(f"{file.path} has several sheets. {advice}: {', '.join(names)}.")
    for name in names:
        yield from _read_grid(iter(sheets[name]), reading, str(file.path), f"sheet {name!r}")


def _read_grid(rows: Iterator[Row], reading: ReadState, source: str, kind: str) -> Iterator[Record]:
    sample = list(itertools.islice(rows, SAMPLE_ROWS))
    if not any(map(filled, sample)):
        return
    found = grids.find_header(sample, header_test(reading))
    start = grids.first_full_row(sample) if found is None else found
    names: Sequence[Any] = sample[start]
    is_named = not str(reading.options.text_column or 0).isdecimal()
    if reading.options.header is False:
        names, start = [str(n + 1) for n in range(max(map(len, sample)))], -1
    elif found is None and reading.options.header is None and not is_named:
        _require_plain_header(names, sample[start + 1 :], source)
    body = sample[start + 1 :]
    subheaders = _count_subheaders(names, body) if start >= 0 else 0
    columns = Columns(names, body[subheaders:], reading, source)
    title = ", below a title" if any(map(filled, sample[: max(start, 0)])) else ""
    reading.layouts[f"{kind}{title}, {columns.describe()}"] += 1
    yield from (Record(None, skipped_as="header") for row in body[:subheaders] if row)
    header = list(names)
    for number, row in enumerate(itertools.chain(body[subheaders:], rows), start + subheaders + 2):
        if len(row) > len(names) and filled(row[len(names) :]):
            raise TopicscopeError(
                f"{source}, row {number:,}, has {len(row)} cells under {len(names)} column names. "
                "Quote the cells that hold the delimiter"
                + remedy(", or name the right one with --delimiter.", ".")
            )
        if row and (row != header or len(row) == 1):  # Files that were joined repeat the header.
            yield columns.record(row)


def _require_plain_header(row: Row, body: Sequence[Row], source: str) -> None:
    """Refuse a first row with no known name, unless its words are short or stand above dates."""
    cells = [str(cell).strip() for cell in row if cell is not None]
    is_from_pandas = cells in (["0"], ["", "0"])
    has_number = any(map(NUMBER.fullmatch, cells)) and not is_from_pandas
    is_short = max(len(cell.split()) for cell in cells) <= (1 if filled(row) == 1 else 3)
    if has_number or any(map(is_date, cells)) or not (is_short or _is_above_values(row, body)):
        raise TopicscopeError(
            f"Cannot tell whether {source} starts with column names or with a document: "
            f"{', '.join(cells)[:60]!r}. "
            + remedy("Say which with --header or --no-header.", "Head its column of text `text`.")
        )


def _is_above_values(row: Row, body: Sequence[Row]) -> bool:
    """Whether the row has words in all the columns of dates and numbers, of which there is one."""
    typed = _typed_columns(body)
    return bool(typed) and all(_has_words(row, place) for place in typed)


def _count_subheaders(names: Row, body: Sequence[Row]) -> int:
    """How many of the first rows are more of the header: they have no date where all others do.

    One odd cell could be a document's, so it must repeat its column's name, or have company.
    """
    places = [place for place, row in enumerate(body[:TYPED_ROWS]) if filled(row)]
    for last in range(min(MAX_SUBHEADERS, len(places) - 1), 0, -1):
        rest = body[places[last] :]
        typed = _typed_columns(rest)
        above = [body[place] for place in places[:last]]
        if not typed or not all(_has_words(row, place) for row in above for place in typed):
            continue
        named = [
            _letters(names[i]) in _letters(row[i]) for row in above for i in typed if names[i:]
        ]
        if any(map(is_date, rest[0])) and (len(typed) > 1 or all(named)):
            return places[last]
    return 0


def _typed_columns(rows: Sequence[Row]) -> list[int]:
    """The places of the columns that hold only dates, numbers or truth values."""
    columns = itertools.zip_longest(*rows[:TYPED_ROWS])
    cells = ([cell for cell in column if column_key(cell) not in MISSING] for column in columns)
    return [place for place, each in enumerate(cells) if each and all(map(_is_value, each))]


def _is_value(cell: Any) -> bool:
    text = str(cell).strip().lower()
    return text in ("true", "false") or bool(NUMBER.fullmatch(text)) or is_date(cell)


def _has_words(row: Row, place: int) -> bool:
    return place < len(row) and column_key(row[place]) not in MISSING and not _is_value(row[place])


def _letters(cell: Any) -> str:
    return column_key(cell).replace("_", "")
