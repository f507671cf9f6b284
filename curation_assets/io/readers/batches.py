"""Arrow's record batches as rows, for Parquet and Arrow files."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from curation_assets.io.records import BadRecord, DamagedFile, Row, not_utf8


@contextmanager
def arrow_damage(format: str) -> Iterator[None]:
    """Report Arrow's complaints about data as damage. Unlike faults of the disk, they carry no errno."""
    import pyarrow as pa

    try:
        yield
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        if isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise
        raise DamagedFile(f"it is truncated, or is not valid {format} ({str(error).strip()})") from None


def batch_rows(batch: Any, first: int) -> Iterator[Row | BadRecord]:
    """The batch's rows, numbered from `first`."""
    return _rows(_in_microseconds(batch), first)


def _in_microseconds(batch: Any) -> Any:
    """Python's times hold no nanoseconds."""
    import pyarrow as pa

    for index, field in enumerate(batch.schema):
        if pa.types.is_timestamp(field.type) and field.type.unit == "ns":
            batch = batch.set_column(index, field.name, batch[index].cast(pa.timestamp("us", field.type.tz), False))
    return batch


def _rows(batch: Any, first: int) -> Iterator[Row | BadRecord]:
    try:
        yield from map(Row, range(first, first + len(batch)), batch.to_pylist())
    except (ValueError, OverflowError) as error:
        if len(batch) > 1:
            for row in range(len(batch)):
                yield from _rows(batch.slice(row, 1), first + row)
        else:
            yield not_utf8(first) if isinstance(error, UnicodeError) else BadRecord(first, "malformed", str(error))
