"""Checkpoints as people have them: opened as they are meant, or refused in one line."""

import json
import shutil
from dataclasses import replace
from types import SimpleNamespace

import huggingface_hub
import psutil
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from tests.tiny_models import GEMMA, GROUPED, save_decoder
from topicscope import TopicscopeError
from topicscope.ingest.models.decoder import Decoder, open_decoder
from topicscope.ingest.models.devices import CPU
from topicscope.ingest.models.writing import write

COMMIT = "0123456789" * 4


@pytest.fixture
def folder(tiny_gpt2, tmp_path):
    return shutil.copytree(tiny_gpt2, tmp_path / "copy")


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def edit_weights(folder, edit):
    weights = {name: each.clone() for name, each in load_file(folder / "model.safetensors").items()}
    edit(weights)
    save_file(weights, folder / "model.safetensors", {"format": "pt"})


def test_a_tied_checkpoint_with_only_the_head_has_that_as_its_embeddings(tiny_gpt2, folder):
    edit_weights(folder, lambda w: w.update({"lm_head.weight": w.pop("transformer.wte.weight")}))
    tokens = torch.tensor([[0, 5, 9]])
    expected = transformers.AutoModel.from_pretrained(tiny_gpt2)(tokens).last_hidden_state
    found = Decoder(open_decoder(folder), CPU).outputs(tokens)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)


def test_sizes_that_the_config_leaves_out_are_transformers_own(tmp_path):
    save_decoder(tmp_path, "gpt2", n_layer=12, n_inner=None)
    config = json.loads((tmp_path / "config.json").read_text())
    del config["n_layer"], config["n_inner"]
    (tmp_path / "config.json").write_text(json.dumps(config))
    checkpoint = open_decoder(tmp_path)
    assert (checkpoint.layers, checkpoint.mlp_size) == (12, 64)


VISION = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2, "image_size": 32}
ROPE = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [1, 1, 0]}
LARGER = {
    "gemma3": (GEMMA, VISION | {"num_hidden_layers": 1}, {"mm_tokens_per_image": 4}),
    "llava": (GROUPED | {"model_type": "llama"}, VISION | {"num_hidden_layers": 2}, {}),
    "mistral3": (
        GROUPED | {"model_type": "mistral", "head_dim": 4},
        VISION | {"model_type": "pixtral", "num_hidden_layers": 1},
        {},
    ),
    "qwen2_5_vl": (
        GROUPED | {"rope_parameters": ROPE},
        {
            "hidden_size": 8,
            "intermediate_size": 8,
            "num_heads": 2,
            "depth": 1,
            "out_hidden_size": 16,
        },
        {},
    ),
}


@pytest.mark.parametrize("kind", LARGER)
@torch.no_grad()
def test_the_text_model_inside_a_larger_one_is_taken(tmp_path, kind):
    text, vision, more = LARGER[kind]
    text = text | {"vocab_size": 400, "bos_token_id": 0, "eos_token_id": 0}
    config = transformers.AutoConfig.for_model(kind, text_config=text, vision_config=vision, **more)
    model = transformers.AutoModelForImageTextToText.from_config(config).eval()
    for parameter in model.parameters():
        parameter.normal_(0, 0.3)
    save_decoder(tmp_path, model=model)
    checkpoint = open_decoder(tmp_path)
    assert (checkpoint.layers, checkpoint.mlp_size, checkpoint.token_count) == (3, 40, 400)
    decoder = Decoder(checkpoint, CPU)
    [written] = write(decoder, [[0, 5, 9]], 3, lambda _, logits: logits.argmax(dim=1)).tolist()
    expected = model(torch.tensor([[0, 5, 9, *written]])).logits[0].log_softmax(dim=1)
    torch.testing.assert_close(decoder.next_token([5, 9]), expected[2])
    assert written == expected[2:-1].argmax(dim=1).tolist()


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"config.json": {"model_type": "mixtral", **GROUPED}}, "is a mixture of experts"),
        ({"config.json": {"model_type": "mamba"}}, "do not each have one MLP"),
        ({"config.json": {"model_type": "own"}}, "unsupported architecture 'own'"),
        ({"config.json": {"model_type": "gpt2", "n_head": 7}}, "transformers rejects"),
        ({"config.json": {"model_type": "llama", "quantization": {"bits": 4}}}, "is quantised"),
        (
            {
                "config.json": {"model_type": "llama"},
                "hf_quant_config.json": {"quantization": {"quant_algo": "FP8"}},
            },
            "is quantised .it has hf_quant_config.json",
        ),
    ],
)
def test_what_the_small_files_show_is_refused_before_the_weights_download(
    tmp_path, monkeypatch, files, cause
):
    def download(*_, allow_patterns, **__):
        assert "*.json" in allow_patterns
        return tmp_path

    for name, content in files.items():
        (tmp_path / name).write_text(json.dumps(content))
    monkeypatch.setattr(huggingface_hub, "model_info", lambda *_, **__: None)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    with pytest.raises(TopicscopeError, match=f"^Model some/model .*{cause}.*$"):
        open_decoder("some/model")


NAME = "transformer.h.2.mlp.c_fc.weight"


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda w: w.pop(NAME), "lack h.2.mlp.c_fc.weight"),
        (lambda w: w.update({NAME: w[NAME].to(torch.float8_e4m3fn)}), "is quantised"),
        (lambda w: w.update({f"{NAME}_scale": torch.ones(1)}), "no place for .*weight_scale"),
    ],
)
def test_weights_that_would_be_used_wrongly_are_refused(folder, edit, cause):
    edit_weights(folder, edit)
    with pytest.raises(TopicscopeError, match=cause):
        Decoder(open_decoder(folder), CPU)


def test_a_gemma_that_calls_itself_llama_is_refused(tmp_path):
    save_decoder(tmp_path, "gemma2")
    edit_config(tmp_path, model_type="llama")
    with pytest.raises(TopicscopeError, match=r"no place for .*post_feedforward_layernorm"):
        Decoder(open_decoder(tmp_path), CPU)


def test_a_decoder_that_attends_to_later_tokens_is_refused(tmp_path):
    save_decoder(tmp_path, "gemma3_text", use_bidirectional_attention=True)
    with pytest.raises(TopicscopeError, match="attends to later tokens"):
        Decoder(open_decoder(tmp_path), CPU)


def test_a_model_too_large_for_memory_is_refused_with_its_size(tmp_path, monkeypatch):
    save_decoder(tmp_path, "llama")
    checkpoint = open_decoder(tmp_path)
    vars(checkpoint)["_anatomy"] = replace(checkpoint.anatomy, parameters=7_000_000_000)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=16e9))
    with pytest.raises(TopicscopeError, match=r"needs 28\.0 GB .* this machine has 16\.0 GB"):
        Decoder(checkpoint, CPU)


def test_a_missing_package_is_named_and_not_remembered(folder, monkeypatch):
    def lacking(*_, **__):
        raise ImportError("GPT2 requires the timm library")

    with monkeypatch.context() as patch:
        patch.setattr(transformers.AutoModelForCausalLM, "from_config", lacking)
        with pytest.raises(TopicscopeError, match=r"needs another package: .*timm"):
            open_decoder(folder)
    assert open_decoder(folder).layers == 3


@pytest.mark.parametrize("command", [["trace", "owl"], ["explain", "--reference", "themes"]])
def test_running_out_of_memory_while_loading_is_one_line(mined, cli, folder, monkeypatch, command):
    def exhausted(*_):
        raise RuntimeError("MPS backend out of memory (MPS allocated: 9.01 GB)")

    monkeypatch.setattr(torch.nn.Module, "to", exhausted)
    outcome = cli(command[0], folder, *command[1:])
    assert outcome.code == 1 and "ran out of memory" in outcome.err and outcome.err.count("\n") == 1


@pytest.mark.parametrize("cached_as", ["gpt2", "openai-community--gpt2"])
@pytest.mark.parametrize("asked", ["gpt2", f"openai-community/gpt2@{COMMIT}"])
def test_offline_a_model_opens_from_what_transformers_cached(
    tiny_gpt2, tmp_path, monkeypatch, cached_as, asked
):
    def unreachable(*_, **__):
        raise ConnectionError

    cache = tmp_path / f"models--{cached_as}"
    snapshot = shutil.copytree(tiny_gpt2, cache / "snapshots" / COMMIT)
    (snapshot / "generation_config.json").unlink()
    (cache / "refs").mkdir()
    (cache / "refs" / "main").write_text(COMMIT)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub, "model_info", unreachable)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", unreachable)
    checkpoint = open_decoder(asked)
    assert (checkpoint.folder, checkpoint.revision) == (snapshot, COMMIT)
    assert checkpoint.name.startswith("openai-community/gpt2")
