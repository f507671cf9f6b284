"""One document in several sources, by `from` or `rephrase`. Its forms may share few words, so keys tie them."""

import polars as pl

from curation_assets.engine.graph import Graph
from curation_assets.engine.keys import source_offset
from curation_assets.engine.lsh import part_of
from curation_assets.engine.shuffle import Shuffled

FORMS = {"origin": pl.Int64, "family": pl.UInt32, "document": pl.Int64, "held": pl.Int64}
"""All forms of a document share `origin` and `family`. `held` is the key for whose sake one is withheld, if it is."""


def families_of(graph: Graph) -> list[list[str]]:
    """Each group of two or more sources that are made from the same files."""

    def root(name: str) -> str:
        parent = graph.flows[name].parent
        return root(parent) if parent else name

    families: dict[str, list[str]] = {}
    for name in sorted(graph.flows):
        families.setdefault(root(name), []).append(name)
    return [family for family in families.values() if len(family) > 1]


def forms(family: int, source: str, documents: pl.DataFrame, withheld: pl.DataFrame) -> pl.DataFrame:
    """The FORMS of a part's documents, given those that are `withheld` already."""
    held = withheld.select("key", held=pl.coalesce("near_duplicate_of", "key"))
    origin = pl.col("key") - source_offset(source)
    return documents.join(held, "key", how="left").with_columns(origin=origin, family=family)


def withheld_forms(partition: Shuffled) -> pl.DataFrame:
    """Links for the documents that must be withheld because another form of them is."""
    found = partition.read().with_columns(original_key=pl.min("held").over("origin", "family"))
    found = found.filter(pl.col("held").is_null(), pl.col("original_key").is_not_null())
    return found.with_columns(part_of("document"), original=None, similarity=None, kind=None)
