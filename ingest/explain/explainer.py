"""One shard of `explain`: from a block of neurons' activations to all that is stored of them."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import torch
from scipy.sparse import csr_array

from topicscope.ingest.engine.arrays import to_lists
from topicscope.ingest.engine.spool import Tables
from topicscope.ingest.engine.timing import timed
from topicscope.ingest.explain.contexts import choose_contexts
from topicscope.ingest.explain.inputs import Inputs
from topicscope.ingest.pools.miner import Miner, Neurons, place_of
from topicscope.ingest.pools.plan import MiningPlan
from topicscope.solve import patterns as solver
from topicscope.solve.word_lifts import frequency_bands, topic_lifts
from topicscope.solve.word_pools import WordPools
from topicscope.warehouse.neurons import FIRES, POLARITIES


class Block(NamedTuple):
    layer: int
    neurons: np.ndarray
    activations: np.ndarray  # [rows of the inputs, neurons]


@dataclass(frozen=True)
class Explainer:
    miner: Miner
    inputs: Inputs
    polarities: tuple[str, ...]  # The signs that the model's neurons fire with.
    ngrams: solver.Ngrams
    ngram_rows: pa.Table  # token_ids and text
    word_means: csr_array
    bands: list[np.ndarray]
    directions: np.ndarray | None  # Of an autoencoder's features, in place of the neurons'.

    @classmethod
    def of(cls, plan: MiningPlan, inputs: Inputs) -> "Explainer":
        text, checkpoint = inputs.text, plan.checkpoint
        ngrams = solver.find_ngrams(text.token_ids, text.starts, text.training, inputs.alone)
        texts = list(map(plan.tokens.decode, ngrams.token_ids))
        return cls(
            plan.miner,
            inputs,
            POLARITIES if checkpoint.anatomy.is_gated and not plan.directions else POLARITIES[:1],
            ngrams,
            pa.table({"token_ids": ngrams.token_ids, "text": texts}),
            inputs.held_out_word_means(),
            frequency_bands(plan.vertices["word_count"].to_numpy()[inputs.words]),
            plan.directions.matrix if plan.directions else None,
        )

    def __call__(self, block: Block) -> Tables:
        given = None if self.directions is None else self.directions[block.neurons]
        parts = [self.miner(Neurons("hi-i", block.layer, block.neurons, directions=given))]
        parts += [self._fires(block, polarity) for polarity in self.polarities]
        by_name = defaultdict(list)
        for tables in parts:
            for name, table in tables.items():
                by_name[name].append(table)
        return {
            name: pa.concat_tables(tables, promote_options="permissive")
            for name, tables in by_name.items()
        }

    def _fires(self, block: Block, polarity: str) -> Tables:
        """The side of a block that fires with one sign."""
        text, sign = self.inputs.text, 1 if polarity == "pos" else -1
        with timed("contexts"):
            values = _to_float32(block.activations)
            contexts = choose_contexts(block.neurons, values[: text.starts[-1]], sign, text.starts)
        with timed("patterns"):
            cut = np.maximum(values if sign > 0 else np.negative(values, out=values), 0, out=values)
            training, alone = cut[: text.training], cut[self.inputs.alone_rows]
            estimates = solver.estimate_activations(self.ngrams, training, alone)
            patterns = solver.choose_patterns(self.ngrams, estimates, training.mean(axis=0))
            tables = {
                "firing": self._scores(block.neurons, cut[: text.starts[-1]], estimates, patterns),
                "neuron_patterns": self._pattern_rows(block.neurons, patterns),
                "explained_contexts": contexts,
            }
        for name, rows in tables.items():
            rows = rows.append_column("layer", pa.array(np.full(len(rows), block.layer)))
            tables[name] = rows.append_column("polarity", pa.repeat(polarity, len(rows)))
        shard = Neurons(FIRES, block.layer, block.neurons)
        return tables | (
            self._topics(shard, polarity, cut, estimates) if len(self.inputs.words) else {}
        )

    def _scores(
        self, neurons: np.ndarray, cut: np.ndarray, estimates: np.ndarray, found: solver.Patterns
    ) -> pa.Table:
        held_out = slice(self.inputs.text.training, None)
        actual, ending_at = np.ascontiguousarray(cut[held_out].T), self.ngrams.ending_at[held_out]
        predictions = {
            "activation_score": solver.predict(found, ending_at, estimates.shape[1]),
            "token_score": estimates.take(ending_at[:, 0], axis=1),
        }
        scores = {
            name: pa.array(solver.correlations(predicted, actual), from_pandas=True)
            for name, predicted in predictions.items()
        }
        rates = {
            "fire_share": (cut > 0).sum(axis=0, dtype=np.int32) / len(cut),
            "peak": cut.max(axis=0),
        }
        return pa.table({"neuron": neurons} | scores | rates)

    def _pattern_rows(self, neurons: np.ndarray, patterns: solver.Patterns) -> pa.Table:
        owners, ranks = used = np.nonzero(patterns.ngrams != solver.NONE)
        described = self.ngram_rows.take(patterns.ngrams[used])
        columns = {
            "neuron": neurons[owners],
            "rank": ranks + 1,
            "weight": patterns.weights[used],
            "share": patterns.shares[used],
        }
        return pa.table(columns | dict(zip(described.column_names, described.columns, strict=True)))

    def _topics(
        self, shard: Neurons, polarity: str, cut: np.ndarray, estimates: np.ndarray
    ) -> Tables:
        """Topics among the words that training text says it fires on, tested on held-out text."""
        inputs = self.inputs
        with timed("word pools"):
            by_word = estimates.take(np.searchsorted(inputs.alone, inputs.word_tokens), axis=1)
            ranked = _most_fired_on(by_word, self.miner.settings.pool_size // 2)
            sizes = np.array(list(map(len, ranked)))
            offsets = np.append(0, sizes.cumsum())
            words = inputs.words[np.concatenate(list(map(np.sort, ranked)))].astype(np.int32)
        tables, topics = self.miner.solve_pools(shard, polarity, WordPools(words, offsets, sizes))
        with timed("topic tests"):
            held_out = np.ascontiguousarray((self.word_means @ cut).T)
            members = np.searchsorted(inputs.words, topics.words)
            lifts = topic_lifts(held_out, self.bands, topics.pools, members)
            spreads = self._word_spreads(cut)[topics.pools]
        evidence = {
            "topic_id": tables["neuron_topics"]["topic_id"],
            "strength": pa.array(
                lifts.sizes / np.where(spreads > 0, spreads, 1), mask=spreads == 0
            ),
            "p_value": lifts.p_values,
            "lift": lifts.sizes,
        }
        pools = place_of(shard, polarity, shard.neurons) | {
            "token_ids": to_lists(inputs.word_tokens[np.concatenate(ranked)], offsets),
            "logit_quantiles": to_lists(np.empty(0, np.float32), 0 * offsets),
        }
        return tables | {"topic_evidence": pa.table(evidence), "token_pools": pa.table(pools)}

    def _word_spreads(self, cut: np.ndarray) -> np.ndarray:
        """Each neuron's standard deviation over the held-out words, set-in ones included."""
        return cut[self.word_means.indices].std(axis=0)


def _most_fired_on(estimates: np.ndarray, count: int) -> list[np.ndarray]:
    """Each neuron's highest words, the highest first, from among those above its mean."""
    ranked = []
    for row in estimates:
        top = solver.highest(row, count)
        top = top[row[top] > max(row.mean(), row.min())]
        ranked.append(top[np.argsort(-row[top], kind="stable")])
    return ranked


def _to_float32(halves: np.ndarray) -> np.ndarray:
    """torch converts with the processor's own instructions, several times as fast as NumPy."""
    return torch.from_numpy(halves).float().numpy()
