"""`trace --by write`: the MLP neurons that write most at each token, with their topics."""

import logging

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from topicscope.ingest.models.forward_pass import ForwardPass
from topicscope.ingest.models.prompts import read_prompt
from topicscope.ingest.models.stored_models import open_mined_model, stored_model, stored_models
from topicscope.ingest.probes.probe import Probe
from topicscope.ingest.probes.settings import TraceSettings
from topicscope.warehouse.database import Database
from topicscope.warehouse.query.run_choice import MINING_KINDS
from topicscope.warehouse.results import with_details
from topicscope.warehouse.tables.runs import Run, list_runs
from topicscope.warehouse.tables.verification import mlp_run, name_topics

log = logging.getLogger("topicscope")

REMEDY = "Trace it in shorter pieces."


def trace_writes(probe: Probe, database: Database, settings: TraceSettings) -> pa.Table:
    """The rows of `strongest_writes`, with each neuron's best topic where the model has any."""
    run = _topics_run(probe, database, settings.run)
    rows, notes = strongest_writes(probe, settings)
    if run:
        log.info("Topics are from run %s.", run.name)
        with database.read() as connection:
            rows = name_topics(connection, run, rows)
    return with_details(rows, "writes", notes)


@torch.no_grad()
def strongest_writes(probe: Probe, settings: TraceSettings) -> tuple[pa.Table, list[str]]:
    """(position, token, rank, layer, neuron, activation and write_norm: `top` rows a token, notes).

    write_norm is the length of the vector that the neuron adds to the residual stream. With
    `against`, neurons rank by how far that exceeds their most of that sign on that text.
    """
    chosen, top = probe.chosen_layers(settings.layers), settings.top
    prompt = read_prompt(probe.checkpoint, settings.text or "", settings.chat, REMEDY)
    passages = [prompt.ids]
    if settings.against is not None:
        passages.append(read_prompt(probe.checkpoint, settings.against, prompt.is_chat, REMEDY).ids)
    found = []
    with probe.in_use():
        forward = ForwardPass(probe.decoder, passages, prompt.opening)
        for layer in range(chosen[-1] + 1):
            activations = forward.run_block(layer)
            if layer in chosen:
                written = probe.once(_lengths)[layer] / forward.write_divisors()[: len(prompt.ids)]
                found.append(_strongest(layer, activations, written, top))
        notes = [prompt.note, *probe.warnings]
    scores, *candidates = (torch.cat(parts, dim=1) for parts in zip(*found, strict=True))
    order = scores.argsort(dim=1, descending=True, stable=True)[:, :top]
    positions, ranks = np.indices(order.shape).reshape(2, -1)
    columns = [part.gather(1, order).flatten().numpy() for part in candidates]
    names = ["position", "token", "rank", "layer", "neuron", "activation", "write_norm"]
    rows = pa.table(
        [positions, pa.array(prompt.tokens).take(positions), ranks + 1, *columns], names
    )
    return rows, notes


def _topics_run(probe: Probe, database: Database, name: str | None) -> Run | None:
    """The named mining run of this model, or the preferred one if it has any."""
    model = stored_model(database, probe.checkpoint)
    if model is None:
        source = probe.checkpoint.source
        if name is None and source not in (each.source for each in stored_models(database)):
            return None
        # This says whether the weights were never mined, or have changed since.
        _, model = open_mined_model(database, source)
    with database.read() as connection:
        is_mined = any(
            run.kind in MINING_KINDS and run.model_id == model.model_id
            for run in list_runs(connection)
        )
        return mlp_run(connection, name, model) if is_mined or name else None


def _strongest(layer: int, activations: Tensor, lengths: Tensor, top: int) -> tuple[Tensor, ...]:
    """(score, layer, neuron, activation, write_norm), from [tokens, neurons] lengths of writes.

    Further rows of `activations` are the other text's.
    """
    activations, lengths, tokens = activations.cpu(), lengths.cpu(), len(lengths)
    own, other = activations[:tokens], torch.cat([activations[tokens:], 0 * activations[:1]])
    excess = torch.where(own < 0, other.amin(dim=0) - own, own - other.amax(dim=0))
    scores, neurons = (excess * lengths).topk(min(top, lengths.shape[1]))
    written = own.abs() * lengths
    layers = torch.full_like(neurons, layer)
    return scores, layers, neurons, own.gather(1, neurons), written.gather(1, neurons)


def _lengths(probe: Probe) -> list[Tensor]:
    return [probe.directions(layer).norm(dim=1) for layer in probe.layers]
