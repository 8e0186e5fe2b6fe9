"""What a report counts, quotes and withholds."""

import html
import re

import numpy as np
import pandas as pd
import pytest

from tests.tiny_models import THEMES, themed_documents
from tests.warehouse.test_topic_sets import make_set, store
from topicscope.dashboards.pages.sets.masking import masked

pytestmark = pytest.mark.slow

pytest_plugins = ["tests.scoring_fixtures"]


@pytest.fixture
def report(counted, tmp_path):
    def written(name="a", **options):
        page = counted.report(name, tmp_path / "a.html", **options).read_text("utf-8")
        return page.partition("<body>")[2]

    return written


def text_of(markup):
    return html.unescape(re.sub("<[^>]*>", "", markup))


def table_after(page, heading):
    body = page.partition(heading)[2].partition("</table>")[0]
    rows = (re.findall("<t[hd]>(.*?)</t[hd]>", row) for row in body.split("<tr>")[1:])
    return [list(map(text_of, row)) for row in rows]


def quotations(page):
    return list(map(text_of, re.findall("<blockquote>(.*?)</blockquote>", page)))


def test_documents_are_counted_under_their_strongest_topic_or_none(counted, report):
    weights = np.random.default_rng(0).dirichlet([3, 2], 60) * (np.arange(60) >= 7)[:, None]
    labels = ["x", "y", "z"] * 20
    counted.add_corpus("c", pd.DataFrame({"text": themed_documents(60), "label": labels}))
    store(counted, make_set("a", "owl", "tax", document_weights=weights), corpus="c")
    main = np.where(weights.any(axis=1), np.array(["owl", "tax"])[weights.argmax(1)], "No topic")
    expected = pd.crosstab(main, np.array(labels)).loc[["owl", "tax", "No topic"]]
    page = report(title="Our <news>")
    assert table_after(page, "By label") == [
        ["", "x", "y", "z"],
        *([name, *map(str, row)] for name, row in expected.iterrows()),
        ["All documents", "20", "20", "20"],
    ]
    assert table_after(page, "</h1>")[1:] == [
        [name, str(size), f"{size / 60:.0%}"] for name, size in expected.sum(axis=1).items()
    ]
    text = text_of(page)
    parts = ["Our <news>", "except 7 with none", "The topics", "By label", "Method and scores"]
    assert sorted(parts, key=text.index) == parts and text.index("NPMI") > text.index(parts[-1])


def test_no_small_group_and_no_column_that_names_people_is_shown(counted, report):
    rows = {
        "text": themed_documents(60),
        "shop": ["east"] * 30 + ["west"] * 26 + ["lonely"] * 4,
        "author": ["busy"] * 20 + [f"once{row}" for row in range(40)],
        "mail": ["ann@example.org", "bob@example.org"] * 30,
        "year": ["2019", "2020"] * 28 + ["2011"] * 4,
    }
    counted.add_corpus("c", pd.DataFrame(rows), keep_columns=list(rows)[1:])
    counted.score(list(THEMES.values()), "c", "a")
    page = report(documents=0)
    assert table_after(page, "By shop")[0] == ["", "east", "west"]
    assert "4 documents in smaller groups" in page and "4 documents in years with under 5" in page
    assert not re.search("lonely|busy|once|example|2011|blockquote", page)
    assert re.findall(r'title="([^"]*): 28"', page) == ["2019", "2020"]


@pytest.mark.parametrize(
    ("dates", "period"),
    [
        (["2019", "2020", "2021"], "year"),
        (["2019-06-30", "2020-06-30"], "year"),
        (["2024-01", "2024-02", "2024-03"], "month"),
        (["2024-01-01", "2024-01-02", "2024-01-03"], "day"),
        ([f"2024-01-{day:02}" for day in range(1, 31)], "week"),  # A day has too few.
    ],
)
def test_time_goes_by_the_period_that_the_dates_have(counted, report, dates, period):
    rows = {"text": themed_documents(60), "date": dates * (60 // len(dates))}
    counted.add_corpus("c", pd.DataFrame(rows), keep_columns="date")
    counted.score([THEMES["birds"]], "c", "a")
    assert f"a {period}'s documents" in text_of(report(documents=0))


def test_quotations_are_short_different_and_masked(counted, report):
    texts = ["The bus is late every morning"] * 150 + [
        "the BUS is late, every morning!",
        "The bus is late every morning again",
        "A crowded bus: call +44 7700 900461 or ann@example.org",
        "rain " * 300 + "the bus was late " + "rain " * 300,
        "The soup is cold",
    ]
    counted.add_corpus("c", texts)
    counted.score([["bus", "late"], ["soup", "cold"]], "c", "a")
    quoted = quotations(report(documents=5))
    assert len(quoted) == 4 and max(map(len, quoted)) < 230
    assert sum("morning" in each for each in quoted) == 1
    assert "A crowded bus: call [number] or [e-mail]" in quoted
    assert quoted[-1] == "The soup is cold"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(Ann.O'Neil+x@mail.example.co.uk).", "([e-mail])."),
        (
            "Call (555) 010-0199, 06.12.34.56.78 or +447700900123.",
            "Call [number], [number] or [number].",
        ),
        ("tel:555\u20110199", "tel:[number]"),
        ("See https://example.org/u/ann?id=4.", "See [link]."),
        ("At 221B Baker Street, NW1 6XE", "At [address], [address]"),
        ("350 5th Ave, 12 rue de la Paix, Hauptstraße 5", "[address], [address], [address]"),
        ("On 2024-01-15 and 15/01/2024, in 1990-1995, 1,250,000 paid 3.50 for 2 good drives", None),
    ],
)
def test_contact_details_are_masked_and_dates_are_not(text, expected):
    assert masked(text) == (expected or text)
