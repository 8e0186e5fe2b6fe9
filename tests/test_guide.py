"""Runs the README and each page of the guide, block by block, on tiny stand-ins.

Names on the hub lead to tiny models, the built-in corpus is a made-up one, and sizes are cut down.
A block in an unknown language, or with a command that is neither run nor listed, fails its page.
"""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import transformers

from docs import generate
from tests import tiny_encoders, tiny_models, wired_models
from tests.ingest.corpora import test_corpus_import as graphs
from tests.ingest.models.test_features import saelens
from tests.tiny_models import THEMES, themed_documents
from topicscope import Warehouse
from topicscope.ingest.engine.settings import Settings
from topicscope.ingest.models import checkpoints
from topicscope.warehouse.names import STARTER

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
NOT_GUIDE = {"architecture.md", "commands.md", "python.md", "sql.md"}
ON_THE_REAL_MODEL = {"subjects.md", "circuits.md"}  # tests/app/test_subjects_page.py runs them.
GUIDE = {page.name for page in generate.FOLDER.glob("*.md")} - NOT_GUIDE - ON_THE_REAL_MODEL
PAGES = [ROOT / "README.md", *(generate.FOLDER / name for name in sorted(GUIDE))]

NOT_RUN = {
    "installing": r"pip install |make \w+$|source \.venv/",
    "a cluster": r"dask |topicscope .* --scheduler ",
    "the server": r"\S*topicscope dashboard\b|ssh -L ",
    "tests/app/test_demo.py runs it": r"topicscope demo$",
}
# What the guide names in a real model, and what a tiny one has in its place. Then fewer sets.
SMALLER = {
    r"\b\d\d?\.\d{3,4}\b|\b1\.79\b": "1.9",
    r"\blayer = \d+ and neuron = \d+": "layer = 1 and neuron = 9",
    r"\b(hi-c|direction) \d+ \d+": r"\1 1 2",
    r"--neurons 0-\d+": "--neurons 0-9",
    "oxygen hydrogen": "owl hawk",
    r"-k (10,)?(\d+)(,50)?": r"-k \2",
    r"topicscope (attention|mine) \S+": r"\g<0> --layers 1",
}
LARGEST = {
    "token_budget": 1_500,
    "pool_size": 40,
    "topic_size": 4,
    "max_set_size": 8,
    "random_pools": 20,
    "positions": 4,
    "passages": 2,
    "samples": 2,
    "epochs": 1,
    "seeds": 1,
    "workers": 1,
}


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    """The folder that stands in for each model that the guide names."""
    folder = tmp_path_factory.mktemp("hub")
    first = wired_models.save_wired(folder / "first", wired_models.SUBJECTS)
    second = wired_models.save_wired(folder / "second", wired_models.SUBJECTS[:2])
    encoder = tiny_encoders.save_encoder(folder / "encoder")
    tiny_models.save_chat_model(folder / "chat")
    return {
        "openai-community/gpt2": first,
        "openai-community/gpt2-medium": second,
        "distilbert/distilgpt2": second,
        "EleutherAI/pythia-70m": second,
        "HuggingFaceTB/SmolLM2-135M-Instruct": folder / "chat",
        "distilbert/distilbert-base-uncased": encoder,
        "google-bert/bert-base-uncased": encoder,
        "sentence-transformers/all-MiniLM-L6-v2": encoder,
    }


@pytest.fixture(scope="module")
def themed(tmp_path_factory):
    warehouse = Warehouse(tmp_path_factory.mktemp("themed") / "themed.duckdb")
    tiny_models.add_themed_corpus(warehouse)
    return warehouse.path


@pytest.fixture
def warehouse(themed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Warehouse(shutil.copy(themed, tmp_path / "topicscope.duckdb"))


@pytest.fixture(autouse=True)
def stand_ins(hub, monkeypatch):
    check = Settings.__post_init__

    def shrink(settings):
        for name, value in list(vars(settings).items()):
            if name in LARGEST:
                object.__setattr__(settings, name, min(value or LARGEST[name], LARGEST[name]))
            elif isinstance(value, str) and value == STARTER:
                object.__setattr__(settings, name, "themes")
        check(settings)

    monkeypatch.setattr(Settings, "__post_init__", shrink)
    monkeypatch.setattr(checkpoints, "_snapshot", lambda source: hub[source.partition("@")[0]])


def write_inputs(text, hub):
    """The files that a page says its reader has."""
    texts = themed_documents(126)
    posts = pd.DataFrame(
        {
            "id": [f"p{row}" for row in range(126)],
            "body": texts,
            "group": list(THEMES) * 21,
            "site": ["east", "west"] * 63,
            "sent": [f"{row % 28 + 1} Mar {2020 + row % 3}" for row in range(126)],
        }
    )
    posts[:120].to_csv("posts.csv", index=False)
    posts[120:][["id", "body"]].to_csv("new.csv", index=False)
    Path("topics.txt").write_text("\n".join(map(" ".join, THEMES.values())), encoding="utf-8")
    Path("articles").mkdir()
    articles = pd.DataFrame({"id": range(600), "text": themed_documents(600, seed=1)})
    articles.to_json("articles/wiki_00", orient="records", lines=True)
    graphs.write_graphs(Path("wiki"), sorted(graphs.FREQUENCIES), [10])
    graphs.dump(Path("wiki/vocab_count.pkl"), dict(graphs.FREQUENCIES))
    np.save("vectors.npy", np.random.default_rng(0).normal(size=(4, 16)))
    # These two import large libraries.
    if "my-sae" in text:
        saelens(Path("my-sae"))
    if "my-lora" in text:
        import peft

        base = transformers.AutoModelForCausalLM.from_pretrained(hub["openai-community/gpt2"])
        config = peft.LoraConfig(target_modules=["c_fc"], fan_in_fan_out=True)
        peft.get_peft_model(base, config).save_pretrained("my-lora")


def run_shell(block, cli):
    files = r"cat > (\S+) <<'?(\w+)'?\n(.*?\n)\2\n"
    for name, _, content in re.findall(files, block, re.DOTALL):
        Path(name).write_text(content, encoding="utf-8")
    for line in re.sub(files, "", block, flags=re.DOTALL).replace("\\\n", "").splitlines():
        words = shlex.split(line, comments=True)
        if not words or re.match("|".join(NOT_RUN.values()), " ".join(words)):
            continue
        assert words[0] == "topicscope", line
        is_saved = words[-2] == ">"
        outcome = cli(*words[1 : -2 if is_saved else None])
        assert outcome.code == 0, f"{line}\n{outcome.err}"
        if is_saved:
            Path(words[-1]).write_text(outcome.out, encoding="utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_blocks_run_in_order(page, hub, warehouse, cli):
    text = page.read_text(encoding="utf-8")
    write_inputs(text, hub)
    names = {}
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        for real, tiny in SMALLER.items():
            block = re.sub(real, tiny, block)
        if language == "sh":
            run_shell(block, cli)
        elif language == "sql":
            assert len(warehouse.sql(block)), block
        elif language == "python":
            for name, folder in hub.items():
                block = block.replace(
                    f'from_pretrained("{name}")', f"from_pretrained({str(folder)!r})"
                )
            exec(block, names)
        else:
            assert language == "text", block
