"""Ranks by signals and fields, which need no model."""

import math

import numpy as np
import polars as pl
import pytest

from curation_assets.engine import shuffle
from curation_assets.resources.errors import RecipeError
from curation_assets.stages.read import tasks


def kept(bench):
    return [int(id) for (id,) in bench.sql("SELECT id FROM corpus ORDER BY id::INT")]


def documents(**fields):
    rows = pl.DataFrame(fields, strict=False).with_row_index("id")
    return rows.with_columns(text=pl.format("text {}", "id")).to_dicts() if "text" not in fields else rows.to_dicts()


@pytest.mark.parametrize(
    "quality",
    [
        {"signal": "a", "per": "kind", "rank_by": "bytes"},
        {"signal": ["a", "b"], "best": "lowest", "combine": "mean", "per": ["kind", "domain"]},
    ],
)
def test_ranks_over_many_parts_and_ranges_are_those_of_sql(bench, monkeypatch, quality):
    monkeypatch.setattr(tasks, "SMALL_FILE_BYTES", 0)
    monkeypatch.setattr(shuffle, "PARTITION_BYTES", 3_000)
    random = np.random.default_rng(0)
    rows = documents(
        a=random.choice([None, -1.0, -0.0, 0.0, 0.5, 2.0], 400).tolist(),
        b=random.integers(50, size=400),
        kind=random.choice([None, "", "rare", *["common"] * 7], 400).tolist(),
        url=[f"http://www.site{site}.com/" for site in random.integers(3, size=400)],
        text=["word " * length for length in random.integers(1, 30, 400)],
    )
    for number in range(3):
        bench.write(f"crawl/{number}.jsonl", rows[number::3])
    bench.recipe(sources={"web": {"path": "crawl", "preset": "none", "quality": quality}}).run()

    def rank(order, weight, per):
        above = f"sum({weight}) OVER (PARTITION BY {per} ORDER BY {order}, key ROWS UNBOUNDED PRECEDING) - {weight}"
        return f"({above}) / sum({weight}) OVER (PARTITION BY {per})"

    rows = "(SELECT *, strlen(text) AS size FROM documents)"
    expected = f"SELECT {rank('a DESC NULLS LAST', 'size', 'kind')} FROM {rows} ORDER BY key"
    if quality["signal"] != "a":
        a, b = (rank(f"{name} NULLS LAST", 1, "kind, domain") for name in "ab")
        expected = (
            f"SELECT {rank('total', 1, 'kind, domain')} FROM (SELECT *, {a} + {b} AS total FROM {rows}) ORDER BY key"
        )
    assert bench.sql("SELECT quality_rank FROM signals ORDER BY key") == bench.sql(expected)


def test_a_field_is_cut_and_bucketed_like_a_score(bench):
    bench.source(documents(grade=range(10)), quality={"signal": "grade", "min_score": 6.5, "buckets": "ccnet"}).run()
    assert kept(bench) == [7, 8, 9]
    assert bench.sql("SELECT quality_bucket FROM signals ORDER BY key")[3:5] == [("tail",), ("middle",)]


def test_documents_without_a_value_rank_last_and_are_reported(bench):
    bench.write("web.csv", "id,text,grade\n0,a,\n1,b,9\n2,c,10\n3,d,nan\n")
    web = {"path": "web.csv", "preset": "none", "quality": {"signal": "grade", "keep_top": 0.25}}
    run = bench.recipe(sources={"web": web}).run()
    assert kept(bench) == [2]
    check = run.results["web/quality_ranks", "all"].artifact.manifest.checks["scored"]
    assert not check.passed and "2 of 4 documents have no `grade`" in check.message


@pytest.mark.parametrize(("per", "german"), [({}, math.ceil(0.5 * 4)), ({"per": []}, 0)])
def test_languages_are_ranked_apart_by_default(bench, per, german):
    english = "The weather in the valley has been very dry this year, and the farmers are worried about it. "
    foreign = "Das Wetter im Tal war in diesem Jahr sehr trocken, und die Bauern machen sich deshalb große Sorgen. "
    rows = documents(text=[foreign * 2] * 4 + [english * 2] * 4, grade=range(8))
    bench.source(rows, language={"keep": ["en", "de"]}, quality={"signal": "grade", "keep_top": 0.5} | per).run()
    assert (sum(id < 4 for id in kept(bench)), len(kept(bench))) == (german, 4)


def test_a_signal_replaces_a_preset_s_classifier(bench):
    off = {"preset": "dclm", "language": False, "rules": False, "dedup": False}
    bench.source(
        documents(text=["a", "bbb", "cc"]), quality={"signal": "extracted_bytes", "keep_top": 0.3}, **off
    ).run()
    assert kept(bench) == [1]


@pytest.mark.parametrize(
    ("quality", "message"),
    [
        ({"signal": "grde"}, "quality.signal: no signal is called 'grde'.*did you mean 'grade'"),
        ({"signal": "kind"}, "'kind' must be a number to be ranked, and is 'news'"),
        ({"signal": "grade", "per": "tags"}, "quality.per: 'tags' holds lists"),
    ],
)
def test_what_cannot_be_ranked_is_named(bench, quality, message):
    with pytest.raises(RecipeError, match=message):
        bench.source([{"text": "text", "grade": 1, "kind": "news", "tags": ["a"]}], quality=quality).run()
