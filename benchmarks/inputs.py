"""Inputs for the benchmarks, made from ../shared. All large texts here are generated."""

import re
import shutil
import subprocess
import sys
from functools import cache, wraps
from itertools import count

import numpy as np
import orjson
import polars as pl
from harness import DATA, SHARED, WORK


def kept(make):
    """Make a folder once, and give its path."""

    @wraps(make)
    def made(*arguments):
        folder = WORK / "inputs" / "-".join(map(str, [make.__name__, *arguments]))
        if not folder.exists():
            unfinished = folder.with_suffix(".unfinished")
            unfinished.mkdir(parents=True, exist_ok=True)
            make(unfinished, *arguments)
            unfinished.rename(folder)
        return folder

    return made


def read(name):
    return pl.read_ndjson(DATA / f"text/{name}.jsonl.gz", infer_schema_length=None)["text"].to_list()


@cache
def originals(kind):
    if kind in ("books", "web_c4"):
        return read(kind)
    if kind == "non-latin":
        return [text for text in read("multilingual_xquad_wiki") if len(text.encode()) > 1.5 * len(text)]
    web = pl.read_parquet(DATA / "reference/fineweb_verdicts.parquet")["text"].to_list()
    if kind == "web":
        return web
    size = {"short": 500, "tiny": 100}[kind]
    return [piece for text in web for piece in re.findall(rf"(?s)\S.{{{size - 50},{size + 50}}}[.!?](?=\s)", text)]


def generated(kind):
    """Endless rewordings of real texts. Each swaps a text's longer words among themselves, which keeps its language
    and statistics and makes it no duplicate; one in twenty is a near copy of the one before."""
    chance, templates = np.random.default_rng(0), []
    for text in originals(kind):
        pieces = np.array(re.split(r"([a-zà-ÿа-яα-ω\u0600-\u06ff]{4,}|[\u0900-\u0e7f\u4e00-\u9fff]{2})", text), object)
        words, uses = np.unique(pieces[1::2], return_inverse=True)
        templates.append((pieces, words, uses))
    while True:
        for index in chance.permutation(len(templates)):
            pieces, words, uses = templates[index]
            pieces[1::2] = chance.permutation(words)[uses]
            text = "".join(pieces.tolist())
            yield text
            if chance.random() < 0.05:
                yield f"{text} Read on."


def write(path, texts, size, numbers):
    with path.open("wb") as file:
        while size > 0:
            text, number = next(texts), next(numbers)
            row = {"id": f"d{number}", "url": f"https://site{number % 9973}.example/{number}", "text": text}
            file.write(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE))
            size -= len(text.encode())


@kept
def jsonl(folder, kind, megabytes, files):
    texts, numbers = generated(kind), count()
    for number in range(files):
        write(folder / f"{number:05}.jsonl", texts, megabytes * 1e6 / files, numbers)


@kept
def parquet(folder, megabytes):
    pl.scan_ndjson(jsonl("web", megabytes, 1) / "*.jsonl").sink_parquet(folder / "all.parquet", row_group_size=2000)


@kept
def snapshots(folder, number, files):
    texts, numbers = generated("short"), count()
    for snapshot in range(number):
        (folder / f"{snapshot:03}").mkdir()
        for file in range(files):
            write(folder / f"{snapshot:03}/{file:05}.jsonl", texts, 20_000 / files, numbers)


@kept
def crawls(folder, number):
    """The crawl as several snapshots, which are deduplicated apart and so each cost the same."""
    for snapshot in range(number):
        shutil.copytree(crawl(), folder / f"{snapshot:03}")


@kept
def crawl(folder):
    tables = sorted((DATA / "pages").glob("*.parquet"))
    subprocess.run([sys.executable, SHARED / "tools/write_crawl.py", folder, *tables], check=True)
