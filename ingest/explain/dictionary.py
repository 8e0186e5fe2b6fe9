"""A run's dictionary of concepts. It is made once, from the model's tokens and training text."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pyarrow as pa
import torch
from threadpoolctl import threadpool_limits

from topicscope.ingest.engine.arrays import to_lists
from topicscope.ingest.engine.lifecycle import RunJob
from topicscope.ingest.engine.progress import progress
from topicscope.ingest.engine.timing import timed
from topicscope.ingest.explain.activations import start_pass
from topicscope.ingest.explain.inputs import Batch, lone_batches
from topicscope.ingest.models.decoder import Decoder
from topicscope.ingest.models.devices import device_lock, use_one_thread, within_memory
from topicscope.ingest.models.local_copy import LocalCopy
from topicscope.ingest.models.tokens import Tokens
from topicscope.ingest.pools.plan import MiningPlan
from topicscope.solve.concepts import Concept, Dictionary, Text
from topicscope.solve.dictionary import choose_concepts
from topicscope.solve.token_classes import Vocabulary
from topicscope.warehouse.errors import TopicscopeError
from topicscope.warehouse.tables import explanations

# Tokens are classed by their residual stream after this many blocks, each read alone. That groups
# them better than their embeddings do, and more blocks add nothing.
CLASSING_BLOCKS = 2


def ensure_dictionary(job: RunJob, plan: MiningPlan, training: Text, seed: int) -> Dictionary:
    stored = explanations.read_concepts(job.database, job.record)
    if stored:
        return Dictionary([Concept(**row) for row in stored])
    tokens, texts = plan.tokens.used, plan.tokens.texts[: plan.token_count]
    batches, vectors = lone_batches(tokens, plan.tokens.start), []
    with progress("Choosing concepts", len(batches)) as advance:
        for found in job.executor.map(partial(_vectors, plan.decoder), batches, concurrent=True):
            vectors.append(found)
            advance(1)
        with (
            timed("dictionary"),
            threadpool_limits(1),
            ThreadPoolExecutor(job.executor.workers) as threads,
        ):
            vocabulary = Vocabulary(texts, np.bincount(training.token_ids, minlength=len(texts)))
            concepts = choose_concepts(
                training,
                vocabulary,
                tokens,
                np.concatenate(vectors),
                plan.tokens.decode,
                seed,
                threads.map,
            )
    explanations.store_rows(job.database, job.record, "concepts", _rows(concepts, plan.tokens))
    return Dictionary(concepts)


@torch.inference_mode()
def _vectors(model: LocalCopy[Decoder], batch: Batch) -> np.ndarray:
    use_one_thread()
    decoder = model.get()
    with device_lock(decoder.device), within_memory(), timed("reading"):
        forward = start_pass(decoder, batch)
        for layer in range(min(CLASSING_BLOCKS, decoder.anatomy.layers)):
            forward.run_block(layer, slice(0))
        vectors = forward.hidden[len(batch.opening) :].cpu()
    if not vectors.sum().isfinite():
        raise TopicscopeError("The model's weights give activations that are not finite numbers.")
    return (vectors / vectors.norm(dim=1, keepdim=True).clamp(min=1e-12)).half().numpy()


def _rows(concepts: list[Concept], tokens: Tokens) -> pa.Table:
    members = Text.of([concept.token_ids for concept in concepts])
    columns = {
        "concept_id": range(len(concepts)),
        "text": [
            tokens.decode(list(each.token_ids)) if each.kind in ("token", "phrase") else None
            for each in concepts
        ],
        "token_ids": to_lists(*members),
        "tokens": to_lists(pa.array(tokens.texts).take(members.token_ids), members.starts),
        "parts": to_lists(*Text.of([concept.parts for concept in concepts])),
    }
    plain = ("kind", "name", "low", "high")
    return pa.table(columns | {name: [getattr(each, name) for each in concepts] for name in plain})
