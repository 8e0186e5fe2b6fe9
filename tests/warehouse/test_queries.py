import csv
import io
import json
import os
import sys

import pytest

from tests.conftest import run_command
from topicscope import TopicscopeError
from topicscope.terminal import printable
from topicscope.warehouse.query.cells import jsonable


def test_search_puts_promoted_topics_first_then_more_matches_then_a_neurons_own(mined):
    found = mined.search("Owl, HAWK", limit=10_000).to_pylist()
    topics = mined.sql("from neuron_topics where layer < 2 or path like '%-i'").to_pylist()
    expected = sorted(
        (topic for topic in topics if {"owl", "hawk"} & {*topic["words"]}),
        key=lambda t: (
            t["polarity"] == "neg",
            -len({"owl", "hawk"} & {*t["words"]}),
            t["layer_share"] >= 0.05,
            -t["npmi"],
            t["topic_id"],
        ),
    )
    assert [row["topic_id"] for row in found] == [topic["topic_id"] for topic in expected] != []
    assert {row["layer_share"] >= 0.05 for row in found} == {True, False}


def test_search_takes_filters_and_says_which_run_it_read(mined, cli, caplog):
    flags = ["--paths", "hi-c", "--layers", "0-1", "--polarity", "neg", "--limit", 3]
    found = cli("search", "owl", "rain", "tax", *flags, "--format", "json").json()
    assert [(row["path"], row["layer"] < 2, row["polarity"]) for row in found] == [
        ("hi-c", True, "neg")
    ] * 3
    assert "Searching run tiny-run" in caplog.text
    assert " ".join(found[0]["words"]) in cli("search", "owl", "rain", "tax", *flags).out


def test_search_suggests_words_and_takes_sql_as_text(mined, cli, caplog):
    assert (
        cli("search", "sparow", "x'); drop table runs; --").out
        == "No topic holds any of these words.\n"
    )
    assert "Similar words: sparrow" in caplog.text


def test_show_prints_the_word_pool_word_sets_and_topics(mined, cli):
    [topic] = mined.sql("from neuron_topics order by npmi desc, topic_id limit 1").to_pylist()
    out = cli("show", "tiny", topic["path"], topic["layer"], topic["neuron"], "--pools").out
    assert "(run tiny-run)" in out and "that it promotes" in out and "that it suppresses" in out
    assert f"1. {' '.join(topic['words'])}\n      NPMI {topic['npmi']:.3f}" in out
    assert f"word set: {' '.join(topic['word_set'])}" in out
    brief = cli("show", "tiny", topic["path"], topic["layer"], topic["neuron"]).out
    assert " ".join(topic["words"]) in brief and "word set:" not in brief and "--pools" in brief


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["show", "gpt2", "hi-c", 0, 0], "Unknown model 'gpt2'. Choose from: tiny."),
        (["show", "tiny", "hi", 0, 0], "Unknown path 'hi'"),
        (["show", "tiny", "hi-c", 3, 0], "layer must be between 0 and 2"),
        (["show", "tiny", "lo-c", 0, 16], "neuron must be between 0 and 15"),
        (["show", "tiny", "direction", 0, 0], "No run has mined direction layer 0"),
        (["show", "tiny", "1.2"], "`topicscope show tiny hi-i 1 2` prints its mined topics"),
        (["show", "tiny", "fires", 1, 2], "`topicscope explain "),
        (["show", "tiny", "1.40"], "neuron must be between 0 and 39"),
        (["show", "tiny", "1,2"], "such as 7.1201"),
        (["show", "tiny", "hi-c", 1], "not as 'hi-c 1'"),
        (["search", "owl", "--run", "other"], "Unknown run 'other'"),
        (["search", " "], "at least one word"),
        (["sql", "select nothing from pools"], '"nothing" not found'),
        (["sql", "selct 1"], "syntax error"),
        (["sql", "delete from stored.pools"], "read-only"),
        (["sql", "select 1; select 2"], "one SELECT"),
    ],
)
def test_a_mistake_gets_one_line(mined, cli, arguments, cause):
    outcome = cli(*arguments)
    assert outcome.code == 1 and cause in outcome.err and outcome.err.count("\n") == 1


def test_sql_writes_no_file(mined, tmp_path):
    with pytest.raises(TopicscopeError, match="read-only"):
        mined.sql(f"copy runs to '{tmp_path / 'out.csv'}'")
    assert not (tmp_path / "out.csv").exists()


def test_sql_prints_text_as_text_in_every_format(mined, cli):
    query = "select '=1+1' a, '[red]' || chr(27) b, ['x', 'y'] c, -1.5 d, 'nan'::double e, 1 a"
    assert cli("sql", query, "--format", "json").json() == [
        {"a": "=1+1", "b": "[red]\x1b", "c": ["x", "y"], "d": -1.5, "e": None, "a_1": 1}
    ]
    _, row = csv.reader(io.StringIO(cli("sql", query, "--format", "csv").out))
    assert row[:4] == ["'=1+1", "[red]\x1b", '["x", "y"]', "-1.5"]
    assert r"[red]\x1b" in cli("sql", query).out
    assert cli("sql", "select 1 where false", "--format", "json").json() == []


def test_csv_leaves_numbers_alone_and_keeps_guarded_cells_distinct(warehouse, cli, caplog):
    plain = ["-5", "+447700900123", "-1.5e-3", "'-5", "it's", "a\rb"]
    guarded = ["=a", "'=a", "''=a", "-5+A1", "-5\n", " @a", "\r", "-inf"]
    warehouse._database.create()
    listed = ", ".join("'" + text.replace("'", "''") + "'" for text in plain + guarded)
    outcome = cli("sql", f"select unnest([{listed}]) as id", "--format", "csv")
    _, *cells = (cell for (cell,) in csv.reader(io.StringIO(outcome.out, newline="")))
    assert cells == plain + [f"'{text}" for text in guarded]
    assert "formulas: 8. --format json and Parquet" in caplog.text


def test_status_lists_corpora_models_and_runs(mined, cli):
    listed = cli("status", "--format", "json").json()
    assert [(row["kind"], row["name"]) for row in listed] == [
        ("corpus", "themes"),
        ("model", "tiny"),
        ("mine run", "tiny-run"),
    ]
    assert "672 pools" in listed[-1]["contents"]


def test_reading_makes_no_warehouse(warehouse, cli):
    assert "no warehouse" in cli("status").out
    assert "no warehouse" in cli("sql", "select 1").err
    assert not warehouse.path.exists()


@pytest.mark.parametrize("arguments", [["--help"], ["sql", "select count(*) from neuron_topics"]])
def test_quick_commands_import_nothing_heavy(mined, monkeypatch, arguments):
    monkeypatch.setenv("TOPICSCOPE_WAREHOUSE", str(mined.path))
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    outcome = run_command(*arguments)
    imported = {line.rpartition("|")[2].strip() for line in outcome.err.splitlines()}
    assert outcome.code == 0 and "typer" in imported
    assert not imported & {"torch", "numba", "transformers", "pandas", "scipy", "streamlit"}


@pytest.mark.parametrize("style", ["table", "csv"])
def test_piped_output_is_utf_8_in_any_locale(warehouse, style):
    warehouse._database.create()
    outcome = run_command(
        *("sql", "select '猫 é' as word", "--format", style, "-w", warehouse.path),
        env=os.environ | {"PYTHONIOENCODING": "windows-1252"},
        encoding="utf-8",
    )
    assert outcome.out.splitlines()[-1] == "猫 é"


FAILS_LATE = "select if(range < 1000000, range, error('too far')) as n from range(1200000)"


def test_a_table_fetches_only_the_rows_that_it_prints(mined, cli):
    outcome = cli("sql", f"{FAILS_LATE}; -- all of it")
    *_, last_row, note = outcome.out.splitlines()
    assert last_row.strip() == "999" and note.startswith("First 1,000 rows")


@pytest.mark.parametrize("style", ["csv", "json"])
def test_rows_are_printed_as_they_come(mined, cli, style):
    outcome = cli("sql", FAILS_LATE, "--format", style)
    assert outcome.code == 1 and "too far" in outcome.err and outcome.err.count("\n") == 1
    assert "99999" in outcome.out


AWKWARD = """
    with texts as (
        select
            range as n,
            [
                'owl', ' owl', '', '=1', ' -x', chr(160) || '@', chr(9), 'a,b', 'a"b', '猫', 'a\\b',
                'a' || chr(10), chr(27) || '[m', chr(8238), chr(127), '%s', null
            ][n % 17 + 1] as text,
            [
                0.0::double, '-0.0', 1, 'nan', '-inf', 1e-4, 9.9e-5, 1e10, 9999999999, 1e16, null,
                sin(n), sin(n) * 10 ** (n % 41 - 20)
            ][n % 13 + 1] as number
        from range(3000)
    )
    select {} from texts
"""
EVERY_TYPE = """
    *, number::float as "=single", n % 2 = 0 as flag, n::hugeint as huge, n * 0.25 as exact,
    [text, text || n] as texts, if(n % 5 > 0, range(n % 3), null) as ids, [[number], null] as deep,
    {'a': text} as pair, map([1], [text]) as lookup, date '2020-01-01' + n::int as day,
    null as nothing, 'a'::enum('a') as choice, 'a'::blob as bytes, [n, 1]::int[2] as fixed
"""


@pytest.mark.parametrize("columns", [EVERY_TYPE, "text", "number"], ids=["all", "text", "number"])
@pytest.mark.parametrize("is_terminal", [False, True])
def test_many_rows_print_as_csv_and_json_would(mined, cli, columns, is_terminal, monkeypatch):
    def cell(value):
        if isinstance(value, list | dict):
            value = json.dumps(jsonable(value), ensure_ascii=False)
        if not isinstance(value, str):
            return value
        text = printable(value) if is_terminal else value
        is_formula = text.lstrip().startswith(tuple("=+-@")) or text.startswith("\t")
        return f"'{text}" if is_formula else text

    query = AWKWARD.format(columns)
    rows, expected = mined.sql(query).to_pylist(), io.StringIO()
    writer = csv.writer(expected, lineterminator="\n")
    writer.writerows(map(cell, row) for row in [rows[0], *(row.values() for row in rows)])
    monkeypatch.setattr(sys.stdout, "isatty", lambda: is_terminal)
    assert cli("sql", query, "--format", "csv").out.split("\n") == expected.getvalue().split("\n")
    objects = ",\n ".join(json.dumps(jsonable(row)) for row in rows)
    assert cli("sql", query, "--format", "json").out.split("\n") == f"[{objects}]\n".split("\n")
