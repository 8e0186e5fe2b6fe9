import numpy as np
import pytest

from topicscope.solve.matrices import moments, transposed


@pytest.mark.parametrize("shape", [(0, 3), (1, 1), (37, 18)])
def test_they_equal_numpys(shape):
    a, b = np.random.default_rng(0).standard_normal((2, *shape), np.float32)
    assert np.array_equal(transposed(a), a.T)
    expected = [(a.astype(float) * each).sum(axis=1) for each in (1, a, b)]
    assert moments(a, b) == pytest.approx(np.array(expected))
