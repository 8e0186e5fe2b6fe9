"""Sparse-autoencoder features in `explain` and `find`, against plain transformers and formulas."""

import json
import logging

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import save_file
from torch.nn import functional

from tests.tiny_models import byte_level_tokenizer, save_decoder
from topicscope import TopicscopeError
from topicscope.ingest.models.decoder import Decoder, open_decoder
from topicscope.ingest.models.devices import CPU
from topicscope.ingest.models.features import open_features
from topicscope.ingest.models.forward_pass import ForwardPass
from topicscope.ingest.probes.feature_probe import FeatureProbe
from topicscope.ingest.probes.probe import Probe

QUICK = {"reference": "themes", "token_budget": 1_000, "pool_size": 100, "topic_size": 4}
COUNT = 60  # More than the tiny models have neurons.
W_ENC, W_DEC, X = torch.randn(3, COUNT, 16, generator=torch.Generator().manual_seed(0))
B_ENC, B_DEC, THRESHOLD = W_ENC[:, 0].clone(), X[0].clone(), 3 * W_DEC[:, 0].abs()


def saelens(folder, hook="blocks.1.hook_resid_pre", tensors=(), **config):
    weights = {"W_enc": W_ENC.T, "W_dec": W_DEC, "b_enc": B_ENC, "b_dec": B_DEC} | dict(tensors)
    config = {"architecture": "standard", "metadata": {"hook_name": hook}} | config
    return write(folder, "sae_weights.safetensors", weights, config)


def sparsify(folder, **config):
    weights = {"encoder.weight": W_ENC, "encoder.bias": B_ENC, "W_dec": W_DEC, "b_dec": B_DEC}
    return write(folder / "h.1", "sae.safetensors", weights, {"k": 4, "d_in": 16} | config)


def write(folder, name, weights, config):
    folder.mkdir(parents=True, exist_ok=True)
    kept = {key: each.contiguous().clone() for key, each in weights.items() if each is not None}
    save_file(kept, folder / name)
    (folder / "cfg.json").write_text(json.dumps(config))
    return folder


def relu(x, b_dec=B_DEC):
    return ((x - b_dec) @ W_ENC.T + B_ENC).relu()


def highest(values, count):
    return values * (values >= values.sort().values[..., -count, None])


CENTERED = X - X.mean(dim=1, keepdim=True)
ENCODERS = {
    "relu": (saelens, {}, relu(X)),
    "no input bias": (saelens, {"apply_b_dec_to_input": False}, relu(X, 0)),
    "top-k": (saelens, {"architecture": "topk", "k": 4}, highest(relu(X), 4)),
    "old top-k": (
        saelens,
        {"activation_fn_str": "topk", "activation_fn_kwargs": {"k": 4}},
        highest(relu(X), 4),
    ),
    "rescaled top-k": (
        saelens,
        {"architecture": "topk", "k": 4, "rescale_acts_by_decoder_norm": True},
        highest(relu(X) * W_DEC.norm(dim=1), 4),
    ),
    "jumprelu": (
        saelens,
        {"architecture": "jumprelu", "tensors": {"threshold": THRESHOLD}},
        relu(X) * (relu(X) > THRESHOLD),
    ),
    "centred": (
        saelens,
        {"model_from_pretrained_kwargs": {"center_writing_weights": True}},
        relu(CENTERED),
    ),
    "layer norm": (
        saelens,
        {"normalize_activations": "layer_norm"},
        relu(CENTERED / X.std(dim=1, keepdim=True)),
    ),
    "sparsify": (sparsify, {}, highest(relu(X), 4)),
    "groupmax": (
        sparsify,
        {"activation": "groupmax"},
        highest(relu(X).view(-1, 4, 15), 1).flatten(1),
    ),
}


@pytest.mark.parametrize("kind", ENCODERS)
def test_each_kind_of_encoder(tiny_gpt2, tmp_path, kind):
    save, config, expected = ENCODERS[kind]
    features = open_features(save(tmp_path, **config), open_decoder(tiny_gpt2))
    torch.testing.assert_close(features.encode(X), expected, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"tensors": {"W_enc": None}}, "no encoder"),
        ({"tensors": {"b_enc": torch.zeros(3)}}, r"no b_enc .* \[60\]"),
        ({"metadata": {}}, "no hook_name"),
        ({"hook": "blocks.1.hook_attn_out"}, "cannot be read"),
        ({"hook": "blocks.7.hook_resid_pre"}, "layer 7, which tiny lacks"),
        ({"architecture": "gated"}, "kind not read: gated"),
        ({"architecture": "topk", "k": 61}, "does not fit"),
    ],
)
def test_an_encoder_that_would_be_computed_wrongly_is_refused(tiny_gpt2, tmp_path, config, cause):
    with pytest.raises(TopicscopeError, match=cause):
        open_features(saelens(tmp_path, **config), open_decoder(tiny_gpt2))


@torch.no_grad()
def test_each_hook_reads_its_own_place(tmp_path):
    model, seen = save_decoder(tmp_path / "model", "gemma2"), {}
    block = model.model.layers[1]
    places = {
        "blocks.1.hook_resid_pre": model.model.layers[0],
        "blocks.1.hook_resid_post": block,
        "blocks.1.hook_mlp_out": block.post_feedforward_layernorm,
        "model.layers.1.mlp": block.mlp,
    }
    for module in places.values():
        module.register_forward_hook(lambda module, _, output: seen.update({module: output[0, 1:]}))
    model(torch.tensor([[0, 5, 9, 40]]))
    checkpoint = open_decoder(tmp_path / "model")
    forward = ForwardPass(Decoder(checkpoint, CPU), [[5, 9, 40]])
    forward.run_block(0), forward.run_block(1)
    probe = Probe(checkpoint)
    for hook, module in places.items():
        features = open_features(saelens(tmp_path / "sae", hook), checkpoint)
        torch.testing.assert_close(forward.at_hook(features.hook), seen[module], atol=1e-4, rtol=0)
        found = FeatureProbe(probe, tmp_path / "sae").activations([[5, 9, 40]])[1][:, 0]
        torch.testing.assert_close(found, relu(seen[module])[1:], atol=1e-3, rtol=0)


def test_only_a_poor_reconstruction_is_warned_of(warehouse, tiny_gpt2, tmp_path, caplog):
    axes = torch.cat([torch.eye(16), -torch.eye(16)])
    exact = {"W_enc": axes.T, "W_dec": axes, "b_enc": torch.zeros(32)}
    with caplog.at_level(logging.INFO, "topicscope"):
        warehouse.find(tiny_gpt2, "owl", directions=saelens(tmp_path / "exact", tensors=exact))
        assert "reconstructs 100%" in caplog.text and "only" not in caplog.text
        warehouse.find(tiny_gpt2, "owl", directions=saelens(tmp_path / "random"))
        assert "reconstructs only 0%" in caplog.text


@torch.no_grad()
def test_features_are_explained_and_found_as_neurons_are(explained, cli, tiny_gpt2, tmp_path):
    model = transformers.AutoModelForCausalLM.from_pretrained(tiny_gpt2)
    folder = saelens(tmp_path / "sae", architecture="topk", k=4)
    own_neuron = cli("show", "tiny", "1.3").out
    explained.explain(tiny_gpt2, "themes", directions=folder, name="sae", neurons="0-9", **QUICK)
    explained.explain(tiny_gpt2, "themes", directions=folder, **QUICK)

    texts = explained.sql("select token_ids from stored.passages where run_id = 2")[0].to_pylist()
    states = [model(torch.tensor([[0, *ids]]), output_hidden_states=True) for ids in texts]
    real = highest(relu(torch.cat([each.hidden_states[1][0, 1:] for each in states])), 4)
    rows = explained.sql("from neurons where run = 'sae' order by neuron").to_pandas()
    assert (set(rows.model), set(rows.layer), len(rows)) == ({"tiny+sae"}, {1}, COUNT)
    assert rows.max_activation.to_numpy() == pytest.approx(real.amax(dim=0).numpy(), rel=2e-3)
    assert rows.fire_share.to_numpy() == pytest.approx(np.mean(real.numpy() > 0, 0), abs=2e-3)
    directions = functional.layer_norm(W_DEC, [16]) * W_DEC.std(dim=1, correction=0, keepdim=True)
    logits = (directions * model.transformer.ln_f.weight) @ model.lm_head.weight.T
    assert rows.logit_spread.to_numpy() == pytest.approx(logits.numpy().std(axis=1), rel=1e-3)

    assert rows.label[59] in " ".join(cli("show", "tiny+sae", "1.59").out.split())
    assert cli("show", "tiny", "1.3").out == own_neuron
    assert "Only `explain` and `find`" in cli("trace", "tiny+sae", "owl").err

    found = explained.find(tiny_gpt2, "owl hawk", directions=folder).to_pandas()
    assert set(found.layer) == {1}
    assert list(found.label) == list(rows.label[found.neuron])
    tokens = byte_level_tokenizer().decode_batch([[each] for each in logits.argmax(dim=1).tolist()])
    for row in found[found.fires > 0].itertuples():
        assert row.promotes[0] == tokens[row.neuron].strip(" ")
