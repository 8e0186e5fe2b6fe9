"""Attention from one new token to keys and values in bfloat16, as in writing text.

Its time goes to reading them from memory, so a text's are read in one sweep. torch's own kernel
takes several times as long for one query.
"""

import numpy as np

from topicscope.solve.kernel import summing_kernel


@summing_kernel
def score_keys(queries: np.ndarray, keys: np.ndarray, length: int) -> np.ndarray:
    """[texts, heads, length], from scaled float32 queries of [texts, heads, width].

    Keys are [texts, room, shared heads, width] bits of bfloat16, filled up to `length`.
    """
    texts, heads, width = queries.shape
    scores, owners = np.empty((texts, heads, length), np.float32), _owners(heads, keys.shape[2])
    for text in range(texts):
        for position in range(length):
            for head in range(heads):
                shared, score = owners[head], np.float32(0)
                for index in range(width):
                    key = _widened(keys[text, position, shared, index])
                    score += queries[text, head, index] * key
                scores[text, head, position] = score
    return scores


@summing_kernel
def mix_values(shares: np.ndarray, values: np.ndarray) -> np.ndarray:
    """[texts, heads, width], from shares like the scores and values like the keys."""
    texts, heads, length = shares.shape
    width, owners = values.shape[3], _owners(heads, values.shape[2])
    mixed = np.zeros((texts, heads, width), np.float32)
    for text in range(texts):
        for position in range(length):
            for head in range(heads):
                shared, share = owners[head], shares[text, head, position]
                for index in range(width):
                    value = _widened(values[text, position, shared, index])
                    mixed[text, head, index] += share * value
    return mixed


@summing_kernel
def _owners(heads: int, shared_heads: int) -> np.ndarray:
    owners = np.empty(heads, np.uint64)
    for head in range(heads):
        owners[head] = head * shared_heads // heads
    return owners


@summing_kernel
def _widened(bits: np.uint16) -> np.float32:
    return np.uint32(np.uint32(bits) << np.uint32(16)).view(np.float32)
