"""Credentials stay in the environment. Recipes, listings and messages only ever hold `${NAME}`."""

import os
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from curation_assets.resources.errors import CurateError

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_SECRET_NAME = re.compile(
    r"secret|token|pass(w|phrase|$)|pwd|credential|sig(nature)?$|key(_?id)?$|auth|cookie|connection_str", re.I
)
_LOGIN = re.compile(r"://[^/@:]*:(?!\d+/)([^@]*)@|^https?://([^/:@]*)@", re.I)
_PARAMETER = re.compile(r"[?&]([\w-]+)=([^&]*)")


def expand(value: Any) -> Any:
    """The value, with each `${NAME}` in it replaced from the environment."""
    if isinstance(value, Mapping):
        return {name: expand(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(expand, value))
    if not isinstance(value, str):
        return value
    # In a login, a password's own @ or / would send it to another host.
    login = re.match(r"https?://[^/]*@", value, re.I)
    end = login.end() if login else 0
    return _VARIABLE.sub(lambda at: quote(_variable(at[1]), "") if at.start() < end else _variable(at[1]), value)


def conceal(message: str, *values: Any) -> str:
    """A library's message, without what `expand` took from the environment for these values."""
    for name in _VARIABLE.findall(repr(values)):
        if secret := os.environ.get(name):
            message = message.replace(secret, f"${{{name}}}").replace(quote(secret, ""), f"${{{name}}}")
    return re.sub(r"(https?://[^\s?]+)\?\S+", r"\1", message)


def holds_secret(value: Any, name: str = "") -> bool:
    """Whether a URL, or a block of storage options, has a credential written out."""
    if isinstance(value, Mapping):
        return any(holds_secret(item, key) for key, item in value.items())
    if isinstance(value, list):
        return any(holds_secret(item, name) for item in value)
    if isinstance(value, bool) or value in (None, ""):
        return False
    value = str(value)
    if _SECRET_NAME.search(name):
        return not _VARIABLE.search(value) and value not in ("anon", "google_default", "cloud")
    if (login := _LOGIN.search(value)) and holds_secret(login[1] or login[2], "password"):
        return True
    return "://" in value and any(holds_secret(item, key) for key, item in _PARAMETER.findall(value))


def _variable(name: str) -> str:
    if name not in os.environ:
        raise CurateError(f"The recipe refers to the environment variable {name}, which is not set.")
    return os.environ[name]
