"""Everything that the model is shown: the text, each token alone, and words set into the text."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from topicscope.ingest.explain.text import Text
from topicscope.ingest.pools.plan import MiningPlan

BATCH_ROWS = 2_048


class Batch(NamedTuple):
    """One forward pass: passages, and copies of some of their positions with another token."""

    passages: list[list[int]]
    places: np.ndarray  # Of the copies, counted through the passages.
    token_ids: np.ndarray
    rows: np.ndarray  # Where in `Inputs` its text and then its copies belong.


@dataclass(frozen=True)
class Inputs:
    """Activations have a row for each token of the text, then of `alone`, then of `places`."""

    text: Text
    alone: np.ndarray  # Ascending token ids, each read after just the start token.
    words: np.ndarray  # The vertices of the words that are one token.
    word_tokens: np.ndarray
    places: np.ndarray  # [contexts, words]: the held-out token whose place each word takes.
    word_at: np.ndarray  # For each token of the text, its index in `words`, or -1.

    @property
    def alone_rows(self) -> slice:
        return slice(len(self.text.token_ids), len(self.text.token_ids) + len(self.alone))

    @property
    def row_count(self) -> int:
        return self.alone_rows.stop + self.places.size

    def held_out_word_means(self) -> csr_array:
        """[words, rows]: averages each word over held-out text, where it occurs or was set in."""
        occurring = self.text.training + np.flatnonzero(self.word_at[self.text.training :] >= 0)
        words = np.append(self.word_at[occurring], np.indices(self.places.shape)[1])
        rows = np.append(occurring, np.arange(self.alone_rows.stop, self.row_count))
        shares = (1 / np.bincount(words)[words]).astype(np.float32)
        return csr_array((shares, (words, rows)), (len(self.words), self.row_count))

    def batches(self) -> list[Batch]:
        starts, places = self.text.starts, self.places.ravel()
        token_ids = np.resize(self.word_tokens, len(places))
        rows_before = starts + np.searchsorted(np.sort(places), starts)
        cuts = np.flatnonzero(np.diff(rows_before[:-1] // BATCH_ROWS, prepend=-1)).tolist()
        batches = []
        for first, stop in zip(cuts, [*cuts[1:], len(starts) - 1], strict=True):
            copies = np.flatnonzero((places >= starts[first]) & (places < starts[stop]))
            rows = np.append(np.arange(starts[first], starts[stop]), self.alone_rows.stop + copies)
            passages = self.text.passages(first, stop)
            batches.append(Batch(passages, places[copies] - starts[first], token_ids[copies], rows))
        for first in range(0, len(self.alone), BATCH_ROWS):
            own, *others = self.alone[first : first + BATCH_ROWS].tolist()
            rows = self.alone_rows.start + first + np.arange(1 + len(others))
            batches.append(Batch([[own]], np.zeros(len(others), int), np.array(others, int), rows))
        return batches


def plan_inputs(text: Text, plan: MiningPlan, word_contexts: int, seed: int) -> Inputs:
    """Choose the words, and places in held-out text for each: most are too rare to occur there."""
    counts = np.bincount(text.token_ids[: text.training], minlength=plan.token_count)
    vertex_of_token = plan.token_vertices()
    # A word is read in its commonest form after a space. Lower ids are the commoner tokens.
    forms = sorted(
        np.flatnonzero(vertex_of_token >= 0),
        key=lambda token: (plan.tokens.texts[token][:1] != " ", -counts[token], token),
    )
    words, firsts = np.unique(vertex_of_token[forms], return_index=True)
    word_tokens = np.array(forms, int)[firsts]
    vertices = vertex_of_token[text.token_ids]
    word_at = np.where(vertices >= 0, np.searchsorted(words, vertices), -1)
    held_out = np.arange(text.training, len(word_at))
    slots = held_out[word_at[held_out] >= 0]
    generator = np.random.default_rng([seed, 4])
    is_enough = 10 * len(slots) >= len(held_out)
    places = generator.choice(slots if is_enough else held_out, (word_contexts, len(words)))
    return Inputs(
        text, np.union1d(text.token_ids, word_tokens), words, word_tokens, places, word_at
    )
