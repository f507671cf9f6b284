"""Every command on a store in a bucket, from a machine that has only the recipe."""

import json
import re
import shutil

import polars as pl
import pytest

from curation_assets.engine import job
from curation_assets.resources.locations import locate
from curation_assets.resources.store import Store
from tests.buckets import DENIED
from tests.faults.projects import shard_bytes
from tests.prose import prose

DOCUMENTS = [
    {"id": f"d{n}", "url": f"https://site{n % 3}.example/{n}", "text": prose(n % 9, 5 + n % 9)} for n in range(12)
]


def project(bench, **keys):
    for number in range(3):
        bench.write(f"web/{number}.jsonl", DOCUMENTS[number::3])
    web = {"path": "web/*.jsonl", "preset": "none", "rules": {"min_words": 60}, "dedup": True, "pii": True}
    return bench.recipe(sources={"web": web}, tokenizer="bytes", shards=True, **keys)


@pytest.mark.slow
def test_every_command_works_from_another_machine(bench, make_bench, bucket, monkeypatch, tmp_path, no_processes):
    local = project(make_bench())
    expected = shard_bytes(local.run())
    project(bench, store=f"{bucket.url}/store")
    assert bench.cli("run").exit_code == 0
    assert shard_bytes(bench.run()) == expected
    assert sorted(path.name for path in bench.path.iterdir()) == ["recipe.yaml", "web"]

    other = make_bench()
    shutil.copytree(bench.path, other.path, dirs_exist_ok=True)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "another machine"))
    assert json.loads(other.cli("plan", "--json").stdout)["will_run"] == []
    for view in ("documents", "signals", "decisions", "corpus"):
        assert other.sql(f"FROM {view} ORDER BY key") == local.sql(f"FROM {view} ORDER BY key")
    for command in [
        ("tag", "first"),
        ("explain", "d7"),
        ("explain", "--token", "0:5"),
        ("whatif", "--set", "sources.web.rules.min_words=90"),
        ("show", "-n", "2"),
        ("search", DOCUMENTS[7]["text"][:30]),
        ("samples",),
        ("mix",),
        ("report", "--out", other.path / "report.html"),
        ("export", other.path / "exported"),
        ("takedown", "--id", "d7"),
        ("run",),
        ("diff", "first"),
        ("versions",),
        ("gc", "--purge", "--yes"),
        ("verify",),
    ]:
        result = other.cli(*command)
        assert result.exit_code == 0, (command, result.output)
    assert other.project().sql("SELECT text FROM documents WHERE id = 'd7'", "first").item() in ("", None)


@pytest.mark.parametrize("remote", [False, True])
def test_tables_that_share_packs_are_read_checked_and_freed(bench, make_bench, bucket, monkeypatch, remote):
    def write(bench, **keys):
        for number in range(20):
            bench.write(f"web/{number}.jsonl", [prose(number, 3 + number % 5)])
        web = {"path": "web/*.jsonl", "preset": "none", "rules": {"min_words": 50}}
        return bench.recipe(sources={"web": web}, **keys)

    monkeypatch.setattr("curation_assets.stages.read.tasks.SMALL_FILE_BYTES", 0)
    plain = write(make_bench())
    plain.run()
    monkeypatch.setattr(job, "MIN_GROUPED", 2)
    write(bench, store=f"{bucket.url}/store" if remote else "data")
    version = bench.run().version
    assert version.id == plain.project().version().id
    assert bench.sql("FROM signals ORDER BY key") == plain.sql("FROM signals ORDER BY key")
    assert bench.corpus() == plain.corpus()

    [table, *_] = [part.tables["rows"] for part in version.artifact("web/rule_signals", "all").parts.values()]
    assert table.pack
    version.store.write(version.store.path(table), b"\0" * 10)
    assert bench.project().verify().damaged == [version.store.path(table)]
    assert bench.run().processed == {"web/rule_signals": 2, "web/filtered": 2}
    bench.project().gc(True)
    assert bench.project().verify().ok
    assert bench.corpus() == plain.corpus()


@pytest.mark.parametrize(
    ("method", "folder", "action"),
    [("PUT", "manifests", "write"), ("GET", "tables", "read"), ("GET", "format", "read")],
)
def test_a_refusal_in_mid_run_is_one_message_and_the_next_run_goes_on(
    bench, bucket, no_processes, method, folder, action
):
    bucket.refusal = lambda asked: asked["REQUEST_METHOD"] == method and f"/{folder}" in asked["PATH_INFO"] and DENIED
    result = bench.source(["a text"], {"store": f"{bucket.url}/store"}, dedup=True).cli("run")
    assert result.exit_code == 1
    assert re.search(rf"Error: cannot {action} s3://corpus/store/curate/{folder}\S*: Access Denied", result.stderr)
    assert "Traceback" not in result.output
    bucket.refusal = lambda asked: None
    bench.run()
    assert bench.corpus() == ["a text"]


def test_a_short_outage_is_waited_out(bucket, tmp_path):
    store, failures = Store(locate(f"{bucket.url}/store", tmp_path)), iter([("502 Bad Gateway", b"")] * 3)
    bucket.refusal = lambda asked: next(failures, None)
    store.put_record("note", 1)
    assert (bucket.requests["PUT"], store.record("note")) == (4, 1)


def test_a_task_asks_for_neighbours_in_a_pack_once(bucket, tmp_path):
    store = Store(locate(f"{bucket.url}/store", tmp_path))
    with store.packing():
        tables = [store.put(pl.DataFrame({"key": [n]})) for n in range(5)]
    bucket.requests.clear()
    for _ in range(2):
        with store.sparing_requests():
            assert [store.read(table).item() for table in tables] == list(range(5))
    assert bucket.requests == {"GET": 1}


@pytest.mark.parametrize("store", ["https://example.org/corpus", "nonsense://bucket/corpus"])
def test_a_url_that_cannot_be_a_store_is_refused(bench, store):
    result = bench.source(["a text"], {"store": store}).cli("run")
    assert result.exit_code == 2
    assert ": store: " in result.stderr
    assert sorted(path.name for path in bench.path.iterdir()) == ["recipe.yaml", "web.jsonl"]


def test_two_projects_with_a_recipe_yaml_each_keep_their_own_corpus(make_bench, bucket):
    benches = {text: make_bench().source([text], {"store": f"{bucket.url}/store"}) for text in ("one", "two")}
    for bench in benches.values():
        bench.run()
    bench.project().gc(True)
    assert [bench.corpus() for bench in benches.values()] == [["one"], ["two"]]
