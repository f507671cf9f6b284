"""Tokenising, mixing, packing and loading 1 GB of text on two workers: CPU time, memory, shares and padding.

python benchmarks/shards.py [shards] [packing] [pools] [loader]
"""

import gzip
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import polars as pl
import psutil

from curation_assets.project import Project, in_process
from curation_assets.resources.workers import Workers

TEXT = Path(os.environ.get("CURATE_SHARED", Path(__file__).parents[2] / "shared")) / "data/text"
FOLDER = Path(os.environ.get("CURATE_BENCHMARKS", Path(tempfile.gettempdir()) / "curate-benchmarks")) / "shards"
SOURCES = {  # The weight, and the files whose copies fill that share of the gigabyte.
    "web": (0.6, ["web_c4", "wiki_en", "labelled_quality_dclm", "science_arxiv_abstracts"]),
    "code": (0.17, ["code"]),
    "maths": (0.13, ["math_stacks_latex", "math_gsm8k_train"]),
    "books": (0.1, ["books"]),
}
WEIGHTS = {source: weight for source, (weight, _) in SOURCES.items()}


def write_project():
    for source, (weight, names) in SOURCES.items():
        text = b"".join(gzip.decompress((TEXT / f"{name}.jsonl.gz").read_bytes()) for name in names)
        (FOLDER / source).mkdir(parents=True, exist_ok=True)
        for copy in range(round(weight * 1e9 / len(text))):
            (FOLDER / source / f"{copy}.jsonl").write_bytes(text)
    sources = {source: {"path": source, "preset": "none"} for source in SOURCES}
    (FOLDER / "recipe.yaml").write_text(
        json.dumps({"sources": sources, "mixture": {"weights": WEIGHTS, "max_epochs": 7}})
    )


@contextmanager
def watched(label):
    """Prints the CPU seconds and peak resident memory of this process and its workers together."""
    processes, peak, done = [psutil.Process(), *psutil.Process().children()], [0], threading.Event()

    def watch():
        while not done.wait(0.1):
            with suppress(psutil.Error):
                peak[0] = max(peak[0], sum(process.memory_info().rss for process in processes))

    before = sum(sum(process.cpu_times()[:2]) for process in processes)
    threading.Thread(target=watch, daemon=True).start()
    yield
    done.set()
    seconds = sum(sum(process.cpu_times()[:2]) for process in processes) - before
    print(f"{label}: {seconds:.1f} CPU s, {peak[0] / 1e9:.2f} GB", flush=True)


@contextmanager
def sharded(workers, *edits, label=None):
    """Mixes and shards afresh, and gives the folder and its manifest."""
    with watched(label or " ".join(edits)):
        run = Project(FOLDER, edits).run(["mixture", "shards"], workers=workers, execute=in_process, force=True)
    yield run.shards, json.loads((run.shards / "manifest.json").read_text())
    shutil.rmtree(run.shards)


def show_shares(manifest, weights):
    shards = [Counter(shard["pools"]) for shard in manifest["shards"]]
    overall, *each = (
        max(abs(pools[name] / pools.total() - weight) for name, weight in weights.items()) * 100
        for pools in [sum(shards, Counter()), *shards]
    )
    print(f"  shares are at most {overall:.4f} points off, and {max(each):.4f} in the worst shard")


def shards(workers):
    for budget, size in ("100M", "10M"), ("1B", "100M"):
        with sharded(workers, f"mixture.tokens={budget}", f"shards.tokens={size}") as (_, manifest):
            show_shares(manifest, WEIGHTS)


def packing(workers):
    for length in 2048, 8192:
        edits = "mixture.tokens=1B", "shards.packing=best_fit", f"shards.sequence_length={length}"
        with sharded(workers, *edits) as (folder, manifest):
            pieces = pl.read_parquet(folder / "positions")
            documents = pieces.group_by("key", "epoch").agg(pl.sum("tokens"), pl.len())
            cut = len(documents.filter(pl.col("tokens") <= length, pl.col("len") > 1))
            padding = manifest["padding"] / (manifest["padding"] + manifest["tokens"])
            print(f"  {manifest['tokens']:,} tokens, {padding:.4%} padding, {cut} documents cut that would fit")


def pools(workers):
    """The web in 480 pools of uneven sizes and weights, with a made-up score."""
    shares = np.random.default_rng(0).uniform(1, 3, 480) * np.diff(np.sqrt(np.arange(481)))
    weights = {f"web/{number}": share for number, share in enumerate(shares / shares.sum())}
    mixture = {
        "tokens": "100M",
        "max_epochs": 7,
        "pools": {"web": "floor(480 * pow(hash(key) / 1.8447e19, 2))::INTEGER"},
        "weights": weights,
        "quality_curve": "hash(key + 1000003) % 1000000",
    }
    edit = f"mixture={json.dumps(mixture)}"
    with sharded(workers, edit, label="480 pools with a quality curve, 100M tokens") as (folder, manifest):
        show_shares(manifest, weights)
        copies = pl.read_parquet(folder / "positions").group_by("key").len("copies")
        columns = f"key, tokens, 'web/' || {mixture['pools']['web']} AS pool, {mixture['quality_curve']} AS score"
        documents = Project(FOLDER, [edit]).sql(f"SELECT {columns} FROM corpus WHERE source = 'web'").sort("score")
    command = [sys.executable, "-c", "from curation_assets.cli import main; main()", "mix", "--set", edit]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(command, cwd=FOLDER, capture_output=True, check=True)
    print(f"  curate mix: {sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before:.2f} CPU s")

    planned = json.loads(subprocess.run([*command, "--json"], cwd=FOLDER, capture_output=True, check=True).stdout)
    curves = {pool["name"]: pool["curve"] for pool in planned["pools"]}
    tokens = pl.col("tokens").cast(pl.Int64)
    tiers = (
        documents.join(copies, "key", how="left", maintain_order="left")
        .with_columns(tier=((tokens.cum_sum() - 1) * 20 // tokens.sum()).over("pool"))
        .group_by("pool", "tier")
        .agg(tokens.sum(), drawn=(tokens * pl.col("copies").fill_null(0)).sum())
    )
    tiers = tiers.with_columns(
        planned=tokens * pl.Series([curves[pool][tier] or 0.0 for pool, tier in tiers["pool", "tier"].rows()])
    )
    steps = tiers.group_by("tier").agg(pl.sum("drawn", "planned") / tokens.sum()).sort("tier")
    print("  copies by tier, planned:", *(f"{value:.2f}" for value in steps["planned"]))
    print("  copies by tier, drawn:  ", *(f"{value:.2f}" for value in steps["drawn"]))


def loader(workers):
    import torch

    from curation_assets.loader import ShardDataset

    torch.set_num_threads(1)
    edits = "mixture.tokens=200M", "shards.packing=best_fit", "shards.sequence_length=2048"
    with sharded(workers, *edits) as (folder, manifest):
        for rows in 8, 64:
            started = time.process_time()
            tokens = sum(
                batch["labels"].numel() for batch in torch.utils.data.DataLoader(ShardDataset(folder, rows), None)
            )
            print(f"  {rows} rows a step: {tokens / (time.process_time() - started) / 1e6:.0f}M tokens a CPU second")
            assert tokens >= manifest["tokens"]


def main():
    if not (FOLDER / "recipe.yaml").exists():
        write_project()
    with Workers(2) as workers:
        Project(FOLDER).run(["documents"], workers=workers, execute=in_process)
        Project(FOLDER).run(["tokens"], workers=workers, execute=in_process)
    for part in (shards, packing, pools, loader):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            with Workers(2) as workers:
                dict(workers.map(abs, [1, 2]))  # They must exist before they can be watched.
                part(workers)


if __name__ == "__main__":
    main()
