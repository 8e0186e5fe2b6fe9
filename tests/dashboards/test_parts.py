import csv
import io

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

from topicscope.dashboards.components.downloads import to_csv, to_parquet
from topicscope.dashboards.components.markup import href, tag
from topicscope.dashboards.components.text import marked, sentence
from topicscope.dashboards.pages.neuron.word_graph import WIDTH, lay_out
from topicscope.dashboards.pages.sets.excerpts import excerpt

TABLE = pa.table(
    {"=name": ["=1+1", "-ing", "é,\n", None], "n": [-1, 2, 3, 4], "words": [["@a"]] * 4}
)


def test_csv_keeps_formulas_as_text_and_numbers_as_numbers():
    assert list(csv.reader(io.StringIO(to_csv(TABLE).decode("utf-8-sig"), newline=""))) == [
        ["'=name", "n", "words"],
        ["'=1+1", "-1", '["@a"]'],
        ["'-ing", "2", '["@a"]'],
        ["é,\n", "3", '["@a"]'],
        ["", "4", '["@a"]'],
    ]


def test_parquet_changes_nothing():
    assert parquet.read_table(io.BytesIO(to_parquet(TABLE))).to_pydict() == TABLE.to_pydict()


def test_text_is_escaped_wherever_it_stands():
    built = tag("a.x", ["<b>", tag("i", "&"), None, 0], title='"<')
    assert built == '<a title="&quot;&lt;" class="x">&lt;b&gt;<i>&amp;</i>0</a>'
    assert sentence("run `a <b>`") == "run <code>a &lt;b&gt;</code>"
    assert marked("<Owl> owls", ["owl"]) == "&lt;<mark>Owl</mark>&gt; owls"
    assert href("search", words="a&b=c", layer=0, path=None) == "/search?words=a%26b%3Dc&layer=0"


def test_an_excerpt_of_a_long_document_shows_the_topic():
    shown = excerpt("rain " * 1000 + "volcano" + " rain" * 1000, ["volcano"])
    assert "<mark>volcano</mark>" in shown
    assert len(shown) < 400


@pytest.mark.parametrize(("topics", "size"), [(1, 4), (1, 24), (3, 12), (6, 13), (6, 24)])
def test_labels_of_the_word_graph_fit_and_never_cover_each_other(topics, size):
    random = np.random.default_rng(topics)
    groups = np.repeat(np.arange(topics), size)
    weights = np.triu(random.uniform(0, 0.6, (len(groups),) * 2), 1)
    widths = random.uniform(33, 85, len(groups))
    points, height = lay_out(groups, weights + weights.T, widths)
    halves = np.column_stack([widths - 4, np.full(len(groups), 18)]) / 2
    assert (points >= halves).all()
    assert (points + halves <= [WIDTH, height]).all()
    covers = (np.abs(points[:, None] - points) < halves[:, None] + halves).all(-1)
    assert covers.sum() == len(groups)  # Each covers only itself.
    distances = np.linalg.norm(points[:, None] - points, axis=-1)
    is_inside = groups[:, None] == groups
    assert topics == 1 or distances[is_inside].mean() < 0.7 * distances[~is_inside].mean()
