"""A user's own signals: Python functions named in the recipe."""

import ast
import sys
from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import Any

import polars as pl

from curation_assets.engine.flow import Flow
from curation_assets.engine.stages import Stage, source_stage
from curation_assets.recipe.settings import Name, Settings, source_keys
from curation_assets.resources.errors import CurateError, RecipeError, nearest
from curation_assets.resources.files import InputFile
from curation_assets.resources.hashing import bytes_digest

_TYPES: dict[str, Any] = {"str": pl.String, "bool": pl.Boolean, "int": pl.Int64, "float": pl.Float64}


@source_keys
class OwnSignals(Settings):
    signals: dict[Name, str] = {}
    """Your own signals, each `file.py:function`. The function is called for each document, and its parameters name
    what it gets: `text`, `url` or earlier signals. It returns a number, or what its annotation says (`bool`, `int`,
    `str`), or None. Editing the file measures again; editing what it imports does not."""


def own_signal(
    documents: pl.DataFrame, file: InputFile, function: str, signal: str, parameters: list[str], kind: str
) -> pl.DataFrame:
    values, compute = [], _load(file, function)
    for name, row in zip(documents["id"], documents.select(parameters).iter_rows(), strict=True):
        try:
            values.append(compute(*row))
        except Exception as error:
            raise CurateError(f"{file.path}:{function} failed on the document {name}: {error!r}") from error
    try:
        column = pl.Series(signal, values, _TYPES[kind])
    except (TypeError, ValueError, OverflowError):
        hint = "annotate what it returns, as in `-> str`"
        raise CurateError(f"{file.path}:{function} returned something other than {kind}: {hint}") from None
    return (column.fill_nan(None) if kind == "float" else column).to_frame()


@cache
def _load(file: InputFile, function: str) -> Callable[..., Any]:
    code = file.path.read_bytes()
    if bytes_digest(code) != file.digest:
        raise CurateError(f"{file.path} changed during the run: run again")
    module = sys.modules[f"signals_{file.digest}"] = ModuleType(f"signals_{file.digest}")
    module.__file__ = str(file.path)
    try:
        exec(compile(code, file.path, "exec"), vars(module))
    except Exception as error:
        raise CurateError(f"{file.path} cannot be imported: {error!r}") from error
    found: Callable[..., Any] = getattr(module, function)
    return found


def _definition(file: InputFile, function: str, key: str) -> ast.FunctionDef:
    """Read without running it, since planning should cost nothing."""
    try:
        body = ast.parse(file.path.read_bytes(), file.path).body
    except SyntaxError as error:
        raise RecipeError(f"{file.path}:{error.lineno}: {error.msg}", key) from None
    functions = {node.name: node for node in body if isinstance(node, ast.FunctionDef)}
    if function not in functions:
        raise RecipeError(f"{file.path} defines no function '{function}'; {nearest(function, functions)}", key)
    return functions[function]


@source_stage(Stage.SIGNALS)
def measure_own_signals(flow: Flow) -> None:
    for signal, reference in flow.settings(OwnSignals).signals.items():
        key = f"sources.{flow.name}.signals.{signal}"
        path, _, function = reference.rpartition(":")
        if not path.endswith(".py"):
            raise RecipeError(f"must be file.py:function, not '{reference}'", key)
        file = flow.graph.side_files(path, key)[0].local
        assert file is not None
        definition = _definition(file, function, key)
        names = [parameter.arg for parameter in definition.args.args]
        required = names[: len(names) - len(definition.args.defaults)] or names[:1]
        if not required:
            raise RecipeError(f"{function} must take a document's text", key)
        # Whatever it is called, a lone parameter that names no column is the text.
        parameters = ["text"] if len(required) == 1 and required[0] not in flow.layout.columns else required
        known = ["text", *flow.layout.columns]
        if unknown := [name for name in parameters if name not in known]:
            raise RecipeError(f"its parameter '{unknown[0]}' names no column; {nearest(unknown[0], known)}", key)
        returns = ast.unparse(definition.returns).removesuffix(" | None") if definition.returns else "float"
        kind = returns if returns in _TYPES else "float"
        flow.measure(
            own_signal,
            {"file": file, "function": function, "signal": signal, "parameters": parameters, "kind": kind},
            name=f"{signal}_signal",
            version=1,
            schema={signal: _TYPES[kind]},
            columns=["id", *parameters],
            description=ast.get_docstring(definition) or f"Your own signal `{signal}`.",
        )
