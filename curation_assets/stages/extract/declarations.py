"""What a page declares about its own use: opt-outs, licences and its kind."""

import re
from typing import TYPE_CHECKING

from curation_assets.io.extractors import Declarations
from curation_assets.stages.extract.page_types import page_types

if TYPE_CHECKING:
    from turbohtml import Document

_CRAWLER = re.compile(r"[\w-]*(?:bot|spider|crawler)(?:-[\w-]+)?|google-extended|anthropic-ai|cohere-ai")
_LICENCE = re.compile(r"creativecommons\.org/(?:licenses|publicdomain)/[\w./+-]+", re.IGNORECASE)
_LICENCE_MENTIONS = [f'{start}*="ommons.org/"]' for start in ("link[href", "meta[content", "a[href")]
# From the most deliberate statement to a mere mention.
_LICENCE_PLACES = ('meta, link, [rel~="license" i]', 'footer *, [id*="foot" i] *, [class*="foot" i] *', "*")


def declarations(document: "Document") -> Declarations:
    robots, reservations = [], []
    for meta in document.select("meta[name]"):
        name = (meta.attr("name") or "").strip().lower()
        content = (meta.attr("content") or "").strip().lower()
        if name == "robots":
            robots.append(content)
        elif name == "tdm-reservation":
            reservations.append(content)
        elif len(name) < 64 and _CRAWLER.fullmatch(name):
            robots.append(f"{name}: {content}")
    reservation = "1" if "1" in reservations else next(iter(reservations), None)
    return Declarations(tuple(robots), reservation, _licence_links(document), page_types(document))


def _licence_links(document: "Document") -> tuple[str, ...]:
    mentions = (link for selector in _LICENCE_MENTIONS for link in document.select(selector))
    links = [link for link in mentions if not link.closest('figure, [class*="caption" i]')]
    found = (
        _LICENCE.search(link.attr("href") or link.attr("content") or "")
        for place in _LICENCE_PLACES
        for link in links
        if link.matches(place)
    )
    return tuple(dict.fromkeys(f"https://{match[0].lower()}" for match in found if match))
