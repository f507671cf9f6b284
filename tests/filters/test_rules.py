import pytest

from curation_assets.resources.errors import CurateError

MEASURERS = {"web/language_scores", "web/rule_signals", "web/cleaned_lines", "web/cleaned_signals", "web/page_model"}


def test_each_document_gets_the_first_rule_that_it_fails(bench, prose):
    cases = {
        prose(): None,
        prose(3): "min_words",
        prose(4) + ("\n" + prose(1)) * 5: "max_duplicate_lines",
        prose().replace(" the ", " the #").replace(" that ", " that #"): "max_hash_ratio",
        prose() + "\nHere is a { bracket.": "max_curly_brackets",
        prose().replace(".", ""): "min_punctuated_lines",
        "?!": "min_words",
    }
    bench.source(cases, preset="fineweb", language=False, dedup=False, rules={"max_top_2gram": False}).run()
    assert bench.verdicts() == [reason and f"rules:{reason}" for reason in cases.values()]


def test_only_rules_that_are_set_are_tested_and_true_gives_the_standard_ones(bench):
    texts = ["buy " * 60, "too short"]
    bench.source(texts, rules={"min_words": 5}).run()
    assert bench.verdicts() == [None, "rules:min_words"]
    bench.source(texts, rules=True).run()
    assert bench.verdicts()[0] == "rules:max_top_2gram"


def test_a_share_equal_to_its_threshold_passes(bench):
    bench.source(["\n".join("aaaabcdefg"), "\n".join("aaaaabcdef")], rules={"max_duplicate_lines": 0.3}).run()
    assert bench.verdicts() == [None, "rules:max_duplicate_lines"]


def test_no_threshold_edit_measures_again(bench, prose):
    bench.source([prose(), prose(5)], preset="web")
    assert set(bench.run().computed) >= MEASURERS
    edits = ["rules.min_words=80", "rules.max_top_2gram=false", "rules.max_curly_brackets=0", "language.keep=[en, de]"]
    edits += ["language.min_score=0.9", "rules.by_language.de.min_words=5", "rules.min_usefulness=false"]
    computed = set(bench.run(set=[f"sources.web.{edit}" for edit in edits]).computed)
    assert "web/filtered" in computed
    assert not computed & MEASURERS


def test_the_rules_measure_a_document_only_once_its_language_is_wanted(bench, prose):
    german = "Der Hund läuft jeden Morgen durch den Garten, und die Kinder spielen mit ihm auf der Wiese."
    bench.source([prose(), prose(), german], language=True, rules={"min_words": 20})
    assert bench.run().processed["web/rule_signals"] == 2
    assert bench.verdicts() == [None, None, "language:other_language"]
    for keep in "[en, de]", "any":
        run = bench.run(set=[f"sources.web.language.keep={keep}"])
        assert run.processed.get("web/rule_signals", 0) == (keep != "any")


def test_the_length_rule_holds_for_the_cleaned_text(bench, prose):
    menu = "".join(f"\nItem {number}" for number in range(108))
    bench.source([prose(2) + menu, prose(20) + menu], rules={"min_words": 200, "clean": {"min_words": 3}}).run()
    assert bench.verdicts() == ["rules:too_short_after_edits", None]
    assert "Item" not in bench.corpus()[0]


@pytest.mark.parametrize("language", [{"keep": ["de", "zh", "ja", "th"]}, False])
def test_english_yardsticks_do_not_empty_a_corpus_in_another_language(bench, foreign, language):
    texts = [text for code, text in foreign.items() if language or code != "de"]
    bench.source(texts, preset="web", language=language).run()
    assert bench.corpus() == texts


def test_thresholds_and_stop_words_by_language(bench, prose, foreign):
    rules = {
        "min_words": 60,
        "min_stop_words": 1,
        "by_language": {"deu_Latn": {"min_words": 10}, "th": {"min_words": False}},
    }
    rules["stop_words"] = {"tha": ["กรุงเทพ"]}
    bench.source([prose(4), foreign["de"], foreign["th"]], language={"keep": "any"}, rules=rules).run()
    assert bench.verdicts() == ["rules:min_words", None, "rules:min_stop_words"]


def test_word_lists(bench):
    bench.write("bad.txt", "\ufeff# mild\r\nheck\r\n\r\nDarn it \r\nc++\r\n糟糕\r\n💢".encode())
    texts = ["Check the c code, darn", "HECK!", "darn,\nit", "in C++", "真糟糕啊", "so 💢", "heck " + "fine " * 20]
    bench.source(texts, rules={"word_lists": {"bad": "bad.txt"}}).run()
    assert bench.verdicts() == [None] + ["rules:max_bad_matches"] * 6
    bench.source(texts[1::5], rules={"word_lists": {"bad": {"path": "bad.txt", "max_share": 0.1}}}).run()
    assert bench.verdicts() == ["rules:max_bad_share", None]


@pytest.mark.parametrize(("content", "message"), [(b"\n", "no entries"), ("heck".encode("utf-16"), "not UTF-8")])
def test_an_unusable_word_list_is_refused(bench, content, message):
    bench.write("bad.txt", content)
    with pytest.raises(CurateError, match=f"bad.txt.*{message}"):
        bench.source(["text"], rules={"word_lists": {"bad": "bad.txt"}}).run()


def test_outliers_are_judged_against_their_own_source(bench, prose):
    bench.source([*(prose(30) for _ in range(200)), "zq xv kj " * 30], rules={"max_word_divergence": 3.5}).run()
    assert bench.verdicts() == [None] * 200 + ["rules:max_word_divergence"]


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"min_word": 5}, "min_words"),
        ({"min_words": True}, "rules.min_words: give a value"),
        ({"min_words": 50, "max_words": 5}, "min_words is above max_words"),
        ({"max_short_lines": 67}, "rules.max_short_lines"),
        ({"clean": {"patterns": ["(?<=a)b"]}}, "not a regular expression"),
        ({"by_language": {"de": {"min_word": 5}}}, "rules.by_language.de.min_word"),
        ({"by_language": {"de": {"min_words": 5}}}, "need the `language` stage"),
        ({"stop_words": {"german": ["der"]}}, "'german' is not a language code"),
    ],
)
def test_wrong_settings_are_named(bench, rules, message):
    result = bench.source(["text"], rules=rules).cli("plan")
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr
