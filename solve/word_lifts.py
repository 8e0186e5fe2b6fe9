"""Whether a neuron fires more on a topic's words than on other words of like frequency."""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaincc

# Words are compared within this many bands of frequency, of at least this many words each.
BANDS = 10
SMALLEST_BAND = 200


class Lifts(NamedTuple):
    sizes: np.ndarray  # The mean activation of a topic's words, less that of their bands.
    p_values: np.ndarray


def frequency_bands(frequencies: np.ndarray) -> list[np.ndarray]:
    """The words of each band, from the commonest to the rarest."""
    count = min(max(len(frequencies) // SMALLEST_BAND, 1), BANDS)
    return np.array_split(np.argsort(-frequencies, kind="stable"), count)


def topic_lifts(
    activations: np.ndarray, bands: list[np.ndarray], owners: np.ndarray, words: np.ndarray
) -> Lifts:
    """`activations` is [neurons, words], from text that did not pick the [topics, size] `words`.

    Activations are too skewed for a t-test. A word's p-value is the share of its band that fires
    as much, and Fisher's method combines a topic's. Each is then corrected for the number of its
    neuron's topics, so that the best of several is compared with the best of as many.
    """
    own = activations[owners[:, None], words]
    lifts, shares = np.zeros((2, *words.shape))
    bounds = np.searchsorted(owners, np.arange(len(activations) + 1))
    for band in bands:
        ordered = np.sort(activations.take(band, axis=1), axis=1)
        is_here = np.isin(words, band)
        lifts += is_here * (own - ordered.mean(axis=1)[owners, None])
        for neuron, row in enumerate(ordered):
            rows = slice(bounds[neuron], bounds[neuron + 1])
            shares[rows] += is_here[rows] * (1 - np.searchsorted(row, own[rows]) / len(band))
    p_values = gammaincc(words.shape[1], -np.log(shares).sum(axis=1))
    return Lifts(lifts.mean(axis=1), np.minimum(p_values * np.diff(bounds)[owners], 1))
