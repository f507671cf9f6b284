"""The stages as Dagster assets, and the resource through which a run that Dagster launched builds them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import dagster as dg

from curation_assets.engine.artifact import Check
from curation_assets.engine.asset import Node
from curation_assets.engine.builder import Builder
from curation_assets.engine.graph import Graph
from curation_assets.engine.pipeline import Pipeline
from curation_assets.engine.planner import Planner
from curation_assets.io.files import SourceFile
from curation_assets.orchestration.history import MATCHES_RECIPE
from curation_assets.orchestration.instance import fail_killed_run
from curation_assets.orchestration.jobs import SESSION
from curation_assets.orchestration.ledger import Ledger
from curation_assets.orchestration.listings import list_sources, note_built
from curation_assets.orchestration.outline import Outline
from curation_assets.orchestration.session import Session, outcome
from curation_assets.recipe.operating import Operating
from curation_assets.resources.errors import CurateError

RECIPE, IS_VALID = "recipe", "is_valid"


def session_resource(recipe: Path) -> dg.ResourceDefinition:
    @dg.resource(description="The recipe as the run found it, its store, locked, and its workers.")
    def session(context: dg.InitResourceContext) -> Iterator[Session]:
        pipeline, instance = Pipeline(recipe), context.instance
        assert instance is not None and context.run is not None
        with pipeline.workers() as workers, pipeline.store.locked():
            fail_killed_run(instance, pipeline.store)
            with Ledger(pipeline.store).running(context.run.run_id):
                planner = Planner(_graph_of_partitions(pipeline, instance))
                opened = Session(Builder(planner, workers), Outline.of(planner.graph), instance, planner.targets())
                opened.sync_partitions()
                yield opened
                if pipeline.versions.record(planner):
                    note_built(planner.graph)

    return session


def _graph_of_partitions(pipeline: Pipeline, instance: dg.DagsterInstance) -> Graph:
    """Only of snapshots that have a partition, since the others may be half copied. A source with none takes all."""
    recipe = pipeline.recipe_file.recipe
    listings: dict[str, dict[str, list[SourceFile]]] = {}
    assert isinstance(recipe, Operating)
    for source, listing in list_sources(pipeline.recipe_file, pipeline.store).items():
        partitions = instance.get_dynamic_partitions(Outline(automation=recipe.automation).partitions(source))
        complete = {snapshot: files for snapshot, files in listing.items() if snapshot in partitions}
        if listing and not complete and recipe.automation.require_marker:
            raise CurateError(f"no snapshot of {source} has its {recipe.automation.marker} yet")
        if complete and not getattr(recipe.sources[source], "snapshots", ()):  # Those that the recipe names are a must.
            listings[source] = complete
    return Graph(pipeline.recipe_file, pipeline.store, listings)


def stage_asset(outline: Outline, key: str) -> dg.AssetsDefinition:
    asset, path, resource = outline.assets[key], outline.path(key), outline.name(SESSION)
    partitions = dg.DynamicPartitionsDefinition(name=outline.partitions(asset.source)) if asset.source else None
    spec = dg.AssetSpec(
        path,
        deps=[_dependency(outline, key, parent) for parent in asset.parents],
        description=asset.description,
        group_name=outline.name(asset.group),
        code_version=asset.code_version,
        partitions_def=partitions,
        metadata={"settings": dg.MetadataValue.json(asset.settings)},
    )
    checks = asset.checks | {MATCHES_RECIPE: "Every snapshot that is built was built under the present recipe."}

    @dg.multi_asset(
        name=outline.name(key),
        specs=[spec],
        check_specs=[dg.AssetCheckSpec(name, asset=spec.key, description=text) for name, text in checks.items()],
        required_resource_keys={resource},
    )
    def build(context: dg.AssetExecutionContext) -> Iterator[Any]:
        session: Session = getattr(context.resources, resource)
        planner, node = session.builder.planner, Node(key, context.partition_key if partitions else None)
        if node not in session.nodes:
            raise dg.Failure(f"{node} is not in the recipe and its inputs any more", allow_retries=False)
        yield from session.update(context.op_execution_context, planner.parents(node))
        built = session.builder.build(node)
        session.settled.add(node)
        version = dg.DataVersion(built.artifact.digest)
        yield dg.MaterializeResult(metadata=session.metadata(node), data_version=version, tags=session.tags(node))
        results = session.checks(key)
        for name in checks:
            yield dg.AssetCheckResult(check_name=name, **outcome(results.get(name, Check(True, "no longer checked"))))

    return build


def _dependency(outline: Outline, key: str, parent: str) -> dg.AssetDep:
    """Two sources' snapshots have nothing to do with each other, whatever their names."""
    own, other = outline.assets[key].source, outline.assets[parent].source
    return dg.AssetDep(
        outline.path(parent), partition_mapping=dg.AllPartitionMapping() if other and own != other else None
    )


def recipe_asset(outline: Outline, recipe: Path) -> tuple[dg.AssetSpec, dg.AssetChecksDefinition]:
    """Where the graph shows the error of a broken recipe."""
    description = f"The file `{recipe.name}`, from which this graph is drawn."
    spec = dg.AssetSpec(
        outline.path(RECIPE), description=description, group_name=outline.name("shared"), kinds={"yaml"}
    )

    @dg.asset_check(asset=spec.key, name=IS_VALID, description="If not, the graph is that of the last valid recipe.")
    def is_valid() -> dg.AssetCheckResult:
        return dg.AssetCheckResult(**outcome(read_outline(recipe)[1]))

    return spec, is_valid


def read_outline(recipe: Path) -> tuple[Outline | None, Check]:
    try:
        return Outline.read(recipe), Check(True, "the recipe is valid")
    except (CurateError, OSError) as error:
        return None, Check(False, str(error))
