"""What a materialisation shows. Counts come from the manifest, and samples from one part, so the cost is bounded."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import dagster as dg
import polars as pl

from curation_assets.engine.artifact import Artifact, Stats
from curation_assets.engine.asset import Node
from curation_assets.engine.builder import Built
from curation_assets.engine.layout import Layout
from curation_assets.engine.planner import Planner
from curation_assets.engine.versions import Versions
from curation_assets.lineage.funnel import funnel
from curation_assets.orchestration.histograms import rule_histograms
from curation_assets.resources.errors import DamagedError
from curation_assets.resources.store import Store, Table
from curation_assets.stages.privacy.spans import mask

_SAMPLE_ROWS = 6
_SAMPLE_COLUMNS = 12
_EXCERPT = 160
_USUAL_TOKENS_PER_BYTE = 0.23
_SHOWN_APART = {"in", "kept", "dropped", "left", "fields"}
# A call to `mask` costs as much as the rest of a step, however short its texts, and assets sample the same documents.
_MASKED: dict[str, str] = {}


def describe(planner: Planner, node: Node, built: Built, settings: Mapping[str, Any]) -> dict[str, Any]:
    artifact, flow = built.artifact, planner.graph.flows.get(node.asset.partition("/")[0])
    manifest, stats = artifact.manifest, artifact.stats
    shown: dict[str, Any] = {"rows in": stats["in"]} if "in" in stats else {}
    if flow and node.asset in flow.layout.deciders:
        shown |= _verdicts(planner, node, flow.layout)
    elif stored := _rows(artifact):
        shown["rows out"] = sum(table.rows for table in stored.values())
    others = {name: value for name, value in stats.items() if name not in _SHOWN_APART}
    shown |= {name.replace("_", " "): value for name, value in others.items() if isinstance(value, int | float)}
    shown |= {"reused": not built.computed, "seconds": round(manifest.seconds, 3)}
    if built.processed:
        shown["documents a second"] = round(built.processed / manifest.seconds, 1)
    shown["settings"] = dg.MetadataValue.json(dict(settings))
    tables = {name: value for name, value in others.items() if isinstance(value, str) and value.startswith("|")}
    shown |= {name.replace("_", " "): dg.MetadataValue.md(table) for name, table in tables.items()}
    if details := {name: value for name, value in others.items() if name.replace("_", " ") not in shown}:
        shown["details"] = dg.MetadataValue.json(details)
    if manifest.folder:
        shown["folder"] = dg.MetadataValue.path(artifact.folder)
    return shown | _contents(planner, node, artifact, flow.layout if flow else None)


def verbatim(text: str) -> str:
    """As Markdown that shows just this text."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"


def _verdicts(planner: Planner, node: Node, layout: Layout) -> dict[str, Any]:
    deciders = list(layout.deciders)
    place, stats = deciders.index(node.asset), planner.built(*node).stats
    before = planner.built(deciders[max(0, place - 1)], node.snapshot).stats
    drops = [(stage, why, count) for stage, reasons in stats["dropped"].items() for why, count in reasons.items()]
    rate = _token_rate(planner, layout.source)
    shown = {
        "rows out": stats["kept"],
        "keep rate": round(stats["kept"] / max(1, stats["in"]), 4),
        "tokens in (estimated)": round(_bytes_left(before) * rate),
        "tokens out (estimated)": round(_bytes_left(stats) * rate),
    }
    table = pl.DataFrame(drops, ["stage", "reason", "documents"], orient="row")
    if drops:
        shown["drops by reason"] = _table(table.sort("documents", descending=True, maintain_order=True))
    return shown | rule_histograms(planner, node, layout)


def _bytes_left(stats: Stats) -> int:
    last: Stats = next(reversed(stats["left"].values()), {})
    return int(last.get("bytes", 0))


@lru_cache(maxsize=16)
def _token_rate(planner: Planner, source: str) -> float:
    """Tokens are counted only after the last verdict, so this is the last corpus version's rate, if there is one."""
    version = Versions(planner.store).current()
    if version is None or source not in version.layouts:
        return _USUAL_TOKENS_PER_BYTE
    try:
        last = funnel(version, source)[-1]
    except DamagedError:  # This run may be the one that mends it.
        return _USUAL_TOKENS_PER_BYTE
    return last.tokens / last.bytes if last.tokens else _USUAL_TOKENS_PER_BYTE


def _contents(planner: Planner, node: Node, artifact: Artifact, layout: Layout | None) -> dict[str, Any]:
    """The schema, and a few rows: for a decider one of each verdict, with the start of its text."""
    store, tables = planner.store, (_rows(artifact) | artifact.manifest.tables).items()
    name, stored = next((pair for pair in tables if pair[1].rows), ("", None))
    if stored is None:
        return {}
    if layout is None or name not in artifact.parts:  # Such a table has no bound on its size.
        try:
            return {"dagster/column_schema": _schema(pl.scan_parquet(store.path(stored), glob=False).collect_schema())}
        except (OSError, pl.exceptions.PolarsError):
            raise DamagedError(store.path(stored)) from None
    rows = store.read(stored)
    shown: dict[str, Any] = {"dagster/column_schema": _schema(rows.schema)}
    snapshots = [node.snapshot] if node.snapshot else layout.snapshots
    read = (planner.artifact(Node(layout.documents, snapshot)) for snapshot in snapshots)
    if (documents := next((found.parts[name] for found in read if found and name in found.parts), None)) is None:
        return shown
    if node.asset in layout.deciders:
        rows = rows.filter(pl.col("stage").ne_missing("takedown")).select("key", "stage", "reason")
        sample = rows.unique(["stage", "reason"], keep="first", maintain_order=True).head(_SAMPLE_ROWS)
        sample = sample.join(_starts(store, documents.tables["text"]), "key", maintain_order="left")
    else:
        signals = [column for column in rows.columns if column in layout.signals]
        sample = rows.select("key", *signals[:_SAMPLE_COLUMNS]).head(_SAMPLE_ROWS)
    ids = _ids(store, documents.tables["rows"])
    return shown | {"sample": _table(masked(ids.join(sample, "key", maintain_order="right").drop("key")))}


@lru_cache(maxsize=4)
def _starts(store: Store, texts: Table) -> pl.DataFrame:
    """Longer than an excerpt, so that personal data across its end is still recognised."""
    return store.read(texts).with_columns(pl.col("text").str.head(4 * _EXCERPT))


@lru_cache(maxsize=4)
def _ids(store: Store, rows: Table) -> pl.DataFrame:
    return store.read(rows, ["key", "id", "url"]).select("key", document=pl.coalesce("url", "id"))


def masked(rows: pl.DataFrame) -> pl.DataFrame:
    """Every text without personal data, and cut short."""
    columns = [name for name, dtype in rows.schema.items() if dtype == pl.String and name not in ("stage", "reason")]
    texts = {text for name in columns for text in rows[name].drop_nulls()}
    if len(_MASKED) > 10_000:
        _MASKED.clear()
    if new := sorted(texts - _MASKED.keys()):
        # No-break spaces, or the UI would wrap a cell at every word.
        excerpts = mask(pl.Series(new)).str.head(_EXCERPT).str.replace_all(r"\s+", "\xa0")
        _MASKED.update(zip(new, excerpts, strict=True))
    return rows.with_columns(pl.Series(name, [_MASKED.get(text) for text in rows[name]], pl.String) for name in columns)


def _table(rows: pl.DataFrame) -> dg.TableMetadataValue:
    """The UI shows a table's cells as plain text, which Markdown's would not be."""
    rows = rows.with_columns(pl.selectors.float().cast(pl.Float64).fill_nan(None).round_sig_figs(4))
    rows = rows.with_columns((~pl.selectors.by_dtype(pl.Boolean) & ~pl.selectors.numeric()).cast(pl.String))
    return dg.MetadataValue.table([dg.TableRecord(row) for row in rows.iter_rows(named=True)], _schema(rows.schema))


def _schema(types: Mapping[str, pl.DataType]) -> dg.TableSchema:
    return dg.TableSchema([dg.TableColumn(name, str(dtype)) for name, dtype in types.items()])


def _rows(artifact: Artifact) -> dict[str, Table]:
    return {name: part.tables["rows"] for name, part in artifact.parts.items() if "rows" in part.tables}
