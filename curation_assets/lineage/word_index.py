"""An index of where each word stands in some texts, as Parquet files that are written once.

A segment numbers the words of its texts in one run, and lists those places sorted by the word's hash. Parquet's
statistics then lead a query to the few row groups that hold its words.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from curation_assets.text.buffers import Offsets, utf8, views
from curation_assets.text.scripts import spaced

FORMAT = f"1-{pl.__version__}"
"""Another version of Polars may hash a word otherwise."""

# A word and its place share 64 bits while they are sorted. In a segment of 300,000 different words, one query word in
# 200,000 then meets another with its hash.
_PLACE_BITS = 28
_ROWS_A_GROUP = 200_000
_BYTES_A_PIECE = 500_000
_PLACES, _TEXTS = "places.parquet", "texts.parquet"
_IS_OF_WORD = bytes(byte >= 0x80 or chr(byte).isalnum() for byte in range(256))


def words_of(texts: pl.Series) -> tuple[pl.Series, Offsets]:
    """The runs of letters and digits in lower case. Those of text `i` are `words[offsets[i]:offsets[i + 1]]`.

    This spares a search the loading of Numba, which takes longer than the search.
    """
    plain = spaced(texts.fill_null("")).str.replace_all(r"[^\p{ASCII}\p{Alphabetic}\pN]", " ").str.to_lowercase()
    data, offsets = utf8(plain + " ")
    edges = np.flatnonzero(np.diff(np.frombuffer(data.tobytes().translate(_IS_OF_WORD), np.bool_), prepend=False))
    return views(data, edges[::2], edges[1::2]), np.searchsorted(edges, offsets) // 2


def write_segment(folder: Path, documents: Iterable[pl.DataFrame]) -> None:
    """Each table has texts' names, and then the texts."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    pieces, listed, count = [], [], 0
    for names, texts in (piece for table in documents for piece in _pieces(table)):
        words, offsets = words_of(texts)
        pieces.append(_hashes(words) << _PLACE_BITS | np.arange(count, count + len(words), dtype=np.uint64))
        listed.append(pl.DataFrame({"name": names, "end": count + offsets[1:]}))
        count += len(words)
    assert count < 2**_PLACE_BITS
    packed = np.concatenate(pieces)
    packed.sort()
    folder.mkdir()
    schema = pa.schema({"word": pa.uint64(), "place": pa.int32()})
    with pq.ParquetWriter(
        folder / _PLACES, schema, use_dictionary=False, column_encoding="DELTA_BINARY_PACKED"
    ) as file:
        for group in np.array_split(packed, count // _ROWS_A_GROUP + 1):
            file.write_table(
                pa.table([group >> _PLACE_BITS, (group & 2**_PLACE_BITS - 1).astype(np.int32)], schema=schema)
            )
    pl.concat(listed).write_parquet(folder / _TEXTS)


def _pieces(table: pl.DataFrame) -> Iterator[list[pl.Series]]:
    """Splitting makes many copies. Small ones reuse their memory, which is several times as quick."""
    sizes = table[:, 1].str.len_bytes().fill_null(0).cast(pl.Int64)
    for piece in table.with_columns(piece=sizes.cum_sum() // _BYTES_A_PIECE).partition_by("piece", include_key=False):
        yield piece.get_columns()


def names_in(folder: Path) -> pl.Series:
    return pl.read_parquet(folder / _TEXTS, columns=["name"], glob=False, hive_partitioning=False)["name"]


def holding(words: pl.Series, folder: Path) -> pl.Series:
    """The names of a segment's texts that hold these words in a row."""
    rows, hashes = pl.scan_parquet(folder / _PLACES, glob=False, hive_partitioning=False), _hashes(words)
    starts: NDArray[np.int32] | None = None
    # Long words are rare, and once no place is left the others need not be read.
    for number in words.str.len_bytes().arg_sort(descending=True):
        found = rows.filter(pl.col("word") == hashes[number]).select("place").collect()["place"].to_numpy() - number
        starts = found if starts is None else starts[np.isin(starts, found, kind="table")]
        if not len(starts):
            return pl.Series("name", dtype=pl.UInt64)
    assert starts is not None
    texts = pl.read_parquet(folder / _TEXTS, glob=False, hive_partitioning=False)
    ends = texts["end"].to_numpy()
    # A phrase may not run on from one text into the next.
    counts = np.searchsorted(starts, ends - len(words), "right") - np.searchsorted(starts, np.append(0, ends[:-1]))
    return texts["name"].filter(counts > 0)


def _hashes(words: pl.Series) -> NDArray[np.uint64]:
    return np.asarray(words.hash().to_numpy() >> _PLACE_BITS)
