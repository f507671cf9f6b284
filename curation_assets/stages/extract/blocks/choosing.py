"""Which blocks to keep, given each one's chance of being content."""

import numpy as np

from curation_assets.stages.extract.blocks import segments as s
from curation_assets.stages.extract.blocks.elements import Numbers
from curation_assets.stages.extract.blocks.features import Measures
from curation_assets.stages.extract.blocks.hints import BIT
from curation_assets.stages.extract.blocks.outline import Outline
from curation_assets.stages.extract.blocks.scales import Values
from curation_assets.stages.extract.blocks.tables import Tables

_HEADING = BIT["heading"]
_FLOOR = 0.2


def choose(measures: Measures, chances: Values, tables: Tables | None) -> Numbers:
    page, sizes = measures.page, measures.size
    if tables:
        unit = tables.unit
        chances = np.where(unit > 0, np.bincount(unit, chances * sizes)[unit] / np.bincount(unit, sizes)[unit], chances)
    return _with_headings(page, _worth_keeping(chances, sizes), chances)


def _worth_keeping(chances: Values, sizes: Values) -> Numbers:
    """The likeliest blocks, as many as give the best expected F1, unless they are plainly boilerplate."""
    order = (-chances).argsort(kind="stable")
    found = (chances * sizes)[order].cumsum()
    best = (found / (sizes[order].cumsum() + found[-1])).argmax()
    return np.flatnonzero(chances >= max(chances[order[best]], _FLOOR))


def _with_headings(page: Outline, kept: Numbers, chances: Values) -> Numbers:
    """A heading right above kept text belongs to it, though some sets of labelled pages leave headings out."""
    above = kept[kept > 0] - 1
    is_heading = page.tree[s.WITHIN, page.blocks[s.HOLDER, above]] & _HEADING != 0
    return np.union1d(kept, above[is_heading & (chances[above] >= _FLOOR / 2)])
