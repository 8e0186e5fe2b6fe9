"""Three ways to hand a block some passages, and copies of some of their positions.

A copy attends to the text before its origin and to itself, and nothing attends to a copy. The ways
give the same values. The quicker ones suit fewer families, so `choose_layout` tries each.
"""

import itertools
import logging
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Protocol

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from topicscope.ingest.models.anatomy import UnsupportedError
from topicscope.ingest.models.blockwise import BlockValues, Blockwise
from topicscope.ingest.models.readout import require_finite, soft_cap

log = logging.getLogger("topicscope")

# oneDNN builds and keeps a kernel for every shape that it meets, so row counts are rounded up.
ROW_STEP = 32
BATCH_ROWS = 2_048
MASKED_LENGTH = 128
# The error that a row may have, relative to its length. Rounding gives GPT-2 1e-6 and Pythia 1e-4.
TOLERANCE = 1e-3
NOISY_TOLERANCE = 2e-2  # For a model whose rounding takes every layout past the first.


@dataclass(frozen=True)
class Rows:
    """Passages end to end, and then the copies."""

    spans: list[tuple[int, int]]
    token_ids: Tensor
    positions: Tensor
    origins: Tensor  # For each copy, the row that it was made from.

    @classmethod
    def of(cls, passages: Sequence[Sequence[int]], device: torch.device) -> "Rows":
        spans = list(itertools.pairwise(itertools.accumulate(map(len, passages), initial=0)))
        token_ids = torch.tensor(list(itertools.chain(*passages)), device=device)
        positions = torch.cat([torch.arange(len(passage), device=device) for passage in passages])
        return cls(spans, token_ids, positions, positions[:0])

    @property
    def longest(self) -> int:
        return max(stop - start for start, stop in self.spans)

    @property
    def first_copy(self) -> int:
        return self.spans[-1][1]

    def with_copies(self, origins: Tensor, token_ids: Tensor | None = None) -> "Rows":
        token_ids = self.token_ids[origins] if token_ids is None else token_ids
        return replace(
            self,
            token_ids=torch.cat([self.token_ids, token_ids]),
            positions=torch.cat([self.positions, self.positions[origins]]),
            origins=torch.cat([self.origins, origins]),
        )

    def copies_in(self, start: int, stop: int) -> Tensor:
        """The numbers of the copies whose origins are among these rows."""
        return ((self.origins >= start) & (self.origins < stop)).nonzero()[:, 0]


class Layout(Protocol):
    embeddings: Tensor  # [rows, residual_size]: the first block's input.

    def run(self, layer: int, hidden: Tensor) -> BlockValues: ...


class Packed:
    """All rows as one sequence, with attention of our own. Each row is computed once."""

    def __init__(self, model: Blockwise, rows: Rows) -> None:
        self._model, self._rows = model, rows
        self._count = len(rows.token_ids)
        self._padding = -self._count % ROW_STEP
        token_ids, positions = (
            functional.pad(each, (0, self._padding))[None]
            for each in (rows.token_ids, rows.positions)
        )
        hidden, self._arguments = model.record(True, input_ids=token_ids, position_ids=positions)
        self.embeddings = hidden[0, : self._count]

    def run(self, layer: int, hidden: Tensor) -> BlockValues:
        padded = functional.pad(hidden, (0, 0, 0, self._padding))[None]
        values = self._model.run(layer, padded, self._arguments[layer], self._attend)
        return BlockValues(*(each[: self._count] for each in values))

    def _attend(
        self, query: Tensor, key: Tensor, value: Tensor, scaling: float, cap: float | None
    ) -> Tensor:
        group_size = query.shape[1] // key.shape[1]
        if group_size > 1:
            key, value = (part.repeat_interleave(group_size, dim=1) for part in (key, value))
        output = torch.zeros_like(value)
        for start, stop in self._rows.spans:
            queries, keys, values = (part[:, :, start:stop] for part in (query, key, value))
            output[:, :, start:stop] = _causal_attention(queries, keys, values, scaling, cap)
            if len(copies := self._rows.copies_in(start, stop)):
                rows, origins = self._rows.first_copy + copies, self._rows.origins[copies, None]
                queries = query[:, :, rows] * scaling
                to_self = (queries * key[:, :, rows]).sum(dim=-1, keepdim=True)
                scores = soft_cap(torch.cat([queries @ keys.mT, to_self], dim=-1), cap)
                is_hidden = torch.arange(start, stop, device=rows.device) >= origins
                scores[..., :-1].masked_fill_(is_hidden, -torch.inf)
                shares = scores.softmax(dim=-1)
                output[:, :, rows] = (
                    shares[..., :-1] @ values + shares[..., -1:] * value[:, :, rows]
                )
        return output.transpose(1, 2)


class Batched:
    """Padded batches of sequences, with the model's own attention.

    Copies follow a repeat of the text before them. With `is_masked` many share one repeat, and a
    mask keeps them apart. Without it each has its own, which suits a recurrent layer too.
    """

    def __init__(self, model: Blockwise, rows: Rows, is_masked: bool) -> None:
        self._model = model
        longest = min(MASKED_LENGTH, model.anatomy.window) if is_masked else 0
        sequences = sorted(_sequences(rows, longest), key=len, reverse=True)
        self._batches, embeddings, kept_rows = [], [], []
        while sequences:
            count = max(BATCH_ROWS // len(sequences[0]), 1)
            batch = pad_sequence(sequences[:count], batch_first=True, padding_value=-1)
            del sequences[:count]
            is_text = (batch >= 0) & (batch < rows.first_copy)
            # A row's values are taken from its own sequence, and not from a repeat of it.
            has_copies = (batch >= rows.first_copy).any(dim=1, keepdim=True)
            kept = ((batch >= 0) & ~(is_text & has_copies)).flatten().nonzero()[:, 0]
            inputs = {"input_ids": rows.token_ids[batch]}
            if is_masked:
                positions = rows.positions[batch]
                inputs |= {"position_ids": positions, "attention_mask": _mask(positions, is_text)}
            hidden, arguments = model.record(False, **inputs)
            self._batches.append((batch, kept, arguments))
            embeddings.append(hidden.flatten(0, 1)[kept])
            kept_rows.append(batch.flatten()[kept])
        self._order = torch.cat(kept_rows).argsort()
        self.embeddings = torch.cat(embeddings)[self._order]

    def run(self, layer: int, hidden: Tensor) -> BlockValues:
        parts = [
            [each[kept] for each in self._model.run(layer, hidden[batch], arguments[layer])]
            for batch, kept, arguments in self._batches
        ]
        return BlockValues(*(torch.cat(each)[self._order] for each in zip(*parts, strict=True)))


MakeLayout = Callable[[Blockwise, Rows], Layout]
LAYOUTS: dict[str, MakeLayout] = {
    "packed": Packed,
    "masked": partial(Batched, is_masked=True),
    "plain": partial(Batched, is_masked=False),
}


@torch.no_grad()
def choose_layout(model: Blockwise) -> str:
    """The quickest that agrees with the model's own forward pass. The model is left set for it."""
    length = min(6, model.anatomy.window)
    shape, seeded = (3, length), torch.Generator().manual_seed(0)
    texts = torch.randint(min(model.anatomy.token_count, 1_000), shape, generator=seeded)
    place = length // 2
    texts[2, :place] = texts[1, :place]
    texts = texts.to(model.device)
    whole = model.run_whole(texts)
    require_finite(whole)
    expected = torch.cat([whole[0], whole[1], whole[2, place, None], whole[1, 1:]])
    rows = Rows.of(texts[:2].tolist(), texts.device)
    rows = rows.with_copies(rows.positions.new_tensor([length + place]), texts[2, place, None])
    rows = rows.with_copies(length + rows.positions[1:length])

    @cache
    def error_of(name: str) -> float:
        try:
            hidden = LAYOUTS[name](model, rows).embeddings
            for layer in range(model.anatomy.layers):  # Afresh, so that only `hidden` is passed on.
                hidden = LAYOUTS[name](model, rows).run(layer, hidden).hidden
            return relative_error(hidden, expected)
        except Exception as error:  # Each family objects to such inputs in its own way.
            log.debug("The %s layout fails: %r", name, error)
            return math.inf

    for tolerance, name in itertools.product((TOLERANCE, NOISY_TOLERANCE), LAYOUTS):
        model.allow_attend(name == "packed")
        if error_of(name) <= tolerance:
            return name
    raise UnsupportedError(
        "does not give its own outputs when its blocks are run one at a time. Perhaps it attends "
        "to later tokens, or its layers share more than the residual stream."
    )


def relative_error(ours: Tensor, theirs: Tensor) -> float:
    """That of the worst row."""
    return ((ours - theirs).norm(dim=1) / theirs.norm(dim=1).clamp(min=1e-12)).max().item()


def _causal_attention(
    query: Tensor, key: Tensor, value: Tensor, scaling: float, cap: float | None
) -> Tensor:
    """torch's own, unless the scores are soft-capped."""
    if cap is None:
        return functional.scaled_dot_product_attention(
            query, key, value, is_causal=True, scale=scaling
        )
    scores = soft_cap(scaling * query @ key.mT, cap)
    scores += scores.new_full(scores.shape[-2:], -torch.inf).triu(1)
    return scores.softmax(dim=-1) @ value


def _sequences(rows: Rows, longest: int) -> Iterator[Tensor]:
    """Each passage's rows. Then its copies, in as many as `longest` rows with their text."""
    for start, stop in rows.spans:
        text = torch.arange(start, stop, device=rows.origins.device)
        yield text
        copies = rows.copies_in(start, stop)
        places, order = (rows.origins[copies] - start).sort(descending=True, stable=True)
        first = 0
        while first < len(copies):
            place = int(places[first])
            count = max(longest - place, 1)
            yield torch.cat([text[:place], rows.first_copy + copies[order[first : first + count]]])
            first += count


def _mask(positions: Tensor, is_text: Tensor) -> Tensor:
    """[sequences, 1, queries, keys], to add to scores: each sees itself, and earlier text."""
    is_seen = is_text[:, None] & (positions[:, None] < positions[:, :, None])
    is_seen |= torch.eye(positions.shape[1], dtype=torch.bool, device=positions.device)
    return torch.where(is_seen, 0, torch.finfo(torch.float32).min / 2)[:, None]
