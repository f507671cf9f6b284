"""Erasing taken-down text from the store. Versions stay readable, with an empty text in its place."""

import shutil
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from curation_assets.engine.artifact import Artifact, Part
from curation_assets.engine.maintenance import find_garbage, scrub
from curation_assets.models.language_model import erase_answers
from curation_assets.resources.store import Store, Table
from curation_assets.resources.workers import Workers
from curation_assets.takedowns import takedown_list
from curation_assets.takedowns.holdings import Holdings
from curation_assets.takedowns.quotations import erase_labelled
from curation_assets.takedowns.sketches import SKETCHES

_TOKENS = "token_ids"
_SHARDS = "shards"
_NOTICE = "These files held text that was taken down, and `curate gc --purge` erased them.\n"


@dataclass(frozen=True)
class Purged:
    documents: int
    versions: list[str]
    """Those whose corpus held one, and which have lost their shards."""
    names: list[str]
    """Each document's URL, or else its id."""


def purge(store: Store, workers: Workers) -> Purged:
    """Call it under the store's lock. If it is interrupted, calling it again finishes the work."""
    takedowns = takedown_list.stored(store)
    if not takedowns:
        return Purged(0, [], [])
    holdings = Holdings(store, workers, takedowns)
    held = holdings.stored()
    # First, so that a blank text is never mistaken for an innocent one.
    copies = held.filter(pl.col("extracted_bytes") > 0).select(
        "takedown", text_hash="extracted_hash", passage=False, shingles=0, sample=[]
    )
    copies = copies.join(holdings.sketches, ["takedown", "text_hash"], how="anti").cast(SKETCHES)
    takedown_list.add_sketches(store, "erased", pl.concat([holdings.sketches, copies]))
    takedown_list.save(store, (replace(takedown, erased=True) for takedown in takedowns))

    holders = [version for version in holdings.versions if len(holdings.in_corpus(version))]
    for version in holders:
        for artifact in version.artifacts(_SHARDS):
            _replace_folder(artifact)
    erase_labelled(store, held)
    names = held["url"].fill_null(held["id"]).unique().sort().to_list()
    erase_answers(store, names)
    _erase_parts(store, holdings)
    scrub(store, find_garbage(store, keep_versions=True))
    return Purged(held["key"].n_unique(), [version.id for version in holders], names)


def _replace_folder(artifact: Artifact) -> None:
    store, manifest = artifact.store, artifact.manifest
    if manifest.folder is None:
        return
    with store.scratch() as scratch:
        (scratch / "ERASED.txt").write_text(_NOTICE)
        notice = store.publish(scratch, "erased")
    Artifact.mark_damaged(store, manifest.address)
    if manifest.folder.name != notice.name:
        shutil.rmtree(artifact.folder, ignore_errors=True)
        Artifact.save(store, replace(manifest, folder=notice))


def _erase_parts(store: Store, holdings: Holdings) -> set[Path]:
    """Rewrite tables under their old digests, so that nothing is computed again. Returns the files replaced."""
    artifacts: dict[str, Artifact] = {}
    erased: defaultdict[str, dict[str, list[int]]] = defaultdict(dict)
    for version in holdings.versions:
        layouts = version.layouts.values()
        batches = (batch for layout in layouts for batch in version.batches(layout.select(dropped=True)))
        keys = {batch.part: holdings.in_part(batch)["key"].to_list() for batch in batches}
        for node, address in version.addresses.items():
            artifacts[address] = artifacts.get(address) or replace(
                Artifact.find(store, address) or version.artifact(*node)
            )
            for name in artifacts[address].parts.keys() & keys.keys():
                erased[name][address] = keys[name]

    changed: defaultdict[str, dict[str, Part]] = defaultdict(dict)
    replaced: set[Path] = set()
    for name, keys in erased.items():
        parts = {address: artifacts[address].parts[name] for address in keys}
        segments = _without_unused_tokens(store, [(part, keys[address]) for address, part in parts.items()])
        for address, part in parts.items():
            if (tables := _blanked(store, part, keys[address], segments)) != part.tables:
                changed[address][name] = replace(part, tables=tables)
                replaced |= set(map(store.path, part.tables.values()))
    for address, parts in changed.items():
        Artifact.save(store, artifacts[address].manifest, {**artifacts[address].parts, **parts})
    return replaced


def _is_wording(column: str) -> bool:
    return column in ("text", "fields", _TOKENS) or column.endswith("_edits")


def _token_segments(part: Part) -> list[Table]:
    return [table for label, table in part.tables.items() if label.startswith(f"{_TOKENS}:")]


def _without_unused_tokens(store: Store, parts: list[tuple[Part, list[int]]]) -> dict[str, Table]:
    """New segments by old checksum. Tokens that no version uses go too: their text may have left the input."""
    segments = {table.checksum: table for part, _ in parts for table in _token_segments(part)}
    if not segments:
        return {}
    used = pl.concat(
        store.read(part.tables["rows"], ["key", _TOKENS]).filter(~pl.col("key").is_in(erased))
        for part, erased in parts
        if _token_segments(part)
    ).unique()
    return {
        checksum: store.put(store.read(table).join(own, "key", how="semi", maintain_order="left"), compress=False)
        for checksum, table in segments.items()
        if len(own := used.filter(pl.col(_TOKENS) == checksum)) < table.rows
    }


def _blanked(store: Store, part: Part, erased: list[int], segments: dict[str, Table]) -> dict[str, Table]:
    """The part's tables without the documents' texts, fields, edits and tokens."""
    moved = any(table.checksum in segments for table in _token_segments(part))
    if "rows" not in part.tables or not (erased or moved):
        return part.tables
    is_erased, rows = pl.col("key").is_in(erased), store.read(part.tables["rows"])
    tables = dict(part.tables)
    if "text" in tables:
        blank = pl.when(is_erased & pl.col("text").is_not_null()).then(pl.lit("")).otherwise("text")
        tables["text"] = store.put(store.read(tables["text"]).with_columns(text=blank))
    if wording := list(filter(_is_wording, rows.columns)):
        rows = rows.with_columns(pl.when(~is_erased).then(name).alias(name) for name in wording)
        if moved:
            rows = rows.with_columns(pl.col(_TOKENS).replace({old: new.checksum for old, new in segments.items()}))
        # A measurer's own segments are let go, since they still describe the old text.
        tables = {label: table for label, table in tables.items() if ":" not in label} | {"rows": store.put(rows)}
        for table in (segments.get(old.checksum, old) for old in _token_segments(part)):
            tables[f"{_TOKENS}:{table.checksum}"] = table
    return tables
