"""Recording corpora, and reading their words and documents back for jobs."""

import dataclasses
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from duckdb import DuckDBPyConnection

from topicscope.warehouse import identity
from topicscope.warehouse.database import Database, fetch_rows, insert, insert_row
from topicscope.warehouse.errors import TopicscopeError, unknown
from topicscope.warehouse.names import STARTER
from topicscope.warehouse.tables import topic_scores

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class Corpus:
    """A name for fixed content. corpus_id is 0 until the corpus is recorded."""

    name: str
    fingerprint: str
    documents: int
    skipped_documents: int
    tokens: int
    vocabulary_size: int
    parameters: dict[str, Any]
    has_documents: bool
    is_ready: bool = False
    corpus_id: int = 0

    @property
    def language(self) -> str | None:
        """The language by whose rules its words were put in lower case."""
        return self.parameters.get("language")

    def require_documents(self, purpose: str) -> None:
        if not self.has_documents:
            raise TopicscopeError(
                f"Corpus {self.name!r} holds counts only, and {purpose} needs its documents. "
                "Use a corpus that `corpus add` made without --counts-only."
            )


def list_corpora(connection: DuckDBPyConnection) -> list[Corpus]:
    """Every corpus, unfinished ones too."""
    rows = fetch_rows(
        connection,
        """
        select * exclude (created_at) rename (corpus as name)
        from stored.corpora
        order by corpus_id
        """,
    )
    return [Corpus(**{**row, "parameters": json.loads(row["parameters"])}) for row in rows]


def find_corpus(connection: DuckDBPyConnection, name: str) -> Corpus:
    ready = {corpus.name: corpus for corpus in _list_if_sound(connection, name) if corpus.is_ready}
    if name not in ready:
        raise unknown("corpus", name, sorted({*ready, STARTER}), "`corpus add` makes another.")
    return ready[name]


def _list_if_sound(connection: DuckDBPyConnection, name: str) -> list[Corpus]:
    """Every corpus. Raises if one with this name shares its id, and so its rows, with another."""
    known = list_corpora(connection)
    ids = [corpus.corpus_id for corpus in known]
    if any(corpus.name == name and ids.count(corpus.corpus_id) > 1 for corpus in known):
        raise TopicscopeError(
            f"Corpus {name!r} is damaged: its rows are mixed with another's. "
            "Remove it with `corpus remove --cascade`, and add it again."
        )
    return known


def require_free_name(connection: DuckDBPyConnection, corpus: Corpus) -> None:
    for known in list_corpora(connection):
        if known.name == corpus.name and known.is_ready and known.fingerprint != corpus.fingerprint:
            raise TopicscopeError(
                f"Corpus {corpus.name!r} exists with other content or settings. "
                "Choose another name, or give --replace."
            )


def open_corpus(
    connection: DuckDBPyConnection, corpus: Corpus, words: "pa.Table", *, replace: bool = False
) -> Corpus:
    """The stored corpus with this name and content. A new one stays hidden until published.

    `words` has word_id, word and frequency.
    """
    if not replace:
        require_free_name(connection, corpus)
    for known in _list_if_sound(connection, corpus.name):
        if known.fingerprint == corpus.fingerprint:
            # It has another name if it was replaced once, and is now brought back.
            return dataclasses.replace(known, name=corpus.name)
    corpus_id = identity.next_id(connection, "corpora", "corpus_id")
    columns = {**vars(corpus), "corpus_id": corpus_id, "parameters": json.dumps(corpus.parameters)}
    insert_row(connection, "corpora", corpus=columns.pop("name"), **columns)
    insert(connection, "words", words, corpus_id=corpus_id)
    return next(known for known in list_corpora(connection) if known.corpus_id == corpus_id)


def put_documents(
    connection: DuckDBPyConnection,
    corpus: Corpus,
    documents: "pa.Table",
    kept_columns: Sequence["pa.Table"] = (),
) -> None:
    """Store consecutive documents, in place of any that a stopped job left at their positions."""
    first, last = (documents["position"][end].as_py() for end in (0, -1))
    for table, batches in {"documents": [documents], "document_columns": kept_columns}.items():
        connection.execute(
            f"delete from stored.{table} where corpus_id = ? and position between ? and ?",
            [corpus.corpus_id, first, last],
        )
        for rows in batches:
            insert(connection, table, rows, corpus_id=corpus.corpus_id)


def put_phrases(
    connection: DuckDBPyConnection, corpus: Corpus, phrases: Sequence[tuple[str, str]]
) -> None:
    """Store the pairs of words that the corpus joins, in place of any that a stopped job left."""
    connection.execute("delete from stored.phrases where corpus_id = ?", [corpus.corpus_id])
    connection.execute(
        "insert into stored.phrases select ?, unnest(?), unnest(?)",
        [corpus.corpus_id, *map(list, zip(*phrases, strict=True))],
    )


def read_phrases(database: Database, corpus: Corpus) -> list[tuple[str, str]]:
    with database.read() as connection:
        query = "select first_word, second_word from stored.phrases where corpus_id = ?"
        return connection.execute(query, [corpus.corpus_id]).fetchall()


def publish_corpus(connection: DuckDBPyConnection, corpus: Corpus, *, score: bool = True) -> None:
    """Let every relation show a corpus whose counts are all stored, and score all sets on it."""
    if not corpus.has_documents:
        connection.execute("delete from stored.documents where corpus_id = ?", [corpus.corpus_id])
    connection.execute(
        "update stored.corpora set is_ready = true, corpus = ? where corpus_id = ?",
        [corpus.name, corpus.corpus_id],
    )
    if score:
        topic_scores.fill_scores(connection)


def counted_windows(connection: DuckDBPyConnection, corpus: Corpus) -> dict[int, dict[str, int]]:
    """total_windows and min_pair_count for each window size that is counted."""
    rows = fetch_rows(
        connection,
        "select window_size, total_windows, min_pair_count from stored.windows where corpus_id = ?",
        [corpus.corpus_id],
    )
    return {row.pop("window_size"): row for row in rows}


def read_words(database: Database, corpus: Corpus) -> "pa.Table":
    """word_id, word and frequency. Row i is the word with id i."""
    return database.table(
        "select word_id, word, frequency from stored.words where corpus_id = ? order by word_id",
        [corpus.corpus_id],
    )


def read_documents(
    database: Database, corpus: Corpus, columns: Sequence[str], positions: Sequence[int]
) -> "pa.Table":
    """Columns of stored.documents at these positions, in order of position."""
    selected = f"select {', '.join(columns)} from stored.documents where corpus_id = ?"
    if isinstance(positions, range) and positions.step == 1:
        return database.table(
            f"{selected} and position >= ? and position < ? order by position",
            [corpus.corpus_id, positions.start, positions.stop],
        )
    return database.table(
        f"{selected} and position in (select unnest(?::bigint[])) order by position",
        [corpus.corpus_id, [int(position) for position in positions]],
    )


def stored_texts(database: Database, corpus: Corpus, texts: list[str]) -> set[str]:
    """Those of the texts that are documents of the corpus."""
    query = """
        select distinct text from stored.documents
        where corpus_id = ? and text in (select unnest(?::varchar[]))
    """
    return set(database.column(query, [corpus.corpus_id, texts]))


def document_lengths(database: Database, corpus: Corpus) -> "pa.ChunkedArray":
    """Each document's number of words, by position."""
    query = "select len(word_ids) from stored.documents where corpus_id = ? order by position"
    return database.table(query, [corpus.corpus_id])[0]


def stream_documents(
    database: Database, corpus: Corpus, columns: Sequence[str], batch_size: int = 5_000
) -> Iterator["pa.Table"]:
    """All documents in order of position. The file is closed between batches."""
    for start in range(0, corpus.documents, batch_size):
        yield read_documents(database, corpus, columns, range(start, start + batch_size))
