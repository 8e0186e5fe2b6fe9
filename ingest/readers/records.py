"""What every reader takes and yields."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from topicscope.ingest.readers.options import ReadOptions


class Record(NamedTuple):
    """A line, row or page. Values are as the source has them: text may be a list of tokens."""

    text: Any
    document_id: Any = None
    label: Any = None
    split: Any = None
    kept: Sequence[Any] = ()  # A value for each of `ReadState.kept_columns`.
    skipped_as: str | None = None  # Why it is no document, such as "redirect".


@dataclass
class ReadState:
    """The user's options, and what the readers have found so far."""

    options: ReadOptions
    kept_columns: Sequence[str] = ()
    optional_columns: Sequence[str] = ()  # The kept columns that a source may lack.
    keeps_spaces: bool = False  # Whether a space after a delimiter is part of the cell.
    # How many sources were read in each way, such as "CSV, text in 'body'".
    layouts: Counter[str] = field(default_factory=Counter)
    unreadable_files: list[str] = field(default_factory=list)
    is_tokenized: bool = False
    vocabulary: list[str] | None = None
