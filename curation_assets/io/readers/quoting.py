"""Whether a TSV file quotes its cells.

Spreadsheets and pandas do, and most other programs do not. Read as quoted, a file of the second kind loses its
quotation marks, and a quotation that runs over several rows merges them.
"""

import re
from collections.abc import Sequence

_QUOTED_CELL = r' *"[^"]*+(?>(?:""[^"]*+)*)"'
_CLOSED_CELLS = re.compile(rf'(?>(?:(?:{_QUOTED_CELL}|[^"\t\n]*+)\t)*)')
_OPEN_CELL = re.compile(r' *"[^"]*+(?>(?:""[^"]*+)*)')
_WELL_QUOTED_ROW = re.compile(rf'{_CLOSED_CELLS.pattern}(?:{_QUOTED_CELL}|[^"\t\n]*+)(?:\n|\Z)')
_DOUBLED_QUOTE = re.compile(r'[^"\t\n]""|""[^"\t\n]')


def opens_quote(line: str) -> bool:
    """Whether the line ends inside a quoted cell."""
    closed = _CLOSED_CELLS.match(line) if '"' in line else None
    return closed is not None and _OPEN_CELL.fullmatch(line, closed.end()) is not None


def shows_quoting(lines: Sequence[str], width: int) -> bool | None:
    """What the first telling row of a table with so many columns shows, or None if no row tells."""
    text, position = "".join(lines), 0
    while (quote := text.find('"', position)) >= 0:
        position = text.rfind("\n", 0, quote) + 1
        row = _WELL_QUOTED_ROW.match(text, position)
        own = (row[0] if row else text[position:]).removesuffix("\n").split("\n")
        if not row and not opens_quote(own[0]):
            return False  # A writer that quotes never leaves a bare quotation mark.
        if row and _DOUBLED_QUOTE.search(row[0]):
            return True
        if width > 1 and (len(own) > 1 or own[0].count("\t") >= width or not row):
            return not _are_rows(own, width)
        if not row:
            # With one column, only a quote that ends where no quoted cell could shows anything.
            return None if opens_quote(text[position:]) else False
        position = row.end()
    return None


def _are_rows(lines: list[str], width: int) -> bool:
    """Whether most lines of what would be one quoted row are whole rows themselves, and not indented code."""
    whole = [line.count("\t") == width - 1 and not line.startswith("\t") for line in lines[1:] if line.strip()]
    return lines[0].count("\t") == width - 1 and 2 * sum(whole) >= len(whole) and (any(whole) or len(lines) == 1)
