import re
import subprocess
import sys
from html import unescape

import pyarrow as pa
import pytest
from IPython.core.interactiveshell import InteractiveShell

import topicscope
from topicscope.notebook import MAX_ROWS, to_html

pytestmark = pytest.mark.slow

MARKUP = "</script><b>"
TEXT = f"owl {MARKUP} hawk"


@pytest.fixture(scope="module")
def results(tiny_gpt2, tmp_path_factory):
    warehouse = topicscope.Warehouse(tmp_path_factory.mktemp("notebook") / "none.duckdb")
    return {
        "find": warehouse.find(tiny_gpt2, "owl"),
        "ablate": warehouse.ablate(tiny_gpt2, "owl", passages=2),
        "steer": warehouse.steer(tiny_gpt2, TEXT, toward="tax", samples=2, max_tokens=3),
        "contribution": warehouse.trace(tiny_gpt2, TEXT),
        "heads": warehouse.trace(tiny_gpt2, TEXT, heads=True),
        "write": warehouse.trace(tiny_gpt2, TEXT, by="write"),
    }


def test_ipython_shows_results_as_html_and_they_stay_arrow_tables(mined, tmp_path):
    shell = InteractiveShell.instance(ipython_dir=str(tmp_path))
    try:
        rows = topicscope.Warehouse(mined.path).sql(
            "select ? as text, 0.12345::double as n", [MARKUP]
        )
        html = shell.display_formatter.format(rows)[0]["text/html"]
        assert type(rows) is pa.Table
        assert "<td>&lt;/script&gt;&lt;b&gt;</td><td>0.123</td>" in html
        shell.display_formatter.formatters["text/html"].for_type(pa.Table, lambda _: "own")
        topicscope.Warehouse(mined.path)
        assert shell.display_formatter.format(rows)[0]["text/html"] == "own"
    finally:
        InteractiveShell.clear_instance()


def test_a_long_table_is_cut_and_notes_are_shown(results):
    html = to_html(pa.table({"n": range(1000)}))
    assert html.count("<td>") == MAX_ROWS and "of 1,000 rows" in html
    assert "<p>The subject&#x27;s words: owl" in to_html(results["find"])


@pytest.mark.parametrize("name", ["contribution", "heads", "write"])
def test_a_trace_draws_itself_and_its_text_stays_text(results, name):
    rows = results[name]
    number = rows["head" if name == "heads" else "neuron"][0]
    html = to_html(rows).partition("</style>")[2]
    assert "color-mix" in html and f"{rows['layer'][0]}.{number}" in html
    assert ("image/svg+xml" in html) == (name != "write")
    assert "&lt;" in html and "<b>" not in html and "</s" not in html.replace("</span", "")
    for part in (rows.slice(0, 0), rows.select(["layer"]), rows.replace_schema_metadata()):
        assert "<table>" in to_html(part)


def shades(html):
    """The shaded tokens, and the values that they show when pointed at."""
    found = re.findall(r'<span title="([-\d.]+)" style="background[^>]*>([^<]*)', html)
    return "".join(unescape(token) for _, token in found), [float(value) for value, _ in found]


def test_a_neuron_and_its_contexts_draw_themselves_and_say_who_wrote_them(explained):
    neuron = explained.show("tiny", "1.3")
    [row] = neuron.to_pylist()
    contexts = explained.sql("from neuron_contexts where layer = 1 and neuron = 3 order by rank")
    text = "".join(token for each in row["contexts"] for token in each["tokens"])
    values = [value for each in row["contexts"] for value in each["activations"]]
    assert shades(to_html(contexts)) == (text, pytest.approx(values, abs=0.006))
    grouped, shown = shades(to_html(neuron))  # By pattern, and so in another order.
    assert all("".join(each["tokens"]) in grouped for each in row["contexts"])
    assert len(grouped) == len(text) and sorted(shown) == pytest.approx(sorted(values), abs=0.006)
    for html in map(to_html, (neuron, contexts)):
        assert "written text: no quotation" in html
    assert row["label"] in unescape(to_html(neuron))
    assert "color-mix" not in to_html(neuron.drop_columns("label"))


def test_contexts_without_each_tokens_activation_shade_their_own_token():
    texts = {"text_before": [MARKUP], "token": [" owl"], "text_after": [MARKUP]}
    rows = pa.table({"n": [7], "activation": [2.0], **texts})
    html = to_html(rows)
    assert shades(html) == (" owl", [2.0]) and "<td>7</td>" in html
    assert "<b>" not in html and "written" not in html
    assert shades(to_html(rows.set_column(1, "activation", pa.nulls(1)))) == ("", [])


def test_each_result_has_a_chart_that_saves_as_svg(results, tmp_path):
    for name, rows in results.items():
        topicscope.chart(rows).save(tmp_path / "chart.svg")
        marks = (tmp_path / "chart.svg").read_text().count("aria-roledescription=")
        assert marks >= len(rows), name
    with pytest.raises(topicscope.TopicscopeError, match="has a chart"):
        topicscope.chart(pa.table({"n": [1]}))


def test_text_cannot_end_a_charts_script(results):
    rows = results["steer"].set_column(2, "text", [[MARKUP] * 4])
    assert MARKUP not in topicscope.chart(rows).to_html()


def test_charts_and_tables_need_neither_streamlit_nor_torch():
    code = "import sys, topicscope.notebook; topicscope.chart; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "altair" in modules and not {"streamlit", "torch"} & set(modules)
