"""Threads and processes take turns at writing, and no two things get one id."""

import lzma
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pyarrow as pa
import pytest

from tests import released
from tests.snapshots import column, stored_rows
from tests.warehouse.test_nothing_lost import notebook, wait_until
from topicscope import TopicscopeError
from topicscope.warehouse import identity, locks
from topicscope.warehouse.database import CONFIG, Database, fetch_value, registered

pytestmark = pytest.mark.slow

pytest_plugins = ["tests.scoring_fixtures"]


def statuses(warehouse):
    return {row["name"]: row["status"] for row in warehouse.status().to_pylist()}


def damaged(warehouse):
    return {name for name, status in statuses(warehouse).items() if status == "damaged"}


def test_a_second_thread_waits_for_the_first_to_commit(warehouse, monkeypatch):
    monkeypatch.setattr(locks, "SILENT_SECONDS", 0.05)
    database = warehouse._database

    def write():
        with database.write(patience=0.2):
            pass

    with ThreadPoolExecutor(1) as pool:
        with database.write(), pytest.raises(locks.BusyError):
            pool.submit(write).result()
        pool.submit(write).result()


def test_threads_that_waited_for_a_reader_get_their_own_ids(warehouse, monkeypatch, caplog):
    monkeypatch.setattr(locks, "SILENT_SECONDS", 0.05)
    monkeypatch.setattr(locks, "READER_YIELD_SECONDS", 0)
    warehouse._database.create()
    names = ["ant", "bee", "cat", "dog"]
    with ThreadPoolExecutor(4) as pool:
        with warehouse.connect():
            jobs = [pool.submit(warehouse.add_corpus, name, [f"{name} owl"]) for name in names]
            wait_until(lambda: len({r.thread for r in caplog.records if "Waiting" in r.msg}) == 4)
        for job in jobs:
            job.result()
    texts = column(warehouse, "select corpus || ': ' || text from documents order by all")
    assert texts == [f"{name}: {name} owl" for name in names]


def test_threads_that_open_the_file_at_once_can_each_read_an_arrow_table(counted):
    database, start = Database(counted.path), threading.Barrier(4)

    def read(number):
        start.wait()
        with database.read() as connection, registered(connection, own=pa.table({"n": [number]})):
            return fetch_value(connection, "from own")

    with ThreadPoolExecutor(start.parties) as pool:
        for _ in range(20):
            assert list(pool.map(read, range(start.parties))) == [0, 1, 2, 3]


def test_transactions_that_bypass_the_lock_cannot_draw_one_id(warehouse):
    warehouse._database.create()
    with duckdb.connect(warehouse.path, config=CONFIG) as first, first.cursor() as second:
        first.begin()
        second.begin()
        identity.next_id(first, "runs", "run_id")
        with pytest.raises(duckdb.TransactionException):
            identity.next_id(second, "runs", "run_id")


@pytest.mark.parametrize("table", ["corpora", "models", "runs", "topic_sets"])
def test_a_duplicate_id_is_not_committed(old, table):
    before = stored_rows(old)
    with pytest.raises(TopicscopeError, match="one id"), old._database.write() as connection:
        connection.execute(f"insert into stored.{table} from stored.{table} limit 1")
    assert stored_rows(old) == before


def test_a_removed_id_is_never_used_again(counted):
    ids = "select [corpus_id, run_id, topic_set_id] from stored.runs natural join stored.topic_sets"
    counted.score([["cat", "dog"]], "pets", "mine")
    [before] = column(counted, ids)
    counted.remove_corpus("pets", cascade=True)
    counted.add_corpus("pets", ["cat dog"])
    counted.score([["cat", "dog"]], "pets", "mine")
    assert column(counted, ids) == [[each + 1 for each in before]]


@pytest.fixture
def old(warehouse):
    """`warehouse`, as a release that let threads share ids wrote it."""
    warehouse.path.write_bytes(lzma.decompress((released.FOLDER / "format-5.xz").read_bytes()))
    return warehouse


def share_id(warehouse, key, owners, first, second):
    """Give the second owner the id of the first, in every table."""
    with duckdb.connect(warehouse.path) as connection:
        kept, lost = (
            connection.execute(f"select min({key}) from stored.{owners} = ?", [name]).fetchone()[0]
            for name in (first, second)
        )
        tables = f"from duckdb_columns() where schema_name = 'stored' and column_name = '{key}'"
        for (table,) in connection.execute(f"select table_name {tables}").fetchall():
            connection.execute(f"update stored.{table} set {key} = {kept} where {key} = {lost}")


LDA, ATTENTION = "lda-themes", "attention-encoder-sentences"


@pytest.mark.parametrize("key", ["run_id", "topic_set_id"])
def test_runs_that_share_an_id_are_reported_and_go_together(old, key, caplog):
    owners = "topic_sets inner join stored.runs using (run_id) where run"
    share_id(old, key, owners, LDA, ATTENTION)
    assert damaged(old) == {LDA, ATTENTION} and "--cascade" in caplog.text
    old.add_corpus("more", ["owls hunt"])
    with pytest.raises(TopicscopeError, match=f"{ATTENTION}.*--cascade"):
        old.remove_run(LDA)
    assert old.remove_run(LDA, cascade=True)["name"].to_pylist() == [LDA, ATTENTION]
    assert set(statuses(old).values()) == {"complete"}
    assert column(old, "select distinct method from topic_sets") == ["zstm"]


def test_sets_that_share_an_id_do_not_stop_other_work(counted):
    counted.score([["cat", "dog"]], "pets", "first")
    counted.score([["tax", "law", "eel"]], "pets", "second")
    share_id(counted, "topic_set_id", "topic_sets where topic_set", "first", "second")
    counted.add_corpus("more", ["cat dog tax law"], windows=[10, 110])
    counted.score([["cat", "law"]], "more", "third")
    assert column(counted, "select topic_set from topic_coherence where corpus = 'more'") == [
        "third"
    ]


def test_corpora_that_share_an_id_are_reported_refused_and_go_together(old):
    share_id(old, "corpus_id", "corpora where corpus", "themes", "sentences")
    assert {"themes", "sentences", LDA} <= damaged(old)
    with pytest.raises(TopicscopeError, match="damaged"):
        old.score([["owl", "hawk"]], "themes", "mine")
    with pytest.raises(TopicscopeError, match="damaged"):
        old.add_corpus("themes", ["owls hunt"], replace=True)
    old.add_corpus("sound", ["owls hunt"])
    with pytest.raises(TopicscopeError, match=r"sentences.*--cascade"):
        old.remove_corpus("themes")
    old.remove_corpus("themes", cascade=True)
    assert statuses(old) == {"sound": "complete"}
    assert column(old, "select word from stored.words order by all") == ["hunt", "owls"]


def test_models_that_share_an_id_go_with_their_runs(old):
    share_id(old, "model_id", "models where model", "tiny", "other")
    runs = damaged(old) - {"tiny", "other"}
    assert len(runs) == len(damaged(old)) - 2 and "mine-other-themes" in runs and LDA not in runs
    old.remove_run(sorted(runs))
    assert set(statuses(old).values()) == {"complete"} and LDA in statuses(old)


def test_compaction_waits_for_the_writer_s_lock(mined, monkeypatch, caplog):
    monkeypatch.setattr(locks, "SILENT_SECONDS", 0)
    monkeypatch.setattr(locks, "READER_YIELD_SECONDS", 0)
    mined._database.work_folder.mkdir()
    inode = mined.path.stat().st_ino
    with ThreadPoolExecutor(1) as pool:
        with locks.exclusive(mined._database.work_folder / "writer.lock", "the test"):
            compaction = pool.submit(mined.compact)
            wait_until(lambda: compaction.done() or "Waiting" in caplog.text)
            assert mined.path.stat().st_ino == inode
        compaction.result()
    assert mined.path.stat().st_ino != inode


def test_compaction_leaves_no_reader_on_the_old_file(mined, monkeypatch, caplog):
    monkeypatch.setattr(locks, "SILENT_SECONDS", 0)
    with ThreadPoolExecutor(1) as pool:
        with notebook(mined.path) as holder:
            compaction = pool.submit(mined.compact)
            wait_until(lambda: compaction.done() or f"(process {holder.pid})" in caplog.text)
            assert not compaction.done()
        compaction.result()


def killed(warehouse, at, call):
    """Run `warehouse.CALL` in a process that dies when it reaches the function `at`."""
    script = f"""
import os, shutil, topicscope
from topicscope.warehouse.tables import corpora
{at} = lambda *_: os.kill(os.getpid(), {signal.SIGKILL})
topicscope.Warehouse({str(warehouse.path)!r}).{call}
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -signal.SIGKILL


def leftovers(warehouse):
    return [path for path in warehouse._database.work_folder.iterdir() if path.suffix != ".lock"]


def test_the_next_command_deletes_the_copy_of_a_killed_removal(mined):
    killed(mined, "shutil.copymode", "remove_run('tiny-run')")
    assert leftovers(mined)
    assert statuses(mined) == {"themes": "complete"}
    assert not leftovers(mined)


def test_a_killed_replacement_is_removed_as_a_run(warehouse, cli):
    warehouse.add_corpus("news", ["owls hunt"])
    before = stored_rows(warehouse)
    killed(warehouse, "corpora.publish_corpus", "add_corpus('news', ['cats nap'], replace=True)")
    assert statuses(warehouse) == {"news": "complete", "corpus add news": "unfinished"}
    refused = cli("corpus", "remove", "news")
    assert refused.code == 1 and "corpus add news" in refused.err
    assert "corpus add news" in cli("run", "remove", "x").err
    assert cli("run", "remove", "corpus add news").code == 0
    assert stored_rows(warehouse) == before and not leftovers(warehouse)


def test_two_exports_into_one_folder_take_turns(mined, tmp_path, monkeypatch, caplog):
    from topicscope.warehouse.maintenance import export

    publish, has_drafted, may_go_on = export._publish, threading.Event(), threading.Event()

    def paused(*arguments):
        if not has_drafted.is_set():
            has_drafted.set()
            may_go_on.wait(60)
        publish(*arguments)

    monkeypatch.setattr(export, "_publish", paused)
    folder, other = tmp_path / "out", type(mined)(tmp_path / "other.duckdb")
    other.add_corpus("c", ["owls hunt"])
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(mined.export, folder, relations="runs")
        has_drafted.wait(60)
        second = pool.submit(other.export, folder, relations="corpora")
        wait_until(lambda: second.done() or "Waiting" in caplog.text)
        may_go_on.set()
        first.result()
        with pytest.raises(TopicscopeError, match="--overwrite"):
            second.result()
    assert sorted(path.name for path in folder.iterdir()) == ["manifest.json", "runs.parquet"]


def test_exports_of_one_warehouse_run_side_by_side(mined, tmp_path):
    with mined.connect(), ThreadPoolExecutor(3) as pool:
        exports = [pool.submit(mined.export, tmp_path / name, relations="runs") for name in "abc"]
        assert [export.result()["rows"][0].as_py() for export in exports] == [1, 1, 1]
