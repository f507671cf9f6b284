"""Rewriting a version's stored results without some documents' words.

The results keep their addresses and digests, so the version stays readable. No later run finds them, since a purge
moves the address of every source's `documents`.
"""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from curation_assets.engine.artifact import Artifact
from curation_assets.engine.parts import Part
from curation_assets.resources.errors import DamagedError
from curation_assets.resources.store import Folder, Store, Table

HARMLESS = {
    *("source", "snapshot", "id", "url", "file", "stage", "reason"),
    *("takedown", "takedown_match", "duplicate_kind", "language", "pool"),
}
"""These name a document or state a verdict. Any other column that is no number may have copied from the text."""
_GONE = Table("0" * 32, "", 0, 0)
_LABELS = "labels.parquet"
_NOTICE = "These files held text that was taken down, and `curate gc --purge` erased them.\n"


def _wording(table: pl.DataFrame) -> list[str]:
    return [
        name
        for name, dtype in table.schema.items()
        if (dtype.is_nested() or dtype in (pl.String, pl.Binary, pl.Categorical)) and name not in HARMLESS
    ]


def _blank(table: pl.DataFrame, keys: Sequence[int], names: Sequence[str]) -> pl.DataFrame:
    """A text becomes empty, and anything else null."""
    is_erased = pl.col("key").is_in(pl.Series(keys, dtype=pl.Int64).implode())
    instead = {name: pl.col(name).str.slice(0, 0) if name == "text" else None for name in names}
    return table.with_columns(pl.when(is_erased).then(instead[name]).otherwise(name).alias(name) for name in names)


def has_unused_rows(part: Part) -> bool:
    """Whether a measurer's memo still has values of documents that have left this part, and maybe the inputs."""
    memos: dict[str, int] = {}
    for label, table in part.tables.items():
        if ":" in label:
            memos[label.partition(":")[0]] = memos.get(label.partition(":")[0], 0) + table.rows
    return "rows" in part.tables and any(rows > part.tables["rows"].rows for rows in memos.values())


def blank_part(store: Store, task: tuple[Part, Sequence[int]]) -> Part:
    """The part without the words of the documents with these keys, and without its memo's unused rows."""
    part, keys = task
    contents = {label: _read(store, table) for label, table in part.tables.items()}
    tables: dict[str, Table] = {}
    moved: dict[str, dict[str, str]] = {}
    # A large column's segments come first, since the other tables refer to them by their checksums.
    for label in sorted(contents, key=lambda label: label.startswith("rows") or ":" not in label):
        if (before := contents[label]) is None:  # What is left of a damaged table may still be legible.
            tables[label] = _GONE if keys else part.tables[label]
            continue
        after = _erased(label, before, contents.get("rows"), keys)
        after = after.with_columns(pl.col(column).replace(new) for column, new in moved.items() if column in after)
        name, _, checksum = label.partition(":")
        is_large = bool(checksum) and name != "rows" and name in before
        table = part.tables[label] if after.equals(before) else store.put(after, compress=not is_large)
        tables[f"{name}:{table.checksum}" if checksum else label] = table
        if is_large:
            moved.setdefault(name, {})[checksum] = table.checksum
    return replace(part, tables=tables)


def _erased(label: str, table: pl.DataFrame, rows: pl.DataFrame | None, keys: Sequence[int]) -> pl.DataFrame:
    """A part's `rows` and `text` keep a row for every document. Its other tables, such as memos, lose the rows."""
    if "key" not in table or not (wording := _wording(table)):
        return table
    if label in ("rows", "text"):
        return _blank(table, keys, wording)
    table = table.filter(~pl.col("key").is_in(pl.Series(keys, dtype=pl.Int64).implode()))
    name, _, checksum = label.partition(":")
    if rows is not None and name == "rows":  # A memo's first two columns are the key and the hash of its inputs.
        return table.join(rows, table.columns[:2], "semi", maintain_order="left")
    if rows is not None and checksum and name in table:
        return table.join(rows.filter(pl.col(name) == checksum), "key", "semi", maintain_order="left")
    return table


def _read(store: Store, table: Table) -> pl.DataFrame | None:
    try:
        return store.read(table)
    except DamagedError:
        return None


def blank_tables(artifact: Artifact, keys: Sequence[int]) -> dict[str, Table]:
    """An asset's own tables may hold a sample of documents, such as the texts on which a tokenizer was tested."""
    tables = dict(artifact.manifest.tables)
    for label, stored in tables.items():
        if (table := _read(artifact.store, stored)) is not None and {"key", "text"} <= set(table.columns):
            blanked = _blank(table, keys, ["text"])
            tables[label] = stored if blanked.equals(table) else artifact.store.put(blanked)
    return tables


def blank_labels(artifact: Artifact, held: pl.DataFrame) -> Folder | None:
    """A language model's answer may quote what it graded, and an example's text lies beside it. The grade stays."""
    store, folder = artifact.store, artifact.manifest.folder
    if folder is None or list(folder.files) != [_LABELS] or not store.holds(folder):
        return folder
    labels = pl.read_parquet((artifact.folder / _LABELS).read_bytes())
    names = held.select("id", "url", erased=True).unique()
    erased = labels.join(names, ["id", "url"], how="left", nulls_equal=True, maintain_order="left")["erased"]
    blanked = labels.with_columns(
        pl.when(erased).then(pl.col(name).str.slice(0, 0)).otherwise(name).alias(name) for name in ("text", "answer")
    )
    if blanked.equals(labels):
        return folder
    with store.scratch() as scratch:
        blanked.write_parquet(scratch / _LABELS)
        return store.publish(scratch, folder.name.rpartition("-")[0])


def notice(store: Store) -> Folder:
    """The folder that takes the place of erased shards."""
    with store.scratch() as scratch:
        (scratch / "ERASED.txt").write_text(_NOTICE)
        return store.publish(scratch, "erased")
