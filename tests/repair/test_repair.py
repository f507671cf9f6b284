import json
import random
import re

import polars as pl
import pytest
from ftfy import fix_encoding
from ftfy.badness import BADNESS_RE, is_bad

from curation_assets.stages.repair.mojibake import _suspects, repairs
from curation_assets.text.edits import apply_edits

SENTENCES = [
    "It’s the pilots’ favourite gauge — they call it “the old lady”.",
    "Größere Lücken bleiben offen, und der Pegel misst stündlich.",
    "Речную долину обследовали прошлой весной.",
    "港口的防波堤在一场冬季风暴中被冲毁了。",
]


def garbled(text, encoding="sloppy-windows-1252"):
    return text.encode().decode(encoding)


def repaired(*texts, **extras):
    column = pl.Series("text", texts, pl.String)
    return apply_edits(column, repairs(column.to_frame(), list(extras))["edits"]).to_list()


@pytest.mark.parametrize("encoding", ["sloppy-windows-1252", "latin-1"])
def test_mojibake_is_undone(encoding):
    assert repaired(*(garbled(sentence, encoding) for sentence in SENTENCES)) == SENTENCES


def test_text_that_was_garbled_twice_is_repaired():
    assert repaired(garbled(garbled(SENTENCES[1]))) == [SENTENCES[1]]


def test_good_lines_around_a_garbled_one_stay():
    assert repaired("\n".join([SENTENCES[2], garbled(SENTENCES[0]), "", SENTENCES[1]])) == [
        "\n".join([SENTENCES[2], SENTENCES[0], "", SENTENCES[1]])
    ]


def test_a_line_too_short_to_judge_follows_the_others():
    assert repaired(garbled("się")) == [garbled("się")]
    assert repaired(garbled(f"{SENTENCES[1]}\nsię")) == [f"{SENTENCES[1]}\nsię"]


def test_only_mojibake_changes_by_default():
    texts = [*SENTENCES, "", "ﬁne “quotes”, Ｗｉｄｅ, e\u0301\r\n&amp; \x1b[1m\x07", "Η ¨ανατροφή¨", "IRMÃ E AVÔ"]
    assert repaired(*texts) == texts


def test_other_repairs_on_request():
    assert repaired("the ﬁrst oﬃce", ligatures=True) == ["the first office"]
    assert repaired("Q&amp;A\x07 &c", entities=True) == ["Q&A\x07 &c"]
    assert repaired("\x1b[1mQ&amp;A\x07\tend", control_characters=True) == ["Q&amp;A\tend"]


def test_in_a_suspected_text_ftfy_judges_every_line():
    line = "The mast is up.Â It holds the gauge."
    assert repaired(f"{garbled(SENTENCES[3])}\n{line}") == [f"{SENTENCES[3]}\nThe mast is up.\xa0It holds the gauge."]


def test_a_single_misread_space_is_repaired():
    assert repaired("The mast is up.Â It holds the gauge.") == ["The mast is up.\xa0It holds the gauge."]


def test_the_screen_matches_whatever_a_branch_of_ftfys_pattern_does():
    """Each branch gets strings from its own characters, and from those in which Python and Rust differ."""
    chance, lines = random.Random(0), []
    for branch in re.sub(r"#.*", "", BADNESS_RE.pattern).split("|"):
        places = [[*place.strip("[]"), *" \x1c\x85²_a"] for place in re.findall(r"\[.*?]|\\.|[^ \n?^]", branch)]
        tried = ["".join(map(chance.choice, places)) for _ in range(3000)]
        lines += list(filter(is_bad, tried))[:300]
    assert len(lines) > 3000
    assert pl.Series(lines).filter(~_suspects(pl.Series(lines))).to_list() == []


def test_the_screen_misses_no_line_that_ftfy_suspects_and_every_repair_applies():
    chance = random.Random(0)
    pieces = [*"aA .\n\xa0\x92ÃÂâ€™©éíÐ°ВЂ√±╨�字", "í\xa0½", "í¸\x80", "À\x80"]
    texts = ["".join(chance.choices(pieces, k=chance.randrange(7))) for _ in range(3000)]
    bad = pl.Series([any(map(is_bad, text.split("\n"))) for text in texts])
    assert 0.1 < bad.mean() < 0.9
    assert _suspects(pl.Series(texts)).filter(bad).all()
    lines = [text for text in texts if "\n" not in text]
    assert repaired(*lines) == [fix_encoding(line) for line in lines]


def test_the_examples_of_ftfys_author(shared):
    cases = [case for path in (shared / "mojibake").glob("*.json") for case in json.loads(path.read_text())]
    cases = [case for case in cases if case["expect"] == "pass"]
    assert len(cases) > 30
    assert repaired(*(case["original"] for case in cases)) == [
        case.get("fixed-encoding", case["fixed"]) for case in cases
    ]


def test_the_stage_stores_edits_and_later_stages_read_the_repair(bench):
    bench.source([garbled(SENTENCES[0]), SENTENCES[1], SENTENCES[0]], repair=True, dedup={"exact": True}).run()
    assert sorted(bench.corpus()) == sorted(SENTENCES[:2])
    assert bench.sql("SELECT repaired_lines FROM signals ORDER BY key") == [(1,), (0,), (0,)]


def test_a_source_without_a_preset_is_left_as_it_is(bench):
    bench.source([garbled(SENTENCES[0])]).run()
    assert bench.corpus() == [garbled(SENTENCES[0])]
