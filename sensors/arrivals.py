"""Telling snapshots that are complete from those still being written."""

import time
from dataclasses import dataclass, field

import dagster as dg

from curation_assets.io.servers.common_crawl import is_crawl
from curation_assets.orchestration.inputs import Stamps, readings, stamps_of
from curation_assets.sensors.poll import Poll
from curation_assets.stages.read.snapshots import has_marker


@dataclass
class Arrivals:
    complete: Stamps = field(default_factory=dict)
    unfinished: list[str] = field(default_factory=list)
    """New snapshots that are not complete. A run can go ahead without them."""
    obstacles: list[str] = field(default_factory=list)
    """Why no run can start now."""


def observe(poll: Poll, instance: dg.DagsterInstance) -> Arrivals:
    """Give each complete snapshot a partition, and take away those of snapshots that are gone."""
    store, outline, listings, now = poll.pipeline.store, poll.outline, poll.listings, time.time()
    automation, note = outline.automation, f"dagster/listings/{outline.name('seen')}"
    before, arrivals = store.local.record(note) or {}, Arrivals()
    seen: dict[str, tuple[str | None, float]] = {}
    built = outline.built_inputs(store).read()
    for source, stamps in stamps_of(listings).items():
        reading, name = readings(poll.pipeline.recipe_file)[source], outline.partitions(source)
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
                or is_crawl(reading.path or "")  # A crawl is listed only once it is complete.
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
    store.local.put_record(note, seen)
    return arrivals
