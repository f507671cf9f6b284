import time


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
