"""Each route from outputs to token pools, against a whole sort of exact logits."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from topicscope.ingest.models.checkpoints import open_checkpoint
from topicscope.ingest.models.decoder import Decoder
from topicscope.ingest.pools.paths import path_outputs, unembedding_of
from topicscope.ingest.pools.unembedding import OnDevice, Screened, Tiled
from topicscope.solve import tails
from topicscope.warehouse.neurons import QUANTILE_LEVELS

every_route = pytest.mark.parametrize("route", [Tiled, Screened, OnDevice])


def awkward_logits(seed, tokens):
    """Ordinary rows, rows full of ties, and rows whose sample says nothing of the rest."""
    logits = np.random.default_rng(seed).standard_normal((6, tokens), np.float32)
    logits[1] = logits[1].round(1)
    logits[2] = logits[2].round(0) * 0
    logits[3, ::4] *= 100
    logits[4, ::4] *= 0.01
    logits[5] -= 90
    return logits


def tails_of(route, logits, pool_size):
    """One-hot outputs pick these logits out of the weights, with no rounding."""
    return route(torch.tensor(logits.T)).tails(torch.eye(len(logits)), pool_size)


def assert_whole_sort(found, logits, pool_size):
    orders = [np.argsort(sign * logits, axis=1, kind="stable")[:, :pool_size] for sign in (-1, 1)]
    assert np.array_equal(found.token_ids, np.stack(orders, axis=1))
    assert np.array_equal(found.logits, np.take_along_axis(logits[:, None], found.token_ids, 2))
    assert np.array_equal(found.sample, np.sort(logits[:, :: tails.sample_stride(logits.shape[1])]))


@every_route
@given(
    seed=st.integers(0, 10**6),
    shape=st.sampled_from([(9000, 200), (9000, 1), (300, 300), (300, 170), (5, 2), (1, 1)]),
)
def test_tails_equal_a_whole_stable_sort(route, seed, shape):
    logits = awkward_logits(seed, shape[0])
    assert_whole_sort(tails_of(route, logits, shape[1]), logits, shape[1])


@every_route
@pytest.mark.parametrize(("width", "size"), [(7, 3), (7, 10), (7, 300), (900, 100), (900, 300)])
def test_logits_that_int8_cannot_tell_apart(route, width, size):
    """Three large terms cancel, and their rounding blurs the rest. float32 sums all exactly."""
    generator = np.random.default_rng(0)
    weights = generator.integers(-9, 10, (5000, width))
    outputs = generator.integers(-9, 10, (9, width))
    weights[:, :2] = generator.integers(-3000, 3000, (len(weights), 2))
    weights[:, 2], outputs[:, :3] = -weights[:, 0] - weights[:, 1], size
    found = route(torch.tensor(weights).float()).tails(torch.tensor(outputs).float(), 150)
    assert_whole_sort(found, outputs @ weights.T, 150)


@pytest.mark.slow
def test_screening_a_real_model_loses_no_token():
    decoder = Decoder(open_checkpoint("distilbert/distilgpt2"), torch.device("cpu"))
    weights = unembedding_of(decoder)
    outputs = torch.cat([path_outputs(decoder, path, 2, np.arange(8)) for path in ("hi-i", "lo-c")])
    exact = (outputs.double() @ weights.double().T).sort().values.numpy()
    found = Screened(weights).tails(outputs, 900)
    assert found.logits[:, 0] == pytest.approx(exact[:, :-901:-1], abs=2e-4)
    assert found.logits[:, 1] == pytest.approx(exact[:, :900], abs=2e-4)


def test_quantiles_are_exact_in_the_tails_and_near_between():
    logits = awkward_logits(0, 50_000)[:1]
    [curve] = tails.quantiles(tails_of(Tiled, logits, 900), 50_000, QUANTILE_LEVELS)
    exact = np.quantile(logits, QUANTILE_LEVELS, method="nearest")
    assert np.array_equal(curve[[0, 1, 2, 3, -4, -3, -2, -1]], exact[[0, 1, 2, 3, -4, -3, -2, -1]])
    assert curve == pytest.approx(exact, abs=0.15)
    assert (np.diff(curve) >= 0).all()
