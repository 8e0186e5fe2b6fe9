import csv
import gc
import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

from topicscope import Warehouse
from topicscope.cli import main
from topicscope.ingest.corpora import scoring, starter

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50)
settings.load_profile("seeded")

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="module", autouse=True)
def spare_the_collector():
    """Sweeping the imported libraries takes 0.3 s, and loading any model asks for a sweep."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def without_starter():
    """Topic sets are not scored against the starter, whose pairs take seconds to load and copy."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scoring, "require_corpus", lambda database, name: None)
        yield


@pytest.fixture(autouse=True)
def keep_the_csv_limit():
    """Reading a table sets it for the whole process, to a value that some tests lower."""
    limit = csv.field_size_limit()
    yield
    csv.field_size_limit(limit)


@pytest.fixture
def with_starter(monkeypatch):
    monkeypatch.setattr(scoring, "require_corpus", starter.require_corpus)


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture(scope="session")
def shared_data():
    if not (SHARED / "data").is_dir():
        pytest.skip("needs the corpora in ../shared/data")
    return SHARED / "data"


@pytest.fixture
def warehouse(tmp_path):
    return Warehouse(tmp_path / "test.duckdb")


@pytest.fixture
def cli(warehouse, capsys, monkeypatch):
    """Runs a command in this process, on the `warehouse` fixture unless -w says otherwise."""
    monkeypatch.setenv("TOPICSCOPE_WAREHOUSE", str(warehouse.path))

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return run


def run_command(*arguments, **options):
    """Runs a command in a process of its own."""
    command = [sys.executable, "-m", "topicscope", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    return Outcome(done.returncode, done.stdout, done.stderr)


@pytest.fixture(scope="session")
def tiny_gpt2(tmp_path_factory):
    """The folder of a random GPT-2 called `tiny`: 3 layers, 16 residual and 40 MLP neurons."""
    from tests.tiny_models import save_decoder

    folder = tmp_path_factory.mktemp("models") / "tiny"
    save_decoder(folder)
    return folder


@pytest.fixture(scope="session")
def mined_once(tmp_path_factory, tiny_gpt2):
    from tests.tiny_models import SMALL, add_themed_corpus

    warehouse = Warehouse(tmp_path_factory.mktemp("mined") / "mined.duckdb")
    add_themed_corpus(warehouse)
    warehouse.mine(tiny_gpt2, "themes", random_pools=1000, name="tiny-run", **SMALL)
    return warehouse


@pytest.fixture
def mined(warehouse, mined_once):
    """`warehouse`, holding the corpus `themes` and all of `tiny` mined as the run `tiny-run`."""
    shutil.copy(mined_once.path, warehouse.path)
    return warehouse


@pytest.fixture(scope="session")
def explained_once(tmp_path_factory, tiny_gpt2):
    from tests.tiny_models import add_themed_corpus

    warehouse = Warehouse(tmp_path_factory.mktemp("explained") / "explained.duckdb")
    add_themed_corpus(warehouse)
    sizes = {"token_budget": 2000, "pool_size": 100, "topic_size": 4}
    warehouse.explain(tiny_gpt2, reference="themes", name="tiny-explained", **sizes)
    return warehouse


@pytest.fixture
def explained(warehouse, explained_once):
    """`warehouse`, holding `themes` and all of `tiny` explained as the run `tiny-explained`."""
    shutil.copy(explained_once.path, warehouse.path)
    return warehouse


@pytest.fixture(scope="session")
def both_once(tmp_path_factory, explained_once, tiny_gpt2):
    """`explained_once`, and a later run `slice` that has mined the MLP neurons of layer 2."""
    from tests.tiny_models import SMALL

    warehouse = Warehouse(tmp_path_factory.mktemp("both") / "both.duckdb")
    shutil.copy(explained_once.path, warehouse.path)
    place = {"paths": "hi-c,hi-i", "layers": 2}
    warehouse.mine(tiny_gpt2, "themes", random_pools=0, name="slice", **place, **SMALL)
    return warehouse


@pytest.fixture(scope="session")
def wired_once(tmp_path_factory):
    """Explained models with known subjects: `full`, `lacking` without one, and a `slice`."""
    from tests.tiny_models import add_themed_corpus
    from tests.wired_models import QUICK, SUBJECTS, save_wired

    folder = tmp_path_factory.mktemp("wired")
    warehouse = Warehouse(folder / "wired.duckdb")
    add_themed_corpus(warehouse)
    for name, subjects in (("full", SUBJECTS), ("lacking", SUBJECTS[:2])):
        warehouse.explain(save_wired(folder / name, subjects), "themes", name=name, **QUICK)
    warehouse.explain(folder / "full", "themes", layers=2, seed=1, name="slice", **QUICK)
    # Each test makes the themes that it reads.
    made = warehouse.sql("select run from runs where kind = 'themes'")
    warehouse.remove_run(made["run"].to_pylist())
    return warehouse
