"""Tests against a null: Monte Carlo p-values, false-discovery rates and the paper's rank test."""

from typing import NamedTuple

import numpy as np

BAND_RATIO = 1.05


class RankTest(NamedTuple):
    u_statistic: float
    p_value: float
    effect_size: float  # rank-biserial correlation


def band_tops(word_counts: np.ndarray) -> np.ndarray:
    """The largest word count of each count's band. A null drawn there errs on the safe side."""
    tops = np.unique(np.floor(BAND_RATIO ** np.arange(300))).astype(np.int64)
    return tops[np.searchsorted(tops, word_counts)]


def p_values(scores: np.ndarray, null_scores: np.ndarray) -> np.ndarray:
    """(1 + draws at least as good) / (1 + draws). NaN, for no topic, is the worst score."""
    null = np.sort(np.nan_to_num(null_scores, nan=-np.inf))
    at_least = len(null) - np.searchsorted(null, np.nan_to_num(scores, nan=-np.inf) - 1e-12)
    return (1 + at_least) / (1 + len(null))


def q_values(asked: np.ndarray, tested: np.ndarray) -> np.ndarray:
    """The lowest Benjamini-Hochberg rate, over the p-values `tested`, that admits each `asked`."""
    ordered = np.sort(tested)
    rates = ordered * len(ordered) / np.arange(1, len(ordered) + 1)
    lowest_from = np.minimum.accumulate(np.append(rates, 1.0)[::-1])[::-1]
    return lowest_from[np.searchsorted(ordered, asked)]


def rank_test(sample: np.ndarray, null: np.ndarray) -> RankTest:
    """Two-sided Mann-Whitney U. The effect is +1 if every sample value beats every null one."""
    from scipy.stats import mannwhitneyu

    statistic, p_value = mannwhitneyu(sample, null)
    effect_size = 2 * statistic / (len(sample) * len(null)) - 1
    return RankTest(float(statistic), float(np.nan_to_num(p_value, nan=1.0)), float(effect_size))


def correlation_p_values(scores: np.ndarray, count: int, reach: np.ndarray) -> np.ndarray:
    """A bound on the chance that two unrelated series of `count` values correlate this well.

    `reach` is the product of each one's furthest value from its mean, in standard deviations.
    Bennett's inequality uses it to allow for one rare peak that meets another by luck.
    """
    ratio = reach * np.maximum(scores, 0)
    return np.exp(-count / reach**2 * ((1 + ratio) * np.log1p(ratio) - ratio))
