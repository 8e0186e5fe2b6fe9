"""`assign`, and the weights of sets that are only words. test_baseline.py assigns by each model."""

import lzma
import shutil

import pytest

from tests import released
from tests.scoring_fixtures import add_texts, rows
from tests.snapshots import stored_rows
from tests.tiny_models import THEMES, themed_documents
from topicscope import TopicscopeError

pytestmark = pytest.mark.slow

pytest_plugins = ["tests.scoring_fixtures"]


@pytest.fixture
def listed(counted):
    """A set `two`, with two words of each theme. Document i is of theme i mod 6."""
    counted.score([words[:2] for words in THEMES.values()], "themes", "two")
    return counted


def test_word_lists_get_weights_that_sum_to_one_and_reach_past_their_words(listed):
    totals = rows(listed, "select sum(weight) from document_topics group by document_id")
    assert totals == [pytest.approx((1,))] * 300
    main = rows(listed, "select document_id::int % 6 = topic_id from document_main_topics")
    assert sum(is_right for (is_right,) in main) >= 297
    unlisted = [" ".join(words[2:5]) for words in THEMES.values()]
    assert listed.assign("two", unlisted, top=1)["topic_id"].to_pylist() == list(range(6))


def test_own_documents_get_their_stored_weights_and_nothing_is_stored(listed):
    before = stored_rows(listed)
    stored = rows(
        listed,
        """
        select document_id, topic_id, weight from document_topics
        order by document_id::int, weight desc, topic_id
    """,
    )
    for sources in (None, themed_documents(300)):
        assigned = listed.assign("two", sources).drop_columns("name").to_pylist()
        assert [tuple(row.values()) for row in assigned] == [pytest.approx(row) for row in stored]
    assert stored_rows(listed) == before


def test_the_command_keeps_ids_and_gives_null_for_unknown_words(listed, cli, tmp_path, caplog):
    listed.rename("two", 0, "=Birds")
    file = tmp_path / "new.csv"
    file.write_text(f"id,text\nb,zzz qqq\na,{' '.join(THEMES['birds'][:4]).upper()}\n")
    assert cli("assign", "two", file, "--top", 1, "--format", "json").json() == [
        {"document_id": "b", "topic_id": None, "weight": None, "name": None},
        {"document_id": "a", "topic_id": 0, "weight": pytest.approx(1, abs=0.1), "name": "=Birds"},
    ]
    assert "No topic for 1 of 2 documents" in caplog.text
    header, unknown, birds = cli("assign", "two", file, "--wide", "--format", "csv").out.split()
    assert header == "document_id,topic_id,weight,name," + ",".join(f"topic_{i}" for i in range(6))
    assert unknown == "b" + "," * 9
    assert birds.split(",")[3] == "'=Birds"
    assert sum(map(float, birds.split(",")[4:])) == pytest.approx(1)
    assert len(cli("assign", "two", "--wide", "--format", "json").json()) == 300


@pytest.mark.parametrize("method", ["lda", "nmf", "prodlda", "kmeans"])
def test_a_batch_with_no_known_word_is_all_null(counted, options_for, method):
    sets = counted.baseline(method, "themes", k=2, epochs=1, **options_for(method))
    assigned = counted.assign(sets["topic_set"][0].as_py(), ["zzz", "qqq"])
    assert assigned["topic_id"].to_pylist() == [None, None]


def test_new_documents_are_cleaned_as_the_corpus_was(counted):
    counted.add_corpus("pages", ["<p>owl hawk</p>", "<p>tax law span</p>"] * 2, clean="html")
    counted.score([["owl", "hawk"], ["tax", "span"]], "pages", "two")
    assigned = counted.assign("two", ["<span><span>an owl</span></span>"])
    assert assigned.select(["topic_id", "weight"]).to_pylist() == [{"topic_id": 0, "weight": 1}]


def test_a_set_of_a_corpus_without_documents_assigns_by_its_words(counted):
    add_texts(counted, "bare", "owl hawk / tax law", counts_only=True)
    counted.score({-1: ["law"], 4: ["owl", "hawk"], 7: ["tax", "law"]}, "bare", "two")
    assert counted.assign("two", ["law", "hawk"])["topic_id"].to_pylist() == [7, 4]
    with pytest.raises(TopicscopeError, match="counts only"):
        counted.assign("two")


def test_the_embedding_model_must_be_the_sets_own(counted, embedder, tiny_gpt2, tmp_path):
    folder = shutil.copytree(embedder, tmp_path / "first")
    counted.baseline("kmeans", "themes", k=6, embedding_model=str(folder), name="a")
    moved = folder.rename(tmp_path / "second")
    with pytest.raises(TopicscopeError, match="no longer a folder"):
        counted.assign("a-k6-seed0", ["owl"])
    with pytest.raises(TopicscopeError, match="other weights"):
        counted.assign("a-k6-seed0", ["owl"], embedding_model=str(tiny_gpt2))
    assert counted.assign("a-k6-seed0", ["owl"], embedding_model=str(moved))["topic_id"][0].is_valid


def test_sets_of_an_earlier_release(warehouse, cli):
    kept = released.FOLDER / "format-5.xz"
    warehouse.path.write_bytes(lzma.decompress(kept.read_bytes()))
    sets = dict(rows(warehouse, "select method, topic_set from topic_sets"))
    with pytest.raises(TopicscopeError, match=r"earlier release.*`baseline lda`"):
        warehouse.assign(sets["lda"], ["owl"])
    assert len(warehouse.assign(sets["lda"], wide=True)) == 60
    listed = "select topic_id, words from topics where topic_set = ?"
    topics = dict(rows(warehouse, listed, sets["zstm"]))
    assigned = warehouse.assign(sets["zstm"], list(topics.values()), top=1)
    assert assigned["topic_id"].to_pylist() == list(topics)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["one"], "Unknown topic set 'one'. Choose from: two."),
        (["two", "missing.csv"], "missing.csv"),
        (["two", "--wide", "--top", 1], "Leave out --top"),
    ],
)
def test_bad_input(listed, cli, arguments, message):
    outcome = cli("assign", *arguments)
    assert outcome.code == 1
    assert message in outcome.err
