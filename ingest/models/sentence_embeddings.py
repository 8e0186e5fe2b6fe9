"""One vector a text, of length 1: that of sentence-transformers, or else the mean token state."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from scipy.sparse import csr_matrix

from topicscope.ingest.models.checkpoints import Checkpoint
from topicscope.ingest.models.devices import in_batches
from topicscope.ingest.models.linear import speed_up
from topicscope.solve.assigners import unit_rows
from topicscope.warehouse.errors import TopicscopeError, first_line

BATCH_TEXTS = 32
MAX_TOKENS = 512  # For a model that does not say what length it was trained on.
# A text is cut to this many characters for each token that fits, before it is tokenised.
CHARACTERS_PER_TOKEN = 20
BLOCK_CHARACTERS = 200_000  # Of a whole text, this much is tokenised at a time.


class SentenceEmbedder:
    def __init__(self, checkpoint: Checkpoint, device: torch.device) -> None:
        import transformers
        from sentence_transformers import SentenceTransformer
        from sentence_transformers.sentence_transformer.modules import Pooling, Transformer

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        folder = str(checkpoint.folder)
        options = {
            "local_files_only": True,
            "trust_remote_code": False,
            "model_kwargs": {"dtype": torch.float32},
        }
        try:
            if is_own := (checkpoint.folder / "modules.json").is_file():
                self.model = SentenceTransformer(folder, device=str(device), **options)
            else:
                states = Transformer.load(folder, **options)
                mean = Pooling(states.get_embedding_dimension(), "mean")
                self.model = SentenceTransformer(modules=[states, mean], device=str(device))
        except Exception as error:  # A damaged file raises whatever its parser happens to.
            raise TopicscopeError(
                f"Could not load model {checkpoint.source}: {first_line(error)}"
            ) from error
        encoder = self.model[0]
        if not (is_own or Transformer.load_config(folder).get("max_seq_length")):
            # RoBERTa and MPNet keep two of their positions for themselves.
            positions = checkpoint.config.get("max_position_embeddings", MAX_TOKENS) - 2
            encoder.max_seq_length = min(encoder.max_seq_length, positions, MAX_TOKENS)
        encoder.tokenizer.pad_token = encoder.tokenizer.pad_token or encoder.tokenizer.eos_token
        speed_up(encoder.model)

    def embed(self, texts: Sequence[str], *, whole: bool = False) -> np.ndarray:
        """[texts, dimensions]. A text that is longer than the model reads is cut short.

        With `whole`, it is read in pieces instead, whose vectors are averaged by their lengths.
        """
        if not whole:
            limit = CHARACTERS_PER_TOKEN * self.model.max_seq_length
            starts = [text[:limit] for text in texts]
            return self._encode(starts, list(map(len, self.model.tokenizer(starts)["input_ids"])))
        found = [(row, *piece) for row, text in enumerate(texts) for piece in self._pieces(text)]
        rows, pieces, lengths = zip(*found, strict=True)
        weights = csr_matrix((lengths, (rows, range(len(rows)))), dtype=np.float32)
        return unit_rows(weights @ self._encode(pieces, lengths))

    def _pieces(self, text: str) -> Iterator[tuple[str, int]]:
        """Stretches of the text that fill the model, cut between words, with their token counts."""
        tokenizer = self.model.tokenizer
        prompt = self.model.prompts.get(self.model.default_prompt_name) or ""
        room = max(self.model.max_seq_length - len(tokenizer(prompt)["input_ids"]), 1)
        # A tokeniser in Python does not say where its tokens are, but one is a character or more.
        size = BLOCK_CHARACTERS if tokenizer.is_fast else room
        for offset in range(0, len(text) or 1, size):
            block = text[offset : offset + size]
            if not tokenizer.is_fast:
                yield block, len(block) or 1
                continue
            tokens = tokenizer(block, add_special_tokens=False, return_offsets_mapping=True)
            words, spans = tokens.word_ids(), tokens["offset_mapping"]
            first = start = 0
            while len(words) - first > room:
                # A word that fills a piece alone, as text without spaces does, is cut anyway.
                word_start = words.index(words[first + room], first)
                stop = word_start if word_start > first else first + room
                yield block[start : spans[stop - 1][1]], stop - first
                first, start = stop, spans[stop - 1][1]
            yield block[start:], max(len(words) - first, 1)

    def _encode(self, texts: Sequence[str], lengths: Sequence[int]) -> np.ndarray:
        # The library sorts by characters, which for short texts leaves 40% more to pad and compute.
        order = np.argsort(np.negative(lengths))

        def encode(rows: slice) -> np.ndarray:
            batch = [texts[row] for row in order[rows]]
            return self.model.encode(batch, normalize_embeddings=True, show_progress_bar=False)

        return np.concatenate(list(in_batches(encode, len(texts), BATCH_TEXTS)))[np.argsort(order)]
