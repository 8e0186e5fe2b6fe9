import pytest

import topicscope

TEXT, OTHER = " owl hawk sparrow tax", " rain snow piano"


def test_contributions_equal_finite_differences_and_removals_are_real(warehouse, each_family):
    rows = warehouse.trace(each_family.folder, TEXT, next="loan", against=OTHER, limit=4)
    ids, [token] = each_family.ids(TEXT), each_family.ids(" loan")
    usual = each_family.run(each_family.ids(OTHER))[0][2:].mean(dim=0)

    def moved(row, positions, share):
        """The log-probability with the neuron that share of the way to its usual activation."""

        def change(layer, values):
            if layer == row["layer"]:
                own = values[positions, row["neuron"]]
                values[positions, row["neuron"]] += share * (usual[layer, row["neuron"]] - own)

        return each_family.run(ids, change)[1][-1, token].item()

    for row in rows.to_pylist():
        slopes = [(moved(row, at, -0.02) - moved(row, at, 0.02)) / 0.04 for at in range(1, 5)]
        assert row["by_token"] == pytest.approx(slopes, abs=2e-3)
        assert row["contribution"] == pytest.approx(sum(slopes), abs=4e-3)
        assert row["token"] == f" {TEXT.split()[slopes.index(max(slopes))]}"
        removal = moved(row, 1, 0) - moved(row, slice(1, None), 1)
        assert row["measured"] == (pytest.approx(removal, abs=1e-4) if row["rank"] <= 3 else None)
    assert not warehouse.path.exists()


def test_with_nothing_mined_it_explains_the_predicted_token(cli, plain):
    rows = cli("trace", plain.folder, TEXT, "--format", "json").json()
    probability, token = plain.run(plain.ids(TEXT))[1][-1].exp().max(dim=0)
    assert rows[0]["next_token"] == plain.tokenizer.decode([token], skip_special_tokens=False)
    assert rows[0]["probability"] == pytest.approx(probability.item(), rel=1e-3)
    every = cli("trace", plain.folder, TEXT, "--format", "json", "--limit", "999").json()
    contributions = [row["contribution"] for row in every]
    assert len(every) == 120 and contributions == sorted(contributions, reverse=True)
    assert [row["neuron"] for row in rows] == [row["neuron"] for row in every[:10]]
    assert "Why " in cli("trace", plain.folder, TEXT).out


def test_each_ranking_can_be_asked_for_whatever_is_mined(mined, tiny_gpt2, tmp_path):
    empty = topicscope.Warehouse(tmp_path / "none.duckdb")
    why = empty.trace(tiny_gpt2, TEXT, layers=1)
    assert mined.trace("tiny", TEXT, layers=1) == why
    assert set(why["layer"].to_pylist()) == {1}
    assert "contribution" in mined.trace("tiny", TEXT, next="owl").column_names
    writes = empty.trace(tiny_gpt2, TEXT, by="write")
    assert (
        mined.trace("tiny", TEXT, by="write").select(writes.column_names).to_pylist()
        == writes.to_pylist()
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--next", "7"], "cannot write '7'"),
        (["--next", ""], "cannot write ''"),
        (["--next", "owl", "--by", "write"], "Ask for one"),
        (["--by", "size"], "Choose from: contribution, write"),
        (["--layers", "3"], "outside 0-2"),
        (["--run", "some"], "no warehouse"),
    ],
)
def test_bad_input_gets_one_line(cli, plain, arguments, message):
    outcome = cli("trace", plain.folder, TEXT, *arguments)
    assert outcome.code == 1 and message in outcome.err and outcome.err.count("\n") == 1
