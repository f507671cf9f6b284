"""Tables of data as grids, written a row to a line. Tables that only lay out a page are left as their paragraphs."""

from bisect import bisect_left
from collections.abc import Callable
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from curation_assets.stages.extract.blocks import segments as s
from curation_assets.stages.extract.blocks.elements import Numbers
from curation_assets.stages.extract.blocks.hints import BIT, code
from curation_assets.stages.extract.blocks.outline import PageOutline
from curation_assets.stages.extract.blocks.scales import Values

_CELL, _PRE, _TH = BIT["cell"], BIT["pre"], code("<th")
# The most blocks in a cell of data, without and with headings that show the table to be one.
_MAX_BLOCKS, _MAX_BLOCKS_UNDER_HEADINGS = 6, 40
# A longer text is written once, and the other places that it spans stay empty.
_MAX_REPEATED = 100
_MAX_SPAN = 1000


class Tables(NamedTuple):
    cells: Numbers
    """A row for each cell of the page: its table, its row and itself, as elements, and whether it is in a line."""
    row: Numbers
    """For each block, the row whose line it is written in, or 0."""
    table: Numbers
    """For each block in such a row, its table."""
    unit: Numbers
    """For each block in such a row, what stays or goes as a whole: a table of data, or else the row."""


def find_tables(page: PageOutline) -> Tables | None:
    """A table holds data when it has several rows and columns, and most of its cells hold a single block."""
    parent, tree = page.elements.parent, page.tree
    cells = (page.elements.hints & _CELL).nonzero()[0]
    cells = cells[tree[s.WITHIN, cells] & _PRE == 0]
    if not len(cells):
        return None
    rows = parent[cells]
    tables, (first, last), depth = parent[parent[rows]], tree[s.FIRST : s.LAST + 1, cells], tree[s.DEPTH, cells]
    held = last - first

    def count(groups: Numbers, where: Values | None = None) -> Values:
        """For each cell, how many cells of its row or table there are, or meet a condition."""
        return np.asarray(np.bincount(groups, where)[groups])

    width = count(rows)
    has_headings = count(tables, page.elements.tag(cells) == _TH) > 1
    is_nest = np.append((depth[1:] > depth[:-1]) & (first[1:] < last[:-1]), False)
    too_full = held > np.where(has_headings, _MAX_BLOCKS_UNDER_HEADINGS, _MAX_BLOCKS)
    is_data = (
        (count(tables, (width > 1) / width) > 1.5)
        & (count(tables, held == 1) >= count(tables, held > 1))
        & (has_headings | (count(tables, too_full | is_nest) == 0))
    )
    is_plain = count(rows, held > 1) == 0
    in_line = np.where(is_data, is_plain | has_headings | (width > 1), is_plain & (width > 1))
    in_line &= count(rows, is_nest | too_full) == 0

    first, held = first[in_line], held[in_line]
    blocks = np.repeat(first - held.cumsum() + held, held) + np.arange(held.sum())
    places = np.zeros((3, page.blocks.shape[1]), np.int64)
    places[:, blocks] = np.array([rows, tables, np.where(is_data, tables, rows)])[:, in_line].repeat(held, axis=1)
    return Tables(np.array([tables, rows, cells, in_line]).T, *places)


def row_lines(
    page: PageOutline, tables: Tables, wanted: Numbers, cell_text: Callable[[int, int], str]
) -> dict[int, str]:
    """The line of each row of the wanted tables. `cell_text` writes the blocks from one to before another."""
    cells = tables.cells[np.isin(tables.cells[:, 0], wanted)]
    cells = cells[cells[:, 0].argsort(kind="stable")]
    bounds = page.tree[s.FIRST : s.LAST + 1, cells[:, 2]].T
    lines: dict[int, str] = {}
    for _, table in groupby(np.hstack([cells, bounds]).tolist(), itemgetter(0)):
        lines |= _lines(
            [
                _Cell(row, cell_text(first, last) if in_line else "", *_spans(page, cell, row))
                for _, row, cell, in_line, first, last in table
            ]
        )
    return lines


class _Cell(NamedTuple):
    row: int
    text: str
    group: int
    """The head, body or foot of the table. A span ends with it."""
    columns: int
    rows: int


def _spans(page: PageOutline, cell: int, row: int) -> tuple[int, int, int]:
    group = page.elements.parent[row]
    if b'span="' not in page.start_tag(cell):
        return group, 1, 1
    columns, rows = page.number(cell, "colspan") or 1, page.number(cell, "rowspan")
    # A span of no rows runs to the end of its group.
    return group, min(max(columns, 1), _MAX_SPAN), 2**31 if rows == 0 else max(rows or 1, 1)


def _lines(cells: list[_Cell]) -> dict[int, str]:
    """Spanning cells are repeated, so that each value stands under its heading. Columns without a value go."""
    # Spans could make a small table enormous. Such a table is left out, since it cannot be written truthfully.
    budget = 16 * len(cells) + 256
    placed: dict[int, list[tuple[int, _Cell]]] = {}
    for _, group in groupby(cells, lambda cell: cell.group):
        from_above: list[tuple[int, _Cell]] = []
        for row, own in groupby(group, lambda cell: cell.row):
            placed[row] = _place(list(own), from_above)
            from_above = [
                (column, cell._replace(rows=cell.rows - 1, text=_repeated(cell)))
                for column, cell in placed[row]
                if cell.rows > 1
            ]
            if (budget := budget - len(placed[row])) < 0:
                return {}

    starts = sorted({column for row in placed.values() for column, cell in row if cell.text})
    lines = {}
    for row, in_row in placed.items():
        texts: list[str] = []
        with_text = [(column, cell) for column, cell in in_row if cell.text]
        for column, cell in with_text:
            place, end = bisect_left(starts, column), bisect_left(starts, column + cell.columns)
            copies = end - place - 1 if len(with_text) > 1 or place else 0
            texts += [""] * (place - len(texts)) + [cell.text] + [_repeated(cell)] * copies
        if (budget := budget - len(texts) // 2) < 0:
            return {}
        lines[row] = "| ".join(text if text.endswith("\n") or not text else f"{text} " for text in texts).strip()
    return lines


def _place(own: list[_Cell], from_above: list[tuple[int, _Cell]]) -> list[tuple[int, _Cell]]:
    """A row's cells with their columns. Its own take the places that those from above leave free."""
    placed, column, waiting = [], 0, from_above[::-1]
    for cell in own:
        while waiting and waiting[-1][0] <= column:
            placed.append(above := waiting.pop())
            column = max(column, above[0] + above[1].columns)
        placed.append((column, cell))
        column += cell.columns
    return placed + waiting[::-1]


def _repeated(cell: _Cell) -> str:
    return cell.text if len(cell.text) <= _MAX_REPEATED else ""
