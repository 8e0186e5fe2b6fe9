"""`assign` gives no topic to a document that is unlike the set's own."""

import numpy as np
import pytest
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import TfidfTransformer

from tests.tiny_models import THEMES
from topicscope.solve.familiarity import Familiarity, threshold

pytestmark = pytest.mark.slow

pytest_plugins = ["tests.scoring_fixtures"]

OWN, OTHER = list(THEMES.values())[:3], list(THEMES.values())[3:]


def written(themes, count, length, seed):
    generator = np.random.default_rng(seed)
    return [" ".join(generator.choice(themes[n % 3], length)) for n in range(count)]


def without_topic(warehouse, texts, **options):
    return warehouse.assign("a-k3-seed0", texts, top=1, **options)["topic_id"].null_count


@pytest.mark.parametrize("method", ["nmf", "kmeans", "listed"])
def test_strangers_get_no_topic_and_are_counted(counted, options_for, caplog, method):
    own = written(OWN, 150, 16, seed=0)
    counted.add_corpus("three", own)
    if method == "listed":
        counted.score([words[:3] for words in OWN], "three", "a-k3-seed0")
    else:
        counted.baseline(method, "three", k=3, epochs=5, name="a", **options_for(method))
    strangers = [f"{text} {OWN[0][0]}" for text in written(OTHER, 30, 16, seed=1)]
    assert without_topic(counted, [*strangers, *own, "zzz"]) == 31
    assert "31 of 181 documents: 30 unlike the documents of three" in caplog.text
    assert "1 with no word" in caplog.text
    assert without_topic(counted, strangers, outlier_share=0) == 0
    alike = [*written(OWN, 100, 16, seed=2), *written(OWN, 100, 2, seed=3)]
    assert without_topic(counted, alike) <= 20


def test_an_own_document_is_scored_as_if_it_were_new():
    generator = np.random.default_rng(0)
    counts = generator.poisson(0.5, (20, 30)).astype(np.float32)
    counts[1] = counts[0]
    general = generator.dirichlet(np.ones(30))
    rows = np.arange(20)
    scores = Familiarity(csr_matrix(counts), general, None).score(csr_matrix(counts), None, rows)
    vectors = TfidfTransformer(sublinear_tf=True).fit_transform(counts).toarray()
    for row, held in enumerate(counts):
        others = vectors[(counts != held).any(axis=1)]
        nearness = np.sort(others @ vectors[row])[-5:].mean()
        ratios = (general * counts.sum() + 0.5) / (counts.sum(axis=0) - held + 0.5)
        weights = 1 + np.log(held[held > 0])
        rarity = weights @ np.log(ratios.clip(1))[held > 0] / (weights.sum() + 3)
        assert scores[row] == pytest.approx(np.log(nearness + 1e-3) - 2.5 * rarity, abs=1e-4)


def test_the_threshold_is_a_low_own_score_if_there_are_enough():
    assert threshold(np.arange(99.0, 0, -1), 0.04) == 4
    assert threshold(np.arange(10.0), 0.04) == 0
    assert threshold(np.arange(9.0), 0.04) == -np.inf
