"""Lines joined into paragraphs: within a column by their spacing and length, and over columns and pages."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from curation_assets.io.pdf.lines import SOFT_HYPHEN, Line
from curation_assets.io.pdf.order import follows

_BULLET = re.compile(r"[•◦▪■●‣∙·*–\uf0b7\uf0a7-]\s")
_NUMBERED = re.compile(r"(?:\(?(?:\d{1,2}|[a-z]|[ivx]{2,4})[.)]|\[\d{1,3}\])\s")
_SENTENCE_END = re.compile(r"[.!?:;。！？؟।][\"'”’)\]]*\d{0,2}$")
_CAPTION = re.compile(r"(?:fig(?:ure|ura|\.)?|tab(?:le|la|elle|leau|\.)|abb(?:ildung|\.)) ?\d+ ?[.:|]", re.IGNORECASE)
_UNSPACED = re.compile("[\u0e00-\u0eff\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]")
_BROKEN_ADDRESS = re.compile(r"(?:https?:|www\.)\S*[/._=:-]$|https?:$")
_MAX_INDENT = 80
_MAX_INTERRUPTIONS = 12
"""The footnotes, captions and the like that may stand between the two halves of a paragraph."""


@dataclass(slots=True)
class _Paragraph:
    lines: list[Line]
    right: float
    """Where the lines of its column end."""
    opens_column: bool
    is_close: bool = False
    """Whether it is the next line of a list or a table, with no space above it."""
    indent: int = 0


def paragraphs(pages: list[list[Line]], body: float) -> str:
    spacing = _usual_spacing(pages)
    _forget_pitch_of_typescript([line for lines in pages for line in lines])
    done: list[_Paragraph] = []
    for lines in pages:
        fresh = True
        for paragraph in _of_page(lines, spacing):
            fresh = fresh or paragraph.opens_column
            if fresh and (start := _first_half(done, paragraph, body)):
                start.lines, start.right = start.lines + paragraph.lines, paragraph.right
            else:
                done.append(paragraph)
            fresh = fresh and _interrupts(paragraph, body)
    return "".join(
        ("\n" if each.is_close else "\n\n") + " " * each.indent + _text(each.lines) for each in done
    ).lstrip()


def _forget_pitch_of_typescript(lines: list[Line]) -> None:
    """Where nearly all is set in one width, that marks no listing."""
    if sum(len(line.text) for line in lines if line.pitch) > 0.75 * sum(len(line.text) for line in lines):
        for line in lines:
            line.pitch = 0


def _usual_spacing(pages: list[list[Line]]) -> float:
    """The distance between baselines, in font sizes."""
    pairs = (pair for lines in pages for pair in pairwise(lines) if len(pair[0].text) > 30 and follows(*pair))
    found = Counter(round((below.y - above.y) / below.size, 1) for above, below in pairs)
    return max(1.1, max(found, key=found.__getitem__, default=1.2))


def _of_page(lines: list[Line], spacing: float) -> Iterator[_Paragraph]:
    runs: list[list[Line]] = []
    for line in lines:
        if runs and follows(runs[-1][-1], line) and _same_size(runs[-1][-1], line):
            runs[-1].append(line)
        else:
            runs.append([line])
    for run in runs:
        # A few lines may stick out, with an address that could not be broken.
        right = sorted(line.right for line in run)[-1 - len(run) // 10]
        steps = [below.y - above.y for above, below in pairwise(run)]
        step = max(min(steps), spacing * run[0].size) if len(steps) > 2 else spacing * run[0].size
        margin = min((line.left for line in run if line.pitch), default=0)
        paragraph = _Paragraph(run[:1], right, opens_column=True)
        for above, line in pairwise(run):
            is_close = line.y - above.y < 1.22 * step
            if is_close and _goes_on(paragraph, line):
                paragraph.lines.append(line)
            else:
                yield paragraph
                is_close = is_close and bool(line.pitch or not _SENTENCE_END.search(above.text[-9:]))
                indent = round((line.left - margin) / line.pitch) if line.pitch and above.pitch else 0
                paragraph = _Paragraph([line], right, False, is_close, min(indent, _MAX_INDENT))
        yield paragraph


def _same_size(one: Line, other: Line) -> bool:
    return abs(one.size - other.size) < 0.13 * max(one.size, other.size)


def _is_full(paragraph: _Paragraph, following: Line) -> bool:
    """Whether its last line ends because the next word would not have fitted."""
    last, word = paragraph.lines[-1], following.text.partition(" ")[0]
    if last.is_sparse and not word[0].islower():
        return False
    letters = 1 if _UNSPACED.match(word) else len(word) + 1
    needed = (following.right - following.left) / len(following.text) * letters
    return last.right - last.left > 9 * last.size and last.right + needed + 1.5 * last.size > paragraph.right


def _goes_on(paragraph: _Paragraph, line: Line) -> bool:
    last = paragraph.lines[-1]
    if last.text.endswith(SOFT_HYPHEN):
        return True
    if last.pitch and line.pitch and not _is_in_address(last.text, line.text):
        return False
    has_ended, is_full = _SENTENCE_END.search(last.text[-9:]) is not None, _is_full(paragraph, line)
    shift = (line.left - last.left) / line.size
    if _BULLET.match(line.text) and (has_ended or not is_full or line.text[0] not in "–-*" or shift < -0.5):
        return False
    if _NUMBERED.match(line.text) and (has_ended or not is_full or shift < -0.5):
        return False
    if not is_full:  # Ragged text, and text that flows around a picture.
        is_long = last.right - last.left > 0.7 * (paragraph.right - last.left) and len(last.text) > 30
        return is_long and not has_ended and line.text[0].islower()
    if len(paragraph.lines) == 1:  # The first line of a paragraph is indented, or that of a list's item hangs out.
        return True
    return abs(shift) < 0.7 or not (has_ended or line.text[0].isupper())


def _interrupts(paragraph: _Paragraph, body: float) -> bool:
    first = paragraph.lines[0]
    return first.size < 0.93 * body or _CAPTION.match(first.text) is not None


def _first_half(done: list[_Paragraph], paragraph: _Paragraph, body: float) -> _Paragraph | None:
    """The paragraph that this one, at the head of a column or below a figure, carries on."""
    first = paragraph.lines[0]
    if _BULLET.match(first.text) or _NUMBERED.match(first.text) or _CAPTION.match(first.text):
        return None
    for earlier in reversed(done[-_MAX_INTERRUPTIONS:]):
        if _interrupts(earlier, body) and not _interrupts(paragraph, body):
            continue
        last = earlier.lines[-1]
        if not _same_size(last, first) or not _is_full(earlier, first) or len(last.text) < 25:
            return None
        has_ended = _SENTENCE_END.search(last.text[-9:]) is not None
        if first.text[0].islower() or last.text.endswith(SOFT_HYPHEN):
            return None if has_ended and last.y < first.y else earlier
        # A capital may begin a name or the next sentence, but only at the top of a column, and not indented.
        is_indented = len(paragraph.lines) > 1 and first.left > paragraph.lines[1].left + 0.7 * first.size
        is_heading = len(paragraph.lines) == 1 and not _SENTENCE_END.search(first.text[-9:])
        is_flush = len(earlier.lines) > 1 and last.right > earlier.right - last.size / 2
        goes_on = last.y > first.y and not is_indented and not is_heading and (is_flush or not has_ended)
        return earlier if goes_on else None
    return None


def _is_in_address(above: str, below: str) -> bool:
    is_next_entry = above.endswith(".") and re.match(r"\d+ ", below)
    return bool(_BROKEN_ADDRESS.search(above.rpartition(" ")[2][:300]) and not below[0].isupper() and not is_next_entry)


def _text(lines: list[Line]) -> str:
    pieces = [lines[0].text]
    for above, below in pairwise(line.text for line in lines):
        is_tight = (
            above.endswith(SOFT_HYPHEN)
            or (above[-1] in "-‐–—/" and above[-2:-1] not in " ")
            or (_UNSPACED.match(above[-1]) and _UNSPACED.match(below))
            or _is_in_address(above, below)
        )
        pieces.append(below if is_tight else f" {below}")
    return "".join(pieces)
