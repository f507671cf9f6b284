"""A comparison as a picture: each variant's difference from the baseline, with its interval."""

import io

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from curation_assets.experiments.comparison import ScoreTable, VariantComparison

BLUE, RED = "#3d6fb4", "#c8452f"

_COLUMNS = 3
_COLOURS = {"better": BLUE, "worse": RED}


@rc_context({"font.size": 8, "text.parse_math": False, "svg.hashsalt": "curate"})
def plot(comparison: VariantComparison, format: str = "png") -> bytes:
    panels, names = comparison.panels, [row.variant[:48] for row in comparison.panels[0].rows]
    rows = -(-len(panels) // _COLUMNS)
    columns = -(-len(panels) // rows)
    figure = Figure((2.5 + 3 * columns, 0.6 + rows * (0.6 + 0.25 * len(names))), layout="constrained")
    for number, panel in enumerate(panels):
        axes = figure.add_subplot(rows, columns, number + 1)
        axes.set_yticks(range(len(names)), names if number % columns == 0 else [""] * len(names))
        _draw(axes, panel)
    figure.suptitle(comparison.heading)
    figure.supxlabel(f"Difference from {names[0]}. Blue is better, red worse, grey noise.", fontsize=8)
    image = io.BytesIO()
    figure.savefig(image, format=format, dpi=110)
    return image.getvalue()


def _draw(axes: Axes, panel: ScoreTable) -> None:
    axes.axvline(0, color="black", linewidth=0.6)
    for place, row in enumerate(panel.rows):
        gap, colour = row.difference, _COLOURS.get(row.verdict, "grey")
        axes.errorbar(gap.mean, place, xerr=gap.margin, fmt="o", markersize=4, capsize=2, color=colour)
    axes.set_ylim(len(panel.rows) - 0.5, -0.5)
    axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_title(panel.title, fontsize=8, loc="left")
