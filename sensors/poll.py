"""One look at the recipe and its inputs, with which every tick begins."""

from dataclasses import dataclass
from pathlib import Path

import dagster as dg

from curation_assets.engine.pipeline import Pipeline
from curation_assets.orchestration.inputs import Listings, list_sources
from curation_assets.orchestration.liveness import live_runs
from curation_assets.orchestration.outline import UPDATE, Outline

_AT_WORK = [dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING]


@dataclass(frozen=True)
class Poll:
    pipeline: Pipeline
    listings: Listings
    outline: Outline

    @classmethod
    def of(cls, recipe: Path) -> "Poll":
        """It raises a `CurateError` or an `OSError` if the recipe is broken or a source cannot be listed."""
        pipeline = Pipeline(recipe)
        listings = list_sources(pipeline.recipe_file, pipeline.store)
        return cls(pipeline, listings, Outline.read(pipeline, listings))

    def is_busy(self, instance: dg.DagsterInstance) -> bool:
        """Whether a run is at work: on this machine, or as `update_corpus` on another."""
        elsewhere = dg.RunsFilter(job_name=self.outline.name(UPDATE), statuses=_AT_WORK)
        return bool(live_runs(instance, self.pipeline.store) or instance.get_runs(elsewhere, limit=1))
