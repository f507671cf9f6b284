"""Reading order. The page is cut into bands and columns along its white space, and each piece is read in turn."""

import re
from typing import NamedTuple

from curation_assets.io.pdf.lines import Line

_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_MAX_CUTS = 6
_MAX_BLOCKS = 500
"""A page with more, such as a map, keeps the order in which it is drawn."""

Extent = tuple[float, float]


class _Block(NamedTuple):
    """Lines that are drawn one after the other, each close below the last. Nothing comes between them."""

    number: int
    lines: list[Line]
    across: Extent
    down: Extent


def in_reading_order(lines: list[Line]) -> list[Line]:
    blocks = _blocks(lines)
    if not 1 < len(blocks) <= _MAX_BLOCKS:
        return lines
    leftwards = 2 * sum(_RIGHT_TO_LEFT.search(line.text) is not None for line in lines) > len(lines)
    return [line for block in _ordered(blocks, leftwards, _MAX_CUTS) for line in block.lines]


def follows(above: Line, below: Line) -> bool:
    """Whether the second line stands close below the first, in the same column."""
    overlap = min(above.right, below.right) - max(above.left, below.left)
    return overlap > -2 * below.size and 0 < below.y - above.y < 2.6 * max(above.size, below.size)


def _blocks(lines: list[Line]) -> list[_Block]:
    runs: list[list[Line]] = []
    for line in lines:
        last = runs[-1][-1] if runs else None
        if last and follows(last, line) and line.y - last.y < 1.7 * line.size:
            runs[-1].append(line)
        else:
            runs.append([line])
    return [
        _Block(
            number,
            run,
            (min(line.left for line in run), max(line.right for line in run)),
            (run[0].y - 0.7 * run[0].size, run[-1].y),
        )
        for number, run in enumerate(runs)
    ]


def _ordered(blocks: list[_Block], leftwards: bool, cuts: int) -> list[_Block]:
    if len(blocks) == 1 or not cuts:
        return sorted(blocks)
    pieces = _columns(blocks)[:: -1 if leftwards else 1]
    if len(pieces) == 1:
        pieces = _bands(blocks)
    if len(pieces) == 1:
        return sorted(blocks)
    return [block for piece in pieces for block in _ordered(piece, leftwards, cuts - 1)]


def _columns(blocks: list[_Block]) -> list[list[_Block]]:
    """Columns of a table are no columns of text: its rows are read across."""
    columns = _split(blocks, "across")
    is_text = any(len(line.text) > 20 for block in columns[-1] for line in block.lines)
    return columns if is_text else [blocks]


def _bands(blocks: list[_Block]) -> list[list[_Block]]:
    """Where paragraphs of two columns happen to end at one height, the columns go on, so those bands are one."""
    bands: list[list[_Block]] = []
    for band in _split(blocks, "down"):
        if bands and len(_columns(bands[-1])) > 1 and len(_columns(bands[-1] + band)) > 1:
            bands[-1] += band
        else:
            bands.append(band)
    return bands


def _split(blocks: list[_Block], axis: str) -> list[list[_Block]]:
    """The groups that white space parts along an axis."""
    groups: list[list[_Block]] = []
    reached = float("-inf")
    for block in sorted(blocks, key=lambda block: getattr(block, axis)):
        start, end = getattr(block, axis)
        if start > reached or not groups:
            groups.append([])
        groups[-1].append(block)
        reached = max(reached, end)
    return groups
