"""The `attention` and `word-weights` commands: topic sets, coverage, resuming and bad input."""

import json
import pickle
import shutil
import signal
import subprocess
import sys
from collections import defaultdict
from types import SimpleNamespace

import numpy as np
import pytest
import transformers

from tests.tiny_encoders import LAYERS, THEMES, add_documents, save_encoder, themed_documents
from topicscope import TopicscopeError, Warehouse
from topicscope.ingest.attention import job as attention_job
from topicscope.ingest.attention.encoder import Encoder
from topicscope.ingest.attention.read_attention import AttentionReader
from topicscope.ingest.attention.received_attention import load_model
from topicscope.ingest.engine.executors import LocalExecutor

pytestmark = pytest.mark.slow

WORDS = sum(map(len, THEMES.values()))
CONTENT = [
    "select * from attention_vectors order by all",
    "select * from attention_map order by all",
    "select * from attention_clusters order by all",
    "select * from topics order by all",
]


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return save_encoder(tmp_path_factory.mktemp("models") / "bert")


@pytest.fixture(scope="module")
def unread(tmp_path_factory):
    """A warehouse with what scoring needs, and no run."""
    warehouse = Warehouse(tmp_path_factory.mktemp("unread") / "unread.duckdb")
    add_documents(warehouse, "themes", themed_documents(), windows=[10, 110])
    return warehouse


@pytest.fixture
def themes(warehouse, unread):
    shutil.copy(unread.path, warehouse.path)
    return warehouse


@pytest.fixture(scope="module")
def clustered(tmp_path_factory, unread, bert):
    warehouse = Warehouse(shutil.copy(unread.path, tmp_path_factory.mktemp("clustered")))
    warehouse.attention(bert, "themes", k="1,3", vectors="context,position", name="run")
    return warehouse


def rows(warehouse, query):
    return [tuple(row.values()) for row in warehouse.sql(query).to_pylist()]


def test_every_layer_and_k_gets_its_sets_and_controls(clustered):
    by_layer = ("attention-context", "attention-position", "kmeans-context", "kmeans-position")
    places = [(method, layer) for method in by_layer for layer in range(LAYERS)]
    places += [("attention-uniform", None), ("random", None)]
    expected = {(*place, k) for place in places for k in (1, 3)}
    found = rows(clustered, "select method, layer, k from topic_sets")
    assert (set(found), len(found)) == (expected, len(expected))
    [(status, report)] = rows(clustered, "select status, report from runs")
    assert status == "complete"
    assert json.loads(report).items() >= {"documents": 60, "words": WORDS}.items()


@pytest.mark.parametrize("name", ["context-layer1", "kmeans-context-layer0", "uniform"])
def test_clusters_of_context_vectors_are_the_planted_themes(clustered, name):
    topics = rows(clustered, f"select words from topics where topic_set = 'run-{name}-k3'")
    assert sorted(sorted(words) for (words,) in topics) == sorted(map(sorted, THEMES.values()))


def test_every_word_has_a_cluster_whose_first_twenty_are_the_topic(clustered):
    members = defaultdict(list)
    query = "select topic_set, topic_id, rank, word from attention_clusters order by rank"
    for name, topic_id, rank, word in rows(clustered, query):
        members[name, topic_id].append(word)
        assert rank == len(members[name, topic_id])
    topics = rows(clustered, "select topic_set, topic_id, words from topics")
    assert {(name, i): words for name, i, words in topics} == {
        key: words[:20] for key, words in members.items()
    }
    for view in ("attention_clusters", "attention_map"):
        sizes = rows(
            clustered, f"select count(*), count(distinct word) from {view} group by topic_set"
        )
        assert sizes == [(WORDS, WORDS)] * 20


def test_the_command_prints_scores_and_a_small_cluster_is_not_padded(themes, cli, bert):
    add_documents(themes, "text", ["owls hunt voles", "tax law bank"] * 3)
    printed = cli("attention", bert, "--corpus", "text", "-k", 2, "--layers", 1, "--format", "json")
    scores = {row["method"]: row for row in printed.json()}
    assert list(scores) == ["attention-context", "kmeans-context", "attention-uniform", "random"]
    assert scores["attention-uniform"]["npmi"] == pytest.approx(1)
    query = "select list_sort(words) from topics where method = 'attention-uniform' order by all"
    assert rows(themes, query) == [(["bank", "law", "tax"],), (["hunt", "owls", "voles"],)]


def test_a_wider_slice_extends_the_run_and_another_k_runs_no_model(
    themes, clustered, bert, monkeypatch
):
    themes.attention(bert, "themes", k=3, layers=1, name="run", workers=1)
    assert rows(themes, "select distinct layer from attention_vectors") == [(1,)]
    themes.attention(bert, "themes", k=3, workers=3)
    monkeypatch.delattr(Encoder, "attention")
    for _ in range(2):
        themes.attention(bert, "themes", k=[1, 3], vectors=["position", "context"])
    for query in CONTENT:
        assert themes.sql(query) == clustered.sql(query)


def test_a_budget_is_met_exactly_and_the_seed_picks_the_documents(themes, bert):
    for seed in (0, 1):
        themes.attention(bert, "themes", k=2, layers=0, token_budget=300, seed=seed)
    assert rows(themes, "select report ->> 'tokens' from runs") == [("300",)] * 2
    query = "select list(occurrences order by word) from attention_vectors group by run"
    first, second = rows(themes, query)
    assert first != second


KILLED_RUN = """
import os, signal, sys
from topicscope import Warehouse
from topicscope.ingest.attention import job as attention
from topicscope.ingest.engine import folding
from topicscope.ingest.attention import read_attention
from topicscope.ingest.engine import stages

attention.SHARD_TOKENS, stages.COMMIT_EVERY_SECONDS, folding.WORK_PER_SAVE = 300, 0, 0
add, added = read_attention.AttentionSums.add, []

def add_or_die(sums, tables):
    if len(added) == 4:
        os.kill(os.getpid(), signal.SIGKILL)
    added.append(add(sums, tables))

read_attention.AttentionSums.add = add_or_die
Warehouse(sys.argv[1]).attention(sys.argv[2], "themes", k=3)
"""


def test_a_killed_run_goes_on_to_the_same_rows(themes, bert, tmp_path, monkeypatch):
    whole = Warehouse(shutil.copy(themes.path, tmp_path / "whole.duckdb"))
    killed = subprocess.run([sys.executable, "-c", KILLED_RUN, themes.path, bert], check=False)
    assert killed.returncode == -signal.SIGKILL
    assert rows(themes, "select status from runs") == [("unfinished",)]
    assert len(list(tmp_path.glob("test.duckdb.work/*/*/pairs.arrow"))) == 1

    read, shards = AttentionReader.__call__, []
    monkeypatch.setattr(attention_job, "SHARD_TOKENS", 300)
    monkeypatch.setattr(
        AttentionReader, "__call__", lambda *arguments: shards.append(1) or read(*arguments)
    )
    themes.attention(bert, "themes", k=3)
    resumed = len(shards)
    whole.attention(bert, "themes", k=3)
    assert len(shards) - resumed == resumed + 4
    for query in CONTENT:
        assert themes.sql(query) == whole.sql(query)


def test_shards_can_be_sent_to_other_processes(themes, clustered, bert):
    class Pickling:
        workers, is_local = 1, False

        def map(self, work, inputs, *, concurrent):
            sent = (pickle.loads(pickle.dumps(item)) for item in inputs)
            return LocalExecutor(1).map(pickle.loads(pickle.dumps(work)), sent, concurrent=False)

    coverage = {"k": "1,3", "vectors": "context,position", "name": "run"}
    settings = attention_job.AttentionSettings(bert, "themes", token_budget=0, **coverage)
    attention_job.attention(themes._database, settings, Pickling())
    assert themes.sql(CONTENT[2]) == clustered.sql(CONTENT[2])


def test_a_mixture_that_did_not_converge_is_recorded(themes, clustered, caplog, bert, monkeypatch):
    query = "select distinct converged from topic_sets where method = 'attention-context'"
    assert rows(clustered, query) == [(True,)]
    monkeypatch.setattr("topicscope.solve.clustering.MAX_ITERATIONS", 1)
    themes.attention(bert, "themes", k=3)
    assert "Did not converge" in caplog.text
    assert rows(themes, query) == [(False,)]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-k", 25], "Cannot make 25 clusters of 24 words"),
        (["-k", 6, "--vocab-size", 5], "Cannot make 6 clusters of 5 words"),
        (["-k", 0], "k has 0"),
        (["-k", "few"], "k has 'few'"),
        (["--layers", 2], "layers has 2, which is outside 0-1"),
        (["--vectors", "value"], "Choose from: context, position"),
        (["--token-budget", -1], "token_budget must be at least 0"),
        (["--vocab-size", 10**6], "vocab_size must be between"),
        (["--precision", "int8"], "Choose from: float32, bfloat16"),
        (["--seed", -1], "seed must be between"),
        (["--device", "abacus"], "no device 'abacus'"),
        (["--corpus", "absent"], "Unknown corpus 'absent'"),
    ],
)
def test_bad_settings_are_refused_before_a_run_starts(themes, cli, bert, flags, message):
    outcome = cli("attention", bert, "--corpus", "themes", "-k", 3, *flags)
    assert outcome.code == 1
    assert message in outcome.err
    assert rows(themes, "select run from runs") == []


def test_too_few_words_in_the_sample_loses_no_vectors(themes, bert, monkeypatch, caplog):
    with pytest.raises(TopicscopeError, match="fewer than two words"):
        themes.attention(bert, "themes", k=2, token_budget=1)
    with pytest.raises(TopicscopeError, match="Cannot make 20 clusters"):
        themes.attention(bert, "themes", k=20, token_budget=30)
    assert "mostly noise" in caplog.text
    monkeypatch.delattr(Encoder, "attention")
    assert len(themes.attention(bert, "themes", k=2, token_budget=30)) == 2 * LAYERS + 2


def test_sums_that_memory_cannot_hold_are_refused(themes, bert, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=1_000))
    with pytest.raises(TopicscopeError, match="Lower --vocab-size"):
        themes.attention(bert, "themes", k=3)


def test_a_probe_refuses_other_weights_than_the_runs(clustered, bert, tmp_path):
    [(weights_hash,)] = rows(clustered, "select weights_hash from models")
    assert load_model(str(bert), weights_hash=weights_hash).layers == LAYERS
    with pytest.raises(TopicscopeError, match="differ from those that the run read"):
        load_model(str(save_encoder(tmp_path / "other", seed=1)), weights_hash=weights_hash)


def test_a_corpus_without_documents_is_refused(themes, bert):
    add_documents(themes, "counts", ["owls hunt"], counts_only=True)
    for corpus in ("counts", "wikipedia-starter"):
        with pytest.raises(TopicscopeError, match="holds counts only"):
            themes.attention(bert, corpus, k=1)


@pytest.mark.parametrize(
    "config",
    [
        transformers.GPT2Config(),
        transformers.BartConfig(),
        transformers.PerceiverConfig(),
        transformers.BertConfig(is_decoder=True),
    ],
    ids=lambda config: config.model_type,
)
def test_what_is_no_encoder_is_refused_before_its_weights_are_sought(themes, cli, tmp_path, config):
    config.save_pretrained(tmp_path / "decoder")
    outcome = cli("attention", tmp_path / "decoder", "--corpus", "themes", "-k", 3)
    assert outcome.code == 1
    assert "is not a text encoder" in outcome.err


def test_a_folder_that_lacks_its_tokeniser_or_some_weights_is_refused(themes, bert, tmp_path):
    bare = shutil.copytree(bert, tmp_path / "bare", ignore=shutil.ignore_patterns("tokenizer*"))
    with pytest.raises(TopicscopeError, match="has no tokeniser"):
        themes.attention(bare, "themes", k=3)
    deeper = shutil.copytree(bert, tmp_path / "deeper")
    transformers.AutoConfig.from_pretrained(bert, num_hidden_layers=3).save_pretrained(deeper)
    with pytest.raises(TopicscopeError, match="lacks 16 of the weights"):
        themes.attention(deeper, "themes", k=3)


def test_weights_that_are_not_numbers_are_refused(themes, bert, tmp_path):
    broken = shutil.copytree(bert, tmp_path / "broken")
    model = transformers.AutoModel.from_pretrained(bert)
    model.embeddings.LayerNorm.bias.data[0] = np.nan
    model.save_pretrained(broken)
    with pytest.raises(TopicscopeError, match="attention that is NaN"):
        themes.attention(broken, "themes", k=3)


def test_word_weights_stand_beside_those_of_lda_and_nmf(themes, cli, bert):
    for method in ("lda", "nmf"):
        themes.baseline(method, "themes", k=3)
    words = cli("word-weights", bert, "The Owls hunt yaks.", "--format", "json").json()
    assert [row["word"] for row in words] == ["The", "Owls", "hunt", "yaks"]
    for method in ("lda", "nmf"):
        weight, topic_id = rows(
            themes,
            f"""
            select weight, topic_id from topic_words inner join topic_sets using (topic_set)
            where method = '{method}' and word = 'owls' order by weight desc
            """,
        )[0]
        assert words[1][method] == pytest.approx(weight)
        assert words[1][f"{method}_topic"] == topic_id
        assert [row[method] is None for row in words] == [True, False, False, True]
    assert "Unknown lda set 'x'" in cli("word-weights", bert, "owls", "--lda", "x").err


def test_word_weights_need_no_warehouse_and_take_any_text(warehouse, bert):
    weights = warehouse.word_weights(bert, "rain " * 100 + "[SEP] \udcff volcano")
    assert weights["word"].to_pylist()[-2:] == ["SEP", "volcano"]
    assert np.all(weights["attention"].to_numpy() > 0)
    assert weights["lda"].null_count == len(weights)
    assert not warehouse.path.exists()
    with pytest.raises(TopicscopeError, match="no words"):
        warehouse.word_weights(bert, " ... ")
    with pytest.raises(TopicscopeError, match="layer must be between 0 and 1"):
        warehouse.word_weights(bert, "owls", layer=2)
