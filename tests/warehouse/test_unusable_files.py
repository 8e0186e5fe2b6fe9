"""A warehouse that is damaged, badly named or read-only gets one clear line."""

import os
import shutil
from pathlib import Path

import pytest

from tests.snapshots import column, stored_rows
from topicscope import TopicscopeError, Warehouse


def cut_short(data):
    return data[:-300_000]


def zeroed(data):
    return data[:12_288] + bytes(len(data) - 24_576) + data[-12_288:]


@pytest.mark.parametrize("damage", [cut_short, zeroed])
def test_a_damaged_file_is_named_and_left_alone(mined, cli, damage):
    mined.compact()
    mined.path.write_bytes(data := damage(mined.path.read_bytes()))
    with pytest.raises(TopicscopeError, match="is damaged"):
        stored_rows(mined)
    outcome = cli("compact")
    assert outcome.code == 1 and "is damaged" in outcome.err and outcome.err.count("\n") == 1
    assert mined.path.read_bytes() == data


@pytest.mark.slow
def test_any_zeroed_block_is_reported_as_damage(mined, tmp_path):
    mined.compact()
    data, block = mined.path.read_bytes(), 262_144
    for start in range(12_288, len(data), 2 * block):
        mined.path.write_bytes(data[:start] + bytes(block) + data[start + block :])
        with pytest.raises(TopicscopeError, match="is damaged"):
            mined.export(tmp_path / "out", format="duckdb")


@pytest.mark.parametrize(
    ("name", "remedy"),
    [("why?.duckdb", "'?'"), ("why?/a.duckdb", "'?'"), ("Stored.duckdb", "another name")],
)
def test_a_path_that_duckdb_cannot_use_is_refused_before_it_is_made(tmp_path, name, remedy):
    with pytest.raises(TopicscopeError) as refusal:
        Warehouse(tmp_path / name).add_corpus("c", ["owls hunt"])
    assert remedy in str(refusal.value) and not list(tmp_path.iterdir())


def test_a_warehouse_that_was_moved_to_such_a_path(mined, tmp_path):
    (tmp_path / "why?").mkdir()
    moved = Warehouse(shutil.copy(mined.path, tmp_path / "why?"))
    assert column(moved, "select run from runs") == ["tiny-run"]
    with pytest.raises(TopicscopeError, match=r"'\?'"):
        moved.remove_run("tiny-run")
    with pytest.raises(TopicscopeError, match="another name"):
        Warehouse(shutil.copy(mined.path, tmp_path / "stored.duckdb")).status()


@pytest.mark.parametrize("part", ["file", "folder"])
def test_a_read_only_warehouse_answers_and_stays_as_it_is(mined, monkeypatch, part):
    read_only = mined.path if part == "file" else mined.path.parent
    monkeypatch.setattr(os, "access", lambda path, mode: Path(path) != read_only)
    before = mined.path.stat()
    assert len(mined.status()) == 3
    for change in (mined.compact, lambda: mined.add_corpus("c", ["owls hunt"])):
        with pytest.raises(TopicscopeError, match="read-only"):
            change()
    after = mined.path.stat()
    assert (after.st_ino, after.st_mtime) == (before.st_ino, before.st_mtime)
    assert not mined._database.work_folder.exists()


def test_a_work_folder_that_cannot_be_made(mined):
    mined._database.work_folder.write_text("in the way")
    with pytest.raises(TopicscopeError, match=r"Cannot write in .*\.work") as refusal:
        mined.add_corpus("c", ["owls hunt"])
    assert "Errno" not in str(refusal.value)
