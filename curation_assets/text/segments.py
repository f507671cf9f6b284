"""Words and punctuation marks as the quality rules count them.

Published thresholds were tuned on spaCy's English tokens, so the cuts imitate those: marks are peeled off both ends
of each run between spaces, clitics and hyphenated words come apart, and abbreviations, numbers and addresses stay
whole. Chinese and Japanese are cut every two characters, which is close to the mean length of their words.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from curation_assets.text.buffers import Bytes, Offsets, utf8
from curation_assets.text.hashes import BASE, Hashes
from curation_assets.text.jit import inline, leaf
from curation_assets.text.scripts import HAN, HIRAGANA, JOINS, LETTER, MARK, SOUTHEAST_ASIAN, UNSPACED, character_kinds
from curation_assets.text.unicode import decode, members

# A segment has each of these traits that any of its characters has.
WORD, ALPHABETIC, LOWER, UPPER, DIGIT, NO_SPACES, NO_STOPS, SYLLABIC, SYMBOL = (1 << bit for bit in range(9))
ONE_SYLLABLE = 1 << 22
_SPACE, _PUNCTUATION, _TERMINAL, _QUOTE, _PREFIX, _SUFFIX = (1 << bit for bit in range(9, 15))
_ALONE, _DASH, _LINK, _OPERATOR, _UNIT = (1 << bit for bit in range(15, 20))
# These come from its place.
AFTER_SPACE, STARTS_SENTENCE = 1 << 20, 1 << 21

TERMINAL_PUNCTUATION = r"\p{Sentence_Terminal}។៕།፡"
_QUOTES = r"""'"“”‘’‚„«»`´"""
_AFFIXES = _QUOTES + r",:;!?¿¡()\[\]\{\}<>_#*\&·–—।۔،؛؟"
_TRAITS = {
    ALPHABETIC: r"\p{L}",
    LOWER: r"\p{Ll}\p{Lo}\p{M}",
    UPPER: r"\p{Lu}",
    DIGIT: "0-9",
    NO_SPACES: UNSPACED,
    NO_STOPS: r"\p{Thai}\p{Lao}",
    SYLLABIC: rf"\p{{Han}}\p{{Hiragana}}\p{{Katakana}}\p{{Hangul}}\p{{Ethiopic}}\p{{Tibetan}}{SOUTHEAST_ASIAN}",
    ONE_SYLLABLE: rf"\p{{Tibetan}}{SOUTHEAST_ASIAN}",
    _SPACE: r"\s\x1c-\x1f\u0f0b\u1361",  # Tibetan and Ethiopic draw their spaces as dots.
    _PUNCTUATION: r"\p{P}",
    _TERMINAL: TERMINAL_PUNCTUATION,
    _QUOTE: _QUOTES,
    _PREFIX: _AFFIXES + r"§%=\p{Sc}",
    _SUFFIX: _AFFIXES,
    _ALONE: r"\p{So}…།។၊။።፣[\p{P}&&[\u3000-\u30ff\uff00-\uffef]]",
    _DASH: r"\-–—~",
    _LINK: "/:=<>,",
    _OPERATOR: r"\-+*^",
    _UNIT: r"+%\p{Sc}",
}
_ABBREVIATIONS = (
    "Mr Mrs Ms Dr Prof Rev Gov Sen Rep Gen Jr St Mt Inc Ltd Co Corp Bros Ph.D vs e.g i.e a.m p.m "
    "Jan Feb Mar Apr Jun Jul Aug Sep Sept Oct Nov Dec Calif Fla Mass"
)
_CLITICS = "'s 'S 'm 'd 'll 're 've n't"
_MEASURES = "m km cm mm nm in ft g kg mg lb oz t mph K M G T KB MB GB TB kb mb gb am pm"
_LISTS = _ABBREVIATIONS, _CLITICS, _MEASURES
_DOT, _SLASH, _COLON, _APOSTROPHE, _T, _NEWLINE = b"./:'t\n"

Integers = NDArray[np.int32]


class Segments(NamedTuple):
    """The segments of document `i` are entries `offsets[i]:offsets[i + 1]` of the other arrays."""

    hashes: Hashes
    lengths: Integers
    """In characters."""
    traits: Integers
    offsets: Offsets

    def having(self, trait: int) -> NDArray[np.bool_]:
        return (self.traits & trait).astype(np.bool_)

    def total(self, values: NDArray[Any]) -> NDArray[np.uint32]:
        """Each document's sum of one value per segment."""
        totals = np.zeros(len(self.offsets) - 1, np.uint32)
        filled = np.diff(self.offsets) > 0
        totals[filled] = np.add.reduceat(values, self.offsets[:-1][filled], dtype=np.uint32)
        return totals

    def count(self, trait: int) -> NDArray[np.uint32]:  # type: ignore[override]
        counts = np.empty(len(self.offsets) - 1, np.uint32)
        _count(self.traits, self.offsets, trait, counts)
        return counts

    def only(self, trait: int) -> "Segments":
        chosen = np.flatnonzero(self.having(trait))
        return Segments(
            self.hashes[chosen], self.lengths[chosen], self.traits[chosen], chosen.searchsorted(self.offsets)
        )

    def runs(self) -> "Segments":
        """The runs between spaces, each joined into one segment. A run of one segment keeps its hash."""
        starts = np.flatnonzero(self.having(AFTER_SPACE))
        places = np.arange(len(self.hashes)) - np.repeat(starts, np.diff(starts, append=len(self.hashes)))
        return Segments(
            np.add.reduceat(self.hashes * (places.astype(np.uint64) * (BASE << 1) + 1), starts),
            np.add.reduceat(self.lengths, starts, dtype=np.int32),
            np.bitwise_or.reduceat(self.traits, starts),
            starts.searchsorted(self.offsets),
        )


def split_segments(texts: pl.Series) -> Segments:
    data, offsets = utf8(texts)
    hashes, (lengths, traits) = np.empty(len(data), np.uint64), np.empty((2, len(data)), np.int32)
    segment_offsets = np.zeros(len(offsets), np.int64)
    points, run_traits, cuts = np.empty((3, np.diff(offsets).max(initial=0) + 1), np.int32)
    _split(data, offsets, *_tables(), points, run_traits, cuts, hashes, lengths, traits, segment_offsets)
    count = segment_offsets[-1]
    return Segments(hashes[:count], lengths[:count], traits[:count], segment_offsets)


@cache
def _tables() -> tuple[Integers, Bytes, NDArray[np.int64]]:
    kinds = character_kinds()
    traits = np.array([SYMBOL, 0, WORD], np.int32)[np.minimum(kinds, LETTER)]
    for trait, character_class in _TRAITS.items():
        traits[members(character_class)] |= trait
    lists = [[int.from_bytes(word.encode()) for word in words.split()] for words in _LISTS]
    return traits, kinds, np.array([np.resize(words, len(lists[0])) for words in lists], np.int64)


@leaf
def _count(traits: Integers, offsets: Offsets, trait: int, counts: NDArray[np.uint32]) -> None:
    for document in range(len(counts)):
        count = 0
        for at in range(offsets[document], offsets[document + 1]):
            count += traits[np.uint64(at)] & trait != 0
        counts[document] = count


@leaf
def _listed(points: Integers, start: int, end: int, words: NDArray[np.int64]) -> bool:
    if not 0 < end - start <= 5:
        return False
    packed, found = 0, False
    for at in range(start, end):
        packed = packed << 8 | (_APOSTROPHE if points[at] == 0x2019 else min(int(points[at]), 0xFF))
    for entry in range(len(words)):
        found |= words[entry] == packed
    return found


@inline
def _suffix(points: Integers, traits: Integers, start: int, end: int, lists: NDArray[np.int64]) -> int:
    """How many characters come off the end of a run."""
    last, size = end - 1, 1
    if traits[last] & (_SUFFIX | _ALONE):
        return 1
    if last == start:
        return 0
    if points[last] == _DOT:
        while end - size > start and points[last - size] == _DOT:
            size += 1
        if traits[last - 1] & UPPER:
            return 1 if last - start > 1 and traits[last - 2] & UPPER else 0
        initial = last - start == 1 and traits[start] & LOWER
        return 0 if initial or _listed(points, start, last, lists[0]) else size
    for size in range(1, min(4, end - start)):
        if traits[end - size] & _QUOTE:
            size += points[last] == _T
            return size if end - size > start and _listed(points, end - size, end, lists[1]) else 0
        if traits[last - size] & DIGIT:
            return size if (size == 1 and traits[last] & _UNIT) or _listed(points, end - size, end, lists[2]) else 0
    return 0


@leaf
def _is_address(points: Integers, traits: Integers, start: int, end: int) -> bool:
    """Whether a run has a scheme, or starts with a host name."""
    domain = -end  # Lower-case letters since the last dot.
    for at in range(start, end):
        if points[at] == _SLASH:
            return domain > 1 or (at > start and points[at - 1] == _COLON)
        if traits[at] & (NO_SPACES | _ALONE):
            return False
        dot = points[at] == _DOT and at > start and traits[at - 1] & WORD
        domain = 0 if dot else domain + 1 if traits[at] & LOWER else -end
    return domain > 1


@leaf
def _infix(points: Integers, traits: Integers, at: int, end: int) -> int:
    """How many characters from here stand alone between their neighbours."""
    point, size = points[at], 1
    if traits[at] & _ALONE:
        return 1
    while at + size < end and points[at + size] == point and (point == _DOT or (traits[at] & _DASH and size < 3)):
        size += 1
    if point == _DOT and size > 1:
        return size
    if at + size == end:
        return 0
    before, after = traits[at - 1], traits[at + size]
    if point == _DOT:
        return 1 if before & (LOWER | _QUOTE) and after & (UPPER | _QUOTE) else 0
    if before & DIGIT and after & DIGIT:
        return 1 if size == 1 and traits[at] & _OPERATOR else 0
    if traits[at] & (_DASH | _LINK):
        return size if before & WORD and after & ALPHABETIC else 0
    return 1 if (before | after) & NO_SPACES and traits[at] & _PUNCTUATION else 0


@inline
def _cut(points: Integers, traits: Integers, end: int, kinds: Bytes, lists: NDArray[np.int64], cuts: Integers) -> None:
    """Set `cuts[i]` where a segment of a run without spaces ends before character `i`."""
    for at in range(end):
        cuts[at] = 0
    cuts[end] = 1
    start = int(np.int64(0))  # A literal 0 would compile the callees twice.
    while start < end and traits[start] & (_PREFIX | _ALONE):
        start += 1
        cuts[start] = 1
    while start < end:
        size = _suffix(points, traits, start, end, lists)
        if size == 0:
            break
        end -= size
        cuts[end] = 1
    inside = 0
    for at in range(start, end):
        inside |= traits[at]
    if not inside & (SYMBOL | NO_SPACES) or _is_address(points, traits, start, end):
        return
    at, last, length = start, 0, 0
    while at < end:
        kind, size = kinds[points[at]], 0
        if kind > MARK:
            pair = last == kind and kind in (HAN, HIRAGANA)
            if last and max(last, kind) > LETTER and (length > 1 if pair else not JOINS[last, kind]):
                cuts[at], length = 1, 0
            last, length = kind, length + 1
        elif kind != MARK:
            last = length = 0
            if at > start:
                size = _infix(points, traits, at, end)
            if size:
                cuts[at] = cuts[at + size] = 1
        at += max(size, 1)


@leaf
def _split(
    data: Bytes,
    offsets: Offsets,
    table: Integers,
    kinds: Bytes,
    lists: NDArray[np.int64],
    points: Integers,
    run_traits: Integers,
    cuts: Integers,
    hashes: Hashes,
    lengths: Integers,
    traits: Integers,
    segment_offsets: Offsets,
) -> None:
    count = 0
    for document in range(len(offsets) - 1):
        at, end = offsets[document], offsets[document + 1]
        sentence_due = STARTS_SENTENCE
        while at < end:
            length, seen, segment, point = 0, 0, np.uint64(0), 0
            while at < end:
                point, size = decode(data, at)
                at += size
                trait = table[np.uint64(point)]
                if trait & _SPACE:
                    break
                points[np.uint64(length)], run_traits[np.uint64(length)] = point, trait
                length, seen, segment = length + 1, seen | trait, segment * BASE + np.uint64(point)
            if seen & (WORD | SYMBOL | NO_SPACES) == WORD and seen & (DIGIT | ALPHABETIC) != DIGIT | ALPHABETIC:
                hashes[count], lengths[count] = segment, length
                traits[count] = seen | AFTER_SPACE | sentence_due
                count, sentence_due = count + 1, 0
            elif length:
                _cut(points, run_traits, length, kinds, lists, cuts)
                start, seen, segment = 0, AFTER_SPACE, np.uint64(0)
                for place in range(length):
                    seen, segment = seen | run_traits[place], segment * BASE + np.uint64(points[place])
                    if cuts[place + 1]:
                        if seen & WORD:
                            seen, sentence_due = seen | sentence_due, 0
                        elif seen & _TERMINAL and place == start:
                            sentence_due = STARTS_SENTENCE
                        hashes[count], lengths[count], traits[count] = segment, place + 1 - start, seen
                        count, start, seen, segment = count + 1, place + 1, 0, np.uint64(0)
            if point == _NEWLINE:
                sentence_due = STARTS_SENTENCE
        segment_offsets[document + 1] = count
