"""Which columns of a table hold the text, the id, the label, the split and what else is kept."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from topicscope.ingest.readers.dates import is_date
from topicscope.ingest.readers.grids import Row, column_key
from topicscope.ingest.readers.records import ReadState, Record
from topicscope.ingest.readers.remedies import remedy
from topicscope.warehouse.errors import TopicscopeError, unknown

TEXT_NAMES = (
    *("text", "content", "contents", "body", "document", "doc", "review", "comment", "abstract"),
    *("article", "message", "sentence", "post", "tweet", "tokens"),
)
USUAL_NAMES = {
    "id": ("document_id", "id", "doc_id", "docid", "index", "index_level_0", ""),
    "label": ("label", "class", "category"),
    "split": ("split", "partition"),
}
PROSE_WORDS = 3
DATES_CHECKED = 20
LETTER = re.compile(r"[^\W\d_]")


class Columns:
    """The places of a record's values in the rows of one table. None where it has none."""

    def __init__(
        self, names: Sequence[Any], sample: Sequence[Row], reading: ReadState, source: str
    ) -> None:
        self.names = ["" if name is None else str(name) for name in names]
        self.keys = [column_key(name) for name in names]
        self.source = source
        options = reading.options
        given = (options.id_column, options.label_column, options.split_column)
        self.others = [
            self._usual(usual, sample) if name is None else self._named(name)
            for name, usual in zip(given, USUAL_NAMES.values(), strict=True)
        ]
        absent = [name for name in reading.optional_columns if column_key(name) not in self.keys]
        self.kept = [None if name in absent else self._named(name) for name in reading.kept_columns]
        named = self._named(options.text_column) if options.text_column else None
        self.text = self._only_candidate(sample) if named is None else named
        self.others = [None if place == self.text else place for place in self.others]
        cells = _cells(sample, self.text)
        is_text = (
            isinstance(cell, str | bytes) or _is_tokens(cell) or formatted_text(cell)
            for cell in cells
        )
        if cells and not any(is_text):
            raise TopicscopeError(
                f"Column {self.names[self.text]!r} of {source} holds "
                f"{type(cells[0]).__name__} values. Which holds the text? {_name_the_text()}."
            )
        reading.is_tokenized |= any(_is_tokens(cell) and len(cell) > 0 for cell in cells)

    @property
    def places(self) -> list[int | None]:
        """The places of the text, id, label, split and kept columns, as `to_record` wants."""
        return [self.text, *self.others, *self.kept]

    def describe(self) -> str:
        roles = zip(("text", *USUAL_NAMES), self.places, strict=False)
        return ", ".join(f"{role} in {self.names[i]!r}" for role, i in roles if i is not None)

    def record(self, row: Row) -> Record:
        return to_record(*[None if i is None or i >= len(row) else row[i] for i in self.places])

    def _named(self, name: str) -> int | None:
        name = str(name)
        matches = [i for i, own in enumerate(self.names) if own == name]
        matches = matches or [i for i, key in enumerate(self.keys) if key == column_key(name)]
        if len(matches) > 1:
            raise TopicscopeError(
                f"{self.source} has {len(matches)} columns called {name!r}. Rename them"
                + remedy(", or give the column's number, counting from 1.", ".")
            )
        if matches:
            return matches[0]
        if name.isdecimal() and len(name) < 6 and 1 <= int(name) <= len(self.names):
            return int(name) - 1
        if name == "none":
            return None
        raise unknown(f"column of {self.source}:", name, filter(None, self.names))

    def _usual(self, names: Sequence[str], sample: Sequence[Row]) -> int | None:
        # pandas saves its index as a first column without a name.
        places = (self.keys.index(name) for name in names if name in self.keys)
        return next((i for i in places if self.keys[i] or (i == 0 and _is_index(sample))), None)

    def _only_candidate(self, sample: Sequence[Row]) -> int:
        if self.keys.count("text") == 1:
            return self.keys.index("text")
        free = [i for i in range(len(self.keys)) if i not in (*self.others, *self.kept)]
        lengths = {i: _mean_words(_cells(sample, i)) for i in free}
        worded = [i for i in lengths if lengths[i]] or list(lengths)
        likely = [i for i in worded if self.keys[i] in TEXT_NAMES or lengths[i] >= PROSE_WORDS]
        candidates = likely or worded
        if len(candidates) == 1 and (likely or not sample or lengths[candidates[0]]):
            return candidates[0]
        shown = candidates if len(candidates) > 1 else range(len(self.names))
        names = ", ".join(repr(self.names[i][:40]) for i in shown[:12])
        raise TopicscopeError(
            f"Cannot tell which column of {self.source} holds the text. "
            f"{_name_the_text()}: {names or 'there are no columns'}."
        )


def to_record(text: Any, document_id: Any, label: Any, split: Any, *kept: Any) -> Record:
    return Record(text, document_id, label, split, kept)


def header_test(reading: ReadState) -> Callable[[str], bool]:
    """A test of whether a column key marks its row as the header."""
    given = reading.options.text_column
    if given and not str(given).isdecimal():
        return column_key(given).__eq__
    return {*TEXT_NAMES, "id", "document_id", "label"}.__contains__


def formatted_text(cell: Any) -> str | None:
    """The text of a list of plain and marked-up pieces, such as ["an ", {"text": "owl"}]."""
    if not isinstance(cell, list) or not any(isinstance(piece, dict) for piece in cell):
        return None
    pieces: list[Any] = [piece.get("text") if isinstance(piece, dict) else piece for piece in cell]
    separator = "" if any(isinstance(piece, str) for piece in cell) else " "
    return separator.join(pieces) if all(isinstance(piece, str) for piece in pieces) else None


def _name_the_text() -> str:
    return remedy("Name it with --text-column", "Rename it to text in the file")


def _cells(sample: Sequence[Row], place: int) -> list[Any]:
    return [row[place] for row in sample if place < len(row) and row[place] not in (None, "")]


def _is_tokens(cell: Any) -> bool:
    is_list = isinstance(cell, list | tuple) or getattr(cell, "ndim", 0) == 1
    return is_list and all(isinstance(token, str) for token in cell)


def _is_index(sample: Sequence[Row]) -> bool:
    cells = _cells(sample, 0)
    return bool(cells) and all(len(str(cell).split()) == 1 for cell in cells)


def _mean_words(cells: list[Any]) -> float:
    """The mean number of words in a cell. Numbers and dates are not counted."""
    if all(map(is_date, cells[:DATES_CHECKED])):
        return 0
    texts = [" ".join(cell) if _is_tokens(cell) else cell for cell in cells]
    words = [word for text in texts if isinstance(text, str) for word in text[:1000].split()]
    return sum(1 for word in words if LETTER.search(word)) / max(len(cells), 1)
