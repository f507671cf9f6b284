"""Launching `update_corpus` once for each state of the recipe and the inputs."""

import dagster as dg

from curation_assets.orchestration.liveness import INTERRUPTED
from curation_assets.orchestration.outline import UPDATE, Outline
from curation_assets.resources.hashing import digest
from curation_assets.sensors.arrivals import Arrivals

ATTEMPTS = 3
_STATE = "curate/state"
_RECENT_RUNS = 20


def launch(
    instance: dg.DagsterInstance, outline: Outline, arrivals: Arrivals, cause: str
) -> dg.RunRequest | dg.SkipReason:
    """Only the latest runs count, where a run key would skip the third of the edits A, B, A for ever."""
    if arrivals.obstacles:
        return dg.SkipReason(f"Waiting: {'; '.join(arrivals.obstacles)}.")
    state = digest(arrivals.complete, [asset.code_version for asset in outline.assets.values()])[:16]
    recent = instance.get_runs(dg.RunsFilter(job_name=outline.name(UPDATE)), limit=_RECENT_RUNS)
    # A restart of the servers is no fault of the recipe or the inputs, and so no attempt.
    runs = [run for run in recent if not (run.is_failure and INTERRUPTED.items() <= run.tags.items())][:ATTEMPTS]
    tried = [run.tags.get(_STATE) == state for run in runs]
    if tried[:1] == [True] and not (runs[0].is_failure or runs[0].is_success):
        return dg.SkipReason(f"Run {runs[0].run_id[:8]} was launched for this, and is {runs[0].status.value.lower()}.")
    if tried == [True] * ATTEMPTS:
        return dg.SkipReason(f"This was tried {ATTEMPTS} times. Change the recipe or the inputs, or launch it by hand.")
    return dg.RunRequest(tags={_STATE: state, "curate/cause": cause})
