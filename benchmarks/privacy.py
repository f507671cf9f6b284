"""Takedowns of a large site. Personal data: Presidio's sentences, finds and speed. Blocklists: five million entries."""

import os
import random
import resource
import tempfile
import time
from pathlib import Path

os.environ["POLARS_MAX_THREADS"] = "1"

import polars as pl

from curation_assets.cli.output import print_table
from curation_assets.io.blocklists import listed, write_blocklist
from curation_assets.takedowns.sketches import SketchIndex, sketch
from curation_assets.text.pii.spans import KINDS, find_spans, mask

DATA = Path(os.environ.get("CURATE_SHARED", Path(__file__).resolve().parents[2] / "shared")) / "data"
LABELS = {
    "email": "EMAIL_ADDRESS",
    "phone": "PHONE_NUMBER",
    "ip": "IP_ADDRESS",
    "ssn": "US_SSN",
    "card": "CREDIT_CARD",
    "iban": "IBAN_CODE",
}


def accuracy():
    """A label is recalled when a find of its kind covers all of it; a find is right when it overlaps such a label."""
    labelled = pl.read_ndjson(DATA / "text/labelled_pii_presidio_synthetic.jsonl.gz")
    labels = pl.DataFrame(
        {
            "row": row,
            "type": span["type"],
            "first": len(text[: span["start"]].encode()),
            "last": len(text[: span["end"]].encode()),
        }
        for row, (text, spans) in enumerate(labelled.select("text", "spans").iter_rows())
        for span in spans
    )
    finds, rows = find_spans(labelled["text"]), []
    for kind, label in LABELS.items():
        found, true = finds.filter(kind=kind), labels.filter(type=label)
        pairs = found.join(true, "row").filter(pl.col("start") < pl.col("last"), pl.col("first") < pl.col("end"))
        covered = pairs.filter(pl.col("start") <= pl.col("first"), pl.col("last") <= pl.col("end"))
        rows.append(
            [kind, len(true), len(found), pairs.n_unique(["row", "start"]) / len(found), len(covered) / len(true)]
        )
    print_table(["kind", "labels", "finds", "precision", "recall"], rows)


def finds_and_speed():
    names = ("math_gsm8k_train", "math_stacks_latex", "code")
    sets = {name: pl.read_ndjson(DATA / f"text/{name}.jsonl.gz")["text"] for name in names}
    sets["web"] = pl.read_parquet(DATA / "reference/fineweb_verdicts.parquet")["text"]
    mask(sets["code"])  # Imports are paid for once.
    rows = []
    for name, texts in sets.items():
        kinds, size = find_spans(texts)["kind"], texts.str.len_bytes().sum() / 1e6
        started = time.process_time()
        mask(texts)
        speed = round(size / (time.process_time() - started))
        rows.append([name, len(texts), round(size, 1), *((kinds == kind).sum() for kind in KINDS), speed])
    print_table(["text", "documents", "MB", *KINDS, "MB/s a core"], rows)


def blocklist(entries=5_000_000, chunk=200_000):
    """Generated hosts-file lines, and the real pages' URLs with as many listed ones."""

    def lines(first, pattern):
        return pl.select(pl.format(pattern, pl.int_range(first, first + chunk))).to_series()

    urls = pl.read_parquet(DATA / "pages/wcxb.parquet", columns=["url"])["url"]
    urls = pl.concat([urls] * 20 + [lines(0, "https://www.site{}.example/a/b").head(20 * len(urls))])
    with tempfile.TemporaryDirectory() as folder:
        started = time.process_time()
        chunks = (lines(first, "0.0.0.0 site{}.example") for first in range(0, entries, chunk))
        write_blocklist([("generated", chunks)], Path(folder))
        built = time.process_time()
        found = listed(urls, Path(folder))["entry"].count()
        rate = round(len(urls) / (time.process_time() - built))
        size = sum(path.stat().st_size for path in Path(folder).iterdir()) // 10**6
    header = ["entries", "seconds to build", "MB on disk", "URLs", "listed", "URLs/s a core"]
    print_table(header, [[entries, round(built - started, 1), size, len(urls), found, rate]])


def takedown():
    """A site is taken down, and its pages share a footer with as many that stay. Both costs should grow linearly."""
    generator, rows = random.Random(0), []

    def words(count):
        return " ".join(f"w{generator.randrange(50_000)}" for _ in range(count))

    footer = words(60)
    for pages in (100, 2_000, 20_000):  # The first round loads the kernels, and is not shown.
        texts = pl.Series([f"{words(240)} {footer}" for _ in range(2 * pages)])
        started = time.process_time()
        found = SketchIndex(sketch(pl.Series(["site"] * pages), texts[:pages])).resembling(texts)
        seconds, peak = time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        rows.append([pages, round(texts.str.len_bytes().sum() / 1e6), len(found), round(seconds, 1), peak])
    print_table(["pages taken down", "MB searched", "found", "CPU seconds", "peak MB"], rows[1:])


if __name__ == "__main__":
    for table in takedown, accuracy, finds_and_speed, blocklist:
        table()
        print()
