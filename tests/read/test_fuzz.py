"""Whatever the bytes, a reader yields records that can be stored, or names the damage."""

import gzip
import io
import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from curation_assets.io.compression import decompressed, zstd
from curation_assets.io.fields import FieldNames
from curation_assets.io.formats import read_file
from curation_assets.io.records import DamagedFile, Document

ROWS = [{"id": n, "text": f"Text é {n}", "meta": {"url": "http://a.org/", "tags": [n]}} for n in range(5)]
PIECES = [b"\0", b"\xff", b'"', b"\n", b"\r", b"\\ud800", b"[", b"}", b",", b"\t", b"-", b"9" * 30, b"WARC/1.0\r\n"]


def samples(crawl):
    jsonl = "".join(json.dumps(row) + "\n" for row in ROWS).encode()
    table = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(ROWS), table, compression="none")
    packed = gzip.compress(b"<p>Words</p>", mtime=0)
    headers = "Content-Type: text/html\r\nContent-Encoding: gzip\r\nTransfer-Encoding: chunked"
    warc = crawl.response(b"%x\r\n%b\r\n0\r\n\r\n" % (len(packed), packed), headers=headers) * 3
    arc = (
        b"filedesc://a 0.0.0.0 19990101000000 text/plain 0\n\n"
        + b"http://a/ 0 19990101000000 text/html 6\n<html>\n" * 3
    )
    return {
        "jsonl": [jsonl, gzip.compress(jsonl, mtime=0), zstd().compress(jsonl)],
        "json": [json.dumps(ROWS, indent=1).encode()],
        "csv": [b'id,text,n\n1,"a ""b""\nc",2\n2,d,3\n'],
        "tsv": [b'id\ttext\n1\t"a"\n2\td\n'],
        "parquet": [table.getvalue()],
        "warc": [warc, arc, crawl.of("a", "b")],
    }


def mutate(content, chance):
    for _ in range(chance.randint(1, 4)):
        start = chance.randrange(len(content) + 1)
        piece = chance.choice([*PIECES, b"", chance.randbytes(2), content[start // 2 : start]])
        content = content[:start] + piece + content[start + chance.choice([0, 1, len(piece), len(piece), 50]) :]
    return content


@pytest.mark.parametrize("format", ["jsonl", "json", "csv", "tsv", "parquet", "warc"])
def test_mutated_files(crawl, format):
    chance, originals = random.Random(format), samples(crawl)[format]
    documents = refusals = 0
    for _ in range(1000):
        stream = decompressed(io.BufferedReader(io.BytesIO(mutate(chance.choice(originals), chance))))
        try:
            found = [record for record in read_file(stream, format, FieldNames()) if isinstance(record, Document)]
        except DamagedFile:
            refusals += 1
            continue
        numbers = [document.record for document in found]
        assert numbers == sorted(set(numbers))
        texts = [text for document in found for text in (document.content, document.id, document.url)]
        pa.array(texts, pa.binary())  # Raises on half a surrogate pair.
        documents += len(found)
    assert documents and refusals
