import json
import math

import fasttext
import numpy as np
import polars as pl
import pytest

from curation_assets.engine.sampling import text_draws
from curation_assets.resources.errors import CurateError, RecipeError

QA = {"kind": "fasttext", "positives": "good.jsonl", "negatives": "web"}


@pytest.fixture
def graded(write_texts):
    """A hundred documents, from all shopping to all science, of 40 or 60 words."""
    return [
        {"text": write_texts(1, n / 99, n, 40 + 20 * (n % 4 > 0))[0], "id": str(n), "n": n, "url": f"http://s.test/{n}"}
        for n in range(100)
    ]


@pytest.fixture
def scored(bench, graded, pretrained):
    def scored(quality, documents=graded, **keys):
        models = {"hq": pretrained, "cc": pretrained | {"label": "cc"}}
        return bench.source(documents, {"classifiers": models}, quality=quality, **keys)

    return scored


def kept(bench):
    return [int(id) for (id,) in bench.sql("SELECT id FROM corpus ORDER BY key")]


def by_score(bench, signal="hq_score"):
    return [int(id) for (id,) in bench.sql(f"SELECT id FROM signals ORDER BY {signal} DESC, key")]


def test_a_pretrained_model_scores_as_in_the_library(scored, graded, pretrained):
    bench = scored({"classifier": "hq", "min_score": 0.5})
    bench.run()
    labels, chances = fasttext.load_model(pretrained["model"]).predict([row["text"] for row in graded], k=-1)
    expected = [chance[names.index("__label__hq")] for names, chance in zip(labels, chances, strict=True)]
    assert [score for (score,) in bench.sql("SELECT hq_score FROM signals ORDER BY key")] == pytest.approx(
        expected, abs=2e-5
    )
    assert bench.verdicts() == [None if score >= 0.5 else "quality:low_score" for score in expected]


def test_keep_top_is_exact_and_changing_it_scores_nothing(scored):
    for share in (0.3, 0.07, 0.29, 0.555, 1e-9, 1):
        bench = scored({"classifier": "hq", "keep_top": share})
        run = bench.run()
        assert share == 0.3 or run.computed == ["web/selected"]
        assert kept(bench) == sorted(by_score(bench)[: math.ceil(round(100 * share, 9))])


def test_whatif_foresees_a_new_keep_top(scored):
    bench = scored({"classifier": "hq", "keep_top": 0.3})
    bench.run()
    foreseen = json.loads(bench.cli("whatif", "--set", "sources.web.quality.keep_top=0.1", "--json").stdout)
    assert [outcome["lost"]["documents"] for outcome in foreseen["outcomes"]] == [20]


def test_documents_emptied_by_dedup_are_not_ranked(scored, graded):
    repeats = [{"id": str(100 + n), "text": "cell atom" + "\ncell atom" * n} for n in range(20)]
    bench = scored({"classifier": "hq", "keep_top": 0.5}, graded + repeats, dedup={"near": False, "lines": True})
    assert bench.run().processed["web/quality_scores"] == 100
    assert len(kept(bench)) == 50


def test_ties_go_by_key(scored):
    bench = scored({"classifier": "hq", "keep_top": 0.3}, [{"id": str(n), "text": "cell atom"} for n in range(10)])
    bench.run()
    assert kept(bench) == [0, 1, 2]


def test_ranks_span_parts_but_not_snapshots(bench, graded, pretrained, pool):
    for name, rows in {"a/low": graded[:20], "a/high": graded[80:], "b/low": graded[20:30], "c/blank": [" "]}.items():
        bench.write(f"crawl/{name}.jsonl", rows)
    source = {"path": "crawl/{snapshot}/*", "preset": "none", "quality": {"classifier": "hq", "keep_top": 0.5}}
    bench.recipe(sources={"web": source}, classifiers={"hq": pretrained}).run(workers=pool)
    assert sorted(kept(bench))[5:] == list(range(80, 100))
    assert bench.sql("SELECT snapshot, count(*) FROM corpus GROUP BY 1 ORDER BY 1") == [("a", 20), ("b", 5)]


def test_an_ensemble_buckets_by_the_best_rank_and_runs_only_its_new_member(scored):
    scored({"classifier": "hq"}).run()
    quality = {"classifier": ["hq", "cc"], "buckets": {"high": 0.1, "low": 1}, "keep_buckets": "high"}
    bench = scored(quality)
    run = bench.run()
    assert "web/quality_scores" in run.reused and run.processed["web/quality_scores_cc"] == 100
    assert kept(bench) == sorted(by_score(bench)[:10] + by_score(bench, "cc_score")[:10])
    assert set(bench.verdicts()) == {None, "quality:low_bucket"}

    scored({"classifier": ["hq", "cc"], "combine": "worst", "keep_top": 0.2}).run()
    assert kept(bench) == sorted(by_score(bench)[40:60])


def test_drop_if_reads_scores_and_buckets(scored):
    bench = scored({"classifier": "hq", "buckets": "ccnet"}, drop_if={"odd": "quality_bucket = 'tail' AND n % 2 = 1"})
    bench.run()
    assert kept(bench) == [n for n in range(100) if n % 2 == 0 or n in by_score(bench)[:60]]


def test_a_seeded_share_of_the_rejected_is_let_through(scored):
    def admitted(**more):
        documents = [{"id": str(n), "text": "cart sale"} for n in range(1000)]
        bench = scored({"classifier": "hq", "min_score": 0.9, **more}, documents)
        bench.run()
        return set(kept(bench))

    few, more = admitted(let_through=0.1), admitted(let_through=0.2)
    assert 70 < len(few) < 130 and few < more
    assert admitted(let_through=0.1, seed=1) != few


def test_toxicity_is_a_stage_of_its_own(scored):
    bench = scored({"classifier": "hq"}, toxicity={"classifier": "cc", "max_score": 0.6})
    assert bench.run().processed["web/toxicity_scores"] == 100
    scores = [score for (score,) in bench.sql("SELECT toxicity_score FROM signals ORDER BY key")]
    assert bench.verdicts() == ["toxicity:toxic" if score > 0.6 else None for score in scores]
    assert 0 < len(kept(bench)) < 100


def test_only_new_examples_retrain_and_only_new_documents_are_scored(bench, graded, write_texts):
    bench.write("good.jsonl", write_texts(40, 1))
    bench.write("crawl/2024/web.jsonl", graded)
    quality = {"classifier": "qa", "keep_top": 0.3}
    source = {"path": "crawl/{snapshot}/*", "preset": "none", "rules": {"min_words": 50}, "quality": quality}
    bench.recipe(sources={"web": source}, classifiers={"qa": QA})
    assert bench.run().processed["web/quality_scores"] == 75
    assert min(kept(bench)) > 50

    looser = bench.run(set=["sources.web.rules.min_words=30"])
    assert "classifiers/qa" in looser.reused and looser.processed["web/quality_scores"] == 25

    bench.write("crawl/2025/web.jsonl", write_texts(7, 0.5))
    later = bench.run()
    assert "classifiers/qa" in later.reused and later.processed["web/quality_scores"] == 7

    bench.write("good.jsonl", write_texts(41, 1))
    retrained = bench.run()
    assert "classifiers/qa" in retrained.computed and retrained.processed["web/quality_scores"] == 82


def test_being_sampled_as_a_negative_does_not_cost_a_document_its_place(bench, write_texts):
    """Each text has words of its own, by which a model that trained on it would know it."""
    random = np.random.default_rng(0)

    def texts(count, science):
        return [text + f" w{random.integers(10**9)}" * 20 for text in write_texts(count, science)]

    bench.write("good.jsonl", texts(100, 0.7))
    crawl = texts(400, 0.5)
    bench.source(
        crawl, {"classifiers": {"qa": QA | {"examples": 200}}}, quality={"classifier": "qa", "keep_top": 0.3}
    ).run()
    sampled = np.argsort(text_draws(pl.Series(crawl), 0))[:200]
    assert np.equal(bench.verdicts(), None)[sampled].mean() == pytest.approx(0.3, abs=0.06)


def test_a_model_that_learnt_nothing_fails_its_check_and_is_not_applied(bench, write_texts):
    bench.write("good.jsonl", write_texts(100, 0.5, seed=1))
    bench.source(write_texts(100, 0.5), {"classifiers": {"qa": QA}}, quality={"classifier": "qa", "keep_top": 0.3})
    manifest = bench.run("classifiers/qa").results["classifiers/qa", None].artifact.manifest
    assert not manifest.checks["learnt"].passed and 0.3 < manifest.stats["held_out_auc"] < 0.7
    with pytest.raises(CurateError, match="learnt nothing"):
        bench.run()


def test_the_fewest_examples_learn_and_fewer_are_refused(bench, write_texts):
    bench.write("bad.jsonl", write_texts(20, 0))
    bench.write("good.jsonl", write_texts(19, 1) * 2)
    bench.source(
        ["cart sale", "cell atom"],
        {"classifiers": {"qa": QA | {"negatives": "bad.jsonl"}}},
        quality={"classifier": "qa", "min_score": 0.5},
    )
    with pytest.raises(CurateError, match="at least 20 different positives, and has 19"):
        bench.run()
    bench.write("good.jsonl", write_texts(20, 1))
    bench.run()
    assert bench.corpus() == ["cell atom"]


def test_a_model_is_the_same_on_any_workers_and_however_its_examples_are_filed(make_bench, graded, write_texts, pool):
    good, folders = write_texts(40, 1), []
    for files, workers in (({"all": good}, 0), ({"a": good[20:], "b": good[:25]}, pool)):
        bench = make_bench().source(graded, {"classifiers": {"qa": QA | {"positives": "good"}}})
        for name, texts in files.items():
            bench.write(f"good/{name}.jsonl", texts)
        folders.append(bench.run(workers=workers).results["classifiers/qa", None].artifact.manifest.folder)
    assert folders[0] == folders[1]


@pytest.mark.parametrize(
    ("quality", "message"),
    [
        ({"classifier": "hp"}, "no classifier is called 'hp'.*hq"),
        ({"classifier": ["hq", "cc"], "min_score": 0.5}, "a value for each classifier"),
        ({"classifier": "hq", "min_score": {"cc": 0.5}}, "'cc' is not a classifier"),
        ({"classifier": "hq", "max_perplexity": 100}, "'hq' is not a perplexity model"),
        ({"classifier": "hq", "keep_top": 30}, "keep_top"),
        ({"classifier": "hq", "buckets": {"a": 0.3, "b": 0.7}}, "the last 1"),
        ({"classifier": "hq", "buckets": "ccnet", "keep_buckets": ["top"]}, "'top' is not among"),
        ({"classifier": "hq", "per": "language"}, "no signal is called 'language'"),
    ],
)
def test_wrong_settings_are_named(scored, quality, message):
    with pytest.raises(RecipeError, match=message):
        scored(quality).run()


@pytest.mark.parametrize(
    ("classifier", "message"),
    [
        ({"label": "good"}, r"qa\.label: the model has no class 'good'"),
        ({"kind": "fastext"}, r"classifiers.qa: `kind` must be one of .*did you mean 'fasttext'"),
        ({"lable": "hq"}, r"classifiers.qa.lable: unknown key"),
        ({"positives": "web"}, "is not trained"),
        ({"model": None}, "either `positives` and `negatives`"),
        (QA | {"model": None, "label": None}, "'good.jsonl' is no source, and no file matches"),
    ],
)
def test_wrong_classifiers_are_named(bench, pretrained, classifier, message):
    with pytest.raises(RecipeError, match=message):
        bench.source(["text"], {"classifiers": {"qa": pretrained | classifier}}).run()


@pytest.mark.parametrize("preset", ["dclm", "fineweb_edu", "ccnet", "nemotron_cc"])
def test_a_cut_of_one_s_own_replaces_the_preset_s(scored, preset):
    off = {"preset": preset, "language": False, "rules": False, "dedup": False}
    bench = scored({"classifier": "hq", "keep_top": 0.9, "per": None, "rank_by": "documents"}, **off)
    bench.run()
    assert len(kept(bench)) == 90


def test_a_preset_s_threshold_is_not_applied_to_another_model(scored):
    with pytest.raises(RecipeError, match="for its own classifier"):
        scored({"classifier": "hq"}, preset="fineweb_edu", language=False).run()
