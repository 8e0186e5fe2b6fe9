"""The text that a run explains neurons on: a corpus's or the model's own, with a fifth held out."""

import itertools
import logging
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from topicscope.ingest.corpora.passages import read_passages
from topicscope.ingest.engine.arrays import rows_to_lists, to_flat, to_lists
from topicscope.ingest.engine.spool import Tables
from topicscope.ingest.engine.stages import Job, Shard, Stage
from topicscope.ingest.engine.timing import timed
from topicscope.ingest.explain.settings import FEWEST_TOKENS, ExplainSettings
from topicscope.ingest.models.checkpoints import Checkpoint
from topicscope.ingest.models.decoder import Decoder
from topicscope.ingest.models.devices import device_lock, in_batches, use_one_thread
from topicscope.ingest.models.local_copy import LocalCopy
from topicscope.ingest.models.tokens import tokens_of
from topicscope.ingest.models.writing import write_passages
from topicscope.ingest.pools.plan import MiningPlan
from topicscope.warehouse.database import Database
from topicscope.warehouse.errors import TopicscopeError
from topicscope.warehouse.tables.corpora import Corpus

log = logging.getLogger("topicscope")

PASSAGE_TOKENS = 64
SHARD_PASSAGES = 200  # With fewer at a time, writing waits on reading the weights from memory.
# The keys and values of all workers' batches. A deeper model writes fewer passages at a time.
CACHE_BYTES = 1_900_000_000
# At 1, a small model's rare tokens derail a passage, and common phrases are too rare to learn.
TEMPERATURE = 0.9
HELD_OUT_SHARE = 0.2
# Whole documents are held out if that leaves a share of the tokens within these bounds.
HELD_OUT_BOUNDS = (0.1, 0.3)


@dataclass(frozen=True)
class Text:
    """A run's stored passages as one sequence of tokens, with the held-out ones last."""

    token_ids: np.ndarray
    starts: np.ndarray  # Each passage's first token, and then the number of tokens.
    training: int  # Tokens before the first held-out one.

    @classmethod
    def of(cls, passages: pa.Table) -> "Text":
        token_ids, starts = to_flat(passages["token_ids"])
        return cls(token_ids, starts, int(starts[np.argmax(passages["is_held_out"].to_numpy())]))

    def passages(self, first: int, stop: int) -> list[list[int]]:
        bounds = itertools.pairwise(self.starts[first : stop + 1])
        return [self.token_ids[start:end].tolist() for start, end in bounds]


def read_corpus(
    database: Database, corpus: Corpus, checkpoint: Checkpoint, settings: ExplainSettings
) -> pa.Table:
    """Rows of stored passages, from a seeded sample of the documents."""
    corpus.require_documents("`explain`")
    tokens, length = tokens_of(checkpoint), _passage_length(checkpoint)
    text = read_passages(database, corpus, tokens, settings.token_budget, length, settings.seed)
    if len(text.token_ids) < FEWEST_TOKENS:
        raise TopicscopeError(
            f"Corpus {corpus.name!r} has {len(text.token_ids)} tokens, too few to hold any out: "
            f"`explain` needs {FEWEST_TOKENS}. Leave out --corpus, and the model writes its own."
        )
    if len(text.token_ids) < settings.token_budget:
        log.info("Corpus %s has only %s tokens.", corpus.name, f"{len(text.token_ids):,}")
    names, documents = np.unique(text.document_ids, return_inverse=True)
    groups = np.random.default_rng([settings.seed, 2]).permutation(len(names))[documents]
    columns = {
        "document_id": text.document_ids,
        "token_ids": to_lists(text.token_ids, text.starts),
        "tokens": to_lists(pa.array(text.pieces), text.starts),
    }
    return _hold_out(pa.table(columns), groups)


def write_text(job: Job, plan: MiningPlan, settings: ExplainSettings) -> pa.Table:
    """Rows of stored passages, sampled from the model. Each opens with a random word."""
    tokens, length = plan.tokens, _passage_length(plan.checkpoint)
    allowed = np.setdiff1d(tokens.used, tokens.unwritable)
    words = [token for token in allowed if _opens_a_word(tokens.texts[token])]
    generator = np.random.default_rng([settings.seed, 3])
    draws = generator.random((-(-settings.token_budget // length), length), np.float32)
    openings = generator.choice(words or allowed, (len(draws), 1))
    # An even number of equal shards, so that two workers end together.
    count = min(-(-len(draws) // (2 * SHARD_PASSAGES)) * 2, len(draws))
    batches = zip(np.array_split(draws, count), np.array_split(openings, count), strict=True)
    shards = [Shard(str(at), partial(tuple, batch)) for at, batch in enumerate(batches)]
    each = 4 * length * plan.checkpoint.anatomy.cached_per_token
    size = max(CACHE_BYTES // job.executor.workers // each, 8)
    stage = Stage("Writing text", shards, partial(_write, plan.decoder, size))
    job.run(stage)
    token_ids = pa.concat_tables(tables["passages"] for tables in job.partials(stage))[0]
    columns = {
        "document_id": pa.nulls(len(draws), pa.string()),
        "token_ids": token_ids,
        "tokens": list(map(tokens.pieces, token_ids.to_pylist())),
    }
    return _hold_out(pa.table(columns), np.arange(len(draws)))


def _write(model: LocalCopy[Decoder], most: int, batch: tuple[np.ndarray, np.ndarray]) -> Tables:
    use_one_thread()
    decoder, (uniforms, beginnings) = model.get(), batch

    def write(rows: slice) -> np.ndarray:
        opening, given = decoder.tokens.start, beginnings[rows].tolist()
        return write_passages(decoder, opening, given, uniforms[rows], TEMPERATURE)

    size = -(-len(uniforms) // -(-len(uniforms) // most))  # Equal batches.
    with device_lock(decoder.device), timed("writing text"):
        written = np.concatenate(list(in_batches(write, len(uniforms), size)))
    return {"passages": pa.table({"token_ids": rows_to_lists(written)})}


def _hold_out(passages: pa.Table, groups: np.ndarray) -> pa.Table:
    """Number the passages in order of their groups, and hold out the last fifth of the tokens."""
    order = np.argsort(groups, kind="stable")
    lengths = np.diff(to_flat(passages["token_ids"])[1])[order]
    shares = np.cumsum(lengths[::-1])[::-1] / lengths.sum()  # From each passage to the end.
    opens_group = np.diff(groups[order], prepend=-1) != 0
    fits = opens_group & (shares >= HELD_OUT_BOUNDS[0]) & (shares <= HELD_OUT_BOUNDS[1])
    first = np.argmin(np.abs(shares - HELD_OUT_SHARE) + ~fits)
    is_held_out = np.arange(len(order)) >= first
    numbered = passages.take(order).append_column("passage", pa.array(np.arange(len(order))))
    return numbered.append_column("is_held_out", pa.array(is_held_out))


def _passage_length(checkpoint: Checkpoint) -> int:
    return min(PASSAGE_TOKENS, checkpoint.anatomy.window - 1)


def _opens_a_word(token: str) -> bool:
    return token[:1] == " " and token[1:].isalpha()
