"""DuckDB connections, and the quoting that keeps users' names and text out of SQL's syntax."""

import glob
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation


def connect(spill: Path | None = None, **settings: Any) -> "DuckDBPyConnection":
    """In memory, so that no process blocks another; past its memory limit it spills to the folder given."""
    import duckdb

    defaults = {"autoinstall_known_extensions": False, "memory_limit": "2GB", "temp_directory": str(spill or "")}
    config: dict[str, Any] = defaults | settings
    connection = duckdb.connect(config=config)
    connection.execute("SET python_enable_replacements = false; SET enable_progress_bar = false")
    # By default a date in a condition would mean another instant on each machine.
    connection.execute("SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian'")
    return connection


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(value: str | float | bool | None) -> str:
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    if isinstance(value, float):
        # As a decimal it takes the type of the column beside it; as a double, a 32-bit 0.3 would be above 0.3.
        from numpy import format_float_positional

        return format_float_positional(value, trim="-")
    return "NULL" if value is None else str(value)


def parquet_files(connection: "DuckDBPyConnection", paths: Iterable[Path]) -> "DuckDBPyRelation":
    """Exactly these files: DuckDB would read a pattern into `[v2]`, and a column into `lang=en`."""
    return connection.read_parquet([glob.escape(str(path)) for path in paths], hive_partitioning=False)
