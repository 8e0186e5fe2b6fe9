"""Pages that run the model give what its commands give."""

import re
import socket
from functools import partial

import huggingface_hub
import pytest
import streamlit as st
import torch
import transformers

from tests import planting
from tests.dashboards.conftest import parameters
from tests.ingest.models.test_features import saelens
from tests.tiny_models import SMALL, add_themed_corpus, save_chat_model
from tests.wired_models import QUICK
from topicscope.ingest.models import hub as hub_files
from topicscope.warehouse.results import details

pytestmark = pytest.mark.slow

TEXT = " owl hawk tax"


def neurons_of(page):
    links = map(parameters, page.links("<b>Layer"))
    return [{name: int(link[name]) for name in ("layer", "neuron")} for link in links]


def test_typed_text_is_shaded_by_what_transformers_computes(visit, explained_once, tiny_gpt2):
    model, seen = transformers.AutoModelForCausalLM.from_pretrained(tiny_gpt2), []
    model.transformer.h[1].mlp.c_proj.register_forward_pre_hook(lambda _, x: seen.append(x[0]))
    ids = transformers.AutoTokenizer.from_pretrained(tiny_gpt2).encode(TEXT)
    model(torch.tensor([[0, *ids]]))
    page = visit(explained_once, "neuron", layer=1, neuron=10, text=TEXT)
    spans = page.markup.partition('class="typed"')[2].split("<span")[1:4]
    for span, word, value in zip(spans, TEXT.split(), seen[0][0, 1:, 10], strict=True):
        assert f'title="{value:.2f}"' in span and word in span
    rows = explained_once.activations("tiny", "1.10", TEXT)
    lines = page.markup.partition('class="typed"')[2].partition("</table>")[0].split("<tr>")[3:]
    for line, column in zip(lines, ("label_predicted", "predicted"), strict=True):
        assert re.findall('title="(.*?)"', line) == [f"{v:.2f}" for v in rows[column].to_pylist()]
    long = visit(explained_once, "neuron", layer=1, neuron=10, text=" owl" * 100).text
    assert "Shorten it" in long and "Patterns" in long


def test_find_lists_the_commands_neurons_and_passes_on_its_warnings(visit, explained_once):
    page = visit(explained_once, "search", words="owl sparow", view="find", limit=5)
    expected = explained_once.find("tiny", "owl sparow", limit=5)
    assert neurons_of(page) == expected.select(["layer", "neuron"]).to_pylist()
    assert "Did you mean sparrow" in page.text


def test_ablation_gives_the_commands_figures(visit, explained_once):
    page = visit(explained_once, "search", words="owl hawk", view="ablate", corpus="themes")
    expected = explained_once.ablate("tiny", "owl hawk", corpus="themes")
    assert all(
        f"{row['loss_change']:+.3f}{row['low']:+.3f}" in page.text for row in expected.to_pylist()
    )
    notes = [note for note in details(expected)["notes"] if not note.startswith("Removed")]
    assert all(note in page.text and "--" not in note for note in notes)
    removed = map(parameters, page.links("<b>Layer"))
    assert [f"{each['layer']}.{each['neuron']}" for each in removed] == details(expected)["neurons"]


def test_steering_gives_the_commands_samples(visit, explained_once):
    page = visit(explained_once, "search", words="owl", view="steer", prompt=" tax<b>")
    expected = explained_once.steer("tiny", " tax<b>", toward="owl", samples=5)
    assert all(f" tax<b>{text}" in page.text for text in expected["text"].to_pylist())
    assert details(expected)["verdict"] in page.text


def test_trace_explains_the_likeliest_token_or_the_one_that_is_clicked(visit, explained_once):
    page = visit(explained_once, "trace", text=TEXT)
    links = [parameters(link) for link in page.links("<small>") if link.startswith("/trace")]
    twins = {"text": TEXT, "against": " rain hawk tax", "next": "loan", "versus": "crow"}
    for address in ({"text": TEXT}, links[1], twins):
        drawn = visit(explained_once, "trace", **address)
        expected = explained_once.trace("tiny", **{key: address.get(key) for key in twins})
        assert neurons_of(drawn) == expected.select(["layer", "neuron"]).to_pylist()
        assert f"Why “{expected['next_token'][0].as_py().strip()}”" in drawn.text
        assert f"{expected['measured'][0].as_py():+.2f}" in drawn.text
        assert expected["label"][0].as_py() in drawn.text
        assert all(note in drawn.text and "--" not in note for note in details(expected)["notes"])
        assert drawn.markup.count('title="Open neuron') == len(expected)
    heads = explained_once.trace("tiny", **twins, heads=True).to_pylist()[0]
    name = f"Layer {heads['layer']}, head {heads['head']}"
    assert name in visit(explained_once, "trace", **twins, list="heads").text


def test_trace_answers_a_question_to_a_chat_model_or_continues_it(visit, warehouse, tmp_path):
    save_chat_model(tmp_path / "chat")
    add_themed_corpus(warehouse)
    warehouse.mine(tmp_path / "chat", "themes", random_pools=0, layers=0, neurons=0, **SMALL)
    assert "the model answers it" in visit(warehouse, "trace", text="owl?", against="hawk?").text
    assert "the model continues it" in visit(warehouse, "trace", text="owl?", reading="plain").text


def test_a_neuron_that_cannot_be_opened_says_why_and_gives_the_command(visit, explained):
    planting.edit(explained, "delete from stored.pools where layer > 0")
    page = visit(explained, "search", words="owl", view="find")
    layers = explained.find("tiny", "owl")["layer"].to_pylist()
    assert len(neurons_of(page)) == layers.count(0) < len(layers)
    assert page.text.count("not explained yet") == len(layers) - layers.count(0)
    missing = ",".join(map(str, sorted(set(layers) - {0})))
    assert re.search(rf"topicscope explain \S+ --layers {missing} ", page.text)


def test_an_autoencoder_s_features_run_as_neurons_do(visit, explained, tiny_gpt2, tmp_path):
    folder = saelens(tmp_path / "sae")
    explained.explain(tiny_gpt2, "themes", directions=folder, name="sae", **QUICK)
    real = explained.activations("tiny+sae", "1.3", TEXT)["activation"].to_pylist()
    page = visit(explained, "neuron", run="sae", layer=1, neuron=3, text=TEXT)
    typed = page.markup.partition('class="typed"')[2]
    assert re.findall('title="(.*?)"', typed)[:3] == [f"{value:.2f}" for value in real]
    found = explained.find(tiny_gpt2, "owl", directions=folder).select(["layer", "neuron"])
    page = visit(explained, "search", run="sae", words="owl", view="find")
    assert neurons_of(page) == found.to_pylist()
    assert "--directions" in visit(explained, "trace", run="sae", text=TEXT).text


@pytest.mark.parametrize("hub", ["refuses", "hangs"])
def test_a_hub_that_is_down_costs_only_the_typed_text(visit, explained, monkeypatch, hub):
    planting.edit(explained, "update stored.models set source = 'nobody/tiny', revision = 'a1b2'")
    st.cache_resource.clear()
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if hub == "hangs":
            server.listen()
        endpoint = f"http://127.0.0.1:{server.getsockname()[1]}"
        download = partial(huggingface_hub.snapshot_download, endpoint=endpoint)
        monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
        monkeypatch.setattr(
            huggingface_hub, "model_info", huggingface_hub.HfApi(endpoint).model_info
        )
        monkeypatch.setattr(hub_files, "HUB_TIMEOUT_SECONDS", 0.2)
        text = visit(explained, "neuron", layer=1, neuron=10, text=TEXT).text
    assert "tiny cannot be loaded" in text and "Could not download model 'nobody/tiny" in text
    assert "Contexts" in text and "Patterns" in text
