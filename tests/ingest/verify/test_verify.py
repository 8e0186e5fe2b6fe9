import pickle
import shutil
from functools import partial

import numpy as np
import pytest
import torch
from tokenizers import Tokenizer, models, pre_tokenizers

from tests.ingest.verify.test_interventions import hooked, logit_change
from tests.tiny_models import (
    SMALL,
    THEMES,
    WORDS,
    add_themed_corpus,
    byte_level_tokenizer,
    random_decoder,
    save_decoder,
    sentencepiece_tokenizer,
    themed_documents,
)
from topicscope import TopicscopeError, Warehouse
from topicscope.ingest.engine.executors import LocalExecutor
from topicscope.ingest.verify import job as verify
from topicscope.ingest.verify import verifier

pytestmark = pytest.mark.slow

QUICK = {"token_budget": 400, "positions": 8, "contexts": 5}
ONE_NEURON = {"paths": "hi-i", "layers": 1, "neurons": 3, "random_pools": 0}


def rows(warehouse, query, *parameters):
    return warehouse.sql(query, parameters).to_pylist()


def findings(warehouse):
    effects = "select * exclude (words, verified_at) from topic_effects order by run, topic_id"
    contexts = "select * exclude (verified_at) from neuron_contexts order by layer, neuron, rank"
    return rows(warehouse, effects) + rows(warehouse, contexts)


def assert_same_findings(first, second):
    for row, other in zip(findings(first), findings(second), strict=True):
        assert row == pytest.approx(other, abs=1e-3)


@pytest.fixture
def twin(mined, tmp_path):
    return Warehouse(shutil.copy(mined.path, tmp_path / "twin.duckdb"))


@pytest.fixture
def readings(monkeypatch):
    """The neurons of each shard that runs the model."""
    seen, read = [], verifier.Verifier._read

    def counted(self, shard):
        seen.append(sum(map(len, shard.neurons.values())))
        return read(self, shard)

    monkeypatch.setattr(verifier.Verifier, "_read", counted)
    return seen


def add_wide_corpus(warehouse):
    """Sixty themes of eight words, so that a random pool seldom holds much of one."""
    themes = [[f"{a}{b}{c}o" for c in "bcdfghjk"] for a in "lmnprs" for b in "abcdefghij"]
    generator = np.random.default_rng(0)
    source = warehouse.path.with_name("wide.txt")
    source.write_text("\n".join(" ".join(generator.choice(theme, 12)) for theme in themes * 20))
    warehouse.add_corpus("wide", source, stopwords="none")
    words = ["<end>", *np.ravel(themes).tolist()]
    tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(words)}, "<end>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    return themes, tokenizer


WIDE = SMALL | {"pool_size": 40, "topic_size": 6, "paths": "hi-i", "random_pools": 100}


@torch.no_grad()
def test_two_planted_topics_are_found_flagged_and_verified(warehouse, tmp_path):
    themes, tokenizer = add_wide_corpus(warehouse)
    model = random_decoder("gpt2", tokenizer.get_vocab_size(), n_embd=64, tie_word_embeddings=False)
    planted = [set(themes[7]), set(themes[31])]
    direction = model.transformer.h[1].mlp.c_proj.weight[3]
    for word in planted[0] | planted[1]:
        model.lm_head.weight[tokenizer.token_to_id(word)] += direction
    save_decoder(tmp_path / "planted", tokenizer=tokenizer, model=model)

    warehouse.mine(tmp_path / "planted", "wide", layers=1, **WIDE)
    warehouse.verify(tmp_path / "planted", "wide", token_budget=2_000, positions=32)

    found = rows(
        warehouse,
        """
        select topics.polarity, topics.words, add_low, remove_high, is_verified
        from neuron_topics as topics inner join topic_effects using (run, topic_id)
        where q_value < 0.05 and topics.neuron = 3
        """,
    )
    assert [topic["polarity"] for topic in found] == ["pos", "pos"]
    # Planting ties the words together, so a neuron that points the same way by luck has them too.
    assert len(rows(warehouse, "from pools where q_value < 0.05 and neuron <> 3")) <= 2
    assert all(any(set(topic["words"]) <= theme for topic in found) for theme in planted)
    assert all(t["is_verified"] and t["remove_high"] < 0 < t["add_low"] for t in found)


@pytest.mark.parametrize("projection", ["paper", "centered"])
def test_random_weights_give_next_to_no_discoveries(warehouse, tmp_path, projection):
    _, tokenizer = add_wide_corpus(warehouse)
    save_decoder(tmp_path / "random", tokenizer=tokenizer, n_embd=64, n_inner=100)
    settings = WIDE | {"pool_size": 100, "topic_size": 4, "paths": "hi-c,hi-i"}
    warehouse.mine(tmp_path / "random", "wide", projection=projection, **settings)
    pools = rows(warehouse, "select topic_count, q_value from pools where path <> 'random'")
    assert sum(pool["topic_count"] > 0 for pool in pools) > 500  # There was much to be fooled by.
    assert sum(pool["q_value"] < 0.05 for pool in pools) <= 2


@pytest.mark.parametrize(
    ("family", "make_tokenizer", "words"),
    [("gpt2", byte_level_tokenizer, "whole-token"), ("llama", sentencepiece_tokenizer, "subword")],
)
def test_stored_figures_equal_plain_hooks(warehouse, tmp_path, family, make_tokenizer, words):
    tokenizer = make_tokenizer()
    model = save_decoder(tmp_path / "model", family, tokenizer)
    add_themed_corpus(warehouse)
    warehouse.mine(tmp_path / "model", "themes", **ONE_NEURON, **SMALL | {"words": words})
    texts = [" ".join(text.split()[:12]) for text in themed_documents(12, seed=1)]
    warehouse.add_corpus("read", texts)
    warehouse.verify(tmp_path / "model", "read", contexts=4)  # Each text is a stretch.

    passages = [tokenizer.encode(text).ids for text in texts]
    activations = [hooked(model, passage, 1, 3)[0] for passage in passages]
    changes = [
        logit_change(model, passage, 1, 3, values.argmax(), -values.max())
        for passage, values in zip(passages, activations, strict=True)
        if values.max() > 0
    ]
    spellings = "select word, flatten(list(token_ids)) as ids from word_tokens group by word"
    moved = {
        row["word"]: np.mean(changes, axis=0)[row["ids"]].mean()
        for row in rows(warehouse, spellings)
    }
    controls = np.array(list(moved.values()))  # So few words make one band.
    contexts = rows(warehouse, "from neuron_contexts order by rank")
    highest = sorted((values.max() for values in activations), reverse=True)[:4]
    assert [context["activation"] for context in contexts] == pytest.approx(highest, abs=1e-4)
    topics = rows(warehouse, "from topic_effects")
    assert topics
    for topic in topics:
        logits = np.mean([moved[word] for word in topic["words"]]) - controls.mean()
        assert topic["positions"] == len(changes)
        assert topic["remove_logits"] == pytest.approx(logits, abs=1e-4)
        assert topic["remove_effect"] == pytest.approx(logits / controls.std(), abs=1e-3)


def test_contexts_quote_their_documents_and_decide_what_follows(mined):
    texts = [f" {text}" for text in themed_documents(40, seed=2)]  # One token a word.
    mined.add_corpus("read", texts)
    mined.verify("tiny", "read", layers=2, neurons=5, contexts=6)
    stored = {
        row["document_id"]: row["text"]
        for row in rows(mined, "from stored.documents where corpus_id = 2")
    }
    contexts = rows(mined, "from neuron_contexts")
    assert len({context["document_id"] for context in contexts}) == 6
    for context in contexts:
        quoted = context["text_before"] + context["token"] + context["text_after"]
        assert context["token"] and quoted in stored[context["document_id"]]
    topics = rows(mined, "from topic_effects")
    assert any(topic["follow_share"] for topic in topics)
    for topic in topics:
        hits = [bool(set(c["text_after"].split()) & set(topic["words"])) for c in contexts]
        assert topic["follow_share"] == pytest.approx(np.mean(hits))


def test_neg_topics_move_the_other_way(mined):
    summary = mined.verify("tiny", "themes", layers=2, **QUICK).to_pylist()
    assert len(summary) == 4
    for row in summary:
        sign = 1 if row["polarity"] == "pos" else -1
        assert sign * row["remove_effect"] < -0.3 and sign * row["add_effect"] > 0.3
        assert row["verified_share"] > 0


def test_a_wider_slice_extends_the_run_with_the_same_results(mined, twin, readings, monkeypatch):
    mined.verify("tiny", "themes", sample=5, workers=1, **QUICK)
    mined.verify("tiny", "themes", sample=12, workers=2, **QUICK)
    before = mined.sql("from runs")
    mined.verify("tiny", "themes", sample=12, **QUICK)
    assert mined.sql("from runs") == before
    assert readings == [5] * 8 + [7] * 8
    assert rows(mined, "select status from runs where kind = 'verify'") == [{"status": "complete"}]
    monkeypatch.setattr(verify, "PASS_SIZE", 16 * 8)
    twin.verify("tiny", "themes", sample=12, **QUICK)
    assert_same_findings(mined, twin)


def test_without_a_slice_it_takes_a_sample(mined, readings, monkeypatch):
    monkeypatch.setattr(verify, "DEFAULT_SAMPLE", 7)
    for sample in (None, 0):
        mined.verify("tiny", "themes", sample=sample, token_budget=5)
    assert readings == [7, 113]


def test_a_later_mining_run_gets_effects_too(mined, tiny_gpt2):
    mined.verify("tiny", "themes", layers=1, neurons=3, **QUICK)
    mined.mine(tiny_gpt2, "themes", projection="centered", name="later", **ONE_NEURON, **SMALL)
    mined.verify("tiny", "themes", layers=1, neurons=3, **QUICK)
    ids = "select run, topic_id from {} where (site, layer, neuron) = ('mlp', 1, 3) order by all"
    assert rows(mined, ids.format("topic_effects")) == rows(mined, ids.format("neuron_topics"))
    assert rows(mined, "from topic_effects where run = 'later'")
    assert len(rows(mined, "from neuron_contexts")) == 5


def test_a_stopped_run_goes_on_from_its_finished_shards(mined, twin, readings, monkeypatch):
    def three_shards(self, work, inputs, *, concurrent):
        yield from (work(next(inputs)) for _ in range(3))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(LocalExecutor, "map", three_shards)
        mined.verify("tiny", "themes", sample=4, **QUICK)
    assert rows(mined, "from runs where status = 'unfinished'") and not findings(mined)
    mined.verify("tiny", "themes", sample=4, **QUICK)
    assert len(readings) == 8
    twin.verify("tiny", "themes", sample=4, **QUICK)
    assert_same_findings(mined, twin)


def test_shards_can_travel_to_other_processes(mined, twin, monkeypatch):
    mined.verify("tiny", "themes", sample=4, **QUICK)

    def elsewhere(self, work, inputs, *, concurrent):
        return map(pickle.loads(pickle.dumps(work)), pickle.loads(pickle.dumps(list(inputs))))

    monkeypatch.setattr(LocalExecutor, "map", elsewhere)
    twin.verify("tiny", "themes", sample=4, **QUICK)
    assert_same_findings(mined, twin)


def test_long_documents_are_read_past_the_context_length(mined):
    mined.add_corpus("long", ["rain" + " rain" * 2_999 + " owl"])
    mined.verify("tiny", "long", layers=0, contexts=1_000, positions=2)
    assert rows(mined, "from neuron_contexts where token = ' owl'")
    assert rows(mined, "select max(positions) as most from topic_effects") == [{"most": 2}]


def test_many_documents_are_preferred_to_long_ones(mined):
    mined.add_corpus("long", [" ".join(WORDS[i:] * 4) for i in range(20)])
    mined.verify("tiny", "long", sample=1, token_budget=630)  # Passages have 63 tokens.
    assert len(rows(mined, "select distinct document_id from neuron_contexts")) == 10


@torch.no_grad()
def test_a_neuron_that_never_fires_has_no_effect(warehouse, tmp_path):
    model = random_decoder("gpt2", byte_level_tokenizer().get_vocab_size())
    model.transformer.h[1].mlp.c_fc.bias[3] = -100
    save_decoder(tmp_path / "dead", model=model)
    add_themed_corpus(warehouse)
    warehouse.mine(tmp_path / "dead", "themes", **ONE_NEURON, **SMALL)
    warehouse.verify("dead", "themes", **QUICK)
    found = "select distinct positions, add_effect, follow_share, is_verified from topic_effects"
    assert [list(row.values()) for row in rows(warehouse, found)] == [[0, None, None, None]]


def test_a_corpus_of_one_token_gives_no_interval(mined):
    mined.add_corpus("one", [THEMES["birds"][0]])
    summary = mined.verify("tiny", "one", layers=0)
    assert set(summary["verified_share"].to_pylist()) == {None}
    found = "select distinct add_low, follow_share_elsewhere from topic_effects"
    assert [list(row.values()) for row in rows(mined, found)] == [[None, None]]


def test_the_command_prints_a_summary(mined, cli, caplog):
    flags = ["--layers", "2", "--neurons", "0-3", "--token-budget", "300", "--name", "check"]
    outcome = cli("verify", "tiny", "--corpus", "themes", *flags)
    assert outcome.code == 0 and "Run check" in outcome.out and "verified_share" in outcome.out
    assert "4 neurons on 300 tokens" in caplog.text


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--corpus", "nothing"], "Unknown corpus"),
        (["--corpus", "counts"], "holds counts only"),
        (["--layers", "3"], "outside 0-2"),
        (["--neurons", "40"], "outside 0-39"),
        (["--sample", "-1"], "sample must be"),
        (["--positions", "1"], "positions must be"),
        (["--token-budget", "0"], "token_budget must be"),
        (["--device", "abacus"], "no device"),
    ],
)
def test_bad_flags_start_no_run(mined, cli, flags, message):
    if "counts" in flags:
        mined.add_corpus("counts", ["owl hawk"], counts_only=True)
    outcome = cli("verify", "tiny", "--corpus", "themes", *flags)
    assert outcome.code == 1 and message in outcome.err
    assert not rows(mined, "from runs where kind = 'verify'")


def test_only_the_mined_weights_and_neurons_are_accepted(mined, tmp_path):
    folder = tmp_path / "other"
    save_decoder(folder, seed=1)
    with pytest.raises(TopicscopeError, match=r"No run has mined .*other"):
        mined.verify(folder, "themes")
    mined.mine(folder, "themes", **ONE_NEURON, **SMALL)
    with pytest.raises(TopicscopeError, match="No run has mined the chosen MLP neurons"):
        mined.verify(folder, "themes", layers=0)
    mined.trace(folder, "owl")
    save_decoder(folder, seed=2)
    for spelling in (folder, "other"):
        for command in (mined.verify, partial(mined.trace, by="write")):
            with pytest.raises(TopicscopeError, match="differ from those mined as other"):
                command(spelling, "themes")
