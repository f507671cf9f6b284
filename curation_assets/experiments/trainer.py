"""Where experiments run: variants built from the shared store, and proxy runs that are each done only once."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol, TypeVar

from curation_assets.engine.artifact import Artifact
from curation_assets.engine.asset import Asset, Node, library_version, plain
from curation_assets.engine.builder import Builder
from curation_assets.engine.graph import Graph
from curation_assets.engine.job import Broadcast, Job, Progress
from curation_assets.engine.maintenance import repair
from curation_assets.engine.planner import Planner
from curation_assets.engine.selection import Batch
from curation_assets.experiments.comparison import VariantComparison, compare
from curation_assets.experiments.evaluation_sets import add_evaluation_set
from curation_assets.experiments.passages import PASSAGES, add_passages
from curation_assets.experiments.samples import ProxyCorpus, Quotas
from curation_assets.experiments.trials import Trial
from curation_assets.models.devices import choose_device, worker_memory
from curation_assets.models.tokenizer_choice import chosen_tokenizer
from curation_assets.project import Project, in_process
from curation_assets.recipe.experiments import Experiments, ExperimentsKey
from curation_assets.recipe.loading import RecipeFile
from curation_assets.recipe.mixture import Mixture
from curation_assets.recipe.training import Training
from curation_assets.resources import locations
from curation_assets.resources.errors import DamagedError, RecipeError
from curation_assets.resources.hashing import digest
from curation_assets.resources.store import Store
from curation_assets.resources.workers import Workers
from curation_assets.stages.mixture.allocation import Cell
from curation_assets.stages.mixture.cells import cells_of
from curation_assets.stages.mixture.preview import all_batches

PROXY_RUNS = "experiments/proxy_runs"
_VERSION = 2
_NGRAM_BYTES = 40  # For each token and order, while a model is trained.

R = TypeVar("R", covariant=True)


class ProxyRun(Protocol[R]):
    """A dataclass whose fields decide its result, which is JSON."""

    @property
    def corpus(self) -> ProxyCorpus: ...

    def __call__(self) -> R: ...


@dataclass(frozen=True)
class Variant:
    corpus: ProxyCorpus
    mixture: Mixture
    cells: list[Cell]
    """The cells of the whole corpus, less what overlaps the evaluation sets."""


@dataclass
class ProxyTrainer:
    """Builds variants of a recipe as far as their tokens, and trains and scores proxies on them."""

    settings: Experiments
    store: Store
    workers: Workers
    scratch: Path
    progress: Progress
    sets: dict[str, Artifact] = field(default_factory=dict)
    computed: list[str] = field(default_factory=list)
    """The assets that did real work."""
    trained: int = 0
    reused: int = 0
    _stored: dict[ProxyCorpus, list[Batch]] = field(default_factory=dict)

    def plan(self, recipe_file: RecipeFile) -> Planner:
        """A variant's graph, with the experiment's assets added. Nothing is built yet."""
        if isinstance(recipe_file.recipe, Training) and not recipe_file.recipe.shards:  # Proxies need tokens.
            recipe_file = replace(recipe_file, overrides=(*recipe_file.overrides, "shards=true"))
        graph = Graph(recipe_file, self.store)
        with recipe_file.located():
            sets = {name: add_evaluation_set(graph, name, own) for name, own in self.settings.evaluate.items()}
        add_passages(graph, sets, self.settings.most_tokens)
        return Planner(graph)

    def build(self, planner: Planner) -> Variant:
        """Build a variant as far as its tokens. No shard is written, and no version recorded."""
        graph, builder = planner.graph, Builder(planner, self.workers, self.progress)
        arguments, mixed = graph.assets[PASSAGES].arguments, graph.assets["mixture"].arguments
        set_keys = [asset.key for asset in arguments["sets"].values()]
        # The sets go first, so that a fault in one is not found after hours of filtering.
        nodes = [*map(Node, set_keys), *planner.with_ancestors([Node(PASSAGES)])]

        in_process(builder, nodes[: len(set_keys)], set())
        in_process(builder, nodes, set())
        # These are read outside any build, where damage would not be repaired.
        for own in (planner.built(*node) for node in nodes if node.asset in (PASSAGES, *set_keys)):
            for name in own.manifest.tables:
                try:
                    own.table(name)
                except DamagedError as error:
                    repair(planner.store, error.path)
                    planner.refresh()
                    in_process(builder, nodes, set())
        self.computed += [node.asset for node, built in builder.results.items() if built.computed]
        self.sets = {name: planner.built(asset.key, None) for name, asset in arguments["sets"].items()}

        artifact, chosen = planner.built(PASSAGES, None), chosen_tokenizer(graph)
        tokenizer = planner.built(chosen.source.key, None) if isinstance(chosen.source, Asset) else chosen.source
        # The ids also depend on the special tokens around each text.
        encodings = [graph.assets[f"{source}/tokens"].identity for source in sorted(graph.flows)]
        encoding = digest(tokenizer.digest, encodings)
        ids = Broadcast(self.store, self.job.shared / digest(artifact.digest, encoding))
        corpus = ProxyCorpus(artifact, tokenizer, chosen.end_of_text, encoding, ids)
        self._stored[corpus] = [batch for selection in arguments["texts"] for batch in all_batches(planner, selection)]
        cells = cells_of(artifact.table("cells"), mixed["settings"], mixed["synthetic"])
        return Variant(corpus, mixed["settings"], cells)

    @property
    def job(self) -> Job:
        return Job(Node(PROXY_RUNS), "", self.store, self.workers, self.scratch, self.progress)

    @property
    def device(self) -> str:
        return choose_device(self.settings.device) if self.settings.proxy == "gpt" else "cpu"

    def gather(self, corpus: ProxyCorpus) -> None:
        """Tokens are copied only for as long as the experiment runs, so a purge has nothing to find."""
        if not corpus.ids.location.exists():
            corpus.gather(self.job, self._stored[corpus])

    def run(self, runs: Sequence[ProxyRun[R]]) -> list[R]:
        """Each result is recorded as it arrives, so an interrupted experiment carries on where it stopped."""
        library = library_version("torch") if self.settings.proxy == "gpt" else None
        names = [f"experiments/runs/{digest(_VERSION, library, type(run).__name__, plain(run))}" for run in runs]
        missing = {name: run for name, run in zip(names, runs, strict=True) if self.store.record(name) is None}
        if missing:
            for run in missing.values():
                self.gather(run.corpus)
            memory = max(self._memory(run.corpus) for run in missing.values())
            self.job.map(partial(_record, self.store), list(missing.items()), memory=memory)
        self.trained += len(missing)
        self.reused += len(runs) - len(missing)
        return [self.store.record(name) for name in names]

    def _memory(self, corpus: ProxyCorpus) -> int:
        """The bytes that a worker needs to train one proxy."""
        if self.settings.proxy == "ngram":
            return _NGRAM_BYTES * (self.settings.ngram.order + 2) * self.settings.most_tokens
        from curation_assets.experiments.gpt import training_bytes

        return worker_memory(self.device, training_bytes(self.settings.gpt, corpus.tokenizer))

    def compare(self, samples: Mapping[str, tuple[ProxyCorpus, Quotas]]) -> VariantComparison:
        """Train a proxy on each sample with each seed. The first is the baseline."""
        settings, seeds = self.settings, range(self.settings.seeds)
        trials = [
            Trial(corpus, settings.model, self.device, quotas, seed, self.sets)
            for corpus, quotas in samples.values()
            for seed in seeds
        ]
        scores = iter(self.run(trials))
        runs = {label: [next(scores) for _ in seeds] for label in samples}
        multiple_choice = [name for name, artifact in self.sets.items() if artifact.stats["multiple_choice"]]
        tokens = sum(map(sum, trials[0].quotas))
        return VariantComparison(settings.proxy, tokens, len(seeds), *compare(runs, settings.choosing, multiple_choice))


def _record(store: Store, task: tuple[str, Callable[[], Any]]) -> None:
    name, run = task
    store.put_record(name, run())


@contextmanager
def open_trainer(project: Project, workers: int | Workers | None, progress: Progress) -> Iterator[ProxyTrainer]:
    recipe = project.recipe_file.recipe
    assert isinstance(recipe, ExperimentsKey)
    if (settings := recipe.experiments) is None:
        raise RecipeError(
            "proxies need text to be scored on: add `experiments: {evaluate: {NAME: PATH}}` to the recipe"
        )
    with project.recipe_file.located():
        if not settings.choosing:
            raise RecipeError("every set is held out, so none is left to choose by", "experiments.evaluate")
    if settings.proxy == "gpt" and not find_spec("torch"):
        raise RecipeError("the GPT proxy needs PyTorch: in a clone of this project, run pip install '.[torch]'")
    with project.workers(workers) as pool, project.store.locked(), project.store.scratch() as scratch:
        trainer = ProxyTrainer(settings, project.store, pool, scratch, progress)
        try:
            yield trainer
        finally:
            locations.delete_folder(trainer.job.shared)
