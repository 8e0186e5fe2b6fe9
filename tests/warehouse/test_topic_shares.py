"""Agreement with labels, stability, and the shares of topics, against scikit-learn and pandas."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import normalized_mutual_info_score as nmi

from tests.scoring_fixtures import rows
from tests.tiny_models import themed_documents
from tests.warehouse.test_topic_sets import make_set, store

pytestmark = pytest.mark.slow

pytest_plugins = ["tests.scoring_fixtures"]

RANDOM = np.random.default_rng(0)
WEIGHTS = RANDOM.dirichlet(np.ones(3), (3, 80)) * (np.arange(80) > 0)[:, None]
DOCUMENTS = pd.DataFrame(
    {
        "text": themed_documents(80),
        "label": RANDOM.choice(["a", "b", "c", None], 80),
        "shop": RANDOM.choice(["east", "west", None], 80),
        "day": RANDOM.choice(["2024-01-31", "2024-02-01", "2024-02-29", "2025-02-01", None], 80),
    }
)
WORDS = [["a b", "c d", "e f"], ["c d", "a x", "y z"], ["a b", "c d", "e f"]]


@pytest.fixture
def seeded(counted):
    """Three seeds of one run, in which the first document has no topic."""
    counted.add_corpus("shops", DOCUMENTS, keep_columns=["shop", "day"])
    sets = [make_set(f"s{i}", *WORDS[i], seed=i, document_weights=WEIGHTS[i]) for i in range(3)]
    store(counted, *sets, make_set("lone", "a b", seed=0), corpus="shops")
    return counted


def test_agreement_and_stability(seeded):
    main, labels = WEIGHTS[:, 1:].argmax(axis=2), DOCUMENTS.label[1:]
    topics, labels = main[0][labels.notna()], labels.dropna()
    purity = pd.crosstab(topics, labels.to_numpy()).max(axis=1).sum() / len(labels)
    summary = "select distinct label_nmi, label_purity from topic_set_summary where topic_set = ?"
    assert rows(seeded, summary, "s0") == [pytest.approx((nmi(labels, topics), purity))]
    store(seeded, make_set("unlabelled", "cat dog", "tax law"), kind="other")
    assert rows(seeded, summary, "unlabelled") == [(None, None)]
    pairs = [nmi(main[a], main[b]) for a, b in permutations(range(3), 2)]
    # s1 has one topic of the others whole, half of one, and nothing of the third.
    expected = zip([0.75, 0.5, 0.75], np.reshape(pairs, (3, 2)).mean(axis=1), strict=True)
    assert rows(seeded, "from topic_set_stability order by all") == [
        pytest.approx((f"s{seed}", 2, *figures)) for seed, figures in enumerate(expected)
    ]


def test_shares(seeded):
    weights = pd.DataFrame(WEIGHTS[0])
    overall = "select documents, share from topic_shares where topic_set = 's0' order by topic_id"
    expected = zip(np.bincount(WEIGHTS[0, 1:].argmax(axis=1)), weights.sum() / 79, strict=True)
    assert rows(seeded, overall) == [pytest.approx(row) for row in expected]
    months = DOCUMENTS.day.str[:8] + "01"
    for groups, column, source in (
        (DOCUMENTS.label, "label", "topic_shares_by_label where true"),
        (DOCUMENTS.shop, "value", "topic_shares_by_column where column_name = 'shop'"),
        (months, "period_start::varchar", "topic_shares_by_time where period = 'month'"),
    ):
        sums = weights.groupby(groups.fillna("")).sum()
        expected = sums.div(sums.sum(axis=1), axis=0).stack()
        query = f"select coalesce({column}, ''), topic_id, share from {source} and topic_set = 's0'"
        assert sorted(rows(seeded, query)) == [
            pytest.approx((*key, share)) for key, share in expected.items()
        ]


def test_baseline_prints_stability_for_each_k(seeded, cli):
    command = ["baseline", "nmf", "--corpus", "shops", "-k", "2,6", "--seeds", 2, "--epochs", 3]
    printed = cli(*command, "--format", "json").json()
    assert all(0 < row["stability"] <= 1 and 0 < row["label_nmi"] < 1 for row in printed)
    mean = (printed[2]["stability"] + printed[3]["stability"]) / 2
    [line] = [line for line in cli(*command).out.splitlines() if line.split()[:2] == ["nmf", "6"]]
    assert float(line.split()[6]) == pytest.approx(mean, abs=1e-3)
