"""Make each listing of code a plain <pre>, whatever highlighter drew it, without its line numbers and buttons."""

import re
from typing import TYPE_CHECKING

from curation_assets.stages.extract.blocks.markup import lines
from curation_assets.stages.extract.blocks.markup.nodes import has_newlines, neighbours, parent_of
from curation_assets.stages.extract.blocks.markup.styles import Effect, Styled

if TYPE_CHECKING:
    from turbohtml import Document, Element

SURELY_CODE, MAYBE_PROSE = "code", "plain"
"""The classes given to a listing that was no <pre> in the page."""

_NAMED = ':is([class*="ode"], [class*="ighlight"], .fragment)'
_WRAPPER_NAME = re.compile(r"(?:\b|_|bb|source|php)code(?!r|_inner)|Code|[Hh]ighlight(?:er|\b)|\bfragment")
# A wrapper with such a name is code even where its lines are only parted by <br>.
_CODE_NAME = re.compile(r"(?i)(?<!\S)(?:bb|source|php)?[_-]?code[_-]?(?:block|box|content|main|snippet)?(?!\S)")
_NOT_IN_CODE = "p, h1, h2, h3, h4, h5, h6, img, ul, dl, blockquote, article, section, form, label"
_HOLDERS = "div, dd, td, p, blockquote, figure, section, article, main, body"
_CONTROLS = (
    'button, [role="button"], [role="tooltip"], [class*="toolbar" i], [class*="clipboard" i], .copy, [class*="copy-"], '
    '[class*="-copy"], .tooltiptext, .hover-info, summary, div:is([class*="header" i], .select-none)'
)
_LANGUAGE = re.compile(r"(?:(?<!\S)(?:lang(?:uage)?|highlight(?:-source)?)-|brush: ?)([a-zA-Z][\w+#]{0,15})(?![\w-])")
_NO_LANGUAGE = ("none", "text", "plain", "plaintext", "default", "undefined", "wrap", "wrapper", "container", "box")
_SOURCE_NEWLINE = re.compile(r"\n")
_SOURCE_INDENT = re.compile(r"\n[ \t]*")


def mark_listings(document: "Document", styled: Styled) -> None:
    """Give the tag <pre> to code that a page sets in other elements."""
    wrappers = [wrapper for tag in ("div", "table", "td") for wrapper in document.select(tag + _NAMED)]
    codes = document.select("code:not(pre *)") + document.select("tt:has(br)")
    for area in document.select("textarea"):
        area.tag = "pre"
    for wrapper in wrappers:
        if _WRAPPER_NAME.search(wrapper.attr("class") or "") and not wrapper.closest("pre"):
            _mark_wrapped(wrapper)
    for code in codes:
        if _stands_alone(code) and _can_be_listing(code):
            _make_listing(code, SURELY_CODE if code.tag == "code" else MAYBE_PROSE)

    monospaced, keeps_newlines = styled[Effect.MONOSPACED], styled[Effect.PREFORMATTED] + styled[Effect.LINE_BREAKS]
    both = set(monospaced) & set(keeps_newlines)
    broken = [element for element in keeps_newlines if has_newlines(element)]
    for element in broken + [element for element in monospaced if len(element.select("br, div")) > 1]:
        if (element.tag in ("div", "p", "code", "tt") or _fills_its_parent(element)) and _can_be_listing(element):
            _make_listing(element, SURELY_CODE if element in both else MAYBE_PROSE)


def tidy_listing(pre: "Element") -> None:
    """Leave nothing in and beside a <pre> but the code, and make each of its lines end."""
    if pre.select_one("*"):
        size = len(pre.text)
        for control in pre.select(_CONTROLS):
            # A class such as `copy-to-clipboard` can also be on the code itself.
            if control.matches("button, .hover-info") or (control.tag != "code" and len(control.text) < size / 2):
                control.extract()
        lines.remove_line_numbers(pre)
        lines.end_lines(pre)
        if len(variants := pre.select('pre > code[class*="lang"]')) > 1:
            # The same example in several languages, of which the reader picks one.
            pre.tag = "div"
            for variant in variants:
                variant.tag = "pre"
                _name_language(variant)
    lines.remove_gutter(pre)
    _name_language(pre)


def _name_language(pre: "Element") -> None:
    """Highlighters name it in a class, of the listing or of a wrapper close by. It is kept in the attribute `lang`."""
    parent = parent_of(pre)
    pre.attrs["lang"] = ""
    for element in filter(None, (pre.find("code"), pre, parent, parent and parent_of(parent))):
        if (found := _LANGUAGE.search(element.attr("class") or "")) and element.tag in ("code", "pre", "div"):
            pre.attrs["lang"] = "" if found[1].lower() in _NO_LANGUAGE else found[1].lower()
            return


def _mark_wrapped(wrapper: "Element") -> None:
    """A listing is the element around the lines, which leaves out the wrapper's title and buttons."""
    by_listing: dict[Element, list[Element]] = {}
    for line in lines.find_lines(wrapper):
        # A numbered list within a highlighted box is not code, unless a highlighter has been at it.
        if line.tag != "span" and (line.tag != "li" or line.select_one("span[class], div[class], code:only-child")):
            around = line.closest("table") if line.tag == "td" else parent_of(line)
            by_listing.setdefault(around or wrapper, []).append(line)
    # Editors wrap each line once more, together with its number.
    grandparents = set(map(parent_of, by_listing))
    if len(by_listing) > 1 == len(grandparents) and all(its[0].tag == "pre" for its in by_listing.values()):
        by_listing = {grandparents.pop() or wrapper: [line for its in by_listing.values() for line in its]}

    for listing, its in by_listing.items():
        if any(line.text.strip() for line in its) and not (
            listing.select_one(_NOT_IN_CODE) or any(map(has_newlines, its))
        ):
            listing.clear()
            listing.extend(its)
            for line in its:
                lines.make_line(line)
            listing.tag = "pre"
            listing.add_class(SURELY_CODE)
    is_bare = not by_listing and _CODE_NAME.search(wrapper.attr("class") or "") and not wrapper.select_one("div, code")
    if is_bare and (wrapper.find("br") or has_newlines(wrapper)) and _can_be_listing(wrapper):
        _make_listing(wrapper, SURELY_CODE)


def _stands_alone(code: "Element") -> bool:
    """Whether a <code> is a listing, and not some words within a sentence."""
    if not len(code) or (len(code) == 1 and "\n" not in code.text):
        return False
    breaks = len(code.select("br"))
    if breaks > 1 or code.matches(".block"):
        return True
    is_highlighted = code.matches('.hljs, [class*="language-"], .prettyprint')
    return bool(breaks or has_newlines(code)) and (is_highlighted or _fills_its_parent(code))


def _fills_its_parent(element: "Element") -> bool:
    return element.matches(f":is({_HOLDERS}) > *") and not neighbours(element)


def _can_be_listing(element: "Element") -> bool:
    is_part = element.closest("pre") or element.matches("html, body, table")
    return not is_part and not element.select_one(f"{_NOT_IN_CODE}, pre, table")


def _make_listing(element: "Element", name: str) -> None:
    from turbohtml import Element, Text

    if element.select_one("br, div"):
        # The lines are made by tags, so the newlines of the page's source do not count.
        source_layout = _SOURCE_INDENT if "\xa0" in element.text else _SOURCE_NEWLINE
        for node in [node for node in element.descendants if isinstance(node, Text)]:
            node.data = " ".join(filter(None, source_layout.split(node.data)))
    if element.tag == "td":  # The cell must stay, or the rest of its row would move.
        element = element.wrap_children(Element("pre"))
    element.tag = "pre"
    element.add_class(name)
