"""Prose in <pre>, as in mail archives, standards and old books, becomes paragraphs. Its code stays a listing."""

import re
from itertools import groupby
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from turbohtml import Element

_SAYS_CODE = (
    '.code, [class*="lang"], [class*="highlight"] > *, [class*="listing"], :has(code, span[class] ~ span[class])'
)
_BLANK_LINES = re.compile(r"\n(?:[ \t\xa0\f]*\n)+")
_ADDRESS = re.compile(r"https?://\S+|[\w.+-]{1,64}@[\w.-]+|^[ >]*>", re.MULTILINE)
_CODE_SIGN = re.compile(r"[{}<>=_|\\$#@^~`]|[;(]$|\w\(|^\s*(?://|/\*|%|--|;|\"\"\")|\S(?: {4,}|\t)(?=\S)", re.MULTILINE)
_SENTENCE_END = re.compile(r"[^\W\d][\"”')]?[.!?:](?:\s|$)|[。！？।؟]")
_NEW_ITEM = re.compile(r"[-*•>]|\(?\w{1,2}[.)] |[A-Z][\w-]+: ")
_MIN_PROSE = 400
_MIN_WRAPPED = 50


def unwrap_prose(pre: "Element") -> None:
    from turbohtml import Element, Text

    # The class `text` is on what was no <pre> at first, and had only its line breaks kept by a style.
    was_text = pre.has_class("text") and not pre.select_one("span[class]")
    if not was_text and (len(pre.text) < _MIN_PROSE / 4 or pre.matches(_SAYS_CODE) or pre.select_one("div, li, td")):
        return
    text = _with_line_breaks(pre)
    paragraphs = [paragraph for paragraph in _BLANK_LINES.split(text) if paragraph.strip()]
    prose = sum(len(paragraph) for paragraph in paragraphs if _is_prose(paragraph))
    if was_text:
        if prose < len(text) / 2 and any(map(_is_code, paragraphs)):
            return
    elif prose < len(text) / 2 or (
        prose < _MIN_PROSE and len(text) < len((pre.closest("body") or pre).text.strip()) / 2
    ):
        return
    pre.clear()
    pre.tag = "div"
    for is_code, group in groupby(paragraphs, _is_code):
        if is_code:
            pre.append(Element("pre", None, [Text("\n\n".join(group))]))
        else:
            for paragraph in group:
                lines = [node for line in _unwrapped(paragraph) for node in (Element("br"), Text(line))]
                pre.append(Element("p", None, lines[1:]))


def _with_line_breaks(pre: "Element") -> str:
    from turbohtml import Text

    for line_end in pre.select("br, div"):
        if line_end.tag == "br" or not line_end.find("br"):
            line_end.insert_after(Text("\n"))
            if line_end.tag == "br":
                line_end.extract()
    return pre.text


def _is_prose(paragraph: str) -> bool:
    if len(paragraph) < 30 or _is_code(paragraph):
        return False
    return sum(map(str.isalpha, paragraph[:200])) > 0.55 * len(paragraph[:200].strip()) and bool(
        _SENTENCE_END.search(paragraph)
    )


def _is_code(paragraph: str) -> bool:
    """Drawings and columns count as code, since they too need their spaces."""
    return len(_CODE_SIGN.findall(_ADDRESS.sub("", paragraph))) > len(paragraph) / 60


def _unwrapped(paragraph: str) -> list[str]:
    """A line runs on into the next where the next one's first word would not have fitted."""
    lines = [line.rstrip() for line in paragraph.split("\n") if line.strip()]
    width = max(map(len, lines))
    runs = [[lines[0].strip()]]
    for above, line in zip(lines, map(str.strip, lines[1:]), strict=False):
        was_full = _MIN_WRAPPED <= width <= 132 and len(above) + len(line.split()[0]) >= 0.85 * width
        if was_full and not _NEW_ITEM.match(line):
            runs[-1].append(line)
        else:
            runs.append([line])
    return [" ".join(run) for run in runs]
