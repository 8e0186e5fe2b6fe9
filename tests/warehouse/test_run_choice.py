"""Which run is read when none is named."""

import shutil

import pytest

from tests import planting
from tests.tiny_models import SMALL, save_decoder
from topicscope import Warehouse
from topicscope.warehouse.query.subjects import neuron_labels

pytestmark = pytest.mark.slow

SIZES = {"reference": "themes", "pool_size": 100, "topic_size": 4}


@pytest.fixture(scope="module")
def several_once(tmp_path_factory, tiny_gpt2, explained_once):
    """`wide` has layers 0 and 1. Then `brief` and `deep` have slices, on less and on more text."""
    warehouse = Warehouse(tmp_path_factory.mktemp("several") / "several.duckdb")
    shutil.copy(explained_once.path, warehouse.path)
    warehouse.remove_run("tiny-explained", cascade=True)
    for name, layers, neurons, tokens in (
        ("wide", "0-1", None, 1000),
        ("deep", 0, "0-3", 2000),
        ("brief", "1-2", "0-3", 500),
    ):
        warehouse.explain(
            tiny_gpt2, name=name, layers=layers, neurons=neurons, token_budget=tokens, **SIZES
        )
    lava = "kind = 'token', text = ' lava', tokens = [' lava'], parts = []"
    planting.edit(warehouse, f"update stored.concepts set {lava}")
    planting.edit(
        warehouse,
        "update stored.neuron_labels as own set label = "
        "(select run from stored.runs where run_id = own.run_id)",
    )
    return warehouse


@pytest.fixture
def several(warehouse, several_once):
    shutil.copy(several_once.path, warehouse.path)
    return warehouse


EXPECTED = {(0, 3): "deep", (0, 4): "wide", (1, 3): "wide", (2, 3): "brief"}


def test_each_neuron_is_read_from_the_run_on_most_text_that_has_it(several):
    found = several.search("lava", limit=1000).to_pylist()
    searched = {(row["layer"], row["neuron"]): row["run"] for row in found}
    assert len(found) == len(searched) > 70 and EXPECTED.items() <= searched.items()
    for (layer, neuron), run in EXPECTED.items():
        assert several.show("tiny", layer=layer, neuron=neuron)["run"].to_pylist() == [run]
    assert neuron_labels(several._database, "tiny", list(EXPECTED)) == list(EXPECTED.values())
    assert several.search("lava", limit=5).to_pylist() == found[:5]


def test_a_named_run_is_read_whole(several):
    assert len(several.search("lava", run="brief")) == 8
    assert several.show("tiny", "1.3", run="brief")["run"].to_pylist() == ["brief"]


def test_what_takes_one_run_takes_the_widest(several, tiny_gpt2):
    assert set(several.trace(tiny_gpt2, " owl", by="write")["run"].to_pylist()) == {"wide"}
    ranked = several.sql("select run from ranked_runs() order by rank")["run"].to_pylist()
    assert ranked == ["wide", "brief", "deep"]


def test_a_stopped_extension_keeps_a_runs_place(several):
    planting.edit(several, "update stored.runs set status = 'unfinished' where run = 'wide'")
    assert several.show("tiny", "1.3")["run"].to_pylist() == ["wide"]


def test_a_slice_of_explanations_does_not_hide_a_whole_mined_model(mined, tiny_gpt2, caplog):
    mined.explain(tiny_gpt2, layers=0, neurons="0-7", token_budget=500, name="few", **SIZES)
    assert set(mined.search("owl")["run"].to_pylist()) == {"tiny-run"}
    assert "add --run few" in caplog.text


def test_the_most_fully_explained_model_comes_first(explained, tmp_path):
    save_decoder(tmp_path / "other", seed=1)
    explained.explain(tmp_path / "other", layers=0, token_budget=3000, **SIZES)
    explained.mine(tmp_path / "other", "themes", paths="hi-i", random_pools=0, **SMALL)
    assert set(explained.search("owl")["model"].to_pylist()) == {"tiny"}
