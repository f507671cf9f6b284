"""Telling snapshots that are complete from those still being written."""

import time
from dataclasses import dataclass, field

import dagster as dg

from curation_assets.orchestration.listings import Stamps, built_stamps, list_sources, stamps_of
from curation_assets.orchestration.outline import Outline
from curation_assets.project import Project
from curation_assets.stages.read.settings import Reading
from curation_assets.stages.read.snapshots import has_marker

_SEEN = "dagster/listings/seen"


@dataclass
class Arrivals:
    complete: Stamps = field(default_factory=dict)
    unfinished: list[str] = field(default_factory=list)
    """New snapshots that are not complete. A run can go ahead without them."""
    obstacles: list[str] = field(default_factory=list)
    """Why no run can start now."""


def observe(project: Project, outline: Outline, instance: dg.DagsterInstance) -> Arrivals:
    """List the inputs, and give each complete snapshot a partition and take away those of snapshots that are gone."""
    store, automation, now = project.store, outline.automation, time.time()
    listings = list_sources(project.recipe_file, store)
    before, arrivals = store.record(_SEEN) or {}, Arrivals()
    seen: dict[str, tuple[str | None, float]] = {}
    built = built_stamps(store) or {}
    for source, stamps in stamps_of(listings).items():
        reading, name = project.recipe_file.recipe.sources[source], outline.partitions(source)
        assert isinstance(reading, Reading)
        known = instance.get_dynamic_partitions(name)
        complete = arrivals.complete[source] = {}
        if not stamps:  # Most likely a disk that is not mounted, so the partitions stay.
            arrivals.obstacles += [] if reading.allow.no_files else [f"no file matches the path of {source}"]
            continue
        for snapshot in sorted({*stamps, *known}):
            label, stamp = f"{source}[{snapshot}]", stamps.get(snapshot)
            last, since = before.get(label, ("", now))
            seen[label] = stamp, since if last == stamp else now
            # Half a period, as ticks are not evenly spaced, and two sensors may look at almost the same time.
            steady = last == stamp and now - since >= automation.poll_seconds / 2
            if stamp is None and steady:
                instance.delete_dynamic_partition(name, snapshot)
            elif snapshot in known and not steady and stamp != built.get(source, {}).get(snapshot, ""):
                arrivals.obstacles.append(f"the files of {label} are changing")
            elif stamp and (
                snapshot in known
                or (steady and not automation.require_marker)
                or has_marker(reading, listings[source][snapshot], automation.marker)
            ):
                complete[snapshot] = stamp
                seen[label] = stamp, min(seen[label][1], now - automation.poll_seconds)
            else:
                arrivals.unfinished.append(label)
        instance.add_dynamic_partitions(name, list(complete))
        if awaited := [] if reading.allow.no_files else sorted(set(reading.snapshots) - complete.keys()):
            arrivals.obstacles.append(f"the recipe names {source}[{awaited[0]}], which is not complete")
        elif not complete and not known:
            arrivals.obstacles.append(f"{source} has no complete snapshot")
    store.put_record(_SEEN, seen)
    return arrivals
