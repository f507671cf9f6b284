"""How fast sources are listed and read: `python benchmarks/reading.py`.

The large file repeats real web texts, each with a new first line. The many-file cases use generated files.
"""

import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import count, cycle
from pathlib import Path

import polars as pl

from curation_assets.io.examples import find_files, open_input, read_texts
from curation_assets.io.readers.warc import read_warc
from curation_assets.project import Project
from curation_assets.resources.workers import Workers

SHARED = Path(os.environ.get("CURATE_SHARED", Path(__file__).resolve().parents[2] / "shared"))
LARGE_BYTES = int(os.environ.get("READING_BYTES", 10**9))


def timed(work: Callable[[], object], clock: Callable[[], float] = time.process_time) -> float:
    start = clock()
    work()
    return clock() - start


def project(folder: Path, path: str, store: str) -> Project:
    recipe = {"store": store, "sources": {"web": {"path": path, "preset": "none"}}, "shards": False}
    (folder / "recipe.yaml").write_text(json.dumps(recipe))
    return Project(folder)


def crawls(folder: Path) -> Iterator[tuple[str, str]]:
    pages = sorted((SHARED / "data" / "pages").glob("*.parquet"))
    writer = [sys.executable, SHARED / "tools" / "write_crawl.py", folder / "crawl", *pages[:3], "--files", "1"]
    subprocess.run(writer, check=True, capture_output=True)
    start = time.process_time()
    with open_input(find_files(folder / "crawl")[0]) as stream:
        records = sum(1 for _ in read_warc(stream))
    yield (
        f"WARC, {records:,} real pages, no extraction",
        f"{(time.process_time() - start) / records * 1000:.2f} ms a page",
    )


def tables(folder: Path) -> Iterator[tuple[str, str]]:
    texts = list(read_texts(SHARED / "data" / "text" / "web_c4.jsonl.gz"))
    with (folder / "large.jsonl").open("w") as file:
        size = 0
        for number, text in zip(count(), cycle(texts)):
            size += file.write(json.dumps({"id": number, "text": f"{number}\n{text}", "score": number % 100}) + "\n")
            if size > LARGE_BYTES:
                break
    table = pl.read_ndjson(folder / "large.jsonl", n_rows=30_000)
    table.write_ndjson(folder / "a.jsonl")
    table.write_parquet(folder / "a.parquet")
    table.write_csv(folder / "a.csv")
    table.write_json(folder / "a.json")
    (folder / "a.jsonl.gz").write_bytes(gzip.compress((folder / "a.jsonl").read_bytes(), 1))
    megabytes = table["text"].str.len_bytes().sum() / 1e6
    for name in ("a.jsonl", "a.jsonl.gz", "a.parquet", "a.csv", "a.json"):
        seconds = timed(lambda name=name: project(folder, name, f"store-{name}").run(["documents"], workers=0))
        yield f"{name[2:]} to stored documents", f"{megabytes / seconds:.0f} MB of text a CPU second"

    walls = {}
    for workers in (1, 2):
        with Workers(workers) as pool:
            project(folder, "a.jsonl", f"warm-{workers}").run(["documents"], workers=pool)
            large = project(folder, "large.jsonl", f"store-{workers}")
            walls[workers] = timed(
                lambda large=large, pool=pool: large.run(["documents"], workers=pool), time.perf_counter
            )
    figures = f"{walls[1]:.1f} s, {walls[2]:.1f} s ({walls[1] / walls[2]:.2f}x)"
    yield f"one {size / 1e9:.1f} GB JSONL file on 1 and 2 started workers", figures


def listings(folder: Path) -> Iterator[tuple[str, str]]:
    for label, snapshots, files in (("90,000 files", 1, 90_000), ("100 snapshots of 10 files", 100, 10)):
        for snapshot in range(snapshots):
            (below := folder / f"many-{files}" / str(snapshot)).mkdir(parents=True)
            for number in range(files):
                (below / f"{number}.jsonl").write_text(f'{{"text": "Text {snapshot} {number}"}}\n')
        time.sleep(0.1)  # Hashes of files that were written just now are not cached.
        many = project(folder, f"many-{files}/{{snapshot}}/*.jsonl", f"store-{files}")
        yield f"plan {label}: first, unchanged", f"{timed(many.plan):.2f} s, {timed(many.plan):.2f} s"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for measure in (crawls, tables, listings):
            for what, figure in measure(Path(scratch)):
                print(f"{what:<52}{figure}", flush=True)
