"""The methods that run a model on the user's text, and store nothing."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from topicscope.api.base import Methods, takes
from topicscope.ingest.probes.settings import (
    AblateSettings,
    FindSettings,
    SteerSettings,
    TraceSettings,
)
from topicscope.warehouse.errors import TopicscopeError
from topicscope.warehouse.results import details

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

        return find(self._probe_for(settings), self._database, settings)

    @takes(AblateSettings)
    def ablate(self, settings: AblateSettings) -> "pa.Table":
        """The change in loss without some neurons, on a subject and elsewhere, beside chance.

        `neurons` takes what `ablated` does, and `pairs` is a path, a table or a list of dicts. The
        details hold the `neurons` that were removed, and the `verdict`.
        """
        from topicscope.ingest.probes.ablate import ablate

        return ablate(self._probe_for(settings), self._database, settings)

    @takes(SteerSettings)
    def steer(self, settings: SteerSettings) -> "pa.Table":
        """Plain and steered continuations of a prompt, from one seed.

        The details hold the `verdict`, and the `doses`, which `steered` applies to your own model.
        """
        from topicscope.ingest.probes.steer import steer

        return steer(self._probe_for(settings), self._database, settings)

    @takes(TraceSettings)
    def trace(self, settings: TraceSettings) -> "pa.Table":
        """The MLP neurons or attention heads that make a word come next, each really patched.

        `pairs` is a path, a table or a list of dicts. The details hold the `verdict`, its `figures`
        and the `circuit`. `by="write"` gives instead the neurons that write most at each token,
        with each one's best topic if the model has any.
        """
        from topicscope.ingest.probes.trace import trace
        from topicscope.ingest.probes.writes import trace_writes

        if settings.is_by_write:
            return trace_writes(self._probe_for(settings), self._database, settings)
        out = None if settings.out is None else Path(settings.out).expanduser()
        if out and (out.is_dir() or not out.absolute().parent.is_dir()):
            raise TopicscopeError(f"Cannot write {out}: name a file in a folder that exists.")
        rows = trace(self._probe_for(settings), self._database, settings)
        if out:
            _write_circuit(rows, out)
        return rows

    def _probe_for(self, settings: Any) -> "Probe":
        from topicscope.ingest.probes.feature_probe import FeatureProbe

        probe = self._probe(settings.model, settings.device)
        return probe if settings.directions is None else FeatureProbe(probe, settings.directions)

    def _probe(self, model: str | os.PathLike[str], device: str | None) -> "Probe":
        from topicscope.ingest.models.stored_models import open_any_decoder, stored_models
        from topicscope.ingest.probes.probe import Probe

        # Mining other weights can change what a name means.
        key = (os.fspath(model), device, stored_models(self._database))
        if self._probed is None or self._probed[0] != key or self._probed[1].is_stale:
            self._probed = key, Probe(open_any_decoder(self._database, model), device)
        return self._probed[1]


def _write_circuit(rows: "pa.Table", path: Path) -> None:
    from topicscope.dashboards.components.circuit import Drawing
    from topicscope.ingest.probes.neuronpedia import graph_json

    circuit, verdict = (details(rows)[name] for name in ("circuit", "verdict"))
    text = Drawing(circuit).svg() if path.suffix.lower() == ".svg" else graph_json(circuit, verdict)
    try:
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise TopicscopeError(f"Cannot write {path}: {error.strerror}.") from error
