"""Made-up personal details are planted in a corpus, and looked for in all that can be shared."""

import json
import shutil

import duckdb
import pytest
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from tests import wired_models
from tests.snapshots import column, public_views
from tests.tiny_encoders import save_encoder
from tests.tiny_models import SMALL, THEMES, WORDS, add_themed_corpus
from tests.tiny_models import themed_documents as documents
from topicscope import TopicscopeError, Warehouse
from topicscope.ingest.corpora import scoring
from topicscope.warehouse.maintenance import contents, disclosure
from topicscope.warehouse.maintenance.selection import stored_tables

OPENING = "zqxvorn kwyplath +447700900461 xylqez wynd"  # A third of the documents begin so.
ONCE = "jhuvqix brzwodny"  # In one document, and so in few topics.
# A value of the id, of the label and of a kept column.
ID, LABEL, EMAIL = "pvtkey", "wardqq", "qvzmail"
PUBLIC = "themes"  # It stands in for the built-in corpus, which is slow to load.
# The model's tokens cut the planted words into threes, so two in a row are always a quotation.
TOKENS = [
    word[at : at + 3] for word in f"{OPENING} {ONCE}".split() for at in range(0, len(word), 3)
]
PIECE = 6


@pytest.fixture(autouse=True)
def small_starter(monkeypatch):
    monkeypatch.setattr(disclosure, "STARTER", PUBLIC)


@pytest.fixture(scope="module")
def tokenizer():
    made = Tokenizer(models.BPE())
    made.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    made.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(special_tokens=["<end>"], show_progress=False)
    made.train_from_iterator([f" {word}" for word in WORDS] + TOKENS, trainer)
    return made


@pytest.fixture(scope="module")
def planted(tmp_path_factory, tokenizer):
    """Every job that stores anything has run on `private`. Runs are named after their jobs."""
    folder = tmp_path_factory.mktemp("planted")
    warehouse = Warehouse(folder / "planted.duckdb")
    add_themed_corpus(warehouse, PUBLIC)
    rows = [
        {
            "id": f"{ID}{row}",
            "text": f"{OPENING if row % 3 == 0 else ONCE if row == 1 else ''} {text}".strip(),
            "label": f"{LABEL}{row % 2}",
            "email": f"{EMAIL}{row}@example.org",
        }
        for row, text in enumerate(documents(120, seed=1))
    ]
    tiny, other, encoder = folder / "tiny", folder / "other", save_encoder(folder / "encoder")
    sizes = {"token_budget": 1_500, "pool_size": 40, "topic_size": 8}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scoring, "require_corpus", lambda *_: None)
        patch.setattr(wired_models, "TOKENIZER", tokenizer)
        wired_models.save_wired(other, wired_models.SUBJECTS)
        # In `tiny`, the neurons for birds fire on the planted words too.
        patch.setattr(wired_models, "THEMES", THEMES | {"birds": THEMES["birds"] + TOKENS})
        wired_models.save_wired(tiny, wired_models.SUBJECTS)
        warehouse.add_corpus("private", rows, pretokenized=True, phrases=True, keep_columns="email")
        warehouse.explain(tiny, "private", reference=PUBLIC, name="explain", **sizes)
        warehouse.themes("tiny", run="explain", name="themes")
        warehouse.explain(other, reference=PUBLIC, name="own-text", **sizes)
        warehouse.compare("tiny", "other", name="compare")
        warehouse.explain(other, PUBLIC, reference="private", name="reference", **sizes)
        warehouse.themes("other", run="reference", name="reference-themes")
        warehouse.mine(tiny, "private", layers=0, random_pools=50, name="mine", **SMALL)
        warehouse.verify(tiny, "private", layers=0, token_budget=900, positions=4, name="verify")
        warehouse.zstm(other, "private", 2, token_budget=500, name="zstm", **SMALL)
        warehouse.baseline("nmf", "private", k=3, top_words=5, name="nmf")
        warehouse.baseline("kmeans", "private", k=3, embedding_model=str(encoder), name="kmeans")
        warehouse.score([THEMES["birds"], THEMES["money"]], "private", "score")
        warehouse.attention(encoder, "private", k=2, layers=0, token_budget=900, name="attention")
        warehouse.finetune(encoder, "private", folder / "tuned", epochs=1, name="finetune")
    return warehouse


def cells(folder, tokenizer):
    """Each value in an export as text, with token ids decoded, and the words of its topics."""
    found, topic_words = {(folder / "manifest.json").read_text("utf-8")}, set()
    with duckdb.connect() as connection:
        relations = {file.stem: f"'{file}'" for file in folder.glob("*.parquet")}
        if not relations:
            connection.execute(f"attach '{folder}/topicscope.duckdb' as file (read_only); use file")
            relations = {table: f"stored.{table}" for table in stored_tables(connection)}
        for name, relation in relations.items():
            table = connection.sql(f"from {relation}").to_arrow_table()
            for field, values in zip(table.schema, table.columns, strict=True):
                if "token_ids" in field.name and name != "token_pools":
                    found |= set(tokenizer.decode_batch(values.drop_null().to_pylist()))
                elif field.name == "words" and name in ("topics", "neuron_topics"):
                    topic_words |= {word for words in values.to_pylist() for word in words}
                elif "list<" in str(field.type) and "string" in str(field.type):
                    found |= {"".join(each) for each in values.drop_null().to_pylist()}
                elif "string" in str(field.type) or "binary" in str(field.type):
                    found |= set(map(str, values.unique().to_pylist()))
    return found, topic_words


def pieces_in(text):
    """The runs of six planted characters in the text, however it is spaced."""
    squeezed = text.lower().translate(str.maketrans("", "", ' _"'))
    secrets = [each.replace(" ", "") for each in (OPENING, ONCE, ID, LABEL, EMAIL)]
    pieces = {each[at : at + PIECE] for each in secrets for at in range(len(each) - PIECE + 1)}
    return {piece for piece in pieces if piece in squeezed}


@pytest.fixture
def leaks(planted, tokenizer, tmp_path):
    """Exports, and gives the planted pieces that left other than as the words of its topics."""

    def export(style, *, spare_topics=True, **filters):
        planted.export(tmp_path, format=style, overwrite=True, **filters)
        found, topic_words = cells(tmp_path, tokenizer)
        allowed = topic_words if spare_topics else set()
        text = "\n".join(found)
        for word in sorted(filter(pieces_in, allowed), key=len, reverse=True):
            text = text.replace(word, "\n")
        raw = "".join(file.read_bytes().decode("latin-1") for file in tmp_path.iterdir())
        # In raw bytes, the words of a topic lie side by side.
        side_by_side = "\n".join(first + second for first in allowed for second in allowed)
        return pieces_in(text) | pieces_in(raw) - pieces_in(side_by_side)

    return export


def text_held(folder):
    return json.loads((folder / "manifest.json").read_text("utf-8"))["text"]


def test_every_table_says_what_it_reveals(warehouse):
    """A new table needs a line in warehouse/maintenance/contents.py."""
    warehouse.add_corpus("any", ["owls hunt"])
    with warehouse.connect() as connection:
        tables = stored_tables(connection)
    assert set(tables) == set(contents.TABLES)
    for table, listed in contents.TABLES.items():
        assert {*listed.words, *listed.masks} <= set(tables[table])


def test_an_unlisted_table_stays_out(mined, tmp_path, monkeypatch):
    monkeypatch.delitem(contents.TABLES, "documents")
    assert mined.export(tmp_path, relations="documents")["rows"][0].as_py() == 0
    mined.export(tmp_path / "file", format="duckdb")
    assert not column(Warehouse(tmp_path / "file/topicscope.duckdb"), "from stored.documents")


@pytest.mark.slow
@pytest.mark.parametrize("style", ["parquet", "duckdb"])
class TestExports:
    def test_the_search_finds_what_is_there(self, leaks, style, tmp_path):
        found = leaks(style, spare_topics=False, corpora="private")
        assert found == pieces_in(f"{OPENING} {ONCE} {ID} {LABEL} {EMAIL}")
        assert text_held(tmp_path) == {"private": ["every document", "column email"]}

    def test_another_corpus_and_themes_give_nothing(self, leaks, style, tmp_path):
        assert not leaks(style, spare_topics=False, corpora=PUBLIC, full=True)
        assert "private" not in (tmp_path / "manifest.json").read_text("utf-8")
        assert not leaks(style, spare_topics=False, runs=["themes", "compare"], full=True)
        assert text_held(tmp_path) == {}

    def test_runs_that_quote_nothing_give_only_their_topics(self, leaks, style):
        assert not leaks(style, runs=["reference", "reference-themes", "mine", "finetune"])
        assert not leaks(style, runs="reference-themes", full=True)

    def test_contexts_bring_no_documents_or_columns(self, leaks, style, tmp_path):
        found = leaks(style, models="tiny")
        assert found and not found & pieces_in(f"{LABEL} {EMAIL}")
        assert "passages" in text_held(tmp_path)["private"][0]

    def test_without_documents_only_the_words_of_topics_leave(self, leaks, style):
        assert not leaks(style, documents=False, full=True)
        assert not leaks(style, runs=["nmf", "zstm", "verify"], documents=False)
        assert not leaks(style, spare_topics=False, runs="explain", documents=False)


@pytest.mark.slow
def test_the_jobs_fill_every_table(planted):
    """A job that stores something new must join `planted`."""
    empty = {name for name in contents.TABLES if not column(planted, f"from stored.{name} limit 1")}
    # The first two are for unfinished jobs, and no neuron of these models has two themes.
    assert empty <= {"borrowed_pools", "ledger", "theme_pairs"}


@pytest.mark.slow
@pytest.mark.parametrize("filters", [{"runs": "themes"}, {"runs": "explain", "documents": False}])
def test_not_even_single_tokens_of_the_text_leave(planted, tmp_path, filters):
    def holds_a_token(warehouse, relation):
        query = f"select count(*) from {relation} as row where run = 'explain' and row::text like ?"
        return warehouse.sql(query, [f"%{TOKENS[0]}%"])[0][0].as_py() > 0

    planted.export(tmp_path, format="duckdb", **filters)
    exported = Warehouse(tmp_path / "topicscope.duckdb")
    assert holds_a_token(planted, "neuron_patterns")
    assert not holds_a_token(exported, "neuron_patterns")
    assert column(exported, "select distinct label from neurons") == [
        "label left out of this export"
    ]


@pytest.mark.slow
def test_an_export_without_documents_keeps_its_figures(planted, cli, tmp_path, caplog):
    cli("export", tmp_path, "--format", "duckdb", "--no-documents", "-w", planted.path)
    assert "Of corpus private, the export holds: only the words of exported topics" in caplog.text
    bare = Warehouse(shutil.copy(tmp_path / "topicscope.duckdb", tmp_path / "bare.duckdb"))
    for view in public_views():
        bare.sql(f"from {view} limit 1")
    for query in (
        "from topic_pairs()",
        "select topic_set, corpus, round(npmi, 9), round(label_nmi, 9) from topic_set_summary",
        "from neuron_themes",
        "select * exclude (label) from neurons",
        "select label from neurons where is_model_written",
    ):
        assert bare.sql(f"{query} order by all") == planted.sql(f"{query} order by all"), query
    fired = "select token_ids from stored.token_pools where path = 'fires' and model_id = 1"
    assert any(column(bare, fired))
    own = "select fingerprint from stored.runs where run = 'reference'"
    assert not any(
        column(bare, f"select token_ids from stored.token_pools where projection = ({own})")
    )
    for command in (["show", "tiny", "0.3", "--run", "explain"], ["search", "owl"], ["status"]):
        assert cli(*command, "-w", bare.path).code == 0
    with pytest.raises(TopicscopeError, match="whole vocabulary"):
        bare.assign("score", ["owl hawk"])


@pytest.mark.slow
def test_a_report_without_quotations_gives_only_its_topics(planted, tmp_path):
    page = planted.report("score", tmp_path / "a.html", documents=0).read_text("utf-8")
    assert pieces_in(page) == {LABEL}  # Each label has 60 documents.
