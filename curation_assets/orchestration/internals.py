"""All that we use of Dagster beyond its public API, so that an upgrade has one file to check."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import dagster as dg
from dagster._core.definitions.job_base import InMemoryJob
from dagster._core.errors import DagsterUserCodeUnreachableError
from dagster._core.events import AssetMaterializationPlannedData
from dagster._core.execution.api import execute_run
from dagster._core.instance import InstanceRef
from dagster._core.remote_origin import (
    GrpcServerCodeLocationOrigin,
    RegisteredCodeLocationOrigin,
    RemoteJobOrigin,
    RemoteRepositoryOrigin,
)
from dagster._core.storage.base_storage import DagsterStorage
from dagster._core.storage.event_log import SqlEventLogStorage, SqlEventLogStorageMetadata
from dagster._core.storage.event_log.polling_event_watcher import SqlPollingEventWatcher
from dagster._core.storage.runs import RunStorageSqlMetadata, SqlRunStorage
from dagster._core.storage.runs.sqlite import sqlite_run_storage
from dagster._core.storage.schedules import ScheduleStorageSqlMetadata, SqlScheduleStorage
from dagster._core.storage.sql import get_alembic_config, run_alembic_upgrade, stamp_alembic_rev
from dagster._serdes import ConfigurableClass, ConfigurableClassData
from dagster_shared.yaml_utils import load_yaml_from_path

# storage.py is assembled from these.
__all__ = [
    "ConfigurableClass",
    "ConfigurableClassData",
    "DagsterStorage",
    "RunStorageSqlMetadata",
    "ScheduleStorageSqlMetadata",
    "SqlEventLogStorage",
    "SqlEventLogStorageMetadata",
    "SqlPollingEventWatcher",
    "SqlRunStorage",
    "SqlScheduleStorage",
    "get_alembic_config",
    "run_alembic_upgrade",
    "sqlite_run_storage",
    "stamp_alembic_rev",
]

NO_CAPTURE = {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"}
"""The `compute_logs` setting that leaves standard output alone."""


def read_settings(file: Path) -> dict[str, Any]:
    """A dagster.yaml, as Dagster parses it."""
    return cast(dict[str, Any] | None, load_yaml_from_path(str(file))) or {}


def instance_with(home: Path, settings: Mapping[str, Any]) -> dg.DagsterInstance:
    """The public constructors take no settings, and need DAGSTER_HOME to be set."""
    return dg.DagsterInstance.from_ref(InstanceRef.from_dir(str(home), overrides=settings))


def execute_as_launched(
    job: dg.JobDefinition,
    instance: dg.DagsterInstance,
    sensor: str,
    selection: Sequence[dg.AssetKey] = (),
    **run: Any,
) -> None:
    """Run a job in this process, as a run of the code location in which `sensor` has ticked.

    `execute_in_process` names no location, so the UI would neither list its run under the job nor re-execute it.
    """
    location, repository = "curate", "__repository__"
    for state in instance.all_instigator_state():
        if state.instigator_name == sensor:
            location, repository = state.repository_selector.location_name, state.repository_selector.repository_name
    origin = RemoteJobOrigin(RemoteRepositoryOrigin(RegisteredCodeLocationOrigin(location), repository), job.name)
    created = instance.create_run_for_job(job, asset_selection=set(selection) or None, remote_job_origin=origin, **run)
    execute_run(InMemoryJob(job), created, instance, raise_on_error=True)


def report_planned(context: dg.AssetExecutionContext, key: dg.AssetKey, partition: str | None) -> None:
    """The UI shows a planned partition as running, and as failed if the run fails before it is materialised."""
    planned = AssetMaterializationPlannedData(key, partition=partition)
    event = dg.DagsterEvent.build_asset_materialization_planned_event(context.job_name, context.op_def.name, planned)
    context.instance.report_dagster_event(event, context.run.run_id)


def reload_definitions(context: dg.SensorEvaluationContext) -> bool:
    """Tell whether the code server could. Those of `curate ui`, `dagster dev` and `dagster code-server` can."""
    origin = context.code_location_origin
    with suppress(DagsterUserCodeUnreachableError):
        if isinstance(origin, GrpcServerCodeLocationOrigin):
            origin.create_client().reload_code(timeout=context.instance.code_server_reload_timeout)
            return True
    return False
