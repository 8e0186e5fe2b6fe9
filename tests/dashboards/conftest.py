import html
import re
import shutil
import sys
from urllib.parse import parse_qsl, urlsplit

import pytest

from benchmarks.dashboard import draw
from tests.tiny_encoders import add_documents, save_encoder, themed_documents
from tests.tiny_models import SMALL, THEMES, save_decoder
from topicscope import Warehouse
from topicscope.dashboards.components import downloads

# Both Markdown and HTML would swallow parts of these.
ODD_NAME = "<i>it's</i> **b** [x](y) :red[z] $1$"
ODD_WORDS = ["owl", "hawk", "=1+1", "<u>under</u>", "*star*"]


@pytest.fixture(autouse=True)
def own_main_module(monkeypatch):
    """Streamlit leaves its script as __main__, which processes spawned later would run."""
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])


@pytest.fixture(scope="session")
def filled(tmp_path_factory, mined_once, tiny_gpt2):
    """A warehouse with content for every page. Tests must not write to it."""
    folder = tmp_path_factory.mktemp("dashboard")
    warehouse = Warehouse(folder / "filled.duckdb")
    warehouse.path.write_bytes(mined_once.path.read_bytes())
    save_decoder(folder / "other", seed=1)
    warehouse.mine(folder / "other", "themes", paths="hi-i", random_pools=0, name=ODD_NAME, **SMALL)
    warehouse.verify(
        tiny_gpt2, "themes", layers="2", neurons="0-9", token_budget=1000, positions=8, contexts=5
    )
    warehouse.baseline("lda", "themes", k=6, epochs=3)
    warehouse.score([ODD_WORDS, THEMES["money"]], "themes", ODD_NAME)
    save_encoder(folder / "encoder")
    warehouse.attention(folder / "encoder", "themes", k="3,6", token_budget=3000, name="plain")
    return warehouse


class Drawn:
    """A page as its reader sees it."""

    def __init__(self, app):
        assert not app.exception, app.exception[0].stack_trace
        self.app = app
        self.markup = " ".join(element.proto.body for element in app.get("html"))
        self.text = html.unescape(re.sub(r"<[^>]*>", "", self.markup))
        assert "The warehouse could not answer" not in self.text

    def links(self, text=""):
        found = re.findall(r'<a [^>]*?href="([^"]*)"[^>]*>(.*?)</a>', self.markup)
        return [html.unescape(address) for address, label in found if text in label]

    def open(self, tab):
        return Drawn(self.app.segmented_control(key="control-view").set_value(tab).run())

    def press(self, label):
        [button] = (each for each in self.app.button if each.label == label)
        return Drawn(button.click().run())


@pytest.fixture
def visit(monkeypatch):
    def visit(warehouse, page, **parameters):
        monkeypatch.setenv("TOPICSCOPE_WAREHOUSE", str(warehouse.path))
        return Drawn(draw(page, parameters))

    return visit


@pytest.fixture(scope="session")
def mapped(tmp_path_factory, wired_once):
    """The runs `full` and `lacking`, compared, and the first one's themes as the set `map`."""
    warehouse = Warehouse(tmp_path_factory.mktemp("mapped") / "mapped.duckdb")
    shutil.copy(wired_once.path, warehouse.path)
    warehouse.themes("full", name="map")
    warehouse.compare("full", "lacking")
    return warehouse


@pytest.fixture(scope="session")
def tuned(tmp_path_factory, filled):
    """The attention runs `before` and `after` fine-tuning. They differ in their words and K too."""
    folder = tmp_path_factory.mktemp("tuned")
    warehouse, encoder = Warehouse(folder / "tuned.duckdb"), filled.path.with_name("encoder")
    add_documents(warehouse, "labelled", themed_documents(30))
    warehouse.finetune(encoder, "labelled", folder / "tuned", epochs=1, max_tokens=8)
    both = {"layers": 0, "vectors": "context,position"}
    warehouse.attention(encoder, "labelled", k="2,3", name="before", **both)
    warehouse.attention(folder / "tuned", "labelled", k=4, layers=0, vocab_size=30, name="after")
    return warehouse


@pytest.fixture
def copied(warehouse, filled):
    """`filled`, for a test to write to."""
    shutil.copy(filled.path, warehouse.path)
    return warehouse


@pytest.fixture
def offered(monkeypatch):
    """The tables that pages have offered for download, by file name."""
    tables = {}
    monkeypatch.setattr(downloads, "download_buttons", tables.__setitem__)
    return tables


@pytest.fixture(scope="session")
def topic(filled):
    """The best topic of a verified neuron."""
    return filled.sql("""
        select * from neuron_topics inner join topic_effects using (run, topic_id)
        where neuron_topics.polarity = 'pos' and neuron_topics.path = 'hi-i' and positions > 1
        order by npmi desc, topic_id limit 1
    """).to_pylist()[0]


def parameters(link):
    return dict(parse_qsl(urlsplit(link).query))


def place(topic):
    return {name: topic[name] for name in ("run", "path", "layer", "neuron")}
