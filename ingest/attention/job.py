"""`attention`: read a corpus with an encoder, store each word's vectors, and cluster them."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa

from topicscope import sql
from topicscope.ingest.attention.cluster_words import (
    cluster_words,
    methods_for,
    missing_sets,
    one_thread_a_shard,
)
from topicscope.ingest.attention.encoder import load_encoder
from topicscope.ingest.attention.passages import count_tokens
from topicscope.ingest.attention.read_attention import SHARD_TOKENS, AttentionReader, AttentionSums
from topicscope.ingest.attention.settings import MAX_VOCABULARY_SIZE, AttentionSettings
from topicscope.ingest.corpora.sampling import Sample, sample_documents
from topicscope.ingest.corpora.starter import require_corpus
from topicscope.ingest.engine.arrays import rows_to_lists
from topicscope.ingest.engine.executors import Executor
from topicscope.ingest.engine.folding import fold
from topicscope.ingest.engine.lifecycle import open_run
from topicscope.ingest.engine.ranges import chosen_numbers, parse_range
from topicscope.ingest.engine.spool import Tables
from topicscope.ingest.engine.stages import Job, Shard, Stage
from topicscope.ingest.models.checkpoints import Checkpoint
from topicscope.ingest.models.devices import check_device, restoring_threads
from topicscope.ingest.models.encoders import load_encoder_tokenizer, open_encoder
from topicscope.ingest.models.local_copy import LocalCopy
from topicscope.ingest.models.stored_models import identify
from topicscope.solve.context_vectors import context_vectors
from topicscope.solve.word_map import word_map
from topicscope.warehouse.database import Database
from topicscope.warehouse.errors import TopicscopeError, require_choice
from topicscope.warehouse.tables.attention import insert_vectors, stored_layers
from topicscope.warehouse.tables.corpora import Corpus, read_words
from topicscope.warehouse.tables.runs import Run, RunIdentity
from topicscope.warehouse.tables.topic_sets import check_set_names

log = logging.getLogger("topicscope")

KINDS = ("context", "position")
FEW_OCCURRENCES = 5


@dataclass(frozen=True)
class ModelPass:
    """A pass of the model over a sample."""

    reader: AttentionReader
    sample: Sample
    shards: Sequence[Shard]


def attention(database: Database, settings: AttentionSettings, executor: Executor) -> pa.Table:
    """Add to the run what it lacks of these layers, kinds and k. Returns the scores of all."""
    kinds = _parse_kinds(settings.vectors)
    ks = parse_range("k", settings.k, low=1, high=MAX_VOCABULARY_SIZE)
    check_device(settings.device, executor)
    corpus = require_corpus(database, settings.corpus)
    corpus.require_documents("attention")
    words = min(settings.vocab_size, corpus.vocabulary_size)
    _require_words(words, ks)
    checkpoint = open_encoder(settings.model)
    chosen = chosen_numbers("layers", settings.layers, checkpoint.layers)
    model = identify(database, checkpoint)
    identity = RunIdentity("attention", model, corpus, settings.parameters())
    with open_run(database, identity, settings.name, executor) as job:
        run = job.record
        stored = stored_layers(database, run)
        _require_words(min(stored.values(), default=words), ks)
        plans = missing_sets(job, run, kinds, chosen, ks)
        if plans:
            with database.read() as connection:
                check_set_names(connection, run, [plan.name(run) for plan in plans])
            job.reopen()
            if unread := [layer for layer in chosen if layer not in stored]:
                model_pass = plan_pass(database, corpus, checkpoint, settings, unread)
                words = _add_vectors(job, run, model_pass, with_control=not stored)
                _require_words(words, ks)
            cluster_words(job, run, corpus, plans, settings.seed)
    wanted = {"run": run.name, "methods": methods_for(kinds), "ks": ks, "layers": chosen}
    return database.table(sql.query("attention_summary"), wanted)


def plan_pass(
    database: Database,
    corpus: Corpus,
    checkpoint: Checkpoint,
    settings: AttentionSettings,
    layers: Sequence[int],
) -> ModelPass:
    tokenizer = load_encoder_tokenizer(checkpoint)
    sample = sample_documents(
        database,
        corpus,
        partial(count_tokens, tokenizer),
        token_budget=settings.token_budget or None,
        seed=settings.seed,
        max_tokens=settings.max_tokens,
    )
    sample.announce(corpus)
    reader = AttentionReader(
        encoder=LocalCopy(
            checkpoint, settings.device, partial(load_encoder, precision=settings.precision)
        ),
        layers=layers,
        vocabulary=_commonest_words(database, corpus, settings.vocab_size),
        pretokenized=corpus.parameters["pretokenized"],
        language=corpus.language,
        max_length=tokenizer.max_length,
    )

    def documents(part: Sample) -> list[tuple[str, int]]:
        return list(zip(part.texts(database, corpus), part.tokens.tolist(), strict=True))

    shards = [
        Shard(str(part.positions[0]), partial(documents, part), part.total_tokens)
        for part in sample.parts(SHARD_TOKENS)
    ]
    return ModelPass(reader, sample, shards)


def _parse_kinds(vectors: str | Sequence[str]) -> list[str]:
    names = vectors.split(",") if isinstance(vectors, str) else vectors
    kinds = [name.strip() for name in names] or [""]
    for kind in kinds:
        require_choice("kind of vector", kind, KINDS)
    return kinds


def _commonest_words(database: Database, corpus: Corpus, size: int) -> list[str]:
    ranked = read_words(database, corpus).sort_by(
        [("frequency", "descending"), ("word", "ascending")]
    )
    return sorted(ranked["word"][:size].to_pylist())


def _require_words(words: int, ks: Sequence[int]) -> None:
    if words < 2:
        raise TopicscopeError(
            "There are fewer than two words to cluster. Raise --token-budget, or add more text."
        )
    if max(ks) > words:
        raise TopicscopeError(
            f"Cannot make {max(ks):,} clusters of {words:,} words. Lower -k, or get more words "
            "with --vocab-size or --token-budget."
        )


def _add_vectors(job: Job, run: Run, model_pass: ModelPass, *, with_control: bool) -> int:
    """Run the model, and store all the vectors in one transaction. Returns the number of words."""
    reader, sample = model_pass.reader, model_pass.sample
    sums = AttentionSums(reader)
    stage = Stage("Reading attention", model_pass.shards, reader)
    with restoring_threads():
        fold(job, stage, sums, key=f"sums of layers {reader.layers}")
    seen = np.flatnonzero(sums.occurrences)
    _require_words(len(seen), [1])
    _warn_of_rare_words(sums.occurrences[seen])
    words = pa.table({"word": pa.array(reader.vocabulary), "occurrences": sums.occurrences}).take(
        seen
    )

    def inputs(kind: str, layer: int | None) -> tuple[str, int | None, pa.Table, Any]:
        column = -1 if layer is None else reader.layers.index(layer)
        matrix = (
            sums.rows(column)[seen] if kind == "position" else sums.between(column)[seen][:, seen]
        )
        return kind, layer, words, matrix

    wanted = [*product(KINDS, reader.layers), *([("uniform", None)] if with_control else [])]
    shards = [Shard(f"{kind} {layer}", partial(inputs, kind, layer)) for kind, layer in wanted]
    stage = Stage("Making vectors", shards, partial(_make_vectors, seed=run.parameters["seed"]))
    with one_thread_a_shard():
        job.locally().run(stage)
    report = {"documents": len(sample), "tokens": sample.total_tokens, "words": len(seen)}
    with job.database.write() as connection:
        insert_vectors(
            connection, run, (tables["vectors"] for tables in job.partials(stage)), report
        )
    return len(seen)


def _warn_of_rare_words(occurrences: np.ndarray) -> None:
    share = np.mean(occurrences < FEW_OCCURRENCES)
    if share > 0.5:
        log.warning(
            "The model read %s of the words fewer than %d times, so their vectors are mostly "
            "noise. Raise --token-budget, or lower --vocab-size.",
            f"{share:.0%}",
            FEW_OCCURRENCES,
        )


def _make_vectors(inputs: tuple[str, int | None, pa.Table, Any], seed: int) -> Tables:
    kind, layer, words, sums = inputs
    with one_thread_a_shard():
        if kind == "position":
            longest = np.flatnonzero(sums.any(axis=0))[-1] + 1
            vectors = sums[:, :longest] / words["occurrences"].to_numpy()[:, None]
        else:
            vectors = context_vectors(sums)
        x, y = word_map(vectors, seed).T
    columns = {
        "kind": pa.repeat(kind, len(words)),
        "layer": pa.repeat(pa.scalar(layer, pa.int32()), len(words)),
        "word": words["word"],
        "occurrences": words["occurrences"],
        "vector": rows_to_lists(vectors.astype(np.float32)),
        "x": x,
        "y": y,
    }
    return {"vectors": pa.table(columns)}
