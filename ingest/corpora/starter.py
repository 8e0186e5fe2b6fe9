"""The built-in reference corpus: its counts ship with the package and load on first use."""

import json
import logging
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from topicscope.warehouse.database import Database, insert, insert_row
from topicscope.warehouse.errors import unknown
from topicscope.warehouse.names import STARTER
from topicscope.warehouse.tables import corpora
from topicscope.warehouse.tables.corpora import Corpus

log = logging.getLogger("topicscope")

FOLDER = Path(__file__).with_name("wikipedia_starter")


def check_corpus_exists(database: Database, name: str) -> None:
    """Refuse an unknown corpus, or a file that is no warehouse, without writing anything."""
    if database.exists():
        with database.read() as connection:
            if name != STARTER:
                corpora.find_corpus(connection, name)
    elif name != STARTER:
        raise unknown("corpus", name, [STARTER], "`corpus add` makes another.")


def require_corpus(database: Database, name: str) -> Corpus:
    """The stored corpus with this name. The built-in one is loaded if it is not there yet."""
    with database.read() as connection:
        is_stored = any(corpus.name == STARTER for corpus in corpora.list_corpora(connection))
        if name != STARTER or is_stored:
            return corpora.find_corpus(connection, name)
    log.info("Loading the built-in corpus %s.", STARTER)
    description = json.loads((FOLDER / "corpus.json").read_text(encoding="utf-8"))
    words = pq.read_table(FOLDER / "words.parquet")
    with database.write() as connection:
        corpus = corpora.open_corpus(
            connection, Corpus(**description["corpus"]), words.drop_columns("word_count")
        )
        if not corpus.is_ready:
            keys = {"corpus_id": corpus.corpus_id, "window_size": description["window_size"]}
            seen = words.drop_columns("frequency").filter(pc.field("word_count") > 0)
            insert(connection, "word_counts", seen, **keys)
            insert(connection, "pair_counts", pq.read_table(FOLDER / "pairs.parquet"), **keys)
            insert_row(connection, "windows", **description["window"], **keys)
            corpora.publish_corpus(connection, corpus)
        return corpora.find_corpus(connection, STARTER)


def describe_corpora(database: Database, names: list[str]) -> pa.Table:
    """Their rows of `corpora`."""
    return database.table("from corpora where list_contains(?, corpus) order by corpus", [names])


def starter_words() -> pa.Table:
    """The built-in corpus's words and their frequencies. Needs no warehouse."""
    return pq.read_table(FOLDER / "words.parquet", columns=["word", "frequency"])


def starter_vocabulary() -> list[str]:
    """The built-in corpus's words, in alphabetical order. Needs no warehouse."""
    return starter_words()["word"].to_pylist()
