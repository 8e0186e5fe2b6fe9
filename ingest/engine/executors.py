"""Where shards run: on this machine's cores, or on a Dask cluster."""

import importlib.util
import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import Any, Protocol

from topicscope.ingest.engine.spool import T, Work
from topicscope.warehouse.errors import TopicscopeError


class Executor(Protocol):
    workers: int  # Threads that the driver may use.
    is_local: bool

    def map(self, work: Work[T], inputs: Iterable[Any], *, concurrent: bool) -> Iterator[T]:
        """`work` of each input, in order. Only a few inputs and results are held at a time."""


class LocalExecutor:
    """One thread a core. torch and the Numba kernels release the GIL, and share the weights."""

    is_local = True

    def __init__(self, workers: int | None = None) -> None:
        self.workers = workers or available_cores()

    def map(self, work: Work[T], inputs: Iterable[Any], *, concurrent: bool) -> Iterator[T]:
        if not concurrent:
            yield from map(work, inputs)
            return
        pool = ThreadPoolExecutor(self.workers, thread_name_prefix="shard")
        running: deque[Future[T]] = deque()
        try:
            for item in inputs:
                running.append(pool.submit(work, item))
                if len(running) > 2 * self.workers:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


@contextmanager
def open_executor(workers: int | None = None, scheduler: str | None = None) -> Iterator[Executor]:
    local = LocalExecutor(workers)
    if scheduler is None:
        yield local
        return
    if importlib.util.find_spec("distributed") is None:
        raise TopicscopeError('--scheduler needs Dask. In the checkout, run: pip install ".[dask]"')
    from topicscope.ingest.engine.dask_executor import DaskExecutor

    with closing(DaskExecutor(scheduler, local.workers)) as cluster:
        yield cluster


def available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
