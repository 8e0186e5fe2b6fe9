"""The complete graph of a vocabulary, weighted by NPMI, and the parts of it that pools need."""

import math
from typing import NamedTuple

import numpy as np

from topicscope.solve.kernel import count_bits, kernel, lowest_bit

# The table of seen pairs takes 2 bits for every possible pair: 1.25 GB at this size.
MAX_WORDS = 100_000

POOLS_AT_ONCE = 64
EPSILON = 1e-12
BITS, RANK = range(2)


class UnseenPairs(NamedTuple):
    """What the score of a pair that was never seen follows from."""

    word_counts: np.ndarray
    total_windows: float
    shrinkage: float = 0.0
    fixed_npmi: float = math.nan  # NaN: use the formula.


class WordGraph(NamedTuple):
    """Any pair's weight in two memory reads, and each word's edges to later words as a list."""

    # The pair a < b is bit b % 64 of seen[row_starts[a] + b // 64, BITS]. RANK counts the bits
    # set before that block, which makes it an index into `weights`.
    row_starts: np.ndarray
    seen: np.ndarray
    weights: np.ndarray
    unseen: UnseenPairs
    min_edge_npmi: float
    max_edge_npmi: float
    edge_offsets: np.ndarray
    edge_words: np.ndarray
    edge_weights: np.ndarray
    has_unseen_edges: bool  # If so, the lists are empty and every pair of a pool is looked up.


class Edges(NamedTuple):
    """Edge e of pool p, for e in starts[p]:stops[p], joins two places in it, in their order."""

    starts: np.ndarray
    stops: np.ndarray
    first: np.ndarray
    second: np.ndarray
    weights: np.ndarray


def build_graph(
    words_a: np.ndarray,
    words_b: np.ndarray,
    npmi: np.ndarray,
    unseen: UnseenPairs,
    min_edge_npmi: float,
    max_edge_npmi: float,
) -> WordGraph:
    """Build the graph from seen pairs, a < b, in any order. The limits are theta in the paper."""
    size = len(unseen.word_counts)
    first_blocks = np.arange(size) // 64
    row_ends = np.cumsum(size // 64 + 1 - first_blocks)
    row_starts = row_ends - (size // 64 + 1)
    seen = np.zeros((row_ends[-1], 2), np.uint64)
    partners, weights = _index_pairs(row_starts, seen, words_a, words_b, npmi)

    rarest = int(np.argmin(unseen.word_counts))
    has_unseen_edges = bool(unseen_npmi(unseen, rarest, rarest) >= min_edge_npmi)
    is_edge = (weights >= min_edge_npmi) & (weights <= max_edge_npmi) & (not has_unseen_edges)
    edges = np.flatnonzero(is_edge)
    pair_offsets = np.append(seen[row_starts + first_blocks, RANK].astype(np.int64), len(weights))
    return WordGraph(
        row_starts,
        seen,
        weights,
        unseen,
        float(min_edge_npmi),
        float(max_edge_npmi),
        np.searchsorted(edges, pair_offsets),
        partners[edges].astype(np.uint16 if size <= 2**16 else np.uint32),
        weights[edges],
        has_unseen_edges,
    )


@kernel
def unseen_npmi(unseen: UnseenPairs, word_a: int, word_b: int) -> float:
    """The NPMI of a pair that was never seen: the SQL macro pair_score at a count of 0."""
    if not math.isnan(unseen.fixed_npmi):
        return unseen.fixed_npmi
    total = unseen.total_windows + unseen.shrinkage
    by_chance = unseen.word_counts[word_a] * unseen.word_counts[word_b] / unseen.total_windows
    joint = unseen.shrinkage / total + EPSILON
    return math.log(joint / ((by_chance + unseen.shrinkage) / total)) / -math.log(joint)


@kernel
def weight_matrices(graph: WordGraph, words: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The square matrix of each ascending list of words, flat, one after another."""
    start = total = 0
    for index in range(len(offsets) - 1):
        total += (offsets[index + 1] - offsets[index]) ** 2
    matrices = np.zeros(total)
    for index in range(len(offsets) - 1):
        members = words[offsets[index] : offsets[index + 1]]
        size = len(members)
        _fill_matrix(graph, members, matrices[start : start + size * size].reshape(size, size))
        start += size * size
    return matrices


def pool_edges(graph: WordGraph, words: np.ndarray, offsets: np.ndarray) -> Edges:
    """The edges within each of up to POOLS_AT_ONCE ascending lists of words."""
    edges = _room_for_edges(offsets)
    (_weighed_edges if graph.has_unseen_edges else _listed_edges)(edges, graph, words, offsets)
    return edges


@kernel
def _listed_edges(edges: Edges, graph: WordGraph, words: np.ndarray, offsets: np.ndarray) -> None:
    """Find all the pools' edges in one pass over the lists: each word has a bit for each pool."""
    edge_offsets, edge_words, edge_weights = (
        graph.edge_offsets,
        graph.edge_words,
        graph.edge_weights,
    )
    holders = np.zeros(len(edge_offsets) - 1, np.uint64)
    places = np.empty((len(holders), POOLS_AT_ONCE), np.uint16)
    for pool in range(len(offsets) - 1):
        for place, word in enumerate(words[offsets[pool] : offsets[pool + 1]]):
            holders[word] |= np.uint64(1) << np.uint64(pool)
            places[word, pool] = place
    _, stops, first, second, weights = edges
    hits = np.empty(len(holders), np.uint32)
    for word in range(len(holders)):
        own, count = holders[word], np.uint64(0)
        if not own:
            continue
        for entry in range(np.uint64(edge_offsets[word]), np.uint64(edge_offsets[word + 1])):
            hits[count] = entry  # No branch here: few edges are hits, and at random.
            count += np.uint64((own & holders[edge_words[entry]]) != 0)
        for hit in range(count):
            partner, weight = edge_words[hits[hit]], edge_weights[hits[hit]]
            pools = own & holders[partner]
            while pools:
                pool = lowest_bit(pools)
                pools &= pools - np.uint64(1)
                edge = np.uint64(stops[pool])
                first[edge], second[edge] = places[word, pool], places[partner, pool]
                weights[edge] = weight
                stops[pool] += 1


@kernel
def _weighed_edges(edges: Edges, graph: WordGraph, words: np.ndarray, offsets: np.ndarray) -> None:
    _, stops, first, second, weights = edges
    for pool in range(len(offsets) - 1):
        members = words[offsets[pool] : offsets[pool + 1]]
        matrix = np.empty((len(members), len(members)))
        _fill_matrix(graph, members, matrix)
        for a in range(len(members)):
            for b in range(a + 1, len(members)):
                edge, weight = stops[pool], matrix[a, b]
                first[edge], second[edge], weights[edge] = a, b, weight
                stops[pool] += (weight >= graph.min_edge_npmi) & (weight <= graph.max_edge_npmi)


def _room_for_edges(offsets: np.ndarray) -> Edges:
    """Empty edge lists with room for every pair. Memory that is never written costs nothing."""
    room = np.diff(offsets) ** 2 // 2 + 1
    starts, total = np.cumsum(room) - room, room.sum()
    first, second = np.empty(total, np.uint16), np.empty(total, np.uint16)
    return Edges(starts, starts.copy(), first, second, np.empty(total))


@kernel
def _fill_matrix(graph: WordGraph, words: np.ndarray, matrix: np.ndarray) -> None:
    # Two loops with no branch between the reads, so that their cache misses overlap.
    indices = matrix.view(np.int64)
    row_starts, seen, weights, unseen = graph.row_starts, graph.seen, graph.weights, graph.unseen
    for first in range(len(words)):
        for second in range(first + 1, len(words)):
            indices[first, second] = _pair_index(row_starts, seen, words[first], words[second])
    for first in range(len(words)):
        for second in range(first + 1, len(words)):
            matrix[second, first] = weights[indices[first, second]]
    for first in range(len(words)):
        for second in range(first + 1, len(words)):
            if indices[first, second] < 0:
                matrix[second, first] = unseen_npmi(unseen, words[first], words[second])
            matrix[first, second] = matrix[second, first]


@kernel
def _pair_index(row_starts: np.ndarray, seen: np.ndarray, word_a: int, word_b: int) -> int:
    """The pair's place in `weights`, or -1 if it is unseen."""
    block = row_starts[word_a] + (word_b >> 6)
    bit = np.uint64(1) << np.uint64(word_b & 63)
    index = np.int64(seen[block, RANK]) + count_bits(seen[block, BITS] & (bit - np.uint64(1)))
    return index if seen[block, BITS] & bit else -1


@kernel
def _index_pairs(
    row_starts: np.ndarray,
    seen: np.ndarray,
    words_a: np.ndarray,
    words_b: np.ndarray,
    npmi: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Fill `seen`. Returns word b and the weight of each pair in order, then a NaN for index -1."""
    for pair, word_b in enumerate(words_b):
        block = row_starts[words_a[pair]] + (word_b >> 6)
        seen[block, BITS] |= np.uint64(1) << np.uint64(word_b & 63)
    for block in range(1, len(seen)):
        seen[block, RANK] = seen[block - 1, RANK] + np.uint64(count_bits(seen[block - 1, BITS]))
    partners, weights = np.zeros(len(npmi) + 1, np.int32), np.full(len(npmi) + 1, np.nan)
    for pair, word_b in enumerate(words_b):
        index = _pair_index(row_starts, seen, words_a[pair], word_b)
        partners[index], weights[index] = word_b, npmi[pair]
    return partners, weights
