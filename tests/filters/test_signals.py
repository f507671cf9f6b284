import random
from collections import Counter

import numpy as np
import polars as pl
import pytest

from curation_assets.stages.filters.code import code_signals
from curation_assets.stages.filters.fineweb import cleaned_signals
from curation_assets.stages.filters.gopher import rule_signals
from curation_assets.stages.filters.outliers import BUCKETS, excess_divergence
from curation_assets.stages.filters.repetition import repeated_characters
from curation_assets.stages.filters.statistics import text_statistics
from curation_assets.stages.filters.stop_words import count_stop_words
from curation_assets.text.segments import split_segments
from curation_assets.text.words import split_words


def signals(*texts, definitions="datatrove", prose_only=False):
    documents = pl.DataFrame({"text": texts, "file": "a.py", "fields": "{}"})
    gopher = rule_signals(documents, {}, definitions, prose_only)
    others = [
        cleaned_signals(documents.hstack(gopher), definitions, prose_only),
        code_signals(documents),
        text_statistics(documents),
    ]
    return pl.concat([gopher.drop("segment_counts"), *others], how="horizontal")


def plain_repeats(words, n, every_copy):
    ngrams = [tuple(words[at : at + n]) for at in range(len(words) - n + 1)]
    counts = Counter(ngrams)
    if not ngrams:
        return 0
    if n < 5:
        [(top, count)] = counts.most_common(1)
        return len("".join(top)) * count * (count > 1) if every_copy else len(" ".join(top)) * count
    if every_copy:
        covered = {at + step for at, ngram in enumerate(ngrams) if counts[ngram] > 1 for step in range(n)}
        return sum(len(words[at]) for at in covered)
    seen, at, total = set(), 0, 0
    while at < len(ngrams):
        repeat = ngrams[at] in seen
        seen.add(ngrams[at])
        total += len("".join(ngrams[at])) * repeat
        at += n if repeat else 1
    return total


@pytest.mark.parametrize("every_copy", [False, True])
def test_repeated_ngrams_match_their_plain_definition(every_copy):
    generator = random.Random(0)
    vocabulary = ["a", "bb", "ccc", "é", "eeeee"]
    texts = [generator.choices(vocabulary[: generator.randint(1, 5)], k=generator.randrange(70)) for _ in range(300)]
    found = repeated_characters(split_segments(pl.Series([" ".join(words) for words in texts])), every_copy)
    assert found.tolist() == [[plain_repeats(words, n, every_copy) for words in texts] for n in range(2, 11)]


def test_a_worked_example():
    text = "- the cat sat...\n# To be {lorem ipsum}\nGo to bed.\nGo to bed."
    expected = {
        "words": 13,
        "stop_words": 3,
        "mean_word_length": 37 / 13,
        "hash_ratio": 1 / 20,
        "bullet_lines": 1 / 4,
        "ellipsis_lines": 1 / 4,
        "alphabetic_words": 13 / 20,
        "duplicate_lines": 1 / 4,
        "duplicate_line_chars": 10 / 60,
        "sentences": 4,
        "lorem_ipsum": 1,
        "curly_brackets": 1,
        "punctuated_lines": 3 / 4,
        "repeated_line_chars": 10 / 57,
        "newline_ratio": 3 / 20,
        "line_length": 21,
        "line_count": 4,
        "unique_words": 9 / 13,
        "stop_word_share": 5 / 13,
        "uppercase_chars": 3 / 60,
    }
    assert signals(text).select(*expected).row(0, named=True) == pytest.approx(expected)
    assert signals(text, definitions="dclm").select("alphabetic_words", "duplicate_lines").row(0) == pytest.approx(
        (13 / 15, 1 / 2)
    )


@pytest.mark.parametrize("gap", ["\n\n", "\n\n\n\n", "\r\n\r\n", "\n \n\t\n"])
def test_blank_lines_are_not_duplicates(gap):
    found = signals(gap + gap.join(f"Paragraph {number} ends here." for number in range(9)) + gap)
    assert found.select("duplicate_lines", "duplicate_paragraphs", "punctuated_lines").row(0) == (0, 0, 1)


@pytest.mark.parametrize("definitions", ["datatrove", "dclm"])
def test_degenerate_texts_have_finite_signals_and_shares_within_bounds(definitions):
    found = signals("", " \n ", "?!...", "a " * 99, "a\n" * 99, "Ⓐ Ⓑ Ⓒ a", None, definitions=definitions)
    shares = found.select(pl.col(pl.Float32).exclude("^mean_.*|.*_ratio$", "unigram_entropy"))
    assert np.isfinite(found.to_numpy().astype(float)).all()
    assert 0 <= shares.to_numpy().min() <= shares.to_numpy().max() <= 1


def test_code_and_formulas_can_count_towards_the_length_alone():
    text = (
        f"## Loops\n{'A loop runs on. ' * 15}They cost $5 or $6.\n"
        + "```c\nwhile (x) {\n}\n```\n" * 3
        + "So $\\frac{a}{b}$ holds."
    )
    chosen = ["words", "characters", "duplicate_lines", "curly_brackets", "hash_ratio", "removed_words"]
    whole = signals(text).select(chosen).row(0)
    assert min(whole[2:5]) > 0
    assert signals(text, prose_only=True).select(chosen).row(0) == (*whole[:2], 0, 0, 0, 0)


def test_stop_words_are_those_of_the_documents_language(foreign):
    texts = pl.Series(["The theory, and (the) rest", "l’eau de mer", foreign["zh"], foreign["th"], "the and"])
    counts = count_stop_words(texts, split_segments(texts), pl.Series(["en", "fr", "zh", "th", "und"]), {})
    assert counts.to_list() == [2, 2, 9, 5, None]


@pytest.mark.parametrize(
    ("header", "generated"),
    [
        ("// Code generated by protoc-gen-go. DO NOT EDIT.", True),
        ("# This file was automatically generated by SWIG", True),
        ("/* @generated */", True),
        ("/* Generated by Cython 3.0 */", True),
        ('"""Return an automatically generated name for the column."""', False),
        ("# Checks the tokens generated by the lexer.", False),
        ('HEADER = "# This file is generated. Do not edit."', False),
    ],
)
def test_generators_notices(header, generated):
    assert signals(f"{header}\nx = 1\n")["generated_notices"].item() == generated


def test_encoded_data_is_told_from_rules():
    found = signals("data = '" + "QUJD" * 100 + "'", "0x1f, " * 100, "/" * 80 + "\n" + "=" * 80)["encoded_chars"]
    assert (found > 0.9).to_list() == [True, True, False]


def test_divergence_is_near_zero_for_typical_texts_of_any_length():
    generator = np.random.default_rng(0)

    def drawn(length):
        return " ".join(f"w{rank}" for rank in generator.zipf(1.3, length) % 5000)

    buckets = split_words(pl.Series([drawn(300_000)])).hashes % np.uint64(BUCKETS)
    reference = np.bincount(buckets.astype(np.int64), minlength=BUCKETS)
    *typical, odd = excess_divergence(pl.Series([drawn(200), drawn(2000), drawn(20_000), "", "w4000 " * 99]), reference)
    assert typical == pytest.approx([0] * 4, abs=0.3)
    assert odd > 5
