import numpy as np
import pytest
import torch
import transformers

from tests import tiny_models
from tests.tiny_models import SMALL, SMALL_FLAGS, THEMES, save_decoder
from topicscope import TopicscopeError
from topicscope.ingest.zstm import voting

pytestmark = pytest.mark.slow

DOCUMENTS = [*tiny_models.themed_documents(40), "rain " * 150 + "volcano"]


@torch.no_grad()
def plain_votes(folder, documents, max_tokens):
    model = transformers.AutoModel.from_pretrained(folder, dtype=torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    votes = np.zeros((3, 16), int)
    for layer, block in enumerate(model.h if hasattr(model, "h") else model.layers):
        block.register_forward_hook(
            lambda _, __, output, at=layer: np.add.at(votes[at], output.topk(3).indices.ravel(), 1)
        )
    for document in documents:
        ids = tokenizer.backend_tokenizer.encode(document, add_special_tokens=False).ids[
            :max_tokens
        ]
        for start in range(0, len(ids), 64):
            model(torch.tensor([ids[start : start + 64]]))
    return votes


@pytest.mark.parametrize(
    ("model_type", "max_tokens"),
    [("gpt2", None), ("gpt2", 20), ("llama", None), ("gpt_neox", None)],
)
def test_votes_equal_reading_one_document_at_a_time(
    mined, tmp_path, monkeypatch, model_type, max_tokens
):
    model = save_decoder(tmp_path / "voter", model_type)
    if model_type == "llama":  # As a large model is: kept in its stored precision.
        model.bfloat16().save_pretrained(tmp_path / "voter")
        monkeypatch.setattr("topicscope.ingest.models.decoder.MAX_COPIED_PARAMETERS", 0)
    mined.add_corpus("few", DOCUMENTS)
    mined.zstm(
        tmp_path / "voter",
        "few",
        2,
        vote_share=4,
        votes_per_token=3,
        max_tokens=max_tokens,
        **SMALL,
    )
    stored = mined.sql("select * from neuron_votes order by layer, neuron").to_pandas()
    expected = plain_votes(tmp_path / "voter", DOCUMENTS, max_tokens).ravel()
    assert stored.votes.tolist() == expected.tolist()
    assert stored.is_selected.tolist() == (expected > 4 * len(DOCUMENTS)).tolist()
    assert 0 < stored.is_selected.mean() < 1
    mined_neurons = mined.sql(
        "select distinct layer, neuron from pools where run like 'zstm%' order by all"
    )
    assert mined_neurons.to_pylist() == stored[stored.is_selected][["layer", "neuron"]].to_dict(
        "records"
    )


def test_topics_are_the_corpus_themes_and_name_their_neurons(mined, tiny_gpt2):
    topics = mined.zstm(
        tiny_gpt2, "themes", 6, max_shared_words=0, name="zero", **SMALL
    ).to_pylist()
    assert {topic["topic_set"] for topic in topics} == {"zero-lo-c-k6", "zero-lo-i-k6"}
    for topic in topics:
        assert any({*topic["words"]} <= {*words} for words in THEMES.values())
        source = mined.show("tiny", topic["path"], topic["layer"], topic["neuron"], run="zero")
        assert topic["words"] in source["words"].to_pylist()
    summary = mined.sql("select uniqueness, k from topic_set_summary where corpus = 'themes'")
    assert summary.to_pylist() == [{"uniqueness": 1, "k": 6}] * 2


def test_another_threshold_reuses_the_votes(mined, tiny_gpt2, monkeypatch):
    with pytest.raises(TopicscopeError, match="selects no neuron"):
        mined.zstm(tiny_gpt2, "themes", 2, vote_share=15, votes_per_token=1, name="z", **SMALL)
    monkeypatch.setattr(voting, "count_votes", None)
    assert (
        len(mined.zstm(tiny_gpt2, "themes", 2, vote_share=1, votes_per_token=1, name="z", **SMALL))
        == 4
    )


def test_naming_a_run_later_renames_its_topic_sets(mined, tiny_gpt2):
    for name in (None, "named"):
        mined.zstm(tiny_gpt2, "themes", 2, vote_share=15, name=name, **SMALL)
    assert mined.sql(
        "select distinct topic_set, source_run from topics order by all"
    ).to_pylist() == [
        {"topic_set": f"named-{path}-k2", "source_run": "named"} for path in ("lo-c", "lo-i")
    ]


def test_a_small_corpus_gives_what_it_can_and_says_why(mined, cli, tiny_gpt2, caplog):
    done = cli(
        "zstm", tiny_gpt2, "--corpus", "themes", "-k", 500, "--token-budget", 900, *SMALL_FLAGS
    )
    assert done.code == 0 and 6 < len(done.out.splitlines()) < 500
    assert "of 500 topics on lo-c: the corpus is too small" in caplog.text
    assert "a topic may share 3 words with the others, not 2" in caplog.text
    assert "Reading 900 tokens, from" in caplog.text


def test_a_corpus_with_no_word_set_gives_no_topic(mined, tiny_gpt2, caplog):
    mined.add_corpus("two words", ["owl hawk", "hawk"])
    assert len(mined.zstm(tiny_gpt2, "two words", **SMALL)) == 0
    assert "Only 0 of 20 topics" in caplog.text


def test_a_corpus_of_counts_cannot_vote(mined, tiny_gpt2):
    mined.add_corpus("counts", DOCUMENTS, counts_only=True)
    with pytest.raises(TopicscopeError, match="holds counts only"):
        mined.zstm(tiny_gpt2, "counts")


def test_the_control_draws_neurons_and_reads_no_text(mined, tiny_gpt2, monkeypatch):
    monkeypatch.setattr(voting, "count_votes", None)
    for seed in (0, 1):
        assert len(mined.zstm(tiny_gpt2, "themes", 2, random_share=0.25, seed=seed, **SMALL)) == 4
    drawn = "select list(distinct [layer, neuron]) from pools where run like 'zstm%' group by run"
    first, second = (sorted(neurons) for neurons in mined.sql(drawn)[0].to_pylist())
    assert len(first) == len(second) == 3 * 16 / 4
    assert first != second


@torch.no_grad()
def test_a_model_whose_tokeniser_adds_a_start_token_votes_after_it(mined, tmp_path):
    folder = tmp_path / "voter"
    model = save_decoder(folder, "gemma2", tiny_models.byte_fallback_tokenizer())
    documents, expected = [" ".join(each.split()[:6]) for each in DOCUMENTS], np.zeros(16, int)
    model.model.layers[1].register_forward_hook(
        lambda _, __, output: np.add.at(expected, output[0, 1:].argmax(dim=1), 1)
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    for document in documents:
        model(**tokenizer(document, return_tensors="pt"))
    mined.add_corpus("few", documents)
    mined.zstm(folder, "few", 2, votes_per_token=1, **SMALL | {"words": "subword"})
    found = mined.sql("select votes from neuron_votes where layer = 1 order by neuron")
    assert found[0].to_pylist() == expected.tolist()
