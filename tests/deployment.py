"""A project with its real Dagster instance and definitions, driven in this process."""

import time
from contextlib import ExitStack
from types import SimpleNamespace

import dagster as dg
import pytest

from curation_assets.definitions import build_definitions
from curation_assets.orchestration.execution import through_dagster
from curation_assets.orchestration.instance import open_instance
from curation_assets.project import Project
from curation_assets.resources.workers import Workers
from curation_assets.sensors import arrivals


class Deployment:
    def __init__(self, bench, stack):
        self.bench, self.now = bench, time.time()
        self.edit()
        self.instance = stack.enter_context(open_instance(bench.project().store))

    def edit(self, min_words=3, web=(), **keys):
        source = {"path": "crawl/{snapshot}/*.jsonl", "preset": "none", "rules": {"min_words": min_words}} | dict(web)
        self.bench.recipe(**{"sources": {"web": source}} | keys)

    def snapshot(self, name, file="a.jsonl", texts=("too short", "four words are here")):
        self.bench.write(f"crawl/{name}/{file}", list(texts))

    def run(self, *assets, set=(), **options):
        return self.bench.project(*set).run(assets, execute=through_dagster, **options)

    def definitions(self):
        return build_definitions(self.bench.path / "recipe.yaml")

    def materialise(self, key, snapshot=None, **options):
        """As the UI does."""
        job, keys = self.definitions().resolve_implicit_global_asset_job_def(), [dg.AssetKey(key.split("/"))]
        return job.execute_in_process(instance=self.instance, asset_selection=keys, partition_key=snapshot, **options)

    def tick(self, name="snapshot_sensor", definitions=None):
        """One tick a minute later, with its events and its run, as the daemon does them. True if it ran one."""
        self.now += 60
        definitions = definitions or self.definitions()
        if name.endswith("schedule"):
            with dg.build_schedule_context(self.instance) as context:
                self.last = definitions.resolve_schedule_def(name).evaluate_tick(context)
        else:
            with dg.build_sensor_context(self.instance, definitions=definitions) as context:
                self.last = definitions.resolve_sensor_def(name).evaluate_tick(context)
            for event in self.last.asset_events:
                self.instance.report_runless_asset_event(event)
        for request in self.last.run_requests or ():
            job = definitions.resolve_job_def("update_corpus")
            job.execute_in_process(instance=self.instance, tags=request.tags, raise_on_error=False)
        return bool(self.last.run_requests)

    def events(self, key):
        """An asset's materialisations, newest first."""
        records = self.instance.fetch_materializations(dg.AssetKey(key.split("/")), 100).records
        return [record.asset_materialization for record in records]

    def check(self, key, name):
        latest = self.instance.get_latest_asset_check_evaluation_record(
            dg.AssetCheckKey(dg.AssetKey(key.split("/")), name)
        )
        return latest.event.asset_check_evaluation

    def statuses(self):
        return [run.status.value for run in reversed(self.instance.get_runs())]

    def last_run(self):
        return self.instance.get_runs(limit=1)[0].run_id

    def failed_partitions(self, key):
        key, partitions = dg.AssetKey(key.split("/")), dg.DynamicPartitionsDefinition(name="web__snapshots")
        statuses = self.instance.get_status_by_partition(key, self.partitions(), partitions)
        return [name for name, status in statuses.items() if status and status.value == "FAILED"]

    def partitions(self):
        return sorted(self.instance.get_dynamic_partitions("web__snapshots"))

    def snapshots_in_corpus(self):
        return [name for (name,) in self.bench.sql("SELECT DISTINCT snapshot FROM corpus ORDER BY 1")]


@pytest.fixture
def deployment(bench, monkeypatch):
    monkeypatch.delenv("DAGSTER_HOME", raising=False)
    monkeypatch.setattr(Project, "workers", lambda project, given=None: Workers(0))
    with ExitStack() as stack:
        deployed = Deployment(bench, stack)
        monkeypatch.setattr(arrivals, "time", SimpleNamespace(time=lambda: deployed.now))
        yield deployed
