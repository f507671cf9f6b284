"""Tokenising, mixing and shuffling 1 GB of text on two workers: speed, memory, and how well the shares hold."""

import gzip
import json
import os
import shutil
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from curation_assets.cli.output import print_table
from curation_assets.project import Project, in_process
from curation_assets.resources.workers import Workers
from curation_assets.stages.shards.manifest import read_manifest

TEXT = Path(os.environ.get("CURATE_SHARED", Path(__file__).parents[2] / "shared")) / "data/text"
SOURCES = {  # The weight, and the files whose copies fill that share of the gigabyte.
    "web": (0.6, ["web_c4", "wiki_en", "labelled_quality_dclm", "science_arxiv_abstracts"]),
    "code": (0.17, ["code"]),
    "maths": (0.13, ["math_stacks_latex", "math_gsm8k_train"]),
    "books": (0.1, ["books"]),
}
RUNS = [  # What is timed, the budget, and the size of a shard.
    ("tokens", "100M", "10M"),
    ("shards", "100M", "10M"),
    ("shards", "200M", "100M"),
    ("shards", "1B", "100M"),
]


def write_project(folder: Path) -> None:
    for source, (weight, names) in SOURCES.items():
        text = b"".join(gzip.decompress((TEXT / f"{name}.jsonl.gz").read_bytes()) for name in names)
        (folder / source).mkdir()
        for copy in range(round(weight * 1e9 / len(text))):
            (folder / source / f"{copy}.jsonl").write_bytes(text)
    recipe = {
        "sources": {source: {"path": source, "preset": "none"} for source in SOURCES},
        "mixture": {"weights": {source: weight for source, (weight, _) in SOURCES.items()}, "max_epochs": 6},
    }
    (folder / "recipe.yaml").write_text(json.dumps(recipe))


@contextmanager
def watched() -> Iterator[dict[str, float]]:
    """The CPU seconds and peak resident memory of this process and its workers together."""
    processes, usage, done = [psutil.Process(), *psutil.Process().children()], {"peak": 0.0}, threading.Event()

    def watch() -> None:
        while not done.wait(0.05):
            with suppress(psutil.Error):
                usage["peak"] = max(usage["peak"], sum(process.memory_info().rss for process in processes))

    before = sum(sum(process.cpu_times()[:2]) for process in processes)
    threading.Thread(target=watch, daemon=True).start()
    yield usage
    done.set()
    usage["cpu"] = sum(sum(process.cpu_times()[:2]) for process in processes) - before


def share_errors(folder: Path) -> list[float]:
    """The largest distance of a share from its weight in percentage points: overall, and in any shard."""
    shards = [Counter(shard["pools"]) for shard in read_manifest(folder)["shards"]]
    errors = [
        max(abs(pools[source] / pools.total() - weight) for source, (weight, _) in SOURCES.items()) * 100
        for pools in [sum(shards, Counter()), *shards]
    ]
    return [errors[0], max(errors[1:])]


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder, Workers(2) as workers:
        write_project(Path(folder))
        Project(folder).run(["documents"], workers=workers, execute=in_process)
        for asset, budget, shard in RUNS:
            project = Project(folder, [f"mixture.tokens={budget}", f"shards.tokens={shard}"])
            with watched() as usage:
                run = project.run([asset], workers=workers, execute=in_process)
            built = [result.artifact for result in run.results.values() if result.computed]
            seconds = sum(artifact.manifest.seconds for artifact in built)
            tokens = built[-1].stats["tokens"] if run.shards else sum(artifact.stats["tokens"] for artifact in built)
            name = f"mix and shard, {shard} a shard" if run.shards else "tokenise (GPT-2)"
            errors = share_errors(run.shards) if run.shards else [None, None]
            rows.append([name, tokens, seconds, usage["cpu"], tokens / seconds / 1e6, usage["peak"] / 1e9, *errors])
            if run.shards:
                shutil.rmtree(run.shards)
    print_table(["", "tokens", "s", "CPU s", "M tokens/s", "peak GB", "points off", "in the worst shard"], rows)


if __name__ == "__main__":
    main()
