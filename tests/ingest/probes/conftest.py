"""Tiny decoders of every family, and plain transformers hooks to check results against."""

from contextlib import ExitStack

import pytest
import torch

from tests.plain import blocks_and_mlp_outputs
from tests.tiny_models import CONFIGS, byte_level_tokenizer, save_decoder


class Plain:
    """A saved model, run by transformers alone."""

    def __init__(self, folder, family="gpt2", model=None):
        self.folder, self.tokenizer = folder, byte_level_tokenizer()
        self.model = save_decoder(folder, family, self.tokenizer, model)
        self.outputs = blocks_and_mlp_outputs(self.model)[1]

    def ids(self, text):
        return self.tokenizer.encode(text).ids

    @torch.no_grad()
    def run(self, ids, change=lambda layer, values: None):
        """([1 + tokens, layers, neurons] activations, log-probabilities), from the start token.

        `change` may alter a layer's [1 + tokens, neurons] activations in place.
        """
        seen = []

        def hook(module, inputs):
            change(self.outputs.index(module), inputs[0][0])
            seen.append(inputs[0][0].clone())

        with ExitStack() as hooks:
            for module in self.outputs:
                hooks.enter_context(module.register_forward_pre_hook(hook))
            logits = self.model(torch.tensor([[0, *ids]])).logits[0]
        return torch.stack(seen, dim=1), logits.log_softmax(dim=-1)

    def losses(self, ids, removed=()):
        def remove(layer, values):
            values[:, [neuron for own, neuron in removed if own == layer]] = 0

        return -self.run(ids, remove)[1][range(len(ids)), ids].numpy()


@pytest.fixture(scope="session", params=CONFIGS)
def each_family(request, tmp_path_factory):
    return Plain(tmp_path_factory.mktemp("family") / "tiny", request.param)


@pytest.fixture(scope="session")
def plain(tmp_path_factory):
    return Plain(tmp_path_factory.mktemp("plain") / "tiny")
