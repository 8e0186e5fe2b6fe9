"""Sentence embeddings of documents, which runs of one model and corpus share."""

from typing import Any

import pyarrow as pa

from topicscope.warehouse.database import Database
from topicscope.warehouse.tables.runs import Run

# The parameter of a run that embeds all of each document, and not only its start.
WHOLE_DOCUMENTS = "whole_documents"


def embedding_keys(run: Run) -> dict[str, Any]:
    """The columns of stored.document_embeddings that say which vectors are the run's."""
    is_whole = run.parameters.get(WHOLE_DOCUMENTS, False)
    return {"model_id": run.model_id, "corpus_id": run.corpus_id, "is_whole": is_whole}


def read_embeddings(database: Database, run: Run) -> pa.ChunkedArray:
    """The vectors stored so far, in order of position."""
    query = """
        select vector
        from stored.document_embeddings
        where model_id = $model_id and corpus_id = $corpus_id and is_whole = $is_whole
        order by position
    """
    return database.table(query, embedding_keys(run))["vector"]
