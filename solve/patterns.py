"""A neuron as a sum of concepts. A pattern is a concept and a weight.

At a position, the prediction is a baseline plus the weights of the patterns that hold, cut at 0.
The fit needs no activations, only their sums over the positions where each concept holds.
"""

from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csc_array, csr_array
from torch.nn import functional

from topicscope.solve.concepts import Holding, Map, Text
from topicscope.solve.kernel import kernel, summing_kernel
from topicscope.solve.matrices import transposed

MAX_PATTERNS = 30
MAX_LABEL_PATTERNS = 5
NONE = -1

# A weight is shrunk as if its concept had also held in this many passages, to no effect.
RIDGE = 3.0
# "Late in the text" and "not early" predict alike, and the first reads better.
NEGATIVE_DISCOUNT = 0.8
# A pattern must explain this share of what the first did, and a label's this share of its first.
LEAST_GAIN = 1e-4
LEAST_LABEL_GAIN = 0.02
# In choosing a label, the strongest contexts count for this share of the neuron's variance.
PEAK_SHARE = 0.15
OVERLAP_ROWS = 32


class Overlaps(NamedTuple):
    """The Gram matrix of the concepts, as sparse rows: how often each two hold together."""

    offsets: np.ndarray
    others: np.ndarray
    together: np.ndarray
    counts: np.ndarray  # How often each holds.
    ridges: np.ndarray
    tokens: int


class Patterns(NamedTuple):
    """Rows are neurons. Unused places have the concept NONE and the weight 0."""

    concepts: np.ndarray
    weights: np.ndarray
    baselines: np.ndarray


class Fit(NamedTuple):
    patterns: Patterns  # The highest share first.
    shares: np.ndarray  # Of the variance that a neuron's patterns explain together.
    label: Patterns  # The same concepts. All but five at most have the weight 0.


def count_overlaps(holding: Holding, text: Text, mapping: Map = map) -> Overlaps:
    """Over `text`, with which `holding` starts."""
    offsets = holding.offsets[: len(text.token_ids) + 1]

    def rows_from(first: int) -> tuple[np.ndarray, ...]:
        rows = np.zeros((min(OVERLAP_ROWS, holding.count - first), holding.count), np.float32)
        _count_pairs(rows, bounds[first:], positions, holding.concepts, offsets)
        places = np.flatnonzero(rows != 0)
        sizes = np.bincount(places // holding.count, minlength=len(rows))
        others = (places % holding.count).astype(np.uint16)
        return sizes, others, rows.ravel()[places], rows.diagonal(first).copy()

    bounds, positions = _by_concept(holding.concepts, offsets, holding.count)
    parts = mapping(rows_from, range(0, holding.count, OVERLAP_ROWS))
    sizes, others, together, own = map(np.concatenate, zip(*parts, strict=True))
    passages = _count_passages(holding.concepts, offsets[text.starts], holding.count)
    ridges = (RIDGE * np.maximum(own, 1) / np.maximum(passages, 1)).astype(np.float32)
    starts = np.append(0, sizes.cumsum())
    return Overlaps(starts, others, together, own, ridges, len(text.token_ids))


def add_sums(sums: np.ndarray, groups: csc_array, values: np.ndarray) -> None:
    """sums += groups.T @ values, for [positions, groups] of 0 and 1, with no dense product."""
    [held] = np.nonzero(np.diff(groups.indptr))
    rows, firsts, table = map(torch.from_numpy, (groups.indices, groups.indptr[held], values))
    totals = functional.embedding_bag(rows, table, firsts, mode="sum")
    _add_rows(sums, held, totals.numpy())


def fit_patterns(
    overlaps: Overlaps,
    sums: np.ndarray,
    means: np.ndarray,
    variances: np.ndarray,
    at_peaks: csr_array,
    peaks: np.ndarray,
) -> Fit:
    """Add concepts one by one, each for what it explains beyond those chosen.

    This is orthogonal least squares. `sums` is [concepts, neurons], of activations cut at 0.
    `peaks` are each neuron's [neurons, contexts] strongest, and `at_peaks` has a row for each.
    """
    count, tokens = len(means), overlaps.tokens
    covariances = _covariances(transposed(sums), overlaps.counts, means)
    concepts = np.full((count, MAX_PATTERNS), NONE)
    factors = np.tile(np.eye(MAX_PATTERNS), (count, 1, 1))
    gains = np.zeros((count, MAX_PATTERNS))
    _choose(concepts, factors, gains, covariances, variances, overlaps)
    weights = np.linalg.solve(factors.mT, gains[..., None])[..., 0]
    frequencies = overlaps.counts[concepts] / tokens * (concepts != NONE)

    rows = np.arange(peaks.size).reshape(*peaks.shape, 1)
    holds = _look_up(at_peaks, rows, concepts[:, None]) - frequencies[:, None]
    rises = np.maximum(peaks - means[:, None], 0)
    emphasis = PEAK_SHARE * tokens * variances / np.maximum(np.square(rises).sum(axis=1), 1e-30)
    label_weights = np.zeros_like(weights)
    for row, factor in enumerate(factors):
        gram, covariance = factor @ factor.T, factor @ gains[row]
        extra = emphasis[row] * holds[row].T * (rises[row] > 0)
        own = _choose_label(gram + extra @ holds[row], covariance + extra @ rises[row])
        label_weights[row] = _positive_weights(gram, covariance, own)

    order = np.arange(count)[:, None], np.argsort(-np.square(gains), axis=1, kind="stable")
    patterns, label = (
        Patterns(
            concepts[order],
            each[order].astype(np.float32),
            (means - (each * frequencies).sum(axis=1)).astype(np.float32),
        )
        for each in (weights, label_weights)
    )
    explained = np.square(gains[order])
    return Fit(patterns, explained / explained.sum(axis=1, keepdims=True).clip(1e-30), label)


def predict(patterns: Patterns, holds: csc_array) -> np.ndarray:
    """[neurons, positions], from [positions, concepts] of 0 and 1."""
    predicted = np.repeat(patterns.baselines[:, None], holds.shape[0], axis=1)
    _add_weights(predicted, patterns.concepts, patterns.weights, holds.indptr, holds.indices)
    return np.maximum(predicted, 0, out=predicted)


def weights_at(patterns: Patterns, holds: csr_array) -> np.ndarray:
    """[neurons, positions, patterns]: what each adds, where each neuron has rows of its own."""
    rows = np.arange(holds.shape[0]).reshape(len(patterns.concepts), -1, 1)
    return _look_up(holds, rows, patterns.concepts[:, None]) * patterns.weights[:, None]


def _look_up(holds: csr_array, rows: np.ndarray, concepts: np.ndarray) -> np.ndarray:
    rows, concepts = np.broadcast_arrays(rows, concepts)
    return holds[rows.ravel(), concepts.ravel()].reshape(rows.shape) * (concepts != NONE)


def _choose_label(gram: np.ndarray, covariance: np.ndarray) -> list[int]:
    """The same greedy choice among a neuron's patterns, of those that raise it."""
    chosen: list[int] = []
    least = 0.0
    while len(chosen) < MAX_LABEL_PATTERNS:
        gains = np.square(covariance.clip(0)) / gram.diagonal().clip(1e-9)
        gains[chosen] = 0
        best = int(gains.argmax())
        if gains[best] <= least:
            break
        chosen.append(best)
        least = max(least, LEAST_LABEL_GAIN * gains[best])
        along = gram[best] / gram[best, best]
        covariance, gram = covariance - along * covariance[best], gram - np.outer(along, gram[best])
    return chosen


def _positive_weights(gram: np.ndarray, covariance: np.ndarray, chosen: list[int]) -> np.ndarray:
    """Least squares on the chosen patterns, less any that the others turn negative."""
    weights = np.zeros(len(gram))
    weights[chosen] = np.linalg.solve(gram[np.ix_(chosen, chosen)], covariance[chosen])
    kept = [each for each in chosen if weights[each] > 0]
    return weights if kept == chosen else _positive_weights(gram, covariance, kept)


@kernel
def _covariances(sums: np.ndarray, counts: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Overwrites the [neurons, concepts] sums."""
    for neuron in range(len(sums)):
        own, mean = sums[neuron], means[neuron]
        for concept in range(len(own)):
            own[concept] -= counts[concept] * mean
    return sums


@summing_kernel
def _choose(
    concepts: np.ndarray,
    factors: np.ndarray,
    gains: np.ndarray,
    covariances: np.ndarray,
    variances: np.ndarray,
    overlaps: Overlaps,
) -> None:
    """Fills the Cholesky factor of the chosen concepts' covariances, and the root of each gain."""
    counts, size = overlaps.counts, len(overlaps.counts)
    spreads = counts * (np.float32(1) - counts / np.float32(overlaps.tokens)) + overlaps.ridges
    # Row k is the covariance of every concept with the part of the k-th choice that is new.
    basis = np.empty((MAX_PATTERNS, size), np.float32)
    worth, overlap = np.empty(size, np.float32), np.empty(MAX_PATTERNS, np.float32)
    for neuron in range(len(covariances)):
        left, unexplained, least = covariances[neuron], spreads.copy(), 2 * variances[neuron]
        for step in range(MAX_PATTERNS):
            for other in range(size):
                discount = np.float32(1 if left[other] > 0 else NEGATIVE_DISCOUNT)
                spread = max(unexplained[other], overlaps.ridges[other])
                worth[other] = discount * left[other] * left[other] / spread
            best = worth.view(np.int32).argmax()  # Positive floats sort as their bits do.
            if not worth[best] > least > 0:
                break
            least = max(least, LEAST_GAIN * worth[best])
            row, frequency = basis[step], counts[best] / np.float32(overlaps.tokens)
            for other in range(size):
                row[other] = -frequency * counts[other]
            for place in range(overlaps.offsets[best], overlaps.offsets[best + 1]):
                row[overlaps.others[place]] += overlaps.together[place]
            for at in range(step):
                factors[neuron, step, at] = overlap[at] = basis[at, best]
            for at in range(0, step - 3, 4):  # Four at a time, so as not to wait on stores.
                a, b, c, d = basis[at], basis[at + 1], basis[at + 2], basis[at + 3]
                w, x, y, z = overlap[at], overlap[at + 1], overlap[at + 2], overlap[at + 3]
                for other in range(size):
                    row[other] -= w * a[other] + x * b[other] + y * c[other] + z * d[other]
            for at in range(step - step % 4, step):
                before, share = basis[at], overlap[at]
                for other in range(size):
                    row[other] -= share * before[other]
            length = np.sqrt(max(unexplained[best], overlaps.ridges[best]))
            gain, scale = left[best] / length, np.float32(1) / length
            for other in range(size):
                row[other] *= scale
                left[other] -= gain * row[other]
                unexplained[other] -= row[other] * row[other]
            unexplained[best] = np.inf
            concepts[neuron, step], gains[neuron, step] = best, gain
            factors[neuron, step, step] = length


@kernel
def _by_concept(
    concepts: np.ndarray, offsets: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """(bounds, positions): where each holds. SciPy would take several times the memory."""
    bounds, positions = np.zeros(count + 2, np.int64), np.empty(offsets[-1], np.uint32)
    for concept in concepts[: offsets[-1]]:
        bounds[concept + 2] += 1
    bounds = bounds.cumsum()
    for position in range(len(offsets) - 1):
        for concept in concepts[offsets[position] : offsets[position + 1]]:
            positions[bounds[concept + 1]] = position
            bounds[concept + 1] += 1
    return bounds, positions


@kernel
def _count_pairs(
    rows: np.ndarray,
    bounds: np.ndarray,
    positions: np.ndarray,
    concepts: np.ndarray,
    offsets: np.ndarray,
) -> None:
    """A row at a time, so that it stays in the cache. `bounds` are those of its `positions`."""
    for index, row in enumerate(rows):
        for position in positions[bounds[index] : bounds[index + 1]]:
            for other in concepts[offsets[position] : offsets[position + 1]]:
                row[other] += 1


@kernel
def _count_passages(concepts: np.ndarray, offsets: np.ndarray, count: int) -> np.ndarray:
    passages, latest = np.zeros(count), np.full(count, NONE)
    for passage in range(len(offsets) - 1):
        for concept in concepts[offsets[passage] : offsets[passage + 1]]:
            passages[concept] += latest[concept] != passage
            latest[concept] = passage
    return passages


@kernel
def _add_rows(sums: np.ndarray, rows: np.ndarray, values: np.ndarray) -> None:
    for index, row in enumerate(rows):
        total, own = sums[row], values[index]
        for column in range(len(total)):
            total[column] += own[column]


@kernel
def _add_weights(
    predicted: np.ndarray,
    concepts: np.ndarray,
    weights: np.ndarray,
    offsets: np.ndarray,
    positions: np.ndarray,
) -> None:
    for neuron in range(len(predicted)):
        for rank in range(concepts.shape[1]):
            concept, weight = concepts[neuron, rank], weights[neuron, rank]
            if weight != 0:
                for position in positions[offsets[concept] : offsets[concept + 1]]:
                    predicted[neuron, position] += weight
