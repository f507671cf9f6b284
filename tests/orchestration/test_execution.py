import signal
import subprocess
import sys
import time

import dagster as dg
import pytest

from curation_assets.engine.builder import Builder
from curation_assets.orchestration import progress
from curation_assets.orchestration.instance import open_instance
from curation_assets.resources.errors import CurateError, RecipeError

RUN = """
import sys
from curation_assets.orchestration.execution import through_dagster
from curation_assets.project import Project
Project(sys.argv[1]).run(workers=0, execute=through_dagster)
print("dagster" in sys.modules)
"""
HANG = """
import signal, time
from curation_assets.engine.builder import Builder
signal.signal(signal.SIGINT, signal.default_int_handler)
Builder._compute = lambda *_: (print(flush=True), time.sleep(60))
"""


def test_one_run_covers_every_snapshot_with_its_own_data_version(deployment):
    deployment.edit(tokenizer="bytes", shards=True)
    deployment.snapshot("a")
    deployment.snapshot("b")
    run = deployment.run()
    assert deployment.statuses() == ["SUCCESS"]
    assert deployment.partitions() == ["a", "b"]
    for node, built in run.results.items():
        [event] = [event for event in deployment.events(node.asset) if event.partition == node.snapshot]
        assert event.tags["dagster/data_version"] == built.artifact.digest


def test_a_run_without_news_does_not_import_dagster(deployment):
    deployment.snapshot("a")
    deployment.run()
    again = subprocess.run([sys.executable, "-c", RUN, deployment.bench.path], capture_output=True, text=True)
    assert again.stdout == "False\n"
    assert deployment.statuses() == ["SUCCESS"]


def test_going_back_to_an_earlier_recipe_is_reported_and_not_computed(deployment):
    deployment.snapshot("a")
    for min_words in (3, 1, 3):
        deployment.edit(min_words)
        run = deployment.run()
    assert run.computed == []
    shown = [(e.metadata["rows out"].value, e.metadata["reused"].value) for e in deployment.events("web/filtered")]
    assert shown == [(1, True), (2, False), (1, False)]
    assert len(deployment.events("web/documents")) == 1


def test_what_was_built_without_dagster_is_reported(deployment):
    deployment.snapshot("a")
    deployment.bench.run()
    assert deployment.run().computed == []
    assert len(deployment.events("web/filtered")) == 1


def test_a_trial_leaves_the_materialisations_alone(deployment):
    deployment.snapshot("a")
    deployment.run()
    deployment.run(set=["sources.web.rules.min_words=1"])
    deployment.run()
    assert deployment.statuses() == ["SUCCESS", "SUCCESS"]
    assert len(deployment.events("web/filtered")) == 1
    assert len(deployment.instance.fetch_observations(dg.AssetKey(["web", "filtered"]), 9).records) == 1


def test_a_range_of_one_asset_builds_its_parents_and_nothing_else(deployment):
    for name in "abc":
        deployment.snapshot(name)
    deployment.run("web/rule_signals", snapshots=["b..c"])
    assert sorted(event.partition for event in deployment.events("web/documents")) == ["b", "c"]
    assert deployment.events("web/filtered") == []


@pytest.mark.parametrize(
    ("error", "status"),
    [(RecipeError("wrong"), "FAILURE"), (OSError("disk full"), "FAILURE"), (KeyboardInterrupt(), "CANCELED")],
)
def test_errors_come_out_as_themselves_and_quietly(deployment, monkeypatch, capfd, error, status):
    def fail(*_):
        raise error

    deployment.snapshot("a")
    monkeypatch.setattr(Builder, "_compute", fail)
    handler = signal.getsignal(signal.SIGTERM)
    with pytest.raises(type(error)) as raised:
        deployment.run()
    assert raised.value is error
    assert deployment.statuses() == [status]
    assert capfd.readouterr() == ("", "")
    assert signal.getsignal(signal.SIGTERM) == handler


@pytest.mark.slow
@pytest.mark.parametrize(("ending", "status"), [(signal.SIGKILL, "FAILURE"), (signal.SIGINT, "CANCELED")])
def test_a_run_that_a_signal_ends_does_not_stay_started(deployment, ending, status):
    deployment.snapshot("a")
    with subprocess.Popen([sys.executable, "-c", HANG + RUN, deployment.bench.path], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        time.sleep(0.1)
        process.send_signal(ending)
    assert process.returncode == -ending
    deployment.run()
    assert deployment.statuses() == [status, "SUCCESS"]


def test_dagster_home_is_respected_and_told_everything(deployment, tmp_path, monkeypatch):
    deployment.snapshot("a")
    deployment.run()
    (tmp_path / "dagster.yaml").write_text("telemetry: {enabled: false}")
    monkeypatch.setenv("DAGSTER_HOME", str(tmp_path))
    deployment.run()
    with dg.DagsterInstance.get() as theirs:
        assert theirs.get_materialized_partitions(dg.AssetKey(["web", "filtered"])) == {"a"}


def test_telemetry_is_off_and_a_wrong_configuration_is_named(deployment):
    store = deployment.bench.project().store
    assert not deployment.instance.telemetry_enabled
    assert not deployment.instance.nux_enabled
    (store.home / "dagster" / "dagster.yaml").write_text("storage: {postgress: {}}")
    with pytest.raises(CurateError, match="postgress"):
        open_instance(store).__enter__()


def test_a_failed_partition_is_green_again_once_its_cause_is_gone(deployment):
    deployment.snapshot("a")
    deployment.snapshot("b")
    deployment.run()
    broken = deployment.bench.write("crawl/b/broken.jsonl", "not json\n" * 20)
    with pytest.raises(CurateError):
        deployment.run()
    assert deployment.failed_partitions("web/documents") == ["b"]
    broken.unlink()
    assert deployment.run().computed == []
    assert deployment.failed_partitions("web/documents") == []


def test_wiped_materialisations_are_reported_again(deployment):
    deployment.snapshot("a")
    deployment.run()
    deployment.instance.wipe_assets([dg.AssetKey(["web", "filtered"])])
    deployment.run()
    assert [event.metadata["reused"].value for event in deployment.events("web/filtered")] == [True]


def test_a_broken_invariant_blocks_what_follows(deployment):
    deployment.edit(100, tokenizer="bytes", shards=True)
    deployment.snapshot("a")
    with pytest.raises(CurateError, match="no document is kept"):
        deployment.run()
    check = deployment.check("web/filtered", "corpus_not_empty")
    assert (check.passed, check.blocking, check.severity) == (False, True, dg.AssetCheckSeverity.ERROR)
    assert deployment.statuses() == ["FAILURE"]
    assert deployment.events("web/tokens") == deployment.events("corpus_version") == []


@pytest.mark.parametrize("kept", [0, 8192])
def test_a_damaged_history_is_set_aside(bench, monkeypatch, kept):
    monkeypatch.delenv("DAGSTER_HOME", raising=False)
    project = bench.source(["four words are here"]).project()
    project.run(workers=0)
    history = project.store.home / "dagster" / "history.db"
    history.write_bytes(history.read_bytes()[:kept].ljust(kept * 20, b"\xff"))
    project.run(workers=0)
    with open_instance(project.store) as instance:
        assert instance.get_latest_materialization_event(dg.AssetKey(["web", "documents"]))


def test_small_snapshots_cost_one_event_for_each_asset(deployment, monkeypatch):
    monkeypatch.setattr(progress, "SLOW_SECONDS", 1000)

    def events(count):
        for number in range(count):
            deployment.snapshot(f"s{number}")
        deployment.run()
        return [
            entry.dagster_event for entry in deployment.instance.all_logs(deployment.last_run()) if entry.dagster_event
        ]

    events(1)
    few, many = events(2), events(10)
    partitioned = [
        [event for event in each if event.is_step_materialization and event.partition] for each in (few, many)
    ]
    assert len(many) - len(partitioned[1]) <= len(few) - len(partitioned[0])
