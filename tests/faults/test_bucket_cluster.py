"""Dask workers that share nothing with the coordinator but a bucket."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tests.buckets import serving
from tests.faults.projects import shard_bytes, write_project
from tests.prose import prose

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.slow

# Each worker refuses to open anything in the folders of the coordinator, as if it ran on another machine.
BLINDFOLD = """
import os, sys
hidden = os.environ["HIDDEN_FOLDER"]
def refuse(event, arguments):
    if event in ("open", "os.scandir", "os.listdir", "os.chdir", "os.mkdir") and str(arguments[0]).startswith(hidden):
        raise FileNotFoundError(2, "No such file or directory", arguments[0])
sys.addaudithook(refuse)
stat = os.stat
def blind_stat(path, *more, **options):
    refuse("open", [path])
    return stat(path, *more, **options)
os.stat = blind_stat
from distributed.cli.dask_worker import main
main()
"""


@contextmanager
def cluster_of(count, folder, hidden):
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": quiet}
    with distributed.LocalCluster(n_workers=0, **options) as cluster, ExitStack() as stack:
        workers = []
        for number in range(count):
            (own := folder / str(number)).mkdir()
            paths = {"XDG_CACHE_HOME": str(own), "TMPDIR": str(own), "PYTHONPATH": str(Path(__file__).parents[2])}
            command = [sys.executable, "-c", BLINDFOLD, cluster.scheduler_address, "--no-nanny"]
            command += [
                "--host",
                "127.0.0.1",
                "--nthreads",
                "1",
                "--no-dashboard",
                "--dashboard-address",
                "127.0.0.1:0",
            ]
            environment = os.environ | paths | {"HIDDEN_FOLDER": str(hidden), "POLARS_MAX_THREADS": "1"}
            workers.append(subprocess.Popen(command, cwd=own, env=environment, stderr=subprocess.DEVNULL))
            stack.callback(workers[-1].wait)
            stack.callback(workers[-1].kill)
        cluster.wait_for_workers(count, timeout=120)
        yield cluster.scheduler_address, workers


def project(bench, path="web/{snapshot}/*.jsonl", **keys):
    """With every kind of side file, a model, the user's own code, and each stage that shuffles."""
    write_project(bench)
    bench.write("words.txt", "zebra\n")
    bench.write("quiz.jsonl", [{"question": prose(5, 2)}])
    bench.write("scores.csv", "id,score\n0.jsonl:1,4\n")
    bench.write("factor.txt", "3")
    bench.write("helper.py", "FACTOR = int(open('factor.txt').read())")
    bench.write("mine.py", "from helper import FACTOR\ndef score(text): return len(text) * FACTOR % 17")
    bench.write("good.jsonl", [f"Buy {n} cheap watches now, at a discount." for n in range(60)])
    web = {
        "path": path,
        "rules": {"word_lists": {"bad": "words.txt"}, "min_usefulness": 0},
        "urls": {"domains": ["blocked.example"]},
        "dedup": {"scope": "source", "lines": True},
        "signals": {"mine": "mine.py:score"},
        "join": {"judged": {"path": "scores.csv"}},
        "quality": {"signal": "mine", "keep_top": 0.9},
        "toxicity": {"classifier": "odd", "max_score": 1},
        "cap": {"by": "mine", "documents": 5},
    }
    return bench.recipe(
        sources={"web": web},
        classifiers={"odd": {"kind": "fasttext", "positives": "good.jsonl", "negatives": "web"}},
        decontaminate={"benchmarks": {"quiz": "quiz.jsonl"}},
        takedown={"ids": ["1.jsonl:2"]},
        tokenizer="bytes",
        mixture={"validation": {"share": 0.1}},
        shards=True,
        **keys,
    )


def test_the_shards_are_those_of_a_local_run_despite_a_killed_worker_and_503s(make_bench, tmp_path):
    expected, bench = shard_bytes(project(make_bench()).run()), make_bench()
    with serving(bench.path / "cache") as bucket, cluster_of(3, tmp_path, hidden=bench.path) as (address, workers):
        project(bench, f"{bucket.url}/web/{{snapshot}}/*.jsonl", store=f"{bucket.url}/store", workers={"dask": address})
        for path in bench.path.glob("web/*/*"):
            bucket.put(str(path.relative_to(bench.path)), path.read_bytes())
        shutil.rmtree(bench.path / "web")
        bucket.busy_share = 0.01

        def progress(node, done, total):
            if node.asset == "web/duplicate_clusters" and done and workers[0].poll() is None:
                workers[0].send_signal(signal.SIGKILL)

        run = bench.run(workers=None, progress=progress)
        assert shard_bytes(run) == expected
        assert workers[0].wait(10) == -signal.SIGKILL
        assert bucket.refused > 5
        assert bench.project().verify().ok
