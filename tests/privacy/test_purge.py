import json
import re
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from curation_assets import models
from curation_assets.engine import job
from curation_assets.engine.artifact import Artifact
from curation_assets.engine.maintenance import verify
from curation_assets.lineage.views import VIEWS
from curation_assets.models.answers import Answer, Answers, subjects
from curation_assets.resources.hashing import digest
from curation_assets.takedowns import fingerprints
from tests.privacy.projects import BOOKS, INNOCENT, MARK, SECRET, WEB, curate, kept, project, prose

pytestmark = pytest.mark.usefixtures("no_processes")


def unpacked(data):
    """The bytes of a file, with those of each Parquet table in it uncompressed."""
    tables = re.finditer(rb"(?s)PAR1.*?\x00\x00PAR1", data)
    return data + b"".join(
        pl.read_parquet(table[0]).write_ipc(None, compression="uncompressed").getvalue() for table in tables
    )


def holds_mark(data):
    """Whether it has the start of the text: as such, as Dagster quotes it, or as tokens of the `bytes` tokenizer."""
    vocabulary = json.loads(Path(models.__file__).with_name("bytes.json").read_text())["model"]["vocab"]
    marks = []
    for text in (MARK, MARK.upper()):
        tokens = [vocabulary[character] for character in text.replace(" ", "Ġ")]
        marks += [text.encode(), text.replace(" ", "\\u00a0").encode()]
        marks += [np.array(tokens, kind).tobytes() for kind in ("u2", "u4")]
    data = unpacked(data)
    return any(mark in data for mark in marks)


def traces(bench):
    return [path for path in (bench.path / "data").rglob("*") if path.is_file() and holds_mark(path.read_bytes())]


def shard(result):
    return (result.shards / "shard-00000.bin").read_bytes()


TO_SHARDS = {"keys": {"pii": True}, "shards": True, "tokenizer": "bytes"}


@pytest.mark.parametrize(("entry", "run_first"), [({"ids": ["target"]}, True), ({"texts": [SECRET]}, False)])
def test_purging_erases_the_text_and_leaves_every_version_readable(bench, entry, run_first):
    old = project(bench, **TO_SHARDS).run().version
    bench.project().versions.tag("v1", old)
    assert {path.suffix for path in traces(bench)} == {".parquet", ".bin"}
    project(bench, takedown=entry, **TO_SHARDS)
    if run_first:
        bench.run()
    purged = curate(bench, "gc", "--purge", "--yes")["purged"]
    assert (purged["documents"], purged["versions"]) == (3, [old.id])
    assert traces(bench) == []
    assert verify(bench.project().store).damaged == []
    texts = dict(bench.project().sql("SELECT id, text FROM corpus", "v1").rows())
    assert (texts["target"], texts["first"]) == ("", prose(1) + " or <EMAIL>")

    project(bench, **TO_SHARDS).run()
    assert kept(bench) == INNOCENT
    assert traces(bench) == []
    assert (
        "cannot be undone"
        in bench.cli("takedown", "--lift", *(["target"] if "ids" in entry else ["--text", SECRET])).stderr
    )


def test_no_later_run_stores_purged_text(bench, make_bench):
    project(bench, **TO_SHARDS).run()
    curate(bench, "takedown", "target")
    curate(bench, "gc", "--purge", "--yes")
    edited = {**TO_SHARDS, "keys": {"pii": {"kinds": ["phone"]}, "dedup": True}}
    remeasured = project(bench, **edited).run()
    clean = project(make_bench(), takedown={"ids": ["target"]}, **edited).run()
    assert shard(remeasured) == shard(clean)

    project(bench, [*WEB, {"id": "again", "text": f"{SECRET} once more"}], **edited).run(force=True)
    assert kept(bench) == INNOCENT
    assert bench.sql("SELECT reason FROM decisions WHERE id = 'again'") == [("erased",)]
    assert traces(bench) == []


def test_purging_reaches_tokens_whose_text_has_left_the_input(bench):
    project(bench, WEB[:2], **TO_SHARDS).run()
    curate(bench, "takedown", "target")
    project(bench, [WEB[0], WEB[3]], **TO_SHARDS).run()  # Another document now has its key.
    curate(bench, "gc", "--yes")
    curate(bench, "gc", "--purge", "--yes")
    assert traces(bench) == []
    assert bench.run(set=["mixture.seed=1"]).shards
    assert bench.sql("SELECT text FROM corpus WHERE id = 'last'") == [(prose(3),)]


def test_purging_reaches_a_run_that_made_no_version(bench):
    project(bench, **TO_SHARDS).run("web/tokens")
    curate(bench, "takedown", "--id", "target")
    curate(bench, "gc", "--purge", "--yes")
    assert traces(bench) == []
    bench.run()
    assert (kept(bench), traces(bench)) == (INNOCENT, [])


@pytest.mark.parametrize(
    ("entry", "left"),
    [
        ({"ids": "copy"}, ["copy"]),
        ({"domains": "ann.example"}, []),
        ({"ids": "target"}, []),
        ({"texts": SECRET[210:420]}, []),
    ],
)
def test_answers_go_even_when_gc_collected_their_documents_before_the_takedown(bench, entry, left):
    project(bench).run()
    store = bench.project().store
    with Answers(store) as answers:
        for row in WEB:
            answers.add(digest(row["url"]), row["url"], Answer("It is about Ann.", "stop"))
    bench.write("web.jsonl", WEB[:1])
    bench.write("books.jsonl", [row for row in BOOKS if row["id"] in ["book", *left]])
    bench.run()
    bench.project().gc(True)
    assert bool(traces(bench)) == bool(left)
    assert bench.project().takedown(**entry).unmatched == []
    assert bench.project().purge(True).names == sorted([WEB[1]["url"], WEB[2]["url"], *left])
    assert set(subjects(store)) == {WEB[0]["url"], WEB[3]["url"]}
    assert [table["id"].to_list() for _, table in fingerprints.tables(store)] == [["last"]]
    assert bench.project().purge(True).documents == 0


def test_answers_about_a_named_page_go_though_it_left_no_fingerprint(bench):
    project(bench).run()
    with Answers(store := bench.project().store) as answers:
        for url in ("https://gone.example/1", "https://other.example/1"):
            answers.add(digest(url), url, Answer("It is about Ann.", "stop"))
    bench.project().takedown(domains="gone.example")
    assert bench.project().purge(True).erased
    assert subjects(store).to_list() == ["https://other.example/1"]


@pytest.mark.parametrize("run_first", [False, True])
def test_the_views_show_before_a_purge_what_they_show_after_it(bench, run_first):
    bench.write("signals.py", "def start(text: str) -> str:\n    return text[:40]\n")
    keys = {"pii": True, "dedup": True, "signals": {"start": "signals.py:start"}}
    project(bench, keys=keys).run()
    bench.project().tag("v1")
    assert MARK in str(bench.sql("FROM signals"))
    project(bench, keys=keys, takedown={"ids": ["target"]})
    if run_first:
        bench.run()

    def views():
        asked = [(view, version) for view in VIEWS for version in ("v1", "current")]
        lazy = [bench.project().view(*pair).collect().sort("key").to_dicts() for pair in asked]
        assert lazy == [bench.project().sql(f"FROM {view} ORDER BY key", name).to_dicts() for view, name in asked]
        return lazy

    before = views()
    assert MARK not in str(before).lower() and prose(3) in str(before)
    assert bench.sql(f"SELECT count(*) FROM documents WHERE text ILIKE '%{MARK}%'") == [(0,)]
    written = bench.cli("sql", "FROM corpus", "--version", "v1", "--out", out := bench.path / "out.parquet")
    assert not holds_mark(out.read_bytes()) and written.stderr.count("have an empty text") == 1
    assert "taken down" in bench.cli("explain", "target", "--version", "v1").stdout
    bench.project().purge(True)
    assert views() == before


def test_samples_of_older_shards_leave_out_what_is_taken_down(bench):
    project(bench, **TO_SHARDS).run()
    samples = sorted(curate(bench, "samples", "-n", 9)["samples"], key=lambda sample: sample["offset"])
    secret = [sample for sample in samples if MARK in sample["text"].lower()]
    bench.project().takedown("target")
    assert len(secret) == 3
    assert len(curate(bench, "samples", "-n", 9)["samples"]) == 3
    for sample in samples:
        printed = bench.cli("samples", f"0:{sample['offset'] + 1}", "--tokens", 9000)
        assert ("is taken down" in printed.stderr) == (sample in secret) != (sample["text"][1:] in printed.stdout)
        assert MARK[1:] not in printed.stdout.lower()


def test_nothing_is_erased_until_the_list_is_confirmed(bench):
    version = project(bench, **TO_SHARDS).run().version
    bench.project().tag("v1")
    bench.project().takedown("target")
    before = traces(bench)
    for arguments in (["--dry-run", "--yes"], []):
        printed = bench.cli("gc", "--purge", *arguments).stdout
        assert all(told in printed for told in ("Documents: 3", WEB[1]["url"], version.id, "v1", "Nothing was erased"))
    assert not bench.project().purge(lambda listed: listed.tags != ["current", "v1"]).erased
    assert traces(bench) == before
    assert bench.project().lift("target").takedowns == []


def test_an_entry_that_matched_nothing_can_be_lifted_after_a_purge(bench):
    project(bench).run()
    bench.project().takedown(ids=["target", "tragte"])
    assert bench.project().purge(True).erased
    assert not bench.project().purge(True).erased
    assert len(bench.project().lift("tragte").takedowns) == 1


OPENING = "def opening(text) -> str:\n    return text[:60]\n"
BUSY = {"pii": True, "dedup": {"passages": True}, "signals": {"opening": "own.py:opening"}}


@pytest.mark.parametrize("packed", [pytest.param(False, marks=pytest.mark.slow), True])
def test_after_a_purge_no_signal_has_the_words_and_a_fresh_store_agrees(bench, make_bench, packed, monkeypatch):
    if packed:
        monkeypatch.setattr(job, "MIN_GROUPED", 1)
    web = [*WEB, {"id": "quoting", "text": f"{prose(5, 300)} {SECRET[700:1200]}"}]
    fresh = make_bench()
    for each in (bench, fresh):
        each.write("own.py", OPENING)
        project(each, web, **TO_SHARDS | {"keys": BUSY})
    bench.run()
    bench.project().takedown("target")
    bench.run()
    bench.project().purge(True)
    assert traces(bench) == []
    shutil.copytree(bench.path / "data/curate/takedowns", fresh.path / "data/curate/takedowns")
    for edits in ([], ["sources.web.dedup.near.threshold=0.7"]):
        first, second = bench.run(set=edits), fresh.run(set=edits)
        assert (first.version.id, shard(first)) == (second.version.id, shard(second))
    assert traces(bench) == traces(fresh) == []


@pytest.mark.slow
@pytest.mark.parametrize("saves", [0, 4])
def test_an_interrupted_purge_is_reported_and_can_be_finished(bench, monkeypatch, caplog, saves):
    project(bench, **TO_SHARDS).run()
    bench.project().takedown("target")
    save, left = Artifact.save, iter(range(saves))

    def save_or_stop(*arguments):
        if next(left, None) is None:
            raise KeyboardInterrupt
        return save(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Artifact, "save", save_or_stop)
        bench.project().purge(True)
    bench.run()
    assert "The last purge is not complete" in caplog.text
    assert bench.project().purge(True).erased
    bench.run()
    assert (kept(bench), traces(bench), verify(bench.project().store).damaged) == (INNOCENT, [], [])


@pytest.mark.slow
def test_a_purge_leaves_no_trace_in_a_bucket_or_in_this_machines_cache(bench, bucket, tmp_path):
    bench.write("own.py", OPENING)
    project(bench, store=f"{bucket.url}/store", **TO_SHARDS | {"keys": {"signals": BUSY["signals"]}})
    assert bench.cli("run").exit_code == 0
    bench.project().tag("v1")
    assert any(map(holds_mark, bucket.files().values()))
    bench.project().takedown("target")
    assert bench.project().purge(True).documents == 3
    bench.run()
    cached = [path.read_bytes() for path in (tmp_path / "cache").rglob("*") if path.is_file()]
    assert not any(map(holds_mark, [*bucket.files().values(), *cached]))
    assert kept(bench) == INNOCENT


@pytest.mark.slow
def test_the_takedowns_of_store_format_1_hold_and_its_purge_is_completed(bench, released):
    bench.write("own.py", OPENING)
    keys = {"signals": BUSY["signals"]}
    project(bench, keys=keys, takedown={"ids": ["target"]})
    released(bench, "run")
    released(bench, "gc", "--purge")
    released(bench, "takedown", "--text", prose(4)[:200], "--note", "case 7")
    released(bench, "takedown", "--domain", "other.example")
    moved = {"id": "moved", "text": f"{WEB[0]['text']} again"}
    project(bench, [moved, *WEB[2:]], keys=keys)
    listed = [(row["takedown"][:4], row["erased"], row["note"]) for row in bench.project().takedown().takedowns]
    assert listed == [("id t", True, "from the recipe"), ("text", False, "case 7"), ("doma", False, "")]
    assert traces(bench)
    bench.run()
    assert kept(bench) == ["last"]
    assert bench.sql("SELECT reason FROM decisions WHERE id = 'near'") == [("erased",)]
    bench.project().purge(True)
    assert traces(bench) == []
