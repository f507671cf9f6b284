"""`current` is always the corpus of this very recipe, and one that passed every invariant."""

import json
import logging

import pytest

from curation_assets import CurateError, Project
from curation_assets.engine import deciding
from curation_assets.engine.checks import InvariantError
from curation_assets.project import in_process
from tests.prose import prose

DOCUMENTS = [prose(n, 3 + n) for n in range(6)]
SHARDS = {"tokenizer": "bytes", "shards": True}


def count(project, *version):
    return project.sql("SELECT count(*) FROM corpus", *version).item()


@pytest.fixture
def warnings(monkeypatch):
    said = []
    monkeypatch.setattr(logging.getLogger("curate"), "warning", lambda text, *values: said.append(text % values))
    return said


def test_two_recipes_in_one_folder_each_keep_their_own(bench):
    projects, runs = {}, {}
    for name, words in ("a.yaml", 1), ("b.yaml", 70):
        bench.source(DOCUMENTS, SHARDS, rules={"min_words": words})
        projects[name] = Project((bench.path / "recipe.yaml").rename(bench.path / name))
        if runs:
            with pytest.raises(CurateError, match=r"no corpus of b\.yaml \(the store has those of a\.yaml\)"):
                projects[name].version()
        runs[name] = projects[name].run(workers=0, execute=in_process)
    projects["b.yaml"].gc(True)
    assert count(projects["a.yaml"]) == 6 > count(projects["b.yaml"])
    assert all(run.shards.exists() for run in runs.values())
    assert [version.record["recipe_file"] for version in projects["a.yaml"].versions.all()] == list(projects)

    projects["b.yaml"].untag("current:a.yaml")
    assert projects["b.yaml"].gc(True).versions == [runs["a.yaml"].version.id]


def test_an_empty_corpus_fails_the_run_and_leaves_current_alone(bench, no_processes, warnings):
    good = bench.source(DOCUMENTS, SHARDS).run().version
    result = bench.source(DOCUMENTS, SHARDS, rules={"min_words": 5000}).cli("run")
    assert result.exit_code == 1
    assert "no document is kept: min_words drops 6" in result.stderr
    assert bench.cli("run").exit_code == 1
    assert bench.project().version().id == good.id
    assert "last run failed" in warnings[-1]
    assert bench.project().sql("SELECT DISTINCT reason FROM decisions", "latest").item() == "min_words"
    assert bench.cli("export", bench.path / "out", "--version", "latest").exit_code == 1


def test_counts_that_do_not_add_up_stop_what_follows(bench, monkeypatch):
    counts = deciding._counts
    monkeypatch.setattr(deciding, "_counts", lambda verdicts: counts(verdicts) | {"in": 7})
    with pytest.raises(InvariantError, match="counts_add_up"):
        bench.source(DOCUMENTS, SHARDS).run()
    assert bench.project().versions.current() is None
    assert not (bench.project().store.home / "outputs").exists()


def test_what_a_refused_mixture_follows_can_be_queried(bench, warnings):
    bench.source(DOCUMENTS, SHARDS | {"mixture": {"tokens": "1B"}})
    with pytest.raises(CurateError):
        bench.run()
    assert bench.project().sql("SELECT count(*), min(tokens) > 0 FROM signals").row(0) == (6, True)
    assert "a failed run" in warnings[-1]


def test_a_reader_says_when_the_recipe_has_moved_on(bench, warnings):
    bench.source(DOCUMENTS).run()
    assert count(bench.source(DOCUMENTS, {"workers": 3}).project()) == 6
    assert warnings == []
    assert count(bench.source(DOCUMENTS, rules={"min_words": 70}).project()) == 6
    assert "The recipe has changed" in warnings[-1]


@pytest.mark.parametrize("override", ["workers=1", "checks.min_keep_rate=0", "automation.on_edit=true", "store=data"])
def test_a_setting_that_changes_no_output_makes_no_trial(bench, override):
    run = bench.source(DOCUMENTS).run(set=[override])
    assert bench.project().version().id == run.version.id
    assert json.loads(bench.cli("versions", "--json").stdout)["versions"][0]["set"] == []


def test_an_edit_of_the_checks_reaches_the_version(bench):
    bench.source(DOCUMENTS).run()
    bench.source(DOCUMENTS, {"checks": {"max_keep_rate": 0.5}}).run()
    assert bench.project().version().record["recipe"]["checks"]["max_keep_rate"] == 0.5


def test_a_run_that_fails_after_its_last_asset_leaves_no_mark_on_the_next(bench):
    def execute(builder, nodes, forced):
        in_process(builder, nodes, forced)
        raise CurateError("the run was interrupted")

    with pytest.raises(CurateError):
        bench.source(DOCUMENTS).project().run(workers=0, execute=execute)
    assert bench.run().version.failure is None
    assert bench.cli("export", bench.path / "out").exit_code == 0


def test_forcing_never_changes_a_tagged_version(bench, monkeypatch):
    bench.write("mine.py", "import os\ndef score(text): return float(os.environ['SCORE'])")
    monkeypatch.setenv("SCORE", "1")
    bench.source(DOCUMENTS, signals={"score": "mine.py:score"}).run()
    bench.project().tag("release")
    bench.run("web/score_signal", force=True)
    monkeypatch.setenv("SCORE", "2")
    with pytest.raises(CurateError, match="tagged 'release'"):
        bench.run("web/score_signal", force=True)
    assert bench.project().sql("SELECT max(score) FROM signals", "release").item() == 1
