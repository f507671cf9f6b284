"""Running heads, footers and page numbers: groups of lines that stand apart from the text at a page's edge."""

import re
from collections import Counter
from collections.abc import Iterator

from curation_assets.io.pdf.lines import Line, Sheet

_ZONE = 0.17
"""The share of a page's height, at its top and at its bottom, in which they are looked for."""
_OUTER_ZONE = 0.085
"""This far out lies the margin of a usual page, where small print goes even if no other page repeats it."""
_MAX_ROWS = 4
_SMALL_PRINT = 10
_PAGE_NUMBER = re.compile(
    r"\W*(?:(?:page|p|seite|página|pagina)\.? ?)?(?:\d{1,4}|(?=[ivx])x{0,3}(?:ix|iv|v?i{0,3}))"
    r"(?: ?(?:/|of|von|de) ?\d+)?\W*",
    re.IGNORECASE,
)
_IMPRINT = re.compile(r"©|\bdownload(?:ed from| date)|\ball rights reserved|\bissn\b|\bdoi\b", re.IGNORECASE)


def without_margins(sheets: list[Sheet], body: float) -> list[list[Line]]:
    edges = [[list(_groups(sheet, side)) for side in (1, -1)] for sheet in sheets]
    seen = Counter(
        key for page in edges for key in {_key(line) for edge in page for _, group in edge for line in group}
    )
    least = 2 if len(sheets) <= 6 else 3
    pages = []
    for sheet, page in zip(sheets, edges, strict=True):
        removed: set[int] = set()
        for edge in page:
            for depth, group in edge:
                running = [line for line in group if seen[_key(line)] >= least and line.size < 1.3 * body]
                if not (2 * len(running) >= len(group) or _is_marginal(group, depth, body)):
                    break
                removed.update(map(id, group))
        pages.append([line for line in sheet.lines if id(line) not in removed])
    # A label or a ticket may have no other text.
    return pages if any(pages) else [sheet.lines for sheet in sheets]


def _groups(sheet: Sheet, side: int) -> Iterator[tuple[float, list[Line]]]:
    """From the top (1) or the bottom (-1) inwards, each with how far in it reaches, as a share of the height."""
    edge, height = sheet.top if side > 0 else sheet.bottom, max(1, sheet.bottom - sheet.top)
    lines = sorted((line for line in sheet.lines if line.y <= sheet.bottom + line.size), key=lambda line: side * line.y)
    group: list[Line] = []
    for line, following in zip(lines, [*lines[1:], None], strict=False):
        group.append(line)
        depth = side * (line.y - edge) / height
        if depth > _ZONE or len({round(each.y / each.size) for each in group}) > _MAX_ROWS:
            return
        if following is None or abs(following.y - line.y) > 1.75 * min(line.size, following.size):
            yield depth, group
            group = []


def _key(line: Line) -> tuple[str, int]:
    """What stays the same from page to page."""
    return re.sub(r"[\d\s]+", "", line.text.lower()), round(line.y / 12)


def _is_marginal(group: list[Line], depth: float, body: float) -> bool:
    if all(_PAGE_NUMBER.fullmatch(line.text) for line in group):
        return max(line.size for line in group) < 1.3 * body
    if max(line.size for line in group) > max(1.1 * body, _SMALL_PRINT):
        return False
    words = [word for line in group for word in line.text.split()]
    is_one_row = max(line.y for line in group) - min(line.y for line in group) < body / 2
    is_sentence = any(line.text.endswith((".", ":", "?")) or line.text[0].islower() for line in group)
    is_small = max(line.size for line in group) < 0.95 * body
    # A footnote and a heading begin with a number too, but not far from the rest of their row.
    has_number = any(_PAGE_NUMBER.fullmatch(line.text) for line in group) or words[-1].isdecimal()
    is_spread = all(line.is_sparse for line in group)
    if is_one_row and (has_number or is_spread) and not is_sentence and depth < 0.125 and len(words) < 16:
        return True
    if is_small and any(_IMPRINT.search(line.text) for line in group):
        return True
    return depth < _OUTER_ZONE and (is_small or depth < _OUTER_ZONE * 0.6) and not (is_sentence and len(words) > 12)
