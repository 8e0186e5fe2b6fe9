"""Peak memory and speed on random weights with the layer shapes of LLaMA 7B, at two depths.

python -m benchmarks.large_model
"""

import shutil
import tempfile
from pathlib import Path

from benchmarks.harness import measure, print_table
from benchmarks.random_llama import LLAMA_7B, write_model
from topicscope import Warehouse
from topicscope.ingest.pools.miner import BLOCK_SIZE

WIDTH, MLP_WIDTH = LLAMA_7B["hidden_size"], LLAMA_7B["intermediate_size"]
DEPTHS = (4, 6)
NEURONS = 2 * BLOCK_SIZE  # Two shards, so that two threads each hold a block at once.
BLOCK_OPERATIONS = 2 * WIDTH * (2 * WIDTH + 3 * MLP_WIDTH)


def main() -> None:
    peaks: dict[str, list[float]] = {"mine": [], "zstm": []}
    with tempfile.TemporaryDirectory() as folder:
        warehouse = Warehouse(Path(folder, "large.duckdb"))
        warehouse.add_corpus("few words", ["owls hunt voles at night"] * 2)
        for depth in DEPTHS:
            model = write_model(
                Path(folder, f"depth-{depth}"), LLAMA_7B | {"num_hidden_layers": depth}
            )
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


if __name__ == "__main__":
    main()
