import gzip
import json

import numpy as np
import polars as pl
import pytest

from curation_assets.engine.sampling import draws
from curation_assets.resources.errors import RecipeError
from curation_assets.stages.shards import streams
from curation_assets.stages.shards.manifest import read_manifest
from curation_assets.stages.shards.packing import Packing
from curation_assets.stages.shards.positions import document_at, shard_positions
from curation_assets.stages.shards.reading import ShardReader

PACKED = {"packing": "best_fit", "sequence_length": 128, "tokens": 12_000}
END = 256


def naive_best_fit(sizes, length):
    rooms = []
    for size in sorted(sizes, reverse=True):
        room = min((room for room in rooms if room >= size), default=length)
        if room < length:
            rooms.remove(room)
        rooms.append(room - size)
    return sorted(rooms)


@pytest.mark.parametrize("seed", range(5))
def test_each_piece_goes_to_the_tightest_row(seed):
    sizes = np.random.default_rng(seed).integers(1, 250, 200)
    packing = Packing.best_fit(sizes, draws(np.arange(200)), 100)
    rooms = 100 - np.bincount(packing.destinations // 100, packing.sizes)
    assert sorted(rooms) == naive_best_fit(packing.sizes, 100)
    assert sorted(packing.fill(np.arange(1, sizes.sum() + 1, dtype="u2"), 0))[-sizes.sum()] == 1


@pytest.mark.parametrize("length", [2048, 8192])
def test_a_block_of_web_text_is_padded_by_under_half_a_percent(length):
    sizes = np.random.default_rng(0).lognormal(6.3, 1.2, 15_000).astype(np.int64) + 2
    packing = Packing.best_fit(sizes, draws(np.arange(len(sizes))), length)
    assert 1 - sizes.sum() / (packing.rows * length) < 0.005
    assert abs(np.corrcoef(packing.sizes, packing.destinations)[0, 1]) < 0.1


def stored_bounds(folder, shard, name):
    """The start and end of each document in a shard, as the format itself tells them."""
    path = folder / shard["path"]
    if name == "megatron":
        assert np.fromfile(path.with_suffix(".idx"), "<i4", shard["rows"], offset=34).tolist() == [128] * shard["rows"]
        return np.fromfile(path.with_suffix(".bounds"), "<i8").reshape(-1, 2).tolist()
    if name == "olmo":
        lines = gzip.decompress(path.with_suffix(".csv.gz").read_bytes()).splitlines()
        return [[*map(int, line.split(b",")[:2])] for line in lines]
    if name == "nanotron":
        ends, ids = np.fromfile(path.with_suffix(".ds.index"), "<u8").tolist(), np.fromfile(path, "<u2")
        assert ends[-1] == len(ids)
        padding = set(ends) - set(
            shard_positions(folder, shard["shard"]).select(pl.col("offset") + pl.col("tokens"))["offset"]
        )
        assert all(end % 128 == 0 and ids[end - 1] == END for end in padding)
        return [[start, end] for start, end in zip([0, *ends], ends, strict=False) if end not in padding]
    rows = enumerate(pl.read_parquet(path.read_bytes())["seq_lengths"].to_list())
    return [
        [row * 128 + sum(sizes[:i]), row * 128 + sum(sizes[: i + 1])] for row, sizes in rows for i in range(len(sizes))
    ]


@pytest.mark.parametrize("name", ["megatron", "nanotron", "olmo", "parquet"])
def test_packed_shards_hold_every_token_and_cut_only_long_documents(project, monkeypatch, name):
    monkeypatch.setattr(streams, "BLOCK_TOKENS", 7000)
    bench = project(shards=PACKED | {"format": name})
    reader, pieces = ShardReader(bench.run().shards), {}
    for shard in reader.manifest["shards"]:
        ids, positions = reader.ids(shard["shard"], 0, 10**6).copy(), shard_positions(reader.folder, shard["shard"])
        assert len(ids) == shard["rows"] * 128 == shard["tokens"] + shard["padding"]
        bounds = [[offset, offset + size] for offset, size in positions["offset", "tokens"].rows()]
        assert stored_bounds(reader.folder, shard, name) == bounds
        for (key, start), (first, last) in zip(positions["key", "start"].rows(), bounds, strict=True):
            assert first // 128 == (last - 1) // 128 and start % 128 == 0
            pieces[key, start], ids[first:last] = ids[first:last].tolist(), END
        assert (ids == END).all()
    corpus = bench.sql("SELECT key, text FROM corpus")
    whole = {key: [*text.encode(), END] for key, text in corpus}
    assert pieces == {(key, at): ids[at : at + 128] for key, ids in whole.items() for at in range(0, len(ids), 128)}
    assert reader.manifest["documents"] == len(corpus)


def test_each_phase_has_its_own_length_and_workers_change_no_byte(project, make_bench, pool):
    phases = [{"name": "main", "tokens": 15_000}, {"name": "long", "tokens": 9000, "sequence_length": 512}]
    keys = {"shards": PACKED, "mixture": {"phases": phases}}
    bench = project(**keys)
    manifest = read_manifest(bench.run().shards)
    assert [stream["sequence_length"] for stream in manifest["streams"]] == [128, 512]
    assert [(shard["tokens"] + shard["padding"]) / shard["rows"] for shard in manifest["shards"]] == [128, 128, 512]
    assert read_manifest(project(make_bench(), **keys).run(workers=pool).shards) == manifest
    phases[1]["sequence_length"] = 1024
    assert project(**keys).run().computed == ["shards"]


def test_a_token_of_a_packed_row_leads_to_its_document(bench):
    folder = bench.source([{"id": "long", "text": "x" * 140}], {"tokenizer": "bytes", "shards": PACKED}).run().shards
    tail = shard_positions(folder, 0).row(by_predicate=pl.col("start") == 128, named=True)
    [story] = json.loads(bench.cli("explain", "--token", f"0:{tail['offset'] + 5}", "--json").stdout)["documents"]
    assert (story["id"], story["token_in_document"]) == ("long", 133)
    with pytest.raises(RecipeError, match="padding"):
        document_at(folder, 0, tail["offset"] + 13)


@pytest.mark.parametrize(
    ("shards", "message"),
    [({"packing": "best_fit"}, "needs a sequence_length"), (PACKED | {"format": "llmc"}, "without rows")],
)
def test_wrong_packing(project, shards, message):
    with pytest.raises(RecipeError, match=message):
        project(shards=shards).run()
