import shutil

import duckdb
import pytest

from tests.conftest import run_command
from tests.ingest.corpora.test_counting import random_documents
from tests.snapshots import column, stored_rows
from tests.tiny_models import SMALL, themed_documents
from tests.warehouse.test_nothing_lost import file_size_limit
from topicscope import TopicscopeError
from topicscope.warehouse import locks
from topicscope.warehouse.maintenance import removal
from topicscope.warehouse.maintenance.selection import stored_tables

pytestmark = pytest.mark.slow

SLICE = {"paths": "hi-i", "layers": 0, "neurons": "0-3", "random_pools": 0, **SMALL}


def filled_tables(warehouse):
    return {table for table, rows in stored_rows(warehouse).items() if rows} - {"format"}


def test_every_stored_table_has_an_owner(mined):
    with mined.connect() as connection:
        tables = stored_tables(connection)
    owners = {"run_id", "corpus_id", "model_id"}
    assert {name for name in tables if not owners & tables[name].keys()} == {"format", "ledger"}


def test_a_corpus_names_its_runs_before_it_takes_them_along(mined, cli):
    before = stored_rows(mined)
    refused = cli("corpus", "remove", "themes")
    assert refused.code == 1 and "tiny-run" in refused.err and "--cascade" in refused.err
    assert stored_rows(mined) == before
    assert "tiny-run" in cli("corpus", "remove", "themes", "--cascade").out
    assert not filled_tables(mined) and not column(mined, "from stored.ledger")


def test_runs_share_token_pools_until_the_last_goes(mined, cli, tiny_gpt2):
    mined.add_corpus("other", themed_documents(seed=1))
    mined.mine(tiny_gpt2, "other", name="slice", **SLICE)
    query = "from pool_tokens where run = 'slice' order by all"
    before = mined.sql(query)
    assert cli("run", "remove", "tiny-run").code == 0
    assert mined.sql(query) == before and len(stored_rows(mined)["token_pools"]) == 8
    mined.remove_run("slice")
    assert filled_tables(mined) == {
        *("corpora", "words", "documents", "windows", "word_counts", "pair_counts")
    }
    mined.mine(tiny_gpt2, "other", name="slice", **SLICE)
    assert mined.sql(query) == before


def test_a_verification_depends_on_the_run_that_it_verified(mined, tiny_gpt2, tmp_path):
    mined.verify(tiny_gpt2, "themes", layers=0, neurons="0-3", name="check")
    assert column(mined, "from neuron_contexts")
    files = mined.export(tmp_path / "out", relations="neuron_contexts", documents=False)
    assert files["rows"][0].as_py() == 0
    with pytest.raises(TopicscopeError, match="depend on run 'tiny-run': check"):
        mined.remove_run("tiny-run")
    assert mined.remove_run("tiny-run", cascade=True)["name"].to_pylist() == ["tiny-run", "check"]


def test_replacing_a_corpus_keeps_the_runs_made_from_it(mined, caplog):
    topics = mined.sql("select * exclude (corpus) from neuron_topics order by all")
    mined.add_corpus("themes", ["owls hunt"], replace=True)
    [old] = column(mined, "select corpus from runs")
    assert old.startswith("themes@") and old in caplog.text
    assert mined.sql("select * exclude (corpus) from neuron_topics order by all") == topics
    mined.add_corpus("themes", themed_documents(), replace=True)
    assert column(mined, "select corpus from corpora union all select corpus from runs") == [
        "themes",
        "themes",
    ]


def test_space_comes_back_and_all_else_stays(warehouse):
    warehouse.add_corpus("small", ["owls hunt"])
    with duckdb.connect(warehouse.path) as connection:
        connection.execute("create table notes as select 'mine'")
    comments = "select table_name, column_name, comment from duckdb_columns() order by all"
    before = stored_rows(warehouse), warehouse.sql(comments), warehouse.path.stat().st_size
    warehouse.add_corpus("large", random_documents(3_000, length=1_000))
    assert warehouse.path.stat().st_size > before[2] + 3e6
    warehouse.remove_corpus("large")
    assert (stored_rows(warehouse), warehouse.sql(comments)) == before[:2]
    assert warehouse.path.stat().st_size <= before[2]
    assert column(warehouse, "from notes") == ["mine"]


def test_shrinking_keeps_commits_that_a_crash_left_in_the_log(mined, tmp_path):
    with duckdb.connect(shutil.copy(mined.path, tmp_path / "live.duckdb")) as connection:
        connection.execute("update stored.runs set run = 'renamed'")
        shutil.copy(tmp_path / "live.duckdb", mined.path)
        shutil.copy(tmp_path / "live.duckdb.wal", f"{mined.path}.wal")
    removal.compact(mined._database)
    assert column(mined, "select run from runs") == ["renamed"]
    assert not list(tmp_path.glob("*.wal"))


def test_no_room_to_shrink(mined):
    before = stored_rows(mined)
    outcome = run_command("compact", "-w", mined.path, preexec_fn=file_size_limit(300_000))
    assert outcome.code == 1 and outcome.err.startswith("Error: Could not shrink")
    assert stored_rows(mined) == before and not list(mined.path.parent.glob("*/compacted*"))


def test_a_run_that_is_being_worked_on_stays(mined):
    [fingerprint] = column(mined, "select fingerprint from stored.runs")
    with (
        locks.exclusive(mined._database.work_folder / f"{fingerprint}.lock", "the test"),
        pytest.raises(TopicscopeError, match="working on tiny-run"),
    ):
        mined.remove_corpus("themes", cascade=True)
    assert column(mined, "select run from runs") == ["tiny-run"]


def test_unknown_names(cli, warehouse):
    assert "no warehouse" in cli("run", "remove", "x").err and not warehouse.path.exists()
    warehouse.add_corpus("news", ["owls hunt"])
    assert "Choose from: news" in cli("corpus", "remove", "x").err
    assert "Unknown run" in cli("run", "remove", "x").err
