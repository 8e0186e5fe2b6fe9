"""What identifies a run, and what happens to one when others come and go."""

import json
import shutil
import tarfile

import pytest

from tests import released, released_runs
from tests.scoring_fixtures import add_texts
from tests.snapshots import column
from tests.tiny_models import SMALL, add_themed_corpus
from topicscope import TopicscopeError, Warehouse
from topicscope.ingest.engine import lifecycle, stages

pytestmark = pytest.mark.slow

pytest_plugins = ["tests.scoring_fixtures"]

SLICE = {"paths": "hi-c", "layers": 0, "random_pools": 0, **SMALL}


def topics(warehouse, run):
    return column(
        warehouse, f"select words from neuron_topics where run = '{run}' order by topic_id"
    )


def before_first(monkeypatch, owner, name, action):
    """Calls `action` just before the first call of a function."""
    function = getattr(owner, name)

    def late(*arguments):
        monkeypatch.setattr(owner, name, function)
        action()
        return function(*arguments)

    monkeypatch.setattr(owner, name, late)


def edit_json(path, change):
    values = json.loads(path.read_text())
    change(values)
    path.write_text(json.dumps(values))


def with_relu(folder):
    edit_json(folder / "config.json", lambda config: config.update(activation_function="relu"))


def with_two_tokens_swapped(folder):
    def swap(tokenizer):
        ids = tokenizer["model"]["vocab"]
        ids["Ġowl"], ids["Ġtax"] = ids["Ġtax"], ids["Ġowl"]

    edit_json(folder / "tokenizer.json", swap)


def test_removing_the_run_whose_pools_a_job_reuses_costs_it_nothing(
    counted, tiny_gpt2, monkeypatch
):
    counted.mine(tiny_gpt2, "themes", name="lender", **SLICE)
    expected = topics(counted, "lender")
    before_first(monkeypatch, stages.Job, "run", lambda: counted.remove_run("lender"))
    counted.mine(tiny_gpt2, "themes", name="borrower", time_limit=99, **SLICE)
    assert topics(counted, "borrower") == expected != []
    assert column(counted, "select count(*) from pool_tokens") == [40 * 2 * 100]
    counted.mine(tiny_gpt2, "themes", name="other", **SLICE | {"layers": 1})
    counted.remove_run("borrower")
    assert column(counted, "select distinct layer from stored.token_pools") == [1]


def test_repeating_a_run_that_lost_its_pools_repairs_it(counted, tiny_gpt2):
    counted.mine(tiny_gpt2, "themes", name="emptied", **SLICE)
    expected = topics(counted, "emptied")
    with counted._database.write() as connection:
        connection.execute("delete from stored.token_pools; delete from stored.neuron_topics")
    counted.mine(tiny_gpt2, "themes", **SLICE)
    assert topics(counted, "emptied") == expected
    assert column(counted, "select count(*) from pools") == [80]


def test_a_run_removed_before_its_job_gets_the_lock_is_made_again(counted, monkeypatch):
    before_first(monkeypatch, lifecycle, "open_job", lambda: counted.remove_run("fit"))
    assert len(counted.baseline("nmf", "themes", k=2, name="fit")) == 1
    assert column(counted, "select status from runs") == ["complete"]


def test_a_corpus_replaced_before_the_run_is_recorded_is_refused(counted, monkeypatch):
    from topicscope.ingest.topic_sets import baseline

    def replace():
        counted.remove_corpus("pets")
        add_texts(counted, "pets", "eel cod / cod ray")

    before_first(monkeypatch, baseline, "_check_size", replace)
    with pytest.raises(TopicscopeError, match="'pets' was removed or replaced meanwhile"):
        counted.baseline("nmf", "pets", k=2)
    assert column(counted, "from runs") == []


@pytest.mark.parametrize("change", [with_relu, with_two_tokens_swapped])
def test_the_same_weights_with_another_setup_are_another_model(
    counted, tiny_gpt2, tmp_path, change
):
    copy = shutil.copytree(tiny_gpt2, tmp_path / "copy")
    edit_json(copy / "config.json", lambda config: config.update(transformers_version="0"))
    counted.mine(tiny_gpt2, "themes", name="first", **SLICE)
    assert set(counted.mine(copy, "themes", **SLICE)["run"].to_pylist()) == {"first"}
    change(copy)
    with pytest.raises(TopicscopeError, match="differ from those mined"):
        counted.verify(copy, "themes")
    counted.mine(copy, "themes", name="second", **SLICE)
    alone = Warehouse(tmp_path / "alone.duckdb")
    add_themed_corpus(alone)
    alone.mine(copy, "themes", name="second", **SLICE)
    assert topics(alone, "second") == topics(counted, "second") != topics(counted, "first")
    counted.remove_run("first")
    assert set(counted.mine(copy, "themes", **SLICE)["run"].to_pylist()) == {"second"}


def test_a_released_model_is_not_taken_for_a_copy_with_another_setup(tmp_path):
    with tarfile.open(released.FOLDER / "runs-f5cd69f.txz") as archive:
        archive.extractall(tmp_path, filter="data")
    warehouse = Warehouse(tmp_path / released_runs.WAREHOUSE)
    with warehouse._database.write() as connection:
        connection.execute("update stored.models set source = ? || model", [f"{tmp_path}/"])
    with_relu(shutil.copytree(tmp_path / "tiny", tmp_path / "relu"))
    for name in ("relu", "tiny"):
        summary = warehouse.mine(tmp_path / name, "themes", layers=0, neurons=0, random_pools=0)
        assert set(summary["run"].to_pylist()) == {f"mine-{name}-themes"}


def test_a_baseline_does_not_outlive_the_corpus_of_its_words(counted):
    def listed():
        [name] = counted.baseline("nmf", "themes", k=2, words_from="few")["topic_set"].to_pylist()
        return set(column(counted, f"select word from topic_words where topic_set = '{name}'"))

    add_texts(counted, "few", "owl tax")
    assert listed() == {"owl", "tax"}
    add_texts(counted, "few", "rain harp", replace=True)
    assert listed() == listed() == {"rain", "harp"}
    counted.remove_run("nmf-themes")
    assert listed() == {"rain", "harp"}
    assert column(counted, "select run from runs") == ["nmf-themes-2"]


def test_a_run_is_not_renamed_under_the_job_that_holds_it(counted, monkeypatch):
    counted.baseline("nmf", "themes", k=2)
    seen = []
    before_first(
        monkeypatch, lifecycle, "open_job", lambda: seen.extend(column(counted, "from runs"))
    )
    counted.baseline("nmf", "themes", k=2, name="mine")
    assert seen + column(counted, "from runs") == ["nmf-themes", "mine"]
