"""Models of LLaMA's shapes with random weights, to measure speed and memory on."""

import itertools
import json
import string
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from transformers import AutoModelForCausalLM, LlamaConfig

from topicscope.ingest.models.checkpoints import open_checkpoint

# Lends its tokeniser, whose vocabulary is half as large again as LLaMA 7B's.
TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
LLAMA_7B = {"hidden_size": 4096, "intermediate_size": 11008, "num_attention_heads": 32}
LLAMA_1B = {
    "vocab_size": 128_256,
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_hidden_layers": 16,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "tie_word_embeddings": True,
}


def write_model(folder: Path, shape: dict[str, Any]) -> Path:
    """A file a matrix, in bfloat16, so that this process stays small too."""
    lender = open_checkpoint(TOKENIZER)
    config = LlamaConfig(**{"vocab_size": lender.token_count, "dtype": "bfloat16"} | shape)
    config.save_pretrained(folder)
    tokenizer = json.loads((lender.folder / "tokenizer.json").read_text(encoding="utf-8"))
    vocabulary = tokenizer["model"]["vocab"]
    for letters in itertools.product(string.ascii_lowercase, repeat=4):  # Pieces to fill it up.
        if len(vocabulary) < config.vocab_size:
            vocabulary.setdefault("".join(letters), len(vocabulary))
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    with torch.device("meta"):
        layout = AutoModelForCausalLM.from_config(config)
    torch.manual_seed(0)
    weight_map = {}
    for index, (name, weight) in enumerate(layout.named_parameters()):
        tensor = torch.ones(weight.shape, dtype=torch.bfloat16)
        weight_map[name] = f"model-{index}.safetensors"
        values = tensor.uniform_(-0.03, 0.03) if tensor.ndim == 2 else tensor
        save_file({name: values}, folder / weight_map[name])
    index_file = {"metadata": {}, "weight_map": weight_map}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index_file))
    return folder
