"""Edited models, as plain transformers loads them again."""

import json

import pytest
import torch
import transformers

import topicscope
from tests.ingest.models.test_adapters import ADAPTERS, IDS, save_adapter
from tests.tiny_models import CHATML, random_decoder, save_chat_model, save_decoder

NEURONS = "0.3,2.10,2.39"


def load(folder, **options):
    return transformers.AutoModelForCausalLM.from_pretrained(folder, **options)


@torch.no_grad()
def logits(model):
    return model(torch.tensor([IDS])).logits[0].float()


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_saving_inside_an_edit_writes_it_or_fails(each_family, tmp_path):
    model, before = each_family.model, logits(each_family.model)
    with topicscope.ablated(model, NEURONS):
        model.save_pretrained(tmp_path / "ablated")
        torch.testing.assert_close(logits(load(tmp_path / "ablated")), logits(model))
        with topicscope.steered(model, {"2.10": 2.0, "1.5": -3.0}):
            if each_family.outputs[0].bias is None:
                with pytest.raises(topicscope.TopicscopeError, match="no bias"):
                    model.save_pretrained(tmp_path / "both")
            else:
                model.save_pretrained(tmp_path / "both")
                torch.testing.assert_close(logits(load(tmp_path / "both")), logits(model))
    assert not torch.allclose(logits(load(tmp_path / "ablated")), before, atol=1e-3)
    model.save_pretrained(tmp_path / "after")
    torch.testing.assert_close(logits(load(tmp_path / "after")), before)


def test_a_sharded_bfloat16_chat_model_keeps_its_precision_and_template(cli, tmp_path):
    source, out = tmp_path / "source", tmp_path / "new" / "edited"
    model = save_chat_model(source).bfloat16()
    (source / "model.safetensors").unlink()
    model.save_pretrained(source, max_shard_size="10KB")
    before = contents(source)
    outcome = cli("ablate", source, "--neurons", NEURONS, "--passages", 2, "--out", out)
    assert outcome.code == 0 and contents(source) == before
    saved, original = load(out), load(source)
    with topicscope.ablated(original, NEURONS):
        assert saved.dtype == torch.bfloat16 and torch.equal(logits(saved), logits(original))
    assert transformers.AutoTokenizer.from_pretrained(out).chat_template == CHATML

    cli("ablate", out, "--neurons", "1.1", "--passages", 2, "--out", tmp_path / "again")
    note = json.loads((tmp_path / "again" / "topicscope-edit.json").read_text())
    assert (note["neurons"], note["earlier_edit"]["neurons"]) == (["1.1"], NEURONS.split(","))
    for taken in (source, out, source / "config.json"):
        outcome = cli("ablate", source, "--neurons", NEURONS, "--out", taken)
        assert outcome.code == 1 and "new folder" in outcome.err and contents(source) == before


@pytest.mark.filterwarnings("ignore::UserWarning:peft")
@pytest.mark.parametrize("kind", ADAPTERS)
def test_an_adapter_is_merged(warehouse, tmp_path, kind):
    import peft

    base, adapter, out = (tmp_path / name for name in ("base", "adapter", "edited"))
    save_decoder(base, model=random_decoder("llama", 400, tie_word_embeddings=True).bfloat16())
    save_adapter(base, adapter, **ADAPTERS[kind])
    warehouse.ablate(adapter, neurons="2.10", passages=2, out=out)
    adapted = peft.PeftModel.from_pretrained(load(base, dtype=torch.float32), adapter).eval()
    adapted.get_submodule(
        "base_model.model.model.layers.2.mlp.down_proj"
    ).register_forward_pre_hook(lambda _, inputs: inputs[0].index_fill(2, torch.tensor([10]), 0))
    torch.testing.assert_close(logits(load(out)), logits(adapted), atol=1e-4, rtol=1e-4)
    assert not (out / "adapter_config.json").exists() and (out / "tokenizer.json").exists()
