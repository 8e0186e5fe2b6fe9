import bz2
import csv
import gzip
import io
import json
import lzma
import os
import re
import threading

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import zstandard
from hypothesis import assume, given
from hypothesis import strategies as st

from tests.ingest.readers.documents import CSV, EXPECTED, FRAME, ROWS, TEXTS, read, texts
from topicscope import TopicscopeError
from topicscope.ingest.readers import files
from topicscope.ingest.readers.options import ReadOptions
from topicscope.ingest.readers.sources import open_documents

TABLES = {
    "plain.csv": CSV,
    "semicolons.csv": FRAME.to_csv(index=False, sep=";"),
    "commas-above.csv": "Posts, 2024\nBy day, in full\n" * 3 + FRAME.to_csv(index=False, sep=";"),
    "declared.csv": "sep=|\n" + FRAME.to_csv(index=False, sep="|"),
    "tabs.tsv": FRAME.to_csv(index=False, sep="\t"),
    "unicode-text.txt": FRAME.to_csv(index=False, sep="\t"),
    "case.csv": CSV.replace("id,label,text", " ID ,Label,  TEXT "),
    "title.csv": "Comments,,\nExported:,today,\n,,\n" + CSV,
    "fenced.csv": f"```csv\n{CSV}```\n",
    "bare-title.csv": "Text\n" + CSV,
    "empty-rows.csv": CSV.replace("\n8", "\n\n,,\n8") + ",,\n\n",
    "only-candidate.csv": CSV.replace("text", "Story"),
    "with-index.csv": FRAME.to_csv(),
    "array.json": json.dumps(ROWS, indent=2),
    "wrapped.json": json.dumps({"message": "success", "data": ROWS}),
    "lines.jsonl": "\n\n".join(json.dumps(row, ensure_ascii=False) for row in ROWS),
    "wiki_00": "\n".join(map(json.dumps, ROWS)),
    "lists.json": json.dumps(FRAME.to_dict("list")),
    **{f"{orient}.json": FRAME.to_json(orient=orient) for orient in ("columns", "split", "table")},
}


@pytest.mark.parametrize("name", TABLES)
def test_tables_as_people_save_them(save, name):
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"):
        for newline in ("\n", "\r\n", "\r"):
            assert (
                read(save(name, TABLES[name].replace("\n", newline).encode(encoding))) == EXPECTED
            )


@pytest.mark.parametrize("compress", [gzip, bz2, lzma, zstandard])
def test_compression_is_told_by_content_and_may_have_several_streams(save, compress):
    data = CSV.encode()
    joined = compress.compress(data[:30]) + compress.compress(data[30:])
    assert read(save("a.csv.gz", joined)) == EXPECTED
    with pytest.raises(TopicscopeError, match="cut short"):
        read(save("a.csv.gz", joined[:-12]))


def test_parquet_and_spreadsheets(tmp_path):
    FRAME.to_parquet(tmp_path / "a.parquet")
    with pd.ExcelWriter(tmp_path / "a.xlsx") as workbook:
        pd.DataFrame({"Notes": ["Made on Monday"]}).to_excel(workbook, sheet_name="About")
        FRAME.to_excel(workbook, sheet_name="Posts", index=False, startrow=3, startcol=1)
    assert read(tmp_path / "a.parquet") == read(tmp_path / "a.xlsx") == EXPECTED
    with pd.ExcelWriter(tmp_path / "b.xlsx") as workbook:
        FRAME.to_excel(workbook, sheet_name="All")
        FRAME[:1].to_excel(workbook, sheet_name="First")
    with pytest.raises(TopicscopeError, match="--sheet: All, First"):
        read(tmp_path / "b.xlsx")
    assert read(tmp_path / "b.xlsx", sheet="first") == EXPECTED[:1]


@pytest.mark.parametrize(
    "source",
    [
        FRAME,
        FRAME.set_index("id").rename_axis("key"),
        [FRAME[:1], FRAME[1:]],
        pl.DataFrame(ROWS),
        pa.Table.from_pylist(ROWS),
        ROWS,
        FRAME.to_dict("list"),
    ],
    ids=lambda source: type(source).__name__,
)
def test_python_tables(source):
    assert read(source) == EXPECTED


def test_python_texts_and_tokens():
    query = duckdb.sql("select unnest(?) as story", params=[TEXTS])
    for source in (TEXTS, iter(TEXTS), np.array(TEXTS), pa.array(TEXTS), FRAME["text"], query):
        assert texts(source) == TEXTS
    assert texts(pl.Series(TEXTS)) == texts(pd.Series([*TEXTS, None])) == TEXTS
    tokens = [["new york", "mp3"], [], ["owl"]]
    for source in (tokens, pa.table({"words": tokens}), pd.DataFrame({"text": tokens})):
        assert open_documents(source, ReadOptions()).reading.is_tokenized
        assert read(source, ["record", "text"]) == [(0, "new_york mp3"), (2, "owl")]
    assert read({"train": FRAME[:1], "test": FRAME[1:2]}, ["split"]) == [("train",), ("test",)]


cells = st.text(st.characters(codec="utf-8", exclude_characters="\r\0\ufeff"), max_size=30)
documents = st.lists((cells | st.text('ab ,;|"\t\n\\', max_size=12)).map("w{}".format), min_size=1)


@given(documents, st.sampled_from(",;\t|"), st.sampled_from([0, 1]), st.sampled_from([0, 1]))
def test_any_text_survives_csv(tmp_path_factory, written, delimiter, quoting, has_id):
    # A quoted cell with tabs on its later lines can also be rows of a TSV without quoting.
    assume(delimiter != "\t" or not any(re.search(r"\n.*\t", text) for text in written))
    out = io.StringIO()
    rows = [("id", "text"), *enumerate(written)]
    csv.writer(out, delimiter=delimiter, quoting=quoting).writerows(r[1 - has_id :] for r in rows)
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(out.getvalue().encode())
    assert texts(path, encoding="utf-8") == written


@given(documents, st.integers(2, 10), st.booleans(), st.sampled_from(["utf-8", "utf-16"]))
def test_json_is_the_same_in_chunks_of_any_size(
    tmp_path_factory, written, size, is_array, encoding
):
    records = [{"n": -1.5e10, "meta": {"ok": True}, "text": text} for text in written]
    lines = "\r\n".join(map(json.dumps, records))
    path = tmp_path_factory.getbasetemp() / ("any.json" if is_array else "any.jsonl")
    path.write_bytes((json.dumps(records, indent=1) if is_array else lines).encode(encoding))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "CHUNK_BYTES", 4 * size)
        assert texts(path) == written


@given(st.binary(max_size=60) | st.text('{}[]",:;\n\t texid01', max_size=60).map(str.encode))
def test_any_bytes_are_read_or_refused(tmp_path_factory, data):
    for suffix in ("txt", "csv", "json", "xlsx", "parquet", "gz"):
        path = tmp_path_factory.getbasetemp() / f"junk.{suffix}"
        path.write_bytes(data)
        try:
            assert all(text.strip() for text in texts(path))
        except TopicscopeError as error:
            assert "junk" in str(error) or "Record" in str(error)


@pytest.mark.parametrize(
    "line", ["rain fell; we left", "rain, then sun", '"Rain" he said', '"Rain']
)
def test_one_column_is_never_split(save, line):
    assert texts(save("a.csv", f"text\nowls hunt\n{line}\n")) == ["owls hunt", line]
    assert texts(save("a.csv", f"text\n{line}\n{line}\n")) == [line, line] or line == '"Rain'


def test_tsv_without_quoting(save):
    written = ['"Owls" hunt', '"Rain fell', 'we "left" early', '"Fog came', 'he is 6 ft 2"']
    rows = "".join(f"{number}\t{text}\n" for number, text in enumerate(written))
    assert texts(save("a.tsv", f"id\ttext\n{rows}")) == written


def test_a_label_that_looks_like_a_column_name_is_no_header(save):
    path = save("a.csv", "story,kind\nowls hunt at night,review\nrain fell on us,comment\n")
    assert texts(path) == ["owls hunt at night", "rain fell on us"]


@pytest.mark.parametrize("index", [[0, 1, 2], ["a", "b", "c"]])
def test_a_row_below_an_unnamed_index_is_no_header(save, index):
    frame = pd.DataFrame({"type": ["text", "link", "text"], "story": TEXTS}, index=index)
    assert texts(save("a.csv", frame.to_csv())) == TEXTS


def test_a_document_that_looks_like_a_column_name_is_no_header(save):
    written = ["owls hunt mice", "Comment", "tax law now"]
    assert texts(save("a.csv", "\n".join(["feedback", *written]))) == written
    path = save("b.csv", "story,kind\r\r\nowls hunt mice,news\r\r\ntax law now,post\r\r\n")
    assert texts(path) == written[::2]


def test_python_lists_that_are_no_token_lists():
    assert texts({"name": "reviews", "texts": TEXTS}) == TEXTS
    assert not open_documents([b"owls hunt"], ReadOptions()).reading.is_tokenized
    with pytest.raises(TopicscopeError, match="rows, not lists of words"):
        read([(text, "label") for text in TEXTS])


def test_files_named_for_splits(save, tmp_path):
    for name in ("train-00000-of-00001.csv", "test.csv", "metadata.csv"):
        save(name, "text\nowls hunt")
    assert read(tmp_path, ["split"]) == [("test",), ("train",)]
    assert read(tmp_path / "test.csv", ["split"]) == [(None,)]


def test_flags_settle_what_is_ambiguous(save):
    path = save("a.csv", "3,owls hunt at night\n4,rain fell on us\n")
    with pytest.raises(TopicscopeError, match="--header or --no-header"):
        read(path)
    assert read(path, ["label", "text"], header=False, label_column="1")[0] == (
        "3",
        "owls hunt at night",
    )
    path = save("b.csv", "question,answer\nwhere do owls hunt,in the dark wood\n")
    with pytest.raises(TopicscopeError, match="--text-column: 'question', 'answer'"):
        read(path)
    assert texts(path, text_column="Answer") == ["in the dark wood"]
    russian = "совы охотятся ночью в тёмном лесу"
    path = save("c.txt", russian.encode("cp1251"))
    with pytest.raises(TopicscopeError, match="--encoding"):
        read(path)
    assert texts(path, encoding="cp1251") == [russian]


def test_long_cells_and_odd_json(save):
    long = "owl " * 700_000
    assert texts(save("a.csv", f'id,text\n1,"{long}"\n')) == [long]
    assert texts(save("a.json", json.dumps([{"text": long}]))) == [long]
    odd = '{"Text": "half \\ud83d pair", "n": NaN}\n{"text": null}\n{"TEXT": "owls"}'
    assert texts(save("a.jsonl", odd)) == ["half ? pair", "owls"]
    assert texts(save("b.jsonl", '{"post": {"body": "owls"}}'), text_column="post.body") == ["owls"]


def test_text_files_folders_and_globs(save, tmp_path, monkeypatch):
    save("d/train/birds/10.txt", "owls hunt\nat night\n\nand sleep\n")
    save("d/train/birds/2.txt", "larks\x0csing")
    save("d/README.md", "About this folder")
    save("d/.DS_Store", b"\0\0\0\1")
    save("d/scan.pdf", "%PDF-1.4")
    assert read(tmp_path / "d", ["document_id", "split", "label"]) == [
        ("train/birds/2.txt", "train", "birds"),
        ("train/birds/10.txt", "train", "birds"),
    ]
    monkeypatch.chdir(tmp_path)
    lines = ["larks\x0csing", "owls hunt", "at night", "and sleep"]
    assert texts("d/**/*.txt") == texts("d", text_unit="line") == lines
    assert texts(["d/train/birds/2.txt", "d/*/*/*.txt"]) == lines
    assert len(texts("d", text_unit="paragraph")) == 3
    assert texts(save("[1].txt", "owls")) == ["owls"]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[CSV.encode()]).start()
    assert read(tmp_path / "pipe", format="csv") == EXPECTED
