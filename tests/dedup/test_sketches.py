import polars as pl

from curation_assets.takedowns.sketches import MIN_SIMILARITY, SketchIndex, sketch


def index_of(texts, **options):
    return SketchIndex(sketch(pl.Series([str(n) for n in range(len(texts))]), pl.Series(texts, dtype=str), **options))


def test_matches_equal_brute_force(texts):
    footer = texts.text(20)
    named = [f"{texts.text(texts.randrange(1, 150))} {footer}" for _ in range(40)]
    others = [texts.varied(texts.choice(named), texts.randrange(9)) for _ in range(300)]
    index = index_of(named)
    expected = {row for row, text in enumerate(others) if any(texts.jaccard(text, n) >= MIN_SIMILARITY for n in named)}
    for _ in range(2):
        found = dict(index.resembling(pl.Series(others)).rows())
        assert found.keys() == expected
        assert all(texts.jaccard(others[row], named[int(name)]) >= MIN_SIMILARITY for row, name in found.items())
    assert 50 < len(expected) < 250


def test_every_copy_is_found_among_more_pages_of_one_template_than_a_bucket_holds(texts):
    footer = texts.text(400)
    named = [f"{texts.text(250)} {footer}" for _ in range(300)]
    pages = [*(texts.varied(text, 5) for text in named), *(f"{texts.text(400)} {footer}" for _ in range(50))]
    assert index_of(named).resembling(pl.Series(pages)).rows() == [(n, str(n)) for n in range(300)]


def test_a_passage_is_found_in_a_longer_text(texts):
    passages = [texts.text(5), texts.text(900)]
    pages = pl.Series([None, "", *(f"{texts.text(3000)} {passage} end" for passage in passages)])
    assert index_of(passages, passage=True).resembling(pages).rows() == [(2, "0"), (3, "1")]
    assert index_of(passages).resembling(pages).is_empty()
    assert index_of([]).resembling(pages).is_empty()
