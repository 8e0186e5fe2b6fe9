"""`baseline`: classical and neural topic models of a stored corpus, one set for each K and seed."""

import importlib
import importlib.util
import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection
from threadpoolctl import threadpool_limits

from topicscope import sql
from topicscope.ingest.corpora.document_weights import read_counts
from topicscope.ingest.corpora.scoring import prepare_scoring
from topicscope.ingest.corpora.starter import require_corpus
from topicscope.ingest.engine.executors import Executor
from topicscope.ingest.engine.lifecycle import open_run
from topicscope.ingest.engine.progress import progress
from topicscope.ingest.engine.ranges import check_fits, parse_range
from topicscope.ingest.models.checkpoints import Checkpoint, open_checkpoint
from topicscope.ingest.topic_sets.beta_sets import composite_set, store_beta_set
from topicscope.ingest.topic_sets.embedding_models import identify_embedder, model_for_language
from topicscope.ingest.topic_sets.fitted_sets import Vocabulary, as_topic_set
from topicscope.ingest.topic_sets.settings import (
    DEFAULT_EMBEDDING_MODEL,
    KMEANS_EMBEDDING_MODEL,
    MAX_SETS,
    BaselineSettings,
)
from topicscope.solve.topic_models import Bags, Fit, choose_words
from topicscope.warehouse.database import Database
from topicscope.warehouse.errors import TopicscopeError
from topicscope.warehouse.tables import corpora
from topicscope.warehouse.tables.corpora import Corpus
from topicscope.warehouse.tables.embeddings import WHOLE_DOCUMENTS
from topicscope.warehouse.tables.runs import Run, RunIdentity
from topicscope.warehouse.tables.topic_sets import (
    check_set_names,
    insert_topic_sets,
    list_topic_sets,
)

log = logging.getLogger("topicscope")

MAX_TOPICS = 2_000
MAX_COMPOSED_TOPICS = 200  # Every pair of them is a candidate.

Fitter = Callable[[Bags, int, int, int | None], Fit]


class Method(NamedTuple):
    module: str  # In solve. Imported late, so that LDA loads no torch.
    function: str
    vocab_size: int
    min_documents: int = 2
    embedding_model: str | None = None  # The default, for a method that embeds documents.


# The autoencoders compute a softmax over the whole vocabulary for every document.
METHODS = {
    "lda": Method("topic_models", "fit_lda", 40_000),
    "nmf": Method("topic_models", "fit_nmf", 40_000),
    "kmeans": Method("kmeans", "fit_kmeans", 40_000, 2, KMEANS_EMBEDDING_MODEL),
    "prodlda": Method("prodlda", "fit_prodlda", 5_000),
    "ctm": Method("prodlda", "fit_prodlda", 5_000, embedding_model=DEFAULT_EMBEDDING_MODEL),
    "bertopic": Method("topic_models", "fit_bertopic", 40_000, 20, DEFAULT_EMBEDDING_MODEL),
}


def baseline(database: Database, settings: BaselineSettings, executor: Executor) -> pa.Table:
    """Fit and store a set for each size and seed that the run lacks. Returns the scores of all."""
    method = METHODS[settings.method]
    if settings.method == "bertopic" and importlib.util.find_spec("bertopic") is None:
        raise TopicscopeError(
            'BERTopic is not installed. In the checkout, run: pip install ".[bertopic]"'
        )
    sizes = parse_range(
        "k", settings.k, low=1, high=MAX_COMPOSED_TOPICS if settings.composites else MAX_TOPICS
    )
    check_fits(sizes, settings.seeds, MAX_SETS)
    seeds = list(range(settings.seed, settings.seed + settings.seeds))
    settings = replace(settings, vocab_size=settings.vocab_size or method.vocab_size)
    corpus = require_corpus(database, settings.corpus)
    corpus.require_documents("a topic model")
    database.prepare()
    name = settings.words_from
    reference = None if name is None else require_corpus(database, name)
    bags, vocabulary = _read_bags(database, corpus, reference, settings)
    _check_size(bags, settings.method, max(sizes))
    checkpoint = _open_embedding_model(settings, vocabulary)
    model = identify_embedder(database, checkpoint) if checkpoint else None
    # ctm and bertopic embed only a document's start, as their authors do.
    parameters = settings.parameters() | (
        {WHOLE_DOCUMENTS: True} if settings.method == "kmeans" else {}
    )
    identity = RunIdentity(settings.method, model, corpus, parameters, reference)
    missing_sets = partial(_missing_sets, sizes=sizes, seeds=seeds, composites=settings.composites)
    fit = _load(method)  # First, as the limit reaches only loaded libraries.
    with (
        open_run(database, identity, settings.name, executor, on_record=missing_sets) as job,
        threadpool_limits(executor.workers),
    ):
        run = job.record
        with database.read() as connection:
            missing = missing_sets(connection, run)
        if missing:
            job.reopen()
        prepare_scoring(database, corpus, executor)
        if missing and checkpoint:
            from topicscope.ingest.topic_sets.embed_documents import embed_documents

            embeddings = embed_documents(database, corpus, run, checkpoint, settings.device)
            bags = replace(bags, embeddings=embeddings)
        _fit_sets(database, run, fit, missing, bags, vocabulary, settings)
        for size in sizes if settings.beta else ():
            store_beta_set(database, run, corpus, size, seeds, settings)
        job.report = {"documents": int(bags.is_training.sum()), "words": len(vocabulary.modelled)}
    wanted = {
        "run": run.name,
        "sizes": sizes,
        "seeds": seeds,
        "beta": settings.beta,
        "composites": settings.composites,
    }
    return database.table(sql.query("baseline_summary"), wanted)


def _missing_sets(
    connection: DuckDBPyConnection,
    run: Run,
    sizes: Sequence[int],
    seeds: Sequence[int],
    composites: bool,
) -> dict[str, tuple[int, int]]:
    """k and seed, by the set's name. Composites take the whole model, so it is fitted again."""
    method = f"{run.kind}-composite" if composites else run.kind
    done = {
        (row["k"], row["seed"])
        for row in list_topic_sets(connection, run)
        if row["method"] == method
    }
    wanted = ((k, seed) for k in sizes for seed in seeds if (k, seed) not in done)
    missing = {f"{run.name}-k{k}-seed{seed}": (k, seed) for k, seed in wanted}
    check_set_names(connection, run, list(missing))
    return missing


def _read_bags(
    database: Database, corpus: Corpus, reference: Corpus | None, settings: BaselineSettings
) -> tuple[Bags, Vocabulary]:
    all_counts = read_counts(database, corpus, range(corpus.documents))
    splits = corpora.read_documents(database, corpus, ["split"], range(corpus.documents))[0]
    is_test = np.array([(split or "").lower() == "test" for split in splits.to_pylist()])
    is_training = ~is_test | settings.all_splits | is_test.all()
    if not is_training.all():
        log.info("Training without the test split's %s documents.", f"{is_test.sum():,}")
    assert settings.vocab_size
    modelled = choose_words(
        all_counts[is_training], settings.vocab_size, settings.max_document_share
    )
    counts = all_counts[:, modelled]
    words = corpora.read_words(database, corpus)["word"].to_numpy()
    is_allowed = np.ones(len(words), bool)
    if reference:
        known = set(corpora.read_words(database, reference)["word"].to_pylist())
        is_allowed = np.array([word in known for word in words])
        if len(modelled) and not is_allowed[modelled].any():
            raise TopicscopeError(
                f"Corpus {settings.words_from!r} has none of the words of {corpus.name!r}. "
                "Leave out --words-from."
            )
    bags = Bags(counts, is_training & (counts.getnnz(axis=1) > 0))
    return bags, Vocabulary(corpus, words, modelled, is_allowed, all_counts)


def _check_size(bags: Bags, method: str, k: int) -> None:
    documents, words = int(bags.is_training.sum()), bags.counts.shape[1]
    if documents < METHODS[method].min_documents:
        raise TopicscopeError(
            f"{method} needs at least {METHODS[method].min_documents} documents to train on, and "
            f"the corpus has {documents} with a word that it can model."
        )
    if k > words:
        log.warning("The corpus has only %d words to model, too few for %d topics.", words, k)


def _open_embedding_model(settings: BaselineSettings, vocabulary: Vocabulary) -> Checkpoint | None:
    method, model = settings.method, settings.embedding_model
    default = METHODS[method].embedding_model
    if default is None:
        if model is not None:
            raise TopicscopeError(f"{method} embeds no documents. Leave out --embedding-model.")
        return None
    from topicscope.ingest.models.devices import pick_device

    pick_device(settings.device)
    return open_checkpoint(
        model or model_for_language(default, vocabulary.corpus, vocabulary.words, vocabulary.counts)
    )


def _load(method: Method) -> Fitter:
    return getattr(importlib.import_module(f"topicscope.solve.{method.module}"), method.function)


def _fit_sets(
    database: Database,
    run: Run,
    fit: Fitter,
    wanted: dict[str, tuple[int, int]],
    bags: Bags,
    vocabulary: Vocabulary,
    settings: BaselineSettings,
) -> None:
    with progress(f"Fitting {settings.method}", len(wanted)) as advance:
        for name, (k, seed) in wanted.items():
            fitted = fit(bags, min(k, len(vocabulary.modelled)), seed, settings.epochs)
            topic_set = as_topic_set(database, name, k, seed, fitted, bags, vocabulary, settings)
            found = sum(topic.topic_id != -1 for topic in topic_set.topics)
            if found < k:
                log.warning("%s has %d topics, not %d: it found no more.", name, found, k)
            sets = [topic_set]
            if settings.composites and found:
                sets.append(composite_set(database, topic_set, vocabulary, settings))
            with database.write() as connection:
                insert_topic_sets(connection, run, sets)
            advance(1)
