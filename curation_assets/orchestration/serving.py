"""`dagster dev` on a project's instance: the web server, the daemon and the code server."""

import glob
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import dagster as dg
from filelock import FileLock, Timeout

from curation_assets.engine.pipeline import Pipeline
from curation_assets.orchestration.assets import BROWSE_URL
from curation_assets.orchestration.home import dagster_home, own_home
from curation_assets.orchestration.instance import open_instance
from curation_assets.orchestration.liveness import INTERRUPTED, close_dead_run, live_runs
from curation_assets.orchestration.outline import Outline
from curation_assets.recipe.operating import Operating
from curation_assets.resources.errors import CurateError
from curation_assets.resources.store import Store

_WORKSPACE = """\
load_from:
  - python_module: {module_name: curation_assets.definitions, attribute: served, location_name: curate}
"""


def serve(pipeline: Pipeline, host: str, port: int, browse_url: str, ready: Callable[[str], None]) -> None:
    """Until SIGINT, SIGTERM or SIGHUP. Dagster's own output goes to a log in the store."""
    recipe = pipeline.recipe_file.recipe  # A wrong recipe is refused, as by any other command.
    assert isinstance(recipe, Operating)
    port, store = _free_port(host, port), pipeline.store
    folder = own_home(store) / "ui"
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        instance = stack.enter_context(open_instance(store))
        store.local.write(folder / "workspace.yaml", _WORKSPACE.encode())
        try:
            stack.enter_context(FileLock(folder / "lock", blocking=False))
        except Timeout:
            raise CurateError(f"`curate ui` is already running on {store.root}") from None
        _close_abandoned_runs(instance, store)
        stack.callback(_close_abandoned_runs, instance, store)
        home = dagster_home(store)
        if glob.has_magic(str(home)):  # Dagster would take it for a pattern, and miss its dagster.yaml.
            link = Path(stack.enter_context(tempfile.TemporaryDirectory()), "dagster")
            link.symlink_to(home)
            home = link
        settings = {"DAGSTER_HOME": str(home), BROWSE_URL: browse_url}
        server = stack.enter_context(_dagster_dev(pipeline, settings, folder, host, port))
        while server.poll() is None and not _answers(host, port):
            time.sleep(0.2)
        if server.poll() is None:
            # Not the whole graph, whose groups open collapsed and stay green whatever is out of date within them.
            group = Outline(automation=recipe.automation).name("corpus")
            ready(f"http://{f'[{host}]' if ':' in host else host}:{port}/locations/curate/asset-groups/{group}")
        server.wait()
        raise CurateError(f"Dagster stopped unexpectedly: see {folder / 'log.txt'}")


@contextmanager
def _dagster_dev(
    pipeline: Pipeline, settings: dict[str, str], folder: Path, host: str, port: int
) -> Iterator[subprocess.Popen[bytes]]:
    """Under a guard, which ends it and all its children, runs too, once this process lets go of a pipe."""
    environment = (
        os.environ
        | settings
        | {
            "CURATE_RECIPE": str(pipeline.recipe_file.path),
            "CURATE_STORE": str(pipeline.store.root),
            "DAGSTER_DISABLE_TELEMETRY": "1",
        }
    )
    dagster = [sys.executable, "-m", "dagster", "dev", "-w", "workspace.yaml", "--host", host, "--port", str(port)]
    command = [sys.executable, "-I", str(Path(__file__).with_name("guard.py")), *dagster]
    with (
        (folder / "log.txt").open("wb") as log,
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=log, stderr=log, cwd=folder, env=environment, process_group=0
        ) as guard,
    ):
        try:
            yield guard
        finally:
            assert guard.stdin is not None
            guard.stdin.close()
            guard.wait()


def _close_abandoned_runs(instance: dg.DagsterInstance, store: Store) -> None:
    """With the servers down, a run that no live process holds will never end. Another instance has other servers."""
    started = [dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING]
    runs = instance.get_runs(dg.RunsFilter(statuses=started)) if dagster_home(store) == own_home(store) else []
    live = live_runs(instance, store)
    for run in runs:
        if run.run_id not in live:
            instance.add_run_tags(run.run_id, INTERRUPTED)
            close_dead_run(instance, run.run_id)


def _free_port(host: str, port: int) -> int:
    try:
        with socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET) as server:
            return int(server.getsockname()[1])
    except OSError as error:
        raise CurateError(f"cannot listen on {host}:{port}; --port chooses another ({error})") from None


def _answers(host: str, port: int) -> bool:
    with suppress(OSError), socket.create_connection((host, port), timeout=1):
        return True
    return False
