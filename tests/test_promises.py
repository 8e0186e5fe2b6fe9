"""The warehouses that a release wrote keep opening, and its commands find their runs in them."""

import json
import lzma
import os
import tarfile

import pytest

from tests import released, released_runs
from tests.snapshots import stored_rows
from topicscope import Warehouse, sql
from topicscope.warehouse import schema
from topicscope.warehouse.database import Database

pytestmark = pytest.mark.slow

KEPT = sorted(released.FOLDER.glob("*.xz"))


def test_the_current_format_has_a_kept_warehouse():
    assert f"format-{len(sql.migrations())}" in [path.stem for path in KEPT]


@pytest.mark.parametrize("kept", KEPT, ids=lambda path: path.stem)
def test_a_released_warehouse_opens_whole(warehouse, kept, monkeypatch):
    warehouse.path.write_bytes(lzma.decompress(kept.read_bytes()))
    monkeypatch.setattr(schema, "_definitions_hash", lambda: "as after any change to a view")
    for view, (columns, digest) in json.loads(kept.with_suffix(".json").read_text()).items():
        assert digest[0] > 0, view
        assert released.digest(warehouse, view, columns) == digest, view
    warehouse.add_corpus("more", ["owls hunt voles"])
    assert "more" in warehouse.sql("select corpus from topic_coherence")["corpus"].to_pylist()


@pytest.mark.parametrize("kept", KEPT, ids=lambda path: path.stem)
def test_it_ends_up_with_the_tables_of_a_new_one(warehouse, kept, tmp_path):
    """Fails if a released migration is edited in place."""
    warehouse.path.write_bytes(lzma.decompress(kept.read_bytes()))
    new = Database(tmp_path / "new.duckdb")
    new.create()
    query = """
        select table_name, column_name, data_type, is_nullable
        from duckdb_columns() where schema_name = 'stored' order by all
    """
    assert warehouse.sql(query).to_pylist() == new.rows(query)


@pytest.mark.parametrize("kept", KEPT, ids=lambda path: path.stem)
def test_a_read_only_one_answers_commands_and_stays_as_it_is(warehouse, kept, monkeypatch):
    content = lzma.decompress(kept.read_bytes())
    warehouse.path.write_bytes(content)
    monkeypatch.setattr(os, "access", lambda path, mode: path != warehouse.path)
    [topic] = warehouse.sql("from neuron_topics where path = 'hi-i' limit 1").to_pylist()
    assert len(warehouse.search(topic["words"], run=topic["run"]))
    assert warehouse.path.read_bytes() == content


@pytest.mark.parametrize("kept", sorted(released.FOLDER.glob("runs-*.txz")), ids=lambda p: p.stem)
def test_repeating_a_releases_commands_finds_its_runs_and_adds_nothing(kept, tmp_path):
    with tarfile.open(kept) as archive:
        archive.extractall(tmp_path, filter="data")
    warehouse = Warehouse(tmp_path / released_runs.WAREHOUSE)
    before = stored_rows(warehouse)
    after = stored_rows(released_runs.run_commands(tmp_path))
    assert (len(before["runs"]), len(before["corpora"])) == (16, 6)
    assert len(after["models"]) == len(before["models"])
    # Those two note the folder that each model was loaded from. Topic sets may be numbered afresh.
    for table in before.keys() - {"models", "model_aliases"}:
        assert len(after[table]) == len(before[table]), table
    for table in ("runs", "corpora", "pools", "neuron_topics", "topic_effects"):
        assert after[table] == before[table], table
