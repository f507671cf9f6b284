"""Users' conditions, such as `drop_if`: refusing those that cannot mean what they say."""

from typing import TYPE_CHECKING

import polars as pl

from curation_assets.engine.asset import Node
from curation_assets.engine.expressions import evaluate
from curation_assets.engine.fields import field_types
from curation_assets.engine.selection import DOMAIN
from curation_assets.resources.errors import RecipeError

if TYPE_CHECKING:
    from curation_assets.engine.planner import Planner


def holds(sql: str) -> str:
    """SQL that is true or false, and never null.

    DuckDB would take any number but 0 for true, so that a forgotten limit drops every document. A flag of 0 or 1 is
    plain enough, and any other number is an error.
    """
    value = f"({sql}\n)"
    is_number = f"typeof({value}) <> 'BOOLEAN' AND TRY_CAST({value} AS DOUBLE) NOT IN (0, 1)"
    complaint = f"'this gives a number (' || {value} || ') and not true or false: compare it, as in `words < 50`.'"
    return f"CASE WHEN {is_number} THEN error({complaint}) ELSE {value} IS TRUE END"


def require_known_columns(planner: "Planner") -> None:
    """Fail now if a `drop_if` names no signal or field. A snapshot's fields are known only once it has been read."""
    for flow in planner.graph.flows.values():
        conditions = {f"sources.{flow.name}.drop_if.{name}": sql for name, sql in flow.source.drop_if.items()}
        if not conditions:
            continue
        nodes = (Node(flow.layout.documents, snapshot) for snapshot in flow.snapshots)
        read = [field_types(artifact.stats.get("fields", {})) for node in nodes if (artifact := planner.artifact(node))]
        # The signals' types are not known before they are measured, so only this one error counts.
        untyped = dict.fromkeys(["text", DOMAIN, *flow.layout.columns], pl.Null)
        table = pl.DataFrame(schema={**untyped, "key": pl.Int64, "fields": pl.String})
        for types in {repr(types): types for types in read}.values():
            for key, sql in conditions.items():
                try:
                    evaluate(table, types, {key: sql})
                except RecipeError as error:
                    if str(error).startswith("no signal or field"):
                        raise
