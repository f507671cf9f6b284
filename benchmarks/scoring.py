"""Learned filters: what a trained classifier is worth, what edits cost, and the speed and memory of scoring.

Name any of `trained`, `head`, `pretrained`, `perplexity` and `toxicity`; by default all run.
With --toxicity it also runs unitary/toxic-bert, which needs the extra `transformers` and two more minutes.
"""

import json
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import fasttext
import numpy as np
import polars as pl
import psutil

from curation_assets.engine.asset import Node
from curation_assets.engine.graph import Graph
from curation_assets.models.embeddings import embedder, embeddings
from curation_assets.models.fasttext import as_lines
from curation_assets.project import Project, in_process
from curation_assets.stages.quality.evaluation import auc
from curation_assets.stages.quality.kinds import embedding, transformer
from curation_assets.stages.quality.kinds import fasttext as fasttext_kind
from curation_assets.stages.quality.kinds import perplexity as perplexity_kind

DATA = Path(os.environ.get("CURATE_SHARED", Path(__file__).parents[2] / "shared")).absolute() / "data"
POSITIVES = [str(DATA / f"text/{name}.jsonl.gz") for name in ("qa_instruct_llm", "qa_medquad", "wiki_en")]


def show(what, figure):
    print(f"{what:<78}{figure}", flush=True)


def labelled(name, column):
    table = pl.read_ndjson(DATA / f"text/labelled_{name}.jsonl.gz")
    return table.with_columns(url=pl.lit(None, str)), table[column].cast(bool).to_numpy()


def scores(function, model, documents):
    return function(documents, model)["score"].to_numpy()


def speed(function, texts):
    """MB of text a CPU second, at best of nine."""
    seconds = []
    for _ in range(9):
        start = time.process_time()
        function()
        seconds.append(time.process_time() - start)
    return texts.str.len_bytes().sum() / 1e6 / min(seconds)


class Workbench:
    def __init__(self, folder):
        self.folder = folder
        self.crawl = pl.read_parquet(DATA / "reference/fineweb_verdicts.parquet").select("id", "text", url=None)
        self.crawl.write_ndjson(folder / "web.jsonl")

    def run(self, classifiers, *assets, **source):
        web = {"path": "web.jsonl", "preset": "none"} | source
        recipe = {"sources": {"web": web}, "classifiers": classifiers, "shards": False}
        (self.folder / "recipe.yaml").write_text(json.dumps(recipe))
        return Project(self.folder).run(assets, workers=0, execute=in_process)

    def build(self, **classifier):
        return self.run({"model": classifier}, "classifiers/model").results[Node("classifiers/model")].artifact


def trained(bench):
    qa = {"kind": "fasttext", "positives": POSITIVES, "negatives": "web"}
    documents, good = labelled("quality_dclm", "label")
    for examples in (20, 100, 300, 100_000):
        model = bench.build(**qa, examples=examples)
        stats, outside = model.stats, auc(scores(fasttext_kind.trained, model, documents), good)
        passed = "" if model.manifest.checks["learnt"].passed else " (fails its check)"
        what = f"AUC from {stats['positives']:,} + {stats['negatives']:,} examples: held out, on DCLM's labels"
        show(what, f"{stats['held_out_auc']:.3f}, {outside:.3f}{passed}")

    def scored(min_words, keep_top):
        quality = {"classifier": "model", "keep_top": keep_top}
        run = bench.run({"model": qa}, rules={"min_words": min_words}, quality=quality)
        assert "classifiers/model" in run.reused
        entrants = run.results[Node("web/filtered", "all")].artifact.stats["kept"]
        return f"{run.processed.get('web/quality_scores', 0):,} of {entrants:,}"

    show("Documents scored: first run", scored(200, 0.3))
    show("Documents scored: keep_top 0.3 -> 0.1", scored(200, 0.1))
    show("Documents scored: min_words 200 -> 100", scored(100, 0.1))
    bare = fasttext.load_model(str(model.folder / "model-0.bin"))
    compare_speed("trained here", partial(fasttext_kind.trained, model=model), bare, bench.crawl)


def head(bench):
    """The head on embeddings, on the examples of `trained`. It needs the extra `embeddings`."""
    documents, good = labelled("quality_dclm", "label")
    embedded = None
    for examples in (20, 100, 300):
        model = bench.build(kind="embedding", positives=POSITIVES, negatives="web", examples=examples)
        if embedded is None:
            project, started = Project(bench.folder), time.process_time()
            embedded = documents.hstack(embeddings(documents, embedder(Graph(project.recipe_file, project.store), "")))
            show("Documents embedded a second", f"{len(documents) / (time.process_time() - started):.0f}")
        outside = auc(scores(embedding.score, model, embedded), good)
        what = f"Head on embeddings, AUC from {examples} + {examples} examples: held out, on DCLM's labels"
        show(what, f"{model.stats['held_out_auc']:.3f}, {outside:.3f}")


def compare_speed(what, apply, bare, documents):
    lines = as_lines(documents["text"]).to_list()
    ours = speed(lambda: apply(documents), documents["text"])
    library = speed(lambda: bare.predict(lines, k=-1), documents["text"])
    show(f"fastText MB/s, {what}: ours, bare library", f"{ours:.1f}, {library:.1f} ({ours / library:.0%})")


def pretrained(bench):
    """A model of DCLM's shape: 100 dimensions and two million buckets of bigrams."""
    texts = {"hq": pl.read_ndjson(POSITIVES[0])["text"], "cc": bench.crawl["text"]}
    lines = [f"__label__{label} {line}\n" for label in texts for line in as_lines(texts[label])]
    (bench.folder / "lines").write_text("".join(np.random.default_rng(0).permutation(np.array(lines, object))))
    bare = fasttext.train_supervised(str(bench.folder / "lines"), wordNgrams=2, epoch=1, thread=1, verbose=0)
    bare.save_model(str(bench.folder / "large.bin"))
    model = bench.build(kind="fasttext", model="large.bin", label="hq")
    compare_speed("pretrained", partial(fasttext_kind.pretrained, model=model), bare, bench.crawl)
    with ProcessPoolExecutor(1, get_context("spawn")) as worker:
        held = worker.submit(memory_to_apply, model).result()
    sizes = (model.stats["bytes"], model.stats["folded_bytes"], held)
    show("Pretrained model, MB: as published, folded, in a worker", ", ".join(f"{size / 1e6:.0f}" for size in sizes))


def memory_to_apply(model):
    before = psutil.Process().memory_info().rss
    fasttext_kind.pretrained(pl.DataFrame({"text": ["one document"]}), model)
    return psutil.Process().memory_info().rss - before


def perplexity(bench):
    start = time.process_time()
    model = bench.build(kind="perplexity", reference=POSITIVES)
    show(
        f"Seconds to build a 5-gram model of {model.stats['languages']['other']['words']:,} words",
        f"{time.process_time() - start:.1f}",
    )
    show("Perplexity MB/s", f"{speed(lambda: perplexity_kind.score(bench.crawl, model), bench.crawl['text']):.1f}")
    documents, good = labelled("quality_dclm", "label")
    show("Perplexity's AUC on DCLM's labels", f"{auc(-scores(perplexity_kind.score, model, documents), good):.3f}")


def toxicity(bench):
    documents, toxic = labelled("toxicity_surge", "toxic")
    for name, side in (("toxic", toxic), ("civil", ~toxic)):
        documents.filter(side).select("text").write_ndjson(bench.folder / f"{name}.jsonl")
    stats = bench.build(kind="fasttext", positives="toxic.jsonl", negatives="civil.jsonl").stats
    show("Toxicity AUC on Surge's labels: fastText, on the fifth that it did not see", f"{stats['held_out_auc']:.3f}")
    if "--toxicity" in sys.argv:
        model = bench.build(kind="transformer", model="unitary/toxic-bert", label="toxic")
        found = scores(partial(transformer.score, device="cpu"), model, documents)
        show("Toxicity AUC on Surge's labels: unitary/toxic-bert", f"{auc(found, toxic):.3f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        workbench = Workbench(Path(folder))
        measures = [trained, head, pretrained, perplexity, toxicity]
        for measure in [each for each in measures if each.__name__ in sys.argv] or measures:
            measure(workbench)
