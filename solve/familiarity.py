"""How like a corpus's documents a new one is, and below what score it is a stranger to them."""

import numpy as np
from scipy.sparse import csr_matrix

from topicscope.solve.assigners import inverse_document_frequency, tf_idf, unit_rows

NEIGHBOURS = 5
COPY = 0.99  # The cosine from which two documents are one, and so no neighbours of each other.
MIN_SCORES = 10
# These give rarity about the same spread as nearness has, by embeddings and by words.
RARITY_BESIDE_EMBEDDINGS, RARITY_BESIDE_WORDS = 0.8, 2.5
# As if each document had this many more ordinary words, so that one word decides little.
PRIOR_WORDS = 3


class Familiarity:
    """A document's nearness to the corpus's own, less the rarity of its words among them.

    Nearness is by embeddings if there are any, and otherwise by TF-IDF. `counts` has all the words,
    and `general` is the share of each in general text.
    """

    def __init__(
        self, counts: csr_matrix, general: np.ndarray, embeddings: np.ndarray | None
    ) -> None:
        self.counts = counts
        self.totals = np.asarray(counts.sum(axis=0)).ravel()
        self.expected = general * self.totals.sum()
        self.idf = inverse_document_frequency(counts).astype(np.float32)
        self.mean = None if embeddings is None else embeddings.mean(axis=0)
        self.own = self._directions(counts, embeddings)

    def score(
        self, counts: csr_matrix, embeddings: np.ndarray | None, sources: np.ndarray | None = None
    ) -> np.ndarray:
        """[documents]. Each is scored without its row of `sources`, an own one that it is from."""
        cosines = self._cosines(self._directions(counts, embeddings))
        if sources is not None:
            cosines[self._cosines(self.own[sources]) > COPY] = 0
        count = min(NEIGHBOURS, cosines.shape[1])
        nearness = np.partition(cosines, -count, axis=1)[:, -count:].mean(axis=1)
        if embeddings is None:
            return np.log(nearness + 1e-3) - RARITY_BESIDE_WORDS * self._rarity(counts, sources)
        return nearness - RARITY_BESIDE_EMBEDDINGS * self._rarity(counts, sources)

    def _directions(
        self, counts: csr_matrix, embeddings: np.ndarray | None
    ) -> csr_matrix | np.ndarray:
        return tf_idf(counts, self.idf) if embeddings is None else unit_rows(embeddings - self.mean)

    def _cosines(self, directions: csr_matrix | np.ndarray) -> np.ndarray:
        cosines = directions @ self.own.T
        return cosines if isinstance(cosines, np.ndarray) else cosines.toarray()

    def _rarity(self, counts: csr_matrix, sources: np.ndarray | None) -> np.ndarray:
        """The mean log ratio by which a document's words are rarer in the corpus than usual."""
        cells, rows = counts.tocoo(), counts.shape[0]
        seen = self.totals[cells.col]
        if sources is not None and cells.nnz:
            seen = seen - np.asarray(self.counts[sources[cells.row], cells.col]).ravel()
        rarity = np.log((self.expected[cells.col] + 0.5) / (np.maximum(seen, 0) + 0.5))
        weights = 1 + np.log(cells.data)
        total = np.bincount(cells.row, weights * np.maximum(rarity, 0), rows)
        return total / (np.bincount(cells.row, weights, rows) + PRIOR_WORDS)


def threshold(own_scores: np.ndarray, share: float) -> float:
    """The score that about `share` of further documents like these fall below. Too few set none."""
    if len(own_scores) < MIN_SCORES:
        return -np.inf
    return float(np.sort(own_scores)[max(int(share * (len(own_scores) + 1)) - 1, 0)])
