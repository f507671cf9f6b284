"""A document's text in pieces, with its edits, masks, benchmark matches and a phrase marked."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import polars as pl

from curation_assets.text.pii.spans import find_spans, mask, masking_edits

MASKED_VERSION = "final"
_RUN = 6
"""So many words in a row that a benchmark item shares with the text are marked."""


class Highlight(NamedTuple):
    text: str
    kind: str = ""
    """`removed`, `inserted`, `masked`, `benchmark` or `found`. All but the first are part of the present text."""
    note: str = ""


def highlighted(
    extracted: str, edits: Sequence[dict[str, Any]], *, masked: bool, item: str = "", phrase: re.Pattern[str] | None
) -> list[Highlight]:
    """`edits` are those of a story, version by version."""
    stretches = [Highlight(extracted)]
    for version in dict.fromkeys(edit["text"] for edit in edits):
        own, is_mask = [edit for edit in edits if edit["text"] == version], version == MASKED_VERSION
        stretches = _edited(stretches, own, "masked" if is_mask else "inserted", version, not (is_mask and masked))
    if masked:
        masks = masking_edits(find_spans(pl.Series([_present(stretches)])), 1, {}).to_list()[0]
        stretches = _edited(stretches, masks, "masked", "masked for display", keep_removed=False)
        removed = iter(mask(pl.Series([each.text for each in stretches if each.kind == "removed"], dtype=pl.String)))
        stretches = [each._replace(text=next(removed)) if each.kind == "removed" else each for each in stretches]
    text = _present(stretches)
    stretches = _marked(stretches, _shared_runs(text, item), "benchmark")
    return _marked(stretches, [found.span() for found in phrase.finditer(text)] if phrase else [], "found")


def _present(stretches: Iterable[Highlight]) -> str:
    return "".join(each.text for each in stretches if each.kind != "removed")


def _cut(stretches: list[Highlight], spans: list[tuple[int, int]]) -> Iterator[tuple[Highlight, int | None, bool]]:
    """Each stretch, cut at the spans' bounds: with the number of the span that it lies in, and whether that ends here.

    Spans count characters of the present text. An empty one comes as an empty stretch.
    """
    at = number = 0
    for stretch in [*stretches, Highlight("")]:
        rest = stretch.text
        while stretch.kind != "removed" and number < len(spans) and spans[number][0] <= at + len(rest):
            start, end = max(spans[number][0] - at, 0), min(spans[number][1] - at, len(rest))
            ends = spans[number][1] <= at + len(rest)
            yield stretch._replace(text=rest[:start]), None, False
            yield stretch._replace(text=rest[start:end]), number, ends
            at, rest, number = at + end, rest[end:], number + ends
            if not ends:
                break
        at += len(rest) * (stretch.kind != "removed")
        yield stretch._replace(text=rest), None, False


def _edited(
    stretches: list[Highlight], edits: list[dict[str, Any]], kind: str, note: str, keep_removed: bool
) -> list[Highlight]:
    data, spans, byte, character = _present(stretches).encode(), [], 0, 0
    for edit in edits:
        start = character + len(data[byte : edit["start"]].decode())
        byte, character = edit["end"], start + len(data[edit["start"] : edit["end"]].decode())
        spans.append((start, character))
    result = []
    for stretch, number, ends in _cut(stretches, spans):
        if number is None:
            result.append(stretch)
            continue
        result += [Highlight(stretch.text, "removed", note)] if keep_removed else []
        result += [Highlight(edits[number]["replacement"], kind, note)] if ends else []
    return [each for each in result if each.text]


def _marked(stretches: list[Highlight], spans: list[tuple[int, int]], kind: str) -> list[Highlight]:
    pieces = _cut(stretches, spans)
    return [each if number is None else each._replace(kind=kind) for each, number, _ in pieces if each.text]


def _shared_runs(text: str, item: str) -> list[tuple[int, int]]:
    wanted = re.findall(r"\w+", item.lower())
    size = min(_RUN, len(wanted))
    runs = {tuple(wanted[first : first + size]) for first in range(len(wanted) - size + 1)}
    words = list(re.finditer(r"\w+", text)) if wanted else []
    lowered, spans = [word[0].lower() for word in words], list[tuple[int, int]]()
    for first in range(len(words) - size + 1 if wanted else 0):
        if tuple(lowered[first : first + size]) in runs:
            start, end = words[first].start(), words[first + size - 1].end()
            spans[-1:] = [(spans[-1][0], end)] if spans and start <= spans[-1][1] else [*spans[-1:], (start, end)]
    return spans
