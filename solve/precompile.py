"""Compiles the kernels that are slowest to compile, by running each on a few numbers.

Numba keeps them on disk, so a process can do this while another downloads or loads a model:
python -m topicscope.solve.precompile
"""

from functools import partial

import numpy as np

from topicscope.solve.cliques import solve_cliques
from topicscope.solve.peaks import Peaks
from topicscope.solve.tails import TailCollector
from topicscope.solve.topics import solve_word_sets, split_pools
from topicscope.solve.word_graph import UnseenPairs, build_graph
from topicscope.solve.word_pools import build_lexicon, recover_words

SIZE = 4


def precompile() -> None:
    values = np.eye(SIZE, dtype=np.float32)
    Peaks.empty(SIZE, 1, 1).add(values, np.array([0, SIZE]), with_weaker=True)
    collector = TailCollector(values, SIZE, SIZE)
    collector.add(0, values)
    tokens = collector.tails(values.__getitem__).token_ids[:, 0]
    pools = recover_words(build_lexicon(range(SIZE), np.c_[:SIZE].tolist(), SIZE), tokens)
    first, second = np.array(np.triu_indices(SIZE, 1), np.int32)
    graph = build_graph(
        first, second, np.ones(len(first)), UnseenPairs(np.ones(SIZE), 9.0), 0.0, 1.0
    )
    sets = split_pools(graph, pools.words, pools.offsets, 2, SIZE)
    solve_word_sets(graph, sets, partial(solve_cliques, clique_size=2, time_limit=1))


if __name__ == "__main__":
    precompile()
