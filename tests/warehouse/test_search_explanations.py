"""`search` on a run of `explain`, and how it chooses among runs."""

import pytest

from tests import planting
from tests.tiny_models import SMALL, save_decoder
from topicscope.warehouse.query.search import split_query

pytestmark = pytest.mark.slow


def places(rows):
    return [(row["layer"], row["neuron"]) for row in rows.to_pylist()]


def test_evidence_then_side_then_more_words_then_strength_decide(explained, cli):
    planted = [
        (("hi-i", 0, 1, "pos"), "owl lava ash x", 3.5, True),
        (("fires", 0, 2, "pos"), "lava ash y z", 3.0, True),
        (("fires", 0, 3, "pos"), "lava x y z", 8.0, True),
        (("hi-i", 0, 4, "neg"), "lava ash y z", 9.0, True),
        (("hi-i", 0, 5, "pos"), "lava ash y z", 9.5, False),
        (("hi-i", 0, 6, "neg"), "lava ash y z", 9.9, False),
    ]
    for topic in planted:
        planting.plant_topic(explained, *topic)
    planting.plant_topic(explained, ("fires", 0, 1, "pos"), "lava ash y z", 20, False)
    known = "insert into stored.word_tokens by name select run_id, ? as word, [1] as token_ids"
    for word in ("lava", "ash"):
        planting.edit(explained, f"{known} from stored.runs", [word])
    found = explained.search("lava ash")
    assert places(found) == [place[1:3] for place, *_ in planted]
    assert found["matched"].to_pylist()[1:3] == [["lava", "ash"], ["lava"]]
    out = cli("search", "lava", "ash").out
    assert out.startswith("0.1 ") and found["label"][0].as_py() in " ".join(out.split())
    assert "promotes (3.5 sd, better than chance): owl [lava] [ash] x" in out
    assert "suppresses (9.9 sd, weak: not clearly above chance)" in out
    assert places(explained.search("lava", paths="fires", limit=2)) == [(0, 3), (0, 2)]
    assert places(explained.search("lava", polarity="neg")) == [(0, 4), (0, 6)]
    assert places(explained.search("lava", layers=1)) == []

    planting.make_gated(explained)
    assert places(explained.search("lava ash"))[0] == (0, 4)


@pytest.mark.parametrize("text", ["for example", '"For example"', "“for  example”?"])
def test_a_phrase_finds_its_pattern(explained, caplog, text):
    planting.plant_pattern(explained, 2, 1, " example", share=0.9)
    planting.plant_pattern(explained, 2, 2, ", for example", share=0.1)
    planting.plant_pattern(explained, 2, 3, " For example", share=0.4)
    planting.plant_pattern(explained, 2, 4, " for example", share=0.9, is_predicted=False)
    planting.plant_pattern(explained, 2, 5, " forex examples")
    found = explained.search(text)
    assert places(found) == [(2, 3), (2, 2), (2, 1), (2, 4)]
    assert found["patterns"][0].as_py() == [" For example"] and found["words"][0].as_py() is None
    assert "is not among the words" not in caplog.text


def test_a_class_is_found_by_any_member_and_a_narrow_one_first(explained, cli):
    narrow = planting.plant_concept(explained, [" Lava", " ash", " magma"])
    broad = planting.plant_concept(explained, [" magma", *map(str, range(600))])
    planting.plant_pattern(explained, 2, 1, broad, share=0.9)
    planting.plant_pattern(explained, 2, 2, narrow, share=0.2)
    assert places(explained.search("magma")) == [(2, 2), (2, 1)]
    assert places(explained.search("lava")) == [(2, 2)]
    assert "patterns: words like  Lava/ ash/ magma" in cli("search", "ash").out


@pytest.mark.parametrize(
    ("word", "name"),
    [
        ("position", "in the first 4 tokens of the text"),
        ("repetition", "a repeated token"),
        ("brackets", "inside brackets"),
        ("quotes", "inside quotes"),
    ],
)
def test_a_kind_is_found_by_its_name(explained, word, name):
    [number] = explained.sql("select concept_id from concepts where name = ?", [name])[0]
    planting.plant_pattern(explained, 2, 1, number.as_py(), share=1)
    # Random neurons follow positions too.
    planting.edit(explained, "delete from stored.neuron_patterns where (layer, neuron) <> (2, 1)")
    [first] = explained.search(word).to_pylist()
    assert (first["layer"], first["neuron"], first["pattern_names"][0]) == (2, 1, name)


def test_a_topic_that_hardly_lifts_a_neuron_is_no_evidence(explained, cli):
    planting.plant_topic(explained, ("fires", 0, 1, "pos"), "lava x y z", 1.3)
    planting.plant_topic(explained, ("hi-i", 0, 2, "neg"), "lava x y z", 1.0)
    assert places(explained.search("lava")) == [(0, 2), (0, 1)]
    assert "1.3 sd, real, but too slight to matter" in cli("search", "lava").out
    assert "lava" not in cli("show", "tiny", "0.1").out


def test_a_word_that_no_topic_can_hold_does_not_crowd_out_one_that_can(explained):
    planting.edit(explained, "delete from stored.neuron_patterns where rank > 2 or layer <> 2")
    the = planting.plant_concept(explained, " the")
    planting.edit(explained, f"update stored.neuron_patterns set concept_id = {the}, share = 0.9")
    planting.edit(explained, "update stored.neuron_patterns set share = 0 where neuron = 2")
    planting.plant_pattern(explained, 2, 1, " owl", share=0.01)
    planting.plant_pattern(explained, 2, 2, " owl", share=0.02)
    planting.support_nothing(explained)
    assert places(explained.search("the owl"))[:2] == [(2, 2), (2, 1)]


@pytest.mark.parametrize("text", ["?", "(", '"', "\\", "c++", "[^", "猫"])
def test_punctuation_is_searched_as_text(explained, text):
    planting.edit(explained, "delete from stored.neuron_patterns where (layer, neuron) <> (2, 1)")
    planting.plant_pattern(explained, 2, 1, text)
    assert places(explained.search(text)) == [(2, 1)]


def test_a_query_loses_quotes_and_the_punctuation_around_words():
    assert split_query("'Owl,hawk' (rock-dove)! owl; it's?") == ["owl", "hawk", "rock-dove", "it's"]


@pytest.mark.parametrize(
    ("flags", "run"),
    [
        ({}, "tiny-explained"),
        ({"paths": "hi-i", "layers": 2}, "tiny-explained"),
        ({"paths": "hi-c"}, "slice"),
        ({"paths": "hi-c,hi-i"}, "slice"),
        ({"run": "slice"}, "slice"),
    ],
)
def test_explain_is_preferred_unless_the_flags_ask_for_mine(both_once, caplog, flags, run):
    assert set(both_once.search("owl", **flags)["run"].to_pylist()) == {run}
    assert f"Searching run {run}, of tiny." in caplog.text


def test_the_last_layer_is_listed_once_and_still_on_the_path_asked_for(both_once):
    def topics(**flags):
        rows = both_once.search("owl", run="slice", limit=1000, **flags).to_pylist()
        return sorted((row["neuron"], row["polarity"], sorted(row["words"])) for row in rows)

    assert topics() == topics(paths="hi-i") == topics(paths="hi-c") != []


def test_it_says_when_another_model_has_results(explained, caplog, tmp_path):
    planting.plant_pattern(explained, 2, 1, " lava")
    save_decoder(tmp_path / "other", seed=1)
    explained.mine(tmp_path / "other", "themes", paths="hi-i", layers=0, random_pools=0, **SMALL)
    assert places(explained.search("lava")) == [(2, 1)]
    assert "--model" not in caplog.text
    assert set(explained.search("owl")["model"].to_pylist()) == {"tiny"}
    assert "There are results for other: add --model other." in caplog.text
