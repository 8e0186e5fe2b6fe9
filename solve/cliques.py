"""The heaviest clique of a given size in a small complete graph, by exact branch and bound."""

import numpy as np

from topicscope.solve.kernel import kernel

# A time limit is spent as a number of search steps, so that results are the same on any machine.
STEPS_PER_SECOND = 10_000_000
TOLERANCE = 1e-12


def solve_cliques(
    matrices: np.ndarray, sizes: np.ndarray, clique_size: int, time_limit: float
) -> tuple[np.ndarray, np.ndarray]:
    """The heaviest cliques, as ([graphs, clique_size] vertices, whether each is proven optimal).

    `matrices` holds each graph's symmetric weights with a zero diagonal, flat, one after another.
    """
    return _solve_all(matrices, sizes, clique_size, int(time_limit * STEPS_PER_SECOND))


def rank_members(
    matrices: np.ndarray, sizes: np.ndarray, cliques: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each clique's vertices by falling weight to the others, and its mean edge weight."""
    members, count = np.sort(cliques), cliques.shape[1]
    rows = (np.cumsum(sizes**2) - sizes**2)[:, None] + members * sizes[:, None]
    strengths = matrices[rows[:, None] + members[..., None]].sum(axis=1)
    order = np.argsort(-np.rint(strengths * 1e12), kind="stable")
    means = strengths.cumsum(axis=1)[:, -1] / (count * (count - 1))
    return np.take_along_axis(members, order, axis=1), means


@kernel
def _solve_all(
    matrices: np.ndarray, sizes: np.ndarray, clique_size: int, max_steps: int
) -> tuple[np.ndarray, np.ndarray]:
    cliques = np.empty((len(sizes), clique_size), np.int64)
    is_optimal = np.ones(len(sizes), np.bool_)
    start = 0
    for graph, size in enumerate(sizes):
        weights = matrices[start : start + size * size].reshape(size, size)
        start += size * size
        order = _peel(weights)
        best = np.arange(clique_size)
        # With one vertex to leave out, peeling off the weakest is exact already.
        if size > clique_size + 1:
            is_optimal[graph] = _search(_reordered(weights, order), best, max_steps)
        for place in range(clique_size):
            cliques[graph, place] = order[best[place]]
    return cliques, is_optimal


@kernel
def _peel(weights: np.ndarray) -> np.ndarray:
    """Vertices, strongest first, by repeatedly taking off the one with the least weight."""
    size = len(weights)
    strengths = np.zeros(size)
    for vertex in range(size):
        for weight in weights[vertex]:
            strengths[vertex] += weight
    order = np.empty(size, np.int64)
    for place in range(size - 1, -1, -1):
        weakest = 0
        for vertex in range(size):
            weakest = vertex if strengths[vertex] <= strengths[weakest] else weakest
        order[place] = weakest
        for vertex in range(size):
            strengths[vertex] -= weights[weakest, vertex]
        strengths[weakest] = np.inf
    return order


@kernel
def _reordered(weights: np.ndarray, order: np.ndarray) -> np.ndarray:
    result = np.empty_like(weights)
    for row in range(len(order)):
        for column in range(len(order)):
            result[row, column] = weights[order[row], order[column]]
    return result


@kernel
def _search(weights: np.ndarray, best: np.ndarray, max_steps: int) -> bool:
    """Improve `best` by a depth-first search over the vertices. False if it ran out of steps.

    With r vertices still to pick, a candidate can add no more than its weight to those picked plus
    half its r - 1 best weights to other candidates. The r best of those sums bound the branch.
    """
    size, clique_size = len(weights), len(best)
    halves = _best_halves(weights, clique_size)
    best_total = weights[:clique_size, :clique_size].sum() / 2
    picked = np.zeros(clique_size, np.int64)
    totals = np.zeros(clique_size)
    gains = np.zeros((clique_size, size))  # each vertex's weight to those picked, by depth
    top = np.empty(clique_size)
    depth = 0
    for _ in range(max_steps):
        vertex, wanted = picked[depth], clique_size - depth
        bound = -np.inf
        if size - vertex >= wanted:
            top[:] = -np.inf
            for candidate in range(vertex, size):
                _keep_best(
                    top, wanted, gains[depth, candidate] + halves[vertex, wanted - 1, candidate]
                )
            bound = totals[depth]
            for place in range(wanted):
                bound += top[place]
        if bound <= best_total + TOLERANCE:
            if depth == 0:
                return True
            depth -= 1
            picked[depth] += 1
        elif wanted == 1:
            picked[depth] = vertex + np.argmax(gains[depth, vertex:])
            best_total = bound
            for place in range(clique_size):
                best[place] = picked[place]
        else:
            totals[depth + 1] = totals[depth] + gains[depth, vertex]
            for candidate in range(vertex + 1, size):
                gains[depth + 1, candidate] = gains[depth, candidate] + weights[vertex, candidate]
            depth += 1
            picked[depth] = vertex + 1
    return False


@kernel
def _best_halves(weights: np.ndarray, clique_size: int) -> np.ndarray:
    """[first, count, v]: half the sum of v's `count` best weights to vertices from `first` on."""
    size = len(weights)
    halves = np.zeros((size, clique_size, size))
    tops = np.full((clique_size, size), -np.inf)  # Every vertex at once, so the loops vectorise.
    incoming = np.empty(size)
    for first in range(size - 1, -1, -1):
        for vertex in range(size):
            incoming[vertex] = weights[first, vertex] / 2
        incoming[first] = -np.inf
        for count in range(1, clique_size):
            for vertex in range(size):
                held, new = tops[count, vertex], incoming[vertex]
                larger = held if held > new else new
                tops[count, vertex], incoming[vertex] = larger, (held if held < new else new)
                halves[first, count, vertex] = halves[first, count - 1, vertex] + larger
    return halves


@kernel
def _keep_best(top: np.ndarray, count: int, value: float) -> None:
    """Merge `value` into the descending top[:count], with no branch to mispredict."""
    for place in range(count):
        held = top[place]
        top[place] = held if held > value else value
        value = held if held < value else value
