"""The marks of list items, as a reader sees them: `-`, `3.`, `B.` or `iv.`."""

import re
from itertools import groupby
from operator import itemgetter

import numpy as np

from curation_assets.stages.extract.blocks import segments as s
from curation_assets.stages.extract.blocks.elements import Numbers
from curation_assets.stages.extract.blocks.hints import BIT, code
from curation_assets.stages.extract.blocks.outline import PageOutline

_ITEM, _ORDERED = BIT["item"], code("<ol")
_MAX_INDENT = 8
# A style overrules the attribute `type`. Class names are often the style's own.
_STYLE = re.compile(rb"(?i)(lower|upper)-(alpha|latin|roman)|list-style[^;\"]*decimal")
_CLASS = re.compile(rb'class="[^"]*\b(lower|upper)(alpha|roman)')
_TYPE = re.compile(rb' type="([aAiI1])"')
_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
_ROMAN |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}


def item_marks(page: PageOutline, kept: Numbers) -> dict[int, str]:
    """The indentation and mark before each kept block that opens a list item."""
    items = (page.elements.hints & _ITEM).nonzero()[0]
    (first, last), lists = page.tree[s.FIRST : s.LAST + 1, items], page.elements.parent[items]
    depths = np.arange(len(items)) - np.sort(last).searchsorted(first, "right")
    wanted = (last > first) & (kept.take(kept.searchsorted(first), mode="clip") == first)
    labels: dict[int, str] = {}
    if ordered := set(lists[wanted & (page.elements.tag(lists) == _ORDERED)].tolist()):
        members = sorted(pair for pair in zip(lists.tolist(), items.tolist(), strict=True) if pair[0] in ordered)
        for one, pairs in groupby(members, itemgetter(0)):
            labels |= _labels(page, one, [item for _, item in pairs])
    return {
        block: "  " * min(depth, _MAX_INDENT) + labels.get(item, "- ")
        for block, depth, item in np.array([first, depths, items]).T[wanted].tolist()
    }


def _labels(page: PageOutline, ordered: int, items: list[int]) -> dict[int, str]:
    step = -1 if b' reversed="' in page.start_tag(ordered) else 1
    start = page.number(ordered, "start")
    number = start if start is not None else len(items) if step < 0 else 1
    labels, kind = {}, _kind(page.start_tag(ordered)) or "1"
    for item in items:
        if (value := page.number(item, "value")) is not None:
            number = value
        labels[item] = f"{_label(number, _kind(page.start_tag(item)) or kind)}. "
        number += step
    return labels


def _kind(tag: bytes) -> str | None:
    """One of the values of the attribute `type`."""
    if style := _STYLE.search(tag) or _CLASS.search(tag):
        kind = "1" if not style[1] else "i" if style[2].lower() == b"roman" else "a"
        return kind.upper() if (style[1] or b"").lower() == b"upper" else kind
    return given[1].decode() if (given := _TYPE.search(tag)) else None


def _label(number: int, kind: str) -> str:
    if kind == "1" or not 0 < number < 4000:
        return str(number)
    label = ""
    if kind in "iI":
        for letters, worth in _ROMAN.items():
            times, number = divmod(number, worth)
            label += letters * times
    while number:
        number, letter = divmod(number - 1, 26)
        label = chr(ord("a") + letter) + label
    return label.upper() if kind.isupper() else label
