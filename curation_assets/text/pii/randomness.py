"""Telling a generated key from a name that a programmer made of words."""

import re
from itertools import pairwise
from string import ascii_lowercase

# The letters that commonly follow a, b, c and so on. These 260 of the 676 pairs make up 97% of the pairs in the words
# of a sample of source code and web pages.
_FOLLOWERS = (
    "bcdfgiklmnprstuvy aeijlorsuy acehiklortu adeilorsu acdefgilmnpqrstvwxy aefilortu aehilnorsu aeiort "
    "abcdefglmnoprstvz eo eis adeilostuy abeimopsu acdefgiklnostuvy abcdfgiklmnoprstuvw aehiloprstuy u "
    "acdegiklmnorstuvy acehiklopstuy acehiloprstuwy abcdegilmnprst aeio aehinor ceipt eopst e"
)
_COMMON_PAIRS = {
    (first, second) for first, seconds in zip(ascii_lowercase, _FOLLOWERS.split(), strict=True) for second in seconds
}
_MIN_EVIDENCE = 3.0


def _evidence(first: str, second: str) -> float:
    """Roughly the log of how much likelier two neighbouring characters are in a key than in a name."""
    if first.isalpha() and second.isalpha():
        if first.islower() and second.isupper():
            return 0.5
        return -0.9 if (first.lower(), second.lower()) in _COMMON_PAIRS else 1.6
    if first.isalnum() and second.isalnum():
        return 0.2 if first.isdigit() and second.isdigit() else 1.5
    return -1.0 if second in "_.-:" else 0.0


def is_random(value: str) -> bool:
    """Whether a value looks generated. A number, a constant such as 0x0400 and a repeated syllable do not."""
    if re.fullmatch(r"[\d\W]*|0x[0-9A-Fa-f]{1,16}[UL]*|(.{1,3})\1+", value):
        return False
    is_hexadecimal = re.fullmatch(r"(?=.*\d)[0-9a-f-]{16,}", value, re.IGNORECASE)
    return bool(is_hexadecimal) or sum(_evidence(*pair) for pair in pairwise(value[:200])) >= _MIN_EVIDENCE
