"""Looking up the documents that entries name, and sketching their texts so that copies can be recognised."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar

import polars as pl

from curation_assets.engine.layout import Layout
from curation_assets.engine.maintenance import stored_parts
from curation_assets.engine.parts import Part
from curation_assets.engine.selection import Batch, Selection
from curation_assets.engine.versions import Version, Versions
from curation_assets.resources.errors import DamagedError
from curation_assets.resources.store import Store
from curation_assets.resources.workers import Workers
from curation_assets.takedowns import fingerprints
from curation_assets.takedowns.matching import MATCHED, NAMES, Matcher
from curation_assets.takedowns.sketches import SketchIndex, distinct, marks, sketch, sketch_shingles

R = TypeVar("R")

_STORED = (*MATCHED, "extracted_bytes", "fields")
_ANY_DOCUMENTS = Layout("", columns=dict.fromkeys(_STORED, "/documents")).select(*_STORED, dropped=True)


def documents_part(batch: Batch) -> Part:
    return batch.results[batch.selection.documents]


def as_read(store: Store, part: Part) -> Batch:
    """All documents of a part of any source's `documents`, kept or dropped."""
    return Batch.of_documents(store, _ANY_DOCUMENTS, part)


def content(part: Part) -> str:
    """This tells parts apart by what they hold now. A purge changes that, and leaves their digests alone."""
    return part.tables["text"].checksum + part.tables["rows"].checksum


def all_read(store: Store) -> dict[str, Batch]:
    """Every stored part of any `documents` by its content, also those of runs that never finished."""
    return {content(part): as_read(store, part) for part in stored_parts(store) if "text" in part.tables}


def every_document(layout: Layout, snapshots: Sequence[str] | None = None) -> Selection:
    """Dropped ones too, because a taken-down copy also takes down the one that dedup kept in its place."""
    link = ["duplicate_of", "duplicate_kind"] if "duplicate_of" in layout.columns else []
    return layout.select(*MATCHED, *link, snapshots=snapshots, dropped=True)


def readable_batches(version: Version, select: Callable[[Layout], Selection]) -> list[Batch]:
    """Of each snapshot whose lists of parts are intact."""
    batches = []
    for layout in version.layouts.values():
        for snapshot in layout.snapshots:
            with suppress(DamagedError):
                batches += select(layout).batches(version.artifact, snapshot)
    return batches


def scan(workers: Workers, function: Callable[[Batch], R], batches: Sequence[Batch], lenient: bool) -> list[R | None]:
    """The function's result for each batch. If it is `lenient`, a damaged batch gives None.

    The batches go in a few large groups, since each group has to prepare the function's matcher again.
    """
    count = min(len(batches), 4 * max(workers.count, 1))
    groups = dict(workers.map(partial(_scan, function, lenient), [batches[first::count] for first in range(count)]))
    return [groups[place % count][place // count] for place in range(len(batches))]


def _scan(function: Callable[[Batch], R], lenient: bool, batches: Sequence[Batch]) -> list[R | None]:
    results: list[R | None] = []
    for batch in batches:
        try:
            results.append(function(batch))
        except DamagedError:
            if not lenient:
                raise
            results.append(None)
    return results


def look_up(workers: Workers, matcher: Matcher, batches: Sequence[Batch], *, lenient: bool = False) -> Matcher:
    """The matcher with sketches of the documents that it names in one corpus, and of their kept duplicates."""
    found = list(filter(None, scan(workers, partial(_look_up_part, matcher), batches, lenient)))
    sketches = [own for own, _ in found]
    if originals := [keys for _, keys in found if len(keys)]:
        more = scan(workers, partial(_sketch_documents, pl.concat(originals).unique()), batches, lenient)
        sketches += [table for table in more if table is not None]
    return matcher.knowing(*sketches)


def look_up_in_store(store: Store, workers: Workers, matcher: Matcher, current: Version | None) -> Matcher:
    """The same for all that was ever read, passing over damage.

    The current version comes first and then the newest, since an id that names a place stays with its first find.
    """
    seen: set[str] = set()
    recorded: set[str] = set()
    for version in [*filter(None, [current]), *reversed(Versions(store).all())]:
        # A key means something only within its version, so the links to duplicates are followed version by version.
        batches = readable_batches(version, every_document)
        if not seen.issuperset(digests := {batch.digest for batch in batches}):
            matcher = look_up(workers, matcher, batches, lenient=True)
        seen |= digests
        recorded |= {content(documents_part(batch)) for batch in batches}
    unfinished = [batch for name, batch in all_read(store).items() if name not in recorded]
    matcher = look_up(workers, matcher, unfinished, lenient=True)
    for _, gone in fingerprints.tables(store):
        found = matcher.named(gone)
        named, passages = gone[found["row"]], _passages_in(_waiting(matcher), gone["shingles"])
        sketches = sketch_shingles(found["takedown"], named["extracted_hash"], named["shingles"])
        matcher = matcher.knowing(sketches, marks([*found["takedown"], *passages]))
    return matcher


def sketches_of_named(matcher: Matcher, batch: Batch) -> pl.DataFrame:
    return _sketch_documents(_named(matcher, batch, ()), batch)


def _look_up_part(matcher: Matcher, batch: Batch) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Sketches of the part's named documents, and the `takedown` and `key` of the documents kept in their place."""
    link = [name for name in ("duplicate_of", "duplicate_kind") if name in batch.selection.columns]
    named = _named(matcher, batch, link)
    sketches = _sketch_documents(named, batch)
    if len(waiting := _waiting(matcher)):
        passages = _passages_in(waiting, batch.read(["extracted_text"])["extracted_text"])
        sketches = distinct([sketches, marks(passages)])
    if not link:
        return sketches, named.clear()
    # A duplicate by repository or by a field need not share any text.
    copies = named.filter(pl.col("duplicate_kind").is_in(["exact", "near"]))
    return sketches, copies.select("takedown", key="duplicate_of").drop_nulls()


def _named(matcher: Matcher, batch: Batch, columns: Iterable[str]) -> pl.DataFrame:
    documents = batch.read([*NAMES, *columns])
    found = matcher.named(documents)
    return documents[found["row"]].select("key", *columns).with_columns(found["takedown"])


def _sketch_documents(wanted: pl.DataFrame, batch: Batch) -> pl.DataFrame:
    wanted = wanted.join(batch.read([]), "key")
    if wanted.is_empty():
        return distinct([])
    texts = wanted.join(batch.read(["extracted_text"], wanted["key"]), "key")
    return distinct([sketch(texts["takedown"], texts["extracted_text"]), marks(texts["takedown"])])


def _waiting(matcher: Matcher) -> pl.DataFrame:
    """The sketches of the passages that have never been found."""
    return matcher.sketches.filter(pl.col("takedown").is_in(matcher.unmatched.implode()))


def _passages_in(waiting: pl.DataFrame, texts: pl.Series) -> list[str]:
    found: list[str] = []
    # A search gives one passage for each text, and a text may hold several.
    while len(texts) and len(waiting) and len(hits := SketchIndex(waiting).resembling(texts)):
        found += hits["takedown"].unique().to_list()
        texts, waiting = texts[hits["row"]], waiting.filter(~pl.col("takedown").is_in(found))
    return found
