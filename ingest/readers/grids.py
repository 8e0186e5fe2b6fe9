"""Rows of cells from CSV, TSV and spreadsheets, and where among them the header is."""

import csv
import itertools
import re
import unicodedata
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any

from topicscope.ingest.readers import limits
from topicscope.ingest.readers.files import OpenFile
from topicscope.warehouse.errors import TopicscopeError, first_line

DELIMITED_SUFFIXES = (".csv", ".tsv", ".tab", ".psv")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
DELIMITERS = "\t;|,"  # Commas lose a tie, since they also stand inside cells, as in 0,25.
ONE_COLUMN = "\0"  # A delimiter that no line holds.
FENCE = re.compile(r"```\w*")  # Left around a table that was copied from a chat or a README.
SAMPLE_ROWS = 200
MAX_TITLE_ROWS = 30
MAX_NAME_LENGTH = 1_000

Row = Sequence[Any]
IsName = Callable[[str], bool]  # Whether a column key is one that the header should have.


def column_key(name: Any) -> str:
    """What a column is matched by: `Review Text ` and `review_text` are one name."""
    return _folded("" if name is None else str(name)[:MAX_NAME_LENGTH])


@lru_cache(maxsize=4096)  # JSON names its columns anew in every record.
def _folded(name: str) -> str:
    folded = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\s_\-\u200b\ufeff]+", "_", folded).strip("_")


def filled(row: Row) -> int:
    return sum(1 for cell in row if cell is not None and str(cell).strip())


def find_header(rows: Sequence[Row], is_name: IsName) -> int | None:
    """The index of the row that has a wanted name, below nothing but a title block."""
    found = None
    widest_above = 0
    for index, row in enumerate(rows[:MAX_TITLE_ROWS]):
        width = _width(row)
        keys = [key for key in map(column_key, row) if key]
        # No wider than what is above, a row may be data that happens to say `comment`.
        is_sure = "text" in keys or not is_name("text") or (width > 1 and all(map(is_name, keys)))
        is_set_apart = widest_above == 1 or (index > 0 and not filled(rows[index - 1]))
        is_near_top = sum(map(bool, map(filled, rows[:index]))) <= 3
        is_clear_of_title = widest_above < width or (is_sure and is_set_apart and is_near_top)
        # A title can be a wanted name too, but then a wider table follows.
        is_better = found is None or (widest_above == 1 < width and _is_regular(rows[index:]))
        is_numbered = index > 0 and bool(keys) and keys[0].isdecimal()
        if is_clear_of_title and is_better and not is_numbered and any(map(is_name, keys)):
            found = index
        widest_above = max(widest_above, width)
    return found


def _width(row: Row) -> int:
    """Its filled cells, and the blank ones before them: pandas and R give their index no name."""
    places = [place for place, cell in enumerate(row) if filled([cell])]
    return len(places) + (places[0] if len(places) > 1 else 0)


def first_full_row(rows: Sequence[Row]) -> int:
    """Where the table starts, going by its shape: titles fill one cell, or under half."""
    widths = [filled(row) for row in rows]
    usual = max(Counter(filter(None, widths)).items(), key=lambda item: item[::-1], default=[0])[0]
    needed = max(min(usual, 2), (usual + 1) // 2)
    return next((index for index, width in enumerate(widths) if width >= needed), 0)


def read_delimited(
    file: OpenFile, is_name: IsName, delimiter: str | None, keeps_spaces: bool
) -> Iterator[Row]:
    """The rows of a CSV or TSV file. An empty line has no cells."""
    lines = file.lines()
    if FENCE.match(file.opening):
        lines = itertools.filterfalse(FENCE.fullmatch, lines)
    sample = list(itertools.islice(lines, SAMPLE_ROWS))
    if sample and (declared := re.fullmatch('"?sep=(.)"?', sample[0])):  # Excel's convention.
        delimiter, sample[0] = delimiter or declared[1], ""
    delimiter = delimiter or _header_delimiter(sample, is_name)
    # Spaces between the column names show that those between cells are only layout.
    skips_spaces = not keeps_spaces or f"{delimiter} " in "".join(sample[:1])
    return _rows(itertools.chain(sample, lines), delimiter, str(file.path), skips_spaces)


def split_cells(lines: Sequence[str], name: str) -> list[Row]:
    """Rows of any width."""
    return list(_rows(lines, _commonest_delimiter(lines[:SAMPLE_ROWS]), name, True))


def read_sheets(file: OpenFile) -> dict[str, list[Row]]:
    """The rows of each visible sheet that has any."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        workbook = CalamineWorkbook.from_filelike(file.random_access())
        sheets: dict[str, list[Any]] = {
            sheet.name: workbook.get_sheet_by_name(sheet.name).to_python()
            for sheet in workbook.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
        }
    except CalamineError as error:
        raise TopicscopeError(
            f"{file.path} is no spreadsheet that can be read: {first_line(error)}"
        ) from error
    return {name: rows for name, rows in sheets.items() if rows}


def is_workbook(file: OpenFile) -> bool:
    """Whether the content is a spreadsheet. Many an .xls file is really text."""
    is_archive = file.head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))
    return is_archive and (file.suffix in (*WORKBOOK_SUFFIXES, "") or b"xl/" in file.head)


def _commonest_delimiter(lines: Sequence[str]) -> str:
    """The one that is on the most lines, outside quotes."""
    bare = re.sub('"[^"]*"', "", "\n".join(lines)).split("\n")
    return max(DELIMITERS, key=lambda each: sum(each in line for line in bare))


def _header_delimiter(lines: Sequence[str], is_name: IsName) -> str:
    """The delimiter between the column names. Under a single name, a comma is part of the text."""
    bare = re.sub(r'"[^"]*"', lambda cell: re.sub(r"\W", " ", cell[0]), "\n".join(lines)).split(
        "\n"
    )
    commonest = _commonest_delimiter(lines)
    # A title full of commas may outvote the delimiter, but then no names are found with them.
    for delimiter in (commonest, *DELIMITERS):
        rows = [line.split(delimiter) for line in bare]
        if (header := find_header(rows, is_name)) is not None and len(rows[header]) > 1:
            return delimiter
    rows = [line.split(commonest) for line in bare]
    is_table = find_header(rows, is_name) is None and len(rows[first_full_row(rows)]) > 1
    return commonest if is_table else ONE_COLUMN


def _is_regular(rows: Sequence[Row]) -> bool:
    """Whether most rows are as wide as the first."""
    widths = [len(row) for row in rows if filled(row)]
    return bool(widths) and widths.count(widths[0]) > len(widths) / 2


def _are_rows(lines: list[str]) -> bool:
    tabs = {line.count("\t") for line in lines}
    return len(tabs) == 1 and tabs != {0}


def _rows(lines: Iterable[str], delimiter: str, name: str, skips_spaces: bool) -> Iterator[Row]:
    """Parse strict CSV, except where a quote plainly belongs to the text, as in most TSV files."""
    csv.field_size_limit(limits.MAX_DOCUMENT_CHARACTERS)
    reader = partial(csv.reader, delimiter=delimiter, skipinitialspace=skips_spaces)
    lines = iter(lines)
    taken: list[str] = []
    given_back: deque[str] = deque()

    def next_line() -> str | None:
        line = given_back.popleft() if given_back else next(lines, None)
        if line is None:
            return None
        taken.append(line)
        return line + "\n"

    number = 1
    while True:
        try:
            feed: Any = iter(next_line, None)
            for row in reader(feed, strict=True):
                if delimiter == "\t" and len(taken) > 1 and _are_rows(taken):
                    raise csv.Error("One line's quote closed another's.")
                yield row
                number += len(taken)
                taken.clear()
            return
        except csv.Error as error:
            is_unclosed = len(taken) > 1 or "end of data" in str(error)
            if "field limit" in str(error):
                raise limits.too_long(f"The cell at {name}, line {number:,},") from None
            if is_unclosed and delimiter not in "\t\0":
                raise TopicscopeError(
                    f"{name}, line {number:,}, opens a quote that is not closed. Close it, and "
                    'write a quote inside a cell as "".'
                ) from None
        yield taken[0].split(delimiter) if delimiter in "\t\0" else next(reader(taken))
        given_back.extendleft(reversed(taken[1:]))
        number += 1
        taken.clear()
