"""Tiny random decoders of many families, against transformers' own forward pass."""

from copy import deepcopy

import numpy as np
import pytest
import torch
from torch.nn import functional
from transformers import AutoModelForCausalLM

from tests import plain
from tests.tiny_models import CONFIGS, MORE_CONFIGS, SMALL_FLAGS, random_decoder, save_decoder
from topicscope.ingest.models import layouts
from topicscope.ingest.models.decoder import Decoder, open_decoder
from topicscope.ingest.models.devices import CPU
from topicscope.ingest.models.edits import editing, removing
from topicscope.ingest.models.forward_pass import ForwardPass
from topicscope.ingest.models.int8 import has_fast_int8
from topicscope.ingest.models.writing import rounded_layers, write, write_passages
from topicscope.ingest.pools.paths import path_outputs, unembedding_of
from topicscope.warehouse.neurons import NEURON_PATHS

pytest_plugins = ["tests.scoring_fixtures"]

PASSAGES = [[5, 9, 40, 7, 7, 31], [12], [50, 3, 18, 22]]
SLOWER_LAYOUTS = {"gpt_neo": "masked", "bloom": "plain", "lfm2": "plain"}


class Family:
    def __init__(self, folder, name, **config):
        self.name = name
        self.model = save_decoder(folder, name, **config)
        self.checkpoint = open_decoder(folder)
        self.decoder = Decoder(self.checkpoint, CPU)

    @torch.no_grad()
    def run(self, tokens, change=lambda layer, values: None):
        """([tokens, layers, neurons] activations, logits).

        `change` may alter a layer's activations in place, with the start token's first.
        """
        outputs, seen = plain.blocks_and_mlp_outputs(self.model)[1], []

        def hook(module, inputs):
            values = inputs[0].view(1 + len(tokens), -1)
            change(outputs.index(module), values)
            seen.append(values[1:].clone())

        hooks = [module.register_forward_pre_hook(hook) for module in outputs]
        logits = self.model(torch.tensor([[0, *tokens]]), use_cache=False).logits[0, 1:]
        for each in hooks:
            each.remove()
        return torch.stack(seen, dim=1), logits


@pytest.fixture(scope="module", params=[*CONFIGS, *MORE_CONFIGS])
def family(request, tmp_path_factory):
    return Family(tmp_path_factory.mktemp("family"), request.param)


def assert_close(ours, theirs):
    torch.testing.assert_close(ours, theirs, atol=2e-4, rtol=1e-4)


def assert_paths_equal(family, neuron=7):
    decoder = family.decoder
    for path in NEURON_PATHS:
        for layer in range(3):
            outputs = path_outputs(decoder, path, layer, np.array([2, neuron]))
            ours = decoder.head.capped(outputs[1] @ unembedding_of(decoder).T)
            assert_close(ours, plain.path_logits(family.model, path, layer, neuron))


def test_each_takes_the_quickest_way_that_suits_it(family):
    assert family.decoder.layout == SLOWER_LAYOUTS.get(family.name, "packed")
    is_gated = family.name not in ("gpt2", "gpt_neox", "phi", "opt", "gpt_neo", "bloom")
    assert family.checkpoint.anatomy.is_gated == is_gated


def test_logits_on_every_path(family):
    assert_paths_equal(family)
    is_mapped = [each is not None for each in family.decoder.lone_positions._maps.values()]
    assert is_mapped == [family.decoder.layout == "packed"] * 3


def test_a_centred_direction_is_that_of_the_logits_less_their_biases(family):
    """With every bias at 0, each norm only divides, and any cap is undone."""
    decoder, model = family.decoder, deepcopy(family.model)
    for name, parameter in model.named_parameters():
        parameter.data *= not name.endswith("bias")
    logits = plain.path_logits(model, "hi-i", 1, 7)
    cap = getattr(model.config, "final_logit_softcapping", None)
    expected = functional.normalize((logits / cap).atanh() if cap else logits, dim=0)
    mined = (
        path_outputs(decoder, "hi-i", 1, np.array([7]), centered=True) @ unembedding_of(decoder).T
    )
    probed = decoder.head.direct_logits(decoder.directions(1, [7]))
    assert_close(functional.normalize(torch.cat([mined, probed])), expected.expand(2, -1))


def test_activations_on_text_and_on_tokens_set_into_it(family, monkeypatch):
    monkeypatch.setattr(layouts, "BATCH_ROWS", 12)
    monkeypatch.setattr(layouts, "MASKED_LENGTH", 6)
    forward = ForwardPass(family.decoder, PASSAGES)
    forward.substitute(np.array([9, 0, 4, 4, 5]), np.array([60, 61, 62, 63, 64]))
    found = []
    for layer in range(3):
        forward.run_block(layer)
        found.append(forward.activations_with_copies())
    others = [[50, 3, 60], [61], [5, 9, 40, 7, 62], [5, 9, 40, 7, 63], [5, 9, 40, 7, 7, 64]]
    expected = [family.run(passage)[0] for passage in PASSAGES]
    expected += [family.run(passage)[0][-1:] for passage in others]
    assert_close(torch.stack(found, dim=1), torch.cat(expected))


def test_changing_a_neuron_at_one_position(family):
    def add(layer, values):
        values[3, 7] += 1.5 * (layer == 1)

    decoder = family.decoder
    forward = ForwardPass(decoder, PASSAGES)
    for layer in range(3):
        forward.run_block(layer)
        if layer == 1:
            forward.branch(torch.tensor([9]), 1.5 * decoder.output_weights(1, [7]))
    before, after = family.run(PASSAGES[2])[1][2], family.run(PASSAGES[2], add)[1][2]
    if cap := getattr(family.model.config, "final_logit_softcapping", None):
        before, after = (cap * (logits / cap).atanh() for logits in (before, after))
    assert_close(forward.output_changes()[0] @ decoder.head.unembedding().T, after - before)


def test_sampling(family):
    uniforms = np.random.default_rng(0).random((4, 8))
    beginnings = [[], [5], [9, 40, 7], []]
    written = write_passages(family.decoder, [0], beginnings, uniforms, 0.9, losses=[])
    with torch.no_grad():
        logits = family.model(functional.pad(torch.tensor(written), (1, 0))).logits[:, :-1] / 0.9
    totals = logits.index_fill(2, torch.tensor([0]), -torch.inf).softmax(2).cumsum(2)
    drawn = (totals < 1 - torch.tensor(uniforms)[..., None]).sum(2).tolist()
    assert written.tolist() == [a + b[len(a) :] for a, b in zip(beginnings, drawn, strict=True)]


@pytest.mark.skipif(not has_fast_int8(), reason="this processor writes in float32")
def test_rounding_hardly_changes_the_predictions(family):
    token_ids, found = torch.tensor(np.random.default_rng(0).integers(1, 99, (20, 8))), []

    def follow(step, logits):
        found.append(logits.log_softmax(dim=1))
        return token_ids[:, step + 2]

    write(family.decoder, token_ids[:, :2].tolist(), 6, follow, rounded_layers(family.decoder))
    with torch.no_grad():
        exact = family.model(token_ids).logits[:, 1:-1].log_softmax(dim=2)
    errors = (torch.stack(found, dim=1) - exact).std(dim=2)
    assert 1e-4 < errors.mean() / exact.std(dim=2).mean() < 0.08


def test_gradients_reach_the_neurons(family):
    def slopes(model, logits):
        seen = []
        with editing(model, lambda _, values: seen.append(values.requires_grad_()) or values):
            return torch.autograd.grad(logits(torch.tensor([[0, 5, 9]]))[0, -1, 7], seen)

    ours = family.decoder
    found = slopes(ours.model, lambda tokens: ours.head.logits(ours.outputs(tokens)))
    assert_close(found, slopes(family.model, lambda tokens: family.model(tokens).logits))


def test_the_whole_model_with_a_neuron_removed(family):
    def remove(layer, values):
        values[:, 7] *= layer != 1

    model = family.decoder
    is_removed = torch.zeros(3, family.checkpoint.mlp_size, dtype=torch.bool)
    is_removed[1, 7] = True
    prompts = [[5, 9], [50, 3]]
    with editing(model.model, removing(is_removed)):
        opened = [[0, *each] for each in prompts]
        written = write(model, opened, 3, lambda _, logits: logits.argmax(1)).tolist()
    for prompt, rest in zip(prompts, written, strict=True):
        expected = family.run(prompt + rest, remove)[1].log_softmax(dim=1)
        assert rest == expected[1:-1].argmax(dim=1).tolist()
        with editing(model.model, removing(is_removed)):
            assert_close(model.next_token(prompt + rest), expected[-1])


@pytest.mark.parametrize("name", ["gemma2", "olmo2", "granite", "opt", "phi"])
def test_a_large_model_gives_the_figures_of_float32(tmp_path, monkeypatch, name):
    monkeypatch.setattr("topicscope.ingest.models.decoder.MAX_COPIED_PARAMETERS", 0)
    family = Family(tmp_path, name, model=random_decoder(name, 300).bfloat16())
    assert family.decoder.mlp_outputs[0].weight.dtype == torch.bfloat16
    family.model = AutoModelForCausalLM.from_pretrained(tmp_path, dtype=torch.float32)
    assert_paths_equal(family)
    assert_close(family.decoder.next_token([5, 9]), family.run([5, 9])[1][-1].log_softmax(dim=0))


@pytest.mark.parametrize("name", ["mistral", "gemma2", "gpt_neo"])
def test_a_text_longer_than_a_sliding_window_is_read(warehouse, tmp_path, name):
    family = Family(tmp_path, name, **{"window_size" if name == "gpt_neo" else "sliding_window": 4})
    text = " owl hawk tax rain snow piano oven sail crow"
    ids = family.decoder.tokens.ids(text)
    activations, logits = family.run(ids)
    forward = ForwardPass(family.decoder, [ids])
    assert_close(torch.stack(list(map(forward.run_block, range(3))), dim=1), activations)
    found = warehouse.trace(tmp_path, text)["probability"][0].as_py()
    assert found == pytest.approx(logits[-1].softmax(dim=0).max().item(), rel=1e-3)


def test_every_command_takes_a_family_without_code_of_ours(counted, cli, tmp_path):
    folder, few = tmp_path / "other", ["--layers", 1, "--neurons", "0-3"]
    model = save_decoder(folder, "gemma2")
    corpus = ["--corpus", "themes"]
    for command in [
        ["mine", folder, *corpus, *SMALL_FLAGS, *few, "--random-pools", 0, "--name", "other-run"],
        ["verify", folder, *corpus, "--token-budget", 300, "--positions", 4],
        ["zstm", folder, *corpus, *SMALL_FLAGS, "-k", 2, "--token-budget", 200],
        ["explain", folder, "--reference", "themes", "--token-budget", 400, "--pool-size", 9, *few],
        ["trace", folder, "owl hawk", "--by", "write"],
        ["trace", folder, "owl hawk", "--next", "crow"],
        ["find", folder, "owl", "hawk"],
        ["ablate", folder, "owl", "hawk", *corpus],
        ["steer", folder, "tax", "--toward", "owl hawk", "--samples", 1, "--max-tokens", 3],
    ]:
        outcome = cli(*command)
        assert outcome.code == 0 and outcome.out, outcome.err
    [curve] = counted.sql(
        "select logit_quantiles from pools "
        "where run = 'other-run' and path = 'hi-c' and neuron = 3 and polarity = 'pos'"
    )[0].to_pylist()
    logits = plain.path_logits(model, "hi-c", 1, 3).numpy()
    assert [curve[0], curve[-1]] == pytest.approx([logits.min(), logits.max()], abs=1e-3)
