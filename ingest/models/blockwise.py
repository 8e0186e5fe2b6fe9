"""Calling any decoder's blocks one at a time.

What a block takes besides the residual stream, such as a mask or rotary embeddings, differs by
family. So the model's own forward pass is run with its blocks idle, and their arguments are kept.
"""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

from torch import Tensor, nn

from topicscope.ingest.models.anatomy import Anatomy
from topicscope.ingest.models.readout import Write, hidden_of

# Queries, keys and values [1, heads, rows, width], the scale of their products and any soft cap on
# them, to [1, rows, heads, width], or to None for the model's own attention.
Attend = Callable[[Tensor, Tensor, Tensor, float, float | None], Tensor | None]
# A block's further positional and keyword arguments.
Arguments = tuple[tuple[Any, ...], dict[str, Any]]


class _Thread(threading.local):
    """What the current thread is doing with a model."""

    recorded: list[tuple[Tensor, Arguments]] | None = None
    has_attend = False
    attend: Attend | None = None
    seen: dict[str, Tensor] | None = None
    start: tuple[int, Tensor] | None = None


_thread = _Thread()


class BlockValues(NamedTuple):
    """What a block computed, with a row for each position."""

    hidden: Tensor
    activations: Tensor
    mlp_outputs: Tensor
    sums: Tensor  # `hidden` before the block's own norm, in a family that ends a block with one.


class _Recorded(Exception):
    """Ends a forward pass once the last block has been given its arguments."""


class Blockwise:
    """Takes over a model's blocks. It still runs whole, and threads may share one."""

    def __init__(self, model: Any, anatomy: Anatomy, writes: Sequence[Write]) -> None:
        self.anatomy = anatomy
        self.device = model.get_input_embeddings().weight.device
        self._body, self._config = model.base_model, model.config.get_text_config()
        self._returns_tuple = False
        self._own_attention = self._config._attn_implementation
        blocks = self._body.get_submodule(anatomy.blocks)
        self._forwards = [block.forward for block in blocks]
        for layer, (block, write) in enumerate(zip(blocks, writes, strict=True)):
            block.forward = partial(self._forward, layer)
            block.get_submodule(anatomy.mlp_output).register_forward_hook(_keep_mlp)
            if write.block_norm.module:
                write.block_norm.module.register_forward_pre_hook(_keep_sums)

    def allow_attend(self, is_allowed: bool) -> None:
        """Whether an `attend` that `run` is given takes the place of the model's attention."""
        from transformers import AttentionInterface, AttentionMaskInterface

        own, name = self._own_attention, f"topicscope_{self._own_attention}"
        AttentionInterface.register(name, partial(_attention, AttentionInterface().get(own)))
        AttentionMaskInterface.register(name, partial(_mask, AttentionMaskInterface()[own]))
        self._config._attn_implementation = name if is_allowed else own

    def record(self, has_attend: bool, **inputs: Tensor) -> tuple[Tensor, list[Arguments]]:
        """(the first block's input, each block's arguments) for these inputs of the model."""
        recorded: list[tuple[Tensor, Arguments]] = []
        _thread.recorded, _thread.has_attend = recorded, has_attend
        try:
            with suppress(_Recorded):
                self._body(**inputs, use_cache=False)
        finally:
            _thread.recorded, _thread.has_attend = None, False
        return recorded[0][0], [arguments for _, arguments in recorded]

    def run(
        self, layer: int, hidden: Tensor, arguments: Arguments, attend: Attend | None = None
    ) -> BlockValues:
        """Of [sequences, positions, residual_size] inputs."""
        seen: dict[str, Tensor] = {}
        _thread.attend, _thread.seen = attend, seen
        try:
            output = hidden_of(self._forwards[layer](hidden, *arguments[0], **arguments[1]))
        finally:
            _thread.attend = _thread.seen = None
        values = output, seen["activations"], seen["mlp_outputs"], seen.get("sums", output)
        return BlockValues(*(each.reshape(-1, each.shape[-1]) for each in values))

    def run_whole(self, token_ids: Tensor) -> Tensor:
        """The last block's output, by the model's own forward pass."""
        outputs, last = [], self._body.get_submodule(self.anatomy.blocks)[-1]
        with last.register_forward_hook(lambda *call: outputs.append(hidden_of(call[2]))):
            self._body(input_ids=token_ids, use_cache=False)
        return outputs[0]

    @contextmanager
    def starting_at(self, layer: int, hidden: Tensor) -> Iterator[None]:
        """A whole pass then skips the blocks before this layer, whose input is `hidden`."""
        _thread.start = layer, hidden
        try:
            yield
        finally:
            _thread.start = None

    def _forward(self, layer: int, hidden: Tensor, *arguments: Any, **options: Any) -> Any:
        if (start := _thread.start) and layer < start[0]:
            return (start[1], None) if self._returns_tuple else start[1]
        if (recorded := _thread.recorded) is None:
            output = self._forwards[layer](hidden, *arguments, **options)
            self._returns_tuple = not isinstance(output, Tensor)
            return output
        recorded.append((hidden, (arguments, options)))
        if len(recorded) == len(self._forwards):
            raise _Recorded
        return (hidden, None) if self._returns_tuple else hidden


@contextmanager
def attending(attend: Attend | None) -> Iterator[None]:
    """Let this take the place of attention in whole passes, for a model of the packed layout."""
    _thread.attend = attend
    try:
        yield
    finally:
        _thread.attend = None


def _keep_mlp(_: nn.Module, inputs: tuple[Tensor], output: Tensor) -> None:
    if _thread.seen is not None:
        _thread.seen |= {"activations": inputs[0], "mlp_outputs": output}


def _keep_sums(_: nn.Module, inputs: tuple[Tensor]) -> None:
    if _thread.seen is not None:
        _thread.seen["sums"] = inputs[0]


def _attention(own: Any, module: nn.Module, *inputs: Tensor, **options: Any) -> Any:
    """What transformers calls in place of its own attention."""
    if _thread.attend is not None:
        query, key, value = inputs[:3]
        scaling = options.get("scaling") or query.shape[-1] ** -0.5
        if (
            output := _thread.attend(query, key, value, scaling, options.get("softcap"))
        ) is not None:
            return output, None
    own = own or sys.modules[type(module).__module__].eager_attention_forward
    return own(module, *inputs, **options)


def _mask(own: Any, *arguments: Any, **options: Any) -> Tensor | None:
    return None if _thread.has_attend else own(*arguments, **options)
