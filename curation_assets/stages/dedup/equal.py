"""Documents with an equal text, URL or field: the first or the newest of them survives."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl
import xxhash

from curation_assets.engine.job import Job
from curation_assets.engine.lsh import DROPPABLE, LINKS, part_of
from curation_assets.engine.shuffle import Shuffled, is_repeated, shuffle
from curation_assets.stages.dedup.links import KINDS
from curation_assets.stages.dedup.scope import ORDER, NumberedBatch
from curation_assets.text.buffers import utf8
from curation_assets.text.minhash import as_column, as_matrix
from curation_assets.text.urls import normalise_urls

OWN_COLUMNS = {
    # An id that was made of file and record says nothing about the document.
    "id": pl.when(pl.col("id").ne_missing(pl.format("{}:{}", "file", "record"))).then("id"),
    "url": pl.col("url"),
}
# This does not match "N/A" or "unknown", which tables have in place of an address.
_ADDRESS = r"//[^/]|^\s*<?[^\s/.]+\.[^\s/.]"
_DATE_FIELDS = ("date", "timestamp", "metadata.date")
_ISO_DATE = (
    r"(?-u)^(?<year>\d{4})[-/]?(?<month>\d\d)[-/]?(?<day>\d\d)?"
    r"(?:[Tt ]?(?<hour>\d\d):?(?<minute>\d\d)?:?(?<second>\d\d)?(?:[.,](?<fraction>\d+))?"
    r" ?(?:UTC|GMT)?(?:(?<sign>[+-])(?<zone_hours>\d\d?):?(?<zone_minutes>\d\d)?)?)?"
)
_UNIX_TIME = r"(?-u)^(\d{9,10}|\d{13}|\d{16}|\d{19})(\.\d+)?$"  # In seconds, or their thousandths and so on.
_UNDATED = 2**63 - 1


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


def instants(dates: pl.Series) -> pl.Series:
    """Microseconds since 1970 for ISO dates, the dates of HTTP and Unix times. A date without a zone is in UTC."""
    text = pl.first().str.strip_chars()
    found = dates.str.strip_chars().str.extract_groups(_ISO_DATE).struct.unnest()
    clock = (pl.col(name).fill_null("00") for name in ("hour", "minute", "second"))
    local = pl.concat_str("year", "month", pl.col("day").fill_null("01"), *clock)
    hours, minutes = (pl.col(name).cast(pl.Int64).fill_null(0) for name in ("zone_hours", "zone_minutes"))
    ahead = (hours * 60 + minutes) * pl.when(sign="-").then(-60_000_000).otherwise(60_000_000)
    fraction = pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64).fill_null(0)
    iso = found.select(_parsed(local, "%Y%m%d%H%M%S") + fraction - ahead).to_series()
    digits = text.str.extract(_UNIX_TIME).str.len_bytes().cast(pl.Int64).clip(10)
    unix = (text.cast(pl.Float64, strict=False) * 10.0 ** (16 - digits)).cast(pl.Int64)
    http = _parsed(text.str.replace(r"(GMT|UTC)$", "+0000"), "%a, %d %b %Y %H:%M:%S %z")
    return dates.to_frame().select(pl.coalesce(unix, iso, http)).to_series()


def _parsed(text: pl.Expr, format: str) -> pl.Expr:
    return text.str.to_datetime(format, time_unit="us", time_zone="UTC", strict=False).dt.epoch("us")


def text_keys(part: NumberedBatch, dropped: pl.DataFrame) -> pl.DataFrame:
    documents = part.survivors(dropped, "content_hash")
    return documents.hstack(halves(documents["content_hash"]))


def field_keys(name: str, part: NumberedBatch, dropped: pl.DataFrame) -> pl.DataFrame:
    value = OWN_COLUMNS.get(name, field_value([name]))
    documents = part.survivors(dropped, *OWN_COLUMNS, *ORDER, "fields").select("document", "key", value=value)
    documents = documents.drop_nulls()
    return documents.hstack(halves(content_hashes(documents["value"])))


def url_keys(part: NumberedBatch, dropped: pl.DataFrame) -> pl.DataFrame:
    """Another source's document wins; then the newest capture, and among undated ones the last snapshot."""
    documents = part.survivors(dropped, "url", "captured", "fields").filter(pl.col("url").str.contains(_ADDRESS))
    documents = documents.with_columns(normalise_urls(documents["url"])).drop_nulls("url")
    stated = instants(documents.select(field_value(_DATE_FIELDS)).to_series())
    return documents.hstack(halves(content_hashes(documents["url"]))).with_columns(
        priority=pl.col("document").clip(upper_bound=DROPPABLE),
        age=(-pl.col("captured").dt.epoch("us").fill_null(stated)).fill_null(_UNDATED),
        snapshot=-part.tier,
    )


def find_equal(
    job: Job,
    parts: Sequence[NumberedBatch],
    dropped: Shuffled,
    keys: Callable[[NumberedBatch, pl.DataFrame], pl.DataFrame],
    kind: str,
) -> Shuffled:
    """Links from each document to the best-ranked one with the same 128 bits, which `keys` gives as two halves."""
    ranks = ["priority", "age", "snapshot"] if kind == "url" else []
    schema = {"hash": pl.UInt64, "rest": pl.UInt64, **dict.fromkeys([*ranks, "document", "key"], pl.Int64)}
    records = shuffle(job, f"equal-{kind}", keys, parts, schema, beside=dropped)
    links = shuffle(job, f"equal-{kind}-links", partial(_links, kind), records.partitions(), LINKS)
    records.delete()
    return links


def _links(kind: str, partition: Shuffled) -> pl.DataFrame:
    records = partition.read()
    records = records.filter(is_repeated(records["hash"])).sort(records.columns)
    is_best = pl.struct("hash", "rest").rle_id().is_first_distinct()
    return records.with_columns(
        part_of("document"),
        original=pl.when(is_best).then("document").forward_fill(),
        original_key=pl.when(is_best).then("key").forward_fill(),
        similarity=None if kind in ("url", "field") else 1,
        kind=KINDS.index(kind),
    ).filter(~is_best, pl.col("document") >= DROPPABLE)
