"""Each verdict is one column of a view, which commands and pages read."""

import re

import pytest

from tests import planting
from tests.dashboards.conftest import place

pytestmark = pytest.mark.slow


def distinct(warehouse, query):
    return {tuple(row.values()) for row in warehouse.sql(query).to_pylist()}


@pytest.mark.parametrize(
    ("figure", "is_under", "is_repeated"),
    [(0.0499, True, False), (0.05, False, True), (None, None, False)],
)
def test_the_thresholds_and_what_a_missing_figure_gives(mined, figure, is_under, is_repeated):
    with mined._database.write() as connection:
        connection.execute("update stored.topic_marks set q_value = $1, layer_share = $1", [figure])
        connection.execute("update stored.pool_marks set q_value = ?", [figure])
    verdicts = distinct(mined, "select is_coherent, is_repeated from neuron_topics")
    assert verdicts == {(is_under, is_repeated)}
    assert distinct(mined, "select is_coherent from pools") == {(is_under,)}
    assert distinct(mined, "select significant_share from path_summary") == {(is_under,)}


@pytest.mark.parametrize(
    ("body", "verdict", "badge"),
    [
        ("true", "More coherent than random words", ">coherent<"),
        ("false", "Not clearly more coherent than random words", ">not clearly coherent<"),
    ],
)
def test_commands_and_pages_follow_the_one_definition(
    visit, cli, warehouse, copied, topic, body, verdict, badge
):
    with warehouse._database.write() as connection:
        tested = f"if(p_value is null, null, {body})"
        connection.execute(f"create or replace macro is_significant(p_value) as {tested}")
    page = visit(warehouse, "neuron", **place(topic), topic=topic["topic_id"])
    assert verdict in page.text
    assert badge in visit(warehouse, "search", run="tiny-run", words="owl").markup
    assert (
        badge in visit(warehouse, "trace", run="tiny-run", text=" owl hawk", view="writes").markup
    )
    show = ["show", "tiny", topic["path"], topic["layer"], topic["neuron"]]
    for command in (show, ["search", "owl", "--run", "tiny-run"]):
        out = " ".join(cli(*command).out.split())  # Lines are wrapped.
        assert out.count(f"; {verdict.lower()}") == out.count("NPMI") > 0


def test_pages_show_and_search_agree_after_several_runs_of_verify(
    visit, cli, copied, tiny_gpt2, topic
):
    """The later run read too little text to measure anything, so the earlier one counts."""
    neuron = {"layers": topic["layer"], "neurons": topic["neuron"]}
    copied.verify(tiny_gpt2, "themes", token_budget=8, name="short", **neuron)
    query = "select is_verified from topic_effects where verify_run = 'short'"
    assert distinct(copied, query) == {(None,)}
    assert distinct(copied, "select layers::varchar from effect_summary") == {("[2]",)}
    words = " ".join(topic["words"])
    show = ["show", "tiny", topic["path"], topic["layer"], topic["neuron"]]
    filters = ["--run", "tiny-run", "--paths", "hi-i", "--layers", 2, "--polarity", "pos"]
    cell = {"run": "tiny-run", "path": "hi-i", "layer": 2, "polarity": "pos", "rows": 200}
    for add, remove, said, line in (
        (2, -2, "verified", "Verified ("),
        (-2, 2, "opposite effect", "Opposite effect ("),
        (2, 2, "no clear effect", "No clear effect ("),
    ):
        planting.edit(
            copied,
            "update stored.topic_effects set add_effect = ?, remove_effect = ?, add_margin = 1, "
            "remove_margin = 1 where positions > 1",
            [add, remove],
        )
        promoted = cli(*show).out.partition("neg:")[0]
        for out in (promoted, cli("search", words, *filters, "--limit", 200).out):
            assert set(re.findall(r"; ([\w ]+) \(adding the", " ".join(out.split()))) == {said}
        assert line in visit(copied, "neuron", **place(topic), topic=topic["topic_id"]).text
        for page in (
            visit(copied, "search", **cell, words=words),
            visit(copied, "overview", **cell),
        ):
            badges = re.findall(">(verified|opposite effect)<", page.markup)
            assert set(badges) == {said} - {"no clear effect"}


def test_coherence_is_no_green_light_and_suppression_reads_the_right_way(visit, copied, topic):
    planting.edit(copied, "update stored.neuron_topics set npmi = -0.11")
    planting.edit(copied, "update stored.topic_marks set q_value = 0.01")
    query = "from topic_effects where polarity = 'neg' and is_followed is not null limit 1"
    [suppressed] = copied.sql(query).to_pylist()
    page = visit(copied, "neuron", **place(suppressed), topic=suppressed["topic_id"])
    assert '<li class="plain"><b>More coherent than random words' in page.markup
    assert "these words do not occur together" in page.text and "than chance" not in page.text
    assert "should follow less often where it fires" in page.text
