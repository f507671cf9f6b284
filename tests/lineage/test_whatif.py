import json

import pytest

from curation_assets.resources.errors import RecipeError
from tests.prose import prose

MIN_WORDS = "sources.web.rules.min_words"


@pytest.fixture
def bench(bench):
    documents = [
        {"id": f"s{n}", "url": f"https://{'ab'[n % 2]}.example/{n}", "text": prose(n, n), "stars": n}
        for n in range(3, 13)
    ]
    documents[3]["text"] = "Ask me@home.example.org about it. " + documents[3]["text"]
    documents.append({"id": "noisy", "text": "### ### ### ###"})
    bench.source(
        documents, {"tokenizer": "bytes", "shards": True}, rules={"min_words": 50, "max_hash_ratio": 0.1}
    ).run()
    return bench


def test_each_value_is_foretold_as_a_run_then_finds_it(bench):
    current = bench.project().versions.get().id
    before = dict(bench.sql("SELECT id, tokens FROM signals WHERE tokens IS NOT NULL"))
    outcomes = bench.project().whatif(f"{MIN_WORDS}=30,50,90")
    assert [(o.gained.documents, o.lost.documents) for o in outcomes] == [(2, 0), (0, 0), (0, 4)]
    assert [o.only_this_rule for o in outcomes] == [0, 2, 6]
    for outcome in outcomes:
        version = bench.run(set=outcome.set).version
        after = {name for (name,) in bench.project().sql("SELECT id FROM corpus", version.id).rows()}
        assert len(after - set(before)) == outcome.gained.documents
        assert sum(before[name] for name in set(before) - after) == outcome.lost.tokens
    assert outcomes[2].lost.domains == {"a.example": 2, "b.example": 2}
    assert bench.project().versions.get().id == current


def test_samples_are_masked_and_the_unknown_is_said(bench):
    shown = bench.cli("whatif", "--set", f"{MIN_WORDS}=30,90", "--samples", 9).stdout
    assert "Ask <EMAIL> about it" in shown
    assert "estimated" in shown


def test_a_new_condition_over_fields(bench):
    result = bench.cli("whatif", "--set", "sources.web.drop_if.rare=stars IN (11, 12)", "--json")
    (outcome,) = json.loads(result.stdout)["outcomes"]
    assert {sample["id"] for sample in outcome["lost"]["samples"]} == {"s11", "s12"}


def test_an_edit_that_needs_measuring_is_refused_by_name(bench):
    with pytest.raises(RecipeError, match="has not measured language"):
        bench.project().whatif("sources.web.language=true")


def test_only_the_edited_setting_is_told_as_changed(make_bench):
    bench = make_bench().source([prose(0), prose(1, 3)], preset="web")
    bench.run()
    assert bench.project().whatif() == []
    (outcome,) = bench.project().whatif(f"{MIN_WORDS}=20")
    assert outcome.changes == ["rules.min_words: 25 -> 20"]


@pytest.mark.parametrize("edit", ["sources.web.dedup.near.threshold=0.3", "decontaminate.benchmarks.b=b.jsonl"])
def test_a_rule_over_signals_that_the_edit_outdates_is_not_answered_with_zero(make_bench, edit):
    bench = make_bench()
    for name, seed in ("a", 5), ("b", 0):
        bench.write(f"{name}.jsonl", [{"question": prose(seed, 2)}])
    bench.source([prose(0, 8), prose(0, 5)], {"decontaminate": {"benchmarks": {"a": "a.jsonl"}}}, dedup=True).run()
    with pytest.raises(RecipeError, match="curate run --set"):
        bench.project().whatif(edit)


def test_files_that_are_not_read_yet_do_not_stand_in_the_way(make_bench):
    bench = make_bench()
    bench.write("in/one.jsonl", [prose(0, 3)])
    bench.recipe(sources={"web": {"path": "in/{snapshot}.jsonl", "preset": "none", "rules": {"min_words": 50}}}).run()
    bench.write("in/two.jsonl", [prose(1, 3)])
    (outcome,) = bench.project().whatif(f"{MIN_WORDS}=20")
    assert outcome.gained.documents == 1
    assert "web/documents" in outcome.unknown[-1]


@pytest.mark.parametrize("sql", ["domain = 'a.example'", "(fields ->> 'stars')::INT % 2 = 0"])
def test_a_condition_on_the_domain_or_the_raw_fields(bench, sql):
    edit = f"sources.web.drop_if.even={sql}"
    [outcome] = bench.project().whatif(edit)
    version = bench.run(set=[edit]).version
    kept = bench.project().sql("SELECT count(*) FROM corpus", version.id).item()
    assert outcome.lost.documents == outcome.kept_now - kept > 0
    assert bench.project().explain("s12", version.id)[0]["reason"] == "even"
