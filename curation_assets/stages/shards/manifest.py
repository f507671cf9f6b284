"""What a folder of shards says of itself: counts, checksums, blend weights, and the lines that load it."""

import json
from collections import Counter
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

from curation_assets.recipe.mixture import VALIDATION
from curation_assets.recipe.shards import Shards
from curation_assets.resources.locations import Location
from curation_assets.stages.shards.formats import SHARD_FORMATS, Encoding

MANIFEST = "manifest.json"
_EXAMPLE_LENGTH = 2048  # Where shards have no rows, the lines that load them cut sequences of this length.


def read_manifest(folder: Location) -> dict[str, Any]:
    return dict(json.loads((folder / MANIFEST).read_bytes()))


def describe(
    shards: list[dict[str, Any]],
    settings: Shards,
    lengths: Mapping[str, int | None],
    encoding: Encoding,
    tokenizer: Mapping[str, Any],
) -> dict[str, Any]:
    """The manifest."""
    training = [shard for shard in shards if shard["phase"] != VALIDATION]
    streams = _streams(shards)
    for stream in streams:
        if length := lengths[stream["phase"]]:
            stream["sequence_length"] = length
        stream["load"] = (
            SHARD_FORMATS[settings.format]
            .load.format(
                folder=stream["folder"],
                dtype=encoding.dtype.name,
                width=encoding.dtype.itemsize,
                length=length or _EXAMPLE_LENGTH,
                inputs=length - 1 if length else _EXAMPLE_LENGTH,
                **tokenizer,
            )
            .splitlines()
        )
    padding = sum(shard.get("padding", 0) for shard in training)
    return {
        "format": settings.format,
        "layout": settings.layout,
        "sequence_length": settings.sequence_length,
        **({"packing": settings.packing, "padding": padding} if encoding.best_fit else {}),
        "dtype": encoding.dtype.name,
        "tokenizer": dict(tokenizer),
        "tokens": sum(shard["tokens"] for shard in training),
        "documents": sum(shard["documents"] for shard in training),
        "streams": streams,
        "shards": shards,
    }


def side_files(manifest: dict[str, Any], encoding: Encoding) -> dict[str, str]:
    """The text of each file that goes with the shards, by name."""
    shards, tokenizer = manifest["shards"], manifest["tokenizer"]
    sums = (
        f"{digest}  {PurePosixPath(shard['path']).with_name(name)}\n"
        for shard in shards
        for name, digest in shard["sha256"].items()
    )
    files = {
        MANIFEST: json.dumps(manifest, indent=1) + "\n",
        "README.md": _readme(manifest, encoding),
        "SHA256SUMS": "".join(sums),
    }
    if manifest["format"] == "megatron":
        for phase in dict.fromkeys(shard["phase"] for shard in shards):
            files[f"{phase}.blend"] = _blend([shard for shard in shards if shard["phase"] == phase])
    if not encoding.hub_name:  # With this file, `AutoTokenizer.from_pretrained` loads the folder.
        special = {"eos_token": tokenizer["end_of_text"], "bos_token": tokenizer.get("begin_of_text")}
        files["tokenizer_config.json"] = json.dumps({"tokenizer_class": "PreTrainedTokenizerFast"} | special) + "\n"
    return files


def _streams(shards: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each folder of shards, with its share of its phase."""
    phases: Counter[str] = Counter()
    folders: Counter[tuple[str, str]] = Counter()
    for shard in shards:
        phases[shard["phase"]] += shard["tokens"]
        folders[shard["phase"], str(PurePosixPath(shard["path"]).parent)] += shard["tokens"]
    return [
        {"phase": phase, "folder": folder, "tokens": tokens, "weight": tokens / phases[phase]}
        for (phase, folder), tokens in folders.items()
    ]


def _blend(shards: list[dict[str, Any]]) -> str:
    """The weights and prefixes that Megatron takes as `--data-path`."""
    sizes = {shard["path"].removesuffix(".bin"): shard["tokens"] + shard.get("padding", 0) for shard in shards}
    total = sum(sizes.values())
    return "".join(f"{size / total:.9g} {prefix}\n" for prefix, size in sizes.items())


def _readme(manifest: dict[str, Any], encoding: Encoding) -> str:
    lines = [
        f"# {manifest['tokens']:,} training tokens in {manifest['format']} format\n",
        "`sha256sum -c SHA256SUMS` checks the shards. Paths are relative to this folder.\n",
    ]
    if advice := _advice(manifest, encoding):
        lines.append(f"{advice}\n")
    for stream in manifest["streams"]:
        lines.append(f"## {stream['phase']}: `{stream['folder']}`\n")
        lines.append(f"{stream['tokens']:,} tokens, with weight {stream['weight']:.6g} in the phase.\n")
        if encoding.best_fit:
            lines.append(f"Read them in rows of {stream['sequence_length']:,}, which end-of-text tokens fill up.\n")
        lines += ["```python", *stream["load"], "```\n"]
    return "\n".join(lines)


def _advice(manifest: dict[str, Any], encoding: Encoding) -> str | None:
    width, size = encoding.dtype.itemsize, manifest["tokenizer"]["vocabulary_size"]
    match manifest["format"]:
        case "megatron":
            return "Each `.blend` file holds the weights and prefixes of one phase, for Megatron's `--data-path`."
        case "nanotron" | "datatrove" if not encoding.hub_name:
            return (
                "The hub does not have this tokenizer under a plain name, so the metadata names none. In nanotron's "
                f"`dataset` block, set `tokenizer_name` to this folder, `token_size_in_bytes: {width}` and "
                f"`vocab_size: {size}`."
            )
        case "llmc" | "llm.c" if width == 2:
            return "For llm.c itself, pass `FOLDER/shard-*.bin` as the pattern of input files."
        case "llmc" | "llm.c":
            return "These tokens take 32 bits, which llm.c's C loader cannot read. Only its `train_llama3.py` can."
    return None
