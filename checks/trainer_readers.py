"""Read shards back, token for token, with the trainers' own readers. `checks/run` builds the environment for it.

Nothing of curate is imported: it is run as a command, and the expected tokens are worked out here, from the input.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
from contextlib import chdir
from itertools import accumulate, pairwise, product
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from datasets import disable_progress_bars, load_dataset
from datatrove.utils.dataset import DatatroveFileDataset
from olmo_core.data.utils import iter_document_indices
from transformers import AutoTokenizer

BYTES = Path(__file__).parents[1] / "curation_assets/models/bytes.json"
SEQUENCE = 2048  # As in the lines that the manifest gives.
ROW = 1024  # About half of the documents are longer.


def curate(*arguments: str) -> str:
    return subprocess.run([*sys.argv[1:], *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


def write_project(first_id: int) -> list[str]:
    """Texts, and a tokenizer that writes byte `b` as `first_id + b` and ends a text with `first_id + 256`."""
    choose = random.Random(0)
    words = ["token", "shard", "é", "日本語", "<|endoftext|>", "\n", "🎈"]
    texts = [f"{i} " + " ".join(choose.choices(words, k=choose.randint(1, 400))) for i in range(400)]
    Path("texts.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    tokenizer = json.loads(BYTES.read_text())
    vocabulary = {token: first_id + byte for token, byte in tokenizer["model"]["vocab"].items()}
    tokenizer["model"]["vocab"] = {f"unused{i}": i for i in range(first_id)} | vocabulary
    tokenizer["added_tokens"][0]["id"] += first_id
    Path("tokenizer.json").write_text(json.dumps(tokenizer))
    recipe = {"sources": {"texts": {"path": "texts.jsonl", "preset": "none"}}, "tokenizer": "tokenizer.json"}
    Path("recipe.yaml").write_text(json.dumps(recipe | {"shards": {"tokens": 150_000}}))
    return texts


def whole_windows(shards: list[list[list[int]]], length: int) -> list[list[int]]:
    streams = [[token for document in shard for token in document] for shard in shards]
    return [stream[i : i + length] for stream in streams for i in range(0, len(stream) - length + 1, length)]


def check_megatron(dataset, paths, shards, end):
    assert [[document.tolist() for document in shard] for shard in dataset] == shards
    assert all(shard.document_indices.tolist() == list(range(len(shard) + 1)) for shard in dataset)


def check_nanotron(dataset, paths, shards, end):
    assert [dataset[i]["input_ids"].tolist() for i in range(len(dataset))] == whole_windows(shards, SEQUENCE + 1)
    for path in paths:  # The index must give the positions that the end-of-text tokens give.
        options = {"seq_len": SEQUENCE, "token_size": dataset.token_size, "return_positions": True}
        by_index = DatatroveFileDataset(path, **options)
        by_token = DatatroveFileDataset(path, **options, positions_from_eos_token_id=end)
        assert all(by_index[i]["positions"].equal(by_token[i]["positions"]) for i in range(len(by_index)))


def check_olmo(dataset, paths, shards, end):
    assert [dataset[i]["input_ids"].tolist() for i in range(len(dataset))] == whole_windows(shards, SEQUENCE)
    for path, shard in zip(paths, shards, strict=True):
        bounds = list(pairwise(accumulate(map(len, shard), initial=0)))
        assert list(iter_document_indices(path, use_array_if_local=False)) == bounds
        assert list(iter_document_indices(path, eos_token_id=end, dtype=dataset.dtype)) == bounds


def check_llmc(dataset, paths, shards, end):
    for path, tokens, shard in zip(paths, dataset, shards, strict=True):
        magic = [20240520, 1] if end < 2**16 else [20240801, 7]
        assert np.fromfile(path, "<i4", 256).tolist() == [*magic, len(tokens), *[0] * 253]
        assert tokens.tolist() == [token for document in shard for token in [end, *document[:-1]]]


def check_parquet(dataset, paths, shards, end):
    assert list(dataset["input_ids"]) == [document for shard in shards for document in shard]


def check_packed(name, dataset, paths, documents, end):
    """The rows and bounds that the trainer's reader gives must hold each document, cut only at whole rows."""
    if name == "megatron":
        rows = [row.tolist() for shard in dataset for row in shard]
        bounds = [np.fromfile(Path(path).with_suffix(".bounds"), "<i8").reshape(-1, 2).tolist() for path in paths]
        pieces = [
            np.concatenate(list(shard))[a:b].tolist()
            for shard, own in zip(dataset, bounds, strict=True)
            for a, b in own
        ]
    elif name == "parquet":
        rows = list(dataset["input_ids"])
        sizes = zip(rows, dataset["seq_lengths"], strict=True)
        pieces = [row[a:b] for row, own in sizes for a, b in pairwise(accumulate(own, initial=0))]
    elif name == "olmo":
        rows = [dataset[i]["input_ids"].tolist() for i in range(len(dataset))]
        files = [
            (np.fromfile(path, dataset.dtype), iter_document_indices(path, use_array_if_local=False)) for path in paths
        ]
        pieces = [ids[a:b].tolist() for ids, bounds in files for a, b in bounds]
    else:
        rows, pieces = [dataset[i]["input_ids"].tolist() for i in range(len(dataset))], []
        for path in paths:
            shard = DatatroveFileDataset(path, ROW - 1, token_size=dataset.token_size, return_positions=True)
            for row in (shard[i] for i in range(len(shard))):
                ids = row["input_ids"].tolist()
                starts = np.flatnonzero(row["positions"].numpy() == 0).tolist()
                pieces += [ids[a:b] for a, b in pairwise([*starts, ROW])]
    expected = [document[i : i + ROW] for document in documents for i in range(0, len(document), ROW)]

    def with_text(pieces):
        return sorted(piece for piece in pieces if set(piece) != {end})

    assert {len(row) for row in rows} == {ROW}
    assert with_text(pieces) == with_text(expected)
    between_ends = [
        row[a:b] for row in rows for a, b in pairwise([0, *np.flatnonzero(np.array(row[:-1]) == end) + 1, ROW])
    ]
    assert with_text(between_ends) == with_text(expected)


def load():
    """The manifest, the shards' paths, and the dataset that the manifest's own lines load. Call it in the folder."""
    manifest, loaded = json.loads(Path("manifest.json").read_text()), {}
    (stream,) = manifest["streams"]
    exec("\n".join(stream["load"]), loaded)
    return manifest, [os.fspath(Path(shard["path"]).resolve()) for shard in manifest["shards"]], loaded["dataset"]


def main() -> None:
    disable_progress_bars()
    checks = [check_megatron, check_nanotron, check_olmo, check_llmc, check_parquet]
    with tempfile.TemporaryDirectory() as project, chdir(project):
        for first_id, check in product([0, 70_000], checks):
            texts, name, end = write_project(first_id), check.__name__.removeprefix("check_"), first_id + 256
            folder = json.loads(curate("run", "--json", "--set", f"shards.format={name}"))["shards"]
            with chdir(folder):
                manifest, paths, dataset = load()
                keys = [pq.read_table(path)["key"].to_pylist() for path in sorted(Path("positions").iterdir())]
                text_of = dict(zip(sorted(key for shard in keys for key in shard), texts, strict=True))
                shards = [[[*(first_id + b for b in text_of[key].encode()), end] for key in shard] for shard in keys]
                check(dataset, paths, shards, end)
            print(f"ok  {name:9} {manifest['dtype']}  {manifest['tokens']:,} tokens in {len(shards)} shards")
            if name == "llmc":
                continue
            packed = [f"shards.format={name}", "shards.packing=best_fit", f"shards.sequence_length={ROW}"]
            folder = json.loads(curate("run", "--json", *(f"--set={edit}" for edit in packed)))["shards"]
            with chdir(folder):
                manifest, paths, dataset = load()
                check_packed(name, dataset, paths, [document for shard in shards for document in shard], end)
            print(f"ok  {name:9} {manifest['dtype']}  packed, with {manifest['padding']:,} tokens of padding")

        tokenizer = AutoTokenizer.from_pretrained(folder)
        assert (tokenizer.encode("é"), tokenizer.eos_token_id) == ([first_id + b for b in "é".encode()], end)
        print("ok  AutoTokenizer loads the folder of shards")

        curate("run")
        for name in ("parquet", "jsonl"):
            curate("export", name, "--format", name)
            dataset = load_dataset(str(Path(name).resolve()), split="train", cache_dir="cache")
            assert sorted(dataset["text"]) == sorted(texts)
            print(f"ok  export as {name}, {len(dataset)} documents")


if __name__ == "__main__":
    main()
