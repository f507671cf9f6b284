import random

import pytest

from curation_assets.stages.shards.positions import shard_positions
from curation_assets.stages.shards.reading import ShardReader


@pytest.fixture
def texts():
    def make(name, count, words=40):
        choose = random.Random(name)
        vocabulary = ["é", "日本語", "<|endoftext|>", *(f"w{i}" for i in range(500))]
        return [f"{name} {i} " + " ".join(choose.choices(vocabulary, k=choose.randint(1, words))) for i in range(count)]

    return make


@pytest.fixture
def project(bench, texts):
    """Writes a recipe over the sources web (two snapshots) and code, with the tokenizer that needs no download."""

    def write(bench=bench, web=None, code=None, **keys):
        bench.write("web/a/x.jsonl", texts("web-a", 120))
        bench.write("web/b/x.jsonl", texts("web-b", 120))
        bench.write("code.jsonl", [{"text": text, "stars": i} for i, text in enumerate(texts("code", 60))])
        sources = {
            "web": {"path": "web/{snapshot}/*.jsonl", "preset": "none"} | (web or {}),
            "code": {"path": "code.jsonl", "preset": "none"} | (code or {}),
        }
        return bench.recipe(**{"sources": sources, "tokenizer": "bytes", "shards": {"tokens": 8000}} | keys)

    return write


@pytest.fixture
def decoded():
    """A folder's positions, in order, with each document's text as the shard file has it."""

    def read(folder):
        reader = ShardReader(folder)
        rows = [
            row for shard in reader.manifest["shards"] for row in shard_positions(folder, shard["shard"]).to_dicts()
        ]
        shards = [reader.ids(shard["shard"], 0, shard["tokens"]) for shard in reader.manifest["shards"]]
        for row in rows:
            ids = shards[row["shard"]][row["offset"] :][: row["tokens"]].tolist()
            assert ids.pop(0 if reader.manifest["format"] == "llmc" else -1) == 256
            row["text"] = bytes(ids).decode()
        return rows

    return read
