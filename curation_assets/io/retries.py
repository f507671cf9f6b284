"""Waiting out a busy or unreachable server."""

import logging
from collections.abc import Callable
from time import sleep
from typing import Any, TypeVar

from curation_assets.io.credentials import conceal
from curation_assets.resources.errors import CurateError

# Common Crawl asks for no more than one retry a second. A listing gives up sooner, since someone is waiting for it.
LISTING_PAUSES: tuple[float, ...] = (1, 2, 4, 8)
READING_PAUSES: tuple[float, ...] = (*LISTING_PAUSES, 15, *[30] * 19)
MAX_NAMED_WAIT = 1200.0
"""The seconds that one request waits in all, where the server says how long. The hub's window is 300."""

T = TypeVar("T")


class Missing(CurateError):
    """The server says that there is no such path."""


class Busy(ConnectionError):
    """The server asks us to come back, after `seconds` if it named a wait."""

    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(f"{message}, and it asks for a wait of {seconds:.0f} seconds" if seconds else message)
        self.seconds = seconds


def retry(request: Callable[[], T], location: str, options: Any, reading: bool = False) -> T:
    remaining = list(READING_PAUSES if reading else LISTING_PAUSES)
    patience = MAX_NAMED_WAIT
    while True:
        try:
            return request()
        except (CurateError, MemoryError):
            raise
        except Exception as error:  # Each file system has errors of its own.
            is_final = isinstance(error, FileNotFoundError | PermissionError | ValueError | TypeError)
            named = error.seconds if isinstance(error, Busy) else 0
            patience -= named
            is_spent = patience < 0 if named else not remaining
            if is_final or is_spent or "Credentials" in type(error).__name__:
                kind = Missing if isinstance(error, FileNotFoundError) else CurateError
                cause = conceal(str(error) or type(error).__name__, location, options)
                raise kind(f"Cannot read {location}: {cause}") from None
        if named > 10:
            logging.getLogger("curate").warning("Waiting %.0f seconds, as the server of %s asks", named, location)
        sleep(named or remaining.pop(0))
