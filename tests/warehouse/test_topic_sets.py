"""The relations that every kind of topic set shares."""

import numpy as np
import pytest

from tests.scoring_fixtures import add_texts, rows
from tests.tiny_models import THEMES, WORDS
from topicscope import TopicscopeError
from topicscope.ingest.corpora.scoring import store_topic_sets
from topicscope.ingest.engine.executors import LocalExecutor
from topicscope.warehouse.database import Database
from topicscope.warehouse.tables import corpora, runs, topic_scores
from topicscope.warehouse.tables.topic_sets import SourceNeuron, Topic, TopicSet

pytestmark = pytest.mark.slow

pytest_plugins = ["tests.scoring_fixtures"]


def make_set(name, *topics, **options):
    listed = [Topic(topic_id, words.split()) for topic_id, words in enumerate(topics)]
    return TopicSet(name, "test", listed, len(topics), **options)


def store(warehouse, *sets, corpus="pets", kind="test"):
    database = Database(warehouse.path)
    with database.write() as connection:
        source = corpora.find_corpus(connection, corpus)
        run = runs.record_run(connection, runs.RunIdentity(kind, None, source, {}))
    store_topic_sets(database, run, source, sets, LocalExecutor(1))


def assert_cache_is_fresh(warehouse):
    for cached, computed in (
        ("topic_coherence", "score_topics()"),
        ("topic_set_summary", "score_topic_sets()"),
    ):
        stored, live = (rows(warehouse, f"from {name} order by all") for name in (cached, computed))
        assert stored
        assert stored == [pytest.approx(row) for row in live]


def test_stored_scores_equal_the_definition_across_batches(counted, monkeypatch):
    monkeypatch.setattr(topic_scores, "TOPICS_PER_BATCH", 3)
    sets = [make_set(name, " ".join(words), " ".join(WORDS)) for name, words in THEMES.items()]
    store(counted, *sets, corpus="themes")
    assert rows(counted, "select count(*), count(c_v) from topic_coherence") == [(24, 12)]
    assert_cache_is_fresh(counted)


def test_scores_repeat_to_the_last_digit_on_any_number_of_threads(counted):
    generator = np.random.default_rng(0)
    topics = [" ".join(generator.permutation(WORDS)) for _ in range(12)]
    store(counted, make_set("a", *topics), corpus="themes")
    stored = rows(counted, "from topic_coherence order by all")
    with counted.connect() as connection:
        for threads in (1, 2, 4, 8) * 3:
            connection.execute(f"set threads = {threads}")
            assert connection.sql("from score_topics() order by all").fetchall() == stored


def test_corpora_and_windows_added_later_get_scores(counted):
    store(counted, make_set("early", "cat dog"))
    add_texts(counted, "late", "cat dog / cat / law")
    query = "select npmi > 0, c_v > 0 from topic_coherence where corpus = 'late'"
    assert rows(counted, query) == [(True, None)]
    add_texts(counted, "late", "cat dog / cat / law", windows=[110])
    assert rows(counted, query) == [(True, True)]
    assert_cache_is_fresh(counted)


def test_a_window_never_counted_gives_null(counted):
    store(counted, make_set("a", "cat dog"))
    query = "select npmi, c_v, coverage from score_topics(window_size := 7) where corpus = 'pets'"
    assert rows(counted, query) == [(None, None, 1.0)]


def test_pairs_trace_a_score_to_its_counts(counted):
    store(counted, make_set("a", "dog yak eel"))
    query = """
        select word_a, word_b, count_a, count_b, pair_count, total_windows
        from topic_pairs() where rank_a < rank_b
    """
    assert rows(counted, query) == [("dog", "eel", 2, 1, 1, 3)]


def test_uniqueness_takes_the_first_ten_words(counted):
    # Ten and three words, of which one is shared: the eleventh word, k, does not count.
    store(counted, make_set("a", "a b c d e f g h i j k", "a k z"))
    assert rows(counted, "select distinct uniqueness from topic_set_summary") == [(12 / 13,)]


def test_overlap(counted):
    store(counted, make_set("a", "a b c", "d e f", "x y", "z"), make_set("b", "c b a", "d a q"))
    pairs = "select topic_id_a, topic_id_b, shared_words, words from topic_overlap"
    between = "where topic_set_a = ? and topic_set_b = ? order by all"
    assert rows(counted, f"{pairs} {between}", "a", "b") == [
        (0, 0, 3, ["a", "b", "c"]),
        (0, 1, 1, ["a"]),
        (1, 1, 1, ["d"]),
    ]
    assert rows(counted, f"{pairs} {between}", "b", "b") == [(0, 1, 1, ["a"]), (1, 0, 1, ["a"])]
    summary = f"select mode_overlap, mean_overlap, max_overlap from topic_set_overlap {between}"
    assert rows(counted, summary, "a", "b") == [(0, 1.0, 3)]  # 3, 1, 0 and 0
    assert rows(counted, summary, "b", "a") == [(1, 2.0, 3)]  # 3 and 1: the smaller is the mode


def test_document_topics_are_own_weights_or_else_fitted(counted):
    own = np.array([[1, 0], [0.25, 0.75], [0, 0]])
    store(counted, make_set("own", "cat", "tax", document_weights=own), make_set("bare", "cat eel"))
    assert rows(counted, "from document_topics order by all") == [
        ("bare", "0", 0, 1.0, "fitted"),
        ("bare", "2", 0, 1.0, "fitted"),
        ("own", "0", 0, 1.0, "model"),
        ("own", "1", 0, 0.25, "model"),
        ("own", "1", 1, 0.75, "model"),
    ]
    shares = "select document_id, share from document_word_shares where topic_set = 'bare'"
    assert sorted(rows(counted, shares)) == [("0", 1 / 2), ("2", 3 / 4)]


def test_a_long_topic_claims_documents_by_its_first_twenty_words(counted):
    store(counted, make_set("long", " ".join(["tax", *WORDS[-19:], "cat"])))
    assert rows(counted, "select document_id, share from document_word_shares") == [("1", 0.5)]
    assert rows(counted, "select document_id, weight from document_topics") == [("1", 1)]


def test_a_topic_names_its_neuron(counted):
    topic = Topic(4, ["cat", "dog"], source=SourceNeuron("mined", "lo-c", 2, 9, "neg", 77))
    store(counted, TopicSet("a", "zstm", [topic], 20))
    assert rows(counted, "select * exclude (topic_set, method, words, name) from topics") == [
        (4, "mined", None, "lo-c", "residual", 2, 9, "neg", 77)
    ]
    assert rows(counted, "select k, topics from topic_sets") == [(20, 1)]


def test_a_run_replaces_its_own_set_and_no_other_runs(counted):
    store(counted, make_set("a", "cat dog", document_weights=np.ones((3, 1))))
    store(counted, make_set("a", "tax law"))
    with pytest.raises(TopicscopeError, match="Another run"):
        store(counted, make_set("a", "eel"), kind="other")
    assert rows(counted, "select document_id, basis from document_topics") == [("1", "fitted")]
    assert_cache_is_fresh(counted)


def test_neurons_that_hold_a_topic(mined):
    mined.score([THEMES["birds"]], "themes", "mine")
    expected = {
        (topic_id, len(shared))
        for topic_id, words in rows(mined, "select topic_id, words from neuron_topics")
        if (shared := set(words) & set(THEMES["birds"]))
    }
    query = "select neuron_topic_id, shared_words from topic_neurons where topic_set = 'mine'"
    assert expected
    assert set(rows(mined, query)) == expected
