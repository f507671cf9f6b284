"""The chosen blocks as text, with Markdown's marks for headings, lists, table rows and code."""

import re
import textwrap
import unicodedata
from functools import partial

import numpy as np

from curation_assets.stages.extract.blocks import segments as s
from curation_assets.stages.extract.blocks.choosing import choose
from curation_assets.stages.extract.blocks.elements import Numbers
from curation_assets.stages.extract.blocks.features import Measures
from curation_assets.stages.extract.blocks.hints import BIT, code
from curation_assets.stages.extract.blocks.lists import item_marks
from curation_assets.stages.extract.blocks.outline import PageOutline
from curation_assets.stages.extract.blocks.scales import Values
from curation_assets.stages.extract.blocks.tables import Tables, find_tables, row_lines

_HEADING, _ITEM, _PRE, _CONCEALED = (BIT[hint] for hint in ("heading", "item", "pre", "concealed"))
# Quotations and the entries of a reference repeat themselves on purpose.
_MAY_REPEAT = BIT["quote"] | BIT["definition"] | BIT["manual"]
_LEVELS = {code(f"<h{level}"): level for level in range(1, 7)}
_PARAGRAPH = 80
# A bar in a cell is escaped, except within a formula, where that would make it a double bar.
_BAR = re.compile(r"\$\$?[^$\s][^$]*(?<! )\$|\|")


def render(measures: Measures, chances: Values) -> str:
    tables = find_tables(measures.page)
    return unicodedata.normalize("NFC", _write(measures.page, choose(measures, chances, tables), tables))


def _write(page: PageOutline, kept: Numbers, tables: Tables | None) -> str:
    text = page.text.tobytes()
    starts, ends, holders = page.blocks[s.START : s.HOLDER + 1, kept]
    hints = page.tree[s.WITHIN][holders]
    marks = item_marks(page, kept) if (hints & _ITEM).any() else {}
    rows = in_tables = np.zeros_like(kept)
    lines: dict[int, str] = {}
    if tables and (rows := tables.row[kept]).any():
        in_tables = tables.table[kept]
        blocks = np.array([*page.blocks[: s.END + 1], page.tree[s.WITHIN, page.blocks[s.HOLDER]] & _PRE]).T.tolist()
        lines = row_lines(page, tables, in_tables, partial(_cell_text, text, blocks))

    pieces: list[str] = []
    paragraphs: set[str] = set()
    last_table, after_item = 0, False
    for block, start, end, holder, within, row, table in zip(
        *np.array([kept, starts, ends, holders, hints, rows, in_tables]).tolist(), strict=True
    ):
        line, gap = text[start:end].decode(), "\n\n"
        if row:
            line, gap = lines.pop(row, ""), "\n" if table == last_table else gap
        elif within & _PRE:
            line = _fenced(line, _language(page, holder))
        elif within & _CONCEALED and ("</" in line or '{"' in line):
            continue  # Markup or data that a page keeps for its scripts.
        elif line in paragraphs and not within & _MAY_REPEAT:
            continue  # A copy for another size of screen.
        else:
            if len(line) >= _PARAGRAPH and line[0] != "$":
                paragraphs.add(line)
            if within & _HEADING:
                label = marks.get(block, "").lstrip(" -")
                line = "#" * _level(page, holder) + " " + label + line.replace("\n", " ")
            elif block in marks:
                line, gap = marks[block] + line, "\n" if after_item else gap
        if line:
            pieces += gap, line
        last_table, after_item = table, block in marks
    return "".join(pieces[1:])


def _level(page: PageOutline, element: int) -> int:
    while (level := _LEVELS.get(page.elements.names[page.elements.first_name[element]])) is None:
        element = page.elements.parent[element]
    return level


def _language(page: PageOutline, element: int) -> str:
    while page.tree[s.WITHIN, page.elements.parent[element]] & _PRE:
        element = page.elements.parent[element]
    return page.attribute(element, "lang") if page.start_tag(element).startswith(b"<pre ") else ""


def _cell_text(text: bytes, blocks: list[list[int]], first: int, last: int) -> str:
    """A cell's blocks run on in one line, but for code of several lines, which would lose its meaning."""
    cell = ""
    for start, end, is_code in blocks[first:last]:
        part = text[start:end].decode()
        if is_code and "\n" in part.strip():
            cell += f"\n{_fenced(part)}\n"
        else:
            gap = " " if cell and not cell.endswith("\n") else ""
            cell += gap + _BAR.sub(_escaped, part.strip().replace("\n", " "))
    return cell


def _escaped(found: re.Match[str]) -> str:
    return r"\|" if found[0] == "|" else found[0]


def _fenced(listing: str, language: str = "") -> str:
    listing = textwrap.dedent(listing).strip("\n").rstrip()
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", listing))])
    return listing and f"{fence}{language}\n{listing}\n{fence}"
