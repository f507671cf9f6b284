import random
import re

import polars as pl
import pytest

from curation_assets.recipe.loading import preset
from curation_assets.stages.filters.cleaning import Clean, cleaned_lines
from curation_assets.stages.filters.fineweb import cleaned_signals
from curation_assets.stages.filters.gopher import rule_signals
from curation_assets.text.edits import apply_edits
from curation_assets.text.words import count_words


def clean(*texts, **settings):
    documents = pl.DataFrame({"text": texts})
    return apply_edits(documents["text"], cleaned_lines(documents, Clean(**settings))["edits"]).to_list()


@pytest.mark.parametrize("prose_only", [False, True])
@pytest.mark.parametrize("name", ["fineweb", "refinedweb", "web"])
def test_counts_carried_over_edits_equal_those_of_the_cleaned_text(name, prose_only):
    generator = random.Random(0)
    pieces = [
        "Mr. ",
        "a word. ",
        "中文。",
        "ไทย ",
        " ",
        "\n",
        "\r\n",
        "[1]",
        "x",
        "\n```\n",
        "sign in",
        "We use cookies ",
    ]
    texts = pl.Series("text", ["".join(generator.choices(pieces, k=generator.randrange(150))) for _ in range(500)])
    edits = cleaned_lines(texts.to_frame(), Clean(**preset(name)["rules"]["clean"]))
    after, is_edited = apply_edits(texts, edits["edits"]), edits["edits"].list.len() > 0

    def measured(before, *columns):
        documents = rule_signals(before.to_frame(), {}, "datatrove", prose_only).with_columns(after, *columns)
        return cleaned_signals(documents, "datatrove", prose_only)

    carried = measured(texts, edits["removed_counts"], pl.when(is_edited).then(1).alias("cleaned_bytes"))
    assert is_edited.sum() > 100
    assert carried.drop("removed_words", "cleaned_words").equals(measured(after).drop("removed_words"))
    assert carried["cleaned_words"].filter(is_edited).to_list() == count_words(after.filter(is_edited)).tolist()


def test_edits_match_their_plain_definition():
    def plain(text):
        lines = [re.sub(r"\[\d*\]", "", line.strip()) for line in text.split("\n") if len(line.split()) >= 3]
        return "\n".join(line for line in lines if line.strip() and "javascript" not in line.lower())

    generator = random.Random(0)
    pieces = ["é ", "word ", "  ", "\n", "\r\n", "[1]", "[", "JavaScript ", "x.\t"]
    texts = ["".join(generator.choices(pieces, k=generator.randrange(30))) for _ in range(2000)]
    assert clean(*texts, **preset("fineweb")["rules"]["clean"]) == [plain(text) for text in texts]


@pytest.mark.parametrize(
    ("settings", "text", "cleaned"),
    [
        ({}, "  a\n\n\nWe use cookies.\nb \n", "  a\n\n\nb \n"),
        ({"min_words": 3}, "首页\n我们今天去公园\n\n  one two three", "我们今天去公园\n\n  one two three"),
        ({"max_word_length": 5}, "abcdef\nabcde\n" + "长" * 9, "abcde\n" + "长" * 9),
        ({"end_punctuation": True}, "Yes.\nMenu\nMore...\n“No”\n好。", "Yes.\n“No”\n好。"),
        ({"max_uppercase": 0.5}, "BUY NOW\nBuy now", "Buy now"),
        ({"max_repetition": 0.8}, "error: no such file " * 9 + "\nIt failed.", "It failed."),
        ({"phrases": "ÜBER (uns)"}, "über (UNS)\nüber uns", "über uns"),
        ({"max_blank_lines": 1, "patterns": "^x$"}, "a\n\nx\n\n\nb\n\nc", "a\n\nb\n\nc"),
        ({"cut": "x*"}, "axxéx", "aé"),
        ({"start_after": "^go", "stop_at": "^end"}, "head\ngo\nbody\nend\nfoot", "body"),
        ({"start_after": "^go", "stop_at": "^end"}, "only\nbody", "only\nbody"),
    ],
)
def test_each_edit(settings, text, cleaned):
    assert clean(text, text, **settings) == [cleaned, cleaned]


def test_refinedwebs_edits():
    long = "In this long line of more than ten words we read more..."
    text = (
        f"SHARE THIS\n12 345\n1.2K likes\nHome\nA short teaser Read more...\n{long}\nSee https://example.com/a_b?c=1."
    )
    assert clean(text, **preset("refinedweb")["rules"]["clean"]) == [f"A short teaser \n{long}\nSee."]


def test_the_web_preset_removes_notices_and_leaves_the_rest():
    kept = (
        "JavaScript uses closures[1].\n\n```\nif (x[0]) {\n    y();\n}\n```\n$\\frac{a}{b}$\nRead the privacy policy."
    )
    notices = (
        "We use cookies to improve this site.\nPlease enable JavaScript to see comments.\nAbout | Privacy Policy\n"
    )
    assert clean(notices + kept, **preset("web")["rules"]["clean"]) == [kept]
