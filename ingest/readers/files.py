"""One open file: decompressed, told apart from other formats, and decoded."""

import bz2
import codecs
import gzip
import io
import itertools
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from topicscope.ingest.readers import decoding, limits
from topicscope.warehouse.errors import TopicscopeError, first_line

CHUNK_BYTES = 1 << 20  # A multiple of four, so that no chunk ends inside a unit of UTF-32.
# How the rest of a character starts: UTF-8's continuation bytes, or UTF-16's low surrogates.
INSIDE_CHARACTER = re.compile(rb"[\x80-\xbf]|.?[\xdc-\xdf]", re.DOTALL)
CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
MEDIA_SIGNATURES = (b"%PDF-", b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a", b"{\\rtf")
COMPRESSED_SUFFIXES = (".gz", ".gzip", ".bz2", ".bzip2", ".zst", ".zstd", ".xz")
DECOMPRESSORS: dict[tuple[bytes, ...], Callable[[IO[bytes]], Any]] = {
    (b"\x1f\x8b",): gzip.open,
    tuple(b"BZh%d%s" % (n, m) for n in range(1, 10) for m in (b"1AY", b"\x17rE")): bz2.open,
    (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"): lambda raw: pa.CompressedInputStream(raw, "zstd"),
    (b"\xfd7zXZ",): lzma.open,
}


@dataclass
class OpenFile:
    """A file or pipe, decompressed. Its content can be read once, by one of the methods."""

    path: Path
    head: bytes  # The first chunk, decompressed.
    rest: io.BufferedReader
    is_seekable: bool
    encoding: str | None

    @property
    def suffix(self) -> str:
        return format_suffix(self.path)

    @cached_property
    def _detected(self) -> str:
        return decoding.detect(self.head) or "utf_8"

    @cached_property
    def opening(self) -> str:
        """Roughly how the text starts: enough to tell its format."""
        start = self.head.decode(self.encoding or self._detected, "replace")
        return start.replace("\ufeff", "").replace("\r", "\n").lstrip()

    @property
    def is_text(self) -> bool:
        """Whether it has a byte-order mark, or few control characters and is no image or PDF."""
        start = self.head[:4096]
        controls = CONTROL_CHARACTER.findall(start.decode(self._detected, "replace"))
        is_plain = len(controls) <= 2 + len(start) / 50 and not start.startswith(MEDIA_SIGNATURES)
        return is_plain or start.startswith(BYTE_ORDER_MARKS)

    def random_access(self) -> IO[bytes]:
        """The bytes as a stream that can seek. A pipe or a compressed file is loaded whole."""
        if self.is_seekable:
            self.rest.seek(0)
            return self.rest
        return io.BytesIO(b"".join(self._bytes()))

    def chunks(self) -> Iterator[str]:
        """The text in pieces, with every kind of line end as a line feed."""
        if not self.encoding and not self.is_text:
            raise TopicscopeError(
                f"{self.path} is not text, nor another format that can be read. "
                "Unpack it, or save it as text, CSV, JSON, Parquet or xlsx."
            )
        newlines = io.IncrementalNewlineDecoder(None, translate=True)
        for text in decoding.decode(self._bytes(), str(self.path), self.encoding):
            yield newlines.decode(text.replace("\0", " "))  # Fixed-width exports pad with NULs.
        yield newlines.decode("", final=True)

    def lines(self) -> Iterator[str]:
        """The lines, without their ends. Form feeds and Unicode separators end no line."""
        start = ""
        number = 1
        for chunk in self.chunks():
            *lines, start = (start + chunk).split("\n")
            yield from lines
            number += len(lines)
            if len(start) > limits.MAX_DOCUMENT_CHARACTERS:
                raise limits.too_long(f"{self.path}, line {number:,},")
        if start:
            yield start

    def text(self) -> str:
        whole = io.StringIO()
        for chunk in self.chunks():
            if whole.tell() + whole.write(chunk) > limits.MAX_LOADED_CHARACTERS:
                raise TopicscopeError(
                    f"{self.path} is longer than the limit of {limits.MAX_LOADED_CHARACTERS:,} "
                    "characters for a file that is read whole. JSON Lines are read in any length."
                )
        return whole.getvalue()

    def _bytes(self) -> Iterator[bytes]:
        return itertools.chain([self.head], iter(lambda: _read_chunk(self.rest), b""))


def _read_chunk(stream: io.BufferedReader) -> bytes:
    """The next bytes, up to the end of a character: charset-normalizer accepts no half of one."""
    chunk = stream.read(CHUNK_BYTES)
    while INSIDE_CHARACTER.match(stream.peek(2)) and len(chunk) < CHUNK_BYTES + 1024:
        chunk += stream.read(4)
    return chunk


@contextmanager
def open_file(path: Path, encoding: str | None = None) -> Iterator[OpenFile]:
    """Open a file, decompressed as its first bytes say. Errors in reading it name the file."""
    try:
        with ExitStack() as stack:
            raw = stack.enter_context(path.open("rb"))
            stream = raw
            for signatures, decompress in DECOMPRESSORS.items():
                if raw.peek(8).startswith(signatures):
                    stream = stack.enter_context(io.BufferedReader(decompress(raw)))
                    break
            is_seekable = stream is raw and raw.seekable()
            yield OpenFile(path, _read_chunk(stream), stream, is_seekable, encoding)
    except FileNotFoundError as error:
        raise TopicscopeError(f"There is no file {path}.") from error
    except (OSError, EOFError, zlib.error, lzma.LZMAError, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None)
        raise TopicscopeError(
            f"Cannot read {path}: {cause}."
            if cause
            else f"{path} is damaged or cut short: {first_line(error)}"
        ) from error


def format_suffix(path: Path) -> str:
    """The suffix that names the format: .csv for Posts.CSV.gz."""
    is_compressed = path.suffix.lower() in COMPRESSED_SUFFIXES
    return (path.with_suffix("") if is_compressed else path).suffix.lower()
