# The Dagster instance of this store, which `curate run` and `curate ui` share. Edit it freely.
# For PostgreSQL, install the extra `postgres` and write `storage: {postgres: {postgres_url: {env: DATABASE_URL}}}`,
# with a URL that starts postgresql+psycopg2://.
storage:
  custom:
    module: curation_assets.orchestration.storage
    class: PooledSqlite
    config: {path: history.db}
concurrency:
  runs: {max_concurrent_runs: 2}   # more would only wait for the store's lock
run_queue: {dequeue_interval_seconds: 1}
run_monitoring: {enabled: true}
telemetry: {enabled: false}
nux: {enabled: false}
run_launcher: {module: curation_assets.orchestration.launcher, class: Launcher}
