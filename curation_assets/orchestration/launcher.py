"""The run launcher of a store's own instance."""

import dagster as dg

from curation_assets.orchestration.home import COMMAND_TAG


class Launcher(dg.DefaultRunLauncher):
    """Dagster's own, which can also terminate the run of a command."""

    def terminate(self, run_id: str) -> bool:
        run = self._instance.get_run_by_id(run_id)
        if run is None or run.is_finished or COMMAND_TAG not in run.tags or run.job_code_origin:
            return bool(super().terminate(run_id))  # type: ignore[no-untyped-call]
        self._instance.report_run_canceling(run)  # The command watches its run's status.
        return True
