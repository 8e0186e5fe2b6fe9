"""Two operations on float32 matrices that take NumPy several times as long."""

import numpy as np

from topicscope.solve.kernel import kernel, summing_kernel

TILE = 16


@kernel
def transposed(matrix: np.ndarray) -> np.ndarray:
    """A copy, made a few rows at a time so that they stay in the cache."""
    result = np.empty((matrix.shape[1], matrix.shape[0]), matrix.dtype)
    for first in range(0, len(matrix), TILE):
        rows = matrix[first : first + TILE]
        for column in range(matrix.shape[1]):
            target = result[column, first : first + TILE]
            for row in range(len(rows)):
                target[row] = rows[row, column]
    return result


@summing_kernel
def moments(series: np.ndarray, others: np.ndarray) -> np.ndarray:
    """[3, rows], in float64: each row's sum, its sum of squares, and of products with `others`."""
    result = np.empty((3, len(series)))
    for row in range(len(series)):
        own, other = series[row], others[row]
        total = squares = products = 0.0
        for place in range(len(own)):
            value = np.float64(own[place])
            total += value
            squares += value * value
            products += value * other[place]
        result[0, row], result[1, row], result[2, row] = total, squares, products
    return result
