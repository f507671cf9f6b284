import json

import pytest

from curation_assets.resources.errors import CurateError
from tests.prose import prose

QUESTION = (
    "If a train leaves the northern depot at nine and covers forty miles each hour, when does it reach the coast?"
)


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    from tests.conftest import Bench

    bench = Bench(tmp_path_factory.mktemp("explain"))
    texts = {
        "kept": prose(0, 40) + "\nWrite to the keeper at keeper@lighthouse.org for the key.",
        "twin": prose(0, 39),
        "short": prose(1, 2),
        "leak": f"{prose(2)}\n{QUESTION}",
        "other": prose(3),
    }
    documents = [{"id": name, "url": f"https://www.example.com/{name}", "text": text} for name, text in texts.items()]
    bench.write("quiz.jsonl", [{"question": QUESTION}])
    recipe = {"decontaminate": {"benchmarks": {"quiz": "quiz.jsonl"}}, "tokenizer": "bytes", "shards": True}
    bench.source(documents, recipe, preset="web").run()
    return bench


def test_a_dropped_document_has_every_failed_rule_beside_its_threshold(bench):
    (story,) = bench.project().explain("short")
    assert (story["kept"], story["stage"], story["file"], story["record"]) == (False, "rules", "web.jsonl", 3)
    assert {"min_words", "min_usefulness"} <= set(story["failed"])
    rule = next(rule for rule in story["rules"] if rule["setting"] == "rules.min_words")
    assert (rule["value"], rule["comparison"], rule["limit"], rule["failed"]) == (20, "<", 25, True)


def test_a_duplicate_names_its_survivor(bench):
    (story,) = bench.project().explain("https://www.example.com/twin")
    assert story["duplicate"]["id"] == "kept"
    assert 0.9 < story["duplicate"]["similarity"] < 1


def test_a_contaminated_document_names_the_item(bench):
    shown = bench.cli("explain", "http://example.com/leak").stdout
    assert "dropped at decontaminate" in shown
    assert "quiz" in shown
    assert "northern depot" in shown


def test_a_kept_document_has_its_edits_and_leads_to_its_tokens_and_back(bench):
    (story,) = bench.project().explain("kept")
    assert [(edit["text"], edit["removed"]) for edit in story["edits"]] == [("final", "keeper@lighthouse.org")]
    (place,) = story["positions"]
    assert place["tokens"] == len(story["text"].encode()) + 1
    result = bench.cli("explain", "--token", f"{place['shard']}:{place['offset'] + 7}", "--json")
    (found,) = json.loads(result.stdout)["documents"]
    assert (found["id"], found["token_in_document"]) == ("kept", 7)


@pytest.mark.parametrize("name", ["nobody", "' OR 1=1 --", "9" * 30, ""])
def test_an_unknown_name_is_an_error(bench, name):
    with pytest.raises(CurateError, match="no document"):
        bench.project().explain(name)


def test_a_document_kept_from_training_names_the_validation_document_that_it_resembles(make_bench):
    documents = [{"id": f"{n}{copy}", "text": prose(n, 30 + copy)} for n in range(1, 13) for copy in range(2)]
    recipe = {"tokenizer": "bytes", "shards": True, "mixture": {"validation": {"share": 0.3}}}
    bench = make_bench().source(documents, recipe)
    bench.run()
    stories = [bench.project().explain(document["id"])[0] for document in documents]
    withheld = {story["id"]: story["resembles_held_out"]["id"] for story in stories if not story["positions"]}
    assert withheld
    assert all(name != twin and name[:-1] == twin[:-1] for name, twin in withheld.items())
    assert "of the validation split" in bench.cli("explain", min(withheld)).stdout
