"""`show MODEL LAYER.NEURON`, and the other commands on a run of `explain`."""

import csv
import io
import re

import pytest

from tests import planting
from topicscope import TopicscopeError, Warehouse
from topicscope.warehouse.printable import CONTROLS

HERE = "where layer = 1 and neuron = 10"


@pytest.fixture(autouse=True)
def screen(monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")


def fits_one_screen(out):
    return len(out.splitlines()) <= 36 and max(map(len, out.splitlines())) <= 100


def test_it_returns_the_views_rows_in_one(explained_once):
    [row] = explained_once.show("tiny", "1.10").to_pylist()
    assert explained_once.show("tiny", layer=1, neuron=10).to_pylist() == [row]
    [neuron] = explained_once.sql(f"from neurons {HERE}").to_pylist()
    assert neuron.items() <= row.items()
    for name in ("patterns", "contexts", "topics"):
        columns = ", ".join(row[name][0]).replace(
            "is_evidence", "is_evidence(path, is_supported, strength) as is_evidence"
        )
        query = f"select {columns} from neuron_{name} {HERE}"
        expected = explained_once.sql(query).to_pylist()
        assert sorted(row[name], key=str) == sorted(expected, key=str)
    with pytest.raises(TopicscopeError, match="in quotes"):
        explained_once.show("tiny", 1.10)


def test_json_and_csv_hold_that_row(explained, cli):
    [row] = explained.show("tiny", "1.10").to_pylist()
    assert cli("show", "tiny", "1.10", "--format", "json").json() == [row]
    [cells] = csv.DictReader(io.StringIO(cli("show", "tiny", "1.10", "--format", "csv").out))
    assert cells["label"] == row["label"]


def test_the_screen_has_the_evidence_and_folds_weak_topics(explained, cli):
    planting.support_nothing(explained)
    planting.plant_topic(explained, ("fires", 1, 10, "pos"), "lava ash crater magma", 6.25)
    planting.plant_topic(explained, ("hi-i", 1, 10, "neg"), "silk wool cloth linen", 3.5)
    planting.plant_topic(explained, ("hi-i", 1, 10, "pos"), "noise hiss hum buzz", 9, False)
    [row] = explained.show("tiny", "1.10").to_pylist()
    out = cli("show", "tiny", "1.10").out
    assert fits_one_screen(out) and row["label"] in " ".join(out.split())
    assert f"Score      {row['activation_score']:.2f} for" in out
    assert f"single tokens: {row['token_score']:.2f}" in out
    assert f"on {row['fire_share']:.0%} of tokens, up to {row['max_activation']:.3g}" in out
    assert f"Score      {row['label_score']:.2f} for its label alone" in out
    assert "model-written" in out and 3 <= out.count("[[") <= 7
    assert "6.2 sd  fires on: lava ash" in out and "3.5 sd  suppresses: silk wool" in out
    assert f"{len(row['topics']) - 2} weak topics" in out and "noise" not in out

    unfolded = cli("show", "tiny", "1.10", "--all", "--pools").out
    assert "noise hiss" in unfolded.partition("weak: not clearly above chance")[2]
    assert unfolded.count("[[") == len(row["contexts"])
    assert all(pattern["name"] in unfolded for pattern in row["patterns"])
    assert unfolded.count("strongest first") == 3 and "strongest first" not in out


def test_contexts_stand_under_the_pattern_that_accounts_for_them(explained, cli):
    planting.plant_pattern(explained, 1, 10, " lava")
    planting.edit(
        explained, "update stored.explained_contexts set pattern_rank = if(rank > 1, 1, null)"
    )
    [row] = explained.show("tiny", "1.10").to_pylist()
    out = cli("show", "tiny", "1.10").out
    _, named, unnamed = re.split(
        r'"lava" \(9 of its 10 strongest\)|no pattern accounts for these', out
    )
    assert named.count("[[") == 6 and unnamed.count("[[") == 1
    assert f"{row['contexts'][0]['activation']:.2f}" in unnamed


def test_a_gated_neuron_with_all_there_is_to_say_fits_too(explained, cli):
    planting.make_gated(explained)
    planting.edit(explained, "update stored.topic_marks set strength_q_value = 0.001")
    planting.edit(explained, "update stored.neuron_labels set is_peaked = true")
    planting.edit(explained, "update stored.runs set report = '{}'")  # As if it were trained.
    out = cli("show", "tiny", "1.10").out
    assert fits_one_screen(out)
    for text in ("positive on", "negative on", "down to -", '"minus"', "when negative, promotes"):
        assert text in out
    assert [line.lstrip()[0] == "-" for line in out.splitlines() if "[[" in line].count(True) == 1
    assert "Promotes   when positive" in out and "more supported topics" in out


def test_tokens_stay_text(explained, cli):
    planting.plant_text(explained, "\x1b[2J\n\t\u202e")
    planting.plant_pattern(explained, 1, 10, "\x9b\n")
    planting.edit(explained, f"update stored.neuron_patterns set label_weight = null {HERE}")
    out = cli("show", "tiny", "1.10").out
    assert fits_one_screen(out) and r"[[\x1b[2J\n\t\u202e]]" in out and r'"\x9b\n"' in out
    assert not CONTROLS.search(cli("show", "tiny", "1.10", "--all").out.replace("\n", ""))


def test_a_neuron_that_never_fires_gets_no_score(explained, cli):
    nothing = "activation_score = null, token_score = null, fire_share = 0, peak = 0"
    planting.edit(explained, f"update stored.firing set {nothing} {HERE}")
    for table in ("neuron_patterns", "explained_contexts"):
        planting.edit(explained, f"delete from stored.{table} {HERE}")
    out = cli("show", "tiny", "1.10").out
    assert "Fires      never" in out and "Score      none" in out
    assert "Contexts   none, since it never fired" in out


def test_an_unfinished_run_claims_no_verdict(explained, cli):
    planting.make_unfinished(explained)
    planting.edit(explained, "delete from stored.pools where layer = 2")
    out = cli("show", "tiny", "1.10").out
    assert (
        "unfinished" in out
        and "untested topics" in out
        and "above chance" not in out
        and "sd, " not in out
    )
    assert "tiny seems untrained" in out
    assert "not tested" in cli("search", "owl", "--paths", "hi-i").out
    error = cli("show", "tiny", "2.0").err
    assert "--layers 2` does that" in error and "tiny-explained is unfinished" in error


def test_an_export_without_documents_says_why_it_has_no_contexts(explained_once, cli, tmp_path):
    explained_once.export(tmp_path / "out", format="duckdb", documents=False)
    exported = Warehouse(tmp_path / "out" / "topicscope.duckdb")
    out = cli("show", "tiny", "1.10", "--all", "-w", exported.path).out
    assert "exported without its documents" in out and "[[" not in out


def test_a_path_reads_explain_where_mine_lacks_the_neuron(both_once):
    def run_of(*place):
        return set(both_once.show("tiny", *place)["run"].to_pylist())

    assert run_of("hi-i", 2, 0) == {"slice"}
    assert run_of("hi-i", 1, 0) == run_of("fires", 2, 0) == run_of("2.0") == {"tiny-explained"}


def test_a_path_folds_weak_topics_too(explained, cli):
    planting.support_nothing(explained)
    planting.plant_topic(explained, ("fires", 1, 10, "pos"), "lava ash crater magma", 6)
    out = cli("show", "tiny", "fires", 1, 10).out
    assert "that it fires on" in out and "6.0 sd, holds on held-out text" in out
    assert out.count("NPMI") == 1 and "verify" not in out and "--random-pools" not in out
    unfolded = cli("show", "tiny", "fires", 1, 10, "--all").out
    assert unfolded.count("NPMI") == len(explained.show("tiny", "fires", 1, 10)) > 1


def test_trace_names_written_topics_alone(explained, both_once, tiny_gpt2):
    planting.edit(explained, "update stored.topic_marks set strength_q_value = 0.001")
    rows = explained.trace(tiny_gpt2, " owl hawk", by="write", top=40).to_pylist()
    assert {row["path"] for row in rows if row["words"]} == {"hi-i"}
    query = """
        select max(strength) as best from neuron_topics
        where (path, layer, neuron, polarity) = ('hi-i', ?, ?, ?)
    """
    first = rows[0]
    [best] = explained.sql(query, [first["layer"], first["neuron"], first["polarity"]])["best"]
    assert first["is_supported"] and first["strength"] == best.as_py()
    assert set(both_once.trace(tiny_gpt2, " owl", by="write")["run"].to_pylist()) == {
        "tiny-explained"
    }


def test_status_counts_explained_neurons(both_once):
    contents = {row["name"]: row["contents"] for row in both_once.status().to_pylist()}
    assert "120 neurons explained" in contents["tiny-explained"]
    assert "explained" not in contents["slice"]
