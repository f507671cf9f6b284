"""A user's function as an asset's argument: what it takes, what it depends on, and calling it on documents."""

import ast
import importlib
import inspect
import os
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, cast

import polars as pl
from pydantic_core import from_json

from curation_assets.engine.flow import Flow
from curation_assets.recipe.user_code import Importer, UserCode
from curation_assets.resources.errors import CurateError, RecipeError, nearest
from curation_assets.resources.files import InputFile
from curation_assets.resources.hashing import bytes_digest
from curation_assets.stages.custom.settings import Code

Definition = ast.FunctionDef | ast.ClassDef

_ONE_AT_A_TIME = threading.RLock()


@dataclass(frozen=True)
class UserFunction:
    reference: str
    code: UserCode
    files: tuple[InputFile, ...]
    file_names: tuple[str, ...]
    """Code may tell its files apart by name, which is not in their digests."""
    parameters: tuple[str, ...]
    """The columns that it is given."""
    text_alias: str | None
    """The name of a lone parameter that names no column, and so gets the text."""
    batch: int = field(compare=False)
    is_batched: bool
    base: Path = field(compare=False)

    @property
    def name(self) -> str:
        return self.reference.rpartition(":")[2]

    @property
    def columns(self) -> list[str]:
        """All that `results` needs of the documents."""
        return ["id", *self.parameters, *(["fields"] if self.text_alias else [])]

    @property
    def shown(self) -> dict[str, Any]:
        """For plans, which then tell what was edited."""
        modules = {module.path.name: bytes_digest(module.source)[:8] for module in self.code.modules.values()}
        files = {file.origin.name: file.digest[:8] for file in self.files}
        return {"function": self.reference, "code": modules, "packages": self.code.packages, "files": files}

    def results(self, documents: pl.DataFrame) -> Iterator[tuple[pl.Series, Any]]:
        """The ids of each batch with what the function returned. Without `batch`, all ids and a list of results."""
        if self.text_alias and _has_field(documents["fields"], self.text_alias):
            raise CurateError(
                f"{self.reference}: its parameter '{self.text_alias}' would get the text, and not the field of that "
                "name: call it `text`, or take `fields`, which has them all as JSON"
            )
        with _running(self) as call:
            if not self.is_batched:
                yield documents["id"], self._each(call, documents)
            for batch in documents.iter_slices(self.batch) if self.is_batched else ():
                try:
                    yield batch["id"], _whole(call(*(batch[name].to_list() for name in self.parameters)))
                except Exception as error:
                    for one in batch.iter_slices(1):  # This finds the document, if it is one document's fault.
                        self._each(lambda *values: _whole(call(*([value] for value in values))), one)
                    raise self._failure(error, f"the batch that starts with {batch['id'][0]}") from error

    def _each(self, call: Callable[..., Any], documents: pl.DataFrame) -> list[Any]:
        values: list[Any] = []
        try:
            for row in zip(*(documents[name].to_list() for name in self.parameters), strict=True):
                values.append(call(*row))
        except Exception as error:
            raise self._failure(error, f"the document {documents['id'][len(values)]}") from error
        return values

    def _failure(self, error: Exception, what: str) -> CurateError:
        return CurateError(f"{self.reference} failed on {what}: {self.code.blame(error) or repr(error)}")


def _whole(result: Any) -> Any:
    """A generator runs only as it is read, which has to be while the code's folder and modules are in place."""
    return list(result) if isinstance(result, Iterator) else result


def _has_field(fields: pl.Series, name: str) -> bool:
    likely = fields.filter(fields.str.contains(f'"{name}"', literal=True))
    return any(name in from_json(text) for text in likely)


def user_function(flow: Flow, reference: str, settings: Code, key: str) -> tuple[UserFunction, Definition]:
    """The code is read and not run, since planning should cost nothing. `key` is blamed for what is wrong."""
    graph, (path, _, name) = flow.graph, reference.rpartition(":")
    try:
        code = UserCode.find(path, graph.base)
    except RecipeError as error:
        raise RecipeError(str(error), key) from None
    entry = code.modules[code.entry]
    definitions = {node.name: node for node in entry.parse().body if isinstance(node, Definition)}
    if name not in definitions:
        raise RecipeError(f"{entry.path} defines no function '{name}'; {nearest(name, definitions)}", key)
    sides = [side.local for path in settings.files for side in graph.side_files(path, f"{key}.files")]
    if None in sides:
        raise RecipeError("code can read only local files: download it, or name the model in the code", f"{key}.files")
    named = (graph.fingerprints.identify(path) for path in _named_files(code, graph.base, graph.store.local_home))
    files = {file.origin: file for file in [*filter(None, sides), *named]}
    graph.inputs[key] = code.digest
    parameters, alias = _parameters(flow, definitions[name], key)
    names = tuple(str(path.relative_to(graph.base)) if path.is_relative_to(graph.base) else path.name for path in files)
    size = settings.batch_size
    function = UserFunction(
        reference, code, tuple(files.values()), names, parameters, alias, size, size > 0, graph.base
    )
    return function, definitions[name]


def call_of(definition: Definition) -> ast.FunctionDef | None:
    """The function that is called for documents."""
    if isinstance(definition, ast.FunctionDef):
        return definition
    return next((n for n in definition.body if isinstance(n, ast.FunctionDef) and n.name == "__call__"), None)


def _parameters(flow: Flow, definition: Definition, key: str) -> tuple[tuple[str, ...], str | None]:
    """The columns to pass, and the function's `text_alias`."""
    if (call := call_of(definition)) is None:
        raise RecipeError(f"the class {definition.name} needs a method __call__", key)
    names = [parameter.arg for parameter in [*call.args.posonlyargs, *call.args.args]][call is not definition :]
    required = names[: len(names) - len(call.args.defaults)] or names[:1]
    if not required:
        raise RecipeError(f"{definition.name} must take a document's text", key)
    known = ["text", "domain", *flow.layout.columns]
    if optional := [name for name in names[len(required) :] if name in known]:
        problem = f"its parameter '{optional[0]}' names a column, and has a default"
        raise RecipeError(f"{problem}: remove the default to get the column, or rename the parameter", key)
    # For a batch, `texts` and `urls` read better. Whatever it is called, a lone parameter is otherwise the text.
    first, required = required[0], [name if name in known else name.removesuffix("s") for name in required]
    if len(required) == 1 and (required[0] not in known or required[0] == "source"):  # That means source code.
        return ("text",), first
    if unknown := [name for name in required if name not in known]:
        raise RecipeError(f"its parameter '{unknown[0]}' names no column; {nearest(unknown[0], known)}", key)
    return tuple(required), None


def _named_files(code: UserCode, base: Path, store: Path) -> Iterator[Path]:
    """The files that strings in the code name, beside their module or beside the recipe."""
    for folder, text in dict.fromkeys(code.strings()):
        for path in dict.fromkeys([folder / text, base / text]) if "." in text[1:-1] and len(text) < 250 else ():
            with suppress(OSError, ValueError):
                if path.is_file() and path.suffix != ".log" and not path.is_relative_to(store):
                    yield Path(os.path.normpath(path))


@dataclass
class _Instance:
    """A function as one process has loaded it."""

    importer: Importer
    base: Path
    allowed: set[str]
    call: Callable[..., Any] | None = None
    undeclared: list[str] = field(default_factory=list)
    mirror: tempfile.TemporaryDirectory[str] | None = None
    added: list[str] = field(default_factory=list)
    """The folders that its code has put on `sys.path`."""


_WATCHED: list[_Instance] = []


@lru_cache(maxsize=16)
def _instance(function: UserFunction, base: Path) -> _Instance:
    modules, paths = [module.path for module in function.code.modules.values()], [file.path for file in function.files]
    allowed = {os.path.realpath(path) for path in paths}
    if base.is_dir() and paths == [file.origin for file in function.files]:
        return _Instance(Importer(function.code), base, allowed)
    # This machine lacks the project's folder, so the files are laid out as they lie there.
    mirror = tempfile.TemporaryDirectory()
    moved = {path: Path(mirror.name, *path.parts[1:]) for path in [base, *modules, *(f.origin for f in function.files)]}
    for path in (moved[base], *(path.parent for path in moved.values())):
        path.mkdir(parents=True, exist_ok=True)
    for file, path in zip(function.files, paths, strict=True):
        moved[file.origin].symlink_to(path)
    return _Instance(Importer(function.code, moved), moved[base], allowed, mirror=mirror)


@contextmanager
def _running(function: UserFunction) -> Iterator[Callable[..., Any]]:
    """In the recipe's folder, and with the function's own modules, of the version that was hashed."""
    for file in function.files:
        file.path  # noqa: B018  It raises if the file has changed.
    with _ONE_AT_A_TIME:
        instance = _instance(function, function.base)
        _watch_opened_files()
        instance.importer.enter()
        _WATCHED.append(instance)
        try:
            with chdir(instance.base), _own_search_path(instance):
                instance.call = instance.call or _loaded(function)
                yield instance.call
        except BaseException:
            _instance.cache_clear()  # It may have loaded a file that was being written.
            raise
        finally:
            _WATCHED.pop()
            instance.importer.leave()
    if instance.undeclared:
        _instance.cache_clear()
        name = os.path.relpath(instance.undeclared[0], instance.base.resolve())
        raise CurateError(f"{function.reference} reads {name}: list it in `files`, so that a change to it is noticed")


@contextmanager
def _own_search_path(instance: _Instance) -> Iterator[None]:
    """A module from a folder that the code adds to `sys.path` was not found by reading it, so it counts as a file."""
    code = instance.importer.code
    if not any(b"sys.path" in module.source for module in code.modules.values()):
        yield
        return
    before, loaded = list(sys.path), {*sys.modules, *code.modules}
    sys.path[:0] = instance.added
    try:
        yield
    finally:
        instance.added = [entry for entry in dict.fromkeys(sys.path) if entry not in before]
        sys.path[:] = before
        for entry in instance.added:
            sys.path_importer_cache.pop(entry, None)
        folders = [os.path.realpath(entry) for entry in instance.added]
        for name in sorted(name for name in list(sys.modules) if name.partition(".")[0] not in loaded):
            if file := getattr(sys.modules[name], "__file__", None):
                path = Path(file)
                inside = any(path.parent.resolve().is_relative_to(folder) for folder in folders)
                if inside and "site-packages" not in path.parts:
                    del sys.modules[name]
                    instance.undeclared += {os.path.realpath(path)} - instance.allowed


def _loaded(function: UserFunction) -> Callable[..., Any]:
    try:
        found = getattr(importlib.import_module(function.code.entry), function.name)
        call: Callable[..., Any] = cast(Any, found)() if inspect.isclass(found) else found
    except Exception as error:
        raise CurateError(f"{function.reference} cannot be loaded: {function.code.blame(error) or error}") from error
    return call


@cache
def _watch_opened_files() -> None:
    """A file of the project that the code reads, and that is in no address, would leave its results stale."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or not _WATCHED or isinstance(arguments[0], int):
            return
        instance, path = _WATCHED[-1], Path(os.path.realpath(os.fsdecode(arguments[0])))
        if not _called_from(instance.importer.code):
            return
        if arguments[2] & (os.O_WRONLY | os.O_RDWR):
            instance.allowed.add(str(path))
        elif str(path) not in instance.allowed and path.is_relative_to(base := instance.base.resolve()):
            hidden = any(p.startswith(".") or p == "site-packages" for p in path.relative_to(base).parts)
            if path.is_file() and not hidden and path.suffix not in (".py", ".pyc", ".nbi", ".nbc"):
                instance.undeclared.append(str(path))

    sys.addaudithook(hook)


def _called_from(code: UserCode) -> bool:
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__") not in code.modules:
        frame = frame.f_back
    return frame is not None
