"""Questions to the model itself. It is loaded on first use, and answers are kept."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import streamlit as st

from topicscope.dashboards.components.reading import Result, database, release, warehouse_version
from topicscope.dashboards.components.runs import Run
from topicscope.dashboards.components.text import notice

if TYPE_CHECKING:
    from topicscope.ingest.probes.probe import Probe

log = logging.getLogger("topicscope")

WAITING = "Running the model. The first question loads it."


@dataclass(frozen=True)
class Answer(Result):
    """Rows that came from the model, and what the result says beyond them."""

    details: dict[str, Any]


def ask(run: Run, question: str, **settings: Any) -> Answer:
    """Ask the run's model. Whatever a terminal would be warned of is shown as a notice."""
    from topicscope.warehouse.results import details

    release()
    with st.spinner(WAITING):  # The cache's own spinner would lie over a progress bar.
        key = warehouse_version(), run.model, run.weights_hash
        rows, warnings = _answer(*key, question, settings)
    for warning in warnings:
        notice(warning, "warning")
    return Answer(question, rows, "", {"run": run.run, **settings}, details(rows))


@st.cache_data(max_entries=100, show_spinner=False)
def _answer(
    version: object, model: str, weights_hash: str, question: str, given: dict[str, Any]
) -> tuple[pa.Table, list[str]]:
    from topicscope.ingest.probes import (
        ablate,
        find,
        settings,
        steer,
        trace,
        typed_text,
        writes,
    )

    probe, source = _load(model, weights_hash), database()
    questions: dict[str, Callable[[], pa.Table]] = {
        "find": lambda: find.find(probe, source, settings.FindSettings(model, **given)),
        "ablate": lambda: ablate.ablate(
            probe, source, settings.AblateSettings(model, **given), _progress
        ),
        "steer": lambda: steer.steer(
            probe, source, settings.SteerSettings(model, **given), _progress
        ),
        "contributions": lambda: trace.trace(probe, source, settings.TraceSettings(model, **given)),
        "writes": lambda: writes.strongest_writes(probe, settings.TraceSettings(model, **given))[0],
        "activations": lambda: typed_text.neuron_activations(probe, **given),
        "likely_tokens": lambda: typed_text.likely_tokens(probe, **given),
    }
    with _warnings() as warnings:
        return questions[question](), warnings


@st.cache_resource(max_entries=1, show_spinner=False)
def _load(model: str, weights_hash: str) -> "Probe":
    from topicscope.ingest.probes.probe import open_probe

    return open_probe(database(), model)


@contextmanager
def _progress(label: str, total: float) -> Iterator[Callable[[float], None]]:
    """A bar. Streamlit ends a page that its reader has left at the bar's next step."""
    bar, done = st.progress(0.0, label), 0.0

    def advance(amount: float) -> None:
        nonlocal done
        done += amount
        bar.progress(min(done / total, 1.0), label)

    yield advance
    bar.empty()


class _Warnings(logging.Handler):
    """Keeps the warnings of one thread, and so of one reader."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []
        self._thread = threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            self.messages.append(record.getMessage())


@contextmanager
def _warnings() -> Iterator[list[str]]:
    handler = _Warnings()
    log.addHandler(handler)
    try:
        yield handler.messages
    finally:
        log.removeHandler(handler)
