"""`themes` and `compare`. Both place runs of `explain` in one set of themes."""

import logging
import os
from collections.abc import Sequence

import pyarrow as pa

from topicscope.ingest.corpora.scoring import prepare_scoring
from topicscope.ingest.engine.executors import Executor
from topicscope.ingest.engine.lifecycle import open_run
from topicscope.ingest.themes.counterparts import find_counterparts
from topicscope.ingest.themes.differences import theme_differences
from topicscope.ingest.themes.settings import CompareSettings, MapSettings, ThemeSettings
from topicscope.ingest.themes.sources import caveats_of, choose_sources, not_explained
from topicscope.ingest.themes.theme_map import NoThemeError, ThemeMap
from topicscope.warehouse.database import Database
from topicscope.warehouse.identity import fingerprint
from topicscope.warehouse.maintenance.removal import remove_by_products
from topicscope.warehouse.tables.corpora import list_corpora
from topicscope.warehouse.tables.runs import RunIdentity, list_runs
from topicscope.warehouse.tables.themes import Source, store_themes, supported_topics
from topicscope.warehouse.tables.topic_sets import check_set_names

log = logging.getLogger("topicscope")


def themes(database: Database, settings: ThemeSettings, executor: Executor) -> pa.Table:
    """Returns the set's rows of `themes`."""
    asked = [(os.fspath(settings.model), settings.run)]
    name = _make_themes("themes", database, _sources(database, asked), settings, executor)
    return database.table("from themes where topic_set = ? order by theme_id", [name])


def themes_after_explain(database: Database, model: str, run: str, executor: Executor) -> None:
    """Give a run of `explain` its themes, in place of those that it had before it was extended."""
    with database.read() as connection:
        [source] = choose_sources(connection, [(model, run)])
        known = [each.parameters for each in list_runs(connection) if each.is_complete]
    if any(each.get("sources") == [_content(source)] for each in known):
        return
    remove_by_products(database, source.run)
    try:
        name = _make_themes(
            "themes", database, [source], MapSettings(), executor, is_by_product=True
        )
        log.info("Its themes are the set %s.", name)
    except NoThemeError as error:
        log.info("%s", error)


def compare(database: Database, settings: CompareSettings, executor: Executor) -> pa.Table:
    """Returns the set's rows of `theme_differences`, the surest first."""
    asked = [
        (os.fspath(settings.model_a), settings.run_a),
        (os.fspath(settings.model_b), settings.run_b),
    ]
    name = _make_themes("compare", database, _sources(database, asked), settings, executor)
    query = "from theme_differences where topic_set = ? order by p_value, theme_id, side, depth"
    return database.table(query, [name])


def _sources(database: Database, asked: Sequence[tuple[str, str | None]]) -> list[Source]:
    if not database.exists():
        raise not_explained(asked[0][0])
    with database.read() as connection:
        return choose_sources(connection, asked)


def _content(source: Source) -> str:
    """A source that is extended has other verdicts, so it makes a new run, and names given stay."""
    return fingerprint(source.run.fingerprint, [*source.coverage.items()])


def _make_themes(
    kind: str,
    database: Database,
    sources: Sequence[Source],
    settings: MapSettings,
    executor: Executor,
    is_by_product: bool = False,
) -> str:
    """Returns the name of the run, which is also that of its set."""
    with database.read() as connection:
        caveats = list(caveats_of(connection, sources))
        topics = [supported_topics(connection, source) for source in sources]
        corpora = {corpus.corpus_id: corpus for corpus in list_corpora(connection)}
    found = ThemeMap.of(sources, topics, settings, is_asked=not is_by_product)
    for caveat in () if is_by_product else caveats:
        log.warning("%s", caveat)
    identity = RunIdentity(
        kind,
        sources[0].model if kind == "themes" else None,
        corpora[sources[0].run.corpus_id],
        settings.parameters() | {"sources": list(map(_content, sources))},
        subjects=[source.model.short_name for source in sources],
    )
    with open_run(
        database,
        identity,
        settings.name,
        executor,
        on_record=lambda connection, run: check_set_names(
            connection, run, [run.name, f"{run.name}-groups"]
        ),
    ) as job:
        job.report = {"caveats": caveats, "is_by_product": is_by_product}
        if not job.record.is_complete:
            frames = found.tables()
            if kind == "compare":
                frames["theme_differences"] = theme_differences(database, found)
                frames["counterparts"] = find_counterparts(database, sources)
            tables = {
                name: pa.Table.from_pandas(rows, preserve_index=False)
                for name, rows in frames.items()
                if len(rows)
            }
            prepare_scoring(database, identity.corpus, executor)
            sets = found.topic_sets(job.record.name, settings.seed)
            store_themes(database, job.record, sources, sets, tables)
    return job.record.name
