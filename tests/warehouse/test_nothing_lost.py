"""Stopped jobs, full disks, a file that others hold, and files from other releases."""

import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pytest

from tests.conftest import run_command
from tests.ingest.corpora.test_counting import brute_force, random_documents, stored_counts
from tests.snapshots import column, stored_rows
from topicscope import TopicscopeError, Warehouse, sql
from topicscope.ingest.engine import stages
from topicscope.ingest.engine.executors import LocalExecutor
from topicscope.warehouse import locks, schema
from topicscope.warehouse.tables import ledger

pytestmark = pytest.mark.slow

resource = pytest.importorskip("resource", reason="needs POSIX signals and limits")


def file_size_limit(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def write_lines(path, documents):
    path.write_text("\n".join(map(" ".join, documents)))
    return path


@contextmanager
def notebook(path, read_only=True):
    """Another process with a plain connection."""
    script = f"import duckdb; held = duckdb.connect({str(path)!r}, {read_only}); input('open\\n')"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as process:
        process.stdout.readline()
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("job", ["corpus", "mine", "attention"])
def test_a_stopped_job_ends_with_the_same_rows(job, warehouse, tmp_path, request):
    from tests import tiny_encoders, tiny_models

    if job == "corpus":
        source = write_lines(tmp_path / "a.txt", random_documents(400))
        warehouse._database.create()
    elif job == "mine":
        source = request.getfixturevalue("tiny_gpt2")
        tiny_models.add_themed_corpus(warehouse)
    else:
        source = tiny_encoders.save_encoder(tmp_path / "bert")
        documents = tiny_encoders.themed_documents(400)
        tiny_encoders.add_documents(warehouse, "themes", documents, windows=[10, 110])
    unbroken = Warehouse(shutil.copy(warehouse.path, tmp_path / "unbroken.duckdb"))
    command = [
        sys.executable,
        "-m",
        "tests.stopped_job",
        job,
        source,
        unbroken.path,
        warehouse.path,
    ]
    env = os.environ | {"OMP_NUM_THREADS": "1"}
    subprocess.run(command, check=True, cwd=Path(__file__).parents[2], env=env, timeout=900)
    assert stored_rows(warehouse) == stored_rows(unbroken)
    assert not column(warehouse, "from runs where status <> 'complete'")
    assert not [path for path in warehouse._database.work_folder.iterdir() if path.is_dir()]


def test_a_full_disk(warehouse, tmp_path):
    warehouse.add_corpus("earlier", ["owls hunt"])
    unbroken = Warehouse(shutil.copy(warehouse.path, tmp_path / "unbroken.duckdb"))
    source = write_lines(tmp_path / "a.txt", random_documents(3_000, length=1_000))
    unbroken.add_corpus("c", source)
    # The first limit stops the spool, and the second the warehouse itself.
    for limit in (1_000_000, unbroken.path.stat().st_size - 1_000_000):
        arguments = ("corpus", "add", "c", source, "-w", warehouse.path)
        outcome = run_command(*arguments, preexec_fn=file_size_limit(limit))
        assert outcome.code == 1 and "Error: The disk is full" in outcome.err, outcome.err
        assert "Traceback" not in outcome.err
        assert column(warehouse, "select corpus from corpora") == ["earlier"]
    warehouse.add_corpus("c", source)
    assert stored_rows(warehouse) == stored_rows(unbroken)


def test_jobs_at_once_all_finish(warehouse, tmp_path):
    documents = {"a": random_documents(50, seed=1), "b": random_documents(50, seed=2)}
    sources = {name: write_lines(tmp_path / name, documents[name]) for name in documents}

    def add(name):
        return run_command("corpus", "add", name, sources[name], "-w", warehouse.path)

    with ThreadPoolExecutor(3) as pool:
        assert [outcome.code for outcome in pool.map(add, "aba")] == [0, 0, 0]
    for name in documents:
        assert stored_counts(warehouse, name, 10) == brute_force(documents[name], 10)


def test_a_job_names_a_notebook_and_keeps_computing(warehouse, caplog, monkeypatch):
    import pyarrow as pa

    monkeypatch.setattr(stages, "COMMIT_EVERY_SECONDS", 0)
    monkeypatch.setattr(stages, "COMMIT_PATIENCE_SECONDS", 0)
    monkeypatch.setattr(locks, "SILENT_SECONDS", 0.1)
    database = warehouse._database
    database.prepare()
    shards = [stages.Shard(key, dict) for key in "abc"]
    stage = stages.Stage("Test", shards, lambda _: {"t": pa.table({"n": [1]})}, lambda *_: None)

    def work():
        with stages.open_job(database, "job", "a test", LocalExecutor(1)) as job:
            job.run(stage)

    with ThreadPoolExecutor(1) as pool, notebook(warehouse.path) as holder:
        running = pool.submit(work)
        wait_until(lambda: f"(process {holder.pid})" in caplog.text)
        assert len(list((database.work_folder / "job").iterdir())) == 3
    running.result()
    assert ledger.committed_shards(database, "job", "Test") == set("abc")


def test_a_backlog_of_shards_is_committed_a_part_at_a_time(warehouse, monkeypatch):
    import pyarrow as pa

    monkeypatch.setattr(stages, "LOADING_SECONDS", 0)
    database = warehouse._database
    database.prepare()

    def load(_, tables):
        if tables["t"]["key"][0].as_py() == "c":
            raise KeyboardInterrupt

    shards = [stages.Shard(key, key.lower) for key in "abc"]
    stage = stages.Stage("Test", shards, lambda key: {"t": pa.table({"key": [key]})}, load)
    with (
        pytest.raises(KeyboardInterrupt),
        stages.open_job(database, "job", "a test", LocalExecutor(1)) as job,
    ):
        job.run(stage)
    assert ledger.committed_shards(database, "job", "Test") == set("ab")
    assert len(list((database.work_folder / "job").iterdir())) == 1


def test_a_reader_gives_up_on_a_writer_and_names_it(warehouse):
    warehouse._database.create()
    with (
        notebook(warehouse.path, read_only=False) as holder,
        pytest.raises(locks.BusyError, match=f"process {holder.pid}"),
        warehouse._database.read(patience=0.1),
    ):
        pass


def test_readers_yield_to_a_writer_but_not_to_a_dead_one(tmp_path, monkeypatch):
    monkeypatch.setattr(locks, "READER_YIELD_SECONDS", 600)
    intent = tmp_path / "writer.lock"
    script = f"import filelock; held = filelock.FileLock({str(intent)!r}).acquire(); input('\\n')"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as writer:
        writer.stdout.readline()
        with ThreadPoolExecutor(1) as pool:
            reader = pool.submit(locks.yield_to_writers, intent)
            time.sleep(0.2)
            was_waiting = not reader.done()
            writer.kill()
            reader.result(timeout=30)
    assert was_waiting and not locks.is_taken(intent)


def test_a_newer_warehouse_is_refused_untouched(warehouse, cli, tmp_path):
    warehouse.add_corpus("c", ["owls hunt"])
    with duckdb.connect(warehouse.path) as connection:
        connection.execute("update stored.format set version = version + 1")
    before = warehouse.path.read_bytes()
    source = write_lines(tmp_path / "a.txt", [["owls"]])
    for command in (
        ["sql", "select 1"],
        ["corpus", "add", "d", source],
        ["corpus", "remove", "c"],
        ["export", tmp_path / "out"],
        ["compact"],
    ):
        assert "newer topicscope" in cli(*command).err
    assert warehouse.path.read_bytes() == before


def test_a_migration_happens_whole_or_not_at_all(warehouse, monkeypatch):
    warehouse.add_corpus("c", ["owls hunt"])
    before, released = stored_rows(warehouse), sql.migrations()
    good = "alter table stored.words add column note varchar"
    with monkeypatch.context() as patch:
        patch.setattr(
            sql, "migrations", lambda: (*released, good, "drop table stored.words; oops()")
        )
        with pytest.raises(TopicscopeError, match="as it was"):
            warehouse.sql("select 1")
        patch.setattr(sql, "migrations", lambda: (*released, good, "drop table stored.windows"))
        with pytest.raises(TopicscopeError, match="as it was"):
            warehouse.sql("select 1")
    assert stored_rows(warehouse) == before
    monkeypatch.setattr(sql, "migrations", lambda: (*released, good))
    assert column(warehouse, "select note from stored.words") == [None, None]


def test_views_follow_the_release(warehouse):
    warehouse._database.create()
    with duckdb.connect(warehouse.path) as connection:
        connection.execute(
            "drop view word_pairs; update stored.format set definitions_hash = 'old'"
        )
        assert not schema.is_current(connection, warehouse.path)
    assert not column(warehouse, "from word_pairs")


@pytest.mark.parametrize("name", ["notes.csv", "empty.duckdb", "other.duckdb"])
def test_a_file_that_is_no_warehouse_is_left_alone(tmp_path, name):
    path = tmp_path / name
    if name == "other.duckdb":
        duckdb.connect(path).execute("create table t as select 1").close()
    else:
        path.write_text("a,b\n1,2\n" if name == "notes.csv" else "")
    before = path.read_bytes()
    with pytest.raises(TopicscopeError, match="not a topicscope warehouse"):
        Warehouse(path).add_corpus("c", ["owls hunt"])
    assert path.read_bytes() == before
