"""Printing results to stdout."""

import sys
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from topicscope.terminal import printable, readable

if TYPE_CHECKING:
    import pyarrow as pa

MAX_TABLE_ROWS = 1_000
WIDTH_WHEN_PIPED = 400


def say(text: str = "") -> None:
    """Print one line that may hold the user's own text."""
    print(printable(text))


def print_rows(rows: "pa.Table", style: str = "table") -> None:
    if style == "table":
        _print_table(rows)
    else:
        print_batches(iter([rows.slice(0, 0), rows]), style)


def print_batches(batches: Iterator["pa.Table"], style: str) -> None:
    """Print rows as CSV or JSON as they come. The first batch is empty, and names the columns."""
    from topicscope.warehouse.query import cells

    names = next(batches).column_names
    if style == "csv":
        sys.stdout.writelines(
            cells.as_csv(names, batches, printable if sys.stdout.isatty() else str)
        )
    else:
        sys.stdout.writelines(cells.as_json(names, batches))


def print_table(rows: Sequence[Mapping[str, Any]], figures: Container[str] = ()) -> None:
    """Rows of cells by header. The columns in `figures` go right, and a tuple is several lines."""
    if rows:
        columns = [(header, header in figures) for header in rows[0]]
        _print_grid(columns, (row.values() for row in rows))


def _print_table(rows: "pa.Table") -> None:
    from pyarrow import types

    tests = (types.is_integer, types.is_floating, types.is_decimal)
    columns = [(field.name, any(test(field.type) for test in tests)) for field in rows.schema]
    cells = (column[:MAX_TABLE_ROWS].to_pylist() for column in rows.columns)
    _print_grid(columns, zip(*cells, strict=True))
    if len(rows) > MAX_TABLE_ROWS:
        say(f"First {MAX_TABLE_ROWS:,} rows. --format csv or json prints all.")


def _print_grid(columns: Iterable[tuple[str, bool]], rows: Iterable[Iterable[Any]]) -> None:
    """`columns` are (header, whether it holds figures)."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    def cell(value: Any) -> Text:
        lines = value if isinstance(value, tuple) else [value]
        return Text("\n".join(printable(readable(line)) for line in lines))

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for header, is_figure in columns:
        table.add_column(cell(header), justify="right" if is_figure else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(cell, row))
    console = Console(width=None if sys.stdout.isatty() else WIDTH_WHEN_PIPED)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))
