"""Everything that the model is shown: the text, each token alone, and words set into the text."""

import itertools
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from topicscope.ingest.explain.text import RunText
from topicscope.ingest.models.prompts import conversation_frame
from topicscope.ingest.pools.plan import MiningPlan

BATCH_ROWS = 1_024  # A block of neurons' activations then stays in the processor's cache.


class Batch(NamedTuple):
    """One forward pass: passages, and copies of some of their positions with another token."""

    opening: list[int]
    passages: list[np.ndarray]
    places: np.ndarray  # Of the copies, counted through the passages.
    token_ids: np.ndarray  # Of the copies.
    starts: np.ndarray  # The passages' bounds in the text, or the rows' among the lone tokens.

    @property
    def row_count(self) -> int:
        return sum(map(len, self.passages)) + len(self.places)


@dataclass(frozen=True)
class Inputs:
    text: RunText
    openings: tuple[list[int], list[int]]  # Of plain text, and of a conversation.
    alone: np.ndarray  # Ascending token ids, each read after just the start token.
    words: np.ndarray  # The vertices of the words that are one token.
    word_tokens: np.ndarray
    word_of_token: np.ndarray  # For each token id, its index in `words`, or -1.
    places: np.ndarray  # [contexts, words]: the held-out token whose place each word takes.

    @cached_property
    def seen(self) -> np.ndarray:
        """The distinct tokens of the training text."""
        return np.unique(self.text.training.token_ids)

    @cached_property
    def tested(self) -> np.ndarray:
        """The distinct tokens of the held-out text."""
        return np.unique(self.text.whole.token_ids[len(self.text.training.token_ids) :])

    @cached_property
    def training_batches(self) -> list[Batch]:
        return self._batches(0, self.text.first_held_out)

    @cached_property
    def lone_batches(self) -> list[Batch]:
        return lone_batches(self.alone, self.openings[0])

    @cached_property
    def held_out_batches(self) -> list[Batch]:
        return self._batches(self.text.first_held_out, len(self.text.is_conversation))

    @property
    def batches(self) -> list[Batch]:
        return [*self.training_batches, *self.lone_batches, *self.held_out_batches]

    def _batches(self, first: int, stop: int) -> list[Batch]:
        text, is_conversation, places = (
            self.text.whole,
            self.text.is_conversation,
            self.places.ravel(),
        )
        token_ids = np.resize(self.word_tokens, len(places))
        rows_before = text.starts + np.searchsorted(np.sort(places), text.starts)
        keys = np.stack([rows_before[first:stop] // BATCH_ROWS, is_conversation[first:stop]])
        cuts = first + np.flatnonzero(np.diff(keys, prepend=-1).any(axis=0))
        batches = []
        for low, high in itertools.pairwise([*cuts, stop]):
            starts, part = text.starts[low : high + 1], text.part(low, high)
            copies = np.flatnonzero((places >= starts[0]) & (places < starts[-1]))
            opening = self.openings[int(is_conversation[low])]
            passages = np.split(part.token_ids, part.starts[1:-1])
            copied = places[copies] - starts[0], token_ids[copies]
            batches.append(Batch(opening, passages, *copied, starts))
        return batches


def lone_batches(token_ids: np.ndarray, opening: list[int]) -> list[Batch]:
    """Each token after the opening alone: the first as a passage, and the others in its place."""
    batches = []
    for first in range(0, len(token_ids), BATCH_ROWS):
        own = token_ids[first : first + BATCH_ROWS]
        bounds = np.array([first, first + len(own)])
        batches.append(Batch(opening, [own[:1]], np.zeros(len(own) - 1, int), own[1:], bounds))
    return batches


def plan_inputs(text: RunText, plan: MiningPlan, word_contexts: int, seed: int) -> Inputs:
    """Choose the words, and places in held-out text for each: most are too rare to occur there."""
    token_ids, training = text.whole.token_ids, text.training.token_ids
    counts = np.bincount(training, minlength=plan.token_count)
    vertex_of_token = plan.token_vertices()
    # A word is read in its commonest form after a space. Lower ids are the commoner tokens.
    forms = sorted(
        np.flatnonzero(vertex_of_token >= 0),
        key=lambda token: (plan.tokens.texts[token][:1] != " ", -counts[token], token),
    )
    words, firsts = np.unique(vertex_of_token[forms], return_index=True)
    word_tokens = np.array(forms, int)[firsts]
    word_of_token = np.where(vertex_of_token >= 0, np.searchsorted(words, vertex_of_token), -1)
    held_out = np.arange(len(training), len(token_ids))
    slots = held_out[word_of_token[token_ids[held_out]] >= 0]
    generator = np.random.default_rng([seed, 4])
    is_enough = 10 * len(slots) >= len(held_out)
    places = generator.choice(slots if is_enough else held_out, (word_contexts, len(words)))
    head = conversation_frame(plan.tokens)[0] if text.is_conversation.any() else []
    alone = np.union1d(token_ids, word_tokens)
    return Inputs(text, (plan.tokens.start, head), alone, words, word_tokens, word_of_token, places)
