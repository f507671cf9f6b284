"""The recipe reference, from the settings: `python -m curation_assets.recipe.reference > docs/recipe.md`."""

import ast
import inspect
import textwrap
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import orjson
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from curation_assets.recipe.schema import recipe_model
from curation_assets.recipe.yaml import MAX_BYTES, MAX_VALUES

_INTRODUCTION = f"""# Recipe reference

Generated from the settings by `python -m curation_assets.recipe.reference`.

A recipe is YAML 1.2 in UTF-8, of at most {MAX_BYTES:,} bytes and, with its aliases expanded, {MAX_VALUES:,} values.
Relative paths start at the recipe. A source's keys are laid over those of its [preset](presets.md); the defaults below
apply where neither sets one. A stage's block also takes `false` (off) and `true` (the preset's block, or else the
defaults). `--set sources.web.rules.min_words=80` overrides one key for one command.
"""
_SCALARS = {bool: "true or false", int: "integer", float: "number", str: "text"}


def reference() -> str:
    return "\n".join([_INTRODUCTION, *_section(recipe_model(), "", {})])


def _section(model: type[BaseModel], path: str, seen: dict[type[BaseModel], str]) -> Iterator[str]:
    seen[model] = path
    yield f"## `{path}`\n" if path else "## Top level\n"
    if path and model.__doc__:
        yield f"{inspect.cleandoc(model.__doc__)}\n"
    yield "| Key | Takes | Default | Meaning |\n|---|---|---|---|"
    described, below = descriptions(model), []
    for name, field in model.model_fields.items():
        key = field.alias or name
        default = to_jsonable_python(field.get_default(call_default_factory=True), fallback=str)
        shown = "required" if field.is_required() else "" if isinstance(default, dict) else _default(default)
        cells = f"`{key}`", _takes(field.annotation), shown, " ".join(described[name].split())
        yield "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"
        below += blocks_in(field.annotation, f"{path}.{key}".lstrip("."))
    yield ""
    for block, where in below:
        if block not in seen:
            kind = block.model_fields.get("kind")
            yield from _section(block, f"{where} (kind: {get_args(kind.annotation)[0]})" if kind else where, seen)
        elif not where.startswith(seen[block].partition(" ")[0]):
            yield f"`{where}` takes the keys of `{seen[block]}`.\n"


@cache
def descriptions(model: type[BaseModel]) -> dict[str, str]:
    """The docstring under each field. Pydantic could read them too, but would do so at every start."""
    found = {name: field.description or "" for name, field in model.model_fields.items()}
    found["kind"] = "Which kind this is, and so which other keys apply."
    for base in reversed(model.__mro__):
        if getattr(inspect.getmodule(base), base.__name__, None) is base and base.__module__.startswith("curation_"):
            definition: Any = ast.parse(textwrap.dedent(inspect.getsource(base))).body[0]
            for pair in pairwise(definition.body):
                match pair:
                    case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                        found[name] = text
    return found


def meaning_of(key: str) -> str:
    """The description of a dotted key, or of the innermost block around it that has one."""
    models: list[type[BaseModel]] = [recipe_model()]
    found = ""
    for name in key.split("."):
        for model in [model for model in models if name in model.model_fields][:1]:
            found = " ".join(descriptions(model).get(name, "").split()) or found
            models = [block for block, _ in blocks_in(model.model_fields[name].annotation, "")]
    return found


def _default(value: Any) -> str:
    return "" if value in (None, []) else f"`{orjson.dumps(value).decode().replace(',', ', ').replace(chr(34), '')}`"


def _is_block(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, BaseModel)


def blocks_in(annotation: Any, path: str) -> list[tuple[type[BaseModel], str]]:
    if kinds := getattr(annotation, "kinds", None):
        return [(kinds[name], path) for name in kinds.names()]
    if _is_block(annotation):
        return [(annotation, path)]
    origin = get_origin(annotation)
    step = ".NAME" if origin is dict else "[]" if origin in (list, tuple) else ""
    return [block for member in get_args(annotation) for block in blocks_in(member, path + step)]


def _takes(annotation: Any) -> str:
    origin, members = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _takes(members[0])
    if origin is Literal:
        return ", ".join(map(_default, members))
    if origin in (Union, UnionType):
        return " or ".join(dict.fromkeys(_takes(member) for member in members if member is not NoneType))
    if origin in (list, tuple, frozenset, set):
        return f"list ({_takes(members[0])})"
    if origin is dict:
        return f"mapping ({_takes(members[1])})"
    return "block" if _is_block(annotation) else _SCALARS.get(annotation, "value")


if __name__ == "__main__":
    print(reference(), end="")
