"""Features from what training learned of words, tags and class names, and from the hints of a block's ancestors."""

from typing import NamedTuple

import numpy as np

from curation_assets.stages.extract.blocks import segments as s
from curation_assets.stages.extract.blocks.elements import Numbers
from curation_assets.stages.extract.blocks.hints import BIT, HINTS
from curation_assets.stages.extract.blocks.outline import PageOutline
from curation_assets.stages.extract.blocks.scales import Values, put, share
from curation_assets.text.buffers import Bytes
from curation_assets.text.jit import leaf

NAME_BUCKETS = 131_071
NEUTRAL = 128

_ABSENT = 255
_HINT_COUNT = len(HINTS)
_PAGE_HINTS = tuple(list(BIT).index(hint) for hint in ("forum", "post", "comment", "product", "article", "teaser"))

# The columns of an element's scores, each a pair as in `Lexicon.names`: the lowest and highest of its own names;
# and, over its ancestors too, the sum, a sum that fades with distance, the lowest and the highest.
_LOW, _HIGH, _SUM, _FADING, _LOWEST, _HIGHEST, _SCORES = range(0, 14, 2)


class Lexicon(NamedTuple):
    """How strongly each bucket of words points to content (above NEUTRAL) or away from it."""

    words: Bytes
    names: Bytes
    """Of tags and the words in class names, twice: judged by all the text under them, and by the prose alone."""


@leaf
def put_word_features(
    words: Numbers, first_word: Numbers, scores: Bytes, heading: Numbers, means: Values, features: Bytes, row: int
) -> int:
    """Also leaves each block's mean score in `means`."""
    for block in range(len(heading)):
        low, high, total = 255, 0, 0
        for word in range(first_word[block], first_word[block + 1]):
            score = np.int64(scores[np.uint64(words[word])])
            low, high, total = min(low, int(score)), max(high, int(score)), total + int(score)
        means[block] = total // (first_word[block + 1] - first_word[block])
        features[row, block] = low
        first, above = np.int64(scores[words[first_word[block]]]), heading[block]
        end = put(features, row + 1, block, (high, int(first), int(means[above]), int(np.int64(features[row, above]))))
    return end


def put_markup_features(
    page: PageOutline, prose: Values, size: Values, lexicon: Lexicon, sums: Values, features: Bytes, row: int
) -> int:
    """Also leaves the summed score of each block's ancestors in `sums`."""
    parent, hints, _, first_name, names, *_ = page.elements
    scores = np.full((len(parent), _SCORES), NEUTRAL, np.uint8)
    reach = np.full((len(parent), 64), _ABSENT, np.uint8)
    _inherit(parent, hints, first_name, names, page.tree, prose, np.zeros(len(prose) + 1), lexicon.names, scores, reach)
    return _put_inherited(page.blocks, page.tree, size, scores, reach, sums, features, row)


@leaf
def _inherit(
    parent: Numbers,
    hints: Numbers,
    first_name: Numbers,
    names: Numbers,
    tree: Numbers,
    prose: Values,
    weights: Values,
    name_scores: Bytes,
    scores: Bytes,
    reach: Bytes,
) -> None:
    """Score the names of each element that holds text, and carry scores and hints down the tree.

    A hint is carried as the extent of the nearest element that has it, since `sidebar` means one thing on a small
    element and another on the whole page.
    """
    for block in range(len(prose)):
        weights[block + 1] = weights[block] + (prose[block] + 4)
    for element in range(1, len(parent)):
        above, weight = parent[element], weights[tree[s.LAST, element]] - weights[tree[s.FIRST, element]]
        if not weight:
            continue
        extent, hinted = int(254 * np.sqrt(weight / weights[-1])), hints[element]
        for hint in range(64):
            reach[element, hint] = extent if hinted >> hint & 1 else reach[above, hint]
        for kind in range(2):
            low = high = NEUTRAL
            for name in range(
                first_name[element], first_name[element + 1] if element + 1 < len(parent) else len(names)
            ):
                score = name_scores[names[name] % NAME_BUCKETS, kind]
                low, high = min(low, score), max(high, score)
            scores[element, _LOW + kind], scores[element, _HIGH + kind] = low, high
            if extent > 244:
                low = high = NEUTRAL
            lean = low + high - 2 * NEUTRAL
            scores[element, _SUM + kind] = max(0, min(255, scores[above, _SUM + kind] + lean // 3))
            scores[element, _FADING + kind] = (2 * scores[above, _FADING + kind] + NEUTRAL + lean) // 3
            scores[element, _LOWEST + kind] = min(scores[above, _LOWEST + kind], low)
            scores[element, _HIGHEST + kind] = max(scores[above, _HIGHEST + kind], high)


@leaf
def _put_inherited(
    blocks: Numbers, tree: Numbers, size: Values, scores: Bytes, reach: Bytes, sums: Values, features: Bytes, row: int
) -> int:
    holder, count = blocks[s.HOLDER], len(size)
    for block in range(count):
        element = holder[block]
        for hint in range(_HINT_COUNT):
            features[row + hint, block] = reach[element, hint]
        for score in range(_SCORES):
            features[row + _HINT_COUNT + score, block] = scores[element, score]
        end = row + _HINT_COUNT + _SCORES
        for other in (blocks[s.OPENER, block], tree[s.WIDER, element]):
            features[end, block], features[end + 1, block] = scores[other, _LOW], scores[other, _LOW + 1]
            end += 2
        sums[block] = scores[element, _SUM]

    # How much of the page lies under a hint tells what kind of page it is.
    for hint in _PAGE_HINTS:
        under = total = 0.0
        for block in range(count):
            under += size[block] * (features[row + hint, block] != _ABSENT)
            total += size[block]
        for block in range(count):
            features[end, block] = share(under, total)
        end += 1
    return end
