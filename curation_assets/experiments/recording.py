"""Experiments in Dagster: assets in the graph, and a run in the history for each command."""

import base64
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import dagster as dg

from curation_assets.experiments.evaluation_sets import set_key
from curation_assets.experiments.passages import PASSAGES
from curation_assets.experiments.trainer import PROXY_RUNS, ProxyTrainer
from curation_assets.orchestration.home import COMMAND_TAG
from curation_assets.orchestration.instance import open_instance
from curation_assets.orchestration.liveness import live_runs
from curation_assets.orchestration.metadata import verbatim
from curation_assets.orchestration.outline import INPUT_FILES, Outline
from curation_assets.orchestration.runs import cancellable, execute
from curation_assets.recipe.experiments import ExperimentsKey
from curation_assets.recipe.loading import RecipeFile
from curation_assets.recipe.operating import Operating
from curation_assets.resources.errors import CurateError

if TYPE_CHECKING:
    from curation_assets.experiments.ablation import Ablation
    from curation_assets.experiments.search import WeightSearch

Result = TypeVar("Result", "Ablation", "WeightSearch")

ABLATION, MIXTURE_SEARCH = "experiments/ablation", "experiments/mixture_search"


def experiment_specs(outline: Outline, recipe: Path) -> list[dg.AssetSpec]:
    """Only the commands materialise them, so that neither a sensor nor "Materialize all" trains a model."""
    settings = None
    with suppress(CurateError, OSError):
        parsed = RecipeFile.read(recipe).recipe
        settings = parsed.experiments if isinstance(parsed, ExperimentsKey) else None
    if settings is None:
        return []
    sets = [set_key(name) for name in settings.evaluate]
    drawn_from = outline.assets["mixture"].parents if "mixture" in outline.assets else []
    corpus = [key for key in drawn_from if key != INPUT_FILES]
    assets: dict[str, tuple[list[str], str]] = {
        **{key: ([], "Text or questions on which proxy models are scored.") for key in sets},
        PASSAGES: ([*corpus, *sets], "The text from which a variant's proxies draw, free of evaluation text."),
        PROXY_RUNS: ([PASSAGES], "Proxy models' scores. A run that is done once is never done again."),
        ABLATION: ([PROXY_RUNS], "What `curate ablate` found. Each materialisation is one ablation."),
        MIXTURE_SEARCH: ([PROXY_RUNS], "The weights that `curate mix search` found, and how they compare."),
    }
    return [
        dg.AssetSpec(
            outline.path(key),
            deps=[dg.AssetKey(outline.path(parent)) for parent in parents],
            description=description,
            group_name=outline.name("experiments"),
        )
        for key, (parents, description) in assets.items()
    ]


def recorded(
    trainer: ProxyTrainer, recipe_file: RecipeFile, key: str, command: str, experiment: Callable[[], Result]
) -> Result:
    """Do the experiment as a run on the UI's instance, which materialises `key`."""
    assert isinstance(recipe_file.recipe, Operating)
    outline, results = Outline(automation=recipe_file.recipe.automation), []

    @dg.op(name=outline.name("train_proxies"), out=dg.Out(dg.Nothing))
    def train_proxies(context: dg.OpExecutionContext) -> Iterator[Any]:
        with cancellable(context):
            results.append(experiment())
        for asset, metadata in _metadata(trainer, key, results[0]).items():
            yield dg.AssetMaterialization(outline.path(asset), metadata={"command": command, **metadata})
        yield dg.Output(None)

    @dg.job(
        name=outline.name(key), executor_def=dg.in_process_executor, resource_defs={"io_manager": dg.mem_io_manager}
    )
    def job() -> None:
        train_proxies()

    with open_instance(trainer.store) as instance:
        live_runs(instance, trainer.store)
        execute(job, instance, trainer.store, outline, {COMMAND_TAG: command.partition(" -")[0]})
    return results[0]


def _metadata(trainer: ProxyTrainer, key: str, result: "Ablation | WeightSearch") -> dict[str, dict[str, Any]]:
    from curation_assets.experiments.plots import plot

    comparison, details = result.comparison, asdict(result)
    rows: list[dict[str, Any]] = [
        {
            "measure": panel.title,
            "variant": row.variant,
            "score": round(row.score.mean, 4),
            "difference": round(row.difference.mean, 4),
            "margin": round(row.difference.margin, 4),
            "verdict": row.verdict,
        }
        for panel in comparison.panels
        for row in panel.rows
    ]
    shown = {
        "conclusion": dg.MetadataValue.md(verbatim(comparison.conclusion)),
        "plot": dg.MetadataValue.md(f"![plot](data:image/png;base64,{base64.b64encode(plot(comparison)).decode()})"),
        "scores": dg.MetadataValue.table([dg.TableRecord(row) for row in rows]),
    }
    if "block" in details:
        shown["weights"] = dg.MetadataValue.md(verbatim(details["block"]))
    sampled = details.get("variants") or {"overlapping": details["overlapping"]}
    return {
        **{set_key(name): dict(artifact.stats) for name, artifact in trainer.sets.items()},
        PASSAGES: {"details": dg.MetadataValue.json(sampled)},
        PROXY_RUNS: {
            "proxy": comparison.proxy,
            "tokens": comparison.tokens,
            "trained": trainer.trained,
            "reused": trainer.reused,
        },
        key: shown,
    }
