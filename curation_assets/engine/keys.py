"""The keys of documents."""

import xxhash


def source_offset(source: str) -> int:
    """A document's key is this, plus its file's offset, plus its record number. `from` can so shift it."""
    return xxhash.xxh3_64_intdigest(source.encode()) >> 3
