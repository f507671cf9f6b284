"""`build_definitions` in a team's own deployment: their modules, their assets, PostgreSQL, and inputs in a bucket."""

import importlib.util
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import dagster as dg
import pytest

from curation_assets.orchestration import guard
from tests import buckets
from tests.conftest import Bench
from tests.ui.server import Server, environment, until

pytestmark = pytest.mark.slow

FILES = {
    "resources.py": "import dagster as dg\n\nclass Cluster(dg.ConfigurableResource):\n    name: str = 'theirs'\n",
    "sensors.py": "import dagster as dg\n\n@dg.sensor()\ndef their_sensor():\n    return dg.SkipReason('idle')\n",
    "team.py": """
import dagster as dg
from resources import Cluster
from sensors import their_sensor

from curation_assets.definitions import build_definitions

@dg.asset(deps=[dg.AssetKey(["pre", "shards"])])
def model(cluster: Cluster) -> None:
    open("trained", "w").write(cluster.name)

theirs = dict(assets=[model], sensors=[their_sensor], resources={"cluster": Cluster()})
defs = dg.Definitions.merge(build_definitions("corpus/recipe.yaml"), dg.Definitions(**theirs))
""",
}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def postgres():
    """The settings of an instance on a real PostgreSQL, which refuses to run as root."""
    port, user = free_port(), "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        options = {"user": user, "cwd": folder, "check": True, "stdout": subprocess.DEVNULL}
        subprocess.run(["initdb", "-D", "data", "-U", "curate", "-A", "trust", "--no-sync"], **options)
        settings = f"-p {port} -h 127.0.0.1 -k {folder} -F"
        subprocess.run(["pg_ctl", "-D", "data", "-l", "log", "-o", settings, "start"], **options)
        try:
            yield f"storage: {{postgres: {{postgres_url: 'postgresql+psycopg2://curate@127.0.0.1:{port}/postgres'}}}}\n"
        finally:
            subprocess.run(["pg_ctl", "-D", "data", "-m", "immediate", "stop"], **options)


@contextmanager
def sqlite():
    yield ""


def edit(bench, min_words=3):
    source = {"path": "s3://corpus/{snapshot}/*.jsonl", "preset": "none", "rules": {"min_words": min_words}}
    automation = {"prefix": "pre", "poll_seconds": 2}
    bench.recipe(sources={"web": source}, tokenizer="bytes", shards=True, workers=1, automation=automation)


HAS_POSTGRES = shutil.which("initdb") and importlib.util.find_spec("dagster_postgres")


# Where PostgreSQL is not installed, the rest is tested on Dagster's own SQLite storage.
@pytest.fixture(scope="module", params=[postgres if HAS_POSTGRES else sqlite])
def team(request, tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("team"), free_port()
    team = Bench(folder / "corpus")
    for name, text in FILES.items():
        (folder / name).write_text(text)
    edit(team)
    with (
        request.param() as storage,
        buckets.serving(folder / "cache") as team.bucket,
        pytest.MonkeyPatch.context() as patch,
    ):
        (folder / "dagster.yaml").write_text(storage + "telemetry: {enabled: false}\n")
        patch.setenv("DAGSTER_HOME", str(folder))
        dg.DagsterInstance.get().dispose()  # Several processes would race to make its tables.
        command = [sys.executable, "-I", guard.__file__, sys.executable, "-m", "dagster", "dev", "-m", "team"]
        command += ["--host", "127.0.0.1", "--port", str(port)]
        with (
            (folder / "log.txt").open("w") as log,
            subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=log, stderr=log, cwd=folder, env=environment()
            ) as process,
        ):
            team.server = Server(f"http://127.0.0.1:{port}", process, location="team")

            def is_up():
                with suppress(OSError):
                    return "model" in team.server.nodes()

            until(is_up)
            yield team


def test_the_sensor_takes_snapshots_in_from_a_bucket(team):
    until(lambda: (team.server.check("pre/recipe", "is_valid") or "-")[0] == "FAILED")
    team.bucket.put("a/a.jsonl", b'{"text": "four words are here"}\n')
    until(lambda: [run["status"] for run in team.server.runs("pre__update_corpus")] == ["SUCCESS"])
    assert team.corpus() == ["four words are here"]
    assert team.server.shown() == (set(), set(), set())


def test_the_command_lines_run_belongs_to_their_code_location(team):
    edit(team, 2)
    team.project().run(workers=0)
    run = team.server.runs("pre__update_corpus")[0]
    assert {"key": "curate/command", "value": "run"} in run["tags"]
    assert team.server.end_of(team.server.re_execute(run["id"], "ALL_STEPS")) == "SUCCESS"


def test_their_asset_follows_the_shards_unless_an_invariant_is_broken(team):
    trained = team.path.parent / "trained"
    edit(team, 100)
    assert team.server.end_of(team.server.launch("pre/shards", "model")) == "FAILURE"
    assert team.server.check("pre/web/filtered", "corpus_not_empty")[0] == "FAILED"
    assert not trained.exists()
    edit(team, 1)
    assert team.server.end_of(team.server.launch("pre/shards", "model")) == "SUCCESS"
    assert trained.read_text() == "theirs"
