"""How far a direction moves its topics' words, beside the topics of random directions."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from duckdb import DuckDBPyConnection

from topicscope.ingest.engine.arrays import rows_to_lists
from topicscope.ingest.engine.lifecycle import RunJob
from topicscope.ingest.engine.spool import Tables
from topicscope.ingest.engine.stages import Shard, Stage
from topicscope.ingest.models.devices import device_lock, use_one_thread
from topicscope.ingest.pools.miner import BLOCK_SIZE, Miner, Neurons
from topicscope.ingest.pools.paths import path_outputs, unembedding_of
from topicscope.ingest.pools.plan import MiningPlan
from topicscope.warehouse.database import insert
from topicscope.warehouse.identity import fingerprint
from topicscope.warehouse.neurons import DIRECTION, POLARITIES, RANDOM
from topicscope.warehouse.tables import evidence

# With twice as many random directions as a layer has neurons, and both sides of each, five neurons
# that beat them all are discoveries.
FEWEST_BLOCKS, MOST_BLOCKS = 2, 32
TOPICS_AT_ONCE = 4_096


class LayerTopics(NamedTuple):
    source: Neurons
    topic_ids: np.ndarray
    owners: np.ndarray  # Places in source.neurons.
    signs: np.ndarray
    words: np.ndarray  # [topics, topic_size] vertices


@dataclass(frozen=True)
class Measurer:
    """A topic's strength is its words' mean logit, in standard deviations of all tokens' logits."""

    miner: Miner
    word_tokens: np.ndarray  # Word w is spelled with word_tokens[offsets[w]:offsets[w + 1]].
    offsets: np.ndarray

    def __call__(self, shard: LayerTopics | int) -> Tables:
        use_one_thread()
        if isinstance(shard, int):
            return {"direction_draws": self._draw(shard)}
        strengths = shard.signs * self._strengths(shard.source, shard.owners, shard.words)
        columns = {"topic_id": shard.topic_ids, "strength": pa.array(strengths, from_pandas=True)}
        return {"topic_evidence": pa.table(columns)}

    def _draw(self, block: int) -> pa.Table:
        """Gaussian directions go through the same solver. Each side keeps its strongest topic."""
        miner = self.miner
        width = miner.projector.decoder.get().anatomy.residual_size
        generator = np.random.default_rng([miner.settings.seed, 5, block])
        matrix = generator.standard_normal((BLOCK_SIZE, width), np.float32)
        source = Neurons(DIRECTION, 0, np.arange(BLOCK_SIZE), directions=matrix)
        projected = miner.projector(DIRECTION, 0, source.neurons, matrix)
        best = np.full((2, BLOCK_SIZE), np.nan)
        for side, polarity in enumerate(POLARITIES):
            pools = miner.word_pools(projected.token_ids[:, side])
            topics = miner.solve(pools, miner.settings.set_size_limit(polarity), RANDOM)
            strengths = (1 - 2 * side) * self._strengths(source, topics.pools, topics.words)
            np.fmax.at(best[side], topics.pools, strengths)
        columns = {"block": [block] * 2, "polarity": POLARITIES, "strengths": rows_to_lists(best)}
        if projected.moments is not None:
            columns["kurtoses"] = rows_to_lists(np.tile(projected.moments[:, 1], (2, 1)))
        return pa.table(columns)

    @torch.inference_mode()
    def _strengths(self, source: Neurons, owners: np.ndarray, words: np.ndarray) -> np.ndarray:
        decoder = self.miner.projector.decoder.get()
        with device_lock(decoder.device):
            vectors, covariance = self._unembedding
            outputs = path_outputs(
                decoder, *source[:3], centered=True, directions=source.directions
            ).cpu()
        units = outputs / ((outputs @ covariance) * outputs).sum(dim=1, keepdim=True).sqrt()
        found = [np.empty(0)]
        for start in range(0, len(words), TOPICS_AT_ONCE):
            rows = slice(start, start + TOPICS_AT_ONCE)
            means = torch.nn.functional.embedding_bag(torch.tensor(words[rows]), vectors)
            found.append((means * units[torch.tensor(owners[rows])]).sum(dim=1).numpy())
        return np.concatenate(found)

    @cached_property
    def _unembedding(self) -> tuple[torch.Tensor, torch.Tensor]:
        """(each word's mean row, the covariance of all tokens' rows), about the mean of those."""
        projector = self.miner.projector
        weights = unembedding_of(projector.decoder.get()).cpu()
        tokens, offsets = torch.tensor(self.word_tokens), torch.tensor(self.offsets[:-1])
        vectors = torch.nn.functional.embedding_bag(tokens, weights, offsets)
        used = weights[projector.token_ids]
        mean = used.mean(dim=0)
        used -= mean
        return vectors - mean, used.T @ used / len(used)


def measure_written_topics(job: RunJob, plan: MiningPlan) -> None:
    """Store the strength of each topic on hi-i or direction that lacks one, and draw the null."""
    run = job.record
    counts = evidence.pool_counts(job.database, run)
    shards = [
        Shard(fingerprint(place, counts[place]), partial(_layer_topics, job, plan, *place))
        for place in evidence.unmeasured_layers(job.database, run)
    ]
    widest = max(counts.values(), default=0)
    blocks = min(max(-(-2 * widest // BLOCK_SIZE), FEWEST_BLOCKS), MOST_BLOCKS) if widest else 0
    shards += [Shard(f"null {block}", partial(int, block)) for block in range(blocks)]

    def load(connection: DuckDBPyConnection, tables: Tables) -> None:
        for name, rows in tables.items():
            insert(connection, name, rows, run_id=run.run_id)

    job.run(
        Stage("Testing written topics", shards, Measurer(plan.miner, *plan.word_tokens()), load)
    )


def _layer_topics(job: RunJob, plan: MiningPlan, path: str, layer: int) -> LayerTopics:
    topics = evidence.unmeasured_topics(job.database, job.record, path, layer)
    neurons, owners = np.unique(topics["neuron"], return_inverse=True)
    matrix = plan.directions.matrix[neurons] if plan.directions else None
    words = pc.index_in(topics["words"].combine_chunks().flatten(), plan.vertices["word"])
    return LayerTopics(
        Neurons(path, layer, neurons, directions=matrix),
        topics["topic_id"].to_numpy(),
        owners,
        np.where(topics["polarity"].to_numpy() == "pos", 1, -1),
        words.to_numpy().reshape(len(topics), -1),
    )
