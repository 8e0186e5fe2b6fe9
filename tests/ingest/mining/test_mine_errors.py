import json
import shutil

import duckdb
import huggingface_hub
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from tests.tiny_models import SMALL_FLAGS
from topicscope import TopicscopeError
from topicscope.ingest.models.checkpoints import open_checkpoint


def assert_one_clear_line(outcome, cause):
    assert (outcome.code, outcome.out) == (1, "")
    assert cause in outcome.err.splitlines()[-1]
    assert "Traceback" not in outcome.err


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--corpus", "nowhere"], "Unknown corpus 'nowhere'"),
        (["--paths", "hi-x"], "Unknown path 'hi-x'"),
        (["--layers", "2-3"], "layers has 3, which is outside 0-2"),
        (["--paths", "lo-c", "--neurons", "16"], "neurons has 16, which is outside 0-15"),
        (["--solver", "cbc"], "Unknown solver 'cbc'"),
        (["--max-set-size", "65"], "max_set_size must be between 4 and 64"),
        (["--min-edge-npmi", "nan"], "min_edge_npmi must be between"),
        (["--random-pools", "-1"], "random_pools must be between"),
        (["--device", "cuda:7"], "no device 'cuda:7'"),
        (["--workers", "0"], "workers must be between"),
        (["--name", "\x1b[2J"], "cannot name a run"),
        (["--directions", "missing.npy"], "no file missing.npy"),
    ],
)
def test_bad_flags_leave_the_warehouse_as_it_was(mined, cli, tiny_gpt2, flags, cause):
    before = mined.status()
    assert_one_clear_line(cli("mine", tiny_gpt2, "--corpus", "themes", *SMALL_FLAGS, *flags), cause)
    assert mined.status() == before


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("name", ["wte.weight", "h.2.mlp.c_fc.weight"])
def test_weights_that_are_not_numbers_are_refused(mined, cli, tiny_gpt2, tmp_path, name):
    file = shutil.copytree(tiny_gpt2, tmp_path / "diverged") / "model.safetensors"
    weights = load_file(tiny_gpt2 / file.name)
    weights[f"transformer.{name}"][1, 1] = np.nan
    save_file(weights, file)
    outcome = cli("mine", file.parent, "--corpus", "themes", *SMALL_FLAGS)
    assert_one_clear_line(outcome, "not finite numbers")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: edit_config(folder, model_type="bert"), "is an encoder"),
        (lambda folder: edit_config(folder, model_type="t5"), "unsupported architecture 't5'"),
        (lambda folder: edit_config(folder, n_layer=9), "lack h.8.mlp.c_proj.weight"),
        (lambda folder: edit_config(folder, vocab_size=9), "do not match its config.json"),
        (lambda folder: (folder / "config.json").unlink(), "no readable config.json"),
        (lambda folder: (folder / "model.safetensors").unlink(), "lacks weight files"),
        (lambda folder: (folder / "model.safetensors").write_text("cut short"), "Could not load"),
        (lambda folder: (folder / "tokenizer.json").unlink(), "has no tokeniser"),
    ],
)
def test_a_model_that_cannot_be_mined_is_refused(mined, cli, tiny_gpt2, tmp_path, damage, cause):
    folder = shutil.copytree(tiny_gpt2, tmp_path / "damaged")
    damage(folder)
    assert_one_clear_line(cli("mine", folder, "--corpus", "themes"), cause)
    assert len(mined.sql("from runs")) == 1


def test_a_models_own_code_never_runs(mined, cli, tiny_gpt2, tmp_path):
    folder = shutil.copytree(tiny_gpt2, tmp_path / "custom")
    (folder / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    edit_config(folder, auto_map={"AutoConfig": "custom.Config", "AutoModel": "custom.Model"})
    assert (
        cli("zstm", folder, "--corpus", "themes", "-k", 2, "--token-budget", 200, *SMALL_FLAGS).code
        == 0
    )
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("failure", "cause"),
    [
        (huggingface_hub.errors.GatedRepoError, "is gated"),
        (huggingface_hub.errors.RepositoryNotFoundError, "Unknown model 'some/model@v2'"),
        (huggingface_hub.errors.RevisionNotFoundError, "no revision 'v2'"),
        (ConnectionError, "Could not download"),
    ],
)
def test_a_failed_download_says_why(warehouse, cli, monkeypatch, failure, cause):
    def download(*arguments, **options):
        raise failure.__new__(failure)

    monkeypatch.setattr(huggingface_hub, "model_info", download)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    assert_one_clear_line(cli("mine", "some/model@v2"), cause)
    assert not warehouse.path.exists()


@pytest.mark.slow
def test_a_cached_model_is_used_when_the_hub_is_silent(monkeypatch):
    def stall(*arguments, **options):
        raise TimeoutError

    def download(*arguments, local_files_only, **options):
        assert local_files_only
        return cached.folder

    cached = open_checkpoint("distilgpt2")
    monkeypatch.setattr(huggingface_hub, "model_info", stall)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    assert vars(open_checkpoint("distilgpt2")) == vars(cached)


def test_a_job_does_not_wait_for_ever_on_the_callers_own_connection(mined, tiny_gpt2, monkeypatch):
    monkeypatch.setattr("topicscope.warehouse.database.OWN_CONNECTION_SECONDS", 0.1)
    with (
        duckdb.connect(mined.path, read_only=True),
        pytest.raises(TopicscopeError, match="of its own"),
    ):
        mined.mine(tiny_gpt2, "themes")


@pytest.mark.parametrize("content", [b"", b"word,count\nowl,1\n", b"\x00" * 20_000])
@pytest.mark.parametrize("name", ["notes.duckdb", "notes.csv"])
def test_a_file_that_is_no_warehouse_is_left_alone(cli, tiny_gpt2, tmp_path, name, content):
    path = tmp_path / name
    path.write_bytes(content)
    for command in (["mine", tiny_gpt2], ["status"]):
        assert_one_clear_line(cli(*command, "-w", path), "not a topicscope warehouse")
    assert path.read_bytes() == content


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"directions": np.ones((3, 17))}, r"\[3, 17\].*residual stream: 16"),
        ({"directions": np.full((3, 16), np.nan)}, "NaN"),
        ({"pool_sise": 5}, "Unknown setting 'pool_sise'.*pool_size"),
        ({"pool_size": 5000, "topic_size": 2}, "at most 999 word sets"),
        ({"pool_size": 5.5}, "pool_size must be a whole number"),
    ],
)
def test_bad_arguments_in_python_are_named(warehouse, tiny_gpt2, arguments, cause):
    with pytest.raises(TopicscopeError, match=cause):
        warehouse.mine(tiny_gpt2, **arguments)
