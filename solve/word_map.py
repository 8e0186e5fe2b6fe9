"""A flat map of vectors that keeps neighbours together."""

import numpy as np
from sklearn.manifold import TSNE

NEIGHBOURS = 8


def word_map(vectors: np.ndarray, seed: int) -> np.ndarray:
    """The place of each vector, [point, 2]. t-SNE is cut short, since a run has a map a layer."""
    if len(vectors) < 2:
        return np.zeros((len(vectors), 2))
    tsne = TSNE(
        perplexity=min(NEIGHBOURS, len(vectors) - 1),
        early_exaggeration=4,
        max_iter=300,
        angle=0.9,
        init="random",
        random_state=seed,
    )
    return tsne.fit_transform(vectors).astype(np.float64)
