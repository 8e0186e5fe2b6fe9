"""What each stored table reveals of a corpus. An export takes no row of a table that is not here.

List a new table under the most that any of its columns can reveal. Token ids are text too.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto


class Reveals(Enum):
    RESULTS = auto()  # Settings, figures, a model's own tokens, and the words of topics.
    COUNTS = auto()  # Figures that were counted in a corpus.
    VOCABULARY = auto()  # Any word of a corpus, which may be a name or a phone number.
    FRAGMENTS = auto()  # Tokens taken from the text that a run read. Together they can spell it.
    PASSAGES = auto()  # The text that a run read.
    DOCUMENTS = auto()  # Whole documents, and facts about single ones.


@dataclass(frozen=True)
class Contents:
    """What a table's rows reveal, and the exceptions to that.

    `words` are columns that hold a word or its id: where all are words of exported topics, the row
    reveals only counts. `masks` are columns that reveal more than their rows, each with the SQL
    that stands in for it where that must not leave.
    """

    reveals: Reveals
    words: tuple[str, ...] = ()
    masks: Mapping[str, tuple[Reveals, str]] = field(default_factory=dict)


RESULTS = Contents(Reveals.RESULTS)
COUNTS = Contents(Reveals.COUNTS)
VOCABULARY = Contents(Reveals.VOCABULARY)
FRAGMENTS = Contents(Reveals.FRAGMENTS)
PASSAGES = Contents(Reveals.PASSAGES)
DOCUMENTS = Contents(Reveals.DOCUMENTS)
BY_WORD = Contents(Reveals.VOCABULARY, words=("word",))


def _results_but(column: str, reveals: Reveals, stand_in: str) -> Contents:
    return Contents(Reveals.RESULTS, masks={column: (reveals, stand_in)})


TABLES: dict[str, Contents] = {
    # Bookkeeping and models
    "format": RESULTS,
    "ledger": COUNTS,
    "runs": RESULTS,
    "models": RESULTS,
    "model_aliases": RESULTS,
    "tokens": RESULTS,
    # Corpora
    "corpora": RESULTS,
    "windows": COUNTS,
    "words": BY_WORD,
    "word_counts": BY_WORD,
    "pair_counts": Contents(Reveals.VOCABULARY, words=("word_id_a", "word_id_b")),
    "phrases": VOCABULARY,
    "documents": DOCUMENTS,
    "document_columns": DOCUMENTS,
    "document_embeddings": DOCUMENTS,
    # mine and zstm. A pool of what a neuron fires on is drawn from the corpus's words.
    "word_tokens": BY_WORD,
    "token_pools": _results_but(
        "token_ids", Reveals.VOCABULARY, "if(path = 'fires', [], token_ids)"
    ),
    "borrowed_pools": RESULTS,
    "pools": RESULTS,
    "neuron_topics": _results_but("spare_words", Reveals.VOCABULARY, "[]"),
    "null_draws": RESULTS,
    "topic_marks": RESULTS,
    "pool_marks": RESULTS,
    "chance_tests": RESULTS,
    "neuron_votes": RESULTS,
    # verify
    "topic_effects": RESULTS,
    "neuron_contexts": PASSAGES,
    # explain
    "passages": PASSAGES,
    "explained_contexts": PASSAGES,
    "concepts": FRAGMENTS,
    "neuron_patterns": FRAGMENTS,
    "neuron_labels": _results_but("label", Reveals.FRAGMENTS, "'label left out of this export'"),
    "firing": RESULTS,
    "logit_moments": RESULTS,
    "topic_evidence": RESULTS,
    "direction_draws": RESULTS,
    # Topic sets. Numbered labels give the same NMI and purity as their names.
    "topic_sets": RESULTS,
    "topics": RESULTS,
    "topic_scores": COUNTS,
    "topic_labels": _results_but(
        "label", Reveals.DOCUMENTS, "(dense_rank() over (order by label))::varchar"
    ),
    "word_weights": Contents(Reveals.VOCABULARY, words=("word_id",)),
    "assigner_arrays": VOCABULARY,
    "document_weights": DOCUMENTS,
    # attention
    "attention_vectors": BY_WORD,
    "attention_clusters": BY_WORD,
    # themes and compare
    "theme_coverage": RESULTS,
    "theme_members": RESULTS,
    "theme_groups": RESULTS,
    "theme_pairs": RESULTS,
    "theme_differences": RESULTS,
    "counterparts": RESULTS,
}
