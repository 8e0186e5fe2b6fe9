"""The first half of `zstm`: the model reads a corpus, and its tokens choose the neurons to mine."""

import logging
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from topicscope.ingest.corpora.sampling import Sample, sample_documents
from topicscope.ingest.engine.arrays import rows_to_lists, to_flat
from topicscope.ingest.engine.lifecycle import RunJob
from topicscope.ingest.engine.spool import Tables
from topicscope.ingest.engine.stages import Job, Shard, Stage
from topicscope.ingest.models.decoder import Decoder
from topicscope.ingest.models.devices import restoring_threads, use_one_thread
from topicscope.ingest.models.local_copy import LocalCopy
from topicscope.ingest.pools.plan import MiningPlan
from topicscope.ingest.zstm.settings import ZstmSettings
from topicscope.ingest.zstm.voter import count_votes
from topicscope.warehouse.errors import TopicscopeError
from topicscope.warehouse.identity import fingerprint
from topicscope.warehouse.tables import votes as stored
from topicscope.warehouse.tables.runs import set_aside

log = logging.getLogger("topicscope")

TOKENS_PER_SHARD = 8_192

# The default threshold, as a share of the votes that each neuron would get if all got the same.
# The paper's thresholds come to between 0.1 and 0.3 of that on its four corpora.
SHARE_OF_EVEN_VOTES = 0.15


@dataclass(frozen=True)
class VotePlan:
    """The text that will vote, and the votes that a neuron needs."""

    plan: MiningPlan
    sample: Sample
    votes_per_token: int
    vote_share: float

    @property
    def opening(self) -> list[int]:
        """As in the paper, a document has a start token only if the model cannot do without."""
        return self.plan.tokens.required_start

    @property
    def cache_key(self) -> str:
        """What the votes depend on. The threshold is no part of it."""
        plan = self.plan
        read = self.sample.positions.tolist(), self.sample.tokens.tolist()
        model = plan.checkpoint.model.weights_hash, plan.checkpoint.model.setup_hash
        return fingerprint(
            model, plan.corpus.fingerprint, read, self.votes_per_token, *self.opening
        )

    def passes(self, votes: np.ndarray) -> np.ndarray:
        return votes > self.vote_share * len(self.sample)


def plan_votes(plan: MiningPlan, settings: ZstmSettings) -> VotePlan:
    sample = sample_documents(
        plan.database,
        plan.corpus,
        lambda texts: list(map(len, plan.tokens.encode(texts))),
        token_budget=settings.token_budget or None,
        seed=plan.settings.seed,
        max_tokens=settings.max_tokens,
    )
    if not len(sample):
        raise TopicscopeError(f"The tokeniser finds no token in corpus {plan.corpus.name!r}.")
    even_votes = sample.total_tokens * settings.votes_per_token / plan.checkpoint.residual_size
    vote_share = settings.vote_share
    if vote_share is None:
        vote_share = float(f"{SHARE_OF_EVEN_VOTES * even_votes / len(sample):.2g}")
    elif vote_share * len(sample) >= sample.total_tokens:
        raise _no_neuron_selected(vote_share, sample.total_tokens / len(sample))
    sample.announce(plan.corpus)
    return VotePlan(plan, sample, settings.votes_per_token, vote_share)


def select_neurons(job: RunJob, voting: VotePlan) -> np.ndarray:
    """[layers, residual_size]: which neurons are selected. Votes that any run has are reused."""
    run, checkpoint = job.record, voting.plan.checkpoint
    shape = (checkpoint.layers, checkpoint.residual_size)
    known = stored.read_votes(job.database, run, voting.cache_key)
    votes = np.reshape(known, shape) if known else _count_votes(job, voting).reshape(shape)
    is_selected = voting.passes(votes)
    layers, neurons = np.indices(shape)
    columns = {"layer": layers, "neuron": neurons, "votes": votes, "is_selected": is_selected}
    rows = pa.table({name: column.ravel() for name, column in columns.items()})
    with job.database.write() as connection:
        stored.store_votes(connection, run, voting.cache_key, len(voting.sample), rows)
        if not is_selected.any():
            set_aside(connection, run, "no-neurons")
    if not is_selected.any():
        raise _no_neuron_selected(voting.vote_share, votes.max() / len(voting.sample))
    log.info(
        "%s of the residual neurons have over %g votes a document.",
        f"{is_selected.mean():.2%}",
        voting.vote_share,
    )
    return is_selected


def _count_votes(job: Job, voting: VotePlan) -> np.ndarray:
    plan = voting.plan

    def token_ids(part: Sample) -> list[list[int]]:
        documents = plan.tokens.encode(part.texts(plan.database, plan.corpus))
        return [each.ids[:count] for each, count in zip(documents, part.tokens, strict=True)]

    shards = [
        Shard(str(index), partial(token_ids, part), part.total_tokens)
        for index, part in enumerate(voting.sample.parts(TOKENS_PER_SHARD))
    ]
    stage = Stage(
        "Voting", shards, partial(_vote, plan.decoder, voting.opening, voting.votes_per_token)
    )
    with restoring_threads():
        job.run(stage)
    return np.sum([to_flat(tables["layers"]["votes"])[0] for tables in job.partials(stage)], axis=0)


def _vote(
    decoder: LocalCopy[Decoder],
    opening: list[int],
    votes_per_token: int,
    documents: list[list[int]],
) -> Tables:
    use_one_thread()
    votes = count_votes(decoder.get(), documents, opening, votes_per_token)
    return {"layers": pa.table({"votes": rows_to_lists(votes)})}


def _no_neuron_selected(vote_share: float, most: float) -> TopicscopeError:
    return TopicscopeError(
        f"A vote share of {vote_share:g} selects no neuron: none gets more than {most:.3g} votes "
        "a document. Lower --vote-share, or leave it out."
    )
