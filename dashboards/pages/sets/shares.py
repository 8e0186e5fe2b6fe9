"""How many documents each topic of a set has, by label, by kept column and over time, as tables."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from itertools import groupby
from operator import itemgetter

from topicscope.dashboards.components.figures import grid, heat
from topicscope.dashboards.components.markup import Html, tag
from topicscope.dashboards.components.text import count, heading
from topicscope.dashboards.pages.sets.masking import masked
from topicscope.warehouse.rows import Row

LEAST_GROUP = 5  # In a smaller one, a single person's documents could be picked out.
MAX_STEPS = 120
NO_TOPIC = "No topic"

Part = tuple[Html, Html]  # A heading and its table.


def by_group(rows: Sequence[Row], topics: Mapping[int, Html]) -> Iterator[Part]:
    """A table for each column in the rows of group_shares. `topics` has each one's caption."""
    for column, group in groupby(rows, itemgetter("column_name")):
        cells = list(group)
        sizes = {row["value"]: row["group_documents"] for row in cells}
        if any(value and masked(value) != value for value in sizes):  # It names people.
            continue
        counts = {(row["topic_id"], row["value"]): row["documents"] for row in cells}
        body = [
            [caption, *(_cell(counts.get((topic_id, value), 0), sizes[value]) for value in sizes)]
            for topic_id, caption in _captions(topics, cells).items()
        ]
        body.append(["All documents", *(tag("b", f"{size:,}") for size in sizes.values())])
        names = ["(blank)" if value is None else value for value in sizes]
        rest = cells[0]["all_documents"] - sum(sizes.values())
        note = [
            "Documents, each counted under its strongest topic. The darker a cell, the more of its "
            "column it holds.",
            f" Left out: {count(rest, 'document')} in smaller groups." if rest else None,
        ]
        yield (
            heading(f"By {column or 'label'}", note),
            grid(["", *(tag("a", name, title=name) for name in names)], body, ".map.matrix"),
        )


def _captions(topics: Mapping[int, Html], cells: Sequence[Row]) -> dict[int | None, str]:
    """The topics, and then the documents without one if there are any."""
    captions: dict[int | None, str] = dict(topics.items())
    if any(row["topic_id"] is None for row in cells):
        captions[None] = NO_TOPIC
    return captions


def _cell(documents: int, total: int) -> Html:
    if not documents:
        return tag("span")
    share = documents / total
    return tag("span", f"{documents:,}", style=heat(share), title=f"{share:.0%} of {total:,}")


def over_time(rows: Sequence[Row], topics: Mapping[int, Html]) -> Iterator[Part]:
    """A table for each column in the rows of time_shares that has two periods or more."""
    for column, group in groupby(rows, itemgetter("column_name")):
        cells = list(group)
        first, last = cells[0], cells[-1]
        if first["step"] == last["step"]:
            continue
        names = {row["step"]: _period_name(row["period"], row["period_start"]) for row in cells}
        sizes = {row["step"]: row["period_documents"] for row in cells}
        is_continuous = last["step"] - first["step"] < MAX_STEPS
        steps = range(first["step"], last["step"] + 1) if is_continuous else list(names)
        shares: dict[int | None, dict[int, float]] = defaultdict(dict)
        for row in cells:
            shares[row["topic_id"]][row["step"]] = row["documents"] / row["period_documents"]
        series = [("All documents", sizes, ",.0f")]
        series += [(name, shares[each], ".0%") for each, name in _captions(topics, cells).items()]
        body = (
            [
                caption,
                _columns(values, steps, names, pattern),
                format(max(values.values(), default=0), pattern),
            ]
            for caption, values, pattern in series
        )
        period, sparse = first["period"], first["dated_documents"] - sum(sizes.values())
        left_out = [f"{count(first['undated'], 'document')} with no date"] * bool(first["undated"])
        if sparse:
            left_out.append(f"{count(sparse, 'document')} in {period}s with under {LEAST_GROUP}")
        note = [
            f"Each topic's share of a {period}'s documents, drawn up to its own peak.",
            None if is_continuous else " Years without a document are skipped.",
            f" Left out: {', and '.join(left_out)}." if left_out else None,
        ]
        axis = tag("span.ends", (tag("span", names[row["step"]]) for row in (first, last)))
        yield heading(f"Over time, by {column}", note), grid(["", axis, "Peak"], body, ".timeline")


def _period_name(period: str, start: date) -> str:
    names = {
        "year": str(start.year),
        "quarter": f"{start.year} Q{(start.month + 2) // 3}",
        "month": f"{start:%b} {start.year}",
    }
    return names.get(period, str(start))


def _columns(
    values: dict[int, float], steps: Sequence[int], names: dict[int, str], pattern: str
) -> Html:
    top = max(values.values(), default=1)
    bars = (
        tag(
            "i",
            style=f"height:{values[step] / top:.0%}",
            title=f"{names[step]}: {values[step]:{pattern}}",
        )
        if step in values
        else tag("i")
        for step in steps
    )
    return tag("span.columns", bars)
