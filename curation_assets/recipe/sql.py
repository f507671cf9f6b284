"""Users' SQL in a recipe: which columns it names, and whether it is fit to decide a corpus."""

import json
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from curation_assets.resources.catalog import connect

_TOKEN = re.compile(
    r"--[^\n]*|/\*[\s\S]*?\*/|"
    r"""'(?:[^']|'')*'|(?P<dot>\.?)(?:"(?P<quoted>(?:[^"]|"")+)"|(?P<bare>[^\W\d]\w*))(?P<call>\s*\()?"""
)
_AGGREGATE_MACROS = {"geomean", "geometric_mean", "weighted_avg", "wavg", "json_group_array", "json_group_object"}
_CLOCKS = {"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}
_UNREPEATABLE = {
    *("random", "uuid", "uuidv4", "uuidv7", "gen_random_uuid", "now", "today", "ago", "transaction_timestamp"),
    *("get_current_time", "get_current_timestamp", "current_localtime", "current_localtimestamp", *_CLOCKS),
}


def names_in(sql: str, *, dotted: bool = True) -> set[str]:
    """Every word that may name a column, in lower case; without `dotted`, not those that follow a dot."""
    tokens = (token for token in _TOKEN.finditer(sql) if not token["call"] and (dotted or not token["dot"]))
    return {name.replace('""', '"').lower() for token in tokens if (name := token["quoted"] or token["bare"])}


def checked_sql(sql: str) -> str:
    """A validator for settings: one expression, which gives the same answer on every run."""
    import duckdb

    try:
        duckdb.SQLExpression(sql)
        single = len(duckdb.extract_statements(f"SELECT ({sql}\n)")) == 1
    except duckdb.Error as error:
        raise ValueError(f"not a SQL expression: {str(error).splitlines()[0]}") from None
    if not single:
        raise ValueError("must be one SQL expression")
    if unrepeatable := (_calls(sql) & _UNREPEATABLE) | (names_in(sql) & _CLOCKS):
        raise ValueError(f"{min(unrepeatable)} would give another corpus on each run; to sample, use hash(id) % 100")
    if across := _looks_across_rows(sql):
        raise ValueError(
            f"a condition sees one document at a time, so it cannot use {across}; to keep at most so many documents "
            "for each domain or other value, use `cap`"
        )
    return sql


def _calls(sql: str) -> set[str]:
    return {(token["bare"] or token["quoted"]).lower() for token in _TOKEN.finditer(sql) if token["call"]}


@cache
def _looks_across_rows(sql: str) -> str | None:
    """What in an expression depends on other rows, or makes several. Its value would depend on the parts' bounds."""
    with connect(threads=1) as connection:
        [(tree,)] = connection.execute("SELECT json_serialize_sql(?)", [f"SELECT ({sql}\n)"]).fetchall()
        nodes = list(_nodes(json.loads(tree)["statements"][0]["node"]["select_list"]))
        if any(node.get("class") == "WINDOW" and not inside for node, inside in nodes):
            return "a window function"
        if any(node.get("type") == "BASE_TABLE" or node.get("sample") for node, _ in nodes):
            return "a table"
        ages = (node for node, _ in nodes if node.get("function_name", "").lower() == "age")
        if any(len(node.get("arguments") or node["children"]) == 1 for node in ages):
            raise ValueError("age would give another corpus on each run: give it the date to count from as well")
        names = {node["function_name"].lower() for node, inside in nodes if "function_name" in node and not inside}
        for name in sorted(name for name in names if name.isidentifier()):
            if name in ("unnest", "unlist", "generate_subscripts", "regexp_split_to_table"):
                return f"`{name}`"
            if name in _aggregates():
                return f"the aggregate `{name}`"
    return None


def _nodes(tree: Any, inside: bool = False) -> Iterator[tuple[dict[str, Any], bool]]:
    """Each node of a parse tree, and whether it lies inside a subquery."""
    if isinstance(tree, dict):
        inside = inside or tree.get("type") == "SELECT_NODE"
        yield tree, inside
    for child in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
        yield from _nodes(child, inside)


@cache
def _aggregates() -> set[str]:
    with connect(threads=1) as connection:
        query = "SELECT DISTINCT function_name FROM duckdb_functions() WHERE function_type = 'aggregate'"
        return {name for (name,) in connection.execute(query).fetchall()} | _AGGREGATE_MACROS
