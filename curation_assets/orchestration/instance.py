"""The Dagster instance that `curate run` and `curate ui` share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dagster as dg
from sqlalchemy.exc import DatabaseError

from curation_assets.orchestration.home import HISTORY, dagster_home, own_home
from curation_assets.orchestration.internals import NO_CAPTURE, instance_with, read_settings
from curation_assets.orchestration.storage import PooledSqlite, is_damage, set_aside
from curation_assets.resources.errors import CurateError
from curation_assets.resources.store import Store


class DamagedHistoryError(CurateError):
    """The history turned out corrupt while in use, and has been set aside."""


@contextmanager
def open_instance(store: Store) -> Iterator[dg.DagsterInstance]:
    """For use in this process, whose terminal is the user's and so is not captured."""
    home = dagster_home(store)
    try:
        with _instance(store, home) as instance:
            yield instance
    except DatabaseError as error:  # A full disk, a corrupt file, or a database server that is down.
        if is_damage(error.orig) and (home / HISTORY).exists():
            set_aside(home / HISTORY)
            raise DamagedHistoryError(f"Dagster's history in {home} was damaged: try again") from None
        raise CurateError(f"cannot write Dagster's history in {home}: {error.orig}") from None


def _instance(store: Store, home: Path) -> dg.DagsterInstance:
    config = home / "dagster.yaml"
    if home == own_home(store) and not (config.exists() and config.read_bytes().strip(b"\0")):
        store.local.write(config, Path(__file__).with_name("dagster.yaml").read_bytes())
    try:
        # Read here, since Dagster takes the path for a pattern and misses a file in `corpus [v2]`.
        settings = read_settings(config) if config.exists() else {}
        if (custom := settings.get("storage", {}).get("custom")) and custom["class"] == PooledSqlite.__name__:
            custom["config"]["path"] = str(home / custom["config"]["path"])
        return instance_with(home, settings | {"telemetry": {"enabled": False}, "compute_logs": NO_CAPTURE})
    except Exception as error:  # YAML, Dagster and each storage backend have their own.
        raise CurateError(f"cannot open the Dagster instance in {home}: {error}") from None
