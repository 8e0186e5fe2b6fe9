"""How `explain` grows: with a second slice, with the text, and with the model.

python -m benchmarks.explain_scale [text] [model]
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.harness import Measured, measure, print_table
from benchmarks.mining import MODEL
from benchmarks.random_llama import LLAMA_1B, write_model

BUDGET = 100_000
LARGE_BUDGET = 16_000  # Enough to fill every core's batch of passages.


def text(folder: Path) -> None:
    explain = ["explain", MODEL, "--device", "cpu", "--format", "json", "-w"]
    runs = {
        f"Layer {layer}, {budget:,} tokens": measure(
            *explain, folder / f"{budget}.duckdb", "--layers", layer, "--token-budget", budget
        )
        for layer, budget in ((0, BUDGET), (1, BUDGET), (0, 10 * BUDGET))
    }
    _print(runs)
    first, _, larger = runs.values()
    print(
        f"Ten times the text: {larger.seconds / first.seconds:.1f} times the time, and "
        f"{larger.peak_gigabytes / first.peak_gigabytes:.2f} times the memory.\n"
    )


def model(folder: Path) -> None:
    explain = ["explain", write_model(folder / "1b", LLAMA_1B), "--device", "cpu", "--layers", 0]
    options = ["--token-budget", LARGE_BUDGET, "--format", "json", "-w", folder / "1b.duckdb"]
    _print(
        {f"Layer 0 of Llama 3.2 1B's shape, {LARGE_BUDGET:,} tokens": measure(*explain, *options)}
    )


def _print(runs: dict[str, Measured]) -> None:
    steps = ["writing text", "reading", "sums", "patterns"]
    print_table(
        ["Run", "Seconds", "GB", *(f"Thread-seconds: {step}" for step in steps)],
        [
            [
                name,
                f"{run.seconds:.0f}",
                f"{run.peak_gigabytes:.1f}",
                *(f"{run.steps.get(step, 0):.0f}" for step in steps),
            ]
            for name, run in runs.items()
        ],
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or ["text", "model"]:
        with tempfile.TemporaryDirectory() as temporary:
            {"text": text, "model": model}[name](Path(temporary))
