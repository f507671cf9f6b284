"""Where the store holds taken-down documents."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial

import polars as pl

from curation_assets.engine.layout import Layout
from curation_assets.engine.selection import Batch
from curation_assets.engine.versions import Version
from curation_assets.recipe.loading import RecipeFile
from curation_assets.resources.errors import CurateError, DamagedError
from curation_assets.resources.workers import Workers
from curation_assets.takedowns.lookup import as_read, content, documents_part, look_up_in_store, readable_batches, scan
from curation_assets.takedowns.matching import MATCHED, Matcher
from curation_assets.takedowns.rewritings import parents_of
from curation_assets.takedowns.settings import in_recipe
from curation_assets.takedowns.sketches import new_sketches
from curation_assets.takedowns.takedown_list import ASSET, TakedownList

HELD = pl.Schema(
    {
        "key": pl.Int64(),
        **dict.fromkeys(["source", "id", "url", "takedown", "match"], pl.String()),
        "extracted_hash": pl.UInt64(),
        "has_text": pl.Boolean(),
    }
)


class Holdings:
    """The taken-down documents in some parts of `documents`, which are given by their `content`."""

    def __init__(self, workers: Workers, matcher: Matcher, parts: Mapping[str, Batch], *, lenient: bool) -> None:
        found = dict(zip(parts, scan(workers, partial(_held, matcher), list(parts.values()), lenient), strict=True))
        self._found = {name: held for name, held in found.items() if held is not None}
        # A rewriting may be rewritten in its turn.
        parents = self.documents()
        while len(parents):
            batches = [parts[name] for name in self._found]
            rewritings = scan(workers, partial(_rewritings, parents), batches, lenient)
            parents = HELD.to_frame()
            for name, more in zip(list(self._found), rewritings, strict=True):
                if more is not None and len(new := more.join(self._found[name], "key", "anti")):
                    self._found[name], parents = pl.concat([self._found[name], new]), pl.concat([parents, new])

    def documents(self) -> pl.DataFrame:
        """All that were read, whether a corpus kept them or not."""
        return pl.concat([HELD.to_frame(), *self._found.values()]).unique().sort("source", "id", "key", "has_text")

    def in_part(self, batch: Batch) -> pl.DataFrame:
        return self._found.get(content(documents_part(batch)), HELD.to_frame())

    def in_corpus(self, version: Version) -> pl.DataFrame:
        """Where damage hides the verdicts, the documents count as kept."""
        kept = [HELD.to_frame()]
        for batch in readable_batches(version, Layout.select):
            if len(held := self.in_part(batch)):
                with suppress(DamagedError):
                    held = held.join(batch.read(), "key")
                kept.append(held)
        return pl.concat(kept)

    def searched_all_of(self, version: Version) -> bool:
        try:
            for node in version.addresses:
                len(version.artifact(*node).parts)  # This reads the manifest and the list of parts.
            batches = [batch for layout in version.layouts.values() for batch in version.batches(layout.select())]
        except DamagedError:
            return False
        return all(content(documents_part(batch)) in self._found for batch in batches)


def _held(matcher: Matcher, batch: Batch) -> pl.DataFrame:
    documents = batch.read(MATCHED)
    return _as_held(documents.hstack(matcher.matches(documents)).drop_nulls("takedown"))


def _rewritings(parents: pl.DataFrame, batch: Batch) -> pl.DataFrame:
    origins = parents_of(batch).join(
        parents.select("takedown", parent_key="key", parent_id="id"), ["parent_key", "parent_id"]
    )
    if origins.is_empty():
        return HELD.to_frame()
    found = batch.read(MATCHED, origins["key"]).join(origins.sort("takedown").unique("key", keep="first"), "key")
    return _as_held(found.with_columns(match=pl.lit("rewriting")))


def _as_held(documents: pl.DataFrame) -> pl.DataFrame:
    return documents.with_columns(has_text=pl.col("extracted_text").fill_null("") != "").select(*HELD)


def refuse_taken_down(version: Version, recipe_file: RecipeFile, workers: Workers) -> None:
    """Stop a command from passing on a corpus with a document that the store's list or the recipe's takes down."""
    store = version.store
    listed, of_recipe = TakedownList.load(store), in_recipe(recipe_file)
    matcher = listed.matcher(of_recipe)
    if not matcher or is_built_with(version, matcher):
        return
    matcher = look_up_in_store(store, workers, matcher, version)
    parts = (documents_part(batch) for layout in version.layouts.values() for batch in version.batches(layout.select()))
    holdings = Holdings(workers, matcher, {content(part): as_read(store, part) for part in parts}, lenient=False)
    if len(held := holdings.in_corpus(version)):
        raise CurateError(
            f"version {version.id} holds {len(held):,} documents that have since been taken down "
            f"({held['takedown'][0]}): `curate run` builds a version without them"
        )


def is_built_with(version: Version, matcher: Matcher) -> bool:
    """Whether a version applied all these entries and sketches, so that its corpus needs no search."""
    for applied in version.artifacts(ASSET):
        listed = applied.table("listed").rename({"kind": "match"})
        newer = matcher.entries.join(listed, ["match", "value"], "anti")
        return newer.is_empty() and new_sketches(matcher.sketches, applied.table("sketches")).is_empty()
    return not matcher
