"""JSON values from a file. JSON Lines are streamed, and anything else is read whole."""

import json
import re
from collections.abc import Iterator
from typing import Any

from topicscope.ingest.readers import limits
from topicscope.ingest.readers.files import OpenFile
from topicscope.warehouse.errors import TopicscopeError

LINES_SUFFIXES = (".jsonl", ".ndjson", ".jsonlines")
SUFFIXES = (".json", *LINES_SUFFIXES)
# A first line that ends as a value does, then a line that starts as it did.
LINES = re.compile(r'(?:\{.*\}\s*\n\s*\{|\[.*\]\s*\n\s*\[|".*"\s*\n\s*")')


def read_values(file: OpenFile) -> Iterator[Any]:
    """The value on each line, or each item if the file is one array, or else its one value."""
    first = file.opening.partition("\n")[0].strip()
    is_named_lines = file.suffix in LINES_SUFFIXES and not re.fullmatch(
        r"\{|\[\s*([{\[].*)?", first
    )
    if is_named_lines or LINES.match(file.opening):
        for number, line in enumerate(file.lines(), 1):
            if line.strip():
                yield _parse(line, file, number)
    elif file.opening:
        whole = _parse(file.text(), file, 1)
        yield from whole if isinstance(whole, list) else [whole]


def _parse(text: str, file: OpenFile, first_line: int) -> Any:
    try:
        return json.loads(text, strict=False)
    except RecursionError:
        raise limits.too_deep(str(file.path)) from None
    except ValueError as error:  # Without a line, a number with too many digits.
        line = first_line + getattr(error, "lineno", 1) - 1
        cause = str(error).partition(": line")[0].removesuffix(" starting at")
        raise TopicscopeError(
            f"{file.path}, line {line:,}, is not valid JSON: {cause}. "
            "It must hold one value, or one on each line."
        ) from None
