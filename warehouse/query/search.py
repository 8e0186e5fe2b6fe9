"""The reads behind `search`: from typed text to the neurons whose topics or patterns hold it."""

import difflib
import logging
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from duckdb import DuckDBPyConnection

from topicscope import sql
from topicscope.warehouse.database import fetch_table, fetch_value
from topicscope.warehouse.errors import TopicscopeError, require_between, require_choice
from topicscope.warehouse.neurons import POLARITIES
from topicscope.warehouse.query.run_choice import SHOWN_PATHS, nothing_mined, ranked_runs
from topicscope.warehouse.results import with_details
from topicscope.warehouse.spelling import normalize
from topicscope.warehouse.tables.models import Model, list_models
from topicscope.warehouse.tables.runs import Run

if TYPE_CHECKING:
    import pyarrow as pa

log = logging.getLogger("topicscope")

QUOTES = "\"'`\u2018\u2019\u201c\u201d\u201e\xab\xbb"
PUNCTUATION = QUOTES + ".:!?()[]{}\u2026\xbf\xa1"
MAX_PHRASE_PIECES = 12  # A phrase has three tokens at most.


@dataclass(frozen=True)
class Filters:
    paths: Sequence[str] | None = None
    layers: Sequence[int] | None = None
    polarity: str | None = None

    def __post_init__(self) -> None:
        for path in self.paths or ():
            require_choice("path", path, SHOWN_PATHS)
        if self.polarity is not None:
            require_choice("polarity", self.polarity, POLARITIES)


def search(
    connection: DuckDBPyConnection,
    model: Model | None,
    run_name: str | None,
    text: str,
    filters: Filters,
    limit: int,
) -> "pa.Table":
    """The matches in the best run's model. Logs what it reads, and what else is worth trying."""
    words = split_query(text)
    if not words:
        raise TopicscopeError("Give at least one word to search for.")
    require_between("limit", limit, 1, 10**9)
    ranked = partial(ranked_runs, connection, model, run_name)
    runs = ranked(paths=filters.paths, layers=filters.layers) or ranked()
    if not runs:
        raise nothing_mined(model, run_name)
    best = runs[0]
    models: dict[int | None, str] = {each.model_id: each.name for each in list_models(connection)}
    is_merged = best.kind == "explain" and not run_name
    read = _explaining_runs(connection, runs, models[best.model_id]) if is_merged else [best]
    for run in read:
        state = "" if run.is_complete else " It is unfinished, so some topics are not tested yet."
        log.info("Searching run %s, of %s.%s", run.name, models[run.model_id], state)
        query = "select report ->> 'warning' from runs where run = ?"
        if warning := fetch_value(connection, query, [run.name]):
            log.warning("%s", warning)
    for word, similar in unfindable_words(connection, read, words).items():
        hint = f" Similar words: {', '.join(similar)}." if similar else ""
        log.warning("%r is not among the words that run %s can find.%s", word, read[0].name, hint)
    for other in _alternatives(runs):
        if has_matches(connection, other.name, words, filters):
            flag, name = "--model", models[other.model_id]
            if other.model_id == best.model_id:
                flag, name = "--run", other.name
            log.info("There are results for %s: add %s %s.", name, flag, name)
    plans = [plan_search(run.name, run.kind, text, filters, limit, is_merged) for run in read]
    found = [fetch_table(connection, sql.query(query), parameters) for query, parameters in plans]
    if best.kind != "explain":
        return with_details(found[0], "topic_matches")
    return with_details(_most_relevant(found, limit), "neuron_matches")


def plan_search(
    run: str, kind: str, text: str, filters: Filters, limit: int, is_merged: bool = False
) -> tuple[str, dict[str, Any]]:
    """The name of the query that searches a run of this kind, and its parameters.

    With `is_merged`, it leaves out the neurons that another run explains better.
    """
    words = with_parts(split_query(text))
    parameters = {"run": run, "words": words, "limit": limit, **asdict(filters)}
    if kind != "explain":
        return "search", parameters
    patterns = {"any_word": _any(words), "phrase": _phrase(text)}
    return "search_explanations", parameters | patterns | {"is_merged": is_merged}


def _explaining_runs(connection: DuckDBPyConnection, runs: list[Run], model: str) -> list[Run]:
    """Those of the runs that are the best for any neuron of the model."""
    names = fetch_value(connection, "select list(distinct run) from explaining_runs(?)", [model])
    return [run for run in runs if run.name in names]


def _alternatives(runs: list[Run]) -> list[Run]:
    """The best run of each other model, and explanations that a wider run of `mine` outranks."""
    best, *rest = runs
    others: dict[int | None, Run] = {}
    for run in rest:
        if run.model_id != best.model_id or run.kind == "explain" != best.kind:
            others.setdefault(run.model_id, run)
    return list(others.values())


def _most_relevant(found: list["pa.Table"], limit: int) -> "pa.Table":
    import pyarrow as pa

    rows = pa.concat_tables(found)
    relevance = rows["relevance"].to_pylist()
    order = sorted(range(len(rows)), key=relevance.__getitem__, reverse=True)
    return rows.take(pa.array(order[:limit], pa.int64())).drop_columns("relevance")


def split_query(text: str) -> list[str]:
    """The distinct words of a search, as they are stored. Punctuation counts only on its own."""
    text = _unquoted(text)
    words = [word.strip(PUNCTUATION) for word in re.split(r"[\s,;]+", text)]
    return list(dict.fromkeys(filter(None, words) if any(words) else text.split()))


def with_parts(words: list[str]) -> list[str]:
    """And the parts of those with a hyphen, which few topics hold whole."""
    parts = (part for word in words for part in re.split(r"(?<=\w)-(?=\w)", word))
    return list(dict.fromkeys([*words, *parts]))


def has_matches(
    connection: DuckDBPyConnection, run: str, words: list[str], filters: Filters | None = None
) -> bool:
    """Whether a topic or a pattern of the run holds any of the words."""
    parameters = {"run": run, "words": words, "any_word": _any(words)}
    parameters |= asdict(filters or Filters())
    return bool(fetch_value(connection, sql.query("has_matches"), parameters))


def unfindable_words(
    connection: DuckDBPyConnection, runs: Sequence[Run], words: Sequence[str]
) -> dict[str, list[str]]:
    """Those that no topic can hold and no pattern does, each with similar ones that work."""
    query = "select coalesce(list(distinct word), []) from stored.word_tokens where run_id in ?"
    known = fetch_value(connection, query, [[run.run_id for run in runs]])
    unknown = [word for word in words if word not in known]
    for run in runs:
        if unknown and run.kind == "explain":
            parameters = {"run": run.name, "words": unknown, "any_word": _any(unknown)}
            in_patterns = fetch_value(connection, sql.query("pattern_words"), parameters)
            unknown = [word for word in unknown if word not in in_patterns]
    return {word: difflib.get_close_matches(word, known) for word in unknown}


def _unquoted(text: str) -> str:
    text = normalize(text).strip()
    is_quoted = len(text) > 2 and text[0] in QUOTES and text[-1] in QUOTES
    return text[1:-1] if is_quoted else text


def _any(words: Sequence[str]) -> str:
    """A regular expression for any of the words, the longest first."""
    return "|".join(_whole(re.escape(word), word) for word in sorted(words, key=len, reverse=True))


def _phrase(text: str) -> str | None:
    """A regular expression for all of a search, with or without its punctuation, in its order."""
    forms = []
    for form in (_unquoted(text), " ".join(split_query(text))):
        pieces = re.findall(r"\w+|\S", form)
        if 1 < len(pieces) <= MAX_PHRASE_PIECES:
            forms.append(_whole(r"\s*".join(map(re.escape, pieces)), form.strip()))
    return "|".join(dict.fromkeys(forms)) or None


def _whole(expression: str, text: str) -> str:
    """Keep an expression from matching inside a longer word. DuckDB knows only ASCII's bounds."""
    start, end = (
        r"\b" if edge.isascii() and edge.isalnum() else "" for edge in (text[0], text[-1])
    )
    return start + expression + end
