"""`themes` and `compare` on tiny models whose neurons are wired to fire on known subjects."""

import shutil

import pytest

from tests import planting
from tests.snapshots import column, stored_rows
from tests.tiny_models import THEMES, save_chat_model
from tests.wired_models import QUICK, SUBJECTS, save_wired
from topicscope import TopicscopeError, Warehouse, sql

pytestmark = pytest.mark.slow

pytest_plugins = ["tests.scoring_fixtures"]


@pytest.fixture
def wired(warehouse, wired_once):
    shutil.copy(wired_once.path, warehouse.path)
    return warehouse


def subject_of(words):
    return next(name for name, own in THEMES.items() if set(words[:8]) <= set(own))


def test_the_map_holds_the_wired_subjects(wired, cli):
    out = cli("themes", "full").out
    rows = cli("themes", "full", "--format", "json").json()
    fired = {subject_of(row["words"]): row for row in rows if row["firing_neurons"]}
    assert {name: row["firing_neurons"] for name, row in fired.items()} == {
        "birds": 42,
        "money": 39,
        "weather": 39,
    }
    assert "100% of 120 neurons hold a theme" in out and fired["money"]["name"] in out
    money = f"theme_id = {fired['money']['theme_id']}"
    members = f"select distinct neuron % 3 from neuron_themes where {money} and side = 'fires'"
    assert column(wired, members) == [1]
    assert column(wired, f"select firing_neurons from theme_layers where {money}") == [13] * 3
    assert column(wired, "select fired_themes from neuron_theme_counts") == [1] * 120
    keys = "run, model, path, layer, neuron, polarity, topic_id, strength"
    strays = f"from neuron_themes anti join (from neuron_topics where is_supported) using ({keys})"
    assert not len(wired.sql(strays))
    scored = "select npmi > 0 from topic_set_summary where method = 'themes' and corpus = 'themes'"
    assert column(wired, scored) == [True]


def test_neurons_with_two_themes_are_counted_and_link_them(wired, tmp_path):
    model = save_wired(tmp_path / "both", SUBJECTS, superposed=range(0, 40, 3))
    wired.explain(model, "themes", **QUICK)
    words = {row["theme_id"]: row["words"] for row in wired.themes("both").to_pylist()}
    counts = column(wired, "select themes from neuron_theme_counts order by layer, neuron")
    assert counts == [2 if neuron % 3 == 0 else 1 for neuron in range(40)] * 3
    [pair] = wired.sql("from theme_overlap where theme_id_a < theme_id_b").to_pylist()
    assert {subject_of(words[pair[f"theme_id_{end}"]]) for end in "ab"} == {"birds", "money"}
    assert pair["shared_neurons"] == 42 and pair["is_linked"]


def test_a_name_outlives_a_repeat_and_an_export_brings_the_source(wired, tmp_path):
    wired.themes("full", name="map")
    wired.rename("map", 0, "Feathers <b>")
    before = stored_rows(wired)
    assert wired.themes("full")["name"][0].as_py() == "Feathers <b>"
    assert stored_rows(wired) == before
    wired.export(tmp_path / "out", runs=["map"], format="duckdb")
    exported = Warehouse(tmp_path / "out" / "topicscope.duckdb")
    query = "from neuron_themes order by all"
    assert exported.sql(query) == wired.sql(query) and len(wired.sql(query))
    with pytest.raises(TopicscopeError, match="depend on run 'full': map"):
        wired.remove_run("full")


def test_explain_makes_its_themes_and_they_follow_it_until_they_are_named(wired, tmp_path):
    def maps():
        return column(wired, "select run from runs where kind = 'themes' and model = 'more'")

    model = save_wired(tmp_path / "more", SUBJECTS[1:])
    for layers in (0, "0-1", "0-1"):
        wired.explain(model, "themes", layers=layers, name="more", **QUICK)
        assert maps() == ["themes-more"]
    wired.rename("themes-more", 0, "Mine")
    wired.explain(model, "themes", **QUICK)
    assert sorted(maps()) == ["themes-more", "themes-more-2"]
    with pytest.raises(TopicscopeError, match=r"depend on run 'more': themes-more\. "):
        wired.remove_run("more")
    wired.remove_run("lacking")
    assert "lacking" not in column(wired, "select model from models")


def test_compare_says_whether_both_read_the_same_text(wired, caplog):
    wired.compare("full", "lacking")
    assert "same text" not in caplog.text
    wired.compare("full", "lacking", run_a="slice", name="unlike")
    [report] = column(wired, "select report from runs where run = 'unlike'")
    assert "did not read the same text" in caplog.text and "did not read the same text" in report


def test_a_run_under_the_wrong_start_token_is_not_compared(wired, tmp_path):
    save_chat_model(tmp_path / "chat")
    wired.explain(tmp_path / "chat", "themes", layers=0, name="chat", **QUICK)
    unrecorded = """json_merge_patch(parameters, '{"start_tokens": null}')"""
    planting.edit(wired, f"update stored.runs set parameters = {unrecorded}")
    assert len(wired.compare("full", "lacking"))
    with pytest.raises(TopicscopeError, match="'chat' has read its text after the wrong start"):
        wired.compare("full", "chat")


def test_compare_finds_the_one_theme_that_a_copy_lacks(wired, cli):
    rows = wired.compare("full", "lacking").to_pandas()
    words = dict(wired.sql("select theme_id, words from themes").to_pandas().to_numpy())
    different = rows[rows.is_different]
    assert {subject_of(list(words[each])) for each in different.theme_id} == {"weather"}
    assert set(different.depth) == {"all", "early", "middle", "late"}
    [overall] = different[different.depth == "all"].itertuples()
    assert (overall.side, overall.share_a, overall.share_b) == ("fires", 39 / 120, 0)
    assert 0 < overall.difference_low < overall.difference < overall.difference_high
    out = cli("compare", "full", "lacking").out
    assert "full has more of: 1" in out and "lacking has more of: none" in out
    assert ["2", "2", "100%"] in [line.split()[:3] for line in out.splitlines()]
    for question, query in sql.examples().items():
        assert "`compare`" not in question or len(wired.sql(query))
    twins = "select (layer, neuron) = (other_layer, other_neuron) and is_mutual"
    assert column(wired, f"{twins} from neuron_counterparts where neuron % 3 < 2") == [True] * 162


def test_two_runs_of_one_model_are_compared_where_both_are_explained(wired, cli, caplog):
    outcome = cli("compare", "full", "full")
    assert "covers 40 of the 120 neurons" in caplog.text and "over layers 2" in caplog.text
    assert outcome.out.count("has more of: none") == 2
    rows = wired.sql("from theme_differences").to_pandas()
    assert set(rows.depth) == {"all", "late"} and {*rows.neurons_a, *rows.neurons_b} == {40}
    searched = "select run, count(*), max(searched_share) from neuron_counterparts group by run"
    assert sorted(map(tuple, wired.sql(searched).to_pandas().to_numpy())) == [
        ("full", 120, pytest.approx(1 / 3)),
        ("slice", 40, 1),
    ]


def test_without_a_common_depth_there_are_only_counterparts(wired, cli, caplog):
    lacking = "run_id = (select run_id from stored.runs where run = 'lacking')"
    for table in ("neuron_labels", "topic_marks"):
        where = "layer = 2" if table == "neuron_labels" else "topic_id // 1e11 % 1000 = 2"
        planting.edit(wired, f"delete from stored.{table} where {lacking} and {where}")
    outcome = cli("compare", "full", "lacking", "--run-a", "slice")
    assert "No depth is explained in both" in caplog.text
    assert "more of" not in outcome.out and "counterparts in" in outcome.out


def test_a_theme_that_one_tokeniser_splits_is_not_tested(wired, cli):
    planting.edit(
        wired,
        "update stored.word_tokens set token_ids = [1, 2] where list_contains(?, word) "
        "and run_id = (select run_id from stored.runs where run = 'lacking')",
        [THEMES["weather"]],
    )
    out = cli("compare", "full", "lacking").out
    assert "full has more of: none" in out and "spell them too differently: 1" in out


def test_bad_input_gets_one_line_and_no_run(wired, cli, tmp_path):
    before = sorted(column(wired, "select kind from runs"))
    for arguments, message in [
        (["themes", "other"], "`topicscope explain other` does that. These are: full, lacking"),
        (["themes", "other", "-w", tmp_path / "none.duckdb"], "`topicscope explain other`"),
        (["themes", "full", "--run", "lacking"], "no run of `explain` on full"),
        (["themes", "full", "--detail", "0"], "detail must be"),
        (["compare", "lacking", "lacking"], "cannot be compared with itself"),
    ]:
        outcome = cli(*arguments)
        assert outcome.code == 1 and message in outcome.err
    planting.support_nothing(wired)
    assert "there are 0 in all" in cli("themes", "full").err
    planting.make_unfinished(wired)
    assert "is unfinished" in cli("themes", "full").err
    assert sorted(column(wired, "select kind from runs")) == before
