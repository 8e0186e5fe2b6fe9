"""The text that a decoder reads: a seeded sample of documents, cut into passages."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from topicscope.ingest.corpora.sampling import Sample, sample_documents
from topicscope.ingest.models.tokens import Tokens, pieces_of
from topicscope.ingest.readers.sentences import word_spans
from topicscope.warehouse.database import Database
from topicscope.warehouse.errors import TopicscopeError
from topicscope.warehouse.spelling import normalize
from topicscope.warehouse.tables.corpora import Corpus, read_documents

TOKENS_BEFORE = 24
TOKENS_AFTER = 10

# Only a document's start is tokenised: this many characters for each token wanted.
CHARACTERS_PER_TOKEN = 16


@dataclass(frozen=True)
class Passages:
    """The text as token ids, numbered from 0 through all passages."""

    token_ids: np.ndarray
    starts: np.ndarray  # Each passage's first token, and then the number of tokens.
    document_ids: list[str]  # by passage
    pieces: list[str]  # by token: its characters in the document
    word_tokens: dict[str, list[int]]  # The tokens at which each word starts.

    def context(self, token: int) -> dict[str, str]:
        passage = int(np.searchsorted(self.starts, token, side="right")) - 1
        while not self.pieces[token] and token > self.starts[passage]:  # Within a character.
            token -= 1
        first = max(token - TOKENS_BEFORE, self.starts[passage])
        stop = min(token + 1 + TOKENS_AFTER, self.starts[passage + 1])
        return {
            "document_id": self.document_ids[passage],
            "text_before": "".join(self.pieces[first:token]),
            "token": self.pieces[token],
            "text_after": "".join(self.pieces[token + 1 : stop]),
        }

    def starts_of(self, words: Iterable[str]) -> np.ndarray:
        return np.array([t for word in words for t in self.word_tokens.get(word, ())], np.int64)


def read_passages(
    database: Database, corpus: Corpus, tokens: Tokens, budget: int, length: int, seed: int
) -> Passages:
    sample, characters = _sample(database, corpus, tokens, budget, length, seed)
    if not len(sample):
        raise TopicscopeError(f"The tokeniser finds no token in corpus {corpus.name!r}.")
    documents = read_documents(database, corpus, ["document_id", "text"], sample.positions.tolist())
    token_ids: list[int] = []
    starts: list[int] = []
    document_ids: list[str] = []
    pieces: list[str] = []
    word_tokens = defaultdict(list)
    for document, count in zip(documents.to_pylist(), sample.tokens.tolist(), strict=True):
        text, first = document["text"][:characters], len(token_ids)
        [encoding] = tokens.encode([text])
        offsets = encoding.offsets[:count]
        token_ids += encoding.ids[:count]
        pieces += pieces_of(text, encoding)[:count]
        starts += range(first, first + count, length)
        document_ids += [document["document_id"]] * (len(starts) - len(document_ids))
        words = word_spans(text, pretokenized=corpus.parameters["pretokenized"])
        places = np.searchsorted([end for _, end in offsets], [at for at, _ in words], "right")
        for (start, stop), token in zip(words, places[places < count].tolist(), strict=False):
            word_tokens[normalize(text[start:stop], corpus.language)].append(first + token)
    bounds = np.array([*starts, len(token_ids)])
    return Passages(np.array(token_ids), bounds, document_ids, pieces, dict(word_tokens))


def _sample(
    database: Database, corpus: Corpus, tokens: Tokens, budget: int, length: int, seed: int
) -> tuple[Sample, int]:
    """(the sample, the characters tokenised). Many documents show more than a few long ones do,
    so each gives one passage, or more only if the budget cannot be spent otherwise.
    """
    while True:
        characters = length * CHARACTERS_PER_TOKEN

        def count(texts: list[str], characters: int = characters) -> list[int]:
            return list(map(len, tokens.encode([text[:characters] for text in texts])))

        sample = sample_documents(
            database, corpus, count, token_budget=budget, seed=seed, max_tokens=length
        )
        if sample.total_tokens == budget or sample.tokens.max(initial=0) < length:
            return sample, characters
        length *= 4
