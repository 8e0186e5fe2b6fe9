"""The null behind p-values: the best topics of random pools, for each band of word counts."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from duckdb import DuckDBPyConnection

from topicscope.ingest.engine.spool import Tables
from topicscope.ingest.engine.stages import Job, Shard, Stage
from topicscope.ingest.pools.miner import NullBlock
from topicscope.ingest.pools.plan import MiningPlan
from topicscope.solve.significance import band_tops, p_values, q_values
from topicscope.warehouse.database import insert
from topicscope.warehouse.neurons import RANDOM
from topicscope.warehouse.tables.pools import read_null_draws
from topicscope.warehouse.tables.runs import Run

DISCOVERY_RATE = 0.05
MAX_BLOCKS = 32

Band = tuple[str, int]  # polarity, and the largest word count


class NullDistribution(dict[Band, np.ndarray]):
    """The top-1 NPMI of each band's draws."""

    def p_values(self, pools: pd.DataFrame, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For a score in each pool: (its p-value, the draws behind it). NaN without a null."""
        found, draws = np.full((2, len(pools)), np.nan)
        for band, rows in _by_band(pools):
            if band in self:
                found[rows], draws[rows] = p_values(scores[rows], self[band]), len(self[band])
        return found, draws


def draw_null_distribution(
    job: Job, run: Run, plan: MiningPlan, pools: pd.DataFrame
) -> NullDistribution:
    """One block of draws for every band of the run, and more where that is too few to tell.

    A pool that beats every draw has the smallest p-value that their number allows. While that is
    still too large to count as a discovery, the band's draws are doubled.
    """
    blocks = {band: 1 for band, _ in _by_band(pools)}
    tested = pools[pools.path != RANDOM]
    while True:
        nulls = _draw(job, run, plan, blocks)
        found, draws = nulls.p_values(tested, tested.top1_npmi.to_numpy())
        is_undecided = (found <= 1 / (1 + draws)) & (q_values(found, found) >= DISCOVERY_RATE)
        short = [band for band, _ in _by_band(tested[is_undecided]) if blocks[band] < MAX_BLOCKS]
        if not short:
            return nulls
        blocks |= {band: 2 * blocks[band] for band in short}


def _by_band(pools: pd.DataFrame) -> Iterator[tuple[Band, np.ndarray]]:
    groups = pools.groupby([pools.polarity.to_numpy(), band_tops(pools.word_count.to_numpy())])
    return (((polarity, int(top)), rows) for (polarity, top), rows in groups.indices.items())


def _draw(job: Job, run: Run, plan: MiningPlan, blocks: dict[Band, int]) -> NullDistribution:
    """Draw the missing blocks. Polarities share them unless their word sets' limits differ."""
    needed = {
        (polarity, top): [
            NullBlock(plan.settings.set_size_limit(polarity), top, block) for block in range(count)
        ]
        for (polarity, top), count in blocks.items()
    }

    def load(connection: DuckDBPyConnection, tables: Tables) -> None:
        insert(connection, "null_draws", tables["null_draws"], run_id=run.run_id)

    distinct = sorted({null for nulls in needed.values() for null in nulls})
    shards = [Shard(str(tuple(null)), partial(NullBlock, *null), null.band**2) for null in distinct]
    job.run(Stage("Drawing the null", shards, plan.miner, load))
    table = read_null_draws(job.database, run)
    keys = table.drop_columns("top1_npmi").to_pylist()
    scores = {
        NullBlock(**key): draws.values.to_numpy()
        for key, draws in zip(keys, table["top1_npmi"], strict=True)
    }
    return NullDistribution(
        {band: np.concatenate([scores[null] for null in nulls]) for band, nulls in needed.items()}
    )
