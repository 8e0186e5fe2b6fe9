"""Scoring topics with no warehouse."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from topicscope.ingest.topic_sets.settings import ScoringSettings

if TYPE_CHECKING:
    import pyarrow as pa


def coherence(
    topics: Any,
    documents: Iterable[str | Iterable[str]],
    *,
    top_words: int | None = None,
    window: int | None = None,
    min_pair_count: int = 1,
    unseen_npmi: float | None = None,
    shrinkage: float = 0.0,
    layout: str | None = None,
) -> "pa.Table":
    """Score topics as `Warehouse.score` does, with no warehouse. Only their words are counted.

    Each document is a list of words, or a string that whitespace splits. No word is dropped.
    There are no counts to tell a grid's rows from its columns, so such topics need `layout`.
    """
    from topicscope.ingest.readers.topic_files import read_topics
    from topicscope.ingest.topic_sets.score_in_memory import score_in_memory

    settings = ScoringSettings(
        top_words=top_words,
        window=window,
        min_pair_count=min_pair_count,
        unseen_npmi=unseen_npmi,
        shrinkage=shrinkage,
    )
    return score_in_memory(read_topics(topics, layout=layout), documents, settings)
