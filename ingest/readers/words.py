"""From text to words, and from all the words seen to a vocabulary."""

import ast
import re
import sys
import unicodedata
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from topicscope.ingest.readers.files import open_file
from topicscope.ingest.readers.remedies import without_flags
from topicscope.solve.word_splitting import (
    APOSTROPHE,
    IGNORED,
    LETTER,
    MARK,
    SEPARATOR,
    SPOILER,
    split_words,
)
from topicscope.warehouse.errors import TopicscopeError
from topicscope.warehouse.spelling import TURKISH, TURKISH_CASE, normalize

# Punctuation and joiners that Persian, Indic scripts, Hebrew, Armenian and Mongolian write inside
# words.
INNER_MARKS = [0x200C, 0x200D, 0x05F3, 0x05F4, 0x055B, 0x055C, 0x055E, 0x180E]
APOSTROPHES = [0x27, 0x2019]
SOFT_HYPHEN = 0xAD
# A list of words in a cell, as Python, NumPy, JSON or R prints one.
QUOTED_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\"""")
PRINTED_TOKENS = re.compile(rf"\s*(?:\[|c?\()\s*+(?:(?:{QUOTED_TOKEN.pattern})[,\s]*+)*+[\])]\s*")


def tokenize(texts: Iterable[str], *, pretokenized: bool = False) -> pa.LargeListArray:
    """Each text's words: its runs of letters or, if pretokenized, what whitespace separates."""
    codes, words = encode(pa.array(texts, pa.large_string()), pretokenized=pretokenized)
    return pa.LargeListArray.from_arrays(codes.offsets, words.take(codes.values))


def printed_tokens(text: str) -> list[str] | None:
    """The words of a list that was saved as text, such as "['owl', 'nest']". None for prose."""
    if not PRINTED_TOKENS.fullmatch(text):
        return None
    try:
        tokens = [ast.literal_eval(t) if "\\" in t else t[1:-1] for t in QUOTED_TOKEN.findall(text)]
    except (SyntaxError, ValueError):
        return None
    # JSON escapes an emoji as two halves.
    return [t.encode("utf-16", "surrogatepass").decode("utf-16", "replace") for t in tokens]


def encode(
    texts: pa.LargeStringArray, *, pretokenized: bool, language: str | None = None
) -> tuple[pa.LargeListArray, pa.Array]:
    """Each text's words as positions in an array of the distinct words, and that array."""
    if language == TURKISH:
        for capital, small in TURKISH_CASE.items():
            texts = pc.replace_substring(texts, capital, small)
    _, offsets, data = texts.buffers()
    text_offsets = np.frombuffer(offsets, np.int64)[texts.offset : texts.offset + len(texts) + 1]
    text = np.frombuffer(data or b"", np.uint8)[text_offsets[0] : text_offsets[-1]]
    text.flags.writeable = False  # Or Numba would compile once more for a writable buffer.
    found = split_words(text, text_offsets - text_offsets[0], _roles(pretokenized))
    as_written = pa.LargeStringArray.from_buffers(
        len(found.spelling_offsets) - 1,
        pa.py_buffer(found.spelling_offsets),
        pa.py_buffer(found.spellings),
    )
    # Normalising each distinct word costs a hundredth of normalising the text.
    is_foreign = pc.invert(pc.string_is_ascii(as_written))
    normalized = [normalize(word) for word in as_written.filter(is_foreign).to_pylist()]
    words = pc.replace_with_mask(as_written, is_foreign, pa.array(normalized, pa.large_string()))
    words = words.dictionary_encode()
    codes = words.indices.to_numpy()[found.codes]
    return pa.LargeListArray.from_arrays(found.document_offsets, codes), words.dictionary


@cache
def _roles(pretokenized: bool) -> np.ndarray:
    if pretokenized:
        roles = np.full(sys.maxunicode + 1, LETTER, np.uint8)
        roles[[code for code in range(0x3001) if chr(code).isspace()]] = SEPARATOR
    else:
        by_category = {"L": LETTER, "M": MARK}
        roles = np.full(sys.maxunicode + 1, SEPARATOR, np.uint8)
        # Past the fourth plane there are only tags, selectors and private characters.
        categories = map(unicodedata.category, map(chr, range(0x40000)))
        roles[:0x40000] = [
            SPOILER if category == "Nd" else by_category.get(category[0], SEPARATOR)
            for category in categories
        ]
        roles[INNER_MARKS] = MARK
        roles[APOSTROPHES] = APOSTROPHE
    roles[SOFT_HYPHEN] = IGNORED
    return roles


def language_stopwords(language: str) -> frozenset[str]:
    """The stop list of a language, by its ISO 639-1 code."""
    import stopwordsiso

    if language == "en":
        return load_stopwords("english")
    if not stopwordsiso.has_lang(language):
        raise TopicscopeError(
            f"Unknown language {language!r}. Choose from: "
            f"{', '.join(sorted(stopwordsiso.langs()))}. For another, give --stopwords FILE."
        )
    words = read_word_list(stopwordsiso.stopwords(language), language)
    # An apostrophe separates words, so aujourd'hui is met as its two parts.
    return frozenset(words).union(*(word.split("'") for word in words))


def load_stopwords(
    source: str | Path | Iterable[str], language: str | None = None
) -> frozenset[str]:
    """The built-in `english` list, `none`, the words of a file, or the words given."""
    if isinstance(source, str) and source in ("english", "none"):
        english = Path(__file__).with_name("english_stopwords.txt")
        return frozenset(read_word_list(english) if source == "english" else ())
    if isinstance(source, str | Path) and not Path(source).expanduser().exists():
        raise TopicscopeError(f"stopwords takes english, none or a file, and there is no {source}.")
    return frozenset(read_word_list(source, language))


def read_word_list(source: str | Path | Iterable[str], language: str | None = None) -> list[str]:
    """The words given, or those of a file, separated by whitespace or commas."""
    if not isinstance(source, str | Path):
        return [normalize(word, language) for word in source]
    with without_flags(), open_file(Path(source).expanduser()) as file:
        lines = [normalize(line, language) for line in file.lines() if not line.startswith("# ")]
    # A comma between digits is part of a word, as in 1,000.
    return re.sub(r"(?<!\d),|,(?!\d)", " ", " ".join(lines)).split()


def choose_vocabulary(
    frequencies: pa.Table,
    *,
    size: int,
    min_count: int,
    min_length: int,
    stopwords: Collection[str],
) -> pa.Array:
    """The commonest words that pass the filters, in alphabetical order. Ties go to the first."""
    words = frequencies["word"]
    # A Korean syllable or a Chinese character says as much as two letters at least.
    doubled = pc.count_substring_regex(words, r"[가-힣\p{Han}]")
    letters = pc.utf8_length(words).to_numpy() + doubled.to_numpy()
    is_wanted = (
        (frequencies["frequency"].to_numpy() >= min_count)
        & (letters >= min_length)
        & ~pc.is_in(words, pa.array(list(stopwords), pa.large_string())).to_numpy()
    )
    ranked = frequencies.filter(is_wanted).sort_by(
        [("frequency", "descending"), ("word", "ascending")]
    )
    return ranked["word"][:size].combine_chunks().sort()
