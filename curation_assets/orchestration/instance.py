"""The Dagster instance that `curate run` and `curate ui` share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import dagster as dg
from dagster._core.instance import InstanceRef
from dagster_shared.yaml_utils import load_yaml_from_path
from filelock import FileLock, Timeout
from sqlalchemy.exc import OperationalError

from curation_assets.orchestration.ledger import Ledger, dagster_home
from curation_assets.orchestration.storage import PooledSqlite
from curation_assets.resources.errors import CurateError
from curation_assets.resources.store import Store

_UNCAPTURED = {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"}


@contextmanager
def open_instance(store: Store) -> Iterator[dg.DagsterInstance]:
    """For use in this process, whose terminal is the user's and so is not captured."""
    try:
        with _instance(store) as instance:
            yield instance
    except OperationalError as error:  # A full disk, or a database server that is down.
        raise CurateError(f"cannot write Dagster's history in {dagster_home(store)}: {error.orig}") from None


def _instance(store: Store) -> dg.DagsterInstance:
    home = dagster_home(store)
    config = home / "dagster.yaml"
    if home.is_relative_to(store.home.resolve()) and not config.exists():
        store.write(config, Path(__file__).with_name("dagster.yaml").read_bytes())
    try:
        # Read here, since Dagster takes the path for a pattern and misses a file in `corpus [v2]`.
        written = cast(dict[str, Any] | None, load_yaml_from_path(str(config))) if config.exists() else None
        settings: dict[str, Any] = (written or {}) | {"telemetry": {"enabled": False}, "compute_logs": _UNCAPTURED}
        if (custom := settings.get("storage", {}).get("custom")) and custom["class"] == PooledSqlite.__name__:
            custom["config"]["path"] = str(home / custom["config"]["path"])
        return dg.DagsterInstance.from_ref(InstanceRef.from_dir(str(home), overrides=settings))
    except Exception as error:  # YAML, Dagster and each storage backend have their own.
        raise CurateError(f"cannot open the Dagster instance in {home}: {error}") from None


def fail_killed_run(instance: dg.DagsterInstance, store: Store) -> None:
    """For the holder of the store's lock."""
    ledger = Ledger(store)
    if (run_id := ledger.unfinished_run()) and (run := instance.get_run_by_id(run_id)) and not run.is_finished:
        instance.report_run_failed(run, "Its process was killed. The next run resumes from the parts that it finished.")
    ledger.clear_run()


def is_busy(instance: dg.DagsterInstance, store: Store) -> bool:
    """Whether a run is at work on the store. One that has lost the lock without ending is marked as failed."""
    if Ledger(store).unfinished_run():
        try:
            with FileLock(store.home / "lock", blocking=False):
                fail_killed_run(instance, store)
        except Timeout:
            return True
    return False
