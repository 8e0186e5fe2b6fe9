"""`mine`: split every chosen neuron of a model into topics."""

from functools import partial

import pyarrow as pa

from topicscope.ingest.corpora.starter import check_corpus_exists, require_corpus
from topicscope.ingest.engine.executors import Executor
from topicscope.ingest.engine.lifecycle import open_run
from topicscope.ingest.mining.coverage import wanted_neurons
from topicscope.ingest.mining.settings import MineSettings
from topicscope.ingest.models.decoder import Decoder, decoder_for_job, open_decoder
from topicscope.ingest.models.devices import check_device
from topicscope.ingest.models.directions import fit_to_model
from topicscope.ingest.models.stored_models import identify
from topicscope.ingest.pools.neurons import mine_neurons
from topicscope.ingest.pools.plan import plan_mining
from topicscope.warehouse.database import Database
from topicscope.warehouse.tables.runs import RunIdentity


def mine(database: Database, settings: MineSettings, executor: Executor) -> pa.Table:
    """Returns the run's rows of path_summary."""
    check_corpus_exists(database, settings.corpus)
    check_device(settings.device, executor)
    checkpoint = open_decoder(settings.model, partial(wanted_neurons, settings))
    wanted, directions = wanted_neurons(settings, checkpoint)
    directions = directions and fit_to_model(directions, checkpoint)
    decoder = decoder_for_job(checkpoint, settings.device, executor, partial(Decoder, streams=True))
    database.prepare()
    corpus = require_corpus(database, settings.corpus)
    plan = plan_mining(database, checkpoint, decoder, corpus, settings, executor, directions)
    identity = RunIdentity("mine", identify(database, checkpoint), corpus, plan.parameters)
    with open_run(
        database, identity, settings.name, executor, on_record=plan.store_spellings
    ) as job:
        mine_neurons(job, plan, wanted)
    summary = "select * from path_summary where run = ? order by path, polarity desc"
    return database.table(summary, [job.record.name])
