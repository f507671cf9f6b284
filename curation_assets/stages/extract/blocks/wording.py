"""What the text of each block is made of."""

from functools import cache
from typing import NamedTuple
from unicodedata import category

import numpy as np

from curation_assets.stages.extract.blocks.elements import Numbers
from curation_assets.text.buffers import Bytes
from curation_assets.text.jit import leaf

WORD_BUCKETS = 1 << 18

# The first columns of `Wording.counts` count kinds of character. A syllable, Chinese or kana, is a word in itself.
LOWER, UPPER, DIGIT, SYLLABLE, SPACE, STOP, COMMA, COLON, QUOTE, NEWLINE, SYMBOL = range(11)
# The other columns: the kinds of the first and last character, and a hash of the words.
OPENING, CLOSING, DIGEST = range(11, 14)


class Wording(NamedTuple):
    counts: Numbers
    words: Numbers
    """Each word's bucket, with case and the value of digits ignored. Each block's words end with a 0."""
    first_word: Numbers


def _kind(character: str) -> int:
    if character.isalpha():
        return SYLLABLE if "\u3040" <= character <= "\u9fff" else UPPER if character.isupper() else LOWER
    for kind, members in (STOP, ".!?。！？।؟"), (COMMA, ",;，、；،"), (COLON, ":："), (QUOTE, "\"'“”„‘’«»「」"):
        if character in members:
            return kind
    if character.isspace():
        return NEWLINE if character == "\n" else SPACE
    return DIGIT if character.isdigit() else LOWER if category(character)[0] == "M" else SYMBOL


@cache
def _kinds() -> Bytes:
    return np.fromiter((_kind(chr(point)) for point in range(0x10000)), np.uint8)


def read_wording(text: Bytes, ends: Numbers) -> Wording:
    counts = np.zeros((len(ends), DIGEST + 1), np.int64)
    words = np.empty(len(text) + len(ends), np.int64)
    first_word = np.zeros(len(ends) + 1, np.int64)
    _count(text, ends, _kinds(), counts, words, first_word)
    return Wording(counts, words[: first_word[-1]], first_word)


@leaf
def _count(text: Bytes, ends: Numbers, kinds: Bytes, counts: Numbers, words: Numbers, first_word: Numbers) -> None:
    at = count = 0
    for block in range(len(ends)):
        start, end, word, digest, kind = at, ends[block], 0, 0, SYMBOL
        while at < end:
            point = int(text[np.uint64(at)])
            width = 1 if point < 0x80 else 2 if point < 0xE0 else 3 if point < 0xF0 else 4
            if width > 1:
                point &= 0xFF >> (width + 1)
                for following in range(at + 1, at + width):
                    point = point << 6 | text[following] & 0x3F
            kind = kinds[np.uint64(min(point, 0xFFFF))]
            counts[block, kind] += 1
            if at == start:
                counts[block, OPENING] = kind
            at += width
            digest = digest * 1_000_003 + point
            # Symbols are words too, since the likes of © and | say much about a block.
            if kind <= SYLLABLE or kind == SYMBOL:
                word = (word * 1_000_003 + (1 if kind == DIGIT else point | 32)) & 0xFFFFFFFFFF
            if word and (kind >= SYLLABLE or at == end):
                words[count] = word % (WORD_BUCKETS - 5) + 1
                count += 1
                word = 0
        words[count] = 0
        count += 1
        first_word[block + 1], counts[block, CLOSING], counts[block, DIGEST] = count, kind, digest
