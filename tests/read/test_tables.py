import bz2
import csv
import gzip
import io
import json
import lzma
import random

import lz4.frame
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from curation_assets.io.compression import decompressed, zstd
from curation_assets.io.examples import read_texts
from curation_assets.io.readers.parquet import read_parquet
from curation_assets.io.records import BadRecord, DamagedFile, OtherRecord
from curation_assets.resources.errors import CurateError

ROWS = [{"id": 1, "text": 'Café; "a", b\nc', "score": 0.5}, {"id": 2, "text": "二", "score": 3}]
JSONL = "".join(json.dumps(row) + "\n" for row in ROWS).encode()
CSV = 'id,text,score\n1,"Café; ""a"", b\nc",0.5\n2,二,3\n'
BOM = b"\xef\xbb\xbf"
CODECS = {"gz": gzip, "zst": zstd(), "lz4": lz4.frame, "bz2": bz2, "xz": lzma}


def parquet(table, **options):
    buffer = io.BytesIO()
    pq.write_table(table, buffer, **options)
    return buffer.getvalue()


SAVED = {
    "a.jsonl": JSONL,
    "A.JSONL": BOM + b"\r\n" + JSONL.replace(b"\n", b"\r\n \r\n"),
    "no-last-line-end.ndjson": JSONL.rstrip(),
    "joined.jsonl": b"".join(BOM + line for line in JSONL.splitlines(True)),
    "float-ids.jsonl": JSONL.replace(b'"id": 1', b'"id": 1.0'),
    "lines.json.gz": gzip.compress(JSONL),
    "unpacked-by-a-browser.jsonl.gz": JSONL,
    "part-00000": JSONL,
    "array.json": BOM + json.dumps(ROWS, indent=2).encode(),
    "indented.json": "\n".join(json.dumps(row, indent=2) for row in ROWS).encode(),
    "array.jsonl": json.dumps(ROWS).encode(),
    "spaced.csv": '"ID", "Text", "score"\n1, "Café; ""a"", b\nc", 0.5\n2, 二, 3\n'.encode(),
    "a.csv": CSV.encode(),
    "windows.CSV": BOM + CSV.replace("\n", "\r\n").encode(),
    "joined.csv": BOM + CSV.replace("2,二", "\ufeffid,text,score\n2,二").encode(),
    "title.csv": ("Export of texts,,\n,,\n" + CSV + ",,\n").encode(),
    "semicolons.csv": 'sep=;\n id ; text ;score;\n1;"Café; ""a"", b\nc";0.5;\n2;二;3;\n'.encode(),
    "a.tsv": 'id\ttext\tscore\n1\t"Café; ""a"", b\nc"\t0.5\n2\t二\t3\n'.encode(),
    "a.parquet": parquet(pa.Table.from_pylist(ROWS)),
    "000000_0": parquet(pa.Table.from_pylist(ROWS)),
    **{f"a.jsonl.{name}": codec.compress(JSONL[:9]) + codec.compress(JSONL[9:]) for name, codec in CODECS.items()},
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_documents(read, name):
    found = [(document.id, document.content, document.fields) for document in read(name, SAVED[name])]
    assert found == [(str(row["id"]), row["text"], {"score": row["score"]}) for row in ROWS]


@pytest.mark.parametrize("name", ["a.jsonl", "array.json", "a.parquet", *(f"a.jsonl.{name}" for name in CODECS)])
def test_truncation_is_reported(read, name):
    with pytest.raises(DamagedFile, match="truncated"):
        read(name, SAVED[name][:-3])


@pytest.mark.parametrize("codec", CODECS)
def test_members_of_any_size_and_padding(codec):
    chance = random.Random(0)
    members = [chance.randbytes(chance.choice([0, 9, 900])) + b"a" * chance.choice([0, 70_000]) for _ in range(40)]
    members.append(chance.randbytes(200_000))
    packed = b"".join(CODECS[codec].compress(member) for member in members) + bytes(100)
    assert decompressed(io.BufferedReader(io.BytesIO(packed))).read() == b"".join(members)


@pytest.mark.parametrize("pack", [bytes, zstd().compress])
def test_zstandard_with_its_dictionary_in_front(pack):
    members = [b"Record %d of a crawl, with number %d in it. " % (n, n * n) * 3 for n in range(300)]
    dictionary = zstd().train_dict(members, 2000)
    front = pack(dictionary.dict_content)
    packed = b"\x5d\x2a\x4d\x18" + len(front).to_bytes(4, "little") + front
    packed += b"".join(zstd().compress(member, zstd_dict=dictionary) for member in members)
    assert decompressed(io.BufferedReader(io.BytesIO(packed))).read() == b"".join(members)
    for damaged in (packed[:99], packed[: 8 + len(front)], packed[:8] + bytes(4) + packed[12:]):
        with pytest.raises(DamagedFile):
            decompressed(io.BufferedReader(io.BytesIO(damaged))).read()


def test_a_gzip_header_and_checksum_at_any_offset():
    named = io.BytesIO()
    with gzip.GzipFile("a-name.jsonl", "wb", fileobj=named) as file:
        file.write(b"second")
    for size in range(2**16 - 70, 2**16):
        packed = gzip.compress(bytes(size), 0) + named.getvalue()
        assert decompressed(io.BufferedReader(io.BytesIO(packed))).read() == bytes(size) + b"second"
    with pytest.raises(DamagedFile, match="corrupt"):
        decompressed(io.BufferedReader(io.BytesIO(packed[:99] + b"x" + packed[100:]))).read()


def test_a_download_that_never_started_is_truncated(read):
    with pytest.raises(DamagedFile, match="truncated"):
        read("a.jsonl.gz", b"")
    assert read("a.jsonl", b"") == []


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (b'{"text": "\xff"}', "not_utf8"),
        (b'{"text": "cut', "malformed"),
        (b"[1]", "malformed"),
        (b"[" * 100_000, "malformed"),
        (b'{"text": "a", "deep": ' + b"[" * 500 + b"]" * 500 + b"}", "malformed"),
        (b'{"body": "a"}', "missing_text"),
        (b'{"text": ["a"]}', "missing_text"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_a_bad_line_costs_that_line(read, line, reason):
    first, bad, last = read("a.jsonl", b'{"text": "one"}\n\n%b\n{"text": "four"}\n' % line)
    assert (first.record, bad.record, bad.reason, last.record, last.content) == (1, 3, reason, 4, "four")


def test_json_as_python_writes_it(read):
    row = {"id": 2**100, "text": "cut \ud83d and \0 😀", "score": float("nan")}
    (document,) = read("a.jsonl", json.dumps(row).encode())
    assert (document.id, document.content) == (str(2**100), "cut \ufffd and \0 😀")


def test_dotted_fields_and_nested_addresses(read):
    line = b'{"a.b": 7, "page": {"body": "words", "lang": "en"}, "metadata": {"url": "http://a.org/"}}'
    (document,) = read("a.jsonl", line, text="page.body", id="a.b")
    assert (document.id, document.content, document.url) == ("7", "words", "http://a.org/")
    assert document.fields == {"page": {"lang": "en"}, "metadata": {"url": "http://a.org/"}}


def test_an_array_longer_than_the_window(read):
    texts = [f"{n} " + "é" * 3000 for n in range(800)] + ["x" * 3_000_000]
    assert [document.content for document in read("a.json", json.dumps(texts).encode())] == texts


def test_csv_faults(read):
    records = read("a.csv", b'id,text\n1,one\n2,two,three\n3,\xff\n4,"a"b\n007,five\n')
    assert [getattr(record, "reason", None) for record in records] == [None, "malformed", "not_utf8", "malformed", None]
    assert (records[-1].record, records[-1].id) == (6, "007")
    for content, cause in [
        (b'id,text\n1,"one\n2,two\n', "line 2"),
        (b"text,text\na,b\n", "more than once"),
        (CSV.encode("utf-16"), "not UTF-8"),
    ]:
        with pytest.raises(DamagedFile, match=cause):
            read("a.csv", content)


def test_a_value_is_not_taken_for_the_header(read):
    assert [record.reason for record in read("a.csv", b"body,type\nwords,text\npixels,image\n")] == ["missing_text"] * 2


def test_a_number_that_may_be_thousands_stays_text(read):
    fields = [read("a.csv", b"text,a,b\n7,1.200,0.125\n".replace(b",", mark))[0].fields for mark in (b",", b";")]
    assert fields == [{"a": 1.2, "b": 0.125}, {"a": "1.200", "b": 0.125}]


def test_quotes_in_unquoted_tsv_and_semicolons_in_one_column(read):
    assert read("a.tsv", b'id\ttext\n1\t"Go," she said.\n')[0].content == '"Go," she said.'
    assert [document.content for document in read("a.csv", b"text\na; b\nc; d\n")] == ["a; b", "c; d"]


def test_parquet_types_and_a_bad_string(read):
    text = pa.array([b"one", b"\xff", b"three"]).view(pa.string())
    table = pa.table({"text": text, "seen": pa.array([1_700_000_000_123_456_789] * 3, pa.timestamp("ns"))})
    first, bad, last = read("a.parquet", parquet(table))
    assert (first.fields["seen"].microsecond, bad[:2], last.content) == (123_456, (2, "not_utf8"), "three")
    assert read("b.parquet", parquet(pa.table({"text": ["é".encode()]})))[0].content == "é"


@pytest.mark.parametrize("group", [7, 300, 1000])
@pytest.mark.parametrize("shares", [1, 2, 3, 16])
def test_shares_of_a_parquet_file_hold_each_row_once(group, shares):
    content = parquet(pa.table({"n": range(1, 1001)}), row_group_size=group)
    parts = [list(read_parquet(io.BufferedReader(io.BytesIO(content)), share, shares)) for share in range(shares)]
    assert [(row.record, row.values["n"]) for part in parts for row in part] == [(n, n) for n in range(1, 1001)]
    assert sum(map(bool, parts)) >= min(shares, 3)


def test_whole_files(read):
    assert read("a.md", BOM + "é\r\nb\r\n".encode())[0].content == "é\nb\n"
    assert read("a.py", b'{"a": 1}\nprint()\n')[0].content == '{"a": 1}\nprint()\n'
    assert read("A.HTM", b"<p>\xe9</p>")[0].content == b"<p>\xe9</p>"
    assert read("a.png", b"\x89PNG") == [OtherRecord("media_file")]
    for content in ("é".encode("latin-1"), "words".encode("utf-16-le")):
        assert read("a.txt", content) == [BadRecord(1, "not_utf8", "it is not UTF-8 text")]


def test_examples_for_other_stages(tmp_path):
    (tmp_path / "a.csv").write_text("My benchmark\nquestion;answer\nWhy, then?;So\nHow?;Thus\n")
    assert list(read_texts(tmp_path, "question")) == ["Why, then?", "How?"]
    with pytest.raises(CurateError, match=r"a\.csv.*no field 'text'"):
        list(read_texts(tmp_path))
    with pytest.raises(CurateError, match="No file matches"):
        list(read_texts(tmp_path / "*.jsonl"))


@pytest.mark.parametrize("before", [0, 500])
@pytest.mark.parametrize(
    "texts",
    [
        ['"The river rose.', "Nobody slept.", 'We left at dawn."', "plain"],
        ['"Well, he said', 'and a 5" nail', '"Stop" she said, "now"', '"Whole"'],
        ['"Never closed', *["plain"] * 300],
        ["plain", '"The last row'],
    ],
)
def test_each_row_of_an_unquoted_tsv_is_a_document(read, texts, before):
    texts = ["plain"] * before + texts
    for line in ("{0}\t{1}\n", "{1}\t{0}\n"):
        content = line.format("id", "text") + "".join(line.format(*row) for row in enumerate(texts))
        found = [(document.record, document.content) for document in read("a.tsv", content.encode())]
        assert found == list(enumerate(texts, 2))


@pytest.mark.parametrize("before", [0, 500])
@pytest.mark.parametrize("text", ["two\nlines", "def f():\n\treturn 1", 'a "b"', "a\tb", "long\n" * 500, '"a"\n2\tb'])
def test_a_quoted_tsv_keeps_its_cells_whole(read, text, before):
    texts, content = ["plain"] * before + [text, "last"], io.StringIO()
    csv.writer(content, delimiter="\t").writerows([("id", "text"), *enumerate(texts)])
    assert [document.content for document in read("a.tsv", content.getvalue().encode())] == texts


def test_quotes_that_could_be_either_are_refused(read):
    with pytest.raises(DamagedFile, match=r"line 2 may open a cell.*`quoted`"):
        read("a.tsv", b'text\n"one\ntwo"\nthree\n')
