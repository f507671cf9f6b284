"""What Dagster adds to `curate run`, in CPU seconds: python benchmarks/orchestration.py [EARLIER_CHECKOUT]

Each run is a process of its own with no workers, so that its CPU time is all there is. An earlier checkout, if one is
named, runs the same projects.
"""

import json
import os
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path

import inputs
from harness import WORK

MEGABYTES = 10
RUN = """
import sys, time
from curation_assets.project import Project, in_process
Project(".").run(workers=0, **({"execute": in_process} if sys.argv[1] == "alone" else {}))
print(time.process_time())
"""


@inputs.kept
def divided(folder, snapshots):
    """The same documents in the same 100 files."""
    texts, numbers = inputs.generated("web"), count()
    for file in range(100):
        (folder / f"{file % snapshots:03}").mkdir(exist_ok=True)
        inputs.write(folder / f"{file % snapshots:03}/{file:03}.jsonl", texts, MEGABYTES * 1e4, numbers)


def seconds(snapshots, checkout, how="dagster"):
    """Of the first run, a run with nothing to do, and a run after an edit of a threshold."""
    folder = WORK / "projects" / "orchestration"
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "home").mkdir(parents=True)
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    if how == "stock":
        (folder / "home" / "dagster.yaml").write_text("telemetry: {enabled: false}")
        environment["DAGSTER_HOME"] = str(folder / "home")

    def run(min_words):
        source = {"path": f"{divided(snapshots)}/{{snapshot}}/*.jsonl", "preset": "gopher", "language": False}
        recipe = {"sources": {"web": source | {"rules": {"min_words": min_words}}}, "tokenizer": "bytes"}
        (folder / "recipe.yaml").write_text(json.dumps(recipe))
        return float(subprocess.check_output([sys.executable, "-c", RUN, how], cwd=folder, env=environment))

    return [run(50), run(50), run(80)]


if __name__ == "__main__":
    here = Path(__file__).resolve().parents[1]
    rows = [
        ("without Dagster", here, "alone"),
        ("curate run", here, "dagster"),
        ("on Dagster's own SQLite", here, "stock"),
    ]
    rows += [("the earlier checkout", Path(path).resolve(), "dagster") for path in sys.argv[1:]]
    for checkout in {checkout for _, checkout, _ in rows}:
        seconds(1, checkout, "alone")  # This compiles the kernels.
    print(f"{MEGABYTES} MB: the first run, no change, an edit")
    for snapshots in (1, 100):
        for label, checkout, how in rows:
            print(
                f"{snapshots} snapshots, {label}:",
                *(f"{each:.2f}" for each in seconds(snapshots, checkout, how)),
                flush=True,
            )
