"""Running blocks on rows that are each a text of one position, as the paper's paths do.

A lone position attends only to itself, so in most families attention is then an affine map of its
input. Measured once, that map takes one product where the module takes four.
"""

import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from topicscope.ingest.models.layouts import Layout, Rows, relative_error
from topicscope.ingest.models.linear import FastLinear, linear_sizes

TOLERANCE = 1e-5
# Beside inputs this large, the bias adds no rounding to the measured matrix.
SCALE = 1024.0
CHECKED_ROWS = 7


class _Thread(threading.local):
    # (the module's own forward, as a function of its input; that input) -> its result
    attention: Callable[[Callable[[Tensor], Any], Tensor], Any] | None = None


_thread = _Thread()


class LonePositions:
    """Threads may share one."""

    def __init__(
        self, blocks: Iterable[nn.Module], lay_out: Callable[[Rows], Layout], keeps_maps: bool
    ) -> None:
        self._lay_out, self._keeps_maps = lay_out, keeps_maps
        self._maps: dict[int, FastLinear | None] = {}
        self._lock = threading.Lock()
        for name, module in (child for block in blocks for child in block.named_children()):
            if "att" in name and any(map(linear_sizes, module.modules())):
                module.forward = partial(_forward, module.forward)

    def run(self, layers: range, x: Tensor) -> Tensor:
        """[rows, residual_size] through these blocks."""
        layout = self._layout(x) if layers else None
        for layer in layers:
            with self._lock:
                if self._keeps_maps and layer not in self._maps:
                    self._maps[layer] = self._measure(layer, x)
            linear = self._maps.get(layer)
            x = _run(layout, layer, x, linear and partial(_mapped, linear))
        return x

    def _layout(self, x: Tensor) -> Layout:
        """Each row goes as a copy of a text's first position, which sees only itself."""
        origins = torch.zeros(len(x) - 1, dtype=torch.long, device=x.device)
        return self._lay_out(Rows.of([[0]], x.device).with_copies(origins))

    def _measure(self, layer: int, like: Tensor) -> FastLinear | None:
        """A block's attention as one linear layer, or None if that gives other outputs."""
        width, seeded = like.shape[1], torch.Generator().manual_seed(0)
        checked = torch.randn(CHECKED_ROWS, width, generator=seeded).to(like)
        basis = torch.cat([SCALE * torch.eye(width), torch.zeros(1, width)]).to(like)
        outputs = []

        def on_basis(own: Callable[[Tensor], Any], x: Tensor) -> Any:
            inputs = torch.zeros_like(x)
            inputs[0, : len(basis)] = basis
            outputs.append(own(inputs))
            return outputs[-1]

        with suppress(RuntimeError, TypeError, ValueError, LookupError):  # Another kind of module.
            _run(self._layout(basis), layer, basis, on_basis)
            found = outputs[0][0][0, : len(basis)]
            linear = FastLinear(((found[:-1] - found[-1]) / SCALE).T, found[-1].clone())
            ours, theirs = (
                _run(self._layout(checked), layer, checked, attention) - checked
                for attention in (partial(_mapped, linear), None)
            )
            return linear if relative_error(ours, theirs) <= TOLERANCE else None
        return None


def _run(layout: Any, layer: int, x: Tensor, attention: Any) -> Tensor:
    _thread.attention = attention
    try:
        return layout.run(layer, x).hidden
    finally:
        _thread.attention = None


def _mapped(linear: FastLinear, _: object, x: Tensor) -> tuple[Tensor, None]:
    return linear(x), None


def _forward(own: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    if _thread.attention is None:
        return own(*arguments, **options)
    x, *others = arguments or [options.pop("hidden_states")]
    return _thread.attention(lambda inputs: own(inputs, *others, **options), x)
