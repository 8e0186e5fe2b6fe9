"""Which runs an export takes, how much of each corpus they need, and a statement of that."""

import logging
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from topicscope.warehouse.errors import TopicscopeError
from topicscope.warehouse.maintenance.contents import TABLES, Reveals
from topicscope.warehouse.maintenance.selection import Selection, among
from topicscope.warehouse.names import STARTER
from topicscope.warehouse.tables.corpora import find_corpus, list_corpora
from topicscope.warehouse.tables.models import find_model
from topicscope.warehouse.tables.runs import Run, find_run, list_runs

log = logging.getLogger("topicscope")

MAX_PAIRS_KEPT_WHOLE = 2_000_000
SORTING_RUNS = """
    stored.runs semi join (from stored.topic_sets where has_document_weights) using (run_id)
"""


@dataclass(frozen=True)
class Filters:
    """A run must pass each filter that is given."""

    runs: Sequence[str] = ()
    corpora: Sequence[str] = ()
    models: Sequence[str] = ()
    documents: bool = True


@dataclass(frozen=True)
class Disclosure:
    """The runs and corpora that may reveal each thing."""

    allowed: dict[Reveals, Selection]
    too_large: set[int]  # Corpora that keep their words, but only the counts among topics' words.


def decide(
    connection: DuckDBPyConnection, filters: Filters, *, all_words: bool, all_pairs: bool
) -> Disclosure:
    """`all_words` asks for the vocabulary behind the runs, and `all_pairs` for the largest too."""
    ready = [corpus for corpus in list_corpora(connection) if corpus.is_ready]
    starter = {corpus.corpus_id for corpus in ready if corpus.name == STARTER}  # It is public.
    named = {find_corpus(connection, name).corpus_id for name in filters.corpora}
    sources = _sources(connection)
    chosen = _choose_runs(connection, filters, named, starter, sources)
    # Themes need the topics of the runs whose neurons they place, but no text.
    placed = [source for run in chosen for source in sources[run.run_id]]
    runs = list({run.run_id: run for run in chosen + placed}.values())
    readers = [run for run in chosen if not sources[run.run_id]]
    if unfinished := [run.name for run in runs if not run.is_complete]:
        log.warning("These runs are unfinished, and are marked so: %s.", ", ".join(unfinished))

    # A corpus leaves for its own sake only if the export is not narrowed to runs or models.
    whole = set() if filters.runs or filters.models else named or {c.corpus_id for c in ready}
    sorted_by_sets = _corpora_in(connection, SORTING_RUNS, readers)
    # Every set is scored against every corpus, and that is no reason to hand one out.
    scored = starter & _corpora_in(connection, "stored.topic_scores", runs)
    counted = whole | scored | {run.corpus_id for run in runs}
    spelled = counted & starter
    if filters.documents:
        spelled |= whole | sorted_by_sets | {run.corpus_id for run in readers if all_words}
    too_large = set() if all_pairs else _too_large(connection, spelled)
    with_documents = (whole - too_large) | sorted_by_sets if filters.documents else set()
    quoting = readers if filters.documents else []
    everything = counted.union(*(run.corpus_ids for run in runs))

    def selection(own: list[Run], corpus_ids: Collection[int]) -> Selection:
        model_ids = {run.model_id for run in runs if run.model_id}
        return Selection({run.run_id for run in own}, corpus_ids, model_ids)

    def of_corpora(corpus_ids: Collection[int]) -> Selection:
        return selection([run for run in runs if run.corpus_id in corpus_ids], corpus_ids)

    allowed = {
        Reveals.RESULTS: of_corpora(everything),
        Reveals.COUNTS: of_corpora(counted),
        Reveals.VOCABULARY: of_corpora(spelled),
        Reveals.FRAGMENTS: selection([*quoting, *(r for r in runs if not _text_of(r))], ()),
        Reveals.PASSAGES: selection(quoting, ()),
        Reveals.DOCUMENTS: of_corpora(with_documents),
    }
    return Disclosure(allowed, too_large)


def text_held(connection: DuckDBPyConnection, disclosure: Disclosure) -> dict[str, list[str]]:
    """What the export holds of each corpus but the starter. The connection shows the export."""
    quotes = [
        f"select distinct run_id from stored.{table}"
        for table, contents in TABLES.items()
        if contents.reveals in (Reveals.FRAGMENTS, Reveals.PASSAGES)
    ]
    quoting = {run_id for (run_id,) in connection.execute(" union ".join(quotes)).fetchall()}
    quoted = {_text_of(run) for run in list_runs(connection) if run.run_id in quoting}
    columns = "select distinct corpus_id, name from stored.document_columns order by all"
    kept = connection.execute(columns).fetchall()
    held: dict[str, list[str]] = defaultdict(list)
    for corpus in list_corpora(connection):
        if corpus.name == STARTER:
            continue
        if corpus.has_documents:
            held[corpus.name].append("every document")
            held[corpus.name] += [f"column {name}" for own, name in kept if own == corpus.corpus_id]
            continue
        if corpus.corpus_id in quoted:
            held[corpus.name].append("passages that contexts, patterns and labels quote")
        if corpus.corpus_id in disclosure.allowed[Reveals.VOCABULARY].corpus_ids:
            held[corpus.name].append("every word, with counts")
        elif corpus.corpus_id in disclosure.allowed[Reveals.COUNTS].corpus_ids:
            held[corpus.name].append("only the words of exported topics, with counts")
    return dict(held)


def _text_of(run: Run) -> int | None:
    """The corpus that a run's passages come from, or None if the model wrote them."""
    return run.text_corpus_id if run.kind == "explain" else run.corpus_id


def _sources(connection: DuckDBPyConnection) -> defaultdict[int, list[Run]]:
    """For each run of themes, the runs whose neurons it places."""
    runs = {run.run_id: run for run in list_runs(connection)}
    query = "select distinct run_id, source_run_id from stored.theme_coverage order by all"
    sources = defaultdict(list)
    for own, source in connection.execute(query).fetchall():
        sources[own].append(runs[source])
    return sources


def _choose_runs(
    connection: DuckDBPyConnection,
    filters: Filters,
    named: set[int],
    starter: set[int],
    sources: defaultdict[int, list[Run]],
) -> list[Run]:
    model_ids = {find_model(connection, name).model_id for name in filters.models}
    chosen = []
    for run in [find_run(connection, name) for name in filters.runs] or list_runs(connection):
        used = run.corpus_ids.union(*(source.corpus_ids for source in sources[run.run_id]))
        own = used - starter or used
        if model_ids and run.model_id not in model_ids:
            continue
        if not named or own <= named:
            chosen.append(run)
        elif own & named:
            log.warning(
                "Left out run %s, which holds words of another corpus too. Ask for it with --run, "
                "in place of --corpus.",
                run.name,
            )
    if not chosen and (filters.runs or filters.models):
        raise TopicscopeError("No run passes all of the filters. `topicscope status` lists runs.")
    return chosen


def _corpora_in(connection: DuckDBPyConnection, rows: str, runs: list[Run]) -> set[int]:
    own = among("run_id", [run.run_id for run in runs])
    query = f"select distinct corpus_id from {rows} where {own}"
    return {corpus_id for (corpus_id,) in connection.execute(query).fetchall()}


def _too_large(connection: DuckDBPyConnection, corpus_ids: set[int]) -> set[int]:
    rows = connection.execute(
        f"""
        select corpus_id from stored.pair_counts
        where {among("corpus_id", corpus_ids)}
        group by corpus_id
        having count(*) > ?
        """,
        [MAX_PAIRS_KEPT_WHOLE],
    ).fetchall()
    if rows:
        log.info("Large corpora keep only the counts among the topics' words. --full keeps all.")
    return {corpus_id for (corpus_id,) in rows}
