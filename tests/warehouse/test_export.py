import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pytest

from tests.conftest import run_command
from tests.snapshots import column, public_views, stored_rows
from tests.tiny_models import THEMES
from tests.warehouse.test_nothing_lost import file_size_limit
from topicscope import TopicscopeError, Warehouse
from topicscope.ingest.corpora import scoring as store_topic_sets
from topicscope.warehouse.maintenance import disclosure, export

pytestmark = pytest.mark.slow

TOPICS = {2: THEMES["birds"][:6], -1: THEMES["money"][:3] + THEMES["ships"][:2]}
OLD_CLIENT = os.environ.get("TOPICSCOPE_OLD_DUCKDB", Path(__file__).parents[2] / ".venv/duckdb-1.4")


@pytest.fixture(scope="module")
def full(tmp_path_factory, mined_once):
    """Two corpora, a mining run and an imported set, but no starter, which is large."""
    warehouse = Warehouse(shutil.copy(mined_once.path, tmp_path_factory.mktemp("full")))
    warehouse.add_corpus("private", ["owl hawk secret"])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(store_topic_sets, "require_corpus", lambda *_: None)
        warehouse.score(TOPICS, "themes", "mine")
    return warehouse


def manifest(folder):
    return json.loads((folder / "manifest.json").read_text())


def test_every_view_reads_in_pandas_and_polars(full, tmp_path, cli):
    folder = tmp_path / "it's new" / "out"
    assert cli("export", folder, "-w", full.path).code == 0
    described = manifest(folder)
    assert sorted(path.name for path in folder.iterdir()) == sorted(
        [*(f"{view}.parquet" for view in public_views()), "manifest.json"]
    )
    for name, facts in described["files"].items():
        frame = pl.read_parquet(folder / name)
        assert len(frame) == len(pd.read_parquet(folder / name)) == facts["rows"]
        assert not {pl.Binary, pl.Object} & set(frame.dtypes)
    query = "select topic_id, words from neuron_topics order by 1"
    written = pl.read_parquet(folder / "neuron_topics.parquet")["topic_id", "words"]
    assert written.sort("topic_id").to_dicts() == full.sql(query).to_pylist()
    assert sorted(pd.read_parquet(folder / "topics.parquet")["topic_id"]) == [-1, 2]
    [mining] = [run for run in described["runs"] if run["run"] == "tiny-run"]
    assert (mining["model"], mining["parameters"]["pool_size"]) == ("tiny", 100)
    assert described["models"][0]["weights_hash"] and described["corpora"][0]["fingerprint"]


def test_filters(full, tmp_path):
    def exported(**filters):
        relations = ["corpora", "documents", "runs"]
        full.export(tmp_path, relations=relations, overwrite=True, **filters)
        corpora, documents, runs = (pl.read_parquet(tmp_path / f"{r}.parquet") for r in relations)
        return sorted(corpora["corpus"]), len(documents), sorted(runs["kind"])

    assert exported(models="tiny") == exported(runs="tiny-run") == (["themes"], 0, ["mine"])
    assert exported(runs=column(full, "select run from runs where kind = 'score'"))[1] == 300
    assert exported(corpora="private") == (["private"], 1, [])
    assert exported(documents=False) == (["private", "themes"], 0, ["mine", "score"])
    for filters in ({"runs": "gone"}, {"models": "tiny", "corpora": "private"}):
        with pytest.raises(TopicscopeError):
            exported(**filters)


def test_huge_relations_wait_to_be_asked_for(full, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(export, "MAX_ROWS_UNASKED", 2_000)
    full.export(tmp_path, relations="word_pairs")
    assert (tmp_path / "word_pairs.parquet").exists()
    full.export(tmp_path, overwrite=True)
    assert {"word_pairs", "pool_tokens"} <= set(manifest(tmp_path)["left_out"])
    assert not (tmp_path / "word_pairs.parquet").exists()
    assert "--relation" in caplog.text


def test_nothing_is_overwritten_unasked(full, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    (tmp_path / "runs.parquet").write_text("mine")
    with pytest.raises(TopicscopeError, match="--overwrite"):
        full.export(tmp_path)
    assert (tmp_path / "runs.parquet").read_text() == "mine"
    full.export(tmp_path, relations="runs", overwrite=True)
    full.export(tmp_path, format="duckdb", overwrite=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "manifest.json",
        "notes.txt",
        "topicscope.duckdb",
    ]
    with pytest.raises(TopicscopeError, match="the warehouse itself"):
        Warehouse(tmp_path / "topicscope.duckdb").export(tmp_path, overwrite=True)
    full.export(tmp_path, format="duckdb", corpora="private", overwrite=True)
    with duckdb.connect(tmp_path / "topicscope.duckdb") as connection:
        connection.execute("create table later_work as select 1")
    with pytest.raises(TopicscopeError, match="never replaced"):
        full.export(tmp_path, format="duckdb", overwrite=True)
    full.export(tmp_path, relations="runs", overwrite=True)
    assert column(Warehouse(tmp_path / "topicscope.duckdb"), "from later_work") == [1]


@pytest.mark.parametrize("style", ["parquet", "duckdb"])
def test_a_full_disk_leaves_no_partial_file(full, tmp_path, style):
    arguments = ("export", tmp_path / "out", "--format", style, "-w", full.path)
    outcome = run_command(*arguments, preexec_fn=file_size_limit(30_000))
    assert outcome.code == 1 and outcome.err.count("\n") == 1
    assert not (tmp_path / "out").exists()


def test_a_whole_copy(full, tmp_path):
    full.export(tmp_path, format="duckdb")
    assert stored_rows(Warehouse(tmp_path / "topicscope.duckdb")) == stored_rows(full)


def test_a_trimmed_warehouse_gives_the_same_numbers_or_none(full, tmp_path, monkeypatch):
    monkeypatch.setattr(disclosure, "MAX_PAIRS_KEPT_WHOLE", 10)
    [run] = column(full, "select run from runs where kind = 'score'")
    full.export(tmp_path, format="duckdb", runs=run)
    small = Warehouse(tmp_path / "topicscope.duckdb")
    assert column(small, "select corpus from corpora") == ["themes"]
    assert not stored_rows(small)["token_pools"] and not column(small, "from models")
    words = sorted(TOPICS[2] + TOPICS[-1])
    assert column(small, "select distinct word from word_counts order by 1") == words
    pairs = "from word_pairs where corpus = 'themes' and [word_a, word_b] <@ ? order by all"
    assert small.sql("from word_pairs order by all") == full.sql(pairs, [words])
    for relation in ("topic_coherence", "topic_pairs()", "topic_pairs(window_size := 110)"):
        query = f"from {relation} where corpus = 'themes' order by all"
        assert len(small.sql(query)) and small.sql(query) == full.sql(query)
    with pytest.raises(TopicscopeError, match="--full"):
        small.add_corpus("new", ["owls hunt"])


@pytest.mark.skipif(not Path(OLD_CLIENT).is_dir(), reason="needs DuckDB 1.4: see .ci/run")
def test_every_view_answers_in_a_duckdb_1_4_client(full, tmp_path):
    script = """
import duckdb, json, sys
assert duckdb.__version__.startswith("1.4.")
connection = duckdb.connect(sys.argv[1], read_only=True)
print(json.dumps([
    connection.sql(f"select count(*), max(hash(rows)) from {view} as rows").fetchall()[0][0]
    for view in sys.argv[2:]
]))
"""
    views = public_views()
    with full.connect() as connection:
        expected = [connection.sql(f"select count(*) from {v}").fetchall()[0][0] for v in views]
    full.export(tmp_path, format="duckdb")
    compacted = Warehouse(shutil.copy(full.path, tmp_path / "compacted.duckdb"))
    compacted.compact()
    for path in (full.path, tmp_path / "topicscope.duckdb", compacted.path):
        command = [sys.executable, "-c", script, path, *views]
        env = os.environ | {"PYTHONPATH": str(OLD_CLIENT)}
        assert json.loads(subprocess.check_output(command, env=env)) == expected
