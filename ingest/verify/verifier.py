"""The shards of `verify`: experiments on one part of the text, and the scoring of their sums."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from topicscope.ingest.engine.arrays import rows_to_lists, to_flat
from topicscope.ingest.engine.spool import Tables
from topicscope.ingest.models.decoder import Decoder
from topicscope.ingest.models.devices import device_lock, in_batches, use_one_thread
from topicscope.ingest.models.local_copy import LocalCopy
from topicscope.ingest.verify import interventions
from topicscope.ingest.verify.interventions import Batch
from topicscope.solve.effects import Contrasts

EXPERIMENTS = ("add", "remove")
TOPICS_AT_ONCE = 8_192


class TextShard(NamedTuple):
    neurons: dict[int, np.ndarray]  # by layer, in order
    batches: Sequence[tuple[int, Batch]]  # each after the number of its first token
    contexts: int


class ScoringShard(NamedTuple):
    sums: np.ndarray  # [neurons, parts, experiments, residual_size]
    counts: np.ndarray  # [neurons, parts]
    # For each mining run: its words by frequency (word, token_ids), and its topics (words, owner).
    runs: Sequence[tuple[pa.Table, pa.Table]]


@dataclass(frozen=True)
class Verifier:
    decoder: LocalCopy[Decoder]

    def __call__(self, shard: TextShard | ScoringShard) -> Tables:
        def compute(_: slice) -> Tables:
            return self._read(shard) if isinstance(shard, TextShard) else self._score(shard)

        with device_lock(self.decoder.get().device):
            [tables] = in_batches(compute, 1, 1)  # For its message when memory runs out.
        return tables

    def _read(self, shard: TextShard) -> Tables:
        """One row a neuron: its summed changes, and its highest activations."""
        use_one_thread()
        decoder = self.decoder.get()
        layers = interventions.select_neurons(decoder, shard.neurons)
        count = sum(map(len, shard.neurons.values()))
        sums = np.zeros((count, len(EXPERIMENTS) * decoder.checkpoint.residual_size), np.float32)
        counts = np.zeros(count, np.int64)
        peaks, tokens = np.empty((count, 0), np.float32), np.empty((count, 0), np.int64)
        for first_token, batch in shard.batches:
            outcome = interventions.run_experiments(decoder, layers, batch)
            sums += outcome.changes.reshape(count, -1)
            counts += outcome.is_tested
            peaks, tokens = highest(
                [peaks, outcome.peaks], [tokens, first_token + outcome.peak_tokens], shard.contexts
            )
        matrices: dict[str, np.ndarray] = {"sums": sums, "peaks": peaks, "tokens": tokens}
        columns = {name: rows_to_lists(matrix) for name, matrix in matrices.items()}
        return {"neurons": pa.table(columns | {"counts": counts})}

    def _score(self, shard: ScoringShard) -> Tables:
        """Each run's topics, with their effects as further columns."""
        decoder = self.decoder.get()
        references = interventions.reference_changes(decoder)
        scored = []
        for words, topics in shard.runs:
            vectors = interventions.word_vectors(decoder, *to_flat(words["token_ids"]))
            for batch in topics.to_batches(TOPICS_AT_ONCE):
                members = pc.index_in(batch["words"].flatten(), words["word"].combine_chunks())
                offsets = np.cumsum([0, *pc.list_value_length(batch["words"]).to_pylist()])
                contrasts = Contrasts(vectors, members.to_numpy(), offsets, references)
                scored.append(_with_effects(batch, contrasts, shard))
        return {"topics": pa.Table.from_batches(scored)} if scored else {}


def highest(
    peaks: Sequence[np.ndarray], tokens: Sequence[np.ndarray], count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Of matrices side by side, each row's highest peaks and their tokens. Ties go to the first."""
    joined = np.hstack(peaks)
    order = np.argsort(-joined, axis=1, kind="stable")[:, :count]
    return np.take_along_axis(joined, order, 1), np.take_along_axis(np.hstack(tokens), order, 1)


def _with_effects(
    topics: pa.RecordBatch, contrasts: Contrasts, shard: ScoringShard
) -> pa.RecordBatch:
    owners = topics["owner"].to_numpy()
    topics = topics.append_column("positions", pa.array(shard.counts.sum(axis=1)[owners]))
    for index, experiment in enumerate(EXPERIMENTS):
        effects = contrasts.effects(owners, shard.sums[:, :, index], shard.counts)
        for name, values in effects._asdict().items():
            column = pa.array(values.astype(np.float64), from_pandas=True)
            topics = topics.append_column(f"{experiment}_{name}", column)
    return topics
