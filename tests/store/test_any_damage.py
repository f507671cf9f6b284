"""Whatever one file of a store suffers, the product's own advice loses no tagged version and lifts no takedown."""

import random
import shutil
from collections import defaultdict

import pytest

from tests.conftest import Bench
from tests.faults.projects import shard_bytes
from tests.prose import prose

HARMS = {
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "emptied": lambda path: path.write_bytes(b""),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "deleted": lambda path: path.unlink(),
}


def write(bench, first):
    documents = [{"id": f"d{n}", "text": prose(n, 6)} for n in range(first, first + 6)]
    return bench.source(documents, {"tokenizer": "bytes", "shards": True}, rules={"min_words": 5}, dedup=True)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A tagged version whose inputs are gone, so that no run can rebuild it, a takedown, and a current version."""
    bench = Bench(tmp_path_factory.mktemp("original"))
    bench.release = write(bench, 0).run()
    bench.project().tag("release")
    write(bench, 10).run()
    assert bench.cli("takedown", "--id", "d12").exit_code == 0
    bench.current = bench.run()
    return bench


def drawn(home, chance):
    """A file of each kind, or the tables would be nearly all that is drawn."""
    kinds = defaultdict(list)
    for path in sorted(path.relative_to(home) for path in home.rglob("*") if path.is_file()):
        kinds[path.parts[: 1 + (path.parts[0] == "copies")]].append(path)
    return [chance.choice(paths) for paths in kinds.values()]


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 5))])
def test_verify_run_and_gc_keep_the_release_and_the_takedown(original, make_bench, no_processes, seed):
    chance, home = random.Random(seed), original.project().store.home
    release = {original.release.shards.relative_to(home) / n: c for n, c in shard_bytes(original.release).items()}
    for name in drawn(home, chance):
        bench, harm = make_bench(), chance.choice(list(HARMS))
        shutil.copytree(original.path, bench.path, dirs_exist_ok=True)
        HARMS[harm](bench.path / "data/curate" / name)
        if chance.random() < 0.5:  # Someone may well free space before anything has shown the damage.
            bench.cli("gc", "--yes")
        bench.cli("verify")
        run = bench.run()
        assert bench.cli("gc", "--yes").exit_code == 0, (name, harm)

        project = bench.project()
        assert project.versions.tags()["release"] == original.release.version.id, (name, harm)
        for file, content in release.items():
            assert file == name or (project.store.home / file).read_bytes() == content, (name, harm)
        assert shard_bytes(run) == shard_bytes(original.current), (name, harm)
        assert bench.sql("SELECT stage FROM decisions WHERE id = 'd12'") == [("takedown",)], (name, harm)


def test_gc_deletes_nothing_while_it_cannot_read_what_a_tag_needs(original, bench):
    shutil.copytree(original.path, bench.path, dirs_exist_ok=True)
    store, address = bench.project().store, original.release.version.artifact("shards").manifest.address
    for folder in ("manifests", "copies/manifests"):
        store.record_path(f"{folder}/{address}").write_bytes(b"")
    before = set(store.home.rglob("*.bin"))
    for _ in range(2):
        result = bench.cli("gc", "--yes")
        assert (result.exit_code, "nothing was deleted" in result.stderr) == (1, True)
        assert "release" in bench.cli("verify").stdout
    assert set(store.home.rglob("*.bin")) == before


def test_a_tag_that_is_lost_twice_is_reported_and_holds_gc_up(original, bench):
    shutil.copytree(original.path, bench.path, dirs_exist_ok=True)
    for folder in ("tags", "copies/tags"):
        bench.project().store.record_path(f"{folder}/release").write_bytes(b"")
    assert [path.name for path in bench.project().verify().lost] == ["release.json"]
    assert bench.cli("gc", "--yes").exit_code == 1
    assert bench.cli("tag", "release", original.release.version.id, "--force").exit_code == 0
    assert bench.cli("gc", "--yes").exit_code == 0


def test_a_run_that_meets_a_damaged_file_hashes_no_other(original, bench, monkeypatch):
    shutil.copytree(original.path, bench.path, dirs_exist_ok=True)
    version = bench.project().version()
    (part,) = version.artifact("web/rule_signals", "all").parts.values()
    version.store.path(part.tables["rows"]).write_bytes(b"")
    monkeypatch.setattr("curation_assets.engine.builder.verify", None)
    assert bench.run(set=["sources.web.rules.min_words=6"]).computed == ["web/rule_signals", "web/filtered"]
