import os
import subprocess
import sys

import pytest

from curation_assets.recipe.sql import checked_sql
from curation_assets.resources.catalog import literal
from curation_assets.resources.errors import RecipeError
from tests.prose import prose


def test_conditions_see_urls_signals_text_and_fields(bench):
    documents = [
        {"text": prose(0), "url": "https://example.com/tag/a"},
        {"text": prose(1), "stars": 1, "meta": {"Licence name": "MIT"}},
        {"text": prose(2), "stars": 7.5, "meta": {"Licence name": "GPL"}},
        {"text": prose(3, 30)},
        {"text": prose(4) + " Subscribe."},
        {"text": prose(5), "source": "forum"},
        {"text": prose(6)},
    ]
    drop_if = {
        "tag_page": "url LIKE '%/tag/%' -- a comment",
        "few_stars": "stars < 2",
        "copyleft": "meta.\"Licence name\" = 'GPL'",
        "long": "words > 200",
        "advert": "text LIKE '%Subscribe%'",
        "forum": "source = 'forum'",
    }
    bench.source(documents, rules=True, drop_if=drop_if).run()
    assert bench.verdicts() == [*(f"rules:{reason}" for reason in drop_if), None]


def test_a_condition_waits_for_the_signals_that_it_names(bench):
    documents = [prose(0), prose(0), prose(0), prose(1)]
    bench.source(documents, dedup=True, drop_if={"copied": "cluster_size > 2"}).run()
    assert bench.verdicts()[0] == "dedup:copied"
    assert bench.corpus() == [prose(1)]


def test_an_unknown_column_is_blamed_on_its_line(bench):
    bench.source([{"text": "a", "stars": 1}], drop_if={"fine": "stars > 1", "typo": "strs > 1"})
    with pytest.raises(RecipeError, match=r"recipe.yaml:\d+: sources.web.drop_if.typo: .*strs.*stars"):
        bench.run()


def test_a_name_that_is_both_a_signal_and_a_field_must_be_qualified(bench):
    documents = [{"text": prose(0), "words": 1}, {"text": prose(1, 30), "words": 5}]
    with pytest.raises(RecipeError, match=r"signals\.words or field_words"):
        bench.source(documents, rules=True, drop_if={"few": "words < 2"}).run()
    bench.source(documents, rules=True, drop_if={"few": "field_words < 2", "many": "signals.words > 200"}).run()
    assert bench.verdicts() == ["rules:few", "rules:many"]


def test_a_condition_reads_no_files(bench):
    secret = bench.write("secret.txt", "x")
    bench.source(["a"], drop_if={"peek": f"(SELECT count(*) FROM read_text({literal(str(secret))})) > 0"})
    with pytest.raises(RecipeError, match="disabled"):
        bench.run()


@pytest.mark.parametrize(
    "sql, named",
    [
        ("row_number() OVER (PARTITION BY url ORDER BY id) > 2", "a window function"),
        ("length(text) > 2 * AVG (length(text))", "the aggregate `avg`"),
        ('"count"(*) > 1', "the aggregate `count"),
        ("unnest([true, false])", "`unnest`"),
        ("id IN (SELECT min(id) FROM part)", "a table"),
    ],
)
def test_a_condition_that_looks_across_rows_is_refused(bench, sql, named):
    with pytest.raises(RecipeError, match=f"cannot use {named}"):
        bench.source(["a"], drop_if={"cap": sql}).run()


def test_a_subquery_over_one_row_keeps_each_verdict_with_its_document(bench):
    documents = [{"text": f"text {n}", "tags": ["a", "b"][: n % 3]} for n in range(300)]
    bench.source(documents, drop_if={"tagged": "EXISTS (SELECT 1 FROM unnest(tags) t(tag) WHERE tag = 'b')"}).run()
    assert bench.verdicts() == [None, None, "rules:tagged"] * 100


def test_domain_is_the_registered_one_unless_a_record_has_its_own(bench):
    urls = ["https://news.bbc.co.uk/a", "https://itv.co.uk", "https://news.bbc.co.uk/b"]
    documents = [{"text": "a", "url": url} for url in urls]
    documents[2]["domain"] = "science"
    bench.source(documents, drop_if={"bbc": "domain = 'bbc.co.uk'"}).run()
    assert bench.verdicts() == ["rules:bbc", None, None]
    for view in ("documents", "signals", "decisions", "corpus"):
        assert bench.sql(f"SELECT domain FROM {view} ORDER BY key")[-2:] == [("itv.co.uk",), ("science",)]


def test_the_machine_s_time_zone_changes_no_verdict():
    code = (
        "import polars as pl; from curation_assets.engine.expressions import evaluate\n"
        "rows = pl.select(key=0, captured=pl.datetime(2023, 12, 31, 23, time_zone='UTC'))\n"
        "print(evaluate(rows, {}, {'old': \"captured < '2024-01-01'\"})['old'].item())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"TZ": "Asia/Tokyo"}) == b"True\n"


@pytest.mark.parametrize("now", ["current_date()", "ago(INTERVAL 1 YEAR)", "current_localtimestamp()", "age(captured)"])
def test_a_condition_reads_no_clock(now):
    with pytest.raises(ValueError, match="another corpus on each run"):
        checked_sql(f"captured < {now}")
    checked_sql("age(captured, DATE '2020-01-01') > INTERVAL 1 YEAR")


def test_a_comment_names_nothing_and_hides_nothing(bench):
    sql = "-- Don't use random() or tokens.\nstars < 2 AND /* it's */ text LIKE '%--a'"
    bench.source([{"text": "--a", "stars": 1}, {"text": "b", "stars": 1}], drop_if={"few": sql}).run()
    assert bench.verdicts() == ["rules:few", None]
