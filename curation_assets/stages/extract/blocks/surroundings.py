"""The sets of blocks that each block is seen against: its neighbours, its containers and its look-alikes."""

from typing import NamedTuple

import numpy as np

from curation_assets.stages.extract.blocks import segments as s
from curation_assets.stages.extract.blocks.elements import Numbers
from curation_assets.stages.extract.blocks.hints import BIT
from curation_assets.stages.extract.blocks.outline import PageOutline
from curation_assets.stages.extract.blocks.scales import Values
from curation_assets.stages.extract.blocks.wording import DIGEST
from curation_assets.text.jit import leaf

# From and to, counted from the block itself.
_WINDOWS = np.array([(0, 1), (-1, 0), (1, 2), (-4, 0), (1, 5), (-15, 16), (-(2**30), 0), (1, 2**30)])
_HEADING = BIT["heading"]

# After the windows come the section under the block's heading, four ever wider containers, and the blocks with the
# same path of styles, the same path of tags, the same two innermost styles, and the same text.
SECTION, CONTAINERS, LOOK_ALIKES, COPIES, SETS = (len(_WINDOWS) + step for step in (0, 1, 5, 8, 9))


class Surroundings(NamedTuple):
    """By (set, block), two rows of a table of `sums`, whose difference is the set's total."""

    starts: Numbers
    ends: Numbers


def surroundings(page: PageOutline) -> Surroundings:
    holder, elements = page.blocks[s.HOLDER], page.elements
    starts, ends = np.zeros((2, SETS, len(holder)), np.int64)
    _find_spans(holder, page.tree, _WINDOWS, starts, ends)
    ends[COPIES] = page.wording.counts[:, DIGEST]
    slots = np.zeros((SETS - LOOK_ALIKES, 2 << len(holder).bit_length(), 2), np.int64)
    _find_look_alikes(holder, page.tree, elements.parent, elements.style, slots, ends[LOOK_ALIKES:])
    return Surroundings(starts, ends)


def sums(values: Values, around: Surroundings) -> Values:
    """For values by (block, measure): zeros, their running sums, and then the sum of each group of look-alikes."""
    table = np.zeros((1 + around.ends.max(), values.shape[1]))
    _add_up(values, around.ends, table)
    return table


@leaf
def _find_spans(holder: Numbers, tree: Numbers, windows: Numbers, starts: Numbers, ends: Numbers) -> None:
    count, heading = len(holder), 0
    for block in range(count):
        for window in range(len(windows)):
            starts[window, block] = min(max(block + windows[window, 0], 0), count)
            ends[window, block] = min(max(block + windows[window, 1], 0), count)
        element = holder[block]
        if tree[s.WITHIN, element] & _HEADING:
            heading = block
        starts[SECTION, block] = heading
        for level in range(CONTAINERS, LOOK_ALIKES):
            element = tree[s.WIDER, element]
            starts[level, block], ends[level, block] = tree[s.FIRST, element], tree[s.LAST, element]
    heading = count
    for block in range(count - 1, -1, -1):
        ends[SECTION, block] = heading
        if starts[SECTION, block] == block:
            heading = block


@leaf
def _find_look_alikes(
    holder: Numbers, tree: Numbers, parent: Numbers, style: Numbers, slots: Numbers, groups: Numbers
) -> None:
    """Give each group a row after the running sums. The last kind comes with its hashes in `groups` already."""
    rows, mask = len(holder), slots.shape[1] - 1
    for block, element in enumerate(holder):
        groups[0, block], groups[1, block] = tree[s.STYLE_PATH, element], tree[s.TAG_PATH, element]
        groups[2, block] = style[element] * 998_244_353 + style[parent[element]]
        for kind in range(len(groups)):
            slot = (groups[kind, block] * 0x2545F4914F6CDD1D >> 32) & mask
            while slots[kind, slot, 1] and slots[kind, slot, 0] != groups[kind, block]:
                slot = (slot + 1) & mask
            if not slots[kind, slot, 1]:
                rows += 1
                slots[kind, slot, 0], slots[kind, slot, 1] = groups[kind, block], rows
            groups[kind, block] = slots[kind, slot, 1]


@leaf
def _add_up(values: Values, ends: Numbers, table: Values) -> None:
    for block in range(len(values)):
        for measure in range(values.shape[1]):
            table[block + 1, measure] = table[block, measure] + values[block, measure]
        for kind in range(LOOK_ALIKES, SETS):
            group = np.uint64(ends[kind, block])
            for measure in range(values.shape[1]):
                table[group, measure] += values[block, measure]
