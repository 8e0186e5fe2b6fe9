"""Running explained neurons on the user's text."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from topicscope.api.probes import ProbeMethods
from topicscope.warehouse.tables.models import find_model, split_source

if TYPE_CHECKING:
    import pyarrow as pa


class ActivationMethods(ProbeMethods):
    def activations(
        self,
        model: str | os.PathLike[str],
        neurons: Any,
        texts: str | Sequence[str],
        *,
        run: str | None = None,
        device: str | None = None,
    ) -> "pa.Table":
        """Explained neurons' real and predicted activations: a row per token, neuron and polarity.

        `neurons` is "7.1201,9.840", a list of names or pairs, or a table with `layer` and `neuron`.
        Each text is read after the start token, which has no row. `activation` is the neuron's
        value, and `firing` how far that goes in the row's polarity, or 0. `predicted` is what all
        the patterns say of `firing`, and `label_predicted` what the label's say.
        """
        from topicscope.ingest.probes.activations import activations, explained_features

        with self._database.read() as connection:
            found = find_model(connection, os.fspath(model))
        base, folder = split_source(found.source) or (found.name, None)
        probe = self._probe(base, device)
        features = explained_features(found, folder, probe.checkpoint) if folder else None
        return activations(probe, self._database, found.name, neurons, texts, run, features)
