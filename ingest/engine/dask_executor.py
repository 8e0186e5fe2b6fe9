"""Running shards on a dask.distributed cluster. Workers compute; only the driver writes."""

import importlib.metadata
import logging
import pickle
import time
import uuid
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from typing import Any

from distributed import Client, Future, KilledWorker, WorkerPlugin, get_worker

from topicscope.ingest.engine.spool import T, Work
from topicscope.warehouse.errors import TopicscopeError, first_line

log = logging.getLogger("topicscope")

CONNECT_SECONDS = 10.0
WAIT_FOR_WORKERS_SECONDS = 60.0
POLL_SECONDS = 2.0
PLUGIN_PREFIX = "topicscope/"


class DaskExecutor:
    is_local = False

    def __init__(self, address: str, workers: int) -> None:
        self.workers = workers
        self._address = address
        self._work: Work | None = None
        self._plugin = ""
        try:
            self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise TopicscopeError(
                f"Cannot reach a Dask scheduler at {address}: {first_line(error)}. "
                "Start one with `dask scheduler`."
            ) from error
        try:
            self._check_workers()
            for name in self._client.run_on_scheduler(_orphaned_plugins):
                self._client.unregister_worker_plugin(name)
        except BaseException:
            self._client.close()
            raise

    def map(self, work: Work[T], inputs: Iterable[Any], *, concurrent: bool) -> Iterator[T]:
        running: deque[Future] = deque()
        for item in inputs:
            self._install(work)
            # As bytes, so that Dask takes no string or tuple in the input for a task of its own.
            arguments = self._plugin, _version(), pickle.dumps(item)
            running.append(self._client.submit(_run_shard, *arguments, pure=False))
            while len(running) > 2 * self._threads():
                yield self._result(running.popleft())
        while running:
            yield self._result(running.popleft())

    def close(self) -> None:
        try:
            self._uninstall()
        except OSError:
            log.debug("The scheduler is gone, and the job's data with it.")
        self._client.close(timeout=CONNECT_SECONDS)

    def _install(self, work: Work) -> None:
        """Each worker gets `work` once, also one that joins later, and keeps what it loads."""
        if work is not self._work:
            self._uninstall()
            self._plugin = f"{PLUGIN_PREFIX}{self._client.id}/{uuid.uuid4()}"
            self._client.register_plugin(_Holder(work), name=self._plugin)
            self._work = work

    def _uninstall(self) -> None:
        if self._work is not None and self._client.status == "running":
            self._client.unregister_worker_plugin(self._plugin)
        self._work = None

    def _result(self, future: Future) -> Any:
        """Wait for a shard, and fail if the cluster loses its workers. Dask would wait for ever."""
        while True:
            try:
                return future.result(timeout=POLL_SECONDS)
            except TimeoutError:
                self._threads()
            except KilledWorker as error:
                raise TopicscopeError(
                    "One shard killed every worker that tried it. Give the workers more memory."
                ) from error
            except CancelledError as error:
                raise self._lost() from error

    def _threads(self) -> int:
        """The cluster's threads, waiting a while if it has none."""
        deadline = time.monotonic() + WAIT_FOR_WORKERS_SECONDS
        while time.monotonic() < deadline:
            if self._client.status != "running":
                raise self._lost()
            try:
                if threads := sum(self._client.nthreads().values()):
                    return threads
            except OSError as error:
                raise self._lost() from error
            time.sleep(0.2)
        raise TopicscopeError(
            f"The scheduler at {self._address} has no workers. "
            f"Start some with `dask worker {self._address}`, and repeat the command."
        )

    def _check_workers(self) -> None:
        self._threads()
        versions = self._client.run(importlib.metadata.version, "topicscope", on_error="return")
        for worker, version in versions.items():
            _require_version(worker, version if isinstance(version, str) else None, _version())

    def _lost(self) -> TopicscopeError:
        return TopicscopeError(
            f"Lost the scheduler at {self._address}. Repeat the command once it is back."
        )


class _Holder(WorkerPlugin):
    def __init__(self, work: Work) -> None:
        self.work = work


def _run_shard(plugin: str, version: str, item: bytes) -> Any:
    worker = get_worker()
    _require_version(worker.address, _version(), version)
    return worker.plugins[plugin].work(pickle.loads(item))


def _orphaned_plugins(dask_scheduler: Any) -> list[str]:
    """The plugins of drivers that were killed before they could take them back."""
    names = (name for name in dask_scheduler.worker_plugins if name.startswith(PLUGIN_PREFIX))
    return [name for name in names if name.split("/")[1] not in dask_scheduler.clients]


def _require_version(worker: str, found: str | None, wanted: str) -> None:
    if found != wanted:
        has = f"topicscope {found}" if found else "no topicscope"
        raise TopicscopeError(f"Worker {worker} has {has}. Install version {wanted} there.")


def _version() -> str:
    return importlib.metadata.version("topicscope")
