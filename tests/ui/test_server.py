"""One `curate ui`, whose web server and daemon these tests share. Each leaves the corpus up to date."""

import os
import random
import shutil
import signal
import subprocess
import time

import psutil
import pytest

from tests.conftest import Bench
from tests.ui.server import CURATE, PATIENCE, checks_of, environment, have_ended, serving, until

pytestmark = pytest.mark.slow

SEED = int(os.environ.get("CURATE_SEED", "0"))
# A run stays in this signal for as long as the file `hold` exists.
SIGNAL = """
import os, time

def held(text):
    while os.path.exists({hold!r}):
        os.makedirs({hold!r} + "ing", exist_ok=True)
        time.sleep(0.1)
    return 1
"""


class Site:
    def __init__(self, folder):
        self.bench, self.hold, self.written = Bench(folder), folder / "hold", 0
        self.bench.write("held.py", SIGNAL.format(hold=str(self.hold)))
        self.bench.write("notes.jsonl", ["a note of five words"])
        self.settings = {"min_words": 3, "seed": 0}
        self.snapshot("a")
        self.edit()

    def edit(self, web=(), automation=(), **settings):
        self.settings |= settings
        source = {"path": "crawl/{snapshot}/*.jsonl", "preset": "none", "signals": {"held": "held.py:held"}}
        source |= {"rules": {"min_words": self.settings["min_words"]}, "dedup": {"exact": True, "scope": "source"}}
        self.bench.recipe(
            sources={"web": source | dict(web), "notes": {"path": "notes.jsonl", "preset": "none"}},
            tokenizer="bytes",
            mixture={"seed": self.settings["seed"]},
            shards=True,
            workers=1,
            automation={"on_snapshot": False, "poll_seconds": 2} | dict(automation),
        )

    def snapshot(self, name):
        """A file that was never there before."""
        self.written += 1
        texts = [" ".join([f"word{self.written}"] * count) for count in range(1, 7)]
        return self.bench.write(f"crawl/{name}/{self.written}.jsonl", texts)

    def arrive(self, name):
        path = self.snapshot(name)
        until(lambda: name in self.server.nodes()["web/documents"]["partitionKeys"])
        return path

    def planned(self):
        return {tuple(step.node) for step in self.bench.project().plan() if step.status != "up to date"}

    def is_current(self):
        project = self.bench.project()
        planner, current = project.planner(), project.versions.current()
        return current.addresses == {node: planner.address(node) for node in planner.targets()}

    def agrees_with_the_plan(self):
        """Dagster's own staleness sees no further than one hop in partitioned assets. The check sees all."""
        planned = self.planned() | ({("corpus_version", None)} if not self.is_current() else set())
        whole, deadline = {node for node in planned if node[1] is None}, time.monotonic() + PATIENCE
        while True:
            unsynced, flagged, failed = self.server.shown()
            if (
                flagged == planned and whole <= unsynced <= planned and failed <= planned
            ) or time.monotonic() > deadline:
                break
            time.sleep(1)
        assert flagged == planned
        assert whole <= unsynced <= planned
        assert failed <= planned
        return unsynced, failed

    def is_held(self, server, run):
        """The log lists only a few of the waiting assets, in any order."""
        return self.hold.with_name("holding").exists() and "Building web/" in server.log(run)

    def held_run(self, start):
        """The id of a run that `start` begins, once it is in its slow signal."""
        shutil.rmtree(f"{self.hold}ing", ignore_errors=True)
        self.hold.touch()
        self.arrive("a")
        before = len(self.server.runs())
        started = start()
        run = until(lambda: len(runs := self.server.runs()) > before and runs[0]["id"])
        until(lambda: self.is_held(self.server, run))
        return run, started


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("DAGSTER_HOME", raising=False)
        site = Site(tmp_path_factory.mktemp("site"))
        site.bench.project().run(workers=0)
        with serving(site.bench.path / "recipe.yaml") as site.server:
            try:
                yield site
            finally:
                site.hold.unlink(missing_ok=True)


def test_a_run_of_the_command_line_is_listed_terminated_and_re_executed(site):
    server, version = site.server, site.bench.project().version().id
    options = {"cwd": site.bench.path, "env": environment(), "stderr": subprocess.PIPE, "text": True}
    run, process = site.held_run(lambda: subprocess.Popen([*CURATE, "run"], **options))
    with process:
        try:
            assert server.runs("update_corpus")[0]["id"] == run
            waiting = server.launch("notes/tokens", partition="all")
            until(lambda: "Waiting for another run" in server.log(waiting))
            server.terminate(run)
            assert "terminated in Dagster" in process.communicate(timeout=PATIENCE)[1]
        finally:
            site.hold.unlink()
    assert (process.returncode, server.status(run), server.end_of(waiting)) == (1, "CANCELED", "SUCCESS")
    assert site.bench.project().version().id == version
    site.agrees_with_the_plan()
    assert server.end_of(server.re_execute(run, "ALL_STEPS")) == "SUCCESS"
    assert site.is_current() and site.bench.project().version().id != version


def test_a_cancelled_update_resumes_from_its_failure(site):
    server = site.server
    run, _ = site.held_run(lambda: server.launch(job="update_corpus"))
    try:
        server.terminate(run)
        assert server.end_of(run) == "CANCELED"
    finally:
        site.hold.unlink()
    assert server.end_of(server.re_execute(run, "FROM_FAILURE")) == "SUCCESS"
    assert site.agrees_with_the_plan() == (set(), set())


def test_after_a_backfill_of_new_snapshots_the_unsynced_assets_complete_the_corpus(site):
    server = site.server
    site.arrive("b")
    site.arrive("c")
    assert server.backfill(["web/tokens"], ["b", "c"]) == "COMPLETED_SUCCESS"
    unsynced, _ = site.agrees_with_the_plan()
    assert unsynced >= {("mixture", None), ("shards", None), ("corpus_version", None)}
    assert server.end_of(server.launch(*(key for key, snapshot in unsynced if snapshot is None))) == "SUCCESS"
    assert site.is_current()
    until(lambda: all(check for node in server.nodes().values() for check in checks_of(node).values()))


def test_what_is_shown_as_out_of_date_or_failed_is_what_the_plan_says(site):
    server, chance = site.server, random.Random(SEED)

    def snapshots():
        return sorted(path.name for path in (site.bench.path / "crawl").iterdir())

    def edit():
        site.edit(min_words=chance.randint(1, 5))

    def reseed():
        site.edit(seed=chance.randint(0, 2))

    def arrival():
        site.arrive(chance.choice("def"))

    def late_file():
        site.arrive(chance.choice(snapshots()))

    def removal():
        if len(snapshots()) > 1:
            shutil.rmtree(site.bench.path / "crawl" / chance.choice(snapshots()[1:]))

    def partial_run():
        key = chance.choice(["web/documents", "web/filtered", "web/tokens"])
        assert server.end_of(server.launch(key, partition=chance.choice(snapshots()))) == "SUCCESS"

    def failure():
        name = chance.choice(snapshots())
        broken = site.bench.write(f"crawl/{name}/broken.jsonl", "not json\n" * 20)
        assert server.end_of(server.launch(job="update_corpus")) == "FAILURE"
        assert {node for node in site.agrees_with_the_plan()[1] if node[1]} == {("web/documents", name)}
        # A tick that began before the run ended may still report, until the next one.
        until(lambda: "recipe.yaml:" in (server.check("recipe", "is_valid") or ("", ""))[1])
        broken.unlink()

    def cancellation():
        run, _ = site.held_run(lambda: server.launch(job="update_corpus"))
        server.terminate(run)
        assert server.end_of(run) == "CANCELED"
        site.hold.unlink()

    def update():
        site.bench.project().run(workers=0)

    actions = [edit, edit, reseed, arrival, late_file, removal, partial_run, failure, cancellation, update]
    for action in [*chance.sample(actions, len(actions)), update]:
        print(action.__name__)
        action()
        site.agrees_with_the_plan()
    assert server.shown() == (set(), set(), set())


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_the_servers_end_with_curate_ui_and_its_sensors_run_resumes_after_a_restart(tmp_path, monkeypatch, ending):
    monkeypatch.delenv("DAGSTER_HOME", raising=False)
    site = Site(tmp_path)
    site.edit(automation={"on_snapshot": True})
    site.hold.touch()
    try:
        with serving(tmp_path / "recipe.yaml") as server:
            run = until(server.runs)[0]["id"]
            until(lambda: site.is_held(server, run))
            family = psutil.Process(server.process.pid).children(recursive=True)
            server.process.send_signal(ending)
            server.process.wait()
            until(lambda: have_ended(family))
    finally:
        site.hold.unlink()
    with serving(tmp_path / "recipe.yaml") as server:
        until(lambda: [run["status"] for run in server.runs()] == ["SUCCESS", "FAILURE"])
    assert site.is_current()
