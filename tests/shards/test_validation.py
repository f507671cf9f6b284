from collections import Counter

import polars as pl
import pytest

from curation_assets.engine.asset import Node
from curation_assets.stages.shards.manifest import read_manifest
from tests.quality.conftest import chat  # noqa: F401


def phases(rows):
    return ({row["text"] for row in rows if row["phase"] == phase} for phase in ("train", "validation"))


def held_out(bench, decoded, share):
    bench.recipe(
        sources={"web": {"path": "in", "preset": "none"}}, tokenizer="bytes", shards=True, mixture={"validation": share}
    )
    return list(phases(decoded(bench.run().shards)))[1]


def test_the_split_follows_the_text_and_grows_without_losing_documents(bench, decoded):
    documents = [{"text": f"text {number}", "url": "https://example.org/the-data-set"} for number in range(2000)]
    path = bench.write("in/a.jsonl", documents)
    small, large = held_out(bench, decoded, 0.05), held_out(bench, decoded, 0.2)
    assert (len(small), len(large)) == pytest.approx((100, 400), rel=0.25)
    assert small < large

    path.unlink()
    bench.write("in/b.jsonl", documents[:900:-1])
    bench.write("in/c.jsonl", documents[1:901])
    assert held_out(bench, decoded, 0.2) == large - {"text 0"}


def test_a_crawled_page_stays_in_its_split_when_its_text_changes(bench, decoded):
    def pages(year):
        for number in range(60):
            text, url = f"{number} in {year}", f"http://example.org/{number}?utm_source={year}"
            head = f"WARC-Type: conversion\r\nWARC-Target-URI: {url}\r\nWARC-Date: {year}-01-01T00:00:00Z"
            yield f"WARC/1.0\r\n{head}\r\nContent-Type: text/plain\r\nContent-Length: {len(text)}\r\n\r\n{text}\r\n\r\n"

    for year in (2020, 2021):
        bench.write(f"in/{year}.warc.wet", "".join(pages(year)))
    counts = Counter(text.split()[0] for text in held_out(bench, decoded, 0.3))
    assert set(counts.values()) == {2}


def test_the_split_is_apart_from_training_and_stable(project, decoded):
    bench = project(mixture={"validation": 0.1})
    folder = bench.run().shards
    streams = [stream["folder"] for stream in read_manifest(folder)["streams"]]
    assert streams == ["train", "validation/code", "validation/web"]
    train, held = phases(decoded(folder))
    assert sorted([*train, *held]) == sorted(bench.corpus())

    mixture = {"validation": 0.1, "seed": 7, "tokens": "50K", "weights": "uniform"}
    run = project(mixture=mixture).run()
    assert run.computed == ["mixture", "shards"]
    files = [(path / "validation/web").glob("*.bin") for path in (folder, run.shards)]
    assert [path.read_bytes() for path in files[0]] == [path.read_bytes() for path in files[1]]

    bench = project(code={"drop_if": {"obscure": "stars < 30"}}, mixture=mixture | {"tokens": "20K"})
    assert list(phases(decoded(bench.run().shards)))[1] == held & set(bench.corpus())


def test_near_duplicates_in_any_source_are_kept_out_of_training(bench, decoded):
    def text(i, changed):
        return " ".join(f"{'x' if word < changed else 'w'}{i}n{word}" for word in range(100))

    bench.write("held.jsonl", [*(text(i, 0) for i in range(30)), "two words"])
    near, far = [text(i, 10) for i in range(30)], [text(i, 12) for i in range(30)]  # Jaccard 0.811 and 0.778
    bench.write("other.jsonl", [*near, *far, "two words", "other words"])
    sources = {name: {"path": f"{name}.jsonl", "preset": "none"} for name in ("held", "other")}
    bench.recipe(sources=sources, tokenizer="bytes", shards=True, mixture={"validation": {"share": {"held": 1}}})
    run = bench.run()
    train, held = phases(decoded(run.shards))
    assert (train, len(held)) == ({*far, "other words"}, 31)
    assert run.results[Node("validation")].artifact.stats["sources"]["other"]["near_duplicates"] == 31


@pytest.mark.parametrize("split", ["web", "anew", "again"])
def test_no_other_form_of_a_held_out_document_is_trained_on(bench, decoded, chat, split):  # noqa: F811
    chat.script = lambda text: f"{text.split()[0]} in other words, {len(chat.prompts)}"
    texts = [f"{number} is a number" for number in range(40)]
    bench.write("web/a.jsonl", texts + texts[:20])
    bench.write("apart/a.jsonl", [f"{number} is unrelated" for number in range(100, 160)])  # The same file name.
    asking = {"source": "again", "model": "writer", "endpoint": {"url": chat.url}, "prompt": "{text}"}
    sources = {"web": {"path": "web"}, "apart": {"path": "apart"}, "again": {"from": "web"}}
    sources = {name: own | {"preset": "none"} for name, own in (sources | {"anew": {"rephrase": asking}}).items()}
    bench.recipe(sources=sources, tokenizer="bytes", shards=True, mixture={"validation": {"share": {split: 0.3}}})
    train, held = ({int(text.split()[0]) for text in own} for own in phases(decoded(bench.run().shards)))
    assert held and train == {*range(40), *range(100, 160)} - held


def test_an_empty_split_is_reported(project):
    run = project(mixture={"validation": 1e-9}).run()
    assert not run.results[Node("validation")].artifact.manifest.checks["has_splits"].passed


def test_upsampling_follows_dedup_and_spares_the_split(bench, decoded, texts):
    common, rare = texts("common", 30), texts("rare", 30)
    recipe = {"tokenizer": "bytes", "shards": True, "mixture": {"upsample": {"3": 2}, "validation": 0.3}}
    rows = decoded(bench.source(common * 3 + rare, recipe, dedup={"near": False}).run().shards)
    counts = pl.DataFrame(rows).group_by("text", "phase").len()
    assert {(text in common, phase, seen) for text, phase, seen in counts.rows()} == {
        (True, "train", 2),
        (False, "train", 1),
        (True, "validation", 1),
        (False, "validation", 1),
    }
