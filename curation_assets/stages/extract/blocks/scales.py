"""Every feature is one byte. These scales use no function whose last bit could differ between processors."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from curation_assets.text.buffers import Bytes
from curation_assets.text.jit import leaf

Values = NDArray[Any]


@leaf
def magnitude(count: float) -> int:
    """Eight steps for each doubling, read off the bits of a float."""
    return int(np.float32(count + 1).view(np.int32) >> 20) - (127 << 3)


@leaf
def signed_magnitude(difference: float) -> int:
    steps = magnitude(abs(difference)) >> 1
    return 128 - steps if difference < 0 else 128 + steps


@leaf
def share(part: float, whole: float) -> int:
    """A part of a whole, on a scale from 0 to 255."""
    return int(255 * part / (whole + 1e-3))


@leaf
def put(features: Bytes, row: int, block: int, values: tuple[int, ...]) -> int:
    """Write a block's next features from `row` on, and return the row after them."""
    for place in range(len(values)):
        features[row + place, block] = values[place]
    return row + len(values)
