"""The Topic sets page with two corpora, kept columns and outliers."""

import re

import pytest

from tests.dashboards.conftest import parameters
from tests.scoring_fixtures import add_texts
from tests.tiny_models import THEMES, themed_documents
from topicscope.dashboards.pages.sets.excerpts import document, excerpt

pytestmark = pytest.mark.slow

pytest_plugins = ["tests.scoring_fixtures"]

DAYS = ["2024-01-15", "2024-01-22", "2024-09-15"]


def test_a_corpus_ranks_its_own_sets_and_says_how_much_of_others_it_scores(visit, counted):
    add_texts(counted, "few", "owl hawk / cat dog eel / cat law / tax dog")
    counted.score([["cat", "dog"], ["cat", "law"]], "few", "own")
    counted.score([THEMES["birds"], THEMES["money"], THEMES["weather"]], "themes", "foreign")

    def ranked(**asked):
        page = visit(counted, "sets", corpus="few", **asked)
        return [parameters(link)["set"] for link in page.links("<b>")], page.text

    assert ranked()[0] == ["own"]
    names, text = ranked(others=True)
    assert names == ["own", "foreign"]  # Although owl and hawk have an NPMI of 1.
    assert "1 of 3 scored" in text
    assert (
        "From themes, " in visit(counted, "sets", view="topics", corpus="few", set="foreign").text
    )


def test_shares_are_drawn_by_label_column_and_time(visit, counted):
    documents = [
        {"text": text, "label": list(THEMES)[i % 6], "shop": i % 25, "day": DAYS[i % 3]}
        for i, text in enumerate(themed_documents(150))
    ]
    counted.add_corpus("shops", documents, keep_columns=["shop", "day"])
    counted.score(list(THEMES.values()), "shops", "a")
    counted.rename("a", 0, "<b>Birds")
    page = visit(counted, "sets", view="shares")
    for part in (
        "By label",
        "30 documents in smaller groups",
        "Over time, by day",
        "a week's",
        "0 <b>Birds",
    ):
        assert part in page.text
    assert "By day" not in page.text
    weeks = re.search(r'class="columns">(.*?)</span>', page.markup)[1]
    assert (weeks.count("<i"), weeks.count("title=")) == (35, 3)
    assert "Label NMI1.00" in visit(counted, "sets").text
    assert "Label NMI1.00on shops" in visit(counted, "sets", corpus="themes").text
    assert "documents of shops" in visit(counted, "sets", view="shares", corpus="themes").text


def test_lists_lead_with_the_layer_and_k_and_a_negative_npmi_has_a_bar(visit, copied):
    options = visit(copied, "sets", view="topics").app.selectbox(key="control-set").options
    assert any(each.startswith("Attention by context · layer 1 · K = 6 · ") for each in options)
    copied.score([["owl", "tax"]], "themes", "apart")
    assert re.search(r'<b>-0\.\d+</b><span><i style="width:[1-9]', visit(copied, "sets").markup)


def test_the_overlap_leaves_outliers_out_of_the_matrix_too(visit, counted):
    counted.score({-1: ["cat", "dog", "eel"], 0: ["tax", "law"]}, "pets", "a")
    counted.score([["cat", "dog", "eel", "tax"]], "pets", "b")
    page = visit(counted, "sets", view="overlap", set="a", other="b")
    assert "1 at most. Outlier topics are left out." in page.text
    assert re.findall(r'<span title="[^>]*>(\d+)<', page.markup) == ["1"]


def test_an_excerpt_is_the_passage_with_most_of_the_words_and_opens_to_the_whole():
    text = "owl " * 5 + "rain " * 200 + "A hawk, an owl and a wren. " + "rain " * 200 + "end"
    shown = excerpt(text, ["owl", "hawk", "wren"])
    assert re.findall("<mark>(.*?)</mark>", shown) == ["hawk", "owl", "wren"]
    row = {"text": text, "weight": 1, "document_id": "a", "label": None}
    assert "rain end</p></details>" in document(row, ["owl"], 5_000)
    assert "Its first 500 characters" in document(row, ["owl"], 500)


@pytest.mark.parametrize(
    ("word", "text", "expected"),
    [
        ("covid-19", "COVID-19 or covid-1984", ["COVID-19"]),
        ("हिन्दी", "यह हिन्दी है, हिन्द नहीं", ["हिन्दी"]),
        ("new_york", "New York, not York", ["New York"]),
        ("\u0131s\u0131", "ISI", ["ISI"]),
        ("!", "owl!", []),
    ],
)
def test_words_of_any_shape_are_marked(word, text, expected):
    assert re.findall("<mark>(.*?)</mark>", excerpt(text, [word])) == expected
