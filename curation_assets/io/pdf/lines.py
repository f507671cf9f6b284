"""A page's lines, with their places. PDFium is asked about a few characters of each line, since every call costs."""

import ctypes
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

SOFT_HYPHEN = "\ufffe"
"""PDFium puts this for a hyphen at a line's end."""

_LINE = re.compile(rf"[^\s{SOFT_HYPHEN}](?:[^\r\n{SOFT_HYPHEN}]*{SOFT_HYPHEN}|[^\r\n]*[^\s])?")
_PROBE = re.compile("[!-/:-~]")
_WORD_GAP = re.compile(r"(?<=\S) +(?=\S)")
_POWER_OF_TEN = re.compile(r"(?<![\d.,])10([−–-]?\d{1,3})\b")
# TeX's bitmap fonts give only a glyph's place in the font, and these places are control characters.
_TEX_GLYPHS = dict(zip("\x0b\x0c\x0e\x0f\x1b\x1c\x1d\x1e\x1f\x10\x11\x15\x16", "ﬀﬁﬃﬄﬀﬁﬂﬃﬄ“”–—", strict=True))
_TEX_GLYPH = re.compile(f"[{''.join(_TEX_GLYPHS)}](?:(?=[a-z]|[A-Z][a-z]|\\d)|(?<=[a-z].)|(?<=[a-z][.,].))")
_COLUMN_CHARACTERS = 20
_SCAN_CHARACTERS = 150


@dataclass(slots=True)
class Line:
    """Places are in points, as the line is read: `y` is the baseline and grows downwards."""

    text: str
    left: float
    right: float
    y: float
    size: float
    turns: int = 0
    """The quarter turns by which it is rotated."""
    pitch: float = 0
    """The width of its characters if they all have the same, as in a listing."""

    @property
    def is_sparse(self) -> bool:
        """Whether it is far wider than its letters need, as a table's row is."""
        return not self.pitch and self.text.isascii() and self.right - self.left > 0.72 * self.size * len(self.text)


class Sheet(NamedTuple):
    lines: list[Line]
    top: float
    bottom: float
    is_scan: bool


def body_size(lines: Iterable[Line]) -> float:
    """The font size in which most characters are set."""
    sizes: Counter[float] = Counter()
    for line in lines:
        sizes[round(line.size, 1)] += len(line.text)
    return max(sizes, key=sizes.__getitem__, default=10) or 10


def read_sheet(page: Any) -> Sheet:
    with closing(page), closing(page.get_textpage()) as text_page:
        characters = _Characters(text_page)
        spans = [match.span() for match in _LINE.finditer(characters.text)]
        lines = [characters.line(*span) for span in spans]
        if characters.has_lines_across_columns(spans, lines):
            lines = [characters.line(*piece) for span in spans for piece in characters.columns_of(*span)]
        box = page.get_bbox()
        is_scan = sum(len(line.text) for line in lines) < _SCAN_CHARACTERS and _is_picture(page, box)
    turns = Counter(line.turns for line in lines for _ in range(len(line.text) // 10 + 1))
    usual = max(turns, key=turns.__getitem__, default=0)
    top, bottom = _extent(box, usual)
    upright = [line for line in lines if line.turns == usual and top <= line.y <= bottom + line.size]
    # Libraries stamp their name up the margin. Other rotated text is a table or a figure's label, and follows the rest.
    rotated = [line for line in lines if line.turns != usual and not _in_margin(line, box)]
    for place, line in enumerate(rotated):
        line.y = bottom + (place + 9) * 2 * line.size
    return Sheet([*_rejoined(upright), *rotated], top, bottom, is_scan)


def _turned(x: float, y: float, turns: int) -> tuple[float, float]:
    return ((x, -y), (y, x), (-x, y), (-y, -x))[turns]


def _extent(box: tuple[float, ...], turns: int) -> list[float]:
    """The page's top and bottom, for text that is turned so."""
    return sorted(_turned(*corner, turns)[1] for corner in ((box[0], box[1]), (box[2], box[3])))


def _in_margin(line: Line, box: tuple[float, ...]) -> bool:
    top, bottom = _extent(box, line.turns)
    return min(line.y - top, bottom - line.y) < 0.1 * (bottom - top)


def _is_picture(page: Any, box: tuple[float, ...]) -> bool:
    from pypdfium2 import raw

    bounds = (picture.get_bounds() for picture in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE], max_depth=3))
    area = sum(abs((right - left) * (top - bottom)) for left, bottom, right, top in bounds)
    return bool(area > 0.5 * abs((box[2] - box[0]) * (box[3] - box[1])))


def _rejoined(lines: list[Line]) -> Iterator[Line]:
    """PDFium ends a line at a raised or lowered character, so pieces that go on along one baseline are joined."""
    last = None
    for line in lines:
        size = max(line.size, last.size) if last else 0
        if last and abs(line.y - last.y) < 0.6 * size and -0.7 * size < (gap := line.left - last.right) < size:
            is_raised = line.size < 0.9 * last.size and line.y < last.y - 0.2 * size and last.text[-1].isdecimal()
            last.text += ("^" if is_raised else " " if gap > 0.15 * size else "") + line.text
            last.right = max(last.right, line.right)
            if line.size > last.size and 2 * len(line.text) > len(last.text):
                last.y, last.size = line.y, line.size
            continue
        if last:
            yield last
        last = line
    if last:
        yield last


class _Characters:
    def __init__(self, text_page: Any) -> None:
        from pypdfium2 import raw

        self._raw, self._page = raw, text_page.raw
        self._box, self._matrix = raw.FS_RECTF(), raw.FS_MATRIX()
        self._x, self._y = ctypes.c_double(), ctypes.c_double()
        count = max(0, raw.FPDFText_CountChars(self._page))
        units = np.zeros(2 * count + 2, np.uint16)
        size = raw.FPDFText_GetText(self._page, 0, count, units.ctypes.data_as(ctypes.POINTER(ctypes.c_ushort)))
        # One character for each UTF-16 unit, so that places in the text are PDFium's.
        self.text = units[: max(0, size - 1)].astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")
        self.text = _TEX_GLYPH.sub(lambda glyph: _TEX_GLYPHS[glyph[0]], self.text)
        self._is_aligned = len(self.text) == count

    def line(self, start: int, end: int) -> Line:
        # Of two characters, the larger is less likely to be an index or a footnote's mark.
        size, turns, place = max(self._font(start + (end - start) * third // 3) for third in (1, 2))
        self._raw.FPDFText_GetCharOrigin(self._page, place, self._x, self._y)
        edges = [*self._edges(start, turns), *self._edges(end - 1, turns)]
        text = self.text[start:end]
        if "10" in text:
            text = _POWER_OF_TEN.sub(lambda power: self._with_exponent(power, start), text)
        y = _turned(self._x.value, self._y.value, turns)[1]
        return Line(text, min(edges), max(edges), y, size, turns, self._pitch(start, end, turns, edges[1] - edges[0]))

    def _pitch(self, start: int, end: int, turns: int, first: float) -> float:
        """Digits and Chinese characters are of one width in any font, so only other ASCII characters are compared."""
        found = (_PROBE.search(self.text, start + (end - start) * sixth // 6, end) for sixth in range(1, 6))
        probes = [probe.start() for probe in found if probe]
        widths = (right - left for left, right in (self._edges(place, turns) for place in probes))
        is_even = len({self.text[place] for place in probes}) > 2 and all(
            abs(width - first) < 0.03 * first for width in widths
        )
        return first if is_even else 0

    def has_lines_across_columns(self, spans: list[tuple[int, int]], lines: list[Line]) -> bool:
        """Some programs draw a page row by row. A few of the long lines show whether they share a wide gap."""
        long = [span for span, line in zip(spans, lines, strict=True) if line.right - line.left > 28 * line.size]
        tried = long[1 :: len(long) // 5 + 1] if len(long) > 8 else long
        starts = Counter(round(self._edges(start)[0] / 4) for span in tried for start, _ in self.columns_of(*span)[1:])
        return max(starts.values(), default=0) >= max(2, len(tried) / 3)

    def columns_of(self, start: int, end: int) -> list[tuple[int, int]]:
        """The line's pieces between gaps wider than a letter is high. The cells of a table are too short to count."""
        size, bounds = self._font(start)[0], [start]
        for gap in _WORD_GAP.finditer(self.text, start, end):
            if self._edges(gap.end())[0] - self._edges(gap.start() - 1)[1] > size:
                bounds += gap.span()
        pieces = list(pairwise([*bounds, end]))[::2]
        is_prose = 2 * sum(stop - first >= _COLUMN_CHARACTERS for first, stop in pieces) >= len(pieces)
        return pieces if is_prose else [(start, end)]

    def _with_exponent(self, power: re.Match[str], offset: int) -> str:
        base, last = (self._font(offset + place)[0] for place in (power.start(), power.end() - 1))
        return f"10^{power[1]}" if last < 0.9 * base else power[0]

    def _index(self, place: int) -> int:
        return place if self._is_aligned else int(self._raw.FPDFText_GetCharIndexFromTextIndex(self._page, place))

    def _font(self, place: int) -> tuple[float, int, int]:
        """The size and quarter turns of the character here, or of the next if this is a space, and its index."""
        while self.text[place].isspace():
            place += 1
        index, matrix = self._index(place), self._matrix
        self._raw.FPDFText_GetMatrix(self._page, index, matrix)
        size = abs(self._raw.FPDFText_GetFontSize(self._page, index)) * math.hypot(matrix.c, matrix.d)
        angle = math.atan2(matrix.b, matrix.a)
        if not (0.5 < size < 1000 and math.isfinite(angle)):
            return 10, 0, index
        return size, round(angle / (math.pi / 2)) % 4, index

    def _edges(self, place: int, turns: int = 0) -> list[float]:
        box = self._box
        self._raw.FPDFText_GetLooseCharBox(self._page, self._index(place), box)
        return sorted((_turned(box.left, box.top, turns)[0], _turned(box.right, box.bottom, turns)[0]))
