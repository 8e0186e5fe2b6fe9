"""A decoder's text as tokens, and its tokens as text that can be read.

Byte-level BPE and SentencePiece tokenisers are treated alike.
"""

import codecs
import itertools
import re
from collections.abc import Collection, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Encoding, Tokenizer

from topicscope.ingest.models.checkpoints import Checkpoint
from topicscope.ingest.models.loading import load_pretrained
from topicscope.warehouse.errors import TopicscopeError, first_line
from topicscope.warehouse.spelling import normalize

Passages = Sequence[Sequence[int]]
Spelling = tuple[str, list[int]]

ORDINARY_TEXT = Path(__file__).with_name("ordinary_text.txt")
# Tokenisers treat the start of a text specially, so running text is put after this word.
LEAD = "a"
# What stands between the documents that models are trained on, and between a chat's turns.
SEPARATORS = ("<|endoftext|>", "<|end_of_text|>")
CHAT_MARKER = re.compile(r"\bim_(start|end|sep)\b|_of_turn|eot_id|\|(end|user|assistant|system)\|")


class Tokens:
    """A decoder's tokeniser. Threads may share one."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint
        self.theirs = load_tokenizer(checkpoint)
        self._backend: Any = self.theirs.backend_tokenizer
        added = self._backend.get_added_tokens_decoder()
        self.special = {token for token, each in added.items() if each.special}
        encoding = self._backend.encode(LEAD)
        # What the tokeniser itself puts before every text, as LLaMA's and Gemma's do.
        self.required_start = encoding.ids[: [*encoding.special_tokens_mask, 0].index(0)]

    @cached_property
    def start(self) -> list[int]:
        """What plain text is read after: the token that opened documents in training, or nothing.

        A chat model's settings often name a marker of its template, and a retrained tokeniser
        leaves ids in config.json that now are words.
        """
        if self.required_start:
            return self.required_start
        markers = set(self.ids(self.as_chat(LEAD), has_markup=True)[1:]) if self.has_chat else ()
        named = [self.theirs.bos_token_id, self.theirs.eos_token_id]
        separators = [self._backend.token_to_id(each) for each in SEPARATORS]
        named += [*separators, self._checkpoint.anatomy.configured_start]
        for token in named:
            if token in self.special and token < self._checkpoint.token_count:
                is_marker = token in markers or CHAT_MARKER.search(self._backend.id_to_token(token))
                if token in separators or not is_marker:
                    return [token]
        return []

    @property
    def start_parameter(self) -> dict[str, list[int]]:
        """For a run's identity, in which no entry means the token that config.json names."""
        is_implied = self.start == [self._checkpoint.anatomy.configured_start or 0]
        return {} if is_implied else {"start_tokens": self.start}

    @property
    def has_chat(self) -> bool:
        return bool(self.theirs.chat_template)

    def as_chat(self, text: str) -> str:
        """A user's turn, and the opening of the answer."""
        try:
            return self.theirs.apply_chat_template(
                [{"role": "user", "content": text}], add_generation_prompt=True, tokenize=False
            )
        except Exception as error:  # A template raises whatever its author wrote.
            raise TopicscopeError(
                f"The chat template of {self._checkpoint.name} fails: {first_line(error)}"
            ) from error

    def encode(self, texts: Sequence[str], *, has_markup: bool = False) -> list[Encoding]:
        """With no start token. Only with `has_markup` is <|endoftext|> more than its letters."""
        try:
            "".join(texts).encode()
        except UnicodeEncodeError as error:
            raise TopicscopeError("The text holds bytes that are not UTF-8.") from error
        backend = self._backend if has_markup else self._literal
        encodings = backend.encode_batch(texts, add_special_tokens=False)
        highest = max((max(each.ids, default=0) for each in encodings), default=0)
        if highest >= self._checkpoint.token_count:
            raise TopicscopeError(
                f"The tokeniser of {self._checkpoint.name} gives token {highest}, "
                "which its weights lack."
            )
        return encodings

    def ids(self, text: str, *, has_markup: bool = False) -> list[int]:
        return self.encode([text], has_markup=has_markup)[0].ids

    def running(self, texts: Sequence[str]) -> list[list[int]]:
        """The tokens of texts that continue another, with no space added or dropped."""
        leads = [LEAD if text[:1].isspace() else f"{LEAD}\n" for text in texts]
        lengths = {lead: len(self.ids(lead)) for lead in set(leads)}
        whole = [lead + text for lead, text in zip(leads, texts, strict=True)]
        encodings = self._literal.encode_batch_fast(whole, add_special_tokens=False)
        found = (each.ids[lengths[lead] :] for lead, each in zip(leads, encodings, strict=True))
        return [ids if max(ids, default=0) < self._checkpoint.token_count else [] for ids in found]

    @cached_property
    def ordinary_passages(self) -> Passages:
        """A dozen English sentences on no subject in particular."""
        lines = self.running(ORDINARY_TEXT.read_text(encoding="utf-8").splitlines())
        return [ids[: self._checkpoint.anatomy.context_length - 1] for ids in lines if ids]

    @cached_property
    def texts(self) -> list[str]:
        r"""Each token's text, with its leading space. Part of a character reads as bytes: \xec."""
        return [each.decode(errors="backslashreplace") for each in self._bytes]

    def decode(self, ids: Sequence[int]) -> str:
        """The text of some tokens, as it reads in the middle of another."""
        return "".join(self.pieces(ids))

    def pieces(self, ids: Sequence[int]) -> list[str]:
        """Each token's share of their text. A character that is split goes to its last token."""
        decoder = codecs.getincrementaldecoder("utf-8")("backslashreplace")
        last = len(ids) - 1
        return [decoder.decode(self._bytes[token], at == last) for at, token in enumerate(ids)]

    @cached_property
    def used(self) -> np.ndarray:
        """The rows of the unembedding that stand for a token.

        The others pad the matrix to a round size. They are never trained, and have extreme logits.
        """
        ids = np.unique(np.fromiter(self._backend.get_vocab().values(), np.int32))
        return ids[ids < self._checkpoint.token_count]

    @cached_property
    def unwritable(self) -> list[int]:
        """Special tokens, which would end a text, and rows that stand for no token."""
        ordinary = set(self.used.tolist()) - self.special
        return [token for token in range(self._checkpoint.token_count) if token not in ordinary]

    def whole_token_spellings(self, words: Collection[str]) -> list[Spelling]:
        """The tokens that are one of the words, in any case, with or without a leading space."""
        wanted = set(words)
        return [(word, [token]) for token, word in enumerate(self._words) if word in wanted]

    def subword_spellings(self, words: Sequence[str]) -> list[Spelling]:
        """Each word's tokens in running text, unless the tokeniser cannot write the word."""
        spellings = zip(words, self.running([f" {word}" for word in words]), strict=True)
        return [(word, ids) for word, ids in spellings if _word(self.decode(ids)) == word]

    @cached_property
    def _words(self) -> list[str]:
        return list(map(_word, self.texts))

    @cached_property
    def _bytes(self) -> list[bytes]:
        from transformers.convert_slow_tokenizer import bytes_to_unicode

        byte_of = {character: byte for byte, character in bytes_to_unicode().items()}

        def as_bytes(token: int, text: str) -> bytes:
            name = self._backend.id_to_token(token) if "\ufffd" in text else ""
            if re.fullmatch("<0x..>", name):  # SentencePiece's way to spell a byte.
                return bytes.fromhex(name[3:5])
            is_byte_level = name and set(name) <= byte_of.keys()
            return bytes(byte_of[each] for each in name) if is_byte_level else text.encode()

        lead = self.ids(LEAD)
        sequences = [lead, *([*lead, token] for token in range(self._checkpoint.token_count))]
        before, *texts = self._backend.decode_batch(sequences, skip_special_tokens=False)
        return [as_bytes(token, text.removeprefix(before)) for token, text in enumerate(texts)]

    @cached_property
    def _literal(self) -> Tokenizer:
        copy = Tokenizer.from_str(self._backend.to_str())
        copy.encode_special_tokens = True
        return copy


@lru_cache(maxsize=2)
def tokens_of(checkpoint: Checkpoint) -> Tokens:
    return Tokens(checkpoint)


def load_tokenizer(checkpoint: Checkpoint) -> Any:
    """transformers' own, of a decoder or an encoder, with no padding or truncation."""
    is_saved = checkpoint.has_tokenizer or checkpoint.tokenizer_folder != checkpoint.folder
    tokenizer = load_pretrained("AutoTokenizer", checkpoint) if is_saved else None
    # Given no vocabulary, transformers makes a tokeniser that knows only its special tokens.
    if not (tokenizer and tokenizer.is_fast and len(tokenizer) > len(tokenizer.all_special_ids)):
        raise TopicscopeError(
            f"Model {checkpoint.source} has no tokeniser that maps tokens back to the text. "
            "Save one beside the weights with tokenizer.save_pretrained()."
        )
    tokenizer.backend_tokenizer.no_padding()
    tokenizer.backend_tokenizer.no_truncation()
    return tokenizer


def cut(ids: Sequence[int], length: int, shortest: int = 1) -> list[Sequence[int]]:
    """Passages of this length. The last is left out if it is short, unless it is the only one."""
    starts = range(0, max(len(ids) - shortest + 1, min(len(ids), 1)), length)
    return [ids[start : start + length] for start in starts]


def pieces_of(text: str, encoding: Encoding) -> list[str]:
    """Each token's characters in a text as it was typed. A split character goes to its first."""
    ends = itertools.accumulate((end for _, end in encoding.offsets), max, initial=0)
    return [text[start:end] for start, end in itertools.pairwise(ends)]


def _word(text: str) -> str:
    return normalize("".join(text.split()).lstrip("Ġ▁"))
