"""The two shards of a block of neurons: its fit, and the rows that are stored of it."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import torch
from scipy.sparse import csc_array, csr_array

from topicscope.ingest.engine.arrays import to_lists
from topicscope.ingest.engine.spool import Tables
from topicscope.ingest.engine.timing import timed
from topicscope.ingest.explain.inputs import Inputs
from topicscope.ingest.explain.tallies import Fitted, HeldOut, Training
from topicscope.ingest.models.devices import device_lock
from topicscope.ingest.pools.miner import Miner, Neurons, place_of
from topicscope.solve.matrices import transposed
from topicscope.solve.patterns import NONE, Overlaps, fit_patterns, weights_at
from topicscope.solve.peaks import STRONGEST
from topicscope.solve.token_means import estimate_means, most_fired_on
from topicscope.solve.word_lifts import topic_lifts
from topicscope.solve.word_pools import WordPools
from topicscope.warehouse.neurons import DIRECTION, FIRES, POLARITIES

# A label names patterns only if they reach this score, and chance does so at most this often.
LEAST_LABEL_SCORE, LABEL_P_VALUE = 0.1, 1e-4
# A pattern accounts for a context if it adds most there, and all add this share of the activation.
ACCOUNTED_SHARE = 0.1
RANDOM_DIRECTIONS = 256


class ToFit(NamedTuple):
    training: Training
    at_peaks: csr_array  # [sides * slots, concepts]


class ToStore(NamedTuple):
    layer: int
    held_out: HeldOut
    at_peaks: csr_array


@dataclass(frozen=True)
class Explainer:
    miner: Miner
    inputs: Inputs
    overlaps: Overlaps
    of_tokens: csc_array  # [seen tokens, concepts]: those that hold by the token alone.
    needs_context: np.ndarray
    bands: list[np.ndarray]
    directions: np.ndarray | None  # Of an autoencoder's features, in place of the neurons'.

    def fit(self, shard: ToFit) -> Fitted:
        (training, at_peaks), inputs, tokens = shard, self.inputs, self.overlaps.tokens
        with timed("patterns"):
            means = training.token_sums.sum(axis=0, dtype=float) / tokens
            variances = training.squares / tokens - means**2
            variances *= variances > 1e-5 * means**2  # Less is the rounding of a constant.
            sums = training.concept_sums(self.of_tokens, self.needs_context)
            peaks = at_peaks, training.sides.peaks.heights
            fit = fit_patterns(self.overlaps, sums, means, variances, *peaks)
        with timed("word pools"):
            counts = np.bincount(inputs.text.training.token_ids)[inputs.seen]
            seen, tested, words = (
                np.searchsorted(inputs.alone, each)
                for each in (inputs.seen, inputs.tested, inputs.word_tokens)
            )
            alone = torch.from_numpy(training.alone).float().numpy()  # Quicker than NumPy is.
            estimates = estimate_means(training.token_sums, counts, seen, alone)
            by_word, by_token = transposed(estimates[words]), estimates[tested]
            size = self.miner.settings.pool_size // 2
            return Fitted(fit, by_token, most_fired_on(by_word, size) if len(words) else [])

    def rows(self, shard: ToStore) -> Tables:
        """Keyed by the name of their table."""
        sides = shard.held_out.sides
        parts = [self._writes(shard.layer, sides.neurons[sides.signs > 0]), self._fires(shard)]
        for polarity, sign in zip(POLARITIES, (1, -1), strict=True):
            if len(self.inputs.words) and (sides.signs == sign).any():
                parts.append(self._topics(shard, polarity, np.flatnonzero(sides.signs == sign)))
        by_name = defaultdict(list)
        for tables in parts:
            for name, table in tables.items():
                by_name[name].append(table)
        return {
            name: pa.concat_tables(tables, promote_options="permissive")
            for name, tables in by_name.items()
        }

    def _writes(self, layer: int, neurons: np.ndarray) -> Tables:
        given = None if self.directions is None else self.directions[neurons]
        tables = self.miner(Neurons("hi-i", layer, neurons, directions=given))
        if given is None:
            decoder = self.miner.projector.decoder.get()
            with device_lock(decoder.device), torch.inference_mode():
                given = decoder.directions(layer, torch.tensor(neurons)).cpu().numpy()
        moments, usual = tables["logit_moments"], np.linalg.norm(given, axis=1) * self._usual_spread
        shares = moments["spread"].to_numpy() / np.where(usual > 0, usual, np.nan)
        return tables | {"logit_moments": moments.append_column("spread_ratio", _nullable(shares))}

    @cached_property
    def _usual_spread(self) -> float:
        """Of the logits of a random direction of length 1."""
        projector = self.miner.projector
        width = projector.decoder.get().anatomy.residual_size
        matrix = np.random.default_rng(0).standard_normal((RANDOM_DIRECTIONS, width), np.float32)
        moments = projector(DIRECTION, 0, np.arange(len(matrix)), matrix).moments
        assert moments is not None
        return float(np.sqrt(np.square(moments[:, 0]).mean() / width))

    def _fires(self, shard: ToStore) -> Tables:
        held_out, text = shard.held_out, self.inputs.text.whole
        sides, (patterns, shares, label) = held_out.sides, held_out.fitted.fit
        score, label_score, token_score = held_out.scores()
        is_described = _described_sides(held_out, label_score)
        is_beyond_chance = held_out.label_p_values() <= LABEL_P_VALUE
        names_any = is_described & is_beyond_chance & (label_score >= LEAST_LABEL_SCORE)
        in_label = names_any[:, None] & (label.weights > 0)
        label_score = np.where(
            is_described, np.where(names_any, label_score, 0 * np.abs(label_score)), np.nan
        )
        firing = {
            "activation_score": _nullable(score),
            "token_score": _nullable(token_score),
            "label_score": _nullable(label_score),
            "is_described": is_described,
            "baseline": patterns.baselines,
            "label_baseline": label.baselines * names_any,
            "fire_share": sides.firings / len(text.token_ids),
            "peak": sides.peaks.heights.max(axis=1),
        }
        used = np.nonzero(patterns.concepts != NONE)
        pattern_columns = {
            "rank": used[1] + 1,
            "concept_id": patterns.concepts[used],
            "weight": patterns.weights[used],
            "share": shares[used],
            "label_weight": pa.array(label.weights[used], mask=~in_label[used]),
        }
        found = {
            "firing": (np.arange(len(score)), firing),
            "neuron_patterns": (used[0], pattern_columns),
            "explained_contexts": self._contexts(shard, in_label),
        }
        return {
            name: pa.table(
                columns
                | {
                    "layer": np.full(len(owners), shard.layer),
                    "neuron": sides.neurons[owners],
                    "polarity": pa.array(POLARITIES).take((sides.signs[owners] < 0).astype(int)),
                }
            )
            for name, (owners, columns) in found.items()
        }

    def _contexts(self, shard: ToStore, in_label: np.ndarray) -> tuple[np.ndarray, dict]:
        """(the side of each context, their columns)."""
        sides, fit, starts = (
            shard.held_out.sides,
            shard.held_out.fitted.fit,
            self.inputs.text.whole.starts,
        )
        owners, slots = chosen = sides.peaks.ranked()
        own, named = (
            weights_at(each, shard.at_peaks)[chosen] for each in (fit.patterns, fit.label)
        )
        named *= in_label[owners]
        least = ACCOUNTED_SHARE * sides.peaks.heights[chosen]
        is_named = named.sum(axis=1) >= least
        ranks = np.where(is_named, named.argmax(axis=1), own.argmax(axis=1)) + 1
        is_accounted = is_named | (np.minimum(own.sum(axis=1), 2 * own.max(axis=1)) >= least)
        places = sides.peaks.places[chosen]
        passages = np.searchsorted(starts, places, side="right") - 1
        windows = sides.peaks.windows[chosen] * sides.signs[owners, None]
        is_there = ~np.isnan(windows)
        return owners, {
            "rank": np.arange(len(owners)) - np.searchsorted(owners, owners) + 1,
            "is_strongest": slots < STRONGEST,
            "passage": passages,
            "first_place": (places - starts[passages] - sides.peaks.before).clip(0),
            "peak_place": places - starts[passages],
            "activations": to_lists(windows[is_there], np.append(0, is_there.sum(axis=1).cumsum())),
            "pattern_rank": pa.array(ranks, mask=~is_accounted),
        }

    def _topics(self, shard: ToStore, polarity: str, own: np.ndarray) -> Tables:
        """Topics among the words that training text says it fires on, tested on held-out text."""
        inputs, held_out = self.inputs, shard.held_out
        neurons = Neurons(FIRES, shard.layer, held_out.sides.neurons[own])
        ranked = [held_out.fitted.pools[side] for side in own]
        sizes = np.array(list(map(len, ranked)))
        offsets = np.append(0, sizes.cumsum())
        words = inputs.words[np.concatenate(list(map(np.sort, ranked)))].astype(np.int32)
        tables, topics = self.miner.solve_pools(neurons, polarity, WordPools(words, offsets, sizes))
        with timed("topic tests"):
            means = transposed(held_out.word_sums)[own] / held_out.word_counts
            members = np.searchsorted(inputs.words, topics.words)
            lifts = topic_lifts(means, self.bands, topics.pools, members)
            spreads = held_out.word_spreads()[own][topics.pools]
        evidence = {
            "topic_id": tables["neuron_topics"]["topic_id"],
            "strength": _nullable(lifts.sizes / np.where(spreads > 0, spreads, np.nan)),
            "p_value": lifts.p_values,
            "lift": lifts.sizes,
        }
        pools = place_of(neurons, polarity, neurons.neurons) | {
            "token_ids": to_lists(inputs.word_tokens[np.concatenate(ranked)], offsets),
            "logit_quantiles": to_lists(np.empty(0, np.float32), 0 * offsets),
        }
        return tables | {"topic_evidence": pa.table(evidence), "token_pools": pa.table(pools)}


def _described_sides(held_out: HeldOut, label_scores: np.ndarray) -> np.ndarray:
    """Of each neuron's sides, the one in which its label would explain more variance."""
    sides, explained = held_out.sides, np.nan_to_num(label_scores).clip(0) ** 2
    heights = sides.peaks.heights.max(axis=1)
    order = np.lexsort([-heights, -explained * held_out.variances[0], sides.columns])
    return np.isin(np.arange(len(order)), order[np.diff(sides.columns[order], prepend=-1) != 0])


def _nullable(values: np.ndarray) -> pa.Array:
    return pa.array(values, from_pandas=True)
