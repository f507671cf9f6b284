import json
import shutil
import time

import dagster as dg
import pytest

from curation_assets.resources.errors import RecipeError
from curation_assets.sensors.launching import ATTEMPTS
from tests.read.conftest import crawl, s3, web  # noqa: F401
from tests.read.test_remote import crawl_list


def ticks(deployment, count):
    definitions = deployment.definitions()
    return [deployment.tick(definitions=definitions) for _ in range(count)]


def test_a_snapshot_is_taken_in_once_when_two_polls_agree(deployment):
    assert ticks(deployment, 1) == [False]
    deployment.snapshot("a")
    assert ticks(deployment, 1) == [False]
    deployment.snapshot("a", "b.jsonl")
    assert ticks(deployment, 1) == [False]
    assert deployment.partitions() == []
    assert ticks(deployment, 3) == [True, False, False]
    assert len(deployment.bench.corpus()) == 2


def test_what_the_command_line_built_is_not_launched_again(deployment):
    deployment.snapshot("a")
    deployment.run()
    assert ticks(deployment, 3) == [False] * 3


def test_a_snapshot_without_its_marker_is_left_out_and_holds_up_no_other(deployment):
    deployment.edit(automation={"require_marker": True})
    deployment.snapshot("a")
    deployment.snapshot("b")
    deployment.bench.write("crawl/b/_SUCCESS", "")
    assert ticks(deployment, 3) == [True, False, False]
    assert "web[a]" in deployment.last.skip_message
    assert deployment.snapshots_in_corpus() == deployment.partitions() == ["b"]


def test_late_files_are_added_and_removed_snapshots_go(deployment):
    deployment.snapshot("a")
    deployment.snapshot("b")
    deployment.run()
    deployment.snapshot("a", "late.jsonl")
    assert ticks(deployment, 3) == [False, True, False]
    assert len(deployment.bench.corpus()) == 3
    shutil.rmtree(deployment.bench.path / "crawl" / "b")
    assert ticks(deployment, 3) == [False, True, False]
    assert deployment.snapshots_in_corpus() == deployment.partitions() == ["a"]


def test_a_source_that_vanishes_whole_changes_nothing(deployment):
    deployment.snapshot("a")
    deployment.run()
    shutil.rmtree(deployment.bench.path / "crawl")
    assert ticks(deployment, 3) == [False] * 3
    assert deployment.partitions() == ["a"]


def test_a_failure_is_tried_a_few_times_and_again_once_mended(deployment):
    deployment.bench.write("crawl/a/a.jsonl", "not json\n" * 20)
    assert sum(ticks(deployment, ATTEMPTS + 3)) == ATTEMPTS
    assert deployment.statuses() == ["FAILURE"] * ATTEMPTS
    deployment.snapshot("a")
    assert ticks(deployment, 3) == [False, True, False]
    assert deployment.statuses()[-1] == "SUCCESS"


def test_a_run_that_is_waiting_or_was_cancelled_is_not_launched_again(deployment):
    deployment.snapshot("a")
    ticks(deployment, 1)
    deployment.now += 60
    definitions = deployment.definitions()
    with dg.build_sensor_context(deployment.instance, definitions=definitions) as context:
        [request] = definitions.resolve_sensor_def("snapshot_sensor").evaluate_tick(context).run_requests
    run = deployment.instance.create_run_for_job(definitions.resolve_job_def("update_corpus"), tags=request.tags)
    assert ticks(deployment, 1) == [False]
    deployment.instance.report_run_canceled(run)
    assert ticks(deployment, 1) == [False]


def test_with_a_schedule_snapshots_wait_for_it(deployment):
    deployment.edit(automation={"schedule": "0 3 * * *", "timezone": "Europe/Paris"})
    deployment.snapshot("a")
    assert ticks(deployment, 3) == [False] * 3
    assert [deployment.tick("snapshot_schedule") for _ in range(2)] == [True, False]
    assert deployment.snapshots_in_corpus() == ["a"]


@pytest.mark.parametrize("automation", [{"schedule": "nightly"}, {"timezone": "../x"}, {"marker": "../done"}])
def test_a_wrong_setting_is_named(deployment, automation):
    deployment.edit(automation=automation)
    with pytest.raises(RecipeError, match=f"automation.{next(iter(automation))}"):
        deployment.run()


def test_a_snapshot_arrives_in_a_bucket(deployment, s3):  # noqa: F811
    deployment.edit(web={"path": "s3://corpus/{snapshot}/*.jsonl"})
    s3.put("a/a.jsonl", b'{"text": "four words are here"}\n')
    assert ticks(deployment, 3) == [False, True, False]
    s3.put("b/a.jsonl", b'{"text": "and five more come later"}\n')
    s3.put("b/_SUCCESS", b"")
    assert ticks(deployment, 2) == [True, False]
    assert deployment.snapshots_in_corpus() == ["a", "b"]


def test_snapshots_that_the_recipe_names_are_all_waited_for(deployment):
    deployment.edit(web={"snapshots": ["a", "b"]})
    deployment.snapshot("a")
    assert ticks(deployment, 3) == [False] * 3
    deployment.snapshot("b")
    assert ticks(deployment, 3) == [False, True, False]


def test_a_new_crawl_is_found_in_common_crawls_list_which_is_seldom_asked(deployment, web, crawl):  # noqa: F811
    def publish(*names):
        crawl_list(web, names[-1], ["a.warc.gz"])
        (web.folder / "crawl-data" / names[-1] / "a.warc.gz").write_bytes(crawl.of(names[-1]))
        (web.folder / "collinfo.json").write_text(json.dumps([{"id": name} for name in names]))

    def edit(**automation):
        path, options = f"{web.url}/crawl-data/{{snapshot}}/warc.paths.gz", {"collinfo": f"{web.url}/collinfo.json"}
        deployment.edit(web={"path": path, "storage_options": options}, automation=automation)

    edit(require_marker=True)
    publish("CC-MAIN-2025-05")
    assert ticks(deployment, 1) == [True]
    publish("CC-MAIN-2025-05", "CC-MAIN-2025-08")
    asked = len(web.requests)
    assert ticks(deployment, 2) == [False, False] and len(web.requests) == asked
    edit(crawl_poll_seconds=1)
    time.sleep(1)
    assert ticks(deployment, 1) == [True]
    assert deployment.snapshots_in_corpus() == ["CC-MAIN-2025-05", "CC-MAIN-2025-08"]
