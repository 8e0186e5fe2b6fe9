"""Warnings about text that will make poor topics, from a sample of what `corpus add` read."""

import logging
import re
import statistics
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa
import regex

from topicscope.ingest.corpora.preprocessing import Preprocessing
from topicscope.ingest.readers import cleaning
from topicscope.ingest.readers.texts import MESSAGE_START
from topicscope.ingest.readers.words import printed_tokens

log = logging.getLogger("topicscope")

SAMPLE_SIZE = 1_000
SAMPLE_CHARACTERS = 2_000
# What a few documents hold is enough to make a topic.
FEW = 0.02
SHORT_CHARACTERS = 100

# Web of Science, RIS, MEDLINE, EndNote and BibTeX.
BIBLIOGRAPHY_FIELD = re.compile(
    r"(?:FN|PT|TY|AU|AF|A1|TI|T1|AB|DE|KW|MH|PY|VL|CR|UT|ER|FAU|%[A-Z0])(?: |$)|PMID-"
    r"|@\w+\{|\s*\w+\s*= ?\{"
)
MARKUP: dict[str, tuple[str, Callable[[str], object]]] = {
    "html": (
        "HTML",
        re.compile(r"</[a-z]\w*>|<(?:br|p|img)\b[^<>@]*>|&(?:amp|quot|lt|gt|nbsp|#x?\w+);").search,
    ),
    "urls": ("URLs", cleaning.URL.search),
    "email": (
        "mail headers or quotes",
        lambda text: cleaning.HEADERS.match(text) or re.search(r"(?m)^>.*\n>", text),
    ),
}


class Symptom(NamedTuple):
    """A sign that the documents are no prose, and the share of them that must show it."""

    test: Callable[[str], object]
    share: float
    finding: str
    remedy: str


SYMPTOMS = [
    Symptom(
        regex.compile(r"[\p{Han}\p{Hiragana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]{8}").search,
        0.3,
        "have no spaces between words",
        "Each clause will be one word. Segment the text first, with jieba, fugashi or PyThaiNLP.",
    ),
    Symptom(printed_tokens, 0.3, "are lists of tokens", "To keep these, give --pretokenized."),
    Symptom(
        re.compile(r"(?:-?\d[-+.:e\d]*+[,; \t]*+){2,}+\Z").match,
        0.3,
        "are rows of numbers",
        "Word counts, as in a Matrix Market or LDA-C file, cannot be read. Give the text.",
    ),
    Symptom(
        MESSAGE_START.match,
        0.3,
        "start with a time, as chats and logs do",
        "To leave out the dates and names of a text file, give --text-unit message.",
    ),
    Symptom(
        BIBLIOGRAPHY_FIELD.match,
        0.05,
        "are tagged fields of a bibliography",
        "Export it as CSV, and name the --text-column.",
    ),
    Symptom(
        re.compile(r"(?:\S{1,40}\n){2,}\S*\Z").match,
        0.2,
        "are lists of one word or number a line",
        "If the folder holds a vocabulary or labels, name only the files of text.",
    ),
]


@dataclass
class Sample:
    """Evenly spaced documents, of however many go by."""

    ids: list[str | None] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)

    def watch(self, batches: Iterator[pa.Table]) -> Iterator[pa.Table]:
        seen, step = 0, 1
        for batch in batches:
            while (seen + len(batch)) / step > 2 * SAMPLE_SIZE:
                self.ids, self.texts, step = self.ids[::2], self.texts[::2], 2 * step
            for row in range(-seen % step, len(batch), step):
                self.ids.append(batch["document_id"][row].as_py())
                self.texts.append(batch["text"][row].as_py()[:SAMPLE_CHARACTERS])
            seen += len(batch)
            yield batch

    def warn(self, preprocessing: Preprocessing) -> None:
        if not preprocessing.pretokenized:
            self._warn_of_markup(preprocessing)
        for test, share, finding, remedy in SYMPTOMS:
            found = self._matching(test)
            if len(found) >= share * len(self.texts):
                log.warning(
                    "%s of the documents %s, such as %s. %s",
                    *(self._share(len(found)), finding, self._quote(found[0]), remedy),
                )
        self._warn_of_repeats()

    def _warn_of_markup(self, preprocessing: Preprocessing) -> None:
        counts = {kind: len(self._matching(test)) for kind, (_, test) in MARKUP.items()}
        found = [
            kind
            for kind, count in counts.items()
            if kind not in preprocessing.clean and count >= FEW * len(self.texts)
        ]
        if found:
            log.warning(
                "The documents hold %s. To keep that out of the topics, give --clean %s.",
                " and ".join(f"{MARKUP[kind][0]} ({self._share(counts[kind])})" for kind in found),
                ",".join(kind for kind in MARKUP if kind in (*found, *preprocessing.clean)),
            )

    def _warn_of_repeats(self) -> None:
        counts = Counter(self.texts)
        text, count = counts.most_common(1)[0]
        stands_out = count >= 2 * statistics.median_low(counts.values())
        if stands_out and count >= FEW * len(self.texts) and len(text) < SHORT_CHARACTERS:
            log.warning(
                "One short text repeats in %s of the documents: %r. If it stands for a missing "
                "one, leave those rows out, or it will become a topic.",
                *(self._share(count), text),
            )

    def _matching(self, test: Callable[[str], object]) -> list[int]:
        return [index for index, text in enumerate(self.texts) if test(text)]

    def _share(self, count: int) -> str:
        return f"{count / len(self.texts):.0%}"

    def _quote(self, index: int) -> str:
        named = f"{self.ids[index]!r}: " if self.ids[index] else ""
        return f"{named}{self.texts[index][:40]!r}"
