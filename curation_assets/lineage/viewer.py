"""Documents' texts for people to read. Every command and page that shows text gets it here.

So one rule holds everywhere: nothing that is taken down is shown, and no copy of it.
"""

import logging
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl

from curation_assets.engine.selection import Batch
from curation_assets.engine.versions import Version
from curation_assets.lineage.catalogue import Catalogue, in_threads
from curation_assets.lineage.lookup import Place, verdicts
from curation_assets.resources.hashing import digest, table_digest
from curation_assets.takedowns.holdings import is_built_with
from curation_assets.takedowns.screen import Screen
from curation_assets.text.pii.spans import mask

EXCERPT = 400
OPENING = 520
# Text is masked a good way past where it is cut, so that nothing is cut short of being recognised.
_MARGIN = 4_000


@dataclass(frozen=True)
class Listed:
    """A document's names and its verdict."""

    key: int
    source: str
    id: str
    url: str | None
    stage: str | None
    reason: str | None


@dataclass(frozen=True)
class Shown(Listed):
    text: str
    """The final text of a kept document, and the extracted one of a dropped one."""


class Viewer:
    def __init__(self, version: Version, screen: Screen) -> None:
        self.version, self.screen = version, screen

    @cached_property
    def catalogue(self) -> Catalogue:
        return Catalogue(self.version)

    @cached_property
    def takedowns(self) -> str:
        """A digest of all that decides what is hidden."""
        matcher = self.screen.matcher
        return digest(table_digest(matcher.entries), table_digest(matcher.sketches))

    def read(self, places: Iterable[Place], *, length: int | None = None, masked: bool = True) -> dict[int, Shown]:
        """By key, cut to `length` characters. Those that must not be shown are left out."""
        by_part: dict[tuple[str, str], list[Place]] = {}
        for place in places:
            by_part.setdefault((place.source, place.part), []).append(place)
        found = [shown for some in in_threads(self._read_part, by_part.values()) for shown in some]
        found = [replace(shown, text=shown.text[: length + _MARGIN]) for shown in found] if length else found
        found = with_masks(found) if masked else found
        return {shown.key: replace(shown, text=shown.text[:length]) for shown in found}

    def _read_part(self, places: list[Place]) -> list[Shown]:
        batch = places[0].batch(self.version, "source", "id", "url", "extracted_text", "text")
        keys = {place.key for place in places}
        table = self._texts(batch, list(keys - set(self.screen.hidden(batch, list(keys)))))
        return [Shown(**row) for row in table.iter_rows(named=True)]

    def _texts(self, batch: Batch, keys: list[int] | None = None) -> pl.DataFrame:
        table = batch.read(keys=keys).join(verdicts(self.version, batch), "key", maintain_order="left")
        text = pl.when(pl.col("stage").is_null()).then("text").otherwise("extracted_text").fill_null("")
        return table.with_columns(text=text).drop("extracted_text")

    def all_texts(self, parts: Iterable[int]) -> Iterable[pl.DataFrame]:
        """`key`, the verdict and the unscreened `text` of whole parts, for building indexes."""
        batches = self.catalogue.batches("extracted_text", "text")
        return in_threads(self._texts, (batches[number] for number in parts))

    @cached_property
    def hidden(self) -> pl.Series:
        """The keys of all documents that must not be shown. They are looked for once for each list of takedowns."""
        if not self.screen:
            return pl.Series("key", dtype=pl.Int64)
        # Versions that differ only in later stages share the file.
        file = self.catalogue.root / f"hidden-{digest(self.catalogue.documents, self.takedowns)}.parquet"
        if file.exists():
            return pl.read_parquet(file.read_bytes())["key"]
        logging.getLogger("curate").info("Looking for taken-down documents, once")
        keys = pl.concat(in_threads(self.screen.hidden, self.catalogue.batches()))
        with suppress(OSError), self.catalogue.writing(file) as temporary:  # The store may be read-only.
            keys.to_frame("key").write_parquet(temporary)
        return keys

    @cached_property
    def is_corpus_clean(self) -> bool:
        """Whether no kept document can be hidden, which is known without looking."""
        return not self.screen or is_built_with(self.version, self.screen.matcher)

    def openings(self, rows: list[int]) -> list[str]:
        """The unmasked start of each text, by `_row`, at once. The caller has left out the `hidden` ones."""
        return [self._openings[row].as_py() for row in rows]

    @cached_property
    def _openings(self) -> Any:
        import pyarrow as pa

        file, schema = self.catalogue.folder / "openings.arrow", pa.schema({"text": pa.large_string()})
        if not file.exists():
            with self.catalogue.writing(file) as temporary, pa.ipc.new_file(str(temporary), schema) as writer:
                for table in self.all_texts(range(len(self.catalogue.parts))):
                    starts = table.select(pl.col("text").str.head(OPENING))
                    writer.write_table(starts.to_arrow(compat_level=pl.CompatLevel.oldest()))
        return pa.ipc.open_file(pa.memory_map(str(file))).read_all()["text"]


def with_masks(documents: list[Shown]) -> list[Shown]:
    values = [value for shown in documents for value in (shown.id, shown.url, shown.text)]
    masked = mask(pl.Series(values, dtype=pl.String)).to_list() if values else []
    return [
        replace(shown, id=masked[3 * n], url=masked[3 * n + 1], text=masked[3 * n + 2])
        for n, shown in enumerate(documents)
    ]
