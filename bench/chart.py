"""The bar chart of docs/performance.md."""

import io

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bench.engines import OURS
from bench.results import ModelRow, by_threads, threads_title

BAR_HEIGHT = 0.8 / len(OURS)


def draw_bars(axes: Axes, rows: list[ModelRow]) -> None:
    positions = np.arange(len(rows))
    for index, ours in enumerate(OURS):
        ratios = [row.over_faster_peer(ours.name) for row in rows]
        bars = axes.barh(
            positions + (index - (len(OURS) - 1) / 2) * BAR_HEIGHT,
            [ratio.median for ratio in ratios],
            BAR_HEIGHT,
            xerr=np.transpose(
                [(ratio.median - ratio.low, ratio.high - ratio.median) for ratio in ratios]
            ),
            label=f"Ridgeline in {ours.precision}",
        )
        axes.bar_label(bars, fmt="%.2f", padding=3, fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8, zorder=0)
    axes.set_yticks(positions, [row.case.label for row in rows])
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.set_xlabel("Speed-up over the faster peer in f32")
    axes.margins(x=0.12)
    axes.spines[["top", "right"]].set_visible(False)


def chart_svg(rows: list[ModelRow]) -> str:
    """One panel for each thread count, of the models that count in the mean."""
    groups = by_threads([row for row in rows if row.in_mean])
    figure = Figure(figsize=(2 + 4 * len(groups), 6), layout="constrained")
    panels = figure.subplots(1, len(groups), sharex=True, sharey=True, squeeze=False)[0]
    for axes, (threads, group) in zip(panels, groups.items(), strict=True):
        draw_bars(axes, group)
        axes.set_title(threads_title(threads))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    svg = io.StringIO()
    # Text as text, fixed identifiers and no date keep the file and its diffs small.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "ridgeline"}):
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return svg.getvalue()
