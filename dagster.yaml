# For `dagster dev` in this folder: the same history that `curate run --recipe data/sample` writes to.
storage:
  custom:
    module: curation_assets.orchestration.storage
    class: PooledSqlite
    config: {path: data/curate/dagster/history.db}
concurrency:
  runs: {max_concurrent_runs: 2}
telemetry: {enabled: false}
nux: {enabled: false}
run_launcher: {module: curation_assets.orchestration.launcher, class: Launcher}
