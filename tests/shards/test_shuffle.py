import json
from collections import Counter

import numpy as np
import pytest

from curation_assets.engine import shuffle
from curation_assets.engine.asset import Node
from curation_assets.resources.errors import RecipeError
from curation_assets.stages.shards import streams, writing
from curation_assets.stages.shards.manifest import read_manifest
from curation_assets.stages.shards.positions import document_at, parse_place, positions_of
from curation_assets.stages.shards.reading import ShardReader

MIXTURE = {"tokens": "40K", "weights": {"web": 0.6, "code": 0.4}}


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def checks(run, asset):
    return run.results[Node(asset)].artifact.manifest.checks


def test_a_source_that_the_weights_forget_is_reported(project):
    def failed(**weights):
        return project(mixture={"weights": weights, "slices": {"liked": "stars > 9"}}).run().failed_checks

    assert "nothing is drawn from code" in str(failed(web=1))
    assert not failed(web=1, code=0) and not failed(web=9, liked=1)


def test_the_shuffle_is_global_and_every_shard_has_the_shares(project, decoded):
    run = project(mixture=MIXTURE).run()
    shards = read_manifest(run.shards)["shards"]
    assert [shard["tokens"] for shard in shards] == pytest.approx([8000] * 5, abs=60)
    assert [shard["pools"]["code"] / shard["tokens"] for shard in shards] == pytest.approx([0.4] * 5, abs=0.01)
    numbers = [int(row["text"].split()[1]) for row in decoded(run.shards) if row["text"].startswith("web-b")]
    assert abs(np.corrcoef(numbers, range(len(numbers)))[0, 1]) < 0.3
    assert all(check.passed for asset in ("mixture", "shards") for check in checks(run, asset).values())


def test_the_bytes_depend_on_neither_workers_nor_rounds(project, make_bench, pool, monkeypatch):
    expected = contents(project(make_bench(), mixture=MIXTURE).run(workers=pool).shards)
    monkeypatch.setattr(shuffle, "MAX_RUNS", 2)
    monkeypatch.setattr(writing, "TASK_BYTES", 3000)
    assert contents(project(mixture=MIXTURE).run().shards) == expected


@pytest.mark.parametrize("name", ["megatron", "llmc", "parquet"])
def test_a_shard_of_many_blocks(project, decoded, monkeypatch, name):
    monkeypatch.setattr(streams, "BLOCK_TOKENS", 3000)
    bench = project(shards={"format": name})
    folder = bench.run().shards
    assert len(read_manifest(folder)["shards"]) == 1
    assert sorted(row["text"] for row in decoded(folder)) == sorted(bench.corpus())


def test_edits_cost_only_what_they_affect(project, make_bench):
    strict, loose = ({"drop_if": {"obscure": f"stars < {stars}"}} for stars in (20, 15))
    project(code=strict, mixture=MIXTURE).run()
    run = project(code=loose, mixture=MIXTURE).run()
    assert run.computed == ["code/filtered", "code/tokens", "mixture", "shards"]
    assert run.processed["code/tokens"] == 5
    assert contents(run.shards) == contents(project(make_bench(), code=loose, mixture=MIXTURE).run().shards)
    assert project(code=loose, mixture=MIXTURE | {"seed": 1}).run().computed == ["mixture", "shards"]
    assert project(code=loose, mixture=MIXTURE | {"max_epochs": 5}).run().computed == ["mixture"]
    assert project(code=loose, mixture=MIXTURE, shards={"format": "olmo"}).run().computed == ["shards"]


def test_a_document_longer_than_a_shard_is_written_once(bench, decoded):
    texts = ["short", "long " * 4000, "brief"]
    folder = bench.source(texts, {"tokenizer": "bytes", "shards": {"tokens": 100}}).run().shards
    assert sorted(row["text"] for row in decoded(folder)) == sorted(bench.corpus())
    shards = read_manifest(folder)["shards"]
    assert [shard["shard"] for shard in shards] == list(range(len(shards)))
    assert all(path.stat().st_size for path in folder.glob("*.bin"))


def test_an_empty_source_is_reported(project):
    bench = project(code={"drop_if": {"all": "true"}})
    assert "no document of code is kept" in checks(bench.run(), "mixture")["has_tokens"].message


def test_shares_that_whole_documents_cannot_meet_fail_the_check(project):
    bench = project(mixture=MIXTURE)
    bench.write("code.jsonl", ["x" * 25_000])
    check = checks(bench.run(), "mixture")["shares"]
    assert not check.passed
    assert "not 40.00%" in check.message


def test_shards_off_stops_before_tokenising(project):
    run = project(shards=False, tokenizer="no/such-file.json").run()
    assert run.shards is None
    assert sorted(run.computed) == ["code/documents", "web/documents"]


def test_per_source_shards_come_with_blend_weights(project, decoded):
    folder = project(mixture=MIXTURE, shards={"layout": "per_source", "tokens": 8000}).run().shards
    manifest = read_manifest(folder)
    weights = {stream["folder"]: stream["weight"] for stream in manifest["streams"]}
    assert weights == pytest.approx({"train/code": 0.4, "train/web": 0.6}, abs=0.001)
    assert all(
        row["text"].startswith(manifest["shards"][row["shard"]]["path"].split("/")[1]) for row in decoded(folder)
    )
    blend = [line.split() for line in (folder / "train.blend").read_text().splitlines()]
    assert sum(float(weight) for weight, prefix in blend if "code" in prefix) == pytest.approx(weights["train/code"])
    assert all((folder / f"{prefix}.idx").exists() for _, prefix in blend)


def test_a_curriculum_over_slices(project, decoded):
    slices = {"starred": "stars >= 50", "late": "source = 'web' AND snapshot = 'b' AND tokens > 100"}
    phases = [
        {"name": "main", "share": 0.9},
        {"name": "anneal", "share": 0.1, "weights": {"starred": 1, "late": 3}},
    ]
    folder = project(mixture=MIXTURE | {"slices": slices, "phases": phases}).run().shards
    assert [stream["folder"] for stream in read_manifest(folder)["streams"]] == ["main", "anneal"]
    rows = decoded(folder)
    assert min(int(row["text"].split()[1]) for row in rows if row["pool"] == "starred") >= 50
    assert {row["text"][:5] for row in rows if row["pool"] == "late"} == {"web-b"}
    assert max(Counter(row["key"] for row in rows).values()) <= 4


def test_a_slice_may_name_a_signal_that_only_one_source_has(project, decoded):
    mixture = {"slices": {"wordy": "words > 20"}, "weights": {"wordy": 1}}
    rows = decoded(project(web={"rules": {"min_words": 2}}, mixture=mixture).run().shards)
    assert {row["text"][:3] for row in rows} == {"web"}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"mixture": MIXTURE | {"tokens": "1M"}}, r"(?s)recipe.yaml:\d+: mixture: .*short.*lower the budget"),
        ({"mixture": {"weights": {"wbe": 1}}}, "mixture.weights.wbe: .*did you mean 'web'"),
        ({"mixture": {"slices": {"odd": "strs > 1"}}}, "mixture.slices.odd: .*strs"),
        ({"mixture": {"upsample": {2: 2}}}, "needs dedup"),
        ({"mixture": {"tokens": "2GB"}}, "mixture.tokens: '2GB' is not a whole amount"),
        ({"shards": {"format": "megatorn"}}, "did you mean 'megatron'"),
        ({"shards": {"sequence_length": 2048}}, "only parquet is packed"),
        ({"tokenizer": "code.jsonl"}, "tokenizer: code.jsonl is not a tokenizer.json"),
        ({"tokenizer": {"name": "bytes", "end_of_text": "</s>"}}, "no token </s>"),
    ],
)
def test_wrong_recipes(project, keys, message):
    with pytest.raises(RecipeError, match=message):
        project(**keys).run()


def test_positions_lead_both_ways(project):
    bench = project(mixture=MIXTURE)
    folder = bench.run().shards
    ((key,),) = bench.sql("SELECT min(key) FROM corpus WHERE source = 'code'")
    places = positions_of(folder, key)
    assert sorted(place["epoch"] for place in places) in ([0, 1], [0, 1, 2])
    for place in places:
        for offset in (place["offset"], place["offset"] + place["tokens"] - 1):
            assert document_at(folder, place["shard"], offset) == place
    assert positions_of(folder, -1) == []
    assert parse_place("3:12") == parse_place("main/shard-00003.bin:12") == (3, 12)
    assert parse_place("https://example.org:80") is None
    for shard, offset in [(0, 10**6), (99, 0)]:
        with pytest.raises(RecipeError, match="there is no"):
            document_at(folder, shard, offset)


def test_samples_are_decoded_from_the_shards(project):
    bench = project(mixture=MIXTURE)
    bench.run()
    samples = json.loads(bench.cli("samples", "--pool", "code", "-n", 3, "--tokens", 1000, "--json").stdout)["samples"]
    assert len(samples) == 3
    for sample in samples:
        assert sample["text"].removesuffix("<|endoftext|>") in bench.corpus()
        assert "\ncode " in bench.cli("samples", "{shard}:{offset}".format(**sample)).stdout
    assert "did you mean 'code'" in bench.cli("samples", "--pool", "cod").stderr
    assert bench.cli("samples", "nonsense").exit_code == 2


def test_the_synthetic_cap_goes_by_the_sources_key(project):
    mixture = MIXTURE | {"max_synthetic": 0.1, "redistribute": True}
    run = project(code={"synthetic": True}, mixture=mixture).run()
    shares = [pool["share"] for pool in run.results[Node("mixture")].artifact.stats["pools"]]
    assert shares == pytest.approx([0.1, 0.9], abs=0.002)


@pytest.mark.slow
def test_real_text_comes_back_through_the_default_tokenizer(bench, shared):
    names = ["multilingual_udhr", "code", "books", "math_stacks_latex", "web_c4"]
    sources = {name: {"path": str(shared / f"text/{name}.jsonl.gz"), "preset": "none"} for name in names}
    reader = ShardReader(bench.recipe(sources=sources, shards=True).run().shards)
    ids = np.fromfile(reader.folder / "shard-00000.bin", "<u2")
    documents = np.split(ids, np.flatnonzero(ids == 50256)[:-1] + 1)
    assert sorted(reader.tokenizer.decode(document[:-1]) for document in documents) == sorted(bench.corpus())
