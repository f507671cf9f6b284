"""The stage that runs the built-in page model."""

import polars as pl

from curation_assets.engine.flow import Flow
from curation_assets.engine.stages import Stage, source_stage
from curation_assets.models.page_model.model import COLUMNS, WEIGHTS, load_page_model
from curation_assets.resources.files import InputFile
from curation_assets.stages.filters.identifiers import identify
from curation_assets.stages.filters.settings import Rules
from curation_assets.stages.filters.shares import Schema

PAGE_SIGNALS: Schema = {"usefulness": pl.Float32, "page_kind": pl.String, "topic": pl.String}


def page_model(documents: pl.DataFrame, weights: InputFile) -> pl.DataFrame:
    """Whether each English text is worth training on, its kind of page and its topic. Other languages get nulls."""
    if "language" not in documents.columns:
        documents = documents.hstack(identify(documents["text"], None, sample=True, normalise=True))
    english = documents["language"].eq_missing("en")
    judged = load_page_model(weights.path).judge(documents.filter(english))
    return judged.select(pl.all().gather((english.cum_sum().cast(pl.Int64) - 1).set(~english, None)))


@source_stage(Stage.PAGE_MODEL, "rules", Rules)
def judge_pages(flow: Flow, rules: Rules) -> None:
    """It only measures. `min_usefulness` is tested with the other rules."""
    if rules.uses_page_model or "page_model" in rules.attach:
        identified = "language" in flow.layout.columns
        flow.measure(
            page_model,
            {"weights": flow.graph.fingerprints.identify(WEIGHTS)},
            version=2,
            schema=PAGE_SIGNALS,
            columns=[*COLUMNS, "language"] if identified else COLUMNS,
            libraries=[] if identified else ["pycld2"],
        )
