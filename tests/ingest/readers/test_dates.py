from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from topicscope import TopicscopeError
from topicscope.ingest.readers.dates import read_dates

DAY = datetime(2024, 3, 5)
TIME = datetime(2024, 3, 5, 14, 30)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *((text, DAY) for text in ("2024-03-05", "2024/3/5", "2024.03.05", "2024年3月5日")),
        *((text, DAY) for text in ("5 March 2024", "Mar 5th, 2024", "05-Mar-24", "20240305")),
        ("45356", DAY),
        ("2024-03-05T16:30:00+02:00", TIME),
        ("Tue, 5 Mar 2024 09:30:00 -0500 (EST)", TIME),
        ("Tue Mar 05 14:30:00 +0000 2024", TIME),
        *((f"2024/03/05 {time}", TIME) for time in ("10:30:00 PM GMT+8", "9:30 AM UTC\u22125")),
        ("2024/03/05 8:00:00\u202fPM GMT+5:30", TIME),
        ("Tue Mar 05 2024 15:30:00 GMT+0100 (Central European Standard Time)", TIME),
        ("2024-03-05 14:30 GMT", TIME),
        ("March 5, 2024 at 2:30 PM", TIME),
        ("1709649000", TIME),
        ("1709649000000", TIME),
        *((text, datetime(2024, 3, 1)) for text in ("2024-03", "March 2024", "03/2024", "202403")),
        ("2024", datetime(2024, 1, 1)),
        *((text, None) for text in ("n/a", "May", "10:30", "5 March", "7", "31/02/2024", "0000")),
    ],
)
def test_dates_as_people_write_them(text, expected):
    assert read_dates("Posted Date", [text], None) == [expected]


@given(
    st.lists(st.dates(datetime(1970, 1, 1).date(), datetime(2060, 1, 1).date()), min_size=1),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%m/%d/%y %H:%M", "%y-%m-%d", "%d-%m-%y"]),
)
def test_a_column_is_read_rightly_or_refused(days, pattern):
    expected = [datetime(day.year, day.month, day.day) for day in days]
    values = [day.strftime(pattern) for day in expected]
    order = "".join(letter for letter in pattern[:8].lower() if letter in "dmy")
    assert read_dates("when", values, order) == expected
    try:
        assert read_dates("when", values, None) == expected
    except TopicscopeError as error:
        assert order in str(error)


def test_one_date_settles_the_order_of_all():
    assert read_dates("when", ["05/03/2024", "25/03/2024"], None)[0] == DAY
    assert read_dates("when", ["03/05/2024", "03/25/2024"], None)[0] == DAY
    with pytest.raises(TopicscopeError, match=r"05/03/2024 .* --date-order dmy or mdy"):
        read_dates("when", ["03/03/2024", "05/03/2024"], None)
    with pytest.raises(TopicscopeError, match="--date-order"):
        read_dates("when", ["25/03/2024", "03/25/2024"], None)
    assert read_dates("when", ["05/03/2024", "03/25/2024"], "dmy") == [DAY, None]


@pytest.mark.parametrize(
    "values", [["1999", "2024"], ["May", "April"], ["1.2.10", "3.1.12"], ["3-1", "2-2"], ["4.5"]]
)
def test_other_columns_hold_no_dates(values):
    assert read_dates("candidate", values, None) is None
