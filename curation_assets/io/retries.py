"""Waiting out a busy or unreachable server."""

from collections.abc import Callable
from time import sleep
from typing import Any, TypeVar

from curation_assets.io.credentials import conceal
from curation_assets.resources.errors import CurateError

# Common Crawl asks for no more than one retry a second. A listing gives up sooner, since someone is waiting for it.
LISTING_PAUSES: tuple[float, ...] = (1, 2, 4, 8)
READING_PAUSES: tuple[float, ...] = (*LISTING_PAUSES, 15, *[30] * 19)

T = TypeVar("T")


class Missing(CurateError):
    """The server says that there is no such path."""


def retry(request: Callable[[], T], location: str, options: Any, reading: bool = False) -> T:
    remaining = list(READING_PAUSES if reading else LISTING_PAUSES)
    while True:
        try:
            return request()
        except (CurateError, MemoryError):
            raise
        except Exception as error:  # Each file system has errors of its own.
            is_final = isinstance(error, FileNotFoundError | PermissionError | ValueError | TypeError)
            if is_final or not remaining or "Credentials" in type(error).__name__:
                kind = Missing if isinstance(error, FileNotFoundError) else CurateError
                cause = conceal(str(error) or type(error).__name__, location, options)
                raise kind(f"Cannot read {location}: {cause}") from None
        sleep(remaining.pop(0))
