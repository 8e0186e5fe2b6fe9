"""Stored vectors against a plain computation, one sentence at a time, from transformers."""

import re
from collections import Counter, defaultdict

import numpy as np
import pytest
import torch
import transformers

from tests.tiny_encoders import (
    ARCHITECTURES,
    LAYERS,
    MAX_LENGTH,
    add_documents,
    save_encoder,
    themed_documents,
)
from topicscope.ingest.attention import job as attention_job
from topicscope.ingest.attention.encoder import Encoder

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return save_encoder(tmp_path_factory.mktemp("bert"))


@pytest.fixture(autouse=True)
def without_clusters(monkeypatch):
    """Clustering and scoring would take most of these tests' time."""
    monkeypatch.setattr(attention_job, "cluster_words", lambda *arguments: None)


def plain_attention(folder, sentences):
    """Yields each sentence's [layer, from, to], and its words with their pieces' positions."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModel.from_pretrained(folder, attn_implementation="eager")
    for sentence in sentences:
        inputs = tokenizer(sentence, return_tensors="pt")
        with torch.no_grad():
            layers = model(input_ids=inputs["input_ids"], output_attentions=True).attentions
        words = [
            (found[0].lower(), sorted({inputs.char_to_token(i) for i in range(*found.span())}))
            for found in re.finditer("[A-Za-z]+", sentence)
        ]
        yield np.array([layer[0].mean(0).double().numpy() for layer in layers]), words


def plain_vectors(folder, sentences, vocabulary):
    """(position vectors [layer, word, position], context cosines [layer + 1, word, word])"""
    rows = defaultdict(list)
    ties = np.zeros((LAYERS + 1, len(vocabulary), len(vocabulary)))
    for attention, words in plain_attention(folder, sentences):
        length = attention.shape[1]
        with_uniform = np.concatenate([attention, np.full((1, length, length), 1 / length)])
        known = [(vocabulary.index(word), pieces) for word, pieces in words if word in vocabulary]
        for word, pieces in known:
            padding = [(0, 0), (0, MAX_LENGTH - length)]
            rows[word].append(np.pad(attention[:, pieces].mean(1), padding))
            for other, targets in known:
                if other != word:
                    ties[:, word, other] += with_uniform[:, pieces][:, :, targets].mean((1, 2))
    positions = np.stack([np.mean(rows[word], axis=0) for word in range(len(vocabulary))], axis=1)
    cosines = []
    for tie in ties + ties.transpose(0, 2, 1):
        ppmi = np.log(np.maximum(tie * tie.sum() / np.outer(tie.sum(0), tie.sum(1)), 1))
        unit = ppmi / np.linalg.norm(ppmi, axis=1, keepdims=True)
        cosines.append(unit @ unit.T)  # An SVD that drops nothing keeps them.
    return positions, cosines


def stored(warehouse, kind, layer=0, corpus="text"):
    rows = warehouse.sql(
        "select word, vector from attention_vectors where kind = ? and layer = ? and corpus = ?",
        [kind, layer, corpus],
    )
    return {row["word"]: np.array(row["vector"]) for row in rows.sort_by("word").to_pylist()}


def occurrences(warehouse):
    rows = warehouse.sql("select distinct word, occurrences from attention_vectors").to_pylist()
    return {row["word"]: row["occurrences"] for row in rows}


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_vectors_equal_a_plain_computation(warehouse, tmp_path, monkeypatch, architecture):
    monkeypatch.setattr(attention_job, "SHARD_TOKENS", 300)
    folder = save_encoder(tmp_path / "model", architecture)
    documents = [text for text, _ in themed_documents(30)] + ["Owls, owls and rain."]
    add_documents(warehouse, "text", documents)
    warehouse.attention(folder, "text", k=3)
    sentences = [part.strip() for text in documents for part in re.findall(r"[^.]+\.", text)]
    vocabulary = list(stored(warehouse, "context"))
    positions, cosines = plain_vectors(folder, sentences, vocabulary)

    counts = Counter(re.findall("[a-z]+", " ".join(documents).lower()))
    assert occurrences(warehouse) == {w: n for w, n in counts.items() if w not in ("the", "and")}
    for layer in range(LAYERS):
        rows = np.stack(list(stored(warehouse, "position", layer).values()))
        padded = np.pad(rows, [(0, 0), (0, MAX_LENGTH - rows.shape[1])])
        np.testing.assert_allclose(padded, positions[layer], atol=1e-5)
        context = np.stack(list(stored(warehouse, "context", layer).values()))
        np.testing.assert_allclose(context @ context.T, cosines[layer], atol=1e-4)
    uniform = warehouse.sql(
        "select vector from stored.attention_vectors where kind = 'uniform' order by word"
    )
    control = np.array(uniform["vector"].to_pylist())
    np.testing.assert_allclose(control @ control.T, cosines[-1], atol=1e-4)
    assert np.abs(cosines[0] - cosines[-1]).max() > 0.05


def test_padding_does_not_leak_into_attention(warehouse, bert, monkeypatch):
    monkeypatch.setattr("topicscope.ingest.attention.passages.MIN_FILL", 0)  # One batch for both.
    add_documents(warehouse, "alone", ["owls hunt"])
    add_documents(warehouse, "text", ["owls hunt", "rain storm " * 12])
    for corpus in ("alone", "text"):
        warehouse.attention(bert, corpus, k=1)
    alone, batched = stored(warehouse, "position", 1, "alone"), stored(warehouse, "position", 1)
    for word in ("owls", "hunt"):
        length = len(alone[word])
        np.testing.assert_allclose(batched[word][:length], alone[word], atol=1e-6)
        assert len(batched[word]) > length
        assert not batched[word][length:].any()


@pytest.mark.parametrize("architecture", ["bert", "roberta"])
def test_text_past_the_context_length_is_seen(warehouse, tmp_path, architecture):
    add_documents(warehouse, "text", ["rain " * 1100 + "volcano"])
    warehouse.attention(save_encoder(tmp_path / "model", architecture), "text", k=2)
    assert occurrences(warehouse) == {"rain": 1100, "volcano": 1}
    assert stored(warehouse, "position")["volcano"].sum() == pytest.approx(1, abs=1e-5)


def test_a_word_that_meets_no_other_has_a_zero_context_vector(warehouse, bert):
    add_documents(warehouse, "text", ["owls hunt", "rain", "tax law"])
    warehouse.attention(bert, "text", k=2)
    lengths = {word: np.linalg.norm(v) for word, v in stored(warehouse, "context").items()}
    assert lengths == pytest.approx({"owls": 1, "hunt": 1, "rain": 0, "tax": 1, "law": 1})


def test_max_tokens_drops_the_word_that_it_cuts(warehouse, bert):
    add_documents(warehouse, "text", ["owls rain hunt tax"])  # hunt is tokens 3 to 6.
    warehouse.attention(bert, "text", k=1, max_tokens=4)
    assert occurrences(warehouse) == {"owls": 1, "rain": 1}


def test_pretokenized_words_may_hold_any_character(warehouse, bert):
    add_documents(warehouse, "text", ["new_york mp3 owls", "c++ owls"], pretokenized=True)
    warehouse.attention(bert, "text", k=2)
    assert occurrences(warehouse) == {"new_york": 1, "mp3": 1, "c++": 1, "owls": 2}


def test_batches_shrink_when_memory_runs_out(warehouse, bert, monkeypatch):
    for corpus in ("text", "tight"):
        add_documents(warehouse, corpus, themed_documents(9))
    warehouse.attention(bert, "text", k=2)
    roomy = Encoder.attention

    def tight(encoder, passages, layers):
        if len(passages) > 2:
            raise torch.OutOfMemoryError
        return roomy(encoder, passages, layers)

    monkeypatch.setattr(Encoder, "attention", tight)
    warehouse.attention(bert, "tight", k=2)
    expected, found = (stored(warehouse, "position", 1, name) for name in ("text", "tight"))
    np.testing.assert_allclose(list(found.values()), list(expected.values()), atol=1e-6)


def test_bfloat16_is_a_run_of_its_own_with_nearly_the_same_vectors(warehouse, bert):
    add_documents(warehouse, "text", themed_documents(9))
    for precision in ("float32", "bfloat16"):
        warehouse.attention(bert, "text", k=2, precision=precision, name=precision)
    query = "from attention_vectors where run = ? and kind = 'position' order by layer, word"
    exact, rough = (
        np.array(warehouse.sql(query, [run])["vector"].to_pylist())
        for run in ("float32", "bfloat16")
    )
    assert 0 < np.abs(exact - rough).max() < 0.05


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_word_weights_are_the_mean_attention_received(warehouse, tmp_path, architecture):
    folder = save_encoder(tmp_path / "model", architecture)
    sentences = ["Owls hunt, and owls nest!", "The rain."]
    expected = [
        (number, word, attention[1][:, pieces].mean())
        for number, (attention, words) in enumerate(plain_attention(folder, sentences), 1)
        for word, pieces in words
    ]
    found = warehouse.word_weights(folder, " ".join(sentences), layer=1).to_pylist()
    assert [(row["sentence"], row["word"].lower()) for row in found] == [e[:2] for e in expected]
    assert [row["attention"] for row in found] == pytest.approx([e[2] for e in expected], abs=1e-5)
