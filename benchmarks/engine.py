"""What the coordinator, the store and a bucket cost: `python benchmarks/engine.py [SUITE...]`."""

import json
import sys
import time
from pathlib import Path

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


def parts(number=100_000):
    """A default run in which every document is a part, so that the workers have next to nothing to do.

    The sizes of parts and groups are patched in this process and, by a plug-in, in the workers.
    """
    from curation_assets import Project
    from curation_assets.project import in_process

    number, own = int(number), psutil.Process()
    trial = Trial("parts", "in/*.jsonl", {}, plugins=["small_parts.py"])
    (trial.folder / "small_parts.py").write_text(
        "from curation_assets.stages.read import parts, tasks\nparts.PART_BYTES, tasks.SMALL_FILE_BYTES = 1, 0"
    )
    (trial.folder / "in").mkdir()
    texts = inputs.generated("short")
    for file in range(number):
        (trial.folder / f"in/{file:06}.jsonl").write_bytes(orjson.dumps({"text": next(texts)}))
    project = Project(trial.folder)
    project.recipe_file.recipe  # noqa: B018  Imports are no cost of a part.
    memory, started, spent, peaks = own.memory_info().rss, time.process_time(), {}, [0]

    def progress(node, done, total):
        spent.setdefault(node.asset, time.process_time())
        peaks[0] = max(peaks[0], own.memory_info().rss)

    project.run(workers=2, execute=in_process, progress=progress)
    seconds, files = time.process_time() - started, sum(path.is_file() for path in project.store.home.rglob("*"))
    costs = f"{seconds / number * 1e3:.2f} ms, {(peaks[0] - memory) / number / 1e3:.1f} kB, {files / number:.2f} files"
    show(f"{number:,} parts: the coordinator's CPU time and memory, and files, a part", costs)
    ends = [*list(spent.values())[1:], started + seconds]
    for (asset, start), end in zip(spent.items(), ends, strict=True):
        show(f"  {asset}", f"{(end - start) / number * 1e3:.3f} ms")


def bucket(megabytes=256):
    """Requests to an S3 server on loopback, which holds the input too."""
    from tests.buckets import serving

    with serving(WORK / "cache") as server:
        for file in inputs.jsonl("web", int(megabytes), 4).glob("*.jsonl"):
            server.put(f"in/{file.name}", file.read_bytes())
        run = Trial("bucket", f"{server.url}/in/*.jsonl", {}, store=f"{server.url}/store").run()
        each = {method: round(count * 1000 / int(megabytes)) for method, count in server.requests.most_common()}
        show(
            f"{megabytes} MB in {run.seconds:.0f} s: requests a gigabyte", f"{sum(each.values()):,} {json.dumps(each)}"
        )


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
        SUITES[name](*filter(None, [argument]))
