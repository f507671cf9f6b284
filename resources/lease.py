"""The right to write to a store in a bucket, which one process holds at a time.

Leases are numbered files, and the highest counts. Whoever creates the next number, which a bucket lets only one
writer do, holds the store. It keeps rewriting its file with a later end, so a crashed writer's lease soon runs out.
"""

import threading
import time
import uuid
from contextlib import suppress
from typing import TYPE_CHECKING

import orjson

from curation_assets.resources import locations
from curation_assets.resources.errors import BucketError, CurateError

if TYPE_CHECKING:
    from upath import UPath

SECONDS = 45.0
"""How long a lease lasts unless it is renewed."""


class Lease:
    def __init__(self, folder: "UPath") -> None:
        self._folder, self._owner = folder, uuid.uuid4().hex
        self._number = 0
        self._released = threading.Event()
        self._renewer = threading.Thread(target=self._renew, daemon=True)

    def acquire(self) -> bool:
        """Take the lease if it is free, without waiting."""
        last = max(self._numbers(), default=0)
        if last and self._read(last)[1] > time.time():
            return False
        self._number = last + 1
        # A request that was sent twice finds its own file in the way.
        if not locations.create(self._file, self._record(SECONDS)) and self._read(self._number)[0] != self._owner:
            return False
        numbers = self._numbers()
        if max(numbers) != self._number:  # We were so slow that this number had been used and cleared away.
            return False
        if locations.create(self._file, self._record(0)):
            raise CurateError(
                f"{self._folder.parents[1]} cannot be a store: its server overwrites a file that is to be written "
                "only if absent, so two runs could write at once"
            )
        locations.delete(self._folder / str(number) for number in numbers if number < self._number)
        self._renewer.start()
        return True

    def confirm(self) -> None:
        """Renew the lease, or raise if another has taken over. Call it right before publishing or deleting."""
        locations.write(self._file, self._record(SECONDS))
        if max(self._numbers()) != self._number:
            raise CurateError("this run stalled, and another has taken over its store: it publishes nothing more")

    def release(self) -> None:
        self._released.set()
        self._renewer.join()
        with suppress(BucketError):  # It then runs out by itself.
            locations.write(self._file, self._record(-SECONDS))

    def _renew(self) -> None:
        while not self._released.wait(SECONDS / 4):
            try:
                self.confirm()
            except BucketError:
                continue
            except CurateError:
                return

    @property
    def _file(self) -> "UPath":
        return self._folder / str(self._number)

    def _record(self, seconds: float) -> bytes:
        return orjson.dumps([self._owner, time.time() + seconds])

    def _read(self, number: int) -> tuple[str, float]:
        """Its owner, and when it ends."""
        try:
            owner, end = orjson.loads(locations.read(self._folder / str(number)))
        except (FileNotFoundError, ValueError):
            return "", 0
        return owner, end

    def _numbers(self) -> list[int]:
        return [int(name) for name in locations.listing(self._folder) if name.isdigit()]
