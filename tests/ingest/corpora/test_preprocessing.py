# ruff: noqa: RUF001
import lzma
import random
import shutil
from datetime import datetime

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import released
from tests.snapshots import column
from topicscope import TopicscopeError
from topicscope.ingest.corpora.new_documents import read_like
from topicscope.ingest.corpora.phrases import join_phrases
from topicscope.ingest.corpora.starter import require_corpus
from topicscope.ingest.readers import sources
from topicscope.ingest.readers.options import ReadOptions
from topicscope.ingest.readers.words import encode
from topicscope.warehouse.database import Database
from topicscope.warehouse.tables.corpora import read_documents

pytestmark = pytest.mark.slow

POSTS = pd.DataFrame(
    {
        "id": ["a", "b", "c", "d"],
        "text": ["owls hunt", "rain falls", "taxes rise", "wind blows"],
        "Posted": ["25/03/2024", "05/03/2024", None, "soon"],
        "stars": [5, 4, None, 1999],
    }
)
KEPT = "select document_id, name, value, date from document_columns order by name, document_id"


@pytest.fixture(scope="module")
def empty_once(tmp_path_factory):
    database = Database(tmp_path_factory.mktemp("empty") / "empty.duckdb")
    database.create()
    return database.path


@pytest.fixture
def warehouse(warehouse, empty_once):
    """Copying a warehouse takes a fraction of the time of creating one."""
    shutil.copy(empty_once, warehouse.path)
    return warehouse


def vocabulary(warehouse):
    return sorted(column(warehouse, "select word from word_counts"))


def texts_with_phrases():
    draw = random.Random(0)
    filler = [f"{a}{b}x" for a in "bcdfgh" for b in "aeiou"]
    phrases = ["New York", "ILIK süt", "of the", "<b>barn</b> owl"]
    return [
        " ".join([*draw.choices(filler, k=9), phrases[i % 4], "york"[: i % 9]]) for i in range(60)
    ]


def test_the_cleaned_text_is_stored_and_counted(cli, warehouse, tmp_path, caplog):
    path = tmp_path / "posts.txt"
    path.write_text("Voles &amp; mice<br>hide https://example.net/burrow\n<img src=a.png>\n")
    assert cli("corpus", "add", "posts", path).code == 0
    assert "give --clean html,urls." in caplog.text
    caplog.clear()
    assert cli("corpus", "add", "posts", path, "--clean", "URLs, html", "--replace").code == 0
    assert "--clean" not in caplog.text
    assert "skipped 1 (1 empty once cleaned)" in caplog.text
    assert column(warehouse, "select text from documents") == ["Voles & mice\nhide"]
    assert vocabulary(warehouse) == ["hide", "mice", "voles"]
    assert "html, urls, email" in cli("corpus", "add", "x", path, "--clean", "tags").err


@pytest.mark.parametrize(
    ("text", "settings", "expected"),
    [
        ("ILIK ılık SİMİT simit SI\u0307MI\u0307T için", {"language": "tr-TR"}, "simit ılık"),
        ("oﬃce ＯＦＦＩＣＥ 𝐨𝐟𝐟𝐢𝐜𝐞 猫 喜欢 巧克力 です", {}, "office 喜欢 巧克力"),
        ("['die', 'rote eule']", {"language": "de", "pretokenized": True}, "rote_eule"),
    ],
)
def test_words_of_other_languages_and_programs(warehouse, text, settings, expected):
    warehouse.add_corpus("c", [text], **settings)
    assert vocabulary(warehouse) == expected.split()


def test_an_unknown_language_is_refused(warehouse):
    with pytest.raises(TopicscopeError, match=r"Unknown language 'german'.* de, .*--stopwords"):
        warehouse.add_corpus("c", ["die Eule"], language="german")


@given(
    st.lists(st.lists(st.sampled_from(["a", "b", "c", "a_b"]), max_size=7), min_size=1, max_size=4),
    st.lists(st.tuples(*[st.sampled_from("abcd")] * 2), min_size=1, unique=True),
)
def test_phrases_are_joined_as_gensim_joins_them(documents, phrases):
    from gensim.models.phrases import Phrases

    frozen = Phrases().freeze()
    frozen.phrasegrams = dict.fromkeys(map("_".join, phrases), 99)
    texts = pa.array(map(" ".join, documents), pa.large_string())
    codes, words = join_phrases(*encode(texts, pretokenized=True), phrases)
    assert [[words[code].as_py() for code in each] for each in codes.to_pylist()] == [
        frozen[document] for document in documents
    ]
    assert len(words.unique()) == len(words)


@pytest.mark.parametrize(
    "settings",
    [{"pretokenized": True}, {"phrases": True, "clean": "html", "language": "tr"}],
    ids=str,
)
def test_new_documents_are_read_as_the_corpus_read_its_own(warehouse, monkeypatch, settings):
    monkeypatch.setattr(sources, "BATCH_DOCUMENTS", 25)
    # The last id repeats the first, so that all give way to record numbers.
    records = [{"id": f"n{i % 59}", "text": text} for i, text in enumerate(texts_with_phrases())]
    warehouse.add_corpus("c", records, vocab_size=33, **settings)
    database = Database(warehouse.path)
    corpus = require_corpus(database, "c")
    before = warehouse.path.read_bytes()
    new = pa.concat_tables(read_like(database, corpus, records))
    assert (
        new.to_pylist() == read_documents(database, corpus, new.column_names, range(60)).to_pylist()
    )
    [unknown] = read_like(database, corpus, ["", "quite other words"])
    assert unknown.select(["document_id", "word_ids"]).to_pylist() == [
        {"document_id": "1", "word_ids": []}
    ]
    assert warehouse.path.read_bytes() == before


def test_new_documents_for_a_corpus_of_the_first_release(warehouse):
    warehouse.path.write_bytes(lzma.decompress((released.FOLDER / "format-5.xz").read_bytes()))
    name = column(warehouse, "select min(corpus) from corpora where has_documents")[0]
    database = Database(warehouse.path)
    corpus = require_corpus(database, name)
    stored = read_documents(database, corpus, ["text", "word_ids"], range(corpus.documents))
    [new] = read_like(database, corpus, stored.select(["text"]))
    assert new["word_ids"].to_pylist() == stored["word_ids"].to_pylist()


def test_phrases_join_what_belongs_together(warehouse):
    warehouse.add_corpus("c", texts_with_phrases(), phrases=True, clean="html", hold_out=0.2)
    joined = {word for word in vocabulary(warehouse) if "_" in word}
    assert {"new_york", "barn_owl"} <= joined
    assert "of_the" not in joined
    assert "barn" not in vocabulary(warehouse)


@pytest.mark.parametrize("kind", ["csv", "parquet", "json", "excel"])
def test_every_kind_of_table_gives_the_same_kept_values(tmp_path, kind):
    path = tmp_path / f"posts.{'xlsx' if kind == 'excel' else kind}"
    getattr(POSTS.astype({"stars": "Int64"}), f"to_{kind}")(path)
    [saved], [frame] = (
        sources.open_documents(each, ReadOptions(), ["stars", "posted"]).batches
        for each in (path, POSTS)
    )
    assert saved["kept"] == frame["kept"]


def test_kept_columns(warehouse, caplog):
    warehouse.add_corpus("c", POSTS, keep_columns=["stars", "posted"])
    assert [tuple(row.values()) for row in warehouse.sql(KEPT).to_pylist()] == [
        ("a", "posted", "25/03/2024", datetime(2024, 3, 25)),
        ("b", "posted", "05/03/2024", datetime(2024, 3, 5)),
        ("c", "posted", None, None),
        ("d", "posted", "soon", None),
        ("a", "stars", "5", None),
        ("b", "stars", "4", None),
        ("c", "stars", None, None),
        ("d", "stars", "1999", None),
    ]
    assert "'posted' are NULL: 1 blank and 1 unreadable, such as 'soon'." in caplog.text


def test_columns_that_cannot_be_kept(cli, warehouse, tmp_path):
    POSTS[1:2].to_csv(path := tmp_path / "posts.csv")
    add = ("corpus", "add", "c", path, "--keep-column")
    assert "--date-order dmy or mdy" in cli(*add, "posted").err
    assert "Choose from: id, text, Posted, stars" in cli(*add, "author").err
    assert "no columns" in cli(*add, "posted", "--format", "text").err
    assert "--counts-only" in cli(*add, "posted", "--counts-only").err
    assert cli(*add, "posted", "--date-order", "mdy").code == 0
    assert column(warehouse, "select date from document_columns") == [datetime(2024, 5, 3)]


def test_kept_values_are_content(warehouse):
    for _ in range(2):
        warehouse.add_corpus("c", POSTS, keep_columns="stars")
    assert len(warehouse.sql(KEPT)) == 4
    with pytest.raises(TopicscopeError, match="other content"):
        warehouse.add_corpus("c", POSTS.assign(stars=1), keep_columns="stars")


def test_columns_and_phrases_go_where_their_corpus_goes(cli, warehouse, tmp_path):
    frame = pd.DataFrame({"text": texts_with_phrases(), "author": "ann"})
    warehouse.add_corpus("c", frame, keep_columns="author", phrases=True)
    for folder, flags, rows in (("all", [], 60), ("bare", ["--no-documents"], 0)):
        assert cli("export", tmp_path / folder, "--relation", "document_columns", *flags).code == 0
        assert len(pq.read_table(tmp_path / folder / "document_columns.parquet")) == rows
    warehouse.remove_corpus("c")
    with duckdb.connect(warehouse.path, read_only=True) as connection:
        for table in ("document_columns", "phrases"):
            assert connection.sql(f"from stored.{table}").fetchall() == []
