import numpy as np
import pytest

from curation_assets.resources.errors import CurateError, RecipeError

GRAMMARS = {
    "en": [
        ["The teacher", "A farmer", "Our neighbour", "Every student"],
        ["has been reading about", "would like to visit", "never thinks of"],
        ["the northern mountains.", "their history and people.", "this beautiful country."],
    ],
    "de": [
        ["Der Lehrer", "Ein Bauer", "Unser Nachbar", "Jeder Schüler"],
        ["liest gerne etwas über", "denkt niemals an", "freut sich schon auf"],
        ["die nördlichen Berge.", "ihre Geschichte und Menschen.", "dieses schöne Land."],
    ],
}


def prose(language, seed, jumbled=False):
    random = np.random.default_rng(seed)
    words = " ".join(random.choice(phrases) for _ in range(8) for phrases in GRAMMARS[language]).split()
    return " ".join(random.permutation(words) if jumbled else words)


@pytest.fixture
def modelled(bench):
    def modelled(documents, reference, **keys):
        for language in GRAMMARS:
            bench.write(f"{language}.jsonl", [prose(language, seed) for seed in range(100, 130)])
        return bench.source(
            documents, {"classifiers": {"wiki": {"kind": "perplexity", "reference": reference}}}, **keys
        )

    return modelled


def test_each_language_has_its_own_model_and_buckets(modelled):
    documents = [prose(language, n, n >= 6) for language in GRAMMARS for n in range(10)]
    quality = {"classifier": "wiki", "per": "language", "buckets": "ccnet", "keep_buckets": ["head", "middle"]}
    bench = modelled(documents, {"en": "en.jsonl", "de": "de.jsonl"}, language={"keep": ["en", "de"]}, quality=quality)
    bench.run()
    assert bench.verdicts() == ([None] * 6 + ["quality:low_bucket"] * 4) * 2
    counts = bench.sql(
        "SELECT count(*) FROM signals GROUP BY language, quality_bucket ORDER BY language, quality_bucket"
    )
    assert counts == [(3,), (3,), (4,)] * 2


def test_case_does_not_count_and_text_without_words_is_surprising(modelled):
    documents = [prose("en", 0), prose("en", 0).upper(), prose("de", 0), "?!"]
    bench = modelled(documents, "en.jsonl", quality={"classifier": "wiki", "max_perplexity": 5})
    bench.run()
    assert bench.verdicts() == [None, None, "quality:high_perplexity", "quality:high_perplexity"]
    assert bench.sql("SELECT count(DISTINCT wiki_perplexity) FROM signals WHERE wiki_perplexity < 5") == [(1,)]


def test_a_language_without_a_model_is_never_let_through_unscored(modelled):
    documents, keys = [prose("en", 0), prose("de", 0)], {"quality": {"classifier": "wiki"}}
    with pytest.raises(RecipeError, match="needs the stage `language`"):
        modelled(documents, {"en": "en.jsonl"}, **keys).run()
    keys["language"] = {"keep": "any"}
    with pytest.raises(CurateError, match="no `reference` for the language 'de'"):
        modelled(documents, {"en": "en.jsonl"}, **keys).run()
    bench = modelled(documents, {"en": "en.jsonl", "other": "de.jsonl"}, **keys)
    bench.run()
    assert bench.sql("SELECT count(*) FROM signals WHERE wiki_perplexity < 5") == [(2,)]


def test_a_reference_without_word_order_fails_the_check(modelled, write_texts):
    with pytest.raises(CurateError, match="learnt nothing"):
        modelled(write_texts(200, 0.5), "web", quality={"classifier": "wiki"}).run()
