"""Content hashes of values, files and tables: 128 bits, as hex."""

import hashlib
from collections.abc import Iterator
from typing import Any, cast

import numpy as np
import orjson
import polars as pl
import xxhash

from curation_assets.resources.locations import Location


def bytes_digest(data: bytes | memoryview) -> str:
    return xxhash.xxh3_128_hexdigest(data)


def digest(*values: Any) -> str:
    """Of anything that JSON can hold. The order of a mapping counts."""
    return bytes_digest(orjson.dumps(values, option=orjson.OPT_NON_STR_KEYS))


def file_digest(path: Location) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(cast(Any, file), xxhash.xxh3_128).hexdigest()


def table_digest(table: pl.DataFrame) -> str:
    """Of the logical rows, whatever their chunks, encoding or compression."""
    state = xxhash.xxh3_128(repr((table.height, table.columns)).encode())
    for column in table:
        for buffer in _buffers(column):
            state.update(buffer)
    return state.hexdigest()


def _buffers(column: pl.Series) -> Iterator[Any]:
    yield np.packbits(column.is_null().to_numpy())
    values = column.drop_nulls()
    if values.is_empty():
        return
    if isinstance(values.dtype, pl.Struct):
        for field in values.struct.unnest():
            yield from _buffers(field)
    elif isinstance(values.dtype, pl.List | pl.Array):
        values = values.arr.to_list() if isinstance(values.dtype, pl.Array) else values
        yield from _buffers(values.list.len())
        yield from _buffers(values.filter(values.list.len() > 0).explode())
    elif isinstance(values.dtype, pl.String | pl.Binary | pl.Categorical | pl.Enum):
        values = values if values.dtype == pl.Binary else values.cast(pl.String).cast(pl.Binary)
        yield from _buffers(values.bin.size())
        yield values.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest()).buffers()[2]
    else:
        yield np.ascontiguousarray(values.to_physical().to_numpy())
