"""`find`: the MLP neurons that both fire on a subject and write it."""

import logging
from dataclasses import dataclass

import pyarrow as pa
import torch
from torch import Tensor

from topicscope.ingest.probes.probe import Probe
from topicscope.ingest.probes.requests import read_request
from topicscope.ingest.probes.settings import FindSettings
from topicscope.ingest.probes.subjects import Subject
from topicscope.warehouse.database import Database
from topicscope.warehouse.errors import TopicscopeError
from topicscope.warehouse.results import with_details

log = logging.getLogger("topicscope")

# Unrelated words reach about this score, and real subjects several times as much.
CLEAR_SCORE = 1.0
# Anything less is rounding.
MIN_SCORE = 1e-4


@dataclass(frozen=True)
class Ranking:
    """One value a neuron, best first."""

    layers: Tensor
    neurons: Tensor
    fires: Tensor
    writes: Tensor
    peaks: Tensor  # Its furthest activation on the subject, on the side that it fires on.
    peak_tokens: Tensor

    @property
    def scores(self) -> Tensor:
        return self.fires * self.writes


def find(probe: Probe, database: Database, settings: FindSettings) -> pa.Table:
    """layer, neuron, score, fires, writes, peak, peak_token, promotes and label, best first."""
    request = read_request(probe, database, settings, settings.words)
    with probe.in_use():
        subject = request.subject(probe)
        found = rank_neurons(probe, subject, settings.limit)
        promoted = probe.promoted(found.layers, found.neurons, found.fires.sign())
        notes = [subject.note, *probe.warnings]
    columns = {
        "layer": found.layers.numpy(),
        "neuron": found.neurons.numpy(),
        "score": found.scores.numpy(),
        "fires": found.fires.numpy(),
        "writes": found.writes.numpy(),
        "peak": found.peaks.numpy(),
        "peak_token": [probe.tokens.texts[token].strip(" ") for token in found.peak_tokens],
        "promotes": promoted,
        "label": probe.labels(database, found.layers, found.neurons),
    }
    return with_details(pa.table(columns), "find", notes, words=subject.words, noun=probe.noun)


def rank_neurons(probe: Probe, subject: Subject, limit: int) -> Ranking:
    """Up to `limit` neurons by fires x writes. Refuses a subject that no neuron answers to.

    Fires is in units of each neuron's size elsewhere. Unscaled, the few huge neurons of a gated
    MLP's last layer would lead for every subject.
    """
    tokens, activations = probe.activations(subject.passages)
    means = activations.mean(dim=0)
    # Only what lies between 0 and the mean counts, since removing a neuron takes no more away.
    excess = (means - subject.baseline.means).clamp(means.clamp(max=0), means.clamp(min=0))
    fires = excess / subject.baseline.sizes
    writes = probe.writes(subject.token_weights)
    layers, neurons = highest(fires * writes, limit, MIN_SCORE)
    if not len(layers):
        raise TopicscopeError(
            f"No neuron of {probe.checkpoint.name} both fires on this subject and writes it. "
            "Try other words, or more distinctive examples."
        )
    if (fires * writes).max() < CLEAR_SCORE:
        log.warning(
            "No neuron answers clearly to this subject: unrelated words score about as well. "
            "Try more specific words or examples."
        )
    fires, own = fires[layers, neurons], activations[:, layers, neurons]
    positions = (own * fires.sign()).argmax(dim=0)
    peaks = own.gather(0, positions[None])[0]
    in_model = torch.tensor(probe.layers)[layers]
    return Ranking(in_model, neurons, fires, writes[layers, neurons], peaks, tokens[positions])


def highest(scores: Tensor, limit: int, above: float) -> tuple[Tensor, Tensor]:
    """(layers, neurons) of the highest [layers, neurons] scores, as far as they exceed `above`."""
    values, places = scores.flatten().topk(min(limit, scores.numel()))
    places = places[values > above]
    return places // scores.shape[1], places % scores.shape[1]
