"""The comparison as a picture: a panel for each suite, a row for each contender, a dot a case."""

import math
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from .figures import OURS, Comparison, Series

OUR_COLOUR = "#0b6fc2"
PEER_COLOUR = "#7a7f87"
# Slower cases are drawn at this edge, and their figure is in the label.
WIDEST_RATIO = 32
TICKS = (0.5, 1, 2, 4, 8, 16, 32)


def draw_series(axes: Axes, row: int, series: Series, suite_size: int, ours: bool) -> None:
    colour = OUR_COLOUR if ours else PEER_COLOUR
    ratios = np.clip(list(series.ratios.values()), TICKS[0], WIDEST_RATIO)
    heights = row + np.random.default_rng(row).uniform(-0.22, 0.22, len(ratios))
    axes.scatter(ratios, heights, s=11, color=colour, alpha=0.55, linewidths=0, clip_on=False)
    axes.vlines(min(series.mean, WIDEST_RATIO), row - 0.36, row + 0.36, color="black", linewidth=2)
    axes.annotate(
        series.summary(suite_size),
        (1.03, row),
        xycoords=("axes fraction", "data"),
        va="center",
        color=colour if ours else "#33363b",
        fontweight="bold" if ours else "normal",
    )


def draw_suite(axes: Axes, comparison: Comparison, suite: str) -> None:
    measured = comparison.suites[suite]
    names = [name for name in comparison.contenders if name in measured]
    axes.axvline(1, color="#2e9e5b", linewidth=1.2, zorder=0)
    for row, name in enumerate(names):
        draw_series(axes, row, measured[name], comparison.sizes[suite], name.startswith(OURS))
    axes.set_title(f"{suite}: {comparison.sizes[suite]} cases", loc="left", fontweight="bold")
    axes.set_xscale("log")
    axes.set_xticks(TICKS, [*(f"{tick:g}" for tick in TICKS[:-1]), f"≥{WIDEST_RATIO}"])
    axes.set_xlim(TICKS[0], WIDEST_RATIO)
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(max(len(names), 1) - 0.5, -0.5)
    axes.minorticks_off()
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x", color="#e6e8eb")
    axes.set_axisbelow(True)
    for side in ("top", "right", "left"):
        axes.spines[side].set_visible(False)


def draw(comparison: Comparison, path: Path) -> None:
    columns = min(2, len(comparison.suites))
    rows = math.ceil(len(comparison.suites) / columns)
    # Fewer peers take operands and transforms, so a row of panels is as high as its fullest needs.
    counts = [max(len(series), 1) for series in comparison.suites.values()]
    lines = [max(counts[row * columns :][:columns]) for row in range(rows)]
    height = 0.8 * rows + 0.36 * sum(lines) + 0.9
    layout = ConstrainedLayoutEngine(w_pad=0.15, h_pad=0.1)
    figure = Figure(figsize=(max(9, 6.8 * columns), height), layout=layout)
    grid = figure.add_gridspec(rows, columns, height_ratios=lines)
    for number, suite in enumerate(comparison.suites):
        draw_suite(figure.add_subplot(grid[number]), comparison, suite)
    figure.suptitle(f"Time over the memory-bandwidth floor on {comparison.device}", fontsize=14)
    figure.supxlabel(
        "Lower is better; the floor is 1. A dot is a case, a bar the geometric mean. "
        "Labels: mean (worst case).",
        fontsize=10,
    )
    figure.savefig(path, dpi=110)
