"""A decoder run one block at a time, so that MLP neurons can be read and changed on the way.

Each position of each passage is a row of one matrix. Changing a neuron at a position
leaves earlier positions and blocks as they were, so it costs one more row: a copy of the position,
which goes through the later blocks beside the text and attends to the text before it.
"""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from topicscope.ingest.models.decoder import Decoder, Opening
from topicscope.ingest.models.directions import Hook
from topicscope.ingest.models.layouts import Layout, Rows
from topicscope.ingest.models.tokens import Passages


class ForwardPass:
    """One pass over some passages, each after the opening, which rows and results leave out."""

    def __init__(self, decoder: Decoder, passages: Passages, opening: Opening = None) -> None:
        self._decoder = decoder
        opening = decoder.tokens.start if opening is None else opening
        self._rows = Rows.of([[*opening, *passage] for passage in passages], decoder.device)
        self._text_rows = (self._rows.positions >= len(opening)).nonzero()[:, 0]
        self._layout: Layout | None = None

    @cached_property
    def hidden(self) -> Tensor:
        """[rows, residual_size]: the residual stream before the next block."""
        return self._laid_out().embeddings

    def run_block(self, layer: int, neurons: Any = slice(None)) -> Tensor:
        """Call it for each layer in turn. Returns the [tokens, neurons] activations on the text."""
        self._write = self._decoder.writes[layer]
        self._input, self._latest = self.hidden, self._laid_out().run(layer, self.hidden)
        self.hidden = self._latest.hidden
        return self._latest.activations[:, neurons][self._text_rows]

    def activations_with_copies(self, neurons: Any = slice(None)) -> Tensor:
        """[tokens + copies, neurons] in the block that ran last."""
        return self._without_openings(self._latest.activations[:, neurons])

    def block_outputs(self) -> Tensor:
        """[tokens, residual_size] after the block that ran last."""
        return self.hidden[self._text_rows]

    def at_hook(self, hook: Hook) -> Tensor:
        """[tokens + copies, residual_size], for a hook in the block that ran last."""
        values = hook.read(self._input, self._latest.mlp_outputs, self._latest.hidden, self._write)
        return self._without_openings(values)

    def write_divisors(self) -> Tensor:
        """[tokens, 1]: what norms divided neurons' directions by, in the block that ran last."""
        outputs, sums = self._latest.mlp_outputs, self._latest.sums
        divisors = self._write.mlp_norm.divisors(outputs) * self._write.block_norm.divisors(sums)
        return divisors[self._text_rows]

    def substitute(self, tokens: np.ndarray, token_ids: np.ndarray) -> None:
        """Before anything else, copy these tokens' positions with another token in each."""
        rows = self._text_rows[torch.tensor(tokens, device=self._decoder.device)]
        others = torch.tensor(token_ids, dtype=torch.int64, device=rows.device)
        self._rows = self._rows.with_copies(rows, others)

    def branch(self, tokens: Tensor, changes: Tensor) -> None:
        """Copy these tokens' positions, each with one change to the last MLP's output."""
        rows, write = self._text_rows[tokens], self._write
        if write.mlp_norm.module:
            outputs = self._latest.mlp_outputs[rows]
            changes = write.mlp_norm(outputs + changes) - write.mlp_norm(outputs)
        copies = write.block_norm(self._latest.sums[rows].add_(changes, alpha=write.scale))
        self.hidden = torch.cat([self.hidden, copies])
        self._rows, self._layout = self._rows.with_copies(rows), None

    def output_changes(self) -> Tensor:
        """[copies, residual_size]: how each change moved what the unembedding reads."""
        outputs = self._decoder.head.norm(self.hidden)
        return outputs[self._rows.first_copy :] - outputs[self._rows.origins]

    def _without_openings(self, values: Tensor) -> Tensor:
        copies = torch.arange(self._rows.first_copy, len(values), device=values.device)
        return values.index_select(0, torch.cat([self._text_rows, copies]))

    def _laid_out(self) -> Layout:
        self._layout = self._layout or self._decoder.lay_out(self._rows)
        return self._layout
