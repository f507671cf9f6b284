"""The asset `shards`: a mixture's tokens, shuffled, in a trainer's format."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from curation_assets.engine.artifact import Artifact, Check, Output
from curation_assets.engine.asset import Asset
from curation_assets.engine.graph import Graph
from curation_assets.engine.job import Job
from curation_assets.engine.parts import total
from curation_assets.engine.selection import Batch
from curation_assets.engine.stages import corpus_stage
from curation_assets.models.tokenizer import load_tokenizer, tokenizer_path
from curation_assets.models.tokenizer_choice import chosen_tokenizer
from curation_assets.recipe.mixture import VALIDATION
from curation_assets.recipe.shards import Shards
from curation_assets.recipe.training import Training
from curation_assets.resources import locations
from curation_assets.resources.errors import CurateError, RecipeError
from curation_assets.resources.files import InputFile
from curation_assets.stages.shards.formats import Encoding
from curation_assets.stages.shards.manifest import describe, side_files
from curation_assets.stages.shards.streams import Drawn, Streams, drawn_of
from curation_assets.stages.shards.writing import write_shards

CHECKS = {"shares": "In each shard, each pool is within 1 percentage point (or 100,000 tokens) of its overall share."}


@dataclass(frozen=True)
class TokenNames:
    """What the shards say of their tokenizer. `ChosenTokenizer` describes the fields."""

    label: str
    on_hub: bool
    end_of_text: str
    begin_of_text: str | None
    file_separator: str | None


def shards(
    job: Job,
    documents: list[list[Batch]],
    mixture: Artifact,
    settings: Shards,
    lengths: dict[str, int | None],
    tokenizer: InputFile | Artifact,
    names: TokenNames,
) -> Output:
    """The drawn documents in one random order, with a manifest, the tokenizer and each document's position."""
    batches = [batch for source in documents for batch in source if batch.rows]
    draws = [part.tables["rows"] for part in mixture.parts.values()]
    streams = Streams.plan(groups := drawn_of(mixture.stats), settings, lengths)
    # A worker is likely to have the tokenizer loaded.
    [(encoding, vocabulary)] = job.map(partial(_encoding, settings, names), [tokenizer])
    entries, checksums = write_shards(job, batches, draws, streams, settings.format, encoding)
    if (written := sum(entry["tokens"] for entry in entries)) != (drawn := sum(group.tokens for group in groups)):
        raise CurateError(f"{written:,} tokens reached the shards, but {drawn:,} were drawn")

    manifest = describe(entries, settings, lengths, encoding, vocabulary)
    out = job.shared / "shards"
    locations.write(out / "tokenizer.json", tokenizer_path(tokenizer).read_bytes())
    for name, text in side_files(manifest, encoding).items():
        locations.write(out / name, text.encode())
    stats = {
        name: manifest[name]
        for name in ("format", "dtype", "tokens", "documents", "padding", "streams")
        if name in manifest
    }
    check = _check_shares(entries if settings.layout == "stream" else [], groups)
    folder = job.store.publish(out, "shards", checksums)
    return Output(folder=folder, stats=stats | {"shards": len(entries)}, checks={"shares": check})


def _encoding(settings: Shards, names: TokenNames, source: InputFile | Artifact) -> tuple[Encoding, dict[str, Any]]:
    """How tokens are written, and what the manifest says of the tokenizer."""
    tokenizer = load_tokenizer(source, names.end_of_text)
    newline = int(tokenizer.encode(pl.Series(["\n"]))[0][-2:][0])  # If it has no token, this is end-of-text.
    encoding = Encoding(
        names.label if names.on_hub else None,
        tokenizer.dtype,
        tokenizer.end_id,
        best_fit=settings.packing == "best_fit",
        separator_id=tokenizer.id_of(names.file_separator) if names.file_separator else newline,
        newline_id=newline if names.begin_of_text else None,
    )
    vocabulary = {
        "name": names.label,
        "vocabulary_size": tokenizer.vocabulary_size,
        "end_of_text": names.end_of_text,
        "end_of_text_id": tokenizer.end_id,
    }
    if names.begin_of_text:
        vocabulary |= {"begin_of_text": names.begin_of_text, "begin_of_text_id": tokenizer.id_of(names.begin_of_text)}
    return encoding, vocabulary


def _check_shares(entries: list[dict[str, Any]], groups: Sequence[Drawn]) -> Check:
    phases = total({group.phase: group.tokens} for group in groups)
    worst, passed = 0.0, True
    for entry in entries:
        own = (group for group in groups if group.phase == entry["phase"] != VALIDATION)
        misses = (entry["pools"].get(g.pool, 0) / entry["tokens"] - g.tokens / phases[g.phase] for g in own)
        miss = max(map(abs, misses), default=0)
        worst, passed = max(worst, miss), passed and miss <= max(0.01, 100_000 / entry["tokens"])
    return Check(passed, f"a pool's share of a shard is at most {worst * 100:.3f} points off")


def _sequence_lengths(training: Training, settings: Shards) -> dict[str, int | None]:
    """Each phase's. The validation split has that of `shards`, or else the first phase's."""
    phases = training.mixture.phases if training.mixture else ()
    lengths = {phase.name: phase.sequence_length or settings.sequence_length for phase in phases}
    lengths = lengths or {"train": settings.sequence_length}
    if settings.packing == "best_fit" and None in lengths.values():
        raise RecipeError("packing needs a sequence_length, here or in every phase", "shards.packing")
    if settings.packing == "concatenate" and settings.format != "parquet" and any(lengths.values()):
        raise RecipeError(
            f"only parquet is packed by concatenating, since a {settings.format} reader cuts its own sequences: "
            "set `shards.packing: best_fit`, or leave out sequence_length",
            "shards.sequence_length" if settings.sequence_length else "mixture.phases",
        )
    return lengths | {VALIDATION: settings.sequence_length or next(iter(lengths.values()))}


@corpus_stage
def add_shards(graph: Graph) -> None:
    training = graph.settings(Training)
    if settings := training.shards:
        chosen, lengths = chosen_tokenizer(graph), _sequence_lengths(training, settings)
        arguments = {
            "documents": [flow.select("token_ids") for _, flow in sorted(graph.flows.items())],
            "mixture": graph.assets["mixture"],
            "settings": settings,
            "lengths": lengths,
            "tokenizer": chosen.source,
            "names": TokenNames(
                chosen.label, chosen.on_hub, chosen.end_of_text, chosen.begin_of_text, chosen.file_separator
            ),
        }
        libraries = ["pyarrow"] if settings.format == "parquet" else []
        own_lengths = {phase: length for phase, length in lengths.items() if length != settings.sequence_length}
        shown = {"shards": settings, "sequence_length": own_lengths}
        graph.add(Asset("shards", shards, arguments, 2, libraries=libraries, checks=CHECKS, shown=shown))
