"""An encoder's attention, averaged over heads and word pieces."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from topicscope.ingest.attention.passages import NO_WORD, Passage
from topicscope.ingest.models.checkpoints import Checkpoint
from topicscope.ingest.models.encoders import (
    PRECISIONS,
    EncoderTokenizer,
    load_encoder_tokenizer,
    load_whole,
)
from topicscope.ingest.models.linear import speed_up
from topicscope.warehouse.errors import TopicscopeError


@dataclass(frozen=True)
class Encoder:
    """A loaded model. Threads may share one."""

    name: str
    model: Any
    tokenizer: EncoderTokenizer
    device: torch.device

    @property
    def layers(self) -> int:
        return self.model.config.num_hidden_layers

    @torch.inference_mode()
    def attention(
        self, passages: Sequence[Passage], layers: Sequence[int]
    ) -> tuple[list[Tensor], Tensor]:
        """(each layer's mean over heads [passage, from, to], the token mask [passage, token])."""
        inputs = self.tokenizer.inputs([passage.ids for passage in passages], self.device)
        by_head = getattr(self.model(**inputs, output_attentions=True), "attentions", None)
        mask = inputs["attention_mask"].bool()
        square = (mask.shape[1], mask.shape[1])
        if not by_head or any(weights.shape[2:] != square for weights in by_head):
            raise TopicscopeError(
                f"Model {self.name} does not give the attention between every two tokens. "
                "Use an encoder that does, such as BERT, DistilBERT or RoBERTa."
            )
        means = [by_head[layer].mean(1, dtype=torch.float32) for layer in layers]
        if not means[-1].isfinite().all():
            raise TopicscopeError(f"The weights of model {self.name} give attention that is NaN.")
        return means, mask

    def pooling(self, passages: Sequence[Passage], width: int) -> tuple[np.ndarray, Tensor]:
        """(each passage's distinct words [passage, word], their weights [passage, word, token]).

        The weights average a word's pieces and add up its occurrences. Words are in ascending
        order, and NO_WORD fills the rest of a row.
        """
        distinct = [np.unique(passage.words[passage.words != NO_WORD]) for passage in passages]
        words = np.full((len(passages), max(map(len, distinct))), NO_WORD)
        weights = np.zeros((*words.shape, width), np.float32)
        for row, (passage, own) in enumerate(zip(passages, distinct, strict=True)):
            pieces = np.flatnonzero(passage.words != NO_WORD)
            slots = np.searchsorted(own, passage.words[pieces])
            words[row, : len(own)] = own
            weights[row, slots, pieces + len(self.tokenizer.prefix)] = passage.shares[pieces]
        return words, torch.from_numpy(weights).to(self.device)


def load_encoder(
    checkpoint: Checkpoint, device: torch.device, precision: str = "float32"
) -> Encoder:
    # Under the default implementation transformers returns no attention, and no error.
    model = load_whole(
        "AutoModel", checkpoint, attn_implementation="eager", dtype=PRECISIONS[precision]
    )
    model.to(device).eval().requires_grad_(False)
    speed_up(model)
    return Encoder(checkpoint.name, model, load_encoder_tokenizer(checkpoint), device)
