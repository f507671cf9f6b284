"""Histograms with a threshold marked, as small SVG images: importing a plotting library would double a short run."""

import base64
import operator
from collections.abc import Iterator
from html import escape
from itertools import groupby, islice

import dagster as dg
import numpy as np
import polars as pl
from numpy.typing import NDArray

from curation_assets.engine.asset import Node
from curation_assets.engine.layout import Layout
from curation_assets.engine.parts import STATS
from curation_assets.engine.planner import Planner
from curation_assets.engine.rules import Rule

_MOST_RULES = 4
_PARTS_COMPARED = 64
_BINS = 25
_WIDTH, _HEIGHT, _FLOOR = 300, 80, 116
_KEPT, _DROPPED = "#58d", "#d75"
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def rule_histograms(planner: Planner, node: Node, layout: Layout) -> dict[str, dg.MarkdownMetadataValue]:
    """For the thresholds that drop the most, over a large part."""
    artifact = planner.built(*node)
    dropped = artifact.stats["dropped"]
    rules = sorted(layout.deciders[node.asset], key=lambda rule: -dropped.get(rule.stage, {}).get(rule.reason, 0))
    part, _ = max(islice(artifact.parts.rows(), _PARTS_COMPARED), key=lambda named: named[1][STATS]["in"])

    def drawn() -> Iterator[tuple[str, dg.MarkdownMetadataValue]]:
        for rule in rules:
            if (limit := _limit(rule)) is not None and (signal := rule.signal or "") in layout.columns:
                stored = planner.built(layout.columns[signal], node.snapshot).parts[part].tables["rows"]
                column = planner.store.read(stored, [signal])[signal]
                values = (column if column.dtype == pl.Float32 else column.cast(pl.Float64, strict=False)).to_numpy()
                values = values[np.isfinite(values)]
                if len(values) and (values.min() < values.max() or rule.reason in dropped.get(rule.stage, {})):
                    image = base64.b64encode(_svg(values, signal, rule.comparison or "", limit).encode()).decode()
                    yield rule.setting, dg.MetadataValue.md(f"![histogram](data:image/svg+xml;base64,{image})")

    return dict(islice(drawn(), _MOST_RULES))


def _limit(rule: Rule) -> float | None:
    """None where it varies by language, or the rule is no plain threshold."""
    try:
        return float(rule.limit or "") if rule.comparison in _COMPARISONS else None
    except ValueError:
        return None


def _svg(values: NDArray[np.floating], signal: str, comparison: str, limit: float) -> str:
    """The outer bars take in the extreme percents. The markup is terse: the UI hides Markdown of 1,000 characters."""
    fails = _COMPARISONS[comparison](values, limit)
    low, high = np.quantile(values, [0.01, 0.99]).tolist()
    low, high = min(low, limit), max(high, limit)
    high += high == low
    bins = ((values - low) / (high - low) * _BINS).clip(0, _BINS - 1).astype(int)
    passing, failing = (np.bincount(bins[which], minlength=_BINS) for which in (~fails, fails))
    unit = _HEIGHT / (passing + failing).max()
    kept, dropped = np.ceil(passing * unit).astype(int), np.ceil(failing * unit).astype(int)
    # What passes is drawn over the whole bar, so that what fails stands on top of it.
    bars = _bars(np.where(dropped, kept + dropped, 0), _DROPPED) + _bars(kept, _KEPT)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH + 40}" height="{_FLOOR + 20}" fill="#888" '
        f'style="font:12px Arial"><g transform="matrix({_WIDTH // _BINS} 0 0 -1 1 {_FLOOR})">{bars}</g>'
        f'<path d="M{1 + (limit - low) / (high - low) * _WIDTH:.0f} 32V{_FLOOR + 4}" stroke="#888"/>'
        f'<text y="12">{escape(f"dropped if {signal} {comparison} {limit:g}")}</text>'
        f'<text y="26">{fails.sum():,} of a sample of {len(values):,}</text>'
        f'<text y="{_FLOOR + 16}">{low:.4g}</text><text x="{_WIDTH - 20}" y="{_FLOOR + 16}">{high:.4g}</text></svg>'
    )


def _bars(heights: NDArray[np.integer], colour: str) -> str:
    """The outline of bars of width 1."""
    steps = "".join(f"V{height}h{len(list(equal))}" for height, equal in groupby(heights.tolist()))
    return f'<path d="M0 0{steps}V0" fill="{colour}"/>'
