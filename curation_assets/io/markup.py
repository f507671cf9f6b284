"""HTML that is all content, such as a post or a book's chapter, as Markdown. Pages go to an extractor instead."""

import re
from functools import cache
from typing import Any

# These private characters carry a table's cells and rows up to the table, which alone can fill in their spans.
_CELL, _ROW = "\U000f0001", "\U000f0002"
_MAX_SPAN = 100
_MAX_COLUMNS = 200
_MAX_REPEATED = 200
"""A longer text is not repeated in the cells that it spans."""


def markdown_of(html: str | bytes) -> str:
    """Headings, lists, tables and code keep their marks. Links and emphasis are plain text."""
    from turbohtml import parse

    text = parse(html).to_markdown(_options())
    return text.replace(_CELL, "").replace(_ROW, "").replace("\xa0", " ").replace("  \n", "\n")


def fenced(code: str, language: str = "") -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", code)), default=0))
    return f"{fence}{language}\n{code}\n{fence}"


@cache
def _options() -> Any:
    from turbohtml import Markdown

    return Markdown(
        inline=Markdown.Inline(strong="", emphasis="", strikethrough="hide"),
        links=Markdown.Links(ignore=True),
        images=Markdown.Images(mode="ignore"),
        escaping=Markdown.Escaping(mode="none", asterisks=False, underscores=False),
        converters={
            "sup": lambda element, text: _script("^", text),
            "sub": lambda element, text: _script("_", text),
            "td": _cell,
            "th": _cell,
            "tr": lambda element, text: f"{_ROW}{text}",
            "table": _table,
        },
    )


def _script(mark: str, text: str) -> str:
    """Without its mark, the exponent of 10^5 would make it 105."""
    text = text.strip()
    if not text or text in ("st", "nd", "rd", "th"):
        return text
    return f"{mark}{text}" if len(text) == 1 else f"{mark}{{{text}}}"


def _cell(element: Any, text: str) -> str:
    spans = (re.match(r"\s*([1-9][0-9]{0,3})", element.attr(name) or "") for name in ("rowspan", "colspan"))
    rows, columns = (min(int(span[1]), _MAX_SPAN) if span else 1 for span in spans)
    return f"{_CELL}{rows},{columns},{' '.join(text.split())}"


def _table(element: Any, text: str) -> str:
    """A grid in which a spanning cell's text stands in every place that it covers, so each value has its headings."""
    caption, *rows = text.split(_ROW)
    grid: list[dict[int, str]] = [{} for _ in rows]
    for top, row in enumerate(rows):
        left = 0
        for height, width, content in re.findall(f"{_CELL}([0-9]+),([0-9]+),([^{_CELL}]*)", row):
            content = content.strip()
            while left in grid[top]:
                left += 1
            places = range(left, max(left + 1, min(left + int(width), _MAX_COLUMNS)))
            for covered in grid[top : top + (int(height) if left < _MAX_COLUMNS else 1)]:
                covered.update(dict.fromkeys(places, content if len(content) <= _MAX_REPEATED else ""))
            grid[top][left] = content
    grid = [row for row in grid if any(row.values())]
    used = {place for row in grid for place, content in row.items() if content}
    filled = ([row.get(place, "") for place in range(max(row) + 1) if place in used] for row in grid)
    # A heading that spans the whole table is written once.
    alone = {row.partition(_CELL)[2].split(",", 2)[-1].strip() for row in rows if row.count(_CELL) == 1}
    lines = [
        cells[0] if set(cells) == {cells[0]} and cells[0] in alone else " | ".join(cells).strip() for cells in filled
    ]
    return "\n\n".join(filter(None, [caption.strip(), "\n".join(lines)]))
