"""Begin-of-text, fill-in-the-middle, joined repositories, and a tokenizer that the recipe trains."""

import json
import re
from collections import Counter

import numpy as np
import pytest

from curation_assets.models.tokenizer import BYTES
from curation_assets.resources.errors import RecipeError
from curation_assets.stages.shards import streams
from curation_assets.stages.shards.positions import shard_positions
from curation_assets.stages.shards.reading import ShardReader
from tests.prose import prose

SPECIAL = ["<|endoftext|>", "<s>", "<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>", "<|file_sep|>"]
MARKS = "␃␂℗§µ¶"  # How the tests show those tokens, so that they cannot be mistaken for text.


@pytest.fixture
def sharded(bench):
    """Runs a source with a byte tokenizer that has the SPECIAL tokens, and gives the documents of the shards."""
    definition = json.loads(BYTES.read_text())
    [flags] = definition["added_tokens"]
    definition["added_tokens"] = [flags | {"id": 256 + i, "content": token} for i, token in enumerate(SPECIAL)]
    bench.write("tokenizer.json", json.dumps(definition))

    def run(documents, recipe=None, begin=False, **keys):
        usual = {"tokenizer": {"name": "tokenizer.json", "begin_of_text": begin}, "shards": True}
        reader = run.reader = ShardReader(bench.source(documents, usual | (recipe or {}), **keys).run().shards)
        ids = np.concatenate([reader.ids(shard["shard"], 0, 10**7) for shard in reader.manifest["shards"]])
        text = b"".join(bytes([id]) if id < 256 else MARKS[id - 256].encode() for id in ids.tolist()).decode()
        return [document for document in text.split("␃") if document]

    return run


def test_begin_of_text(sharded):
    assert sorted(sharded(["a <s> b", "c"], begin=True)) == ["␂a <s> b", "␂c"]
    assert (sharded.reader.manifest["tokens"], sharded.reader.manifest["tokenizer"]["begin_of_text_id"]) == (12, 257)


def test_fill_in_the_middle_loses_no_character(sharded):
    texts = [f"{i} é日本語 <|fim_prefix|> " + "abcdefghij" * 9 for i in range(400)]
    kinds, restored = Counter(), []
    for document in sharded(texts, begin=True, fill_in_middle=True):
        moved = re.fullmatch("␂℗(.*)§(.*)µ(.*)", document)
        restored.append(moved[1] + moved[3] + moved[2] if moved else document.removeprefix("␂"))
        kinds["plain" if not moved else "prefix first" if moved[1] else "suffix first"] += 1
    assert sorted(restored) == sorted(texts)
    assert kinds == pytest.approx({"plain": 200, "prefix first": 100, "suffix first": 100}, abs=30)


def files(repositories=12, each=5):
    names = [(f"r{number}", f"src/{file}.py") for file in range(each) for number in range(repositories)]
    return [{"repository": name, "path": path, "text": f"print('{name} {path}')"} for name, path in names]


@pytest.mark.parametrize("begin", [False, True])
def test_a_repository_is_one_document_in_every_epoch_block_and_row(sharded, monkeypatch, begin):
    monkeypatch.setattr(streams, "BLOCK_TOKENS", 700)
    recipe = {"mixture": {"tokens": 5000}, "shards": {"packing": "best_fit", "sequence_length": 400}}
    found = Counter(sharded([*files(), "loose"], recipe, begin, join_repositories=True))
    joined = [
        "␂" * begin + ("¶" + "\n" * begin).join(f"r{r}/src/{n}.py\nprint('r{r} src/{n}.py')" for n in range(5))
        for r in range(12)
    ]
    assert set(found) == {*joined, "␂" * begin + "loose"} and set(found.values()) == {2, 3}
    assert shard_positions(sharded.reader.folder, 0)["key"].n_unique() == 61


def test_a_large_repository_is_joined_in_pieces_that_slices_can_see(sharded):
    mixture = {"slices": {"long": "joined_tokens > 100"}, "weights": {"long": 1, "web": 0}}
    documents = sharded([*files(1, 20), "loose"], {"mixture": mixture}, join_repositories={"max_tokens": 170})
    assert [document.count("¶") + 1 for document in documents] == [5] * 4


@pytest.mark.parametrize(
    ("recipe", "keys", "message"),
    [
        ({"tokenizer": "bytes"}, {"fill_in_middle": True}, "no token for fill-in-the-middle"),
        ({"tokenizer": {"name": "bytes", "begin_of_text": True}}, {}, "known to begin a text"),
        ({"tokenizer": {"name": "bytes", "begin_of_text": "<|endoftext|>"}}, {}, "stands before the next one"),
        ({}, {"join_repositories": {"repository_field": "repo"}}, "repository_field: .*no field 'repo'"),
    ],
)
def test_what_the_tokenizer_or_the_documents_lack_is_named(sharded, recipe, keys, message):
    with pytest.raises(RecipeError, match=message):
        sharded(files(1, 1), recipe, **keys)


def test_a_tokenizer_is_trained_on_the_mixture_and_then_named(bench, no_processes):
    bench.write("web.jsonl", [{"text": prose(n, 4), "language": "en" if n > 1 else "rare"} for n in range(200)])
    bench.write("other.jsonl", [f"{i} " + "zzqqzzqq " * 30 for i in range(50)])
    sources = {name: {"path": f"{name}.jsonl", "preset": "none"} for name in ("web", "other")}
    keys = {"sources": sources, "mixture": {"weights": {"web": 1, "other": 0}}, "shards": True}
    bench.recipe(**keys, tokenizer="bytes")
    arguments = ["tokenizer", "train", "mine", "--vocabulary", "520", "--beside", "bytes", "--json", "--out"]
    found = json.loads(bench.cli(*arguments, bench.path / "mine.json").stdout)
    [whole, web, *languages] = found["bytes_per_token"]
    assert [row["name"] for row in languages] == ["en", "rare"]
    assert (found["vocabulary"], web["name"], web["beside"]) == (520, "web", 1) and whole["trained"] > 2
    assert "zzqq" not in (bench.path / "mine.json").read_text()

    run = bench.recipe(**keys, tokenizers={"mine": {"vocabulary": 520}}, tokenizer="mine").run()
    assert "tokenizers/mine" in run.reused
    assert (run.shards / "tokenizer.json").read_bytes() == (bench.path / "mine.json").read_bytes()
    [sample] = ShardReader(run.shards).samples(1, 1000)
    assert sample["text"].removesuffix("<|endoftext|>") in bench.corpus()


def test_compressibility(bench):
    texts = ["buy now " * 200, prose(1, 20), np.random.default_rng(0).bytes(60).hex(" ")[:20]]
    bench.source(texts, compressibility={"min_ratio": 0.1, "max_ratio": 0.9}).run()
    assert bench.verdicts() == ["rules:too_compressible", None, "rules:incompressible"]
