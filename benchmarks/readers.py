"""Each reader's speed, and its memory on ten times as much: `python benchmarks/readers.py [NAME...]`.

A rate is MB of uncompressed input a CPU second, from the file to documents with their text, before they are stored.
Memory is the growth of a fresh process's peak over that of reading a small file of the same kind.
"""

import bz2
import io
import json
import os
import re
import subprocess
import sys
import tarfile
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from curation_assets.io.examples import find_files, read_texts
from curation_assets.io.files import open_file
from curation_assets.io.formats import read_input
from curation_assets.io.readers.reader import Allowance, ReadOptions
from curation_assets.io.records import Document

DATA = Path(os.environ.get("CURATE_SHARED", Path(__file__).resolve().parents[2] / "shared")) / "data"
Files = Iterator[tuple[str, bytes]]


@cache
def texts(name: str = "web_c4") -> list[str]:
    return list(read_texts(DATA / "text" / f"{name}.jsonl.gz"))


def wikipedia(copies: int) -> bytes:
    dump = bz2.decompress(next((DATA / "dumps").glob("enwiki-latest*")).read_bytes())
    start, end = dump.index(b"<page>"), dump.rindex(b"</page>") + len(b"</page>")
    return dump[:start] + dump[start:end] * copies + dump[end:]


def stackexchange(copies: int) -> bytes:
    rows = b"\n".join(re.findall(rb"<row .*/>", (DATA / "dumps" / "Posts.xml").read_bytes()))
    return b"<posts>%b</posts>" % b"".join(
        rows.replace(b'Id="', b'Id="%d0000' % n).replace(b'TypeId="%d0000' % n, b'TypeId="') for n in range(2 * copies)
    )


def json_lines(row: Callable[[str], dict], copies: int) -> bytes:
    return "".join(json.dumps(row(text)) + "\n" for text in texts()).encode() * copies


def table(write: Callable, copies: int) -> bytes:
    saved = io.BytesIO()
    write(saved, pa.table({"text": texts() * copies}))
    return saved.getvalue()


def write_arrow(saved: io.BytesIO, rows: pa.Table) -> None:
    with pa.ipc.new_stream(saved, rows.schema) as writer:
        writer.write_table(rows, 1000)


def write_parquet(saved: io.BytesIO, rows: pa.Table) -> None:
    pq.write_table(rows, saved, 1000, compression="none", use_dictionary=False)


def zipped(files: Files) -> bytes:
    saved = io.BytesIO()
    with zipfile.ZipFile(saved, "w") as archive:
        for name, content in files:
            archive.writestr(name, content)
    return saved.getvalue()


def tarred(files: Files) -> bytes:
    saved = io.BytesIO()
    with tarfile.open(fileobj=saved, mode="w") as archive:
        for name, content in files:
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return saved.getvalue()


def named(extension: str, contents: list[str], copies: int) -> Files:
    return ((f"{n % 50}/{n}.{extension}", text.encode()) for n, text in enumerate(contents * copies))


def samples(copies: int) -> Files:
    for n, text in enumerate(texts() * copies):
        yield from ((f"{n}.json", b'{"n": %d}' % n), (f"{n}.txt", text.encode()))


def notebook(code: str) -> str:
    return json.dumps(
        {"cells": [{"cell_type": "code", "source": cell.splitlines(True)} for cell in code.split("\n\n")]}
    )


def pdfs(copies: int) -> Files:
    papers = sorted((DATA / "pdf" / "jose").glob("*.pdf")) * copies
    return ((f"{n}.pdf", path.read_bytes()) for n, path in enumerate(papers))


def books(copies: int) -> Files:
    package = '<item id="a" href="a.xhtml"/><itemref idref="a"/>'
    for n, text in enumerate(texts("books") * copies):
        files = {
            "META-INF/container.xml": '<rootfile full-path="a.opf"/>',
            "a.opf": package,
            "a.xhtml": text.replace("\n\n", "<p>"),
        }
        yield f"{n}.epub", zipped((name, content.encode()) for name, content in files.items())


INPUTS: dict[str, Callable[[int], bytes]] = {
    "plain.jsonl": partial(json_lines, lambda text: {"text": text}),
    "chats.jsonl": partial(
        json_lines, lambda text: {"messages": [{"role": "user", "content": part} for part in text.split("\n", 3)]}
    ),
    "table.parquet": partial(table, write_parquet),
    "table.arrow": partial(table, write_arrow),
    "wikipedia.xml": wikipedia,
    "stackexchange.xml": stackexchange,
    "texts.zip": lambda copies: zipped(named("txt", texts(), copies)),
    "texts.tar": lambda copies: tarred(named("txt", texts(), copies)),
    "webdataset.tar": lambda copies: tarred(samples(copies)),
    "repositories.tar": lambda copies: tarred(named("py", texts("code"), copies)),
    "notebooks.tar": lambda copies: tarred(named("ipynb", list(map(notebook, texts("code"))), copies)),
    "epubs.tar": lambda copies: tarred(books(copies)),
    "pdfs.tar": lambda copies: tarred(pdfs(copies)),
}


def read(path: str) -> tuple[float, float]:
    """The CPU seconds that it took, and the process's peak memory in MB."""
    (file,), start = find_files(path), time.process_time()
    options = ReadOptions(source_code="repositories" in path)
    for record in read_input(partial(open_file, file), file.name, options, False, Allowance(file.size)):
        if isinstance(record, Document) and record.convert:
            record.convert(record.content)
    return time.process_time() - start, peak()


def peak() -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


if __name__ == "__main__":
    if sys.argv[1:2] == ["--read"]:
        (_, before), (seconds, after) = map(read, sys.argv[2:])
        rate = Path(sys.argv[3]).stat().st_size / 1e6
        print(f"{rate / seconds:6.0f} MB/s on {rate:3.0f} MB, {after - before:+4.0f} MB of memory")
        sys.exit()
    for name in sys.argv[1:] or INPUTS:
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder, f"{copies}-{name}") for copies in (1, 10)]
            for path, copies in zip(paths, (1, 10), strict=True):
                path.write_bytes(INPUTS[name](copies))
            print(f"{name:<20}", end="", flush=True)
            subprocess.run([sys.executable, __file__, "--read", *paths], check=True)
