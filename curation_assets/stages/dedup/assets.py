"""The dedup stages in a source's flow."""

from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from curation_assets.engine.artifact import Output, Part
from curation_assets.engine.asset import Asset
from curation_assets.engine.flow import Flow
from curation_assets.engine.job import Job
from curation_assets.engine.layout import Layout
from curation_assets.engine.rules import Rule
from curation_assets.engine.selection import Batch
from curation_assets.engine.stages import DEDUPLICATED, Stage, source_stage
from curation_assets.resources.errors import RecipeError
from curation_assets.stages.dedup.clusters import CHECKS, duplicate_clusters
from curation_assets.stages.dedup.equal import content_hashes
from curation_assets.stages.dedup.ledger import SIGNALS
from curation_assets.stages.dedup.lines import LineUnits
from curation_assets.stages.dedup.passages import PassageUnits
from curation_assets.stages.dedup.repeats import Repeats, cut_repeats
from curation_assets.stages.dedup.scope import ORDER
from curation_assets.stages.dedup.settings import Dedup, Lines
from curation_assets.stages.read.settings import Reading
from curation_assets.text.minhash import Shingling, as_column, shingles, sign

_SIGNATURES_VERSION = 1
_SIGNATURES = {"content_hash": pl.Binary, "signature": pl.Binary}


def signatures(documents: pl.DataFrame, shingling: Shingling | None, hashes: int, width: int) -> pl.DataFrame:
    """A 128-bit hash of each text, and its MinHash signature. Neither depends on the threshold or the bands."""
    signature = pl.lit(None, pl.Binary)
    if shingling:
        members, offsets = shingles(documents["text"], shingling)
        signature = pl.when(pl.Series(np.diff(offsets) > 0)).then(as_column(sign(members, offsets, hashes, width)))
    return documents.select(content_hash=content_hashes(documents["text"]), signature=signature)


@source_stage(Stage.DEDUP, "dedup", Dedup)
def drop_duplicates(flow: Flow, dedup: Dedup) -> None:
    layers = {name: getattr(dedup, name) for name in ("url", "field", "repositories", "exact", "near")}
    if not any(layers.values()):
        return
    reading = flow.settings(Reading)
    # These two fields are stored as columns of their own.
    layers["field"] = {reading.id_field: "id", reading.url_field: "url", None: None}.get(dedup.field, dedup.field)
    near, others = dedup.near, _other_sources(flow, dedup)
    columns = [*ORDER, *["url", "captured", "fields"] * dedup.url]
    columns += ["id", "url", "fields"] * bool(dedup.field or dedup.repositories)
    if dedup.exact or near or dedup.repositories:
        signing: dict[str, Any] = {
            "shingling": near and near.shingling,
            "hashes": near.signature_length if near else 0,
            "width": near.value_bytes if near else 0,
        }
        flow.measure(signatures, signing, version=_SIGNATURES_VERSION, schema=_SIGNATURES)
        others = [_signed(flow, other, signing) for other in others]
        columns += ["content_hash"] + ["signature", "text"] * bool(near)

    arguments = {"documents": flow.select(*columns), "against": [other.select(*columns) for other in others]}
    flow.gather(
        duplicate_clusters,
        {**arguments, **layers, "max_cluster_share": dedup.max_cluster_share},
        version=2,
        schema=SIGNALS,
        partitioned=dedup.scope == "snapshot",
        checks=CHECKS,
        shown={"dedup": dedup.model_dump(exclude={"lines", "passages", "before_rules"})},
    )
    for kind, setting, value in (
        ("url", "url", dedup.url),
        ("field", "field", dedup.field),
        ("repository", "repositories.threshold", dedup.repositories and dedup.repositories.threshold),
        ("exact", "exact", dedup.exact),
        ("near", "near.threshold", near and near.threshold),
    ):
        if value:
            flow.drop(Rule(f"duplicate_kind = '{kind}'", "dedup", f"{kind}_duplicate", f"dedup.{setting}", value))


@source_stage(Stage.RAW_LINES, "dedup", Dedup)
def cut_raw_lines(flow: Flow, dedup: Dedup) -> None:
    if dedup.lines and dedup.lines.before_language:
        _cut_lines(flow, dedup, dedup.lines)


@source_stage(Stage.REPEATS, "dedup", Dedup)
def cut_lines_and_passages(flow: Flow, dedup: Dedup) -> None:
    if dedup.lines and not dedup.lines.before_language:
        _cut_lines(flow, dedup, dedup.lines)
    if dedup.passages:
        repeats = Repeats(PassageUnits(dedup.passages.min_tokens), 1, True, "abridged", "repeated_passage_share")
        _cut(flow, dedup, "passages", repeats, "Edits that cut the passages which an earlier document holds too.")


def _cut_lines(flow: Flow, dedup: Dedup, lines: Lines) -> None:
    units = LineUnits(lines.unit, lines.normalise, lines.ignore_case)
    repeats = Repeats(
        units, lines.max_count, lines.keep_first, "deduplicated", "repeated_line_share", lines.within_documents
    )
    _cut(flow, dedup, "lines", repeats, "Edits that cut the lines or paragraphs which many documents hold.")


def _cut(flow: Flow, dedup: Dedup, key: str, repeats: Repeats, description: str) -> None:
    against = [other.select("text", *ORDER) for other in _other_sources(flow, dedup)]
    flow.gather(
        cut_repeats,
        {"documents": flow.select("text", *ORDER), "against": against, "repeats": repeats},
        version=2,
        name=f"repeated_{key}",
        schema={repeats.signal: pl.Float32},
        text=repeats.text,
        partitioned=(getattr(getattr(dedup, key), "scope", None) or dedup.scope) == "snapshot",
        description=description,
        shown={"dedup": dedup.model_dump(include={key, "scope", "against"})},
    )


def _other_sources(flow: Flow, dedup: Dedup) -> list[Layout]:
    """The survivors of their own dedup."""
    key = f"sources.{flow.name}.dedup.against"
    others = [flow.graph.flow(name, key) for name in dict.fromkeys(dedup.against)]
    if flow in others:
        raise RecipeError("a source cannot be against itself; `scope: source` compares all its snapshots", key)
    for other in others:
        if flow.name in getattr(getattr(other.source, "dedup", None), "against", ()):
            raise RecipeError(f"{flow.name} and {other.name} are each against the other: only one can come first", key)
    return [other.after(DEDUPLICATED) for other in others]


def _signed(flow: Flow, other: Layout, signing: dict[str, Any]) -> Layout:
    """Another source with signatures that compare with this one's: its own, if they are made alike."""
    own = flow.graph.assets.get(f"{other.source}/signatures")
    if own and own.arguments["arguments"] == signing:
        return other
    key, arguments = f"{other.source}/signatures_for_{flow.name}", {"documents": other.select("text"), **signing}
    flow.graph.add(Asset(key, _sign_all, arguments, _SIGNATURES_VERSION, partitioned_by=other.source))
    signed = deepcopy(other)
    signed.columns |= dict.fromkeys(_SIGNATURES, key)
    return signed


def _sign_all(job: Job, documents: list[Batch], **signing: Any) -> Output:
    """Signatures made with the settings of a source that is deduplicated against this one."""
    return Output(job.each_part(partial(_sign_part, signing), documents))


def _sign_part(signing: dict[str, Any], batch: Batch) -> Part:
    documents = batch.read()
    return Part.of(batch.store, documents.select("key").hstack(signatures(documents, **signing)))
