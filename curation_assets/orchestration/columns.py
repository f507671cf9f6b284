"""What each stored column means, for the table of columns on an asset's page."""

from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from ruamel.yaml import YAML

from curation_assets.engine.graph import Graph


def describe_column(graph: Graph, key: str, name: str) -> str:
    """From columns.yaml, or else from the threshold that tests it. A user's own column has its asset's description."""
    glossary = _glossary()
    patterns = (text for pattern, text in glossary.items() if "*" in pattern and fnmatchcase(name, pattern))
    return glossary.get(name) or _threshold(graph, key, name) or next(patterns, graph.assets[key].description)


def _threshold(graph: Graph, key: str, name: str) -> str | None:
    rules = getattr(graph.recipe.sources.get(key.partition("/")[0]), "rules", None)
    fields = getattr(type(rules), "model_fields", {})
    return next((fields[setting].description for setting in (f"min_{name}", f"max_{name}") if setting in fields), None)


@cache
def _glossary() -> dict[str, str]:
    glossary: dict[str, str] = YAML(typ="safe").load(Path(__file__).with_suffix(".yaml"))
    return glossary
