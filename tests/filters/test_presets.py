import polars as pl
import pytest

from curation_assets.recipe.loading import preset
from curation_assets.stages.filters.fineweb2 import configs
from curation_assets.stages.filters.language_codes import parse_tag

OFFLINE = {"language": {"model": "builtin"}}
LATEX = (
    "\\begin{lemma}\n  Let $f \\colon X \\to Y$ be a map of schemes[1], and let $x_{i}$ be the points of $X$.\n"
    "  \\[\n    \\sum_{i} a[i] = \\frac{1}{2}\n  \\]\n\\end{lemma}\n\n"
)
CODE = "def first(items):\n    if items:\n        return {items[0]: []}\n\n\n\tpass  \n"


@pytest.mark.parametrize("name", ["web", "gopher", "fineweb", "c4", "refinedweb", "dolma", "llama3"])
def test_web_presets_keep_prose_and_drop_junk(bench, prose, foreign, name):
    texts = [prose(12), foreign["de"], "buy the best watches now " * 40, ""]
    bench.source(texts, preset=name, **OFFLINE).run()
    assert bench.corpus() == texts[:1]


@pytest.mark.parametrize("name", ["none", "web", "code", "math", "books", "papers", "llama3"])
def test_latex_and_indentation_come_through_unchanged(bench, prose, name):
    text = f"{prose(10)}\n{LATEX}{CODE}{prose(10)}"
    bench.source([text], preset=name, **(OFFLINE if "language" in preset(name) else {})).run()
    assert bench.corpus() == [text]


def test_redpajama2_attaches_signals_to_what_ccnet_leaves(bench, prose, foreign):
    loop, page = "the river and " * 99, prose(6)
    texts = [loop, f"Home\n{page}\n{page}", f"Home\n{foreign['de']}", foreign["zh"], prose(2)]
    bench.source(texts, preset="redpajama2", **OFFLINE).run()
    assert bench.verdicts() == [None, None, None, "language:other_language", "rules:min_characters"]
    assert bench.corpus() == [loop, page, foreign["de"]]
    assert bench.sql("SELECT duplicate_10grams, sentences FROM signals ORDER BY key")[0] == (1, 1)


@pytest.mark.parametrize("name", ["c4", "dolma"])
def test_a_line_that_a_page_repeats_stays_once(bench, prose, name):
    page = prose(30)
    repeat = page.split("\n")[0]
    bench.source([f"{page}\n{repeat.upper() if name == 'c4' else repeat}"], preset=name, rules=False, **OFFLINE).run()
    assert bench.corpus() == [page]


def test_c4_names_the_language_of_the_cleaned_text(bench, prose, foreign):
    page, menu = prose(5), foreign["de"].replace(".", "")
    bench.source([f"{menu}\n{page}", foreign["de"]], preset="c4").run()
    assert bench.verdicts() == [None, "language:other_language"]
    assert bench.corpus() == [page]


@pytest.mark.parametrize(
    ("name", "verdicts"),
    [
        ("gopher", [None, None, "min_stop_words", "min_stop_words"]),
        ("refinedweb", ["max_symbol_ratio", "max_bullet_lines", None, None]),
        ("dolma", ["max_symbol_ratio", None, None, "min_stop_words"]),
    ],
)
def test_each_preset_reads_gophers_rules_as_its_publisher_does(bench, name, verdicts):
    words = [f"{a}{b}{c}n" for a in "bdgklmprst" for b in "aeiou" for c in "lrs"]
    lines = [" ".join(words[start : start + 14]) for start in range(0, 140, 14)]
    texts = [
        "\n".join(f'{line.replace(" ", "… of #", 1)} the end"' for line in lines),
        "\n".join(f"● {line.replace(' ', ' of ', 1)} the end." for line in lines),
        "\n".join(f"the {line}." for line in lines),
        "\n".join(f"The {line}." for line in lines),
    ]
    bench.source(texts, preset=name, language=False, dedup=False).run()
    assert bench.verdicts() == [reason and f"rules:{reason}" for reason in verdicts]


def test_fineweb2_has_the_published_figures_of_every_language(shared):
    published = pl.read_parquet(shared / "reference/fineweb2_thresholds.parquet")
    both = published.join(configs(), left_on="language", right_on="config")
    assert both.height == published.height - 4
    for ours, theirs in [
        ("min_score", "language_score"),
        ("max_top_3gram", "top_3"),
        ("max_duplicate_7grams", "dup_7"),
    ]:
        assert both[ours].to_list() == pytest.approx(both[theirs].to_list())
    tags = {parse_tag(label) for label in published["language"]}
    assert tags == set(configs().select("language", "script").rows())


def test_fineweb2_goes_by_script_and_yields_to_the_recipe(bench, language_model):
    texts = ["лука острво рибари\n" * 3, "luka ostrvo ribari\n" * 3]
    keys = {"preset": "fineweb2", "language": {"model": str(language_model), "min_score": 0}, "dedup": False}
    for rules, limits in [
        ({}, configs().filter(language="sr")["max_duplicate_lines"].to_list()),
        ({"max_duplicate_lines": 0.5}, [0.5, 0.5]),
        ({"max_duplicate_lines": 0.5, "by_language": {"sr": {"max_duplicate_lines": 0.6}}}, [0.6, 0.6]),
    ]:
        bench.source(({"id": text[0], "text": text} for text in texts), rules=rules, **keys).run()
        stories = [bench.project().explain(text[0])[0] for text in texts]
        assert [story["rules"][2]["limit"] for story in stories] == pytest.approx(limits)


@pytest.mark.parametrize(("name", "least"), [("web", 125), ("fineweb2", 110)])
@pytest.mark.slow
def test_clean_prose_passes_in_most_languages(bench, shared, name, least):
    source = {"path": str(shared / "text/multilingual_udhr.jsonl.gz"), "preset": name, "dedup": False, "pii": False}
    bench.recipe(sources={"web": source | {"language": {"model": "builtin", "keep": "any"}}}).run()
    kept = bench.sql("SELECT language, lang FROM corpus WHERE lang IS NOT NULL")
    languages = {language for language, label in kept if language == parse_tag(label).language}
    assert len(languages) >= least
    assert name != "web" or {"bo", "el", "ml", "mt", "my", "ti"} <= languages


def test_fineweb2_routes_each_language_to_its_own_rules(bench, prose, foreign):
    no_stop_words = "\n".join(" ".join(w for w in line.split() if len(w) > 3) for line in foreign["de"].split("\n"))
    texts = [*foreign.values(), prose(), no_stop_words]
    bench.source(texts, preset="fineweb2", rules={"min_words": 20}, **OFFLINE).run()
    assert bench.verdicts() == [None] * 4 + ["language:other_language", "rules:min_stop_words"]


def test_code_drops_what_tools_wrote(bench):
    cases = {
        CODE: None,
        "// Code generated by stringer. DO NOT EDIT.\n" + CODE: "rules:max_generated_notices",
        "function(a){return a+1};" * 60: "rules:max_line_length",
        ("QUJD" * 19 + "\n") * 30: "rules:max_encoded_chars",
    }
    bench.source(cases, preset="code").run()
    assert bench.verdicts() == list(cases.values())


def test_books_lose_their_gutenberg_wrapping(bench, prose):
    body, mark = prose(30), "*** {} OF THE PROJECT GUTENBERG EBOOK RIVERS ***"
    bench.source([f"Licence\n{mark.format('START')}\n{body}\n{mark.format('END')}\nDonate"], preset="books").run()
    assert bench.corpus() == [body]


def test_fineweb_agrees_with_datatrove(bench, shared):
    reference = shared / "reference/fineweb_verdicts.parquet"
    source = {"path": str(reference), "preset": "fineweb", "dedup": False, "pii": False}
    bench.recipe(sources={"web": source | {"language": {"model": str(shared / "models/lid.176.ftz")}}}).run()
    kept = pl.Series([kept for (kept,) in bench.sql("SELECT kept FROM decisions ORDER BY key")])
    assert (kept == pl.read_parquet(reference)["peer_filter"].is_null()).mean() > 0.99


@pytest.mark.parametrize("name", ["web", "fineweb2"])
def test_a_recipe_with_every_key_spelt_out_gives_the_same_rules(bench, name):
    bench.source(["text"], preset=name, rules={"max_top_2gram": 0.7}, **OFFLINE).run()
    rules = bench.project().version("latest").layouts["web"].rules
    assert [rule.value for rule in rules if rule.reason == "max_top_2gram"] == [0.7]
    bench.recipe(bench.project().recipe_file.recipe.model_dump_json(by_alias=True)).run()
    assert bench.project().version("latest").layouts["web"].rules == rules
