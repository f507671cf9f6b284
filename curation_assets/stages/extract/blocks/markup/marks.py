"""Raised, lowered and struck text. Without a mark of its own, 10<sup>6</sup> would read 106."""

import re
from itertools import islice
from typing import TYPE_CHECKING

from curation_assets.stages.extract.blocks.markup.nodes import BLOCKS, text_beside, with_text
from curation_assets.stages.extract.blocks.markup.styles import Effect, Styled

if TYPE_CHECKING:
    from turbohtml import Document, Element

_SPANS = "span:is(.superscript, .sup, .subscript, .sub, .den, .denominator)"
_NOTE_LINK = 'a:is([role="doc-noteref"], [class*="footnote"], [href^="#fn"], [href^="#footnote"])'
_NOTE = '[class*="ref"], [class*="note"], [class*="fn"], [class*="cit"], [id*="ref"], a[href] *, :has(a[href])'
_NOTE_MARK = re.compile(r"\d{1,3}(?:\s*[,–-]\s*\d{1,3})*,?|[a-z]|[ivx]+")
# These two see the text before, a bar, and the raised text.
_ORDINAL = re.compile(
    r"(?:(?:\d|\b[IVXL]{2,})\|(?i:st|nd|rd|th|e|ers?|[èe]?res?|[èe]mes?|ste|de)|\bM\|(?:me|lle)s?|\|th)$"
)
_PRICE = re.compile(r"[$€£] ?[\d,]+\|\d\d$")
_BARE = re.compile(r"[-+−–]?\d+|\w")
_ELEMENT_SYMBOL = re.compile(r"(?!(?:A|I|In|As|At|He|Be|No|So|It|If|On|To|We|Of|By|An) )[A-Z][a-z]?(?![a-z])")
_SLASHES = ("/", "⁄", "∕")
_MAX_INDEX = 24


def mark_scripts(document: "Document", styled: Styled) -> None:
    """Write `x^2`, `2^{n+1}`, `x_i`, `3 1/2` and, for a footnote's mark, `[2]`."""
    spans, links = document.select(_SPANS), document.select(_NOTE_LINK)
    for tag, effect in ("sup", Effect.RAISED), ("sub", Effect.LOWERED):
        for element in styled[effect] + [
            span for span in spans if span.matches(f".{tag}, .{tag}erscript, .{tag}script")
        ]:
            if element.tag in ("span", "font", "small") and len(element.text) <= 3 and not element.closest("sup, sub"):
                element.tag = tag
    for link in links:
        if (
            link.text.isdecimal()
            and not link.closest("sup")
            and not link.find("sup")
            and text_beside(link, after=False)
        ):
            link.text = f"[{link.text}]"
    for denominator in [span for span in spans if span.matches(".den, .denominator")] + document.select("sub"):
        _write_fraction(denominator)
    # Backwards, so that an exponent's own exponent is written first.
    scripts = document.select("sup, sub") if document.select("sup") or document.select("sub") else []
    for element in reversed(scripts):
        if (text := element.text).strip() and (marked := _marked(element, text.strip())):
            element.text = text.replace(text.strip(), marked)


def mark_struck(document: "Document", styled: Styled) -> None:
    """Struck words go between `~~`. Struck paragraphs and lines of code, which that cannot mark, are left out."""
    from turbohtml import Text

    for element in [*document.select("del"), *document.select("s"), *document.select("strike"), *styled[Effect.STRUCK]]:
        if element.closest("pre") or element.select_one(BLOCKS):
            element.clear()
        elif any(map(str.isalnum, text := element.text)) and element.closest("body"):
            # What lies within is flattened, so that no word is marked twice.
            element.text = text.replace(text.strip(), f"~~{text.strip().replace('~~', '')}~~")
            if text_beside(element, after=True)[:1].strip(".,;:!?) \n"):
                element.append(Text(" "))


def _write_fraction(denominator: "Element") -> None:
    from turbohtml import Element

    before = list(with_text(islice(denominator.previous_siblings, 3)))
    slash = before.pop(0) if before and before[0].text.strip() in _SLASHES else None
    if not (before and isinstance(numerator := before[0], Element)):
        return
    if numerator.matches(".num, .numerator") if denominator.tag == "span" else slash and numerator.tag == "sup":
        parts = (part.text.strip() for part in (numerator, denominator))
        fraction = "/".join(part if part.isalnum() else f"({part})" for part in parts)
        numerator.text = f" {fraction}" if text_beside(numerator, after=False).rstrip("+")[-1:].isalnum() else fraction
        numerator.tag = "span"
        for node in filter(None, (slash, denominator)):
            node.extract()


def _marked(element: "Element", text: str) -> str | None:
    """None for what reads well as it is: ®, [1], the `th` of 5th."""
    before, after = text_beside(element, after=False), text_beside(element, after=True)
    if len(text) > _MAX_INDEX or text[0] in "[.,":
        return f" {text}" if text[0].isalnum() and before[-1:].isalnum() else None
    if text in ("TM", "SM") or not any(character.isalnum() or character in "+-−∞" for character in text):
        return None
    follows_a_term = before[-1:].isalnum() or before[-1:] in tuple(")]}|′'∑∏∫")
    if element.tag == "sup":
        if _NOTE_MARK.fullmatch(text) and element.matches(_NOTE):
            return f"[{text}]"
        if _PRICE.search(f"{before}|{text}"):
            return f".{text}"
        if _ORDINAL.search(f"{before}|{text}") and not element.select_one("i, em, var"):
            return None
        # The mass number of an isotope, as in ¹⁴C, also follows nothing.
        if not follows_a_term and not (text.isdecimal() and _ELEMENT_SYMBOL.match(after)):
            return f"[{text}]" if _NOTE_MARK.fullmatch(text) else None
    elif not follows_a_term and not text.isdecimal():
        return None
    runs_on = after[:1].isdecimal() or (after[:1].isalpha() and not (text[-1].isdecimal() and follows_a_term))
    sign = "^" if element.tag == "sup" else "_"
    return sign + (text if _BARE.fullmatch(text) and not runs_on else f"{{{text}}}")
