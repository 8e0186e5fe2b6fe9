"""Neurons in, token pools out: the part of a mining shard that runs the model."""

import threading
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from topicscope.ingest.engine.timing import timed
from topicscope.ingest.models.decoder import Decoder
from topicscope.ingest.models.devices import device_lock, in_batches, use_one_thread
from topicscope.ingest.models.local_copy import LocalCopy
from topicscope.ingest.pools.paths import path_outputs, unembedding_of
from topicscope.ingest.pools.unembedding import Unembedding, fastest_unembedding
from topicscope.solve.tails import quantiles
from topicscope.warehouse.errors import TopicscopeError
from topicscope.warehouse.neurons import QUANTILE_LEVELS

_building = threading.Lock()


class Projected(NamedTuple):
    token_ids: np.ndarray  # [neurons, 2, pool_size]
    quantiles: np.ndarray  # [neurons, levels]
    moments: np.ndarray | None  # [neurons, 2]: the logits' standard deviation and kurtosis.


@dataclass
class Projector:
    decoder: LocalCopy[Decoder]
    token_ids: np.ndarray  # The rows of the unembedding that stand for a token.
    pool_size: int
    is_centered: bool
    with_moments: bool
    _unembedding: Unembedding | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_unembedding": None}

    def unembedding(self) -> Unembedding:
        with _building:
            if self._unembedding is None:
                has_gaps = self.token_ids[-1] >= len(self.token_ids)  # A slice copies nothing.
                used = self.token_ids if has_gaps else slice(len(self.token_ids))
                weights = _finite(unembedding_of(self.decoder.get())[used])
                self._unembedding = fastest_unembedding(weights, self.pool_size, self.with_moments)
            return self._unembedding

    @torch.inference_mode()
    def __call__(
        self, path: str, layer: int, neurons: np.ndarray, directions: np.ndarray | None
    ) -> Projected:
        use_one_thread()
        decoder, unembedding = self.decoder.get(), self.unembedding()

        def outputs_of(rows: slice) -> Tensor:
            given = None if directions is None else directions[rows]
            return path_outputs(
                decoder, path, layer, neurons[rows], centered=self.is_centered, directions=given
            )

        def pools_of(rows: slice) -> Projected:
            tails = unembedding.tails(outputs[rows], self.pool_size)
            curve = quantiles(tails, unembedding.token_count, QUANTILE_LEVELS)
            if not self.is_centered:  # A soft cap keeps the logits' order, and so the pools.
                curve = decoder.head.capped(torch.from_numpy(curve)).numpy()
            return Projected(self.token_ids[tails.token_ids], curve, tails.moments)

        count = len(neurons)
        with device_lock(decoder.device):
            with timed("blocks"):
                outputs = _finite(torch.cat(list(in_batches(outputs_of, count, count))))
            token_ids, curves, powers = zip(*in_batches(pools_of, count, count), strict=True)
        moments = None
        if powers[0] is not None:
            second, fourth = np.concatenate(powers).astype(np.float64).T
            kurtosis = fourth / np.where(second > 0, second, np.nan) ** 2
            moments = np.column_stack([np.sqrt(second), kurtosis])
        return Projected(np.concatenate(token_ids), np.concatenate(curves), moments)


def _finite(values: Tensor) -> Tensor:
    if not values.sum().isfinite():
        raise TopicscopeError("The model's weights give logits that are not finite numbers.")
    return values
