"""What each stored column means."""

from curation_assets.engine.graph import Graph


def describe_column(graph: Graph, key: str, name: str) -> str:
    return ""
