"""A recipe's assets, checks and job, as Dagster definitions."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import dagster as dg

from curation_assets.orchestration.outline import (
    CORPUS_VERSION,
    INPUT_FILES,
    IS_VALID,
    RECIPE,
    UPDATE,
    AssetOutline,
    Outline,
)

Build = Callable[[dg.AssetExecutionContext], Iterator[Any]]

STEP = "build"
BROWSE_URL = "CURATE_BROWSE_URL"
_NODES = {str: [str]}
_REQUEST = {
    "only": dg.Field(_NODES, default_value={}, description="Further assets to build, each with its snapshots."),
    "force": dg.Field(_NODES, default_value={}, description="Assets to compute again, each with its snapshots."),
    "set": dg.Field([str], default_value=[], description="Overrides of the recipe, as for `curate run --set`."),
}


def asset_definitions(outline: Outline, recipe: Path, build: Build) -> dg.Definitions:
    """All assets share one step, so that sources and snapshots are built side by side on one pool of workers."""
    described = f"The file `{recipe.name}`, from which this graph is drawn."
    file = dg.AssetSpec(outline.path(RECIPE), description=described, group_name=outline.name("corpus"), kinds={"yaml"})
    described = "The names, sizes and times of the sources' files, in the snapshots that are complete."
    input_files = dg.AssetSpec(outline.path(INPUT_FILES), description=described, group_name=outline.name("inputs"))
    specs = [file, *(_spec(outline, key) for key in outline.assets)]
    checks = [
        dg.AssetCheckSpec(name, asset=dg.AssetKey(outline.path(key)), description=text, blocking=name in its.invariants)
        for key, its in outline.assets.items()
        for name, text in its.checks.items()
    ]
    described = "The recipe can be run on its inputs. While it cannot be read, the graph is that of the last valid one."

    @dg.multi_asset(
        name=outline.name(STEP),
        specs=specs,
        check_specs=[dg.AssetCheckSpec(IS_VALID, asset=file.key, description=described), *checks],
        can_subset=True,
        backfill_policy=dg.BackfillPolicy.single_run(),
        config_schema=_REQUEST,
    )
    def assets(context: dg.AssetExecutionContext) -> Iterator[Any]:
        """Bring the selected assets up to date, parents first. What the store already has is reused."""
        yield from build(context)

    # A job may span only one set of partitions, and each source has its own. So it selects the assets that have none,
    # and their step builds and reports the partitions that they depend on.
    job = dg.define_asset_job(
        outline.name(UPDATE),
        [spec.key for spec in specs if spec.partitions_def is None],
        description="Bring every asset up to date, in every snapshot, and make the result the current version.",
        executor_def=dg.in_process_executor,
    )
    return dg.Definitions(assets=[assets, input_files], jobs=[job])


def _spec(outline: Outline, key: str) -> dg.AssetSpec:
    asset = outline.assets[key]
    return dg.AssetSpec(
        outline.path(key),
        deps=[_dependency(outline, key, parent) for parent in asset.parents],
        description=asset.description,
        group_name=outline.name(asset.group),
        code_version=asset.code_version,
        partitions_def=dg.DynamicPartitionsDefinition(name=outline.partitions(asset.source)) if asset.source else None,
        kinds={asset.kind} if asset.kind else None,
        metadata={"settings": dg.MetadataValue.json(asset.settings), **_links(key, asset)},
    )


def _links(key: str, asset: AssetOutline) -> dict[str, dg.UrlMetadataValue]:
    """Into `curate browse`, which `curate ui` serves beside Dagster."""
    if not (url := os.environ.get(BROWSE_URL)):
        return {}
    links = {f"browse what {stage} drops": f"{url}/?source={asset.source}&stage={stage}" for stage in asset.stages}
    links |= {"try thresholds": f"{url}/rules"} if "rules" in asset.stages else {}
    links |= {"browse the corpus": url} if key == CORPUS_VERSION else {}
    return {label: dg.MetadataValue.url(link) for label, link in links.items()}


def _dependency(outline: Outline, key: str, parent: str) -> dg.AssetDep:
    """Two sources' snapshots have nothing to do with each other, whatever their names."""
    own, other = outline.assets[key].source, parent != INPUT_FILES and outline.assets[parent].source
    mapping = dg.AllPartitionMapping() if own and other and own != other else None
    return dg.AssetDep(outline.path(parent), partition_mapping=mapping)
