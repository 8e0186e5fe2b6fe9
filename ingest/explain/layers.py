"""Explaining one layer: training text into sums, the fit, held-out text into scores, the rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from duckdb import DuckDBPyConnection
from scipy.sparse import csr_array

from topicscope.ingest.engine.progress import Advance, progress
from topicscope.ingest.engine.spool import Tables
from topicscope.ingest.engine.stages import Job, Shard, Stage
from topicscope.ingest.engine.timing import timed
from topicscope.ingest.explain.activations import LayerReader
from topicscope.ingest.explain.explainer import ToFit, ToStore
from topicscope.ingest.explain.inputs import Inputs
from topicscope.ingest.explain.tallies import HeldOut, Rows, Sides, Training
from topicscope.ingest.models.devices import release_memory
from topicscope.ingest.models.features import report_fit
from topicscope.solve.concepts import Holding
from topicscope.warehouse.identity import fingerprint

BLOCK_NEURONS = 128
RELEASE_EVERY = 4  # Blocks. What the fit has freed does not suit the sums that test it.
# A side's sums take about 0.2 MB. A layer with more sides than this is read more than once.
SIDES_AT_ONCE = 8_192


@dataclass(frozen=True)
class LayerExplainer:
    job: Job
    reader: LayerReader
    work: Callable[[Any], Any]
    load: Callable[[DuckDBPyConnection, Tables], None]
    inputs: Inputs
    holding: Holding
    is_signed: bool  # Whether every neuron fires with both signs.

    def explain(self, layer: int, neurons: Sequence[int]) -> None:
        self.reader.skip_to(layer)
        release_memory()
        numbers = np.array(neurons)
        blocks = np.array_split(numbers, -(-len(numbers) // BLOCK_NEURONS))
        at_once = SIDES_AT_ONCE // BLOCK_NEURONS // (1 + self.is_signed)
        for first in range(0, len(blocks), at_once):
            own = blocks[first : first + at_once]
            with progress(f"Reading layer {layer}", len(self.reader.batches)) as advance:
                trained = self._train(own, advance)
                release_memory()
                tallies = list(self._fit(trained))
                self._test(own, tallies, advance)
            shards = [
                Shard(
                    fingerprint(block.tolist()), partial(self._to_store, layer, tally), len(block)
                )
                for block, tally in zip(own, tallies, strict=True)
            ]
            self.job.run(Stage(f"Explaining layer {layer}", shards, self.work, self.load))
            del tallies, shards
        self.reader.finish()

    def _train(self, blocks: list[np.ndarray], advance: Advance) -> list[Training]:
        inputs, texts = self.inputs, len(self.inputs.training_batches)
        batches = self.reader.read(blocks, range(texts + len(inputs.lone_batches)))
        tallies: list[Training] = []
        for number, (batch, stepped) in enumerate(batches):
            if not tallies:
                tallies = [
                    Training(block, first, self.is_signed, inputs, self.holding.needs_context.sum())
                    for block, first in zip(blocks, stepped.activations, strict=True)
                ]
                if stepped.fit is not None and blocks[0][0] < SIDES_AT_ONCE // 2:
                    report_fit(stepped.fit)
            with timed("sums"):
                rows = Rows.of(batch, inputs, self.holding, False) if number < texts else None
                for tally, activations in zip(tallies, stepped.activations, strict=True):
                    if rows:
                        tally.add_text(activations, rows)
                    else:
                        tally.add_alone(activations, batch)
            advance(1)
        return tallies

    def _fit(self, tallies: list[Training]) -> Iterator[HeldOut]:
        """Empties `tallies`, so that each one's memory is freed once it is fitted."""
        sides: list[Sides] = []

        def shards() -> Iterator[ToFit]:
            while tallies:
                tally = tallies.pop(0)
                tally.drop_needless_sides()
                sides.append(tally.sides)
                yield ToFit(tally, self._at_peaks(tally.sides))

        for index, fitted in enumerate(self.job.executor.map(self.work, shards(), concurrent=True)):
            yield HeldOut(sides[index], fitted, len(self.inputs.words))
            if index % RELEASE_EVERY == RELEASE_EVERY - 1:
                release_memory()

    def _test(self, blocks: list[np.ndarray], tallies: list[HeldOut], advance: Advance) -> None:
        numbers = range(len(self.reader.batches))[-len(self.inputs.held_out_batches) :]
        for batch, stepped in self.reader.read(blocks, numbers):
            with timed("scores"):
                rows = Rows.of(batch, self.inputs, self.holding, True)
                for tally, activations in zip(tallies, stepped.activations, strict=True):
                    tally.add(activations, rows)
            advance(1)

    def _to_store(self, layer: int, tally: HeldOut) -> ToStore:
        return ToStore(layer, tally, self._at_peaks(tally.sides))

    def _at_peaks(self, sides: Sides) -> csr_array:
        return self.holding.at(sides.peaks.places.ravel())
