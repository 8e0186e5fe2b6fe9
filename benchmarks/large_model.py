"""Peak memory and speed on random weights with the layer shapes of LLaMA 7B, at two depths.

python -m benchmarks.large_model
"""

import json
import shutil
import tempfile
from pathlib import Path

import torch
from safetensors.torch import save_file

from benchmarks.harness import measure, print_table
from topicscope import Warehouse
from topicscope.ingest.models.checkpoints import open_checkpoint
from topicscope.ingest.pools.miner import BLOCK_SIZE

WIDTH, MLP_WIDTH = 4096, 11008
DEPTHS = (4, 6)
NEURONS = 2 * BLOCK_SIZE  # Two shards, so that two threads each hold a block at once.
BLOCK_OPERATIONS = 2 * WIDTH * (2 * WIDTH + 3 * MLP_WIDTH)
# Lends its tokeniser, and so a vocabulary half as large again as LLaMA's.
TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"


def main() -> None:
    peaks: dict[str, list[float]] = {"mine": [], "zstm": []}
    with tempfile.TemporaryDirectory() as folder:
        warehouse = Warehouse(Path(folder, "large.duckdb"))
        warehouse.add_corpus("few words", ["owls hunt voles at night"] * 2)
        for depth in DEPTHS:
            model = _write_model(Path(folder, f"depth-{depth}"), depth)
            shared = [model, "--device", "cpu", "-w", warehouse.path]
            chosen = ["--paths", "lo-c", "--layers", 0, "--neurons", f"0-{NEURONS - 1}"]
            mining = measure("mine", *shared, *chosen, "--random-pools", 0)
            peaks["mine"].append(mining.peak_gigabytes)
            rate = NEURONS * depth * BLOCK_OPERATIONS / mining.steps["blocks"] / 1e9
            print(
                f"{depth} layers: blocks at {rate:.0f} GFLOP a second and core, reading included."
            )
            voting = ["--corpus", "few words", "--votes-per-token", 1, "--vote-share", 0.5]
            peaks["zstm"].append(measure("zstm", *shared, *voting).peak_gigabytes)
            shutil.rmtree(model)
    rows = []
    for command, (shallow, deep) in peaks.items():
        rows.append([command, f"{shallow:.1f}", f"{deep:.1f}"])
    header = [f"GB at {depth} layers" for depth in DEPTHS]
    print_table(["Command", *header], rows)


def _write_model(folder: Path, depth: int) -> Path:
    """A file a layer, in bfloat16, so that this process stays small too."""
    lender = open_checkpoint(TOKENIZER)
    folder.mkdir()
    shutil.copy(lender.folder / "tokenizer.json", folder)
    config = {
        "model_type": "llama",
        "vocab_size": lender.token_count,
        "hidden_size": WIDTH,
        "intermediate_size": MLP_WIDTH,
        "num_hidden_layers": depth,
        "num_attention_heads": 32,
        "dtype": "bfloat16",
    }
    (folder / "config.json").write_text(json.dumps(config))
    tokens = (lender.token_count, WIDTH)
    ends = {"model.embed_tokens": tokens, "model.norm": (WIDTH,), "lm_head": tokens}
    block = {
        **{f"self_attn.{name}_proj": (WIDTH, WIDTH) for name in "qkvo"},
        **{f"mlp.{name}_proj": (MLP_WIDTH, WIDTH) for name in ("gate", "up")},
        "mlp.down_proj": (WIDTH, MLP_WIDTH),
        **{f"{name}_layernorm": (WIDTH,) for name in ("input", "post_attention")},
    }
    layers = [{f"model.layers.{i}.{name}": block[name] for name in block} for i in range(depth)]
    weight_map: dict[str, str] = {}
    torch.manual_seed(0)
    for index, shapes in enumerate([ends, *layers]):
        tensors = {
            f"{name}.weight": torch.empty(shape, dtype=torch.bfloat16).uniform_(-0.03, 0.03)
            for name, shape in shapes.items()
        }
        save_file(tensors, folder / f"model-{index}.safetensors")
        weight_map |= dict.fromkeys(tensors, f"model-{index}.safetensors")
    index_file = {"metadata": {}, "weight_map": weight_map}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index_file))
    return folder


if __name__ == "__main__":
    main()
