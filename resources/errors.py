"""Failures that users see as one message, without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from curation_assets.resources.locations import Location


class CurateError(Exception):
    """The work failed for a cause that the message names."""

    exit_code = 1


class RecipeError(CurateError):
    """The recipe or the call is wrong. `key` is the dotted recipe key at fault, from which its line is found."""

    exit_code = 2

    def __init__(self, message: str, key: str | None = None) -> None:
        super().__init__(message)
        self.key = key


class DamagedError(CurateError):
    """A stored file is missing or does not match its checksum."""

    def __init__(self, path: "Location") -> None:
        super().__init__(path)
        self.path = path

    def __str__(self) -> str:
        return f"{self.path} is missing or damaged: `curate verify`, then `curate run`, rebuilds it"


class BucketError(CurateError):
    """The store's bucket refused a request, or could not be reached."""

    def __str__(self) -> str:
        return f"{self.args[0]}. Check the bucket's address, credentials and rights; finished work is kept."


def nearest(name: object, choices: Iterable[str]) -> str:
    """The end of a message about an unknown name."""
    choices = list(choices)
    if match := get_close_matches(str(name), choices, n=1, cutoff=0.5):
        return f"did you mean '{match[0]}'?"
    listed = ", ".join(choices[:40]) + ", …" * (len(choices) > 40)
    return f"choose from {listed}" if choices else "there is none to choose from"
