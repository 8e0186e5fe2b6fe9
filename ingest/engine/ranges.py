"""Lists as people type them: 0,3,5-7 or hi-c,lo-c."""

import numbers
import re
from collections.abc import Iterable

from topicscope.warehouse.errors import TopicscopeError

Range = str | int | Iterable[int]

MAX_TOPICS_IN_ALL = 20_000


def parse_range(name: str, value: Range, *, low: int = 0, high: int) -> list[int]:
    """The distinct numbers, sorted. Each must lie between `low` and `high`, both included."""
    spans = _spans(name, value)
    if not spans:
        raise TopicscopeError(f"{name} is empty. Give numbers or ranges, such as 0,3,5-7.")
    for first, last in spans:
        if first > last:
            raise TopicscopeError(f"{name} has {first}-{last}, which runs backwards.")
        if first < low or last > high:
            outside = first if first < low else last
            raise TopicscopeError(f"{name} has {outside}, which is outside {low}-{high}.")
    return sorted({number for first, last in spans for number in range(first, last + 1)})


def check_fits(sizes: list[int], seeds: int, max_sets: int) -> None:
    """Refuse more sets of topics, or more topics in all, than one command should be left to fit."""
    sets, topics = len(sizes) * seeds, sum(sizes) * seeds
    if sets > max_sets or topics > MAX_TOPICS_IN_ALL:
        raise TopicscopeError(
            f"That is {sets:,} sets with {topics:,} topics in all, and one command fits at most "
            f"{max_sets:,} with {MAX_TOPICS_IN_ALL:,}. Name a few sizes, as in -k 10,20,50. "
            "A later command can add more."
        )


def chosen_numbers(name: str, value: Range | None, count: int) -> list[int]:
    """The chosen ones of `count` layers or neurons. None chooses all."""
    return list(range(count)) if value is None else parse_range(name, value, high=count - 1)


def parse_names(value: str | Iterable[str] | None) -> list[str] | None:
    if isinstance(value, str):
        return value.lower().replace(",", " ").split()
    return None if value is None else list(value)


def _spans(name: str, value: Range) -> list[tuple[int, int]]:
    if isinstance(value, str):
        return [_span(name, part) for part in value.split(",") if part.strip()]
    items = list(value) if isinstance(value, Iterable) else [value]
    if not all(isinstance(item, numbers.Integral) for item in items):
        raise TopicscopeError(f"{name} takes whole numbers, not {value!r}.")
    return [(int(item), int(item)) for item in items]


def _span(name: str, part: str) -> tuple[int, int]:
    found = re.fullmatch(r"\s*([0-9]{1,18})\s*(?:-\s*([0-9]{1,18})\s*)?", part)
    if not found:
        raise TopicscopeError(
            f"{name} has {part.strip()!r}. Give numbers or ranges, such as 0,3,5-7."
        )
    return int(found[1]), int(found[2] or found[1])
