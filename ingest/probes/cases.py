"""A question about a next word: a prompt, the word, and perhaps a rival word and a twin prompt."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from topicscope.ingest.models.decoder import Decoder
from topicscope.ingest.models.prompts import Prompt, conversation_frame, read_prompt, spellings_of
from topicscope.ingest.probes.probe import Probe
from topicscope.ingest.probes.settings import MAX_PAIRS
from topicscope.ingest.readers.small_inputs import read_columns
from topicscope.warehouse.errors import TopicscopeError

Word = list[int]


class Outcome(NamedTuple):
    """Of each copy of a prompt that was run."""

    words: Tensor  # [copies, words]: the log-probability of all of each word's tokens.
    next_token: Tensor  # [copies, vocabulary] log-probabilities.

    @property
    def measure(self) -> Tensor:
        """[copies]: the word's log-probability, less any rival's: a difference of logits."""
        return self.words[:, 0] - self.words[:, 1:].sum(dim=1)


@dataclass(frozen=True)
class Case:
    prompt: Prompt
    words: list[Word]  # The word, and any rival.
    twin: Prompt | None
    # For each of the prompt's tokens that is patched, the twin's token that it is patched from.
    # Without a twin the values mean nothing.
    partners: dict[int, int]

    @property
    def has_rival(self) -> bool:
        return len(self.words) > 1


@dataclass(frozen=True)
class Question:
    """A case as it was typed: all that can be checked before the model loads."""

    prompt: Prompt
    spellings: list[list[Word]]  # Of the word, with none for the predicted one, and of any rival.
    twin: Prompt | None
    partners: dict[int, int]

    @torch.no_grad()
    def settle(self, decoder: Decoder) -> Case:
        """Spell each word as the model would, after the prompt."""
        every = [word for forms in self.spellings for word in forms] or [[0]]
        outcome = run_prompt(decoder, self.prompt, every)
        scores = dict(zip(map(tuple, every), outcome.words[0].tolist(), strict=True))
        predicted = [int(outcome.next_token.argmax())]
        words = [
            max(forms, key=lambda word: scores[tuple(word)], default=predicted)
            for forms in self.spellings
        ]
        if words[1:] == words[:1]:
            raise TopicscopeError(
                f"The next word and its rival are both {decoder.tokens.decode(words[0])!r}. "
                "Name two words."
            )
        return Case(self.prompt, words, self.twin, self.partners)


def read_question(
    probe: Probe,
    chat: bool | None,
    text: str,
    next: str | None,
    against: str | None,
    versus: str | None,
) -> Question:
    checkpoint, remedy = probe.checkpoint, "Trace its end alone."
    prompt = read_prompt(checkpoint, text, chat, remedy)
    twin = None if against is None else read_prompt(checkpoint, against, prompt.is_chat, remedy)
    spellings = [[] if next is None else spellings_of(checkpoint, next)]
    spellings += [] if versus is None else [spellings_of(checkpoint, versus)]
    used = max(len(each.opening + each.ids) for each in (prompt, twin or prompt))
    for typed, forms in zip((next, versus), spellings, strict=False):
        if used + max(map(len, forms), default=1) - 1 > checkpoint.anatomy.context_length:
            raise TopicscopeError(f"The context of {checkpoint.name} has no room for {typed!r}.")
    if twin:
        return Question(prompt, spellings, twin, align(prompt.ids, twin.ids))
    # What a chat template says before the user's words is the same for any text.
    head = conversation_frame(probe.tokens)[0][len(prompt.opening) :] if prompt.is_chat else []
    places = range(_shared(head, prompt.ids), len(prompt.ids))
    return Question(prompt, spellings, None, dict.fromkeys(places, 0))


def read_pairs(probe: Probe, chat: bool | None, source: Any) -> list[Question]:
    """A mean needs one measure, so every row has a twin or none has, and so for rivals."""
    rows = read_columns(source, ["text", "next"], ["against", "versus"])
    if len(rows) > MAX_PAIRS:
        raise TopicscopeError(f"The table has {len(rows):,} prompts. The limit is {MAX_PAIRS:,}.")
    questions = []
    for number, row in enumerate(rows, 1):
        try:
            for name in ("against", "versus"):
                if (row[name] is None) != (rows[0][name] is None):
                    raise TopicscopeError(f"Fill the column {name} in every row, or in none.")
            text = str(row.pop("text"))
            questions.append(read_question(probe, chat, text, **row))
        except TopicscopeError as error:
            raise TopicscopeError(f"Row {number:,} of the table: {error}") from error
    return questions


def align(text: Sequence[int], twin: Sequence[int]) -> dict[int, int]:
    """Pair the tokens after a shared start, where nothing differs yet, from the end backward.

    So the last tokens of the words that differ meet, and a longer word's first have no partner.
    """
    start, shift = _shared(text, twin), len(twin) - len(text)
    if shift and not start and text[-1] != twin[-1]:
        raise TopicscopeError(
            f"The text has {len(text)} tokens and its twin has {len(twin)}, and they share neither "
            "their start nor their end, so their positions cannot be matched. Change only the "
            "words that you ask about."
        )
    if shift:  # Where one is the start of the other, their last tokens still differ in effect.
        start = min(start, len(text) - 1, len(twin) - 1)
    return {at: at + shift for at in range(start, len(text)) if at + shift >= start}


def run_prompt(decoder: Decoder, prompt: Prompt, words: list[Word], copies: int = 1) -> Outcome:
    """Each copy is as many passages in a row as it takes to read all the words' first tokens."""
    starts = sorted({tuple(word[:-1]) for word in words})
    endings = [a for a in starts if not any(a != b and b[: len(a)] == a for b in starts)]
    token_ids, _ = decoder.padded([[*prompt.ids, *each] for each in endings], prompt.opening)
    outputs = decoder.outputs(token_ids.repeat(copies, 1))[:, span_of(prompt).stop - 1 :]
    scores = decoder.head.logits(outputs).log_softmax(dim=-1).unflatten(0, (copies, -1))
    totals = []
    for word in words:
        row = [list(each[: len(word) - 1]) for each in endings].index(word[:-1])
        totals.append(scores[:, row, range(len(word)), word].sum(dim=1))
    return Outcome(torch.stack(totals, dim=1).cpu(), scores[:, 0, 0].detach().cpu())


def span_of(prompt: Prompt) -> slice:
    """The positions of its tokens, in the passage that the model reads."""
    return slice(len(prompt.opening), len(prompt.opening) + len(prompt.ids))


def _shared(first: Sequence[int], second: Sequence[int]) -> int:
    """The length of their common start."""
    differing = (at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differing, min(len(first), len(second)))
