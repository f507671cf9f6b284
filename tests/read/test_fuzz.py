"""Whatever the bytes, a reader yields records that can be stored, or names the damage."""

import gzip
import io
import json
import os
import random
import re
from itertools import groupby

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from curation_assets.io.compression import decompressed, zstd
from curation_assets.io.fields import FieldNames
from curation_assets.io.formats import format_names, read_file
from curation_assets.io.records import BadRecord, DamagedFile, Document, Member, NoText
from curation_assets.io.wikitext import Wiki

ROWS = [{"id": n, "text": f"Text é {n}", "meta": {"url": "http://a.org/", "tags": [n]}} for n in range(5)]
UNPARSED = ("text", "lines", "html", "media", "xml")
PIECES = [b"\0", b"\xff", b'"', b"\n", b"\r", b"\\ud800", b"[", b"}", b",", b"\t", b"-", b"9" * 30, b"WARC/1.0\r\n"]


WIKITEXT = """{{Infobox a|b = {{convert|1|to|2|km2|mi}}|c={{coord|1|2|N|3|4|E}}}}
'''A''' [[b|c]]<ref>d</ref> <math>e</math>
== F ==
* {{val|1|2|e=3}} {{frac|1|2}} {{birth date|1900|1|2}} [[File:g.png|[[h]]]] [http://i j] {{quote|k}} <!-- l -->
{|
! colspan="2" | m
|-
| rowspan=2 | n || {{chem|H|2}}
|}"""
TABLE = "<table><tr><td rowspan=2 colspan=3>a<sup>2</sup><td><table><tr><td>b</table><tr><td>c</table><pre>d</pre>"


def arrow(new_writer):
    saved, table = io.BytesIO(), pa.Table.from_pylist(ROWS)
    with new_writer(saved, table.schema) as writer:
        writer.write_table(table, 2)
    return saved.getvalue()


def samples(crawl, files):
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
    members, sample = {"a.txt": "one", "b.jsonl": jsonl}, {"1.txt": "one", "1.json": '{"a": 1}'}
    return {
        "jsonl": [jsonl, gzip.compress(jsonl, mtime=0), zstd().compress(jsonl)],
        "json": [json.dumps(ROWS, indent=1).encode()],
        "csv": [b'id,text,n\n1,"a ""b""\nc",2\n2,d,3\n'],
        "tsv": [b'id\ttext\n1\t"a"\n2\td\n'],
        "parquet": [table.getvalue()],
        "arrow": [arrow(pa.ipc.new_stream), arrow(pa.ipc.new_file)],
        "zip": [files.zip(members | {"c.zip": files.zip(members)})],
        "tar": [files.tar(members).rstrip(b"\0") + bytes(1100), files.tar(sample).rstrip(b"\0") + bytes(1100)],
        "wikipedia": [files.wiki(("A", 0, WIKITEXT), ("B", 0, "b"))],
        "stackexchange": [files.posts({"Id": 1, "PostTypeId": 1, "Body": TABLE}, {"PostTypeId": 2, "ParentId": 1})],
        "notebook": [json.dumps({"cells": [{"cell_type": "code", "source": ["a"]}], "metadata": {}}).encode()],
        "epub": [files.epub()],
        "pdf": [
            files.pdf([(72, 90 + 12 * n, "Some words of a line that is hyphen-") for n in range(4)], [(9, 9, "2")])
        ],
        "warc": [warc, arc, crawl.of("a", "b")],
    }


def mutate(content, chance):
    if chance.random() < 0.3:  # Formats with fixed offsets get past their first check only if no byte moves.
        place = chance.randrange(len(content))
        return content[:place] + chance.randbytes(1) + content[place + 1 :]
    for _ in range(chance.randint(1, 4)):
        start = chance.randrange(len(content) + 1)
        piece = chance.choice([*PIECES, b"", chance.randbytes(2), content[start // 2 : start]])
        content = content[:start] + piece + content[start + chance.choice([0, 1, len(piece), len(piece), 50]) :]
    return content


def text_of(document):
    try:
        return document.convert(document.content) if document.convert else document.content
    except NoText:
        return None


@pytest.mark.parametrize("format", [name for name in format_names() if name not in UNPARSED])
def test_mutated_files(crawl, files, format):
    chance, originals = random.Random(format), samples(crawl, files)[format]
    outcomes = set()
    for _ in range(int(os.environ.get("FUZZ_ROUNDS", 300))):
        stream = decompressed(io.BufferedReader(io.BytesIO(mutate(chance.choice(originals), chance))))
        try:
            records = list(read_file(stream, format, FieldNames()))
        except DamagedFile:
            outcomes.add("refused")
            continue
        for _, of_one_file in groupby(records, lambda record: isinstance(record, Member)):
            numbers = [record.record for record in of_one_file if isinstance(record, Document | BadRecord)]
            assert numbers == sorted(set(numbers))
        found = [record for record in records if isinstance(record, Document)]
        texts = [text_of(document) for document in found]
        names = [record.name for record in records if isinstance(record, Member)]
        # This raises on half a surrogate pair.
        pa.array([*texts, *names, *(text for each in found for text in (each.id, each.url))], pa.binary())
        outcomes.add("read" if any(texts) else "refused")
    assert outcomes == {"read", "refused"}


def test_mutated_markup():
    chance, wiki = random.Random(0), Wiki({})
    marks = [
        *[
            "{{",
            "}}",
            "[[",
            "]]",
            "|",
            "=",
            "{|",
            "|}",
            "!",
            "<ref>",
            "</math>",
            "<!--",
            "²",
            "\n*",
            "\n|",
            "<nowiki>",
            "&#1;9&#2;",
            "<table>",
            "<td>",
        ]
    ]
    for _ in range(int(os.environ.get("FUZZ_ROUNDS", 300))):
        text = WIKITEXT + TABLE
        for _ in range(8):
            start = chance.randrange(len(text))
            text = text[:start] + chance.choice(marks) + text[start + chance.choice([0, 1, 5]) :]
        assert not re.search("[\x01-\x03\U000f0001]", wiki.markdown(text))
