import json
import shutil

import numpy as np
import pyarrow as pa
import pytest
import torch
import transformers
from safetensors.torch import save_file

from tests import plain, tiny_models
from tests.tiny_models import SMALL, SMALL_FLAGS, add_themed_corpus, save_decoder
from topicscope import TopicscopeError, Warehouse
from topicscope.ingest.engine.spool import Spool
from topicscope.ingest.pools import miner
from topicscope.ingest.pools.projector import Projector

pytestmark = pytest.mark.slow

QUICK = {**SMALL, "random_pools": 0}
NEURON = "path, layer, neuron, polarity"


def rows(warehouse, query, *parameters):
    return warehouse.sql(query, parameters or None).to_pylist()


def contents(warehouse, relation, without="run"):
    return rows(warehouse, f"select * exclude ({without}) from {relation} order by all")


@pytest.fixture
def themes(warehouse):
    add_themed_corpus(warehouse)
    return warehouse


def test_every_neuron_has_two_pools_on_each_of_its_paths(mined):
    counts = rows(
        mined, "select path, site, count(*) as pools from pools group by all order by all"
    )
    assert [tuple(row.values()) for row in counts] == [
        ("hi-c", "mlp", 240),
        ("hi-i", "mlp", 240),
        ("lo-c", "residual", 96),
        ("lo-i", "residual", 96),
        ("random", None, 1000),
    ]
    assert rows(mined, "select distinct path from neuron_topics where path = 'random'") == []


@pytest.mark.parametrize(
    ("path", "layer", "neuron"), [("hi-c", 0, 39), ("hi-i", 1, 3), ("lo-c", 1, 0), ("lo-i", 2, 15)]
)
def test_a_neuron_equals_the_papers_method_done_plainly(mined, tiny_gpt2, path, layer, neuron):
    model = transformers.AutoModelForCausalLM.from_pretrained(tiny_gpt2)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_gpt2)
    logits = plain.path_logits(model, path, layer, neuron)
    npmi = plain.pair_scorer(tiny_models.themed_documents())
    shown = mined.show("tiny", path, layer, neuron).to_pylist()
    for polarity, sign in (("pos", 1), ("neg", -1)):
        tokens = (sign * logits).topk(SMALL["pool_size"]).indices.tolist()
        place = f"({NEURON}) = ('{path}', {layer}, {neuron}, '{polarity}')"
        stored = mined.sql(f"select token_id from pool_tokens where {place} order by rank")
        assert stored["token_id"].to_pylist() == tokens

        words = {tokenizer.decode([token]).strip().lower() for token in tokens} & {
            *tiny_models.WORDS
        }
        word_sets = plain.star_heuristic(words, npmi, (0.1, 1), (4, 8))
        topics = [row for row in shown if row["polarity"] == polarity]
        assert set(topics[0]["word_pool"]) == words
        topics = [topic for topic in topics if topic["words"]]
        assert sorted(topic["word_set"] for topic in topics) == sorted(word_sets)
        optima = sorted((plain.best_mean_weight(s, npmi, 4) for s in word_sets), reverse=True)
        assert [topic["npmi"] for topic in topics] == pytest.approx(optima)
        assert [plain.mean_weight(topic["words"], npmi) for topic in topics] == pytest.approx(
            optima
        )
    assert any(row["words"] for row in shown)


@pytest.mark.parametrize(
    "scoring",
    [{}, {"min_pair_count": 40}, {"shrinkage": 5}, {"min_pair_count": 40, "unseen_npmi": 0}],
)
def test_stored_scores_equal_the_sql_definition(themes, tiny_gpt2, scoring):
    themes.mine(tiny_gpt2, "themes", layers=0, name="run", **QUICK | scoring)
    arguments = ", ".join(f"{name} := {value}" for name, value in scoring.items())
    scored = f"score_neuron_topics({arguments})" if scoring else "neuron_topic_coherence"
    both = themes.sql(f"""
        select topic_id, mined.npmi as stored, scored.npmi as defined
        from neuron_topics as mined
        full join {scored} as scored using (run, corpus, topic_id)
    """).to_pydict()
    assert len(both["stored"]) > 50
    assert both["stored"] == pytest.approx(both["defined"], abs=1e-12)
    query = "select avg(npmi) as npmi from neuron_topic_pairs('run', ?) where is_in_topic"
    assert rows(themes, query, both["topic_id"][0]) == [{"npmi": pytest.approx(both["stored"][0])}]


def test_pools_agree_with_their_words_and_topics(mined):
    assert not rows(
        mined,
        f"""
        with words as (select {NEURON}, count(*) as n from pool_words group by all),
        topics as (select {NEURON}, count(*) n, max(npmi) best from neuron_topics group by all)
        select * from pools left join words using ({NEURON}) left join topics using ({NEURON})
        where path <> 'random' and (word_count, topic_count, top1_npmi)
            is distinct from (words.n, coalesce(topics.n, 0), topics.best)
        """,
    )


def test_a_wider_slice_extends_the_run_to_the_rows_of_a_whole_one(
    themes, tiny_gpt2, mined_once, monkeypatch
):
    themes.mine(
        tiny_gpt2, "themes", paths="hi-c", layers=1, neurons="3,5-9", random_pools=300, **SMALL
    )
    themes.mine(tiny_gpt2, "themes", random_pools=1000, workers=3, **SMALL)
    assert len(rows(themes, "from runs")) == 1
    for relation, without in (
        ("neuron_topics", "run"),
        ("pool_tokens", "run"),
        ("pools", "run, logit_quantiles"),
    ):
        assert contents(themes, relation, without) == contents(mined_once, relation, without)
    monkeypatch.setattr(miner.Miner, "__call__", None)
    themes.mine(tiny_gpt2, "themes", layers=1, random_pools=10, seed=np.int64(0), **SMALL)


def test_a_second_corpus_computes_no_logits_and_document_order_is_no_matter(
    mined, tiny_gpt2, monkeypatch
):
    mined.add_corpus("reversed", tiny_models.themed_documents()[::-1])
    monkeypatch.setattr(Projector, "__call__", None)
    mined.mine(tiny_gpt2, "reversed", random_pools=1000, name="second", **SMALL)
    first, second = (
        contents(mined, f"neuron_topics where run = '{run}'", "run, corpus")
        for run in ("tiny-run", "second")
    )
    assert first == second != []


def test_the_integer_program_finds_the_same_scores(mined, tiny_gpt2):
    mined.mine(
        tiny_gpt2,
        "themes",
        paths="lo-i",
        layers=0,
        neurons="0-2",
        solver="milp",
        name="milp",
        **SMALL,
    )
    both = mined.sql("""
        select milp.npmi as milp, native.npmi as native, milp.is_optimal
        from neuron_topics as milp inner join neuron_topics as native using (topic_id)
        where milp.run = 'milp' and native.run = 'tiny-run'
    """).to_pydict()
    assert len(both["milp"]) > 3 and all(both["is_optimal"])
    assert both["milp"] == pytest.approx(both["native"])


def test_a_tokeniser_with_few_whole_words_gets_sub_word_recovery(themes, tmp_path):
    save_decoder(tmp_path / "llama", "llama", tiny_models.sentencepiece_tokenizer())
    limits = {"pool_size": 100, "word_limit": 30, "pool_size_step": 10, "topic_size": 4}
    themes.mine(tmp_path / "llama", "themes", layers=0, random_pools=0, **limits)
    settings = json.loads(rows(themes, "select parameters from runs")[0]["parameters"])
    chosen = ("words", "min_edge_npmi", "max_set_size", "max_neg_set_size")
    assert [settings[name] for name in chosen] == ["subword", 0.025, 32, 24]
    pools = rows(
        themes,
        f"""
        select word_count, token_count, count(*) as n
        from pools inner join pool_words using ({NEURON})
        group by {NEURON}, word_count, token_count
        """,
    )
    assert all(pool["n"] == pool["word_count"] < 30 for pool in pools)
    assert {pool["token_count"] % 10 for pool in pools} == {0}
    assert rows(themes, "from word_tokens where len(token_ids) > 1")


def test_a_model_is_its_weights(themes, tiny_gpt2, tmp_path):
    copy = shutil.copytree(tiny_gpt2, tmp_path / "tiny")
    one = {"paths": "lo-i", "layers": 0, **QUICK}
    themes.mine(tiny_gpt2, "themes", **one)
    themes.mine(copy, "themes", **one)
    assert len(rows(themes, "from runs")) == 1
    save_decoder(copy, seed=1)
    themes.mine(copy, "themes", **one)
    first, second = (row["model"] for row in rows(themes, "select model from models order by all"))
    assert (first, second[:5]) == ("tiny", "tiny@")
    assert themes.show(copy, "lo-i", 0, 0)["model"][0].as_py() == second
    assert themes.show("tiny", "lo-i", 0, 0)["model"][0].as_py() == first


def test_a_damaged_spool_file_is_computed_again(tmp_path):
    spool = Spool(tmp_path)
    spool.put("shard", {"rows": pa.table({"n": [1]})})
    assert "shard" in spool
    next(tmp_path.rglob("*.arrow")).write_bytes(b"")
    assert "shard" not in spool


def test_a_run_name_stands_for_one_set_of_settings(mined, tiny_gpt2):
    with pytest.raises(TopicscopeError, match="'tiny-run' exists with another"):
        mined.mine(tiny_gpt2, "themes", name="tiny-run", **QUICK | {"topic_size": 5})
    with pytest.raises(TopicscopeError, match="'tiny-run' has this model"):
        mined.mine(tiny_gpt2, "themes", name="again", **QUICK)


@pytest.mark.parametrize("form", ["array", "npy", "safetensors", "saelens"])
def test_directions_are_mined_as_neurons_are(mined, tiny_gpt2, tmp_path, form):
    output = transformers.AutoModel.from_pretrained(tiny_gpt2).h[2].mlp.c_proj
    matrix = (output.weight + output.bias).detach()
    np.save(tmp_path / "rows.npy", matrix.numpy())
    save_file({"steering": matrix}, tmp_path / "rows.safetensors")
    save_file({"W_enc": torch.ones(16, 40), "W_dec": matrix}, tmp_path / "sae_weights.safetensors")
    (tmp_path / "cfg.json").write_text('{"metadata": {"hook_name": "blocks.1.hook_resid_pre"}}')
    source = {"array": matrix, "saelens": tmp_path}.get(form, tmp_path / f"rows.{form}")
    mined.mine(tiny_gpt2, "themes", directions=source, random_pools=10, **SMALL)
    query = """
        select neuron, polarity, words, p_value from neuron_topics
        where path = ? and layer = ? order by all
    """
    assert rows(mined, query, "direction", 1 if form == "saelens" else 2) == rows(
        mined, query, "hi-i", 2
    )
    assert mined.search("owl", paths="hi-c")["run"][0].as_py() == "tiny-run"  # Not the latest.


def test_neurons_match_across_models_by_shared_words(mined, tmp_path):
    save_decoder(tmp_path / "other", "qwen2")
    mined.mine(tmp_path / "other", "themes", paths="lo-i", layers=0, name="other", **QUICK)
    [asked, *_] = others = rows(
        mined, "select topic_id, words from neuron_topics where run = 'other' order by all"
    )
    shared = {
        row["topic_id"]: len({*row["words"]} & {*asked["words"]})
        for row in rows(mined, "select topic_id, words from neuron_topics where run = 'tiny-run'")
    }
    similar = mined.sql(
        "select topic_id, shared_words from similar_topics('other', ?, 'tiny-run')",
        [asked["topic_id"]],
    )
    assert dict(zip(*similar.to_pydict().values(), strict=True)) == {
        k: n for k, n in shared.items() if n
    }
    query = """
        select topic_id_b, shared_words from neuron_matches where run_a = 'other' and topic_id_a = ?
    """
    matches = mined.sql(query, [others[0]["topic_id"]])
    assert (
        dict(zip(*matches.to_pydict().values(), strict=True))
        == {k: n for k, n in shared.items() if n >= 2}
        != {}
    )


def test_the_command_names_its_run_and_sums_it_up(themes, cli, tiny_gpt2, caplog):
    done = cli(
        "mine",
        tiny_gpt2,
        "--corpus",
        "themes",
        "--paths",
        "lo-c,hi-i",
        "--neurons",
        "10-19",
        *SMALL_FLAGS,
    )
    assert done.out.splitlines()[0] == "Run mine-tiny-themes"
    assert "pairs in 1 or more windows" in caplog.text
    counts = rows(themes, "select path, count(*) as pools from pools group by all order by all")
    assert [tuple(row.values()) for row in counts] == [("hi-i", 60), ("lo-c", 36), ("random", 7143)]


def test_real_distilgpt2_knows_some_subjects(tmp_path):
    warehouse = Warehouse(tmp_path / "real.duckdb")
    summary = warehouse.mine("distilgpt2", paths="hi-i", layers=4, neurons="0-99", random_pools=0)
    [positive, _] = summary.to_pylist()
    assert positive["model"] == "distilbert/distilgpt2"
    assert 350 < positive["words_per_pool"] < 600
    assert positive["top1_npmi"] > 0.15  # Random pools reach 0.08.
    assert rows(warehouse, "from neuron_topics where not is_optimal or len(words) <> 10") == []
    assert len(warehouse.show("distilbert/distilgpt2", "hi-i", 4, 0))
