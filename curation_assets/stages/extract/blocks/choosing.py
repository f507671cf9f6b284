"""Which blocks to keep, given each one's chance of being content."""

import numpy as np

from curation_assets.stages.extract.blocks import segments as s
from curation_assets.stages.extract.blocks import wording as w
from curation_assets.stages.extract.blocks.elements import Numbers
from curation_assets.stages.extract.blocks.features import Measures
from curation_assets.stages.extract.blocks.hints import BIT
from curation_assets.stages.extract.blocks.scales import Values
from curation_assets.stages.extract.blocks.tables import Tables
from curation_assets.text.buffers import Bytes
from curation_assets.text.jit import leaf

_HEADING, _PRE, _TERM = BIT["heading"], BIT["pre"], BIT["term"]
_INTERRUPTION = sum(BIT[hint] for hint in ("caption", "figure_tag", "advert", "related", "share", "appeal", "byline"))
_DOLLAR = ord("$")
# The least chance of a block that is kept by itself, inside kept text, and as a listing, formula or heading there.
_ALONE, _INSIDE, _STRUCTURE = 0.2, 0.15, 0.05
_SHORT = 60


def choose(measures: Measures, chances: Values, tables: Tables | None) -> Numbers:
    page, sizes = measures.page, measures.size
    unit = tables.unit if tables else np.zeros(len(sizes), np.int64)
    if tables:
        chances = np.where(unit > 0, np.bincount(unit, chances * sizes)[unit] / np.bincount(unit, sizes)[unit], chances)
    kept = chances >= _threshold(chances, sizes, (-chances).argsort(kind="stable"))
    _fill_gaps(kept, chances, unit, page.text, page.blocks, page.tree, page.wording.counts)
    return kept.nonzero()[0]


@leaf
def _threshold(chances: Values, sizes: Values, order: Numbers) -> float:
    """Keep the likeliest blocks, as many as give the best expected F1, unless they are plainly boilerplate."""
    expected = found = size = best = threshold = 0.0
    for block in order:
        expected += chances[block] * sizes[block]
    for block in order:
        found += chances[block] * sizes[block]
        size += sizes[block]
        if found > best * (size + expected):
            best, threshold = found / (size + expected), chances[block]
    return max(threshold, _ALONE)


@leaf
def _fill_gaps(
    kept: Values, chances: Values, unit: Numbers, text: Bytes, blocks: Numbers, tree: Numbers, counts: Numbers
) -> None:
    """Labels, signatures and single lines of code weigh little in an F1, but the text around them needs them."""
    above = -1
    for below in range(len(kept)):
        if not kept[below]:
            continue
        for block in range(above + 1 if above >= 0 else below, below):
            within = tree[s.WITHIN, blocks[s.HOLDER, block]]
            if not unit[block] and (
                within & _PRE or text[blocks[s.START, block]] == _DOLLAR == text[blocks[s.END, block] - 1]
            ):
                kept[block] = chances[block] >= _STRUCTURE
            elif unit[block] or within & _TERM or blocks[s.CODE, block]:
                kept[block] = chances[block] >= _INSIDE
            elif below - above == 2 and not blocks[s.LINKED, block]:
                # A line by itself, unless an element around it and no other text marks it as an interruption.
                own = within & ~tree[s.WITHIN, blocks[s.HOLDER, above]]
                is_short = blocks[s.END, block] - blocks[s.START, block] < _SHORT
                is_label = counts[block, w.CLOSING] == w.COLON
                kept[block] = (
                    is_short and not own & _INTERRUPTION and chances[block] >= (_INSIDE if is_label else _ALONE)
                )
        above = below
    # A listing or table right below kept text belongs to it, and so does a heading right above.
    for block in range(1, len(kept)):
        if kept[block - 1] and (unit[block] or tree[s.WITHIN, blocks[s.HOLDER, block]] & _PRE):
            kept[block] |= chances[block] >= (_ALONE if unit[block] else _STRUCTURE)
    for block in range(len(kept) - 1):
        if kept[block + 1] and tree[s.WITHIN, blocks[s.HOLDER, block]] & _HEADING and not unit[block]:
            kept[block] |= chances[block] >= 2 * _STRUCTURE
