"""The shared forward pass, against transformers' own forward with one hook at a time."""

import numpy as np
import pytest
import torch

from tests.plain import blocks_and_mlp_outputs
from tests.tiny_models import CONFIGS, save_decoder
from topicscope.ingest.models.checkpoints import open_checkpoint
from topicscope.ingest.models.decoder import Decoder
from topicscope.ingest.verify.interventions import (
    Batch,
    run_experiments,
    select_neurons,
    word_vectors,
)

PASSAGES = [[5, 9, 40, 7, 7, 31], [12], [50, 3, 18, 22]]
NEURONS = {0: np.array([1, 17]), 2: np.array([0, 4, 39])}
VARIANTS = [
    *((family, {}) for family in CONFIGS),
    ("gpt2", {"scale_attn_by_inverse_layer_idx": True}),
    ("gpt_neox", {"use_parallel_residual": False}),
]


@torch.no_grad()
def hooked(model, tokens, layer, neuron, position=0, change=0.0):
    """(the neuron's activations, the logits), after a start token that both leave out."""
    module = blocks_and_mlp_outputs(model)[1][layer]
    seen = []

    def hook(_, inputs):
        seen.append(inputs[0][0, 1:, neuron].clone())
        inputs[0][0, position + 1, neuron] += change

    with module.register_forward_pre_hook(hook):
        logits = model(torch.tensor([[0, *tokens]])).logits[0, 1:]
    return seen[0].numpy(), logits.numpy()


def logit_change(model, tokens, layer, neuron, position, change):
    before, after = (hooked(model, tokens, layer, neuron, position, c)[1] for c in (0.0, change))
    return (after - before)[position]


def load(folder):
    return Decoder(open_checkpoint(str(folder)), torch.device("cpu"))


@pytest.mark.parametrize(("family", "config"), VARIANTS)
def test_experiments_equal_plain_hooks(tmp_path, family, config):
    model = save_decoder(tmp_path, family, **config)
    reader = load(tmp_path)
    outcome = run_experiments(reader, select_neurons(reader, NEURONS), Batch(PASSAGES, add_at=9))
    tokens = np.arange(model.config.vocab_size + 1)
    changes = outcome.changes @ word_vectors(reader, tokens[:-1], tokens).T

    places = [(layer, neuron) for layer, neurons in NEURONS.items() for neuron in neurons]
    assert outcome.is_tested.sum() >= 4
    for row, place in enumerate(places):
        activations = [hooked(model, passage, *place)[0] for passage in PASSAGES]
        peaks = [values.max() for values in activations]
        np.testing.assert_allclose(outcome.peaks[row], peaks, atol=1e-4)
        assert list(outcome.peak_tokens[row] - [0, 6, 7]) == [a.argmax() for a in activations]
        best, dose = np.argmax(peaks), max(*peaks, 0)
        added = logit_change(model, PASSAGES[2], *place, 2, dose)
        removed = logit_change(model, PASSAGES[best], *place, activations[best].argmax(), -dose)
        np.testing.assert_allclose(changes[row], [added, removed], atol=1e-4)
        assert outcome.is_tested[row] == (dose > 0)


def test_a_stretch_without_experiments_gives_the_same_peaks(tiny_gpt2):
    reader = load(tiny_gpt2)
    layers = select_neurons(reader, {1: np.arange(40)})
    read, tested = (run_experiments(reader, layers, Batch(PASSAGES, at)) for at in (None, 0))
    np.testing.assert_allclose(read.peaks, tested.peaks, atol=1e-6)
    assert not read.is_tested.any() and not read.changes.any()
