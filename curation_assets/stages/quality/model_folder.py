"""A built classifier is a folder of model files, with a note of how to apply them."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from curation_assets.engine.artifact import Check, Output
from curation_assets.engine.job import Job
from curation_assets.engine.parts import Stats
from curation_assets.resources import locations
from curation_assets.resources.locations import Location
from curation_assets.resources.store import Store

_NOTE = "scorer.json"


@dataclass(frozen=True)
class ModelFolder:
    """The folder while it is being built. The coordinator and its workers can all add to it."""

    store: Store
    location: Location

    @classmethod
    def of(cls, job: Job) -> "ModelFolder":
        return cls(job.store, job.shared / "classifier")

    @contextmanager
    def adding(self) -> Iterator[Path]:
        """A local folder, whose files are added when the block ends."""
        with self.store.scratch() as local:
            yield local
            for name in locations.listing(local):
                locations.copy(local / name, self.location / name)


def publish(job: Job, options: Mapping[str, Any], stats: Stats, learnt: Check | None = None) -> Output:
    """Finish the job's `ModelFolder`. `read_options` gives the options back."""
    folder = ModelFolder.of(job).location
    locations.write(folder / _NOTE, json.dumps(options, indent=1).encode())
    stored = job.store.publish(folder, job.node.asset.replace("/", "-"))
    return Output(folder=stored, stats=stats, checks={"learnt": learnt} if learnt else {})


def read_options(folder: Path) -> dict[str, Any]:
    return dict(json.loads((folder / _NOTE).read_text()))
