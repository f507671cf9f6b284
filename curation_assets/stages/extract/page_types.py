"""What a page's markup says of its kind, which the page model weighs beside its text."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from turbohtml import Document

_MOST = 32
_LINKED_DATA_TYPE = re.compile(r'"@type"\s*:\s*\[?\s*"(\w{1,40})"')
_NAME = re.compile(r"\w{1,40}(?=/?\s*$)")
_BODY_CLASS = re.compile(r"\b(archive|category|collection|home|index|listing|search|single|article|topic|thread)\b")
_MARKS = {
    "password": 'input[type="password"]',
    "paginated": 'link[rel="next"]',
    "dated": 'meta[property="article:published_time"]',
}


def page_types(document: "Document") -> tuple[str, ...]:
    """Marks such as `password`, `og:article` or `body:archive`, then the page's types from schema.org."""
    marks = [mark for mark, selector in _MARKS.items() if document.select(selector)]
    if articles := len(document.select("article")):
        marks.append("one_article" if articles == 1 else "some_articles" if articles < 8 else "many_articles")
    for meta in document.select('meta[property="og:type"]')[:1]:
        marks.append(f"og:{(meta.attr('content') or '').strip().lower()[:40]}")
    for body in document.select("body[class]"):
        marks += [f"body:{name}" for name in _BODY_CLASS.findall(body.attr("class") or "")]
    for script in document.select('script[type="application/ld+json"]'):
        marks += _LINKED_DATA_TYPE.findall(script.text)
    for item in document.select("[itemtype]"):
        marks += _NAME.findall((item.attr("itemtype") or "")[-40:])
    return tuple(dict.fromkeys(marks))[:_MOST]
