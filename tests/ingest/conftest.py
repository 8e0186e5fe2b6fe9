import shutil

import pytest

from topicscope.warehouse.database import Database


@pytest.fixture(scope="session")
def empty_file(tmp_path_factory):
    database = Database(tmp_path_factory.mktemp("empty") / "empty.duckdb")
    database.create()
    return database.path


@pytest.fixture(autouse=True)
def quick_creation(empty_file, tmp_path, monkeypatch):
    """A new warehouse is a copy, which saves half a second. tests/warehouse makes real ones."""
    create = Database.create

    def copy(database):
        if database.path.parent == tmp_path and not database.exists():
            with database._writers_turn(60):
                if not database.exists():
                    shutil.copy(empty_file, database.draft).rename(database.path)
        create(database)

    monkeypatch.setattr(Database, "create", copy)
