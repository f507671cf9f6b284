"""The stage that masks personal data, and drops documents that consist of it."""

import numpy as np
import polars as pl
from pydantic import Field, NonNegativeInt, field_validator

from curation_assets.engine.artifact import Stats
from curation_assets.engine.flow import Flow
from curation_assets.engine.rules import above
from curation_assets.engine.stages import Stage, source_stage
from curation_assets.recipe.settings import Settings, Share
from curation_assets.stages.privacy.detector import Kind
from curation_assets.stages.privacy.spans import KINDS, PHONE_REGIONS, find_spans, masking_edits


class Pii(Settings):
    """Find personal data and credentials, and mask them in the final text."""

    kinds: tuple[Kind, ...] = Field(KINDS, min_length=1)
    """What to look for. `ip` is public IPv4 and IPv6 addresses; `secret` is private keys, tokens and passwords."""

    mask: bool = True
    """Without it the text stays as it is, and only the signals and limits apply."""

    replacements: dict[Kind, str] = {}
    """What stands in for each kind. By default its tag, such as `<EMAIL>`."""

    phone_regions: tuple[str, ...] = PHONE_REGIONS
    """Countries whose numbers are known without a country code or a word such as "Tel.". North American layouts
    are always known."""

    max_density: Share | None = None
    """Drop a document when a larger share of its bytes is personal data."""

    max_spans: NonNegativeInt | None = None
    """Drop a document with more finds than this. Dolma uses 5."""

    @field_validator("phone_regions")
    @classmethod
    def _known_regions(cls, regions: tuple[str, ...]) -> tuple[str, ...]:
        from phonenumbers import SUPPORTED_REGIONS

        if unknown := set(regions) - SUPPORTED_REGIONS:
            raise ValueError(f"'{min(unknown)}' is not a country code such as GB or DE")
        return regions


def pii_spans(
    documents: pl.DataFrame, kinds: tuple[Kind, ...], phone_regions: tuple[str, ...], replacements: dict[Kind, str]
) -> pl.DataFrame:
    """Where personal data stands in each document, how much there is of each kind, and the edits that mask it."""
    texts = documents["text"]
    spans = find_spans(texts, kinds, phone_regions)

    def total(found: pl.DataFrame, weights: pl.Series | None = None) -> pl.Series:
        return pl.Series(np.bincount(found["row"].to_numpy(), weights, len(texts)))

    return pl.DataFrame(
        {
            "pii_count": total(spans),
            "pii_density": total(spans, spans["end"] - spans["start"]) / texts.str.len_bytes().clip(lower_bound=1),
            **{f"pii_{kind}": total(spans.filter(kind=kind)) for kind in kinds},
            "edits": masking_edits(spans, len(texts), replacements),
        }
    )


def _finds(signals: pl.DataFrame) -> Stats:
    return {"spans": {kind: signals[f"pii_{kind}"].sum() for kind in KINDS if f"pii_{kind}" in signals}}


@source_stage(Stage.PII, "pii", Pii)
def mask_pii(flow: Flow, pii: Pii) -> None:
    kinds = tuple(kind for kind in KINDS if kind in pii.kinds)
    flow.measure(
        pii_spans,
        {"kinds": kinds, "phone_regions": pii.phone_regions, "replacements": pii.replacements},
        version=2,
        schema={"pii_count": pl.UInt32, "pii_density": pl.Float32} | {f"pii_{kind}": pl.UInt32 for kind in kinds},
        text="final" if pii.mask else None,
        libraries=["phonenumbers", "python-stdnum"],
        count=_finds,
    )
    flow.drop(
        above("pii_density", pii.max_density, stage="pii", reason="pii_density", setting="pii.max_density"),
        above("pii_count", pii.max_spans, stage="pii", reason="pii_count", setting="pii.max_spans"),
    )
