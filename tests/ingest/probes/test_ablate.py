import numpy as np
import pytest
import torch
from scipy import stats

import topicscope
from tests.ingest.probes.test_find import BIRDS, MONEY, places, planted
from tests.ingest.probes.test_trace import PAIRS
from tests.tiny_models import THEMES, themed_documents
from topicscope.ingest.probes import ablation_texts
from topicscope.ingest.probes.neuron_groups import random_group, read_neurons

NEURONS = [(0, 3), (2, 10), (2, 39)]
NAMES = "0.3,2.10,2.39"
EXAMPLES = [" owl hawk eagle crow", " swan goose duck wren", " lark finch heron robin"]


def labelled(warehouse, count):
    texts = themed_documents(count)
    records = [{"text": f" {text}", "label": [*THEMES][i % 6]} for i, text in enumerate(texts)]
    warehouse.add_corpus("themes", records)


def test_the_change_in_loss_equals_plain_hooks(warehouse, each_family):
    others = [MONEY, " rain snow"]
    warehouse.add_corpus("other", others)
    rows = warehouse.ablate(each_family.folder, neurons=NAMES, examples=EXAMPLES, corpus="other")
    subject, _, other, _ = rows.to_pylist()
    for row, texts in ((other, others), (subject, EXAMPLES)):
        passages = list(map(each_family.ids, texts))
        plain = [each_family.losses(ids) for ids in passages]
        changes = [each_family.losses(ids, NEURONS) - each_family.losses(ids) for ids in passages]
        assert row["plain_loss"] == pytest.approx(np.concatenate(plain).mean(), abs=1e-4)
        assert row["loss_change"] == pytest.approx(np.concatenate(changes).mean(), abs=1e-4)
    interval = stats.ttest_1samp(np.mean(changes, axis=1), 0).confidence_interval()
    assert (subject["low"], subject["high"]) == pytest.approx(interval, abs=1e-4)
    assert subject["hurt_most"][0] == "".join(EXAMPLES).split()[np.argmax(changes)]
    assert subject["hurt_by"][0] == pytest.approx(np.max(changes), abs=1e-4)
    assert (subject["source"], other["source"]) == ("examples", "corpus other")


def test_losses_known_from_writing_equal_plain_hooks(warehouse, each_family, monkeypatch):
    texts, write = [], ablation_texts.model_written
    monkeypatch.setattr(
        ablation_texts, "model_written", lambda *a: texts.append(write(*a)) or texts[-1]
    )
    rows = warehouse.ablate(each_family.folder, "owl", neurons=NAMES, passages=3).to_pylist()
    for row, text in zip(rows[::2], texts, strict=True):
        plain, without = (
            np.mean([each_family.losses(ids, *edit)[text.prompt_tokens :] for ids in text.passages])
            for edit in ([], [NEURONS])
        )
        assert (row["plain_loss"], row["loss_change"]) == pytest.approx(
            (plain, without - plain), abs=1e-4
        )


def test_a_planted_neuron_is_proved_and_an_idle_one_is_not(warehouse, tmp_path):
    model = planted(tmp_path / "planted", 1)
    labelled(warehouse, 240)
    for neuron, verdict in (("1.7", "They matter to the subject"), ("1.8", "No clear effect")):
        rows = warehouse.ablate(model.folder, neurons=neuron, corpus="themes", label="birds")
        assert topicscope.details(rows)["verdict"].startswith(verdict)


def test_examples_that_pick_neurons_do_not_test_them(warehouse, plain):
    labelled(warehouse, 6 * 36)
    subject = {"corpus": "themes", "label": "birds", "limit": 5}
    rows = warehouse.ablate(plain.folder, **subject)
    assert rows["passages"].to_pylist() == [36 - 16, 36 - 16, 32, 32]
    assert set(read_neurons(rows)) == set(places(warehouse.find(plain.folder, **subject)))


def test_words_pick_a_corpuss_passages(warehouse, plain):
    warehouse.add_corpus("few", [" owl hawk", " tax owl", " fowl tax loan", " rain snow", " sail"])
    subject, _, other, _ = warehouse.ablate(plain.folder, "owl", corpus="few").to_pylist()
    assert (subject["passages"], subject["tokens"], other["passages"]) == (2, 4, 3)


def test_it_says_when_the_model_wrote_the_text(cli, plain, warehouse):
    arguments = "ablate", plain.folder, "owl", "--passages", "4"
    outcome = cli(*arguments)
    assert "The model wrote the subject and the other text" in outcome.out
    assert "Hurt most in subject text" in outcome.out and not warehouse.path.exists()
    first, again, reseeded = (
        cli(*arguments, "--format", "json", "--seed", n).json() for n in "001"
    )
    assert first == again != reseeded and {row["source"] for row in first} == {"model-written"}


def test_listed_neurons_need_no_subject_and_one_passage_has_no_interval(warehouse, plain):
    rows = warehouse.ablate(plain.folder, neurons=NEURONS, passages=2)
    assert rows["text"].to_pylist() == ["other"] * 2
    rows = warehouse.ablate(plain.folder, neurons=NEURONS, examples=EXAMPLES[:1], passages=2)
    assert rows["low"][0].as_py() is None and "no interval" in str(topicscope.details(rows))


def test_the_change_on_pairs_equals_plain_hooks(warehouse, plain):
    rows = warehouse.ablate(plain.folder, neurons=NAMES, pairs=PAIRS, passages=2)
    assert rows["text"].to_pylist() == ["pairs", "pairs", "twins", "twins", "other", "other"]

    def leads(column, removed=()):
        def loss(text):
            return plain.losses(plain.ids(text), removed)[-1]

        return np.array([loss(f"{p[column]} crow") - loss(f"{p[column]} loan") for p in PAIRS])

    for row, column in zip(rows.to_pylist()[::2], ("text", "against"), strict=False):
        drops = leads(column) - leads(column, NEURONS)
        expected = drops.mean(), *stats.ttest_1samp(drops, 0).confidence_interval()
        assert (row["loss_change"], row["low"], row["high"]) == pytest.approx(expected, abs=1e-4)
    change = (
        f"from {leads('text').mean():+.2f} to {leads('text', NEURONS).mean():+.2f} on the prompts"
    )
    assert change in " ".join(topicscope.details(rows)["notes"])


def test_prompts_that_pick_neurons_do_not_test_them(warehouse, plain):
    rows = warehouse.ablate(plain.folder, pairs=PAIRS, limit=4, passages=2)
    picked = warehouse.trace(plain.folder, pairs=PAIRS[::2], limit=4)
    listed = warehouse.ablate(plain.folder, neurons=picked, pairs=PAIRS[1::2], passages=2)
    assert rows.to_pylist() == listed.to_pylist()


def test_other_text_is_what_explain_wrote_and_early_blocks_run_once(explained, monkeypatch):
    monkeypatch.setattr(ablation_texts, "write_passages", None)
    block = explained._probe("tiny", None).decoder.mlp_outputs[1]
    explained.ablate("tiny", neurons="2.10", passages=4)  # The first question runs more.
    calls = []
    with block.register_forward_hook(lambda *_: calls.append(1)):
        rows = explained.ablate("tiny", neurons="2.10", passages=4)
    assert rows["source"].to_pylist() == ["model-written"] * 2 and len(calls) == 1
    assert rows["tokens"][0].as_py() == 4 * ablation_texts.WRITTEN_TOKENS


def test_a_random_group_has_other_neurons_of_the_same_layers():
    group = torch.arange(10) < torch.tensor([[0], [3], [8]])
    generator = np.random.default_rng(0)
    drawn = torch.stack([random_group(group, generator) for _ in range(50)])
    assert (drawn.sum(dim=2) == group.sum(dim=1)).all()
    assert drawn[:, 1].any(dim=0).tolist() == (~group[1]).tolist() and drawn[:, 2, 8:].all()


def test_ablating_ones_own_model_equals_plain_hooks_and_ends_with_the_block(each_family):
    ids, model = each_family.ids(BIRDS), each_family.model
    before, expected = each_family.losses(ids), each_family.losses(ids, NEURONS)
    for given, listed in ((model, NAMES), (model.base_model, NEURONS)):
        with pytest.raises(ZeroDivisionError), topicscope.ablated(given, listed):
            inside = each_family.losses(ids)
            1 / 0  # noqa: B018
        assert (inside == expected).all() and (inside != before).any()
        assert (each_family.losses(ids) == before).all()


def test_neurons_may_be_any_table_of_them(warehouse, plain):
    rows = warehouse.find(plain.folder, "owl", limit=3)
    assert read_neurons(rows) == read_neurons(rows.to_pandas()) == places(rows)
    for model, listed, message in (
        ("gpt2", NAMES, "loaded"),
        (plain.model, [2.10], "LAYER.NEURON"),
    ):
        with pytest.raises(topicscope.TopicscopeError, match=message):
            topicscope.ablated(model, listed)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Give a subject"),
        (["--neurons", "3.0"], "no neuron 3.0: the model has layers 0-2, each with neurons 0-39"),
        (["--neurons", "0.40"], "no neuron 0.40"),
        (["--neurons", "7"], "LAYER.NEURON"),
        (["--neurons", "0.-1"], "LAYER.NEURON"),
        (["--neurons", ","], "is empty"),
        (["--examples", "one.txt"], "make one passage"),
        (["oxygen", "--corpus", "themes"], "No document of the corpus holds oxygen"),
    ],
)
def test_bad_input_gets_one_line(mined, cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "one.txt").write_text(BIRDS)
    outcome = cli("ablate", "tiny", *arguments)
    assert outcome.code == 1 and message in outcome.err and outcome.err.count("\n") == 1
