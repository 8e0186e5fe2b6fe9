from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tests.tiny_models import SMALL
from topicscope.solve.repetition import count_near_copies, find_stop_topics
from topicscope.solve.significance import band_tops, p_values, q_values, rank_test


def frame(warehouse, query):
    return warehouse.sql(query).to_pandas()


def test_a_p_value_counts_ties_and_adds_one():
    null = np.array([0.1, 0.2, np.nan, 0.3])
    assert p_values(np.array([0.4, 0.2, -0.9, np.nan]), null).tolist() == [1 / 5, 3 / 5, 4 / 5, 1]


@given(st.lists(st.integers(1, 40), min_size=1, max_size=60))
def test_q_values_equal_scipys(numerators):
    tested = np.array(numerators) / 40
    assert q_values(tested, tested) == pytest.approx(stats.false_discovery_control(tested))


def test_a_band_reaches_at_most_five_percent_above_a_pool():
    counts = np.arange(1, 5001)
    assert (counts <= band_tops(counts)).all() and (band_tops(counts) <= 1.05 * counts).all()


def test_the_effect_size_is_wins_less_losses():
    # Of the six pairs, the sample wins four, loses one and ties one.
    assert rank_test(np.array([2, 4, 5]), np.array([1, 4])).effect_size == pytest.approx(3 / 6)


@given(seed=st.integers(0, 10**6), size=st.sampled_from([2, 4, 10]))
def test_near_copies_equal_comparing_every_two_topics(seed, size):
    generator = np.random.default_rng(seed)
    words = np.array([generator.permutation(size + 6)[:size] for _ in range(40)])
    needed = {2: 2, 4: 3, 10: 7}[size]
    expected = [sum(len({*a} & {*b}) >= needed for b in words) - 1 for a in words]
    assert count_near_copies(words).tolist() == expected


def test_a_stop_topic_has_more_than_five_frequent_words():
    words = np.arange(1000).reshape(100, 10)
    words[:3, :6] = range(6)  # In 3% of the topics, so frequent.
    words[3:6, :5] = range(10, 15)  # Frequent too, but only five.
    words[6:8] = words[7]  # In 2% of them.
    assert np.flatnonzero(find_stop_topics(words, 0.025, 5)).tolist() == [0, 1, 2]


def test_about_one_random_pool_in_twenty_has_p_under_five_percent(mined, tiny_gpt2):
    mined.mine(tiny_gpt2, "themes", random_pools=6000, **SMALL)
    pools = frame(mined, "select * from pools where path = 'random'")
    assert 0.03 < (pools.p_value < 0.05).mean() < 0.06


def test_false_discovery_rates_are_over_all_the_runs_pools(mined):
    pools = frame(mined, "select * from pools where path <> 'random'")
    assert set(pools.p_value[pools.topic_count == 0]) == {1}
    assert pools.q_value.to_numpy() == pytest.approx(stats.false_discovery_control(pools.p_value))
    best = frame(mined, "select * from neuron_topics where rank = 1").merge(
        pools, on=["path", "layer", "neuron", "polarity"]
    )
    assert (best.p_value_x == best.p_value_y).all() and (best.q_value_x == best.q_value_y).all()


def test_without_a_baseline_p_values_are_null_and_show_names_the_command(mined, cli, tiny_gpt2):
    mined.mine(tiny_gpt2, "themes", layers=0, random_pools=0, name="bare", **SMALL | {"seed": 1})
    topics = frame(mined, "select * from neuron_topics where run = 'bare'")
    assert topics.p_value.isna().all() and topics.q_value.isna().all()
    assert topics.is_stop_topic.isna().all()  # Too few topics for the rule.
    shown = cli("show", "tiny", topics.path[0], 0, topics.neuron[0], "--run", "bare")
    assert "--random-pools" in shown.out


def test_layer_share_counts_the_layers_other_neurons(mined):
    topics = frame(
        mined, "select * from neuron_topics where (path, layer, polarity) = ('hi-c', 0, 'pos')"
    )
    for topic in topics.itertuples():
        holders = {
            other.neuron
            for other in topics.itertuples()
            if len({*other.words} & {*topic.words}) >= 3
        }
        assert topic.layer_share == (len(holders) - 1) / 39
    assert topics.layer_share.max() > 0


@pytest.fixture
def with_stop_topics(mined, tiny_gpt2, monkeypatch):
    monkeypatch.setattr("topicscope.ingest.pools.statistics.MIN_TOPICS_FOR_STOP_RULE", 10)
    rule = {"frequent_word_share": 0.06, "max_frequent_words": 2}
    mined.mine(tiny_gpt2, "themes", paths="hi-c", random_pools=200, name="stop", **SMALL | rule)
    return mined


def test_summaries_leave_out_stop_topics(with_stop_topics):
    where = "where run = 'stop' and path = 'hi-c' and polarity = 'pos'"
    topics = frame(with_stop_topics, f"select * from neuron_topics {where}")
    pools = frame(with_stop_topics, f"select * from pools {where}")
    counts = Counter(word for words in topics.words for word in words)
    is_stop = [
        sum(counts[word] > 0.06 * len(topics) for word in words) > 2 for words in topics.words
    ]
    assert topics.is_stop_topic.tolist() == is_stop and 0 < sum(is_stop) < len(topics)

    kept = topics[~topics.is_stop_topic].groupby(["layer", "neuron"]).npmi
    expected = {
        "pools": 120,
        "neuron_share": 1,
        "words_per_pool": pools.word_count.mean(),
        "word_sets_per_pool": len(topics) / 120,
        "words_per_word_set": topics.word_set.map(len).mean(),
        "topics": len(topics) - sum(is_stop),
        "topics_per_topical_pool": kept.size().mean(),
        "top1_npmi": kept.max().mean(),
        "mean_npmi": kept.mean().mean(),
        "abstract_share": 1 - kept.ngroups / 120,
    }
    [summary] = with_stop_topics.sql(f"select * from path_summary {where}").to_pylist()
    assert {name: summary[name] for name in expected} == pytest.approx(expected)
    by_layer = frame(with_stop_topics, f"select * from layer_summary {where} order by layer")
    assert by_layer.top1_npmi.tolist() == pytest.approx(kept.max().groupby("layer").mean().tolist())


def test_each_path_is_tested_against_the_random_pools(mined):
    pools = frame(mined, "select * from pools")
    sample = pools[(pools.path == "lo-c") & (pools.polarity == "neg")].word_set_count
    expected = stats.mannwhitneyu(sample, pools[pools.path == "random"].word_set_count)
    [test] = mined.sql("""
        select u_statistic, p_value from chance_tests
        where (path, polarity, measure) = ('lo-c', 'neg', 'word_sets') and layer is null
    """).to_pylist()
    assert list(test.values()) == pytest.approx(list(expected))
