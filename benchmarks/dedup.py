"""Near-dedup against brute force on real texts, and each layer's speed on one core, on generated text.

python benchmarks/dedup.py [MEGABYTES [WORDS_A_DOCUMENT]]
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

from curation_assets.resources.workers import WORKER_ENVIRONMENT

os.environ.update(WORKER_ENVIRONMENT)

import numpy as np
import polars as pl

from curation_assets.project import Project
from curation_assets.stages.dedup.audit import similar_pairs
from curation_assets.stages.dedup.settings import Near
from curation_assets.text.buffers import lists
from curation_assets.text.minhash import shingles, sign

TEXTS = Path(os.environ.get("CURATE_SHARED", Path(__file__).resolve().parents[2] / "shared")) / "data" / "text"


def read(name):
    return pl.read_ndjson(TEXTS / f"{name}.jsonl.gz", infer_schema_length=None)


def project(folder, path, **dedup):
    source = {"path": str(path), "preset": "none", "dedup": dedup}
    (folder / "recipe.yaml").write_text(json.dumps({"sources": {"web": source}, "shards": False}))
    return Project(folder)


def accuracy(folder, name, threshold):
    documents, near = read(name), Near(threshold=threshold)
    members, offsets = shingles(documents["text"], near.shingling)
    sets = lists(pl.Series(members), offsets).list.unique()
    pairs = similar_pairs(sets, sets, threshold).filter(pl.col("row") < pl.col("sampled")).sort("sampled")
    keys = near.lsh.band_keys(sign(members, offsets, near.signature_length))
    proposed = (keys[pairs["sampled"]] == keys[pairs["row"]]).any(axis=1)
    expected = set()
    for later, earlier, _ in pairs.iter_rows():
        if earlier not in expected:
            expected.add(later)

    ours = project(folder, TEXTS / f"{name}.jsonl.gz", near={"threshold": threshold})
    ours.run(workers=0)
    rows = {id: row for row, id in enumerate(documents["id"])}
    links = ours.sql("SELECT id, duplicate_of FROM decisions WHERE stage = 'dedup'").rows()
    dropped = {(rows[id], rows[original]) for id, original in links}
    recall = len(expected & {later for later, _ in dropped}) / len(expected)
    precision = len(dropped & set(pairs.select("sampled", "row").rows())) / len(dropped)
    figures = f"{len(pairs):6} {proposed.mean():9.4f} {len(expected):8} {recall:7.4f} {precision:9.4f}"
    print(f"{name:26} {threshold:9} {figures}")


def generate(path, megabytes, length):
    """Words drawn from real web text. Three in ten documents are near-copies, and each opens with a stock line."""
    words = read("web_c4")["text"].str.extract_all(r"\S+").explode().drop_nulls()
    random, line = np.random.default_rng(0), 25
    with path.open("wb") as file:
        while file.tell() < megabytes * 10**6:
            drawn = random.integers(len(words), size=(min(megabytes, 20) * 150_000 // length, length))
            copies = np.flatnonzero(random.random(len(drawn)) < 0.3)
            drawn[copies] = drawn[random.integers(len(drawn), size=len(copies))]
            drawn[copies, -1] = random.integers(len(words), size=len(copies))
            drawn[:, :line] = drawn[random.integers(100, size=len(drawn)), :line]
            lines = lists(words.gather(drawn.ravel()), np.arange(0, drawn.size + 1, line)).list.join(" ")
            texts = lists(lines, np.arange(0, len(lines) + 1, length // line)).list.join("\n")
            texts.to_frame("text").write_ndjson(file)


def speed(folder, megabytes, length):
    text = folder / "generated.jsonl"
    generate(text, megabytes, length)
    [built] = project(folder, text).run(["documents"], workers=0).results.values()
    size = built.artifact.stats["left"]["read"]["bytes"] / 10**6
    print(
        f"\n{size:.0f} MB of generated text in {built.artifact.stats['in']:,} documents, reading and storing included"
    )
    print(f"{'':34} {'CPU seconds':>11} {'MB/s':>6}")
    alone = {"exact": False, "near": False}
    for label, asset, dedup in [
        ("signatures", "signatures", {}),
        ("clusters", "duplicate_clusters", {}),
        ("clusters after a threshold edit", "duplicate_clusters", {"near": {"threshold": 0.7}}),
        ("lines", "repeated_lines", {"lines": True, **alone}),
        ("normalised lines", "repeated_lines", {"lines": {"normalise": True}, **alone}),
        ("passages", "repeated_passages", {"passages": True, **alone}),
    ]:
        started = time.process_time()
        project(folder, text, **dedup).run([asset], workers=0)
        seconds = time.process_time() - started
        print(f"{label:34} {seconds:11.2f} {size / seconds:6.0f}")


def main(megabytes=200, length=500):
    with tempfile.TemporaryDirectory() as folder:
        print(f"{'':26} threshold  pairs  proposed  to drop  recall precision")
        for name in ("neardup_licences", "labelled_neardup_articles"):
            for threshold in (0.5, 0.7, 0.8, 0.9):
                accuracy(Path(folder), name, threshold)
        speed(Path(folder), megabytes, length)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
