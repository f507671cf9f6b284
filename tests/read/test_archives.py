import gzip
import io
import json
import lzma

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from curation_assets.io.examples import read_texts
from curation_assets.io.records import DamagedFile, Document, UnknownFormat
from curation_assets.resources.errors import CurateError


def run(bench, **keys):
    return bench.recipe(sources={"web": {"path": "in", "preset": "none"} | keys}).run()


def arrow(new_writer, *texts):
    saved, table = io.BytesIO(), pa.table({"text": texts})
    with new_writer(saved, table.schema) as writer:
        writer.write_table(table, 1)
    return saved.getvalue()


def test_an_archive_gives_what_its_folder_would(bench, files):
    table = io.BytesIO()
    pq.write_table(pa.table({"text": ["three"]}), table)
    members = {
        "./set/README.md": "About",
        "set/a.jsonl.gz": gzip.compress(b'{"text": "one"}\nbad\n{"text": "two"}\n'),
        "set/b.parquet": table.getvalue(),
        "set/inner.zip": files.zip({"é.txt": "four"}),
        "__MACOSX/set/._b.parquet": b"\0\5",
    }
    archives = {
        "a.zip": files.zip(members),
        "b.tgz": gzip.compress(files.tar(members)),
        "c": lzma.compress(files.tar(members)),
    }
    for name, content in archives.items():
        bench.write(f"in/{name}", content)
    run(bench)
    expected = [
        ("a.jsonl.gz", 1, "one"),
        ("a.jsonl.gz", 2, None),
        ("a.jsonl.gz", 3, "two"),
        ("b.parquet", 1, "three"),
        ("inner.zip/é.txt", 1, "four"),
    ]
    query = "SELECT file, record, text FROM documents ORDER BY ALL"
    before = bench.sql(query)
    assert before == [(f"{name}/set/{file}", *rest) for name in archives for file, *rest in expected]
    bench.write("in/d.jsonl", ["five"])
    assert run(bench).processed == {"web/documents": 1} and bench.sql(query)[:-1] == before
    assert bench.sql("SELECT count(DISTINCT key) FROM documents") == [(16,)]


@pytest.mark.parametrize("size", [300, 700, 1024, 1100, 2048])
def test_a_tar_archive_that_is_cut_anywhere_is_damaged(read, files, size):
    with pytest.raises(DamagedFile, match="truncated"):
        read("a.tar", files.tar({"a.txt": "a" * 400, "b.txt": "b"})[:size])


def test_joined_tar_archives_are_read_whole(read, files):
    records = read("a.tar", files.tar({"a.txt": "a"}) + files.tar({"b.txt": "b"}))
    assert [record.content for record in records if isinstance(record, Document)] == ["a", "b"]


def test_a_damaged_member_costs_only_itself(bench, files):
    bench.write(
        "in/a.zip", files.zip({"a.jsonl.gz": gzip.compress(b'{"text": "a"}\n')[:-4], "b.jsonl": '{"text": "b"}'})
    )
    with pytest.raises(CurateError, match=r"a\.zip/a\.jsonl\.gz: it is truncated"):
        run(bench)
    run(bench, allow={"damaged_files": True})
    assert bench.verdicts() == [None, "read:damaged_file", None]


def test_a_webdataset_sample_is_one_document(bench, files):
    samples = {
        **{"0.jpg": b"\xff\xd8", "0.json": '{"url": "http://a.org/", "stars": 5, "caption": "nil"}', "0.txt": "zero"},
        **{"1.json": '{"text": "one", "caption": "uno"}', "1.png": b""},
        **{"2.json": '{"stars": 2, "caption": "dos"}', "2.pdf": files.pdf([(72, 200, "two")])},
    }
    bench.write("in/0.tar", files.tar({"LICENSE": "Terms"} | samples))
    run(bench)
    rows = [("0", "zero", "http://a.org/", 5), ("1", "one", None, None), ("2", "two", None, 2)]
    assert bench.sql("SELECT id, text, url, stars FROM corpus ORDER BY key") == rows
    run(bench, text_field="caption")
    assert bench.corpus() == ["nil", "uno", "dos"]


def test_a_saved_dataset_is_read_without_its_caches(bench):
    bench.write("in/train/data-00000-of-00001.arrow", arrow(pa.ipc.new_stream, "one", "two"))
    bench.write("in/train/cache-5f3a.arrow", arrow(pa.ipc.new_stream, "one"))
    bench.write("in/more.feather", arrow(pa.ipc.new_file, "three"))
    for name in ("train/state.json", "train/dataset_info.json", "dataset_dict.json"):
        bench.write(f"in/{name}", '{"splits": ["train"]}')
    run(bench)
    assert sorted(bench.corpus()) == ["one", "three", "two"]


@pytest.mark.parametrize(
    "row",
    [
        {"messages": [{"role": "user", "content": "Why?"}, {"role": "assistant", "content": "So."}]},
        {"conversations": [{"from": "human", "value": "Why?"}, {"from": "gpt", "value": "So."}], "text": None},
        {"chat": json.dumps([{"role": "user", "content": "Why?"}, {"role": "assistant", "content": "So."}])},
        {
            "messages": [
                {"role": "system", "content": ""},
                {"role": "user", "content": [{"type": "image"}, {"text": "Why?"}]},
                {"role": "assistant", "content": "So."},
            ]
        },
    ],
)
def test_chats(read, row):
    assert read("a.jsonl", json.dumps(row).encode())[0].content == "User: Why?\n\nAssistant: So."


def test_several_text_fields(bench):
    bench.write("in/a.jsonl", [{"q": "Why?", "a": {"n": 42}, "n": 1}, {"q": "How?", "a": {"n": None}}, {"q": "Who?"}])
    bench.write("in/b.csv", "Q,a.n\nWhen?,007\n")
    run(bench, text_field=["q", "a.n"])
    assert sorted(bench.corpus()) == ["How?", "When?\n\n007", "Who?", "Why?\n\n42"]
    with pytest.raises(CurateError, match="has no field 'anwser'"):
        run(bench, text_field=["q", "anwser"])


def test_notebooks_and_books(tmp_path, files):
    cells = [
        {"cell_type": "markdown", "source": ["# Tides\n", "![plot](data:image/png;base64,AAAA)"]},
        {"cell_type": "code", "source": "plot(x)", "outputs": [{"data": {"image/png": "AAAA"}}]},
        {"cell_type": "code", "source": []},
    ]
    (tmp_path / "a.ipynb").write_text(json.dumps({"cells": cells, "metadata": {"kernelspec": {"language": "R"}}}))
    (tmp_path / "b").write_bytes(files.epub())
    assert list(read_texts(tmp_path)) == ["# Tides\n\n```r\nplot(x)\n```", "# One\n\nIt began.\n\nThe énd."]


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("a.7z", b"7z\xbc\xaf\x27\x1c", "a 7z archive: unpack it"),
        ("a.xlsx", b"PK\x03\x04", "a spreadsheet: save it as CSV"),
        ("a.db", b"SQLite format 3\0", "a database"),
        ("inbox", b"From a@b.org Mon Jan  1 00:00:00 2024\nTo: c\n", "a mailbox"),
        ("a.sql", b"-- MySQL dump 10.13\n", "a database dump"),
        ("pubmed.xml", b"<?xml version='1.0'?><Articles><Article/></Articles>", "XML, and no dump"),
        ("a.dat", b"<?xml version='1.0'?>" + b"<a/>" * 300_000, "XML, and no dump"),
        ("export", b'[{"body": "a"}' + b',{"body": "a"}' * 99_999, "JSON without the text field"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_kinds_are_refused_by_what_they_are(read, name, content, kind):
    with pytest.raises(UnknownFormat, match=kind):
        read(name, content)


def test_the_refusal_does_not_advise_to_hide_the_file(bench):
    bench.write("in/a.docx", b"PK\x03\x04")
    bench.write("in/b.txt", "b")
    bench.write("in/pom.xml", "<project/>")
    with pytest.raises(CurateError, match="an office document: convert it") as refusal:
        run(bench, allow={"damaged_files": True})
    assert "allow" not in str(refusal.value)
    run(bench, allow={"unknown_formats": True})
    assert sorted(bench.verdicts(), key=str) == [None, None, "read:unknown_format"]


def test_tables_without_an_extension(read):
    for content in (b"id\ttext\n1\tone\n", b'"id","text"\r\n1,one\r\n', b'[\n {"text": "one"}]'):
        assert [document.content for document in read("export.txt", content)] == ["one"]


PLUGIN = """
from curation_assets.plugins import READERS, Document, Reader

def read(file):
    for number, text in enumerate(file.stream.read().decode().split("%"), 1):
        yield Document(number, text.{}())

READERS.add("fortune", Reader(read, extensions=("fortune",), holds_many=True))
"""


def test_a_plugin_adds_a_format(bench, files):
    bench.write("in/a.zip", files.zip({"a.fortune.gz": gzip.compress(b"one%two")}))
    bench.recipe(plugins=["mine.py"], sources={"web": {"path": "in", "preset": "none"}})
    for method, texts in ("upper", ["ONE", "TWO"]), ("title", ["One", "Two"]):
        bench.write("mine.py", PLUGIN.format(method))
        bench.run()
        assert bench.corpus() == texts
