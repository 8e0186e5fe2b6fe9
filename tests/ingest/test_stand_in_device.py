"""Every job that runs a model gives the CPU's results on another device."""

import shutil

import pandas as pd
import pytest
import torch

from tests import tiny_encoders
from tests.stand_in_device import DEVICE, StandIn, standing_in
from tests.tiny_models import SMALL, save_decoder
from topicscope import Warehouse

pytestmark = pytest.mark.slow

FEW = {"layers": 1, "neurons": "0-3"}
EXPLAINED = {"reference": "themes", "token_budget": 600, "pool_size": 100, "topic_size": 4}
JOBS = {
    "mine": lambda w, m: w.mine(m, "themes", projection="centered", random_pools=9, **FEW, **SMALL),
    "explain": lambda w, m: w.explain(m, "themes", **FEW, **EXPLAINED),
    "zstm": lambda w, m: w.zstm(m, "themes", 2, token_budget=200, **SMALL),
    "verify": lambda w, _: w.verify("tiny", "themes", token_budget=300, positions=4, **FEW),
    "find": lambda w, m: w.find(m, "owl hawk"),
    "ablate": lambda w, m: w.ablate(m, "owl hawk", corpus="themes", passages=4),
    "steer": lambda w, m: w.steer(m, "tax", toward="owl", samples=2, max_tokens=3),
    "trace": lambda w, m: w.trace(m, "owl hawk", next="crow"),
    "trace by write": lambda w, m: w.trace(m, "owl hawk", by="write"),
    "attention": lambda w, m: w.attention(
        m.with_name("encoder"), "sentences", k=3, layers=0, token_budget=600
    ),
    "finetune": lambda w, m: w.finetune(
        m.with_name("encoder"), "sentences", w.path.with_suffix(""), epochs=1
    ).select(["accuracy"]),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory, mined_once):
    folder = tmp_path_factory.mktemp("devices")
    save_decoder(folder / "model", "gemma2")
    tiny_encoders.save_encoder(folder / "encoder")
    shutil.copy(mined_once.path, folder / "start.duckdb")
    rows = [{"text": text, "label": label} for text, label in tiny_encoders.themed_documents()]
    Warehouse(folder / "start.duckdb").add_corpus("sentences", rows)
    return folder


def test_the_stand_in_fails_where_a_gpu_would(monkeypatch):
    with standing_in(monkeypatch):
        there = torch.ones(2, device=DEVICE) * 2
        assert there.device == DEVICE and there.cpu().numpy().tolist() == [2, 2]
        with pytest.raises(RuntimeError, match="same device"):
            there + torch.ones(2)
        with pytest.raises(TypeError, match="NumPy"):
            there[:1].numpy()


@pytest.mark.parametrize("job", JOBS)
def test_a_job_gives_the_results_of_the_cpu(folder, tmp_path, monkeypatch, job):
    def run(name):
        warehouse = Warehouse(shutil.copy(folder / "start.duckdb", tmp_path / f"{name}.duckdb"))
        return JOBS[job](warehouse, folder / "model").to_pandas()

    expected, before = run("cpu"), StandIn.operations
    with standing_in(monkeypatch):
        found = run("other")
    assert StandIn.operations > before + 100
    pd.testing.assert_frame_equal(found, expected, atol=1e-3, rtol=1e-2)


def test_a_model_writes_its_own_text_there(folder, tmp_path, monkeypatch):
    warehouse = Warehouse(shutil.copy(folder / "start.duckdb", tmp_path))
    with standing_in(monkeypatch):
        assert warehouse.explain(folder / "model", **FEW, **EXPLAINED)["neurons"].to_pylist() == [4]
