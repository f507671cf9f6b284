"""Dagster's SQL storages on one SQLite file, with connections that stay open.

Dagster's own SQLite storage makes a database for each run, and a new engine, which compiles its SQL anew, for each
event. That takes longer than building a small snapshot: benchmarks/history.py times both.
"""

import logging
import os
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import sqlalchemy as sql
from dagster import DagsterInstance, StringSource
from filelock import FileLock

from curation_assets.orchestration.internals import (
    ConfigurableClass,
    ConfigurableClassData,
    DagsterStorage,
    RunStorageSqlMetadata,
    ScheduleStorageSqlMetadata,
    SqlEventLogStorage,
    SqlEventLogStorageMetadata,
    SqlPollingEventWatcher,
    SqlRunStorage,
    SqlScheduleStorage,
    get_alembic_config,
    run_alembic_upgrade,
    sqlite_run_storage,
    stamp_alembic_rev,
)


class _Connected:
    def __init__(self, engine: sql.Engine) -> None:
        self._engine = engine
        super().__init__()

    @contextmanager
    def connect(self) -> Iterator[sql.Connection]:
        with self._engine.begin() as connection:
            yield connection

    def upgrade(self) -> None:
        with self.connect() as connection:
            run_alembic_upgrade(get_alembic_config(sqlite_run_storage.__file__), connection)


class _Runs(_Connected, SqlRunStorage):
    pass


class _Schedules(_Connected, SqlScheduleStorage):
    pass


class _Events(_Connected, SqlEventLogStorage):
    def run_connection(self, run_id: str | None) -> Any:
        return self.connect()

    def index_connection(self) -> Any:
        return self.connect()

    def has_table(self, table_name: str) -> bool:
        return bool(self._inspector.has_table(table_name))

    @cached_property
    def _inspector(self) -> sql.Inspector:
        """Dagster looks at the schema for each event, and an inspector remembers its answers."""
        return sql.inspect(self._engine)

    def _has_asset_key_col_on_connection(self, conn: sql.Connection, column_name: str) -> bool:
        return any(column["name"] == column_name for column in self._inspector.get_columns("asset_keys"))

    @cached_property
    def _watcher(self) -> SqlPollingEventWatcher:
        return SqlPollingEventWatcher(self)

    def watch(self, run_id: str, cursor: str | None, callback: Any) -> None:
        self._watcher.watch_run(run_id, cursor, callback)

    def end_watch(self, run_id: str, handler: Any) -> None:
        self._watcher.unwatch_run(run_id, handler)

    def dispose(self) -> None:
        self._watcher.close()
        self._engine.dispose()


class PooledSqlite(DagsterStorage[Any], ConfigurableClass):
    def __init__(self, path: Path, inst_data: ConfigurableClassData | None = None) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._inst_data = inst_data
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if path.exists() and not _is_readable(path):
                set_aside(path)
            if not path.exists():
                _create(path)
        engine = _engine(path)
        self._runs, self._events, self._schedules = _Runs(engine), _Events(engine), _Schedules(engine)

    @classmethod
    def config_type(cls) -> Any:
        return {"path": StringSource}

    @classmethod
    def from_config_value(cls, inst_data: ConfigurableClassData, config_value: Mapping[str, Any]) -> Self:
        return cls(Path(os.environ.get("DAGSTER_HOME", ""), config_value["path"]).absolute(), inst_data)

    @property
    def inst_data(self) -> ConfigurableClassData | None:
        return self._inst_data

    @property
    def run_storage(self) -> _Runs:
        return self._runs

    @property
    def event_log_storage(self) -> _Events:
        return self._events

    @property
    def schedule_storage(self) -> _Schedules:
        return self._schedules


def compact(instance: DagsterInstance) -> None:
    """Leave no trace of deleted rows in the file, if the instance has this storage."""
    if isinstance(events := instance.event_log_storage, _Events):
        with events.connect() as connection:
            connection.exec_driver_sql("VACUUM")
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")


def set_aside(path: Path) -> None:
    """A damaged history stops no run: it holds nothing that a corpus needs, and each asset is reported again."""
    logging.getLogger("curate").warning("%s is damaged. It is kept as .damaged, and a new history begins.", path)
    path.replace(path.with_suffix(".damaged"))


def is_damage(error: BaseException | None) -> bool:
    """Whether SQLite found its file corrupt, as against busy or on a full disk."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def _is_readable(path: Path) -> bool:
    """An empty file is a valid database to SQLite, so this looks for a table."""
    try:
        with closing(sqlite3.connect(path, timeout=60)) as connection:
            return bool(connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'event_logs'").fetchall())
    except sqlite3.DatabaseError as error:
        if is_damage(error):
            return False
        raise


def _engine(path: Path) -> sql.Engine:
    engine = sql.create_engine(
        sql.URL.create("sqlite", database=str(path)), max_overflow=-1, connect_args={"timeout": 60}
    )
    sql.event.listen(engine, "connect", lambda connection, _: connection.execute("PRAGMA synchronous = NORMAL"))
    return engine


def _create(path: Path) -> None:
    """Under another name until it is whole."""
    draft = path.with_suffix(".draft")
    for stale in [*path.parent.glob(f"{draft.name}*"), *path.parent.glob(f"{path.name}-*")]:
        stale.unlink()
    engine = _engine(draft)
    with engine.begin() as connection:
        connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        for tables in (RunStorageSqlMetadata, SqlEventLogStorageMetadata, ScheduleStorageSqlMetadata):
            tables.create_all(connection)
        stamp_alembic_rev(get_alembic_config(sqlite_run_storage.__file__), connection)
    for storage in (_Runs(engine), _Schedules(engine)):
        storage.migrate()
        storage.optimize()
    _Events(engine).reindex_events()
    _Events(engine).reindex_assets()
    engine.dispose()
    draft.replace(path)
