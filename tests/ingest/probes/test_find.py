import numpy as np
import pytest
import torch

import topicscope
from tests.ingest.probes.conftest import Plain
from tests.tiny_models import THEMES, add_themed_corpus, byte_level_tokenizer, random_decoder
from topicscope.ingest.probes.requests import split_words
from topicscope.ingest.probes.subjects import count_words

pytestmark = pytest.mark.slow

BIRDS, MONEY = (" " + " ".join(THEMES[name]) for name in ("birds", "money"))


def places(rows):
    return list(zip(rows["layer"].to_pylist(), rows["neuron"].to_pylist(), strict=True))


def planted(folder, sign):
    """A LLaMA whose neuron 1.7 fires on birds with this sign, and so writes birds."""
    tokenizer = byte_level_tokenizer()
    model = random_decoder("llama", tokenizer.get_vocab_size())
    birds, mlp = tokenizer.encode(BIRDS).ids, model.model.layers[1].mlp
    with torch.no_grad():
        # Axis 0 of the residual stream says that a token is a bird, and axis 1 that the next is.
        embedding, unembedding = model.model.embed_tokens.weight, model.lm_head.weight
        embedding[:, :2], unembedding[:, :2] = 0, 0
        embedding[birds, 0], unembedding[birds, 1] = 5, 2
        for layer in model.model.layers:
            layer.self_attn.o_proj.weight.zero_()
            layer.mlp.down_proj.weight.mul_(0.05)[:2] = 0
        is_bird, bird_is_next = torch.eye(16)[:2]
        mlp.gate_proj.weight[7], mlp.up_proj.weight[7] = is_bird, sign * is_bird
        mlp.down_proj.weight[:, 7] = sign * bird_is_next / 2
    return Plain(folder, "llama", model)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_planted_neuron_comes_first_whichever_way_it_fires(warehouse, tmp_path, sign):
    folder = planted(tmp_path / "planted", sign).folder
    for subject in ({"words": THEMES["birds"]}, {"examples": [BIRDS, BIRDS[4:]]}):
        first = warehouse.find(folder, **subject).to_pylist()[0]
        assert (first["layer"], first["neuron"]) == (1, 7)
        assert {np.sign(first[name]) for name in ("fires", "writes", "peak")} == {sign}
        assert {first["peak_token"], *first["promotes"]} <= set(THEMES["birds"])
    assert not warehouse.path.exists()


def test_fires_equals_plain_activations_against_the_other_text(warehouse, each_family):
    texts = [{"text": BIRDS, "label": "birds"}, {"text": MONEY, "label": "money"}]
    warehouse.add_corpus("two", texts)
    rows = warehouse.find(each_family.folder, corpus="two", label="birds", limit=1000)
    on, off = (each_family.run(each_family.ids(text))[0][2:] for text in (BIRDS, MONEY))
    sizes = off.square().mean(dim=0).sqrt()
    assert 10 < len(rows) < 120 and rows == rows.sort_by([("score", "descending")])
    for row in rows.to_pylist():
        layer, neuron = row["layer"], row["neuron"]
        own = on[:, layer, neuron]
        excess = min(own.mean() - off[:, layer, neuron].mean(), own.mean(), key=abs)
        size = sizes[layer, neuron] + sizes[layer].median()
        assert row["fires"] == pytest.approx(float(excess / size), abs=1e-3)
        assert row["peak"] == pytest.approx(float(own.max() if excess > 0 else own.min()), abs=1e-3)


def test_writes_is_a_mean_logit_in_standard_deviations(warehouse, each_family):
    model, is_gpt2 = each_family.model, each_family.model.config.model_type == "gpt2"
    weights = torch.zeros(model.config.vocab_size)
    weights[[40, 50, 60]] = torch.tensor([0.5, 0.5, -1])
    found = warehouse._probe(each_family.folder, None).writes(weights)
    norm = [each for each in model.modules() if "Norm" in type(each).__name__][-1]
    with torch.no_grad():
        weight = each_family.outputs[2].weight
        rows = weight if is_gpt2 else weight.T
        logits = model.get_output_embeddings()(norm(rows) - norm(0 * rows))
    assert found[2].numpy() == pytest.approx(
        (logits @ weights / logits.std(dim=1)).numpy(), abs=1e-4
    )


def test_it_prints_the_widened_words_and_takes_phrases(cli, plain):
    outcome = cli("find", plain.folder, "violin", "string quartet", "--limit", "3")
    words = " ".join(outcome.out.partition("words: ")[2].partition(".")[0].split()).split(", ")
    assert words[:2] == ["violin", "string quartet"] and "cello" in words and len(words) == 20
    as_data = cli("find", plain.folder, "violin", "--limit", "3", "--format", "json")
    assert [row["label"] for row in as_data.json()] == [None] * 3 and "cello" in as_data.err


def test_an_unknown_word_gets_suggestions_and_is_used_by_its_tokens(warehouse, plain, caplog):
    rows = warehouse.find(plain.folder, "oxigen")
    assert len(rows) and topicscope.details(rows)["words"] == ["oxigen"]
    assert "No related words" in caplog.text and "Did you mean oxygen" in caplog.text


def test_a_topic_stands_for_its_words(warehouse, plain):
    add_themed_corpus(warehouse)
    warehouse.score([THEMES["money"][:4], THEMES["birds"][:4]], corpus="themes", name="mine")
    before = warehouse.path.read_bytes()
    rows = warehouse.find(plain.folder, topic="mine:1")
    assert rows == warehouse.find(plain.folder, THEMES["birds"][:4])
    assert warehouse.path.read_bytes() == before


def test_neurons_have_the_labels_that_show_gives(explained, tiny_gpt2):
    for model in ("tiny", tiny_gpt2):
        for rows in (explained.find(model, "owl", limit=2), explained.trace(model, "owl", limit=2)):
            shown = [explained.show("tiny", layer=a, neuron=b)["label"][0] for a, b in places(rows)]
            assert list(rows["label"]) == shown and not rows["label"].null_count


def test_the_table_fits_a_terminal_and_names_neurons_as_show_takes_them(explained, cli):
    lines = cli("find", "tiny", "owl", "--limit", "1").out.splitlines()
    label = explained.show("tiny", lines[2].split()[0])["label"][0].as_py()
    assert label.startswith(lines[3].strip()) and lines[3] and max(map(len, lines)) <= 120


def test_a_subject_that_no_neuron_answers_to_is_said_so(warehouse, plain, caplog):
    texts = {"a": BIRDS, "b": BIRDS}
    warehouse.add_corpus("same", [{"text": text, "label": key} for key, text in texts.items()])
    with pytest.raises(topicscope.TopicscopeError, match="No neuron of tiny both fires"):
        warehouse.find(plain.folder, corpus="same", label="a")
    warehouse.find(plain.folder, examples=[BIRDS * 3 + " tax"], corpus="same")
    assert "No neuron answers clearly" in caplog.text


def test_words_are_split_and_counted_whole():
    assert split_words(" owl  hawk owl") == ["owl", "hawk"]
    assert (
        split_words("barn  owl, hawk,") == split_words(["barn owl", "hawk"]) == ["barn owl", "hawk"]
    )
    assert count_words(["art", "c++", "new york"], "Art, part C++ New York art") == 3
    assert count_words(["art"], "partial arts") == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Give a subject"),
        ([" "], "Give a subject"),
        (["7"], "cannot write '7'"),
        (["owl\udcff"], "not UTF-8"),
        (["owl", "--limit", "0"], "limit must be"),
        (["owl", "--device", "tpu"], "no device 'tpu'"),
        (["--examples", "missing.txt"], "missing.txt"),
        (["--examples", "blank.txt"], "hold no text"),
        (["owl", "--examples", "birds.txt"], "not both"),
        (["--label", "birds"], "--label takes --corpus"),
        (["--corpus", "nothing", "--label", "a"], "Unknown corpus"),
        (["--corpus", "themes", "--label", "a"], "has no labels"),
        (["--topic", "3"], "TOPIC_SET:ID"),
        (["--topic", "nothing:3"], "Unknown topic set"),
    ],
)
def test_bad_input_gets_one_line(mined, cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "blank.txt").write_text("\n \n")
    (tmp_path / "birds.txt").write_text(BIRDS)
    outcome = cli("find", "tiny", *arguments)
    assert outcome.code == 1 and message in outcome.err and outcome.err.count("\n") == 1
