"""Running a job's stages so that a repeated command does only what is missing."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

from duckdb import DuckDBPyConnection

from topicscope.ingest.engine.executors import Executor, LocalExecutor
from topicscope.ingest.engine.progress import progress
from topicscope.ingest.engine.spool import Spool, Tables, Work
from topicscope.ingest.engine.timing import timed
from topicscope.warehouse.database import Database
from topicscope.warehouse.locks import BusyError, exclusive
from topicscope.warehouse.tables import ledger

# Each commit costs an open and a checkpoint, so finished shards wait in the spool for company.
COMMIT_EVERY_SECONDS = 8.0
COMMIT_PATIENCE_SECONDS = 2.5
# A transaction holds its rows in memory and keeps readers out, so it loads for only this long.
LOADING_SECONDS = 1.0
READERS_TURN_SECONDS = 0.05


@dataclass(frozen=True)
class Shard:
    """A piece of a stage. Its key and bounds never depend on workers or device."""

    key: str
    inputs: Callable[[], Any]  # Called on the driver, just before the shard is sent out.
    cost: float = 1.0  # Its weight in the estimate of the time left.


@dataclass(frozen=True)
class Stage:
    name: str
    shards: Sequence[Shard]
    # A pure, picklable function from a shard's inputs to tables. It never opens the warehouse.
    work: Work[Tables]
    # Stores one shard's tables. Without it, they stay in the spool for `Job.partials`.
    load: Callable[[DuckDBPyConnection, Tables], None] | None = None
    # False where one shard keeps every core busy by itself.
    concurrent: bool = True


@dataclass
class Job:
    database: Database
    fingerprint: str
    executor: Executor
    spool: Spool

    def run(self, stage: Stage) -> None:
        """Compute the shards that are neither committed nor spooled, and commit them."""
        committed = ledger.committed_shards(self.database, self.fingerprint, stage.name)
        wanted = [shard for shard in stage.shards if shard.key not in committed]
        spooled = {shard.key for shard in wanted if _spool_key(stage, shard) in self.spool}
        finished = [shard for shard in wanted if shard.key in spooled]
        missing = [shard for shard in wanted if shard.key not in spooled]
        inputs = (shard.inputs() for shard in missing)
        results = self.executor.map(stage.work, inputs, concurrent=stage.concurrent)
        last_commit = time.monotonic()
        with progress(stage.name, sum(shard.cost for shard in missing)) as advance:
            for shard, tables in zip(missing, results, strict=True):
                self.spool.put(_spool_key(stage, shard), tables)
                finished.append(shard)
                advance(shard.cost)
                if time.monotonic() - last_commit > COMMIT_EVERY_SECONDS:
                    with suppress(BusyError):  # Keep computing; the spool holds what is done.
                        self._commit(stage, finished, COMMIT_PATIENCE_SECONDS)
                    last_commit = time.monotonic()
            self._commit(stage, finished, math.inf)

    def partials(self, stage: Stage) -> Iterator[Tables]:
        """The results of a stage that has no `load`, in the order of its shards."""
        return (self.spool.get(_spool_key(stage, shard)) for shard in stage.shards)

    def partial(self, stage: Stage, index: int) -> Tables:
        return self.spool.get(_spool_key(stage, stage.shards[index]))

    def has(self, stage: Stage) -> bool:
        """Whether the spool holds all the results of a stage that has no `load`."""
        return all(_spool_key(stage, shard) in self.spool for shard in stage.shards)

    def drop(self, stage: Stage) -> None:
        for shard in stage.shards:
            self.spool.drop(_spool_key(stage, shard))

    def locally(self) -> "Job":
        """This job on the driver's own cores, for a stage that reads the spool."""
        return replace(self, executor=LocalExecutor(self.executor.workers))

    def _commit(self, stage: Stage, shards: list[Shard], patience: float) -> None:
        """Empties `shards` as they are committed."""
        while stage.load and shards:
            loaded = []
            with timed("writing"), self.database.write(patience) as connection:
                started = time.monotonic()
                for shard in shards:
                    stage.load(connection, self.spool.get(_spool_key(stage, shard)))
                    ledger.record_shard(connection, self.fingerprint, stage.name, shard.key)
                    loaded.append(shard)
                    if time.monotonic() - started >= LOADING_SECONDS:
                        break
            del shards[: len(loaded)]
            for shard in loaded:
                self.spool.drop(_spool_key(stage, shard))
            if shards:
                time.sleep(READERS_TURN_SECONDS)


@contextmanager
def open_job(database: Database, fingerprint: str, name: str, executor: Executor) -> Iterator[Job]:
    """Take the lock of a run or corpus. Its spool is cleared only if the block ends well."""
    spool = Spool(database.work_folder / fingerprint)
    with exclusive(database.work_folder / f"{fingerprint}.lock", name):
        yield Job(database, fingerprint, executor, spool)
        spool.clear()


def _spool_key(stage: Stage, shard: Shard) -> str:
    return f"{stage.name}/{shard.key}"
