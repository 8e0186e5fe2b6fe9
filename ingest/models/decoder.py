"""A loaded decoder, which runs whole, with edits and gradients, or block by block.

It computes in float32 whatever its weights are stored in, so every machine gives the same figures.
Passages are lists of token ids. Each is read after an `opening`, by default the start token, which
has no row in results.
"""

import gc
import math
import os
import shlex
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from topicscope.ingest.engine.executors import Executor
from topicscope.ingest.models.anatomy import naming
from topicscope.ingest.models.blockwise import Blockwise
from topicscope.ingest.models.checkpoints import Checkpoint, Config, Shape, open_checkpoint
from topicscope.ingest.models.devices import device_memory, release_memory, within_memory
from topicscope.ingest.models.edits import mlp_outputs
from topicscope.ingest.models.layouts import LAYOUTS, Layout, Rows, choose_layout
from topicscope.ingest.models.linear import (
    FastLinear,
    StandIns,
    bias_of,
    matrix_of,
    speed_up,
    standing_in,
)
from topicscope.ingest.models.loading import load_decoder, stored_precision
from topicscope.ingest.models.local_copy import LocalCopy
from topicscope.ingest.models.lone_positions import LonePositions
from topicscope.ingest.models.readout import find_readout
from topicscope.ingest.models.tokens import Passages, Tokens, tokens_of
from topicscope.warehouse.errors import TopicscopeError

Opening = Sequence[int] | None

# Up to GPT-2 XL, float32 copies of the weights are kept, if they fit in this share of the memory.
MAX_COPIED_PARAMETERS = 1_700_000_000
COPIES_SHARE = 0.5
LARGE_ENOUGH_TO_COLLECT = 10_000_000
# A model whose loss on plain English is above this share of a uniform guess's has learned nothing.
UNTRAINED_LOSS = 0.95


class Decoder:
    """Threads may share one, except while it runs with an edit or for gradients."""

    def __init__(self, checkpoint: Checkpoint, device: torch.device, streams: bool = False) -> None:
        """With `streams`, weights that do not fit are read from their files as needed."""
        self.checkpoint, self.anatomy, self.device = checkpoint, checkpoint.anatomy, device
        parameters, memory = self.anatomy.parameters, device_memory(device)
        stored = parameters * stored_precision(checkpoint).itemsize
        if stored > memory and not streams:
            holder = "this machine" if device.type == "cpu" else device
            raise TopicscopeError(
                f"Model {checkpoint.source} needs {stored / 1e9:.1f} GB of memory for its weights, "
                f"and {holder} has {memory / 1e9:.1f} GB."
            )
        if parameters > LARGE_ENOUGH_TO_COLLECT:
            gc.collect()  # An earlier model holds itself, through its hooks.
        is_small = parameters <= min(MAX_COPIED_PARAMETERS, COPIES_SHARE * memory / 4)
        # Weights that were made in inference mode could take no part in a gradient.
        with within_memory(), naming(checkpoint.source), torch.inference_mode(False):
            self.model = load_decoder(checkpoint)
            speed_up(self.model, keeps_copies=False)
            self.model.to(device, torch.float32)
            self.linears = [each for each in self.model.modules() if isinstance(each, FastLinear)]
            for linear in self.linears if stored <= 0.8 * memory else ():
                linear.weight = linear.weight.to(device)
            self.mlp_outputs = mlp_outputs(self.model)
            self.writes, self.head = find_readout(self.model, self.anatomy)
            self.linears.append(self.head.linear)
            self._blocks = Blockwise(self.model, self.anatomy, self.writes)
            self.layout = choose_layout(self._blocks)
        self._copied_layer: int | None = None
        self.rounded: StandIns | None = None  # For writing text: see `rounded_layers`.
        for linear in self.linears:
            linear.keeps_copies = is_small
        blocks = self.model.base_model.get_submodule(self.anatomy.blocks)
        self.lone_positions = LonePositions(blocks, self.lay_out, keeps_maps=is_small)
        self.starting_at = self._blocks.starting_at

    @cached_property
    def tokens(self) -> Tokens:
        return tokens_of(self.checkpoint)

    def lay_out(self, rows: Rows) -> Layout:
        """For running the blocks one at a time. Only the model's own attention slides a window."""
        is_seen = rows.longest <= self.anatomy.window
        return LAYOUTS[self.layout if is_seen else "plain"](self._blocks, rows)

    def outputs(self, token_ids: Tensor) -> Tensor:
        """[passages, positions, width]: what the head reads, for tokens from `padded`."""
        return self.model.base_model(input_ids=token_ids, use_cache=False).last_hidden_state

    def padded(self, passages: Passages, opening: Opening = None) -> tuple[Tensor, Tensor]:
        """(tokens with their opening, which of them are the passages'). Padding goes last."""
        opening = self.tokens.start if opening is None else opening
        rows = [torch.tensor([*opening, *passage], dtype=torch.long) for passage in passages]
        token_ids = pad_sequence(rows, batch_first=True, padding_value=-1).to(self.device)
        is_text = token_ids >= 0
        is_text[:, : len(opening)] = False
        return token_ids.clamp(min=0), is_text

    @torch.no_grad()
    def predictions(self, passages: Passages, opening: Opening = None) -> Tensor:
        """[tokens of all the passages, vocabulary]: the log-probabilities of what stands there.

        Nothing predicts a first token that has no opening, so its row is the same for any edit.
        """
        token_ids, is_text = self.padded(passages, opening)
        before = functional.pad(self.outputs(token_ids), (0, 0, 1, -1))
        return self.head.logits(before[is_text]).log_softmax(dim=-1).cpu()

    def losses(self, passages: Passages, opening: Opening = None) -> list[Tensor]:
        """For each passage, the loss on each of its tokens, in nats."""
        targets = torch.tensor([token for passage in passages for token in passage])
        predictions = self.predictions(passages, opening)
        losses = functional.nll_loss(predictions, targets, reduction="none")
        return list(losses.split([len(passage) for passage in passages]))

    @torch.no_grad()
    def next_token(self, passage: Sequence[int], opening: Opening = None) -> Tensor:
        """[vocabulary]: the log-probabilities of the token after the passage."""
        output = self.outputs(self.padded([passage], opening)[0])[0, -1:]
        return self.head.logits(output)[0].log_softmax(dim=-1).cpu()

    def output_weights(self, layer: int, neurons: Any = slice(None)) -> Tensor:
        """[neurons, residual_size]: what each adds to its MLP's output at an activation of 1."""
        return matrix_of(self.mlp_outputs[layer]).T[neurons].to(self.device, torch.float32)

    def output_bias(self, layer: int) -> Tensor:
        bias = bias_of(self.mlp_outputs[layer])
        bias = torch.zeros(self.anatomy.residual_size) if bias is None else bias
        return bias.to(self.device, torch.float32)

    def directions(self, layer: int, neurons: Any = slice(None)) -> Tensor:
        """Output weights as they reach the residual stream, but for any norm's division."""
        return self.writes[layer].direction(self.output_weights(layer, neurons))

    def free_rounded(self) -> None:
        """Drop the weights that were rounded to write text. They are made again on demand."""
        self.rounded = None
        release_memory()

    def keep_copies_of(self, layer: int) -> None:
        """Drop the converted weights of all other blocks, for a job that goes layer by layer."""
        if layer != self._copied_layer:
            self._copied_layer = layer
            blocks = self.model.base_model.get_submodule(self.anatomy.blocks)
            for linear in set(self.linears) - set(blocks[layer].modules()):
                linear.copies.clear()
            self.free_rounded()

    @cached_property
    def untrained_warning(self) -> str | None:
        """A sentence, if the model predicts ordinary text no better than a uniform guess."""
        passages = [passage for passage in self.tokens.ordinary_passages[:4] if len(passage) > 1]
        with standing_in({linear: linear.uncopied for linear in self.linears}):
            losses = [each[1:] for each in self.losses(passages)] if passages else [torch.zeros(1)]
        loss, chance = torch.cat(losses).mean().item(), math.log(len(self.tokens.used))
        if loss < UNTRAINED_LOSS * chance:
            return None
        return (
            f"{self.checkpoint.name} seems untrained: it predicts plain English no better than "
            f"chance (loss {loss:.1f}; chance {chance:.1f}). Random neurons have patterns too, "
            "so these results say nothing of what it has learned."
        )


def open_decoder(
    name: str | os.PathLike[str], check_shape: Callable[[Shape], object] | None = None
) -> Checkpoint:
    """Find a decoder's files.

    What the configuration shows to be wrong, and what `check_shape` raises, is raised before the
    weights download.
    """

    def check(source: str, config: Config) -> None:
        shape = Shape(config)
        with naming(source):
            shape.anatomy  # noqa: B018
        if check_shape:
            check_shape(shape)

    model, _, folder = os.fspath(name).partition("+")
    if Path(folder).is_absolute() and not Path(name).exists():
        arguments = shlex.join([model, "--directions", folder])
        raise TopicscopeError(
            f"That is an autoencoder on {model}. `explain`, `find`, `ablate`, `steer` and `trace` "
            f"take it as `{arguments}`."
        )
    return open_checkpoint(name, check)


def decoder_for_job(
    checkpoint: Checkpoint, device: str | None, executor: Executor, load: Any = Decoder
) -> LocalCopy[Decoder]:
    """One for all the stages of a job. Bad weights are refused now, before anything is stored."""
    decoder = LocalCopy(checkpoint, device, load)
    if executor.is_local:
        decoder.get()
    else:
        load_decoder(checkpoint)
    return decoder
