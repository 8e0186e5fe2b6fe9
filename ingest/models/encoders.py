"""BERT and its kin: telling them from other models, and turning text into their input."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from topicscope.ingest.models.checkpoints import Checkpoint, Config, Shape, open_checkpoint
from topicscope.ingest.models.loading import load_pretrained, with_adapter
from topicscope.ingest.models.tokens import load_tokenizer
from topicscope.warehouse.errors import TopicscopeError

PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16}
# The paper's limit. Attention takes memory by the square of it, so longer contexts go unused.
MAX_LENGTH = 512


def open_encoder(name: str | os.PathLike[str]) -> Checkpoint:
    return open_checkpoint(name, _require_encoder)


def _require_encoder(source: str, config: Config) -> None:
    from transformers.models.auto.modeling_auto import MODEL_FOR_MASKED_LM_MAPPING_NAMES

    has_decoder = config.get("is_decoder") or config.get("is_encoder_decoder")
    is_masked = config["model_type"] in MODEL_FOR_MASKED_LM_MAPPING_NAMES
    if has_decoder or not is_masked or not Shape(config).layers:  # Perceiver has no plain layers.
        raise TopicscopeError(
            f"Model {source} ({config['model_type']}) is not a text encoder. Give one such as "
            "BERT, DistilBERT or RoBERTa; a decoder goes to `mine` or `zstm`."
        )


def load_whole(auto_class: str, checkpoint: Checkpoint, **options: Any) -> Any:
    """The model, unless transformers had to fill a part of the encoder itself with noise."""
    model, loading = load_pretrained(auto_class, checkpoint, output_loading_info=True, **options)
    prefix = "" if model.base_model is model else f"{model.base_model_prefix}."
    made_up = [*loading["missing_keys"], *(name for name, *_ in loading["mismatched_keys"])]
    missing = sorted(name for name in made_up if name.startswith(prefix) and "pooler" not in name)
    if missing:
        raise TopicscopeError(
            f"Model {checkpoint.source} lacks {len(missing)} of the weights that its config.json "
            f"calls for, such as {missing[0]}."
        )
    return with_adapter(model, checkpoint)


@dataclass(frozen=True)
class EncoderTokenizer:
    """An encoder's tokeniser, with what it puts around a sequence. Threads may share one."""

    backend: Any  # tokenizers.Tokenizer
    prefix: list[int]
    suffix: list[int]
    pad_id: int
    max_length: int  # Of a sequence with its prefix and suffix.

    @property
    def max_pieces(self) -> int:
        return self.max_length - len(self.prefix) - len(self.suffix)

    def encode(self, texts: Sequence[str]) -> list[Any]:
        """Each text's `tokenizers.Encoding`, of any length and without special tokens."""
        return self.backend.encode_batch(texts, add_special_tokens=False)

    def count(self, texts: Sequence[str]) -> list[int]:
        return list(map(len, self.backend.encode_batch_fast(texts, add_special_tokens=False)))

    def inputs(
        self, sequences: Sequence[Sequence[int]], device: torch.device
    ) -> dict[str, torch.Tensor]:
        """A batch for the model: each sequence between its special tokens, padded on the right."""
        framed = [[*self.prefix, *pieces, *self.suffix] for pieces in sequences]
        lengths = np.array(list(map(len, framed)))
        mask = np.arange(lengths.max()) < lengths[:, None]
        ids = np.full(mask.shape, self.pad_id)
        ids[mask] = np.concatenate(framed)
        return {
            "input_ids": torch.tensor(ids, dtype=torch.long, device=device),
            "attention_mask": torch.tensor(mask, dtype=torch.long, device=device),
        }


def load_encoder_tokenizer(checkpoint: Checkpoint) -> EncoderTokenizer:
    tokenizer = load_tokenizer(checkpoint)
    backend = tokenizer.backend_tokenizer
    backend.encode_special_tokens = True  # A document that spells out [SEP] means the letters.
    example = backend.encode("a")
    own = np.flatnonzero(np.array(example.special_tokens_mask) == 0)
    return EncoderTokenizer(
        backend,
        prefix=example.ids[: own[0]],
        suffix=example.ids[own[-1] + 1 :],
        pad_id=tokenizer.pad_token_id or 0,
        max_length=min(MAX_LENGTH, tokenizer.model_max_length, _positions(checkpoint)),
    )


def _positions(checkpoint: Checkpoint) -> int:
    """How many positions the model embeds. RoBERTa's kind count them from after the padding id."""
    from transformers import AutoModel

    config = load_pretrained("AutoConfig", checkpoint)
    with torch.device("meta"):
        modules = AutoModel.from_config(config, trust_remote_code=False).named_modules()
    for name, module in modules:
        if name.endswith("position_embeddings") and isinstance(module, torch.nn.Embedding):
            return module.num_embeddings - (
                0 if module.padding_idx is None else module.padding_idx + 1
            )
    return getattr(config, "max_position_embeddings", MAX_LENGTH)
