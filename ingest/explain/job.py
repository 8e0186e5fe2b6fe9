"""`explain`: find the text, take it through the model layer by layer, and judge what was found."""

import logging
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from topicscope.ingest.corpora.starter import check_corpus_exists, require_corpus
from topicscope.ingest.engine.executors import Executor, available_cores
from topicscope.ingest.engine.lifecycle import RunJob, open_run
from topicscope.ingest.engine.ranges import chosen_numbers
from topicscope.ingest.engine.timing import timed
from topicscope.ingest.explain.activations import LayerReader, Step, run_step
from topicscope.ingest.explain.dictionary import ensure_dictionary
from topicscope.ingest.explain.estimate import announce, require_memory
from topicscope.ingest.explain.explainer import Explainer, ToFit, ToStore
from topicscope.ingest.explain.inputs import Inputs, plan_inputs
from topicscope.ingest.explain.layers import LayerExplainer
from topicscope.ingest.explain.settings import ExplainSettings
from topicscope.ingest.explain.text import RunText, read_corpus
from topicscope.ingest.explain.writing import write_text
from topicscope.ingest.models.checkpoints import Shape
from topicscope.ingest.models.decoder import Decoder, decoder_for_job, open_decoder
from topicscope.ingest.models.devices import device_lock, pick_device, restoring_threads
from topicscope.ingest.models.features import Features, open_features
from topicscope.ingest.models.local_copy import LocalCopy
from topicscope.ingest.models.prompts import conversation_frame
from topicscope.ingest.models.stored_models import identify
from topicscope.ingest.pools.plan import MiningPlan, plan_mining
from topicscope.ingest.pools.statistics import store_statistics
from topicscope.ingest.pools.strengths import measure_written_topics
from topicscope.solve.concepts import Holding
from topicscope.solve.patterns import count_overlaps
from topicscope.solve.word_graph import MAX_WORDS
from topicscope.solve.word_lifts import frequency_bands
from topicscope.warehouse.database import Database
from topicscope.warehouse.errors import TopicscopeError
from topicscope.warehouse.identity import fingerprint
from topicscope.warehouse.tables import explanations
from topicscope.warehouse.tables.runs import RunIdentity, store_report

log = logging.getLogger("topicscope")


def explain(database: Database, settings: ExplainSettings, executor: Executor) -> pa.Table:
    """Returns the run's rows of explanation_summary."""
    for name in {settings.reference, settings.corpus} - {None}:
        check_corpus_exists(database, str(name))
    is_on_cpu = executor.is_local and pick_device(settings.device).type == "cpu"
    has_features = settings.directions is not None

    def check(shape: Shape) -> None:
        if not has_features:
            _wanted_neurons(settings, None, shape)
        if is_on_cpu:
            require_memory(str(settings.model), shape.anatomy, settings.token_budget)

    checkpoint = open_decoder(settings.model, check)
    features = open_features(settings.directions, checkpoint) if has_features else None
    wanted = _wanted_neurons(settings, features, checkpoint)
    decoder = decoder_for_job(checkpoint, settings.device, executor)
    database.prepare()
    corpus = None if settings.corpus is None else require_corpus(database, settings.corpus)
    passages = None if corpus is None else read_corpus(database, corpus, checkpoint, settings)
    reference = require_corpus(database, settings.reference)
    mining = replace(settings.mining, max_words=MAX_WORDS)
    plan = plan_mining(database, checkpoint, decoder, reference, mining, executor)
    plan.with_moments, plan.directions = True, features.directions if features else None
    contents = {"corpus": corpus and corpus.fingerprint, "reference": reference.fingerprint}
    parameters = plan.parameters | settings.parameters() | contents
    parameters |= _text_parameters(plan, settings)
    model = features.as_model(checkpoint.model) if features else identify(database, checkpoint)
    subjects = [model.short_name, *([corpus.name] if corpus else [])]
    identity = RunIdentity(
        "explain", model, reference, parameters, text_corpus=corpus, subjects=subjects
    )
    with (
        open_run(
            database, identity, settings.name, executor, on_record=plan.store_spellings
        ) as job,
        restoring_threads(),
    ):
        done = explanations.explained_neurons(database, job.record)
        left = {layer: sorted(set(wanted[layer]) - done[layer]) for layer in wanted}
        missing = {layer: neurons for layer, neurons in left.items() if neurons}
        if missing or not job.record.is_complete:
            job.reopen()
            if missing:
                has_text = bool(corpus or any(done.values()))
                cores = min(executor.workers, available_cores()) if is_on_cpu else None
                announce(checkpoint, settings, missing, has_text, cores, database.path.parent)
                _explain_neurons(job, plan, settings, features, passages, missing)
            measure_written_topics(job, plan)
            store_statistics(job, job.record, plan)
            explanations.label_neurons(database, job.record)
    return database.table(
        "from explanation_summary where run = ? order by layer", [job.record.name]
    )


def _wanted_neurons(
    settings: ExplainSettings, features: Features | None, shape: Shape
) -> dict[int, list[int]]:
    if features:
        if settings.layers is not None:
            raise TopicscopeError("An autoencoder has a layer of its own. Leave out --layers.")
        return {features.hook.layer: chosen_numbers("neurons", settings.neurons, len(features))}
    neurons = chosen_numbers("neurons", settings.neurons, shape.mlp_size)
    return dict.fromkeys(chosen_numbers("layers", settings.layers, shape.layers), neurons)


def _text_parameters(plan: MiningPlan, settings: ExplainSettings) -> dict[str, Any]:
    """What else decides the text and its patterns. Older runs had phrases, and are not extended."""
    tokens = plan.tokens
    has_chat = tokens.has_chat and settings.corpus is None
    frame = {"chat_template": fingerprint(conversation_frame(tokens))} if has_chat else {}
    return {"patterns": "concepts", "start_tokens": tokens.start} | frame


def _explain_neurons(
    job: RunJob,
    plan: MiningPlan,
    settings: ExplainSettings,
    features: Features | None,
    passages: pa.Table | None,
    missing: Mapping[int, list[int]],
) -> None:
    """The text and the dictionary are stored first, so that every slice has the very same."""
    database, run = job.database, job.record
    if not len(explanations.read_passages(database, run)):
        new = write_text(job, plan, settings) if passages is None else passages
        explanations.store_rows(database, run, "passages", new)
    text = RunText.of(explanations.read_passages(database, run))
    inputs = plan_inputs(text, plan, settings.word_contexts, settings.seed)
    if not len(inputs.words):
        log.warning("No word of %s is one token, so no topic can be fired on.", plan.corpus.name)
    holding, explainer = _prepare(job, plan, inputs, settings.seed)
    work = partial(_work, plan.decoder, features, explainer)
    report = run.report
    if "concepts" not in report:  # The check runs every block, which a later slice need not.
        [warning] = job.executor.map(work, [None], concurrent=True)
        report = {
            "tokens": len(text.whole.token_ids),
            "training_tokens": len(text.training.token_ids),
            "rows_read": sum(batch.row_count for batch in inputs.batches),
            "concepts": holding.count,
        } | ({"warning": warning} if warning else {})
        with database.write() as connection:
            store_report(connection, run, report)
    if "warning" in report:
        log.warning("%s", report["warning"])

    reader = LayerReader(job, work, inputs.batches, max(missing))
    reader.resume(min(missing))
    load = partial(explanations.store_explained, run=run, projection=plan.projection)
    is_signed = plan.directions.is_signed if plan.directions else plan.checkpoint.anatomy.is_gated
    layers = LayerExplainer(job, reader, work, load, inputs, holding, is_signed)
    for layer, neurons in sorted(missing.items()):
        layers.explain(layer, neurons)
        log.info("Explained layer %d of layers %d to %d.", layer, min(missing), max(missing))


def _prepare(job: RunJob, plan: MiningPlan, inputs: Inputs, seed: int) -> tuple[Holding, Explainer]:
    """What all layers share."""
    training = inputs.text.training
    dictionary = ensure_dictionary(job, plan, training, seed)
    with timed("concepts"), ThreadPoolExecutor(job.executor.workers) as threads:
        holding = dictionary.holding(inputs.text.whole, threads.map)
        overlaps = count_overlaps(holding, training, threads.map)
    firsts = np.unique(training.token_ids, return_index=True)[1]
    of_tokens = (holding.at(firsts) * ~holding.needs_context).tocsc()
    of_tokens.eliminate_zeros()
    bands = frequency_bands(plan.vertices["word_count"].to_numpy()[inputs.words])
    directions = plan.directions.matrix if plan.directions else None
    shared = inputs, overlaps, of_tokens, holding.needs_context, bands, directions
    return holding, Explainer(plan.miner, *shared)


def _work(
    decoder: LocalCopy[Decoder],
    features: Features | None,
    explainer: Explainer,
    shard: Step | ToFit | ToStore | None,
) -> Any:
    """Every kind of shard, so that a Dask worker keeps the model as they alternate."""
    match shard:
        case Step():
            return run_step(decoder, shard, features)
        case ToFit():
            return explainer.fit(shard)
        case ToStore():
            return explainer.rows(shard)
    with device_lock(decoder.get().device):
        return decoder.get().untrained_warning
