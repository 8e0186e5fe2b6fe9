"""A column of text as dates, written as people and their programs write them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from dateutil import parser

from topicscope.ingest.readers.grids import column_key
from topicscope.ingest.readers.options import DATE_ORDERS
from topicscope.warehouse.errors import TopicscopeError

# Only under such a name is a bare number a date, since 1999 may be a price.
DATE_NAME = re.compile(
    r"(?:^|[_.])(?:date|datetime|timestamp|time|year|month|day|created|posted|published|updated"
    r"|modified|utc|datum|fecha|jahr|at$)(?:$|[_.])|(?<!candi)date$"
)
NUMBER = re.compile(r"[-+]?\d+(?:[.,]\d+)?")
# Three numbers whose order is open. 1.2.10 is rather a version.
NUMERIC_DATE = re.compile(
    r"(?<![\d:./-])(?!\d\.\d+\.\d\d\b)(\d\d?)([/.-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:./])"
)
EAST_ASIAN_DATE = re.compile(r"(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일]")
# dateutil reads GMT+8 as POSIX does, as eight hours behind. JavaScript adds the zone's long name.
NAMED_OFFSET = re.compile(r"(?:GMT|UTC) ?(?:([-+])|\u2212)(\d[\d:]*)(?: *\(.*\))?", re.IGNORECASE)
MAX_LENGTH = 100
SAMPLE_SIZE = 200


def read_dates(name: str, values: Sequence[str], order: str | None) -> list[datetime | None] | None:
    """Each of a column's distinct values as a time in UTC, or None if it is no column of dates.

    One `order` of day, month and year holds for the column. Without it, the values must settle it.
    """
    is_named = bool(DATE_NAME.search(column_key(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name))))
    sample = values[:: len(values) // SAMPLE_SIZE + 1]
    dated = sum(any(_date(value, each, is_named) for each in DATE_ORDERS) for value in sample)
    # Under a date's name a few will do, and none is worth a warning.
    if not is_named and 2 * dated <= len(sample):
        return None
    order = order or _evident_order(name, values)
    return [_date(value, order, is_named) for value in values]


def is_date(value: object) -> bool:
    """Whether a cell is a date in any order, and more than a number."""
    text = str(value).strip()
    return bool(re.search(r"\d\d", text)) and any(_date(text, each, False) for each in DATE_ORDERS)


def _evident_order(name: str, values: Sequence[str]) -> str:
    """The order that reads every date. Raises if there is none, or if two read them differently."""
    found = {date[0]: date for date in map(NUMERIC_DATE.search, values) if date}
    may_start_with_year = all(re.fullmatch(r"\d\d-\d\d-\d\d", date) for date in found)
    orders = DATE_ORDERS if may_start_with_year else DATE_ORDERS[:2]
    readings = {text: {each: _date(text, each, False) for each in orders} for text in found}
    readings = {text: dates for text, dates in readings.items() if any(dates.values())}
    fitting = [each for each in orders if all(dates[each] for dates in readings.values())]
    for text, dates in readings.items():
        if len({dates[each] for each in fitting or orders}) > 1:
            doubt = "can be read in two ways" if fitting else "is not in the order of all the rest"
            raise TopicscopeError(
                f"The date {text} in column {name!r} {doubt}. Say whether the day or the month "
                f"comes first, with --date-order {' or '.join(fitting or orders)}."
            )
    return fitting[0]


def _date(value: str, order: str, takes_numbers: bool) -> datetime | None:
    if len(value) > MAX_LENGTH:
        return None
    with suppress(ValueError, OverflowError):
        if NUMBER.fullmatch(value):
            return _from_number(value) if takes_numbers else None
        value = NAMED_OFFSET.sub(lambda found: f"{found[1] or '-'}{found[2]}", value)
        value = EAST_ASIAN_DATE.sub(r"\1-\2-\3 ", value)
        date = _parse(NUMERIC_DATE.sub(lambda found: _year_first(found, order), value, count=1))
        return date.astimezone(UTC).replace(tzinfo=None) if date.tzinfo else date
    return None


def _year_first(found: re.Match[str], order: str) -> str:
    """The date as ISO has it. Left to itself, dateutil swaps a day and month that do not fit."""
    parts = dict(zip(order, found.group(1, 3, 4), strict=True))
    year = "%Y" if len(parts["y"]) == 4 else "%y"
    return str(datetime.strptime("{y} {m} {d}".format(**parts), f"{year} %m %d").date())


def _parse(value: str) -> datetime:
    with suppress(ValueError):
        return datetime.fromisoformat(value)
    # dateutil fills in what is missing, and so takes `May`, `10:30` and `3rd` for dates.
    first, second = (
        parser.parse(value, default=datetime(year, 1, 1), tzinfos=lambda _, offset: offset)
        for year in (2000, 2004)
    )
    if first != second or not re.search(rf"{first.year}|[^\W\d]{{3}}", value):
        raise ValueError("no year")
    return first


def _from_number(value: str) -> datetime | None:
    """A year, a day as spreadsheets count them, 202403, 20240331, or Unix time."""
    number = float(value.replace(",", "."))
    if value.isdecimal() and (pattern := {4: "%Y", 6: "%Y%m", 8: "%Y%m%d"}.get(len(value))):
        return datetime.strptime(value, pattern) if "1000" <= value[:4] <= "2200" else None
    if 20_000 <= number < 70_000:
        return datetime(1899, 12, 30) + timedelta(seconds=round(number * 86_400))
    for per_second in (1, 10**3, 10**6, 10**9):
        if 10**8 <= number / per_second < 5 * 10**9:
            return datetime(1970, 1, 1) + timedelta(seconds=number / per_second)
    return None
