"""Choosing the concepts that all of a run's neurons share. It looks at no activation."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy.sparse import csr_array

from topicscope.solve import token_classes as classes
from topicscope.solve.concepts import NO_LIMIT, Concept, Dictionary, Map, Text
from topicscope.solve.token_classes import Vocabulary, quoted

MAX_CONCEPTS = 20_000
# The most of each kind. Classes by spelling add about 2,000, and phrases take what room is left.
CLUSTER_SIZES = (8, 24, 48, 96, 192, 384, 768, 1_536, 3_072)
TOKENS = 4_000
AFTER, SOON_AFTER, IN_TEXT_WITH = 800, 300, 300
PAIRS, REPEATED = 2_000, 150
PAIRED = 500
PHRASE_LENGTHS = (2, 3)

SOON, TEXT_REACH = 4, 24
# "In text with the" says nothing. A set is looked back for if a stretch expects less than this.
COMMONEST = 0.2
# A set that shares this much of its occurrences with a commoner one is not looked back at as well.
LIKENESS = 0.7
SAMPLE_PASSAGES = 2_000  # Pairs are counted in this many.


def choose_concepts(
    text: Text,
    vocabulary: Vocabulary,
    tokens: np.ndarray,
    vectors: np.ndarray,
    decode: Callable[[Sequence[int]], str],
    seed: int,
    mapping: Map = map,
) -> list[Concept]:
    """From the training text, and a vector for each of `tokens`."""
    concepts = list(classes.spelling_classes(vocabulary))
    numbers = {concept.name: number for number, concept in enumerate(concepts)}
    common = np.argsort(-vocabulary.counts, kind="stable")[:TOKENS]
    for token in common[vocabulary.counts[common] > 0].tolist():
        concepts.append(Concept("token", classes.token_name(vocabulary.texts[token]), [token]))
    known = {frozenset(concept.token_ids) for concept in concepts}
    for cluster in classes.cluster_classes(
        vocabulary, tokens, vectors, CLUSTER_SIZES, seed, mapping
    ):
        if (members := frozenset(cluster.token_ids)) not in known:
            known.add(members)
            concepts.append(cluster)
    sets = _commonest_unlike(concepts, vocabulary.counts, AFTER)
    shares = {
        part: vocabulary.counts[concepts[part].token_ids].sum() / len(text.token_ids)
        for part in sets
    }

    repeated = len(concepts)
    concepts += [*_repetitions(), *_positions(numbers), *_enclosures(numbers)]
    afters = len(concepts) + np.arange(len(sets))
    for kind, lead, reach, count in (
        ("after", "after", 1, AFTER),
        ("after", "soon after", SOON, SOON_AFTER),
        ("context", "in text with", TEXT_REACH, IN_TEXT_WITH),
    ):
        telling = [part for part in sets if reach == 1 or reach * shares[part] < COMMONEST]
        concepts += [
            Concept(kind, f"{lead} {concepts[part].name}", (), [part], 1, reach)
            for part in telling[:count]
        ]
    concepts += [
        Concept("pair", f"{concepts[part].name} when repeated", (), [part, repeated])
        for part in sets[:REPEATED]
    ]
    concepts += _pairs(concepts, text, sets[:PAIRED], afters[:PAIRED].tolist())
    phrases = _phrases(text, MAX_CONCEPTS - len(concepts))
    return concepts + [Concept("phrase", quoted(decode(each)), each) for each in phrases]


def _repetitions() -> Iterator[Concept]:
    yield Concept("repetition", "a repeated token", low=1, high=NO_LIMIT)
    for reach in (2, 8, 24):
        yield Concept("repetition", f"a token repeated within {reach}", low=1, high=reach)
    yield Concept("repetition", "a repeated pair of tokens", low=2, high=NO_LIMIT)
    yield Concept("repetition", "a repeated run of three tokens", low=3, high=NO_LIMIT)


def _positions(numbers: dict[str, int]) -> Iterator[Concept]:
    """Each bound from both sides, so that a label can say either without a negative weight."""
    for unit, parts, bounds in (
        ("the text", [], (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)),
        ("a sentence", [numbers[classes.SENTENCE_ENDS]], (1, 2, 3, 5, 8, 13, 21)),
        ("a line", [numbers[classes.LINE_BREAKS]], (1, 2, 5, 13, 32)),
    ):
        for bound in bounds:
            first = f"the first {bound} tokens of {unit}" if bound > 1 else f"the start of {unit}"
            early = f"in {first}" if bound > 1 else f"at {first}"
            yield Concept("position", early, (), parts, 0, bound - 1)
            yield Concept("position", f"at positions past {first}", (), parts, bound, NO_LIMIT)


def _enclosures(numbers: dict[str, int]) -> Iterator[Concept]:
    for name, ends in (
        ("inside brackets", (classes.OPENING_BRACKETS, classes.CLOSING_BRACKETS)),
        ("inside quotes", (classes.OPENING_QUOTES, classes.CLOSING_QUOTES)),
    ):
        yield Concept("enclosure", name, (), [numbers[end] for end in ends])


def _commonest_unlike(sets: Sequence[Concept], counts: np.ndarray, most: int) -> list[int]:
    """The numbers of the sets of tokens that occur most, less those nearly like a commoner one."""
    members = Text.of([each.token_ids for each in sets])
    roots = np.sqrt(counts[members.token_ids], dtype=np.float32)
    matrix = csr_array((roots, *members), (len(sets), len(counts)))
    matrix.eliminate_zeros()
    sizes = (matrix * matrix).sum(axis=1)
    order = np.argsort(-sizes, kind="stable")[: min(4 * most, np.count_nonzero(sizes))]
    shared = (matrix[order] @ matrix[order].T).toarray()
    is_like = shared >= LIKENESS * (sizes[order, None] + sizes[order] - shared)
    kept: list[int] = []
    for place, row in enumerate(is_like):
        if len(kept) < most and not row[kept].any():
            kept.append(place)
    return order[kept].tolist()


def _pairs(
    concepts: Sequence[Concept], text: Text, sets: list[int], afters: list[int]
) -> list[Concept]:
    """One set after another, where that is both common and more common than chance."""
    sample = text.part(0, SAMPLE_PASSAGES)
    holding = Dictionary([concepts[part] for part in sets]).holding(sample)
    holds = holding.at(np.arange(len(sample.token_ids)))
    [later] = np.nonzero(sample.positions)
    together = (holds[later].T @ holds[later - 1]).toarray().astype(float)
    counts = holds.sum(axis=0).astype(float) + 1
    lifts = np.maximum(together, 1) * holds.shape[0] / np.outer(counts, counts)
    is_word = np.array([concepts[part].name.startswith('"') for part in sets])
    adds_nothing = together >= LIKENESS * np.minimum.outer(counts, counts)
    worth = together * np.log(lifts) * (together >= 3) * ~adds_nothing
    worth[np.ix_(is_word, is_word)] = 0  # Those are phrases.
    best = np.argsort(-worth.ravel(), kind="stable")[: min(PAIRS, np.count_nonzero(worth > 0))]
    pairs = ([sets[own], afters[before]] for own, before in np.c_[np.divmod(best, len(sets))])
    return [
        Concept("pair", " ".join(concepts[part].name for part in parts), (), parts)
        for parts in pairs
    ]


def _phrases(text: Text, most: int) -> list[list[int]]:
    """The runs of tokens that are in the most passages, and in two at least."""
    found: list[tuple[int, list[int]]] = []
    for length in PHRASE_LENGTHS:
        columns = [*map(text.back, reversed(range(length))), text.passage_numbers]
        runs = np.unique(np.column_stack(columns)[text.positions >= length - 1], axis=0)
        distinct, passages = np.unique(runs[:, :-1], axis=0, return_counts=True)
        found += zip(passages[passages > 1].tolist(), distinct[passages > 1].tolist(), strict=True)
    return [phrase for _, phrase in sorted(found, key=lambda each: -each[0])[:most]]
