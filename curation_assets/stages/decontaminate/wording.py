"""The words by which items and documents are compared, however the web has reformatted them."""

import html
import re
from functools import reduce
from operator import or_

import polars as pl

_TAG = (
    r"/?(?:[abipu]|br|em|strong|span|div|li|ol|ul|su[bp]|code|pre|mark|font|h[1-6]|t[dhr])"
    r"(?: [a-z-]+=[^<>\n]{1,200}?)? ?/?"
)
_INVISIBLE = "[\u200b\u3164\uffa0]"
"""The zero-width space and the Hangul fillers. The word splitter ignores all other invisible characters itself."""

_HEX = "[0-9a-fA-F]"
_BYTE = r"(?:%|\\+x)"
_ESCAPES = "|".join(
    [
        rf"\\+u[dD][89abAB]{_HEX}{{2}}\\+u[dD][c-fC-F]{_HEX}{{2}}",  # JSON writes a rare character as a pair.
        rf"\\+(?:u{_HEX}{{4}}|U000{_HEX}{{5}}|u\{{{_HEX}{{1,5}}\}})",
        # The bytes of one UTF-8 character, as in a URL or in Python.
        *(
            rf"{_BYTE}[{lead}]{_HEX}(?:{_BYTE}[89abAB]{_HEX}){{{more}}}"
            for lead, more in (("cdCD", 1), ("eE", 2), ("fF", 3))
        ),
        rf"%[0-7][0-9A-F]|\\+x{_HEX}{{2}}",
        r"&(?:amp;)*#?[0-9A-Za-z]{2,8};",
    ]
)
# One pass for each of these and of the markup: a pattern with a single first character is found many times faster.
_ESCAPE_STARTS = (r"\\[uUx]", rf"%{_HEX}{{2}}", r"&#?[0-9A-Za-z]{2,8};")
_MARKUP = (
    (_INVISIBLE, ""),
    (rf"<{_TAG}>", " "),
    (r"\\[nrt]", " "),  # A benchmark's own file, in a repository or on a page.
    (r"\]\((?:https?:/|/)[^\s)]*\)", " "),  # Where a Markdown link leads.
    (r"â€[^\s0-9A-Za-z]?", " "),  # Quotes and dashes in the wrong encoding.
    (r",([0-9]{3})(?-u:\b)", "$1"),
    (r"-\r?\n([a-z])", "$1"),  # Hyphenation.
)
_NUMBERED = r"\n *[0-9]{1,4}(?-u:\b)"

NOTES = r"<<[^<>=\n]{1,80}=[-0-9.,/]{1,30}>>"
"""GSM8K's notes for a calculator."""

DELETED = (r"['’]", r"-", r"[^\w\s]", r"[^\w\s]|_", NOTES)
"""Some copies delete punctuation, which joins words, or the notes. Items are indexed without these too."""


def without_markup(texts: pl.Series) -> pl.Series:
    """Leftovers of HTML, JSON and typesetting would count as words, or split one."""
    texts = _unescaped(texts)
    for pattern, replacement in _MARKUP:
        texts = texts.str.replace_all(pattern, replacement)
    return texts


def with_listings(texts: pl.Series) -> pl.Series:
    """Each text, followed by its runs of numbered lines without their numbers, as code is shown on pages."""
    listings = texts.str.extract_all(rf"(?:{_NUMBERED}.*){{4,}}").list.join("\n")
    numbered = (listings != "").arg_true()
    return texts.clone().scatter(numbered, texts[numbered] + listings[numbered].str.replace_all(_NUMBERED, "\n"))


def _unescaped(texts: pl.Series) -> pl.Series:
    """Escapes such as `\\u00e9`, `&eacute;` and `%C3%A9` become their characters. Each one is decoded only once."""
    rows = reduce(or_, map(texts.str.contains, _ESCAPE_STARTS)).arg_true()
    escapes = sorted(texts[rows].str.extract_all(_ESCAPES).explode().drop_nulls().unique(), key=len, reverse=True)
    if not escapes:
        return texts
    decoded = texts[rows].str.replace_many(escapes, list(map(_character, escapes)), leftmost=True)
    return texts.clone().scatter(rows, decoded)


def _character(escape: str) -> str:
    if escape.startswith("&"):
        entity = re.sub("^&(amp;)+(?=.)", "&", escape)
        return " " if (character := html.unescape(entity)) == entity else character
    numbers = [int(digits, 16) for digits in re.findall(f"{_HEX}+", escape)]
    if "u" in escape.lower():
        return "".join(map(chr, numbers)).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return chr(numbers[0]) if len(numbers) == 1 else bytes(numbers).decode(errors="replace")
