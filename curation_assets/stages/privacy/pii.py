"""The stage that masks personal data, and drops documents that consist of it."""

import numpy as np
import polars as pl

from curation_assets.engine.artifact import Stats
from curation_assets.engine.flow import Flow
from curation_assets.engine.rules import above
from curation_assets.engine.stages import Stage, source_stage
from curation_assets.recipe.pii import Pii
from curation_assets.text.pii.spans import KINDS, LIBRARIES, Masking, find_spans, masking_edits


def pii_spans(documents: pl.DataFrame, masking: Masking) -> pl.DataFrame:
    """Where personal data stands in each document, how much there is of each kind, and the edits that mask it."""
    texts = documents["text"]
    spans = find_spans(texts, masking)

    def total(found: pl.DataFrame, weights: pl.Series | None = None) -> pl.Series:
        return pl.Series(np.bincount(found["row"].to_numpy(), weights, len(texts)))

    return pl.DataFrame(
        {
            "pii_count": total(spans),
            "pii_density": total(spans, spans["end"] - spans["start"]) / texts.str.len_bytes().clip(lower_bound=1),
            **{f"pii_{kind}": total(spans.filter(kind=kind)) for kind in masking.kinds},
            "edits": masking_edits(spans, len(texts), masking.replacements),
        }
    )


def _finds(signals: pl.DataFrame) -> Stats:
    return {"spans": {kind: signals[f"pii_{kind}"].sum() for kind in KINDS if f"pii_{kind}" in signals}}


@source_stage(Stage.PII, "pii", Pii)
def mask_pii(flow: Flow, pii: Pii) -> None:
    masking = pii.masking()
    counts = {f"pii_{kind}": pl.UInt32 for kind in masking.kinds}
    flow.measure(
        pii_spans,
        {"masking": masking},
        version=3,
        schema={"pii_count": pl.UInt32, "pii_density": pl.Float32} | counts,
        text="final" if pii.mask else None,
        libraries=LIBRARIES,
        count=_finds,
    )
    flow.drop(
        above("pii_density", pii.max_density, stage="pii", reason="pii_density", setting="pii.max_density"),
        above("pii_count", pii.max_spans, stage="pii", reason="pii_count", setting="pii.max_spans"),
    )
