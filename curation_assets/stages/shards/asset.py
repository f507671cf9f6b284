"""The asset `shards`: a mixture's tokens, shuffled, in a trainer's format."""

import shutil
from functools import partial
from typing import Any

from curation_assets.engine.artifact import Artifact, Check, Output, total
from curation_assets.engine.asset import Asset
from curation_assets.engine.graph import Graph
from curation_assets.engine.job import Job
from curation_assets.engine.selection import Batch
from curation_assets.engine.stages import corpus_stage
from curation_assets.models.tokenizer import vocabulary_of
from curation_assets.recipe.mixture import VALIDATION
from curation_assets.recipe.shards import Shards
from curation_assets.recipe.training import Training
from curation_assets.resources.errors import CurateError
from curation_assets.resources.files import InputFile
from curation_assets.stages.mixture.asset import add_mixture, groups_of
from curation_assets.stages.mixture.validation import part_name
from curation_assets.stages.shards.formats import Encoding
from curation_assets.stages.shards.manifest import write_manifest
from curation_assets.stages.shards.writing import Group, Part, write_shards
from curation_assets.stages.tokens.stage import chosen_tokenizer, tokenizer_label

CHECKS = {"shares": "In each shard, each pool is within 1 percentage point (or 100,000 tokens) of its overall share."}


def shards(
    job: Job,
    documents: list[list[Batch]],
    mixture: Artifact,
    settings: Shards,
    tokenizer: InputFile,
    end_of_text: str,
    label: str,
) -> Output:
    """The drawn documents in one random order, with a manifest, the tokenizer and each document's position."""
    parts = []
    for batch in (batch for source in documents for batch in source if batch.rows):
        draws = mixture.parts[part_name(batch)]
        if draws.stats:
            stored = batch.results[batch.selection.providers["token_ids"]].stats["tokens"]
            size = max(stored, total(draws.stats.values())["tokens"])
            parts.append(Part(batch.source, batch.read, draws.tables["rows"], size))

    out = job.scratch / "shards"
    out.mkdir()
    (vocabulary,) = job.map(partial(vocabulary_of, end_of_text), [tokenizer])  # A worker is likely to have it loaded.
    encoding = Encoding(label, vocabulary.dtype, vocabulary.end_id, settings.sequence_length)
    groups = [Group(*group) for group in groups_of(mixture.stats)]
    entries, checksums = write_shards(job, parts, groups, settings, encoding, out)
    if (written := sum(entry["tokens"] for entry in entries)) != (drawn := sum(group.tokens for group in groups)):
        raise CurateError(f"{written:,} tokens reached the shards, but {drawn:,} were drawn")
    shutil.copyfile(tokenizer.path, out / "tokenizer.json")
    manifest = write_manifest(out, entries, settings, vocabulary, label)

    stats = {name: manifest[name] for name in ("format", "dtype", "tokens", "documents", "streams")}
    check = _check_shares(entries if settings.layout == "stream" else [], groups)
    folder = job.store.publish(out, "shards", checksums)
    return Output(folder=folder, stats=stats | {"shards": len(entries)}, checks={"shares": check})


def _check_shares(entries: list[dict[str, Any]], groups: list[Group]) -> Check:
    phases = total({group.phase: group.tokens} for group in groups)
    misses = [
        (abs(entry["pools"].get(group.pool, 0) / entry["tokens"] - group.tokens / phases[group.phase]), entry["tokens"])
        for entry in entries
        for group in groups
        if group.phase == entry["phase"] != VALIDATION
    ]
    worst = max((miss for miss, _ in misses), default=0)
    passed = all(miss <= max(0.01, 100_000 / tokens) for miss, tokens in misses)
    return Check(passed, f"a pool's share of a shard is at most {worst * 100:.3f} points off")


@corpus_stage
def add_shards(graph: Graph) -> None:
    if settings := graph.settings(Training).shards:
        tokenizer, end_of_text = chosen_tokenizer(graph)
        arguments = {
            "documents": [flow.select("token_ids") for _, flow in sorted(graph.flows.items())],
            "mixture": add_mixture(graph),
            "settings": settings,
            "tokenizer": tokenizer,
            "end_of_text": end_of_text,
            "label": tokenizer_label(graph),
        }
        libraries = ["pyarrow"] if settings.format == "parquet" else []
        graph.add(Asset("shards", shards, arguments, 1, libraries=libraries, checks=CHECKS, shown={"shards": settings}))
