"""A store that the release really wrote, in format 1, opens whole."""

import io
import json
import shutil

import polars as pl
import pytest

from curation_assets.engine.migration import FORMAT
from curation_assets.orchestration.instance import open_instance
from curation_assets.resources import locations
from tests.conftest import Bench
from tests.faults.projects import shard_bytes
from tests.prose import prose

pytestmark = pytest.mark.slow

VIEWS = ("documents", "signals", "decisions", "corpus")


def write(bench, min_words):
    for snapshot in "ab":
        texts = [prose(n % 9, 3 + n % 9) + " Ask ada@post.org." * (n % 4 == 0) for n in range(ord(snapshot), 110)]
        bench.write(
            f"web/{snapshot}/0.jsonl", [{"id": f"{snapshot}{n}", "text": t, "n": n} for n, t in enumerate(texts)]
        )
    web = {
        "path": "web/{snapshot}/*.jsonl",
        "preset": "none",
        "rules": {"min_words": min_words},
        "dedup": True,
        "pii": True,
    }
    return bench.recipe(sources={"web": web}, tokenizer="bytes", shards=True, workers=1)


@pytest.fixture(scope="module")
def old(released, tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("format-1"))
    released(write(bench, 1), "run")
    released(bench, "tag", "first")
    released(bench, "takedown", "--id", "a5")
    bench.shards = json.loads(released(write(bench, 50), "run", "--json"))["shards"]
    bench.versions = json.loads(released(bench, "versions", "--json"))["versions"]
    bench.manifest = json.loads(released(bench, "versions", "first"))
    bench.views = {}
    for view in VIEWS:
        released(bench, "sql", f"FROM {view} ORDER BY key", "--version", "first", "--out", "view.parquet")
        bench.views[view] = pl.read_parquet(io.BytesIO((bench.path / "view.parquet").read_bytes()))
    return bench


@pytest.fixture
def copy(old, bench):
    shutil.copytree(old.path, bench.path, dirs_exist_ok=True)
    return bench


def assert_whole(old, bench):
    project = bench.project()
    assert project.store.record("format") == FORMAT
    listed = json.loads(bench.cli("versions", "--json").stdout)["versions"]
    assert [{name: row[name] for name in old.versions[0]} for row in listed] == old.versions
    assert old.manifest.items() <= json.loads(bench.cli("versions", "first").stdout).items()
    documents = old.views["documents"]
    taken_down = pl.col("key").is_in(documents.filter(text=documents.filter(id="a5")["text"].item())["key"].implode())
    for view, stored in old.views.items():
        blanks = {name: blank for name, blank in {"text": "", "n": None}.items() if name in stored}
        rows = stored.with_columns(
            pl.when(taken_down).then(pl.lit(blank)).otherwise(name).alias(name) for name, blank in blanks.items()
        )
        assert project.sql(f"FROM {view} ORDER BY key", "first").select(rows.columns).equals(rows), view
    assert project.verify().ok


def test_everything_is_still_there_and_the_recipe_gives_the_same_shards(old, copy, no_processes):
    assert_whole(old, copy)
    project = copy.project()
    assert project.explain("a3", "first")[0]["positions"]
    assert project.explain("a5", "first")[0]["text"] is None
    assert project.search(prose(4, 7), "all", version="first").count
    for command in (
        ("samples",),
        ("report", "--out", copy.path / "r.html"),
        ("diff", "first"),
        ("export", copy.path / "x"),
    ):
        assert copy.cli(*command).exit_code == 0, command
    with open_instance(project.store) as instance:
        assert [run.is_success for run in instance.get_runs()] == [True, True]

    before = {path.name: path.read_bytes() for path in (old.path / old.shards).glob("*.bin")}
    assert copy.cli("run").exit_code == 0
    assert {name: content for name, content in shard_bytes(copy.run()).items() if name.endswith(".bin")} == before
    assert copy.sql("SELECT stage FROM decisions WHERE id = 'a5'") == [("takedown",)]
    project.gc(True)
    assert project.verify().ok
    assert project.sql("SELECT count(text) FROM corpus", "first").item() == len(old.views["corpus"])


def test_a_kill_at_any_write_loses_nothing(old, copy, monkeypatch):
    """Each attempt gets one write further than the last."""
    write, attempts = locations.write, 0

    def dying(*arguments, **options):
        nonlocal left
        if (left := left - 1) < 0:
            raise KeyboardInterrupt
        write(*arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(locations, "write", dying)
        patch.setattr("os.sync", lambda: None)
        while True:
            left = attempts = attempts + 1 + attempts // 8
            try:
                copy.project().store  # noqa: B018
                break
            except KeyboardInterrupt:
                assert json.loads((copy.path / "data/curate/format.json").read_text())["record"] == 1
    assert attempts > 20
    assert_whole(old, copy)
