"""Times every stage and command as users call them. Needs ../shared.

usage: python benchmarks/product.py [SUITE...] [--peer PYTHON]

PYTHON is the interpreter of an environment with datatrove; without it `peer_warc` and `peer_text` are left out.
"""

import argparse
import io
import os
import shutil
import sys

import inputs
import polars as pl
from harness import CURATE, FINEWEB, SHARED, WORK, Trial, show, timed

MIN_WORDS = "sources.web.rules.min_words"


def stages(trial, megabytes):
    seconds = trial.stage_seconds()
    show("  seconds by asset", ", ".join(f"{name} {value:.1f}" for name, value in seconds.items() if value >= 0.05))
    show("  MB/s a core, start-up aside", f"{megabytes / 2 / sum(seconds.values()):.1f}")


def startup():
    show("curate --help", f"{min(timed([*CURATE, '--help']).seconds for _ in range(5)):.2f} s")
    cold = os.environ | {"NUMBA_CACHE_DIR": str(WORK / "projects/kernels")}
    shutil.rmtree(WORK / "projects", ignore_errors=True)
    for number, label in enumerate(["curate demo, compiling", "curate demo"]):
        show(label, f"{timed([*CURATE, 'demo', WORK / f'projects/demo{number}'], env=cold).seconds:.1f} s")
    show("a second run of the demo", f"{timed([*CURATE, 'run'], WORK / 'projects/demo1').seconds:.2f} s")


def peer_seconds(python, folder, *options):
    shutil.rmtree(WORK / "projects/peer", ignore_errors=True)
    return timed([python, SHARED / "tools/datatrove_fineweb.py", folder, WORK / "projects/peer", *options]).seconds


def peer_warc(python):
    crawl = inputs.crawl()
    slow, quick = peer_seconds(python, crawl), peer_seconds(python, crawl, "--extractor", "resiliparse")
    show("WARC: the peer with trafilatura, with resiliparse", f"{slow:.0f} s, {quick:.0f} s")
    for engine in ("trafilatura", "blocks"):
        ours = Trial("warc", crawl, FINEWEB | {"extract": {"engine": engine}}).run().seconds
        show(f"WARC: ours with {engine}", f"{ours:.1f} s: {slow / ours:.1f}x, {quick / ours:.1f}x")
    tenfold = Trial("warc", inputs.crawls(10) / "{snapshot}/*.gz", FINEWEB | {"extract": {"engine": "blocks"}}).run()
    ours = tenfold.seconds / 10
    show("WARC: ours with blocks, each of ten crawls", f"{ours:.1f} s: {slow / ours:.1f}x, {quick / ours:.1f}x")


def peer_text(python):
    rate = 16 / peer_seconds(python, inputs.jsonl("web", 16, 2))
    show("JSONL: the peer on 16 MB", f"{rate:.3f} MB/s")
    for megabytes, source in (200, FINEWEB), (1000, FINEWEB), (1000, {"preset": "web"}), (5000, FINEWEB):
        run = Trial("jsonl", inputs.jsonl("web", megabytes, 1), source).run()
        ours = megabytes / run.seconds
        show(
            f"JSONL: ours on {megabytes} MB, {source['preset']}",
            f"{ours:.1f} MB/s: {ours / rate:.0f}x, {run.peak_mb:.0f} MB",
        )


def shapes():
    """Small and large, tiny documents, books and other scripts."""
    anywhere = {"preset": "fineweb2", "language": FINEWEB["language"]}
    for label, path, megabytes, source in [
        ("the shared crawl, preset web", inputs.crawl(), None, {}),
        ("1 MB of web text", inputs.jsonl("web", 1, 1), 1, FINEWEB),
        ("200 MB of web text, preset web", inputs.jsonl("web", 200, 1), 200, {}),
        ("100 MB of 100-byte texts", inputs.jsonl("tiny", 100, 1), 100, FINEWEB | {"rules": {"min_words": 5}}),
        ("200 MB of whole books, preset books", inputs.jsonl("books", 200, 1), 200, {"preset": "books"}),
        ("200 MB of non-Latin text, preset fineweb2", inputs.jsonl("non-latin", 200, 1), 200, anywhere),
    ]:
        trial = Trial("shape", path, source)
        run = trial.run()
        show(label, f"{run.seconds:.1f} s, {run.peak_mb:.0f} MB")
        if megabytes:
            stages(trial, megabytes)


def gigabyte():
    for kind, path in ("Parquet", inputs.parquet(1000)), ("JSONL", inputs.jsonl("web", 1000, 1)):
        alone = Trial("gigabyte", path).run(workers=1)
        trial = Trial("gigabyte", path)
        first = trial.run()
        times = f"{alone.seconds:.0f} s, {first.seconds:.0f} s: {alone.seconds / first.seconds:.2f}x"
        show(f"1 GB in one {kind} file on 1 worker, on 2", f"{times}, {first.peak_mb:.0f} MB")
    stages(trial, 1000)
    show("the store, tokens and shards aside, over the text as zstd", f"{store_ratio(trial):.2f}x")
    show("a second run", f"{trial.best('run'):.2f} s")
    for label, edit in [
        ("min_words 50 -> 150, to new shards", f"{MIN_WORDS}=150"),
        ("min_alphabetic_words 0.8 -> 0.78, to new shards", "sources.web.rules.min_alphabetic_words=0.78"),
        ("an edit that changes no survivor", "sources.web.rules.max_words=99999"),
    ]:
        seconds = trial.run("--set", edit).seconds
        show(label, f"{seconds:.1f} s: {seconds / first.seconds:.0%} of the first run")


def store_ratio(trial):
    import pyarrow as pa

    version, text = trial.version(), 0
    for batch in version.batches(version.layouts["web"].select("extracted_text", dropped=True)):
        text += len(pa.Codec("zstd", 3).compress("\n".join(batch.read()["extracted_text"].drop_nulls()).encode()))
    parts = version.artifact("web/tokens", "all").parts.values()
    tokens = {version.store.path(table) for part in parts for table in part.tables.values()}
    files = (path for path in version.store.home.rglob("*") if path.is_file() and "outputs" not in path.parts)
    return sum(path.stat().st_size for path in files if path not in tokens) / text


def scale():
    """A run and every command, on a million documents and on ten times as many."""
    for megabytes in (500, 5000):
        trial = Trial(
            "scale", inputs.jsonl("short", megabytes, megabytes // 250), FINEWEB | {"rules": {"min_sentences": 2}}
        )
        run = trial.run()
        levels = run.json["funnel"]["web"]
        counts = f"{levels[0]['documents']:,} documents, {levels[-1]['documents']:,} kept"
        show(f"{megabytes} MB: {counts}", f"{run.seconds:.0f} s, {run.peak_mb:.0f} MB")
        stages(trial, megabytes)
        commands(trial)


def commands(trial):
    kept = trial.curate("sql", "SELECT max(id) FROM decisions WHERE kept", "--format", "csv").output
    for arguments in [
        ["plan"],
        ["explain", pl.read_csv(io.StringIO(kept)).item()],
        ["explain", "--token", "0:123456"],
        ["whatif", "--set", f"{MIN_WORDS}=80"],
        ["whatif", "--set", f"{MIN_WORDS}=30,40,60,80"],
        ["sql", "SELECT stage, reason, count(*) FROM decisions GROUP BY ALL"],
        ["sql", "SELECT sum(length(text)) FROM corpus"],
        ["mix"],
        ["samples"],
        ["gc"],
    ]:
        show(f"  curate {' '.join(arguments)}", f"{trial.best(*arguments):.2f} s")
    everything = ["sql", "SELECT max(COLUMNS(*)) FROM corpus JOIN signals USING (key)"]
    for arguments in everything, ["report"], ["diff", "current", "current"], ["verify"], ["export", "dataset"]:
        done = trial.curate(*arguments)
        show(f"  curate {' '.join(arguments)}", f"{done.seconds:.1f} s, {done.peak_mb:.0f} MB")


def planning():
    trial = Trial("snapshots", inputs.snapshots(100, 1) / "{snapshot}/*.jsonl", {})
    show("100 snapshots: the first run", f"{trial.run().seconds:.0f} s")
    show(
        "  plan; plan after an edit",
        f"{trial.best('plan'):.2f} s; {trial.best('plan', '--set', f'{MIN_WORDS}=60'):.2f} s",
    )
    trial = Trial("files", inputs.snapshots(1, 90_000) / "{snapshot}/*.jsonl", {})
    show("90,000 files: the first plan; the next", "; ".join(f"{trial.curate('plan').seconds:.1f} s" for _ in range(2)))


if __name__ == "__main__":
    suites = {suite.__name__: suite for suite in (startup, peer_warc, peer_text, shapes, gigabyte, scale, planning)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(suites))
    parser.add_argument("--peer", metavar="PYTHON")
    options = parser.parse_args()
    Trial("warm", inputs.crawl() / "crawl-00000.warc.gz", FINEWEB | {"extract": {"engine": "blocks"}}).run()
    for name in options.suites or [name for name in suites if options.peer or not name.startswith("peer")]:
        if name not in suites or (name.startswith("peer") and not options.peer):
            sys.exit(parser.format_help())
        suites[name](*[options.peer] * name.startswith("peer"))
    shutil.rmtree(WORK / "projects")
