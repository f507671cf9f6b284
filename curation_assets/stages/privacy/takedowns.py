"""The stage that keeps taken-down documents, and their copies, out of every corpus."""

import polars as pl

from curation_assets.engine.artifact import Artifact
from curation_assets.engine.flow import Flow
from curation_assets.engine.rules import Rule
from curation_assets.engine.stages import Stage, source_stage
from curation_assets.takedowns.asset import declare_takedowns, matcher_of
from curation_assets.takedowns.matching import MATCHED


def takedown_matches(documents: pl.DataFrame, takedowns: Artifact) -> pl.DataFrame:
    """The takedown that names each document, or of whose text it is a copy."""
    return matcher_of(takedowns).matches(documents).rename({"match": "takedown_match"})


@source_stage(Stage.TAKEDOWN)
def take_down(flow: Flow) -> None:
    if asset := declare_takedowns(flow.graph):
        schema = {"takedown": pl.String, "takedown_match": pl.String}
        flow.measure(takedown_matches, {"takedowns": asset}, version=2, schema=schema, columns=MATCHED)
        for match in ("url", "domain", "id", "text", "duplicate"):
            flow.drop(Rule(f"takedown IS NOT NULL AND takedown_match = '{match}'", "takedown", match, "takedown"))
