"""`verify`: run a model on a corpus to see whether its MLP neurons use their topics."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from topicscope.ingest.corpora.passages import TOKENS_AFTER, Passages, read_passages
from topicscope.ingest.corpora.starter import require_corpus
from topicscope.ingest.engine.arrays import to_flat
from topicscope.ingest.engine.executors import Executor
from topicscope.ingest.engine.lifecycle import RunJob, open_run
from topicscope.ingest.engine.ranges import chosen_numbers
from topicscope.ingest.engine.spool import Tables
from topicscope.ingest.engine.stages import Shard, Stage
from topicscope.ingest.models.decoder import decoder_for_job
from topicscope.ingest.models.devices import check_device, restoring_threads
from topicscope.ingest.models.stored_models import open_mined_model
from topicscope.ingest.models.tokens import tokens_of
from topicscope.ingest.verify.interventions import Batch
from topicscope.ingest.verify.settings import DEFAULT_SAMPLE, VerifySettings
from topicscope.ingest.verify.verifier import (
    EXPERIMENTS,
    ScoringShard,
    TextShard,
    Verifier,
    highest,
)
from topicscope.solve.following import compare_following, tokens_before
from topicscope.warehouse.database import Database
from topicscope.warehouse.errors import TopicscopeError
from topicscope.warehouse.identity import fingerprint
from topicscope.warehouse.tables import verification as stored
from topicscope.warehouse.tables.models import Model
from topicscope.warehouse.tables.runs import RunIdentity
from topicscope.warehouse.tables.verification import Neuron

log = logging.getLogger("topicscope")

PASSAGE_TOKENS = 128
BATCH_TOKENS = 1_024  # About the most that one forward pass takes.
# The text's parts are the shards of a pass, and the independent samples behind an interval.
PARTS = 16
# Neurons times residual size in one pass. It bounds memory and the spool: 2,048 of GPT-2's.
PASS_SIZE = 2_048 * 768


def verify(database: Database, settings: VerifySettings, executor: Executor) -> pa.Table:
    """Returns the run's rows of effect_summary."""
    check_device(settings.device, executor)
    checkpoint, model = open_mined_model(database, settings.model)
    database.prepare()
    wanted = _choose(database, model, settings)
    corpus = require_corpus(database, settings.corpus)
    corpus.require_documents("`verify`")
    tokens, longest = tokens_of(checkpoint), min(checkpoint.anatomy.window - 1, PASSAGE_TOKENS)
    text = read_passages(database, corpus, tokens, settings.token_budget, longest, settings.seed)
    if len(text.document_ids) < settings.positions:
        log.warning(
            "The text has passages for only %d of the %d positions.",
            len(text.document_ids),
            settings.positions,
        )
    verifier = Verifier(decoder_for_job(checkpoint, settings.device, executor))

    identity = RunIdentity("verify", model, corpus, settings.parameters() | tokens.start_parameter)
    with open_run(database, identity, settings.name, executor, repeat_is_latest=False) as job:
        done = stored.verified_neurons(database, job.record)
        missing = [neuron for neuron in wanted if neuron not in done]
        if missing:
            log.info(f"Verifying {len(missing):,} neurons on {len(text.token_ids):,} tokens.")
            job.reopen()
        size = max(PASS_SIZE // model.residual_size, 1)
        for start in range(0, len(missing), size):
            if len(missing) > size:
                log.info("Pass %d of %d.", start // size + 1, -(-len(missing) // size))
            Pass(job, verifier, text, settings, missing[start : start + size]).run_stages()
        job.report = {"tokens": len(text.token_ids)}
    summary = "select * from effect_summary where verify_run = ? order by run, path, polarity desc"
    return database.table(summary, [job.record.name])


def _choose(database: Database, model: Model, chosen: VerifySettings) -> list[Neuron]:
    """The neurons to verify, in order. A larger sample extends a smaller one."""
    layers = set(chosen_numbers("layers", chosen.layers, model.layers))
    indices = set(chosen_numbers("neurons", chosen.neurons, model.mlp_size))
    mined = stored.mined_mlp_neurons(database, model)
    neurons = [each for each in mined if each.layer in layers and each.neuron in indices]
    if not neurons:
        raise TopicscopeError(
            f"No run has mined the chosen MLP neurons of {model.name}. "
            f"`topicscope mine {model.source} --paths hi-c,hi-i` does that."
        )
    size = chosen.sample or None
    if chosen.layers is chosen.neurons is chosen.sample is None and len(neurons) > DEFAULT_SAMPLE:
        size = DEFAULT_SAMPLE
        log.info(f"Taking {size} of the {len(neurons):,} mined neurons. --sample 0 takes all.")
    order = np.random.default_rng(chosen.seed).permutation(len(neurons))
    return [neurons[index] for index in np.sort(order[:size])]


@dataclass(frozen=True)
class Pass:
    """One reading of the text for some neurons. Their contexts and effects commit together."""

    job: RunJob
    verifier: Verifier
    text: Passages
    settings: VerifySettings
    neurons: list[Neuron]

    def run_stages(self) -> None:
        reading = self._reading()
        with restoring_threads():
            self.job.run(reading)
        parts = [tables["neurons"] for tables in self.job.partials(reading)]
        peaks, tokens = highest(
            _matrices(parts, "peaks"), _matrices(parts, "tokens"), self.settings.contexts
        )
        topics = stored.unscored_topics(self.job.database, self.job.record, self.neurons)

        def load(connection: DuckDBPyConnection, tables: Tables) -> None:
            stored.store_contexts(connection, self.job.record, self._contexts(peaks, tokens))
            if tables:
                stored.store_effects(
                    connection, self.job.record, self._followed(tables["topics"], tokens)
                )

        key = fingerprint(
            self.neurons, {run: rows["topic_id"].to_pylist() for run, (_, rows) in topics.items()}
        )
        scoring = [Shard(key, partial(self._scoring, parts, topics))]
        self.job.run(Stage("Scoring", scoring, self.verifier, load, concurrent=False))
        self.job.spool.clear()

    def _reading(self) -> Stage:
        layers, indices = np.array(self.neurons).T
        neurons = {layer: indices[layers == layer] for layer in np.unique(layers).tolist()}
        batches = _batches(self.text, self.settings.positions, self.settings.seed)
        parts = np.array_split(np.arange(len(batches)), min(PARTS, len(batches)))
        key, contexts = fingerprint(self.neurons), self.settings.contexts
        shards = [
            Shard(
                f"{key}/{index}",
                partial(TextShard, neurons, batches[part[0] : part[-1] + 1], contexts),
                len(part),
            )
            for index, part in enumerate(parts)
        ]
        return Stage("Reading", shards, self.verifier)

    def _scoring(
        self, parts: list[pa.Table], topics: Mapping[str, tuple[pa.Table, pa.Table]]
    ) -> ScoringShard:
        sums = np.stack(_matrices(parts, "sums"), axis=1)
        return ScoringShard(
            sums.reshape(*sums.shape[:2], len(EXPERIMENTS), -1),
            np.column_stack([part["counts"].to_numpy() for part in parts]),
            list(topics.values()),
        )

    def _contexts(self, peaks: np.ndarray, tokens: np.ndarray) -> pa.Table:
        return pa.Table.from_pylist(
            [
                {**self.neurons[owner]._asdict(), "rank": place + 1, "activation": float(peak)}
                | self.text.context(int(tokens[owner, place]))
                for (owner, place), peak in np.ndenumerate(peaks)
            ]
        )

    def _followed(self, topics: pa.Table, tokens: np.ndarray) -> pa.Table:
        """The topics, with how often their words follow their neuron's contexts."""
        counts = []
        for words, owner in zip(
            topics["words"].to_pylist(), topics["owner"].to_numpy(), strict=True
        ):
            before = tokens_before(self.text.starts_of(words), self.text.starts, TOKENS_AFTER)
            counts.append((np.isin(tokens[owner], before).sum(), len(before)))
        hits, followed = np.array(counts).T
        is_promoted = topics["polarity"].to_numpy() == "pos"
        following = compare_following(
            hits, tokens.shape[1], followed, len(self.text.token_ids), is_promoted
        )
        for name, values in following._asdict().items():
            topics = topics.append_column(f"follow_{name}", pa.array(values, from_pandas=True))
        return topics.drop_columns(["words", "owner", "polarity"])


def _batches(text: Passages, positions: int, seed: int) -> list[tuple[int, Batch]]:
    """Runs of passages, each after its first token. `positions` of them get experiments."""
    passages = np.split(text.token_ids, text.starts[1:-1])
    count = min(max(positions, -(-len(text.token_ids) // BATCH_TOKENS)), len(passages))
    tested = set(np.linspace(0, count, min(positions, count), endpoint=False, dtype=int))
    generator = np.random.default_rng(seed)
    batches = []
    for index, members in enumerate(np.array_split(np.arange(len(passages)), count)):
        first, stop = text.starts[[members[0], members[-1] + 1]]
        add_at = int(generator.integers(stop - first)) if index in tested else None
        batches.append((first, Batch([passages[i].tolist() for i in members], add_at)))
    return batches


def _matrices(parts: list[pa.Table], column: str) -> list[np.ndarray]:
    return [to_flat(part[column])[0].reshape(len(part), -1) for part in parts]
