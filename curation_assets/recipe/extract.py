"""The recipe's `extract` block."""

from typing import Any

from pydantic import field_validator

from curation_assets.recipe.registry import Registry
from curation_assets.recipe.settings import Settings
from curation_assets.resources.errors import nearest

REGISTERED = Registry[Any]("extractor")
"""It is filled through `io.extractors.EXTRACTORS`, and lives here so that a recipe can be checked against it."""


class Extract(Settings):
    """How a page's main text is told from its boilerplate."""

    engine: str = "blocks"
    """`blocks` is our own, the fastest and most accurate. FineWeb used `trafilatura`, and DCLM `resiliparse`. A
    plug-in can add others."""

    favour_precision: bool = True
    """For `trafilatura` alone: leave out text when in doubt, as FineWeb did."""

    alt_texts: bool = False
    """For `resiliparse` alone: keep the alt texts of pictures, as DCLM did. The other engines leave them out."""

    @field_validator("engine")
    @classmethod
    def _is_registered(cls, engine: str) -> str:
        if engine not in REGISTERED.names():
            raise ValueError(f"no extractor is called '{engine}'; {nearest(engine, REGISTERED.names())}")
        return engine
