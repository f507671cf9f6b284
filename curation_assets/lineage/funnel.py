"""Documents and tokens left after each stage, from the counts in manifests."""

from dataclasses import dataclass

from curation_assets.engine.artifact import total
from curation_assets.engine.versions import Version
from curation_assets.resources.errors import DamagedError


@dataclass(frozen=True)
class Level:
    stage: str
    documents: int
    bytes: int
    tokens: int | None
    """Only survivors are tokenised, so before the last level this is estimated from the source's tokens a byte."""
    dropped: dict[str, int]


def funnel(version: Version, source: str) -> list[Level]:
    deciders = [total(a.stats for a in version.artifacts(key)) for key in version.layouts[source].deciders]
    levels: list[tuple[str, int, int, dict[str, int]]] = [
        ("input", deciders[0].get("in", 0), deciders[0].get("left", {}).get("read", {}).get("bytes", 0), {})
    ]
    for stats in deciders:
        for stage, left in stats.get("left", {}).items():
            dropped = stats["dropped"].get(stage, {})
            if stage == "extract" and stats is deciders[0]:  # Purged documents are withheld as they are read.
                dropped = dropped | stats["dropped"].get("takedown", {})
            if stage == levels[-1][0]:
                dropped = total([levels.pop()[3], dropped])
            if dropped or stage not in ("read", "extract"):
                levels.append((stage, left["documents"], left["bytes"], dropped))
    tokens = sum(artifact.stats.get("tokens", 0) for artifact in version.artifacts(f"{source}/tokens"))
    rate = tokens / levels[-1][2] if tokens else None
    return [
        Level(stage, documents, left, None if rate is None else round(left * rate), dropped)
        for stage, documents, left, dropped in levels
    ]


def size(version: Version) -> dict[str, int | None]:
    """The documents and tokens kept; None where that is not known."""
    try:
        ends = [funnel(version, source)[-1] for source in version.layouts]
    except DamagedError:
        return {"documents": None, "tokens": None}
    return {"documents": sum(end.documents for end in ends), "tokens": sum(end.tokens or 0 for end in ends) or None}
