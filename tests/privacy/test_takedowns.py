import json
import random
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from curation_assets.engine.maintenance import verify
from curation_assets.resources.errors import CurateError
from curation_assets.resources.workers import Workers
from curation_assets.stages import mixture
from curation_assets.takedowns.sketches import resembling, sketch


def prose(seed, words=200):
    generator = random.Random(seed)
    return " ".join("".join(generator.choices("bdfgklmnprstaeiou", k=6)) for _ in range(words))


SECRET = f"{prose(0)} write to ann@example.org"
MARK = SECRET[:34]
WEB = [
    {"id": "first", "url": "https://other.example/1", "text": prose(1) + " or bob@example.org"},
    {"id": "target", "url": "https://blog.ann.example/post?utm_source=x", "text": SECRET, "title": MARK},
    {"id": "near", "url": "https://mirror.example/2", "text": f"Mirrored: {SECRET.upper()} {prose(2, 10)}"},
    {"id": "last", "url": "https://joann.example/", "text": prose(3)},
]
BOOKS = [{"id": "copy", "text": SECRET}, {"id": "book", "text": prose(4)}]
INNOCENT = ["book", "first", "last"]


def project(bench, web=WEB, keys=None, **recipe):
    bench.write("web.jsonl", web)
    bench.write("books.jsonl", BOOKS)
    sources = {name: {"path": f"{name}.jsonl", "preset": "none"} | (keys or {}) for name in ("web", "books")}
    return bench.recipe(sources=sources, workers=1, **recipe)


def kept(bench):
    return [name for (name,) in bench.sql("SELECT id FROM corpus ORDER BY id")]


def curate(bench, *arguments):
    result = bench.cli(*arguments, "--json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


@pytest.fixture(autouse=True)
def _no_worker_processes(monkeypatch):
    monkeypatch.setattr("curation_assets.project.Project.workers", lambda self, given=None: Workers(0))


@pytest.mark.parametrize(
    ("entry", "reasons"),
    [
        ({"urls": ["http://blog.ann.example/post/"]}, ("url", "duplicate")),
        ({"domains": ["ann.example"]}, ("domain", "duplicate")),
        ({"ids": ["web:target"]}, ("id", "duplicate")),
        ({"ids": "ids.txt"}, ("id", "duplicate")),
        ({"texts": [SECRET[70:400]]}, ("text", "text")),
    ],
)
def test_a_document_goes_with_its_duplicates_and_no_recipe_brings_it_back(bench, entry, reasons):
    bench.write("ids.txt", "\ufefftarget\r\n\r\n")
    project(bench, takedown=entry).run()
    dropped = dict(bench.sql("SELECT id, reason FROM decisions WHERE stage = 'takedown'"))
    assert dropped == {"target": reasons[0], "near": reasons[1], "copy": reasons[1]}
    assert {planned.status for planned in bench.project().plan()} == {"up to date"}
    project(bench).run()
    assert kept(bench) == INNOCENT
    project(bench, [row for row in WEB if row["id"] != "target"]).run()
    assert kept(bench) == INNOCENT


def test_the_command_tells_which_versions_hold_it(bench):
    before = project(bench).run().version
    told = curate(bench, "takedown", WEB[1]["url"], "--note", "case 7")
    assert told["versions"] == [{"version": before.id, "tags": ["current"], "documents": 3}]
    project(bench, WEB[2:]).run()  # The named page is gone from the input before any run has seen the takedown.
    assert kept(bench) == ["book", "last"]
    listed = curate(bench, "takedown")
    assert [row["version"] for row in listed["versions"]] == [before.id]
    assert (listed["takedowns"][0]["documents"], listed["takedowns"][0]["note"]) == (3, "case 7")
    assert before.id in bench.cli("takedown").stdout


def test_a_version_that_holds_it_is_not_exported(bench):
    project(bench).run()
    curate(bench, "takedown", "target")
    assert "holds 3 documents that have since been taken down" in bench.cli("export", bench.path / "out").stderr
    assert not (bench.path / "out").exists()
    bench.run()
    curate(bench, "export", bench.path / "out")


def test_the_duplicate_that_dedup_kept_goes_too(bench):
    half = {"id": "half", "text": f"{prose(0)} {prose(5, 130)}"}
    project(bench, [half, WEB[1]], {"dedup": {"near": {"threshold": 0.5}}}).run()
    (dropped,) = bench.sql("SELECT id FROM decisions WHERE stage = 'dedup'")[0]
    curate(bench, "takedown", dropped)
    bench.run()
    assert kept(bench) == ["book"]


def test_a_short_page_does_not_condemn_those_that_quote_it(bench):
    notice = prose(6, 60)
    bench.source(
        [{"id": "a", "text": notice}, {"id": "b", "text": f"{notice} {prose(7)}"}], {"takedown": {"ids": ["a"]}}
    )
    bench.run()
    assert kept(bench) == ["b"]


def test_a_mistake_can_be_lifted_and_a_trial_leaves_no_trace(bench):
    project(bench).run(set=["takedown.ids=[first]"])
    curate(bench, "takedown", "--domain", "ann.example")
    assert curate(bench, "takedown", "--lift", "--domain", "ann.example")["takedowns"] == []
    bench.run()
    assert len(kept(bench)) == 6


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ann.example"], "no document has the id"),
        (["--domain", "com"], "not a domain"),
        (["--text", "Ann"], "a sentence at least"),
        (["--lift", "--id", "first"], "not on the list"),
    ],
)
def test_a_wrong_call_is_refused(bench, arguments, message):
    project(bench).run()
    result = bench.cli("takedown", *arguments)
    assert result.exit_code == 2
    assert message in result.stderr


def test_a_damaged_list_stops_the_run(bench):
    project(bench, takedown={"ids": ["target"]}).run()
    bench.project().store.record_path("takedowns/list").write_text("[]")
    with pytest.raises(CurateError, match="no run can rebuild it"):
        project(bench).run()


def traces(bench):
    """Files of the store that hold the text, as such or as tokens of the `bytes` tokenizer."""
    vocabulary = json.loads(Path(mixture.__file__).with_name("bytes.json").read_text())["model"]["vocab"]
    marks = []
    for text in (MARK, MARK.upper()):
        tokens = [vocabulary[character] for character in text.replace(" ", "Ġ")]
        marks += [text.encode(), *(np.array(tokens, kind).tobytes() for kind in (np.uint16, np.uint32))]
    found = []
    for path in filter(Path.is_file, (bench.path / "data").rglob("*")):
        data = path.read_bytes()
        if path.suffix == ".parquet":
            data = pl.read_parquet(data).write_ipc(None, compression="uncompressed").getvalue()
        found += [path] * any(mark in data for mark in marks)
    return found


TO_SHARDS = {"keys": {"pii": True}, "shards": True, "tokenizer": "bytes"}


@pytest.mark.parametrize("run_first", [True, False])
@pytest.mark.parametrize("entry", [{"ids": ["target"]}, {"texts": [SECRET]}])
def test_purging_erases_the_text_and_leaves_every_version_readable(bench, entry, run_first):
    old = project(bench, **TO_SHARDS).run().version
    bench.project().versions.tag("v1", old)
    assert {path.suffix for path in traces(bench)} == {".parquet", ".bin"}
    project(bench, takedown=entry, **TO_SHARDS)
    if run_first:
        bench.run()
    purged = curate(bench, "gc", "--purge")["purged"]
    assert (purged["documents"], purged["versions"]) == (3, [old.id])
    assert traces(bench) == []
    assert verify(bench.project().store).damaged == []
    texts = dict(bench.project().sql("SELECT id, text FROM corpus", "v1").rows())
    assert (texts["target"], texts["first"]) == ("", prose(1) + " or <EMAIL>")

    result = project(bench, **TO_SHARDS).run()
    assert kept(bench) == INNOCENT
    assert "web/documents" in result.reused
    assert ("shards" in result.computed) is not run_first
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
    assert (remeasured.shards / "shard-00000.bin").read_bytes() == (clean.shards / "shard-00000.bin").read_bytes()

    project(bench, [*WEB, {"id": "again", "text": f"{SECRET} once more"}], **edited).run(force=True)
    assert kept(bench) == INNOCENT
    assert bench.sql("SELECT reason FROM decisions WHERE id = 'again'") == [("erased",)]
    assert traces(bench) == []


def test_purging_reaches_tokens_whose_text_has_left_the_input(bench):
    project(bench, WEB[:2], **TO_SHARDS).run()
    curate(bench, "takedown", "target")
    project(bench, [WEB[0], WEB[3]], **TO_SHARDS).run()  # Another document now has its key.
    curate(bench, "gc", "--yes")
    curate(bench, "gc", "--purge")
    assert traces(bench) == []
    assert bench.run(set=["mixture.seed=1"]).shards
    assert bench.sql("SELECT text FROM corpus WHERE id = 'last'") == [(prose(3),)]


def test_purging_reaches_a_run_that_made_no_version(bench):
    project(bench, **TO_SHARDS).run("web/tokens")
    curate(bench, "takedown", "--id", "target")
    curate(bench, "gc", "--purge")
    assert traces(bench) == []
    bench.run()
    assert (kept(bench), traces(bench)) == (INNOCENT, [])


def test_copies_at_the_usual_threshold_are_recognised():
    originals = [prose(seed, 1000) for seed in range(50)]
    sketches = sketch(pl.Series(map(str, range(50))), pl.Series(originals))
    copies = pl.Series(f"{text[: 7 * 890]}{prose(1000 + n, 110)}" for n, text in enumerate(originals))  # Jaccard 0.8
    assert sorted(resembling(copies, sketches).rows()) == [(n, str(n)) for n in range(50)]
    assert resembling(pl.Series(text[: 7 * 500] for text in originals), sketches).is_empty()


def test_sketches_in_existing_stores_stay_valid():
    """If words come to hash differently, a purged text is no longer recognised."""
    assert sketch(pl.Series(["x"]), pl.Series(["One two, THREE four fïve"])).select("text_hash", "sample").row(0) == (
        11530580169112730704,
        [11413309978123159187],
    )
