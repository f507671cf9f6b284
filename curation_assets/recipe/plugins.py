"""Loading a recipe's plug-ins. What they register holds only while a recipe that names them is in use."""

import importlib
import pickle
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from curation_assets.recipe.registry import Registration, load_stages, recording
from curation_assets.recipe.user_code import Importer, UserCode
from curation_assets.resources.errors import CurateError, RecipeError


@dataclass(frozen=True)
class _Loaded:
    importer: Importer
    registrations: list[Registration]


_LOADED: dict[UserCode, _Loaded] = {}
_ACTIVE: list[UserCode] = []
_GUARD = threading.RLock()


def activate(plugins: Sequence[UserCode]) -> None:
    """Make these the plug-ins of this process, in place of any others. Each version of one is imported once."""
    with _GUARD:
        if list(plugins) == _ACTIVE:
            return
        load_stages()
        while _ACTIVE:
            _leave(_LOADED[_ACTIVE.pop()])
        for code in plugins:
            if code in _LOADED:
                _LOADED[code].importer.enter()
                for registration in _LOADED[code].registrations:
                    registration.add()
            else:
                _LOADED[code] = _load(code)
            _ACTIVE.append(code)


def _load(code: UserCode) -> _Loaded:
    loaded = _Loaded(Importer(code), [])
    loaded.importer.enter()
    try:
        with recording(loaded.registrations):
            importlib.import_module(code.entry)
    except Exception as error:
        _leave(loaded)
        raise RecipeError(code.blame(error) or str(error), "plugins") from error
    return loaded


def _leave(loaded: _Loaded) -> None:
    for registration in reversed(loaded.registrations):
        registration.remove()
    loaded.importer.leave()


def versions_behind(modules: Sequence[str]) -> dict[str, str]:
    """The digest of each plug-in that an asset depends on, given the modules of the functions that build it."""
    stages = {name.removeprefix("curation_assets.stages.").partition(".")[0] for name in modules}
    return {
        f"plug-in {code.name}": code.digest[:16]
        for code in _ACTIVE
        if not code.modules.keys().isdisjoint(modules)
        or any(stages.intersection(registration.used_by) for registration in _LOADED[code].registrations)
    }


def call_with(plugins: Sequence[UserCode], pickled: bytes) -> Any:
    """On a worker: load the plug-ins, and only then unpickle a task, which may name their functions."""
    activate(plugins)
    function, task = pickle.loads(pickled)
    try:
        return function(task)
    except Exception as error:
        if (named := blamed(error)) is not error:
            raise named from error
        raise


def blamed(error: Exception) -> Exception:
    """An error that a plug-in's code raised, as one that names its file and line. Any other stays as it is."""
    message = next(filter(None, (code.blame(error) for code in _ACTIVE)), None)
    return CurateError(message) if message and not isinstance(error, CurateError) else error
