"""What the coordinator, the store and a bucket cost: `python benchmarks/engine.py [SUITE[=ARGUMENT,...]]...`."""

import json
import sys
import time
from pathlib import Path
from resource import RUSAGE_SELF, getrusage

import inputs
import orjson
import psutil
from harness import WORK, Trial, show

sys.path.insert(0, str(Path(__file__).parents[1]))


def snapshots():
    """The same 100 MB in one snapshot and in a hundred."""
    folder, seconds = inputs.jsonl("web", 100, 100), []
    for number, file in enumerate(sorted(folder.glob("*.jsonl"))):
        link = WORK / "inputs" / "hundred" / f"{number:03}" / file.name
        link.parent.mkdir(parents=True, exist_ok=True)
        link.exists() or link.hardlink_to(file)
    for path in folder / "*.jsonl", WORK / "inputs/hundred/{snapshot}/*.jsonl":
        seconds.append(Trial("snapshots", path, {}).run().seconds)
    show("100 MB in 1 snapshot; in 100", f"{seconds[0]:.1f} s; {seconds[1]:.1f} s, {seconds[1] / seconds[0]:.1f}x")


def parts(number=100_000, filled=100):
    """A default run on so many parts, of which `filled` hold a short document and the others none.

    It runs in this process, after a small run that takes the cost of imports. The memory needs Linux.
    """
    from curation_assets import Project
    from curation_assets.resources.workers import collect_rarely

    def project(number, filled):
        trial = Trial("parts", "in/*.jsonl", {}, plugins=[str(Path(__file__).with_name("small_parts.py"))])
        (trial.folder / "in").mkdir()
        for file in range(number):
            has_text = file * filled % number < filled
            (trial.folder / f"in/{file:06}.jsonl").write_bytes(orjson.dumps({"text": next(texts)}) if has_text else b"")
        return Project(trial.folder)

    number, filled, texts = int(number), int(filled), inputs.generated("short")
    collect_rarely()  # As the command does.
    project(5, 5).run(workers=2)
    large = project(number, filled)
    Path("/proc/self/clear_refs").write_text("5")  # The peak of memory starts anew.
    memory, started = psutil.Process().memory_info().rss, time.process_time()
    large.run(workers=2)
    seconds, memory = time.process_time() - started, getrusage(RUSAGE_SELF).ru_maxrss * 1024 - memory
    files = sum(path.is_file() for path in large.store.home.rglob("*"))
    show(
        f"{number:,} parts, {min(filled, number):,} filled: the coordinator", f"{seconds:.1f} s, {memory / 1e6:.0f} MB"
    )
    show("  a part", f"{seconds / number * 1e3:.2f} ms, {memory / number / 1e3:.1f} kB, {files / number:.2f} files")


def bucket(megabytes=512):
    """Requests to an S3 server on loopback, which holds the input too.

    The second run is as on a large cluster: tasks go in groups, and no worker meets a part twice.
    """
    from tests.buckets import serving

    as_cluster = """
from curation_assets.engine import job
from curation_assets.resources import store
job.MIN_GROUPED, job._GROUPS_A_WORKER, store._kept = 2, 1, store._checked
"""
    for label, plugins in ("two workers", []), ("as on a cluster", ["as_cluster.py"]):
        with serving(WORK / "cache") as server:
            for file in inputs.jsonl("web", int(megabytes), 4).glob("*.jsonl"):
                server.put(f"in/{file.name}", file.read_bytes())
            trial = Trial("bucket", f"{server.url}/in/*.jsonl", {}, store=f"{server.url}/store", plugins=plugins)
            (trial.folder / "as_cluster.py").write_text(as_cluster)
            trial.run()
            each = {method: round(count * 1000 / int(megabytes)) for method, count in server.requests.most_common()}
            show(f"{megabytes} MB, {label}: requests a gigabyte", f"{sum(each.values()):,} {json.dumps(each)}")


def own_code():
    """A default run on 200 MB, alone and with the user's code."""
    code = "def same(text): return text\ndef sizes(texts): return [len(text) for text in texts]"
    variants = {
        "default": {},
        "a transform that changes nothing": {"transforms": {"same": "mine.py:same"}},
        "a batch signal": {"signals": {"size": {"function": "mine.py:sizes", "batch": True}}},
    }
    best = dict.fromkeys(variants, float("inf"))
    for label, keys in [*variants.items()] * 2:
        trial = Trial("own-code", inputs.jsonl("web", 200, 8) / "*.jsonl", keys)
        (trial.folder / "mine.py").write_text(code)
        best[label] = min(best[label], trial.run().seconds)
    for label, seconds in best.items():
        show(label, f"{seconds:.1f} s, {seconds / best['default'] - 1:+.1%}")


def join_and_cap():
    """As many rows in the table as documents, a tenth of them of one domain."""
    import polars as pl

    for millions in (1, 10):
        keys = {"preset": "none", "join": {"t": {"path": "t.parquet"}}, "cap": {"documents": 100, "signal": "score"}}
        trial = Trial("join", "in/*.jsonl", keys, shards=False)
        (trial.folder / "in").mkdir()
        for file in range(10 * millions):
            n = pl.int_range(file * 100_000, (file + 1) * 100_000)
            site = pl.when(n % 10 > 0).then(n // 1000).otherwise(-1)
            rows = pl.select(
                id=pl.format("d{}", n), url=pl.format("https://s{}.com/{}", site, n), text=pl.format("text {}", n)
            )
            rows.write_ndjson(trial.folder / f"in/{file}.jsonl")
        n = pl.int_range(millions * 10**6)
        pl.select(id=pl.format("d{}", n), score=n.hash() % 1000 / 1000).write_parquet(trial.folder / "t.parquet")
        trial.run("documents")
        run = trial.run()
        show(f"a join and a cap over {millions} million", f"{run.seconds:.0f} s, {run.peak_mb:.0f} MB")
        trial.remove()


if __name__ == "__main__":
    SUITES = {suite.__name__: suite for suite in (snapshots, parts, bucket, own_code, join_and_cap)}
    for name, _, argument in (word.partition("=") for word in sys.argv[1:] or SUITES):
        SUITES[name](*filter(None, argument.split(",")))
