import importlib.metadata
import os
import signal
import socket

import pytest
from distributed import Client, LocalCluster

from tests import tiny_encoders
from tests.tiny_models import SMALL, themed_documents
from topicscope import TopicscopeError, Warehouse
from topicscope.ingest.corpora import count_windows
from topicscope.ingest.engine import dask_executor
from topicscope.ingest.engine.spool import Spool

pytestmark = pytest.mark.slow

LOOPBACK = {
    "host": "127.0.0.1",
    "protocol": "tcp",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    "threads_per_worker": 1,
}


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(n_workers=2, processes=True, **LOOPBACK) as started:
        yield started


def assert_same_rows(first, second, *queries):
    for query in queries:
        assert first.sql(query).to_pylist() == second.sql(query).to_pylist() != []


def test_attention_gives_the_rows_of_a_local_run(cluster, warehouse, tmp_path):
    tiny_encoders.save_encoder(tmp_path / "encoder")
    local = Warehouse(tmp_path / "local.duckdb")
    for target, scheduler in ((warehouse, cluster.scheduler_address), (local, None)):
        tiny_encoders.add_documents(target, "themes", tiny_encoders.themed_documents())
        target.attention(tmp_path / "encoder", "themes", k=3, layers=0, scheduler=scheduler)
    assert_same_rows(
        warehouse, local, "from attention_vectors order by all", "from topics order by all"
    )


def test_counting_and_mining_give_the_local_rows_though_a_worker_is_killed(
    cluster, warehouse, mined_once, tiny_gpt2, monkeypatch
):
    address = cluster.scheduler_address
    monkeypatch.setattr(count_windows, "NEIGHBOURS_PER_CHUNK", 10_000)
    warehouse.add_corpus("themes", themed_documents(), scheduler=address)

    with Client(address, set_as_default=False) as client:
        processes = list(client.run(os.getpid).values())
    put, finished = Spool.put, []

    def put_then_kill(spool, key, tables):
        put(spool, key, tables)
        finished.append(key)
        if len(finished) == 3:
            os.kill(processes[0], signal.SIGKILL)

    monkeypatch.setattr(Spool, "put", put_then_kill)
    warehouse.mine(
        tiny_gpt2, "themes", random_pools=1000, name="tiny-run", scheduler=address, **SMALL
    )
    assert len(set(processes)) == 2 and os.getpid() not in processes and len(finished) > 10
    relations = ("word_pairs", "pools", "pool_tokens", "neuron_topics")
    assert_same_rows(warehouse, mined_once, *(f"from {name} order by all" for name in relations))
    assert not [name for name in cluster.scheduler.worker_plugins if "topicscope" in name]


def test_a_worker_on_another_version_is_named(cluster, warehouse, monkeypatch):
    monkeypatch.setattr(dask_executor, "_version", lambda: "99.0")
    has = importlib.metadata.version("topicscope")
    with pytest.raises(
        TopicscopeError, match=f"Worker tcp.* has topicscope {has}. Install version 99"
    ):
        warehouse.add_corpus("themes", themed_documents(), scheduler=cluster.scheduler_address)


def test_a_cluster_without_workers_is_no_hang(warehouse, monkeypatch):
    monkeypatch.setattr(dask_executor, "WAIT_FOR_WORKERS_SECONDS", 0.5)
    with (
        LocalCluster(n_workers=0, **LOOPBACK) as empty,
        pytest.raises(TopicscopeError, match="no workers"),
    ):
        warehouse.add_corpus("themes", themed_documents(), scheduler=empty.scheduler_address)


def test_a_scheduler_that_goes_away_is_no_hang(monkeypatch):
    with LocalCluster(n_workers=1, **LOOPBACK) as doomed:
        executor = dask_executor.DaskExecutor(doomed.scheduler_address, 1)
        results = executor.map(abs, range(100), concurrent=True)
        assert next(results) == 0
    with pytest.raises(TopicscopeError, match="Lost the scheduler"):
        list(results)
    executor.close()


def test_an_unreachable_scheduler_is_named(cli, tiny_gpt2, monkeypatch):
    monkeypatch.setattr(dask_executor, "CONNECT_SECONDS", 0.5)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        outcome = cli("mine", tiny_gpt2, "--scheduler", address)
    assert outcome.code == 1 and f"Cannot reach a Dask scheduler at {address}" in outcome.err
