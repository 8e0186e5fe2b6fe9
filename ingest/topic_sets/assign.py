"""`assign`: the topics of documents under a stored set, with nothing fitted anew or stored."""

import itertools
import logging
from collections.abc import Callable

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_matrix, diags, vstack

from topicscope import sql
from topicscope.ingest.corpora.document_weights import fit_assigners, to_counts, weigh_all
from topicscope.ingest.corpora.new_documents import read_like
from topicscope.ingest.engine.progress import progress
from topicscope.ingest.topic_sets.settings import AssignSettings
from topicscope.solve.assigners import Assigner
from topicscope.warehouse.database import Database
from topicscope.warehouse.errors import TopicscopeError
from topicscope.warehouse.tables import corpora
from topicscope.warehouse.tables.corpora import Corpus
from topicscope.warehouse.tables.runs import find_run
from topicscope.warehouse.tables.topic_sets import StoredSet, read_topic_set

log = logging.getLogger("topicscope")

BATCH = 2_000
EMBEDDING_METHODS = ("kmeans", "ctm", "bertopic")


def assign(database: Database, settings: AssignSettings) -> pa.Table:
    with database.read() as connection:
        chosen = read_topic_set(connection, settings.topic_set)
        corpus = corpora.find_corpus(connection, chosen.source_corpus)
    strangers = 0
    if settings.sources is None:
        ids, weights = _stored_weights(database, chosen, corpus)
    else:
        ids, weights, strangers = _new_weights(database, chosen, corpus, settings)
    if missing := np.count_nonzero(weights.getnnz(axis=1) == 0):
        causes = {
            f"unlike the documents of {corpus.name} (see --outlier-share)": strangers,
            "with no word that the set knows": missing - strangers,
        }
        counted = ", and ".join(f"{count:,} {cause}" for cause, count in causes.items() if count)
        log.warning(
            "No topic for %s of %s documents: %s.", f"{missing:,}", f"{len(ids):,}", counted
        )
    if settings.wide:
        return _wide_rows(chosen, ids, weights)
    return _rows(chosen, ids, weights, settings.top or len(chosen.topics))


def _stored_weights(
    database: Database, chosen: StoredSet, corpus: Corpus
) -> tuple[pa.ChunkedArray, csr_matrix]:
    corpus.require_documents("assign without a source")
    ids = corpora.read_documents(database, corpus, ["document_id"], range(corpus.documents))[0]
    keys = {"topic_set": chosen.topic_set, "topic_ids": [each.topic_id for each in chosen.topics]}
    cells = database.table(sql.query("weight_cells"), keys | {"corpus_id": corpus.corpus_id})
    rows, columns, weights = (column.to_numpy() for column in cells.columns)
    return ids, csr_matrix((weights, (rows, columns)), (len(ids), len(chosen.topics)))


def _new_weights(
    database: Database, chosen: StoredSet, corpus: Corpus, settings: AssignSettings
) -> tuple[pa.ChunkedArray, csr_matrix, int]:
    """The documents' ids and weights, and how many lost theirs for being unlike the corpus."""
    from topicscope.ingest.topic_sets.strangers import Strangers

    assigner = _load_assigner(database, chosen, corpus)
    batches = read_like(database, corpus, settings.sources, settings)
    first = next(batches)  # Before any model is loaded, so that a bad source fails at once.
    embedded = _load_embedder(database, chosen, corpus, settings)
    if embedded:
        assigner = Assigner(assigner.kind, {**assigner.arrays, "embeddings": embedded[0]})
    strangers = None
    if settings.outlier_share and corpus.has_documents:
        strangers = Strangers(database, corpus, settings.outlier_share, embedded)
    ids, parts, dropped = [], [], 0
    with progress("Assigning documents", None) as advance:
        for batch in itertools.chain([first], batches):
            for start in range(0, len(batch), BATCH):
                documents = batch[start : start + BATCH]
                texts = documents["text"].to_pylist()
                embeddings = embedded[1](texts) if embedded else None
                weights = weigh_all(assigner, to_counts(documents["word_ids"], corpus), embeddings)
                if strangers:
                    is_stranger = strangers.find(texts, embeddings)
                    dropped += int(np.count_nonzero(weights.getnnz(axis=1)[is_stranger]))
                    weights = diags((~is_stranger).astype(weights.dtype)) @ weights
                parts.append(weights)
                advance(len(documents))
            ids += batch["document_id"].cast(pa.string()).chunks
    return pa.chunked_array(ids), vstack(parts, format="csr"), dropped


def _load_assigner(database: Database, chosen: StoredSet, corpus: Corpus) -> Assigner:
    if chosen.assigner:
        return Assigner(chosen.assigner, chosen.arrays)
    if chosen.has_document_weights:
        raise TopicscopeError(
            f"An earlier release fitted {chosen.topic_set}, and did not keep the model that assign "
            f"needs. Fit it again with `baseline {chosen.method}`, under another --seed or after "
            f"`run remove {chosen.run}`."
        )
    if corpus.has_documents:
        log.info(
            "An earlier release stored %s as words alone. Fitting its weights to %s for this call.",
            *(chosen.topic_set, corpus.name),
        )
    return fit_assigners(database, corpus, [chosen.topics])[0]


def _load_embedder(
    database: Database, chosen: StoredSet, corpus: Corpus, settings: AssignSettings
) -> tuple[np.ndarray, Callable[[list[str]], np.ndarray]] | None:
    if chosen.method not in EMBEDDING_METHODS:
        return None
    from topicscope.ingest.topic_sets.embed_documents import embed_like

    with database.read() as connection:
        run = find_run(connection, chosen.run)
    assert chosen.model
    return embed_like(
        database, corpus, run, chosen.model, settings.embedding_model, settings.device
    )


def _rows(chosen: StoredSet, ids: pa.ChunkedArray, weights: csr_matrix, top: int) -> pa.Table:
    """Each document's `top` topics, strongest first. One without a topic has a row of NULLs."""
    cells, empty = weights.tocoo(), np.flatnonzero(weights.getnnz(axis=1) == 0)
    rows = np.concatenate([cells.row, empty])
    columns, values = (np.pad(each, (0, len(empty))) for each in (cells.col, cells.data))
    order = np.lexsort((columns, -values, rows))
    order = order[np.arange(len(order)) - np.searchsorted(rows[order], rows[order]) < top]
    is_null = values[order] == 0
    topics = pa.array(columns[order], mask=is_null)
    return pa.table(
        {
            "document_id": ids.take(rows[order]),
            "topic_id": pa.array([topic.topic_id for topic in chosen.topics]).take(topics),
            "weight": pa.array(values[order].astype(np.float64), mask=is_null),
            "name": pa.array([topic.name for topic in chosen.topics]).take(topics),
        }
    )


def _wide_rows(chosen: StoredSet, ids: pa.ChunkedArray, weights: csr_matrix) -> pa.Table:
    """A row for each document: its strongest topic, and then the weight of each."""
    rows = _rows(chosen, ids, weights, 1)
    is_null, by_topic = weights.getnnz(axis=1) == 0, weights.astype(np.float64).tocsc()
    for column, topic in enumerate(chosen.topics):
        values = pa.array(by_topic[:, column].toarray().ravel(), mask=is_null)
        rows = rows.append_column(f"topic_{topic.topic_id}", values)
    return rows
