"""Choosing the device that runs a model, and living within its memory."""

import ctypes
import logging
import platform
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TypeVar

import psutil
import pyarrow as pa
import torch

from topicscope.ingest.engine.executors import Executor
from topicscope.warehouse.errors import TopicscopeError

log = logging.getLogger("topicscope")
T = TypeVar("T")

# How torch says it on Apple GPUs, on Linux and macOS, and on Windows.
OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "not enough memory")

OWN_GROUPS, GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}

CPU = torch.device("cpu")

_accelerator = threading.RLock()


class OutOfMemoryError(TopicscopeError):
    pass


def pick_device(name: str | None = None) -> torch.device:
    """The named device, or the best one present."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if name in (None, "auto"):
        return accelerator or torch.device("cpu")
    present = ["cpu"]
    if accelerator:
        indices = range(torch.accelerator.device_count())
        present += [accelerator.type, *(f"{accelerator.type}:{index}" for index in indices)]
    if name not in present:
        raise TopicscopeError(f"There is no device {name!r} here. Present: {', '.join(present)}.")
    return torch.device(name)


def check_device(name: str | None, executor: Executor) -> None:
    """Refuse a device that is not here. A cluster's workers have devices of their own."""
    if executor.is_local:
        pick_device(name)


def in_batches(compute: Callable[[slice], T], count: int, batch_size: int) -> Iterator[T]:
    """`compute` on consecutive slices of range(count), halved whenever memory runs out."""
    start = 0
    while start < count:
        try:
            with within_memory():
                result = compute(slice(start, min(start + batch_size, count)))
        except OutOfMemoryError:
            batch_size = min(batch_size, count - start) // 2
            if batch_size == 0:
                raise
            log.warning("Out of memory; trying batches of %d.", batch_size)
            continue
        yield result
        start += batch_size


@contextmanager
def within_memory() -> Iterator[None]:
    """Turn running out of memory, on any device, into one line."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        is_named = any(phrase in str(error) for phrase in OUT_OF_MEMORY)
        if is_named or isinstance(error, MemoryError | torch.OutOfMemoryError):
            raise OutOfMemoryError(
                "The device ran out of memory. Free some, or use another with --device."
            ) from error
        raise


def release_memory() -> None:
    """Hand freed memory back. Each thread's allocator would keep its own peak, and these add up."""
    pa.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def device_memory(device: torch.device) -> int:
    """In bytes. An Apple GPU shares the machine's, of which a container may get only a part."""
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[1]
    return min([psutil.virtual_memory().total, *_container_limits()])


def _container_limits() -> Iterator[int]:
    """Those of this process's control group and its parents, in either version of Linux's."""
    own = OWN_GROUPS.read_text(encoding="utf-8").splitlines() if OWN_GROUPS.exists() else []
    for _, controllers, path in (line.split(":", 2) for line in own):
        for group in (Path(path), *Path(path).parents) if controllers in LIMIT_FILES else ():
            file = GROUPS / controllers / group.relative_to("/") / LIMIT_FILES[controllers]
            with suppress(OSError, ValueError):  # The latter for "max".
                yield int(file.read_text(encoding="utf-8"))


def device_lock(device: torch.device) -> AbstractContextManager[object]:
    """A lock for an accelerator, and none for the CPU. MPS is not thread-safe."""
    return nullcontext() if device.type == "cpu" else _accelerator


def use_one_thread() -> None:
    """Keep torch to one thread. In a shard that runs beside others, more would fight."""
    if torch.get_num_threads() != 1:
        torch.set_num_threads(1)


@contextmanager
def restoring_threads() -> Iterator[None]:
    """Undo what `use_one_thread` does to the threads that a process starts later."""
    threads = torch.get_num_threads()
    try:
        yield
    finally:
        torch.set_num_threads(threads)
