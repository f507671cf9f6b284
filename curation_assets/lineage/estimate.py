"""From a pilot run to the cost of the whole input."""

from collections.abc import Iterator
from dataclasses import dataclass

from curation_assets.engine.artifact import Artifact, total
from curation_assets.engine.versions import Version
from curation_assets.lineage.funnel import funnel


@dataclass(frozen=True)
class Estimate:
    source: str
    sampled: float
    """The share of the input that the pilot read."""
    core_hours: float
    disk_bytes: int
    documents: int
    tokens: int | None


def estimates(version: Version) -> Iterator[Estimate]:
    """For each sampled source. The mixture and the shards are shared out by tokens."""
    if all(source["sample"] == 1 for source in version.record["recipe"]["sources"].values()):
        return
    ends = {source: funnel(version, source)[-1] for source in version.layouts}
    for source, layout in version.layouts.items():
        read = total(artifact.stats for artifact in version.artifacts(layout.documents))
        unit = "bytes" if read.get("sampled_bytes") else "files"
        if not 0 < read.get(f"sampled_{unit}", 0) < read.get(f"input_{unit}", 0):
            continue
        share, end = read[f"sampled_{unit}"] / read[f"input_{unit}"], ends[source]
        of_shards = (end.tokens or 0) / (sum(other.tokens or 0 for other in ends.values()) or 1)
        costs = [
            (version.artifact(*node), 1 if node.asset.startswith(f"{source}/") else of_shards)
            for node in version.addresses
            if node.asset.startswith(f"{source}/") or node.asset in ("mixture", "shards")
        ]
        yield Estimate(
            source,
            share,
            sum(artifact.manifest.core_seconds * weight for artifact, weight in costs) / share / 3600,
            round(sum(_size(artifact) * weight for artifact, weight in costs) / share),
            round(end.documents / share),
            end.tokens and round(end.tokens / share),
        )


def _size(artifact: Artifact) -> int:
    tables = {table for part in artifact.parts.values() for table in part.tables.values()}
    files = artifact.manifest.folder.files.values() if artifact.manifest.folder else ()
    return sum(table.size for table in tables) + sum(size for _, size in files)
