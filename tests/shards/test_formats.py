import gzip
import hashlib
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from curation_assets.recipe.shards import Shards
from curation_assets.stages.shards import formats
from curation_assets.stages.shards.formats import SHARD_FORMATS, Block, Encoding
from curation_assets.stages.shards.manifest import describe, read_manifest, side_files
from curation_assets.stages.shards.streams import Drawn, Streams

WIDE = Encoding("name", np.dtype("<u4"), end_id=5)


def blocks(*documents):
    offsets = np.cumsum([0, *map(len, documents)])
    return [
        Block(
            pl.DataFrame({"key": [key], "source": "web", "tokens": len(ids), "offset": offsets[key]}),
            np.array(ids, "<u4"),
        )
        for key, ids in enumerate(documents)
    ]


def write(folder, name, documents, encoding=WIDE):
    path = folder / f"x{SHARD_FORMATS[name].suffixes[0]}"
    SHARD_FORMATS[name].write(path, blocks(*documents), encoding)
    assert sorted(file.name for file in folder.iterdir()) == sorted(f"x{end}" for end in SHARD_FORMATS[name].suffixes)
    return path


def test_megatron(tmp_path):
    path = write(tmp_path, "megatron", [[1, 2, 3], [70000, 5]])
    assert np.fromfile(path, "<i4").tolist() == [1, 2, 3, 70000, 5]
    index = path.with_suffix(".idx").read_bytes()
    assert index[:18] == b"MMIDIDX\0\0" + (1).to_bytes(8, "little") + b"\4"
    assert np.frombuffer(index, "<u8", 2, 18).tolist() == [2, 3]
    assert np.frombuffer(index, "<i4", 2, 34).tolist() == [3, 2]
    assert np.frombuffer(index, "<i8", offset=42).tolist() == [0, 12, 0, 1, 2]


def test_offsets_keep_rising_past_32_bits(tmp_path):
    lengths = pl.DataFrame({"tokens": [2**30] * 6, "offset": 0}, {"tokens": pl.UInt32, "offset": pl.Int64})
    formats.write_megatron(tmp_path / "x.bin", [Block(lengths, np.empty(0, "<u4"))], WIDE)
    assert np.fromfile(tmp_path / "x.idx", "<i8", 6, offset=58).tolist() == [i * 2**32 for i in range(6)]


def test_nanotron(tmp_path):
    write(tmp_path, "nanotron", [[1, 2, 5], [70000, 5]])
    assert np.fromfile(tmp_path / "x.ds.index", "<u8").tolist() == [3, 5]
    assert (tmp_path / "x.ds.metadata").read_text() == "name|4\n5\n5"


def test_olmo(tmp_path):
    assert np.fromfile(write(tmp_path, "olmo", [[1, 2, 5], [70000, 5]]), "<u4").tolist() == [1, 2, 5, 70000, 5]
    assert gzip.decompress((tmp_path / "x.csv.gz").read_bytes()) == b"0,3,0,web,1\n3,5,1,web,2\n"


def test_llmc(tmp_path):
    path = write(tmp_path, "llmc", [[1, 2, 5], [70000, 5]])
    assert np.fromfile(path, "<u4").tolist() == [20240801, 7, 5, *[0] * 253, 5, 1, 2, 5, 70000]


def test_packed_parquet_loses_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "_ROW_GROUP", 4)
    packed = Encoding("name", WIDE.dtype, 5, sequence_length=4)
    path = write(tmp_path, "parquet", [[1, 5], [2, 3, 4, 6, 7, 8, 5], [9, 5]], packed)
    assert pl.read_parquet(path)["input_ids"].to_list() == [[1, 5, 2, 3], [4, 6, 7, 8], [5, 9, 5, 5]]
    assert formats.read_parquet(path, WIDE.dtype, 3, 6).tolist() == [3, 4, 6, 7, 8, 5]


@pytest.mark.parametrize("name", ["megatron", "nanotron", "olmo", "llmc", "parquet"])
def test_shards_decode_to_the_corpus(project, decoded, name):
    bench = project(shards={"format": name, "tokens": 8000})
    folder = bench.run().shards
    assert sorted((row["key"], row["text"]) for row in decoded(folder)) == bench.sql(
        "SELECT key, text FROM corpus ORDER BY key"
    )
    sums = [line.split("  ") for line in (folder / "SHA256SUMS").read_text().splitlines()]
    assert len(sums) == len(read_manifest(folder)["shards"]) * len(SHARD_FORMATS[name].suffixes) > 2
    assert all(hashlib.sha256((folder / file).read_bytes()).hexdigest() == digest for digest, file in sums)


def test_nanotron_is_given_no_name_that_the_hub_lacks(project):
    folder = project(shards={"format": "nanotron"}).run().shards
    assert "|" not in (folder / "shard-00000.ds.metadata").read_text()
    assert "`token_size_in_bytes: 2` and `vocab_size: 257`" in (folder / "README.md").read_text()
    assert "PreTrainedTokenizerFast" in (folder / "tokenizer_config.json").read_text()


def test_megatron_s_shards_grow_until_it_can_blend_them():
    def count(format):
        return len(
            Streams.plan([Drawn("train", "web", 15 * 10**12, 1)], Shards(format=format), {"train": None}).shards()
        )

    assert (count("megatron"), count("olmo")) == (32_765, 150_000)


def test_llmc_s_c_loader_is_not_advised_for_wide_tokens():
    tokenizer = {"vocabulary_size": 70_001, "end_of_text": "", "end_of_text_id": 5}
    readme = side_files(describe([], Shards(format="llmc"), {}, WIDE, tokenizer), WIDE)["README.md"]
    assert "C loader cannot read" in readme and "pattern of input files" not in readme


def test_the_manual_s_plug_in_adds_a_format(project, decoded, pool):
    manual = (Path(__file__).parents[2] / "docs/shards.md").read_text()
    bench = project(plugins=["raw.py"], shards={"format": "raw"})
    bench.write("raw.py", re.search(r"```python\n(from curation_assets.plugins.*?)```", manual, re.DOTALL)[1])
    folder = bench.run(workers=pool).shards
    assert sorted(row["text"] for row in decoded(folder)) == sorted(bench.corpus())
    assert len((folder / "shard-00000.keys").read_text().split()) == 300
