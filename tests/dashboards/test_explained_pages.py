"""The pages on a warehouse with a run of `explain`, alone or beside one of `mine`."""

import html
import re

import pytest

from tests import planting
from tests.dashboards.conftest import parameters
from topicscope.dashboards.site import PAGES

pytestmark = pytest.mark.slow

NEURON = {"layer": 1, "neuron": 10}


@pytest.mark.parametrize("page", PAGES)
def test_every_page_draws(visit, explained_once, both_once, page):
    for warehouse in (explained_once, both_once):
        text = visit(warehouse, page).text
        assert text and "no neurons here" not in text and "The link asks" not in text


def test_the_neuron_page_shows_the_explanation_and_folds_weak_topics(visit, explained):
    planting.support_nothing(explained)
    topic_id = planting.plant_topic(explained, ("hi-i", 1, 10, "pos"), None, 3.5)
    planting.plant_text(explained, "<img src=x>")
    [row] = explained.show("tiny", "1.10").to_pylist()
    page = visit(explained, "neuron", path="fires", **NEURON)
    assert row["label"] in page.text and f"Score {row['activation_score']:.2f}" in page.text
    assert all(each["name"] in page.text for each in row["patterns"])
    assert "Model-written text" in page.text and "verify" not in page.text
    assert "<img src=x>" in page.text and "<img src=x" not in page.markup
    assert f'title="{row["max_activation"]:.2f}" style="background:color-mix' in page.markup
    assert "fires on: none is supported" in page.text and "Topic 1" not in page.text

    folded = re.findall(r"<summary>(\d+) weak topic", page.markup)
    assert sum(map(int, folded)) == len(row["topics"]) - 1
    everything = page.open("All topics")
    assert len(everything.links("Topic ")) == len(row["topics"])
    link = page.links("Promotes")[0]
    assert parameters(link)["topic"] == str(topic_id)
    written = visit(explained, "neuron", **parameters(link)).text
    assert "3.5 sd, better than chance." in written and "Why topic 1" in written
    assert "--random-pools" not in written


def test_contexts_stand_under_their_pattern_which_opens_to_its_neurons(visit, explained_once):
    query = "from neuron_contexts where pattern_rank = 1 and polarity = 'pos' and rank = 1 limit 1"
    [context] = explained_once.sql(query).to_pylist()
    neuron = {name: context[name] for name in ("layer", "neuron")}
    patterns = explained_once.sql("from neuron_patterns").to_pandas()
    [first] = patterns.query(
        "layer == @neuron['layer'] and neuron == @neuron['neuron'] and rank == 1"
    ).itertuples()
    page = visit(explained_once, "neuron", **neuron)
    groups = map(html.unescape, re.findall(r'class="group"><a href="([^"]*)"', page.markup))
    link = {"run": "tiny-explained", "concept": str(first.concept_id)}
    assert link in map(parameters, groups)
    assert page.text.index("Contexts") < page.text.index("Try it") < page.text.index("Patterns")

    users = patterns[patterns.concept_id == first.concept_id]
    page = visit(explained_once, "concepts", **link, layer=neuron["layer"], rows=100)
    raised = (
        users[users.weight > 0].groupby("layer").neuron.nunique().reindex(range(3), fill_value=0)
    )
    assert "Raised by it" + "".join(map(str, raised)) in page.text
    listed = {int(parameters(each)["neuron"]) for each in page.links("<b>Layer")}
    assert listed == set(users[users.layer == neuron["layer"]].neuron)


def test_concepts_are_found_by_a_token_and_a_missing_one_is_named(visit, explained_once):
    links = visit(explained_once, "concepts", word="OWL", kind="token").links("<b>")
    query = "from concepts where kind = 'token' and list_contains(tokens, ' owl')"
    [owl] = explained_once.sql(query)["concept_id"].to_pylist()
    assert [parameters(link)["concept"] for link in links] == [str(owl)]
    assert "has no concept 99999" in visit(explained_once, "concepts", concept=99_999).text


def test_a_linked_topic_leads_and_a_weak_one_opens_where_it_is_listed(visit, explained):
    planting.support_nothing(explained)
    fired = planting.plant_topic(explained, ("fires", 1, 10, "pos"), None, 9)
    suppressed = planting.plant_topic(explained, ("hi-i", 1, 10, "neg"), None, 3)
    weak = planting.plant_topic(explained, ("hi-i", 1, 10, "pos"), None, 1, is_supported=False)
    page = visit(explained, "neuron", path="hi-i", topic=suppressed, **NEURON)
    assert page.text.index("Suppresses3.0 sd") < page.text.index("Fires on9.0 sd")
    text = visit(explained, "neuron", path="fires", topic=fired, view="topics", **NEURON).text
    assert "9.0 sd, holds on held-out text." in text
    text = visit(explained, "neuron", path="hi-i", topic=weak, **NEURON).text
    assert "1.0 sd, weak: not clearly above chance." in text


def test_both_signs_of_a_gated_neuron_show(visit, explained):
    planting.make_gated(explained)
    text = visit(explained, "neuron", path="fires", **NEURON).text
    assert "Fires positive on" in text and "Fires negative on" in text and '"minus"' in text


def test_an_unfinished_run_and_a_neuron_that_it_lacks(visit, explained):
    planting.make_unfinished(explained)
    planting.edit(explained, "delete from stored.pools where layer = 2")
    text = visit(explained, "neuron", path="fires", **NEURON).text
    assert "unfinished" in text and "not tested" in text and "chance." not in text
    assert "topicscope explain" in visit(explained, "neuron", path="fires", layer=2, neuron=0).text


def test_a_link_to_a_mined_path_opens_it_with_the_explanation(visit, both_once):
    [row] = both_once.show("tiny", "2.3").to_pylist()
    opened = visit(both_once, "neuron", layer=2, neuron=3).open("The paper's paths")
    assert opened.app.selectbox(key="control-run").value == "slice"
    text = visit(both_once, "neuron", path="hi-c", layer=2, neuron=3).text
    assert "The link asks" not in text and "carried through every later block" in text
    assert row["label"] in text and "Where it fires most" not in text


def test_search_follows_the_command(visit, explained_once):
    page = visit(explained_once, "search", words="owl port")
    expected = explained_once.search("owl port").to_pylist()
    links = map(parameters, page.links("<b>Layer"))
    assert [(link["layer"], link["neuron"]) for link in links] == [
        (str(row["layer"]), str(row["neuron"])) for row in expected
    ]
    assert expected[0]["label"] in page.text and "Patterns: " in page.text


def test_a_search_from_the_paper_s_paths_stays_with_the_model(visit, both_once):
    page = visit(both_once, "overview", run="slice")
    assert 'name="run" value="tiny-explained"' in page.markup
    [link] = visit(both_once, "search", run="slice", words="owl").links("its run tiny-explained")
    assert parameters(link) == {"run": "tiny-explained", "words": "owl"}


def test_the_overview_leads_from_a_layer_to_its_labels(visit, explained_once):
    [link] = visit(explained_once, "overview", view="layers").links("<b>Layer\N{NO-BREAK SPACE}1")
    best = "from neurons where layer = 1 order by label_score desc limit 1"
    [row] = explained_once.sql(best).to_pylist()
    assert (
        f"MLP neuron {row['neuron']}{row['label']}"
        in visit(explained_once, "overview", **parameters(link)).text
    )


def test_trace_and_topic_sets_mark_weak_topics(visit, explained):
    explained.score([["owl", "hawk", "crow"]], "themes", "birds")
    assert "sd, weak<" in visit(explained, "trace", text=" owl hawk", view="writes").markup
    assert "sd, weak<" in visit(explained, "sets", view="topics", set="birds").markup
