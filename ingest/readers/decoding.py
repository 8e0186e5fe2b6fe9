"""Bytes to text, in the encoding that was given or the one that charset-normalizer finds."""

import codecs
import itertools
import logging
from collections.abc import Iterable, Iterator
from typing import Any

from charset_normalizer import from_bytes

from topicscope.ingest.readers.remedies import remedy
from topicscope.warehouse.errors import TopicscopeError

log = logging.getLogger("topicscope")

CERTAIN = ["ascii", "utf_8", "utf_16", "utf_32"]  # The last two only after a byte-order mark.
# Left free, the library takes short Spanish and German files for Windows-1250.
GUESSED = {"cp1252": "Windows-1252", "utf_16_le": "UTF-16LE", "utf_16_be": "UTF-16BE"}
# By its default measure of noise, on its five excerpts, it refuses text with many symbols.
DETECTION: dict[str, Any] = {"threshold": 0.7, "steps": 20, "preemptive_behaviour": False}


def detect(sample: bytes) -> str | None:
    """The likeliest encoding of these whole characters, or None. A certain one beats a guess."""
    matches = from_bytes(sample, cp_isolation=[*CERTAIN, *GUESSED], **DETECTION)
    return min((match.encoding for match in matches), key=GUESSED.__contains__, default=None)


def decode(chunks: Iterable[bytes], name: str, given: str | None) -> Iterator[str]:
    """The text of a stream. ASCII fits most encodings, so the first other chunk decides."""
    encoding, line = given or "ascii", 1
    decoder = codecs.getincrementaldecoder(encoding)()
    for index, chunk in enumerate(itertools.chain(chunks, [b""])):
        if not given and encoding == "ascii" and (index == 0 or not chunk.isascii()):
            encoding = _require_encoding(chunk, name)
            decoder = codecs.getincrementaldecoder(encoding)()
        try:
            text = decoder.decode(chunk, final=not chunk)
        except UnicodeError as error:
            line += chunk[: getattr(error, "start", 0)].count(b"\n")
            fault = f"{name}, line {line:,}, has bytes that are not {encoding}."
            if not given or not isinstance(error, UnicodeDecodeError):
                raise TopicscopeError(f"{fault} {_advice()}") from None
            log.warning("%s They and any later ones were replaced with U+FFFD.", fault)
            decoder.errors = "replace"
            text = decoder.decode(chunk, final=not chunk)
        line += text.count("\n")
        yield text.replace("\ufeff", "")  # Files that were joined have a mark in the middle.


def _require_encoding(sample: bytes, name: str) -> str:
    encoding = detect(sample)
    if encoding is None:
        raise TopicscopeError(f"{name} is not Unicode or Windows-1252. {_advice()}")
    if encoding in GUESSED:
        log.warning("%s was read as %s, which is a guess. %s", name, GUESSED[encoding], _advice())
    return encoding


def _advice() -> str:
    return remedy("Name its encoding with --encoding.", "Save it as UTF-8.")
