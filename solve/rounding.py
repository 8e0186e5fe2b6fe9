"""Rounding the rows of a matrix to bytes, and scaling their products back."""

import numpy as np

from topicscope.solve.kernel import summing_kernel

ZERO = 128  # The byte that stands for 0.


@summing_kernel
def round_rows(
    rows: np.ndarray, centres: np.ndarray, factors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(bytes, steps), where (rows - centres) * factors is about (bytes - ZERO) * its row's step."""
    rounded, steps = np.empty(rows.shape, np.uint8), np.empty(len(rows), np.float32)
    scaled = np.empty(rows.shape[1], np.float32)
    bits, largest = scaled.view(np.int32), np.empty(1, np.int32)
    for row in range(len(rows)):
        own, target, highest = rows[row], rounded[row], np.int32(1 << 24)
        for column in range(len(own)):
            scaled[column] = (own[column] - centres[column]) * factors[column]
        for column in range(len(own)):  # Sizes sort as their bits do, with NaN above all.
            highest = np.int32(max(highest, np.int32(bits[column] & 0x7FFFFFFF)))
        largest[0] = highest
        steps[row] = largest.view(np.float32)[0] / np.float32(ZERO - 1)
        inverse = np.float32(1) / steps[row]
        for column in range(len(own)):
            target[column] = np.int32(scaled[column] * inverse + np.float32(ZERO + 0.5))
    return rounded, steps


@summing_kernel
def scale_back(
    result: np.ndarray, first: int, products: np.ndarray, steps: np.ndarray, bias: np.ndarray
) -> None:
    """Put products * steps + bias in the columns of `result` from `first` on."""
    for row in range(len(products)):
        own, target, step = products[row], result[row, first:], steps[row]
        for column in range(len(own)):
            target[column] = own[column] * step + bias[column]
