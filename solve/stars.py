"""The star heuristic, Algorithm 1 of Lim and Lauw: from word pools to disjoint word sets."""

from typing import NamedTuple

import numpy as np

from topicscope.solve.kernel import kernel
from topicscope.solve.word_graph import Edges


class WordSets(NamedTuple):
    """Set s has words[offsets[s]:offsets[s + 1]], ascending, and comes from pool pools[s]."""

    words: np.ndarray
    offsets: np.ndarray
    pools: np.ndarray


@kernel
def find_word_sets(
    words: np.ndarray, offsets: np.ndarray, edges: Edges, min_size: int, max_size: int
) -> WordSets:
    """The word sets of each pool. The sizes are kappa in the paper. Ties go to the lower word."""
    set_words = np.empty(len(words), np.int32)
    set_offsets = np.zeros(len(words) // min_size + 1, np.int64)
    set_pools = np.empty(len(words) // min_size, np.int64)
    count = 0
    for pool in range(len(offsets) - 1):
        members = words[offsets[pool] : offsets[pool + 1]]
        start, stop = edges.starts[pool], edges.stops[pool]
        starts, neighbours, weights = _stars(
            len(members),
            edges.first[start:stop],
            edges.second[start:stop],
            edges.weights[start:stop],
            min_size,
        )
        is_chosen = np.zeros(len(members), np.bool_)
        for centre in _strongest_first(starts, weights):
            if is_chosen[centre] or starts[centre] == starts[centre + 1]:
                continue
            rays = slice(starts[centre], starts[centre + 1])
            size = _choose(centre, neighbours[rays], weights[rays], is_chosen, max_size)
            if size >= min_size:
                is_taken, end = np.zeros(len(members), np.bool_), set_offsets[count]
                is_taken[centre] = True
                for neighbour in neighbours[rays][: size - 1]:
                    is_taken[neighbour] = True
                for place in range(len(members)):
                    if is_taken[place]:
                        set_words[end] = members[place]
                        end += 1
                set_offsets[count + 1] = end
                set_pools[count] = pool
                count += 1
    return WordSets(set_words[: set_offsets[count]], set_offsets[: count + 1], set_pools[:count])


@kernel
def _stars(
    size: int, first: np.ndarray, second: np.ndarray, weights: np.ndarray, min_degree: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each word's neighbours and their weights, once words with few edges are deleted."""
    degrees = np.zeros(size, np.int64)
    for edge in range(len(weights)):
        degrees[first[edge]] += 1
        degrees[second[edge]] += 1
    kept = np.empty(len(weights) + 1, np.uint32)
    count = 0
    for edge in range(len(weights)):
        kept[count] = edge
        count += (degrees[first[edge]] >= min_degree) & (degrees[second[edge]] >= min_degree)
    degrees[:] = 0
    for edge in kept[:count]:
        degrees[first[edge]] += 1
        degrees[second[edge]] += 1
    starts = np.zeros(size + 1, np.int64)
    cursors = np.empty(size, np.uint32)
    for word in range(size):
        cursors[word], starts[word + 1] = starts[word], starts[word] + degrees[word]
    neighbours, strengths = np.empty(2 * count, np.uint16), np.empty(2 * count)
    for edge in kept[:count]:
        for centre, other in ((first[edge], second[edge]), (second[edge], first[edge])):
            neighbours[cursors[centre]], strengths[cursors[centre]] = other, weights[edge]
            cursors[centre] += 1
    return starts, neighbours, strengths


@kernel
def _strongest_first(starts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    scores = np.zeros(len(starts) - 1)
    for centre in range(len(scores)):
        total, count = 0.0, starts[centre + 1] - starts[centre]
        for weight in weights[starts[centre] : starts[centre + 1]]:
            total += weight
        # Rounded, so that equal means tie whatever the order and length of their sums.
        scores[centre] = -np.rint(total / max(count, 1) * 1e12)
    return np.argsort(scores, kind="mergesort")


@kernel
def _choose(
    centre: int, neighbours: np.ndarray, weights: np.ndarray, is_chosen: np.ndarray, max_size: int
) -> int:
    """Choose the centre and its strongest free neighbours, which move to the front. Counts them."""
    free = 0
    for ray in range(len(neighbours)):
        neighbours[free], weights[free] = neighbours[ray], weights[ray]
        free += not is_chosen[neighbours[free]]
    if free >= max_size:
        unordered = neighbours[:free].copy()
        for ray in range(free):
            weights[ray] = -weights[ray]
        for place, ray in enumerate(np.argsort(weights[:free], kind="mergesort")):
            neighbours[place] = unordered[ray]
        free = max_size - 1
    is_chosen[centre] = True
    for neighbour in neighbours[:free]:
        is_chosen[neighbour] = True
    return free + 1
