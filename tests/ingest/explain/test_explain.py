"""`explain` on tiny models, against plain transformers."""

import json
import pickle
import re
import shutil

import numpy as np
import pyarrow as pa
import pytest
import torch
import transformers
from scipy import stats

from tests.plain import blocks_and_mlp_outputs, predict_plainly
from tests.snapshots import column, stored_rows
from tests.tiny_models import (
    SMALL,
    THEMES,
    add_themed_corpus,
    all_bytes_tokenizer,
    byte_level_tokenizer,
    random_decoder,
    save_chat_model,
    save_decoder,
)
from topicscope import TopicscopeError, Warehouse
from topicscope.ingest.engine.executors import LocalExecutor
from topicscope.ingest.explain import activations as reading
from topicscope.ingest.explain import inputs, job, layers, text
from topicscope.ingest.explain.settings import ExplainSettings
from topicscope.ingest.models.decoder import open_decoder
from topicscope.warehouse.tables.corpora import find_corpus

pytestmark = pytest.mark.slow

pytest_plugins = ["tests.scoring_fixtures"]

QUICK = {"reference": "themes", "token_budget": 2_000, "pool_size": 100, "topic_size": 4}
TOKENIZER = byte_level_tokenizer()


def frame(warehouse, query):
    return warehouse.sql(query).to_pandas()


def mlp_output(model, layer):
    return blocks_and_mlp_outputs(model)[1][layer]


@torch.no_grad()
def plain_activations(model, layer, passage, opening=(0,)):
    seen = []
    hook = mlp_output(model, layer).register_forward_pre_hook(
        lambda _, given: seen.append(given[0])
    )
    model(torch.tensor([[*opening, *passage]]))
    hook.remove()
    return seen[0][0, len(opening) :].numpy()


def planted_model():
    """In layer 0, neuron 0 fires on birds and writes money, and neuron 1 never fires."""
    model = random_decoder("gpt2", TOKENIZER.get_vocab_size(), tie_word_embeddings=False)
    birds, money = (
        [
            token
            for token in range(model.config.vocab_size)
            if TOKENIZER.decode([token]).strip().lower() in THEMES[name]
        ]
        for name in ("birds", "money")
    )
    body, block = model.transformer, model.transformer.h[0]
    with torch.no_grad():
        body.wte.weight[birds, 0] = 30
        block.attn.c_proj.weight[:] *= 0.05
        block.ln_2.weight[0], block.ln_2.bias[0], body.ln_f.weight[1] = 1, 0, 1
        block.mlp.c_fc.weight[:, :2] = 0
        block.mlp.c_fc.weight[0, 0], block.mlp.c_fc.bias[0], block.mlp.c_fc.bias[1] = 10, -33, -30
        block.mlp.c_proj.weight[0] = torch.eye(16)[1]
        model.lm_head.weight[money, 1] = 1.5
    return model


@pytest.fixture(scope="module")
def planted_once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted")
    save_decoder(folder / "planted", tokenizer=TOKENIZER, model=planted_model())
    warehouse = Warehouse(folder / "planted.duckdb")
    add_themed_corpus(warehouse)
    warehouse.explain(folder / "planted", "themes", layers=0, **QUICK | {"topic_size": 8})
    return warehouse


@pytest.mark.parametrize(("model_type", "corpus"), [("gpt2", None), ("llama", "themes")])
def test_stored_figures_equal_plain_transformers(counted, tmp_path, model_type, corpus):
    model = save_decoder(tmp_path / "model", model_type)
    counted.explain(tmp_path / "model", corpus, layers=2, **QUICK)
    passages = frame(counted, "from stored.passages order by passage")
    real = [plain_activations(model, 2, passage) for passage in passages.token_ids]
    everywhere = np.concatenate(real)
    held_out = np.concatenate([real[index] for index in np.flatnonzero(passages.is_held_out)])
    assert 0.15 < len(held_out) / len(everywhere) < 0.25

    neurons = frame(counted, "from neurons order by neuron")
    patterns = frame(counted, "from neuron_patterns")
    concepts = counted.sql("from concepts order by concept_id").to_pylist()
    unread = [list(passage) for passage in passages.token_ids[passages.is_held_out]]
    assert set(patterns[patterns.neuron < 2].polarity) >= ({"pos", "neg"} if corpus else {"pos"})
    for (neuron, polarity), own in patterns[patterns.neuron < 2].groupby(["neuron", "polarity"]):
        row, (prefix, sign) = neurons.iloc[neuron], {"pos": ("", 1), "neg": ("neg_", -1)}[polarity]
        actual = np.maximum(sign * held_out[:, neuron], 0)
        checks = [(own, "weight", f"{prefix}baseline", f"{prefix}activation_score")]
        if polarity == row.label_polarity:
            checks.append((own[own.in_label], "label_weight", "label_baseline", "label_score"))
        for used, weight, baseline, score in checks:
            weights = dict(zip(used.concept_id, used[weight], strict=True))
            predicted = predict_plainly(concepts, weights, row[baseline], unread)
            expected = np.corrcoef(predicted, actual)[0, 1] if np.std(predicted) else 0
            assert row[score] == pytest.approx(expected, abs=1e-4)
    assert patterns.groupby("neuron").in_label.sum().max() <= 5
    for row in neurons.dropna(subset="label_score").itertuples():
        assert f"(score {row.label_score:.2f})" in row.label
    for row in patterns[patterns.in_label & (patterns.kind != "position")].itertuples():
        assert row.name in neurons.label[row.neuron]
    assert neurons.fire_share.to_numpy() == pytest.approx((everywhere > 0).mean(axis=0), abs=2e-3)
    assert neurons.max_activation.to_numpy() == pytest.approx(
        everywhere.max(axis=0, initial=0), rel=2e-3
    )

    texts = ["".join(tokens) for tokens in passages.tokens]
    for row in frame(counted, "from neuron_contexts where neuron < 5").itertuples():
        assert row.text_before + row.token + row.text_after == "".join(row.tokens)
        assert row.is_model_written == (corpus is None) == (not isinstance(row.document_id, str))
        assert any(
            np.allclose(
                own[start : start + len(row.tokens), row.neuron], row.activations, 2e-3, 1e-3
            )
            for own, whole in zip(real, texts, strict=True)
            if "".join(row.tokens) in whole
            for start in range(len(own) - len(row.tokens) + 1)
        )
        if row.rank == 1:
            peak = (np.max if row.polarity == "pos" else np.min)(everywhere[:, row.neuron])
            assert row.activation == pytest.approx(peak, rel=2e-3)

    written = mlp_output(model, 2).weight.detach()
    norm = model.transformer.ln_f if model_type == "gpt2" else model.model.norm
    written = written - written.mean(dim=1, keepdim=True) if model_type == "gpt2" else written.T
    logits = ((written * norm.weight) @ model.lm_head.weight.T).detach().numpy()
    assert neurons.logit_spread.to_numpy() == pytest.approx(logits.std(axis=1), rel=1e-4)
    assert neurons.logit_kurtosis.to_numpy() == pytest.approx(
        stats.kurtosis(logits.T) + 3, rel=1e-3
    )
    tokens = np.array([TOKENIZER.decode([token], False) for token in range(logits.shape[1])])
    assert neurons.top_tokens[0].tolist() == tokens[np.argsort(-logits[0])[:10]].tolist()
    assert neurons.bottom_tokens[0].tolist() == tokens[np.argsort(logits[0])[:10]].tolist()
    for row in frame(counted, "from neuron_topics where path = 'hi-i'").itertuples():
        scores = stats.zscore(logits[row.neuron]) * (1 if row.polarity == "pos" else -1)
        expected = np.mean([scores[tokens == f" {word}"] for word in row.words])  # Sub-words.
        assert row.strength == pytest.approx(expected, abs=1e-3)


def test_tokens_alone_and_set_into_text_equal_passes_of_their_own(counted, tmp_path, monkeypatch):
    model, seen = save_decoder(tmp_path / "model", "gpt_neox"), []
    monkeypatch.setattr(inputs, "BATCH_ROWS", 100)

    def recorded(model, step, features):
        seen.append((step.batch, reading.run_step(model, step, features)))
        return seen[-1][1]

    monkeypatch.setattr(job, "run_step", recorded)
    counted.explain(tmp_path / "model", "themes", layers=1, **QUICK)
    with_copies = [each for each in seen if len(each[0].places) and each[1].activations]
    assert {len(batch.passages[0]) == 1 for batch, _ in with_copies} == {True, False}
    for batch, stepped in with_copies:
        prefixes = [own[:place] for own in batch.passages for place in range(len(own))]
        for copy in (-1, -len(batch.places)):
            passage = [*prefixes[batch.places[copy]], batch.token_ids[copy]]
            expected = plain_activations(model, 1, passage)[-1]
            assert stepped.activations[0][copy] == pytest.approx(expected, abs=1e-4)


def test_a_planted_neuron_is_found_on_both_sides_and_labelled(planted_once):
    supported = frame(planted_once, "from neuron_topics where neuron = 0 and is_supported")
    assert sorted(zip(supported.path, supported.polarity, strict=True)) == [
        ("fires", "pos"),
        ("hi-i", "pos"),
    ]
    for row in supported.itertuples():
        assert set(row.words) <= set(THEMES["birds" if row.path == "fires" else "money"])
    [row] = planted_once.sql("from neurons where neuron = 0").to_pylist()
    assert row["activation_score"] > 0.95 and row["is_predicted"]
    fires, writes = row["label"].split("; ")
    assert row["label_score"] > 0.95 and fires.startswith("fires on words like ")
    assert set(re.match(r"fires on words like ([\w/]+)", fires)[1].lower().split("/")) <= set(
        THEMES["birds"]
    )
    assert set(writes.removeprefix("writes words like ").split(", ")) <= set(THEMES["money"])


def test_a_neuron_that_never_fires_has_no_score_pattern_context_or_topic(planted_once):
    [row] = planted_once.sql("from neurons where neuron = 1").to_pylist()
    assert (row["activation_score"], row["token_score"], row["fire_share"]) == (None, None, 0)
    assert row["label"].startswith("never fired on this text; ")
    for relation in (
        "neuron_patterns",
        "neuron_contexts",
        "(from neuron_topics where path = 'fires')",
    ):
        assert column(planted_once, f"from {relation} where neuron = 1") == []


def test_shuffled_activations_get_no_label_and_no_topic(counted, planted_once, monkeypatch):
    generator = np.random.default_rng(0)

    def shuffled(model, step, features):
        stepped = reading.run_step(model, step, features)
        if step.batch.starts[0] >= first_held_out:
            generator.permuted(stepped.activations[0], axis=0, out=stepped.activations[0])
        return stepped

    [first_held_out] = column(
        planted_once, "select report.training_tokens::integer from runs where kind = 'explain'"
    )
    monkeypatch.setattr(job, "run_step", shuffled)
    counted.explain(planted_once.path.with_name("planted"), "themes", layers=0, **QUICK)
    verdicts = column(counted, "select is_supported from neuron_topics where path = 'fires'")
    assert len(verdicts) > 20 and set(verdicts) == {False}
    assert column(counted, "from neuron_patterns where in_label") == []
    for label in column(counted, "select label from neurons where activation_score is not null"):
        assert label.startswith("mostly unexplained: no pattern predicts it (score 0.00); ")


def test_mine_tests_centred_directions_unless_it_draws_no_random_pools(counted, planted_once):
    folder = planted_once.path.with_name("planted")
    directions = np.vstack([np.eye(16)[1], np.random.default_rng(1).normal(size=(30, 16))])
    directions[1:, 1] = 0
    options = {"directions": directions, "projection": "centered", **SMALL, "topic_size": 8}
    counted.mine(folder, "themes", random_pools=0, **options)
    assert set(column(counted, "select is_supported from neuron_topics")) == {None}
    counted.mine(folder, "themes", random_pools=10, **options)
    assert column(counted, "select neuron from neuron_topics where is_supported") == [0]
    assert column(counted, "from neuron_topics where strength is null") == []


def test_slices_stops_and_other_processes_give_the_rows_of_one_whole_run(
    counted, tiny_gpt2, tmp_path, monkeypatch
):
    whole = Warehouse(shutil.copy(counted.path, tmp_path / "whole.duckdb"))
    whole.explain(tiny_gpt2, workers=2, **QUICK)
    steps, run_step = [], reading.run_step

    def elsewhere(self, work, shards, *, concurrent):
        return map(pickle.loads(pickle.dumps(work)), pickle.loads(pickle.dumps(list(shards))))

    def stop_once(model, step, features):
        steps.append(step.layer)
        if steps[-1] == 2 and steps.count(2) == 1:
            raise KeyboardInterrupt
        return run_step(model, step, features)

    monkeypatch.setattr(LocalExecutor, "map", elsewhere)
    monkeypatch.setattr(layers, "BLOCK_NEURONS", 16)
    monkeypatch.setattr(layers, "SIDES_AT_ONCE", 32)
    counted.explain(tiny_gpt2, layers=1, neurons="3,9-12", **QUICK)
    monkeypatch.setattr("topicscope.ingest.explain.job.run_step", stop_once)
    with pytest.raises(KeyboardInterrupt):
        counted.explain(tiny_gpt2, **QUICK)
    assert column(counted, "select status from runs") == ["unfinished"]
    stopped_at = len(steps)
    counted.explain(tiny_gpt2, **QUICK)
    assert set(steps[stopped_at:]) == {2}
    for query in (
        "select layer, neuron, label, round(activation_score, 3) from neurons order by all",
        "select layer, neuron, rank, text from neuron_patterns order by all",
        "select topic_id, words, is_supported from neuron_topics order by all",
        "select layer, neuron, rank, tokens from neuron_contexts order by all",
    ):
        assert counted.sql(query) == whole.sql(query)
    before = stored_rows(counted)
    counted.explain(tiny_gpt2, **QUICK)
    assert stored_rows(counted) == before
    assert not [path for path in counted._database.work_folder.iterdir() if path.is_dir()]


def test_a_second_slice_writes_no_text_and_runs_no_later_block(counted, tiny_gpt2, monkeypatch):
    counted.explain(tiny_gpt2, layers=0, **QUICK)
    ran, load = [], job.decoder_for_job

    def watched(*arguments):
        decoder = load(*arguments)
        for layer, module in enumerate(decoder.get().mlp_outputs):
            module.register_forward_hook(lambda *_, layer=layer: ran.append(layer))
        return decoder

    monkeypatch.setattr(job, "decoder_for_job", watched)
    monkeypatch.setattr(job, "write_text", None)
    counted.explain(tiny_gpt2, layers=1, **QUICK)
    assert ran == sorted(ran) and ran.count(0) == ran.count(1) == len(ran) / 2 > 0


def test_a_run_depends_on_the_corpus_that_it_read_and_an_export_can_withhold_it(
    counted, tiny_gpt2, tmp_path
):
    add_themed_corpus(counted, "other", seed=1)
    counted.explain(tiny_gpt2, "other", layers=0, **QUICK)
    assert column(counted, "select run || corpus from runs") == ["explain-tiny-otherother"]
    counted.export(tmp_path / "bare", format="duckdb", runs="explain-tiny-other", documents=False)
    bare = Warehouse(tmp_path / "bare/topicscope.duckdb")
    assert column(bare, "select count(*) from neurons") == [40]
    assert column(bare, "from neuron_contexts") == column(bare, "from stored.passages") == []
    counted.export(tmp_path / "reference", format="duckdb", corpora="themes")
    of_reference = Warehouse(tmp_path / "reference/topicscope.duckdb")
    assert column(of_reference, "select distinct corpus from documents") == ["themes"]
    with pytest.raises(TopicscopeError, match="explain-tiny-other"):
        counted.remove_corpus("other")
    counted.remove_corpus("other", cascade=True)
    rows = stored_rows(counted)
    assert rows["token_pools"] == rows["firing"] == rows["passages"] == []


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--corpus", "pets"], "too few to hold any out"),
        (["--corpus", "bare"], "holds counts only"),
        (["--corpus", "nowhere"], "Unknown corpus 'nowhere'"),
        (["--neurons", 40], "neurons has 40, which is outside 0-39"),
        (["--token-budget", 10], "token_budget must be between 256 and"),
    ],
)
def test_bad_input_gets_one_line_and_no_run(counted, cli, tiny_gpt2, flags, message):
    if "bare" in flags:
        counted.add_corpus("bare", ["owl hawk"], counts_only=True)
    outcome = cli("explain", tiny_gpt2, "--reference", "themes", *flags)
    assert outcome.code == 1 and message in outcome.err.splitlines()[-1]
    assert column(counted, "from runs") == []


def test_a_model_with_no_start_token_is_explained(counted, cli, tmp_path):
    save_chat_model(tmp_path / "model", all_bytes_tokenizer([]), None, pad_token=None)
    flags = ["--reference", "themes", "--token-budget", 300, "--layers", 0, "--format", "json"]
    [row] = json.loads(cli("explain", tmp_path / "model", *flags).out)
    assert (row["run"], row["neurons"]) == ("explain-model", 40)
    assert column(counted, "select parameters ->> 'start_tokens' from runs") == ["[]"]


@pytest.mark.parametrize(
    ("lengths", "held_out"), [([3] * 10, 6), ([40, 1, 1, 1], 9), ([1, 1, 43], 9)]
)
def test_a_fifth_of_the_tokens_is_held_out_however_uneven_the_documents(lengths, held_out):
    documents = np.repeat(np.arange(len(lengths)), lengths)
    passage = {"token_ids": [1] * 64, "is_conversation": False}
    passages = text.hold_out(pa.Table.from_pylist([passage] * len(documents)), documents)
    assert sum(passages["is_held_out"].to_pylist()) == held_out


def test_a_corpus_gives_some_long_passages_and_no_token_twice(counted, tmp_path):
    save_decoder(tmp_path / "model", n_positions=256)
    words = [" ".join(np.random.default_rng(row).choice(THEMES["birds"], 200)) for row in range(40)]
    counted.add_corpus("long", words)
    settings = ExplainSettings(tmp_path / "model", token_budget=2_000)
    with counted.connect() as connection:
        corpus = find_corpus(connection, "long")
    rows = text.read_corpus(counted._database, corpus, open_decoder(settings.model), settings)
    lengths = list(map(len, rows["token_ids"].to_pylist()))
    assert max(lengths) == 192 and lengths.count(64) > 20 and 1_900 < sum(lengths) <= 2_000
    assert len(set(rows["document_id"].to_pylist())) == len(rows)


def test_a_chat_model_also_reads_conversations_after_its_template(counted, tmp_path):
    save_chat_model(tmp_path / "model")
    counted.explain(tmp_path / "model", layers=0, neurons=0, **QUICK)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path / "model")
    model = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "model")
    turn = [{"role": "user", "content": "|?|"}]
    template = tokenizer.apply_chat_template(turn, add_generation_prompt=True, tokenize=False)
    head, middle = template.split("|?|")
    contexts = frame(
        counted,
        "from stored.explained_contexts inner join stored.passages using (run_id, passage) "
        "where is_conversation",
    )
    assert len(contexts) and not all(column(counted, "select is_conversation from stored.passages"))
    opening = tokenizer.encode(head, add_special_tokens=False)
    for row in contexts.itertuples():
        assert middle in "".join(row.tokens)
        real = plain_activations(model, 0, row.token_ids, opening)[row.first_place :, 0]
        assert row.activations == pytest.approx(real[: len(row.activations)], abs=1e-4)


def test_neurons_of_position_of_the_dip_and_of_confidence_are_labelled_so(counted, tmp_path):
    """Neuron 0 fires early in a text, 1 dips there, and 2 writes what the logits cannot see."""
    model = random_decoder("gpt2", TOKENIZER.get_vocab_size(), n_layer=1, tie_word_embeddings=False)
    body, block = model.transformer, model.transformer.h[0]
    with torch.no_grad():
        body.wpe.weight[1:5, 0] = 100
        block.attn.c_proj.weight[:] = 0
        block.ln_2.weight[0], block.ln_2.bias[0], body.ln_f.weight[1:3] = 1, 0, 0
        block.mlp.c_fc.weight[:, :2] = 0
        block.mlp.c_fc.weight[0, :2] = 10
        block.mlp.c_fc.bias[:2] = 10 * -(15**0.5) + torch.tensor([2, -0.75])
        block.mlp.c_proj.weight[2] = torch.eye(16)[1] - torch.eye(16)[2]
    save_decoder(tmp_path / "model", tokenizer=TOKENIZER, model=model)
    counted.explain(tmp_path / "model", "themes", neurons="0-3", **QUICK)
    labels = column(counted, "select label from neurons order by neuron")
    assert labels[0].startswith("fires in the first 4 tokens of the text")
    assert labels[1].startswith("fires negative in the first 4 tokens of the text")
    assert ["confidence" in label for label in labels] == [False, False, True, False]
