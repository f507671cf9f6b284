"""Lists of domains and URLs, kept as one sorted array of hashes that every worker maps from disk."""

import io
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from curation_assets.io.examples import open_input
from curation_assets.io.files import SourceFile
from curation_assets.io.records import DamagedFile
from curation_assets.resources.errors import CurateError
from curation_assets.text.hashes import Hashes
from curation_assets.text.urls import normalise_urls

_CHUNK_BYTES = 2**22
_HOST = r"[a-z0-9_-]+(?:\.[a-z0-9_-]+)+"
# No list goes deeper, and a URL of a thousand slashes must not cost a thousand look-ups.
_MAX_DEPTH = 16


def entries(lines: pl.Series) -> pl.Series:
    """The lines' entries in lower case: `.domain`, which takes in subdomains, or `host/path`. Null where unreadable.

    A line is a domain, a URL, a line of a hosts file, or an Adblock rule for a whole domain.
    """
    names = (
        lines.str.strip_chars()
        .str.replace(r"(?:^[#!;\[]|\s#).*", "")
        .str.replace(r"^(?:0\.0\.0\.0|127\.0\.0\.1|255\.255\.255\.255|0|[0-9a-f]*::[0-9a-z%]*)\s+", "\t")
        .str.to_lowercase()
    )
    is_hosts_line = names.str.starts_with("\t")
    hosts = names.filter(is_hosts_line).str.extract_all(r"\S+").explode(empty_as_null=False)
    hosts = hosts.filter(hosts.str.contains(".", literal=True) & ~hosts.is_in(["0.0.0.0", "localhost.localdomain"]))
    names = pl.concat([names.filter(~is_hosts_line & (names != "")), hosts])
    is_plain = names.str.contains(f"^{_HOST}$") & ~names.str.starts_with("www.")
    return pl.concat(["." + names.filter(is_plain), entry_of_each(names.filter(~is_plain))])


def unquoted(names: pl.Series) -> pl.Series:
    """Without quotes or angle brackets around them. An apostrophe that only ends a URL is part of it."""
    return names.str.strip_chars(' \t"<>').str.replace(r"^'+ *(.*?) *'*$", "$1")


def entry_of_each(names: pl.Series) -> pl.Series:
    """The entry for each domain or URL, in their order, or null."""
    name = pl.col("name")
    others = unquoted(names.str.to_lowercase()).str.replace(r"^\|\|([^/^]+)\^$|^\*(\..*)", "$1$2")
    spelt = pl.DataFrame({"name": others, "url": normalise_urls(others.str.strip_chars_start("."))})
    url = pl.col("url").str.to_lowercase()
    respelt = spelt.select(
        pl.when(name.str.contains(r"^\.[^./\s]+$"))
        .then("." + url)
        .when(name.str.contains(r"^[^/]*[\s,;]") | ~url.str.contains(f"^{_HOST}(?:[:/?#]|$)"))
        .then(None)
        # www.tumblr.com names one site, not every blog under tumblr.com.
        .when(name.str.contains(r"^www\.|[/?]"))
        .then(url)
        .otherwise("." + url)
    )
    return respelt.to_series()


def read_lines(file: SourceFile) -> Iterator[pl.Series]:
    with open_input(file) as stream:
        text = io.TextIOWrapper(stream, "utf-8-sig", "replace")
        while lines := text.readlines(_CHUNK_BYTES):
            if "\0" in lines[0]:
                raise DamagedFile("it is not UTF-8 text (if it is an archive, unpack it and name the folder)")
            yield pl.Series(lines)


def hashed(values: pl.Series) -> Hashes:
    from xxhash import xxh3_64_intdigest

    return np.fromiter(map(xxh3_64_intdigest, values.cast(pl.Binary).to_list()), np.uint64, len(values))


def write_blocklist(lists: Iterable[tuple[str, Iterable[pl.Series]]], folder: Path) -> dict[str, Any]:
    """Store named lists of lines. Returns how many entries each had, and how many lines could not be read."""
    hashes, owners = [np.empty(0, np.uint64)], [np.empty(0, np.uint16)]
    counts: dict[str, Any] = {}
    for name, chunks in lists:
        count = counts.setdefault(name, {"entries": 0, "unreadable": 0})
        for found in map(entries, chunks):
            hashes.append(hashed(found.drop_nulls()))
            owners.append(np.full(len(hashes[-1]), list(counts).index(name), np.uint16))
            count["entries"] += len(hashes[-1])
            count["unreadable"] += found.null_count()
        if count["unreadable"] > count["entries"] / 2:
            raise CurateError(
                f"the blocklist {name} has {count['unreadable']} lines that are neither a domain nor a URL, "
                f"and {count['entries']} that are. Give one on each line, or a hosts file."
            )
    distinct, first = np.unique(np.concatenate(hashes), return_index=True)
    if not len(distinct):
        raise CurateError(f"the blocklists hold no entries: {', '.join(counts)}")
    np.save(folder / "hashes.npy", distinct)
    np.save(folder / "lists.npy", np.concatenate(owners)[first])
    pl.DataFrame({"blocklist": list(counts)}).write_parquet(folder / "names.parquet")
    return counts


def covering_entries(urls: pl.Series) -> pl.DataFrame:
    """For each `row`, every `entry` that would list its URL: the parent domains, then the beginnings of its path."""
    url, depth = pl.col("url"), pl.col("depth")
    frame = normalise_urls(urls).str.to_lowercase().to_frame("url").with_row_index("row").drop_nulls()

    def each_depth(pieces: pl.Expr) -> pl.DataFrame:
        lists = frame.select("row", pieces=pieces)
        return lists.with_columns(depth=pl.int_ranges(1, pl.col("pieces").list.len() + 1)).explode("depth").drop_nulls()

    host = url.str.extract(r"^(?:[a-z0-9+.-]+://)?([^/:?#]*)")
    domains = each_depth(host.str.split(".").list.tail(_MAX_DEPTH))
    paths = each_depth(url.str.extract_all(r"[/?&#:]?[^/?&#:]*").list.head(_MAX_DEPTH))
    return pl.concat(
        [
            domains.select("row", entry="." + pl.col("pieces").list.slice(-depth).list.join(".")),
            paths.select("row", entry=pl.col("pieces").list.head(depth).list.join("")),
            frame.select("row", entry=url),
        ]
    )


def listed(urls: pl.Series, folder: Path) -> pl.DataFrame:
    """For each URL, the widest `entry` that lists it and the name of its `blocklist`, or nulls."""
    hashes, owners = (np.load(folder / name, mmap_mode="r") for name in ("hashes.npy", "lists.npy"))
    asked = covering_entries(urls)
    wanted = hashed(asked["entry"])
    places = np.searchsorted(hashes, wanted).clip(max=len(hashes) - 1)
    found = hashes[places] == wanted
    names = pl.read_parquet(folder / "names.parquet", glob=False)[owners[places[found]]]
    matches = asked.filter(found).hstack(names).unique("row", keep="first")
    rows = pl.DataFrame({"row": pl.int_range(len(urls), dtype=pl.UInt32, eager=True)})
    return rows.join(matches, on="row", how="left", maintain_order="left").drop("row")
