"""Notes in the store on what Dagster knows, so that a run with no news need not import it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from curation_assets.resources.store import Store

_KNOWN = "dagster/known"
_RUNNING = "dagster/running"


def dagster_home(store: Store) -> Path:
    return Path(os.environ.get("DAGSTER_HOME") or store.home / "dagster").expanduser().resolve()


@dataclass(frozen=True)
class Ledger:
    store: Store

    def known(self) -> dict[str, str]:
        """The stamps that the last run left, unless the instance is another by now."""
        record = self.store.record(_KNOWN)
        stamps: dict[str, str] = record["stamps"] if record and record["instance"] == self._instance() else {}
        return stamps

    def remember(self, stamps: dict[str, str]) -> None:
        self.store.put_record(_KNOWN, {"instance": self._instance(), "stamps": stamps})

    def forget(self) -> None:
        self.store.record_path(_KNOWN).unlink(missing_ok=True)

    def unfinished_run(self) -> str | None:
        """While nobody else holds the store's lock, this one was killed."""
        run_id: str | None = self.store.record(_RUNNING)
        return run_id

    def clear_run(self) -> None:
        self.store.record_path(_RUNNING).unlink(missing_ok=True)

    def note_run(self, run_id: str) -> None:
        """For the holder of the store's lock. Its events outdate the stamps, however it ends."""
        self.forget()
        self.store.put_record(_RUNNING, run_id)

    @contextmanager
    def running(self, run_id: str) -> Iterator[None]:
        self.note_run(run_id)
        try:
            yield
        finally:
            self.clear_run()

    def _instance(self) -> str:
        config = dagster_home(self.store) / "dagster.yaml"
        return f"{config} {config.exists() and config.stat().st_mtime_ns}"
