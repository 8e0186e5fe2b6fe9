"""Messages on stderr, and text made safe to print."""

import io
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from topicscope.warehouse.printable import printable


def readable(value: Any) -> str:
    """A cell of a table as people read it."""
    if isinstance(value, list):
        return " ".join(map(readable, value))
    if isinstance(value, float):
        return f"{value:.2g}" if 0 < abs(value) < 0.001 else f"{value:.3f}"
    return "" if value is None else str(value)


def print_any_text() -> None:
    """Files and pipes get UTF-8 whatever the locale. A terminal gets escapes for what it lacks."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        encoding = None if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if not logging.getLogger().handlers:  # Otherwise the program has logging of its own.
            prefix = "Warning: " if record.levelno >= logging.WARNING else ""
            print(prefix + printable(record.getMessage()), file=sys.stderr)


def show_messages() -> None:
    """Print the `topicscope` logger's messages. Its level silences them, and progress too."""
    log = logging.getLogger("topicscope")
    if not log.handlers:
        log.addHandler(_Stderr())
        if log.level == logging.NOTSET:
            log.setLevel(logging.INFO)


@contextmanager
def summary_last() -> Iterator[None]:
    """Hold back a command's closing messages, so that its rows do not push them off the screen."""
    summary = logging.getLogger("topicscope.summary")
    held: list[logging.LogRecord] = []
    summary.addFilter(held.append)  # type: ignore[arg-type]
    try:
        yield
    finally:
        summary.removeFilter(held.append)  # type: ignore[arg-type]
    sys.stdout.flush()
    for record in held:
        summary.handle(record)
