"""Topics as the links, badges and tables that several pages show."""

from collections.abc import Iterable, Sequence

from topicscope.dashboards.components import controls
from topicscope.dashboards.components.figures import bar, captioned, chips, colour, grid
from topicscope.dashboards.components.glossary import pool_verb, site, term
from topicscope.dashboards.components.markup import Html, href, join, tag
from topicscope.dashboards.components.reading import Result, fetch
from topicscope.dashboards.components.runs import Run
from topicscope.dashboards.components.text import visible_token
from topicscope.warehouse.neurons import FIRES
from topicscope.warehouse.query import wording
from topicscope.warehouse.query.findings import Finding, findings
from topicscope.warehouse.query.search import Filters, plan_search
from topicscope.warehouse.rows import Row

FULL_NPMI_BAR = 0.6
PAGE_ROWS = 20
MAX_ROWS = 2_000
MATCHED_PATTERNS = 4


def neuron_href(topic: Row, view: str | None = None) -> str:
    place = {name: topic[name] for name in ("run", "path", "layer", "neuron")}
    return href("neuron", **place, topic=topic.get("topic_id"), view=view)


def neuron_name(topic: Row) -> str:
    return f"Layer {topic['layer']}, {site(topic['path'])} {topic['neuron']}"


def neuron_link(topic: Row) -> Html:
    path = "" if topic["path"] == FIRES else f"{topic['path']} · "
    caption = path + pool_verb(topic).lower()
    return captioned(neuron_name(topic), caption, neuron_href(topic))


def token_chips(tokens: Iterable[str], tint: str | None = None) -> Html:
    return chips(dict.fromkeys(visible_token(each.strip(" ") or each) for each in tokens), (), tint)


def topic_colour(topic: Row) -> str:
    return colour(topic["rank"] - 1)


def set_href(topic: Row) -> str:
    """The address of a topic of a set, or of the set itself if the row has no topic_id."""
    place = {"corpus": topic.get("corpus"), "set": topic["topic_set"]}
    return href("sets", view="topics", **place, topic=topic.get("topic_id"))


def badge(finding: Finding | None) -> Html | None:
    if finding is None or not finding.badge:
        return None
    why = f"{wording.capitalized(str(finding))}. {finding.note}"
    return tag(f"span.badge.{finding.tone}", finding.badge, title=why)


def badges(topic: Row) -> Html:
    """How far a topic can be trusted, in a word or two each."""
    return tag("span.badges", join(map(badge, findings(topic)), " "))


def topic_table(topics: Iterable[Row], marked: Sequence[str] = ()) -> Html:
    return grid(
        ["Neuron", term("topic", "Topic"), term("NPMI", "Coherence"), ""],
        (
            [
                neuron_link(topic),
                chips(topic["words"], marked),
                bar(topic["npmi"], FULL_NPMI_BAR),
                badges(topic),
            ]
            for topic in topics
        ),
        ".links.results",
    )


def neuron_table(neurons: Iterable[Row], marked: Sequence[str] = ()) -> Html:
    """The rows of a search of explanations: what matched, and under it the neuron's label."""
    rows = (
        [neuron_link(row), [_matches(row, marked), tag("p.aside", wording.label(row))], badges(row)]
        for row in neurons
    )
    return grid(["Neuron", "Its topic or patterns, over its label", ""], rows, ".links.results")


def _matches(row: Row, marked: Sequence[str]) -> list[Html | None]:
    name, patterns = wording.matched_patterns(row) if row.get("patterns") else ("", [])
    listed = f"{name.capitalize()}: {'; '.join(patterns[:MATCHED_PATTERNS])}"
    return [
        chips(row["words"], marked) if row["words"] else None,
        tag("p.matched", listed) if patterns else None,
    ]


def search_run(run: Run, text: str, filters: Filters, limit: int) -> Result:
    """What `topicscope search` finds in one run."""
    query, parameters = plan_search(run.run, run.kind, text, filters, limit)
    return fetch(query, **parameters)


def search_table(run: Run, found: Result, marked: Sequence[str]) -> Html:
    return (neuron_table if run.kind == "explain" else topic_table)(found.rows, marked)


def rows_wanted(default: int = PAGE_ROWS) -> int:
    return min(max(controls.asked_number("rows") or default, 1), MAX_ROWS)


def more_link(page: str, shown: int, total: int | None = None) -> Html | None:
    """A button that doubles a list, unless it is known to be whole or as long as lists get."""
    if total is not None and shown >= total:
        return None
    place = f"The first {shown:,}" + ("" if total is None else f" of {total:,}")
    button = tag("a.button.stay", "Show more", href=controls.here(page, rows=shown * 2))
    return tag("p.more", button if shown < MAX_ROWS else None, " ", tag("span.muted", place))


def highlights(run: str, limit: int) -> list[Row]:
    """Good places to start: supported or coherent topics, no two of which have a word in common."""
    chosen: list[Row] = []
    seen: set[str] = set()
    for topic in fetch("highlights", run=run).rows:
        if len(chosen) < limit and seen.isdisjoint(topic["words"]):
            chosen.append(topic)
            seen.update(topic["words"])
    return chosen
