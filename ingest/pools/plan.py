"""Fitting a model to a corpus: the words that both know, and the settings that suit them."""

import logging
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection

from topicscope.ingest.corpora.count_windows import ensure_windows
from topicscope.ingest.corpora.starter import starter_vocabulary
from topicscope.ingest.engine.arrays import to_flat
from topicscope.ingest.engine.executors import Executor
from topicscope.ingest.engine.timing import timed
from topicscope.ingest.models.checkpoints import Checkpoint
from topicscope.ingest.models.decoder import Decoder
from topicscope.ingest.models.directions import Directions
from topicscope.ingest.models.local_copy import LocalCopy
from topicscope.ingest.models.tokens import Spelling, Tokens, tokens_of
from topicscope.ingest.pools.miner import Miner
from topicscope.ingest.pools.projector import Projector
from topicscope.ingest.pools.settings import (
    MiningSettings,
    SettledSettings,
)
from topicscope.solve.word_graph import MAX_WORDS, UnseenPairs, WordGraph, build_graph
from topicscope.solve.word_pools import build_lexicon
from topicscope.warehouse.database import Database
from topicscope.warehouse.errors import TopicscopeError
from topicscope.warehouse.identity import fingerprint
from topicscope.warehouse.tables import corpora, pools
from topicscope.warehouse.tables.corpora import Corpus
from topicscope.warehouse.tables.runs import Run

log = logging.getLogger("topicscope")

# Whole-token words are used where they cover this share of the built-in corpus's vocabulary.
ENOUGH_WHOLE_TOKEN_WORDS = 1 / 3


@dataclass
class MiningPlan:
    database: Database
    checkpoint: Checkpoint
    decoder: LocalCopy[Decoder]
    corpus: Corpus
    settings: SettledSettings
    directions: Directions | None
    total_windows: int
    tokens: Tokens
    spellings: list[Spelling]
    vertices: pa.Table  # vertex, word_id, word, word_count: the words that have a spelling
    with_moments: bool = False  # Whether to measure the spread and kurtosis of logits too.

    @property
    def token_count(self) -> int:
        """Up to the last row of the unembedding that stands for a token."""
        return int(self.tokens.used[-1]) + 1

    @property
    def parameters(self) -> dict[str, Any]:
        return self.settings.parameters() | self._directions_key

    @property
    def projection(self) -> str:
        """What token pools depend on, besides the model."""
        key = [self.settings.projection, self.settings.pool_size, self._directions_key]
        is_padded = len(self.tokens.used) < self.checkpoint.token_count
        # Pools stored by format 5 can hold the padding, and must not be reused.
        return fingerprint(*key, "unpadded") if is_padded else fingerprint(*key)

    @property
    def _directions_key(self) -> dict[str, str]:
        return {"directions": self.directions.digest} if self.directions else {}

    def store_spellings(self, connection: DuckDBPyConnection, run: Run) -> None:
        words, token_ids = zip(*self.spellings, strict=True)
        texts = self.tokens.texts[: self.token_count]
        pools.store_spellings(
            connection,
            run,
            pa.table({"token_id": np.arange(len(texts)), "token": texts}),
            pa.table({"word": words, "token_ids": token_ids}),
        )

    def read_topics(self, run: Run, path: str) -> tuple[pa.Table, np.ndarray]:
        """(the run's topics on a path, [topics, topic_size] vertices of their words)."""
        words = self.vertices["word"]
        return pools.read_topics(self.database, run, path, words, self.settings.topic_size)

    def token_vertices(self) -> np.ndarray:
        """For each token, the vertex of the word that it spells alone, or -1."""
        vertices = np.full(self.token_count, -1)
        for vertex, (_, token_ids) in zip(self._spelled_vertices, self.spellings, strict=True):
            if len(token_ids) == 1:
                vertices[token_ids] = vertex
        return vertices

    def word_tokens(self) -> tuple[np.ndarray, np.ndarray]:
        """(token ids, offsets): the tokens of each vertex's shortest spellings."""
        by_word: list[list[list[int]]] = [[] for _ in range(len(self.vertices))]
        for vertex, (_, token_ids) in zip(self._spelled_vertices, self.spellings, strict=True):
            by_word[vertex].append(list(token_ids))
        shortest = [
            [token for each in own if len(each) == min(map(len, own)) for token in each]
            for own in by_word
        ]
        return to_flat(pa.array(shortest))

    @cached_property
    def _spelled_vertices(self) -> list[int]:
        vertex_of = {word: vertex for vertex, word in enumerate(self.vertices["word"].to_pylist())}
        return [vertex_of[word] for word, _ in self.spellings]

    @cached_property
    def miner(self) -> Miner:
        """The work of a shard. It is built on first use, since that reads every pair's weight."""
        words = self.vertices["word"].combine_chunks()
        lexicon = build_lexicon(
            self._spelled_vertices,
            [token_ids for _, token_ids in self.spellings],
            self.token_count,
        )
        pool_size = min(self.settings.pool_size, len(self.tokens.used))
        is_centered = self.settings.projection == "centered"
        projector = Projector(
            self.decoder, self.tokens.used, pool_size, is_centered, self.with_moments
        )
        with timed("pair weights"):
            return Miner(projector, words, lexicon, self._graph(), self.settings)

    def _graph(self) -> WordGraph:
        settings = self.settings
        pairs = pools.pair_weights(
            self.database,
            self.vertices,
            corpus_id=self.corpus.corpus_id,
            window_size=settings.window,
            total_windows=self.total_windows,
            min_pair_count=settings.min_pair_count,
            shrinkage=settings.shrinkage,
        )
        unseen = UnseenPairs(
            self.vertices["word_count"].to_numpy().astype(np.float64),
            float(self.total_windows),
            float(settings.shrinkage),
            np.nan if settings.unseen_npmi is None else float(settings.unseen_npmi),
        )
        first, second, npmi = (np.require(column, requirements="W") for column in pairs.columns)
        return build_graph(
            first, second, npmi, unseen, settings.min_edge_npmi, settings.max_edge_npmi
        )


def plan_mining(
    database: Database,
    checkpoint: Checkpoint,
    decoder: LocalCopy[Decoder],
    corpus: Corpus,
    settings: MiningSettings,
    executor: Executor,
    directions: Directions | None = None,
) -> MiningPlan:
    tokens = tokens_of(checkpoint)
    ensure_windows(database, corpus, [settings.window], executor)
    with database.read() as connection:
        window = corpora.counted_windows(connection, corpus)[settings.window]
    settled = settings.settled(
        settings.words or _kind_of_words(tokens), _min_pair_count(settings, corpus, **window)
    )
    words = pools.counted_words(database, corpus, settings.window)
    if settings.max_words:
        commonest = words.sort_by([("word_count", "descending"), ("word_id", "ascending")])
        words = commonest[: settings.max_words].sort_by("word_id")
    spell = tokens.subword_spellings if settled.words == "subword" else tokens.whole_token_spellings
    spellings = spell(words["word"].to_pylist())
    words = words.filter(
        pc.is_in(words["word"], pa.array([word for word, _ in spellings], pa.string()))
    )
    _check_word_count(len(words), checkpoint, corpus)
    log.info(
        "Using %s %s words of %s, and pairs in %d or more windows.",
        f"{len(words):,}",
        settled.words,
        corpus.name,
        settled.min_pair_count,
    )
    vertices = words.append_column("vertex", pa.array(np.arange(len(words), dtype=np.int32)))
    return MiningPlan(
        database,
        checkpoint,
        decoder,
        corpus,
        settled,
        directions,
        window["total_windows"],
        tokens,
        spellings,
        vertices,
    )


def _kind_of_words(tokens: Tokens) -> str:
    vocabulary = starter_vocabulary()
    covered = {word for word, _ in tokens.whole_token_spellings(vocabulary)}
    is_enough = len(covered) >= ENOUGH_WHOLE_TOKEN_WORDS * len(vocabulary)
    return "whole-token" if is_enough else "subword"


def _min_pair_count(
    settings: MiningSettings, corpus: Corpus, total_windows: int, min_pair_count: int
) -> int:
    """The given count, or about what two meetings of a pair add up to; less in a small corpus.

    One meeting lies in up to `window` windows of a long document, but in one of a short one.
    """
    wanted = settings.min_pair_count
    if wanted is None:
        windows_per_meeting = max(settings.window * total_windows / corpus.tokens, 1)
        wanted = max(round(2 * windows_per_meeting * min(corpus.tokens / 200_000, 1)), 1)
    elif max(wanted, 1) < min_pair_count:
        log.warning("%s stores only pairs in %d or more windows.", corpus.name, min_pair_count)
    return max(wanted, min_pair_count)


def _check_word_count(count: int, checkpoint: Checkpoint, corpus: Corpus) -> None:
    if count == 0:
        raise TopicscopeError(
            f"The tokens of {checkpoint.source} spell no word of corpus {corpus.name!r}. "
            "Try --words subword or another corpus; for `explain`, another --reference."
        )
    if count > MAX_WORDS:
        raise TopicscopeError(
            f"Mining takes at most {MAX_WORDS:,} words, and {checkpoint.source} spells {count:,} "
            f"of corpus {corpus.name!r}. Pass --max-words {MAX_WORDS}."
        )
