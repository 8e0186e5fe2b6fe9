"""Adding neurons' pools and topics to a run, by the paper's paths."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from topicscope.ingest.engine.arrays import to_flat
from topicscope.ingest.engine.lifecycle import RunJob
from topicscope.ingest.engine.stages import Shard, Stage
from topicscope.ingest.models.checkpoints import Checkpoint
from topicscope.ingest.models.devices import restoring_threads
from topicscope.ingest.pools.miner import BLOCK_SIZE, MILP_BLOCK_SIZE, Neurons
from topicscope.ingest.pools.plan import MiningPlan
from topicscope.ingest.pools.statistics import store_statistics
from topicscope.ingest.pools.strengths import measure_written_topics
from topicscope.warehouse.identity import fingerprint
from topicscope.warehouse.neurons import DIRECTION, RANDOM
from topicscope.warehouse.tables import evidence, pools
from topicscope.warehouse.tables.pools import Coverage
from topicscope.warehouse.tables.runs import Run


def mine_neurons(job: RunJob, plan: MiningPlan, wanted: Coverage) -> None:
    """Mine the neurons of `wanted` that the run lacks, then judge all of its topics afresh."""
    run = job.record
    was_damaged = pools.drop_orphaned_pools(job.database, run)
    mined = pools.mined_neurons(job.database, run)
    missing = {
        block: np.setdiff1d(np.array(neurons, np.int64), mined.get(block, []))
        for block, neurons in wanted.items()
    }
    has_random_pools = bool(wanted.get((RANDOM, 0)) or mined.get((RANDOM, 0)))
    is_tested = plan.settings.projection == "centered" and has_random_pools
    is_whole = run.is_complete and not was_damaged and not any(map(len, missing.values()))
    if is_whole and not (is_tested and evidence.unmeasured_layers(job.database, run)):
        return
    job.reopen(borrowed_projection=plan.projection)
    with restoring_threads():
        if shards := list(_shards(run, plan, missing)):
            load = partial(pools.store_mined, run=run, projection=plan.projection)
            job.run(Stage("Mining", shards, plan.miner, load))
        if is_tested:
            measure_written_topics(job, plan)
        store_statistics(job, run, plan)


def _shards(
    run: Run, plan: MiningPlan, wanted: dict[tuple[str, int], np.ndarray]
) -> Iterator[Shard]:
    """Fixed blocks of neurons, each split by whether its token pools are stored already."""
    projected = pools.projected_neurons(plan.database, run, plan.projection)
    for (path, layer), missing in wanted.items():
        is_projected = np.isin(missing, projected.get((path, layer), []))
        is_slow = plan.settings.solver == "milp" and path != RANDOM
        groups = 2 * (missing // (MILP_BLOCK_SIZE if is_slow else BLOCK_SIZE)) + is_projected
        for group in np.unique(groups):
            shard, has_pools = Neurons(path, layer, missing[groups == group]), bool(group % 2)
            key = fingerprint(shard.neurons.tolist(), has_pools)
            yield Shard(
                f"{path}/{layer}/{key}",
                partial(_with_inputs, shard, has_pools, run, plan),
                len(shard.neurons) * (1 if has_pools else _cost(plan.checkpoint, path, layer)),
            )


def _with_inputs(shard: Neurons, has_pools: bool, run: Run, plan: MiningPlan) -> Neurons:
    if has_pools:
        stored = pools.read_token_pools(
            plan.database, run, plan.projection, shard.path, shard.layer, shard.neurons.tolist()
        )
        token_ids, _ = to_flat(stored["token_ids"])
        return shard._replace(token_ids=token_ids.reshape(2, len(shard.neurons), -1))
    if plan.directions and shard.path == DIRECTION:
        return shard._replace(directions=plan.directions.matrix[shard.neurons])
    return shard


def _cost(checkpoint: Checkpoint, path: str, layer: int) -> float:
    """Rough time for one neuron, where solving its two pools is 1."""
    if path == RANDOM:
        return 0.5
    later = checkpoint.layers - 1 - layer
    blocks = {"hi-c": later, "lo-c": later + 1, "lo-i": 1}.get(path, 0)
    width = checkpoint.residual_size
    return 1 + width * (checkpoint.token_count + blocks * 10 * width) / 25e6
