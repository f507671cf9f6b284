"""A page as it was served, and as a browser would parse it."""

import re
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from curation_assets.io.extractors import Page

if TYPE_CHECKING:
    from turbohtml import Document

_CHARSET = re.compile(r"""charset\s*=\s*["']?([^\s;,"']+)""", re.IGNORECASE)
_SELF_CLOSED = re.compile(rb"<(iframe|textarea|title|script(?=\s))\b([^<>]*)/>", re.IGNORECASE)


def parse(page: Page) -> "Document":
    document = _parse(page)
    # To an HTML parser `<iframe/>` is a start tag, and the rest of the page its text. Browsers are spared this when
    # the page is served as XHTML or the tag stands in a <noscript>, which we have to look into.
    if "xhtml" in (page.content_type or "") or any("</" in frame.text for frame in document.select("iframe")):
        return _parse(page._replace(html=_SELF_CLOSED.sub(rb"<\1\2></\1>", page.html)))
    return document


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
