"""Classes as well as scores, the head on embeddings, and kinds from plug-ins."""

import numpy as np
import polars as pl
import pytest

from curation_assets.resources.errors import CurateError, RecipeError
from curation_assets.stages.quality.evaluation import names_classes
from tests.embedding_model import write_embedding_model

PLUGIN = """
from typing import Literal
import polars as pl
from curation_assets.plugins import Classifier, Scorer, classifier_kind

def mentions(documents, word):
    return documents.select(score=pl.col("text").str.count_matches(word, literal=True) * {sign})

@classifier_kind
class Mentions(Classifier):
    kind: Literal["mentions"]
    word: str

    def declare(self, graph, name):
        return Scorer(mentions, {{"word": self.word}})
"""


@pytest.fixture
def texts(write_texts):
    """Shopping and science in turn."""
    return write_texts(60, np.arange(60) % 2)


def classes(bench):
    return [name for (name,) in bench.sql("SELECT subject_class FROM signals ORDER BY key")]


def test_a_pretrained_model_names_classes_to_rank_within(bench, pretrained, texts):
    quality = {"signal": "subject_class_score", "per": "subject_class", "keep_top": 0.1}
    recipe = {"classifiers": {"subject": pretrained | {"label": None}}}
    bench.source(texts, recipe, classify="subject", quality=quality).run()
    assert classes(bench) == ["cc", "hq"] * 30
    assert sorted(texts.index(text) % 2 for text in bench.corpus()) == [0, 0, 0, 1, 1, 1]
    with pytest.raises(RecipeError, match="name the one to score"):
        bench.source(texts, recipe, quality={"classifier": "subject", "keep_top": 0.1}).run()


@pytest.mark.parametrize("kind", ["fasttext", "embedding"])
def test_a_trained_model_gives_a_class_and_a_score_in_one_pass(bench, texts, write_texts, tmp_path, kind):
    examples = {"shop": write_texts(25, 0, 1), "science": write_texts(25, 1, 1), "both": write_texts(25, 0.5, 1, 300)}
    for name, own in examples.items():
        bench.write(f"{name}.jsonl", own)
    subject = {"kind": kind, "classes": {name: f"{name}.jsonl" for name in examples}, "label": "science"}
    recipe = {"classifiers": {"subject": subject}, "embeddings": write_embedding_model(tmp_path / "model", texts)}
    run = bench.source(texts, recipe, classify="subject", quality={"classifier": "subject", "keep_top": 0.5}).run()
    assert np.mean(np.array(classes(bench)) == ["shop", "science"] * 30) > 0.9
    assert bench.corpus() == texts[1::2] and "web/classes_subject" not in run.computed


def test_new_examples_retrain_a_head_and_embed_no_document_again(bench, texts, write_texts, tmp_path):
    head = {"kind": "embedding", "positives": "good.jsonl", "negatives": "web"}
    recipe = {"classifiers": {"qa": head}, "embeddings": write_embedding_model(tmp_path / "model", texts)}
    crawl = texts + write_texts(60, 0, 2)
    for count in (40, 41):
        bench.write("good.jsonl", write_texts(count, 1))
        run = bench.source(crawl, recipe, quality={"classifier": "qa", "keep_top": 0.25}).run()
        assert bench.corpus() == texts[1::2]
    assert "classifiers/qa" in run.computed and "web/embeddings" in run.reused


def test_guessing_does_not_pass_for_learning():
    labels = pl.Series(["a"] * 90 + ["b"] * 10)
    assert names_classes(labels, labels)
    assert not names_classes(pl.Series(["a"] * 100), labels)
    assert not names_classes(labels.shuffle(seed=0), labels)


def test_a_plugin_adds_a_kind(bench, pool):
    recipe = {"plugins": ["mine.py"], "classifiers": {"fruit": {"kind": "mentions", "word": "plum"}}}
    bench.source(["plum plum", "pear"], recipe, quality={"classifier": "fruit", "keep_top": 0.5})
    for sign, best in (1, "plum plum"), (-1, "pear"):
        bench.write("mine.py", PLUGIN.format(sign=sign))
        bench.run(workers=pool)
        assert bench.corpus() == [best]
    with pytest.raises(CurateError, match="`classify` needs classes"):
        bench.source(["plum"], recipe, classify="fruit").run()
