"""JSON Lines."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic_core import from_json

from curation_assets.io.records import BadRecord, DamagedFile, Row, not_utf8, too_large


def read_jsonl(lines: Iterable[tuple[int, bytes | None]]) -> Iterator[Row | BadRecord]:
    for number, line in lines:
        if line is None:
            yield too_large(number)
            continue
        row = parse_row(number, line)
        if isinstance(row, BadRecord) and not line.endswith(b"\n") and _is_cut_short(line):
            raise DamagedFile(f"it is truncated: line {number} ends in the middle of a record")
        yield row


def parse_row(number: int, source: bytes) -> Row | BadRecord:
    try:
        values = _parse(source)
    except UnicodeDecodeError:
        return not_utf8(number)
    except (ValueError, RecursionError) as error:
        if source.strip() in (b"{", b"["):
            return BadRecord(number, "malformed", "it runs over several lines, which needs `format: json`")
        return BadRecord(number, "malformed", f"it is not valid JSON ({getattr(error, 'msg', 'nested too deeply')})")
    if not isinstance(values, dict):
        return BadRecord(number, "malformed", "it is not a JSON object")
    return Row(number, values)


def _parse(source: bytes) -> Any:
    try:
        return from_json(source, cache_strings="keys")
    except ValueError:
        # Python and JavaScript write half a surrogate pair where a text was cut inside an emoji.
        values = json.loads(source.decode(), strict=False)
        return from_json(re.sub("[\ud800-\udfff]", "\ufffd", json.dumps(values, ensure_ascii=False)))


def _is_cut_short(line: bytes) -> bool:
    try:
        from_json(line)
    except ValueError as error:
        return str(error).startswith("EOF")
    return False
