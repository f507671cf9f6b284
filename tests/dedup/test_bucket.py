import json

import pytest

from curation_assets.resources.workers import Workers

EVERY_LAYER = {"url": True, "repositories": True, "lines": {"max_count": 1}, "passages": True, "scope": "source"}


@pytest.mark.slow
def test_a_store_in_a_bucket_gives_the_same_verdicts(make_bench, bucket, texts, no_processes):
    bases = [texts.text(70) for _ in range(8)]
    files = [
        [
            {"text": f"{texts.text(texts.randrange(20))}\n{base}", "url": f"a.org/{texts.randrange(60)}", "repo": "a"}
            for base in bases
        ]
        for _ in range(3)
    ]
    results = []
    for store in ("data", bucket.url):
        bench = make_bench()
        for number, documents in enumerate(files):
            bench.write(f"web/s{number}/a.jsonl", documents)
        bench.write("old.jsonl", bases[:2])
        dedup = EVERY_LAYER | {"against": [{"path": "old.jsonl"}]}
        web = {"path": "web/{snapshot}/*.jsonl", "preset": "none", "dedup": dedup}
        bench.recipe(store=store, sources={"web": web}, tokenizer="bytes", shards=True, mixture={"validation": 0.3})
        with Workers(0 if store == "data" else 1) as workers:
            built = bench.run("validation", workers=workers).results
        audit = json.loads(bench.cli("dedup", "--measure", "--json").stdout)["sources"]["web"]["measured"]
        results.append(({node: each.artifact.digest for node, each in built.items()}, audit))
    assert results[0] == results[1]
    assert results[0][1][0]["dropped"] > 0
    assert not [name for name in bucket.files() if "/scratch/" in name]
