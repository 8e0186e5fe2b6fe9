"""Taking all the inputs through one block at a time. Only the residual stream waits on disk."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import torch

from topicscope.ingest.engine.progress import progress
from topicscope.ingest.engine.stages import Job
from topicscope.ingest.engine.timing import timed
from topicscope.ingest.explain.inputs import Batch
from topicscope.ingest.models.decoder import Decoder
from topicscope.ingest.models.devices import (
    device_lock,
    release_memory,
    use_one_thread,
    within_memory,
)
from topicscope.ingest.models.features import Features
from topicscope.ingest.models.forward_pass import ForwardPass
from topicscope.ingest.models.local_copy import LocalCopy
from topicscope.warehouse.errors import TopicscopeError

RELEASE_EVERY = 16  # Batches of unlike sizes leave gaps in the allocator's memory.
FEATURE_ROWS = 256  # Rows that an autoencoder is tested on, and that it encodes at a time.


class Step(NamedTuple):
    """One batch through one block."""

    layer: int
    batch: Batch
    hidden: np.ndarray | None  # The residual stream before it, unless it is the first.
    blocks: Sequence[np.ndarray]  # The neurons to read, if any.


class Stepped(NamedTuple):
    hidden: np.ndarray
    activations: list[np.ndarray]  # For each block of neurons: [tokens and then copies, neurons].
    fit: float | None  # The share of its input's variance that an autoencoder reconstructs.


@dataclass
class LayerReader:
    """Reads layers in ascending order. A stopped job goes on from the last that it had finished."""

    job: Job
    work: Callable[[Step], Any]  # Takes a Step to `run_step`.
    batches: Sequence[Batch]
    last_layer: int
    reached: int = 0  # The spool has every batch's residual stream before this layer.

    def resume(self, layer: int) -> None:
        kept = (each for each in range(layer, 0, -1) if self._has(each))
        self.reached = next(kept, 0)

    def skip_to(self, layer: int) -> None:
        """Go through the blocks before it one by one, so that only one's weights are converted."""
        for skipped in range(self.reached, layer):
            with progress(f"Passing layer {skipped}", len(self.batches)) as advance:
                for _ in self.read([], range(len(self.batches))):
                    advance(1)
            self.finish()

    def read(self, blocks: Sequence[np.ndarray], numbers: range) -> Iterator[tuple[Batch, Stepped]]:
        """The batches with these numbers, in order, at the layer that is reached."""
        layer = self.reached

        def step(number: int) -> Step:
            spooled = layer and self.job.spool.get(_key(layer, number))
            hidden = spooled["hidden"][0].to_numpy() if spooled else None
            return Step(layer, self.batches[number], hidden, blocks)

        results = self.job.executor.map(self.work, map(step, numbers), concurrent=True)
        for number, stepped in zip(numbers, results, strict=True):
            if layer < self.last_layer and _key(layer + 1, number) not in self.job.spool:
                hidden = pa.table({"hidden": stepped.hidden.ravel()})
                self.job.spool.put(_key(layer + 1, number), {"hidden": hidden})
            yield self.batches[number], stepped
            if number % RELEASE_EVERY == RELEASE_EVERY - 1:
                release_memory()

    def finish(self) -> None:
        """Call it when every batch has been read at this layer, and all its neurons are stored."""
        for number in range(len(self.batches)):
            self.job.spool.drop(_key(self.reached, number))
        self.reached += 1

    def _has(self, layer: int) -> bool:
        return all(_key(layer, number) in self.job.spool for number in range(len(self.batches)))


@torch.inference_mode()
def run_step(model: LocalCopy[Decoder], step: Step, features: Features | None = None) -> Stepped:
    use_one_thread()
    decoder, batch, fit = model.get(), step.batch, None
    with device_lock(decoder.device), within_memory(), timed("reading"):
        decoder.keep_copies_of(step.layer)
        forward = start_pass(decoder, batch)
        if step.hidden is not None:
            hidden = torch.tensor(step.hidden, device=decoder.device)
            forward.hidden = hidden.view(-1, decoder.anatomy.residual_size)
        forward.run_block(step.layer, slice(0))
        if features and step.blocks:
            parts = forward.at_hook(features.hook).split(FEATURE_ROWS)
            chosen, fit = np.concatenate(step.blocks), features.fit(parts[0])
            values = torch.cat([features.encode(rows)[:, chosen] for rows in parts]).cpu()
            blocks = values.split(list(map(len, step.blocks)), dim=1)
        else:
            slices = map(_as_slice, step.blocks)
            blocks = tuple(forward.activations_with_copies(each).cpu() for each in slices)
        hidden = forward.hidden.cpu()
    if not hidden.sum().isfinite():
        raise TopicscopeError("The model's weights give activations that are not finite numbers.")
    return Stepped(hidden.numpy(), [block.contiguous().numpy() for block in blocks], fit)


def start_pass(decoder: Decoder, batch: Batch) -> ForwardPass:
    forward = ForwardPass(decoder, [each.tolist() for each in batch.passages], batch.opening)
    forward.substitute(batch.places, batch.token_ids)
    return forward


def _as_slice(neurons: np.ndarray) -> slice | np.ndarray:
    """A slice is many times quicker to take."""
    is_range = neurons[-1] - neurons[0] == len(neurons) - 1
    return slice(neurons[0], neurons[-1] + 1) if is_range else neurons


def _key(layer: int, number: int) -> str:
    return f"residual stream/{layer}/{number}"
