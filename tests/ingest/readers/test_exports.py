"""Files as survey tools, chat programs and reference managers export them."""

import json
import re

import pandas as pd
import pytest

from tests.ingest.readers.documents import CSV, TEXTS, read, texts
from topicscope import TopicscopeError
from topicscope.ingest.readers.options import ReadOptions
from topicscope.ingest.readers.small_inputs import read_columns, read_texts
from topicscope.ingest.readers.sources import open_documents

SAID = ["owls hunt at night", "rain fell on us", "fog came in late"]
ANSWERS = "".join(f"2024-05-1{n} 08:00,{n},{text}\n" for n, text in enumerate(SAID))


def test_a_question_above_dates_is_a_header(save):
    assert texts(save("a.csv", f"Sent,Stars,What did you see today?\n{ANSWERS}")) == SAID
    stamps = "".join(f"Tue May 14 2024 0{n}:00 GMT+0200,{text}\n" for n, text in enumerate(SAID))
    assert texts(save("b.csv", f"Sent,What did you see today?\n{stamps}")) == SAID


@pytest.mark.parametrize("first", ["n/a,,the first real answer", "2024-05-01,,fine"])
def test_a_first_document_is_not_taken_for_a_header(save, first):
    with pytest.raises(TopicscopeError, match="--no-header"):
        read(save("a.csv", f"{first}\n{ANSWERS}"))


@pytest.mark.parametrize(
    "below", ["When?,How many?,What did you see?\n", "Day,Count,Sighting\nid1,id2,id3\n"]
)
def test_further_header_rows_are_skipped_and_counted(save, below):
    documents = open_documents(save("a.csv", f"Sent,Q1,Q2\n{below}{ANSWERS}"), ReadOptions())
    assert next(documents.batches)["text"].to_pylist() == SAID
    assert documents.skipped == {"header": below.count("\n")}


@pytest.mark.parametrize("start", ["last spring,4", ",", "n/a,n/a"])
def test_a_first_document_with_no_date_is_kept(save, start):
    path = save("a.csv", f"Sent,Q1,Q2\n{start},larks sang all day\n{ANSWERS}")
    assert texts(path) == ["larks sang all day", *SAID]


def test_a_table_under_the_name_txt_is_no_prose(save):
    path = save("a.txt", "KY\tNT\n" + "".join(f"k{n}\t{text}\t\n" for n, text in enumerate(SAID)))
    assert texts(path) == SAID
    assert len(texts(path, text_unit="line")) == 4
    assert texts(save("b.txt", CSV)) == TEXTS
    for prose in (["\towls hunt", "\train fell"], ["call, text, write", "or not"], ["a\tb"]):
        assert texts(save("c.txt", "\n".join(prose))) == prose


@pytest.mark.parametrize(
    ("start", "date"),
    [
        ("{} - Ida Moe: ", "25/12/2023, 18:04"),
        ("[{}] Ida Moe: ", "12/25/23, 6:04:11\u202fPM"),
        ("{} Ida Moe: ", "2023-12-25T18:04:11Z"),
        ("[{}] <Ida> ", "18:04"),
        ("{}\tIda Moe:\t", "00:18:04"),
    ],
)
def test_a_chat_is_refused_as_lines_and_read_as_messages(save, start, date):
    said = [*SAID[:2], "note: fog\nand more fog"]
    path = save("a.txt", "".join(f"{start.format(date)}{t}\n" for t in [*said, "<photo>"]))
    with pytest.raises(TopicscopeError, match=r"are records.*--text-unit message"):
        read(path)
    [batch] = open_documents(path, ReadOptions(text_unit="message"), ["date", "author"]).batches
    assert batch["text"].to_pylist() == said
    assert batch["kept"][0].as_py() in ([date, "Ida Moe"], [date, "Ida"])
    assert len(texts(path, text_unit="line")) == 5


def test_verses_and_years_start_no_messages(save):
    for lines in (["3:16 For so", "3:17 For not"], ["1999 was wet", "2001 was dry"]):
        assert texts(save("a.txt", "\n".join(lines))) == lines


def test_formatted_text_is_joined_and_is_no_list_of_tokens(save):
    cells = [["owls h", {"bold": 1, "text": "unt"}], [{"text": "rain"}, {"text": "fell"}], []]
    path = save("a.json", json.dumps([{"text": cell} for cell in cells]))
    assert texts(path) == ["owls hunt", "rain fell"]
    assert not open_documents(path, ReadOptions()).reading.is_tokenized


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "Title,Summary\nowls at night,they hunt for mice\n"),
        ("a.csv", "3,owls hunt at night\n4,rain fell on us\n"),
        ("a.csv", "id,text\n1,owls\n2,rain, then sun\n"),
        ("a.csv", "text,text\nowls,rain\n"),
        ("a.json", '[{"text": 5}]'),
        ("a.html", "<p>owls</p>"),
        ("a.txt", "[10:00] Ida: owls\n[10:01] Bo: rain"),
        ("a.txt", "совы охотятся ночью в тёмном лесу".encode("cp1251")),
    ],
    ids=lambda value: ascii(value[:12]),
)
def test_a_message_names_a_flag_only_where_there_are_flags(save, name, content):
    with pytest.raises(TopicscopeError) as refusal:
        read_texts(save(name, content))
    assert not re.search(r"--\w", str(refusal.value))
    with pytest.raises(TopicscopeError, match=r"--\w"):
        read(save(name, content))


def test_named_columns_keep_their_cells_as_typed(tmp_path):
    rows = [[" It is the ", " iris", None], ["1, 2, 3,", "007", 'a "b"\nc'], ["x", " ", "NA"]]
    frame = pd.DataFrame(rows, columns=["Text", "next", "against"])
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame.to_csv(tmp_path / "a.txt", index=False, sep="\t")
    frame.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    frame.to_parquet(tmp_path / "a.parquet")
    names = ["text", "next", "against", "versus"]
    for source in (*tmp_path.iterdir(), frame):
        found = read_columns(source, names[:2], names[2:])
        assert found == [dict(zip(names, [*row, None], strict=True)) for row in rows]


def test_named_columns_take_numbers_and_refuse_gaps(save):
    [row] = read_columns([{"text": "3, 4,", "next": 5.0}], ["text", "next"])
    assert row["next"] == "5"
    for content, cause in [
        ("text,next\na,b\n,\nc,\n", "Row 2 has no 'next'"),
        ("text,word\na,b\n", "'next'. Choose from: text, word"),
        ("text,next\n", "between 1 and"),
    ]:
        with pytest.raises(TopicscopeError, match=cause):
            read_columns(save("a.csv", content), ["text", "next"])
