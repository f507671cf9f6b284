"""The recipe's `extract` block."""

from typing import Literal

from curation_assets.recipe.settings import Settings

EngineName = Literal["trafilatura", "resiliparse", "blocks"]


class Extract(Settings):
    """How a page's main text is told from its boilerplate."""

    engine: EngineName = "blocks"
    """`blocks` is our own, the fastest and most accurate. FineWeb used `trafilatura`, and DCLM `resiliparse`."""

    favour_precision: bool = True
    """For `trafilatura` alone: leave out text when in doubt, as FineWeb did."""
