"""The mixture and the shards after an interruption, in a bucket, and when the order is too large for one worker."""

import json

import pytest

from curation_assets.engine import cuts
from curation_assets.stages.mixture import asset
from curation_assets.stages.shards import writing
from curation_assets.stages.shards.manifest import read_manifest

MIXTURE = {"tokens": "40K", "weights": {"web": 0.6, "code": 0.4}}


@pytest.mark.parametrize(
    ("owner", "step"), [(asset, "_draw"), (writing, "_with_tokens"), (writing._ShardWriter, "write")]
)
def test_an_interrupted_step_repeats_no_finished_task(project, make_bench, monkeypatch, owner, step):
    monkeypatch.setattr(cuts, "STRETCH_ROWS", 50)
    real, finished = getattr(owner, step), []

    def counted(*arguments):
        if len(finished) == interrupted_at:
            raise ConnectionError
        finished.append(None)
        return real(*arguments)

    monkeypatch.setattr(owner, step, counted)
    interrupted_at = None
    expected, tasks = read_manifest(project(make_bench(), mixture=MIXTURE).run().shards), len(finished)
    finished.clear()
    bench, interrupted_at = project(mixture=MIXTURE), 2
    with pytest.raises(ConnectionError):
        bench.run()
    interrupted_at = None
    assert read_manifest(bench.run().shards) == expected
    assert len(finished) == tasks > 2


def test_pools_larger_than_a_stretch_keep_their_shares(project, decoded, monkeypatch):
    monkeypatch.setattr(cuts, "STRETCH_ROWS", 100)
    folder = project(mixture=MIXTURE).run().shards
    shards = read_manifest(folder)["shards"]
    assert [shard["pools"] for shard in shards] == [pytest.approx({"code": 3200, "web": 4800}, abs=120)] * 5
    assert len({(row["key"], row["epoch"]) for row in decoded(folder)}) == sum(shard["documents"] for shard in shards)


@pytest.mark.slow
def test_shards_loader_tokenizer_and_experiments_in_a_bucket(project, make_bench, bucket, texts, no_processes):
    keys = {
        "mixture": MIXTURE
        | {"tokens": "12K", "pools": {"web": "snapshot"}, "quality_curve": {"signal": "length(text)"}},
        "tokenizers": {"own": {"vocabulary": 512}},
        "tokenizer": "own",
        "shards": {"tokens": 5000, "packing": "best_fit", "sequence_length": 64},
        "experiments": {"evaluate": {"test": "test.jsonl"}, "seeds": 2},
    }
    local, bench = project(make_bench(), **keys).run().shards, project(store=f"{bucket.url}/store", **keys)
    bench.write("test.jsonl", texts("test", 20, 200))
    remote = bench.run().shards
    assert read_manifest(remote) == read_manifest(local)
    for command in [
        "mix",
        "samples",
        "tokenizer train --beside bytes",
        "ablate --vary mixture.quality_curve.drop=0,0.5",
    ]:
        result = bench.cli(*command.split(), "--json")
        assert result.exit_code == 0 and json.loads(result.stdout), result.stderr
    assert not [name for name in bucket.files() if "/scratch/" in name and "/inputs/" not in name]

    pytest.importorskip("torch")
    from torch.utils.data import DataLoader

    from curation_assets.loader import ShardDataset

    steps = DataLoader(ShardDataset(str(remote), 16), batch_size=None, num_workers=1)
    assert [step["labels"].tolist() for step in steps] == [step["labels"].tolist() for step in ShardDataset(local, 16)]
