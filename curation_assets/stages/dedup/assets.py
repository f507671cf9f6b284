"""The dedup stages in a source's flow."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from curation_assets.engine.asset import Asset
from curation_assets.engine.flow import Flow
from curation_assets.engine.layout import Layout
from curation_assets.engine.rules import Rule
from curation_assets.engine.stages import DEDUPLICATED, Stage, source_stage
from curation_assets.models.embeddings import COLUMN, EmbeddingsKey, measure_embeddings
from curation_assets.resources.errors import RecipeError, nearest
from curation_assets.stages.dedup.clusters import CHECKS, duplicate_clusters
from curation_assets.stages.dedup.earlier import Earlier
from curation_assets.stages.dedup.equal import content_hashes
from curation_assets.stages.dedup.lines import LineUnits
from curation_assets.stages.dedup.links import SIGNALS
from curation_assets.stages.dedup.passages import PassageUnits
from curation_assets.stages.dedup.repeats import Repeats, cut_repeats
from curation_assets.stages.dedup.scope import ORDER
from curation_assets.stages.dedup.semantic import SEMANTIC_SIGNALS, semantic_duplicates
from curation_assets.stages.dedup.settings import Dedup, EarlierCorpus, Lines
from curation_assets.text.minhash import Shingling, as_column, shingles, sign

_SIGNATURES_VERSION = 2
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
    # The fields that a source names as its id and URL are stored as columns of their own.
    own_columns = {getattr(flow.source, f"{name}_field"): name for name in ("id", "url")}
    layers["field"] = dedup.field and own_columns.get(dedup.field, dedup.field)
    near, others, sign_earlier = dedup.near, _others(flow, dedup), None
    columns = [*ORDER]
    if dedup.url or dedup.field or dedup.repositories:
        columns += ["id", "url", "captured", "fields"]
    if dedup.exact or near or dedup.repositories:
        signing: dict[str, Any] = {
            "shingling": near and near.shingling,
            "hashes": near.signature_length if near else 0,
            "width": near.value_bytes if near else 0,
        }
        signed = flow.measure(signatures, signing, version=_SIGNATURES_VERSION, schema=_SIGNATURES)
        others = [_measured_alike(flow, signed, other) if isinstance(other, Layout) else other for other in others]
        sign_earlier = partial(signatures, **signing)
        columns += ["content_hash", "signature", "text"] if near else ["content_hash"]

    against = [
        replace(other, sign=sign_earlier) if isinstance(other, Earlier) else other.select(*columns) for other in others
    ]
    has_earlier = any(isinstance(other, Earlier) for other in others)
    flow.gather(
        duplicate_clusters,
        {
            "documents": flow.select(*columns),
            "against": against,
            **layers,
            "max_cluster_share": dedup.max_cluster_share,
        },
        version=5,
        schema={**SIGNALS, "duplicate_in": pl.String} if has_earlier else SIGNALS,
        partitioned=dedup.scope == "snapshot",
        checks=CHECKS,
        shown={"dedup": dedup.model_dump(exclude={"semantic", "lines", "passages", "before_rules"})},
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


@source_stage(Stage.SEMANTIC_DEDUP, "dedup", Dedup)
def drop_semantic_duplicates(flow: Flow, dedup: Dedup) -> None:
    if not dedup.semantic:
        return
    measure_embeddings(flow, f"sources.{flow.name}.dedup.semantic")
    embedded, columns = flow.graph.assets[flow.layout.columns[COLUMN]], [*ORDER, COLUMN, "text", "text_bytes"]
    others = [_measured_alike(flow, embedded, other) for other in _others(flow, dedup) if isinstance(other, Layout)]
    arguments = {
        "documents": flow.select(*columns),
        "against": [other.select(*columns) for other in others],
        "settings": dedup.semantic,
        "max_tokens": flow.graph.settings(EmbeddingsKey).embeddings.max_tokens,
    }
    flow.gather(
        semantic_duplicates,
        arguments,
        version=2,
        schema=SEMANTIC_SIGNALS,
        partitioned=dedup.scope == "snapshot",
        shown={"dedup": dedup.model_dump(include={"semantic", "scope", "against"})},
    )
    setting = "dedup.semantic.threshold"
    flow.drop(
        Rule("semantic_duplicate_of IS NOT NULL", "dedup", "semantic_duplicate", setting, dedup.semantic.threshold)
    )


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
    against = [other if isinstance(other, Earlier) else other.select("text", *ORDER) for other in _others(flow, dedup)]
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


def _others(flow: Flow, dedup: Dedup) -> list[Layout | Earlier]:
    """What `against` names. A source takes part with the survivors of its own dedup."""
    key = f"sources.{flow.name}.dedup.against"
    others: list[Layout | Earlier] = []
    for named in dict.fromkeys(dedup.against):
        if isinstance(named, EarlierCorpus):
            others.append(Earlier.of(flow.graph, named, key))
            continue
        if named not in flow.graph.flows:
            hint = "an earlier corpus is written as {version: TAG} or {path: EXPORT}"
            raise RecipeError(f"no source is called '{named}'; {nearest(named, flow.graph.flows)} ({hint})", key)
        other = flow.graph.flows[named]
        if other is flow:
            raise RecipeError("a source cannot be against itself; `scope: source` compares all its snapshots", key)
        if flow.name in getattr(getattr(other.source, "dedup", None), "against", ()):
            raise RecipeError(f"{flow.name} and {other.name} are each against the other: only one can come first", key)
        others.append(other.after(DEDUPLICATED))
    return others


def _measured_alike(flow: Flow, ours: Asset, other: Layout) -> Layout:
    """Another source with the columns of one of our measurers: its own if they are made alike, or else new ones."""
    name, columns = ours.key.partition("/")[2], ours.arguments["columns"]
    own = flow.graph.assets.get(other.columns.get(columns[0], ""))
    if own and own.arguments["arguments"] == ours.arguments["arguments"]:
        return other
    key = f"{other.source}/{name}_for_{flow.name}"
    arguments = {**ours.arguments, "documents": other.select("text")}
    flow.graph.add(replace(ours, key=key, arguments=arguments, partitioned_by=other.source))
    return replace(other, columns=other.columns | dict.fromkeys(columns, key))
