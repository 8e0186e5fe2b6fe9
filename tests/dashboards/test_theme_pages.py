"""The map and Compare, on two tiny models that are wired to fire on known subjects."""

import shutil

import pytest

from tests import planting
from tests.dashboards.conftest import parameters

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def birds(mapped):
    query = "from themes where topic_set = 'map' and list_contains(words[:8], 'owl')"
    return max(mapped.sql(query).to_pylist(), key=lambda theme: theme["firing_neurons"])


def test_the_map_counts_each_neuron_of_a_group_once(visit, mapped, offered):
    page = visit(mapped, "overview", run="full")
    groups = mapped.sql("select theme_id, group_id from themes where topic_set = 'map'")
    group_of = dict(zip(*groups.to_pydict().values(), strict=True))
    members = mapped.sql("from neuron_themes where topic_set = 'map' and side = 'fires'")
    held = {(group_of[m["theme_id"]], m["layer"], m["neuron"]) for m in members.to_pylist()}
    cells = offered["group_layers-map-full"].to_pylist()
    assert len(cells) == 3 * len(set(group_of.values()))
    for cell in cells:
        neurons = sum(each[:2] == (cell["group_id"], cell["layer"]) for each in held)
        assert cell["firing_neurons"] == neurons
        assert not neurons or f"Layer {cell['layer']}: {neurons} neuron" in page.markup


def test_a_cell_of_a_theme_lists_its_neurons_and_they_lead_back(visit, mapped, birds):
    page = visit(mapped, "overview", run="full", theme=birds["theme_id"], side="fires", layer=1)
    links = [parameters(link) for link in page.links("<b>Layer")]
    assert {(link["layer"], int(link["neuron"])) for link in links} == {
        ("1", neuron) for neuron in range(0, 40, 3)
    }
    [back, *_] = visit(mapped, "neuron", **links[0]).links(birds["name"])
    assert parameters(back) == {"run": "full", "set": "map", "theme": str(birds["theme_id"])}
    assert "asks for theme “999”" in visit(mapped, "overview", run="full", theme=999).text


def test_a_theme_of_a_set_that_is_gone_opens_no_other_theme(visit, mapped, birds):
    for gone in ({"run": "full", "set": "gone"}, {"run": "gone"}):
        page = visit(mapped, "overview", **gone, theme=birds["theme_id"])
        assert "“gone”, which is not here" in page.text and "broader one" in page.text
        assert "The neurons that" not in page.text


def test_search_leads_with_themes(visit, mapped, birds):
    page = visit(mapped, "search", run="full", words="owl")
    assert page.text.index(birds["name"]) < page.text.index("Neurons of full")
    assert "There are results for lacking" in page.text


def test_a_run_without_themes_names_the_command(visit, explained_once):
    assert "topicscope themes tiny --run tiny-explained" in visit(explained_once, "overview").text


def test_compare_shows_what_one_model_lacks(visit, mapped):
    query = "from theme_differences where is_different order by p_value, side, depth limit 1"
    [weather] = mapped.sql(query).to_pylist()
    full, lacking = visit(mapped, "compare").text.split("More in lacking")
    assert f"{weather['name']}fires on it, in all layers{weather['share_a']:.1%}0.0%" in full
    assert weather["name"] not in lacking


def test_compare_leads_from_layers_to_counterparts(visit, mapped):
    [link, *_] = visit(mapped, "compare", view="layers").links("%")
    address = parameters(link)
    own, other = map(parameters, visit(mapped, "compare", **address).links("<b>Layer")[:2])
    assert (own["layer"], other["layer"]) == (address["layer"], address["to"])
    query = "from neuron_counterparts where run = $run and layer = $layer and neuron = $neuron"
    key = {name: own[name] for name in ("run", "layer", "neuron")}
    [pair] = mapped.sql(query, key).to_pylist()
    assert (other["run"], other["neuron"]) == ("full", str(pair["other_neuron"]))
    text = visit(mapped, "compare", **own).text
    assert f"MLP neuron {pair['other_neuron']}" in text and "The first 3 of " in text


def test_compare_gives_the_command_s_warnings_and_calls_no_stranger_a_counterpart(
    visit, warehouse, wired_once, caplog
):
    shutil.copy(wired_once.path, warehouse.path)
    warehouse.remove_run("full")
    warehouse.compare("full", "lacking")
    warnings = [each.getMessage() for each in caplog.records if each.levelname == "WARNING"]
    assert any("Shares of lacking are over layers 2" in each for each in warnings)
    neuron = {"run": "slice", "layer": 2, "neuron": 0}
    for address in ({}, {"view": "layers"}, neuron):
        text = visit(warehouse, "compare", **address).text
        assert all(each in text for each in warnings)
    assert "Its counterpart" in text
    planting.edit(warehouse, "update stored.counterparts set similarity = 0.06")
    text = visit(warehouse, "compare", **neuron).text
    assert "No counterpart" in text and "Its counterpart" not in text and "not alike" in text
