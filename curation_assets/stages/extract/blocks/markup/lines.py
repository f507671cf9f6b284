"""The lines of a listing, which highlighters make elements of, and the numbers that they put beside them."""

import re
from itertools import islice, pairwise
from typing import TYPE_CHECKING

from curation_assets.stages.extract.blocks.markup.nodes import neighbours, parent_of

if TYPE_CHECKING:
    from turbohtml import Element, Node

_LINE_CANDIDATES = '[class*="line" i], td[class*="code"], ol > li, span:is([style*="display"], .block, .table-row)'
_LINE_NAME = re.compile(r"(?:(?:^|[\s_-])line|[a-z]Line|blob-code|^block|^table-row)(?:\s|$|__|\d)")
_OWN_LINE = re.compile(r"display:\s*(?:block|flex|table-row|grid)\b")
_NUMBER_CANDIDATES = (
    '[class*="line" i], [class*="gutter" i], [class*="ln"], [class*="select"], [style*="user-select"], [aria-hidden], '
    '[unselectable], [class*="-num"], td, a[href^="#"], span[id]'
)
_NUMBER_NAME = re.compile(r"(?i)line[-_ ]?n[uorb]|gutter|\bln(?:[rt]|links)?\b|select-?none|(?:no|un)-?select|-nums?\b")
_NUMBERS = re.compile(r"(?>(?:\s*+\d++[.:]?)+)[\s|│]*+")
_GUTTER_NAME = re.compile(f"{_NUMBER_NAME.pattern}|numbering|[_-]lines\\b")
_MAX_WRAPPERS = 4


def find_lines(listing: "Element") -> list["Element"]:
    """The outermost elements that each hold one line."""
    lines: list[Element] = []
    inner: set[Element] = set()
    for element in listing.select(_LINE_CANDIDATES):
        is_line = element.tag == "li" or _LINE_NAME.search(element.attr("class") or "")
        if element not in inner and (is_line or _OWN_LINE.search(element.attr("style") or "")):
            lines.append(element)
            inner.update(element.iter_elements())
    return lines


def make_line(line: "Element") -> None:
    from turbohtml import Element

    line.tag = "div"
    if not line.text and not line.find("br"):
        line.append(Element("br"))


def end_lines(pre: "Element") -> None:
    """Style sheets break lines where the text has no newline."""
    from turbohtml import Text

    lines, newlines = find_lines(pre), pre.text.strip().count("\n") + len(pre.select("br"))
    if not lines and not newlines:
        codes = pre.select("pre > code")
        lines = codes if len(codes) == len(pre) and len({code.attr("class") for code in codes}) == 1 else []
    if newlines < len(lines) - 1 or any(line.tag != "span" for line in lines):
        for line in lines:
            if isinstance(gap := line.next_sibling, Text) and not gap.data.strip():
                gap.extract()
            make_line(line)


def remove_line_numbers(pre: "Element") -> None:
    for number in [element for element in pre.select(_NUMBER_CANDIDATES) if _is_line_number(element)]:
        number.extract()


def remove_gutter(pre: "Element") -> None:
    """Line numbers also stand in a column of their own, next to the listing or to one of its wrappers."""
    node: Element | None = pre
    for _ in range(_MAX_WRAPPERS):
        if node is None:
            return
        if beside := neighbours(node):
            for gutter in (other for other in beside if _counts_lines(other, pre)):
                gutter.extract()
            return
        node = parent_of(node)


def _is_line_number(element: "Element") -> bool:
    if not _NUMBERS.fullmatch(element.text):
        return False
    if _NUMBER_NAME.search(element.attr("class") or "") or element.matches('[style*="user-select"], [aria-hidden]'):
        return True
    if element.tag == "td":
        return element.matches(":first-child:not(:only-child)")
    # It is a link to its own line if it opens the line, and does not fill it.
    before, after = (
        next((node.text for node in islice(side, 4) if node.text), "\n")
        for side in (element.previous_siblings, element.next_siblings)
    )
    is_anchor = element.matches('[unselectable], a[href^="#"], span[id]:not([class])')
    return is_anchor and before.endswith("\n") and (element.tag == "a" or not after.startswith("\n"))


def _counts_lines(node: "Node", pre: "Element") -> bool:
    from turbohtml import Element

    if not isinstance(node, Element) or not _NUMBERS.match(next(node.stripped_strings)):
        return False
    words = " ".join(node.strings).replace(".", " ").split()
    if not all(word.isdecimal() and len(word) < 7 for word in words):
        return False
    if any(_GUTTER_NAME.search(part.attr("class") or "") for part in islice(node.iter_elements(include_self=True), 4)):
        return node.tag == "td" or not node.find("code")
    # Without such a name, it could be what a program printed.
    counts = len(words) > 1 and all(int(second) == int(first) + 1 for first, second in pairwise(words))
    lines = max(len(pre.select("div, br")), pre.text.strip().count("\n") + 1)
    return counts and node.tag == "td" and abs(len(words) - lines) <= 1
