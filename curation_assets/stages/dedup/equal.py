"""Documents with an equal text, URL or field: the first or the newest of them survives."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl
import xxhash

from curation_assets.engine.job import Job
from curation_assets.stages.dedup.ledger import Ledger
from curation_assets.stages.dedup.runs import Runs, Share, exchange, is_repeated, scatter
from curation_assets.stages.dedup.scope import ORDER, Block
from curation_assets.text.buffers import utf8
from curation_assets.text.minhash import as_column, as_matrix
from curation_assets.text.urls import normalise_urls

OWN_COLUMNS = {
    # An id that was made of file and record says nothing about the document.
    "id": pl.when(pl.col("id").ne_missing(pl.format("{}:{}", "file", "record"))).then("id"),
    "url": pl.col("url"),
}
# Not "N/A" or "unknown", which tables have in place of an address.
_ADDRESS = r"//[^/]|^\s*<?[^\s/.]+\.[^\s/.]"
_DATE_FIELDS = ("date", "timestamp", "metadata.date")

Keys = Callable[[Ledger, Block], pl.DataFrame]
"""Gives `hash` and `rest`, which are 128 bits together, then any columns to rank by, lowest first, then `document`."""


def content_hashes(values: pl.Series) -> pl.Series:
    """128 bits for each string, which no two of any corpus share by chance."""
    data, offsets = utf8(values)
    view = data.data
    digests = b"".join([xxhash.xxh3_128_digest(view[start:end]) for start, end in pairwise(offsets.tolist())])
    return as_column(np.frombuffer(digests, np.uint8).reshape(-1, 16))


def halves(hashes: pl.Series) -> pl.DataFrame:
    return pl.DataFrame(as_matrix(hashes, 16).view("<u8"), ["hash", "rest"], orient="row")


def field_value(names: Sequence[str]) -> pl.Expr:
    """As text, the first of these fields that a document has. A dot is part of a name, or reaches into an object."""
    paths = dict.fromkeys(f"$['{path}']" for name in names for path in (name, name.replace(".", "']['")))
    return pl.coalesce(pl.col("fields").str.json_path_match(path).replace("", None) for path in paths)


def text_keys(ledger: Ledger, block: Block) -> pl.DataFrame:
    documents = block.alive(ledger, "content_hash")
    return halves(documents["content_hash"]).with_columns(documents["document"])


def field_keys(name: str, ledger: Ledger, block: Block) -> pl.DataFrame:
    value = OWN_COLUMNS.get(name, field_value([name]))
    documents = block.alive(ledger, *OWN_COLUMNS, *ORDER, "fields").select("document", value=value).drop_nulls()
    return halves(content_hashes(documents["value"])).with_columns(documents["document"])


def url_keys(ledger: Ledger, block: Block) -> pl.DataFrame:
    """Another source's document wins; then the newest capture, and among undated ones the last snapshot."""
    documents = block.alive(ledger, "url", "captured", "fields").filter(pl.col("url").str.contains(_ADDRESS))
    documents = documents.with_columns(normalise_urls(documents["url"])).drop_nulls("url")
    stated = field_value(_DATE_FIELDS).str.extract(r"^\d{4}-?\d\d.*", 0).str.replace_all("[^0-9]", "")
    date = pl.coalesce(pl.col("captured").dt.strftime("%Y%m%d%H%M%S"), stated.str.head(14).str.pad_end(14, "0"))
    ranks = documents.select(
        priority=pl.col("document").clip(upper_bound=ledger.protected),
        age=-date.cast(pl.Int64).fill_null(0),
        snapshot=pl.lit(-block.tier, pl.Int32),
        document="document",
    )
    return halves(content_hashes(documents["url"])).hstack(ranks)


def find_equal(job: Job, blocks: Sequence[Block], ledger: Ledger, keys: Keys, similarity: float = np.nan) -> Runs:
    """Links from each document to the best-ranked one with the same key."""
    records = exchange(job, partial(keys, ledger), blocks)
    links = scatter(job, partial(_links, similarity), records.shares())
    records.delete()
    return links


def _links(similarity: float, share: Share) -> pl.DataFrame:
    records = share.read()
    records = records.filter(is_repeated(records["hash"])).sort(records.columns)
    document = pl.col("document")
    original = pl.when(pl.struct("hash", "rest").rle_id().is_first_distinct()).then(document).forward_fill()
    return records.select(document, original=original, similarity=similarity).filter(document != pl.col("original"))
