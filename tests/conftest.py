import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from curation_assets.cli import main
from curation_assets.engine.checks import NOT_EMPTY, InvariantError
from curation_assets.project import Project, Run, in_process
from curation_assets.resources.workers import Workers
from tests.buckets import serving

FORMAT_1 = "c5a9c4b"


@pytest.fixture(scope="session")
def shared():
    """The folder of outside data, where there is one beside the checkout."""
    path = Path(os.environ.get("CURATE_SHARED", Path(__file__).parents[2] / "shared")) / "data"
    if not path.is_dir():
        pytest.skip("needs ../shared")
    return path


@pytest.fixture(scope="session")
def pool():
    """Two real worker processes, started once."""
    with Workers(2) as workers:
        yield workers


@pytest.fixture
def no_processes(monkeypatch):
    """Commands work in this process, where starting others would take most of a test's time."""
    monkeypatch.setattr(Project, "workers", lambda self, given=None: Workers(0))


class Bench:
    """A project folder to write inputs and recipes into, and to run."""

    def __init__(self, path):
        self.path = path
        self.path.mkdir(parents=True, exist_ok=True)

    def write(self, name, content):
        """Text or bytes as they are; a list as JSONL, in which a string stands for a document with that text."""
        if isinstance(content, list):
            rows = ({"text": row} if isinstance(row, str) else row for row in content)
            content = "".join(json.dumps(row) + "\n" for row in rows)
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def recipe(self, text=None, **keys):
        """YAML text, or top-level keys. Keys leave the shards off unless they ask for them."""
        self.write("recipe.yaml", text or json.dumps({"shards": False} | keys, indent=1))
        return self

    def source(self, documents, recipe=None, **keys):
        """The usual case: one source, `web`, of these documents, with no preset."""
        self.write("web.jsonl", list(documents))
        return self.recipe(sources={"web": {"path": "web.jsonl", "preset": "none"} | keys}, **(recipe or {}))

    def project(self, *overrides):
        return Project(self.path, overrides)

    def run(self, *assets, set=(), workers=0, **options):
        """In this process and without Dagster, which is quickest; pass `workers=pool` for real workers.

        Many tests drop their only document, so an empty corpus gives a result here, of what was built.
        """
        project, builders = self.project(*set), []

        def execute(builder, nodes, forced):
            builders.append(builder)
            in_process(builder, nodes, forced)

        try:
            return project.run(assets, workers=workers, execute=execute, **options)
        except InvariantError as error:
            if error.name != NOT_EMPTY:
                raise
            return Run(builders[0].results, project.versions.record(builders[0].planner, str(error)), {})

    def sql(self, query):
        return self.project().sql(query, "latest").rows()

    def corpus(self):
        return [text for (text,) in self.sql("SELECT text FROM corpus ORDER BY source, key")]

    def verdicts(self):
        """`stage:reason` for each document in order, or None where it is kept."""
        return [row[0] for row in self.sql("SELECT stage || ':' || reason FROM decisions ORDER BY source, key")]

    def cli(self, *arguments):
        """The result has `exit_code`, `stdout` and `stderr`. An exception that a user would see raw is raised."""
        arguments = [*map(str, arguments), "--recipe", str(self.path / "recipe.yaml")]
        return CliRunner().invoke(main, arguments, catch_exceptions=False)


@pytest.fixture
def bench(tmp_path):
    # Libraries take parts of such a name for a pattern, a partition or the end of a string.
    return Bench(tmp_path / "Zoë's corpus [v2]" / "lang=en")


@pytest.fixture
def make_bench(tmp_path_factory):
    """For tests that compare several projects."""
    return lambda: Bench(tmp_path_factory.mktemp("project"))


@pytest.fixture
def bucket(tmp_path):
    """An empty bucket at `bucket.url`. Use it with `workers=0`, or with workers that the test starts."""
    with serving(tmp_path / "cache") as bucket:
        yield bucket


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """Runs the `curate` that wrote store format 1, in a project's folder, and returns what it printed."""
    folder, root = tmp_path_factory.mktemp("released"), Path(__file__).parents[1]
    archive = subprocess.run(["git", "archive", FORMAT_1], cwd=root, capture_output=True)
    if archive.returncode:
        pytest.skip("needs the repository's history")
    subprocess.run(["tar", "x"], input=archive.stdout, cwd=folder, check=True)

    def run(bench, *arguments):
        command = [sys.executable, "-c", "from curation_assets.cli import main; main()", *arguments]
        environment = os.environ | {"PYTHONPATH": str(folder)}
        done = subprocess.run(command, cwd=bench.path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
