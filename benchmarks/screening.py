"""GPT-2's token pools with and without screening in int8: their time, and their rounding.

python -m benchmarks.screening [--quick]
"""

import sys
import time

import numpy as np
import torch

from benchmarks.harness import print_table
from topicscope.ingest.models.checkpoints import open_checkpoint
from topicscope.ingest.models.decoder import Decoder
from topicscope.ingest.models.devices import restoring_threads, use_one_thread
from topicscope.ingest.models.int8 import has_fast_int8
from topicscope.ingest.pools.miner import BLOCK_SIZE
from topicscope.ingest.pools.paths import path_outputs, unembedding_of
from topicscope.ingest.pools.unembedding import Screened, Tiled
from topicscope.warehouse.neurons import NEURON_PATHS

POOL_SIZE = 900
LAYERS = (3, 9)


def main(quick: bool = False) -> None:
    if not has_fast_int8():
        print("This processor has no quick int8, so mining does not screen.\n")
        return
    decoder = Decoder(open_checkpoint("openai-community/gpt2"), torch.device("cpu"))
    weights, neurons = unembedding_of(decoder), np.arange(BLOCK_SIZE)
    places = [(path, layer) for path in NEURON_PATHS for layer in LAYERS][: 1 if quick else None]
    shards = [path_outputs(decoder, *place, neurons) for place in places]
    exact = np.concatenate([exact_pools(outputs, weights) for outputs in shards])
    rows = []
    for name, route in (("All in float32", Tiled(weights)), ("Screened", Screened(weights))):
        with restoring_threads():
            use_one_thread()
            route.tails(shards[0][:8], POOL_SIZE)  # Loads the kernels.
            started = time.perf_counter()
            found = np.concatenate([route.tails(shard, POOL_SIZE).token_ids for shard in shards])
            seconds = time.perf_counter() - started
        differs = (np.sort(found) != exact).any(axis=2)
        rows.append(
            [name, f"{1e3 * seconds / len(found):.2f}", f"{differs.sum()} of {differs.size:,}"]
        )
    print_table(["Logits", "Milliseconds a path", "Pools that differ from float64's"], rows)


def exact_pools(outputs: torch.Tensor, weights: torch.Tensor) -> np.ndarray:
    """[rows, 2, POOL_SIZE] token ids, ascending."""
    logits = outputs.double() @ weights.double().T
    return np.sort(np.stack([(sign * logits).topk(POOL_SIZE).indices for sign in (1, -1)], axis=1))


if __name__ == "__main__":
    main("--quick" in sys.argv)
