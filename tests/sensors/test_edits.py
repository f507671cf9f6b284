import re
import shutil
import time

import pytest

from curation_assets.sensors import edits


def flagged(deployment):
    deployment.tick("recipe_sensor")
    keys = deployment.bench.project().planner().graph.assets
    return {key for key in keys if not deployment.check(key, "matches_recipe").passed}


def test_an_edit_flags_what_the_plan_would_run_and_launches_nothing(deployment):
    deployment.edit(tokenizer="bytes", shards=True)
    deployment.snapshot("a")
    deployment.run()
    assert flagged(deployment) == set()
    deployment.edit(1, tokenizer="bytes", shards=True)
    time.sleep(1)  # Dagster keeps whole seconds, and hides a result that seems older than the materialisation.
    planned = {step.node.asset for step in deployment.bench.project().plan() if step.status != "up to date"}
    assert flagged(deployment) == planned == {"web/filtered", "web/tokens", "mixture", "shards"}
    deployment.tick("recipe_sensor")
    assert deployment.last.asset_events == []
    deployment.edit(3, tokenizer="bytes", shards=True)
    assert flagged(deployment) == set()
    assert deployment.statuses() == ["SUCCESS"]


def test_opting_in_rebuilds_each_of_the_edits_a_b_a_once(deployment):
    deployment.snapshot("a")
    deployment.run()
    deployment.tick()
    for min_words, kept in ((1, 2), (3, 1), (1, 2)):
        deployment.edit(min_words, automation={"on_edit": True})
        assert [deployment.tick("recipe_sensor") for _ in range(2)] == [True, False]
        assert len(deployment.bench.corpus()) == kept


def test_a_broken_recipe_shows_its_error_until_it_is_mended(deployment):
    deployment.snapshot("a")
    deployment.definitions()
    deployment.edit(web={"rulez": {}})
    assert not deployment.tick("recipe_sensor")
    assert not deployment.tick("snapshot_sensor")
    assert "did you mean 'rules'" in deployment.check("recipe", "is_valid").description
    deployment.edit()
    deployment.tick("recipe_sensor")
    assert deployment.check("recipe", "is_valid").passed


@pytest.mark.parametrize(
    ("web", "message"),
    [
        ({"path": "crwal/{snapshot}/*.jsonl"}, "sources.web.path: no file matches"),
        ({"drop_if": {"few": "wrods < 3"}}, "sources.web.drop_if.few: .*wrods"),
    ],
)
def test_a_typo_that_only_the_inputs_reveal_is_shown_with_its_line(deployment, web, message):
    deployment.snapshot("a")
    deployment.run()
    deployment.edit(web=web)
    deployment.tick("recipe_sensor")
    assert re.search(rf"recipe.yaml:\d+: {message}", deployment.check("recipe", "is_valid").description)


def test_an_oddly_named_snapshot_is_shown_and_so_is_a_corrupt_one_until_it_is_mended(deployment):
    def validity():
        deployment.tick("recipe_sensor")
        return deployment.check("recipe", "is_valid").description

    deployment.snapshot("a")
    deployment.snapshot("b[1]")
    assert re.search(r"recipe.yaml:\d+: sources.web.path: .*b\[1\]", validity())
    shutil.rmtree(deployment.bench.path / "crawl" / "b[1]")
    deployment.bench.write("crawl/b/a.jsonl", "not json\n" * 20)
    assert [deployment.tick(), deployment.tick()] == [False, True]
    assert re.search(r"recipe.yaml:\d+: sources.web.path: web/documents\[b\]", validity())
    assert [event.partition for event in deployment.events("web/filtered")] == ["a"]
    deployment.snapshot("b")
    assert "is valid" in validity()


def test_an_edit_of_the_bounds_is_judged_without_a_run(deployment):
    deployment.snapshot("a")
    deployment.run()
    deployment.edit(checks={"min_keep_rate": 0.9})
    deployment.tick("recipe_sensor")
    assert not deployment.check("web/filtered", "keep_rate_in_bounds").passed


def test_a_large_new_snapshot_is_flagged_without_being_read(deployment, monkeypatch):
    monkeypatch.setattr(edits, "MOST_HASHED_BYTES", 0)
    deployment.snapshot("a")
    deployment.run()
    assert flagged(deployment) == set()
    deployment.snapshot("a", "late.jsonl")
    deployment.tick("recipe_sensor")
    assert "web/documents[a]: its files are new" in deployment.check("web/filtered", "matches_recipe").description
    assert "late.jsonl" not in repr(deployment.bench.project().store.record("cache/fingerprints"))
