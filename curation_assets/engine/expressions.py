"""SQL expressions over one part's signals and users' fields."""

import re
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

import polars as pl

from curation_assets.engine.fields import field_sql
from curation_assets.recipe.sql import names_in
from curation_assets.resources.catalog import connect, identifier
from curation_assets.resources.errors import RecipeError, nearest

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


@cache
def _connection() -> "DuckDBPyConnection":
    return connect(threads=1).execute("SET enable_external_access = false")


def evaluate(table: pl.DataFrame, field_types: Mapping[str, Any], expressions: Mapping[str, str]) -> pl.DataFrame:
    """`key` and the expressions' values, row for row. An expression's name is the recipe key blamed if it is wrong."""
    import duckdb

    named = set().union(*map(names_in, expressions.values()))
    taken = {name.lower() for name in table.columns}
    fields = {
        column.lower(): f"{field_sql(name, kind)} AS {identifier(column)}"
        for name, kind in field_types.items()
        for column in (name, f"field_{name}")
        if column.lower() in named - taken
    }

    def select(chosen: Mapping[str, str]) -> pl.DataFrame:
        values = [f"({sql}\n) AS {identifier(name)}" for name, sql in chosen.items()]
        signals = f"SELECT {', '.join(['*', *fields.values()])} FROM part"
        found = pl.DataFrame(connection.sql(f"SELECT {', '.join(['key', *values])} FROM ({signals}) signals").pl())
        if found["key"].equals(table["key"]):
            return found
        # SQL promises no order, and a subquery may change it.
        return table.select("key").join(found, "key", how="left", validate="1:1", maintain_order="left")

    with _connection().cursor() as connection:
        connection.register("part", table.to_arrow(compat_level=pl.CompatLevel.oldest()))
        try:
            return select(expressions)
        except duckdb.Error:
            for name, sql in expressions.items():
                try:
                    select({name: sql})
                except duckdb.Error as error:
                    raise RecipeError(_cause(str(error), sql, table.columns, field_types), name) from None
            raise


def _cause(error: str, sql: str, signals: list[str], fields: Mapping[str, Any]) -> str:
    known = f" The source's own fields are {', '.join(fields)}." if fields else ""
    if unknown := re.search(r'Referenced column "(.+?)" (was )?not found', error):
        hint = nearest(unknown[1], [*signals, *fields])
        if f'"{unknown[1]}"' in sql:
            hint = f"in SQL a text takes single quotes, as in '{unknown[1]}'. If it is a name, {hint}"
        return f"no signal or field is called '{unknown[1]}'; {hint}{known}"
    return error.splitlines()[0].removeprefix("Invalid Input Error: ") + known
