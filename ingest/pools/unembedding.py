"""From a path's outputs to both tails of their logits.

The three routes give the same tails, up to the order in which they round float32 sums.
"""

from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from topicscope.ingest.engine.timing import timed
from topicscope.ingest.models.int8 import Int8Matrix, has_fast_int8
from topicscope.ingest.models.linear import FastLinear
from topicscope.solve.rounding import ZERO
from topicscope.solve.tails import Estimates, TailCollector, Tails, add_powers, sample_stride

TILE_TOKENS = 512
# Screening pays only where a pool is at most this share of the tokens.
MAX_SCREENED_SHARE = 1 / 25
# The t of `Screened`. A token right at a threshold is lost at most once in 60 million times, and
# those of a pool lie well beyond it.
ERROR_BOUND = 3.0


class Unembedding(Protocol):
    token_count: int

    def tails(self, outputs: Tensor, pool_size: int) -> Tails:
        """Of float32 [rows, residual_size] outputs."""


def fastest_unembedding(weights: Tensor, pool_size: int, with_moments: bool = False) -> Unembedding:
    """`weights` is float32 [tokens, residual_size]."""
    if weights.device.type != "cpu":
        return OnDevice(weights, with_moments)
    if has_fast_int8() and pool_size <= MAX_SCREENED_SHARE * len(weights) and not with_moments:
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
    """Every logit in int8, and again in float32 wherever its error could reach a tail.

    Outputs x and weights w are rounded at random, to steps of a and b. By Hoeffding's inequality,
    x.w is then off by more than t * sqrt((a |w|)**2 + (b |x|)**2) with a chance of exp(-2 t**2).
    That is small only once the weights are centred and each dimension is scaled to an equal spread,
    which the outputs make up for, since a few dimensions of a residual stream dwarf all the others.
    """

    def __init__(self, weights: Tensor) -> None:
        self.token_count = len(weights)
        # A mapped file's rows can straddle cache lines, which slows reading them by a fifth.
        self._weights = (weights.clone() if weights.data_ptr() % 64 else weights).contiguous()
        self._sample = _sample(weights)
        sampled = weights[:: sample_stride(len(weights))]
        spreads, self._means = torch.std_mean(sampled, dim=0, correction=0)
        self._spreads = torch.where(spreads > 0, spreads, 1)
        generator = torch.Generator().manual_seed(0)
        self._noise, noise = torch.rand(2, weights.shape[1], generator=generator)
        self._tiles: list[tuple[Int8Matrix, np.ndarray]] = []
        for tile in weights.split(TILE_TOKENS):
            scaled = (tile - self._means) / self._spreads
            matrix = Int8Matrix(scaled, noise)
            errors = ERROR_BOUND * torch.stack([scaled.norm(dim=1), matrix.steps])
            self._tiles.append((matrix, errors.square().numpy()))

    def tails(self, outputs: Tensor, pool_size: int) -> Tails:
        outputs = outputs.contiguous()
        with timed("unembedding"):
            collector = TailCollector(self._sample(outputs).numpy(), self.token_count, pool_size)
        scaled = outputs * self._spreads
        steps = scaled.abs().amax(dim=1).clamp(min=1e-30) / (ZERO - 2)
        whole = (scaled / steps[:, None] + self._noise).floor()
        rounded = (whole + ZERO).to(torch.uint8)
        by_row = steps.numpy(), (outputs @ self._means).numpy(), whole.square().sum(dim=1).numpy()
        for index, (tile, errors) in enumerate(self._tiles):
            first = index * TILE_TOKENS
            with timed("unembedding"):
                estimates = Estimates(tile(rounded), *by_row, errors)
            with timed("tails"):
                weights = self._weights[first : first + TILE_TOKENS].numpy()
                collector.add_estimates(first, estimates, outputs.numpy(), weights)
        with timed("tails"):
            return collector.tails(lambda row: (self._weights @ outputs[row]).numpy())


def _sample(weights: Tensor) -> FastLinear:
    return FastLinear(weights[:: sample_stride(len(weights))].contiguous(), None)
