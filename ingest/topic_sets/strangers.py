"""Which new documents are unlike all of a corpus's own, so that none of its topics can be theirs.

A new document is scored against a sample of the corpus, and so is each of the corpus's own against
the others. A short text scores lower whatever it is about, so it is held to excerpts of its length.
"""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_matrix
from sklearn.feature_extraction import FeatureHasher

from topicscope.ingest.corpora.preprocessing import Preprocessing
from topicscope.ingest.corpora.starter import starter_words
from topicscope.ingest.engine.arrays import to_flat
from topicscope.ingest.readers.words import language_stopwords
from topicscope.solve.familiarity import Familiarity, threshold
from topicscope.warehouse.database import Database
from topicscope.warehouse.tables import corpora
from topicscope.warehouse.tables.corpora import Corpus

SAMPLE, SCORED, EXCERPTS = 10_000, 1_000, 200
MAX_CHARACTERS = 20_000  # Only this much of a document has its words counted.
SHORT = 0.1  # A text is short if only this share of the corpus's own have fewer words.
# Words are hashed to columns, since those that the corpus lacks count too.
WORD_COLUMNS = FeatureHasher(2**22, input_type="string", alternate_sign=False, dtype=np.float32)

Embed = Callable[[list[str]], np.ndarray]


class Strangers:
    """`embedded` is the corpus's embeddings and the function that made them, if the set has any."""

    def __init__(
        self,
        database: Database,
        corpus: Corpus,
        share: float,
        embedded: tuple[np.ndarray, Embed] | None = None,
    ) -> None:
        self.database, self.corpus, self.share = database, corpus, share
        generator = np.random.default_rng(0)
        positions = np.sort(generator.permutation(corpus.documents)[:SAMPLE])
        texts = corpora.read_documents(database, corpus, ["text"], positions.tolist())[0]
        self.texts = [text.as_py()[:MAX_CHARACTERS] for text in texts]
        self.short = np.quantile([len(text.split()) for text in self.texts], SHORT)
        self.scored = generator.permutation(len(positions))[:SCORED]
        own = embedded[0][positions] if embedded else None
        self.embed = embedded[1] if embedded else None
        counts = self._count_words(self.texts)
        self.familiarity = Familiarity(counts, _general_shares(), own)
        scored = None if own is None else own[self.scored]
        scores = self.familiarity.score(counts[self.scored], scored, self.scored)
        self.threshold = threshold(scores, share)
        self.short_thresholds: dict[int, float] = {}

    def find(self, texts: list[str], embeddings: np.ndarray | None) -> np.ndarray:
        """Whether each text is a stranger. A document of the corpus itself never is."""
        scores = self.familiarity.score(self._count_words(texts), embeddings)
        low = np.flatnonzero(scores < self.threshold)
        own = corpora.stored_texts(self.database, self.corpus, [texts[row] for row in low])
        is_stranger = np.zeros(len(texts), bool)
        for row in low:
            words = len(texts[row].split())
            is_stranger[row] = texts[row] not in own and (
                words >= self.short or scores[row] < self._short_threshold(words)
            )
        return is_stranger

    def _short_threshold(self, words: int) -> float:
        """That of excerpts from the corpus's documents, of the power of two next below `words`."""
        length = 2 ** (max(words, 1).bit_length() - 1)
        if length not in self.short_thresholds:
            generator, sources = np.random.default_rng(0), self.scored[:EXCERPTS]
            excerpts = []
            for source in sources:
                whole = self.texts[source].split()
                start = generator.integers(max(len(whole) - length, 0) + 1)
                excerpts.append(" ".join(whole[start : start + length]))
            embeddings = self.embed(excerpts) if self.embed else None
            scores = self.familiarity.score(self._count_words(excerpts), embeddings, sources)
            self.short_thresholds[length] = threshold(scores, self.share)
        return self.short_thresholds[length]

    def _count_words(self, texts: Sequence[str]) -> csr_matrix:
        """[texts, hashed words], without stop words and short words."""
        parameters, language = self.corpus.parameters, self.corpus.language
        starts = pa.chunked_array([[text[:MAX_CHARACTERS] for text in texts]], pa.large_string())
        codes, words = Preprocessing(parameters["pretokenized"], language=language).encode(starts)
        stopwords, length = language_stopwords(language or "en"), parameters["min_word_length"]
        kept = [
            [word] if word not in stopwords and (len(word) >= length or not word.isascii()) else []
            for word in words.to_pylist()
        ]
        values, offsets = to_flat(codes)
        ones = np.ones(len(values), np.float32)
        counts = csr_matrix((ones, values, offsets), (len(texts), len(kept) + 1))
        return counts @ _columns([*kept, []])


def _columns(words: list[list[str]]) -> csr_matrix:
    return csr_matrix(WORD_COLUMNS.transform(words))


def _general_shares() -> np.ndarray:
    """Each column's share of the words of English Wikipedia. Other languages' words have none."""
    words = starter_words()
    frequencies = words["frequency"].to_numpy()
    columns = _columns([[word] for word in words["word"].to_pylist()])
    return columns.T @ (frequencies / frequencies.sum())
