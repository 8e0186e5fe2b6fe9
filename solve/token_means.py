"""A neuron's mean activation on each token, as it is expected to be in new text."""

import numpy as np

# A token's mean is shrunk toward its prior, as if that had been seen this many times.
SHRINKAGE = 2.0
STEEPEST = 2.0  # A line through a few small values can be steep.


def estimate_means(
    sums: np.ndarray, counts: np.ndarray, seen: np.ndarray, alone: np.ndarray
) -> np.ndarray:
    """[tokens, neurons], from the `sums` and `counts` of those that were `seen` in text.

    `alone` has each token's activation after just the start token. Its line through the tokens'
    means in text is the prior, which is all that is known of a token that the text lacks.
    """
    # Each token counts about once in the line, since it is rare tokens that need it.
    trust = (counts / (counts + SHRINKAGE)).astype(np.float32)
    shares, means = trust / trust.sum(), sums / counts[:, None].astype(np.float32)
    lone = alone - shares @ alone[seen]
    own = lone[seen]
    variances = shares @ np.square(own)
    slopes = shares @ (own * means) / np.where(variances > 1e-12, variances, np.inf)
    estimates = np.maximum(shares @ means + slopes.clip(0, STEEPEST) * lone, 0)
    estimates[seen] += trust[:, None] * (means - estimates[seen])
    return estimates


def most_fired_on(estimates: np.ndarray, count: int) -> list[np.ndarray]:
    """For each row the places of its highest values, the highest first, if above its mean."""
    ranked = []
    for row in estimates:
        top = np.flatnonzero(row > max(row.mean(), row.min()))
        if count < len(top):
            top = top[row[top] >= np.partition(row[top], -count)[-count]]
        ranked.append(top[np.argsort(-row[top], kind="stable")[:count]])
    return ranked
