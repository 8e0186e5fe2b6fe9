from functools import partial

import numpy as np
import pytest
from transformers import AutoTokenizer

from tests.ingest.verify.test_interventions import hooked
from tests.plain import blocks_and_mlp_outputs
from tests.tiny_models import CONFIGS, SMALL, save_decoder, sentencepiece_tokenizer
from topicscope.ingest.models import decoder

TEXT = "owl hawk sparrow tax"


@pytest.mark.parametrize("family", CONFIGS)
def test_it_lists_the_neurons_that_write_most(warehouse, tmp_path, family):
    tokenizer = sentencepiece_tokenizer()
    model = save_decoder(tmp_path, family, tokenizer)
    tokens = AutoTokenizer.from_pretrained(tmp_path)(TEXT).input_ids
    activations = np.stack([hooked(model, tokens, layer, slice(None))[0] for layer in range(3)], 1)
    weights = np.stack([each.weight.detach() for each in blocks_and_mlp_outputs(model)[1]])
    written = abs(activations) * np.linalg.norm(weights, axis=2 if family == "gpt2" else 1)

    rows = warehouse.trace(tmp_path, TEXT, by="write", top=4).to_pylist()
    assert len(rows) == 4 * len(tokens)
    assert "".join(row["token"] for row in rows[::4]).replace("▁", "").replace(
        " ", ""
    ) == TEXT.replace(" ", "")
    for row in rows:
        place = row["position"], row["layer"], row["neuron"]
        ranked = np.sort(written[row["position"]], axis=None)
        assert row["activation"] == pytest.approx(activations[place], abs=1e-4)
        assert row["write_norm"] == pytest.approx(ranked[-row["rank"]], abs=1e-4)


def test_another_text_discounts_what_it_wakes_too(warehouse, tiny_gpt2):
    trace = partial(warehouse.trace, tiny_gpt2, by="write")
    here, there = (trace(text, top=40, layers=1).to_pandas() for text in (TEXT, "rain snow piano"))
    usual = there.groupby([there.neuron, there.activation < 0]).write_norm.max()
    sides = zip(here.neuron, here.activation < 0, strict=True)
    here["excess"] = here.write_norm - [usual.get(side, 0) for side in sides]
    expected = here.loc[here.groupby("position").excess.idxmax()]
    found = trace(TEXT, top=1, layers=1, against="rain snow piano").to_pandas()
    assert list(found.neuron) == list(expected.neuron) != list(here.neuron[::40])
    assert list(found.write_norm) == pytest.approx(list(expected.write_norm), abs=1e-4)


def test_each_neuron_has_a_topic_on_the_side_of_its_activation(mined):
    before = mined.path.read_bytes()
    rows = mined.trace("tiny", TEXT, by="write", top=100, layers=1).to_pylist()
    assert len(rows) == 4 * 40 and {row["layer"] for row in rows} == {1}
    assert {row["polarity"] for row in rows} == {"pos", "neg"}
    topics = {row["topic_id"]: row for row in mined.sql("from neuron_topics").to_pylist()}
    for row in rows:
        topic = topics[row["topic_id"]]
        assert topic["site"] == "mlp" and (topic["polarity"] == "neg") == (row["activation"] < 0)
        assert all(topic[name] == row[name] for name in ("layer", "neuron", "words"))
    assert mined.path.read_bytes() == before


def test_a_hub_model_that_was_last_read_from_a_copy_is_found_there(mined):
    expected = mined.trace("tiny", TEXT)
    with mined._database.write() as connection:
        connection.execute("update stored.models set model = 'owner/tiny', revision = 'abc'")
    assert mined.trace("owner/tiny", TEXT)["neuron"] == expected["neuron"]


def test_the_model_is_loaded_once(mined, monkeypatch):
    loads, load = [], decoder.load_decoder
    monkeypatch.setattr(decoder, "load_decoder", lambda *given: loads.append(1) or load(*given))
    assert mined.trace("tiny", TEXT) == mined.trace("tiny", TEXT)
    assert len(loads) == 1


def test_the_command_names_what_is_not_mined(mined, cli, tiny_gpt2, caplog):
    settings = SMALL | {"random_pools": 0, "seed": 1}
    mined.mine(tiny_gpt2, "themes", paths="hi-i", layers=0, name="first-layer", **settings)
    mined.mine(tiny_gpt2, "themes", paths="lo-i", layers=0, **settings | {"seed": 2})
    outcome = cli("trace", "tiny", TEXT, "--run", "first-layer", "--layers", "2")
    assert '" hawk"' in outcome.out and "(not mined)" in outcome.out
    assert "run first-layer" in caplog.text and "topicscope mine" in outcome.err
    rows = cli("trace", "tiny", TEXT, "--run", "tiny-run", "--format", "json").json()
    assert len(rows) == 12 and all(row["words"] for row in rows)


def test_typed_text_cannot_drive_the_terminal(mined, cli):
    outcome = cli("trace", "tiny", "owl \x1b[2J\x9b hawk")
    assert outcome.code == 0 and not {"\x1b", "\x9b"} & set(outcome.out)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([""], "The text is empty"),
        ([" \n"], "The text is empty"),
        (["owl", "--against", ""], "The text is empty"),
        (["7"], "finds no token"),
        (["owl \udcff"], "not UTF-8"),
        ([" rain" * 64], "has 64 tokens, and the context of tiny has room for 63"),
        (["owl", "--top", "0"], "top must be"),
        (["owl", "--layers", "3"], "outside 0-2"),
        (["owl", "--run", "nothing"], "Unknown run"),
    ],
)
def test_bad_input_gets_one_line(mined, cli, arguments, message):
    outcome = cli("trace", "tiny", *arguments)
    assert outcome.code == 1 and message in outcome.err and outcome.err.count("\n") == 1
