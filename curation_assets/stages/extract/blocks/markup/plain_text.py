"""Prose in <pre>, as in mail archives, standards and old books, becomes paragraphs. Its code stays a listing."""

import re
from itertools import groupby, pairwise
from typing import TYPE_CHECKING

from curation_assets.stages.extract.blocks.markup.listings import MAYBE_PROSE, SURELY_CODE

if TYPE_CHECKING:
    from turbohtml import Document, Element

_SAYS_CODE = f'.{SURELY_CODE}, [class*="lang"], [class*="highlight"] > *, [class*="listing"], [class*="brush"]'
_HIGHLIGHTED = "code, span[class] + span[class], li, td"
_BLANK_LINES = re.compile(r"\n(?>(?:[ \t\xa0\f]*+\n)+)")
_NOT_CODE = re.compile(r"<?https?://\S+|<?(?<![\w.+-])[\w.+-]++@[\w.-]+>?|^[ >]*>", re.MULTILINE)
_CODE_SIGN = re.compile(r"[{}<>=_|\\#@^~`]|[;(]$|\w\((?!\d\))|^[ \t]*(?://|/\*|%|;|\$|\"\"\")", re.MULTILINE)
_COLUMN = re.compile(r"[^\s.](?: {3,}+|\t++)(?=\S)")
_SENTENCE_END = re.compile(r"[^\W\d][\"”')]?[.!?:](?:\s|$)|[。！？।؟]")
_NEW_ITEM = re.compile(r"[-*•>]|\(?\w{1,2}[.)] |[A-Z][\w-]+: ")
_MIN_PROSE = 400
# The widths to which people wrap text by hand.
_WRAPPED = range(50, 133)


def unwrap_prose(document: "Document", listings: list["Element"]) -> None:
    plain = [pre for pre in listings if not pre.matches(_SAYS_CODE) and not pre.select_one(_HIGHLIGHTED)]
    if not plain:
        return
    is_the_page = sum(len(pre.text) for pre in plain) > sum(map(len, document.stripped_strings)) / 2
    for pre in plain:
        was_no_pre = pre.has_class(MAYBE_PROSE)
        if not (is_the_page or was_no_pre or len(pre.text) >= _MIN_PROSE):
            continue
        paragraphs = [paragraph for paragraph in _BLANK_LINES.split(_plain_text(pre)) if paragraph.strip()]
        size, prose = sum(map(len, paragraphs)), sum(map(len, filter(_is_prose, paragraphs)))
        # Within an article, a <pre> that mixes prose with anything else is an example, and stays whole.
        has_code = any(map(_is_code, paragraphs))
        if prose > size * (0.5 if is_the_page else 0.8 if not has_code else 1) or (was_no_pre and not has_code):
            _replace(pre, paragraphs)


def _plain_text(pre: "Element") -> str:
    from turbohtml import Text

    line_ends = pre.select("br") + pre.select("div:not(:has(br, div))")
    for line_end in line_ends:
        line_end.insert_after(Text("\n"))
    if line_ends:
        pre.text = pre.text
    return pre.text


def _replace(pre: "Element", paragraphs: list[str]) -> None:
    from turbohtml import Element, Text

    pre.clear()
    pre.tag = "div"
    for is_code, group in groupby(paragraphs, _is_code):
        if is_code:
            pre.append(Element("pre", None, [Text("\n\n".join(group))]))
        else:
            for paragraph in group:
                nodes = [node for line in _unwrapped(paragraph) for node in (Element("br"), Text(line))]
                pre.append(Element("p", None, nodes[1:]))


def _is_prose(paragraph: str) -> bool:
    sample = " ".join(paragraph[:400].split())
    is_words = len(sample) >= 30 and sum(map(str.isalpha, sample)) > 0.5 * len(sample)
    return is_words and bool(_SENTENCE_END.search(paragraph)) and not _is_code(paragraph)


def _is_code(paragraph: str) -> bool:
    """Drawings, columns and nested lines count as code, since they too need their spaces."""
    lines = paragraph.strip("\n").split("\n")
    if len(lines) > 1 and sum(bool(_COLUMN.search(line)) for line in lines) > len(lines) / 2:
        return True
    is_nested = len({len(line) - len(line.lstrip()) for line in lines}) > 1
    if is_nested and not _SENTENCE_END.search(lines[-1]) and len(paragraph) < _WRAPPED.start * len(lines) * 0.6:
        return True
    return len(_CODE_SIGN.findall(_NOT_CODE.sub("", paragraph))) > max(len(paragraph) / 60, 1)


def _unwrapped(paragraph: str) -> list[str]:
    """A line runs on into the next where the next one's first word would not have fitted."""
    lines = [line.rstrip() for line in paragraph.split("\n") if line.strip()]
    width = max(map(len, lines))
    runs = [[lines[0].strip()]]
    for above, line in pairwise(lines):
        was_full = width in _WRAPPED and len(above) + len(line.split()[0]) >= 0.85 * width
        if was_full and not _NEW_ITEM.match(line.lstrip()):
            runs[-1].append(line.lstrip())
        else:
            runs.append([line.lstrip()])
    return [" ".join(run) for run in runs]
