"""Products in bytes against exact ones, and the check on whether a model writes in them."""

import numpy as np
import pytest
import torch

from topicscope.ingest.models import writing
from topicscope.ingest.models.checkpoints import open_checkpoint
from topicscope.ingest.models.decoder import Decoder
from topicscope.ingest.models.devices import CPU
from topicscope.ingest.models.int8 import TILE_OUTPUTS, Int8Linear, has_fast_int8
from topicscope.ingest.models.layouts import relative_error
from topicscope.ingest.models.linear import FastLinear

pytestmark = pytest.mark.skipif(not has_fast_int8(), reason="this processor writes in float32")


@pytest.fixture
def layers():
    """(exact, rounded, rows). One input is large and nearly constant, as in GPT-2's last norm."""
    torch.manual_seed(0)
    exact = FastLinear(torch.randn(TILE_OUTPUTS + 5, 48), torch.randn(TILE_OUTPUTS + 5))
    rows = torch.randn(100, 48)
    rows[:, 3] += 500
    return exact, Int8Linear(exact, rows[:60]), rows[60:]


def test_a_large_input_leaves_the_others_their_precision(layers):
    exact, rounded, rows = layers
    usual = exact(rows).mean(dim=0)
    assert 1e-4 < relative_error(rounded(rows) - usual, exact(rows) - usual) < 0.03


def test_a_massive_row_is_exact(layers):
    exact, rounded, rows = layers
    rows[7, 20] = 2_000
    assert relative_error(rounded(rows)[7:8], exact(rows)[7:8]) < 1e-6


def test_a_row_does_not_depend_on_its_batch(layers):
    _, rounded, rows = layers
    assert torch.equal(rounded(rows), torch.cat([rounded(each) for each in rows.split(3)]))


def test_a_value_that_is_not_a_number_is_not_hidden(layers):
    _, rounded, rows = layers
    rows[2, 9] = torch.nan
    assert rounded(rows).isnan().any(dim=1).nonzero().tolist() == [[2]]


def test_a_model_that_rounding_changes_writes_exactly(tiny_gpt2, monkeypatch):
    monkeypatch.setattr(writing, "LARGEST_DIVERGENCE", 1e-7)
    decoder = Decoder(open_checkpoint(tiny_gpt2), CPU)
    given = decoder, [0], [[5]] * 200, np.random.default_rng(0).random((200, 6)), 0.9
    assert np.array_equal(writing.write_passages(*given), writing.write_passages(*given, losses=[]))


@pytest.mark.slow
@torch.inference_mode()
def test_pythia_keeps_its_predictions():
    """In bfloat16 they are 1.8 nats off."""
    decoder = Decoder(open_checkpoint("EleutherAI/pythia-70m"), CPU)
    text = "def mean(values):\n    return sum(values) / len(values)\n\nThe river rose all night."
    token_ids = decoder.padded([decoder.tokens.ids(text)])[0]
    rounded = writing.rounded_layers(decoder)
    assert 1e-4 < writing.divergence(decoder, rounded, token_ids, decoder.outputs(token_ids)) < 0.05
