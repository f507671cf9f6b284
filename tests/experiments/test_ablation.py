import pytest

from curation_assets.experiments.ablation import variants_of
from curation_assets.experiments.trainer import PROXY_RUNS
from curation_assets.resources.errors import CurateError, RecipeError
from tests.prose import prose

LENGTHS = "sources.web.drop_if.short=length(text) < 0,length(text) < 400"


def verdicts(ablation, name="choose"):
    [panel] = [panel for panel in ablation.comparison.panels if panel.set == name]
    return [row.verdict for row in panel.rows]


def test_a_spoilt_corpus_ranks_below_the_clean_one(study):
    ablation = study.ablate(study.spoil())
    assert verdicts(ablation) == verdicts(ablation, "test") == ["baseline", "worse"]
    assert ablation.comparison.best == "path=web.jsonl"
    assert ablation.comparison.tokens == min(tried.tokens for tried in ablation.variants)


def test_two_samples_of_one_kind_of_text_differ_by_noise(study):
    for name, first in {"a": 3000, "b": 4000}.items():
        study.bench.write(f"{name}.jsonl", [prose(seed) for seed in range(first, first + 200)])
    ablation = study.ablate("sources.web.path=a.jsonl,b.jsonl", set=["experiments.tokens=10K"])
    assert verdicts(ablation) == ["baseline", "noise"]
    assert ablation.comparison.best is None and "the differences are noise" in ablation.comparison.conclusion


def test_an_edit_that_changes_no_document_trains_nothing_twice(study):
    ablation = study.ablate("sources.web.drop_if.short=length(text) < 1,length(text) < 2")
    assert verdicts(ablation) == ["baseline", "identical"] and study.trainer.trained == 3
    assert "the same training text" in ablation.comparison.conclusion


def test_held_out_sets_never_choose(study):
    """Each variant is far better on one set, and the held-out one has the larger gap."""
    evaluate = {"choose": "choose.jsonl", "sums": {"path": "sums_test.jsonl", "held_out": True}}
    study.recipe(["web", "sums"], evaluate, {"tokens": "10K"})
    ablation = study.ablate("mixture.weights={web: 1},{web: 0.2, sums: 0.8}")
    assert verdicts(ablation, "sums") == ["baseline", "better"]
    assert ablation.comparison.best == "weights={web: 1}"


def test_variants_share_artifacts_and_leave_the_corpus_alone(study):
    before = study.bench.run().version
    study.ablate(LENGTHS)
    assert "web/documents" not in study.trainer.computed
    assert [version.id for version in study.bench.project().versions.all()] == [before.id]
    assert not study.bench.run().computed
    study.recipe(experiments={"seeds": 9})
    run = study.bench.run()
    assert (run.version.id, run.computed) == (before.id, [])


def test_a_plain_run_does_not_read_the_evaluation_sets(study):
    assert study.recipe(evaluate={"gone": "missing.jsonl"}).bench.run().version


def test_an_interrupted_ablation_resumes_and_gives_the_same_result(study, make_bench, pool):
    def interrupt(node, done, total):
        if node.asset == PROXY_RUNS and (done, total) == (2, 6):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        study.ablate(LENGTHS, progress=interrupt)
    resumed = study.ablate(LENGTHS)
    assert study.trainer.reused >= 2 and not study.trainer.computed
    assert resumed == type(study)(make_bench()).ablate(LENGTHS, workers=pool)
    study.ablate(LENGTHS, set=["experiments.seeds=4"])
    assert (study.trainer.trained, study.trainer.reused) == (2, 6)


@pytest.mark.parametrize("change", ["experiments.ngram.order=2", "experiments.tokens=5K", "web.jsonl", "test.jsonl"])
def test_whatever_changes_a_score_is_trained_again(study, change):
    study.ablate(LENGTHS)
    if change.endswith(".jsonl"):  # The same lengths, so that only the wording tells.
        study.bench.write(change, (study.bench.path / change).read_text().replace("river", "raven"))
    study.ablate(LENGTHS, set=[change] * ("=" in change))
    assert study.trainer.trained == 6


def test_gc_frees_the_variants_and_keeps_the_scores(study):
    study.bench.run()
    first = study.ablate(LENGTHS)
    assert study.json("gc", "--yes")["files"]
    assert not study.bench.run().computed
    assert study.ablate(LENGTHS) == first
    assert "web/filtered" in study.trainer.computed and not study.trainer.trained


def test_a_damaged_table_is_made_again(study):
    first = study.ablate(LENGTHS)
    for path in (study.bench.project().store.home / "tables").glob("*/*"):
        path.write_bytes(b"damaged")
    assert study.ablate(LENGTHS) == first


def test_the_budget_keeps_to_the_epoch_cap(study):
    assert study.ablate(LENGTHS, set=["experiments.tokens=60K"]).variants[0].epochs > 1
    with pytest.raises(RecipeError, match=r"can give a proxy .* under the cap of 4 epochs, and not 1M"):
        study.ablate(LENGTHS, set=["experiments.tokens=1M"])


def test_it_needs_neither_shards_nor_a_corpus_as_large_as_the_real_run(study):
    plain = study.ablate(LENGTHS)
    assert study.recipe(shards=False, mixture={"tokens": "2B"}).ablate(LENGTHS).comparison == plain.comparison


def test_a_variant_that_keeps_nothing_is_named(study):
    with pytest.raises(CurateError, match=r"on short=length\(text\) > 0: .*no document is kept"):
        study.ablate("sources.web.drop_if.short=length(text) < 0,length(text) > 0")


def test_a_source_that_is_the_evaluation_set_is_named(study):
    study.recipe(["web", "sums"], {"choose": "web.jsonl"}, mixture={"weights": {"web": 1, "sums": 1}})
    with pytest.raises(RecipeError, match=r"overlap an evaluation set: .* cap of 4 epochs.\n  web: .* pool of 0"):
        study.ablate("mixture.weights.web=1,2")


def test_several_edits_give_every_combination(study):
    edits = ["sources.web.rules.min_words=5,9", "sources.web.dedup=true,false"]
    assert list(variants_of(study.bench.project().recipe_file, edits))[:2] == [
        "rules.min_words=5, dedup=true",
        "rules.min_words=5, dedup=false",
    ]


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        (["sources.web.rules.min_words=5,5"], "two or more different values"),
        (["sources.web.rules.min_words"], "KEY=A,B,C"),
        (["sources.web.rules.min_words=5,many"], "min_words: must be"),
        (["sources.web.rules.min_wrds=5,6"], "did you mean 'min_words'"),
        (["experiments.tokens=1M,2M"], "the same for every variant"),
        (["mixture.seed=1,2"], "--seeds"),
        (["tokenizer=a,b", "tokenizer=c,d"], "given twice"),
        ([f"sources.web.k{n}=1,2,3" for n in range(30)], "too many"),
    ],
)
def test_a_wrong_call_is_refused_before_anything_is_built(study, edits, message):
    with pytest.raises(RecipeError, match=message):
        study.ablate(*edits)
    assert not study.trainer.computed


def test_something_must_be_left_to_choose_by(study):
    with pytest.raises(RecipeError, match="every set is held out"):
        study.ablate(LENGTHS, set=["experiments.evaluate.choose={path: choose.jsonl, held_out: true}"])
    with pytest.raises(RecipeError, match="add `experiments:"):
        study.ablate(LENGTHS, set=["experiments=false"])
