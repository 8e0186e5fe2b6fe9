import hashlib
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlparse

import pandas as pd
import pytest

from tests.conftest import run_command
from tests.ingest.corpora.test_counting import brute_force, random_documents, stored_counts
from tests.snapshots import column
from topicscope import TopicscopeError
from topicscope.ingest.corpora import add_corpus
from topicscope.ingest.readers import sources

pytestmark = pytest.mark.slow


def test_it_says_what_it_read_kept_and_skipped(cli, tmp_path, caplog):
    path = tmp_path / "posts.csv"
    path.write_text("ID;Body\na;The computer bill system\nb;\nc;Owls hunt the rats\n")
    assert cli("corpus", "add", "posts", path).code == 0
    assert caplog.messages[-2:] == [
        "Read 3 records from 1 source (CSV, text in 'Body', id in 'ID').",
        "Kept 2 documents and skipped 1 (1 blank).",
    ]
    query = "select documents, skipped_documents, tokens, vocabulary_size from corpora"
    assert list(cli("sql", query, "--format", "json").json()[0].values()) == [2, 1, 6, 6]


def test_vocabulary_settings(warehouse):
    text = ["owl owl owl the the rat rat ox elk 사전"]
    for name, settings, expected in [
        ("default", {}, "elk owl rat 사전"),
        ("size", {"vocab_size": 2}, "owl rat"),
        ("count", {"min_word_count": 2, "stopwords": "none"}, "owl rat the"),
        ("length", {"min_word_length": 2, "stopwords": ["OWL", "the"]}, "elk ox rat 사전"),
        ("given", {"vocabulary": ["Ox", "the", "yak"]}, "ox the"),
    ]:
        warehouse.add_corpus(name, text, **settings)
        assert sorted(stored_counts(warehouse, name, 10)[1]) == expected.split()


def test_octis_keeps_vocabulary_splits_and_labels(warehouse, tmp_path):
    folder = tmp_path / "octis"
    folder.mkdir()
    (folder / "corpus.tsv").write_text('the ox\ttrain\t1\n"mp3 ox\tdev\t2\nox stray\ttest\t1\n')
    (folder / "vocabulary.txt").write_text('the\nox\n"mp3\nunused\n')
    [added] = warehouse.add_corpus("o", folder).to_pylist()
    assert (added["vocabulary_size"], added["tokens"]) == (4, 5)
    rows = column(warehouse, "select (document_id, split, label)::text from documents order by 1")
    assert rows == ["(0, train, 1)", "(1, dev, 2)", "(2, test, 1)"]


def test_ids_always_tell_documents_apart(warehouse, caplog):
    frame = pd.DataFrame({"id": [5, 6, 5], "text": ["owls hunt", "", "rain fell"]})
    with pytest.raises(TopicscopeError, match="2 documents have the id '5'"):
        warehouse.add_corpus("c", frame, id_column="id")
    warehouse.add_corpus("c", frame)
    assert "number of its record" in caplog.text
    assert column(warehouse, "select document_id from documents order by 1") == ["0", "2"]


def test_holding_out_depends_on_the_seed_and_not_on_order(warehouse):
    documents = random_documents(200) * 2
    held = {}
    for name, ordered, seed in (
        ("a", documents, 1),
        ("b", documents[::-1], 1),
        ("c", documents, 2),
    ):
        sizes = warehouse.add_corpus(name, ordered, hold_out=0.25, seed=seed).to_pydict()
        assert sum(sizes["documents"]) == 400 and 70 < sizes["documents"][1] < 130
        assert len(set(sizes["vocabulary_size"])) == 1
        query = "select text from documents where corpus = '{}' order by 1"
        held[name] = column(warehouse, query.format(f"{name}-held-out"))
        assert not set(held[name]) & set(column(warehouse, query.format(name)))
    assert held["a"] == held["b"] != held["c"]
    assert stored_counts(warehouse, "a-held-out", 10) == brute_force(map(str.split, held["a"]), 10)


def test_a_name_stands_for_fixed_content(warehouse):
    warehouse.add_corpus("c", ["owls hunt"])
    again = warehouse.add_corpus("c", pd.DataFrame({"text": ["owls hunt"]}), windows=[0])
    assert again["window_sizes"].to_pylist() == [[0, 10]]
    with pytest.raises(TopicscopeError, match="--replace"):
        warehouse.add_corpus("c", ["rain fell"])
    with pytest.raises(TopicscopeError, match="empty"):
        warehouse.add_corpus("c", ["the"], replace=True)
    assert column(warehouse, "select text from documents") == ["owls hunt"]
    warehouse.add_corpus("c", ["rain fell"], replace=True)
    assert column(warehouse, "select text from stored.documents") == ["rain fell"]


def test_resuming_with_other_batches_stores_no_document_twice(warehouse, monkeypatch):
    documents = random_documents(30)
    with monkeypatch.context() as patch:
        patch.setattr(add_corpus, "count_window", lambda *_: 1 / 0)
        patch.setattr(sources, "BATCH_DOCUMENTS", 7)
        with pytest.raises(ZeroDivisionError):
            warehouse.add_corpus("c", documents)
    assert column(warehouse, "select status from runs") == ["unfinished"]
    assert not column(warehouse, "from corpora") + column(warehouse, "from documents")
    monkeypatch.setattr(sources, "BATCH_DOCUMENTS", 11)
    warehouse.add_corpus("c", pd.DataFrame({"tokens": documents}))
    assert column(warehouse, "select position from stored.documents order by 1") == [*range(30)]
    assert stored_counts(warehouse, "c", 10) == brute_force(documents, 10)


def test_counts_only(warehouse):
    warehouse.add_corpus("c", ["owls hunt", "owls hunt rats"], counts_only=True, min_pair_count=2)
    assert stored_counts(warehouse, "c", 10)[2] == {("hunt", "owls"): 2}
    assert not column(warehouse, "from stored.documents")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["c", "gone"], "no file or folder gone"),
        (["c", "blank.txt"], "empty"),
        (["wikipedia-starter", "a.txt"], "built-in"),
        (["c", "a.txt", "--window", "10001"], "outside 0-10000"),
        (["c", "a.txt", "--vocab-size", "1000001"], "between 1 and 1,000,000"),
        (["c", "a.txt", "--hold-out", "0.5"], "too few documents"),
        (["c", "a.txt", "--text-column", "body"], "Unknown column"),
    ],
)
def test_mistakes_end_in_one_line(cli, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.txt").write_text("owls hunt\n")
    (tmp_path / "blank.txt").write_text("\n \n")
    outcome = cli("corpus", "add", *arguments)
    assert outcome.code == 1 and cause in outcome.err and outcome.err.count("\n") == 1


class Hub(BaseHTTPRequestHandler):
    """Just enough of the Hugging Face hub to serve the data set owner/owls."""

    commit = "a" * 40
    files = (
        ("README.md", b"About"),
        ("data/train.jsonl", b'{"text": "owls hunt"}\n{"text": "rain fell"}'),
        ("data/test.jsonl", b'{"text": "larks sing"}'),
    )

    def do_HEAD(self):
        path = unquote(urlparse(self.path).path)
        body = dict(self.files).get(path.split("/", 6)[-1], b"")
        if "/tree/" in path:
            listed = [{"type": "file", "path": n, "size": len(d), "oid": n} for n, d in self.files]
            body = json.dumps(listed).encode()
        elif path.startswith("/api/"):
            siblings = [{"rfilename": name} for name, _ in self.files]
            body = json.dumps(
                {"id": "owner/owls", "sha": self.commit, "siblings": siblings}
            ).encode()
        self.send_response(200 if body and "/owner/owls" in path else 404)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        self.send_header("X-Repo-Commit", self.commit)
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())


def test_hub_paths(warehouse, tmp_path):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    env = {
        k: v for k, v in os.environ.items() if not k.startswith("HF_") and "proxy" not in k.lower()
    }
    env |= {
        "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
        "HF_HOME": str(tmp_path / "hf"),
    }
    env |= {"HF_HUB_DISABLE_TELEMETRY": "1"}

    def add(name, path):
        return run_command("corpus", "add", name, path, "-w", warehouse.path, env=env)

    try:
        assert "Kept 2 documents" in add("a", "hf://datasets/owner/owls@main/data/tr*.jsonl").err
        assert not list(tmp_path.glob("hf/**/test.jsonl"))
        assert "Kept 3 documents" in add("b", "hf://datasets/owner/owls").err
        assert add("c", "hf://datasets/owner/gone/a.csv").err.startswith("Error: Cannot download")
    finally:
        server.shutdown()
        server.server_close()
