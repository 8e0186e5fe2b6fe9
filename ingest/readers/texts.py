"""Plain text files, and OCTIS's corpus.tsv."""

import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from topicscope.ingest.readers.columns import Columns
from topicscope.ingest.readers.files import OpenFile
from topicscope.ingest.readers.records import ReadState, Record
from topicscope.ingest.readers.remedies import remedy
from topicscope.ingest.readers.words import read_word_list
from topicscope.warehouse.errors import TopicscopeError

OCTIS_CORPUS = "corpus.tsv"
OCTIS_VOCABULARY = "vocabulary.txt"
OCTIS_SPLITS = ("train", "val", "dev", "test")

# How a message of a chat, log or transcript starts: a date and time, or a time that is no verse.
_CLOCK = r"\d\d?[:.]\d\d(?:[:.,]\d+)*(?:\s?[ap]\.?\s?m\b\.?)?(?:Z|[-+]\d\d:?\d\d)?"
MESSAGE_START = re.compile(
    rf"""[\u200e\u200f]? [\[(]?
    (?P<date> \d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}} [,T\s]+ {_CLOCK}
      | (?<=[\[(]) {_CLOCK} (?=[\])]) | (?=\d\d?:\d\d:\d\d) {_CLOCK} )
    [\])]? \s+ (?:-\s)?
    (?: <(?P<nick>[^<>\s]+)>\s | (?P<author>(?:[^:\s]+\s){{,4}}[^:\s]+)\s?:(?:\s|$) )?""",
    re.IGNORECASE | re.VERBOSE,
)
PLACEHOLDER = re.compile(r"\W?<[^<>]*>\s*")  # Such as <Media omitted>.
LINES_CHECKED = 50


def read_text(file: OpenFile, reading: ReadState, folder: Path | None) -> Iterator[Record]:
    """A document for each line or, in a folder that the user named, for each file."""
    options = reading.options
    if options.text_unit == "message":
        reading.layouts["text, one document a message"] += 1
        yield from _read_messages(file.lines(), reading, str(file.path))
        return
    if options.text_unit is None and not folder:
        _refuse_messages(file)
    if any(name not in (None, "none") for name in (options.id_column, options.label_column)):
        raise TopicscopeError(
            f"{file.path} was taken for plain text, which has no columns. "
            "If it is a table, say so with --format csv or --format json."
        )
    unit = options.text_unit or ("file" if folder else "line")
    reading.layouts[f"text, one document a {unit}; see --text-unit"] += 1
    if unit == "line":
        yield from map(Record, file.lines())
    elif unit == "paragraph":
        groups = itertools.groupby(file.lines(), key=lambda line: bool(line.strip()))
        yield from (Record("\n".join(lines)) for has_text, lines in groups if has_text)
    else:
        name = file.path.relative_to(folder) if folder else file.path
        parents = list(name.parent.parts) if folder else []
        split = parents.pop(0) if parents and parents[0] in OCTIS_SPLITS else None
        yield Record(file.text().rstrip("\n"), name.as_posix(), "/".join(parents), split)


def _refuse_messages(file: OpenFile) -> None:
    lines = list(filter(None, file.opening.split("\n", LINES_CHECKED)[:LINES_CHECKED]))
    starts = [found[0] for found in map(MESSAGE_START.match, lines) if found]
    if len(starts) >= max(2, len(lines) / 4):
        raise TopicscopeError(
            f"The lines of {file.path} are records that start like {starts[0].strip()!r}, whose "
            "dates and names would become words. "
            + remedy(
                "Give --text-unit message to read only what was said, or --text-unit line.",
                "Take those out of the file.",
            )
        )


def _read_messages(lines: Iterable[str], reading: ReadState, source: str) -> Iterator[Record]:
    """Each message up to the next, as a row with the columns text, date and author."""
    columns = Columns(["text", "date", "author"], [], reading, source)
    starts = ((MESSAGE_START.match(line), line) for line in lines)
    # Each line is paired with the start of the message that it belongs to.
    placed = itertools.accumulate(starts, lambda above, own: (own[0] or above[0], own[1]))
    for start, group in itertools.groupby(placed, key=lambda pair: pair[0]):
        text = "\n".join(line for _, line in group)[start.end() if start else 0 :].strip()
        if start is None or PLACEHOLDER.fullmatch(text):
            yield Record(None, skipped_as="no message")
        else:
            yield columns.record([text, start["date"], start["author"] or start["nick"]])


def is_octis(file: OpenFile) -> bool:
    """Whether it is OCTIS's corpus.tsv: no header, the text, then perhaps a split and a label."""
    text, split, *_ = [*file.opening.partition("\n")[0].strip().lower().split("\t"), ""]
    has_vocabulary = file.path.with_name(OCTIS_VOCABULARY).exists()
    is_named = file.path.name.startswith(OCTIS_CORPUS)
    return is_named and (split in OCTIS_SPLITS or (has_vocabulary and text not in ("text", "id")))


def read_octis(file: OpenFile, reading: ReadState) -> Iterator[Record]:
    reading.layouts["OCTIS"] += 1
    reading.is_tokenized = True
    if (vocabulary := file.path.with_name(OCTIS_VOCABULARY)).exists():
        reading.vocabulary = [*(reading.vocabulary or []), *read_word_list(vocabulary)]
    for line in file.lines():
        text, split, label = [*line.split("\t"), None, None][:3]
        yield Record(text, label=label, split=split)
