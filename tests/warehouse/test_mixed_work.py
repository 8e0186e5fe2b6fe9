import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest

from tests.released import digest
from tests.snapshots import column, public_views, stored_rows
from tests.tiny_models import SMALL
from tests.warehouse.mixed_work import run_lane
from tests.warehouse.test_nothing_lost import wait_until
from topicscope import Warehouse

pytest_plugins = ["tests.scoring_fixtures"]

PROCESSES = ["process1", "process2"]
# Their runs differ only in this setting, so they share token pools.
THREADS = {"thread1": 0, "thread2": 1}


def contents(warehouse):
    """A hash of each view without its times, and the size of each stored table."""
    timed = {"created_at", "updated_at", "report"}
    hashes = {}
    with warehouse.connect() as connection:
        for view in public_views():
            columns = [name for name in connection.view(view).columns if name not in timed]
            hashes[view] = digest(warehouse, view, columns)
    return hashes | {f"stored.{name}": len(rows) for name, rows in stored_rows(warehouse).items()}


@pytest.mark.slow
def test_work_at_once_ends_as_work_in_turn(counted, tiny_gpt2, tmp_path, caplog):
    def mine(warehouse, lane):
        neurons = {"paths": "hi-i", "layers": 0, "neurons": "0-3", "random_pools": 0, **SMALL}
        warehouse.mine(tiny_gpt2, "themes", name=lane, seed=THREADS[lane], workers=1, **neurons)

    def run(warehouse, lane):
        run_lane(warehouse, lane, partial(mine, warehouse, lane))

    serial = Warehouse(shutil.copy(counted.path, tmp_path / "serial.duckdb"))
    command = [sys.executable, "-m", "tests.warehouse.mixed_work", counted.path]
    options = {
        "stdin": subprocess.PIPE,
        "stdout": subprocess.PIPE,
        "cwd": Path(__file__).parents[2],
    }
    with ExitStack() as stack, ThreadPoolExecutor(len(THREADS)) as pool:
        children = [
            stack.enter_context(subprocess.Popen([*command, lane], **options)) for lane in PROCESSES
        ]
        for lane in (*PROCESSES, *THREADS):
            run(serial, lane)
        assert [child.stdout.readline() for child in children] == [b"ready\n"] * len(children)
        with counted.connect():  # All lanes queue behind this reader, and then write at once.
            for child in children:
                child.stdin.write(b"go\n")
                child.stdin.flush()
            results = pool.map(partial(run, counted), THREADS)
            wait_until(lambda: len({r.thread for r in caplog.records if "Waiting" in r.msg}) == 2)
        list(results)
    assert [child.returncode for child in children] == [0] * len(children)
    assert set(counted.status()["status"].to_pylist()) == {"complete"}
    assert column(counted, "select distinct run from pool_tokens") == ["thread2"]
    assert contents(counted) == contents(serial)
