"""The settings of `corpus add` and `corpus import`. A corpus is identified by what they give."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Annotated, Any

from topicscope.ingest.engine import settings as common
from topicscope.ingest.engine.settings import Option, Parameter, Settings
from topicscope.ingest.readers.limits import MAX_COUNT, MAX_VOCABULARY_SIZE
from topicscope.ingest.readers.options import DATE_ORDERS, ReadOptions
from topicscope.warehouse.errors import TopicscopeError, require_choice

MAX_WINDOW = 10_000
CLEANERS = ("html", "urls", "email")

# How other jobs score a corpus's pairs.
UnseenNpmi = Annotated[
    float | None, Parameter("An unseen pair's score. Default: NPMI at a count of 0.", -1, 1)
]
Shrinkage = Annotated[float, Parameter("Add this to a pair's seen and expected count.", 0, 10**9)]

NewName = Annotated[str, Option("A name for the corpus.", is_argument=True)]
MinPairCount = Annotated[
    int, Parameter("Store only pairs in this many windows or more.", 1, MAX_COUNT)
]
Replace = Annotated[bool, Option("Take the name from a corpus that has it.")]
WordList = str | Path | Iterable[str] | None


@dataclass(frozen=True)
class AddSettings(ReadOptions):
    name: NewName
    sources: Any
    _: KW_ONLY
    windows: Annotated[
        int | Sequence[int],
        Option(
            "A window size to count; 0 is the whole document. Repeatable.",
            flags=("--window",),
            flag_type=list[int],
        ),
    ] = (10,)
    clean: Annotated[
        str | Sequence[str],
        Parameter(
            "Strip any of html,urls,email. email is mail headers, quotes and signatures: what "
            "follows a -- line among the last 20, or a rule among the last 8 with an address or "
            "a second rule below it.",
            flag_type=list[str],
        ),
    ] = ()
    language: Annotated[
        str | None, Parameter("A code such as de or tr, for its stop list and rules of case.")
    ] = None
    phrases: Annotated[
        bool,
        Parameter(
            "Join pairs into words, such as new_york, if they meet 5 times with an NPMI above "
            "0.5 in a sample of 5 million words and hold no stop word. Their parts are then not "
            "counted there."
        ),
    ] = False
    keep_columns: Annotated[
        str | Sequence[str],
        Parameter(
            "A column to keep in document_columns, such as a date. Repeatable.",
            flags=("--keep-column",),
            flag_type=list[str],
        ),
    ] = ()
    date_order: Annotated[
        str | None,
        Parameter("dmy, mdy or ymd, for kept dates such as 01/02/2024.", choices=DATE_ORDERS),
    ] = None
    vocab_size: Annotated[
        int | None,
        Parameter(
            "Keep this many of the commonest words. Default: 40,000.", 1, MAX_VOCABULARY_SIZE
        ),
    ] = None
    vocabulary: Annotated[
        WordList, Parameter("Keep only the words in this file.", flag_type=Path)
    ] = None
    min_word_count: Annotated[int, Parameter("Drop words that occur less often.", 1, MAX_COUNT)] = 1
    min_word_length: Annotated[
        int | None, Parameter("Drop shorter words. Default: 3, or 1 if pretokenized.", 1, MAX_COUNT)
    ] = None
    stopwords: Annotated[
        WordList,
        Parameter(
            "english (function words only), none or a file. Default: --language's, from "
            "stopwordsiso; none if pretokenized."
        ),
    ] = None
    pretokenized: Annotated[bool, Parameter("Split on whitespace alone.")] = False
    min_pair_count: MinPairCount = 1
    counts_only: Annotated[bool, Parameter("Keep the counts, but not the documents.")] = False
    hold_out: Annotated[
        float,
        Parameter(
            "Share of the documents to store apart, as NAME-held-out, with the same vocabulary. "
            "Copies of a document stay together.",
            0,
            0.9,
        ),
    ] = 0.0
    seed: Annotated[int, Parameter("Seed of the held-out share.")] = 0
    replace: Replace = False
    workers: common.Workers = None
    scheduler: common.Scheduler = None

    def __post_init__(self) -> None:
        super().__post_init__()
        kinds = ",".join(_listed(self.clean)).lower().replace(",", " ").split()
        for kind in kinds:
            require_choice("thing to clean", kind, CLEANERS)
        object.__setattr__(self, "clean", tuple(kind for kind in CLEANERS if kind in kinds))
        object.__setattr__(self, "keep_columns", tuple(dict.fromkeys(_listed(self.keep_columns))))
        if self.language:  # pt-BR is pt.
            object.__setattr__(self, "language", re.split("[-_]", self.language.lower())[0])
        if self.keep_columns and self.counts_only:
            raise TopicscopeError("--counts-only keeps no documents, and so none of their columns.")


def _listed(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(map(str, names))


@dataclass(frozen=True)
class ImportSettings(Settings):
    name: NewName
    folder: Annotated[
        str | Path,
        Option("Holds vocab_count.pkl, histogram.csv and a folder a window.", is_argument=True),
    ]
    _: KW_ONLY
    windows: Annotated[
        int | Sequence[int] | None,
        Option(
            "A window size to load. Repeatable. Default: all there.",
            flags=("--window",),
            flag_type=list[int],
        ),
    ] = None
    vocabulary: Annotated[
        str | Path | None, Option("The pickle of word counts or word ids, if it lies elsewhere.")
    ] = None
    histogram: Annotated[
        str | Path | None, Option("The CSV of document lengths, if it lies elsewhere.")
    ] = None
    min_pair_count: MinPairCount = 1
    replace: Replace = False
