import gzip
import json
import tracemalloc

import pytest

from tests.ingest.readers.documents import CSV, EXPECTED, ROWS, read, texts
from topicscope import TopicscopeError
from topicscope.ingest.readers import files, limits
from topicscope.ingest.readers.options import ReadOptions
from topicscope.ingest.readers.sources import open_documents


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "id,text\n1,owls hunt\n2,rain, then sun\n3,fog\n", "row 3, has 3 cells"),
        ("a.csv", 'id,text\n1,"owls hunt\n2,rain\n', "line 2, opens a quote"),
        ("a.csv", "text,Text \nowls,rain\nfog,sun", "--text-column"),
        ("a.csv", "id,year\n1,1999\n", "--text-column"),
        ("a.jsonl", '{"text": "owls"}\n{"text": \n{', "line 2, is not valid JSON"),
        ("a.json", '[{"text": "owls"}, {"text": "rain"}', "not valid JSON"),
        ("a.json", '["owls",\n"he said ""rain"" twice"]', "line 2, is not valid JSON"),
        ("a.json", '[{"text": 5}]', "int values"),
        ("a.json", '{"a":' * 100 + "1" + "}" * 100, "nested"),
        ("a.json", '[{"a":' * 100_000, "nested"),
        ("a.xml", "<mediawiki>" + "<a>" * 100, "nested"),
        ("a.xml", '<!DOCTYPE m [<!ENTITY a "b">]><mediawiki/>', "document type"),
        ("a.xml", "<html>owls</html>", "no Wikipedia dump"),
        ("a.parquet", "owls", "damaged"),
        ("a.xlsx", b"PK\x03\x04owls", "no spreadsheet"),
        ("a.zip", b"PK\x03\x04" + bytes(100), "Unpack it"),
    ],
    ids=lambda value: value[:16],
)
def test_bad_files_name_the_cause(save, name, content, cause):
    with pytest.raises(TopicscopeError, match=cause):
        read(save(name, content))


def test_mistakes_are_refused_before_any_reading(save, tmp_path):
    good, other = save("a.csv", CSV), save("b.csv", CSV.replace("label", "kind"))
    for source, options, cause in [
        ([good, tmp_path / "gone.csv"], {}, "no file or folder"),
        (["gone.csv"], {}, "no file or folder"),
        ([good, other], {"label_column": "label"}, r"b\.csv.*id, kind, text"),
        (save("c.txt", "owls"), {"label_column": "label"}, "no columns"),
        (good, {"encoding": "rot13"}, "Unknown encoding"),
        (good, {"delimiter": ",,"}, "one mark"),
        (42, {}, "Cannot read documents from int"),
    ]:
        with pytest.raises(TopicscopeError, match=cause):
            open_documents(source, ReadOptions(**options))


@pytest.mark.parametrize("name", ["a.txt", "a.csv", "a.json"])
def test_limit_on_a_document(save, monkeypatch, name):
    monkeypatch.setattr(limits, "MAX_DOCUMENT_CHARACTERS", 100)
    long = "owl " * 50
    content = {"a.txt": long, "a.csv": f'id,text\n1,"{long}"\n', "a.json": json.dumps([long])}
    with pytest.raises(TopicscopeError, match="limit of 100 characters"):
        read(save(name, content[name]))


@pytest.mark.parametrize("wrap", ['{"data": %s}', '[{"text": "owls"}, {"data": %s}]'])
def test_a_json_value_just_over_the_limit_is_refused_before_it_is_parsed(save, monkeypatch, wrap):
    content = wrap % json.dumps([{"text": 'o "[\\'}] * 50_000)
    path = save("a.json.gz", gzip.compress(content.encode()))
    monkeypatch.setattr(files, "CHUNK_BYTES", 1 << 14)
    monkeypatch.setattr(limits, "MAX_LOADED_CHARACTERS", len(content) - 50)
    tracemalloc.start()
    try:
        with pytest.raises(TopicscopeError, match=f"limit of {len(content) - 50:,} characters"):
            read(path)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 2 * len(content)
    monkeypatch.setattr(limits, "MAX_LOADED_CHARACTERS", len(content))
    assert texts(path)


def test_json_lines_are_read_in_any_length(save, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LOADED_CHARACTERS", 200)
    assert read(save("a.json", "\n".join(map(json.dumps, ROWS * 20)))) == EXPECTED * 20
    with pytest.raises(TopicscopeError, match="JSON Lines"):
        read(save("a.json", json.dumps(ROWS * 20)))
