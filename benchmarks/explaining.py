"""Explaining GPT-2 against its matrix products alone.

python -m benchmarks.explaining [--quick] [--keep WAREHOUSE]
"""

import argparse
import tempfile
from pathlib import Path

import torch

from benchmarks.harness import measure, print_table
from benchmarks.mining import MODEL, own_kernel, torch_mm
from topicscope import Warehouse
from topicscope.ingest.models.checkpoints import open_checkpoint
from topicscope.ingest.pools.unembedding import TILE_TOKENS

YARDSTICK = 40e12  # About what writing the text and reading it once come to, in operations.


def main(quick: bool = False, keep: Path | None = None) -> None:
    """`keep` is a new warehouse to leave the run in. Quick mode takes two layers and less text."""
    model = open_checkpoint(MODEL)
    width, mlp = model.residual_size, model.mlp_size
    block = [
        torch.randn(shape)
        for shape in ((3 * width, width), (width, width), (mlp, width), (width, mlp))
    ]
    unembedding = torch.randn(model.token_count, width)

    def seconds_a_row() -> torch.Tensor:
        """[own kernel and torch.mm, block and unembedding]"""
        own = [own_kernel(block), own_kernel(unembedding.split(TILE_TOKENS))]
        return torch.tensor([own, [torch_mm(block), torch_mm([unembedding])]])

    with tempfile.TemporaryDirectory() as folder:
        warehouse = Warehouse(keep or Path(folder, "gpt2.duckdb"))
        small = ["--layers", "0-1", "--token-budget", 10_000]
        explain = ["explain", MODEL, "--device", "cpu", "--format", "json", "-w"]
        # Once beforehand, so that the download and Numba's first compile are not timed.
        warm = ["--layers", 0, "--neurons", 0, "--token-budget", 256, "--word-contexts", 1]
        measure(*explain, Path(folder, "warm.duckdb"), *warm)
        before = seconds_a_row()
        whole = measure(*explain, warehouse.path, *(small if quick else []))
        rates = torch.minimum(before, seconds_a_row())
        [counts] = warehouse.sql("""
            with explained as (from runs where kind = 'explain')
            select
                (select (report ->> 'tokens')::bigint from explained) as tokens,
                (select (report ->> 'rows_read')::bigint from explained) as rows_read,
                count(distinct layer) as layers,
                count(*) + (select sum(len(strengths)) // 2 from stored.direction_draws) as logits
            from neurons
        """).to_pylist()
        size = warehouse.path.stat().st_size / 1e9
    rows = {
        "Writing the text": [counts["tokens"] * model.layers, counts["tokens"]],
        "Reading it, lone tokens and set-in words": [
            counts["rows_read"] * counts["layers"],
            0,
        ],
        "The logits of neurons and random directions": [0, int(counts["logits"])],
    }
    floors = {part: rates @ torch.tensor(count).float() for part, count in rows.items()}
    floors["All"] = sum(floors.values())
    print(f"{whole.seconds:.0f} s, {whole.peak_gigabytes:.1f} GB, and a file of {size:.2f} GB.\n")
    operations = 2 * (model.layers * sum(map(torch.numel, block)) + unembedding.numel())
    yardstick = YARDSTICK / operations * (rates[1] @ torch.tensor([model.layers, 1.0])).item()
    print(f"40 TFLOP by torch.mm take {yardstick:.0f} s: {whole.seconds / yardstick:.2f} times.\n")
    print_table(
        ["Matrix products alone", "Seconds by our kernel", "By `torch.mm`"],
        [
            *([part, *(f"{each:.0f}" for each in floor)] for part, floor in floors.items()),
            ["`explain` takes", *(f"{whole.seconds / each:.2f} times" for each in floors["All"])],
        ],
    )
    print_table(
        ["Step", "Seconds, summed over threads"],
        [[step, f"{seconds:.1f}"] for step, seconds in whole.steps.items()],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--keep", type=Path)
    main(**vars(parser.parse_args()))
