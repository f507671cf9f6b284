"""What a folder of shards says of itself: counts, checksums, blend weights, and the lines that load it."""

import json
from collections import Counter
from pathlib import Path, PurePosixPath
from typing import Any

from curation_assets.models.tokenizer import Vocabulary
from curation_assets.recipe.mixture import VALIDATION
from curation_assets.recipe.shards import Shards
from curation_assets.stages.shards.formats import FORMATS

MANIFEST = "manifest.json"


def write_manifest(
    folder: Path, shards: list[dict[str, Any]], settings: Shards, tokenizer: Vocabulary, name: str
) -> dict[str, Any]:
    vocabulary = {
        "name": name,
        "vocabulary_size": tokenizer.size,
        "end_of_text": tokenizer.end_of_text,
        "end_of_text_id": tokenizer.end_id,
    }
    training = [shard for shard in shards if shard["phase"] != VALIDATION]
    fields = vocabulary | {"dtype": tokenizer.dtype.name, "width": tokenizer.dtype.itemsize}
    streams = [
        stream | {"load": FORMATS[settings.format].load.format(folder=stream["folder"], **fields).splitlines()}
        for stream in _streams(shards)
    ]
    manifest = {
        "format": settings.format,
        "layout": settings.layout,
        "sequence_length": settings.sequence_length,
        "dtype": tokenizer.dtype.name,
        "tokenizer": vocabulary,
        "tokens": sum(shard["tokens"] for shard in training),
        "documents": sum(shard["documents"] for shard in training),
        "streams": streams,
        "shards": shards,
    }
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n", "utf-8")
    (folder / "README.md").write_text(_readme(manifest), "utf-8")
    (folder / "SHA256SUMS").write_text(
        "".join(
            f"{digest}  {PurePosixPath(shard['path']).with_name(name)}\n"
            for shard in shards
            for name, digest in shard["sha256"].items()
        )
    )
    if settings.format == "megatron":
        for phase in dict.fromkeys(shard["phase"] for shard in shards):
            (folder / f"{phase}.blend").write_text(_blend([shard for shard in shards if shard["phase"] == phase]))
    return manifest


def read_manifest(folder: Path) -> dict[str, Any]:
    return dict(json.loads((folder / MANIFEST).read_bytes()))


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
    total = sum(shard["tokens"] for shard in shards)
    return "".join(f"{shard['tokens'] / total:.9g} {shard['path'].removesuffix('.bin')}\n" for shard in shards)


def _readme(manifest: dict[str, Any]) -> str:
    lines = [
        f"# {manifest['tokens']:,} training tokens in {manifest['format']} format\n",
        "`sha256sum -c SHA256SUMS` checks the shards. Paths are relative to this folder.\n",
    ]
    if manifest["format"] == "megatron":
        lines.append("Each `.blend` file holds the weights and prefixes of one phase, for Megatron's `--data-path`.\n")
    for stream in manifest["streams"]:
        lines.append(f"## {stream['phase']}: `{stream['folder']}`\n")
        lines.append(f"{stream['tokens']:,} tokens, with weight {stream['weight']:.6g} in the phase.\n")
        lines += ["```python", *stream["load"], "```\n"]
    return "\n".join(lines)
