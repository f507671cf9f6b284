"""Finding a phrase, with a tantivy index on this machine's disk.

The index holds texts by their hash, whatever their version, so a new version adds only the texts that are new.
"""

import logging
import re
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import polars as pl

from curation_assets.lineage.display import Displayed, Rows
from curation_assets.lineage.viewer import Listed, Shown, Viewer, with_masks
from curation_assets.resources.errors import RecipeError
from curation_assets.text.scripts import UNSPACED, spaced

Among = Literal["kept", "dropped", "all"]

MAX_WORDS = 200
AROUND = 120

_WRITER_BYTES = 256 * 2**20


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
    catalogue, hashes = viewer.catalogue, texts_with(viewer, phrase, among)
    rows = _among(viewer, among, "key", "_part").filter(pl.col("_text").is_in(hashes.implode()))
    if among != "kept" or not viewer.is_corpus_clean:
        rows = rows.filter(~pl.col("key").is_in(viewer.hidden.implode()))
    found = rows.select("_part", "key").collect()
    places = [catalogue.place(part, key) for part, key in found.head(limit).iter_rows()]
    shown = viewer.read(places, masked=False)
    return Found(len(found), [match_in(shown[place.key], phrase) for place in places if place.key in shown])


def match_in(document: Shown, phrase: str, *, masked: bool | None = None) -> Match:
    """By default a kept text is as the corpus has it, and a dropped one, which no stage has masked, is masked."""
    pattern = pattern_of(phrase)
    if document.stage is not None if masked is None else masked:
        [document] = with_masks([document])
    found = pattern.search(document.text)
    start, end = found.span() if found else (0, 0)
    first, last = max(0, start - AROUND), end + AROUND * (1 if found else 2)
    excerpt = "…" * (first > 0) + document.text[first:last] + "…" * (last < len(document.text))
    shift = (first > 0) - first
    names = {name: value for name, value in vars(document).items() if name != "text"}
    return Match(**names, excerpt=excerpt, span=found and (start + shift, end + shift))


def pattern_of(phrase: str) -> re.Pattern[str]:
    """Where a text holds the phrase."""
    words = _words(phrase)
    has_spaces = [not pl.Series([word]).str.contains(UNSPACED).item() for word in words]
    pattern = "".join(
        (r"[\W_]+" if has_spaces[n - 1] and has_spaces[n] else r"[\W_]*") * (n > 0) + re.escape(word)
        for n, word in enumerate(words)
    )
    return re.compile(r"(?<![a-z0-9])" * has_spaces[0] + pattern + r"(?![a-z0-9])" * has_spaces[-1], re.IGNORECASE)


def texts_with(viewer: Viewer, phrase: str, among: Among) -> pl.Series:
    """The hashes of the indexed texts that hold the phrase. All of the version's that are `among` are indexed first."""
    import tantivy

    words, index = _words(phrase), _index(viewer, among)
    if len(words) == 1:
        query = tantivy.Query.term_query(index.schema, "text", words[0])
    else:
        query = tantivy.Query.phrase_query(index.schema, "text", [*words])
    searcher = index.searcher()
    count = searcher.search(query, 1, order_by_field="hash").count
    hits = searcher.search(query, count, count=False, order_by_field="hash").hits if count else []
    return pl.Series([text_hash for text_hash, _ in hits], dtype=pl.UInt64)


def _words(phrase: str) -> list[str]:
    words: list[str] = _analyser().analyze(spaced(pl.Series([phrase])).item())
    if not 0 < len(words) <= MAX_WORDS:
        raise RecipeError(f"a phrase has 1 to {MAX_WORDS} words; to find other characters, use `curate sql` with LIKE")
    return words


@cache
def _analyser() -> Any:
    import tantivy

    return tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.simple()).filter(tantivy.Filter.lowercase()).build()


def _among(viewer: Viewer, among: Among, *columns: str) -> pl.LazyFrame:
    rows = viewer.catalogue.scan("stage", "_text", *columns)
    return rows if among == "all" else rows.filter(pl.col("stage").is_null() == (among == "kept"))


def _index(viewer: Viewer, among: Among) -> Any:
    import tantivy

    catalogue = viewer.catalogue
    folder, complete = catalogue.root / "index", catalogue.folder / f"indexed-{among}"
    schema = tantivy.SchemaBuilder()
    schema.add_text_field("text", tokenizer_name="words")
    schema.add_unsigned_field("hash", fast=True)

    def opened() -> Any:
        index = tantivy.Index(schema.build(), str(folder))
        index.register_tokenizer("words", _analyser())
        return index

    if complete.exists():
        return opened()
    from filelock import FileLock

    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(catalogue.root / "lock"):
        _add_missing(viewer, among, index := opened())
        complete.touch()
    index.reload()
    return index


def _add_missing(viewer: Viewer, among: Among, index: Any) -> None:
    import tantivy

    listed = viewer.catalogue.root / "indexed.parquet"
    known = pl.read_parquet(listed.read_bytes()) if listed.exists() else pl.DataFrame(schema={"_text": pl.UInt64})
    rows = _among(viewer, among, "_part", "key").join(known.lazy(), "_text", how="anti")
    missing = rows.unique("_text", keep="first", maintain_order=True).select("_part", "key", "_text").collect()
    if missing.is_empty():
        return
    logging.getLogger("curate").info("Indexing %s texts, once", f"{len(missing):,}")
    writer, by_part = index.writer(_WRITER_BYTES), missing.partition_by("_part")
    for wanted, table in zip(by_part, viewer.all_texts(part["_part"][0] for part in by_part), strict=True):
        texts = wanted.join(table, "key")
        for text_hash, text in zip(texts["_text"].to_list(), spaced(texts["text"]).to_list(), strict=True):
            document = tantivy.Document()
            document.add_text("text", text)
            document.add_unsigned("hash", text_hash)
            writer.add_document(document)
    writer.commit()
    writer.wait_merging_threads()
    # After the index, so that a kill in between costs only a second copy of some texts.
    with viewer.catalogue.writing(listed) as temporary:
        known.vstack(missing.select("_text")).write_parquet(temporary)
