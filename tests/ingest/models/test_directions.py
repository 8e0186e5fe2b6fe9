"""What is read of an autoencoder's folder without SAELens or sparsify."""

import json
import sys
from dataclasses import replace
from hashlib import sha256

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from tests.tiny_models import SMALL, save_decoder
from topicscope import TopicscopeError
from topicscope.ingest.models.decoder import open_decoder
from topicscope.ingest.models.directions import fit_to_model, read_directions
from topicscope.ingest.models.features import open_features

MATRIX = torch.randn(5, 16, generator=torch.Generator().manual_seed(0))


@pytest.fixture(autouse=True)
def without_the_extra(monkeypatch):
    for name in ("sae_lens", "sparsify"):
        monkeypatch.setitem(sys.modules, name, None)


def save(folder, config, file="sae_weights.safetensors", key="W_dec"):
    folder.mkdir(parents=True, exist_ok=True)
    save_file({key: MATRIX, "b_dec": torch.zeros(16)}, folder / file)
    (folder / "cfg.json").write_text(json.dumps(config))
    return folder


@pytest.mark.parametrize(
    "config",
    [
        {"hook_point": "blocks.7.hook_resid_pre"},
        {"hook_name": "transformer.h.7"},
        {"hook_name": "blocks.7.mlp.hook_out"},
        {"metadata": {"hook_name": "model.layers.7.mlp"}},
        {
            "metadata": {
                "hook_name": "blocks.6.ln2.hook_normalized",
                "hook_name_out": "blocks.7.hook_mlp_out",
            }
        },
    ],
)
def test_the_layer_is_that_of_the_hook(tmp_path, config):
    assert read_directions(save(tmp_path, config), 16).hook.layer == 7


@pytest.mark.parametrize(
    "hook", ["blocks.1.attn.hook_z", "blocks.1.attn.hook_q", "h.1.ln_2", "ln_final.hook_normalized"]
)
def test_features_of_another_space_are_refused(tmp_path, hook):
    with pytest.raises(TopicscopeError, match=f"trained on {hook}, so .* no directions"):
        read_directions(save(tmp_path, {"hook_name": hook}), 16)


@pytest.mark.parametrize(("place", "key"), [("h.1", "W_dec"), ("h.1.mlp/seed0", "w_dec")])
def test_a_sparsify_folder_is_mined(mined, tiny_gpt2, tmp_path, place, key):
    folder = save(tmp_path / "run" / place, {"k": 2, "d_in": 16}, "sae.safetensors", key)
    (tmp_path / "run/config.json").write_text(json.dumps({"model": str(tiny_gpt2)}))
    mined.mine(tiny_gpt2, "themes", directions=folder, random_pools=0, **SMALL)
    found = mined.sql("select layer, count(*) as n from pools where path = 'direction' group by 1")
    assert found.to_pylist() == [{"layer": 1, "n": 10}]


def test_a_folder_of_autoencoders_is_answered_with_one_of_them(tmp_path):
    save(tmp_path / "layers.3", {}, "sae.safetensors")
    with pytest.raises(TopicscopeError, match=r"such as .*layers\.3"):
        read_directions(tmp_path, 16)


@pytest.mark.parametrize(
    ("trained_on", "hub_name", "is_taken"),
    [
        ("gpt2-small", "openai-community/gpt2", True),
        ("distilgpt2", "openai-community/gpt2", False),
        ("pythia-70m-deduped", "EleutherAI/pythia-70m", False),
        ("tiny", None, True),
        ("gpt2-small", None, True),
        ("pythia-160m", None, False),
    ],
)
def test_another_models_features_are_refused(tiny_gpt2, tmp_path, trained_on, hub_name, is_taken):
    checkpoint = open_decoder(tiny_gpt2)
    checkpoint = replace(checkpoint, source=hub_name, revision="0") if hub_name else checkpoint
    directions = read_directions(save(tmp_path, {"model_name": trained_on}), 16)
    if is_taken:
        assert fit_to_model(directions, checkpoint) is directions
    else:
        with pytest.raises(TopicscopeError, match=f"trained on {trained_on}, not on"):
            fit_to_model(directions, checkpoint)


def test_features_of_an_mlp_go_through_the_norm_after_it(tmp_path):
    block = save_decoder(tmp_path / "model", "gemma2").model.layers[1]
    directions = read_directions(save(tmp_path / "layers.1.mlp", {}, "sae.safetensors"), 16)
    expected = MATRIX * (1 + block.post_feedforward_layernorm.weight.detach())
    found = fit_to_model(directions, open_decoder(tmp_path / "model")).matrix
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("file", ["sae_weights.safetensors", "sae.safetensors"])
def test_features_without_the_extra_say_how_to_install_it(tiny_gpt2, tmp_path, file):
    folder = save(tmp_path, {"hook_name": "h.1"}, file)
    with pytest.raises(TopicscopeError, match=r'^.*pip install "\.\[autoencoders\]"$'):
        open_features(folder, open_decoder(tiny_gpt2))


def test_a_bare_matrix_has_no_features(tiny_gpt2):
    with pytest.raises(TopicscopeError, match=r"no encoder .* `topicscope mine --directions`"):
        open_features(MATRIX, open_decoder(tiny_gpt2))


def test_the_identity_of_mined_directions_is_that_of_the_stored_rows(tmp_path):
    """Released runs have it, so no setting of the encoder may move it."""
    folder = save(tmp_path, {"hook_name": "h.1", "rescale_acts_by_decoder_norm": True})
    assert read_directions(folder, 16).digest == sha256(MATRIX.numpy().tobytes()).hexdigest()
