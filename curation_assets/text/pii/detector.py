"""What finds one form of personal data, and the tests of context that the detectors share."""

import re
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

Kind = Literal["email", "phone", "ip", "ssn", "card", "iban", "secret"]
Span = tuple[int, int]


class Detector(NamedTuple):
    """`hint` scans all text in Polars' linear-time engine, and `find` judges only the stretches that it matches.

    A hint looks at nothing outside its match (no `\\b`), so that a plain search finds the same stretch again.
    """

    kind: Kind
    hint: str
    find: Callable[[str, int, int], Iterator[Span]]


def within(pattern: str, text: str, start: int, end: int) -> Iterator[re.Match[str]]:
    """The matches that begin in a stretch. Their look-arounds see the text on both sides of it."""
    return (match for match in re.compile(pattern).finditer(text, start, end + 16) if match.start() < end)


def precedes(pattern: str, text: str, start: int, reach: int = 40) -> bool:
    """Whether the pattern occurs, in any case, shortly before `start`. In it, `\\Z` stands for `start`."""
    return re.compile(pattern, re.IGNORECASE).search(text, max(start - reach, 0), start) is not None


def follows(pattern: str, text: str, end: int) -> bool:
    """Whether the pattern matches, in any case, at `end`."""
    return re.compile(pattern, re.IGNORECASE).match(text, end, end + 40) is not None


def is_quantity(text: str, start: int, end: int) -> bool:
    """Whether a number is an amount of money or part of a calculation."""
    return precedes(r"(?:[$€£¥^]|[\d)] ?[*×÷]|[\d)] \+|[\d)] ?=) ?\Z", text, start, 5) or follows(
        r" ?(?:%(?!\w)|(?:[=*×÷^]| \+ ) ?[-$(]?\d)", text, end
    )


def is_reference(text: str, start: int) -> bool:
    """Whether a number is introduced as that of a book, a part, an order or the like."""
    things, numbered = "isbn|part|item|model|sku|serial|catalog(?:ue)?", "(?:order|case|invoice) ?(?:no|number|#)"
    return precedes(rf"\b(?:(?:{things})(?: ?(?:no|number))?|{numbered})[ .:#]{{0,4}}\Z", text, start)


def is_in_url(text: str, start: int) -> bool:
    """Whether a place lies in the path or query of a URL, where numbers are ids."""
    return precedes(r"(?:://|\bwww\.)[^\s/\"'<>]*[/?][^\s\"'<>,;)]*\Z", text, start, 200)


def digits_of(text: str) -> str:
    return re.sub(r"[^0-9]", "", text)
