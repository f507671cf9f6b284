"""Format 1's manifests, versions and tags. Its tables and folders stay where they are."""

import os
from typing import Any

from curation_assets.engine.artifact import Artifact, Manifest
from curation_assets.engine.parts import Part
from curation_assets.engine.versions import RecipeState, Versions
from curation_assets.resources import locations
from curation_assets.resources.errors import CurateError
from curation_assets.resources.store import Store, Table


def migrate(store: Store, recipe: str) -> None:
    for name in store.record_names("manifests"):
        if (record := store.record(name)) and "facts" in record:
            _manifest(store, record)
    for name in store.record_names("versions"):
        if record := store.record(name):
            store.vault.put(name, _version(record, recipe))
    versions = Versions(store, recipe)
    # There was one `current` for the whole store. It becomes that of the recipe that opens it first.
    if current := store.record("tags/current"):
        versions.put_state(RecipeState(recipe, current, None, current))
    store.delete_record("tags/current")
    for name in store.record_names("tags"):
        if tagged := store.record(name):
            store.vault.put(name, tagged)
            try:
                versions.tag(name.removeprefix("tags/"), versions.get(tagged))
            except (CurateError, FileNotFoundError):
                continue  # It was damaged before, which `verify` reports.
    os.sync()
    # The rest only spared work, and under addresses that are no longer made.
    locations.delete(store.record_path(name) for name in store.record_names("tasks"))
    for folder in ("contents", "segments", "cache/groups"):
        locations.delete_folder(store.home / folder)


def _manifest(store: Store, record: dict[str, Any]) -> None:
    contents = store.record(f"contents/{record['address']}")
    if contents is None:  # Then the asset was unusable. Without its manifest a run rebuilds it, and `gc` is careful.
        store.delete_record(f"manifests/{record['address']}")
        return
    stats = record.pop("facts")
    parts = {
        name: Part({k: Table(**t) for k, t in p["tables"].items()}, p["digest"], p["kept"], p["counts"], p["seconds"])
        for name, p in contents["parts"].items()
    }
    manifest = Manifest.load(record | {"stats": stats, "parts": None, "arguments": None})
    Artifact.save(store, manifest, parts, contents["arguments"] if record["asset"].endswith("/documents") else None)


def _version(record: dict[str, Any], recipe: str) -> dict[str, Any]:
    for layout in record["sources"].values():
        if "gates" in layout:
            layout["deciders"] = layout.pop("gates")
    return record | {"recipe_file": record.get("recipe_file", recipe), "failure": record.get("failure")}
