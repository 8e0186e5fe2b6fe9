"""Concepts, and where they hold. A concept is true or false at a position, by the tokens so far."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

# Like `map`. That of a pool of threads shares the work out.
Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]

NO_LIMIT = 2**31 - 1
CHUNK_TOKENS = 2_048  # Concepts are evaluated densely, on about this many positions at a time.


class Concept(NamedTuple):
    """Its kind, a key of `RULES`, says what the other fields mean."""

    kind: str
    name: str
    token_ids: Sequence[int] | np.ndarray = ()
    parts: Sequence[int] = ()  # The numbers of the concepts that it is made of.
    low: int = 0
    high: int = 0


class Text(NamedTuple):
    """Passages as one sequence. No concept looks back past the start of its passage."""

    token_ids: np.ndarray
    starts: np.ndarray  # Each passage's first token, and then the number of tokens.

    @classmethod
    def of(cls, passages: Sequence[Sequence[int] | np.ndarray]) -> "Text":
        token_ids = np.array([token for passage in passages for token in passage], np.int32)
        return cls(token_ids, np.cumsum([0, *map(len, passages)]))

    @property
    def passage_numbers(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    @property
    def positions(self) -> np.ndarray:
        return np.arange(len(self.token_ids)) - self.starts[self.passage_numbers]

    def part(self, first: int, stop: int) -> "Text":
        """The passages from `first` up to `stop`."""
        starts = self.starts[first : stop + 1]
        return Text(self.token_ids[starts[0] : starts[-1]], starts - starts[0])

    def back(self, distance: int) -> np.ndarray:
        """The token this far before each position, or -1."""
        return np.where(self.positions >= distance, np.roll(self.token_ids, distance), -1)


@dataclass(frozen=True)
class Holding:
    """The concepts that hold at each position: concepts[offsets[i]:offsets[i + 1]], ascending."""

    concepts: np.ndarray  # uint16, since there are about a hundred for every token of a text.
    offsets: np.ndarray
    needs_context: np.ndarray  # For each concept. The others hold by a position's token alone.

    @property
    def count(self) -> int:
        """Of the concepts in the dictionary."""
        return len(self.needs_context)

    def at(self, positions: np.ndarray) -> csr_array:
        """[positions, concepts], 1 where a concept holds."""
        sizes = self.offsets[positions + 1] - self.offsets[positions]
        offsets = np.append(0, sizes.cumsum())
        places = np.repeat(self.offsets[positions] - offsets[:-1], sizes) + np.arange(offsets[-1])
        parts = np.ones(len(places), np.float32), self.concepts[places], offsets
        return csr_array(parts, (len(positions), self.count))


class Dictionary:
    """Concepts, numbered in their order. The parts of one are of kinds earlier in `RULES`."""

    def __init__(self, concepts: Sequence[Concept]) -> None:
        self.concepts = concepts
        kinds = np.array([concept.kind for concept in concepts])
        self._needs_context = np.array([RULES[kind] is not _is_member for kind in kinds], bool)
        numbers = {kind: np.flatnonzero(kinds == kind) for kind in RULES}
        self._groups = {
            kind: _Group.of(own, [concepts[number] for number in own.tolist()])
            for kind, own in numbers.items()
            if len(own)
        }

    def __len__(self) -> int:
        return len(self.concepts)

    def holding(self, text: Text, mapping: Map = map) -> Holding:
        cuts = np.flatnonzero(np.diff(text.starts[:-1] // CHUNK_TOKENS, prepend=-1)).tolist()
        chunks = itertools.starmap(text.part, itertools.pairwise([*cuts, len(text.starts) - 1]))
        nothing = np.empty(0, np.uint16), np.zeros(1, int)
        found, sizes = map(np.concatenate, zip(nothing, *mapping(self._in, chunks), strict=True))
        return Holding(found, sizes.cumsum(), self._needs_context)

    def _in(self, chunk: Text) -> tuple[np.ndarray, np.ndarray]:
        """(the concepts that hold, position after position; how many at each)."""
        holds = np.zeros((len(self), len(chunk.token_ids)), bool)
        for kind, group in self._groups.items():
            holds[group.numbers] = RULES[kind](group, chunk, holds)
        concepts, places = np.divmod(np.flatnonzero(holds), holds.shape[1])
        order = np.argsort(places.astype(np.min_scalar_type(holds.shape[1])), kind="stable")
        return concepts[order].astype(np.uint16), np.bincount(places, minlength=holds.shape[1])


class _Group(NamedTuple):
    """The concepts of one kind, as arrays with a row for each."""

    numbers: np.ndarray
    tokens: Text  # A passage for each concept.
    parts: np.ndarray  # [concepts, 2], with -1 for none.
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, numbers: np.ndarray, concepts: Sequence[Concept]) -> "_Group":
        return cls(
            numbers,
            Text.of([concept.token_ids for concept in concepts]),
            np.array([[*concept.parts, -1, -1][:2] for concept in concepts]),
            np.array([[concept.low] for concept in concepts]),
            np.array([[concept.high] for concept in concepts]),
        )


def _is_member(group: _Group, text: Text, holds: np.ndarray) -> np.ndarray:
    """The token is one of `token_ids`."""
    distinct, places = np.unique(text.token_ids, return_inverse=True)
    occurs = np.isin(group.tokens.token_ids, distinct)
    members = np.zeros((len(group.numbers), len(distinct)), bool)
    tokens = np.searchsorted(distinct, group.tokens.token_ids[occurs])
    members[group.tokens.passage_numbers[occurs], tokens] = True
    return members.take(places, axis=1)


def _ends_phrase(group: _Group, text: Text, holds: np.ndarray) -> np.ndarray:
    """The text so far ends with `token_ids`."""
    lengths, ends = np.diff(group.tokens.starts), group.tokens.starts[1:] - 1
    found = np.ones((len(lengths), len(text.token_ids)), bool)
    for distance in range(lengths.max()):
        reach = lengths > distance
        found[reach] &= group.tokens.token_ids[ends[reach] - distance, None] == text.back(distance)
    return found


def _is_at_position(group: _Group, text: Text, holds: np.ndarray) -> np.ndarray:
    """From `low` to `high` tokens have passed since the start, or since the part last held."""
    places = np.arange(len(text.token_ids))
    restarts = np.roll(holds[group.parts[:, 0]], 1, axis=1) & (group.parts[:, :1] >= 0)
    passed = places - np.maximum.accumulate(places * (restarts | (text.positions == 0)), axis=1)
    return (group.low <= passed) & (passed <= group.high)


def _is_repeated(group: _Group, text: Text, holds: np.ndarray) -> np.ndarray:
    """The last `low` tokens also ended at one of the `high` positions before."""
    found = np.zeros((len(group.numbers), len(text.token_ids)), bool)
    for row, length, reach in zip(found, group.low[:, 0], group.high[:, 0], strict=True):
        keys = np.stack([text.passage_numbers, *map(text.back, range(length))])
        order = np.lexsort(keys)
        is_same = (np.diff(keys[:, order]) == 0).all(axis=0)
        row[order[1:]] = is_same & (np.diff(order) <= reach)
    return found


def _is_enclosed(group: _Group, text: Text, holds: np.ndarray) -> np.ndarray:
    """From a token of the first part up to one of the second. A token of both opens or closes."""
    found = np.zeros((len(group.numbers), len(text.token_ids)), bool)
    ends = text.starts[text.passage_numbers + 1]
    for row, (opens, closes) in zip(found, holds[group.parts], strict=True):
        for place in np.flatnonzero(opens | closes):
            row[place : ends[place]] = opens[place] and not (closes[place] and row[place])
    return found


def _follows(group: _Group, text: Text, holds: np.ndarray) -> np.ndarray:
    """The part held at `low` or more of the `high` positions before."""
    parts, rows = np.unique(group.parts[:, 0], return_inverse=True)
    places = np.arange(len(text.token_ids))
    before = np.cumsum(holds[parts], axis=1, dtype=np.int32) - holds[parts]
    found = np.zeros((len(rows), len(places)), bool)
    for reach in np.unique(group.high):
        own = group.high[:, 0] == reach
        counts = before[rows[own]]
        counts -= counts.take(places - np.minimum(text.positions, reach), axis=1)
        found[own] = counts >= group.low[own]
    return found


def _both_hold(group: _Group, text: Text, holds: np.ndarray) -> np.ndarray:
    """Both parts hold."""
    return holds[group.parts[:, 0]] & holds[group.parts[:, 1]]


# Each takes the [concepts, positions] truths of the kinds before it, and gives its own rows.
RULES: dict[str, Callable[[_Group, Text, np.ndarray], np.ndarray]] = {
    "token": _is_member,
    "class": _is_member,
    "phrase": _ends_phrase,
    "position": _is_at_position,
    "repetition": _is_repeated,
    "enclosure": _is_enclosed,
    "after": _follows,
    "context": _follows,
    "pair": _both_hold,
}
