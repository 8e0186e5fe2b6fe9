"""What `explain`'s tests make of noise, on GPT-2.

python -m benchmarks.explain_controls
"""

import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch

from benchmarks.harness import print_table
from topicscope import Warehouse
from topicscope.ingest.explain import job
from topicscope.ingest.explain.activations import Stepped, run_step
from topicscope.ingest.models.decoder import Decoder, open_decoder

MODEL = "openai-community/gpt2"
DIRECTIONS = 1_000
MIXED_LAYERS = (3, 9, 11)


def random_directions() -> dict[str, np.ndarray]:
    generator = np.random.default_rng(1)
    checkpoint = open_decoder(MODEL)
    decoder, size = Decoder(checkpoint, torch.device("cpu")), checkpoint.mlp_size
    found = {"Gaussian directions": generator.normal(size=(DIRECTIONS, checkpoint.residual_size))}
    for layer in MIXED_LAYERS:
        weights = decoder.output_weights(layer).numpy()
        found[f"Mixtures of layer {layer}'s weights"] = (
            generator.normal(size=(DIRECTIONS, size)) @ weights
        )
    return found


def shares(warehouse: Warehouse, run: str, condition: str, count: int) -> list[str]:
    """Of `count` neurons or directions: with a topic, with p under 0.05, and supported."""
    [row] = warehouse.sql(
        f"""
        select
            count(distinct neuron) as topical,
            count(distinct neuron) filter (is_significant(strength_p_value)) as passing,
            count(distinct neuron) filter (is_supported) as supported
        from neuron_topics where run = ? and polarity = 'pos' and {condition}
        """,
        [run],
    ).to_pylist()
    return [f"{found / count:.1%}" for found in row.values()]


def main() -> None:
    def shuffled(*arguments: Any) -> Stepped:
        """Each neuron's activations in another order, in every batch."""
        stepped = run_step(*arguments)
        generator = np.random.default_rng(arguments[1].batch.starts)
        for block in stepped.activations:
            generator.permuted(block, axis=0, out=block)
        return stepped

    rows = []
    with tempfile.TemporaryDirectory() as folder:
        warehouse = Warehouse(Path(folder, "controls.duckdb"))
        centred = {"projection": "centered", "shrinkage": 5, "random_pools": 1}
        for name, matrix in random_directions().items():
            warehouse.mine(MODEL, directions=matrix, name=name, **centred)
            rows.append([name, *shares(warehouse, name, "true", DIRECTIONS)])
        with mock.patch.object(job, "run_step", shuffled):
            warehouse.explain(MODEL, layers=1, neurons="0-1023", token_budget=10_000, name="noise")
        name = "Layer 1, with activations shuffled"
        rows.append([name, *shares(warehouse, "noise", "path = 'fires'", 1_024)])
        [named] = warehouse.sql(
            "select count(distinct neuron) from neuron_patterns where in_label"
        )[0].to_pylist()
    print_table(["Noise", "Has a topic", "p under 0.05", "Supported"], rows)
    print(f"Of the 1,024 shuffled neurons, {named} have a label that names a pattern.")


if __name__ == "__main__":
    main()
