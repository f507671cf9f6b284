"""A user's own signals."""

import ast
import dataclasses
import re
from collections.abc import Mapping
from typing import Any

import polars as pl

from curation_assets.engine.flow import Flow
from curation_assets.resources.errors import CurateError, RecipeError
from curation_assets.stages.custom.functions import Definition, UserFunction, call_of, user_function
from curation_assets.stages.custom.settings import Signal

TYPES: dict[str, Any] = {"str": pl.String, "bool": pl.Boolean, "int": pl.Int64, "float": pl.Float64}


def declare_signal(flow: Flow, name: str, signal: Signal) -> None:
    key = f"sources.{flow.name}.signals.{name}"
    function, definition = user_function(flow, signal.function, signal, key)
    if _returns_nothing(definition):  # Every value would be null, which no condition drops.
        raise RecipeError(f"{function.reference} has no `return`, so it gives no value", key)
    several = signal.columns or _annotated_columns(function, definition)
    kinds = dict(several) or {name: _kind(_returns(definition))}
    flow.measure(
        own_signal,
        {"function": function, "kinds": kinds, "several": bool(several)},
        name=f"{name}_signal",
        version=2,
        schema={column: TYPES[kind] for column, kind in kinds.items()},
        columns=function.columns,
        description=ast.get_docstring(definition) or f"Your own signal `{name}`.",
        shown=function.shown,
    )


def _returns_nothing(definition: Definition) -> bool:
    call, ends = call_of(definition), (ast.Return, ast.Yield, ast.YieldFrom, ast.Raise)
    return bool(call and not call.decorator_list and not any(isinstance(node, ends) for node in ast.walk(call)))


def _returns(definition: Definition) -> ast.expr | None:
    call = call_of(definition)
    return call.returns if call else None


def _innermost(annotation: ast.expr | None) -> str:
    """`str`, also of `list[str | None]` or `Optional[str]`."""
    names = re.findall(r"[A-Za-z_]\w*", ast.unparse(annotation)) if annotation else []
    return next((name for name in reversed(names) if name != "None"), "")


def _kind(annotation: ast.expr | None) -> str:
    name = re.sub(r"^u?(int|bool|str)(\d*|_)$", r"\1", _innermost(annotation))
    return name if name in TYPES else "float"


def _annotated_columns(function: UserFunction, definition: Definition) -> dict[str, str]:
    """The fields of the class that the function says it returns."""
    name = _innermost(_returns(definition))
    classes = (node for module in function.code.modules.values() for node in module.parse().body)
    fields = next((node.body for node in classes if isinstance(node, ast.ClassDef) and node.name == name), [])
    return {ast.unparse(field.target): _kind(field.annotation) for field in fields if isinstance(field, ast.AnnAssign)}


def own_signal(documents: pl.DataFrame, function: UserFunction, kinds: dict[str, str], several: bool) -> pl.DataFrame:
    tables = []
    for ids, result in list(function.results(documents)):
        columns = _by_column(function, result, list(kinds)) if several else dict.fromkeys(kinds, result)
        tables.append(pl.DataFrame([_column(function, ids, name, kinds[name], columns[name]) for name in kinds]))
    return pl.concat(tables)


def _by_column(function: UserFunction, result: Any, names: list[str]) -> dict[str, Any]:
    """A batch may give a table, or a mapping of lists; otherwise there is a record for each document."""

    def value(record: Any, name: str) -> Any:
        is_object = dataclasses.is_dataclass(record) or hasattr(record, "_fields")
        if record is None or is_object:
            return record and getattr(record, name)
        return record[name] if isinstance(record, Mapping) else record[names.index(name)]

    try:
        if isinstance(result, Mapping) or hasattr(result, "columns"):
            return {name: result[name] for name in names}
        return {name: [value(record, name) for record in result] for name in names}
    except (KeyError, IndexError, AttributeError, TypeError) as error:
        raise CurateError(f"{function.reference} must return {', '.join(names)} for each document: {error!r}") from None


def _column(function: UserFunction, ids: pl.Series, name: str, kind: str, values: Any) -> pl.Series:
    values = values.tolist() if hasattr(values, "tolist") else values
    try:
        values = [value.item() if hasattr(value, "item") else value for value in values]
    except (TypeError, ValueError):
        raise CurateError(f"{function.reference} must return one value for each document") from None
    if len(values) != len(ids):
        raise CurateError(f"{function.reference} returned {len(values):,} values for {len(ids):,} documents")
    accepted: tuple[type, ...] = {"str": (str,), "bool": (bool,), "int": (int,), "float": (int, float)}[kind]
    for document, value in zip(ids, values, strict=True):
        overflows = kind == "int" and isinstance(value, int) and not -(2**63) <= value < 2**63
        if value is not None and (overflows or not isinstance(value, accepted)):
            raise CurateError(
                f"{function.reference} returned something other than {kind} for the document {document}, namely "
                f"{value!r:.60}: annotate what it returns, as in `-> str`, or list its `columns`"
            )
    column = pl.Series(name, values, TYPES[kind], strict=False)
    return column.fill_nan(None) if kind == "float" else column
