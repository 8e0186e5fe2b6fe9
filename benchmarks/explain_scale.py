"""How `explain` grows: with a second slice, with the text, and with the model.

python -m benchmarks.explain_scale DATA [--only text|model]
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.harness import Measured, measure, print_table
from benchmarks.mining import MODEL
from benchmarks.random_llama import LLAMA_1B, write_model
from topicscope import Warehouse

WRITTEN_BUDGET, CORPUS_BUDGET = 20_000, 100_000
LARGE_BUDGET = 16_000  # Enough to fill every core's batch of passages.


def _text(folder: Path, data: Path) -> None:
    def explain(layer: int, budget: int, *more: str) -> Measured:
        options = ["--layers", layer, "--token-budget", budget, "--format", "json", *more]
        return measure("explain", MODEL, "--device", "cpu", *options, "-w", warehouse.path)

    warehouse = Warehouse(folder / "gpt2.duckdb")
    warehouse.add_corpus("articles", data / "wikipedia/part-0.parquet")
    explain(0, 256, "--neurons", "0")  # Loads the built-in corpus, and compiles.
    for source, budget, more in (
        ("its own text", WRITTEN_BUDGET, []),
        ("Wikipedia", CORPUS_BUDGET, ["--corpus", "articles"]),
    ):
        small, large = (explain(0, each, *more) for each in (budget, 10 * budget))
        runs = {f"Layer 0, {budget:,} tokens of {source}": small, "Ten times as many": large}
        _print(runs | ({} if more else {"Then layer 1, on the first": explain(1, budget)}))
        print(
            f"Ten times the text: {large.seconds / small.seconds:.1f} times the time, and "
            f"{large.peak_gigabytes / small.peak_gigabytes:.2f} times the memory.\n"
        )


def _model(folder: Path) -> None:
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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=["text", "model"])
    chosen = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        if chosen.only != "model":
            _text(Path(temporary), chosen.data)
        if chosen.only != "text":
            _model(Path(temporary))
