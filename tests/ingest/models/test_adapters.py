"""Folders that peft saved, against peft's own forward pass."""

import json
import shutil

import peft
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from tests.tiny_models import SMALL, byte_level_tokenizer, random_decoder, save_decoder
from topicscope import TopicscopeError
from topicscope.ingest.models.decoder import Decoder, open_decoder
from topicscope.ingest.models.devices import CPU

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning:peft")]

TEXT = " owl hawk tax"
IDS = [0, *byte_level_tokenizer().encode(TEXT).ids]
ADAPTERS = {
    "lora": {"target_modules": "all-linear"},
    "dora": {"target_modules": ["down_proj", "q_proj"], "use_dora": True},
    "tied embeddings": {"target_modules": ["embed_tokens", "up_proj"]},
    "whole modules": {"target_modules": ["v_proj"], "modules_to_save": ["lm_head", "norm"]},
}


@pytest.fixture
def base(tmp_path):
    model = random_decoder("llama", 400, tie_word_embeddings=True).bfloat16()
    save_decoder(tmp_path / "base", model=model)
    return tmp_path / "base"


@torch.no_grad()
def save_adapter(base, folder, added_tokens=0, seed=0, **config):
    """Returns the probabilities of the token after TEXT."""
    model = transformers.AutoModelForCausalLM.from_pretrained(base, dtype=torch.float32)
    if added_tokens:
        model.resize_token_embeddings(400 + added_tokens)
    torch.manual_seed(seed)
    model = peft.get_peft_model(model, peft.LoraConfig(r=2, **(config or ADAPTERS["lora"]))).eval()
    for parameter in model.parameters():
        if parameter.requires_grad:
            parameter += 0.1 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    return model(torch.tensor([IDS])).logits[0, -1].softmax(dim=0)


def probabilities(folder):
    return Decoder(open_decoder(folder), CPU).next_token(IDS[1:]).exp()


@pytest.mark.parametrize("kind", ADAPTERS)
@pytest.mark.parametrize("is_beside_base", [False, True])
def test_an_adapter_gives_the_adapted_model(warehouse, base, tmp_path, kind, is_beside_base):
    folder = tmp_path / "adapter"
    expected = save_adapter(base, folder, **ADAPTERS[kind])
    assert not torch.allclose(probabilities(base), expected, rtol=0.05)
    if is_beside_base:
        shutil.copytree(base, folder, dirs_exist_ok=True)
        shutil.rmtree(base)
    torch.testing.assert_close(probabilities(folder), expected, rtol=1e-3, atol=1e-7)
    found = warehouse.trace(folder, TEXT)["probability"][0].as_py()
    assert found == pytest.approx(expected.max().item(), rel=1e-3)


def test_an_adapter_may_add_tokens(base, tmp_path):
    expected = save_adapter(base, tmp_path / "adapter", added_tokens=2)
    torch.testing.assert_close(probabilities(tmp_path / "adapter"), expected, rtol=1e-3, atol=1e-7)


def test_each_adapter_is_a_model_of_its_own(mined, base, tmp_path):
    for seed in range(2):
        save_adapter(base, tmp_path / f"adapter-{seed}", seed=seed)
    shutil.copytree(tmp_path / "adapter-0", tmp_path / "copy")
    for name in ("base", "adapter-0", "adapter-1", "copy"):
        mined.mine(tmp_path / name, "themes", layers=0, neurons=0, random_pools=0, **SMALL)
    names = mined.sql("select model from models order by model")[0].to_pylist()
    assert names == ["adapter-0", "adapter-1", "base", "tiny"]


def test_an_adapter_that_cannot_be_used_says_why(base, tmp_path):
    folder = tmp_path / "adapter"
    save_adapter(base, folder)
    weights = load_file(folder / "adapter_model.safetensors")
    weights.popitem()
    save_file({k: v.clone() for k, v in weights.items()}, folder / "adapter_model.safetensors")
    with pytest.raises(TopicscopeError, match="missing adapter keys"):
        probabilities(folder)
    settings = json.loads((folder / "adapter_config.json").read_text())
    for change, cause in [
        ({"num_virtual_tokens": 4}, "changes no weights"),
        ({"base_model_name_or_path": None}, "names no base model"),
        ({"base_model_name_or_path": str(tmp_path)}, "is an adapter of .* no readable config"),
    ]:
        (folder / "adapter_config.json").write_text(json.dumps(settings | change))
        with pytest.raises(TopicscopeError, match=cause):
            open_decoder(folder)
