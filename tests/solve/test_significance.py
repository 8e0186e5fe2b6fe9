import numpy as np
import pytest

from topicscope.solve.significance import correlation_p_values


def p_values(first, second):
    first, second = (
        (each - each.mean(1)[:, None]) / each.std(1)[:, None] for each in (first, second)
    )
    reach = abs(first).max(axis=1) * abs(second).max(axis=1)
    return correlation_p_values((first * second).mean(axis=1), first.shape[1], reach)


@pytest.mark.parametrize("share", [0.01, 0.3])
def test_unrelated_series_seldom_pass_however_rare_their_peaks(share):
    generator = np.random.default_rng(0)
    peaks = np.arange(300) < 300 * share
    first, second = generator.permuted(np.tile(peaks * 1.0, (2, 4_000, 1)), axis=2)
    found = p_values(first, second)
    assert [(found <= level).mean() <= level for level in (0.05, 0.005)] == [True, True]


def test_one_shared_peak_proves_little_and_three_prove_much():
    one, three = (np.arange(2_000)[None] < count for count in (1, 3))
    assert p_values(three * 1.0, three * 1.0) < 1e-6 < 1e-3 < p_values(one * 1.0, one * 1.0)
