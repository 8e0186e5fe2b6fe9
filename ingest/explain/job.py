"""`explain`: find the text, take it through the model layer by layer, and judge what was found."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import pyarrow as pa

from topicscope.ingest.corpora.starter import check_corpus_exists, require_corpus
from topicscope.ingest.engine.executors import Executor
from topicscope.ingest.engine.lifecycle import RunJob, open_run
from topicscope.ingest.engine.ranges import chosen_numbers
from topicscope.ingest.engine.spool import Tables
from topicscope.ingest.engine.stages import Shard, Stage
from topicscope.ingest.explain.activations import LayerReader, Step, cut_into_blocks, run_step
from topicscope.ingest.explain.explainer import Block, Explainer
from topicscope.ingest.explain.inputs import plan_inputs
from topicscope.ingest.explain.settings import ExplainSettings
from topicscope.ingest.explain.text import Text, read_corpus, write_text
from topicscope.ingest.models.checkpoints import Shape
from topicscope.ingest.models.decoder import Decoder, decoder_for_job, open_decoder
from topicscope.ingest.models.devices import check_device, restoring_threads
from topicscope.ingest.models.features import Features, open_features, report_fit
from topicscope.ingest.models.local_copy import LocalCopy
from topicscope.ingest.models.stored_models import identify
from topicscope.ingest.pools.plan import MiningPlan, plan_mining
from topicscope.ingest.pools.statistics import store_statistics
from topicscope.ingest.pools.strengths import measure_written_topics
from topicscope.solve.word_graph import MAX_WORDS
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
    check_device(settings.device, executor)
    has_features = settings.directions is not None
    check = None if has_features else partial(_wanted_neurons, settings, None)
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
    parameters = (
        plan.parameters | settings.parameters() | contents | {"start_tokens": plan.tokens.start}
    )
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
        missing = {layer: set(wanted[layer]) - done[layer] for layer in wanted}
        if any(missing.values()) or not job.record.is_complete:
            job.reopen()
            if any(missing.values()):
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


def _explain_neurons(
    job: RunJob,
    plan: MiningPlan,
    settings: ExplainSettings,
    features: Features | None,
    passages: pa.Table | None,
    missing: Mapping[int, set[int]],
) -> None:
    """The text is stored first, so that a wider slice or a resumed job reads the very same."""
    if not len(explanations.read_passages(job.database, job.record)):
        new = write_text(job, plan, settings) if passages is None else passages
        explanations.store_passages(job.database, job.record, new)
    text = Text.of(explanations.read_passages(job.database, job.record))
    inputs = plan_inputs(text, plan, settings.word_contexts, settings.seed)
    sizes = {"tokens": len(text.token_ids), "training_tokens": text.training}
    with job.database.write() as connection:
        store_report(connection, job.record, sizes | {"rows_read": inputs.row_count})
    if not len(inputs.words):
        log.warning("No word of %s is one token, so no topic can be fired on.", plan.corpus.name)
    wanted = _wanted_neurons(settings, features, plan.checkpoint)
    blocks = {layer: cut_into_blocks(neurons, inputs) for layer, neurons in wanted.items()}
    work = partial(_work, plan.decoder, features, Explainer.of(plan, inputs))
    layers = LayerReader(job, work, inputs, inputs.batches(), blocks)
    load = partial(explanations.store_explained, run=job.record, projection=plan.projection)

    def block_of(layer: int, index: int) -> Block:
        is_missing = [neuron in missing[layer] for neuron in blocks[layer][index].tolist()]
        columns = slice(None) if all(is_missing) else is_missing
        return Block(
            layer, blocks[layer][index][columns], layers.activations(layer, index)[:, columns]
        )

    for layer in layers.read([layer for layer in missing if missing[layer]]):
        if features:
            report_fit(layers.fit(layer))
        shards = [
            Shard(fingerprint(left), partial(block_of, layer, index), len(left))
            for index, block in enumerate(blocks[layer])
            if (left := sorted(missing[layer].intersection(block.tolist())))
        ]
        job.run(Stage(f"Explaining layer {layer}", shards, work, load))
        log.info("Explained layer %d of layers %d to %d.", layer, min(wanted), max(wanted))


def _work(
    reader: LocalCopy[Decoder],
    features: Features | None,
    explainer: Explainer,
    shard: Step | Block,
) -> Tables:
    """Both kinds of shard, so that a Dask worker keeps the model as the stages alternate."""
    return run_step(reader, shard, features) if isinstance(shard, Step) else explainer(shard)
