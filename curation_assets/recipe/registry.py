"""How stages make themselves known: importing their modules registers their keys, assets and extractors."""

import importlib
import pkgutil
from functools import cache
from typing import Generic, TypeVar

from curation_assets.resources.errors import RecipeError, nearest

T = TypeVar("T")


@cache
def load_stages() -> None:
    for name in ("curation_assets.recipe", "curation_assets.stages"):
        for module in pkgutil.walk_packages(importlib.import_module(name).__path__, f"{name}."):
            importlib.import_module(module.name)


class Registry(Generic[T]):
    """Things of one kind, by the name that a recipe gives them."""

    def __init__(self, kind: str) -> None:
        self._kind = kind
        self._entries: dict[str, T] = {}

    def add(self, name: str, entry: T) -> T:
        if name in self._entries:
            raise RecipeError(f"two {self._kind}s are called '{name}'")
        self._entries[name] = entry
        return entry

    def names(self) -> list[str]:
        load_stages()
        return list(self._entries)

    def __getitem__(self, name: str) -> T:
        if name not in self._entries and name not in self.names():
            raise RecipeError(f"no {self._kind} is called '{name}'; {nearest(name, self._entries)}")
        return self._entries[name]
