"""Both tails of each row of logits: the token pools, and the shape of the curve between them."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from topicscope.solve.kernel import kernel, lowest_bit, summing_kernel

SAMPLE_SIZE = 2048
ROWS_PER_SORT = 8  # Few enough that their keys stay in the processor's cache.
SIGN = 0x80000000
PADDING = np.iinfo(np.uint64).max


class Tails(NamedTuple):
    token_ids: np.ndarray  # [rows, 2, pool_size]: highest first, then lowest first
    logits: np.ndarray  # the same shape
    sample: np.ndarray  # [rows, samples]: evenly spaced tokens' logits, ascending
    # [rows, 2]: the mean second and fourth powers of the logits about their mean, if asked for.
    moments: np.ndarray | None = None


class Estimates(NamedTuple):
    """Rough logits of a tile of tokens: products * steps + offsets, with one of each for a row.

    A product's squared error is at most errors[0, token] + errors[1, token] * squares[row].
    """

    products: np.ndarray  # [rows, tokens]
    steps: np.ndarray
    offsets: np.ndarray
    squares: np.ndarray
    errors: np.ndarray


class Passed(NamedTuple):
    """The tokens beyond each row's two thresholds, as integers that sort as (logit, token) does."""

    thresholds: np.ndarray  # [rows, 2]: high, then low
    keys: np.ndarray  # [rows, 2, room]
    counts: np.ndarray  # [rows, 2], which may exceed the room


def sample_stride(vocabulary_size: int) -> int:
    return max(vocabulary_size // SAMPLE_SIZE, 1)


class TailCollector:
    """Takes finite float32 logits a tile of tokens at a time, so that they stay in the cache.

    The logits of every `sample_stride`-th token give two thresholds that nearly always let enough
    tokens pass, and only those are kept and sorted.
    """

    def __init__(self, sample: np.ndarray, vocabulary_size: int, pool_size: int) -> None:
        self._sample = np.sort(sample, axis=1)
        self._pool_size = pool_size
        expected = pool_size * sample.shape[1] / vocabulary_size
        margin = min(math.ceil(expected + 3.5 * math.sqrt(expected)), sample.shape[1] - 1)
        room = 2 * (margin + 8) * sample_stride(vocabulary_size)
        self._passed = Passed(
            np.ascontiguousarray(self._sample[:, [-1 - margin, margin]]),
            np.empty((len(sample), 2, max(room, pool_size)), np.uint64),
            np.zeros((len(sample), 2), np.int64),
        )

    def add(self, first_token: int, logits: np.ndarray) -> None:
        _collect(self._passed, first_token, logits)

    def add_estimates(
        self, first_token: int, estimates: Estimates, outputs: np.ndarray, weights: np.ndarray
    ) -> None:
        """As `add` of outputs @ weights.T, but only logits that may pass are ever computed."""
        _screen(self._passed, first_token, estimates, outputs, weights)

    def tails(self, whole_row: Callable[[int], np.ndarray]) -> Tails:
        """Both tails of every row, exactly, with ties going to the lower token id.

        `whole_row` gives all the logits of a row where too few or too many tokens passed.
        """
        _, keys, counts = self._passed
        token_ids = np.empty((len(keys), 2, self._pool_size), np.int32)
        tails = np.empty(token_ids.shape, np.float32)
        for start in range(0, len(keys), ROWS_PER_SORT):
            rows = slice(start, start + ROWS_PER_SORT)
            keys[rows, :, : _pad(keys[rows], counts[rows])].sort(axis=2)
            _unpack(keys[rows], token_ids[rows], tails[rows])
        for row, side in np.argwhere((counts < self._pool_size) | (counts >= keys.shape[2])):
            logits = whole_row(row)
            order = np.argsort(logits if side else -logits, kind="stable")[: self._pool_size]
            token_ids[row, side], tails[row, side] = order, logits[order]
        return Tails(token_ids, tails, self._sample)


def quantiles(tails: Tails, vocabulary_size: int, levels: list[float]) -> np.ndarray:
    """Logit quantiles, [rows, levels]: exact within the tails, and from the sample between."""
    columns = []
    for level in levels:
        from_bottom = round(level * (vocabulary_size - 1))
        from_top = vocabulary_size - 1 - from_bottom
        if min(from_top, from_bottom) < tails.logits.shape[2]:
            side, rank = (0, from_top) if from_top < from_bottom else (1, from_bottom)
            columns.append(tails.logits[:, side, rank])
        else:
            estimate = tails.sample[:, round(level * (tails.sample.shape[1] - 1))]
            columns.append(np.clip(estimate, tails.logits[:, 1, -1], tails.logits[:, 0, -1]))
    return np.stack(columns, axis=1)


@summing_kernel
def add_powers(sums: np.ndarray, logits: np.ndarray, means: np.ndarray) -> None:
    """Add to sums[row] the second and fourth powers of a tile of logits about the row's mean."""
    for row in range(len(logits)):
        second = fourth = np.float32(0)
        for token in range(logits.shape[1]):
            square = (logits[row, token] - means[row]) ** 2
            second += square
            fourth += square * square
        sums[row, 0] += second
        sums[row, 1] += fourth


@kernel
def _collect(passed: Passed, first_token: int, logits: np.ndarray) -> None:
    flags = np.zeros(64 * (logits.shape[1] // 64 + 1), np.uint8)
    tokens = np.empty(len(flags), np.uint32)
    for row in range(len(logits)):
        values, high, low = logits[row], passed.thresholds[row, 0], passed.thresholds[row, 1]
        for token in range(len(values)):
            flags[token] = (values[token] >= high) | (values[token] <= low)
        _keep(passed, row, first_token, tokens[: _list_flagged(flags, tokens)], values)


@kernel
def _screen(
    passed: Passed, first_token: int, estimates: Estimates, outputs: np.ndarray, weights: np.ndarray
) -> None:
    flags = np.zeros(64 * (len(weights) // 64 + 1), np.uint8)
    tokens, logits = np.empty(len(flags), np.uint32), np.empty(len(flags), np.float32)
    constant, growing = estimates.errors[0], estimates.errors[1]
    for row in range(len(outputs)):
        products, square = estimates.products[row], estimates.squares[row]
        offset, step = estimates.offsets[row], estimates.steps[row]
        slack = abs(offset) * np.float32(1e-5)  # For float32's own rounding.
        high = (passed.thresholds[row, 0] - offset - slack) / step
        low = (passed.thresholds[row, 1] - offset + slack) / step
        for token in range(len(weights)):
            gap = min(high - products[token], products[token] - low)
            flags[token] = gap * abs(gap) <= constant[token] + growing[token] * square
        doubtful = tokens[: _list_flagged(flags, tokens)]
        _multiply(outputs[row], weights, doubtful, logits)
        _keep(passed, row, first_token, doubtful, logits)


@summing_kernel
def _multiply(
    output: np.ndarray, weights: np.ndarray, tokens: np.ndarray, logits: np.ndarray
) -> None:
    """Compute the logits of `tokens`, four at a time so that no sum waits on itself."""
    last = len(tokens) - 1
    for place in range(0, len(tokens), 4):
        a, b = tokens[place], tokens[min(place + 1, last)]
        c, d = tokens[min(place + 2, last)], tokens[min(place + 3, last)]
        sum_a = sum_b = sum_c = sum_d = np.float32(0)
        for index in range(len(output)):
            sum_a += output[index] * weights[a, index]
            sum_b += output[index] * weights[b, index]
            sum_c += output[index] * weights[c, index]
            sum_d += output[index] * weights[d, index]
        logits[a], logits[b], logits[c], logits[d] = sum_a, sum_b, sum_c, sum_d


@kernel
def _list_flagged(flags: np.ndarray, places: np.ndarray) -> int:
    """Put the set flags' indexes in `places` and count them, with no branch for each flag."""
    packed, count = flags.view(np.uint64), 0
    for block in range(len(flags) // 64):
        bits = np.uint64(0)
        for part in range(8):  # The product gathers eight flags in its top byte.
            eight = packed[8 * block + part] * np.uint64(0x0102040810204080) >> np.uint64(56)
            bits |= eight << np.uint64(8 * part)
        while bits:
            places[count] = 64 * block + lowest_bit(bits)
            bits &= bits - np.uint64(1)
            count += 1
    return count


@kernel
def _keep(
    passed: Passed, row: int, first_token: int, tokens: np.ndarray, logits: np.ndarray
) -> None:
    """Append the keys of tokens beyond a threshold. Each is written; only those are counted."""
    for side in range(2):
        sign = np.float32(1 if side else -1)
        threshold, count = sign * passed.thresholds[row, side], passed.counts[row, side]
        for token in tokens:
            value = sign * logits[token]
            key = _ordered_bits(value) << np.uint64(32) | np.uint64(first_token + token)
            passed.keys[row, side, np.uint64(min(count, passed.keys.shape[2] - 1))] = key
            count += value <= threshold
        passed.counts[row, side] = count


@kernel
def _pad(keys: np.ndarray, counts: np.ndarray) -> int:
    """Bring all the lists of keys to the length of the longest, which is returned."""
    longest = counts.max()
    for row in range(len(keys)):
        for side in range(2):
            keys[row, side, counts[row, side] : longest] = PADDING
    return longest


@kernel
def _ordered_bits(value: float) -> np.uint64:
    """32 bits that sort as the floats do."""
    bits = np.float32(value + np.float32(0)).view(np.uint32)  # The sum turns -0 into 0.
    return np.uint64(np.uint32(~bits if value < 0 else bits | SIGN))


@kernel
def _unpack(keys: np.ndarray, token_ids: np.ndarray, tails: np.ndarray) -> None:
    """Decode keys into token ids and logits, since the rows have left the cache by now."""
    for row in range(len(token_ids)):
        for side in range(2):
            found, tokens, bits = (
                keys[row, side],
                token_ids[row, side],
                tails[row, side].view(np.uint32),
            )
            negation = np.uint32(0 if side else SIGN)
            for rank in range(len(tokens)):
                ordered = np.uint32(found[rank] >> np.uint64(32))
                tokens[rank] = found[rank] & np.uint64(0xFFFFFFFF)
                bits[rank] = ordered ^ np.uint32(SIGN if ordered & SIGN else 0xFFFFFFFF) ^ negation
