"""Mining GPT-2 against its matrix products alone, and against the paper's way written plainly.

python -m benchmarks.mining [--quick]
"""

import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch

from benchmarks import plain_mining, queries
from benchmarks.harness import Measured, measure, print_table
from topicscope import Warehouse
from topicscope.ingest.engine.executors import available_cores
from topicscope.ingest.models.checkpoints import open_checkpoint
from topicscope.ingest.models.devices import restoring_threads, use_one_thread
from topicscope.ingest.models.linear import FastLinear
from topicscope.ingest.pools.miner import BLOCK_SIZE
from topicscope.ingest.pools.unembedding import TILE_TOKENS

MODEL = "openai-community/gpt2"
REPEATS = 3


def main(quick: bool = False, keep: Path | None = None) -> None:
    """`keep` is a new warehouse to leave the run in. Quick mode takes 256 neurons a layer."""
    chosen = ["--neurons", "0-255"] if quick else []
    with tempfile.TemporaryDirectory() as folder:
        warehouse = Warehouse(keep or Path(folder, "gpt2.duckdb"))
        mine = ["mine", MODEL, "--device", "cpu", "-w"]
        # Once beforehand, so that the download and Numba's first compile are not timed.
        measure(*mine, Path(folder, "warm.duckdb"), "--neurons", 0, "--random-pools", 0)
        products = _Products()
        products.sample()
        whole = measure(*mine, warehouse.path, *chosen, "--random-pools", 0)
        products.sample()
        paths = _report(warehouse, whole, products)

        chance = measure(*mine, warehouse.path, *chosen)
        size = warehouse.path.stat().st_size / 1e9
        print(f"Adding random pools and p-values: {chance.seconds:.0f} s. File: {size:.2f} GB.\n")
        plain_mining.compare(warehouse, MODEL, whole.seconds / paths, sample=2 if quick else 5)
        queries.main(warehouse)
        if not quick:
            _scaling(mine, Path(folder))


class _Products:
    """Seconds a row for a block's float32 products and the unembedding's, with nothing else."""

    def __init__(self) -> None:
        model = open_checkpoint(MODEL)
        width, mlp = model.residual_size, model.mlp_size
        self.shapes = {
            "block": [(width, width), (width, width), (mlp, width), (width, mlp)],
            "unembedding": [(model.token_count, width)],
        }
        self.samples: dict[tuple[str, str], list[float]] = {}

    def sample(self) -> None:
        for part, shapes in self.shapes.items():
            weights = [torch.randn(shape) for shape in shapes]
            pieces = weights if part == "block" else weights[0].split(TILE_TOKENS)
            self.samples.setdefault(("own", part), []).append(own_kernel(pieces))
            self.samples.setdefault(("torch.mm", part), []).append(torch_mm(weights))

    def seconds(self, kernel: str, rows: dict[str, int]) -> float:
        return sum(count * min(self.samples[kernel, part]) for part, count in rows.items())

    def operations(self, rows: dict[str, int]) -> float:
        return sum(
            2 * count * outputs * inputs
            for part, count in rows.items()
            for outputs, inputs in self.shapes[part]
        )


def own_kernel(weights: Sequence[torch.Tensor]) -> float:
    """As mining takes them: a thread a core, each with its own batch."""
    layers = [FastLinear(weight, None) for weight in weights]
    inputs = {weight.shape[1]: torch.randn(BLOCK_SIZE, weight.shape[1]) for weight in weights}
    cores = available_cores()

    def work(_: int) -> None:
        use_one_thread()
        for layer in layers * REPEATS:
            layer(inputs[layer.weight.shape[1]])

    with restoring_threads(), ThreadPoolExecutor(cores) as pool:
        return _timed(lambda: list(pool.map(work, range(cores)))) / (cores * REPEATS * BLOCK_SIZE)


def torch_mm(weights: list[torch.Tensor]) -> float:
    """As plain torch takes them: every core on one batch, into a reused buffer."""
    operands = [
        (torch.randn(BLOCK_SIZE, w.shape[1]), w.T, torch.empty(BLOCK_SIZE, len(w))) for w in weights
    ]
    return _timed(lambda: [torch.mm(x, w, out=out) for x, w, out in operands * 2]) / (
        2 * BLOCK_SIZE
    )


def _timed(work: Callable[[], object]) -> float:
    work()
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _report(warehouse: Warehouse, whole: Measured, products: _Products) -> int:
    [counts] = warehouse.sql("""
        select
            count(*) as unembedding,
            sum(case path
                when 'hi-c' then layers - 1 - layer when 'lo-c' then layers - layer
                when 'lo-i' then 1 else 0
            end)::bigint as block
        from pools inner join models using (model)
        where polarity = 'pos'
    """).to_pylist()
    [topics] = warehouse.sql(
        "select count(*) as found, count_if(is_optimal) as optimal from neuron_topics"
    ).to_pylist()
    print(
        f"{counts['unembedding']:,} paths, {topics['found']:,} topics ({topics['optimal']:,} "
        f"proven optimal), {products.operations(counts) / 1e12:.1f} TFLOP: "
        f"{whole.seconds:.1f} s and {whole.peak_gigabytes:.1f} GB.\n"
    )
    floors = {kernel: products.seconds(kernel, counts) for kernel in ("own", "torch.mm")}
    print_table(
        ["Matrix products alone, by kernel", "Seconds", "Mining takes"],
        [
            [kernel, f"{floor:.1f}", f"{whole.seconds / floor:.2f} times"]
            for kernel, floor in floors.items()
        ],
    )
    print_table(
        ["Step", "Seconds, summed over threads"],
        [[step, f"{seconds:.1f}"] for step, seconds in whole.steps.items()],
    )
    return counts["unembedding"]


def _scaling(mine: list[str], folder: Path) -> None:
    chosen = ["--paths", "hi-i", "--random-pools", 0, "--neurons"]
    tenth, full = (
        measure(*mine, folder / f"{last}.duckdb", *chosen, f"0-{last}") for last in (299, 2999)
    )
    print(f"Ten times the neurons: {full.seconds / tenth.seconds:.1f} times the time.\n")


if __name__ == "__main__":
    main("--quick" in sys.argv)
