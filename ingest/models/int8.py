"""Matrix products in bytes, for results that need not be exact. They are 2 to 4 times as quick.

A few inputs of a trained layer dwarf the others, and rounding would leave nothing of those others.
So each input is centred, and part of its spread moves into the weights (SmoothQuant; Xiao et al.,
2023). Each row is rounded by itself and integer sums are exact, so batching changes no result.
"""

from functools import cache, partial

import numpy as np
import torch
from torch import Tensor

from topicscope.ingest.models.decoder import Decoder
from topicscope.ingest.models.linear import TYPICAL_BATCH, FastLinear, StandIns, standing_in
from topicscope.solve.rounding import ZERO, round_rows, scale_back

TILE_OUTPUTS = 3_072  # A tile's products stay in the processor's cache.
# A row this many times as large as any usual one is not rounded. Such is a text's first position
# in a few layers, and every later position attends to it.
MASSIVE = 8


class Int8Matrix:
    """[outputs, inputs] weights, each row in whole steps of its own."""

    def __init__(self, weight: Tensor, noise: Tensor | None = None) -> None:
        """With `noise`, uniform in [0, 1), weights are rounded at random and not to the nearest."""
        largest = torch.maximum(weight.amax(dim=1), -weight.amin(dim=1))
        self.steps = largest.clamp(min=1e-30) / _largest_weight()
        rounded = (weight / self.steps[:, None]).add_(0.5 if noise is None else noise).floor_()
        rounded = rounded.clamp_(-_largest_weight(), _largest_weight()).to(torch.int8)
        usual_shape = [TYPICAL_BATCH, weight.shape[1]]
        self._packed = torch.ops.onednn.qlinear_prepack(rounded.contiguous(), usual_shape)
        self._zero = torch.zeros(len(weight), dtype=torch.long)

    def __call__(self, rows: Tensor) -> np.ndarray:
        """(rows - ZERO) @ weight.T in float32, for rows of bytes."""
        given = rows, 1.0, ZERO, self._packed, self.steps, self._zero, None, 1.0, 0, torch.float32
        return torch.ops.onednn.qlinear_pointwise(*given, "none", [], "").numpy()


class Int8Linear:
    """About what `linear` gives, for float32 rows like the `usual` ones."""

    def __init__(self, linear: FastLinear, usual: Tensor) -> None:
        weight, bias, self._exact = linear.weight, linear.bias, linear.uncopied
        centres = usual.mean(dim=0)
        spreads = (usual - centres).square().mean(dim=0).sqrt()
        # An input that was quiet in a few sentences need not be so in others.
        sizes = (spreads + spreads.mean()).clamp(min=1e-12).sqrt()
        self._centres, self._factors = centres.numpy(), sizes.reciprocal().numpy()
        self._largest_step = MASSIVE * self._round(usual)[1].max()
        self._outputs, self._tiles = len(weight), []
        for first in range(0, len(weight), TILE_OUTPUTS):
            rows = slice(first, first + TILE_OUTPUTS)
            tile = weight[rows].float()
            offsets = tile @ centres + (0 if bias is None else bias[rows])
            self._tiles.append((first, Int8Matrix(tile * sizes), offsets.numpy()))

    def __call__(self, x: Tensor) -> Tensor:
        rows = x.reshape(-1, x.shape[-1])
        rounded, steps = self._round(rows)
        inputs, result = torch.from_numpy(rounded), torch.empty(len(rows), self._outputs)
        for first, tile, offsets in self._tiles:
            scale_back(result.numpy(), first, tile(inputs), steps, offsets)
        if (is_massive := steps > self._largest_step).any():
            result[is_massive] = self._exact(rows[is_massive])
        return result.view(*x.shape[:-1], -1)

    def _round(self, rows: Tensor) -> tuple[np.ndarray, np.ndarray]:
        return round_rows(rows.contiguous().numpy(), self._centres, self._factors)


def in_int8(decoder: Decoder, token_ids: Tensor) -> tuple[StandIns, Tensor]:
    """(its layers, rounded to suit their inputs on these passages; its exact `outputs` there)."""
    rounded: dict[torch.nn.Module, Int8Linear] = {}

    def convert(linear: FastLinear, x: Tensor) -> None:
        if x.shape[:-1].numel() == token_ids.numel():
            # A first position has values unlike any other's.
            usual = x.reshape(*token_ids.shape, -1)[:, 1:].flatten(0, 1)
            rounded[linear] = Int8Linear(linear, usual)

    def run(linear: FastLinear, x: Tensor) -> Tensor:
        convert(linear, x)
        return linear.uncopied(x)

    with standing_in({linear: partial(run, linear) for linear in decoder.linears}):
        outputs = decoder.outputs(token_ids)
    convert(decoder.head.linear, outputs)
    return rounded, outputs


@cache
def has_fast_int8() -> bool:
    """The operators are not public, so a torch without them stays in float32."""
    return (
        torch.backends.mkldnn.is_available()
        and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
        and hasattr(torch.ops.onednn, "qlinear_prepack")
        and hasattr(torch.ops.onednn, "qlinear_pointwise")
    )


def _largest_weight() -> int:
    """Without VNNI, two products are added in 16 bits, which a full byte of weight overflows."""
    has_vnni = torch.backends.cpu.get_cpu_capability() == "AVX512" and (
        getattr(torch.cpu, "_is_vnni_supported", bool)()
    )
    return 127 if has_vnni else 63
