import pytest
import torch

import topicscope
from tests.ingest.probes.test_find import planted
from tests.tiny_models import THEMES
from topicscope.ingest.probes import sampling, steer

PROMPT = " tax rain"
FEW = {"samples": 2, "max_tokens": 6}


def test_samples_and_losses_equal_those_of_plain_hooks(warehouse, each_family, monkeypatch):
    monkeypatch.setattr(sampling, "TOP_TOKENS", 1)
    rows = warehouse.steer(each_family.folder, PROMPT, toward="owl hawk", strength=3, **FEW)
    doses, start = topicscope.details(rows)["doses"], each_family.ids(PROMPT)

    def add(layer, values):
        for name, dose in doses.items():
            values[:, int(name[2:])] += dose * (int(name[0]) == layer)

    for row in rows.to_pylist()[::2]:
        ids = list(start)
        for _ in range(6):
            scores = each_family.run(ids, *[add] * row["is_steered"])[1][-1]
            ids.append(int(scores[1:].argmax()) + 1)  # Token 0 is special.
        assert row["text"] == each_family.tokenizer.decode(ids[2:])
        assert row["loss"] == pytest.approx(each_family.losses(ids)[2:].mean(), abs=1e-4)
    with topicscope.steered(each_family.model, rows):
        inside = each_family.run(start)[1]
    assert torch.allclose(inside, each_family.run(start, add)[1], atol=1e-5)
    assert not torch.allclose(inside, each_family.run(start)[1], atol=0.1)


def test_both_halves_share_a_seed_and_strength_scales_the_dose(warehouse, plain):
    none, once, twice = (
        warehouse.steer(plain.folder, PROMPT, toward="owl", strength=n, **FEW) for n in range(3)
    )
    texts = none["text"].to_pylist()
    assert texts[:2] == texts[2:] == once["text"].to_pylist()[:2] and texts[0] != texts[1]
    assert topicscope.details(none)["verdict"].startswith("No clear effect")
    doses = topicscope.details(once)["doses"]
    assert topicscope.details(twice)["doses"] == {name: 2 * dose for name, dose in doses.items()}
    away = warehouse.steer(plain.folder, PROMPT, away_from="owl", seed=1, **FEW)
    ratios = [dose / doses[name] for name, dose in topicscope.details(away)["doses"].items()]
    assert ratios[0] < 0 and ratios == pytest.approx([ratios[0]] * len(doses))
    assert away["text"][0] != once["text"][0] and away["is_on_subject"].null_count == 4


@pytest.mark.parametrize("way", ["toward", "away_from"])
def test_the_default_dose_has_the_set_divergence(warehouse, plain, monkeypatch, way):
    monkeypatch.setitem(steer.DIVERGENCE, 1 if way == "toward" else -1, 0.1)
    rows = warehouse.steer(plain.folder, PROMPT, **{way: "owl"}, **FEW)
    passages = warehouse._probe(plain.folder, None).ordinary_passages[: steer.CALIBRATION_PASSAGES]
    before = torch.cat([plain.run(ids)[1][:-1] for ids in passages])
    with topicscope.steered(plain.model, rows):
        after = torch.cat([plain.run(ids)[1][:-1] for ids in passages])
    assert (after.exp() * (after - before)).sum(dim=1).mean() == pytest.approx(0.1, rel=0.2)


def test_a_neuron_that_fires_below_zero_steers_toward_its_subject_and_away(warehouse, tmp_path):
    folder, birds = planted(tmp_path / "planted", -1).folder, THEMES["birds"]
    toward = warehouse.steer(folder, " tax", toward=birds, max_tokens=1, samples=20)
    away = warehouse.steer(folder, " owl", away_from=birds, max_tokens=1, samples=20, strength=10)
    assert topicscope.details(toward)["doses"]["1.7"] < 0
    on, avoided = toward["is_on_subject"].to_numpy(), away["is_on_avoided"].to_numpy()
    assert all(
        topicscope.details(each)["verdict"].startswith(("It works", "Too strong"))
        for each in (toward, away)
    )
    assert on[20:].sum() > on[:20].sum() + 10 and avoided[20:].sum() < avoided[:20].sum() - 10


def test_text_cannot_drive_the_terminal(cli, plain):
    outcome = cli("steer", plain.folder, "owl \x1b[2J\x9b", "--toward", "tax", "--samples", "1")
    assert "of 1 steered samples hold" in outcome.out and not {"\x1b", "\x9b"} & set(outcome.out)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["owl"], "Give a subject"),
        (["", "--toward", "tax"], "The text is empty"),
        (
            [" rain" * 64, "--toward", "tax"],
            "has 64 tokens, and the context of tiny has room for 63",
        ),
        ([" rain" * 24, "--toward", "tax"], "24 tokens and 40 more are past the 63"),
        (["owl", "--toward", "tax", "--strength", "nan"], "strength must be"),
        (["owl", "--toward", "tax", "--samples", "0"], "samples must be"),
    ],
)
def test_bad_input_gets_one_line(cli, plain, arguments, message):
    outcome = cli("steer", plain.folder, *arguments)
    assert outcome.code == 1 and message in outcome.err and outcome.err.count("\n") == 1
