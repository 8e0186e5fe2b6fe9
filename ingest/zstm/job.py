"""`zstm`: zero-shot topic modelling. Mine the neurons that a corpus activates, and pick K."""

import logging

import numpy as np
import pyarrow as pa

from topicscope.ingest.corpora.scoring import store_topic_sets
from topicscope.ingest.corpora.starter import check_corpus_exists, require_corpus
from topicscope.ingest.engine.executors import Executor
from topicscope.ingest.engine.lifecycle import open_run
from topicscope.ingest.engine.ranges import parse_range
from topicscope.ingest.models.decoder import decoder_for_job, open_decoder
from topicscope.ingest.models.devices import check_device
from topicscope.ingest.models.stored_models import identify
from topicscope.ingest.pools.neurons import mine_neurons
from topicscope.ingest.pools.plan import MiningPlan, plan_mining
from topicscope.ingest.zstm.settings import ZstmSettings
from topicscope.ingest.zstm.voting import plan_votes, select_neurons
from topicscope.solve.selection import select_topics
from topicscope.warehouse.database import Database
from topicscope.warehouse.neurons import RANDOM, RESIDUAL_PATHS
from topicscope.warehouse.tables.runs import Run, RunIdentity
from topicscope.warehouse.tables.topic_sets import SourceNeuron, Topic, TopicSet, check_set_names

log = logging.getLogger("topicscope")


def zstm(database: Database, settings: ZstmSettings, executor: Executor) -> pa.Table:
    """Returns the topics of the run's sets: one set for each path and K."""
    ks = parse_range("k", settings.k, low=1, high=10_000)
    check_corpus_exists(database, settings.corpus)
    check_device(settings.device, executor)
    checkpoint = open_decoder(settings.model)
    decoder = decoder_for_job(checkpoint, settings.device, executor)
    database.prepare()
    corpus = require_corpus(database, settings.corpus)
    corpus.require_documents("zstm")
    plan = plan_mining(database, checkpoint, decoder, corpus, settings, executor)
    votes = plan_votes(plan, settings) if settings.random_share is None else None
    parameters = (
        settings.parameters() | plan.parameters | {"vote_share": votes and votes.vote_share}
    )
    if votes and votes.opening:
        parameters["start_tokens"] = votes.opening
    identity = RunIdentity("zstm", identify(database, checkpoint), corpus, parameters)
    with open_run(
        database, identity, settings.name, executor, on_record=plan.store_spellings
    ) as job:
        run = job.record
        names = [_set_name(run, path, k) for path in RESIDUAL_PATHS for k in ks]
        with database.read() as connection:
            check_set_names(connection, run, names)
        is_selected = select_neurons(job, votes) if votes else _draw_neurons(plan, settings)
        wanted = {
            (path, layer): np.flatnonzero(neurons).tolist()
            for path in RESIDUAL_PATHS
            for layer, neurons in enumerate(is_selected)
        }
        mine_neurons(job, plan, wanted | {(RANDOM, 0): list(range(settings.random_pools))})
        sets = [_select(plan, run, path, k, settings) for path in RESIDUAL_PATHS for k in ks]
        store_topic_sets(database, run, corpus, sets, executor)
        job.report = {
            "tokens_read": votes.sample.total_tokens if votes else 0,
            "document_share": len(votes.sample) / corpus.documents if votes else 0,
            "selected_share": is_selected.mean(),
        }
    topics = "select * from topics where list_contains(?, topic_set) order by topic_set, topic_id"
    return database.table(topics, [names])


def _draw_neurons(plan: MiningPlan, settings: ZstmSettings) -> np.ndarray:
    """[layers, residual_size]: which neurons are selected, at random."""
    assert settings.random_share
    shape = (plan.checkpoint.layers, plan.checkpoint.residual_size)
    places = np.random.default_rng(settings.seed).permutation(shape[0] * shape[1])
    return (places < settings.random_share * len(places)).reshape(shape)


def _set_name(run: Run, path: str, k: int) -> str:
    return f"{run.name}-{path}-k{k}"


def _select(plan: MiningPlan, run: Run, path: str, k: int, settings: ZstmSettings) -> TopicSet:
    candidates, word_ids = plan.read_topics(run, path)
    selection = select_topics(word_ids, candidates["npmi"].to_numpy(), k, settings.max_shared_words)
    if selection.max_shared_words > settings.max_shared_words:
        log.warning(
            "To reach %d topics on %s, a topic may share %d words with the others, not %d.",
            *(len(selection.chosen), path, selection.max_shared_words, settings.max_shared_words),
        )
    if len(selection.chosen) < k:
        log.warning(
            "Only %d of %d topics on %s: the corpus is too small or too uniform. Its %d words that "
            "the model spells gave %d word sets, and no other adds a new word. "
            "A lower --min-edge-npmi, --min-pair-count or --vote-share may give more.",
            *(len(selection.chosen), k, path, len(plan.vertices), len(candidates)),
        )
    topics = [
        Topic(
            topic_id,
            plan.vertices["word"].take(word_ids[selection.chosen[topic_id]]).to_pylist(),
            source=SourceNeuron(
                run.name, path, row["layer"], row["neuron"], row["polarity"], row["topic_id"]
            ),
        )
        for topic_id, row in enumerate(candidates.take(selection.chosen).to_pylist())
    ]
    details = {"max_shared_words": selection.max_shared_words, "candidates": len(candidates)}
    seed = plan.settings.seed
    return TopicSet(_set_name(run, path, k), "zstm", topics, k, path, seed=seed, details=details)
