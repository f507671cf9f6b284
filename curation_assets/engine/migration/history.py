"""Dagster's history stays as it is. Only the instance's settings and our notes beside it change."""

from curation_assets.resources.store import Store

_LAUNCHER = b"\nrun_launcher: {module: curation_assets.orchestration.launcher, class: Launcher}\n"


def migrate(store: Store, recipe: str) -> None:
    home = store.local_home / "dagster"
    settings = home / "dagster.yaml"
    # By this launcher the UI can terminate a run of `curate run`. One that the user has chosen stays.
    if settings.exists() and (text := settings.read_bytes().rstrip(b"\0 \n")) and b"run_launcher" not in text:
        store.write(settings, text + _LAUNCHER)
    if killed := store.record("dagster/running"):  # The next run closes it.
        store.write(home / "running" / f"{killed}.run", b"")
    for name in ("running", "known", "outline"):
        store.delete_record(f"dagster/{name}")
