"""The documents of a corpus as sentence embeddings, computed once and kept in the warehouse."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa

from topicscope.ingest.engine.arrays import rows_to_lists, to_flat
from topicscope.ingest.engine.progress import progress
from topicscope.ingest.models.checkpoints import Checkpoint
from topicscope.ingest.models.devices import pick_device
from topicscope.ingest.models.sentence_embeddings import SentenceEmbedder
from topicscope.ingest.topic_sets.embedding_models import open_embedding_model, wrong_model
from topicscope.warehouse import identity
from topicscope.warehouse.database import Database, insert
from topicscope.warehouse.locks import exclusive
from topicscope.warehouse.tables import corpora
from topicscope.warehouse.tables.corpora import Corpus
from topicscope.warehouse.tables.embeddings import embedding_keys, read_embeddings
from topicscope.warehouse.tables.runs import Run

DOCUMENTS_PER_COMMIT = 2_000
SAME_VECTOR = 0.999  # The least cosine between one text's vectors on two devices.

Embed = Callable[[list[str]], np.ndarray]


def embed_documents(
    database: Database, corpus: Corpus, run: Run, checkpoint: Checkpoint, device: str | None
) -> np.ndarray:
    """[documents, dimensions], by position. Only the documents not yet stored are embedded."""
    keys = embedding_keys(run)
    lock = database.work_folder / f"{identity.fingerprint('embed', keys)}.lock"
    with exclusive(lock, f"the embeddings of {corpus.name}"):
        if positions := range(len(read_embeddings(database, run)), corpus.documents):
            embed = _load(run, checkpoint, device)
        with progress("Embedding documents", len(positions)) as advance:
            for start in range(0, len(positions), DOCUMENTS_PER_COMMIT):
                chunk = positions[start : start + DOCUMENTS_PER_COMMIT]
                texts = corpora.read_documents(database, corpus, ["text"], chunk)[0].to_pylist()
                vectors = rows_to_lists(embed(texts))
                rows = pa.table({"position": np.array(chunk), "vector": vectors})
                with database.write() as connection:
                    insert(connection, "document_embeddings", rows, **keys)
                advance(len(chunk))
    return _stored(database, corpus, run)


def embed_like(
    database: Database, corpus: Corpus, run: Run, model: str, source: str | None, device: str | None
) -> tuple[np.ndarray, Embed]:
    """The vectors of a run's documents, and a function that gives new texts theirs in that way."""
    corpus.require_documents("assign")
    checkpoint = open_embedding_model(database, model, source)
    own, embed = _stored(database, corpus, run), _load(run, checkpoint, device)
    # Files can differ in ways that a model's identity does not record.
    [again] = embed(corpora.read_documents(database, corpus, ["text"], range(1))[0].to_pylist())
    if len(again) != own.shape[1] or again @ own[0] < SAME_VECTOR:
        raise wrong_model(f"{checkpoint.source} gives other vectors than the stored ones.", model)
    return own, embed


def _load(run: Run, checkpoint: Checkpoint, device: str | None) -> Embed:
    embedder = SentenceEmbedder(checkpoint, pick_device(device))
    return partial(embedder.embed, whole=embedding_keys(run)["is_whole"])


def _stored(database: Database, corpus: Corpus, run: Run) -> np.ndarray:
    return to_flat(read_embeddings(database, run))[0].reshape(corpus.documents, -1)
