"""Runs docs/subjects.md and docs/circuits.md on GPT-2, and checks what they claim."""

import functools
import re
import shlex
from pathlib import Path

import pytest

import topicscope
from topicscope.api.probes import ProbeMethods

pytestmark = pytest.mark.slow

DOCS = Path(__file__).parents[2] / "docs"
NUMBER = r"[-+]?\d+(?:\.\d+)?"
# All 32 passages and 8 samples take too long.
QUICKER = {"ablate": ["--passages", "2"], "steer": ["--samples", "2"]}


@pytest.fixture
def follow(cli, tmp_path, monkeypatch):
    """A page -> ([(what a command printed, what the page shows)], its Python's names)."""
    monkeypatch.chdir(tmp_path)
    load = functools.cache(topicscope.Warehouse()._probe)
    monkeypatch.setattr(ProbeMethods, "_probe", staticmethod(load))  # Or each command loads GPT-2.

    def run(name):
        page, outputs, names = (DOCS / name).read_text(encoding="utf-8"), [], {}
        for script, shown in re.findall(r"(?s)```sh\n(.*?)```\n\n```text\n(.*?)```", page):
            for file, text in re.findall(r"(?s)cat > (\S+) <<END\n(.*?)END", script):
                Path(file).write_text(text, encoding="utf-8")
            command = shlex.split(script.partition("topicscope ")[2].replace("\\\n", ""))
            outcome = cli(*command, *QUICKER.get(command[0], []))
            assert outcome.code == 0, outcome.err
            outputs.append((outcome.out, shown))
        for code in re.findall(r"(?s)```python\n(.*?)```", page):
            exec(code, names)
        assert not list(tmp_path.glob("*.duckdb"))
        return outputs, names

    return run


def assert_shown(printed, shown):
    """Each stretch between "..." was printed, with figures that differ by rounding at most."""
    printed = " ".join(printed.replace("─", "").split())
    for stretch in (" ".join(each.split()) for each in shown.split("...")):
        pattern = f"({NUMBER})".join(map(re.escape, re.split(NUMBER, stretch)))
        expected = pytest.approx(list(map(float, re.findall(NUMBER, stretch))), 0.015, 0.011)
        found = re.finditer(f"(?={pattern})", printed)
        assert any(list(map(float, each.groups())) == expected for each in found), stretch


def test_from_a_subject_to_neurons_to_proof_to_steering(follow):
    (found, (ablated, _), (steered, _)), names = follow("subjects.md")
    assert_shown(*found)
    removed = re.findall(r"\d+\.\d+", ablated.partition("Removed:")[2])
    assert len(removed) == 20 and set(re.findall(r"(?m)^\d+\.\d+", found[0])) < set(removed)
    on_subject, plain = re.findall(r"(\d) of \d (?:steered|plain)", " ".join(steered.split()))
    assert on_subject > plain
    assert names["without"] > names["plain"] + 0.05
    assert "<svg" in Path("neurons.svg").read_text(encoding="utf-8")


def test_from_a_prompt_to_a_saved_model(follow):
    outputs, names = follow("circuits.md")
    assert len(outputs) == 5 and "11.2627" in Path("nurse.svg").read_text(encoding="utf-8")
    for printed, shown in outputs:
        assert_shown(printed, shown.partition("They matter")[0])  # The rest needs all passages.
    assert abs(names["she"] - names["he"]) < 0.5  # It was 2.12.
