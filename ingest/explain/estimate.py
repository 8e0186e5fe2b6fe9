"""What a run of `explain` will take, from the model's sizes. Two runs gave the constants."""

import logging
import shutil
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch

from topicscope.ingest.explain.dictionary import CLASSING_BLOCKS
from topicscope.ingest.explain.layers import SIDES_AT_ONCE
from topicscope.ingest.explain.settings import ExplainSettings
from topicscope.ingest.explain.writing import CACHE_BYTES
from topicscope.ingest.models.anatomy import Anatomy
from topicscope.ingest.models.checkpoints import Checkpoint
from topicscope.ingest.models.devices import CPU, device_memory, use_one_thread
from topicscope.ingest.models.int8 import has_fast_int8
from topicscope.ingest.models.linear import FastLinear
from topicscope.warehouse.errors import TopicscopeError

log = logging.getLogger("topicscope")

# Work that is no matrix product is counted as the operations that a product does in its time.
SETUP_OPERATIONS = 2.2e8  # For each token of the vocabulary: the dictionary, and the null.
SIDE_OPERATIONS, SIDE_OPERATIONS_A_TOKEN = 5.5e8, 5e3
WRITING_OPERATIONS = 1e8  # For each token, besides those of the weights.
WRITING_FACTOR = {True: 1.1, False: 2.8}  # For each weight and token, with and without int8.
READING_FACTOR = 2.8  # For each weight and row, of which the product is 2.
SLOWDOWN = 1.3  # Of a whole job on every core, beside one product that is timed alone.
WORD_SHARE, MOST_WORDS = 0.45, 25_000  # The tokens that are words of the reference corpus.
LIBRARY_BYTES, MAPPED_LIBRARY_BYTES = 0.9e9, 0.3e9
BYTES_A_SIDE, BYTES_A_TOKEN = 170_000, 1_000
STORED_BYTES_A_SIDE = 12_000


def memory_needed(model: Anatomy, tokens: int) -> float:
    """In bytes, on a CPU. The weights' own files are left out, since the system can page them."""
    embeddings = 4 * model.token_count * model.residual_size
    sides = min(model.mlp_size * (1 + model.is_gated), SIDES_AT_ONCE)
    writing = (1 if has_fast_int8() else 4) * model.parameters + CACHE_BYTES
    layer = 4 * model.parameters / model.layers + BYTES_A_SIDE * sides
    return (
        LIBRARY_BYTES + embeddings + max(writing, 3 * embeddings + layer + BYTES_A_TOKEN * tokens)
    )


def require_memory(name: str, model: Anatomy, tokens: int) -> None:
    if (needed := memory_needed(model, tokens)) > (present := device_memory(CPU)):
        raise TopicscopeError(
            f"Explaining {name} takes about {needed / 1e9:.1f} GB of memory, and this machine "
            f"allows {present / 1e9:.1f} GB."
        )


def announce(
    checkpoint: Checkpoint,
    settings: ExplainSettings,
    neurons: Mapping[int, Sequence[int]],
    has_text: bool,
    cores: int | None,
    folder: Path,
) -> None:
    """Say what the job takes, or refuse it for lack of disk. `cores` is None off the CPU."""
    model = checkpoint.anatomy
    tokens, count = settings.token_budget, sum(map(len, neurons.values()))
    rows = tokens + (1 + settings.word_contexts) * min(WORD_SHARE * model.token_count, MOST_WORDS)
    sides = count * (1 + model.is_gated)
    # The residual stream waits on disk before and after a layer.
    disk = 2 * 4 * rows * model.residual_size * (max(neurons) > 0) + STORED_BYTES_A_SIDE * sides
    if disk > (free := shutil.disk_usage(folder).free):
        raise TopicscopeError(
            f"This takes about {disk / 1e9:.1f} GB of disk, and {folder} has {free / 1e9:.1f} GB "
            "free. Free some, or lower --token-budget."
        )
    costs = f"{max(disk / 1e9, 0.1):.1f} GB of disk"
    if cores:
        embeddings = model.token_count * model.residual_size
        block = (model.parameters - embeddings) / model.layers
        passes = sum(
            -(-len(own) * (1 + model.is_gated) // SIDES_AT_ONCE) - 1 for own in neurons.values()
        )
        weights_read = (
            block * rows * (max(neurons) + 1 + passes)
            + block * CLASSING_BLOCKS * model.token_count * (not has_text)
            + embeddings * (count + 2 * max(map(len, neurons.values())))
        )
        writing = WRITING_FACTOR[has_fast_int8()] * model.parameters + WRITING_OPERATIONS
        operations = (
            SETUP_OPERATIONS * model.token_count
            + writing * tokens * (not has_text)
            + READING_FACTOR * weights_read
            + sides * (SIDE_OPERATIONS + SIDE_OPERATIONS_A_TOKEN * tokens)
        )
        minutes = max(round(SLOWDOWN * operations / _operations_a_second() / cores / 60), 1)
        mapped = MAPPED_LIBRARY_BYTES + sum(path.stat().st_size for path in checkpoint.weight_files)
        memory = memory_needed(model, tokens) + mapped
        costs = f"{minutes:,} min, {memory / 1e9:.1f} GB of memory and {costs}"
    log.info("Explaining %s neuron%s takes about %s.", f"{count:,}", "s" * (count > 1), costs)


def _operations_a_second() -> float:
    """Of one core, in float32 products."""
    use_one_thread()
    inputs, linear, seconds = torch.ones(256, 768), FastLinear(torch.ones(768, 768), None), []
    for _ in range(40):
        started = time.perf_counter()
        linear(inputs)
        seconds.append(time.perf_counter() - started)
    return 2 * inputs.numel() * 768 / min(seconds)
