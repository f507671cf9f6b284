"""From a recipe file, its presets and `--set` to a typed recipe, or to an error with a file and line."""

import copy
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from curation_assets.recipe.plugins import activate
from curation_assets.recipe.registry import load_stages
from curation_assets.recipe.schema import Recipe, Source, recipe_model
from curation_assets.recipe.settings import SOURCE_KEYS
from curation_assets.recipe.user_code import UserCode
from curation_assets.recipe.yaml import MAX_BYTES, line_of, parse
from curation_assets.resources.errors import RecipeError, nearest
from curation_assets.resources.hashing import digest
from curation_assets.resources.locations import Location, locate

PRESETS = Path(__file__).parent / "presets"
IN_PYTHON = "<dict>"
OPERATIONAL = ("store", "workers", "automation", "checks", "experiments")
"""The keys that change no corpus."""
# One word, a list, a mapping or a quoted string. Anything else is text as typed, or YAML would cut SQL at `#` or `:`.
_YAML_VALUE = re.compile(r"""[\w.+~-]+|[\[{].*|"[^"]*"|'[^']*'""", re.DOTALL)


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.yaml"))


@dataclass(frozen=True)
class RecipeFile:
    """A recipe as it was read. A run keeps this, so later edits to the file do not reach it."""

    path: Path
    text: str
    overrides: tuple[str, ...] = ()

    @classmethod
    def read(cls, path: Path, overrides: Sequence[str] = ()) -> "RecipeFile":
        if not path.is_file():
            raise RecipeError(f"there is no recipe at {path}: `curate init` writes one, and --recipe names another")
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise RecipeError(f"{path}: a recipe may have at most {MAX_BYTES:,} bytes")
        try:
            return cls(path.absolute(), data.decode("utf-8-sig"), tuple(overrides))
        except UnicodeDecodeError as error:
            raise RecipeError(f"{path}: save the recipe as UTF-8 ({error})") from None

    @classmethod
    def of(cls, keys: Mapping[str, Any], folder: Path, overrides: Sequence[str] = ()) -> "RecipeFile":
        """A recipe that a program holds. Its paths start at `folder`, and it has a `current` apart from any file's."""
        try:
            text = json.dumps(dict(keys), indent=1, default=os.fspath, ensure_ascii=False)
        except TypeError as error:
            raise RecipeError(f"a recipe holds plain values, and functions as file.py:function ({error})") from None
        return cls(folder.absolute() / IN_PYTHON, text, tuple(overrides))

    @cached_property
    def written(self) -> dict[str, Any]:
        """The keys of the file and its overrides."""
        written = parse(self.text, str(self.path))
        if not isinstance(written, dict):
            raise RecipeError(f"{self.path}:1: a recipe is a mapping with the key `sources`")
        for override in self.overrides:
            _override(written, override)
        return written

    @cached_property
    def store(self) -> Location:
        """Known without checking the rest, so that stored versions open quickly, and under a half-edited recipe."""
        store = self.written.get("store", Recipe.model_fields["store"].default)
        with self.located():
            try:
                return locate(store if isinstance(store, str) else self.recipe.store, self.path.parent)
            except RecipeError as error:
                raise RecipeError(str(error), "store") from None

    @cached_property
    def name(self) -> str:
        """Tells the recipes of one store apart, wherever the project is moved to."""
        if not isinstance(self.store, Path):
            return f"{self.path.parent.name}/{self.path.name}"
        folder, store = self.path.parent.resolve(), self.store.resolve()
        return os.path.relpath(folder / self.path.name, store.parent)

    @property
    def trial_overrides(self) -> list[str]:
        """Those that can change the corpus."""
        return [text for text in self.overrides if re.split(r"[.=]", text)[0].strip() not in OPERATIONAL]

    @property
    def is_trial(self) -> bool:
        """Whether `--set` makes it another corpus than the file's. A trial never becomes `current`."""
        return bool(self.trial_overrides)

    @property
    def settings_digest(self) -> str:
        """Of the keys that can change the corpus, as they are written."""
        keys = {key: value for key, value in self.written.items() if key not in OPERATIONAL}
        return digest(json.dumps(keys, default=str))

    @cached_property
    def plugins(self) -> list[UserCode]:
        names = self.written.get("plugins", [])
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise RecipeError("must be a list of files or modules", "plugins")
        try:
            return [UserCode.find(name, self.path.parent) for name in dict.fromkeys(names)]
        except RecipeError as error:
            raise RecipeError(str(error), "plugins") from None

    @cached_property
    def recipe(self) -> Recipe:
        written = copy.deepcopy(self.written)
        with self.located():
            activate(self.plugins)
            written = _with_presets(written)
            try:
                return recipe_model().model_validate(written)
            except ValidationError as failure:
                errors = (_explain(error, written) for error in failure.errors())
                # A union complains once for each alternative: the one that got furthest is the one meant.
                raise max(errors, key=lambda error: (error.key or "").count(".")) from None

    def variants(self, edits: Sequence[str]) -> list["RecipeFile"]:
        """This recipe with each combination of the values in `KEY=A,B,C` edits."""
        choices = [[f"{edit.partition('=')[0]}={value}" for value in _values(edit)] for edit in edits]
        return [replace(self, overrides=(*self.overrides, *chosen)) for chosen in product(*choices)]

    @contextmanager
    def located(self) -> Iterator[None]:
        """Put the file, line and key in front of errors about a key."""
        try:
            yield
        except RecipeError as error:
            if error.key is None:
                raise
            overridden = any(f"{text.partition('=')[0]}.".startswith(f"{error.key}.") for text in self.overrides)
            place = "--set: " if overridden else f"{self.path}:{line_of(self.text, error.key)}: "
            place = "" if self.path.name == IN_PYTHON and not overridden else place
            raise RecipeError(f"{place}{error.key}: {error}") from None


def _values(edit: str) -> list[str]:
    """Commas part values, but not within brackets or quotes, as in `keep=[en,de],[en]` or in SQL."""
    values, depth = [""], 0
    for piece in re.findall(r""""[^"]*"|'[^']*'|.""", edit.partition("=")[2], re.DOTALL):
        depth += (piece in ("(", "[", "{")) - (piece in (")", "]", "}"))
        if piece == "," and not depth:
            values.append("")
        else:
            values[-1] += piece
    if not all(value.strip() for value in values):
        raise RecipeError(f"give KEY=VALUE or KEY=A,B,C, such as sources.web.rules.min_words=40,80, not '{edit}'")
    return values


def _override(written: dict[str, Any], override: str) -> None:
    key, _, value = override.partition("=")
    if not (key.strip() and value.strip()):
        raise RecipeError(f"--set takes KEY=VALUE, such as sources.web.rules.min_words=80, not '{override}'")
    *parents, last = key.strip().split(".")
    sources = written["sources"] if isinstance(written.get("sources"), dict) else {}
    if sources and "plugins" not in written and (first := [*parents, last][0]) not in recipe_model().model_fields:
        meant = f"sources.{key}" if first in sources else f"sources.{next(iter(sources))}.{key}"
        if first in sources or first in Source.model_fields or any(first in keys.model_fields for keys in SOURCE_KEYS):
            raise RecipeError(f"--set: {key}: keys start at the top of the recipe; did you mean '{meant}'?")
    if parents[:1] == ["sources"] and len(parents) > 1 and parents[1] not in sources and last != "path":
        raise RecipeError(f"--set: {key}: no source is called '{parents[1]}'; {nearest(parents[1], sources)}")
    block = written
    for depth, name in enumerate(parents, 1):
        if not isinstance(block.get(name), dict | bool | None):
            short = ".".join(parents[:depth])
            raise RecipeError(
                f"--set: {key}: `{short}` is in short form, which this would replace: write it as a block"
            )
        # A copy, since a YAML alias may share this block with another source.
        block[name] = dict(block[name]) if isinstance(block.get(name), dict) else {}
        block = block[name]
    block[last] = parse(value, "--set") if _YAML_VALUE.fullmatch(value.strip()) else value.strip()


@cache
def preset(name: str) -> dict[str, Any]:
    """A preset's source keys. It may itself name a `preset` to start from."""
    path = PRESETS / f"{name}.yaml"
    keys: dict[str, Any] = parse(path.read_text("utf-8"), str(path)) or {}
    return _merged(preset(keys.pop("preset")), keys) if "preset" in keys else keys


def _with_presets(written: dict[str, Any]) -> dict[str, Any]:
    load_stages()
    sources = written.get("sources")
    for name, source in sources.items() if isinstance(sources, dict) else ():
        if not isinstance(source, dict):
            continue
        chosen = source.get("preset", Source.model_fields["preset"].default)
        if chosen not in preset_names():
            raise RecipeError(f"unknown preset '{chosen}'; {nearest(chosen, preset_names())}", f"sources.{name}.preset")
        keys = copy.deepcopy(preset(chosen))
        if classifiers := keys.pop("classifiers", None):
            own = written.get("classifiers") or {}
            written["classifiers"] = classifiers | own if isinstance(own, dict) else own
        for block in SOURCE_KEYS:
            block.over_preset(keys, source, f"sources.{name}")
        written["sources"][name] = _merged(keys, source)
    return written


def _merged(base: Any, own: Any) -> Any:
    if isinstance(base, dict) and isinstance(own, dict):
        return base | {key: _merged(base.get(key), value) for key, value in own.items()}
    return base if own is True and isinstance(base, dict) else own


def _explain(error: ErrorDetails, written: Any) -> RecipeError:
    path, context = [], error.get("ctx", {})
    for step in error["loc"]:  # Pydantic puts the names of a union's members among the keys.
        if (isinstance(written, dict) and step in written) or (isinstance(written, list) and isinstance(step, int)):
            path.append(step)
            written = written[step]  # type: ignore[index]
    message = error["msg"].removeprefix("Value error, ").replace("Input should be", "must be")
    match error["type"]:
        case "unknown_key":
            if path[:1] == ["sources"] and len(path) == 2 and context["key"] in recipe_model().model_fields:
                message = "this key belongs at the top of the recipe, and not under a source"
            path.append(context["key"])
        case "missing":
            path.append(error["loc"][-1])
            message = "this key is required"
        case "literal_error" | "enum" | "union_tag_invalid":
            choices = re.findall("'(.*?)'", context.get("expected") or context["expected_tags"])
            given = context.get("tag", error["input"])
            message = f"{message}, not {given!r}" + (f"; {nearest(given, choices)}" if choices else "")
        case "string_pattern_mismatch" if error["loc"][-1] == "[key]":
            message = "a name starts with a letter and has only letters, digits, '_' and '-'"
        case "model_type" if str(error["input"]).lower() in ("yes", "no", "on", "off"):
            message = f"write true or false, not {error['input']!r}"
        case "int_parsing" | "float_parsing":
            message = f"{message.partition(',')[0]}, not {error['input']!r:.60}"
        case "model_type" | "dict_type":
            message = f"must be a mapping of keys, not {error['input']!r:.60}"
        case kind if kind != "value_error":
            message = f"{message}, not {error['input']!r:.60}"
    return RecipeError(message, ".".join(map(str, path)) or "recipe")
