import gzip
import json
import os
import signal
import time

import polars as pl
import pytest

from curation_assets.engine.asset import Node
from curation_assets.engine.builder import Builder
from curation_assets.io.extractors import Extracted
from curation_assets.resources.cluster import DaskWorkers
from curation_assets.resources.errors import CurateError, RecipeError
from curation_assets.resources.workers import Workers
from curation_assets.stages.read import parts, reading, tasks
from curation_assets.stages.read.snapshots import has_marker, list_snapshots

QUICK = {"engine": "resiliparse"}


def source(bench, path="in", **keys):
    return bench.recipe(sources={"web": {"path": path, "preset": "none", "extract": QUICK} | keys})


def built(run, snapshot="all", name="web"):
    return run.results[Node(f"{name}/documents", snapshot)].artifact


def lines(count, start=0):
    return "".join(json.dumps({"text": f"Text {n} " + "é" * (n % 50)}) + "\n" for n in range(start, start + count))


def test_each_input_document_has_one_verdict_and_its_place(bench, crawl):
    bench.write(
        "in/a/x.jsonl", b'{"id": 1, "text": "one", "n": 1}\n\xff\n\n{"id": 1, "text": "four"}\n{"text": null}\n'
    )
    bench.write("in/b/x.jsonl", ["other"])
    bench.write("in/c.warc", crawl.response(b"<html></html>") + crawl.record(b"", "request"))
    bench.write("in/d.html", crawl.html("bees"))
    stats = built(source(bench).run()).stats
    assert bench.sql("SELECT file, record, id, stage, reason FROM decisions ORDER BY ALL") == [
        ("a/x.jsonl", 1, "1", None, None),
        ("a/x.jsonl", 2, "a/x.jsonl:2", "read", "not_utf8"),
        ("a/x.jsonl", 4, "1", None, None),
        ("a/x.jsonl", 5, "a/x.jsonl:5", "read", "empty_text"),
        ("b/x.jsonl", 1, "b/x.jsonl:1", None, None),
        ("c.warc", 1, "<urn:test:44260312>", "extract", "no_text"),
        ("d.html", 1, "d.html:1", None, None),
    ]
    assert bench.sql("SELECT text FROM corpus WHERE n = 1") == [("one",)]
    assert (stats["other_records"], stats["bad_records"]) == ({"request": 1}, 1)


def test_opt_outs_are_stored(bench, crawl):
    html = crawl.html("bees").replace(b"<body>", b'<head><meta name="robots" content="noai"></head><body>')
    page = crawl.response(html, headers="Content-Type: text/html\r\nX-Robots-Tag: NoIndex\r\nTDM-Reservation: 1")
    bench.write("in/a.warc", page + crawl.response(b"Disallow: /", "http://a.org/robots.txt", "Server: x"))
    artifact = built(source(bench).run())
    table, beside = parts.read_part(artifact.store, *artifact.parts.values())
    assert table.select("robots", "tdm_reservation", pl.col("captured").dt.year()).rows() == [
        (["noai", "noindex"], "1", 2025)
    ]
    assert beside["site_policies"].select("host", "kind", "body").rows() == [("a.org", "robots.txt", "Disallow: /")]


def test_late_fields_and_pages_in_a_table(bench, crawl):
    rows = [{"page": crawl.html("é").decode(), "note": None}] * 20
    bench.write("in/a.jsonl", [*rows, rows[0] | {"note": "late", "new": 1}])
    source(bench, html_field="page").run()
    assert bench.sql("SELECT note, new, text[:1] FROM corpus WHERE note NOTNULL") == [("late", 1, "é")]


def test_a_repository_is_read_as_texts_and_a_table_among_texts_as_a_table(bench):
    files = {"a.py": "a = 1\n", "README.md": "Read me\n", "b.py": "b = 2\n", "package.json": '{"name": "x"}\n'}
    for name, content in (files | {"more.csv": "text\none\ntwo\n"}).items():
        bench.write(f"in/{name}", content)
    source(bench).run()
    assert sorted(bench.corpus()) == sorted([*files.values(), "one", "two"])


@pytest.mark.parametrize(
    ("name", "content", "keys", "message", "allow", "kept"),
    [
        ("a.jsonl.gz", gzip.compress(lines(3).encode())[:-4], {}, r"a\.jsonl\.gz: it is truncated", "damaged_files", 4),
        ("a.jsonl", "version 1\noid 2\n", {}, "none of its records is readable", "damaged_files", 1),
        ("a.jsonl", lines(9).replace("\n", "\r"), {}, "none of its records is readable", "damaged_files", 1),
        ("a.jsonl", [{"body": "a"}], {}, r"no field 'text' \(its fields: body\)", "missing_fields", 1),
        ("a.jsonl", [{"text": "a"}], {"id_field": "key"}, "no value in the field 'key'", "missing_fields", 2),
        ("a.jsonl", lines(10) + "?\n" * 6, {}, r"6 of the 17 records.*a\.jsonl, record 11", "bad_records", 11),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 15 else "",
)
def test_faults_fail_the_run_unless_allowed(bench, name, content, keys, message, allow, kept):
    bench.write(f"in/{name}", content)
    bench.write("in/good.jsonl", [{"text": "good", "key": 1}])
    with pytest.raises(CurateError, match=message):
        source(bench, **keys).run()
    run = source(bench, **keys, allow={allow: 0.5 if allow == "bad_records" else True}).run()
    assert len(bench.corpus()) == kept
    assert not built(run).manifest.checks["inputs_whole"].passed
    with pytest.raises(CurateError, match=message):  # Also when the work is already in the store.
        source(bench, **keys).run()


def test_no_bad_record_at_all_can_be_demanded(bench):
    bench.write("in/a.jsonl", lines(500) + "?\n")
    assert not source(bench).run().failed_checks
    with pytest.raises(CurateError, match="1 of the 501"):
        source(bench, allow={"bad_records": 0}).run()


@pytest.mark.parametrize(("bad", "whole"), [(1, True), (2, False)])
def test_more_than_one_bad_record_in_a_few_fails_a_check(bench, bad, whole):
    bench.write("in/a.jsonl", lines(5) + "?\n" * bad)
    assert built(source(bench).run()).manifest.checks["inputs_whole"].passed is whole


@pytest.mark.parametrize(("beside", "keys"), [("notes.txt", {"text_field": "bdoy"}), ("cover.png", {})])
def test_a_table_without_the_field_is_not_taken_for_a_text(bench, beside, keys):
    bench.write("in/a.csv", "id,body\n1,words\n")
    bench.write(f"in/{beside}", "words")
    with pytest.raises(CurateError, match="lacks the text field"):
        source(bench, **keys).run()


def test_a_path_that_matches_nothing(bench):
    with pytest.raises(RecipeError, match=r"recipe.yaml:\d+: sources.web.path: no file matches in"):
        source(bench).run()
    source(bench, allow={"no_files": True}).run("documents")
    assert bench.sql("SELECT count(*) FROM documents") == [(0,)]
    bench.write("in/1/a.txt", "one")
    with pytest.raises(RecipeError, match="no file matches in/2"):
        source(bench, "in/{snapshot}", snapshots=[1, 2]).run()


def test_files_without_documents_fail_a_check(bench, crawl):
    bench.write("in/a.warc.wat", crawl.record(b"{}", "metadata"))
    assert not built(source(bench).run()).manifest.checks["has_documents"].passed


def test_a_pilot_on_common_crawl_fetches_each_sampled_file_once(bench, web, crawl):
    folder = web.folder / "crawl-data" / "CC-MAIN-2025-05"
    folder.mkdir(parents=True)
    robots = gzip.compress(crawl.response(b"Disallow: /", "http://example.org/robots.txt", "Server: x"))
    for kind, contents in (("warc", [crawl.of(f"topic{n}") for n in range(8)]), ("robotstxt", [robots])):
        for n, content in enumerate(contents):
            (folder / f"{kind}-{n}.warc.gz").write_bytes(content)
        names = (f"crawl-data/CC-MAIN-2025-05/{kind}-{n}.warc.gz\n" for n in range(len(contents)))
        (folder / f"{kind}.paths.gz").write_bytes(gzip.compress("".join(names).encode()))
    path = web.url + "/crawl-data/{snapshot}/{warc,robotstxt}.paths.gz"
    pilot, whole = (source(bench, path, snapshots=[folder.name], sample=share).run() for share in (0.4, 1))
    assert 0 < built(pilot, folder.name).stats["sampled_files"] < built(whole, folder.name).stats["sampled_files"]
    assert len([path for path, _ in web.requests if path.endswith(".warc.gz")]) == 9
    assert len(bench.corpus()) == 8


def test_snapshot_names(bench):
    bench.write("in/l'été 2025/a.txt", "one")
    source(bench, "in/{snapshot}").run()
    assert bench.sql("SELECT snapshot FROM corpus") == [("l'été 2025",)]
    for name in ("..", "../in", "a|b"):
        with pytest.raises(CurateError, match="cannot be a snapshot's name"):
            source(bench, "in/{snapshot}", snapshots=[name]).run()


def test_the_store_and_the_recipe_are_not_input(bench):
    bench.write("data/a.txt", "one")
    source(bench, ".").run()
    assert not source(bench, "./").run().computed
    assert bench.corpus() == ["one"]


def test_markers(bench):
    for name in ("1/warc/a.txt", "1/_SUCCESS", "2/warc/a.txt", "_SUCCESS"):
        bench.write(f"in/{name}", "x")
    project = source(bench, "in/{snapshot}").project()
    web = project.recipe_file.recipe.sources["web"]
    found = list_snapshots(web, project.recipe_file.path, project.store)
    assert {name: has_marker(web, files) for name, files in found.items()} == {"1": True, "2": False}


def test_a_large_file_is_split_and_keeps_its_line_numbers(make_bench, monkeypatch):
    content = (
        "\ufeff" + lines(300) + "\n\nbad\n" + json.dumps({"text": "long " * 3000}) + "\n" + lines(300, 300).rstrip()
    )
    whole, split = (source(make_bench(), "a.jsonl") for _ in range(2))
    whole.write("a.jsonl", content)
    split.write("a.jsonl", content)
    whole.run()
    monkeypatch.setattr(tasks, "RANGE_BYTES", 5000)
    assert len(built(split.run()).parts) > 10
    query = "SELECT key, record, id, text FROM documents ORDER BY key"
    assert split.sql(query) == whole.sql(query)
    assert split.sql("SELECT record FROM decisions WHERE NOT kept") == [(303,)]


def test_a_large_parquet_file_is_split(bench, monkeypatch):
    monkeypatch.setattr(tasks, "PARQUET_SHARE_BYTES", 2000)
    texts = [f"Text {n}" for n in range(1000)]
    pl.DataFrame({"text": texts}).write_parquet(
        bench.path / "a.parquet", compression="uncompressed", row_group_size=400
    )
    assert len(built(source(bench, "a.parquet").run()).parts) > 3
    assert bench.corpus() == texts


def test_a_compressed_stream_gives_bounded_parts(bench, monkeypatch):
    monkeypatch.setattr(parts, "PART_BYTES", 10_000)
    bench.write("a.jsonl.gz", gzip.compress(lines(500).encode()))
    found = built(source(bench, "a.jsonl.gz").run()).parts.values()
    assert len(found) > 3 and all(part.stats["left"]["read"]["bytes"] <= 10_000 for part in found)
    assert len(bench.corpus()) == 500


def test_a_new_small_file_is_the_only_one_extracted(make_bench, crawl, monkeypatch):
    monkeypatch.setattr(tasks, "GROUP_FILES", 4)
    extracted, extract_pages = [], reading.extract_pages
    monkeypatch.setattr(reading, "extract_pages", lambda *call: extracted.append(call) or extract_pages(*call))
    growing, at_once = source(make_bench()), source(make_bench())
    for n in range(12):
        content = crawl.of(f"topic{n}") + gzip.compress(crawl.response(b"x", f"http://{n}.org/robots.txt", "A: b"))
        growing.write(f"in/{n}.warc.gz", content)
        at_once.write(f"in/{n}.warc.gz", content)
        run = growing.run()
        assert (len(extracted), run.processed) == (n + 1, {"web/documents": 1})
    assert len(built(run).parts) >= 3
    assert built(run).digest == built(at_once.run()).digest


def test_a_group_whose_tables_are_gone_is_read_again(bench):
    bench.write("in/a.txt", "one")
    artifact = built(source(bench).run())
    artifact.store.path(next(iter(artifact.parts.values())).tables["text"]).unlink()
    bench.write("in/b.txt", "two")
    assert bench.run().processed == {"web/documents": 2}


def test_touching_or_moving_files_costs_nothing(bench):
    path = bench.write("in/a.jsonl", ["one"])
    source(bench).run()
    os.utime(path, (0, 0))
    path.parent.rename(bench.path / "moved")
    assert not source(bench, "moved").run().computed


def test_a_larger_sample_reuses_the_work(bench):
    for n in range(60):
        bench.write(f"in/{n:02}.txt", f"Text {n:02}")
    stats = built(source(bench, sample=0.2).run()).stats
    assert (stats["input_bytes"], stats["sampled_bytes"]) == (60 * 7, stats["in"] * 7) and 5 < stats["in"] < 20
    assert source(bench).run().processed == {"web/documents": 60 - stats["in"]}


def test_an_input_that_changes_during_the_run_stores_nothing(bench):
    bench.write("in/a.txt", "one")
    planner = source(bench).project().planner()
    bench.write("in/a.txt", "changed")
    with pytest.raises(CurateError, match="changed after it was listed"), Workers(0) as workers:
        Builder(planner, workers).build(Node("web/documents", "all"))
    bench.write("in/a.txt", "one")
    bench.run()
    assert bench.corpus() == ["one"]


def test_an_io_error_is_never_a_verdict(bench, monkeypatch):
    def fail(*_):
        raise OSError(5, "Input/output error")

    bench.write("in/a.jsonl.gz", gzip.compress(lines(3).encode()))
    monkeypatch.setattr("curation_assets.io.files._LocalFile.readinto", fail, raising=False)
    with pytest.raises(CurateError, match="Input/output error"):
        source(bench, allow={"damaged_files": True, "bad_records": 1}).run()


def test_from_gives_what_reading_the_files_would(make_bench, crawl, monkeypatch):
    borrowing, direct = make_bench(), make_bench()
    web = {"path": "in/{snapshot}", "preset": "none", "extract": QUICK}
    for bench in (borrowing, direct):
        bench.write("in/1/a.warc.gz", crawl.of("bees", "ants"))
        bench.write("in/2/a.jsonl", lines(2) + "bad\n")
    direct.recipe(sources={"web": web, "copy": web}).run()
    borrowing.recipe(sources={"web": web}).run()
    monkeypatch.delattr(reading, "extract_pages")
    run = borrowing.recipe(sources={"copy": {"from": "web", "preset": "none"}, "web": web}).run()
    assert [built(run, snapshot, "copy").stats["in"] for snapshot in "12"] == [2, 3]
    for view in ("documents", "decisions"):
        assert borrowing.sql(f"FROM {view} ORDER BY key") == direct.sql(f"FROM {view} ORDER BY key")
    borrowing.write("in/3/a.txt", "new")
    assert {step.node.snapshot for step in borrowing.project().plan() if step.status != "up to date"} - {None} == {"3"}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "exactly one of `path`, `from`"),
        ({"from": "web"}, "depends on its own"),
        ({"from": "wbe"}, "did you mean 'web'"),
        ({"path": "http://me:hunter2@127.0.0.1/a"}, "put the credential in the environment"),
        ({"path": "a", "storage_options": {"secret": "hunter2"}}, "put the credential in the environment"),
    ],
)
def test_wrong_recipes(bench, keys, message):
    with pytest.raises(RecipeError, match=message) as refusal:
        bench.recipe(sources={"web": {"preset": "none"} | keys}).run()
    assert "hunter2" not in str(refusal.value)


def test_a_remote_source_stores_no_credential_and_is_read_once(bench, web, crawl, monkeypatch):
    monkeypatch.setenv("PASSWORD", "hunter2")
    (web.folder / "a.warc.gz").write_bytes(crawl.of("bees"))
    source(bench, web.url.replace("//", "//me:${PASSWORD}@") + "/a.warc.gz").run()
    assert web.requests[-1][1]["Authorization"] == "Basic bWU6aHVudGVyMg=="
    assert not bench.run().computed
    assert not [path for path in bench.path.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]


def test_a_bug_in_the_extractor_costs_one_page(bench, crawl, monkeypatch):
    extract_pages = reading.extract_pages
    monkeypatch.setattr(
        reading, "extract_pages", lambda pages, s: 1 / (b"ants" not in pages[0].html) and extract_pages(pages, s)
    )
    bench.write("in/a.warc.gz", crawl.of("ants", "bees"))
    source(bench).run()
    assert bench.verdicts() == ["extract:extractor_failed", None]


class FrailWorkers(Workers):
    """Their extractor crashes on one page, and takes 1.5 seconds over another."""

    def _new_spare(self):
        return FrailWorkers(1)

    def _submit(self, function, work):
        def extract_pages(pages, settings):
            if b"crash" in pages[0].html:
                os.kill(os.getpid(), signal.SIGKILL)
            time.sleep(1.5 * (b"slow" in pages[0].html))
            return [Extracted("Its text", None)]

        def task(work):
            reading.extract_pages = extract_pages
            return function(work)

        return self.start().submit(task, work)


@pytest.mark.slow
def test_a_page_that_crashes_or_outlasts_the_timeout_gets_a_verdict(bench, crawl, monkeypatch):
    monkeypatch.setattr(tasks, "SMALL_FILE_BYTES", 0)
    bench.write("in/a.warc.gz", crawl.of("bees", "slow", "wasps"))
    bench.write("in/b.warc.gz", crawl.of("crash", "ants"))
    query = "SELECT url[20:], reason FROM decisions WHERE NOT kept ORDER BY ALL"
    crashed = ("crash", "extractor_crashed")
    with FrailWorkers(1) as workers:
        run = source(bench, page_timeout=0.5).run("documents", workers=workers)
        assert bench.sql(query) == [crashed, ("slow", "extractor_crashed")]
        assert not built(run).manifest.checks["extraction_finished"].passed
        assert source(bench, page_timeout=60).run("documents", workers=workers).processed == {"web/documents": 3}
        assert bench.sql(query) == [crashed]


def test_a_timeout_that_no_page_met_reads_nothing_again(bench, crawl):
    bench.write("in/a.warc.gz", crawl.of("bees"))
    source(bench).run()
    assert not source(bench, page_timeout=7).run().computed


@pytest.mark.slow
def test_a_crash_on_a_dask_worker_gets_a_verdict(bench):
    from distributed import LocalCluster

    plugin = """
import os
from curation_assets.io.readers.reader import READERS, Reader
from curation_assets.io.records import Document

def convert(line):
    return os._exit(1) if line == b"crash" else line.decode()

def read(file):
    return [Document(n, line, convert=convert) for n, line in enumerate(file.stream.read().split(), 1)]

READERS.add("frail", Reader(read, ("frail",)))
"""
    bench.write("mine.py", plugin)
    bench.write("in/a.frail", "one crash two")
    bench.recipe(plugins=["mine.py"], sources={"web": {"path": "in", "preset": "none"}})
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0", "allowed_failures": 0}
    with (
        LocalCluster(
            n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, scheduler_kwargs=scheduler
        ) as cluster,
        DaskWorkers(cluster.scheduler_address) as workers,
    ):
        bench.run("documents", workers=workers)
    assert bench.verdicts() == [None, "extract:extractor_crashed", None]


def test_declared_page_types_are_stored(bench, crawl):
    declared = b'<head><meta property="og:type" content="article"></head><body>'
    bench.write("in/a.html", crawl.html("ants").replace(b"<body>", declared))
    bench.write("in/b.html", crawl.html("bees").replace(b"article>", b"div>"))
    bench.write("in/c.txt", "No page")
    artifact = built(source(bench).run())
    table, _ = parts.read_part(artifact.store, *artifact.parts.values())
    article, plain, text = table.sort("file")["page_types"].to_list()
    assert "og:article" in article and plain == [] and text is None


def test_a_wildcard_skips_the_marks_that_the_browser_saves(bench):
    bench.write("texts.jsonl", ["a document"])
    bench.write("marked-bad.jsonl", ["a marked copy"])
    source(bench, "*.jsonl").run()
    assert bench.sql("SELECT text FROM corpus") == [("a document",)]
