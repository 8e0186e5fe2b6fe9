"""A topic set as one HTML file to hand on, with no script and nothing to fetch."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from duckdb import DuckDBPyConnection

from topicscope import sql
from topicscope.dashboards.components.figures import GREY, bar, chips, fold, grid
from topicscope.dashboards.components.glossary import METHODS, TERMS
from topicscope.dashboards.components.markup import Html, join, tag
from topicscope.dashboards.components.text import count, heading, number, percent
from topicscope.dashboards.pages.sets import shares
from topicscope.dashboards.pages.sets.excerpts import excerpt
from topicscope.dashboards.pages.sets.masking import masked
from topicscope.warehouse.database import Database, fetch_rows
from topicscope.warehouse.errors import TopicscopeError, first_line, require_between
from topicscope.warehouse.rows import Row
from topicscope.warehouse.tables.topic_names import require_topic_set

ASSETS = Path(__file__).parents[2] / "assets"
LISTED_WORDS = 10
MAX_DOCUMENTS = 100
SPARE_DOCUMENTS = 12  # To stand in for those that would repeat a quotation.
QUOTED_LETTERS = 220
SEARCHED_LETTERS = 5_000
MOST_SHARED_WORDS = 0.7  # Of a quotation's, with an earlier one.
HEAD = Html(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta name="generator" content="topicscope"><meta http-equiv="Content-Security-Policy" '
    """content="default-src 'none'; style-src 'unsafe-inline'">"""
)
SCORES = {
    "npmi": ("NPMI", ".3f"),
    "c_v": ("c_v", ".3f"),
    "uniqueness": ("uniqueness", ".0%"),
    "stability": ("stability", ".0%"),
    "label_nmi": ("label NMI", ".2f"),
    "label_purity": ("label purity", ".0%"),
}


def write_report(
    database: Database, topic_set: str, path: Path, documents: int, title: str | None
) -> Path:
    require_between("documents", documents, 0, MAX_DOCUMENTS)
    if path.suffix.lower() not in (".html", ".htm"):  # It must not replace the user's data.
        raise TopicscopeError(
            f"A report is an HTML file. Give it a name such as {path.stem or 'topics'}.html."
        )
    with database.read() as connection:
        page = render_report(connection, topic_set, documents, title)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise TopicscopeError(f"Could not write the report: {first_line(error)}") from error
    return path


def render_report(
    connection: DuckDBPyConnection, topic_set: str, documents: int = 3, title: str | None = None
) -> str:
    """The page, with up to `documents` quotations for each topic."""
    require_topic_set(connection, topic_set)
    [summary] = fetch_rows(connection, sql.query("set_summary"), [topic_set])

    def read(query: str, **parameters: object) -> list[Row]:
        keys = {"topic_set": topic_set, "corpus": summary["corpus"]}
        return fetch_rows(connection, sql.query(query), keys | parameters)

    topics: list[Row] = [
        topic | {"name": masked(topic["name"]), "words": list(map(masked, topic["words"]))}
        for topic in read("set_outline")
    ]
    typical = defaultdict(list)
    if documents:
        for row in read("typical_documents", topic_id=None, documents=documents + SPARE_DOCUMENTS):
            typical[row["topic_id"]].append(row["text"] or "")
    links = {
        topic["topic_id"]: tag("a", topic["name"], href=f"#topic{topic['topic_id']}")
        for topic in topics
    }
    title = title or f"Topics in {summary['corpus']}"
    body = [
        tag("h1", title),
        _sizes(summary, topics, links),
        _topics(summary, topics, typical, documents),
        shares.by_group(read("group_shares", least=shares.LEAST_GROUP), links),
        shares.over_time(read("time_shares", least=shares.LEAST_GROUP), links),
        _scores(summary, topics, links),
    ]
    style = "".join((ASSETS / name).read_text("utf-8") for name in ("style.css", "report.css"))
    head = tag("head", HEAD, tag("title", title), tag("style", Html(style)))
    return "<!doctype html>\n" + tag("html", head, tag("body", tag("main.ts", body)), lang="en")


def _sizes(summary: Row, topics: list[Row], links: dict[int, Html]) -> Iterator[Html]:
    total, found = summary["documents"], count(summary["topics"], "topic")
    if not summary["has_documents"]:
        yield tag("p.lead", f"{found}. Their documents are not stored, so their sizes are unknown.")
        return
    sizes = [(links[topic["topic_id"]], topic["documents"] or 0, None) for topic in topics]
    unsorted = total - sum(size for _, size, _ in sizes)
    yield tag(
        "p.lead",
        f"{found} in {count(total, 'document')}. Each document counts under its strongest topic",
        f", except {unsorted:,} with none." if unsorted else ".",
    )
    listed = [*sizes, (shares.NO_TOPIC, unsorted, GREY)] if unsorted else sizes
    top = max(size for _, size, _ in listed)
    rows = ([name, bar(size, top, ",", tint), percent(size / total)] for name, size, tint in listed)
    yield grid(["Topic", "Documents", "Share"], rows, ".sizes")


def _topics(
    summary: Row, topics: list[Row], typical: dict[int, list[str]], documents: int
) -> Iterator[Html]:
    note = (
        "Each topic's leading words, and passages from typical documents. Contact details are "
        "masked, but names are not."
    )
    yield heading("The topics", note if typical else "Each topic's leading words.")
    for topic in topics:
        size = summary["has_documents"] and count(topic["documents"] or 0, "document")
        words = topic["words"][:LISTED_WORDS]
        quotations = _quotations(typical.get(topic["topic_id"], []), words, documents)
        yield tag(
            "section",
            tag("h3", topic["name"], " ", tag("small", size) if size else None),
            chips(words),
            (tag("blockquote", quotation) for quotation in quotations),
            id=f"topic{topic['topic_id']}",
        )


def _quotations(texts: list[str], words: list[str], wanted: int) -> list[Html]:
    """A short passage of each text, first those with the words, and none that nearly repeats."""
    # Masked before it is cut, so that no half of a number is left.
    plain = (masked(" ".join(text.split())[: 2 * SEARCHED_LETTERS]) for text in texts)
    passages = (excerpt(text[:SEARCHED_LETTERS], words, QUOTED_LETTERS) for text in plain)
    chosen: dict[Html, set[str]] = {}
    for passage in sorted(passages, key=lambda passage: "<mark>" not in passage):
        own = set(passage.lower().split())
        if own and all(len(own & each) <= MOST_SHARED_WORDS * len(own) for each in chosen.values()):
            chosen[passage] = own
    return list(chosen)[:wanted]


def _scores(summary: Row, topics: list[Row], links: dict[int, Html]) -> Iterator[Html]:
    method = join([METHODS.get(summary["method"], summary["method"]), summary["model"]], ", with ")
    yield heading(
        "Method and scores",
        f"The topic set {summary['topic_set']}: ",
        method,
        f". Coherence is the mean of {summary['scored_topics']} of the topics."
        if summary["scored_topics"] < summary["topics"]
        else ".",
    )
    yield tag(
        "div.scores",
        (
            tag("div", tag("b", number(summary[name], form)), " ", term, tag("small", TERMS[term]))
            for name, (term, form) in SCORES.items()
            if summary[name] is not None
        ),
    )
    rows = ([each["topic_id"], links[each["topic_id"]], number(each["npmi"])] for each in topics)
    yield fold("Each topic's id and coherence", grid(["Id", "Topic", "NPMI"], rows))
