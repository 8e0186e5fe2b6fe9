"""Warehouses for the tests of topic sets. A plugin with no assertion: PYTEST_DONT_REWRITE."""

import shutil

import pytest

from tests.tiny_models import add_themed_corpus
from topicscope import Warehouse


def add_texts(warehouse, name, text, **options):
    """A corpus of the documents between the slashes, with every word kept."""
    source = warehouse.path.with_name(f"{name}.txt")
    source.write_text(text.replace(" / ", "\n"), encoding="utf-8")
    warehouse.add_corpus(name, source, pretokenized=True, **options)


def rows(warehouse, query, *parameters):
    return [tuple(row.values()) for row in warehouse.sql(query, parameters or None).to_pylist()]


@pytest.fixture(scope="session")
def counted_once(tmp_path_factory):
    warehouse = Warehouse(tmp_path_factory.mktemp("counted") / "counted.duckdb")
    add_themed_corpus(warehouse)
    add_texts(warehouse, "pets", "cat dog / tax law / cat cat eel dog", windows=[10, 110])
    return warehouse


@pytest.fixture
def counted(warehouse, counted_once):
    """`warehouse`, holding the corpora `themes` and `pets`."""
    shutil.copy(counted_once.path, warehouse.path)
    return warehouse
