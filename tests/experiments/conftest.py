import json
import random

import pytest

from curation_assets.experiments.ablation import ablate, variants_of
from curation_assets.experiments.search import search
from curation_assets.experiments.trainer import open_trainer
from tests.prose import prose


def sums(seed, lines=12):
    """Text that shares almost nothing with `prose`."""
    pick = random.Random(seed).choice
    names = ["ALPHA", "BETA", "GAMMA", "DELTA", "SIGMA", "OMEGA", "KAPPA", "THETA", "LAMBDA", "ZETA", "RHO", "TAU"]
    return "\n".join(f"{pick(names)}={pick(names)}*{pick(names)}+{pick(range(99))};" for _ in range(lines))


class Study:
    """A project with the sources `web` and `sums`, and experiments on it in this process, without Dagster."""

    def __init__(self, bench):
        self.bench = bench
        bench.write("web.jsonl", [prose(seed, 3 + seed % 12) for seed in range(60)])
        bench.write("sums.jsonl", [sums(seed) for seed in range(100)])
        bench.write("choose.jsonl", [prose(seed) for seed in range(1000, 1020)])
        bench.write("test.jsonl", [prose(seed) for seed in range(2000, 2020)])
        bench.write("sums_test.jsonl", [sums(seed) for seed in range(1000, 1020)])
        self.recipe()

    def recipe(self, sources=("web",), evaluate=None, experiments=None, **keys):
        evaluate = evaluate or {"choose": "choose.jsonl", "test": {"path": "test.jsonl", "held_out": True}}
        sources = {name: {"path": f"{name}.jsonl", "preset": "none"} for name in sources}
        experiments = {"evaluate": evaluate} | (experiments or {})
        self.bench.recipe(
            **{"sources": sources, "tokenizer": "bytes", "shards": True, "experiments": experiments} | keys
        )
        return self

    def _with_trainer(self, work, overrides, workers=0, progress=lambda *_: None):
        project = self.bench.project(*overrides)
        with open_trainer(project, workers, progress) as self.trainer:
            return work(project.recipe_file)

    def ablate(self, *edits, set=(), **options):
        return self._with_trainer(lambda recipe: ablate(self.trainer, variants_of(recipe, edits)), set, **options)

    def search(self, *arguments, set=()):
        return self._with_trainer(lambda recipe: search(self.trainer, recipe, *arguments), set)

    def trained_on(self, *overrides):
        """Every passage that a proxy could draw, as one text."""

        def read(recipe):
            corpus = self.trainer.build(self.trainer.plan(recipe)).corpus
            self.trainer.gather(corpus)
            return corpus.tokenizer.decode(corpus.read(corpus.passages()).ids)

        return self._with_trainer(read, overrides)

    def spoil(self):
        """Returns the edit that compares the clean documents with a few of them, repeated, under a banner."""
        self.bench.write("spoilt.jsonl", ["CLICK HERE >> WIN $$$\n" * 8 + prose(seed % 2, 3) for seed in range(100)])
        return "sources.web.path=web.jsonl,spoilt.jsonl"

    def json(self, *arguments):
        result = self.bench.cli(*arguments, "--json")
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)


@pytest.fixture
def study(bench):
    return Study(bench)
