"""What a materialisation shows. It comes from the manifest and a few parts, so its cost is bounded."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

import dagster as dg
import polars as pl

from curation_assets.engine.artifact import Stats
from curation_assets.engine.asset import Node
from curation_assets.engine.builder import Built
from curation_assets.engine.layout import Layout
from curation_assets.engine.planner import Planner
from curation_assets.engine.versions import Version
from curation_assets.lineage.funnel import size
from curation_assets.orchestration.columns import describe_column
from curation_assets.orchestration.histograms import rule_histograms
from curation_assets.orchestration.samples import sample_signals, sample_verdicts
from curation_assets.takedowns.screen import Screen

_SHOWN_APART = {"in", "kept", "dropped", "left", "fields"}
_SMALL_TABLE_BYTES = 64 * 2**20


def describe(planner: Planner, node: Node, built: Built, token_rate: float | None) -> dict[str, Any]:
    """The figures in a node's manifest. `token_rate` is its source's tokens a byte, if that is known."""
    manifest, stats, layout = built.artifact.manifest, built.artifact.stats, _layout(planner, node)
    shown: dict[str, Any] = {"rows in": stats["in"]} if "in" in stats else {}
    if layout and node.asset in layout.deciders:
        shown |= _verdicts(planner, node, layout, token_rate)
    others = {name.replace("_", " "): value for name, value in stats.items() if name not in _SHOWN_APART}
    shown |= {name: value for name, value in others.items() if isinstance(value, int | float)}
    shown |= {"reused": not built.computed, "seconds": round(manifest.seconds, 3)}
    if built.processed:
        shown["documents a second"] = round(built.processed / manifest.seconds, 1)
    tables = {name: value for name, value in others.items() if isinstance(value, str) and value.startswith("|")}
    shown |= {name: dg.MetadataValue.md(table) for name, table in tables.items()}
    if details := {name: value for name, value in others.items() if name not in shown}:
        shown["details"] = dg.MetadataValue.json(details)
    if manifest.folder:
        shown["folder"] = dg.MetadataValue.path(str(built.artifact.location))
    return shown


@contextmanager
def optional(shown: dict[str, Any], what: str) -> Iterator[None]:
    """A damaged file, or a plugin's unusual table, must not fail a run that built well."""
    try:
        yield
    except Exception as error:
        shown[f"{what} not shown"] = f"{type(error).__name__}: {error}"


def describe_contents(planner: Planner, node: Node) -> dict[str, Any]:
    """What takes reading: the columns, and a decider's histograms."""
    artifact, layout, shown = planner.built(*node), _layout(planner, node), dict[str, Any]()
    with optional(shown, "columns"):
        parts = (part.tables.get("rows") for part in artifact.parts.values())
        whole = (table for table in artifact.manifest.tables.values() if table.size < _SMALL_TABLE_BYTES)
        if stored := next((table for table in chain(parts, whole) if table and table.rows), None):
            types = pl.read_parquet_schema(planner.store.read_bytes(stored)).items()
            shown["dagster/column_schema"] = dg.TableSchema(
                [
                    dg.TableColumn(name, str(dtype), describe_column(planner.graph, node.asset, name))
                    for name, dtype in types
                ]
            )
            if layout and node.asset in layout.deciders:
                shown |= rule_histograms(planner, node, layout)
    return shown


def describe_sample(planner: Planner, node: Node, screen: Screen) -> dict[str, Any]:
    layout, shown = _layout(planner, node), dict[str, Any]()
    if layout and node.asset in (*layout.deciders, *layout.columns.values()):
        with optional(shown, "sample"):
            sample = sample_verdicts if node.asset in layout.deciders else sample_signals
            if len(rows := sample(planner, node, layout, screen)):
                shown["sample"] = _table(rows)
    return shown


def describe_version(version: Version) -> dict[str, Any]:
    kept = {f"{name} kept": count for name, count in size(version).items() if count is not None}
    return {"corpus version": version.id, **kept}


def verbatim(text: str) -> str:
    """As Markdown that shows just this text."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"


def _layout(planner: Planner, node: Node) -> Layout | None:
    flow = planner.graph.flows.get(node.asset.partition("/")[0])
    return flow.layout if flow else None


def _verdicts(planner: Planner, node: Node, layout: Layout, token_rate: float | None) -> dict[str, Any]:
    deciders = list(layout.deciders)
    place, stats = deciders.index(node.asset), planner.built(*node).stats
    before = planner.built(deciders[max(0, place - 1)], node.snapshot).stats
    shown = {"rows out": stats["kept"], "keep rate": round(stats["kept"] / max(1, stats["in"]), 4)}
    sizes = {"in": bytes_left(before), "out": bytes_left(stats)}
    shown |= {f"bytes {side}": count for side, count in sizes.items()}
    if token_rate is not None:
        shown |= {f"tokens {side} (estimated)": round(count * token_rate) for side, count in sizes.items()}
    drops = [(count, stage, reason) for stage, its in stats["dropped"].items() for reason, count in its.items()]
    if drops:
        rows = [
            {"stage": stage, "reason": why, "documents": count} for count, stage, why in sorted(drops, reverse=True)
        ]
        shown["drops by reason"] = dg.MetadataValue.table([dg.TableRecord(row) for row in rows])
    return shown


def bytes_left(stats: Stats) -> int:
    last: Stats = next(reversed(stats.get("left", {}).values()), {})
    return int(last.get("bytes", 0))


def _table(rows: pl.DataFrame) -> dg.TableMetadataValue:
    """The UI shows a table's cells as plain text, which Markdown's would not be."""
    rows = rows.with_columns(pl.selectors.float().cast(pl.Float64).fill_nan(None).round_sig_figs(4))
    rows = rows.with_columns((~pl.selectors.by_dtype(pl.Boolean) & ~pl.selectors.numeric()).cast(pl.String))
    schema = dg.TableSchema([dg.TableColumn(name, str(dtype)) for name, dtype in rows.schema.items()])
    return dg.MetadataValue.table([dg.TableRecord(row) for row in rows.iter_rows(named=True)], schema)
