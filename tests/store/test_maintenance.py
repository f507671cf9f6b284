import json
import random
import shutil

import polars as pl
import pytest

from curation_assets.engine.maintenance import forget, repair
from curation_assets.engine.migration import FORMAT
from tests.prose import prose

DOCUMENTS = [prose(n, 4 + n) for n in range(8)]


@pytest.fixture
def bench(bench):
    bench.source(DOCUMENTS, {"tokenizer": "bytes", "shards": True}, rules={"min_words": 60}, pii=True).run()
    return bench


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_any_damaged_or_missing_file_is_found_and_rebuilt(bench):
    home, chance = bench.project().store.home, random.Random(0)
    shards, corpus = contents(bench.run().shards), bench.corpus()
    for kind in ("tables", "outputs", "manifests", "tables", "tables"):
        for harm in (lambda data: data[:-1], lambda data: data[:-3] + bytes([data[-3] ^ 1]) + data[-2:], None):
            bench.project().gc(True)  # A rebuild leaves tables that nothing needs, and that `verify` passes over.
            path = chance.choice(sorted(path for path in (home / kind).rglob("*") if path.is_file()))
            path.write_bytes(harm(path.read_bytes())) if harm else path.unlink()
            for _ in range(2):
                result = bench.cli("verify")
                assert result.exit_code == 1
                assert str(path) in result.stdout
            assert contents(bench.run().shards) == shards
            assert bench.cli("verify").exit_code == 0
    assert bench.corpus() == corpus


def test_only_the_damaged_asset_is_rebuilt(bench):
    version = bench.project().versions.get()
    (part,) = version.artifact("web/rule_signals", "all").parts.values()
    version.store.path(part.tables["rows"]).write_bytes(b"")
    bench.cli("verify")
    assert bench.run().computed == ["web/rule_signals"]


def test_a_run_mends_the_damage_that_it_meets(bench):
    shutil.rmtree(bench.project().store.home / "tables")
    version = bench.run(set=["sources.web.rules.min_words=40"]).version
    assert bench.project().sql("SELECT count(*) FROM corpus", version.id).item() == len(DOCUMENTS)


def test_shards_that_were_moved_away_are_written_again(bench):
    folder = bench.run().shards
    moved = folder.rename(bench.path / "moved")
    assert bench.run().computed == ["shards"]
    assert contents(folder) == contents(moved)


def test_gc_lists_then_frees_and_spares_what_is_kept_or_not_ours(bench):
    bench.cli("tag", "first")
    loose = bench.run(set=["sources.web.rules.min_words=40"])
    bench.source(DOCUMENTS, {"tokenizer": "bytes", "shards": True}, rules={"min_words": 90}, pii=True).run()
    mine = [bench.write("data/tables/mine.parquet", "x"), bench.write("outside/file", "x")]
    (bench.project().store.home / "outputs/link").symlink_to(bench.path / "outside")

    listed = json.loads(bench.cli("gc", "--json").stdout)
    assert (listed["versions"], listed["deleted"]) == ([loose.version.id], False)
    assert loose.shards.exists()
    assert json.loads(bench.cli("gc", "--yes", "--json").stdout)["bytes"] == listed["bytes"] > 0
    assert not loose.shards.exists()

    assert all(path.exists() for path in mine)
    assert bench.cli("verify").exit_code == 0
    assert bench.project().sql("SELECT count(text) FROM corpus", "first").item() == 6
    assert bench.run().computed == bench.run(set=["sources.web.rules.min_words=60"]).computed == []
    assert bench.run(set=["sources.web.rules.min_words=40"]).processed["web/tokens"] == 2


def test_a_newer_store_is_refused(bench):
    bench.project().store.put_record("format", FORMAT + 1)
    result = bench.cli("plan")
    assert result.exit_code == 1
    assert "upgrade curate" in result.stderr


def test_verify_deletes_no_version_that_it_cannot_read(bench):
    project = bench.project()
    version, home = project.tag("release"), project.store.home
    paths = [folder / "versions" / f"{version.id}.json" for folder in (home, home / "copies")]
    for path in paths:
        path.write_bytes(path.read_bytes()[:-1])
    assert project.verify().lost == paths[:1]
    assert all(path.exists() for path in paths)


def test_a_second_tag_does_not_spoil_the_copies_of_the_first(bench):
    project = bench.project()
    listed = project.tag("release").artifact("web/documents", "all").manifest.parts
    project.store.path(listed).write_bytes(b"")
    assert bench.cli("tag", "second").exit_code == 1
    assert project.verify().restored == [project.store.path(listed)]


def test_damage_to_one_table_of_a_pack_costs_no_other(bench):
    store, tables = bench.project().store, [pl.DataFrame({"key": [number]}) for number in range(2)]
    with store.packing():
        first, second = map(store.put, tables)
    path = store.path(first)
    path.write_bytes(b"\0" + path.read_bytes()[1:])
    forget(store, [path])
    assert store.read(second).equals(tables[1])
    bench.project().gc(True)
    assert not path.exists()


@pytest.mark.parametrize("is_linked", [False, True])
def test_mending_deletes_no_sound_table(bench, is_linked):
    """A worker may fail to see a file that is there, and `tables` may be a link to a larger disk."""
    project = bench.project()
    version, tables = project.tag("release"), project.store.home / "tables"
    before = contents(tables)
    if is_linked:
        tables.symlink_to(tables.rename(bench.path / "larger"))
    (part,) = version.artifact("web/documents", "all").parts.values()
    repair(project.store, project.store.path(part.tables["text"]))
    assert contents(tables.resolve()) == before
    assert not bench.run().computed
