import pytest

from curation_assets.resources.catalog import literal
from curation_assets.resources.errors import RecipeError
from tests.prose import prose


def test_conditions_see_urls_signals_text_and_fields(bench):
    documents = [
        {"text": prose(0), "url": "https://example.com/tag/a"},
        {"text": prose(1), "stars": 1, "meta": {"Licence name": "MIT"}},
        {"text": prose(2), "stars": 7.5, "meta": {"Licence name": "GPL"}},
        {"text": prose(3, 30)},
        {"text": prose(4) + " Subscribe."},
        {"text": prose(5), "source": "forum"},
        {"text": prose(6)},
    ]
    drop_if = {
        "tag_page": "url LIKE '%/tag/%' -- a comment",
        "few_stars": "stars < 2",
        "copyleft": "meta.\"Licence name\" = 'GPL'",
        "long": "words > 200",
        "advert": "text LIKE '%Subscribe%'",
        "forum": "source = 'forum'",
    }
    bench.source(documents, rules=True, drop_if=drop_if).run()
    assert bench.verdicts() == [*(f"rules:{reason}" for reason in drop_if), None]


def test_a_condition_waits_for_the_signals_that_it_names(bench):
    documents = [prose(0), prose(0), prose(0), prose(1)]
    bench.source(documents, dedup=True, drop_if={"copied": "cluster_size > 2"}).run()
    assert bench.verdicts()[0] == "dedup:copied"
    assert bench.corpus() == [prose(1)]


def test_an_unknown_column_is_blamed_on_its_line(bench):
    bench.source([{"text": "a", "stars": 1}], drop_if={"fine": "stars > 1", "typo": "strs > 1"})
    with pytest.raises(RecipeError, match=r"recipe.yaml:\d+: sources.web.drop_if.typo: .*strs.*stars"):
        bench.run()


def test_a_name_that_is_both_a_signal_and_a_field_must_be_qualified(bench):
    documents = [{"text": prose(0), "words": 1}, {"text": prose(1, 30), "words": 5}]
    with pytest.raises(RecipeError, match=r"signals\.words or field_words"):
        bench.source(documents, rules=True, drop_if={"few": "words < 2"}).run()
    bench.source(documents, rules=True, drop_if={"few": "field_words < 2", "many": "signals.words > 200"}).run()
    assert bench.verdicts() == ["rules:few", "rules:many"]


def test_a_condition_reads_no_files(bench):
    secret = bench.write("secret.txt", "x")
    bench.source(["a"], drop_if={"peek": f"(SELECT count(*) FROM read_text({literal(str(secret))})) > 0"})
    with pytest.raises(RecipeError, match="disabled"):
        bench.run()


def test_own_signals_are_versioned_by_their_file(bench):
    bench.write(
        "mine.py", "def vowels(text):\n    return text.count('a')\n\ndef host(url) -> str:\n    return url[8:9]"
    )
    documents = [{"text": "banana", "url": "https://x.example"}, {"text": "plum", "url": "https://y.example"}]
    signals = {"vowels": "mine.py:vowels", "initial": "mine.py:host"}
    bench.source(documents, signals=signals, drop_if={"sweet": "vowels > 2"}).run()
    assert bench.sql("SELECT vowels, initial FROM signals ORDER BY key") == [(3, "x"), (0, "y")]
    assert bench.corpus() == ["plum"]
    assert bench.run().computed == []
    bench.write("mine.py", "def vowels(text):\n    return 3 * text.count('u')\n\ndef host(url):\n    return 1")
    assert "web/vowels_signal" in bench.run().computed
    assert bench.corpus() == ["banana"]


@pytest.mark.parametrize(
    "code, status, expected",
    [
        ("def scor(text): return 1", 2, "did you mean 'scor'?"),
        ("def score(text):\n  return (", 2, "mine.py:2"),
        ("def score(text): return 1 / 0", 1, "failed on the document first: ZeroDivisionError"),
        ("def score(text): return 'high'", 1, "returned something other than float"),
    ],
)
def test_a_faulty_own_signal_is_named(bench, code, status, expected):
    bench.write("mine.py", code)
    bench.source([{"id": "first", "text": "a"}], signals={"score": "mine.py:score"})
    with pytest.raises(Exception, match=expected.replace("?", r"\?")) as failure:
        bench.run()
    assert failure.value.exit_code == status
