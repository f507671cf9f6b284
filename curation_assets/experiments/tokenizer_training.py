"""What `curate tokenizer train` does: build a tokenizer's asset, and measure it beside another tokenizer."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace

import polars as pl

from curation_assets.engine.job import Progress
from curation_assets.engine.parts import Stats
from curation_assets.models.tokenizer import load_tokenizer, tokenizer_path
from curation_assets.models.tokenizer_choice import tokenizer_file, trained_key
from curation_assets.project import Project
from curation_assets.recipe.tokenizer import TrainedTokenizer
from curation_assets.recipe.training import Training
from curation_assets.resources.errors import RecipeError
from curation_assets.resources.locations import Location
from curation_assets.resources.workers import Workers
from curation_assets.stages.mixture.preview import all_batches
from curation_assets.stages.mixture.tokenizer_training import bytes_per_token, read_test_texts

_UNNAMED = "trained"


@dataclass(frozen=True)
class TestedTokenizer:
    name: str
    settings: TrainedTokenizer
    path: Location
    stats: Stats
    rates: pl.DataFrame
    """Bytes per token, in the columns `trained` and `beside`."""


def train_and_test(
    project: Project,
    name: str | None,
    settings: Mapping[str, str],
    beside: str,
    workers: int | Workers | None,
    progress: Progress,
) -> TestedTokenizer:
    """`settings` replace those of the recipe's block for this tokenizer, which need not have one."""
    written = project.recipe_file.recipe
    assert isinstance(written, Training)
    if name is None and written.tokenizer.name in written.tokenizers:
        name = written.tokenizer.name
    if name is None and len(written.tokenizers) > 1:
        raise RecipeError(f"name the tokenizer to train: {', '.join(written.tokenizers)}")
    name = name or next(iter(written.tokenizers), _UNNAMED)
    block = (written.tokenizers[name].model_dump() if name in written.tokenizers else {}) | dict(settings)
    edits = [f"tokenizers={json.dumps({name: block})}", f"tokenizer={json.dumps(name)}"]
    overrides = (*project.recipe_file.overrides, *edits, *([] if written.shards else ["shards=true"]))
    project = Project(replace(project.recipe_file, overrides=overrides))

    graph = project.planner().graph
    other = load_tokenizer(tokenizer_file(graph, beside, "--beside"))  # A wrong name must not cost a training.
    project.run([key := trained_key(name)], workers=workers, progress=progress)
    planner = project.planner()
    trained, texts = planner.built(key, None), planner.graph.assets[key].arguments["texts"]
    test = read_test_texts(trained, {source: all_batches(planner, selection) for source, selection in texts.items()})
    rates = bytes_per_token(test, {"trained": load_tokenizer(trained), "beside": other})
    return TestedTokenizer(
        name, graph.settings(Training).tokenizers[name], tokenizer_path(trained), trained.stats, rates
    )
