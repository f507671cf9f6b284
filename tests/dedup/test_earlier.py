import json

import pytest

from curation_assets.resources.errors import CurateError, RecipeError


@pytest.mark.parametrize("kind", ["version", "parquet", "jsonl"])
def test_against_an_earlier_corpus(bench, texts, no_processes, kind):
    same, similar, passage, new = (texts.text() for _ in range(4))
    old = [{"text": same}, {"text": similar}, {"text": passage}, {"text": "a", "url": "a.org"}, {"text": "b", "doi": 1}]
    bench.source([*old, "dropped"], drop_if={"short": "text = 'dropped'"}).run()
    assert bench.cli("tag", "v1").exit_code == 0
    if kind != "version":
        assert bench.cli("export", bench.path / "out", "--format", kind).exit_code == 0

    # The file keeps its name, so its documents have the keys of the earlier ones.
    documents = [new, same, similar + " more", f"{passage} {new[::-1]}", "dropped"]
    documents += [{"text": "c", "url": "https://a.org/"}, {"text": "d", "doi": 1}]
    against = {"version": "v1"} if kind == "version" else {"path": "out"}
    dedup = {"against": [against], "url": True, "field": "doi", "passages": True}
    run = bench.source(documents, {"tokenizer": "bytes", "shards": True}, dedup=dedup).run()
    assert bench.corpus() == [new, new[::-1], "dropped"]
    assert run.processed["web/tokens"] == 3
    query = (
        "SELECT reason, duplicate_in, duplicate_of FROM decisions JOIN signals USING (key) WHERE NOT kept ORDER BY key"
    )
    name = "version v1" if kind == "version" else "out"
    assert bench.sql(query) == [(f"{layer}_duplicate", name, None) for layer in ("exact", "near", "url", "field")]
    assert bench.run().computed == []
    assert name in bench.cli("explain", "web.jsonl:2").stdout
    [measured] = json.loads(bench.cli("dedup", "--measure", "--json").stdout)["sources"]["web"]["measured"]
    assert [measured[count] for count in ("duplicates", "found", "dropped", "justified")] == [1, 1, 1, 1]


def test_a_version_is_compared_before_its_masks(bench):
    text = "Write to ada@lovelace.net today."
    bench.source([text], pii=True).run()
    assert bench.corpus() != [text]
    bench.cli("tag", "v1")
    bench.source([text, "new"], pii=True, dedup={"against": [{"version": "v1"}]}).run()
    assert bench.corpus() == ["new"]


def test_a_changed_export_is_read_again(bench):
    bench.source(["a", "b", "c"], dedup={"against": [{"path": "old.jsonl"}]})
    for old, left in (["a"], ["b", "c"]), (["b", "c"], ["a"]), ([], ["a", "b", "c"]):
        bench.write("old.jsonl", old)
        bench.run()
        assert bench.corpus() == left
    bench.write("old.jsonl", [{"content": "a"}])
    with pytest.raises(CurateError, match="no field 'text'"):
        bench.run()


@pytest.mark.parametrize(
    ("against", "message"),
    [
        ("v1", r"\{version: TAG\}"),
        ({"version": "v1"}, "no version is called 'v1'"),
        ({"version": "current"}, "moves with every run"),
        ({"path": "nowhere"}, "nowhere"),
        ({}, "either `version` or `path`"),
    ],
)
def test_an_earlier_corpus_that_is_not_there(bench, against, message):
    with pytest.raises(RecipeError, match=message):
        bench.source(["a"], dedup={"against": [against]}).run()
