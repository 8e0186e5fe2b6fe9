"""What is added up of a block of neurons while the batches pass, in memory that no text grows.

A side is a neuron and a sign. Its values are the activations times the sign, cut at 0.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csc_array

from topicscope.ingest.corpora.passages import TOKENS_AFTER, TOKENS_BEFORE
from topicscope.ingest.explain.inputs import Batch, Inputs
from topicscope.solve.concepts import Holding
from topicscope.solve.matrices import moments, transposed
from topicscope.solve.patterns import Fit, add_sums, predict
from topicscope.solve.peaks import Peaks
from topicscope.solve.significance import correlation_p_values

# GELU dips to -0.17. A neuron that never rises this many times as far works in that dip.
DIP_RATIO = 3.0
LARGEST_HALF = float(np.finfo(np.float16).max)


class Rows(NamedTuple):
    """A batch of text, and the groups that its rows belong to. Every block shares them."""

    batch: Batch
    concepts: csc_array  # [tokens, concepts]. In training text, only those that need context.
    tokens: np.ndarray  # Each one's index among the distinct tokens of its part of the text.
    # In training text [tokens, distinct tokens]. In held-out text [tokens and copies, words].
    groups: csc_array

    @classmethod
    def of(cls, batch: Batch, inputs: Inputs, holding: Holding, is_held_out: bool) -> "Rows":
        token_ids = np.concatenate(batch.passages)
        distinct = inputs.tested if is_held_out else inputs.seen
        members = tokens = np.searchsorted(distinct, token_ids)
        if is_held_out:
            members = inputs.word_of_token[np.append(token_ids, batch.token_ids)]
        [rows] = np.nonzero(members >= 0)
        shape = len(members), len(inputs.words if is_held_out else distinct)
        groups = csc_array((np.ones(len(rows), np.float32), (rows, members[rows])), shape)
        concepts = holding.at(np.arange(batch.starts[0], batch.starts[-1])).tocsc()
        concepts = concepts if is_held_out else concepts[:, holding.needs_context]
        return cls(batch, concepts, tokens, groups)


@dataclass
class Sides:
    """A block's sides, the positive ones first, with what is counted over all the text."""

    neurons: np.ndarray
    signs: np.ndarray
    columns: np.ndarray  # Each one's neuron, as an index in the block.
    firings: np.ndarray
    peaks: Peaks

    @classmethod
    def of(cls, block: np.ndarray, has_negative: np.ndarray) -> "Sides":
        columns = np.append(np.arange(len(block)), np.flatnonzero(has_negative))
        signs = np.where(np.arange(len(columns)) < len(block), 1, -1).astype(np.float32)
        peaks = Peaks.empty(len(columns), TOKENS_BEFORE, TOKENS_AFTER)
        return cls(block[columns], signs, columns, np.zeros(len(columns), int), peaks)

    def only(self, kept: np.ndarray) -> "Sides":
        names = self.neurons[kept], self.signs[kept], self.columns[kept]
        return Sides(*names, self.firings[kept], self.peaks.of(kept))

    def signed(self, activations: np.ndarray) -> np.ndarray:
        negative = activations[:, self.columns[activations.shape[1] :]]
        return np.hstack([activations, -negative]) if negative.size else activations

    def add(self, activations: np.ndarray, batch: Batch, is_held_out: bool) -> np.ndarray:
        """Returns the sides' values, on the text and then on the copies."""
        signed, tokens = self.signed(activations), batch.starts[-1] - batch.starts[0]
        self.peaks.add(signed[:tokens], batch.starts, with_weaker=is_held_out)
        self.firings += (signed[:tokens] > 0).sum(axis=0, dtype=np.int32)
        return np.maximum(signed, 0)


class Training:
    """All that the fit needs to know of the training text."""

    def __init__(
        self, block: np.ndarray, first: np.ndarray, is_signed: bool, inputs: Inputs, concepts: int
    ) -> None:
        """`first` is the first batch's activations, which rule out most negative sides.

        `concepts` counts those that need context. The others' sums follow from the tokens'.
        """
        self.sides = Sides.of(block, is_signed | _stays_low(first.max(axis=0), -first.min(axis=0)))
        count, self._is_signed = len(self.sides.neurons), is_signed
        self.context_sums = np.zeros((concepts, count), np.float32)
        self.token_sums = np.zeros((len(inputs.seen), count), np.float32)
        self.alone = np.zeros((len(inputs.alone), count), np.float16)
        self.squares = np.zeros(count)

    def add_text(self, activations: np.ndarray, rows: Rows) -> None:
        values = self.sides.add(activations, rows.batch, is_held_out=False)
        add_sums(self.context_sums, rows.concepts, values)
        add_sums(self.token_sums, rows.groups, values)
        self.squares += np.einsum("ij,ij->j", values, values)

    def add_alone(self, activations: np.ndarray, batch: Batch) -> None:
        values = torch.tensor(self.sides.signed(activations)).clamp_(0, LARGEST_HALF)
        self.alone[slice(*batch.starts)] = values.half().numpy()  # NumPy converts one at a time.

    def concept_sums(self, of_tokens: csc_array, needs_context: np.ndarray) -> np.ndarray:
        """`of_tokens` is [seen tokens, concepts], of which hold by the token alone."""
        sums = np.zeros((len(needs_context), len(self.squares)), np.float32)
        sums[needs_context] = self.context_sums
        add_sums(sums, of_tokens, self.token_sums)
        return sums

    def drop_needless_sides(self) -> None:
        """A neuron that is not gated keeps its negative side only if it stayed low throughout."""
        sides, heights = self.sides, self.sides.peaks.heights.max(axis=1)
        kept = (sides.signs > 0) | self._is_signed | _stays_low(heights[sides.columns], heights)
        if not kept.all():
            self.sides, self.squares = sides.only(kept), self.squares[kept]
            self.context_sums, self.token_sums, self.alone = (
                each.compress(kept, axis=1)
                for each in (self.context_sums, self.token_sums, self.alone)
            )


class Fitted(NamedTuple):
    """What the training text says of a block's sides."""

    fit: Fit
    token_means: np.ndarray  # [distinct tokens of the held-out text, sides]
    pools: list[np.ndarray]  # The words that each fires on most, the highest first.


class HeldOut:
    """All that tests a fit."""

    def __init__(self, sides: Sides, fitted: Fitted, words: int) -> None:
        self.sides, self.fitted, count = sides, fitted, len(sides.neurons)
        self.word_sums = np.zeros((words, count), np.float32)
        self.word_counts, self._word_squares = np.zeros(words, np.float32), np.zeros(count)
        # For the real values and then each prediction: sums, sums of squares, sums of products.
        self._moments, self._tokens = np.zeros((3, 4, count)), 0
        self._highest = np.zeros((4, count))

    def add(self, activations: np.ndarray, rows: Rows) -> None:
        values = self.sides.add(activations, rows.batch, is_held_out=True)
        add_sums(self.word_sums, rows.groups, values)
        self.word_counts += np.diff(rows.groups.indptr)
        on_words = values[rows.groups.indices]
        self._word_squares += np.einsum("ij,ij->j", on_words, on_words)
        real, fit = transposed(values[: len(rows.tokens)]), self.fitted.fit
        predictions = (predict(each, rows.concepts) for each in (fit.patterns, fit.label))
        by_token = transposed(self.fitted.token_means[rows.tokens])
        for index, series in enumerate([real, *predictions, by_token]):
            self._moments[:, index] += moments(series, real)
            self._highest[index] = np.maximum(self._highest[index], series.max(axis=1))
        self._tokens += len(rows.tokens)

    @property
    def variances(self) -> np.ndarray:
        """[4, sides], of the real values and then each prediction. Rounding error counts as 0."""
        means, squares, _ = self._moments / self._tokens
        return np.where(squares - means**2 > 1e-10 * squares, squares - means**2, 0)

    def scores(self) -> np.ndarray:
        """[3, sides]: the correlations of the patterns, the label and the token means.

        NaN where the real values are constant, and 0 where only the prediction is.
        """
        (means, _, products), variances = self._moments / self._tokens, self.variances
        scales = np.sqrt(variances[0] * variances[1:])
        scores = (products[1:] - means[0] * means[1:]) / np.where(scales > 0, scales, np.inf)
        return np.where(variances[0] > 0, scores.clip(-1, 1), np.nan)

    def label_p_values(self) -> np.ndarray:
        """How likely each label's score is by chance, at most. NaN where it has none."""
        means, variances = self._moments[0] / self._tokens, self.variances
        spreads = np.sqrt(np.where(variances > 0, variances, np.nan))
        real, _, label, _ = np.maximum(self._highest - means, means) / spreads
        return correlation_p_values(self.scores()[1], self._tokens, real * label)

    def word_spreads(self) -> np.ndarray:
        """Each side's standard deviation over the held-out words, set-in ones included."""
        count = self.word_counts.sum(dtype=float)
        means = self.word_sums.sum(axis=0, dtype=float) / count
        return np.sqrt((self._word_squares / count - means**2).clip(0))


def _stays_low(highest: np.ndarray, depths: np.ndarray) -> np.ndarray:
    return (depths > 0) & (highest < DIP_RATIO * depths)
