"""The report's figures, as inline SVG. No crawled text enters them."""

import io
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from curation_assets.engine.rules import Rule
from curation_assets.text import bands

BLUE, RED = "#3d6fb4", "#c8452f"
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "curate",
    "font.size": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "text.parse_math": False,
}
_COLUMNS = 5


@rc_context(_STYLE)
def distributions(signals: pl.DataFrame, rules: Sequence[Rule]) -> Markup | None:
    """A histogram of each numeric signal that varies, with its thresholds."""
    columns = [values for column in signals if column.dtype.is_numeric() and (values := _finite(column)).n_unique() > 1]
    if not columns:
        return None
    rows = -(-len(columns) // _COLUMNS)
    figure = Figure((11, 1.6 * rows))
    figure.subplots_adjust(left=0.04, right=0.99, top=1 - 0.17 / rows, bottom=0.17 / rows, hspace=0.6, wspace=0.28)
    for number, column in enumerate(columns):
        own = [rule for rule in rules if rule.signal == column.name]
        _histogram(figure.add_subplot(rows, _COLUMNS, number + 1), column, own)
    return _svg(figure)


def _finite(column: pl.Series) -> pl.Series:
    return column.cast(pl.Float64).filter(column.cast(pl.Float64).is_finite())


def _histogram(axes: Axes, column: pl.Series, rules: Sequence[Rule]) -> None:
    values = column.to_numpy()
    limits = [(float(rule.limit or ""), rule) for rule in rules if re.fullmatch(r"-?[\d.]+", rule.limit or "")]
    low, middle, high = np.quantile(values, [0, 0.5, 0.995])
    low, high = min([low, *(limit for limit, _ in limits)]), max([high, *(limit for limit, _ in limits)])
    high = high if high > low else values.max()
    if low >= 0 and high > 30 * middle > 30:  # Lengths and counts span orders of magnitude.
        edges = np.geomspace(max(low, 1), high * 1.2, 41)
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.xaxis.set_minor_locator(NullLocator())
        axes.set_xticks([tick for tick in 10.0 ** np.arange(0, 12, 1 + (high > 1e4)) if edges[0] <= tick <= edges[-1]])
    else:
        edges = np.linspace(low, high + (high - low) / 20, 41)
        axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.stairs(np.histogram(values.clip(edges[0], edges[-1]), edges)[0], edges, fill=True, color=BLUE)
    axes.yaxis.set_major_locator(MaxNLocator(2, integer=True))
    for limit, rule in limits:
        axes.axvline(limit, color=RED, linewidth=1)
        axes.axvspan(limit, edges[0 if (rule.comparison or "").startswith("<") else -1], color=RED, alpha=0.1, lw=0)
    axes.set_title(column.name + " (limit by language)" * (len(limits) < len(rules)), fontsize=8, loc="left", pad=3)


@rc_context(_STYLE)
def s_curve(stats: Mapping[str, Any]) -> Markup:
    figure = Figure((4, 2.6), layout="constrained")
    axes = figure.add_subplot(xlabel="Jaccard similarity", ylabel="chance of being compared")
    axes.plot(*zip(*bands.s_curve(stats["bands"], stats["rows"], 100), strict=True), color=BLUE)
    axes.axvline(stats["threshold"], color=RED, linewidth=1)
    return _svg(figure)


def _svg(figure: Figure) -> Markup:
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    return Markup("<svg" + text.getvalue().partition("<svg")[2])
