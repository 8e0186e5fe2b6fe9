import numpy as np
import pytest

from tests.plain import holds_plainly
from topicscope.solve import concepts as rules
from topicscope.solve import dictionary
from topicscope.solve.concepts import Dictionary, Text
from topicscope.solve.token_classes import Vocabulary

BIRDS = [" owl", " hawk", " crow", " wren", " dove", " Owl"]
TEXTS = [*BIRDS, " 1999", " 12", " 7", " 2004", " 80", " (", ")", ' "', '"', ".", "\n", "s", " дом"]


@pytest.fixture(scope="module")
def chosen():
    """(concepts, passages). Birds have like vectors, as numbers do, and a bird follows a number."""
    generator = np.random.default_rng(0)
    passages = [generator.integers(len(TEXTS), size=size % 25 + 1) for size in range(120)]
    for passage in passages:
        after_numbers = 1 + np.flatnonzero(np.isin(passage[:-1], range(6, 11)))
        passage[after_numbers] = generator.integers(6, size=len(after_numbers))
    text = Text.of(passages)
    vectors = np.eye(3)[[0] * 6 + [1] * 5 + [2] * 8] + generator.normal(0, 1e-3, (len(TEXTS), 3))
    vocabulary = Vocabulary(TEXTS, np.bincount(text.token_ids))
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"CLUSTER_SIZES": (3, 3, 3, 3), "COMMONEST": 2, "LIKENESS": 0.9}.items():
            patch.setattr(dictionary, name, value)
        found = dictionary.choose_concepts(
            text, vocabulary, np.arange(len(TEXTS)), vectors, decode, seed=0
        )
    return found, [passage.tolist() for passage in passages]


def decode(token_ids):
    return "".join(TEXTS[token] for token in token_ids)


def test_every_kind_holds_where_its_plain_rule_does(chosen, monkeypatch):
    monkeypatch.setattr(rules, "CHUNK_TOKENS", 30)
    concepts, passages = chosen[0], chosen[1][22:27]
    assert {concept.kind for concept in concepts} == rules.RULES.keys()
    plain = [concept._asdict() for concept in concepts]
    prefixes = [own[: stop + 1] for own in passages for stop in range(len(own))]
    expected = [[holds_plainly(plain, at, own) for at in range(len(plain))] for own in prefixes]
    holding = Dictionary(concepts).holding(Text.of(passages))
    assert np.array_equal(holding.at(np.arange(len(prefixes))).toarray(), expected)


def test_classes_are_named_by_what_they_hold(chosen):
    members = {each.name: {TEXTS[token] for token in each.token_ids} for each in chosen[0]}
    assert members["years"] == {" 1999", " 2004"}
    assert members['"owl" in any case'] == {" owl", " Owl"}
    assert members['words that end in "s"'] == members['the word piece "s"'] == {"s"}
    assert members["Cyrillic script"] == {" дом"}
    [name] = (name for name in members if members[name] == set(BIRDS))
    examples = name.removeprefix("words like ").lower().split("/")
    assert len(set(examples)) == 4 and {f" {word}" for word in examples} < set(BIRDS)


@pytest.mark.parametrize(
    ("name", "tokens", "expected"),
    [
        ("inside brackets", [" owl", " (", " 7", ")", " owl"], [0, 1, 1, 0, 0]),
        ("inside quotes", ['"', " owl", '"', " 7", ' "', "s"], [1, 1, 0, 0, 1, 1]),
        ("a repeated token", [" owl", " 7", " owl", " Owl"], [0, 0, 1, 0]),
        ("at the start of a sentence", [" owl", ".", " 7", "\n", "s"], [1, 0, 1, 0, 1]),
        ("in the first 2 tokens of the text", [" owl", ".", " 7"], [1, 1, 0]),
    ],
)
def test_a_name_says_where_its_concept_holds(chosen, name, tokens, expected):
    number = [concept.name for concept in chosen[0]].index(name)
    holding = Dictionary(chosen[0]).holding(Text.of([list(map(TEXTS.index, tokens))]))
    assert holding.at(np.arange(len(tokens))).toarray()[:, number].tolist() == expected
