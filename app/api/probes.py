"""The methods that run a model on the user's text, and store nothing."""

import os
from typing import TYPE_CHECKING

from topicscope.api.base import Methods, takes
from topicscope.ingest.probes.settings import (
    AblateSettings,
    FindSettings,
    SteerSettings,
    TraceSettings,
)

if TYPE_CHECKING:
    import pyarrow as pa

    from topicscope.ingest.probes.probe import Probe


class ProbeMethods(Methods):
    # The last model asked about: the arguments that led to it, and the loaded copy.
    _probed: "tuple[object, Probe] | None" = None

    def word_weights(
        self,
        model: str | os.PathLike[str],
        text: str,
        *,
        layer: int | None = None,
        corpus: str | None = None,
        lda: str | None = None,
        nmf: str | None = None,
        device: str | None = None,
    ) -> "pa.Table":
        """The attention that each word of a text receives, beside its LDA and NMF weight.

        `lda` and `nmf` name topic sets, and default to the latest, of `corpus` if it is given.
        """
        from topicscope.ingest.attention.received_attention import load_model, received_attention
        from topicscope.warehouse.tables.attention import add_topic_weights, choose_topic_set

        topic_sets = {
            method: choose_topic_set(self._database, method, name, corpus)
            for method, name in (("lda", lda), ("nmf", nmf))
        }
        words = received_attention(load_model(os.fspath(model), device), text, layer)
        return add_topic_weights(self._database, words, topic_sets)

    @takes(FindSettings)
    def find(self, settings: FindSettings) -> "pa.Table":
        """The MLP neurons that both fire on a subject and write it, best first.

        `words` is a list of words and phrases, or one string of words. `examples` is a path or a
        list of texts. The details hold the subject's `words`. Like `ablate`, `steer` and `trace`,
        it needs nothing mined, stores nothing and keeps the model loaded for the next call.
        """
        from topicscope.ingest.probes.find import find

        return find(self._probe(settings.model, settings.device), self._database, settings)

    @takes(AblateSettings)
    def ablate(self, settings: AblateSettings) -> "pa.Table":
        """The change in loss without some neurons, on a subject and elsewhere, beside chance.

        `neurons` takes what `ablated` does. The details hold the `neurons` that were removed.
        """
        from topicscope.ingest.probes.ablate import ablate

        return ablate(self._probe(settings.model, settings.device), self._database, settings)

    @takes(SteerSettings)
    def steer(self, settings: SteerSettings) -> "pa.Table":
        """Plain and steered continuations of a prompt, from one seed.

        The details hold the `doses`, which `steered` applies to a model of your own.
        """
        from topicscope.ingest.probes.steer import steer

        return steer(self._probe(settings.model, settings.device), self._database, settings)

    @takes(TraceSettings)
    def trace(self, settings: TraceSettings) -> "pa.Table":
        """The MLP neurons that make a text's next token likely, or that write most at each token.

        `by="write"` gives the latter, with each neuron's best topic if the model has any.
        """
        from topicscope.ingest.probes.attribution import attribute
        from topicscope.ingest.probes.writes import trace_writes

        trace = trace_writes if settings.is_by_write else attribute
        return trace(self._probe(settings.model, settings.device), self._database, settings)

    def _probe(self, model: str | os.PathLike[str], device: str | None) -> "Probe":
        from topicscope.ingest.models.stored_models import open_any_decoder, stored_models
        from topicscope.ingest.probes.probe import Probe

        # Mining other weights can change what a name means.
        key = (os.fspath(model), device, stored_models(self._database))
        if self._probed is None or self._probed[0] != key or self._probed[1].is_stale:
            self._probed = key, Probe(open_any_decoder(self._database, model), device)
        return self._probed[1]
