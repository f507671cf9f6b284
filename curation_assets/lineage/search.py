"""Finding a phrase, with an index on this machine's disk.

The index holds texts by their hash, whatever their version, so a new version adds only the texts that are new.
"""

import logging
import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import polars as pl

from curation_assets.engine.selection import Batch
from curation_assets.lineage import word_index
from curation_assets.lineage.catalogue import Catalogue, in_threads
from curation_assets.lineage.display import Displayed, Rows
from curation_assets.lineage.viewer import Listed, Shown, Viewer, with_masks
from curation_assets.resources.errors import RecipeError
from curation_assets.resources.hashing import table_digest
from curation_assets.text.scripts import UNSPACED

Among = Literal["kept", "dropped", "all"]

MAX_WORDS = 200
AROUND = 120

_TOKENS_A_SEGMENT = 10_000_000


@dataclass(frozen=True)
class Match(Listed):
    excerpt: str
    span: tuple[int, int] | None
    """Where the phrase stands in the excerpt, unless it is masked."""


@dataclass(frozen=True, repr=False)
class Found(Displayed):
    count: int
    """The documents that hold the phrase."""
    matches: list[Match]

    def rows(self) -> Rows:
        yield "documents", self.count
        yield from ((match.url or match.id, match.excerpt) for match in self.matches)


def search(viewer: Viewer, phrase: str, among: Among = "kept", limit: int = 10) -> Found:
    if note := symbols_note(phrase):
        logging.getLogger("curate").warning("%s For symbols, use `curate show --where` with LIKE.", note)
    catalogue, hashes = viewer.catalogue, texts_with(viewer, phrase, among)
    rows = _among(viewer, among, "key", "_part").filter(pl.col("_text").is_in(hashes.implode()))
    if among != "kept" or not viewer.is_corpus_clean:
        rows = rows.filter(~pl.col("key").is_in(viewer.hidden.implode()))
    found = rows.select("_part", "key").collect()
    places = [catalogue.place(part, key) for part, key in found.head(limit).iter_rows()]
    shown, pattern = viewer.read(places, masked=False), pattern_of(phrase)
    # A kept text is as the corpus has it, while no stage has masked a dropped one.
    shown |= {document.key: document for document in with_masks([each for each in shown.values() if each.stage])}
    return Found(len(found), [match_in(shown[place.key], pattern) for place in places if place.key in shown])


def symbols_note(phrase: str) -> str | None:
    """A warning for a phrase such as `C++`, which finds far more than it seems to ask for."""
    if not pl.Series([phrase]).str.contains(r"[\pS#%&*@]").item():
        return None
    return f"Only letters and digits count, so this finds '{' '.join(_words(phrase))}'."


def match_in(document: Shown, pattern: re.Pattern[str]) -> Match:
    found = pattern.search(document.text)
    start, end = found.span() if found else (0, 0)
    first, last = max(0, start - AROUND), end + AROUND * (1 if found else 2)
    excerpt = "…" * (first > 0) + document.text[first:last] + "…" * (last < len(document.text))
    shift = (first > 0) - first
    names = {name: value for name, value in vars(document).items() if name != "text"}
    return Match(**names, excerpt=excerpt, span=found and (start + shift, end + shift))


def pattern_of(phrase: str) -> re.Pattern[str]:
    """Where a text holds the phrase."""
    words = _words(phrase).to_list()
    has_spaces = [not pl.Series([word]).str.contains(UNSPACED).item() for word in words]
    pattern = "".join(
        (r"[\W_]+" if has_spaces[n - 1] and has_spaces[n] else r"[\W_]*") * (n > 0) + re.escape(word)
        for n, word in enumerate(words)
    )
    return re.compile(r"(?<![a-z0-9])" * has_spaces[0] + pattern + r"(?![a-z0-9])" * has_spaces[-1], re.IGNORECASE)


def texts_with(viewer: Viewer, phrase: str, among: Among) -> pl.Series:
    """The hashes of the indexed texts that hold the phrase. All of the version's that are `among` are indexed first."""
    words, none = _words(phrase), pl.Series(dtype=pl.UInt64)
    return pl.concat([none, *in_threads(partial(word_index.holding, words), _segments(viewer, among))])


def _words(phrase: str) -> pl.Series:
    words, _ = word_index.words_of(pl.Series([phrase]))
    if not 0 < len(words) <= MAX_WORDS:
        raise RecipeError(f"a phrase has 1 to {MAX_WORDS} words; to find other characters, use `curate sql` with LIKE")
    return words


def _among(viewer: Viewer, among: Among, *columns: str) -> pl.LazyFrame:
    rows = viewer.catalogue.scan("stage", "_text", *columns)
    return rows if among == "all" else rows.filter(pl.col("stage").is_null() == (among == "kept"))


def _segments(viewer: Viewer, among: Among) -> list[Path]:
    catalogue = viewer.catalogue
    folder = catalogue.root / f"index-{word_index.FORMAT}"
    if not (complete := catalogue.folder / f"in-{folder.name}-{among}").exists():
        from filelock import FileLock

        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(catalogue.root / "lock"):
            _add_missing(viewer, among, folder)
            complete.touch()
    return sorted(folder.glob("*.segment"))


def _add_missing(viewer: Viewer, among: Among, folder: Path) -> None:
    known = pl.concat([pl.Series(dtype=pl.UInt64), *map(word_index.names_in, folder.glob("*.segment"))])
    rows = _among(viewer, among, "_part", "key", "_tokens").filter(~pl.col("_text").is_in(known.implode()))
    missing = rows.filter(pl.col("_text").is_first_distinct()).collect()
    if len(missing):
        logging.getLogger("curate").info("Indexing %s texts, once", f"{len(missing):,}")
        # A part is read whole, so it is not divided between segments.
        sized = missing.with_columns(is_kept=pl.col("stage").is_null(), so_far=pl.col("_tokens").cum_sum())
        segment = pl.col("so_far").min().over("_part") // _TOKENS_A_SEGMENT
        groups = sized.with_columns(segment=segment).partition_by("segment")
        batches = viewer.catalogue.batches("extracted_text", "text")
        list(in_threads(partial(_write_segment, viewer.catalogue, batches, folder), groups))


def _write_segment(catalogue: Catalogue, batches: list[Batch], folder: Path, documents: pl.DataFrame) -> None:
    def texts(wanted: pl.DataFrame) -> pl.DataFrame:
        column = "text" if wanted["is_kept"][0] else "extracted_text"
        return pl.DataFrame([wanted["_text"], batches[wanted["_part"][0]].read([column], wanted["key"])[column]])

    with catalogue.writing(folder / f"{table_digest(documents.select('_text'))}.segment") as temporary:
        word_index.write_segment(temporary, map(texts, documents.partition_by("_part", "is_kept")))
