"""Taking all the inputs through one block at a time, so that only one layer is ever held."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import torch

from topicscope.ingest.engine.spool import Tables, Work
from topicscope.ingest.engine.stages import Job, Shard, Stage
from topicscope.ingest.engine.timing import timed
from topicscope.ingest.explain.inputs import Batch, Inputs
from topicscope.ingest.models.decoder import Decoder
from topicscope.ingest.models.devices import device_lock, in_batches, use_one_thread
from topicscope.ingest.models.features import Features
from topicscope.ingest.models.forward_pass import ForwardPass
from topicscope.ingest.models.local_copy import LocalCopy
from topicscope.warehouse.errors import TopicscopeError
from topicscope.warehouse.identity import fingerprint

# Neurons are explained in blocks of at most this many, and at most this many activations.
BLOCK_NEURONS = 128
BLOCK_ACTIVATIONS = 32_000_000
FIT_ROWS = 256  # Rows that an autoencoder is tested on, and that it encodes at a time.
LARGEST_HALF = float(np.finfo(np.float16).max)


class Step(NamedTuple):
    """One batch through one block."""

    layer: int
    batch: Batch
    hidden: np.ndarray | None  # The residual stream before the block, unless it is the first.
    blocks: Sequence[np.ndarray]  # The neurons to read.


@dataclass(frozen=True)
class LayerReader:
    """The activations of the chosen neurons. The spool holds them, in float16, for one layer."""

    job: Job
    work: Work  # Takes a Step to `run_step`.
    inputs: Inputs
    batches: Sequence[Batch]
    blocks: Mapping[int, Sequence[np.ndarray]]  # By layer.

    def read(self, layers: Sequence[int]) -> Iterator[int]:
        """Yields each of these layers while its activations are at hand."""
        whole = (layer for layer in range(layers[0], -1, -1) if self.job.has(self._stage(layer)))
        for layer in range(next(whole, 0), layers[-1] + 1):
            self.job.run(self._stage(layer))
            if layer:
                self.job.drop(self._stage(layer - 1))
            if layer in layers:
                yield layer

    def activations(self, layer: int, block: int) -> np.ndarray:
        """[rows of the inputs, neurons of the block]"""
        found = np.empty((self.inputs.row_count, len(self.blocks[layer][block])), np.float16)
        for batch, tables in zip(self.batches, self.job.partials(self._stage(layer)), strict=True):
            values = _values(tables["activations"][str(block)])
            if "places" in tables:
                values, sparse = np.zeros(len(batch.rows) * found.shape[1], np.float16), values
                values[_values(tables["places"][str(block)])] = sparse
            found[batch.rows] = values.reshape(-1, found.shape[1])
        return found

    def fit(self, layer: int) -> float:
        """How well an autoencoder reconstructs the first passages."""
        return self.job.partial(self._stage(layer), 0)["fit"][0][0].as_py()

    def _stage(self, layer: int) -> Stage:
        blocks = self.blocks.get(layer, [])
        key = fingerprint([block.tolist() for block in blocks])
        shards = [
            Shard(f"{key}/{index}", partial(self._step, layer, index), len(batch.rows))
            for index, batch in enumerate(self.batches)
        ]
        return Stage(f"Reading layer {layer}", shards, self.work)

    def _step(self, layer: int, index: int) -> Step:
        hidden = self.job.partial(self._stage(layer - 1), index)["hidden"][0] if layer else None
        return Step(
            layer,
            self.batches[index],
            None if hidden is None else hidden.to_numpy(),
            self.blocks.get(layer, []),
        )


def cut_into_blocks(neurons: Sequence[int], inputs: Inputs) -> list[np.ndarray]:
    """The chosen neurons of a layer, cut where their numbers pass a multiple of the block size."""
    size = min(BLOCK_NEURONS, max(BLOCK_ACTIVATIONS // inputs.row_count, 1))
    numbers = np.array(neurons)
    return np.split(numbers, np.flatnonzero(np.diff(numbers // size)) + 1)


@torch.inference_mode()
def run_step(model: LocalCopy[Decoder], step: Step, features: Features | None = None) -> Tables:
    """The residual stream after the block, and activations for each block of neurons.

    Features are nearly always 0, so only the others are kept, with their places.
    """
    use_one_thread()
    reader, tables = model.get(), {}

    def run(_: slice) -> tuple[torch.Tensor, torch.Tensor]:
        forward = ForwardPass(reader, step.batch.passages)
        forward.substitute(step.batch.places, step.batch.token_ids)
        if step.hidden is not None:
            forward.hidden = torch.tensor(step.hidden, device=reader.device).view_as(forward.hidden)
        forward.run_block(step.layer, slice(0))
        if features and step.blocks:
            read = forward.at_hook(features.hook)
            tables["fit"] = pa.table({"fit": [features.fit(read[:FIT_ROWS])]})
            halves = torch.cat([features.encode(rows).half() for rows in read.split(FIT_ROWS)])
        else:
            halves = forward.activations_with_copies(torch.float16)
        return forward.hidden.cpu(), halves.clamp_(-LARGEST_HALF, LARGEST_HALF).cpu()

    with device_lock(reader.device), timed("reading"):
        [(hidden, activations)] = in_batches(run, 1, 1)  # For its message when memory runs out.
    if not hidden.sum().isfinite():
        raise TopicscopeError("The model's weights give activations that are not finite numbers.")
    columns, places = {}, {}
    for index, block in enumerate(step.blocks):
        is_range = block[-1] - block[0] == len(block) - 1  # A slice is many times quicker.
        chosen = activations.numpy()[:, slice(block[0], block[-1] + 1) if is_range else block]
        values = chosen.ravel()
        if features:
            kept = np.flatnonzero(values.view(np.int16)).astype(np.int32)
            values, places[str(index)] = values[kept], _as_list(kept)
        columns[str(index)] = _as_list(values)
    tables |= {"places": pa.table(places)} if places else {}
    return tables | {
        "hidden": pa.table({"hidden": hidden.numpy().ravel()}),
        "activations": pa.table(columns),
    }


def _as_list(values: np.ndarray) -> pa.ListArray:
    return pa.ListArray.from_arrays([0, len(values)], values)


def _values(column: pa.ChunkedArray) -> np.ndarray:
    return column.chunk(0).values.to_numpy()
