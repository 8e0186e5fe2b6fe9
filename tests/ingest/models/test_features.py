"""Autoencoders that SAELens and sparsify build and save, against those libraries' own results.

Both take seconds to import, so all the tests that need them are here, and import them late.
"""

import json
import logging
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from torch.nn import functional

from tests.tiny_models import byte_level_tokenizer, save_decoder
from topicscope import TopicscopeError
from topicscope.ingest.models.decoder import Decoder, open_decoder
from topicscope.ingest.models.devices import CPU
from topicscope.ingest.models.features import open_features
from topicscope.ingest.models.forward_pass import ForwardPass
from topicscope.ingest.probes.feature_probe import FeatureProbe
from topicscope.ingest.probes.probe import Probe

pytestmark = pytest.mark.slow

QUICK = {"reference": "themes", "token_budget": 1_000, "pool_size": 100, "topic_size": 4}
COUNT = 60  # More than the tiny models have neurons.
W_ENC, W_DEC, X = torch.randn(3, COUNT, 16, generator=torch.Generator().manual_seed(0))
B_ENC, B_DEC, THRESHOLD = W_ENC[:, 0].clone(), X[0].clone(), 3 * W_DEC[:, 0].abs()
WEIGHTS = {"W_enc": W_ENC.T, "W_dec": W_DEC, "b_enc": B_ENC, "b_dec": B_DEC, "threshold": THRESHOLD}
CHANGE = functional.one_hot(torch.arange(COUNT)) * torch.linspace(-2, 2, COUNT)


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "disabled")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")


@pytest.fixture
def gpt2(tiny_gpt2):
    return open_decoder(tiny_gpt2)


def build(hook="blocks.1.hook_resid_pre", tensors=(), metadata=(), **config):
    from sae_lens import SAE

    metadata = {"hook_name": hook, **dict(metadata)}
    sizes = {"architecture": "standard", "d_in": 16, "d_sae": COUNT, "metadata": metadata}
    torch.manual_seed(0)
    sae = SAE.from_dict(sizes | config)
    sae.load_state_dict(WEIGHTS | dict(tensors), strict=False)
    return sae.requires_grad_(False)


def saelens(folder, *arguments, **config):
    build(*arguments, **config).save_model(folder)
    return folder


def sparsify(folder, **config):
    from sparsify import SparseCoder, SparseCoderConfig

    coder = SparseCoder(16, SparseCoderConfig(num_latents=COUNT, k=4, **config))
    coder.load_state_dict(WEIGHTS | {"encoder.weight": W_ENC, "encoder.bias": B_ENC}, strict=False)
    coder.save_to_disk(folder)
    return coder.requires_grad_(False)


def amend(file, **settings):
    file.write_text(json.dumps((json.loads(file.read_text()) if file.exists() else {}) | settings))


def relu(x, b_dec=B_DEC):
    return ((x - b_dec) @ W_ENC.T + B_ENC).relu()


def highest(values, count):
    return values * (values.abs() >= values.abs().sort().values[..., -count, None])


def assert_close(found, expected):
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=1e-3)


def assert_same(features, encode, decode):
    """Values, their gradient, the reconstruction and the effect of a change."""
    ours, theirs = X.clone().requires_grad_(), X.clone().requires_grad_()
    found, expected = features.encode(ours), encode(theirs)
    assert expected.count_nonzero() >= len(X) - 1
    assert_close(found, expected)
    found.square().sum().backward(), expected.square().sum().backward()
    assert_close(ours.grad, theirs.grad)
    rebuilt, changed = decode(encode(X)), decode(encode(X) + CHANGE)
    assert_close(features.decode_change(X, CHANGE), changed - rebuilt)
    unexplained = (rebuilt - X).square().sum() / (X - X.mean(dim=0)).square().sum()
    assert features.fit(X) == pytest.approx(1 - unexplained.item(), rel=1e-3)


@pytest.mark.parametrize(
    "config",
    [
        {},
        {"apply_b_dec_to_input": False},
        {"architecture": "topk", "k": 4},
        {"architecture": "topk", "k": 4, "rescale_acts_by_decoder_norm": True},
        {"architecture": "abstopk", "k": 4},
        {"architecture": "jumprelu"},
        {"architecture": "gated"},
        {"normalize_activations": "layer_norm"},
        {"normalize_activations": "constant_norm_rescale"},
    ],
    ids=str,
)
def test_features_are_those_of_saelens(gpt2, tmp_path, config):
    sae, features = build(**config), open_features(saelens(tmp_path, **config), gpt2)
    assert_same(features, sae.encode, sae.decode)
    assert features.directions.is_signed == (config.get("architecture") == "abstopk")
    if "normalize_activations" not in config:
        units = sae.decode(torch.eye(COUNT)) - B_DEC
        assert_close(torch.tensor(features.directions.matrix), units)


@pytest.mark.parametrize("activation", ["topk", "groupmax"])
def test_features_are_those_of_sparsify(gpt2, tmp_path, activation):
    coder = sparsify(tmp_path / "h.1", activation=activation)

    def encode(x):
        values, indices, _ = coder.encode(x)
        return torch.zeros(len(x), COUNT).scatter(1, indices, values)

    def decode(values):
        return coder.decode(values, torch.arange(COUNT).repeat(len(values), 1))

    assert_same(open_features(tmp_path / "h.1", gpt2), encode, decode)


@pytest.mark.parametrize("module", ["h.1", "layers.1"])
def test_signed_sparsify_keeps_the_largest_magnitudes(gpt2, tmp_path, module):
    sparsify(tmp_path / module)
    amend(tmp_path / module / "cfg.json", signed=True)
    features = open_features(tmp_path / module, gpt2)
    assert_close(features.encode(X), highest((X - B_DEC) @ W_ENC.T + B_ENC, 4))
    assert features.directions.is_signed


def test_an_input_scale_is_applied_and_never_guessed(gpt2, tmp_path):
    from sae_lens.training.activation_scaler import ActivationScaler

    sae = build(normalize_activations="expected_average_only_in")
    sae.save_model(tmp_path)
    with pytest.raises(TopicscopeError, match="lacks the scale"):
        open_features(tmp_path, gpt2)
    digests = set()
    for scaler in (ActivationScaler(0.25), ActivationScaler(3)):
        scaler.save(str(tmp_path / "activation_scaler.json"))
        features = open_features(tmp_path, gpt2)
        encode = lambda x, scaler=scaler: sae.encode(scaler.scale(x))  # noqa: E731
        assert_same(features, encode, lambda f, scaler=scaler: scaler.unscale(sae.decode(f)))
        digests.add(features.digest)
    assert len(digests) == 2


@pytest.mark.parametrize(
    ("place", "hook"),
    [
        ("gemma-scope-2b-pt-res/layer_1/width_16k/average_l0_71", "blocks.1.hook_resid_post"),
        ("gemma-scope-2b-pt-mlp/snapshots/0/layer_2/width_16k/l0_7", "blocks.2.hook_mlp_out"),
        ("scope-2/layer_1_width_16k_l0_big", "model.layers.1.output"),
    ],
)
def test_gemma_scope_is_read_as_it_is_published(gpt2, tmp_path, place, hook):
    (folder := tmp_path / place).mkdir(parents=True)
    if hook.startswith("blocks"):
        np.savez(folder / "params.npz", **WEIGHTS)
    else:
        tensors = {name.lower(): each.contiguous().clone() for name, each in WEIGHTS.items()}
        save_file(tensors, folder / "params.safetensors")
        amend(folder / "config.json", hf_hook_point_in=hook, hf_hook_point_out=hook, type="sae")
    features = open_features(folder, gpt2)
    assert_close(features.encode(X), relu(X, 0) * (relu(X, 0) > THRESHOLD))
    assert features.hook == open_features(saelens(tmp_path / "twin", hook), gpt2).hook


def test_the_input_is_centred_where_transformerlens_centred_it(gpt2, tmp_path):
    loading = {"model_from_pretrained_kwargs": {"center_writing_weights": True}}
    with pytest.warns(UserWarning, match="model_from_pretrained_kwargs"):
        saelens(tmp_path, metadata=loading)
    centered = relu(X - X.mean(dim=1, keepdim=True))
    assert_close(open_features(tmp_path, gpt2).encode(X), centered)
    oldest = {"hook_point": "blocks.1.hook_resid_pre", "d_in": 16, "d_sae": COUNT}
    (tmp_path / "cfg.json").write_text(json.dumps(oldest))
    assert_close(open_features(tmp_path, gpt2).encode(X), centered)


def test_threads_and_workers_each_get_their_own_scale(gpt2, tmp_path):
    import cloudpickle

    config = {"normalize_activations": "constant_norm_rescale"}
    features, sae = open_features(saelens(tmp_path, **config), gpt2), build(**config)
    copy = cloudpickle.loads(cloudpickle.dumps(features))
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda n: copy.decode_change(n * X, CHANGE), range(1, 200)))
    expected = sae.decode(sae.encode(X) + CHANGE) - sae(X)
    assert_close(torch.stack(found), torch.arange(1, 200)[:, None, None] * expected)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"hook": None}, '"hook_name"'),
        ({"hook": "blocks.1.hook_attn_out"}, "not trained on a block's"),
        ({"hook": "blocks.7.hook_resid_pre"}, "layer 7, which tiny lacks"),
        (
            {"architecture": "transcoder", "d_out": 16, "apply_b_dec_to_input": False},
            "a transcoder",
        ),
        ({"architecture": "temporal", "n_heads": 1, "bottleneck_factor": 1}, "whole texts"),
        ({"architecture": "topk", "k": 61}, "Cannot load .* out of range"),
        ({"normalize_activations": "covariance_whitening"}, "lacks the scale"),
        ({"tensors": {"b_enc": B_ENC * torch.nan}}, "NaN"),
    ],
)
def test_an_encoder_that_would_be_computed_wrongly_is_refused(gpt2, tmp_path, config, cause):
    with pytest.raises(TopicscopeError, match=cause):
        open_features(saelens(tmp_path, **config), gpt2)


def test_a_missing_tensor_is_named(gpt2, tmp_path):
    file = saelens(tmp_path) / "sae_weights.safetensors"
    save_file({k: each.clone() for k, each in load_file(file).items() if k != "W_enc"}, file)
    with pytest.raises(TopicscopeError, match=r"Missing .*W_enc"):
        open_features(tmp_path, gpt2)


@pytest.mark.parametrize("mark", ["transcode", "skip_connection", "the run's config.json"])
def test_sparsify_transcoders_of_any_age_are_refused(gpt2, tmp_path, mark):
    sparsify(tmp_path / "h.1.mlp", **({mark: True} if mark.isidentifier() else {}))
    amend(tmp_path / "config.json", transcode=not mark.isidentifier())
    with pytest.raises(TopicscopeError, match="is a transcoder"):
        open_features(tmp_path / "h.1.mlp", gpt2)


def test_features_of_another_encoding_are_another_model(gpt2, tmp_path):
    sparsify(folder := tmp_path / "h.1")
    first, again = (open_features(folder, gpt2).as_model(gpt2.model) for _ in range(2))
    amend(folder / "cfg.json", signed=True)
    signed = open_features(folder, gpt2).as_model(gpt2.model)
    assert first.fingerprint == again.fingerprint != signed.fingerprint


@torch.no_grad()
def test_each_hook_reads_its_own_place(tmp_path):
    model, seen = save_decoder(tmp_path / "model", "gemma2"), {}
    block = model.model.layers[1]
    places = {
        "blocks.1.hook_resid_pre": model.model.layers[0],
        "blocks.1.hook_resid_post": block,
        "blocks.1.hook_mlp_out": block.post_feedforward_layernorm,
        "blocks.1.mlp.hook_out": block.mlp,  # TransformerLens has this one before the norm.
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
        folder = saelens(tmp_path / "exact", tensors=exact, d_sae=32)
        warehouse.find(tiny_gpt2, "owl", directions=folder)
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
    typed = explained.activations("tiny+sae", "1.59", byte_level_tokenizer().decode(texts[0]))
    assert typed["activation"].to_numpy() == pytest.approx(real[: len(typed), 59].numpy(), abs=1e-3)
    assert " --directions " in cli("trace", "tiny+sae", "owl").err

    found = explained.find(tiny_gpt2, "owl hawk", directions=folder).to_pandas()
    assert set(found.layer) == {1}
    assert list(found.label) == list(rows.label[found.neuron])
    tokens = byte_level_tokenizer().decode_batch([[each] for each in logits.argmax(dim=1).tolist()])
    for row in found[found.fires > 0].itertuples():
        assert row.promotes[0] == tokens[row.neuron].strip(" ")
