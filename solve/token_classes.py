"""Classes of tokens, by spelling and by what a model makes of them, each with a readable name."""

import json
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import regex
from scipy.sparse import csr_array

from topicscope.solve.concepts import Concept, Map

SENTENCE_ENDS, LINE_BREAKS = "the end of a sentence", "a line break"
OPENING_BRACKETS, CLOSING_BRACKETS = "an opening bracket", "a closing bracket"
OPENING_QUOTES, CLOSING_QUOTES = "an opening quote", "a closing quote"
SHAPES = {
    "capitalised words": r"^ ?\p{Lu}\p{Ll}",
    "capitalised words after a space": r"^ \p{Lu}\p{Ll}",
    "capitalised words with no space before": r"^\p{Lu}\p{Ll}",
    "words in capitals": r"^ ?\p{Lu}{2,}$",
    "single capitals": r"^ ?\p{Lu}$",
    "lower-case words": r"^ \p{Ll}",
    "long words": r"^ \p{Ll}{8}",
    "short words": r"^ \p{L}{1,3}$",
    "the start of a word": r"^ \p{L}",
    "pieces inside a word": r"^\p{Ll}",
    "accented letters": r"[\p{Latin}--\p{ASCII}]",
    "numbers": r"^ ?\p{N}",
    "numbers after a space": r"^ \p{N}",
    "numbers with no space before": r"^\p{N}",
    "years": r"^ ?(1[5-9]|20)\d\d$",
    "punctuation": r"^ ?[\p{P}\p{S}]+$",
    "punctuation after a space": r"^ [\p{P}\p{S}]+$",
    "white space": r"^\s+$",
    "parts of a character": r"\\x[0-9a-f]{2}",
    LINE_BREAKS: r"\n",
    SENTENCE_ENDS: r"""\p{Sentence_Terminal}[\p{Pe}\p{Pf}"']*$|\n""",
    OPENING_BRACKETS: r"[(\[{\uff08][^)\]}\uff09]*$",
    CLOSING_BRACKETS: r"^[^(\[{\uff08]*[)\]}\uff09]",
    OPENING_QUOTES: r'^[^".,!?]*["\u201c\u201e\u00ab\u300c][^".,]*$',
    CLOSING_QUOTES: r'^([^ "][^"]*)?"[^"]*$|[\u201d\u00bb\u300d]',
}
# What a cluster's tokens are called: the first noun that fits this share of their occurrences.
NOUN_SHARE = 0.8
NOUNS = {
    "numbers": SHAPES["numbers"],
    "capitalised words": r"^ ?\p{Lu}",
    "word pieces": SHAPES["pieces inside a word"],
    "words": r"^ ?\p{L}",
    "marks": r"^[\p{P}\p{S}\s]+$",
}
EXAMPLES = 4
ENDINGS, WORDS = 150, 1_500
LONGEST_ENDING = 4

DIMENSIONS = 192
ROUNDS = 5
# The clusters of these sizes of k-means each get a twin, with this many times the tokens.
WIDENED_SIZES, WIDENING = (96, 384, 768), 2.5
BLOCK_TOKENS = 4_096
UNSEEN_COUNT = 0.3  # What a token that the text lacks counts for, in clustering.


class Vocabulary(NamedTuple):
    texts: Sequence[str]  # With the leading space. Empty for a row that stands for no token.
    counts: np.ndarray  # In the training text.

    def matching(self, expression: str) -> np.ndarray:
        search = regex.compile(expression, regex.V1).search
        return np.array([bool(search(text)) for text in self.texts])


def quoted(text: str) -> str:
    return json.dumps(text.strip(" ") or text, ensure_ascii=False)


def token_name(text: str) -> str:
    return f"the word piece {quoted(text)}" if text.isalpha() and text.islower() else quoted(text)


def spelling_classes(vocabulary: Vocabulary) -> Iterator[Concept]:
    """Shapes, scripts, endings, and the forms of one word."""
    for name, expression in SHAPES.items():
        yield Concept("class", name, np.flatnonzero(vocabulary.matching(expression)))
    for script, tokens in _grouped(vocabulary, _scripts).items():
        if vocabulary.counts[tokens].any():
            yield Concept("class", f"{script} script", tokens)
    endings = _grouped(vocabulary, _endings)
    for ending in sorted(endings, key=lambda each: -len(endings[each]))[:ENDINGS]:
        yield Concept("class", f"words that end in {quoted(ending)}", endings[ending])
    forms = _grouped(vocabulary, lambda text: [_folded(text)] if text.strip().isalpha() else [])
    varied = [word for word in forms if np.count_nonzero(vocabulary.counts[forms[word]]) > 1]
    for word in sorted(varied, key=lambda each: -vocabulary.counts[forms[each]].sum())[:WORDS]:
        yield Concept("class", f"{quoted(word)} in any case", forms[word])


def cluster_classes(
    vocabulary: Vocabulary,
    tokens: np.ndarray,
    vectors: np.ndarray,
    sizes: Sequence[int],
    seed: int,
    mapping: Map = map,
) -> Iterator[Concept]:
    """One k-means of the tokens' vectors for each size, so that classes nest and overlap."""
    points, counts = _whitened(vectors), vocabulary.counts[tokens]
    nouns = {noun: vocabulary.matching(expression) for noun, expression in NOUNS.items()}
    weights = np.sqrt(counts + UNSEEN_COUNT).astype(np.float32)

    def cluster(index: int) -> tuple[np.ndarray, np.ndarray]:
        count = min(sizes[index], len(tokens) // 3 + 1)
        return _cluster(points, weights, count, np.random.default_rng([seed, index]))

    # The largest first, so that threads finish together.
    found = list(mapping(cluster, reversed(range(len(sizes)))))
    for size, (clusters, centres) in zip(sizes, reversed(found), strict=True):
        order = np.argsort(clusters, kind="stable")
        groups = np.split(order, np.bincount(clusters, minlength=len(centres)).cumsum()[:-1])
        if size in WIDENED_SIZES:
            wider = list(map(_widened, centres @ points.T, groups))
            groups, centres = groups + wider, np.tile(centres, (2, 1))
        for members, centre in zip(groups, centres, strict=True):
            own = counts[members]
            if len(members) > 1 and own.sum() > 1:
                # A good example is both common and typical.
                merits = (own + 1) * (points[members] @ centre).clip(0) ** 4
                ranked = tokens[members[np.argsort(-merits, kind="stable")]]
                yield Concept("class", _class_name(vocabulary, ranked, nouns), ranked)


def _widened(cosines: np.ndarray, members: np.ndarray) -> np.ndarray:
    """The points nearest a cluster's centre, whichever clusters they fell in."""
    count = min(int(WIDENING * len(members)), len(cosines) - 1)
    return np.sort(np.argpartition(-cosines, count)[:count])


def _class_name(vocabulary: Vocabulary, ranked: np.ndarray, nouns: dict[str, np.ndarray]) -> str:
    """Its first few tokens, each word in one form. Only a class that has more is "like" them."""
    forms: dict[str, int] = {}
    for token in ranked:
        forms.setdefault(_folded(vocabulary.texts[token]), token)
        if len(forms) > EXAMPLES:
            break
    examples, counts = list(forms.values())[:EXAMPLES], vocabulary.counts[ranked]
    texts = [vocabulary.texts[token] for token in examples]
    if len(forms) <= EXAMPLES:
        return "/".join(map(quoted, texts))
    fitting = (
        noun
        for noun, fits in nouns.items()
        if fits[examples].all() and counts @ fits[ranked] >= NOUN_SHARE * counts.sum()
    )
    shown = (text.strip() if text.strip().isalnum() else quoted(text) for text in texts)
    return f"{next(fitting, 'tokens')} like {'/'.join(shown)}"


def _folded(text: str) -> str:
    return text.strip(" ").lower()


def _grouped(vocabulary: Vocabulary, keys: Callable[[str], Iterable[str]]) -> dict[str, list[int]]:
    groups = defaultdict(list)
    for token, text in enumerate(vocabulary.texts):
        for key in keys(text):
            groups[key].append(token)
    return groups


def _scripts(text: str) -> list[str]:
    letter = text.strip()[:1]
    script = unicodedata.name(letter, "").partition(" ")[0] if letter.isalpha() else ""
    return [] if script in ("", "LATIN") else [script if script == "CJK" else script.title()]


def _endings(text: str) -> list[str]:
    """A word needs a stem of two letters. A piece inside a word has its stem before it."""
    word = text.strip(" ")
    longest = min(len(word) - (0 if text.islower() and word == text else 2), LONGEST_ENDING)
    return [word[-length:] for length in range(1, longest + 1)] if word.isalpha() else []


def _whitened(vectors: np.ndarray) -> np.ndarray:
    """Unit rows in the main components. Whitening halfway keeps a few from deciding alone."""
    points = _unit_rows(vectors.astype(np.float32) - vectors.mean(axis=0, dtype=np.float32))
    variances, axes = np.linalg.eigh(points.T @ points)
    scales = variances[-DIMENSIONS:].clip(1e-4 * variances[-1] + 1e-12) ** -0.25
    return _unit_rows(points @ (axes[:, -DIMENSIONS:] * scales))


def _cluster(
    points: np.ndarray, weights: np.ndarray, count: int, generator: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Weighted k-means by cosine: (each point's cluster, the centres)."""
    chances = weights.astype(float) / weights.sum(dtype=float)
    centres = points[generator.choice(len(points), count, replace=False, p=chances)]
    blocks = np.array_split(points, len(points) // BLOCK_TOKENS + 1)
    for _ in range(ROUNDS):
        clusters = np.concatenate([(block @ centres.T).argmax(axis=1) for block in blocks])
        members = csr_array((weights, (clusters, np.arange(len(points)))), (count, len(points)))
        centres = _unit_rows(members @ points)
    return clusters, centres


def _unit_rows(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-12)
