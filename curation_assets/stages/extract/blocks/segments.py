"""Blocks: the runs of text that a browser would set on lines of their own."""

from typing import NamedTuple

import numpy as np

from curation_assets.stages.extract.blocks.elements import Elements, Numbers
from curation_assets.stages.extract.blocks.hints import BIT
from curation_assets.text.buffers import Bytes
from curation_assets.text.jit import leaf

_BLOCK, _BREAK, _PRE, _LINK, _CODE = (BIT[hint] for hint in ("block", "break", "pre", "link", "code"))
_BOLD, _ITALIC, _PICTURE, _CONTROL = (BIT[hint] for hint in ("bold", "italic", "picture", "control"))
_JUMP = BIT["jump"]
_SPACE, _NEWLINE, _AMPERSAND, _SEMICOLON, _A, _L = b" \n&;al"

# The rows of `PageSegments.blocks`. The holder is the innermost element around all of a block's text, and the opener
# the one around its start. From linked to code they count bytes. The last four count tags since the block before.
START, END, HOLDER, OPENER, LINKED, JUMPING, BOLD, ITALIC, CODE, TAGS, LINKS, PICTURES, CONTROLS = range(13)

# The rows of `PageSegments.tree`. An element holds the blocks from first to before last. Its wider element is the
# nearest ancestor that holds more. `WITHIN` has its hints and its ancestors'; the paths hash their tags or styles.
FIRST, LAST, WIDER, DEPTH, WITHIN, TAG_PATH, STYLE_PATH = range(7)


class PageSegments(NamedTuple):
    text: Bytes
    blocks: Numbers
    tree: Numbers


def segment(xml: Bytes, elements: Elements) -> PageSegments:
    text = np.empty(len(xml), np.uint8)
    blocks = np.zeros((len(elements.tags) + 1, CONTROLS + 1), np.int64)
    tree = np.zeros((STYLE_PATH + 1, len(elements.parent)), np.int64)
    tree[TAG_PATH], tree[STYLE_PATH], tree[WITHIN] = elements.names[elements.first_name], elements.style, elements.hints
    _descend(elements.parent, tree)
    count = _cut(xml, elements.tags, elements.parent, elements.hints, text, blocks, tree)
    return PageSegments(text[: blocks[count, START]], blocks[:count].T.copy(), tree)


@leaf
def _descend(parent: Numbers, tree: Numbers) -> None:
    for element in range(1, len(parent)):
        above = parent[element]
        tree[DEPTH, element] = tree[DEPTH, above] + 1
        tree[WITHIN, element] |= tree[WITHIN, above]
        tree[TAG_PATH, element] += tree[TAG_PATH, above] * 1_000_003
        tree[STYLE_PATH, element] += tree[STYLE_PATH, above] * 998_244_353


@leaf
def _continues_mojibake(xml: Bytes, at: int) -> bool:
    """Whether a no-break space or soft hyphen could be a misread byte of UTF-8, which the repair stage will need.

    The first byte of a character is misread as one of Â to Þ if one more follows, and as à to ð if several do.
    """
    if xml[at - 2] == 0xC3:
        return bool(0x82 <= xml[at - 1] <= 0x9E or (0xA0 <= xml[at - 1] <= 0xB0 and xml[at + 2] >= 0xC2))
    for first in range(at - 1, max(at - 9, 0), -1):
        if xml[first] < 0x80:
            break
        if xml[first] == 0xC3 and 0xA0 <= xml[first + 1] <= 0xB0:
            return True
    return False


@leaf
def _write(xml: Bytes, at: int, end: int, verbatim: bool, text: Bytes, size: int, gap: int) -> tuple[int, int]:
    """Add a run of text, unescaped. White space is held back as `gap` until more follows; -1 means none may come."""
    while at < end:
        byte = int(xml[np.uint64(at)])
        at += 1
        if byte == _AMPERSAND:
            byte = _AMPERSAND if xml[at] == _A else 60 if xml[at] == _L else 62 if xml[at] == 103 else _NEWLINE
            while xml[at - 1] != _SEMICOLON:
                at += 1
        elif byte == 0xC2 and (xml[at] == 0xA0 or xml[at] == 0xAD) and not _continues_mojibake(xml, at - 1):
            at += 1
            if xml[at - 1] == 0xAD:  # A soft hyphen. The other is a no-break space.
                continue
            byte = _SPACE
        elif (byte == 0xE2 and xml[at] == 0x80 and xml[at + 1] == 0x8B) or (
            byte == 0xEF and xml[at] == 0xBB and xml[at + 1] == 0xBF
        ):
            at += 2  # Spaces of no width.
            continue
        if byte <= _SPACE and not verbatim:
            gap = gap or _SPACE
            continue
        if gap > 0:
            text[size] = gap
            size += 1
        gap = 0
        text[np.uint64(size)] = byte
        size += 1
    return size, gap


@leaf
def _cut(
    xml: Bytes, tags: Numbers, parent: Numbers, hints: Numbers, text: Bytes, blocks: Numbers, tree: Numbers
) -> int:
    count, size, gap, current, outermost, just_closed = 0, int(np.int64(0)), int(np.int64(-1)), 0, 0, False
    for tag in range(len(tags)):
        opens = tags[tag, 0] >= 0
        element = tags[tag, 0] if opens else ~tags[tag, 0]
        at, end = tags[tag, 1], tags[tag, 2]
        hint = hints[element] if element else 0
        started = size > blocks[count, START]

        ends_line = hint & _BLOCK or (opens and hint & _BREAK)
        if ends_line and tree[WITHIN, parent[element]] & _PRE:
            if started and (hint & _BREAK or text[size - 1] != _NEWLINE):
                text[size] = _NEWLINE
                size += 1
        elif hint & _BLOCK or (ends_line and gap == _NEWLINE) or tag == len(tags) - 1:
            blocks[count, END] = size
            count += started
            blocks[count, START], gap, started = size, -1, False
        elif ends_line and started:
            gap = _NEWLINE

        if not opens:
            tree[LAST, element] = count + started
            current = parent[element]
            outermost = min(outermost, current)
        elif element:
            tree[FIRST, element], current = count, element
            blocks[count, TAGS] += 1
            blocks[count, LINKS] += hint & _LINK != 0
            blocks[count, PICTURES] += hint & _PICTURE != 0
            blocks[count, CONTROLS] += hint & _CONTROL != 0

        within = tree[WITHIN, current]
        if at < end:
            # Style sheets set `<span>one</span><span>Two</span>` apart.
            abuts = opens and just_closed and gap == 0 and not within & (_PRE | _CODE)
            if abuts and 65 <= xml[at] <= 90 and (97 <= text[size - 1] <= 122 or 33 <= text[size - 1] <= 63):
                gap = _SPACE
            before = size
            size, gap = _write(xml, at, end, within & _PRE != 0, text, size, gap)
            if size > before:
                if not started:
                    blocks[count, OPENER] = outermost = current
                blocks[count, HOLDER] = outermost
                blocks[count, LINKED] += size - before if within & _LINK else 0
                blocks[count, JUMPING] += size - before if within & _JUMP else 0
                blocks[count, CODE] += size - before if within & (_CODE | _PRE) else 0
                blocks[count, BOLD] += size - before if within & _BOLD else 0
                blocks[count, ITALIC] += size - before if within & _ITALIC else 0
        just_closed = at == end and (just_closed or not opens)

    for element in range(1, len(parent)):
        above = parent[element]
        holds_more = tree[LAST, above] - tree[FIRST, above] > max(1, tree[LAST, element] - tree[FIRST, element])
        tree[WIDER, element] = above if holds_more else tree[WIDER, above]
    return count
