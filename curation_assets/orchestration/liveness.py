"""Telling runs that are at work from those whose process was killed, which Dagster shows as started for ever.

Each run holds a lock on a file of its own, and the kernel frees that lock however the process ends.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dagster as dg
from filelock import FileLock, Timeout

from curation_assets.orchestration.home import own_home
from curation_assets.resources.store import Store

INTERRUPTED = {"dagster/failure_reason": "UNEXPECTED_TERMINATION"}
"""Dagster's tag for a run that was stopped from outside, such as by the end of `curate ui`."""


@contextmanager
def alive(store: Store, run_id: str, *, goes_on: bool = False) -> Iterator[None]:
    """A run that is unfinished after the block is closed like a killed one, unless it `goes_on` to other steps."""
    with _guarded(store) as folder:
        lock = FileLock(folder / f"{run_id}.lock")
        lock.acquire()
        (folder / f"{run_id}.run").touch()
    try:
        yield
    finally:
        with _guarded(store):
            lock.release()
            if goes_on:
                _forget(folder / f"{run_id}.run")


def live_runs(instance: dg.DagsterInstance, store: Store) -> list[str]:
    """The runs that are at work on the store. Those that were killed are marked as failed."""
    live = []
    with _guarded(store) as folder:
        for note in folder.glob("*.run"):
            try:
                with FileLock(note.with_suffix(".lock"), blocking=False):
                    close_dead_run(instance, note.stem)
            except Timeout:
                live.append(note.stem)
            else:
                _forget(note)
    return live


def close_dead_run(instance: dg.DagsterInstance, run_id: str) -> None:
    if (run := instance.get_run_by_id(run_id)) and run.status == dg.DagsterRunStatus.CANCELING:
        instance.report_run_canceled(run)
    elif run and not run.is_finished:
        instance.report_run_failed(run, "Its process was killed. The next run resumes from the parts that it finished.")


def _forget(note: Path) -> None:
    note.unlink(missing_ok=True)
    note.with_suffix(".lock").unlink(missing_ok=True)


@contextmanager
def _guarded(store: Store) -> Iterator[Path]:
    folder = own_home(store) / "running"
    with FileLock(folder / "guard"):
        yield folder
