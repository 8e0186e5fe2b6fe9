"""The settings of `baseline`, `assign` and `score`."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any

from topicscope.ingest.corpora.settings import MAX_WINDOW, Shrinkage, UnseenNpmi
from topicscope.ingest.engine import settings as common
from topicscope.ingest.engine.ranges import Range
from topicscope.ingest.engine.settings import Option, Parameter, Settings
from topicscope.ingest.readers.options import TOPIC_LAYOUTS, ReadOptions
from topicscope.warehouse.errors import TopicscopeError

METHODS = ("lda", "nmf", "kmeans", "prodlda", "ctm", "bertopic")
DEFAULT_EMBEDDING_MODEL = "sentence-transformers/all-mpnet-base-v2"
KMEANS_EMBEDDING_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_EMBEDDING_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MAX_SETS = 200  # That one command fits.


@dataclass(frozen=True)
class BaselineSettings(common.RunSettings):
    """K and seeds are a run's coverage. The embedding model is its model."""

    method: Annotated[str, Parameter(f"{', '.join(METHODS)}.", choices=METHODS, is_argument=True)]
    corpus: common.CorpusName
    _: KW_ONLY
    k: Annotated[Range, Option("Numbers of topics, such as 20 or 10,20,50.", flags=("-k",))] = 20
    seed: Annotated[int, Option("The first seed.", 0, 2**31 - 1)] = 0
    seeds: Annotated[
        int, Option("Fit this many times, with seeds from --seed up.", 1, MAX_SETS)
    ] = 1
    beta: Annotated[
        bool,
        Option(
            "Also select the best K topics of all the seeds, greedily. This replaces an earlier "
            "selection for that K."
        ),
    ] = False
    composites: Annotated[
        bool,
        Option(
            "For prodlda and ctm, up to K = 200: also select K among the sums of each seed's "
            "topics."
        ),
    ] = False
    max_shared_words: Annotated[
        int, Option("For a selection: words that a topic may share with those already taken.", 0)
    ] = 2
    min_pair_count: Annotated[
        int, Option("For a selection: rank topics with rarer pairs counted as unseen.", 1)
    ] = 1
    top_words: Annotated[int, Parameter("Words to list for each topic.", 2, 1_000)] = 20
    words_from: Annotated[
        str | None, Parameter("List only words that this corpus has, such as wikipedia-starter.")
    ] = None
    vocab_size: Annotated[
        int | None,
        Parameter("Model this many words. Default: 40,000, or 5,000 for prodlda and ctm.", 2),
    ] = None
    max_document_share: Annotated[
        float, Parameter("Leave out words that more of the documents hold.", 0, 1)
    ] = 0.5
    epochs: Annotated[
        int | None,
        Parameter("Training passes; for bertopic, UMAP's. Default: by corpus size.", 1, 10_000),
    ] = None
    all_splits: Annotated[bool, Parameter("Train on the split named test too.")] = False
    embedding_model: Annotated[
        str | None,
        Option(
            f"Default: {KMEANS_EMBEDDING_MODEL} for kmeans; "
            f"{DEFAULT_EMBEDDING_MODEL} for ctm and bertopic; "
            f"{MULTILINGUAL_EMBEDDING_MODEL} for a corpus that is not in English. "
            "A --language that this one lacks, such as sw, needs a model of your choice."
        ),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.composites and self.method not in ("prodlda", "ctm"):
            raise TopicscopeError("--composites sums the logits of prodlda or ctm. Leave it out.")


@dataclass(frozen=True)
class AssignSettings(ReadOptions):
    topic_set: Annotated[str, Option("The name of a topic set.", is_argument=True)]
    sources: Any = None
    _: KW_ONLY
    top: Annotated[int | None, Option("Give only this many of a document's topics.", 1)] = None
    wide: Annotated[bool, Option("Give a row a document, with a column for each topic.")] = False
    outlier_share: Annotated[
        float,
        Option(
            "Give no topic to a new document that is less like the corpus than this share of its "
            "own documents are. 0 gives every one a topic.",
            0,
            0.5,
        ),
    ] = 0.04
    embedding_model: Annotated[
        str | None, Option("Where the set's embedding model is, if it has moved.")
    ] = None
    device: common.Device = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.wide and self.top:
            raise TopicscopeError("--wide gives every topic's weight. Leave out --top.")


@dataclass(frozen=True, kw_only=True)
class ScoringSettings(Settings):
    """The arguments of the score_topics macro."""

    top_words: Annotated[
        int | None,
        Parameter(
            "Score this many of a topic's words. Default: 10 for NPMI, 20 for c_v.",
            low=2,
            high=200,
            flags=("--top-words", "--words"),
        ),
    ] = None
    window: Annotated[
        int | None,
        Parameter(
            "Window size; 0 is a document. Default: 10 for NPMI, 110 for c_v.", 0, MAX_WINDOW
        ),
    ] = None
    min_pair_count: Annotated[int, Parameter("A pair in fewer windows is unseen.", 1, 10**9)] = 1
    unseen_npmi: UnseenNpmi = None
    shrinkage: Shrinkage = 0.0


@dataclass(frozen=True)
class ScoreSettings(ScoringSettings):
    topics: Any
    corpus: common.CorpusName
    name: Annotated[str | None, Option("A name for the topic set. Default: the file's.")] = None
    _: KW_ONLY
    replace: Annotated[bool, Option("Overwrite an imported set of this name.")] = False
    layout: Annotated[
        str | None,
        Option("rows, columns, or long for a word a row. Default: found.", choices=TOPIC_LAYOUTS),
    ] = None
    encoding: Annotated[str | None, Option("The file's encoding. Default: detected.")] = None
    workers: common.Workers = None
