import polars as pl
import pytest

from curation_assets.resources.errors import RecipeError
from curation_assets.stages.filters.identifiers import identify, known_labels
from curation_assets.stages.filters.language_codes import Tag, resolve


@pytest.mark.parametrize(
    ("code", "label", "language"),
    [
        *[(code, label, "en") for code in ("en", "eng", "eng_Latn", "EN-gb") for label in ("en", "eng_Latn")],
        ("cmn_Hani", "zh", "zh"),
        ("zh", "cmn_Hani", "zh"),
        ("jpn_Jpan", "ja", "ja"),
        ("kor_Hang", "ko", "ko"),
        ("ar", "arb_Arab", "ar"),
        ("he", "iw", "he"),
        ("nob", "no", "no"),
        ("klingon", "klingon", "klingon"),
    ],
)
def test_codes_are_mapped(code, label, language):
    assert resolve(code, [label], "key").language == language


@pytest.mark.parametrize("code", ["english", "ary", "zz", "zh_Hant", "eng_Cyrl"])
def test_a_code_that_the_model_cannot_give_is_refused_by_name(code):
    with pytest.raises(RecipeError, match=code):
        resolve(code, ["en", "zh", "arb_Arab"], "key")


def test_the_builtin_model_tells_simplified_from_traditional():
    assert resolve("zh-Hant", known_labels(None), "key") == Tag("zh", "Hant")
    traditional = "這個小港口位於島嶼的北部，漁民們每天都在這裡工作，然後到市場賣魚。"
    simplified = "这个小港口位于岛屿的北部，渔民们每天都在这里工作，然后到市场卖鱼。"
    assert identify(pl.Series([traditional, simplified]), None, True, True)["language_script"].to_list() == [
        "Hant",
        "Hans",
    ]


def test_the_builtin_model_reads_any_text(prose, foreign):
    texts = [*foreign.values(), prose() + "\0\x7f\x85\ufffe\ufdd0 <b", "", "123 ?!", None]
    found = identify(pl.Series(texts), None, True, True)
    assert found["language"].to_list() == [*foreign, "en", "und", "und", "und"]
    assert (found["language_score"] > 0.9).to_list() == [True] * 5 + [False] * 3


def test_a_foreign_opening_does_not_decide(prose, foreign):
    assert identify(pl.Series([foreign["de"] * 3 + prose(200)]), None, True, True)["language"].item() == "en"


def test_keeping_by_language_script_and_score(bench, prose, foreign, language_model):
    texts = [prose(), foreign["de"], "лука острво рибари", "luka ostrvo ribari"]
    bench.source(texts, language={"model": str(language_model), "keep": ["en", "srp_Cyrl"]}).run()
    assert bench.verdicts() == [None, "language:other_language", None, "language:other_language"]

    floors = {"model": str(language_model), "keep": "any", "min_score": 1, "min_score_by_language": {"deu": 0.5}}
    bench.source([foreign["de"], "luka der river"], language=floors).run()
    assert bench.verdicts() == [None, "language:low_score"]


@pytest.mark.parametrize(
    ("language", "message"),
    [
        ({"keep": ["english"]}, "language.keep: the language model does not know 'english'"),
        ({"keep": []}, "at least one language"),
        ({"model": "missing.ftz"}, "missing.ftz does not exist"),
        ({"min_score": 65}, "language.min_score"),
    ],
)
def test_wrong_settings_are_named(bench, language, message):
    result = bench.source(["text"], language=language).cli("plan")
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr


def test_capitals_and_code_do_not_sink_fasttexts_score(bench, prose, foreign, shared):
    code = "```c\n" + "for (int i = 0; i < n; i++) { xs[i] = f(ys[i], &ctx->buf); }\n" * 40 + "```\n"
    texts = [prose().upper(), foreign["de"].upper(), f"{foreign['de']}\n{code}"]
    language = {"model": str(shared / "models/lid.176.ftz"), "keep": ["en", "de"]}
    bench.source(texts, language=language).run()
    assert bench.verdicts() == [None] * 3
    bench.source(texts, language=language | {"normalise": False}).run()
    assert all(bench.verdicts())


def test_a_floor_above_what_a_sample_can_show_reads_whole_texts(bench, prose, foreign, language_model):
    def scores(**keys):
        bench.source([prose(1), f"{page}\n{foreign['de']}"], language={"model": str(language_model), **keys}).run()
        return bench.sql("SELECT language_score FROM signals ORDER BY key")[1]

    page = prose(60)
    assert scores(min_score=0.81) == scores(sample=False) != scores(min_score=0.8)
