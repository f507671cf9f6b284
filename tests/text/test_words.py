import random

import numpy as np
import polars as pl
import pytest

from curation_assets.text.hashes import ngram_hashes, run_hashes
from curation_assets.text.unicode import count_characters, may_have_other_digits, members
from curation_assets.text.words import Folding, count_words, split_words


def words_of(text):
    words = split_words(pl.Series([text]), spans=True)
    return [text.encode()[start:end].decode() for start, end in zip(words.starts, words.ends, strict=True)]


def hashes_of(text, **folding):
    return split_words(pl.Series([text]), Folding(**folding)).hashes.tolist()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Don't  stop—at 3.5!", "Don t stop at 3 5"),
        ("cafe\u0301 हिन्दी में", "cafe\u0301 हिन्दी में"),
        ("你好，世界abc", "你 好 世 界 abc"),
        ("コーヒーを飲みます。", "コーヒー を 飲 みます"),
        ("ประเทศไทย", "ประ เทศ ไทย"),
        ("❤️ ... \u0301", ""),
    ],
)
def test_words_in_each_script(text, words):
    assert words_of(text) == words.split()


@pytest.mark.parametrize(
    ("one", "other", "folding"),
    [
        ("Straße ΟΔΟΣ", "STRASSE οδος", "case"),
        ("ﬁne Ａ１", "fine A1", "compatibility"),
        ("élève كَتَبَ", "eleve كتب", "accents"),
        ("a1 ٣", "a7 9", "digits"),
    ],
)
def test_each_folding_is_the_callers_choice(one, other, folding):
    assert hashes_of(one, **{folding: True}) == hashes_of(other, **{folding: True})
    assert hashes_of(one, **{folding: False}) != hashes_of(other, **{folding: False})


def test_what_readers_cannot_see_never_counts():
    assert hashes_of("cafe\u0301 hy\u00adphen it’s") == hashes_of("café hyphen it's")


def test_vowel_signs_are_not_accents():
    assert hashes_of("की", accents=True) != hashes_of("का", accents=True)


def test_a_column_splits_as_its_texts_do_alone():
    generator = random.Random(0)
    texts = ["".join(generator.choices("ab1 .'é\u0301世のกั𝐀😀\n", k=generator.randrange(12))) for _ in range(300)]
    column = pl.Series(["skipped", *texts, None])[1:]
    words = split_words(column)
    assert [part.tolist() for part in np.split(words.hashes, words.offsets[1:-1])] == [*map(hashes_of, texts), []]
    assert count_words(column).tolist() == [*(count_words(pl.Series([text]))[0] for text in texts), 0]
    assert count_characters(column, r"\p{L}").tolist() == [*(sum(map(str.isalpha, text)) for text in texts), 0]


def test_ngrams_stay_within_documents_and_equal_runs_hash_alike():
    words = split_words(pl.Series(["a b c a b c", "", "a b", "a b c"]))
    ngrams, offsets = ngram_hashes(words.hashes, words.offsets, 3)
    assert offsets.tolist() == [0, 4, 4, 4, 5]
    assert ngrams[0] == ngrams[3] == ngrams[4] == run_hashes(words.hashes, words.offsets)[3]
    assert len(set(ngrams)) == 3
    assert ngram_hashes(words.hashes, words.offsets, 3, keep_short=True)[1].tolist() == [0, 4, 4, 5, 6]


def test_every_other_digit_is_suspected():
    digits = [chr(point) for point in members(r"\d--0-9")]
    rows = may_have_other_digits(pl.Series([*digits, "12 – “é”", None]))
    assert rows.tolist() == list(range(len(digits)))
