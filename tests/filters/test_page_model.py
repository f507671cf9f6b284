import math
import random

import numpy as np
import polars as pl
import pytest

from curation_assets.models.page_model.explanation import explain_usefulness
from curation_assets.models.page_model.model import CHARACTERS, load_page_model
from curation_assets.models.page_model.terms import keys_of
from curation_assets.text.hashes import ngram_hashes
from curation_assets.text.words import split_words
from tests.prose import prose as story

LOGIN = """Sign in to your account.
Enter your e-mail address and password to log in to the customer portal.
Forgot your password? Click here to reset it, and we will send you a link.
Don't have an account yet? Register now, it is free and only takes a minute.
If you have trouble signing in, please contact our support team, and we will be happy to help."""
SALES = """Welcome to Brightway Plumbing, the trusted name in the valley for over twenty years.
Our team of certified professionals offers a full range of services at affordable prices.
We pride ourselves on quality workmanship and outstanding customer service.
Call us today for a free quote, and find out why our clients recommend us to their friends.
Contact us now to book your appointment and get 10% off your first order."""
RECIPE = """# Leek soup

- 3 leeks
- 2 potatoes
- 30 g butter
- 1 l stock
- 1 tsp salt

1. Melt the butter in a large pan, add the sliced leeks and cook gently for 10 minutes.
2. Add the potatoes and the stock, bring to the boil, then simmer until tender.
3. Blend until smooth, season, and serve hot with bread."""
MANUAL = """## copy_tree(source, target, *, links=False)

Copies the directory `source` to `target`, and returns the number of files that were written.

- source: str
- target: str
- links: bool

If `links` is true, symbolic links are followed. Raises `FileExistsError` if the target exists.

```python
>>> copy_tree("a", "b")
3
```"""
POEM = """The tide goes out, the tide comes in,
the gulls forget the shore;
and I, who watched the day begin,
am watching it no more.

O leave a lamp beside the sea
to burn the whole night through"""
SUM = r"""Solve $x^2 - 5x + 6 = 0$. We need two numbers whose sum is 5 and whose product is 6, so
(x - 2)(x - 3) = 0. Hence x = 2 or x = 3. Check: 2^2 - 5 * 2 + 6 = 0, and 3^2 - 5 * 3 + 6 = 0."""


def judge(*texts, url=None, page_types=None):
    documents = pl.DataFrame({"text": texts}, {"text": pl.String})
    return load_page_model().judge(
        documents.with_columns(url=pl.lit(url), page_types=pl.lit(page_types, pl.List(pl.String)))
    )


def test_web_keeps_writing_of_every_sort_and_drops_forms_and_sales_copy(bench):
    bench.source([RECIPE, MANUAL, POEM, SUM, LOGIN, SALES], preset="web").run()
    assert bench.verdicts() == [None] * 4 + ["rules:min_usefulness"] * 2
    kinds, topics = zip(*bench.sql("SELECT page_kind, topic FROM signals ORDER BY key"), strict=True)
    assert kinds == ("recipe", "documentation", "creative", "reference", "form", "product")
    assert topics[:4] == ("food", "programming", "literature", "science")


def test_without_the_model_the_fallback_rules_judge_english_too(bench):
    bench.source([POEM.replace(".", ","), LOGIN, SALES], preset="web", rules={"min_usefulness": False}).run()
    assert bench.verdicts() == ["rules:min_punctuated_lines", None, None]


@pytest.mark.parametrize("language", [{"keep": "any"}, False])
def test_rules_judge_other_languages(bench, foreign, language):
    unpunctuated = foreign["de"].replace(".", "")
    bench.source([foreign["de"], unpunctuated, POEM], preset="web", language=language).run()
    assert bench.verdicts() == [None, "rules:min_punctuated_lines", None]
    assert bench.sql("SELECT usefulness, page_kind, topic FROM signals ORDER BY key")[0] == (None, None, None)


@pytest.mark.parametrize(
    "rules",
    [
        {"min_punctuated_lines": False},
        {"fallback": False},
        {"fallback": {"min_punctuated_lines": False}},
        {"by_language": {"de": {"min_punctuated_lines": 0}}},
    ],
)
def test_a_recipes_threshold_replaces_the_fallback(bench, foreign, rules):
    bench.source([foreign["de"].replace(".", "")], preset="web", language={"keep": "de"}, rules=rules).run()
    assert bench.verdicts() == [None]


def test_a_recipes_threshold_holds_for_english_too(bench):
    bench.source([POEM], preset="web", rules={"min_words": 50}).run()
    assert bench.verdicts() == ["rules:min_words"]


def test_a_page_that_is_all_code_block_is_judged_whole(bench, foreign):
    bench.source([f"```\n{foreign['de']}\n```"], preset="web", language={"keep": "de"}).run()
    assert bench.verdicts() == [None]


def test_the_signals_can_be_attached_to_any_preset(bench):
    bench.source([RECIPE, LOGIN], rules={"attach": "page_model"}, drop_if={"cooking": "topic = 'food'"}).run()
    assert bench.verdicts() == ["rules:cooking", None]


def test_an_address_tips_a_score_but_names_no_site():
    def score(url):
        return judge(story(1), url=url)["usefulness"].item()

    assert score("https://a.example/category/rivers/") < score("https://a.example/blog/a-walk-by-the-river")
    assert score("https://a.example/x/y") == score("http://www.bbc.co.uk/x/y")
    assert score("notes/login.txt") == score(None)
    assert judge(POEM, RECIPE, url="https://a.example/")["usefulness"].min() > 0.5


def test_a_score_depends_on_the_start_of_its_own_text_alone():
    draw = random.Random(0)
    pieces = [*LOGIN.split(), *POEM.split("\n"), "\n", "\n\n# ", "…", "•", "é", "\0", "...", "漢", "\U0001f600"]
    texts = ["", " ", "#", "…", "•", None, *(" ".join(draw.choices(pieces, k=draw.randrange(300))) for _ in range(60))]
    together = judge(*texts)
    assert together["usefulness"].is_between(0, 1).all()
    assert together.equals(pl.concat(judge(text) for text in texts))
    long = story(2, 400)
    assert judge(long).equals(judge(long[:CHARACTERS] + LOGIN * 50))
    assert judge().is_empty()


def test_terms_are_counted_as_a_plain_count_would():
    vocabulary, words = load_page_model().vocabulary, split_words(pl.Series([LOGIN + POEM]))
    pairs = ngram_hashes(words.hashes, words.offsets, 2)[0]
    numbers, counts = dict(zip(vocabulary.keys, range(len(vocabulary.keys)), strict=True)), {}
    for first, hashes in (0, words.hashes), (1, pairs):
        for place, key in enumerate(keys_of(hashes), first):
            if key in numbers:
                counts[numbers[key]] = counts.get(numbers[key], 0) + (3 if place < 40 else 1)
    expected = np.sqrt(list(counts.values())) * vocabulary.rarities[list(counts)]
    terms, _ = vocabulary.count(words)
    assert dict(zip(terms.terms, terms.values, strict=True)) == pytest.approx(
        dict(zip(counts, expected / math.hypot(1, *expected), strict=True)), rel=1e-4
    )


def test_an_explanation_names_the_words_and_adds_up_to_the_score():
    strongest = explain_usefulness(LOGIN)[0]
    assert strongest["cause"] == "wording" and strongest["effect"] < 0
    assert {"password", "account", "contact", "please"} & set(strongest["detail"].partition("against: ")[2].split(", "))

    def unexplained(text):
        chance = judge(text)["usefulness"].item()
        return math.log(chance / (1 - chance)) - sum(cause["effect"] for cause in explain_usefulness(text, most=999))

    assert unexplained(SALES) == pytest.approx(unexplained(story(3)), abs=0.1)
    assert explain_usefulness("")


def test_what_the_markup_declares_reaches_the_model(bench):
    data = '<script type="application/ld+json">'
    heads = {
        "article": '<meta property="og:type" content="article">' + data + '{"@type": "NewsArticle"}',
        "listing": '<link rel="next" href="2">' + data + '{"@graph": [{"@type": ["CollectionPage"]}]}',
    }
    paragraphs = "".join(f"<p>{line}</p>" for line in story(1).split("\n"))
    for name, head in heads.items():
        bench.write(f"pages/{name}.html", f"<html><head>{head}</script></head><body><main>{paragraphs}</main>")
    bench.recipe(sources={"web": {"path": "pages/", "dedup": False, "rules": {"min_usefulness": 0}}}).run()
    scores = dict(bench.sql("SELECT d.file LIKE '%article%', usefulness FROM documents d JOIN signals USING (key)"))
    assert scores[True] > scores[False] + 0.1
