import json

import pytest

from tests.scoring_fixtures import add_texts, rows
from tests.tiny_models import THEMES, themed_documents
from topicscope import TopicscopeError, coherence

pytestmark = pytest.mark.slow

pytest_plugins = ["tests.scoring_fixtures"]


def test_missing_words_are_named_and_lower_the_coverage(counted, cli, tmp_path, caplog):
    file = tmp_path / "mine.txt"
    file.write_text("cat dog yak\ncat dog\ncat yak gnu\n")
    outcome = cli("score", file, "--corpus", "pets", "--format", "json")
    with_yak, without, lonely = outcome.json()
    assert "gnu, yak" in caplog.text
    assert with_yak["topic_set"] == "mine"
    assert with_yak["coverage"] == pytest.approx(2 / 3)
    assert (with_yak["npmi"], with_yak["c_v"]) == (without["npmi"], without["c_v"])
    assert (lonely["npmi"], lonely["c_v"]) == (None, None)
    assert lonely["set_scored_topics"] == 2
    assert lonely["set_npmi"] == pytest.approx(without["npmi"])


def test_another_tools_output(counted, cli, tmp_path, caplog):
    file = tmp_path / "topics.json"
    topics = {-1: ["cat", "tax"], 7: ["Cat", "", "new york", "dog", "mp3", "cat"], 9: ["", " "]}
    file.write_text(json.dumps(topics))
    outcome = cli("score", file, "--corpus", "pets", "--name", "theirs")
    assert all(named in caplog.text for named in ("new york", "mp3", "Topic 9"))
    assert all(shown in outcome.out for shown in ("uniqueness", "window 110", "cat new york dog"))
    assert rows(counted, "select topic_id, words from topics order by 1") == [
        (-1, ["cat", "tax"]),
        (7, ["cat", "new york", "dog", "mp3"]),
    ]
    kept = "select npmi, c_v, coverage from topic_coherence where topic_id = 7 and corpus = 'pets'"
    summary = (
        "select npmi, c_v, coverage, uniqueness, k from topic_set_summary where corpus = 'pets'"
    )
    assert rows(counted, summary) == [(*rows(counted, kept)[0], 1.0, 1)]


def test_the_corpus_settles_a_layout_and_the_command_says_which(counted, cli, tmp_path, caplog):
    topics = [words[:5] for words in THEMES.values()]
    file = tmp_path / "sideways.csv"
    file.write_text("\n".join(map(",".join, zip(*topics, strict=True))))
    score = ("score", file, "--corpus", "themes", "--format", "json")
    assert [row["words"] for row in cli(*score).json()] == topics
    assert "as a topic a column (--layout columns)" in caplog.text
    assert len(cli(*score, "--layout", "rows", "--replace").json()[0]["words"]) == len(topics)


def test_a_phrase_that_the_corpus_holds_is_scored(counted):
    counted.add_corpus("cities", [["new york", "taxi"], ["rome"]])
    [row] = counted.score([["New York", "taxi"]], "cities", "mine").to_pylist()
    assert (row["words"], row["npmi"]) == (["new_york", "taxi"], pytest.approx(1))


def test_weights_stay_with_their_words(counted):
    counted.score([[("cat", 0.5), ("CAT", 0.3), ("dog", 0.2)]], "pets", "weighted")
    assert rows(counted, "select rank, word, weight from topic_words order by rank") == [
        (1, "cat", 0.5),
        (2, "dog", 0.2),
    ]


def test_settings_reach_the_scores_and_a_new_window_is_counted(counted, cli, tmp_path):
    topics = [THEMES["birds"], THEMES["money"][:3] + THEMES["ships"][:3]]
    file = tmp_path / "topics.json"
    file.write_text(json.dumps(topics))
    options = {"top_words": 5, "window": 4, "min_pair_count": 3, "unseen_npmi": 0, "shrinkage": 2}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    printed = cli("score", file, "--corpus", "themes", "--format", "json", *flags).json()
    expected = coherence(topics, themed_documents(), **options).to_pylist()
    for column in ("npmi", "c_v", "set_uniqueness", "c_v_window", "npmi_words", "shrinkage"):
        assert [row[column] for row in printed] == pytest.approx([row[column] for row in expected])
    assert rows(counted, "select window_sizes from corpora where corpus = 'themes'") == [([4, 10],)]
    assert (printed[0]["c_v_window"], printed[0]["min_pair_count"]) == (4, 3)


def test_a_name_keeps_its_topics_unless_replaced(counted):
    first = counted.score([["cat", "dog"]], "pets", "it's mine")
    assert counted.score([["cat", "dog"]], "pets", "it's mine") == first
    assert counted.score([["cat", "dog"]], "themes", "it's mine")["coverage"].to_pylist() == [0]
    with pytest.raises(TopicscopeError, match="--replace"):
        counted.score([["tax", "law"]], "pets", "it's mine")
    assert rows(counted, "select words from topics") == [(["cat", "dog"],)]
    money = THEMES["money"][:2]
    counted.score([money], "themes", "it's mine", replace=True)
    assert rows(counted, "select corpus from runs") == [("themes",)]
    assert rows(counted, "select words from topics") == [(money,)]
    assert rows(counted, "select count(*) from topic_coherence") == [(2,)]


def test_counts_only_corpus_gives_what_it_can(counted, caplog):
    add_texts(counted, "bare", "cat dog / cat dog / tax", counts_only=True, min_pair_count=2)
    [row] = counted.score([["cat", "dog"]], "bare", "mine").to_pylist()
    assert (row["npmi"], row["c_v"], row["min_pair_count"]) == (pytest.approx(1), None, 2)
    assert "No c_v" in caplog.text
    with pytest.raises(TopicscopeError, match="counts only"):
        counted.score([["cat", "dog"]], "bare", "mine", window=5)


def test_every_set_is_scored_against_the_starter(warehouse, with_starter):
    add_texts(warehouse, "pets", "cat dog / tax law")
    warehouse.score([["cat", "dog"]], "pets", "mine")
    query = "select npmi > 0, c_v, min_pair_count from topic_coherence where corpus like 'wiki%'"
    assert rows(warehouse, query) == [(True, None, 20)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": None}, "need a name"),
        ({"name": " "}, "cannot name"),
        ({"corpus": "nope"}, "Unknown corpus"),
        ({"top_words": 1}, "top_words"),
        ({"window": -1}, "window"),
        ({"unseen_npmi": float("nan")}, "unseen_npmi"),
        ({"topics": [[""]]}, "no topics"),
        ({"topics": [["cat", *"bcdefghijk"]]}, "has 1 of the topics' 11 top words.* 'b', 'c'"),
        ({"layout": "sideways"}, "rows, columns, long"),
    ],
)
def test_bad_input_stores_nothing(counted, options, message):
    with pytest.raises(TopicscopeError, match=message):
        counted.score(**{"topics": [["cat", "dog"]], "corpus": "pets", "name": "mine", **options})
    assert rows(counted, "select count(*) from runs") == [(0,)]
