"""A page as it was served, and as a browser would parse it."""

import html
import re
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from curation_assets.io.extractors import Page

if TYPE_CHECKING:
    from turbohtml import Document

_CHARSET = re.compile(r"""charset\s*=\s*["']?([^\s;,"']+)""", re.IGNORECASE)
_SELF_CLOSED = re.compile(rb"<(?!(?i:br)\b|meta|link|img|input)([a-zA-Z][\w:-]*+)([^<>]*+)(?<=/)>")
_CDATA = re.compile(rb"<!\[CDATA\[((?>(?:[^\]<]++|(?!\]\]>|<!\[CDATA\[|</script|</style).)*))\]\]>")
_PROLOGUE = 1024


def parse(page: Page) -> "Document":
    if _is_xhtml(page):
        sections_escaped = _CDATA.sub(
            lambda found: html.escape(found[1].decode("latin-1")).encode("latin-1"), page.html
        )
        return _parse(page._replace(html=_with_end_tags(sections_escaped)))
    document = _parse(page)
    # Browsers are spared an `<iframe/>` that stands in a <noscript>, but we have to look into those.
    if any("</" in frame.text for frame in document.select("iframe")):
        return _parse(page._replace(html=_with_end_tags(page.html)))
    return document


def _is_xhtml(page: Page) -> bool:
    """A file has no content type, so its first lines tell."""
    if page.content_type:
        return "xml" in page.content_type.lower()
    return b"<?xml" in page.html[:16] or b'xmlns="http://www.w3.org/1999/xhtml"' in page.html[:_PROLOGUE]


def _with_end_tags(markup: bytes) -> bytes:
    """To an HTML parser `<title/>` is a start tag, and the rest of the page its text."""
    return _SELF_CLOSED.sub(lambda tag: b"<%s%s></%s>" % (tag[1], tag[2][:-1], tag[1]), markup)


def _parse(page: Page) -> "Document":
    import turbohtml

    parse_html = partial(
        turbohtml.parse, page.html, detect_encoding=True, positions=False, allow_declarative_shadow_roots=False
    )
    if charset := _CHARSET.search(page.content_type or ""):
        # Browsers ignore a label that they do not know.
        with suppress(LookupError, ValueError):
            return parse_html(encoding=charset[1])
    return parse_html()
