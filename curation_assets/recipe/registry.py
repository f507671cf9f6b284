"""How stages make themselves known: importing their modules registers their keys, assets and extractors."""

import importlib
import pkgutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, Generic, NamedTuple, TypeVar

from curation_assets.resources.errors import RecipeError, nearest

T = TypeVar("T")


@cache
def load_stages() -> None:
    for name in ("curation_assets.recipe", "curation_assets.stages"):
        for module in pkgutil.walk_packages(importlib.import_module(name).__path__, f"{name}."):
            importlib.import_module(module.name)


class Registration(NamedTuple):
    add: Callable[[], object]
    remove: Callable[[], object]
    used_by: Sequence[str] = ()
    """The folders of our stages whose results it can change."""


_RECORDS: list[list[Registration]] = []


@contextmanager
def recording(registrations: list[Registration]) -> Iterator[None]:
    """Note what is registered in the block, which is a plug-in's import, so that it can be taken back."""
    _RECORDS.append(registrations)
    try:
        yield
    finally:
        _RECORDS.pop()


def register(registration: Registration) -> None:
    registration.add()
    if _RECORDS:
        _RECORDS[-1].append(registration)


def register_in(entries: list[Any], entry: object) -> None:
    register(Registration(partial(entries.append, entry), partial(entries.remove, entry)))


def is_plugin_loading() -> bool:
    return bool(_RECORDS)


class Registry(Generic[T]):
    """Things of one kind, by the name that a recipe gives them."""

    def __init__(self, kind: str, used_by: Sequence[str] = ("read", "quality", "decontaminate", "shards")) -> None:
        """A plug-in that adds one is in the address of every asset of the stages, by folder, in `used_by`."""
        self._kind, self._used_by = kind, used_by
        self._entries: dict[str, T] = {}

    def add(self, name: str, entry: T) -> T:
        if name in self._entries:
            raise RecipeError(f"two {self._kind}s are called '{name}'")
        register(
            Registration(partial(self._entries.update, {name: entry}), partial(self._entries.pop, name), self._used_by)
        )
        return entry

    def names(self) -> list[str]:
        load_stages()
        return list(self._entries)

    def __getitem__(self, name: str) -> T:
        if name not in self._entries and name not in self.names():
            raise RecipeError(f"no {self._kind} is called '{name}'; {nearest(name, self._entries)}")
        return self._entries[name]
