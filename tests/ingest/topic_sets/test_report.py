"""From a CSV file to a report, and what a report may hold."""

import re
import shlex
from html.parser import HTMLParser
from pathlib import Path

import pandas as pd
import pytest

from tests.tiny_models import THEMES, themed_documents
from topicscope.ingest.topic_sets import baseline

pytestmark = pytest.mark.slow

pytest_plugins = ["tests.scoring_fixtures"]

STEPS = """
corpus add posts posts.csv --label-column group --clean email --keep-column site --keep-column sent
baseline kmeans --corpus posts -k 20 --seeds 2 --name posts
rename posts-k20-seed0 3 "Ice hockey"
assign posts-k20-seed0 new.csv --top 1
assign posts-k20-seed0 --wide --format csv > topics.csv
report posts-k20-seed0 --out posts.html
"""
ODD = "</style><script>alert('&amp;')</script><img src=x>"
HIDDEN = "\u202e\x1b"


class Report(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.ids, self.text = set(), set(), set(), ""
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links |= {value for name, value in attributes if name in ("href", "src")}
        self.ids |= {f"#{value}" for name, value in attributes if name == "id"}

    def handle_data(self, data):
        self.text += data


def test_a_csv_is_sorted_by_its_themes_and_reported(counted, cli, embedder, tmp_path, monkeypatch):
    tiny = baseline.METHODS["kmeans"]._replace(embedding_model=str(embedder))
    monkeypatch.setitem(baseline.METHODS, "kmeans", tiny)
    monkeypatch.chdir(tmp_path)
    posts = pd.DataFrame(
        {
            "id": [f"p{row}" for row in range(126)],
            "body": [f"From: a@b.org\nSubject: x\n\n{text}" for text in themed_documents(126)],
            "group": list(THEMES) * 21,
            "site": ["east", "west"] * 63,
            "sent": [None, *(f"{row % 28 + 1} Mar {2020 + row % 3}" for row in range(125))],
        }
    )
    posts[:120].to_csv("posts.csv", index=False)
    posts[120:][["id", "body"]].to_csv("new.csv", index=False)
    printed = {}
    for line in STEPS.strip().splitlines():
        command, _, target = line.partition(" > ")
        outcome = cli(*shlex.split(command))
        assert outcome.code == 0, outcome.err
        printed.setdefault(command.split()[0], outcome.out)
        if target:
            Path(target).write_text(outcome.out, encoding="utf-8")
    assert "document_stability" in printed["baseline"]
    wide = pd.read_csv("topics.csv").assign(group=posts.group)
    assert wide.filter(regex=r"topic_\d").sum(axis=1).tolist() == pytest.approx([1] * 120)
    group_of = wide.groupby("topic_id").group.agg(lambda groups: groups.mode()[0])
    new = re.findall(r"^p\d+ +(\d+)", printed["assign"], re.MULTILINE)
    assert [group_of[int(topic_id)] for topic_id in new] == list(THEMES)
    text = Report("posts.html").text
    for part in (
        "Ice hockey",
        "label NMI",
        "By label",
        "By site",
        "Over time, by sent",
        "1 document with no date",
    ):
        assert part in text
    assert Path("posts.html").read_text("utf-8").count("<blockquote>") >= 20


def test_a_report_keeps_text_as_text_and_fetches_nothing(counted, cli, tmp_path):
    documents = [
        {"text": f"owl {ODD}", "label": f"{HIDDEN}{ODD[i:]}", "shop": ODD[i:]} for i in (0, 1) * 5
    ]
    counted.add_corpus(ODD, documents, pretokenized=True, keep_columns="shop")
    counted.score({0: ["owl", ODD], -1: ["owl"]}, ODD, ODD)
    counted.rename(ODD, 0, f"name {ODD}")
    file = tmp_path / "new" / "a.html"
    assert cli("report", ODD, "--out", file).code == 0
    report = Report(file)
    assert all(f"{lead} {ODD}" in report.text for lead in ("name", "owl"))
    assert not report.tags & {"script", "img", "link"}
    assert report.links == report.ids == {"#topic0", "#topic-1"}
    assert not re.search(r"url\(|@import", report.text)
    assert r"\u202e\x1b" in report.text and not set(HIDDEN) & set(file.read_text("utf-8"))
    assert "blockquote" not in Report(counted.report(ODD, file, documents=0)).tags


def test_a_report_replaces_nothing_but_a_report(counted, cli, tmp_path):
    counted.score([["cat", "dog"]], "pets", "a")
    assert "such as test.html" in cli("report", "a", "--out", counted.path).err
    assert "Unknown topic set" in cli("report", "b", "--out", tmp_path / "b.html").err
    (tmp_path / "c.html").mkdir()
    assert "Could not write" in cli("report", "a", "--out", tmp_path / "c.html").err
    assert not (tmp_path / "b.html").exists()
