"""`trace` against patching in plain transformers."""

import json
import re
from contextlib import ExitStack
from xml.etree import ElementTree

import numpy as np
import pytest
import torch
from scipy import stats

import topicscope
from tests.ingest.probes.conftest import Plain
from tests.tiny_models import CONFIGS, MORE_CONFIGS, save_chat_model
from topicscope import details
from topicscope.ingest.probes.cases import align
from topicscope.ingest.probes.neuron_groups import read_neurons
from topicscope.ingest.probes.ranking import SPARE_NEURONS

TEXT, TWIN = " rain owl hawk tax", " rain piano hawk tax"
QUESTION = {"next": "loan", "versus": "crow", "against": TWIN}
HEADS = re.compile(r"(attn\.c_proj|o_proj|att(ention|n)\.(out_proj|dense))$")
PAIRS = [
    {"text": f" {a} tax", "against": f" {b} tax", "next": "loan", "versus": "crow"}
    for a, b in [("owl", "oven"), ("hawk", "sail"), ("wren", "drum"), ("lark", "fog")]
]


@torch.no_grad()
def log_probability(plain, text, word, patched=(), twin=None, of_heads=False):
    """With these (layer, neuron or head) given the twin's values. Texts align at their ends."""
    modules = dict(enumerate(plain.outputs))
    if of_heads:
        named = ((name, each) for name, each in plain.model.named_modules() if HEADS.search(name))
        modules = {int(re.search(r"\d+", name)[0]): each for name, each in named}
    own, other, ending = plain.ids(text), plain.ids(twin or text), plain.ids(word)
    count, seen = min(len(own), len(other)), {}

    def hook(layer, inputs):
        values = inputs[0].clone()
        rows = values.view(-1, values.shape[-1]).unflatten(1, (4, -1) if of_heads else (-1, 1))
        if layer in seen:
            numbers = [number for at, number in patched if at == layer]
            rows[1 + len(own) - count : 1 + len(own), numbers] = seen[layer][-count:, numbers]
        seen.setdefault(layer, rows)
        return values

    with ExitStack() as hooks:
        for layer, module in modules.items():
            hooks.enter_context(module.register_forward_pre_hook(lambda _, x, n=layer: hook(n, x)))
        plain.model(torch.tensor([[0, *other]]))
        scores = plain.model(torch.tensor([[0, *own, *ending]])).logits[0].log_softmax(dim=-1)
    return scores[range(len(own), len(own) + len(ending)), ending].sum().item()


def lead(plain, text, *arguments, words=(" loan", " crow"), **options):
    word, rival = (log_probability(plain, text, each, *arguments, **options) for each in words)
    return word - rival


def places(rows):
    return [(row["layer"], row.get("neuron", row.get("head"))) for row in rows.to_pylist()]


@pytest.mark.parametrize("family", CONFIGS | MORE_CONFIGS)
def test_each_measured_value_is_that_of_plain_patching(warehouse, tmp_path, family):
    plain = Plain(tmp_path / "tiny", family)
    for heads in (False, True):
        rows = warehouse.trace(plain.folder, TEXT, **QUESTION, heads=heads, limit=2)
        patched = [lead(plain, TEXT, [place], TWIN, heads) for place in places(rows)]
        expected = lead(plain, TEXT) - np.array(patched)
        assert rows["measured"].to_pylist() == pytest.approx(expected, abs=2e-4)
        assert np.abs(expected).max() > 1e-3
    assert not warehouse.path.exists()


def test_rows_push_toward_the_word_and_then_against_it(warehouse, plain):
    rows = warehouse.trace(plain.folder, TEXT, **QUESTION, limit=5)
    found = rows["contribution"].to_numpy()
    assert list(np.sign(found)) == [1] * 5 + [-1] * 3
    assert all(np.diff(found[:5]) <= 0) and all(np.diff(found[5:]) >= 0)
    assert read_neurons(rows) == read_neurons(rows.to_pandas()) == places(rows)[:5]
    assert read_neurons(rows[5:]) == places(rows)[5:]
    own, other = (plain.run(plain.ids(text))[0][1:] for text in (TEXT, TWIN))
    for row in rows.to_pylist():
        place = row["position"], row["layer"], row["neuron"]
        assert (row["activation"], row["usual"]) == pytest.approx(
            (own[place].item(), other[place].item()), abs=1e-5
        )
        assert sum(row["by_token"]) == pytest.approx(row["contribution"], abs=1e-5)
        assert row["by_token"][0] == 0 and row["token"] == f" {TEXT.split()[row['position']]}"


@pytest.mark.parametrize("limit", [2, 5, 9])
def test_of_two_ways_to_pick_neurons_the_one_that_undoes_more_is_listed(warehouse, plain, limit):
    shortlist = warehouse.trace(plain.folder, TEXT, **QUESTION, limit=120)[: limit + SPARE_NEURONS]
    by_measure = shortlist.sort_by([("measured", "descending")])[:limit].sort_by("rank")
    ways = places(shortlist[:limit]), places(by_measure)
    listed = warehouse.trace(plain.folder, TEXT, **QUESTION, limit=limit)[:limit]
    assert places(listed) == min(ways, key=lambda group: lead(plain, TEXT, group, TWIN))


def test_a_last_layers_contribution_is_its_change_times_its_direct_effect(warehouse, plain):
    rows = warehouse.trace(plain.folder, TEXT, **QUESTION, layers=2)
    body, seen = plain.model.transformer, []
    with body.ln_f.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0][0, -1])):
        own, other = (plain.run(plain.ids(text))[0][-1, 2] for text in (TEXT, TWIN))
    [word], [rival], weights = plain.ids(" loan"), plain.ids(" crow"), plain.outputs[2].weight
    read = (body.wte.weight[word] - body.wte.weight[rival]) * body.ln_f.weight
    effects = (weights - weights.mean(dim=1, keepdim=True)) @ read / seen[0].std(correction=0)
    expected = ((own - other) * effects)[rows["neuron"].to_pylist()].tolist()
    assert rows["contribution"].to_pylist() == pytest.approx(expected, abs=1e-4)
    links = {each["source"]: each for each in details(rows)["circuit"]["links"]}
    first = links[f"neuron 2.{rows['neuron'][0]}"]
    assert (first["target"], first["weight"]) == ("output", pytest.approx(expected[0], abs=1e-4))


def test_a_link_leaves_out_what_passes_through_an_mlp(warehouse, tmp_path):
    """With the later MLPs silenced, all of a neuron's contribution goes along its links."""
    plain = Plain(tmp_path / "whole")

    def shares(folder):
        circuit = details(warehouse.trace(folder, " owl", next="loan", layers=0))["circuit"]
        node = circuit["nodes"][0]
        links = [each for each in circuit["links"] if each["source"] == node["id"]]
        return sum(each["weight"] for each in links) / node["contribution"]

    with topicscope.ablated(plain.model, [(layer, n) for layer in (1, 2) for n in range(40)]):
        silenced = Plain(tmp_path / "silenced", model=plain.model)
    assert shares(silenced.folder) == pytest.approx(1, abs=1e-4) != shares(plain.folder)


def test_the_verdicts_shares_are_those_of_plain_patching(warehouse, plain):
    text, twin = sorted((TEXT, TWIN), key=lambda each: -lead(plain, each))
    rows = warehouse.trace(plain.folder, text, **QUESTION | {"against": twin})
    listed, every = read_neurons(rows), [(layer, n) for layer in range(3) for n in range(40)]
    difference = lead(plain, text) - lead(plain, twin)
    kept = {
        name: (lead(plain, text, group, twin) - lead(plain, twin)) / difference
        for name, group in (
            ("listed", listed),
            ("others", set(every) - set(listed)),
            ("all", every),
        )
    }
    figures, verdict = (details(rows)[name] for name in ("figures", "verdict"))
    found = [figures[name] for name in ("difference", "undone", "kept_alone", "kept_by_none")]
    expected = [difference, 1 - kept["listed"], kept["others"], kept["all"]]
    assert found == pytest.approx(expected, abs=1e-3)
    assert f"undo {figures['undone']:.0%} of that difference" in verdict
    assert abs(figures["undone_by_random"]) < figures["undone"]
    swapped = warehouse.trace(plain.folder, twin, **QUESTION | {"against": text})
    assert "Swap the two" in details(swapped)["verdict"]


@pytest.mark.parametrize("heads", [False, True])
def test_a_text_against_itself_gives_zeros(warehouse, plain, heads, tmp_path):
    rows = warehouse.trace(plain.folder, TEXT, against=TEXT, heads=heads, out=tmp_path / "a.svg")
    assert rows["contribution"].to_pylist() == rows["measured"].to_pylist() == [0] * 10
    assert details(rows)["verdict"].startswith("Nothing to explain")


def test_twins_of_unequal_length_and_words_of_several_tokens(warehouse, plain):
    words = " loan owl", " crow hawk rain"
    for text, twin in ((" owl hawk tax", " rain snow piano tax"), (" oven owl tax", " sail tax")):
        rows = warehouse.trace(plain.folder, text, against=twin, next=words[0], versus=words[1])
        patched = [lead(plain, text, [place], twin, words=words) for place in places(rows)]
        expected = lead(plain, text, words=words) - np.array(patched)
        assert rows["measured"].to_pylist() == pytest.approx(expected, abs=2e-4)
        assert "unequal length" in details(rows)["notes"][1]
    assert align("abXYcd", "abZcd") == {3: 2, 4: 3, 5: 4}
    assert align("abcd", "abXcd") == {2: 3, 3: 4}
    assert align("abc", "ab") == {2: 1} and align("ab", "abc") == {1: 2}


def test_without_a_twin_it_explains_the_predicted_token_against_plain_english(warehouse, plain):
    rows = warehouse.trace(plain.folder, TEXT, limit=3)
    ids = plain.ids(TEXT)
    score, token = plain.run(ids)[1][-1].max(dim=0)
    assert rows["probability"][0].as_py() == pytest.approx(score.exp().item(), rel=1e-3)
    english = [
        plain.run(each)[0] for each in warehouse._probe(plain.folder, None).ordinary_passages
    ]
    first, later = (
        torch.cat([each[at] for each in english]).mean(0) for at in ([1], slice(2, None))
    )
    for row in rows.to_pylist():

        def hold(layer, values, place=(row["layer"], row["neuron"])):
            if layer == place[0]:
                values[1, place[1]], values[2:, place[1]] = first[place], later[place]

        assert row["measured"] == pytest.approx(
            (score - plain.run(ids, hold)[1][-1, token]).item(), abs=1e-4
        )
    assert "at their usual values" in details(rows)["verdict"]
    other = details(warehouse.trace(plain.folder, TEXT, next="crow"))["notes"][1]
    assert f'the model predicts "{rows["next_token"][0].as_py().strip()}"' in other


def test_a_chat_templates_opening_contributes_nothing(warehouse, tmp_path):
    save_chat_model(tmp_path / "chat")
    rows = warehouse.trace(tmp_path / "chat", "owl or hawk?")
    opening = "".join(details(rows)["tokens"]).index("owl")
    before = np.cumsum([len(each) for each in details(rows)["tokens"]]) <= opening
    terms = np.array(rows["by_token"].to_pylist())
    assert before.any() and not terms[:, before].any() and terms[:, ~before].any(axis=0).all()


def test_pairs_give_means_with_intervals(cli, plain, tmp_path, warehouse):
    lines = [PAIRS[0], *(each.values() for each in PAIRS)]
    (tmp_path / "pairs.tsv").write_text("".join("\t".join(line) + "\n" for line in lines))
    rows = cli("trace", plain.folder, "--pairs", tmp_path / "pairs.tsv", "--format", "json").json()
    for row in rows[::6]:
        place = [(row["layer"], row["neuron"])]
        drops = [
            lead(plain, p["text"]) - lead(plain, p["text"], place, p["against"]) for p in PAIRS
        ]
        expected = np.mean(drops), *stats.ttest_1samp(drops, 0).confidence_interval()
        assert (row["measured"], row["low"], row["high"]) == pytest.approx(expected, abs=2e-4)


def test_held_out_pairs_test_the_neurons_that_the_others_picked(warehouse, plain):
    pairs = [
        each | dict(zip(("text", "against"), texts, strict=True))
        for each in PAIRS
        for texts in [sorted((each["text"], each["against"]), key=lambda t: -lead(plain, t))]
    ]
    picked = [read_neurons(warehouse.trace(plain.folder, pairs=pairs[at::2])) for at in (1, 0)]
    drops = [
        lead(plain, each["text"]) - lead(plain, each["text"], picked[at % 2], each["against"])
        for at, each in enumerate(pairs)
    ]
    figures = details(warehouse.trace(plain.folder, pairs=pairs))["figures"]
    expected = np.mean(drops) / figures["difference"]
    assert figures["undone_held_out"] == pytest.approx(expected, abs=1e-3)


def test_the_circuit_is_written_as_svg_and_as_a_graph(cli, plain, tmp_path):
    arguments = "trace", plain.folder, f"owl</svg>&{TEXT}", "--next", "loan", "--format", "json"
    rows = cli(*arguments, "--out", tmp_path / "a.svg").json()
    texts = [each.text for each in ElementTree.parse(tmp_path / "a.svg").iter()]
    assert {f"{row['layer']}.{row['neuron']}" for row in rows} | {"hawk", "tax"} <= set(texts)
    cli(*arguments, "--out", tmp_path / "a.json")
    graph = json.loads((tmp_path / "a.json").read_text())
    nodes = {node["node_id"]: node for node in graph["nodes"]}
    assert {"slug", "scan", "prompt_tokens", "prompt"} <= graph["metadata"].keys()
    assert {f"{row['layer']}_{row['neuron']}_{row['position']}" for row in rows} <= nodes.keys()
    assert len(nodes) == len(graph["nodes"]) and graph["links"] and "qParams" in graph
    for link in graph["links"]:
        source, target = nodes[link["source"]], nodes[link["target"]]
        assert source["ctx_idx"] <= target["ctx_idx"]
        assert source["layer"] == "E" or int(source["layer"]) <= int(target["layer"])


def test_each_ranking_can_be_asked_for_whatever_is_mined(mined, tiny_gpt2, tmp_path):
    empty = topicscope.Warehouse(tmp_path / "none.duckdb")
    why = empty.trace(tiny_gpt2, TEXT, layers=1)
    assert mined.trace("tiny", TEXT, layers=1) == why and set(why["layer"].to_pylist()) == {1}
    writes = empty.trace(tiny_gpt2, TEXT, by="write")
    found = mined.trace("tiny", TEXT, by="write").select(writes.column_names)
    assert found.to_pylist() == writes.to_pylist()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Give a text"),
        ([TEXT, "--next", "7"], "cannot write '7'"),
        ([TEXT, "--next", ""], "cannot write ''"),
        ([TEXT, "--next", "tax", "--versus", "tax"], "both ' tax'"),
        ([TEXT, "--against", " snow piano"], "share neither their start nor their end"),
        ([TEXT, "--heads", "--by", "write"], "Ask for one"),
        ([TEXT, "--by", "size"], "Choose from: contribution, write"),
        ([TEXT, "--layers", "3"], "outside 0-2"),
        ([TEXT, "--run", "some"], "no warehouse"),
        ([TEXT, "--out", "a.png"], "ends in .svg or .json"),
        ([TEXT, "--out", "absent/a.svg"], "a folder that exists"),
        ([TEXT, "--pairs", "pairs.csv"], "come from the table's columns"),
        (["--pairs", "pairs.csv"], "Row 2 of the table: Fill the column versus in every row"),
    ],
)
def test_bad_input_gets_one_line(cli, plain, arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pairs.csv").write_text("text,next,versus\nowl,tax,loan\nhawk,tax,\n")
    outcome = cli("trace", plain.folder, *arguments)
    assert outcome.code == 1 and message in outcome.err and outcome.err.count("\n") == 1


@pytest.mark.slow
def test_gpt2_copies_a_name_with_the_heads_that_wang_and_others_found(warehouse):
    text = "When Mary and John went to the store, John gave a drink to"
    twins = (
        text.replace(", John", ", Mary"),
        "When Tom and Bob went to the store, Sam gave a drink to",
    )
    for twin in (None, *twins):
        rows = warehouse.trace("gpt2", text, next="Mary", versus="John", against=twin, heads=True)
        assert places(rows)[:2] == [(9, 9), (9, 6)] and places(rows)[10] == (10, 7)
        assert rows["label"][0].as_py() == 'reads "Mary"'
        assert "Attention heads matter more" in details(rows)["verdict"]
