import importlib.util
import json
from collections import defaultdict
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from scipy.sparse import csr_matrix

from tests.scoring_fixtures import add_texts, rows
from tests.tiny_models import THEME_OF, THEMES, WORDS, themed_documents
from topicscope import TopicscopeError
from topicscope.ingest.models.checkpoints import open_checkpoint
from topicscope.ingest.models.sentence_embeddings import SentenceEmbedder
from topicscope.solve import topic_models
from topicscope.solve.assigners import Assigner, weigh
from topicscope.solve.composites import find_composites
from topicscope.solve.prodlda import ProdLda

pytestmark = pytest.mark.slow

pytest_plugins = ["tests.scoring_fixtures"]


@pytest.mark.parametrize(
    ("method", "epochs"),
    [("lda", 10), ("nmf", 5), ("kmeans", None), ("prodlda", 150), ("ctm", 150), ("bertopic", None)],
)
def test_each_method_finds_the_themes_and_assigns_them(counted, options_for, method, epochs):
    sets = counted.baseline(method, "themes", k=6, epochs=epochs, **options_for(method))
    assert sets.select(["method", "topics"]).to_pylist() == [{"method": method, "topics": 6}]
    topics = dict(rows(counted, "select topic_id, words[:5] from topics where topic_id >= 0"))
    pure = {
        topic_id: THEME_OF[words[0]]
        for topic_id, words in topics.items()
        if len({THEME_OF[word] for word in words}) == 1
    }
    assert len(set(pure.values())) >= 4
    best = rows(
        counted,
        "select document_id::int, arg_max(topic_id, weight), sum(weight) from document_topics "
        "group by 1",
    )
    assert [total for _, _, total in best] == pytest.approx([1] * 300, abs=1e-4)
    # Document i is of theme i mod 6.
    right = sum(pure.get(topic_id) == list(THEMES)[i % 6] for i, topic_id, _ in best)
    assert right >= 0.9 * 50 * 4
    [name] = sets["topic_set"].to_pylist()
    stored = counted.assign(name, wide=True).to_pandas()
    again = counted.assign(name, themed_documents(300)[::-1][:200], wide=True).to_pandas()
    weights = [column for column in stored if column.startswith("topic_")]
    assert again[weights].to_numpy() == pytest.approx(stored[weights][::-1][:200], abs=2e-3)


@pytest.mark.parametrize("method", ["lda", "nmf", "prodlda"])
def test_a_seed_fixes_the_topics(counted, method):
    for top_words in (5, 6):  # Two runs.
        counted.baseline(method, "themes", k=3, seeds=2, epochs=1, top_words=top_words)
    by_seed = defaultdict(list)
    query = """
        select seed, list(words[:5] order by topic_id)
        from topics inner join topic_sets using (topic_set) group by topic_set, seed
    """
    for seed, topics in rows(counted, query):
        by_seed[seed].append(topics)
    assert by_seed[0][0] == by_seed[0][1] != by_seed[1][0]


def test_a_wider_command_extends_the_run_and_beta_selects_from_its_seeds(counted, cli, monkeypatch):
    command = ["baseline", "nmf", "--corpus", "themes", "--epochs", 2, "--format", "json"]
    cli(*command, "-k", 4).json()
    fitted, fit = [], topic_models.fit_nmf
    monkeypatch.setattr(topic_models, "fit_nmf", lambda *a: fitted.append(a[1:3]) or fit(*a))
    printed = cli(*command, "-k", "3-4", "--seeds", 2, "--beta").json()
    assert fitted == [(3, 0), (3, 1), (4, 1)]
    assert [row["seed"] for row in printed] == [0, 1, None] * 2
    assert rows(counted, "select status from runs") == [("complete",)]
    scored = """
        select words, npmi from topics inner join topic_coherence using (topic_set, topic_id)
        where corpus = 'themes' and method = ? and topic_set like '%-k4-%' order by topic_id
    """
    pool, beta = rows(counted, scored, "nmf"), rows(counted, scored, "nmf-beta")
    assert beta[0][1] == pytest.approx(max(npmi for _, npmi in pool))
    assert len(beta) == 4
    assert all(words in [words for words, _ in pool] for words, _ in beta)


def test_test_documents_get_weights_but_are_not_trained_on(counted, tmp_path):
    texts = ["owl hawk wren"] * 5 + ["owl volcano", "volcano"]
    splits = ["train"] * 4 + ["dev", "test", "test"]
    source = tmp_path / "split.parquet"
    pq.write_table(pa.table({"id": list("abcdefg"), "text": texts, "split": splits}), source)
    counted.add_corpus("split", source, id_column="id", split_column="split")
    counted.baseline("lda", "split", k=2)
    assert rows(counted, "select report.documents::int from runs") == [(5,)]
    assert rows(counted, "select distinct len(words) from topics") == [(3,)]
    assert rows(counted, "select distinct document_id from document_topics order by 1") == [
        (document_id,) for document_id in "abcdef"
    ]
    counted.baseline("lda", "split", k=2, all_splits=True)
    assert rows(counted, "select count(*) from word_topics where word = 'volcano'") == [(2,)]


def test_words_from_limits_the_listed_words_and_not_the_weights(counted):
    add_texts(counted, "few", "owl hawk tax")
    counted.baseline("lda", "themes", k=2, epochs=1, words_from="few")
    assert rows(counted, "select distinct list_sort(words) from topics") == [
        (["hawk", "owl", "tax"],)
    ]
    totals = rows(counted, "select sum(weight), count(*) from word_topics group by topic_id")
    assert totals == [pytest.approx((1, len(WORDS)))] * 2


def test_a_corpus_too_small_gives_the_topics_it_can(counted, cli, caplog):
    outcome = cli("baseline", "nmf", "--corpus", "pets", "-k", 30, "--format", "json")
    [row] = outcome.json()
    assert row["k"] == 30
    assert 1 <= row["topics"] <= 5
    assert "only 5 words" in caplog.text


def test_words_in_most_documents_are_left_out_only_while_they_are_few():
    counts = np.eye(40, dtype=np.float32)
    counts[:, 7] = 1
    assert 7 not in topic_models.choose_words(csr_matrix(counts), 100, 0.5)
    counts[:, :10] = 1
    assert len(topic_models.choose_words(csr_matrix(counts), 100, 0.5)) == 40
    assert len(topic_models.choose_words(csr_matrix(counts), 100, 0.4)) == 30
    assert topic_models.choose_words(csr_matrix(counts), 3, 0.5).tolist() == [0, 1, 2]


def test_a_corpus_is_embedded_once(counted, embedder, monkeypatch):
    counted.baseline("ctm", "themes", k=2, epochs=1, embedding_model=str(embedder))
    monkeypatch.delattr(SentenceEmbedder, "embed")
    assert len(counted.baseline("ctm", "themes", k=3, epochs=2, embedding_model=str(embedder))) == 1


def test_embeddings_equal_sentence_transformers(embedder):
    library = pytest.importorskip("sentence_transformers")
    texts = [*themed_documents(20), "owl " * 100]
    reference = library.SentenceTransformer(str(embedder), device="cpu", local_files_only=True)
    reference.max_seq_length = 32
    ours = SentenceEmbedder(open_checkpoint(str(embedder)), torch.device("cpu")).embed(texts)
    assert ours == pytest.approx(reference.encode(texts, normalize_embeddings=True), abs=1e-5)


def test_a_missing_extra_says_how_to_install_it(counted, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(TopicscopeError, match=r'pip install "\.\[bertopic\]"'):
        counted.baseline("bertopic", "themes")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "lsa"}, "Choose from: lda"),
        ({"corpus": "nope"}, "Unknown corpus"),
        ({"k": "0"}, "outside"),
        ({"seed": -1}, "seed"),
        ({"embedding_model": "any"}, "embeds no documents"),
        ({"composites": True}, "prodlda or ctm"),
        ({"corpus": "bare"}, "counts only"),
        ({"corpus": "one"}, "at least 2 documents"),
    ],
)
def test_bad_input_stores_nothing(counted, options, message):
    if options.get("corpus") in ("bare", "one"):
        add_texts(counted, options["corpus"], "owl hawk", counts_only=options["corpus"] == "bare")
    with pytest.raises(TopicscopeError, match=message):
        counted.baseline(**{"method": "lda", "corpus": "themes", **options})
    assert rows(counted, "select count(*) from runs") == [(0,)]


def test_the_same_command_twice_at_once_fits_once(counted, monkeypatch):
    from topicscope.ingest.engine import lifecycle
    from topicscope.ingest.topic_sets import baseline

    open_job, fit_sets, fitted = lifecycle.open_job, baseline._fit_sets, []

    def after_another_process(*arguments):
        monkeypatch.setattr(lifecycle, "open_job", open_job)
        counted.baseline("lda", "themes", k=2, epochs=1)
        return open_job(*arguments)

    def counted_fit(database, run, fit, missing, *rest):
        fitted.extend(missing)
        fit_sets(database, run, fit, missing, *rest)

    monkeypatch.setattr(lifecycle, "open_job", after_another_process)
    monkeypatch.setattr(baseline, "_fit_sets", counted_fit)
    counted.baseline("lda", "themes", k=2, epochs=1)
    assert fitted == ["lda-themes-k2-seed0"]


def test_naming_a_run_later_takes_no_other_sets_name(counted):
    counted.score([["owl", "hawk"]], "themes", "x-k2-seed0")
    counted.baseline("lda", "themes", k=2, epochs=1)
    with pytest.raises(TopicscopeError, match="has a set 'x-k2-seed0'"):
        counted.baseline("lda", "themes", k=2, epochs=1, name="x")
    names = rows(counted, "select topic_set from topic_sets order by all")
    assert names == [("lda-themes-k2-seed0",), ("x-k2-seed0",)]


def test_kmeans_leads_with_the_most_coherent_of_its_distinctive_words(counted, options_for):
    """Two clusters of six themes, so that each has more words than belong together."""
    counted.baseline("kmeans", "themes", k=2, top_words=3, **options_for("kmeans"))
    scores = "select word_a, word_b, npmi from word_pairs where corpus = ? and window_size = 10"
    npmi = {frozenset(pair): score for *pair, score in rows(counted, scores, "themes")}
    main = dict(rows(counted, "select document_id::int, topic_id from document_main_topics"))
    holds = np.array([[word in text.split() for word in WORDS] for text in themed_documents(300)])
    for topic_id, words in rows(counted, "select topic_id, words from topics"):
        inside = holds[[main[row] == topic_id for row in range(300)]].mean(axis=0)
        weights = inside * np.log(np.maximum(inside / holds.mean(axis=0), 1))
        candidates = [WORDS[i] for i in np.argsort(-weights)[:32] if weights[i] > 0]

        def total(chosen):
            return sum(npmi.get(frozenset(pair), -1) for pair in combinations(chosen, 2))

        assert len(candidates) > 10
        assert total(words) == pytest.approx(max(map(total, combinations(candidates, 3))))


@pytest.mark.parametrize(("k", "found"), [(1, 1), (5, 2)])
def test_kmeans_takes_one_cluster_or_too_few_distinct_documents(counted, options_for, k, found):
    add_texts(counted, "copies", " / ".join(["owl hawk", "tax law"] * 4))
    sets = counted.baseline("kmeans", "copies", k=k, **options_for("kmeans"))
    assert sets["topics"].to_pylist() == [found]
    assert rows(counted, "select sum(documents) from topic_shares") == [(8,)]


def test_prodlda_assigns_as_its_own_encoder_does():
    torch.manual_seed(0)
    model, features = ProdLda(12, 9, 4), torch.rand(30, 12) * 3
    model.posterior(features)  # Moves the running statistics.
    expected = model.eval().posterior(features)[0].softmax(dim=1).detach().numpy()
    counts, embeddings = csr_matrix(features[:, :9].numpy()), features[:, 9:].numpy()
    ours = weigh(Assigner("prodlda", model.mean_encoder()), counts, embeddings)
    assert ours == pytest.approx(expected, abs=1e-6)


def test_lda_assigns_as_gensim_does():
    from gensim.models import LdaModel

    counts = csr_matrix(np.random.default_rng(0).poisson(np.kron(np.eye(3), np.ones((9, 5))) + 0.2))
    documents = topic_models._as_lists(counts)
    model = LdaModel(documents, num_topics=3, passes=20, random_state=0)
    gamma = model.inference(documents)[0]
    ours = weigh(Assigner("lda", {"exp_log_topics": model.expElogbeta}), counts)
    assert ours == pytest.approx(gamma / gamma.sum(axis=1, keepdims=True), abs=5e-3)


def test_composites_are_the_topics_active_together():
    weights = np.random.default_rng(0).dirichlet(np.ones(9), 300)
    is_active = weights > np.sort(weights)[:, -5].mean()
    groups = (group for size in range(1, 6) for group in combinations(range(9), size))
    expected = [g for g in groups if len(g) < 3 or is_active[:, g].all(axis=1).sum() >= 3]
    assert sorted(find_composites(weights)) == sorted(expected)
    assert 45 < len(expected) < 381


def test_a_composite_set_lists_the_best_words_of_summed_topics(counted):
    options = {"k": 4, "epochs": 2, "top_words": 10}
    plain = counted.baseline("prodlda", "themes", **options).to_pylist()
    both = counted.baseline("prodlda", "themes", composites=True, **options).to_pylist()
    assert [row["method"] for row in both] == ["prodlda", "prodlda-composite"]
    assert both[0] == plain[0]
    logits = defaultdict(dict)
    for word, topic_id, weight in rows(counted, "select word, topic_id, weight from word_topics"):
        logits[word][topic_id] = np.log(weight)
    scored = """
        select words, npmi from topics inner join topic_coherence using (topic_set, topic_id)
        where method = ? and corpus = 'themes' order by topic_id
    """
    chosen = rows(counted, scored, "prodlda-composite")
    for parts, (words, _) in zip(json.loads(both[1]["details"])["parts"], chosen, strict=True):
        assert words == sorted(logits, key=lambda w: -sum(logits[w][p] for p in parts))[:10]
    assert chosen[0][1] >= max(npmi for _, npmi in rows(counted, scored, "prodlda")) - 1e-9
