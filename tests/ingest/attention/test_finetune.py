import json
import shutil

import pytest
import torch
import transformers

from tests.tiny_encoders import ARCHITECTURES, THEMES, add_documents, save_encoder, themed_documents
from topicscope import TopicscopeError
from topicscope.ingest.attention.classifier import Classifier

pytestmark = pytest.mark.slow

QUICK = {"epochs": 1, "max_tokens": 8}


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return save_encoder(tmp_path_factory.mktemp("models") / "bert")


@pytest.fixture
def themes(warehouse):
    add_documents(warehouse, "themes", themed_documents(30))
    return warehouse


def weights(folder):
    return (folder / "model.safetensors").read_bytes()


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_it_learns_the_labels_and_writes_an_ordinary_folder(warehouse, cli, tmp_path, architecture):
    add_documents(warehouse, "themes", [*themed_documents(200), "An unlabelled owl."])
    model, out = save_encoder(tmp_path / "plain", architecture), tmp_path / "new" / "tuned"
    flags = ["--epochs", 8, "--learning-rate", 0.005, "--format", "json"]
    [report] = cli("finetune", model, "--corpus", "themes", "--out", out, *flags).json()
    assert (report["training_documents"], report["held_out_documents"]) == (140, 60)
    assert 1 / 3 <= report["majority_accuracy"] < 0.5
    assert report["accuracy"] > 0.8
    classify = transformers.pipeline("text-classification", out, device="cpu")
    texts = [f"The {' '.join(words[::2])}. The {words[0]} {words[2]}." for words in THEMES.values()]
    assert [guess["label"] for guess in classify(texts)] == list(THEMES)
    assert not list(out.glob(".*"))


def test_attention_takes_the_folder_as_a_model_of_its_own(themes, bert, tmp_path):
    themes.finetune(bert, "themes", tmp_path / "tuned", precision="bfloat16", **QUICK)
    themes.attention(tmp_path / "tuned", "themes", k=3, layers=0)
    runs = themes.sql("select kind, model, status, report from runs order by kind").to_pylist()
    assert [(run["kind"], run["model"], run["status"]) for run in runs] == [
        ("attention", "tuned", "complete"),
        ("finetune", "bert", "complete"),
    ]
    assert "majority_accuracy" in json.loads(runs[1]["report"])


def test_the_best_epoch_is_kept_and_scored_on_documents_that_did_not_choose_it(
    themes, bert, tmp_path, monkeypatch
):
    heads, seen, train = [], {}, Classifier.train

    def accuracy(classifier, examples, batch_size):
        documents = set(map(tuple, examples.sequences))
        if seen.setdefault("validation", documents) != documents:
            seen["test"] = documents
            return [0.3, 0.6, 0.8][len(heads) - 1]
        heads.append(classifier.model.classifier.weight.detach().clone())
        return [0.4, 0.9, 0.5][len(heads) - 1]

    def spied_train(classifier, examples, **options):
        seen["training"] = set(map(tuple, examples.sequences))
        return train(classifier, examples, **options)

    monkeypatch.setattr(Classifier, "accuracy", accuracy)
    monkeypatch.setattr(Classifier, "train", spied_train)
    [report] = themes.finetune(bert, "themes", tmp_path / "tuned", epochs=3).to_pylist()
    assert (report["best_epoch"], report["accuracy"]) == (2, 0.6)
    saved = transformers.AutoModelForSequenceClassification.from_pretrained(tmp_path / "tuned")
    assert [torch.equal(saved.classifier.weight, head) for head in heads] == [False, True, False]
    assert len(set.union(*seen.values())) == sum(map(len, seen.values()))
    assert (len(seen["test"]), report["test_documents"], report["held_out_documents"]) == (5, 5, 9)


def test_a_second_folder_leaves_the_record_of_the_first(themes, bert, tmp_path):
    folders = [str(tmp_path / name) for name in "ab"]
    for out in (*folders, folders[1]):
        assert themes.finetune(bert, "themes", out, **QUICK)["out"].to_pylist() == [out]
    [report] = map(json.loads, themes.sql("from runs")["report"].to_pylist())
    assert report["out"] == folders[0]
    assert [each["out"] for each in report["folders"].values()] == folders


def test_a_seed_fixes_the_weights_and_a_budget_the_tokens(themes, bert, tmp_path):
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        report = themes.finetune(
            bert, "themes", tmp_path / name, seed=seed, token_budget=160, **QUICK
        )
        assert report.select(["tokens", "held_out_documents"]).to_pylist() == [
            {"tokens": 160, "held_out_documents": 6}
        ]
    assert weights(tmp_path / "a") == weights(tmp_path / "b") != weights(tmp_path / "c")


def test_a_repeat_trains_nothing_and_no_folder_is_overwritten(themes, bert, tmp_path, monkeypatch):
    out = tmp_path / "tuned"
    out.mkdir()
    first = themes.finetune(bert, "themes", out, **QUICK)
    before = weights(out)
    monkeypatch.delattr(Classifier, "train")
    assert themes.finetune(bert, "themes", out, **QUICK) == first
    for taken in (out, bert, themes.path):
        with pytest.raises(TopicscopeError, match="holds something else"):
            themes.finetune(bert, "themes", taken, seed=1, **QUICK)
    assert weights(out) == before


def test_a_run_cannot_be_removed_while_it_trains(themes, bert, tmp_path, monkeypatch):
    def accuracy(*arguments):
        with pytest.raises(TopicscopeError, match="A job is working on tuning"):
            themes.remove_run("tuning")
        return 0.25

    monkeypatch.setattr(Classifier, "accuracy", accuracy)
    report = themes.finetune(bert, "themes", tmp_path / "tuned", name="tuning", **QUICK)
    assert report["accuracy"].to_pylist() == [0.25]


def test_a_repeat_clears_the_draft_of_a_killed_command(themes, bert, tmp_path, monkeypatch):
    out = tmp_path / "tuned"
    with monkeypatch.context() as killed, pytest.raises(AttributeError):
        killed.delattr(Classifier, "accuracy")
        killed.setattr(shutil, "rmtree", lambda *_, **__: None)
        themes.finetune(bert, "themes", out, **QUICK)
    assert list(out.glob(".draft-*"))
    themes.finetune(bert, "themes", out, **QUICK)
    assert weights(out) and not list(out.glob(".*"))


def test_running_out_of_memory_names_the_remedy_and_leaves_no_draft(
    themes, bert, tmp_path, monkeypatch
):
    def exhaust(*arguments):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(Classifier, "accuracy", exhaust)
    with pytest.raises(TopicscopeError, match="Lower --batch-size"):
        themes.finetune(bert, "themes", tmp_path / "tuned", **QUICK)
    assert not list((tmp_path / "tuned").iterdir())


def test_a_file_that_appears_during_training_and_the_model_both_survive(
    themes, bert, tmp_path, monkeypatch
):
    theirs = tmp_path / "tuned" / "config.json"
    monkeypatch.setattr(Classifier, "accuracy", lambda *arguments: theirs.write_text("mine") / 8)
    with pytest.raises(TopicscopeError, match="the model stays in"):
        themes.finetune(bert, "themes", theirs.parent, **QUICK)
    assert theirs.read_text() == "mine"
    assert len(list(theirs.parent.glob(".draft-*/model.safetensors"))) == 1


@pytest.mark.parametrize("change", [{"num_hidden_layers": 3}, {"intermediate_size": 8}])
def test_an_encoder_that_lacks_weights_is_not_filled_with_noise(themes, bert, tmp_path, change):
    broken = shutil.copytree(bert, tmp_path / "broken")
    transformers.AutoConfig.from_pretrained(bert, **change).save_pretrained(broken)
    with pytest.raises(TopicscopeError, match=r"lacks \d+ of the weights"):
        themes.finetune(broken, "themes", tmp_path / "tuned", **QUICK)


@pytest.mark.parametrize(
    ("documents", "flags", "message"),
    [
        (["owls hunt", "tax law"], [], "has no labels"),
        ([("owls hunt", "birds"), ("barn owls", "birds")], [], "has only the label 'birds'"),
        (themed_documents(9), ["--token-budget", 5], "Raise --token-budget"),
        (themed_documents(9), ["--epochs", 0], "epochs must be between 1 and 1,000"),
    ],
)
def test_bad_input_gets_one_line_and_no_folder(
    warehouse, cli, bert, tmp_path, documents, flags, message
):
    add_documents(warehouse, "text", documents)
    outcome = cli("finetune", bert, "--corpus", "text", "--out", tmp_path / "tuned", *flags)
    assert outcome.code == 1
    assert message in outcome.err
    assert not (tmp_path / "tuned").exists()
