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
from curation_assets.models.answers import Answer, Answers, subjects
from curation_assets.resources.hashing import digest
from tests.privacy.projects import INNOCENT, MARK, SECRET, WEB, curate, kept, project, prose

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


@pytest.mark.parametrize("entered", ["before", "after"])
def test_answers_go_even_when_gc_has_collected_their_documents(bench, entered):
    project(bench).run()
    store = bench.project().store
    with Answers(store) as answers:
        for row in WEB:
            answers.add(digest(row["url"]), row["url"], Answer("It is about Ann.", "stop"))
    if entered == "before":
        bench.project().takedown(domains="ann.example")
    project(bench, [WEB[0], WEB[3]]).run()
    bench.project().gc(True)
    bench.project().takedown(domains="ann.example")
    assert bench.project().purge(True).erased
    # Once the text is gone, nothing tells that the mirror was a copy.
    staying = [WEB[0], WEB[3]] if entered == "before" else [WEB[0], WEB[2], WEB[3]]
    assert set(subjects(store)) == {row["url"] for row in staying}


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
