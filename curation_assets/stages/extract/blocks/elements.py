"""A page's elements as flat arrays, read from the parser's XML serialisation.

The parser has mended the page, so tags nest, and `<`, `>` and `"` are escaped wherever they are not markup.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from curation_assets.stages.extract.blocks.hints import BIT, LETTERS, SLOTS, code, hint_table
from curation_assets.text.buffers import Bytes
from curation_assets.text.jit import inline, leaf

Numbers = NDArray[np.int64]

_LESS, _GREATER, _SLASH, _QUOTE, _SPACE, _EQUALS, _BANG, _QUERY, _DASH, _HASH = b'<>/" =!?-#'
_NAMED, _CONCEALED, _LINK, _JUMP = (BIT[hint] for hint in ("named", "concealed", "link", "jump"))
_CLASS, _STYLE, _DISPLAY, _NONE = map(code, ("class", "style", "display", "none"))
_PRIME = 1_000_003


class Elements(NamedTuple):
    """In document order. The first is the root, and its own parent."""

    parent: Numbers
    hints: Numbers
    style: Numbers
    """A hash of the tag and the first words of the class."""
    first_name: Numbers
    """Where the element's share of `names` starts."""
    names: Numbers
    """The code of each element's tag, followed by those of the words in its class, id and the like."""
    tags: Numbers
    """A row for each start and end tag: its element (complemented for an end), and the bounds of the text after it."""
    start: Numbers
    """Where the element's start tag stands in the XML."""

    def tag(self, elements: Numbers) -> Numbers:
        """The codes of these elements' tags."""
        return self.names[self.first_name[elements]]


def read_elements(xml: Bytes) -> Elements:
    most = len(xml) // len("<a/>") + 1
    columns = np.empty((5, most), np.int64)
    names = np.empty(len(xml), np.int64)
    tags = np.empty((2 * most, 3), np.int64)
    count, name_count, tag_count = _scan(xml, hint_table(False), hint_table(True), columns, names, tags)
    parent, hints, style, first_name, start = columns[:, :count]
    return Elements(parent, hints, style, first_name, names[:name_count], tags[:tag_count], start)


@inline
def _bits(table: Numbers, number: int) -> int:
    slot = number % SLOTS
    while table[slot, 0] != 0 and table[slot, 0] != number:
        slot = (slot + 1) % SLOTS
    return int(table[slot, 1])


@inline
def _find(xml: Bytes, at: int, byte: int) -> int:
    while at < len(xml) and xml[np.uint64(at)] != byte:
        at += 1
    return at


@leaf
def _name(xml: Bytes, at: int) -> tuple[int, int]:
    """The code of the tag or attribute name at `at`, and where it ends."""
    number, start = 0, at
    while xml[at] > _SPACE and xml[at] != _SLASH and xml[at] != _GREATER and xml[at] != _EQUALS:
        byte = int(xml[at])
        if at - start < LETTERS:
            number = number * 36 + (byte - 87 if 97 <= byte <= 122 else byte - 48 if 48 <= byte <= 57 else 0)
        at += 1
    return number, at


@leaf
def _split_words(xml: Bytes, start: int, end: int, names: Numbers, count: int) -> int:
    """Add the words of `main-navBar_2` to `names`: main, nav, bar."""
    number = letters = previous = 0
    for at in range(start, end + 1):
        byte = int(xml[np.uint64(at)])
        is_letter = 97 <= byte | 32 <= 122
        if letters and (not is_letter or byte < 97 <= previous):
            names[count] = number
            count += letters > 1
            number = letters = 0
        if is_letter and letters < LETTERS:
            number = number * 36 + (byte | 32) - 87
            letters += 1
        previous = byte
    return count


@leaf
def _scan(
    xml: Bytes, word_hints: Numbers, attribute_hints: Numbers, columns: Numbers, names: Numbers, tags: Numbers
) -> tuple[int, int, int]:
    count, name_count, tag_count, current, at = int(np.int64(0)), int(np.int64(0)), 0, 0, 0
    while at < len(xml):
        if xml[at + 1] == _BANG or xml[at + 1] == _QUERY:
            # A comment or processing instruction. It is recorded as a start of the root, which changes nothing.
            closer = _DASH if xml[at + 1] == _BANG else _QUERY
            at = _find(xml, at + 2, _GREATER)
            while at < len(xml) and (xml[at - 1] != closer or (closer == _DASH and xml[at - 2] != _DASH)):
                at = _find(xml, at + 1, _GREATER)
            tags[tag_count, 0] = 0
        elif xml[at + 1] == _SLASH:
            at = _find(xml, at, _GREATER)
            tags[tag_count, 0] = ~current
            current = columns[0, current]
        else:
            columns[4, count] = at
            tag, at = _name(xml, at + 1)
            hints, style, first_name = 0, tag, name_count
            names[name_count] = ~tag
            name_count += 1
            while xml[at] == _SPACE:
                attribute, at = _name(xml, at + 1)
                end = _find(xml, at + 2, _QUOTE)
                meaning = _bits(attribute_hints, attribute)
                hints |= meaning & (_CONCEALED | _LINK)
                if meaning & _LINK and xml[at + 2] == _HASH and end > at + 3:
                    hints |= _JUMP
                if meaning & _NAMED or attribute == _STYLE:
                    first = name_count
                    last = _split_words(xml, at + 2, end, names, first)
                    for word in range(first, last):
                        if attribute == _CLASS and word < first + 3:
                            style = style * _PRIME + names[word]
                        if attribute == _STYLE and names[word] == _NONE and names[word - 1] == _DISPLAY:
                            hints |= _CONCEALED
                    name_count = first if attribute == _STYLE else last
                at = end + 1
            for word in range(first_name, name_count):
                hints |= _bits(word_hints, names[word])
            columns[0, count], columns[1, count] = current, hints
            columns[2, count], columns[3, count] = style, first_name
            tags[tag_count, 0] = count
            if xml[at] == _SLASH:
                at += 1
                tags[tag_count, 1] = tags[tag_count, 2] = at
                tag_count += 1
                tags[tag_count, 0] = ~count
            else:
                current = count
            count += 1
        tags[tag_count, 1] = at + 1
        at = tags[tag_count, 2] = _find(xml, at + 1, _LESS)
        tag_count += 1
    return int(count), int(name_count), tag_count
