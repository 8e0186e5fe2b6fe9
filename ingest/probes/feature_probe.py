"""A probe whose one layer of neurons is the features of a sparse autoencoder."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import cached_property, partial
from typing import Any

import pyarrow as pa
import torch
from torch import Tensor
from torch.nn import functional

from topicscope.ingest.models.decoder import Decoder
from topicscope.ingest.models.directions import BLOCK_INPUT, MLP_OUTPUT, MLP_WRITE
from topicscope.ingest.models.edits import Edit, blocks_of, editing
from topicscope.ingest.models.features import open_features, report_fit
from topicscope.ingest.models.forward_pass import ForwardPass
from topicscope.ingest.models.stored_models import open_any_decoder, stored_models
from topicscope.ingest.models.tokens import Passages
from topicscope.ingest.probes.activations import explained_features
from topicscope.ingest.probes.probe import Baseline, Probe
from topicscope.warehouse.database import Database
from topicscope.warehouse.query.subjects import neuron_labels
from topicscope.warehouse.tables.models import find_model, same_model, split_source


class FeatureProbe(Probe):
    """It shares the loaded model of another probe, and takes turns with it."""

    noun = "feature"

    def __init__(self, probe: Probe, source: Any) -> None:
        vars(self).update(vars(probe), _kept={})
        vars(self).pop("neurons", None)
        self._probe = probe
        self.features = open_features(source, probe.checkpoint)
        self.layers, self.size = [self.features.hook.layer], len(self.features)

    def editing(self, edit: Edit | None) -> AbstractContextManager[None]:
        """The model gets what the change decodes to, and keeps all that the features miss.

        Autoencoders are not trained on a passage's first position, so that is left alone.
        """
        self.once(_report_fit)
        (layer, site), decoder = self.features.hook, self.decoder
        module, scale = blocks_of(decoder.model)[layer], 1.0
        if site in (MLP_OUTPUT, MLP_WRITE):
            module, write = decoder.mlp_outputs[layer], decoder.writes[layer]
            if site == MLP_WRITE:
                module, scale = write.mlp_norm.module or module, write.scale

        def through_features(edit: Edit, layer: int, hidden: Tensor) -> Tensor:
            x = scale * hidden.flatten(0, 1)
            values = self.features.encode(x).unflatten(0, hidden.shape[:2])
            change = (edit(layer, values) - values).flatten(0, 1)
            added = self.features.decode_change(x, change).view_as(hidden) / scale
            first = int(hidden.shape[1] > 1)  # A lone position continues a text that is cached.
            return hidden + functional.pad(added[:, first:], (0, 0, first, 0)).to(hidden)

        hooked = partial(through_features, edit) if edit else None
        return editing(decoder.model, hooked, {layer: module}, after=site != BLOCK_INPUT)

    @cached_property
    def decoder(self) -> Decoder:
        return self._probe.decoder

    def _read(self, forward: ForwardPass) -> Iterator[Tensor]:
        self.once(_report_fit)
        yield self.features.encode(self.at_hook(forward))

    def at_hook(self, forward: ForwardPass) -> Tensor:
        for layer in range(self.features.hook.layer + 1):
            forward.run_block(layer, slice(0))
        return forward.at_hook(self.features.hook)

    def directions(self, layer: int, neurons: Any = slice(None)) -> Tensor:
        return torch.tensor(self.features.directions.matrix[neurons], device=self.device)

    def baseline(self, passages: Passages) -> Baseline:
        """Most features are silent on any one text, so the median size is no floor. The mean is."""
        activations = self.activations(passages)[1]
        squares = activations.square().mean(dim=0)
        return Baseline(activations.mean(dim=0), squares.sqrt() + squares.mean().sqrt() + 1e-6)

    def labels(self, database: Database, layers: Tensor, neurons: Tensor) -> pa.Array:
        models = stored_models(database)
        stored = models and same_model(models, self.features.as_model(self.checkpoint.model))
        places = [(self.features.hook.layer, neuron) for neuron in neurons.tolist()]
        found = neuron_labels(database, stored.name, places) if stored else [None] * len(places)
        return pa.array(found, pa.string())


def _report_fit(probe: Any) -> None:
    read = probe.at_hook(ForwardPass(probe.decoder, probe.ordinary_passages))
    report_fit(probe.features.fit(read))


def open_explained_features(database: Database, model: str) -> FeatureProbe:
    """For features that the warehouse has as a model. Refuses weights that have changed since."""
    with database.read() as connection:
        found = find_model(connection, model)
    base, folder = split_source(found.source) or (found.source, "")
    probe = Probe(open_any_decoder(database, base))
    explained_features(found, folder, probe.checkpoint)
    return FeatureProbe(probe, folder)
