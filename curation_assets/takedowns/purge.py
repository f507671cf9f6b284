"""Erasing taken-down text from the store: first a list of what will go, and then, if that is confirmed, the work."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from curation_assets.engine.artifact import Artifact
from curation_assets.engine.layout import Layout
from curation_assets.engine.maintenance import Garbage, References, collect, find_garbage, scrub
from curation_assets.engine.pipeline import Pipeline
from curation_assets.engine.versions import Version
from curation_assets.models.answers import erase_answers, subjects
from curation_assets.resources import locations
from curation_assets.resources.errors import DamagedError
from curation_assets.resources.hashing import digest
from curation_assets.resources.store import Store
from curation_assets.resources.vault import COPIES
from curation_assets.resources.workers import Workers
from curation_assets.takedowns import fingerprints
from curation_assets.takedowns.blanking import blank_labels, blank_part, blank_tables, has_unused_rows, notice
from curation_assets.takedowns.entries import Takedown
from curation_assets.takedowns.holdings import Holdings
from curation_assets.takedowns.lookup import all_read, look_up_in_store, readable_batches
from curation_assets.takedowns.matching import Matcher
from curation_assets.takedowns.mentions import NAME, Excerpts, fingerprint_garbage, fingerprinted, named_among
from curation_assets.takedowns.settings import in_recipe
from curation_assets.takedowns.sketches import marks, new_sketches
from curation_assets.takedowns.takedown_list import ADDED, TakedownList

_SHARDS = "shards"


@dataclass(frozen=True)
class Purge:
    """What a purge erases, or would erase."""

    documents: int
    names: list[str]
    """Each document's URL, or else its id."""
    versions: list[str]
    """Those whose corpus holds one of the documents. They lose their shards."""
    tags: list[str]
    """The tags of those versions."""
    deleted_versions: list[str]
    """Untagged versions that are too damaged to be searched, and so are deleted whole."""
    unsearched_tags: list[str]
    """Tagged versions that are so damaged. They stay, and may still hold the text."""
    erased: bool = False


def purge(project: Pipeline, confirm: bool | Callable[[Purge], bool], excerpts: Excerpts) -> Purge:
    """Erase if `confirm` is true, or says so on seeing the list. After an interruption, a second call finishes it."""
    store = project.store
    with project.workers() as workers, store.locked():
        listed, of_recipe = TakedownList.load(store), in_recipe(project.recipe_file)
        if not (matcher := listed.matcher(of_recipe)):
            return Purge(0, [], [], [], [], [])
        matcher = look_up_in_store(store, workers, matcher, project.versions.current())
        holdings = Holdings(workers, matcher, all_read(store), lenient=True)
        gone = fingerprinted(store, matcher, holdings.documents())
        held = pl.concat([holdings.documents(), gone])
        plan, entries = _plan(project, holdings, held), digest(matcher.entries["takedown"].sort().to_list())
        is_done = not (plan.documents or listed.is_purging) and listed.purged == entries
        if is_done or not (confirm(plan) if callable(confirm) else confirm):
            return plan

        find_garbage(store)  # If it is not known what a tagged version needs, this stops before anything is erased.
        # A purge that was not complete may have blanked a text and left its excerpts.
        quoted = held.select(NAME)["name"].to_list() if listed.is_purging else plan.names
        listed = _begin(listed, of_recipe, matcher, held)
        # Answers and excerpts go first, while it is still known which documents had text.
        erase_answers(store, [*plan.names, *named_among(matcher, subjects(store))])
        excerpts.erase(store, [*quoted, *named_among(matcher, excerpts.labels(store))])
        collect(store, Garbage(plan.deleted_versions, {}, {}, References()))
        _blank_versions(project, workers, holdings, held, plan)
        _scrub(store, excerpts)
        fingerprints.forget(store, gone)
        replace(listed, erasure=digest(listed.erasure, entries), purged=entries, is_purging=False).save()
    return replace(plan, erased=True)


def _begin(listed: TakedownList, of_recipe: list[Takedown], matcher: Matcher, held: pl.DataFrame) -> TakedownList:
    """Mark the entries as erased. One that has never matched is not, so that a mistyped one can still be lifted."""
    # With the hash of each near copy, its blank text is never taken for an innocent one.
    copies = held.filter("has_text")
    matcher = matcher.knowing(marks(copies["takedown"], copies["extracted_hash"]))
    listed = listed.add(of_recipe, new_sketches(matcher.sketches, listed.sketches()), "from the recipe")
    unmatched = set(matcher.unmatched)
    entries = [replace(entry, erased=entry.erased or str(entry) not in unmatched) for entry in listed.entries]
    # No run can find these sketches again, so all become part of their entries.
    return replace(listed, entries=entries, tables=dict.fromkeys(listed.tables, ADDED), is_purging=True).save()


def _plan(project: Pipeline, holdings: Holdings, held: pl.DataFrame) -> Purge:
    legible, tags, versions = held.filter("has_text"), project.versions.tags(), project.versions.all()
    holders = [version.id for version in versions if holdings.in_corpus(version)["has_text"].any()]
    whole = {version.id for version in versions if holdings.searched_all_of(version)}
    damaged = [name for name in project.versions.ids() if name not in whole]
    return Purge(
        documents=len(legible.unique(["source", "id", "key", "extracted_hash"])),
        names=legible.select(NAME)["name"].unique().sort().to_list(),
        versions=holders,
        tags=[tag for tag, name in tags.items() if name in holders],
        deleted_versions=[name for name in damaged if name not in tags.values()],
        unsearched_tags=[tag for tag, name in tags.items() if name in damaged],
    )


def _blank_versions(project: Pipeline, workers: Workers, holdings: Holdings, held: pl.DataFrame, plan: Purge) -> None:
    """Each source's `documents` goes last, since after a kill its texts tell what is still to be erased."""
    work: dict[str, tuple[Version, Artifact]] = {}
    for version in project.versions.all():
        for node, address in version.addresses.items():
            with suppress(DamagedError):
                work.setdefault(address, (version, version.artifact(*node)))
    holders = [version for version in project.versions.all() if version.id in plan.versions]
    shards = {address for version in holders for node, address in version.addresses.items() if node.asset == _SHARDS}
    keys = {version.id: _keys_by_part(version, holdings) for version in project.versions.all()}
    for version, artifact in sorted(work.values(), key=lambda pair: pair[1].manifest.asset.endswith("/documents")):
        with suppress(DamagedError):
            _blank_artifact(workers, artifact, keys[version.id], held, artifact.manifest.address in shards)


def _keys_by_part(version: Version, holdings: Holdings) -> dict[str, list[int]]:
    batches = readable_batches(version, partial(Layout.select, dropped=True))
    return {batch.part: holdings.in_part(batch)["key"].to_list() for batch in batches}


def _blank_artifact(
    workers: Workers, artifact: Artifact, keys: dict[str, list[int]], held: pl.DataFrame, is_shards: bool
) -> None:
    store, manifest = artifact.store, artifact.manifest
    manifest = replace(manifest, folder=notice(store) if is_shards else blank_labels(artifact, held))
    if every_key := [key for own in keys.values() for key in own]:
        manifest = replace(manifest, tables=blank_tables(artifact, every_key))
    tasks = {
        name: (part, keys[name])
        for name, part in artifact.parts.items()
        if name in keys and (keys[name] or has_unused_rows(part))
    }
    names = list(tasks)
    blanked = {names[place]: part for place, part in workers.map(partial(blank_part, store), list(tasks.values()))}
    changed = {name: part for name, part in blanked.items() if part.tables != tasks[name][0].tables}
    if changed or manifest != artifact.manifest:
        saved = Artifact.save(store, manifest, {**artifact.parts, **changed} if changed else None)
        if store.record_path(f"{COPIES}/manifests/{manifest.address}").exists():
            saved.keep_twice()


def _scrub(store: Store, excerpts: Excerpts) -> None:
    """Delete all that no version refers to: the old tables, the tasks that made them, unfinished runs and indexes."""
    if not store.is_remote:
        os.sync()  # The old tables must not go before the new ones are on the disk.
    garbage = find_garbage(store, keep_versions=True)
    fingerprint_garbage(store, garbage, excerpts)
    scrub(store, garbage)
    locations.delete_folder(store.local_home / "scratch")
