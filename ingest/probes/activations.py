"""Explained neurons on the user's own text: what they do, beside what their patterns predict."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from topicscope.ingest.models.checkpoints import Checkpoint
from topicscope.ingest.models.features import Features, open_features
from topicscope.ingest.models.forward_pass import ForwardPass
from topicscope.ingest.models.prompts import Prompt, read_prompt
from topicscope.ingest.probes.neuron_groups import read_neurons
from topicscope.ingest.probes.probe import Probe
from topicscope.solve.concepts import Concept, Dictionary, Text
from topicscope.solve.patterns import MAX_PATTERNS, NONE, Patterns, predict
from topicscope.warehouse.database import Database
from topicscope.warehouse.errors import TopicscopeError
from topicscope.warehouse.query.predictors import read_predictors
from topicscope.warehouse.results import with_details
from topicscope.warehouse.rows import Row
from topicscope.warehouse.tables.models import Model, same_model

BATCH_TOKENS = 2_048
MAX_ROWS = 100_000_000  # About 6 GB.


class Predictor:
    """What the stored rows say of some neurons. It needs no model."""

    def __init__(
        self, database: Database, model: str, neurons: Sequence[tuple[int, int]], run: str | None
    ) -> None:
        self.sides, concepts = read_predictors(database, model, neurons, run)
        self._dictionary = Dictionary([Concept(**row) for row in concepts])
        self._patterns = [_patterns(self.sides, prefix) for prefix in ("", "label_")]

    def __call__(self, text: Text) -> list[np.ndarray]:
        """[sides, tokens] by all the patterns, and by the label's."""
        holds = self._dictionary.holding(text).at(np.arange(len(text.token_ids))).tocsc()
        return [predict(patterns, holds) for patterns in self._patterns]


def activations(
    probe: Probe,
    database: Database,
    model: str,
    neurons: Any,
    texts: str | Sequence[str],
    run: str | None = None,
    features: Features | None = None,
) -> pa.Table:
    """`model` is the name in the warehouse of the probe's model, or of `features`."""
    places = list(dict.fromkeys(read_neurons(neurons)))
    texts = [texts] if isinstance(texts, str) else list(texts)
    if not texts or not all(isinstance(text, str) for text in texts):
        raise TopicscopeError("Give a text, or a list of texts.")
    predictor = Predictor(database, model, places, run)
    sides = predictor.sides
    prompts = [read_prompt(probe.checkpoint, text, chat=False) for text in texts]
    count = len(sides) * sum(len(prompt.ids) for prompt in prompts)
    if count > MAX_ROWS:
        raise TopicscopeError(
            f"That makes {count:,} rows, and the most is {MAX_ROWS:,}. Ask for fewer at a time."
        )
    keys = pa.Table.from_pylist(sides).select(["layer", "neuron", "polarity"])
    signs = np.array([[1 if side["polarity"] == "pos" else -1] for side in sides], np.float32)
    parts = []
    for numbers in _batches(prompts):
        own = [prompts[number] for number in numbers]
        text = Text.of([prompt.ids for prompt in own])
        with probe.in_use():
            real = _read(probe, own, sides, features)
        tokens = {
            "text_id": (numbers[0] + text.passage_numbers).astype(np.int32),
            "position": text.positions.astype(np.int32),
            "token_id": text.token_ids,
            "token": [piece for prompt in own for piece in prompt.pieces],
        }
        owners, rows = np.indices(real.shape).reshape(2, -1)
        values = [real, np.maximum(signs * real, 0), *predictor(text)]
        columns = [*pa.table(tokens).take(rows).columns, *keys.take(owners).columns]
        columns += [pa.array(each.ravel(), from_pandas=True) for each in values]
        names = ["activation", "firing", "predicted", "label_predicted"]
        parts.append(pa.table(columns, [*tokens, *keys.column_names, *names]))
    return with_details(pa.concat_tables(parts), "activations", [prompts[0].note])


def explained_features(model: Model, folder: str, checkpoint: Checkpoint) -> Features:
    """The autoencoder that the warehouse has as `model`. Refuses one that has changed since."""
    features = open_features(folder, checkpoint)
    if not same_model([model], features.as_model(checkpoint.model)):
        raise TopicscopeError(
            f"The weights at {model.source} differ from those explained as {model.name}."
        )
    return features


def _patterns(sides: list[Row], prefix: str) -> Patterns:
    """A baseline that is not known makes the prediction NaN."""
    concepts = np.full((len(sides), MAX_PATTERNS), NONE)
    weights = np.zeros(concepts.shape, np.float32)
    for row, side in enumerate(sides):
        count = len(side["concepts"])
        concepts[row, :count], weights[row, :count] = side["concepts"], side[f"{prefix}weights"]
    baselines = np.array([side[f"{prefix}baseline"] for side in sides], np.float32)
    return Patterns(concepts, weights, baselines)


def _batches(prompts: Sequence[Prompt]) -> Iterator[list[int]]:
    """The numbers of consecutive texts that have one opening."""
    ends = np.cumsum([len(prompt.ids) for prompt in prompts])
    for _, numbers in itertools.groupby(
        range(len(prompts)), lambda number: (ends[number] // BATCH_TOKENS, prompts[number].opening)
    ):
        yield list(numbers)


@torch.no_grad()
def _read(
    probe: Probe, prompts: Sequence[Prompt], sides: list[Row], features: Features | None
) -> np.ndarray:
    """[sides, tokens]. No block runs past the last that is asked for."""
    layers, neurons = (np.array([side[name] for side in sides]) for name in ("layer", "neuron"))
    forward = ForwardPass(probe.decoder, [prompt.ids for prompt in prompts], prompts[0].opening)
    found = np.empty((len(sides), sum(len(prompt.ids) for prompt in prompts)), np.float32)
    for layer in range(layers.max() + 1):
        own = neurons[layers == layer].tolist()
        values = forward.run_block(layer, slice(0) if features else own)
        if features and own:
            values = features.encode(forward.at_hook(features.hook))[:, own]
        found[layers == layer] = values.T.cpu().numpy()
    return found
