"""From a path's outputs to both tails of their logits.

The three routes give the same tails, up to the order in which they round float32 sums.
"""

from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from topicscope.ingest.engine.timing import timed
from topicscope.ingest.models.linear import FastLinear, has_fast_bfloat16
from topicscope.solve.tails import Estimates, TailCollector, Tails, add_powers, sample_stride

TILE_TOKENS = 512
# Screening pays only where a pool is at most this share of the tokens.
MAX_SCREENED_SHARE = 1 / 25


class Unembedding(Protocol):
    token_count: int

    def tails(self, outputs: Tensor, pool_size: int) -> Tails:
        """Of float32 [rows, residual_size] outputs."""


def fastest_unembedding(weights: Tensor, pool_size: int, with_moments: bool = False) -> Unembedding:
    """`weights` is float32 [tokens, residual_size]."""
    if weights.device.type != "cpu":
        return OnDevice(weights, with_moments)
    if has_fast_bfloat16() and pool_size <= MAX_SCREENED_SHARE * len(weights) and not with_moments:
        return Screened(weights)
    return Tiled(weights, with_moments)


class OnDevice:
    """All in torch, so that only the tails leave an accelerator."""

    def __init__(self, weights: Tensor, with_moments: bool = False) -> None:
        self.token_count = len(weights)
        self._weights = weights
        self._with_moments = with_moments

    def tails(self, outputs: Tensor, pool_size: int) -> Tails:
        logits = outputs @ self._weights.T
        orders = (logits.argsort(dim=1, descending=down, stable=True) for down in (True, False))
        token_ids = torch.stack([order[:, :pool_size] for order in orders], dim=1)
        tails = logits.gather(1, token_ids.flatten(1)).view_as(token_ids)
        sample = logits[:, :: sample_stride(self.token_count)].sort(dim=1).values
        found = [token_ids.int(), tails, sample]
        if self._with_moments:
            squares = (logits - logits.mean(dim=1, keepdim=True)).square()
            found.append(torch.stack([squares.mean(dim=1), squares.square().mean(dim=1)], dim=1))
        return Tails(*(part.cpu().numpy() for part in found))


class Tiled:
    """Every logit in float32, a tile of tokens at a time."""

    def __init__(self, weights: Tensor, with_moments: bool = False) -> None:
        self.token_count = len(weights)
        self._mean = weights.mean(dim=0) if with_moments else None
        self._sample = _sample(weights)
        self._tiles = [FastLinear(tile, None) for tile in weights.split(TILE_TOKENS)]

    def tails(self, outputs: Tensor, pool_size: int) -> Tails:
        with timed("unembedding"):
            collector = TailCollector(self._sample(outputs).numpy(), self.token_count, pool_size)
        means = None if self._mean is None else (outputs @ self._mean).numpy()
        powers = np.zeros((len(outputs), 2))
        for index, tile in enumerate(self._tiles):
            with timed("unembedding"):
                logits = tile(outputs).numpy()
            with timed("tails"):
                collector.add(index * TILE_TOKENS, logits)
                if means is not None:
                    add_powers(powers, logits, means)
        with timed("tails"):
            tails = collector.tails(
                lambda row: torch.cat([tile(outputs[row, None])[0] for tile in self._tiles]).numpy()
            )
        return tails if means is None else tails._replace(moments=powers / self.token_count)


class Screened:
    """Every logit in bfloat16, and again in float32 wherever its error could reach a tail.

    Rounding x and w to x' and w' moves x.w by at most |x - x'| |w'| + |x| |w - w'|. That bound is
    tight only once the weights are centred and each dimension is scaled to an equal spread, which
    the outputs make up for, since a few dimensions of a residual stream dwarf all the others.
    """

    def __init__(self, weights: Tensor) -> None:
        self.token_count = len(weights)
        # A mapped file's rows can straddle cache lines, which slows reading them by a fifth.
        self._weights = (weights.clone() if weights.data_ptr() % 64 else weights).contiguous()
        self._sample = _sample(weights)
        sampled = weights[:: sample_stride(len(weights))]
        spreads, self._means = torch.std_mean(sampled, dim=0, correction=0)
        self._spreads = torch.where(spreads > 0, spreads, 1)
        self._tiles: list[tuple[FastLinear, Tensor]] = []
        self._weight_error = 0.0  # The largest |w - w'| / |w'|.
        for tile in weights.split(TILE_TOKENS):
            rounded, lengths, errors = _round((tile - self._means) / self._spreads)
            self._tiles.append((FastLinear(rounded, None), lengths))
            self._weight_error = max(
                self._weight_error, (errors / lengths).nan_to_num().max().item()
            )

    def tails(self, outputs: Tensor, pool_size: int) -> Tails:
        outputs = outputs.contiguous()
        with timed("unembedding"):
            collector = TailCollector(self._sample(outputs).numpy(), self.token_count, pool_size)
        rounded, lengths, errors = _round(outputs * self._spreads)
        summing_error = outputs.shape[1] * torch.finfo(torch.float32).eps
        row_errors = errors + (lengths + errors) * (self._weight_error + summing_error)
        by_row = (outputs @ self._means).numpy(), row_errors.numpy()
        for index, (tile, token_lengths) in enumerate(self._tiles):
            first = index * TILE_TOKENS
            with timed("unembedding"):
                bits = tile(rounded).view(torch.uint16).numpy()
            with timed("tails"):
                estimates = Estimates(bits, *by_row, token_lengths.numpy())
                weights = self._weights[first : first + TILE_TOKENS].numpy()
                collector.add_estimates(first, estimates, outputs.numpy(), weights)
        with timed("tails"):
            return collector.tails(lambda row: (self._weights @ outputs[row]).numpy())


def _sample(weights: Tensor) -> FastLinear:
    return FastLinear(weights[:: sample_stride(len(weights))].contiguous(), None)


def _round(rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """(the rows in bfloat16, their lengths, the lengths of what they lost)."""
    rounded = rows.bfloat16()
    return rounded, rounded.float().norm(dim=1), (rows - rounded).norm(dim=1)
