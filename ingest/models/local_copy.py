"""A loaded model that travels as its name: a worker loads its own copy, once, on first use."""

import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import torch

from topicscope.ingest.models.checkpoints import Checkpoint, open_checkpoint
from topicscope.ingest.models.devices import pick_device, within_memory
from topicscope.warehouse.errors import TopicscopeError

T = TypeVar("T")

_loading = threading.Lock()


class LocalCopy(Generic[T]):
    """`load(checkpoint, device)` must be picklable. Pickling leaves what it loaded behind."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        device: str | None,
        load: Callable[[Checkpoint, torch.device], T],
    ) -> None:
        self._source = checkpoint.pinned_source
        self._hashes = checkpoint.model.weights_hash, checkpoint.model.setup_hash
        self._device = device
        self._load = load
        self._checkpoint: Checkpoint | None = checkpoint
        self._loaded: T | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_checkpoint": None, "_loaded": None}

    def get(self) -> T:
        with _loading:
            if self._loaded is None:
                checkpoint = self._checkpoint or open_checkpoint(self._source)
                if (checkpoint.model.weights_hash, checkpoint.model.setup_hash) != self._hashes:
                    raise TopicscopeError(
                        f"A worker has other weights or settings at {self._source}."
                    )
                with within_memory():
                    self._loaded = self._load(checkpoint, pick_device(self._device))
            return self._loaded
