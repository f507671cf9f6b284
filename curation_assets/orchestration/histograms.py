"""Histograms with a threshold marked, as small SVG images: importing a plotting library would double a short run."""

import base64
import operator
from collections.abc import Iterator
from html import escape
from itertools import islice

import dagster as dg
import numpy as np
import polars as pl
from numpy.typing import NDArray

from curation_assets.engine.asset import Node
from curation_assets.engine.layout import Layout
from curation_assets.engine.planner import Planner
from curation_assets.engine.rules import Rule

_MOST_RULES = 4
_BINS = 30
_WIDTH, _TOP, _FLOOR = 300, 36, 116
_KEPT, _DROPPED, _INK = "#4f7fd9", "#d9704f", "#888"
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def rule_histograms(planner: Planner, node: Node, layout: Layout) -> dict[str, dg.MarkdownMetadataValue]:
    """For the thresholds that drop the most, over the decider's largest part."""
    artifact = planner.built(*node)
    dropped = artifact.stats["dropped"]
    rules = sorted(layout.deciders[node.asset], key=lambda rule: -dropped.get(rule.stage, {}).get(rule.reason, 0))
    part = max(artifact.parts, key=lambda name: artifact.parts[name].stats["in"])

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
    """The outer bars take in the extreme percents. In each bar, what fails the rule is stacked on what passes."""
    fails = _COMPARISONS[comparison](values, limit)
    low, high = np.quantile(values, [0.01, 0.99]).tolist()
    low, high = min(low, limit), max(high, limit)
    high += high == low
    bins = ((values - low) / (high - low) * _BINS).clip(0, _BINS - 1).astype(int)
    passing, failing = (np.bincount(bins[which], minlength=_BINS) for which in (~fails, fails))
    unit, step = (_FLOOR - _TOP) / (passing + failing).max(), _WIDTH / _BINS
    shapes = []
    for place in range(_BINS):
        top = float(_FLOOR)
        for count, colour in ((passing[place], _KEPT), (failing[place], _DROPPED)):
            if count:
                top -= (height := max(1, count * unit))
                box = f'x="{place * step + 1:.0f}" y="{top:.0f}" width="{step - 1:.0f}" height="{height:.0f}"'
                shapes.append(f'<rect {box} fill="{colour}"/>')
    mark = 1 + (limit - low) / (high - low) * _WIDTH
    shapes += [
        f'<path d="M1 {_FLOOR}H{_WIDTH}" stroke="{_INK}"/>',
        f'<path d="M{mark:.0f} {_TOP - 4}V{_FLOOR + 4}" stroke="{_DROPPED}" stroke-width="2" stroke-dasharray="4 2"/>',
        _label(f"dropped if {signal} {comparison} {limit:g}", 0, 12),
        _label(f"{fails.sum():,} of a sample of {len(values):,} documents", 0, 26),
        _label(f"{low:.4g}", 0, _FLOOR + 16),
        _label(f"{high:.4g}", _WIDTH, _FLOOR + 16, "end"),
    ]
    size = f'width="{_WIDTH + 2}" height="{_FLOOR + 20}" font-family="sans-serif" font-size="12"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size}>{"".join(shapes)}</svg>'


def _label(text: str, x: int, y: int, anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{_INK}">{escape(text)}</text>'
