"""Input past a limit is refused, by a process that has caps on its memory and time."""

import gzip
import io
import subprocess
import sys
from pathlib import Path

import brotli
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from curation_assets.io.compression import zstd

MIB = 2**20
READER = """
import resource, sys
from curation_assets.io.examples import find_files
from curation_assets.io.examples import open_input
from curation_assets.io.formats import format_of, reader_of
from curation_assets.io.readers.reader import Allowance, Input
from curation_assets.resources.errors import CurateError

resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
for file in find_files(sys.argv[1]):
    found = []
    try:
        with open_input(file) as stream:
            opened = Input(stream, allowance=Allowance(file.size))
            for record in reader_of(format_of(file.name) or "text").read(opened):
                found.append(getattr(record, "reason", getattr(record, "cause", "document")))
    except CurateError as error:
        found.append(str(error))
    print(file.name, *dict.fromkeys(found))
"""


def padded(before, filling, mebibytes, after=b""):
    return zstd().compress(before) + zstd().compress(filling * MIB) * mebibytes + zstd().compress(after)


@pytest.mark.slow
def test_limits(tmp_path, crawl, files):
    page, table = crawl.response(b"<p>Words</p>"), io.BytesIO()
    repeated = pa.DictionaryArray.from_arrays([0] * 2000, ["a" * 4 * MIB])
    pq.write_table(pa.table({"text": repeated}), table, compression="zstd", store_schema=False)
    header = crawl.response(b"").replace(b"Content-Length: ", b"Content-Length: %d\r\nX: " % (100 * MIB + 43))[:-4]
    packed = {"gzip": gzip.compress(bytes(80 * MIB), 1), "br": brotli.compress(bytes(80 * MIB), quality=1)}
    cases = {
        "long-line.jsonl.zst": (padded(b'{"text": "', b"a", 100, b'"}\n{"text": "b"}\n'), "too_large document"),
        "bomb.jsonl.zst": (padded(b"", b"a", 20_000), "200 times its size"),
        "blank.jsonl.zst": (padded(b"", b"\n", 200), "blank lines"),
        "blank.warc.zst": (padded(page, b"\n", 200), "blank lines"),
        "long-record.json.zst": (padded(b'[{"text": "', b"a", 200), "64 MiB"),
        "deep.json": (b"[" * MIB, "nested too deeply"),
        "long-line.csv.zst": (padded(b"text\n", b"a", 200), "64 MiB"),
        "long.txt.zst": (padded(b"", b"a", 20_000), "too_large"),
        "long-header.warc.zst": (padded(b"WARC/1.0\r\n", b"a", 200), "256 KiB"),
        "long-record.warc.zst": (padded(header, b"a", 100, b"\r\n\r\n" + page), "too_large document"),
        "false-length.warc": (page.replace(b"Length: ", b"Length: 99999999999999"), "truncated"),
        "bomb.parquet": (table.getvalue(), "200 times its size"),
        "bomb.zip": (files.zip({"a.txt": bytes(300 * MIB)}), "200 times its size"),
        "bombs.zip": (files.zip({f"{n}.txt.zst": padded(b"", b"a", 60) for n in range(999)}), "200 times its size"),
        "nested.zip": (files.zip({"a.zip": files.zip({"b.zip": files.zip({"c.txt": "c"})})}), "limit of 1 other"),
        "bomb.tar.zst": (padded(files.tar({"a.txt": "a"}), b"\0", 20_000), "200 times its size"),
        "entities.xml": (b'<!DOCTYPE a [<!ENTITY b "c">]><mediawiki>&b;</mediawiki>', "no dump of MediaWiki"),
        "deep.xml": (b"<mediawiki>" + b"<a>" * MIB, "nested deeper"),
        "long-text.xml.zst": (padded(b"<mediawiki><page><title>", b"a", 200), "64 MiB"),
        "long-attribute.xml.zst": (padded(b'<posts><row Id="1" Body="', b"a", 200), "64 MiB"),
        "deep-templates.xml": (files.wiki(("A", 0, "{{a|" * 99_999), ("B", 0, "b")), "too_large document"),
    }
    for number, mark in enumerate(
        ["<ref>", "[[a]", "[http://a ", "<a ", "=", "* a\n", "{|\n|a\n", "( ", "\n==a==", "'"]
    ):
        cases[f"unclosed-{number}.xml"] = files.wiki(("A", 0, "a\n" + mark.replace("[[a]", "]]") * 200_000)), "document"
    for coding, body in packed.items():
        response = crawl.response(body, headers=f"Content-Type: text/html\r\nContent-Encoding: {coding}")
        cases[f"{coding}-body.warc"] = response + page, "too_large document"
    for name, (content, _) in cases.items():
        (tmp_path / name).write_bytes(content)
    root = Path(__file__).parents[2]
    result = subprocess.run([sys.executable, "-c", READER, tmp_path], cwd=root, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    outcomes = dict(line.split(" ", 1) for line in result.stdout.splitlines())
    assert {name: outcomes[name] for name, (_, expected) in cases.items() if expected not in outcomes[name]} == {}
