"""The store's own list of takedowns, which holds for every recipe, and the documents that fall under it."""

import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import polars as pl

from curation_assets.io import blocklists
from curation_assets.io.examples import read_texts
from curation_assets.io.listing import list_files
from curation_assets.resources.errors import CurateError, RecipeError
from curation_assets.resources.hashing import digest
from curation_assets.resources.store import Store
from curation_assets.takedowns.sketches import SKETCHES, resembling
from curation_assets.text.hashes import text_hashes
from curation_assets.text.urls import normalise_urls

Kind = Literal["url", "domain", "id", "text"]

NAMES = ("source", "id", "url")
"""The columns by which a takedown names a document."""
MATCHED = (*NAMES, "extracted_text", "extracted_hash")
"""Those by which its copies are found as well. An erased document has no text, but still has its hash."""

_LIST = "takedowns/list"
_MIN_TEXT_BYTES = 30


@dataclass(frozen=True, order=True)
class Takedown:
    kind: Kind
    value: str
    """In one spelling; of a text, only its digest."""
    text: str = field(default="", compare=False, repr=False)
    """Known only until the takedown is in the store."""
    added: str = field(default="", compare=False)
    note: str = field(default="", compare=False)
    erased: bool = field(default=False, compare=False)

    def __str__(self) -> str:
        return f"{self.kind} {self.value.removeprefix('.') if self.kind == 'domain' else self.value}"


def parse(kind: Kind, given: Iterable[str], key: str | None = None) -> list[Takedown]:
    """Takedowns from what a user wrote. `key` is the recipe key to blame."""
    values = pl.Series([value.strip() for value in given], dtype=pl.String)
    if values.is_empty():
        return []
    if kind == "text":
        if (values.str.len_bytes() < _MIN_TEXT_BYTES).any():
            raise RecipeError("a text to take down must be a sentence at least; name a shorter one by its id", key)
        return [Takedown(kind, digest(text.split())[:16], text) for text in values]
    if kind == "id":
        return [Takedown(kind, value) for value in values]
    if (spelt := blocklists.entries(values)).has_nulls() or len(spelt) != len(values):
        wrong = next(value for value in values if len(blocklists.entries(pl.Series([value])).drop_nulls()) != 1)
        raise RecipeError(f"'{wrong}' is not a {'URL' if kind == 'url' else 'domain'}", key)
    return [Takedown(kind, value) for value in (normalise_urls(values) if kind == "url" else spelt)]


def read_files(kind: Kind, path: str, base: Path, key: str | None = None) -> list[str]:
    """One entry from each line, or one text from each file or record."""
    files = [file for snapshot in list_files(path, base).values() for file in snapshot]
    if not files:
        raise RecipeError(f"no file matches {path[:200]} (to give entries directly, write a list)", key)
    if kind == "text":
        return [text for file in files for text in read_texts(file.location)]
    lines = (line.strip() for file in files for chunk in blocklists.read_lines(file) for line in chunk)
    return [line for line in lines if line and not line.startswith("# ")]


def stored(store: Store) -> list[Takedown]:
    rows = store.record(_LIST)
    if rows is None and store.record_path(_LIST).exists():
        raise _damaged(store.record_path(_LIST))
    return [Takedown(**row) for row in rows or ()]


def save(store: Store, takedowns: Iterable[Takedown]) -> None:
    store.put_record(_LIST, [{**vars(takedown), "text": ""} for takedown in takedowns])


def sketch_files(store: Store) -> dict[str, Path]:
    return {path.stem: path for path in sorted((store.home / "takedowns").glob("*.parquet"))}


def read_sketches(paths: Iterable[Path], takedowns: Iterable[Takedown] | None = None) -> pl.DataFrame:
    """All sketches in these files, or those of some takedowns."""
    tables = [SKETCHES.to_frame()]
    for path in paths:
        try:
            tables.append(pl.read_parquet(path.read_bytes()))
        except pl.exceptions.PolarsError:
            raise _damaged(path) from None
    sketches = distinct(tables)
    return sketches if takedowns is None else sketches.filter(pl.col("takedown").is_in(list(map(str, takedowns))))


def distinct(sketches: Iterable[pl.DataFrame]) -> pl.DataFrame:
    table = pl.concat([SKETCHES.to_frame(), *sketches])
    return table.sort("takedown", "text_hash", "passage", "shingles").unique(
        ["takedown", "text_hash", "passage"], keep="last", maintain_order=True
    )


def add_sketches(store: Store, name: str, sketches: pl.DataFrame) -> None:
    path, buffer = store.home / "takedowns" / f"{name}.parquet", io.BytesIO()
    if not sketches.is_empty():
        distinct([read_sketches([path] if path.exists() else []), sketches]).write_parquet(buffer)
        store.write(path, buffer.getbuffer())


def _damaged(path: Path) -> CurateError:
    return CurateError(f"{path} is damaged, and no run can rebuild it: restore it, or delete it and list them anew")


def named(documents: pl.DataFrame, takedowns: Sequence[Takedown]) -> pl.DataFrame:
    """Each `row` that a `takedown` names, and how (`match`). An id may be tied to its source, as in `web:17`."""
    wanted = pl.DataFrame(
        [(each.kind, each.value, str(each)) for each in takedowns],
        dict.fromkeys(["match", "value", "takedown"], pl.String),
        orient="row",
    )
    rows = documents.with_row_index("row")
    names = [
        rows.select("row", value=name, match=pl.lit("id")) for name in ("id", pl.col("source") + ":" + pl.col("id"))
    ]
    if "url" in wanted["match"]:
        names.append(rows.select("row", value=normalise_urls(documents["url"]), match=pl.lit("url")))
    if "domain" in wanted["match"]:
        names.append(blocklists.covering_entries(documents["url"]).select("row", value="entry", match=pl.lit("domain")))
    return pl.concat(names).join(wanted, ["match", "value"]).select(pl.col("row").cast(pl.Int64), "takedown", "match")


def matches(documents: pl.DataFrame, takedowns: Sequence[Takedown], sketches: pl.DataFrame) -> pl.DataFrame:
    """For each document (see MATCHED), the `takedown` that it falls under and its `match`, or nulls."""
    rows = documents.select(pl.int_range(pl.len()).alias("row"), text="extracted_text", text_hash="extracted_hash")
    found = named(documents, takedowns)
    if not sketches.is_empty():
        others = rows.join(found, "row", how="anti")
        near = resembling(others["text"], sketches)
        copies = pl.concat(
            [
                others.join(sketches, "text_hash").select("row", "takedown"),
                near.with_columns(row=others["row"][near["row"]]),
            ]
        )
        is_text = pl.col("takedown").str.starts_with("text ")
        found = pl.concat(
            [found, copies.with_columns(match=pl.when(is_text).then(pl.lit("text")).otherwise(pl.lit("duplicate")))]
        )
    first = found.sort("row", "takedown").unique("row", keep="first")
    return rows.select("row").join(first, "row", how="left", maintain_order="left").drop("row")


def withhold(documents: pl.DataFrame, store: Store) -> pl.DataFrame:
    """Documents as read, less the text and fields of those that were erased from the store."""
    erased = [takedown for takedown in stored(store) if takedown.erased]
    if not erased or documents.is_empty():
        return documents
    hashed = documents.with_columns(extracted_text="text", extracted_hash=text_hashes(documents["text"]))
    is_erased = matches(hashed, erased, read_sketches(sketch_files(store).values(), erased))["takedown"].is_not_null()
    instead = {"text": None, "fields": None, "stage": "takedown", "reason": "erased"}
    return documents.with_columns(
        pl.when(is_erased).then(pl.lit(value, pl.String)).otherwise(name).alias(name) for name, value in instead.items()
    )
