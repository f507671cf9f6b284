"""A user's Python file with the local modules that it imports: found without running it, and run from memory.

The sources travel inside the object, so a worker runs exactly the code that was hashed, wherever the files are.
"""

import ast
import importlib.util
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from importlib.abc import MetaPathFinder, SourceLoader
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from curation_assets.resources.errors import RecipeError
from curation_assets.resources.hashing import bytes_digest, digest

_FILE = "curate_user_"


class Module(NamedTuple):
    path: Path
    source: bytes

    @property
    def is_package(self) -> bool:
        return self.path.name == "__init__.py"

    def parse(self) -> ast.Module:
        try:
            return ast.parse(self.source, self.path)
        except (SyntaxError, ValueError) as error:
            raise RecipeError(f"{self.path}:{getattr(error, 'lineno', 1)}: {error.args[0]}") from None


@dataclass(frozen=True)
class UserCode:
    entry: str
    """The name of the module to import."""
    digest: str
    """Of every module's source, and of the versions of the packages that they import."""
    modules: dict[str, Module] = field(compare=False, repr=False)
    packages: dict[str, str] = field(compare=False)

    @classmethod
    def find(cls, name: str, base: Path) -> "UserCode":
        """`name` is a file that ends in `.py`, relative to `base`, or the name of a module."""
        if name.endswith(".py"):
            if not (path := base / Path(name).expanduser()).is_file():
                raise RecipeError(f"there is no file {path}")
            # The file may share its name with any package.
            entry, roots = f"{_FILE}{digest(name)[:8]}", [path.parent, base]
            modules = {entry: Module(path, path.read_bytes())}
        else:
            entry, roots = name, [base, *_root_of(name.partition(".")[0])]
            if name not in (modules := _modules_named(name, roots)):
                raise RecipeError(f"'{name}' is no installed module, and no file that ends in .py")
        packages, pending = dict[str, str](), list(modules)
        while pending:
            for imported in _imports(importer := pending.pop(), modules[importer]):
                top = imported.partition(".")[0]
                if imported in modules or top in sys.stdlib_module_names or top in ("curation_assets", ""):
                    continue
                elsewhere = _root_of(top)
                found = _modules_named(imported, [*roots, *(root for root in elsewhere if not _is_installed(root))])
                pending += found.keys() - modules.keys()
                modules = found | modules
                if not found and elsewhere:
                    packages |= {each: metadata.version(each) for each in _distributions().get(top, ())}
        sources = {name: bytes_digest(modules[name].source) for name in sorted(modules)}
        packages = dict(sorted(packages.items()))
        return cls(entry, digest(sources, packages), modules, packages)

    @property
    def name(self) -> str:
        """As users know it."""
        return self.modules[self.entry].path.name if self.entry.startswith(_FILE) else self.entry

    def strings(self) -> Iterator[tuple[Path, str]]:
        """Each string in the code, with the folder of its module."""
        for module in self.modules.values():
            for node in ast.walk(module.parse()):
                if isinstance(node, ast.Constant) and isinstance(node.value, str):
                    yield module.path.parent, node.value

    def blame(self, error: BaseException) -> str | None:
        """The error, behind the last line of the user's that it passed through; None if it passed through none."""
        for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
            if module := self.modules.get(frame.f_globals.get("__name__", "")):
                return f"{module.path}:{line}: {type(error).__name__}: {error}"
        return None


class Importer(MetaPathFinder):
    """Between `enter` and `leave`, the code's modules stand in for any others of the same names."""

    def __init__(self, code: UserCode, moved: dict[Path, Path] | None = None) -> None:
        """`moved` gives other places that modules should take themselves to be at."""
        self.code, self._moved = code, moved or {}
        self._own: dict[str, ModuleType] = {}
        self._displaced: dict[str, ModuleType] = {}

    def enter(self) -> None:
        self._displaced = self._swap(self._own)
        sys.meta_path.insert(0, self)

    def leave(self) -> None:
        sys.meta_path.remove(self)
        self._own = self._swap(self._displaced)

    def _swap(self, modules: dict[str, ModuleType]) -> dict[str, ModuleType]:
        out = {name: sys.modules.pop(name) for name in self.code.modules if name in sys.modules}
        sys.modules.update(modules)
        return out

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if (module := self.code.modules.get(fullname)) is None:
            return None
        loader = _Loader(module._replace(path=self._moved.get(module.path, module.path)))
        return importlib.util.spec_from_loader(fullname, loader)


class _Loader(SourceLoader):
    """It keeps no bytecode, which goes stale if a file is edited within a second."""

    def __init__(self, module: Module) -> None:
        self._module = module

    def get_filename(self, fullname: str) -> str:
        return str(self._module.path)

    def get_data(self, path: str) -> bytes:
        return self._module.source if path == str(self._module.path) else Path(path).read_bytes()


def _imports(name: str, module: Module) -> Iterator[str]:
    """Every name that may be a module, also where it is imported inside a function."""
    for node in ast.walk(module.parse()):
        match node:
            case ast.Import():
                yield from (alias.name for alias in node.names)
            case ast.ImportFrom():
                package = name if module.is_package else name.rpartition(".")[0]
                with suppress(ImportError):  # Running it will say what is wrong.
                    parent = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                    yield from (parent, *(f"{parent}.{alias.name}" for alias in node.names))
            case ast.Call(func=ast.Attribute(attr="import_module") | ast.Name(id="import_module" | "__import__")):
                yield from (a.value for a in node.args[:1] if isinstance(a, ast.Constant) and isinstance(a.value, str))


def _modules_named(name: str, roots: Sequence[Path]) -> dict[str, Module]:
    """A module with the packages above it, from the first root that has it."""
    words = name.split(".")
    for root in roots:
        if _file_of(root, words):
            files = {".".join(words[:n]): _file_of(root, words[:n]) for n in range(1, len(words) + 1)}
            # A folder without an `__init__.py` is a package too.
            empty = {name: Module(root.joinpath(*name.split("."), "__init__.py"), b"") for name in files}
            return empty | {name: Module(file, file.read_bytes()) for name, file in files.items() if file}
    return {}


def _file_of(root: Path, words: list[str]) -> Path | None:
    candidates = root.joinpath(*words, "__init__.py"), root.joinpath(*words[:-1], f"{words[-1]}.py")
    return next((path for path in candidates if path.is_file()), None)


def _root_of(top: str) -> list[Path]:
    """The folder from which Python would import a top-level module, if any."""
    try:
        spec = importlib.util.find_spec(top)
    except (ImportError, ValueError):
        return []
    places = (spec.submodule_search_locations or filter(None, [spec.origin])) if spec else ()
    return [Path(place).parent for place in places]


def _is_installed(root: Path) -> bool:
    return root.name in ("site-packages", "dist-packages")


@cache
def _distributions() -> Any:
    return metadata.packages_distributions()
