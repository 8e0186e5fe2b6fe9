"""What a run of `explain` will take, from the model's sizes. The constants are fitted to GPT-2."""

import logging
import shutil
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch

from topicscope.ingest.explain.settings import ExplainSettings
from topicscope.ingest.explain.writing import CACHE_BYTES
from topicscope.ingest.models.anatomy import Anatomy
from topicscope.ingest.models.devices import CPU, device_memory, use_one_thread
from topicscope.ingest.models.linear import FastLinear, has_fast_bfloat16
from topicscope.warehouse.errors import TopicscopeError

log = logging.getLogger("topicscope")

# Work that is no matrix product is counted as the operations that a product does in its time.
SETUP_OPERATIONS = 1.5e8  # For each token of the vocabulary: the dictionary, and the null.
SIDE_OPERATIONS, SIDE_OPERATIONS_A_TOKEN = 7e8, 5e3
WRITING_FACTOR = {True: 1.8, False: 2.8}  # For each weight and token, with and without bfloat16.
SLOWDOWN = 1.5  # Of a whole job on every core, beside one product that is timed alone.
MAPPED_LIBRARY_BYTES = 0.5e9
WORD_SHARE = 0.45  # Of a vocabulary, the tokens that are words of the reference corpus.
LIBRARY_BYTES, LAYER_BYTES = 1.2e9, 0.9e9
STORED_BYTES_A_SIDE = 12_000


def memory_needed(model: Anatomy) -> float:
    """In bytes, on a CPU. The weights' own files are left out, since the system can page them."""
    embeddings = 4 * model.token_count * model.residual_size
    writing = 2 * model.parameters + CACHE_BYTES
    reading = 2 * embeddings + 4 * model.parameters / model.layers + LAYER_BYTES
    return LIBRARY_BYTES + embeddings + max(writing, reading)


def require_memory(name: str, model: Anatomy) -> None:
    if (needed := memory_needed(model)) > (present := device_memory(CPU)):
        raise TopicscopeError(
            f"Explaining {name} takes about {needed / 1e9:.1f} GB of memory, and this machine "
            f"allows {present / 1e9:.1f} GB."
        )


def announce(
    model: Anatomy,
    settings: ExplainSettings,
    neurons: Mapping[int, Sequence[int]],
    has_text: bool,
    cores: int | None,
    folder: Path,
) -> None:
    """Say what the job takes, or refuse it for lack of disk. `cores` is None off the CPU."""
    tokens, count = settings.token_budget, sum(map(len, neurons.values()))
    rows = tokens + (1 + settings.word_contexts) * WORD_SHARE * model.token_count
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
        in_blocks = model.parameters - model.token_count * model.residual_size
        operations = (
            SETUP_OPERATIONS * model.token_count
            + (not has_text) * WRITING_FACTOR[has_fast_bfloat16()] * model.parameters * tokens
            + 2 * rows * in_blocks * (max(neurons) + 1) / model.layers
            + sides * (SIDE_OPERATIONS + SIDE_OPERATIONS_A_TOKEN * tokens)
        )
        minutes = max(round(SLOWDOWN * operations / _operations_a_second() / cores / 60), 1)
        memory = memory_needed(model) + MAPPED_LIBRARY_BYTES + 4 * model.parameters
        costs = f"{minutes:,} min, {memory / 1e9:.1f} GB of memory and {costs}"
    log.info("Explaining %s neuron%s takes about %s.", f"{count:,}", "s" * (count > 1), costs)


def _operations_a_second() -> float:
    """Of one core, in float32 products."""
    use_one_thread()
    inputs, linear, seconds = torch.ones(256, 768), FastLinear(torch.ones(768, 768), None), []
    for _ in range(4):
        started = time.perf_counter()
        linear(inputs)
        seconds.append(time.perf_counter() - started)
    return 2 * inputs.numel() * 768 / min(seconds)
