"""From the ways that a user can give a subject to its words and texts."""

import itertools
import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from topicscope.ingest.models.tokens import Passages, cut
from topicscope.ingest.probes.probe import Probe
from topicscope.ingest.probes.settings import SubjectSettings, Words
from topicscope.ingest.probes.subjects import (
    READ_PASSAGES,
    Subject,
    subject_of_examples,
    subject_of_words,
    word_pattern,
)
from topicscope.ingest.readers.small_inputs import read_texts
from topicscope.warehouse.database import Database
from topicscope.warehouse.errors import TopicscopeError
from topicscope.warehouse.query import subjects as stored

# Only a document's start is read.
MAX_CHARACTERS = 50_000
# The end of a document is left out if it is shorter than this.
MIN_TOKENS = 8


@dataclass(frozen=True)
class Request:
    words: list[str] = field(default_factory=list)
    examples: Passages = ()  # On the subject, in a seeded order.
    others: Passages = ()  # From the corpus, on other things.

    def subject(self, probe: Probe) -> Subject:
        """For a command that takes a subject in one way only."""
        if self.words and (self.examples or self.others):
            raise TopicscopeError("Give the subject by words or by texts, not both.")
        if self.words:
            return subject_of_words(probe, self.words)
        if not self.examples:
            raise TopicscopeError(
                "Give a subject: words, --examples FILE, --corpus with --label, or --topic."
            )
        return subject_of_examples(probe, self.examples, self.others)


def read_request(
    probe: Probe, database: Database, settings: SubjectSettings, words: Words, passages: int = 0
) -> Request:
    """With enough passages to find neurons on, and `passages` more. Runs no model."""
    asked, count, seed = split_words(words), READ_PASSAGES + passages, settings.seed
    if settings.topic is not None:
        asked += stored.topic_words(database, settings.topic)
    if settings.label is not None and (settings.corpus is None or settings.examples is not None):
        raise TopicscopeError("--label takes --corpus, and stands in place of --examples.")
    texts = None if settings.examples is None else _read_examples(settings.examples, seed)
    others: list[str] = []
    if settings.corpus is not None:
        documents = stored.Documents(database, settings.corpus, seed)
        if settings.label is not None:
            texts = documents.with_label(settings.label, count)
        others = documents.others(settings.label, word_pattern(asked) if asked else None, count)
    examples = cut_passages(probe, texts or [], count, seed)
    if texts is not None and not examples:
        raise TopicscopeError("The examples hold no text. Give a few sentences, one a line.")
    return Request(asked, examples, cut_passages(probe, others, count, seed))


def split_words(words: Words) -> list[str]:
    """Distinct words and phrases, in order."""
    if isinstance(words, str):
        words = words.split("," if "," in words else None)
    if not all(isinstance(word, str) for word in words or ()):
        raise TopicscopeError(f"A subject's words must be strings, not {words!r}.")
    return list(dict.fromkeys(" ".join(word.split()) for word in words or () if word.strip()))


def cut_passages(probe: Probe, texts: Sequence[str], count: int, seed: int) -> Passages:
    """Up to `count` passages. Every text gives one before any gives a second."""
    generator, by_text = random.Random(seed), []
    for text in texts[:count]:
        pieces = cut(probe.tokens.ids(text[:MAX_CHARACTERS]), probe.passage_tokens, MIN_TOKENS)
        by_text.append(generator.sample(pieces, len(pieces)))
    rounds = itertools.chain.from_iterable(itertools.zip_longest(*by_text))
    return list(filter(None, rounds))[:count]


def _read_examples(source: Any, seed: int) -> list[str]:
    texts = read_texts(source)
    return random.Random(seed).sample(texts, len(texts))
