import pytest

from curation_assets.resources.errors import RecipeError
from tests.prose import prose

DOCUMENTS = [
    {"text": prose(0), "spam": 1, "tags": ["a"], "stars": 3},
    {"text": prose(1), "spam": 0},
    {"text": prose(2)},
]


@pytest.mark.parametrize("sql", ["extracted_bytes", "stars / 10", "spam - 1"])
def test_a_bare_number_is_no_condition(bench, sql):
    with pytest.raises(RecipeError, match=r"recipe.yaml:\d+: sources.web.drop_if.mine: this gives a number"):
        bench.source(DOCUMENTS, drop_if={"mine": sql}).run()


def test_nor_is_it_one_for_a_slice_or_for_show(bench):
    mixture = {"slices": {"starred": "stars"}, "weights": {"web": 1, "starred": 1}}
    with pytest.raises(RecipeError, match=r"slices.starred: this gives a number \(3\)"):
        bench.source(DOCUMENTS, {"mixture": mixture, "tokenizer": "bytes", "shards": True}).run()
    bench.source(DOCUMENTS).run()
    assert "this gives a number (3)" in bench.cli("show", "--where", "stars").stderr


@pytest.mark.parametrize("sql", ["spam", "spam::DOUBLE -- a flag", "if(spam = 1, 'true', NULL)"])
def test_a_flag_is_one(bench, sql):
    bench.source(DOCUMENTS, drop_if={"mine": sql}).run()
    assert bench.verdicts() == ["rules:mine", None, None]


def test_plan_finds_a_misspelt_column_once_the_fields_are_known(bench):
    fine = {"a": "len(list_filter(tags, lambda tag: tag = 'b')) > stars", "b": "signals.words > 9 AND domain LIKE 'a%'"}
    bench.source(DOCUMENTS, rules=True, drop_if=fine).run()
    assert bench.project().plan()
    bench.source(DOCUMENTS, rules=True, drop_if=fine | {"typo": "text LIKE '%a%' AND wrds > 9"})
    with pytest.raises(RecipeError, match=r"recipe.yaml:\d+: sources.web.drop_if.typo: .*'wrds'; did you mean 'words'"):
        bench.project().plan()
    bench.write("web.jsonl", [{"text": "The new file may bring the field.", "wrds": 1}])
    assert bench.project().plan()
