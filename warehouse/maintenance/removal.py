"""Removing runs and corpora, and giving their disk space back."""

import logging
import os
import shutil
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress

import duckdb
from duckdb import DuckDBPyConnection

from topicscope import sql
from topicscope.warehouse import locks, schema
from topicscope.warehouse.database import CONFIG, Database, fetch_value
from topicscope.warehouse.errors import TopicscopeError, first_line, unknown
from topicscope.warehouse.maintenance.selection import Selection, attached, quoted, stored_tables
from topicscope.warehouse.tables.corpora import Corpus, list_corpora
from topicscope.warehouse.tables.models import list_models
from topicscope.warehouse.tables.runs import Run, list_runs

log = logging.getLogger("topicscope")

Job = Run | Corpus
Removed = list[tuple[str, str]]  # ("corpus" or "run", its name)


def remove_corpus(database: Database, name: str, *, cascade: bool) -> Removed:
    """Remove the corpus with this name, or else the unfinished ones."""
    database.require_file()
    with database.write() as connection:
        known = list_corpora(connection)
        namesakes = [corpus for corpus in known if corpus.name == name]
        if not namesakes:
            raise unknown("corpus", name, sorted({corpus.name for corpus in known}))
        named = [corpus for corpus in namesakes if corpus.is_ready] or namesakes
        doomed = _with_dependants(connection, namesakes)
        _require_consent(f"corpus {name!r}", [job for job in doomed if job not in named], cascade)
        _delete(database, connection, doomed)
    reclaim_space(database)
    return _described([*doomed[len(namesakes) :], *namesakes])


def remove_runs(database: Database, names: Sequence[str], *, cascade: bool) -> Removed:
    """Remove what the view `runs` lists under these names."""
    database.require_file()
    with database.write() as connection:
        unfinished = [corpus for corpus in list_corpora(connection) if not corpus.is_ready]
        known: list[Job] = [*list_runs(connection), *unfinished]
        listed = dict.fromkeys(map(_listed_name, known))
        for name in names:
            if name not in listed:
                raise unknown(
                    "run", name, listed, "" if listed else "The warehouse has no runs yet."
                )
        named = [job for name in dict.fromkeys(names) for job in known if _listed_name(job) == name]
        doomed = _with_dependants(connection, named)
        kept = [job for job in doomed[len(named) :] if not _is_by_product(connection, job)]
        _require_consent(f"run {', '.join(map(repr, names))}", kept, cascade)
        _delete(database, connection, doomed)
    reclaim_space(database)
    return _described(doomed)


def remove_by_products(database: Database, source: Run) -> None:
    """Remove the themes that `explain` made of this run, unless the user has built on them."""
    with database.write() as connection:
        made = _with_dependants(connection, [source])[1:]
        unused = [job for job in made if len(_with_dependants(connection, [job])) == 1]
        if doomed := [job for job in unused if _is_by_product(connection, job)]:
            _delete(database, connection, doomed)


def remove_namesakes(database: Database, connection: DuckDBPyConnection, new: Corpus) -> bool:
    """Free the name for `new`. Returns whether any rows went.

    A corpus that runs were made from is only renamed: replacing it must not cost their work.
    """
    used = {corpus_id for run in list_runs(connection) for corpus_id in run.corpus_ids}
    has_removed = False
    for old in list_corpora(connection):
        if old.name != new.name or old.corpus_id == new.corpus_id:
            continue
        if old.corpus_id in used:
            name = f"{old.name}@{old.fingerprint[:8]}"
            connection.execute(
                "update stored.corpora set corpus = ? where corpus_id = ?", [name, old.corpus_id]
            )
            log.warning("Runs depend on the old corpus %s, so it is kept as %s.", old.name, name)
        elif old.is_ready or not locks.is_taken(database.work_folder / f"{old.fingerprint}.lock"):
            _delete(database, connection, [old])
            has_removed = True
    return has_removed


def reclaim_space(database: Database) -> None:
    """Compact after a removal. A failure is only a warning, since the removal stands."""
    try:
        compact(database)
    except TopicscopeError as error:
        log.warning("%s `topicscope compact` tries again.", error)


def compact(database: Database) -> None:
    """Replace the file with a copy of what it holds. DuckDB never shrinks one in place."""
    with database.exclusive() as connection:
        before = database.path.stat()
        try:
            connection.execute("checkpoint")  # The log of a crash must not outlive its file.
            source = quoted(fetch_value(connection, "select current_database()"))
            with attached(connection, database.draft) as draft:
                connection.execute(f"copy from database {source} to {draft}")
            with duckdb.connect(database.draft, config=CONFIG) as copy:
                schema.upgrade(copy, database.draft)  # The copy lacks the views' column comments.
                copy.execute("checkpoint")
            shutil.copymode(database.path, database.draft)
            if sys.platform == "win32":  # It replaces no open file.
                connection.close()
            else:
                with suppress(PermissionError):
                    os.chown(database.draft, before.st_uid, before.st_gid)
            database.draft.replace(database.path)
        except (OSError, duckdb.Error) as error:
            raise TopicscopeError(
                f"Could not shrink {database.path}, which takes room for a copy of it: "
                f"{first_line(error)}."
            ) from error
        after = database.path.stat().st_size
    log.info("The warehouse went from %.1f MB to %.1f MB.", before.st_size / 1e6, after / 1e6)


def _listed_name(job: Job) -> str:
    """The name that `status` shows."""
    return job.name if isinstance(job, Run) or job.is_ready else f"corpus add {job.name}"


def _described(jobs: list[Job]) -> Removed:
    described = (("run" if isinstance(job, Run) else "corpus", job.name) for job in jobs)
    return list(dict.fromkeys(described))


def _is_by_product(connection: DuckDBPyConnection, job: Job) -> bool:
    """Whether another job made this run unasked, and it holds no name that the user gave."""
    if not isinstance(job, Run) or job.is_named_by_user or not job.report.get("is_by_product"):
        return False
    named = "select count(given_name) from stored.topics where run_id = ?"
    return not fetch_value(connection, named, [job.run_id])


def _require_consent(subject: str, dependants: list[Job], cascade: bool) -> None:
    if dependants and not cascade:
        raise TopicscopeError(
            f"These depend on {subject}: {', '.join(map(_listed_name, dependants))}. "
            "Nothing was removed. Give --cascade to remove them too."
        )


def _with_dependants(connection: DuckDBPyConnection, named: Sequence[Job]) -> list[Job]:
    """These, then all that is made from them, or that shares an id with them in a damaged file."""
    uses = connection.execute(sql.query("run_dependencies")).fetchall()

    def depends(each: Job, source: Job) -> bool:
        if isinstance(source, Corpus):
            used = each.corpus_ids if isinstance(each, Run) else {each.corpus_id}
            return source.corpus_id in used
        return isinstance(each, Run) and (
            each.run_id == source.run_id or (each.run_id, source.run_id) in uses
        )

    others: list[Job] = [*list_runs(connection), *list_corpora(connection)]
    found = list(named)
    for source in found:
        found += [each for each in others if depends(each, source) and each not in found]
    return found


def _delete(database: Database, connection: DuckDBPyConnection, doomed: list[Job]) -> None:
    """Delete their rows, the models that only they used, and every spool that has no owner."""
    runs = [run for run in list_runs(connection) if run not in doomed]
    corpora = [corpus for corpus in list_corpora(connection) if corpus not in doomed]
    model_ids = [model.model_id for model in list_models(connection)]
    unused = {job.model_id for job in doomed if isinstance(job, Run)}
    unused |= {each for each in model_ids if model_ids.count(each) > 1}
    kept = Selection(
        [run.run_id for run in runs],
        [corpus.corpus_id for corpus in corpora],
        set(model_ids) - (unused - {run.model_id for run in runs}),
    )
    with ExitStack() as held:
        for key, job in {job.fingerprint: job for job in doomed}.items():
            lock_file = database.work_folder / f"{key}.lock"
            held.enter_context(locks.exclusive(lock_file, job.name, patience=0))
        for table, columns in stored_tables(connection).items():
            condition = kept.condition(table, columns)
            connection.execute(f"delete from stored.{quoted(table)} where not ({condition})")
    owners = {run.fingerprint for run in runs} | {corpus.fingerprint for corpus in corpora}
    for lock_file in database.work_folder.glob("*.lock"):
        spool = lock_file.with_suffix("")
        if spool.name not in owners and spool.is_dir():
            with suppress(locks.BusyError), locks.exclusive(lock_file, spool.name, patience=0):
                shutil.rmtree(spool, ignore_errors=True)
