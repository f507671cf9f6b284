"""Small files that carry their own checksum."""

from typing import Any

import orjson

from curation_assets.resources import locations
from curation_assets.resources.hashing import bytes_digest
from curation_assets.resources.locations import Location

# Around JSON this is JSON again, so a record can be read by eye.
_SEALED = b'{"checksum":"%b","record":%b}'
_HEAD = _SEALED.index(b"%b") + 32 + len(b'","record":')


def seal(body: bytes) -> bytes:
    return _SEALED % (bytes_digest(body).encode(), body)


def encode(value: Any) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)


def unseal(data: bytes) -> bytes | None:
    """None if it is damaged."""
    body = data[_HEAD:-1]
    return body if data == seal(body) else None


def read_sealed(location: Location) -> bytes | None:
    """None if the file is missing or damaged."""
    try:
        return unseal(locations.read(location))
    except FileNotFoundError:
        return None
