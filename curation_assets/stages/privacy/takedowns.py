"""The stage that keeps taken-down documents, and their copies, out of every corpus."""

import logging
from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any

import polars as pl
from pydantic import BeforeValidator, PlainSerializer

from curation_assets.engine.artifact import Artifact, Output
from curation_assets.engine.asset import Asset, plain
from curation_assets.engine.flow import Flow
from curation_assets.engine.graph import Graph
from curation_assets.engine.job import Job
from curation_assets.engine.rules import Rule
from curation_assets.engine.selection import Batch
from curation_assets.engine.stages import DEDUPLICATED, Stage, source_stage
from curation_assets.io.side_files import SidePath
from curation_assets.recipe.loading import RecipeFile
from curation_assets.recipe.settings import Settings, recipe_keys
from curation_assets.resources.files import InputFile
from curation_assets.resources.hashing import digest
from curation_assets.stages.read.settings import Reading
from curation_assets.takedowns import takedown_list
from curation_assets.takedowns.holdings import (
    ADDED,
    ASSET,
    enter,
    every_document,
    sketches_of_named,
    sketches_of_texts,
)
from curation_assets.takedowns.takedown_list import MATCHED, Kind, Takedown, matches, parse, read_files

_Listed = (
    tuple[Annotated[str, BeforeValidator(lambda value: str(value) if type(value) is int else value)], ...] | SidePath
)


def _digests(texts: tuple[str, ...] | str) -> Any:
    return texts if isinstance(texts, str) else [str(takedown) for takedown in parse("text", texts)]


class Takedowns(Settings):
    """Documents to remove, with their duplicates, from every later version. Once a run has seen an entry the store
    keeps it, whatever the recipe. Each key is a list, or the path of a file with one entry a line."""

    urls: _Listed = ()
    """Pages, in any spelling of their URL."""

    domains: _Listed = ()
    """Domains with their subdomains, or `host/path` with all that lies below it."""

    ids: _Listed = ()
    """Ids in any source, or in one as `SOURCE:ID`."""

    texts: Annotated[_Listed, PlainSerializer(_digests)] = ()
    """Passages: any document that contains most of one is removed. A path names files of one text each."""


@recipe_keys
class TakedownKey(Settings):
    takedown: Takedowns = Takedowns()
    """Requests for removal."""


def in_recipe(recipe_file: RecipeFile) -> list[Takedown]:
    assert isinstance(recipe_file.recipe, TakedownKey)
    kinds: tuple[Kind, ...] = ("url", "domain", "id", "text")
    found = []
    for kind in kinds:
        given, key = getattr(recipe_file.recipe.takedown, f"{kind}s"), f"takedown.{kind}s"
        found += parse(
            kind, read_files(kind, given, recipe_file.path.parent, key) if isinstance(given, str) else given, key
        )
    return found


def takedowns(
    job: Job,
    listed: Sequence[Takedown],
    documents: list[list[Batch]],
    inputs: str,
    seen_in_other_inputs: Sequence[InputFile],
    lasting: bool,
) -> Output:
    """The takedowns in force, and sketches of the texts that they name, by which copies are recognised."""
    store = job.store
    fresh = sketches_of_named(job.workers, [batch for source in documents for batch in source], listed)
    if lasting:
        takedown_list.add_sketches(store, inputs, fresh)
        if new := enter(store, job.workers, listed, "from the recipe"):
            message = "Takedowns added to the store: %d. `curate takedown` tells which versions hold them."
            logging.getLogger("curate").info(message, len(new))
    paths = [path for name, path in takedown_list.sketch_files(store).items() if name == ADDED]
    remembered = takedown_list.read_sketches(paths + [file.path for file in seen_in_other_inputs], listed)
    sketches = takedown_list.distinct([fresh, remembered, sketches_of_texts(listed)])
    table = pl.DataFrame([(each.kind, each.value) for each in listed], ["kind", "value"], orient="row")
    return Output(
        tables={"listed": store.put(table), "sketches": store.put(sketches)},
        stats={"takedowns": len(table), "texts": len(sketches)},
    )


@cache
def _loaded(takedowns: Artifact) -> tuple[list[Takedown], pl.DataFrame]:
    return [Takedown(*row) for row in takedowns.table("listed").iter_rows()], takedowns.table("sketches")


def takedown_matches(documents: pl.DataFrame, takedowns: Artifact) -> pl.DataFrame:
    """The takedown that names each document, or of whose text it is a copy."""
    return matches(documents, *_loaded(takedowns)).rename({"match": "takedown_match"})


def _reads_files(flow: Flow) -> bool:
    """A rephrased source starts from another's final corpus, and so follows its takedowns."""
    source = flow.settings(Reading)
    parent = flow.graph.flows.get(source.from_source or "")
    return (parent.settings(Reading) if parent else source).path is not None


def _takedowns(graph: Graph) -> Asset | None:
    listed = sorted({*takedown_list.stored(graph.store), *in_recipe(graph.recipe_file)})
    if not listed:
        return None
    layouts = [flow.after(DEDUPLICATED) for flow in graph.flows.values() if _reads_files(flow)]
    # What was learnt from these very inputs is found again, so that remembering it leaves the address as it is.
    reading = [(graph.assets[layout.documents], snapshot) for layout in layouts for snapshot in layout.snapshots]
    inputs = digest([(asset.identity, snapshot, plain(asset.arguments, snapshot)) for asset, snapshot in reading])
    files = takedown_list.sketch_files(graph.store)
    arguments = {
        "listed": listed,
        "documents": list(map(every_document, layouts)),
        "inputs": inputs,
        "seen_in_other_inputs": [
            graph.fingerprints.identify(files[name]) for name in files if name not in (inputs, ADDED)
        ],
        "lasting": not any(override.lstrip().startswith("takedown") for override in graph.recipe_file.overrides),
    }
    return graph.add(Asset(ASSET, takedowns, arguments, 1, shown={"takedowns": list(map(str, listed))}))


@source_stage(Stage.TAKEDOWN)
def take_down(flow: Flow) -> None:
    if asset := flow.graph.assets.get(ASSET) or _takedowns(flow.graph):
        schema = {"takedown": pl.String, "takedown_match": pl.String}
        flow.measure(takedown_matches, {"takedowns": asset}, version=1, schema=schema, columns=MATCHED)
        for match in ("url", "domain", "id", "text", "duplicate"):
            flow.drop(Rule(f"takedown IS NOT NULL AND takedown_match = '{match}'", "takedown", match, "takedown"))
