"""Where Dagster's history lies, and a note by which a run with no news need not import Dagster, which takes seconds."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from curation_assets.resources.hashing import digest
from curation_assets.resources.store import Store

COMMAND_TAG = "curate/command"
"""On the runs that a command made, with its name."""

HISTORY = "history.db"

_REPORTED = "dagster/reported"
# A run, a deleted run, a wiped asset and a deleted partition each change this. A tick of the daemon does not.
_SUMMARY = """
SELECT count(*), max(id), max(update_timestamp), (SELECT max(wipe_timestamp) FROM asset_keys),
       (SELECT count(*) || ' ' || max(id) FROM dynamic_partitions)
FROM runs
"""


def own_home(store: Store) -> Path:
    return (store.local_home / "dagster").resolve()


def dagster_home(store: Store) -> Path:
    return Path(os.environ.get("DAGSTER_HOME") or own_home(store)).expanduser().resolve()


def is_reported(store: Store, state: str) -> bool:
    """Whether Dagster was told of this state of the assets, and its history is as it was then."""
    summary = _summary(dagster_home(store))
    return summary is not None and store.local.record(_REPORTED) == [state, summary]


def note_reported(store: Store, state: str) -> None:
    store.local.put_record(_REPORTED, [state, _summary(dagster_home(store))])


def _summary(home: Path) -> str | None:
    """None for any storage but ours, which only Dagster can read."""
    try:
        settings = (home / "dagster.yaml").read_text()
        if HISTORY not in settings:
            return None
        with closing(sqlite3.connect(f"{(home / HISTORY).as_uri()}?mode=rw", uri=True)) as connection:
            return digest(str(home), settings, connection.execute(_SUMMARY).fetchone())
    except (OSError, UnicodeError, sqlite3.Error):
        return None
