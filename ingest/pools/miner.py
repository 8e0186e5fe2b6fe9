"""One shard of mining: token pools to word pools to word sets to topics, as Arrow tables."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from topicscope.ingest.engine.arrays import rows_to_lists, to_lists
from topicscope.ingest.engine.spool import Tables
from topicscope.ingest.engine.timing import timed
from topicscope.ingest.pools.projector import Projector
from topicscope.ingest.pools.settings import SettledSettings
from topicscope.solve.cliques import solve_cliques
from topicscope.solve.topics import CliqueSolver, Topics, best_npmi, solve_word_sets, split_pools
from topicscope.solve.word_graph import WordGraph
from topicscope.solve.word_pools import (
    Lexicon,
    WordPools,
    random_token_pools,
    random_word_pools,
    recover_words,
)
from topicscope.warehouse.neurons import POLARITIES, RANDOM, TOPICS_PER_POOL, pool_id

# Neurons, or random pools, in a shard.
BLOCK_SIZE = 768
MILP_BLOCK_SIZE = 4
NULL_BLOCK_SIZE = 2_000


class Neurons(NamedTuple):
    """Some neurons of one block. For random pools, the numbers of the draws."""

    path: str
    layer: int
    neurons: np.ndarray
    token_ids: np.ndarray | None = None  # [2, neurons, pool_size], where they are stored already
    directions: np.ndarray | None = None


class NullBlock(NamedTuple):
    """Random pools with `band` words each."""

    max_set_size: int
    band: int
    block: int


@dataclass(frozen=True)
class Miner:
    projector: Projector
    words: pa.Array  # by vertex
    lexicon: Lexicon
    graph: WordGraph
    settings: SettledSettings

    def __call__(self, shard: Neurons | NullBlock) -> Tables:
        if isinstance(shard, NullBlock):
            return self._draw_null(shard)
        if shard.path == RANDOM:
            return self._mine(shard, "pos", self._random_tokens(shard.neurons))
        token_ids = shard.token_ids
        projected: Tables = {}
        if token_ids is None:
            token_ids, projected = self._project(shard)
        mined = [self._mine(shard, *side) for side in zip(POLARITIES, token_ids, strict=True)]
        return projected | {
            name: pa.concat_tables(side[name] for side in mined) for name in mined[0]
        }

    def _project(self, shard: Neurons) -> tuple[np.ndarray, Tables]:
        token_ids, quantiles, moments = self.projector(
            shard.path, shard.layer, shard.neurons, shard.directions
        )
        sides = np.ascontiguousarray(token_ids.swapaxes(0, 1))
        tables = (
            pa.table(
                place_of(shard, polarity, shard.neurons)
                | {"token_ids": rows_to_lists(side), "logit_quantiles": rows_to_lists(quantiles)}
            )
            for polarity, side in zip(POLARITIES, sides, strict=True)
        )
        projected = {"token_pools": pa.concat_tables(tables)}
        if moments is not None:
            spread, kurtosis = (pa.array(column, from_pandas=True) for column in moments.T)
            place = {"layer": np.full(len(spread), shard.layer), "neuron": shard.neurons}
            projected["logit_moments"] = pa.table(place | {"spread": spread, "kurtosis": kurtosis})
        return sides, projected

    def _random_tokens(self, draws: np.ndarray) -> np.ndarray:
        """Random token pools, cut from a whole block so that none depends on how many are asked."""
        generator = np.random.default_rng([self.settings.seed, 0, draws[0] // BLOCK_SIZE])
        size = self.projector.pool_size
        return random_token_pools(generator, BLOCK_SIZE, size, self.lexicon.token_count)[
            draws % BLOCK_SIZE
        ]

    def _draw_null(self, null: NullBlock) -> Tables:
        generator = np.random.default_rng([self.settings.seed, 1, null.band, null.block])
        scores = np.full(NULL_BLOCK_SIZE, np.nan)
        if null.band >= self.settings.min_set_size:
            word_pools = random_word_pools(generator, NULL_BLOCK_SIZE, self.lexicon, null.band)
            scores = best_npmi(self.solve(word_pools, null.max_set_size, RANDOM), NULL_BLOCK_SIZE)
        keys = {name: [value] for name, value in null._asdict().items()}
        return {"null_draws": pa.table(keys | {"top1_npmi": rows_to_lists(scores[None])})}

    def _mine(self, shard: Neurons, polarity: str, token_ids: np.ndarray) -> Tables:
        return self.solve_pools(shard, polarity, self.word_pools(token_ids))[0]

    def word_pools(self, token_ids: np.ndarray) -> WordPools:
        word_limit = self.settings.word_limit if self.settings.words == "subword" else None
        with timed("word pools"):
            return recover_words(self.lexicon, token_ids, word_limit, self.settings.pool_size_step)

    def solve_pools(self, shard: Neurons, polarity: str, pools: WordPools) -> tuple[Tables, Topics]:
        """(the rows of one side's pools and topics, the topics as arrays)."""
        topics = self.solve(pools, self.settings.set_size_limit(polarity), shard.path)
        with timed("tables"):
            of_topics = place_of(shard, polarity, shard.neurons[topics.pools])
            tables = {
                "pools": _pool_rows(place_of(shard, polarity, shard.neurons), pools, topics),
                "neuron_topics": self._topic_rows(of_topics, topics),
            }
        return tables, topics

    def solve(self, pools: WordPools, max_set_size: int, path: str) -> Topics:
        with timed("word sets"):
            word_sets = split_pools(
                self.graph, pools.words, pools.offsets, self.settings.min_set_size, max_set_size
            )
        with timed("cliques"):
            return solve_word_sets(self.graph, word_sets, self._solver(path))

    def _solver(self, path: str) -> CliqueSolver:
        """The chosen solver, but never the MILP for random pools: it would take days."""
        solve = solve_cliques
        if self.settings.solver == "milp" and path != RANDOM:
            from topicscope.solve.milp import solve_cliques_milp as solve
        return partial(
            solve, clique_size=self.settings.topic_size, time_limit=self.settings.time_limit
        )

    def _topic_rows(self, place: dict[str, np.ndarray], topics: Topics) -> pa.Table:
        count, size = topics.words.shape
        topic_ids = place.pop("pool_id") * TOPICS_PER_POOL + topics.ranks
        columns = {
            "topic_id": topic_ids,
            "rank": topics.ranks,
            "words": to_lists(self.words.take(topics.words.ravel()), np.arange(count + 1) * size),
            "spare_words": to_lists(self.words.take(topics.spare_words), topics.spare_offsets),
            "npmi": topics.npmi,
            "is_optimal": topics.is_optimal,
        }
        return pa.table(place | columns)


def _pool_rows(place: dict[str, np.ndarray], word_pools: WordPools, topics: Topics) -> pa.Table:
    count = len(word_pools.tokens_used)
    set_sizes = np.diff(topics.spare_offsets) + topics.words.shape[1]
    columns = {
        "token_count": word_pools.tokens_used,
        "word_count": np.diff(word_pools.offsets),
        "word_set_count": np.bincount(topics.pools, minlength=count),
        "words_in_sets": np.bincount(topics.pools, set_sizes, count).astype(np.int32),
        "top1_npmi": pa.array(best_npmi(topics, count), from_pandas=True),
    }
    return pa.table(place | columns)


def place_of(shard: Neurons, polarity: str, neurons: np.ndarray) -> dict[str, np.ndarray]:
    return {
        "pool_id": pool_id(shard.path, shard.layer, neurons, polarity),
        "path": pa.repeat(shard.path, len(neurons)),
        "layer": np.full(len(neurons), shard.layer),
        "neuron": neurons,
        "polarity": pa.repeat(polarity, len(neurons)),
    }
