import json

import pytest

from tests.prose import prose


def test_a_pilot_foretells_the_whole(bench):
    for file in range(40):
        bench.write(f"web/{file}.jsonl", [prose(f"{file} {n}", 9 if n % 4 else 2) for n in range(8)])
    bench.recipe(sources={"web": {"path": "web", "sample": 0.25}}, tokenizer="bytes", shards=True).run()
    (estimate,) = json.loads(bench.cli("plan", "--json").stdout)["estimates"]
    assert "core-hours" in bench.cli("plan").stdout
    whole = bench.run(set=["sources.web.sample=1"]).version
    assert estimate["documents"] == pytest.approx(240, rel=0.05)
    assert estimate["tokens"] == pytest.approx(whole.artifact("shards").stats["tokens"], rel=0.05)
    assert estimate["disk_bytes"] > 2 * estimate["tokens"]
    assert estimate["core_hours"] > 0
