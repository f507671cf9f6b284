"""Make each listing of code a plain <pre>, whatever highlighter drew it, without its line numbers and buttons."""

import re
from itertools import pairwise
from typing import TYPE_CHECKING

from curation_assets.stages.extract.blocks.markup.styles import Effect, Styled

if TYPE_CHECKING:
    from turbohtml import Document, Element, Node

_WRAPPERS = (
    'div:is([class*="code" i], [class*="highlight" i], [class*="syntax" i], [class*="editor"], .fragment, .hljs)',
    'table:is([class*="code" i], [class*="highlight" i], [class*="syntax" i], [class*="line"])',
    'td[class*="code" i]',
)
# The names of a wrapper that is code even where its lines are only parted by <br>.
_CODE_NAME = re.compile(
    r"(?:^|\s)(?:(?:bb|source|php)?[_-]?code(?:[_-]?(?:block|box|content|main|snippet))?|hljs)(?:\s|$)", re.I
)
_LINE_CANDIDATES = '[class*="line" i], td[class*="code"], ol > li, span[style*="display"], span.block, span.table-row'
_LINE_NAME = re.compile(r"(?:(?:^|[\s_-])line|[a-z]Line|blob-code|^block|^table-row)(?:\s|$|__|\d)")
_OWN_LINE = re.compile(r"display:\s*(?:block|flex|table-row|grid)\b")
_NOT_IN_CODE = "p, h1, h2, h3, h4, h5, h6, img, ul, dl, blockquote, article, section, form"
_CONTROLS = (
    'button, [role="button"], [role="tooltip"], [class*="toolbar" i], [class*="clipboard" i], .copy, [class*="copy-"], '
    '[class*="-copy"], .tooltiptext, .hover-info, div:is([class*="header" i], .select-none)'
)
_NUMBER_CANDIDATES = (
    '[class*="line" i], [class*="gutter" i], [class*="ln"], [class*="select"], [style*="user-select"], [aria-hidden], '
    '[unselectable], [data-line-number], [class*="-num"], td, a[href^="#"], span[id]'
)
_NUMBER_NAME = re.compile(
    r"line[-_ ]?n[uorb]|gutter|\bln[rt]?\b|lnlinks|select-?none|no-?select|unselect|-nums?\b", re.I
)
_NUMBERS = re.compile(r"(?:\s*\d{1,6}[.:]?(?!\d))+[\s|│]*")
_SOURCE_NEWLINE = re.compile(r"[ \t]*\n")
_SOURCE_INDENT = re.compile(r"[ \t]*\n[ \t]*")


def mark_listings(document: "Document", styled: Styled) -> None:
    """Give the tag <pre> to code that a page sets in other elements."""
    wrappers = [wrapper for selector in _WRAPPERS for wrapper in document.select(selector)]
    inline = document.select("code:is(:only-child, [class], :has(br)):not(pre *)") + document.select("tt:has(br)")
    for area in document.select("textarea"):
        area.tag = "pre"
    for wrapper in wrappers:
        if not wrapper.closest("pre"):
            _mark_wrapped(wrapper)
    for code in inline:
        if _stands_alone(code) and _can_be_listing(code):
            _make_listing(code)
    monospaced = set(styled[Effect.MONOSPACED])
    for element in styled[Effect.PREFORMATTED] + styled[Effect.LINE_BREAKS] + styled[Effect.MONOSPACED]:
        is_block = element.tag in ("div", "p", "code", "tt") or _fills_its_parent(element)
        if is_block and _can_be_listing(element):
            if _has_newlines(element) and (element not in monospaced or "pre" in (element.attr("style") or "")):
                _make_listing(element, is_code=element in monospaced)
            elif element in monospaced and len(element.select("br, div")) > 1:
                _make_listing(element, is_code=False)


def tidy_listing(pre: "Element") -> None:
    """Leave nothing in and beside a <pre> but the code, and make each of its lines end."""
    if pre.select_one("*"):
        size = len(pre.text)
        for control in pre.select(_CONTROLS):
            if not control.find("code") and (control.tag == "button" or len(control.text) < size / 2):
                control.extract()
        for number in pre.select(_NUMBER_CANDIDATES):
            if _is_line_number(number):
                number.extract()
        _end_lines(pre)
    _remove_gutter(pre)


def _mark_wrapped(wrapper: "Element") -> None:
    """A listing is the element around the lines, which leaves out the wrapper's title and buttons."""
    by_listing: dict[Element, list[Element]] = {}
    for line in _lines(wrapper):
        # A numbered list within a highlighted box is not code, unless a highlighter has been at it.
        if line.tag != "span" and (line.tag != "li" or line.select_one("span[class], div[class], code:only-child")):
            around = line.closest("table") if line.tag == "td" else line.parent
            by_listing.setdefault(around, []).append(line)  # type: ignore[arg-type]
    if sum(len(lines) == 1 for lines in by_listing.values()) > 2 and (shared := _shared_grandparent(by_listing)):
        by_listing = {shared: [line for lines in by_listing.values() for line in lines]}
    for listing, lines in by_listing.items():
        if not listing.select_one(_NOT_IN_CODE) and not any(line.tag != "pre" and line.find("table") for line in lines):
            if not any(_has_newlines(line) for line in lines):
                listing.clear()
                listing.extend(lines)
                for line in lines:
                    _make_line(line)
                listing.tag = "pre"
                listing.add_class("code")
    if not by_listing and _CODE_NAME.search(wrapper.attr("class") or "") and _can_be_listing(wrapper):
        if not wrapper.select_one("div, code") and (wrapper.find("br") or _has_newlines(wrapper)):
            _make_listing(wrapper)


def _shared_grandparent(by_listing: dict["Element", list["Element"]]) -> "Element | None":
    """Editors wrap each line once more, together with its number."""
    grandparents = {listing.parent for listing in by_listing}
    return grandparents.pop() if len(grandparents) == 1 else None  # type: ignore[return-value]


def _lines(listing: "Element") -> list["Element"]:
    """The outermost elements that each hold one line."""
    lines: list[Element] = []
    inner: set[Element] = set()
    for element in listing.select(_LINE_CANDIDATES):
        if element not in inner and (
            element.tag == "li"
            or _LINE_NAME.search(element.attr("class") or "")
            or _OWN_LINE.search(element.attr("style") or "")
        ):
            lines.append(element)
            inner.update(element.select(_LINE_CANDIDATES))
    return lines


def _make_line(line: "Element") -> None:
    from turbohtml import Element

    line.tag = "div"
    if not line.text and not line.find("br"):
        line.append(Element("br"))


def _end_lines(pre: "Element") -> None:
    """Style sheets break lines where the text has no newline."""
    from turbohtml import Element, Text

    parts = [child for child in pre if not isinstance(child, Text) or child.text.strip()]
    codes = [part for part in parts if isinstance(part, Element) and part.tag == "code"]
    if len(parts) == len(codes) > 1:
        if all("lang" in (code.attr("class") or "") for code in codes):
            # The same example in several languages, of which the reader picks one.
            pre.tag = "div"
            for code in codes:
                code.tag = "pre"
        elif len(codes) == len(pre) and len({code.attr("class") for code in codes}) == 1 and "\n" not in pre.text:
            for code in codes:
                _make_line(code)
    lines = _lines(pre)
    if pre.text.strip().count("\n") + len(pre.select("br")) < len(lines) - 1 or any(
        line.tag != "span" for line in lines
    ):
        for line in lines:
            if isinstance(gap := line.next_sibling, Text) and not gap.text.strip():
                gap.extract()
            _make_line(line)


def _is_line_number(element: "Element") -> bool:
    if (len(element) > 3 and element.tag == "span") or not _NUMBERS.fullmatch(element.text):
        return False
    if _NUMBER_NAME.search(element.attr("class") or "") or element.matches('[style*="user-select"], [aria-hidden]'):
        return True
    if element.tag == "td":
        return element.matches(":first-child:not(:only-child)")
    # A link to its own line, and not a number in the code.
    return element.matches('[unselectable], a[href^="#"], span[id]:not([class])') and _starts_a_line(element)


def _starts_a_line(element: "Node") -> bool:
    before = next((node.text for node in element.previous_siblings if node.text), "\n")
    return before.endswith("\n") and bool(element.next_sibling) and element.next_sibling.text[:1] != "\n"  # type: ignore[union-attr]


def _remove_gutter(pre: "Element") -> None:
    """Line numbers also stand in a column of their own, next to the listing or to one of its wrappers."""
    node: Node | None = pre
    for _ in range(4):
        if node is None:
            return
        siblings = (node.previous_siblings, node.next_siblings)
        neighbours = [next((other for other in side if other.text.strip()), None) for side in siblings]
        for neighbour in filter(None, neighbours):
            if _counts_lines(neighbour, pre):
                neighbour.extract()
                return
        if any(neighbours):
            return
        node = node.parent


def _counts_lines(node: "Node", pre: "Element") -> bool:
    from turbohtml import Element

    if not isinstance(node, Element) or not _NUMBERS.fullmatch(node.text[:6]):
        return False
    words = " ".join(node.strings).replace(".", " ").split()
    if not all(word.isdecimal() and len(word) < 7 for word in words):
        return False
    if any(int(second) != int(first) + 1 for first, second in pairwise(words)):
        return False
    named = '[class*="line" i], [class*="gutter" i], [class*="num" i]'
    if node.matches(named) or node.select_one(named):
        return True
    # Without such a name, it could be what a program printed.
    return node.tag == "td" and len(words) > 1 and abs(len(words) - len(pre.text.strip().splitlines())) <= 1


def _stands_alone(code: "Element") -> bool:
    if code.find("br") and len(code.select("br")) > 1:
        return True
    if code.matches(".block") or (_has_newlines(code) and code.matches('.hljs, [class*="language-"], .prettyprint')):
        return True
    return bool(code.find("br") or _has_newlines(code)) and _fills_its_parent(code)


def _fills_its_parent(element: "Element") -> bool:
    siblings = (element.previous_siblings, element.next_siblings)
    is_alone = not any(other.text.strip() for side in siblings for other in side)
    return is_alone and element.matches(":is(div, dd, td, p, blockquote, figure, section, article, main, body) > *")


def _has_newlines(element: "Element") -> bool:
    return "\n" in element.text.strip()


def _can_be_listing(element: "Element") -> bool:
    return not element.closest("pre") and not element.select_one(f"{_NOT_IN_CODE}, pre, table, script, style")


def _make_listing(element: "Element", is_code: bool = True) -> None:
    from turbohtml import Text

    if element.select_one("br, div"):
        # The lines are made by tags, so the newlines of the page's source do not count.
        source_layout = _SOURCE_INDENT if "\xa0" in element.text else _SOURCE_NEWLINE
        for node in [node for node in element.descendants if isinstance(node, Text)]:
            node.data = " ".join(filter(None, source_layout.split(node.data)))
    element.tag = "pre"
    element.add_class("code" if is_code else "text")
