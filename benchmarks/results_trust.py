"""Four ways to mine GPT-2's neurons, and their costs, for docs/results/lim-and-lauw.md.

python -m benchmarks.results_trust DATA_FOLDER WAREHOUSE [--workers N]

A repeated command goes on where it stopped. `verify` is timed only when it has all its work to do.
"""

import argparse
import statistics
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks import trust_controls, trust_tables
from benchmarks.harness import measure
from topicscope import Warehouse

MODEL = "gpt2"
CORPUS, HELD_OUT = "wikipedia", "wikipedia-held-out"
SEED = 0
NEURONS_PER_LAYER = 42
SETTINGS = {
    "paper": {},
    "shrinkage": {"shrinkage": 5},
    "centered": {"projection": "centered"},
    "centered-shrinkage": {"projection": "centered", "shrinkage": 5},
}
SENTENCE = "The striker scored twice in the second half, and the crowd sang all the way home."


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("warehouse", type=Warehouse)
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args(arguments)
    warehouse = options.warehouse

    mine(warehouse, options.data, options.workers)
    trust_controls.add_controls(warehouse, list(SETTINGS), SEED)
    if not len(warehouse.sql("select 1 from runs where kind = 'verify'")):
        time_verify(warehouse, options.workers)
    warehouse.verify(MODEL, HELD_OUT, sample=0, seed=SEED, workers=options.workers)
    time_trace(warehouse)
    mine_noise(warehouse, options.workers)
    trust_tables.print_tables(warehouse, list(SETTINGS), CORPUS, HELD_OUT)


def mine(warehouse: Warehouse, data: Path, workers: int) -> None:
    if not warehouse.path.exists() or HELD_OUT not in warehouse.status()["name"].to_pylist():
        articles = sorted((data / "wikipedia").glob("*.parquet"))
        warehouse.add_corpus(CORPUS, articles, hold_out=0.25, seed=SEED, workers=workers)
    neurons = np.random.default_rng(SEED).choice(3_072, NEURONS_PER_LAYER, replace=False)
    for name, settings in SETTINGS.items():
        warehouse.mine(
            MODEL,
            CORPUS,
            paths="hi-c,hi-i",
            neurons=neurons,
            name=name,
            workers=workers,
            **settings,
        )


def mine_noise(warehouse: Warehouse, workers: int) -> None:
    """Gaussian directions: what the unembedding alone makes of a vector that means nothing."""
    noise = np.random.default_rng(SEED).normal(size=(500, 768))
    settings = SETTINGS["centered-shrinkage"]
    summary = warehouse.mine(
        MODEL, CORPUS, directions=noise, name="noise", workers=workers, **settings
    )
    for row in summary.to_pylist():
        if row["path"] == "direction":
            print(f"Noise, {row['polarity']}: {row['significant_share']:.0%} significant")


def time_verify(warehouse: Warehouse, workers: int) -> None:
    flags = f"--corpus {HELD_OUT} --sample 0 --seed {SEED} --workers {workers}".split()
    cost = measure("verify", MODEL, *flags, "-w", warehouse.path)
    print(
        f"verify, {workers} workers: {cost.cpu_seconds:.0f} s of CPU, "
        f"{cost.seconds:.0f} s of wall time, {cost.peak_gigabytes:.1f} GB",
        flush=True,
    )


def time_trace(warehouse: Warehouse) -> None:
    times = []
    for _ in range(6):
        wall, cpu = time.perf_counter(), time.process_time()
        rows = warehouse.trace(MODEL, SENTENCE, top=1, run="centered")
        times.append((time.process_time() - cpu, time.perf_counter() - wall))
    cpu, wall = map(statistics.median, zip(*times[1:], strict=True))  # The first loads the model.
    print(f"trace, {len(rows)} tokens: {cpu:.2f} s of CPU, {wall:.2f} s of wall time", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
