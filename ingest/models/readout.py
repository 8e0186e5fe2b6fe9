"""The way from an MLP's output to the logits, found by watching a model run.

A block adds  scale * mlp_norm(output)  to the residual stream, and may norm the sum. After the last
block, the logits are  cap * tanh((unembedding @ final_norm(x) + bias) / cap).
"""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from topicscope.ingest.models.anatomy import Anatomy, UnsupportedError
from topicscope.ingest.models.linear import FastLinear, bias_of, linear_sizes, matrix_of
from topicscope.warehouse.errors import TopicscopeError, first_line

# Of a measurement, relative to its size.
TOLERANCE = 0.05
# The head's outputs are multiplied by these: to find its slope, its cap, and to check both.
LOGIT_FACTORS = (1e-4, 1e6, 1.0)
HIGHEST_CAP = 1_000
CACHED_ROWS = 8  # Rows of logits that stay in the processor's cache together.


@dataclass(frozen=True)
class Norm:
    """A layer norm, an RMS norm, or by default none."""

    module: nn.Module | None = None
    gain: Tensor | float = 1.0
    is_centered: bool = False

    @classmethod
    def of(cls, module: nn.Module | None, width: int, device: torch.device) -> "Norm":
        """Measured, since families store a gain as itself, less 1, or not at all."""
        if module is None:
            return cls()
        signs = torch.arange(width, device=device) % 2 - 0.5
        unit = (signs - signs.mean()) / signs.std(correction=0)
        plus, minus, level, bias = module(1e4 * torch.stack([unit, -unit, unit * 0 + 1, unit * 0]))
        gain = (plus - minus) / (2 * unit)
        return cls(module, gain, bool((level - bias).norm() < gain.norm() / 2))

    def __call__(self, x: Tensor) -> Tensor:
        return x if self.module is None else self.module.forward(x)  # Without its hooks.

    def center(self, x: Tensor) -> Tensor:
        return x - x.mean(dim=-1, keepdim=True) if self.is_centered else x

    def direction(self, x: Tensor) -> Tensor:
        """The linear part alone: no bias, and no division by the length."""
        return self.gain * self.center(x)

    def divisors(self, x: Tensor) -> Tensor:
        """[rows, 1]: what it divides each row by."""
        if self.module is None:
            return torch.ones_like(x[:, :1])
        return self.center(x).square().mean(dim=1, keepdim=True).sqrt()


@dataclass(frozen=True)
class Write:
    """How a block hands its MLP's output to the residual stream."""

    mlp_norm: Norm = Norm()
    scale: float = 1.0
    block_norm: Norm = Norm()

    def __call__(self, outputs: Tensor) -> Tensor:
        """The block's output, were there nothing else in the residual stream."""
        return self.block_norm(self.scale * self.mlp_norm(outputs))

    def direction(self, outputs: Tensor) -> Tensor:
        return self.block_norm.direction(self.scale * self.mlp_norm.direction(outputs))


@dataclass(frozen=True)
class Head:
    """From the last block's output to the logits."""

    norm: Norm
    linear: FastLinear  # [tokens, width], without its bias.
    device: torch.device
    bias: Tensor | None = None
    projection: Tensor | None = None  # [width, residual_size], where the two differ.
    scale: float = 1.0
    cap: float | None = None

    def unembedding(self, tokens: Any = slice(None)) -> Tensor:
        """float32 [tokens, residual_size], with the projection and the scale folded in."""
        weight = self.linear.weight
        tokens = tokens.to(weight.device) if isinstance(tokens, Tensor) else tokens
        rows = weight[tokens].to(self.device, torch.float32)
        rows = rows if self.projection is None else rows @ self.projection
        return rows if self.scale == 1 else self.scale * rows

    def logits(self, outputs: Tensor) -> Tensor:
        """Of a transformers model's `last_hidden_state`, which is normed and projected already."""
        logits = self._product(outputs)
        return self.capped(logits if self.bias is None else logits + self.bias)

    def direct_logits(self, directions: Tensor) -> Tensor:
        """What these add to the logits, but for the norm's division and any cap."""
        read = self.norm.direction(directions)
        return self._product(read if self.projection is None else read @ self.projection.T)

    def _product(self, read: Tensor) -> Tensor:
        logits = self.linear(read)
        return logits if self.scale == 1 else self.scale * logits

    def capped(self, logits: Tensor) -> Tensor:
        return soft_cap(logits, self.cap)


class Readout(NamedTuple):
    writes: list[Write]  # By layer.
    head: Head


class _Call(NamedTuple):
    module: Any
    input: Tensor  # [3, width]
    output: Tensor


@torch.no_grad()
def find_readout(model: Any, anatomy: Anatomy) -> Readout:
    """Of a model with its head. Raises UnsupportedError where the formulas above do not hold."""
    blocks = list(model.base_model.get_submodule(anatomy.blocks))
    projections = [block.get_submodule(anatomy.mlp_output) for block in blocks]
    try:
        calls, logits = _watch(model, blocks, projections)
        require_finite(calls[-1].output, *(call.output for call in calls if call.module in blocks))
        ran = [call.module for call in calls]
        writes = [
            _find_write(calls[ran.index(projection) : ran.index(block) + 1])
            for block, projection in zip(blocks, projections, strict=True)
        ]
        return Readout(writes, _find_head(calls[ran.index(blocks[-1]) :], logits))
    except (RuntimeError, LookupError, TypeError, ValueError) as error:  # Shapes of another kind.
        raise UnsupportedError(f"has layers that are unsupported: {first_line(error)}") from error


def soft_cap(values: Tensor, cap: float | None) -> Tensor:
    return values if cap is None else cap * torch.tanh(values / cap)


def token_losses(logits: Tensor, token_ids: Tensor) -> Tensor:
    """On the CPU: each row's loss on its token, in nats."""
    pieces = zip(logits.split(CACHED_ROWS), token_ids.split(CACHED_ROWS), strict=True)
    return torch.cat(
        [nn.functional.cross_entropy(*each, reduction="none") for each in pieces]
    ).cpu()


def require_finite(*values: Tensor) -> None:
    if not all(each.sum().isfinite() for each in values):
        raise TopicscopeError("The model's weights give values that are not finite numbers.")


def hidden_of(output: Any) -> Tensor:
    """Some families' blocks return their attention weights too."""
    return output if isinstance(output, Tensor) else output[0]


def _watch(
    model: Any, blocks: Sequence[nn.Module], projections: Sequence[nn.Module]
) -> tuple[list[_Call], Tensor]:
    """Run three one-token texts, which in each block differ only by a made-up MLP output."""
    calls: list[_Call] = []
    head, generator = model.get_output_embeddings(), torch.Generator().manual_seed(0)

    def note(module: nn.Module, inputs: tuple[Tensor, ...], output: Any) -> None:
        pair = (inputs[0] if inputs else hidden_of(output), hidden_of(output))
        calls.append(_Call(module, *(each.reshape(3, -1).float().clone() for each in pair)))

    def noise(like: Tensor) -> Tensor:
        return torch.randn(like.shape, generator=generator).to(like)

    def same_input(_: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        return (0.1 * noise(inputs[0][:1]).expand_as(inputs[0]), *inputs[1:])

    def stretch(_: nn.Module, __: object, output: Tensor) -> Tensor:
        return output.float() * torch.tensor(LOGIT_FACTORS, device=output.device)[:, None, None]

    inside = {module for block in blocks for module in block.modules()}
    with ExitStack() as hooks:
        for block, projection in zip(blocks, projections, strict=True):
            hooks.enter_context(block.register_forward_pre_hook(same_input))
            hooks.enter_context(projection.register_forward_hook(lambda *call: noise(call[-1])))
        for module in model.modules():
            is_outer_linear = linear_sizes(module) and module not in inside
            if module in blocks or module in projections or is_outer_linear or _is_norm(module):
                hooks.enter_context(module.register_forward_hook(note))
        hooks.enter_context(head.register_forward_hook(stretch))
        tokens = torch.zeros(
            3, 1, dtype=torch.long, device=model.get_input_embeddings().weight.device
        )
        return calls, model(input_ids=tokens, use_cache=False).logits[:, 0].float()


def _find_write(calls: list[_Call]) -> Write:
    """From the calls between an MLP's output projection and the end of its block."""
    projection, *norms, block = calls
    added, sums = projection.output, block.output
    measure = partial(Norm.of, width=sums.shape[1], device=sums.device)
    mlp_norm = block_norm = Norm()
    if norms and torch.equal(norms[0].input, added):
        first = norms.pop(0)
        mlp_norm, added = measure(first.module), first.output
    if norms and torch.equal(norms[-1].output, sums):
        block_norm, sums = measure(norms[-1].module), norms[-1].input
    scale = _slope(added[1] - added[0], sums[1] - sums[0])
    rounding = torch.finfo(torch.bfloat16).eps * sums[0].norm().item()
    _require_close(scale * (added[2] - added[0]), sums[2] - sums[0], "residual stream", rounding)
    return Write(mlp_norm, scale, block_norm)


def _find_head(calls: list[_Call], logits: Tensor) -> Head:
    """From the calls between the last block and the head, and the logits that came out."""
    block, *between, last = calls
    x = block.output
    norm = next((call.module for call in between if _is_norm(call.module)), None)
    projection = next((call.module for call in between if not _is_norm(call.module)), None)
    head = Head(
        Norm.of(norm, x.shape[1], x.device),
        FastLinear(matrix_of(last.module), None, keeps_copies=last.module.keeps_copies),
        x.device,
        projection=None if projection is None else matrix_of(projection).to(x),
    )
    read = head.norm(x) if head.projection is None else head.norm(x) @ head.projection.T
    inner = _slope(read, last.input)
    _require_close(inner * read, last.input, "logits")
    outer = _slope(LOGIT_FACTORS[0] * last.output[0], logits[0])
    highest = logits[1].abs().max().item()
    cap = highest if highest < HIGHEST_CAP else None
    bias = bias_of(last.module)
    head = replace(
        head, bias=None if bias is None else outer * bias.to(x), scale=inner * outer, cap=cap
    )
    _require_close(head.capped(outer * last.output[2]), logits[2], "logits")
    return head


def _is_norm(module: nn.Module) -> bool:
    return "norm" in type(module).__name__.lower()


def _slope(x: Tensor, y: Tensor) -> float:
    """By least squares, and exactly 1 where it is 1 but for rounding."""
    slope = ((x * y).sum() / x.square().sum()).nan_to_num(1).item()
    return 1.0 if abs(slope - 1) < TOLERANCE / 10 else slope


def _require_close(ours: Tensor, theirs: Tensor, target: str, rounding: float = 0) -> None:
    if not (ours - theirs).norm() <= TOLERANCE * theirs.norm() + rounding:
        raise UnsupportedError(f"has neurons that reach its {target} in an unsupported way.")
