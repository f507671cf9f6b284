import shutil

import polars as pl
import pytest

from curation_assets.resources.errors import CurateError
from curation_assets.resources.workers import Workers
from curation_assets.takedowns.entries import Takedown, parse
from curation_assets.takedowns.holdings import refuse_taken_down
from curation_assets.takedowns.screen import Screen
from curation_assets.takedowns.sketches import SketchIndex, sketch
from curation_assets.takedowns.takedown_list import TakedownList
from tests.privacy.projects import INNOCENT, SECRET, WEB, curate, kept, project, prose

pytestmark = pytest.mark.usefixtures("no_processes")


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


def test_export_refuses_what_only_the_recipe_lists(bench):
    bench.write("requests.txt", "https://joann.example")
    version = project(bench, takedown={"urls": "requests.txt"}).run().version
    refuse_taken_down(version, bench.project().recipe_file, Workers(0))
    bench.write("requests.txt", "https://joann.example\nblog.ann.example/post")
    with pytest.raises(CurateError, match="holds 3 documents"):
        refuse_taken_down(version, bench.project().recipe_file, Workers(0))


def test_every_run_reports_the_entries_that_have_never_matched(bench):
    passages = [SECRET[:140], SECRET[700:840], prose(9, 20)]
    listed = {"ids": ["first", "frist"], "urls": ["joann.example"], "domains": ["joann.example"], "texts": passages}
    project(bench, keys={"drop_if": {"early": "id = 'first'"}}, takedown=listed)
    unmatched = f"id frist, {parse('text', passages[2:])[0]}"
    for _ in range(2):
        assert f"no document matches these takedowns: {unmatched}" in bench.run().failed_checks.values()
    assert ", ".join(bench.project().takedown().unmatched) == unmatched
    warnings = project(bench, [{"id": "frist", "text": prose(8)}]).run().failed_checks.values()
    assert f"no document matches these takedowns: {unmatched.split(', ')[1]}" in warnings


@pytest.mark.parametrize("by", ["command", "recipe", "recipe before any run"])
def test_an_id_that_names_a_line_stays_with_the_document_that_stood_there(bench, by):
    texts, listed = [prose(seed) for seed in range(5)], {"takedown": {"ids": ["web.jsonl:2"]}}
    if by != "recipe before any run":
        bench.source(texts[::-1]).run()  # An older version has another document on that line.
        bench.source(texts).run()
    if by == "command":
        bench.project().takedown("web.jsonl:2")
    bench.source(texts, {} if by == "command" else listed).run()
    assert bench.verdicts() == [None, "takedown:id", None, None, None]
    bench.source([texts[0], *texts[2:], texts[1]], listed).run()
    assert bench.verdicts() == [None, None, None, None, "takedown:duplicate"]
    assert bench.project().purge(True).documents >= 1
    bench.run(force=True)
    assert bench.corpus() == [texts[0], *texts[2:]]


def test_an_entry_that_was_lifted_is_stored_again_when_the_recipe_lists_it(bench):
    for _ in range(2):
        project(bench, takedown={"ids": ["target"]}).run()
        project(bench).run()
        assert kept(bench) == INNOCENT
        assert bench.project().lift("id target").takedowns == []


def test_a_lost_list_readmits_nothing(bench, caplog):
    project(bench).run()
    bench.project().takedown(domains="ann.example")
    project(bench, WEB[2:]).run()
    home = bench.project().store.home
    shutil.rmtree(home / "takedowns")
    assert bench.project().verify().restored
    for folder in ("takedowns", "copies/takedowns"):
        (home / folder / "list.json").write_text("")
    with pytest.raises(CurateError, match="no run can rebuild them"):
        bench.run()
    for folder in ("takedowns", "copies/takedowns"):
        shutil.rmtree(home / folder)
    bench.run()
    assert kept(bench) == ["book", "last"]
    assert "1 takedowns were recovered" in caplog.text
    caplog.clear()
    assert [row["takedown"] for row in bench.project().takedown().takedowns] == ["domain ann.example"]
    assert not caplog.text


def test_damage_in_an_old_version_does_not_block_a_takedown(bench):
    old = bench.source([prose(7)]).run().version
    damaged = list((old.store.home / "tables").glob("*/*"))
    project(bench).run()
    for path in damaged:
        path.write_bytes(b"")
    report = bench.project().takedown("target")
    assert (len(report.documents), report.damaged_versions) == (3, [old.id])
    assert bench.project().purge(True).deleted_versions == [old.id]
    bench.run()
    assert kept(bench) == INNOCENT


def test_the_screen_hides_what_no_run_has_taken_down(bench):
    version = project(bench, keys={"drop_if": {"early": "id IN ('target', 'near')"}}).run().version

    def hidden():
        screen = Screen.of(bench.project().recipe_file, version.store, version)
        batches = [
            batch for layout in version.layouts.values() for batch in version.batches(layout.select("id", dropped=True))
        ]
        return [name for batch in batches for name in batch.read(keys=screen.hidden(batch))["id"]]

    assert hidden() == []
    project(bench, takedown={"urls": [WEB[1]["url"]]})
    assert hidden() == ["target", "near", "copy"]
    project(bench).project().takedown(texts=prose(4)[:200])
    assert hidden() == ["book"]


def test_copies_at_the_usual_threshold_are_recognised():
    originals = [prose(seed, 1000) for seed in range(50)]
    sketches = sketch(pl.Series(map(str, range(50))), pl.Series(originals))
    copies = pl.Series(f"{text[: 7 * 890]}{prose(1000 + n, 110)}" for n, text in enumerate(originals))  # Jaccard 0.8
    assert sorted(SketchIndex(sketches).resembling(copies).rows()) == [(n, str(n)) for n in range(50)]
    assert SketchIndex(sketches).resembling(pl.Series(text[: 7 * 500] for text in originals)).is_empty()


def test_sketches_in_existing_stores_stay_valid():
    """If words come to hash differently, a purged text is no longer recognised."""
    assert sketch(pl.Series(["x"]), pl.Series(["One two, THREE four fïve"])).select("text_hash", "sample").row(0) == (
        11530580169112730704,
        [11413309978123159187],
    )


@pytest.mark.parametrize(
    ("page", "asked"),
    [("C++_(book)", "C%2B%2B_%28book%29"), ("A%2C_B%3A_C", "A,_B:_C"), ("Movin'", "Movin'"), ("Movin'", "Movin%27")],
)
def test_a_url_is_taken_down_however_its_punctuation_is_written(bench, page, asked):
    pages = [{"url": f"https://e.org/{name}", "text": prose(number)} for number, name in enumerate([page, "Movin"])]
    bench.source(pages, {"takedown": {"urls": [f"https://e.org/{asked}"]}}).run()
    assert bench.verdicts() == ["takedown:url", None]


def test_an_entry_that_format_1_stored_with_escapes_still_names_its_page(bench):
    project = bench.source(
        [{"url": f"https://e.org/{name}", "text": prose(len(name))} for name in ("A_%28b%29", "x(y)/z", "c")]
    ).project()
    entries = [Takedown("url", "e.org/A_%28b%29"), Takedown("domain", "e.org/x%28y%29")]
    TakedownList(project.store, entries).save()
    bench.run()
    assert bench.verdicts() == ["takedown:url", "takedown:domain", None]
    project.takedown("https://e.org/A_(b)")
    project.lift("https://e.org/A_%28b%29", domains="e.org/x(y)")
    assert TakedownList.load(project.store).entries == []
