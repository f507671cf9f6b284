"""Users' own fields: stored as one JSON text a document, and typed by what the whole snapshot holds."""

from collections.abc import Collection, Mapping
from typing import Any

import orjson
import polars as pl
from pydantic_core import from_json

from curation_assets.engine.artifact import Stats
from curation_assets.resources.catalog import identifier, literal
from curation_assets.text.urls import registered_domains

MAX_KEYS = 200
"""An object with more keys than this is a map, and stays JSON."""
MAX_DEPTH = 8

_SCALARS = {bool: "BOOLEAN", int: "BIGINT", float: "DOUBLE", str: "VARCHAR"}


def count_types(fields: pl.Series) -> Stats:
    """The JSON types seen at each path, as counts that add up over parts."""

    def note(seen: Stats, value: Any, depth: int) -> None:
        if isinstance(value, dict | list) and depth > MAX_DEPTH:
            seen["JSON"] = 1
        elif isinstance(value, dict):
            keys = seen.setdefault("object", {})
            for key, item in value.items():
                if key in keys or len(keys) <= MAX_KEYS:
                    note(keys.setdefault(key, {}), item, depth + 1)
        elif isinstance(value, list):
            for item in value:
                note(seen.setdefault("list", {}), item, depth + 1)
        elif value is not None:
            seen[_scalar(value)] = 1

    seen: Stats = {}
    for text in fields.drop_nulls().unique(maintain_order=True):
        note(seen, from_json(text), 0)
    return dict(seen.get("object", {}))


def _scalar(value: Any) -> str:
    if type(value) is int and value.bit_length() > 63:
        return "HUGEINT" if value.bit_length() < 128 else "VARCHAR"
    return _SCALARS[type(value)]


def field_types(seen: Stats) -> dict[str, Any]:
    """Each field's type, in the notation of DuckDB's `from_json`."""
    return {name: _type(kinds) for name, kinds in sorted(seen.items()) if name and "\0" not in name}


def _type(kinds: Stats) -> Any:
    if set(kinds) == {"object"}:
        names = kinds["object"]
        usable = len(names) <= MAX_KEYS and len({name.lower() for name in names}) == len(names)
        return (usable and field_types(names)) or "JSON"
    if set(kinds) == {"list"}:
        return [_type(kinds["list"])]
    for widest in ("BIGINT",), ("BIGINT", "HUGEINT"), ("BIGINT", "HUGEINT", "DOUBLE"), ("BOOLEAN",):
        if kinds and set(kinds) <= set(widest):
            return widest[-1]
    return "VARCHAR"


def field_sql(name: str, kind: Any) -> str:
    """The SQL that takes one field out of the column `fields`."""
    return f"from_json(fields, {literal(orjson.dumps({name: kind}).decode())}).{identifier(name)}"


def field_columns(types: Mapping[str, Any], taken: Collection[str]) -> dict[str, str]:
    """SQL by column name. A field whose name is taken gets `field_` in front."""
    used, columns = {name.lower() for name in taken}, {}
    for name, kind in types.items():
        column = name
        while column.lower() in used:
            column = f"field_{column}"
        used.add(column.lower())
        columns[column] = field_sql(name, kind)
    return columns


def domains(urls: pl.Series, fields: pl.Series) -> pl.Series:
    """Each URL's registered domain. A record that has a field `domain` of its own keeps that."""
    found = registered_domains(urls).alias("domain")
    if not fields.str.contains('"domain"', literal=True).any():
        return found
    return fields.str.json_path_match("$.domain").fill_null(found).alias("domain")
