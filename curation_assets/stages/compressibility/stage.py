"""The signal `compression_ratio`, by which Olmo 3 chooses documents for long contexts."""

from itertools import pairwise

import polars as pl

from curation_assets.engine.flow import Flow
from curation_assets.engine.rules import above, below
from curation_assets.engine.stages import Stage, source_stage
from curation_assets.recipe.settings import Settings, Share
from curation_assets.text.buffers import utf8


class Compressibility(Settings):
    """Measure `compression_ratio`: a text's size under zstd, as a share of its size. It is low for repetitive text."""

    min_ratio: Share | None = None
    """Drop a document that compresses to less. Long prose gives 0.3 to 0.45, and short texts give more."""
    max_ratio: Share | None = None
    """Drop a document that compresses to more, as encoded data does."""


def compressibility(documents: pl.DataFrame) -> pl.DataFrame:
    """Each text's compressed size as a share of its size, and at most 1."""
    import pyarrow as pa

    codec, (data, offsets) = pa.Codec("zstd", compression_level=3), utf8(documents["text"])
    bounds = pairwise(offsets.tolist())
    ratios = [min(codec.compress(data[start:end]).size / max(end - start, 1), 1.0) for start, end in bounds]
    return pl.DataFrame({"compression_ratio": ratios})


@source_stage(Stage.COMPRESSIBILITY, "compressibility", Compressibility)
def measure_compressibility(flow: Flow, settings: Compressibility) -> None:
    flow.measure(compressibility, version=1, schema={"compression_ratio": pl.Float32}, libraries=["pyarrow"])
    signal, key = "compression_ratio", "compressibility"
    flow.drop(
        below(signal, settings.min_ratio, stage="rules", reason="too_compressible", setting=f"{key}.min_ratio"),
        above(signal, settings.max_ratio, stage="rules", reason="incompressible", setting=f"{key}.max_ratio"),
    )
