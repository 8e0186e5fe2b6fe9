"""A subject as a model meets it: text to fire on, and tokens to write."""

import itertools
import logging
import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import regex
import torch
from torch import Tensor

from topicscope.ingest.models.tokens import Passages
from topicscope.ingest.probes import related_words as vocabulary
from topicscope.ingest.probes.probe import Baseline, Probe, ordinary_baseline
from topicscope.solve.relatedness import distinctive_weights
from topicscope.warehouse.errors import TopicscopeError
from topicscope.warehouse.spelling import normalize

log = logging.getLogger("topicscope")

SUBJECT_WORDS = 20  # Neurons fire on these.
WRITTEN_WORDS = 100  # They write these.
COMMON_WORDS = 10_000
READ_PASSAGES = 16  # Of a subject's examples, and of the text that they are set against.

# Words are read in strings, joined by these, since many neurons fire just before a word is due.
JOINTS = (" of the", " and", " in the", ", the", " is a", " with", ". The", " to", ",")
STRING_TOKENS = 32
SUBJECT_STRINGS = 6
COMMON_STRINGS = 8


@dataclass(frozen=True)
class Subject:
    asked: list[str]  # The words and phrases that it was given by. Empty for examples.
    words: list[str]  # Those that stand for it, best first.
    passages: Passages
    baseline: Baseline  # On like text about other things.
    token_weights: Tensor  # [vocabulary]: its tokens sum to 1, and common words to -1.

    @property
    def note(self) -> str:
        lead = "The subject's words" if self.asked else "The examples' most distinctive tokens"
        return f"{lead}: {', '.join(self.words)}."


def subject_of_words(probe: Probe, asked: Sequence[str]) -> Subject:
    """Each of `asked` is a word or a phrase. Words that the built-in corpus knows are widened."""
    probe.tokens.encode(asked)  # For its message on bytes that are no text.
    spelled = {each: _spell(probe, each, is_typed=True) for each in asked}
    for each, tokens in spelled.items():
        if not tokens:
            raise TopicscopeError(
                f"The tokeniser of {probe.checkpoint.name} cannot write {each!r}."
            )
    weights = _widened(probe, asked)
    related = [word for word in weights if word not in map(normalize, asked)]
    heaviest = max(weights.values(), default=1.0)
    weights |= {each: weights.get(normalize(each), heaviest) for each in asked}
    spelled |= {word: tokens for word in related if (tokens := _spell(probe, word))}
    words = list(spelled)[: max(SUBJECT_WORDS, len(asked))]
    read = [spelled[word] for word in [*words, *asked, *asked]]
    return Subject(
        list(asked),
        words,
        _strings(probe, read, SUBJECT_STRINGS),
        probe.once(_common_baseline),
        _against_common(probe, [ids[0] for ids in spelled.values()], [weights[w] for w in spelled]),
    )


def subject_of_examples(probe: Probe, examples: Passages, others: Passages = ()) -> Subject:
    """What sets the examples apart from `others`, or else from ordinary text."""
    examples, others = examples[:READ_PASSAGES], others[:READ_PASSAGES]
    expected = probe.decoder.predictions(others or probe.ordinary_passages).exp_().mean(dim=0)
    counts = np.bincount(np.concatenate(examples), minlength=len(expected))
    tokens, weights = distinctive_weights(counts, expected.numpy(), WRITTEN_WORDS)
    words = dict.fromkeys(probe.tokens.texts[token].strip() for token in tokens)
    return Subject(
        [],
        [word for word in words if word][:SUBJECT_WORDS],
        examples,
        probe.baseline(others) if others else probe.once(ordinary_baseline),
        _against_common(probe, tokens.tolist(), weights.tolist()),
    )


def word_pattern(words: Sequence[str]) -> str:
    """A regular expression, for DuckDB and `regex` alike, that captures any of these words."""
    return rf"(?i)(?:^|\P{{Latin}})({'|'.join(map(re.escape, words))})(?:\P{{Latin}}|$)"


def count_words(words: Sequence[str], text: str) -> int:
    """How many of these words the text holds."""
    found = regex.findall(word_pattern(words), text, overlapped=True)
    return len(set(map(normalize, found)))


def _widened(probe: Probe, asked: Sequence[str]) -> dict[str, float]:
    known = []
    for each in asked:
        parts = list(filter(vocabulary.is_known, regex.findall(r"[\p{L}\p{M}]+", normalize(each))))
        known += parts
        if not parts:
            is_word = len(_spell(probe, each)) == 1  # The model knows it, so it is no misspelling.
            close = [] if is_word else vocabulary.similar_spellings(normalize(each))
            log.warning(
                "No related words were found for %r: the built-in corpus lacks it.%s",
                each,
                f" Did you mean {' or '.join(close)}?" if close else "",
            )
    return vocabulary.related_words(known, WRITTEN_WORDS) if known else {}


def _spell(probe: Probe, word: str, is_typed: bool = False) -> list[int]:
    """A word's tokens in running text, or none if the tokeniser cannot write it.

    The corpus is in lower case, so the case that takes the fewest tokens is used. A tie goes to
    what the user typed, or else to the lower token id, which is the commoner in BPE.
    """
    cases = [word] if word != word.lower() else [word, word.title(), word.upper()]
    spellings = [
        tokens
        for tokens in probe.tokens.running([f" {case}" for case in cases])
        if tokens and normalize(probe.tokens.decode(tokens).strip()) == normalize(word)
    ]
    return min(spellings, key=lambda ids: (len(ids), 0 if is_typed else ids[0]), default=[])


def _strings(probe: Probe, words: Sequence[list[int]], count: int) -> Passages:
    """Passages of these words in shuffled order, with a joint after each."""
    generator = random.Random(0)
    joints = probe.tokens.running(JOINTS)

    def endless() -> Iterator[list[int]]:
        while True:
            for word in generator.sample(words, len(words)):
                yield word + generator.choice(joints)

    length, stream = min(STRING_TOKENS, probe.longest), endless()
    return [
        list(itertools.islice(itertools.chain.from_iterable(stream), length)) for _ in range(count)
    ]


def _common_baseline(probe: Probe) -> Baseline:
    """On strings of common words, drawn at random."""
    words = random.Random(0).sample(vocabulary.commonest_words(COMMON_WORDS), 300)
    spelled = [tokens for word in words if (tokens := _spell(probe, word))]
    if not spelled:  # The tokeniser writes no English.
        return probe.once(ordinary_baseline)
    return probe.baseline(_strings(probe, spelled, COMMON_STRINGS))


def _common_shares(probe: Probe) -> Tensor:
    """[vocabulary]: the share of common words that start with each token."""
    texts = [f" {word}" for word in vocabulary.commonest_words(COMMON_WORDS)]
    firsts = [ids[0] for ids in probe.tokens.running(texts) if ids]
    return _shares(probe, firsts, [1.0] * len(firsts))


def _against_common(probe: Probe, tokens: list[int], weights: list[float]) -> Tensor:
    return _shares(probe, tokens, weights) - probe.once(_common_shares)


def _shares(probe: Probe, tokens: list[int], weights: list[float]) -> Tensor:
    size = probe.checkpoint.token_count
    sums = torch.tensor(np.bincount(tokens, weights, minlength=size)[:size], dtype=torch.float32)
    return sums / sums.sum()
