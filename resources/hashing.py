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
    # Through Arrow, since each operation of Polars has a fixed cost, which adds up over many small tables.
    for column in table.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest()).columns:
        for buffer in _buffers(column.combine_chunks()):
            state.update(buffer)
    return state.hexdigest()


def _buffers(values: Any) -> Iterator[Any]:
    import pyarrow as pa

    yield b"%d;" % values.null_count
    if values.null_count == len(values):
        return
    if values.null_count:
        yield np.packbits(values.is_null().to_numpy(zero_copy_only=False))
        values = values.drop_null()
    kind, first, last = values.type, values.offset, values.offset + len(values)
    if pa.types.is_dictionary(kind):
        yield from _buffers(values.dictionary_decode().cast(pa.large_string()))
    elif pa.types.is_struct(kind):
        for field in values.flatten():
            yield from _buffers(field)
    elif pa.types.is_nested(kind):
        yield values.value_lengths().to_numpy().astype(np.int64)
        yield from _buffers(values.flatten())
    elif pa.types.is_large_string(kind) or pa.types.is_large_binary(kind):
        offsets = np.frombuffer(values.buffers()[1], np.int64, len(values) + 1, 8 * first)
        yield np.diff(offsets)
        yield memoryview(values.buffers()[2])[offsets[0] : offsets[-1]]
    elif pa.types.is_boolean(kind):
        yield values.to_numpy(zero_copy_only=False)
    else:
        yield memoryview(values.buffers()[1])[first * kind.byte_width : last * kind.byte_width]
