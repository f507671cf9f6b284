"""Which documents fall under a takedown: those that an entry names, and the copies of their texts."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import polars as pl

from curation_assets.io import blocklists
from curation_assets.takedowns.entries import Takedown
from curation_assets.takedowns.sketches import SketchIndex, distinct, sketch
from curation_assets.text.hashes import text_hashes
from curation_assets.text.urls import normalise_urls, with_plain_punctuation

NAMES = ("source", "id", "url", "file", "record", "extracted_hash")
"""The columns that tell whether an entry names a document."""
MATCHED = (*NAMES, "extracted_text")
"""The columns by which its copies are found as well. An erased document has no text, but still has its hash."""


class Matcher:
    """Entries, with the sketches of the texts that they are known to stand for."""

    def __init__(self, entries: Sequence[Takedown], sketches: Iterable[pl.DataFrame] = ()) -> None:
        rows = [(entry.kind, entry.value, str(entry)) for entry in entries]
        self.entries = pl.DataFrame(rows, dict.fromkeys(["match", "value", "takedown"], pl.String), orient="row")
        texts = {str(entry): entry.text for entry in entries if entry.text}
        passages = sketch(pl.Series(list(texts)), pl.Series(list(texts.values()), dtype=pl.String), passage=True)
        self.sketches = distinct([passages, *sketches]).join(self.entries, "takedown", "semi", maintain_order="left")

    def __bool__(self) -> bool:
        return not self.entries.is_empty()

    def __getstate__(self) -> dict[str, Any]:
        return {"entries": self.entries, "sketches": self.sketches}

    def knowing(self, *sketches: pl.DataFrame) -> "Matcher":
        """The same entries, with more sketches."""
        more = Matcher([])
        more.entries, more.sketches = self.entries, distinct([self.sketches, *sketches])
        return more

    @cached_property
    def unmatched(self) -> pl.Series:
        """The entries under which no document has been found. Each that was found left a row that is no passage."""
        return self.entries.join(self.sketches.filter(~pl.col("passage")), "takedown", "anti")["takedown"].sort()

    @cached_property
    def respelt(self) -> pl.DataFrame:
        """`entries` with values as `parse` gives them. A name is for good, and format 1 left punctuation escaped."""
        kinds, values = self.entries["match"], self.entries["value"]
        plain = with_plain_punctuation(values)
        rows = ((plain != values) & (kinds != "id")).arg_true()
        changed = normalise_urls(values[rows]).zip_with(kinds[rows] == "url", plain[rows])
        return self.entries.with_columns(values.clone().scatter(rows, changed))

    @cached_property
    def _index(self) -> SketchIndex:
        return SketchIndex(self.sketches)

    def named(self, documents: pl.DataFrame) -> pl.DataFrame:
        """Each `row` that a `takedown` names, and how (`match`). An id may be tied to its source, as in `web:17`."""
        rows, kinds = documents.with_row_index("row"), self.entries["match"]
        names = [
            rows.select("row", value=name, match=pl.lit("id")) for name in ("id", pl.col("source") + ":" + pl.col("id"))
        ]
        if "url" in kinds:
            names.append(rows.select("row", value=normalise_urls(documents["url"]), match=pl.lit("url")))
        if "domain" in kinds:
            covering = blocklists.covering_entries(documents["url"])
            names.append(covering.select("row", value="entry", match=pl.lit("domain")))
        found = pl.concat(names).join(self.respelt, ["match", "value"]).join(rows, "row")
        # A default id, `file:record`, is only a place. Once a document was found there, the id names that text alone.
        is_place = (pl.col("match") == "id") & pl.col("id").eq_missing(pl.format("{}:{}", "file", "record"))
        moved_on = found.filter(is_place & ~pl.col("takedown").is_in(self.unmatched.implode())).join(
            self.sketches, left_on=["takedown", "extracted_hash"], right_on=["takedown", "text_hash"], how="anti"
        )
        return found.join(moved_on, ["row", "takedown"], "anti").select(
            pl.col("row").cast(pl.Int64), "takedown", "match"
        )

    def matches(self, documents: pl.DataFrame) -> pl.DataFrame:
        """For each document, the `takedown` that it falls under and its `match`.

        It has the columns MATCHED, or `shingles` in place of its text.
        """
        rows, found = documents.with_columns(row=pl.int_range(pl.len())), self.named(documents)
        if not self.sketches.is_empty():
            match = pl.when(pl.col("takedown").str.starts_with("text ")).then(pl.lit("text"))
            copies = self._copies(rows.join(found, "row", how="anti"))
            found = pl.concat([found, copies.with_columns(match=match.otherwise(pl.lit("duplicate")))])
        first = found.sort("row", "takedown").unique("row", keep="first")
        return rows.select("row").join(first, "row", how="left", maintain_order="left").drop("row")

    def allowed(self, texts: pl.Series) -> pl.Series:
        """Those of some nameless texts that copy nothing that is taken down."""
        rows = pl.DataFrame({"extracted_text": texts, "extracted_hash": text_hashes(texts)}).with_row_index("row")
        return rows.filter(~pl.col("row").is_in(self._copies(rows)["row"].implode()))["extracted_text"]

    def _copies(self, rows: pl.DataFrame) -> pl.DataFrame:
        near = self._index.resembling(rows["shingles" if "shingles" in rows else "extracted_text"])
        known = self.sketches.unique("text_hash", keep="first").select("takedown", extracted_hash="text_hash")
        same = rows.join(known, "extracted_hash").select("row", "takedown")
        return pl.concat([same, near.with_columns(row=rows["row"][near["row"]])])
