import numpy as np
import pytest
import torch
import transformers

from tests import plain
from tests.tiny_models import save_decoder
from topicscope import TopicscopeError
from topicscope.ingest.models import devices
from topicscope.ingest.models.checkpoints import open_checkpoint
from topicscope.ingest.models.decoder import Decoder
from topicscope.ingest.models.devices import in_batches, pick_device
from topicscope.ingest.pools.paths import path_outputs, unembedding_of
from topicscope.warehouse.neurons import NEURON_PATHS

NEURONS = np.array([0, 7, 15])
VARIANTS = [
    ("gpt_neox", {"use_parallel_residual": False}),
    ("gpt2", {"activation_function": "relu", "tie_word_embeddings": False}),
]


def load(source):
    return Decoder(open_checkpoint(str(source)), torch.device("cpu"))


def assert_paths_equal(decoder, model, layers, tolerance=2e-5):
    unembedding = unembedding_of(decoder)
    for path in NEURON_PATHS:
        for layer in layers:
            ours = path_outputs(decoder, path, layer, NEURONS) @ unembedding.T
            theirs = torch.stack([plain.path_logits(model, path, layer, n) for n in NEURONS])
            torch.testing.assert_close(ours, theirs, atol=tolerance, rtol=0)


@pytest.mark.parametrize(("model_type", "config"), VARIANTS)
def test_logits_equal_those_of_transformers_own_modules(tmp_path, model_type, config):
    model = save_decoder(tmp_path, model_type, **config)
    assert_paths_equal(load(tmp_path), model, range(3))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_logits_of_real_models_equal_transformers(name):
    decoder = load(name)
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).eval()
    assert_paths_equal(decoder, model, [0, decoder.anatomy.layers - 2], tolerance=2e-3)


def test_a_large_model_stays_in_its_stored_precision(tmp_path, monkeypatch):
    model = save_decoder(tmp_path / "whole", "llama").bfloat16()
    model.save_pretrained(tmp_path / "sharded", max_shard_size="10KB")
    monkeypatch.setattr("topicscope.ingest.models.decoder.MAX_COPIED_PARAMETERS", 0)
    decoder = load(tmp_path / "sharded")
    assert_paths_equal(decoder, model.float(), range(3))
    assert decoder.mlp_outputs[0].weight.dtype == torch.bfloat16
    assert not decoder.mlp_outputs[0].copies


def test_weights_in_a_pytorch_file_give_the_same_logits(tmp_path):
    model = save_decoder(tmp_path)
    (tmp_path / "model.safetensors").unlink()
    torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
    assert_paths_equal(load(tmp_path), model, [1])


def test_the_centred_projection_unembeds_the_neurons_own_direction(tmp_path):
    body = save_decoder(tmp_path).transformer
    own = body.h[1].mlp.c_proj.weight[NEURONS]
    expected = (own - own.mean(dim=1, keepdim=True)) * body.ln_f.weight
    torch.testing.assert_close(
        path_outputs(load(tmp_path), "hi-i", 1, NEURONS, centered=True), expected
    )


def test_through_later_blocks_it_is_the_difference_that_the_neuron_makes(tmp_path):
    body = save_decoder(tmp_path, "gpt2").transformer
    on, off = (body.h[2](body.h[1].mlp.c_proj(size * torch.eye(40)[None, [7]])) for size in (1, 0))
    expected = ((on - off) - (on - off).mean()) * body.ln_f.weight
    ours = path_outputs(load(tmp_path), "hi-c", 1, np.array([7]), centered=True)
    torch.testing.assert_close(ours, expected[0])


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA out of memory"),
        RuntimeError("DefaultCPUAllocator: not enough memory: you tried to allocate 9 bytes."),
    ],
)
def test_a_batch_too_large_for_memory_is_halved(error):
    def compute(rows):
        if rows.stop - rows.start > 3:
            raise error
        return list(range(10))[rows]

    assert list(in_batches(compute, 10, 12)) == [[0, 1], [2, 3], [4, 5], [6, 7], [8, 9]]


def test_a_batch_of_one_that_does_not_fit_is_an_error():
    def compute(rows):
        raise MemoryError

    with pytest.raises(TopicscopeError, match="ran out of memory"):
        list(in_batches(compute, 10, 4))


def test_a_missing_device_is_named():
    with pytest.raises(TopicscopeError, match=r"no device 'cuda:99'.*cpu"):
        pick_device("cuda:99")


@pytest.mark.parametrize(
    ("line", "files"),
    [
        ("0::/pod/own", {"pod/own/memory.max": "max", "pod/memory.max": "1000000"}),
        ("4:memory:/elsewhere", {"memory/memory.limit_in_bytes": "1000000"}),
    ],
)
def test_a_containers_limit_counts(tmp_path, monkeypatch, line, files):
    for name, text in (files | {"own": f"1:cpu:/\n{line}"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(devices, "OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(devices, "GROUPS", tmp_path)
    assert devices.device_memory(devices.CPU) == 1_000_000
