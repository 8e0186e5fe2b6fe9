"""Questions to the model itself. It is loaded on first use, and answers are kept."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from uuid import uuid4

import pyarrow as pa
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from topicscope.dashboards.components.reading import Result, database, release, warehouse_version
from topicscope.dashboards.components.runs import Run
from topicscope.dashboards.components.text import notice
from topicscope.warehouse.errors import TopicscopeError, first_line
from topicscope.warehouse.locks import BusyError
from topicscope.warehouse.results import details

if TYPE_CHECKING:
    from topicscope.ingest.probes.probe import Probe, Progress

log = logging.getLogger("topicscope")

T = TypeVar("T")

QUEUED = "Queued: an earlier question, from this tab or another, is still running."
STOPPED = "Stopped before there was an answer."

# The model answers one question at a time.
_turn = threading.Lock()


@dataclass(frozen=True)
class Answer(Result):
    """Rows that came from the model, and what the result says beyond them."""

    details: dict[str, Any]


def ask(run: Run, question: str, /, **settings: Any) -> Answer:
    """Ask the run's decoder."""

    def answer(probe: "Probe", progress: "Progress") -> pa.Table:
        return _answer(probe, run.model, question, settings, progress)

    rows = ask_model(run, _load, answer, question, settings)
    return Answer(question, rows, "", {"run": run.run, **settings}, details(rows))


def ask_model(
    run: Run,
    load: Callable[[Run], T],
    answer: Callable[[T, "Progress"], pa.Table],
    *question: object,
) -> pa.Table:
    """The answer of the model that `load` gives. A terminal's warnings are shown as notices."""
    release()
    kept = _kept(warehouse_version(), run.model, run.weights_hash, question)
    if not kept:
        with running() as status, _in_turn(status), _warnings() as warnings:
            status.progress(0.0, "Loading the model")
            model = _loaded(run, load)
            status.progress(0.0, "Running the model")
            kept[:] = answer(model, _progress(status)), warnings
    rows, warnings = kept
    for warning in warnings:
        notice(warning, "warning")
    return rows


@st.cache_resource(max_entries=100, show_spinner=False)
def _kept(*question: object) -> list[Any]:
    """A place for a question's answer. A cached function could not draw its progress outside."""
    return []


@contextmanager
def running() -> Iterator[DeltaGenerator]:
    """A line for the state of slow work.

    After Streamlit's Stop, a page can draw nothing more. So the line that says that it stopped is
    drawn now, and the style sheet shows it in place of this one once the page has ended.
    """
    frame, key = st.empty(), uuid4().hex
    with frame.container():
        status = st.container(key=f"running-{key}").empty()
        with st.container(key=f"stopped-{key}"):
            notice(STOPPED)
            st.button("Run again", key=f"again-{key}")
    try:
        yield status
    finally:
        frame.empty()


@contextmanager
def _in_turn(status: DeltaGenerator) -> Iterator[None]:
    while not _turn.acquire(timeout=0.3):
        status.progress(0.0, QUEUED)  # Each drawing lets Streamlit end a page that was left.
    try:
        yield
    finally:
        _turn.release()


def _loaded(run: Run, load: Callable[[Run], T]) -> T:
    try:
        return load(run)
    except BusyError:
        raise
    except (TopicscopeError, OSError) as error:
        folder = Path(run.autoencoder[1] if run.autoencoder else run.source)
        is_gone = folder.is_absolute() and not folder.exists()
        cause = f"Its folder {folder} is gone." if is_gone else first_line(error)
        raise TopicscopeError(
            f"{run.model} cannot be loaded, so only what is stored can be shown. {cause}"
        ) from error


@st.cache_resource(max_entries=1, show_spinner=False, hash_funcs={Run: Run.identify_model})
def _load(run: Run) -> "Probe":
    from topicscope.ingest.probes.probe import open_probe

    if run.autoencoder:
        from topicscope.ingest.probes.feature_probe import open_explained_features

        probe: Probe = open_explained_features(database(), run.model)
    else:
        probe = open_probe(database(), run.model)
    with probe.in_use():
        _ = probe.decoder
    return probe


def _answer(
    probe: "Probe", model: str, question: str, given: dict[str, Any], progress: "Progress"
) -> pa.Table:
    from topicscope.ingest.probes import (
        ablate,
        activations,
        find,
        settings,
        steer,
        trace,
        typed_text,
        writes,
    )

    source = database()
    questions: dict[str, Callable[[], pa.Table]] = {
        "find": lambda: find.find(probe, source, settings.FindSettings(model, **given)),
        "ablate": lambda: ablate.ablate(
            probe, source, settings.AblateSettings(model, **given), progress
        ),
        "steer": lambda: steer.steer(
            probe, source, settings.SteerSettings(model, **given), progress
        ),
        "contributions": lambda: trace.trace(probe, source, settings.TraceSettings(model, **given)),
        "writes": lambda: writes.strongest_writes(probe, settings.TraceSettings(model, **given))[0],
        "activations": lambda: activations.activations(
            probe, source, model, **given, features=getattr(probe, "features", None)
        ),
        "likely_tokens": lambda: typed_text.likely_tokens(probe, **given),
    }
    return questions[question]()


def _progress(status: DeltaGenerator) -> "Progress":
    """A bar. Streamlit ends a page that was stopped or left at the bar's next step."""

    @contextmanager
    def progress(label: str, total: float) -> Iterator[Callable[[float], None]]:
        done = 0.0

        def advance(amount: float) -> None:
            nonlocal done
            done += amount
            status.progress(min(done / (total or 1), 1.0), label)

        advance(0)
        yield advance

    return progress


@contextmanager
def _warnings() -> Iterator[list[str]]:
    """Those that this thread logs, and so those of one reader."""
    messages: list[str] = []
    thread = threading.get_ident()

    def keep(record: logging.LogRecord) -> bool:
        if record.thread == thread and record.levelno >= logging.WARNING:
            messages.append(record.getMessage())
        return True

    log.addFilter(keep)
    try:
        yield messages
    finally:
        log.removeFilter(keep)
