import base64
import re
from graphlib import TopologicalSorter

import dagster as dg
import pytest

from curation_assets.definitions import build_definitions
from curation_assets.engine.checks import counts_add_up, failed_checks
from curation_assets.orchestration.liveness import live_runs
from curation_assets.orchestration.metadata import verbatim
from curation_assets.orchestration.outline import Outline
from curation_assets.sample.writing import write_sample
from curation_assets.sensors.poll import Poll


def keys_of(definitions):
    return {spec.key.to_user_string() for spec in definitions.resolve_all_asset_specs()}


def test_the_sample_is_described_and_its_groups_have_no_cycle(tmp_path):
    recipe = write_sample(tmp_path)
    # Takedowns follow copies from every source into every source, so with them the groups must form a cycle.
    recipe.write_text(re.sub("takedown:\n.*", "", recipe.read_text()))
    specs = {spec.key: spec for spec in build_definitions(recipe).resolve_all_asset_specs()}
    assert all(spec.description for spec in specs.values())
    assert [specs[dg.AssetKey(["web", name])].kinds for name in ("filtered", "tokens")] == [{"decider"}, {"measurer"}]
    groups = TopologicalSorter()
    for spec in specs.values():
        groups.add(spec.group_name, *{specs[dep.asset_key].group_name for dep in spec.deps} - {spec.group_name})
    order = list(groups.static_order())
    assert set(order) == {"inputs", "shared", "web", "notes", "code", "corpus"}
    assert order[-1] == "corpus"


@pytest.mark.parametrize("dedup", ["{scope: snapshot}", "{scope: source, lines: true, against: [notes]}"])
def test_code_versions_do_not_depend_on_the_inputs(bench, dedup):
    recipe = write_sample(bench.path)
    recipe.write_text(re.sub("dedup: .*", f"dedup: {dedup}", recipe.read_text()))
    before = Outline.of(bench.project().planner().graph)
    (bench.path / "incoming" / "2025-09").rename(bench.path / "crawl" / "2025-09")
    assert Poll.of(recipe).outline == before


def test_a_launch_builds_out_of_date_parents_first_and_completes_the_corpus(deployment):
    deployment.edit(tokenizer="bytes", shards=True)
    deployment.snapshot("a")
    deployment.snapshot("b")
    deployment.run()
    deployment.edit(1, tokenizer="bytes", shards=True)

    deployment.materialise("web/tokens", "a")
    assert [event.partition for event in deployment.events("web/filtered")] == ["a", "b", "a"]
    assert deployment.check("web/filtered", "matches_recipe").metadata["snapshots"].value == ["b"]
    flag = deployment.check("shards", "matches_recipe").description
    assert "web/filtered: rules.min_words: 3 -> 1" in flag and "materialize corpus_version" in flag
    assert len(deployment.bench.corpus()) == 2

    deployment.materialise("shards")
    assert deployment.check("web/filtered", "matches_recipe").passed
    assert len(deployment.bench.corpus()) == 4
    assert deployment.run().computed == []


def test_a_launch_for_a_snapshot_that_is_gone_is_refused_by_name(deployment):
    deployment.snapshot("a")
    deployment.instance.add_dynamic_partitions("web__snapshots", ["a", "../x"])
    with pytest.raises(dg.Failure, match=r"web/documents\[\.\./x\]"):
        deployment.materialise("web/documents", "../x")


@pytest.mark.parametrize("broken", ["sources: [", "sources: {web: {path: x, rulez: 1}}"])
def test_a_broken_recipe_leaves_the_graph_standing_and_builds_nothing(deployment, broken):
    deployment.snapshot("a")
    deployment.instance.add_dynamic_partitions("web__snapshots", ["a"])
    before = keys_of(deployment.definitions())
    deployment.bench.recipe(broken)
    assert keys_of(deployment.definitions()) == before > {"web/filtered"}
    assert not deployment.materialise("web/documents", "a", raise_on_error=False).success


def test_two_recipes_join_a_deployment_and_similar_names_stay_apart(make_bench):
    ours = []
    for prefix in ("first", "second"):
        sources = {name: {"path": "a.jsonl", "preset": "none"} for name in ("a-b", "a_b")}
        bench = make_bench().recipe(sources=sources, automation={"prefix": prefix, "schedule": "@daily"})
        ours.append(build_definitions(bench.path / "recipe.yaml"))

    @dg.asset(deps=[dg.AssetKey(["first", "a_b", "documents"])])
    def model():
        pass

    merged = dg.Definitions.merge(*ours, dg.Definitions(assets=[model]))
    dg.Definitions.validate_loadable(merged)
    assert keys_of(merged) > {"model", "first/a_b/documents", "second/a_b/documents", "second/corpus_version"}
    assert len([key for key in keys_of(merged) if "/documents" in key]) == 4


def test_a_materialisation_shows_counts_reasons_a_threshold_and_masked_samples(deployment):
    deployment.snapshot("a", texts=["short", "tiny", "![x](http://a.example/x) write to ann@mail.net please"])
    deployment.run()
    shown = deployment.events("web/filtered")[0].metadata
    assert (shown["rows in"].value, shown["rows out"].value) == (3, 1)
    assert shown["settings"].value == {"rules.min_words": 3}
    assert [record.data["documents"] for record in shown["drops by reason"].records] == [2]
    texts = [record.data["text"].replace("\xa0", " ") for record in shown["sample"].records]
    assert texts == ["![x](http://a.example/x) write to <EMAIL> please", "short"]
    image = base64.b64decode(shown["rules.min_words"].value.partition("base64,")[2][:-1]).decode()
    assert "words &lt; 3" in image
    assert "2 of a sample of 3" in image
    assert all(column.description for column in shown["dagster/column_schema"].schema.columns)


def test_a_decider_shows_true_tokens_and_samples_of_its_largest_reasons(deployment):
    drop_if = {f"rule{number}": f"text LIKE 'w{number} %'" for number in range(1, 8)}
    deployment.edit(web={"drop_if": drop_if}, tokenizer="bytes", shards=True)
    texts = [f"w{number} " + "long " * (20 + copy) for number in range(1, 9) for copy in range(number)]
    deployment.snapshot("a", texts=texts)
    version = deployment.run().version
    shown = deployment.events("web/filtered")[0].metadata
    counted = version.artifact("web/tokens", "a").stats["tokens"]
    assert shown["tokens out (estimated)"].value == pytest.approx(counted, rel=0.02)
    rows = [record.data for record in shown["sample"].records]
    assert [row["verdict"] for row in rows] == ["kept", *(f"rules: rule{number}" for number in (7, 6, 5, 4, 3))]
    assert max(len(line) for row in rows for line in row["text"].split(" ")) <= 40
    assert deployment.events("shards")[0].metadata["corpus version"].value == version.id


def test_samples_quote_nothing_that_is_taken_down_though_a_rule_dropped_it_first(deployment):
    texts = [{"url": "https://a.example/x", "text": "zanzibar letters"}, "also short", "four words are here"]
    deployment.edit(takedown={"urls": ["https://a.example/x"]})
    deployment.snapshot("a", texts=texts)
    deployment.run()
    events = [
        entry.asset_materialization or entry.asset_observation
        for entry in deployment.instance.all_logs(deployment.last_run())
    ]
    quoted = repr([event.metadata.get("sample") for event in events if event])
    assert "also" in quoted and "zanzibar" not in quoted and "a.example" not in quoted


def test_a_histogram_is_short_enough_for_the_ui_to_show_it(deployment):
    lengths = [1 + number * number % 97 for number in range(700)]
    deployment.edit(48)
    deployment.snapshot("a", texts=["word " * length for length in lengths])
    deployment.run()
    assert len(deployment.events("web/filtered")[0].metadata["rules.min_words"].value) < 1000


def test_a_check_names_every_snapshot_that_fails_it(deployment):
    deployment.edit(checks={"min_keep_rate": 0.9})
    for number in range(12):
        deployment.snapshot(f"s{number:02}")
    deployment.run()
    assert deployment.check("web/filtered", "keep_rate_in_bounds").description.count("50.0%") == 12


def test_a_backfill_in_a_recipe_with_takedowns_reads_only_its_snapshot(deployment):
    deployment.edit(takedown={"urls": ["https://a.example/x"]}, tokenizer="bytes", shards=True)
    deployment.snapshot("a")
    deployment.bench.write("crawl/b/a.jsonl", "not json\n" * 20)
    deployment.instance.add_dynamic_partitions("web__snapshots", ["a", "b"])
    assert deployment.materialise("web/tokens", "a").success
    for key in ("web/documents", "web/tokens"):
        assert {event.partition for event in deployment.events(key)} == {"a"}


def test_a_launch_repairs_a_damaged_file(deployment):
    deployment.snapshot("a")
    text = deployment.run().version.artifact("web/documents", "a").parts
    store = deployment.bench.project().store
    store.path(next(iter(text.values())).tables["text"]).write_bytes(b"")
    deployment.edit(1, tokenizer="bytes", shards=True)
    assert deployment.materialise("corpus_version").success
    assert len(deployment.bench.corpus()) == 2


def test_no_text_escapes_its_fence():
    assert verbatim("a\n````\n![x](y)") == "`````text\na\n````\n![x](y)\n`````"


def test_counts_that_do_not_add_up_fail():
    stats = {"in": 5, "kept": 3, "dropped": {"rules": {"short": 2}}}
    assert counts_add_up(stats, {"kept": 5}).passed
    assert not counts_add_up(stats, {"kept": 6}).passed
    assert not counts_add_up(stats | {"kept": 2}, None).passed


def test_a_keep_rate_that_jumps_or_leaves_its_bounds_fails_whatever_comes_after(deployment):
    for name, long in (("a", 90), ("b", 85), ("c", 30), ("d", 88)):
        deployment.snapshot(name, texts=["four words are here"] * long + ["short"] * (100 - long))
    deployment.run()
    steady = deployment.check("web/filtered", "keep_rate_steady")
    assert not steady.passed
    assert "c: 30.0% kept, against 87.5%" in steady.description
    assert deployment.check("web/filtered", "keep_rate_in_bounds").passed

    deployment.edit(checks={"min_keep_rate": 0.5, "max_keep_rate_jump": 0.7})
    assert deployment.run().computed == []
    assert not deployment.check("web/filtered", "keep_rate_in_bounds").passed
    planner = deployment.bench.project().planner()
    assert list(failed_checks(planner, planner.targets())) == ["web/filtered[c]: keep_rate_in_bounds"]


def test_a_run_that_goes_on_to_a_users_step_is_not_taken_for_killed(deployment):
    @dg.asset(deps=["corpus_version"])
    def model(context):
        live_runs(context.instance, deployment.bench.project().store)  # As each tick of a sensor does.
        assert not context.instance.get_run_by_id(context.run.run_id).is_finished

    deployment.snapshot("a")
    job = dg.Definitions.merge(
        deployment.definitions(), dg.Definitions(assets=[model])
    ).resolve_implicit_global_asset_job_def()
    keys = [dg.AssetKey("corpus_version"), model.key]
    assert job.execute_in_process(instance=deployment.instance, asset_selection=keys).success
    assert len(deployment.events("model")) == 1
