"""Features from where a block stands to the page's title, its description and its likeliest container."""

import numpy as np

from curation_assets.stages.extract.blocks.elements import Numbers
from curation_assets.stages.extract.blocks.hints import BIT
from curation_assets.stages.extract.blocks.outline import PageOutline
from curation_assets.stages.extract.blocks.scales import Values, put, share, signed_magnitude
from curation_assets.stages.extract.blocks.segments import DEPTH, FIRST, HOLDER, LAST, WIDER, WITHIN
from curation_assets.stages.extract.blocks.wording import WORD_BUCKETS
from curation_assets.text.buffers import Bytes
from curation_assets.text.jit import leaf

_H1, _HEADING = BIT["h1"], BIT["heading"]


@leaf
def put_best_container_features(
    gains: Values, sizes: Values, tree: Numbers, holder: Numbers, features: Bytes, row: int
) -> int:
    """The distance, in text and in depth, to the element whose blocks gain the most. Both come as running sums."""
    best, most = 0, -np.inf
    for element in range(tree.shape[1]):
        gain = gains[tree[LAST, element]] - gains[tree[FIRST, element]]
        if gain >= most and tree[LAST, element] > tree[FIRST, element]:
            best, most = element, gain
    start, end = sizes[tree[FIRST, best] + 1], sizes[tree[LAST, best]]
    for block in range(len(holder)):
        here = sizes[block + 1]
        features[row, block] = signed_magnitude(here - min(max(here, start), end))
        features[row + 1, block] = signed_magnitude(float(tree[DEPTH, holder[block]] - tree[DEPTH, best]))
    return row + 2


def put_summary_features(page: PageOutline, sizes: Values, prose: Values, features: Bytes, row: int) -> int:
    """How much each block resembles the title and the description, and how far it is from the blocks that do most."""
    holder, known = page.blocks[HOLDER], np.zeros(WORD_BUCKETS // 4, np.uint8)
    row, title, described = _put_likeness(*page.summary[1:], *page.wording[1:], page.tree, holder, known, features, row)
    return _put_distances(title, described, sizes, prose, page.tree, holder, features, row)


@leaf
def _put_likeness(
    summary: Numbers,
    parts: Numbers,
    words: Numbers,
    first_word: Numbers,
    tree: Numbers,
    holder: Numbers,
    known: Bytes,
    features: Bytes,
    row: int,
) -> tuple[int, int, int]:
    for part in range(2):
        for word in range(parts[part], parts[part + 1] - 1):
            known[summary[word] >> 2] |= 1 << part
    title = described = (0, 0)
    for block in range(len(holder)):
        in_title = in_description = 0.0
        length = float(first_word[block + 1] - first_word[block] - 1)
        for word in range(first_word[block], first_word[block + 1] - 1):
            found = known[np.uint64(words[word] >> 2)]
            in_title += found & 1
            in_description += found >> 1
        like_title = share(in_title, max(length, parts[1]))
        like_description = share(in_description, max(length, parts[2] - parts[1]))
        shares = share(in_title, length), share(in_description, length), like_title, like_description
        end = put(features, row, block, shares)
        within = tree[WITHIN, holder[block]]
        like_title += 128 * (within & _H1 != 0) + 38 * (within & _HEADING != 0)
        title = (like_title, block) if like_title > title[0] else title
        described = (like_description, block) if like_description > described[0] else described
    return end, title[1], described[1]


@leaf
def _put_distances(
    title: int, described: int, sizes: Values, prose: Values, tree: Numbers, holder: Numbers, features: Bytes, row: int
) -> int:
    # The title's containers hold more and more of the page. Each block is described by the first that holds it too.
    element, level, first, last = holder[title], 0, title, title
    while last - first < len(holder):
        held = share(prose[tree[LAST, element]] - prose[tree[FIRST, element]], prose[len(holder)])
        for start, end in ((tree[FIRST, element], first), (last, tree[LAST, element])):
            for block in range(start, end):
                from_title = signed_magnitude(sizes[block + 1] - sizes[title + 1])
                from_description = signed_magnitude(sizes[block + 1] - sizes[described + 1])
                put(features, row, block, (signed_magnitude(float(block - title)), from_title, from_description, held))
                features[row + 4, block] = min(level, 255)
        first, last, element, level = tree[FIRST, element], tree[LAST, element], tree[WIDER, element], level + 1
    return row + 5
