import random

import polars as pl
import pytest

from curation_assets import CurateError
from curation_assets.engine import shuffle

PAGES = [{"id": f"00{n}", "url": f"https://www.site{n}.example/a", "text": f"text {n}"} for n in range(3)]


@pytest.mark.parametrize(
    "name, content",
    [
        ("t.csv", "id,score,label\n001,2.5,good\n000,1,\n"),
        ("t.csv", "\ufeffid;score;label\r\n001;2.5;good\r\n000;1;\r\n"),
        ("t.tsv", "id\tscore\tlabel\n001\t2.5\tgood\n000\t1\t\n"),
        ("t.jsonl", [{"id": "000", "score": 1, "list": [1]}, {"id": "001", "score": 2.5, "label": "good"}]),
    ],
)
def test_tables_as_people_save_them(bench, name, content):
    bench.write(name, content)
    run = bench.source(PAGES, join={"mine": {"path": name}}).run()
    rows = bench.sql("SELECT score, label, mine_matched FROM signals ORDER BY key")
    assert rows == [(1, None, True), (2.5, "good", True), (None, None, False)]
    assert run.failed_checks == {}


def test_a_list_of_urls_in_other_spellings(bench):
    bench.write("urls.txt", "http://site1.example/a/\n\nhttps://nowhere.example\n")
    join = {"listed": {"path": "urls.txt", "key": "url", "min_matched": 0.5}}
    run = bench.source(PAGES, join=join, drop_if={"listed": "listed_matched"}).run()
    assert bench.verdicts() == [None, "rules:listed", None]
    assert "1 of 3 documents" in run.failed_checks["web/listed_join: matched"]


def test_a_repeated_key_is_refused_even_if_no_document_has_it(bench):
    bench.write("t/a.jsonl", [{"id": "x", "score": 1}])
    bench.write("t/b.jsonl", [{"id": "x", "score": 2}])
    with pytest.raises(CurateError, match="the id 'x' more than once"):
        bench.source(PAGES, join={"mine": {"path": "t"}}).run()


def test_a_missing_column_is_named(bench):
    bench.write("t.jsonl", [{"doc_id": "x"}])
    with pytest.raises(CurateError, match=r"join.mine: .*no column 'id'.*doc_id"):
        bench.source(PAGES, join={"mine": {"path": "t.jsonl"}}).run()


@pytest.mark.parametrize("seed", range(3))
def test_a_join_and_a_cap_are_exact_over_many_partitions(bench, monkeypatch, seed):
    monkeypatch.setattr(shuffle, "PARTITION_BYTES", 4_000)
    chance = random.Random(seed)
    sites = [None, "rare", *["some"] * 3, *["most"] * 12]
    rows = [{"id": n, "text": "x" * chance.randint(1, 9), "site": chance.choice(sites)} for n in range(400)]
    for number in range(4):
        bench.write(f"web/{number % 2}/{number}.jsonl", rows[number::4])
    scores = pl.DataFrame({"id": range(400), "score": chance.sample(range(400), 400)})
    scores.write_parquet(bench.path / "t.parquet")
    limit = [{"documents": 30}, {"tokens": 150}, {"documents": 200, "best": "lowest"}][seed]
    web = {"path": "web/{snapshot}/*.jsonl", "preset": "none", "join": {"t": {"path": "t.parquet"}}}
    cap = {"by": "site", "signal": "score"} | limit
    bench.recipe(sources={"web": web | {"cap": cap}}, tokenizer="bytes", shards=True).run()

    table = pl.DataFrame(rows).join(scores, "id").sort("score", descending="best" not in limit)
    size = pl.col("text").str.len_bytes() + 1 if "tokens" in limit else pl.col("id") * 0 + 1
    fits = size.cum_sum().over("site") <= limit.get("documents", limit.get("tokens"))
    expected = table.filter(fits | pl.col("site").is_null())["id"].sort()
    assert [id for (id,) in bench.sql("SELECT id::INTEGER FROM corpus ORDER BY 1")] == expected.to_list()


def test_another_cap_sorts_nothing_again_and_a_renamed_file_changes_nothing(bench):
    documents = [{"text": f"text {n}", "url": f"https://a{n}.example.org"} for n in range(20)]
    bench.source(documents, cap={"documents": 5}).run()
    first = set(bench.corpus())
    assert bench.source(documents, cap={"documents": 9}).run().computed == ["web/capped"]
    assert first < set(bench.corpus())
    bench.source(documents[::-1], cap={"documents": 5}).run()
    assert set(bench.corpus()) == first


def test_a_cap_by_an_unknown_column_is_blamed(bench):
    with pytest.raises(CurateError, match=r"cap\.by: .*sight"):
        bench.source(PAGES, cap={"by": "sight", "documents": 1}).run()
