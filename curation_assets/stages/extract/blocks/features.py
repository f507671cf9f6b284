"""What the model knows of each block: a matrix of bytes, with a row for each feature and a column for each block.

The functions named `put_...` write their features from a given row on, and return the next free row.
"""

from typing import NamedTuple

import numpy as np

from curation_assets.stages.extract.blocks import segments as s
from curation_assets.stages.extract.blocks import wording as w
from curation_assets.stages.extract.blocks.elements import Numbers
from curation_assets.stages.extract.blocks.landmarks import put_best_container_features, put_summary_features
from curation_assets.stages.extract.blocks.lexicon import Lexicon, put_markup_features, put_word_features
from curation_assets.stages.extract.blocks.outline import PageOutline
from curation_assets.stages.extract.blocks.scales import Values, magnitude, put, share, signed_magnitude
from curation_assets.stages.extract.blocks.surroundings import COPIES, SECTION, Surroundings, sums, surroundings
from curation_assets.text.buffers import Bytes
from curation_assets.text.jit import leaf

_MOST_FEATURES = 320

# The measures that are summed over a block's surroundings. Prose is what is left of a block's size without its links
# and the first few words.
_BLOCKS, _SIZE, _LINKED, _PROSE, _SENTENCES, _PICTURES, _WORDS, _NAMES = range(8)


class Measures(NamedTuple):
    """What the features are made from. The page must have some text."""

    page: PageOutline
    around: Surroundings
    values: Values
    """By (block, measure)."""

    @property
    def size(self) -> Values:
        return self.values[:, _SIZE]

    @property
    def prose(self) -> Values:
        return self.values[:, _PROSE]


def measure(page: PageOutline) -> Measures:
    values = np.zeros((page.blocks.shape[1], _NAMES + 1))
    _measure(page.blocks, page.wording.counts, values)
    return Measures(page, surroundings(page), values)


def describe(measures: Measures, lexicon: Lexicon) -> Bytes:
    page, around, values = measures.page, measures.around, measures.values.copy()
    features, count = np.empty((_MOST_FEATURES, len(values)), np.uint8), len(values)
    row = put_word_features(*page.wording[1:], lexicon.words, around.starts[SECTION], values[:, _WORDS], features, 0)
    row = put_markup_features(page, measures.prose, measures.size, lexicon, values[:, _NAMES], features, row)
    totals = sums(values, around)
    sizes, linked, prose = totals[: count + 1, _SIZE : _PROSE + 1].T.copy()
    row = _put_shape(page.blocks, page.wording.counts, page.tree, values, *around, features, row)
    row = _put_context(totals, *around, features, row)
    row = put_summary_features(page, sizes, prose, features, row)
    places = np.arange(count + 1)
    for gains in prose - 0.5 * linked - 6 * places, prose - 2 * linked - 30 * places:
        row = put_best_container_features(gains, sizes, page.tree, page.blocks[s.HOLDER], features, row)
    features[row : row + len(page.genre)].T[:] = page.genre
    return features[: row + len(page.genre)]


@leaf
def _measure(blocks: Numbers, counts: Numbers, values: Values) -> None:
    for block in range(len(values)):
        # In letters' worth, so that sizes compare across scripts.
        size = 3 * counts[block, w.SYLLABLE]
        for kind in range(w.SYMBOL + 1):
            size += counts[block, kind]
        linked = size * blocks[s.LINKED, block] // (blocks[s.END, block] - blocks[s.START, block])
        # A manual links the names in its code and signatures, which does not make menus of them.
        linked -= min(linked, size * blocks[s.CODE, block] // (blocks[s.END, block] - blocks[s.START, block]))
        values[block, _BLOCKS], values[block, _SIZE], values[block, _LINKED] = 1, size, linked
        values[block, _PROSE] = max(size - linked - 40, 0)
        values[block, _SENTENCES] = counts[block, w.CLOSING] == w.STOP
        values[block, _PICTURES] = blocks[s.PICTURES, block]


@leaf
def _put_shape(
    blocks: Numbers,
    counts: Numbers,
    tree: Numbers,
    values: Values,
    starts: Numbers,
    ends: Numbers,
    features: Bytes,
    first_row: int,
) -> int:
    holder, newest_text = blocks[s.HOLDER], 0
    for block in range(len(values)):
        row = first_row
        for kind in (w.UPPER, w.DIGIT, w.SPACE, w.STOP, w.COMMA, w.COLON, w.QUOTE, w.NEWLINE, w.SYMBOL):
            features[row, block] = magnitude(1000 * counts[block, kind] / values[block, _SIZE])
            row += 1
        for count in range(s.TAGS, len(blocks)):
            features[row, block] = magnitude(float(blocks[count, block]))
            row += 1
        for span in range(SECTION, SECTION + 3):
            features[row, block] = magnitude(float(block - starts[span, block]))
            features[row + 1, block] = magnitude(float(ends[span, block] - block))
            row += 2
        for neighbour in (max(block - 1, 0), min(block + 1, len(values) - 1)):
            features[row, block] = signed_magnitude(
                float(tree[s.DEPTH, holder[block]] - tree[s.DEPTH, holder[neighbour]])
            )
            row += 1
        length = float(blocks[s.END, block] - blocks[s.START, block])
        for count in range(s.JUMPING, s.TAGS):
            features[row, block] = share(float(blocks[count, block]), length)
            row += 1
        # Groups are numbered as they first occur, so this is nothing for a new text, and else the way back to it.
        newest_text = max(newest_text, ends[COPIES, block])
        features[row, block] = magnitude(float(newest_text - ends[COPIES, block]))
        features[row + 1, block] = magnitude(values[block, _PROSE])
        row = put(features, row + 2, block, (counts[block, w.OPENING], counts[block, w.CLOSING]))
    return row


@leaf
def _put_context(totals: Values, starts: Numbers, ends: Numbers, features: Bytes, row: int) -> int:
    count = starts.shape[1]
    for span in range(len(starts)):
        for block in range(count):
            start, end = np.uint64(starts[span, block]), np.uint64(ends[span, block])
            blocks, size = totals[end, _BLOCKS] - totals[start, _BLOCKS], totals[end, _SIZE] - totals[start, _SIZE]
            each = 1 / max(blocks, 1)
            context = (
                magnitude(blocks),
                magnitude(size * each),
                share(totals[end, _LINKED] - totals[start, _LINKED], size),
                share(totals[end, _PROSE] - totals[start, _PROSE], totals[count, _PROSE]),
                int(255 * each * (totals[end, _SENTENCES] - totals[start, _SENTENCES])),
                magnitude(32 * each * (totals[end, _PICTURES] - totals[start, _PICTURES])),
                int(each * (totals[end, _WORDS] - totals[start, _WORDS])),
                int(each * (totals[end, _NAMES] - totals[start, _NAMES])),
            )
            after = put(features, row, block, context)
        row = after
    for block in range(count):
        features[row, block] = magnitude(totals[count, _PROSE])
    return row + 1
