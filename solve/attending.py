"""Attention from one new token to keys and values in bfloat16, as in writing text.

torch's own kernel takes three to five times as long for one query.
"""

import numpy as np

from topicscope.solve.kernel import summing_kernel


@summing_kernel
def attend(queries: np.ndarray, keys: np.ndarray, values: np.ndarray, length: int) -> np.ndarray:
    """[texts, heads, width], from scaled float32 queries of that shape.

    Keys and values are [texts, shared heads, room, width] bits of bfloat16, filled up to `length`.
    """
    texts, heads, _ = queries.shape
    output = np.zeros((texts, heads, values.shape[3]), np.float32)
    shares = np.empty(length, np.float32)
    for text in range(texts):
        for head in range(heads):
            shared = head * keys.shape[1] // heads
            query, mixed = queries[text, head], output[text, head]
            highest = np.float32(-np.inf)
            for position in range(length):
                key, score = keys[text, shared, position], np.float32(0)
                for index in range(len(query)):
                    score += query[index] * _widened(key[index])
                shares[position], highest = score, max(highest, score)
            total = np.float32(0)
            for position in range(length):
                shares[position] = np.exp(shares[position] - highest)
                total += shares[position]
            for position in range(length):
                value, share = values[text, shared, position], shares[position] / total
                for index in range(len(mixed)):
                    mixed[index] += share * _widened(value[index])
    return output


@summing_kernel
def _widened(bits: np.uint16) -> np.float32:
    return np.uint32(np.uint32(bits) << np.uint32(16)).view(np.float32)
