"""A source's snapshots, for the planner and the sensors."""

import re
from pathlib import Path

from curation_assets.io.examples import marked_files
from curation_assets.io.files import SourceFile
from curation_assets.io.folders import folders_for
from curation_assets.io.listing import list_files
from curation_assets.resources.errors import CurateError
from curation_assets.resources.store import Store
from curation_assets.stages.read.settings import Reading

ONLY_SNAPSHOT = "all"
# A snapshot's name is a Dagster partition key, and these cannot be part of one.
_UNFIT_NAME = re.compile(r"\.\.\.|^\.|[\x00-\x1f\ud800-\udfff|,\[\]/\\]")


def list_snapshots(source: Reading, recipe: Path, store: Store) -> dict[str, list[SourceFile]]:
    """The snapshots that have files now, with those files. It hashes nothing. `recipe` is the recipe's file."""
    if source.path is None:
        return {}
    for name in source.snapshots:
        _check_name(name)
    ours = [store.local_home, recipe, *marked_files(recipe).values()]
    found = list_files(source.path, recipe.parent, source.snapshots, source.storage_options, ours, source.source_code)
    return {ONLY_SNAPSHOT if name is None else _check_name(name): files for name, files in found.items()}


def has_marker(source: Reading, files: list[SourceFile], marker: str = "_SUCCESS") -> bool:
    """Whether a snapshot's writer has left this file beside its first file, or in a folder of the snapshot above."""
    location, name = files[0].location, files[0].name
    folders = folders_for(location, source.storage_options)
    for _ in range(max(1, name.count("/") + ("{snapshot}" not in (source.path or "")))):
        location = location.rpartition("/")[0]
        if folders.child(location, marker):
            return True
    return False


def _check_name(name: str) -> str:
    if not name or _UNFIT_NAME.search(name):
        raise CurateError(f"{name!a} cannot be a snapshot's name: rename it without | , [ ] \\ / or '...'")
    return name
