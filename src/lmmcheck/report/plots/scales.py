"""The common parts of a study's plots: a measure as an axis, its target, and the legend."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.report.plots.legends import add_legend, get_series_style
from lmmcheck.study import (
    CalibrationVerdict,
    Performance,
    PerformanceCell,
    PerformanceGrid,
    ScenarioValues,
    StudyOutcome,
    compute_monte_carlo_interval,
    get_best_value,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas

# In the order of an axis of coverage or SE ratio.
_REGION_COLOURS = {
    CalibrationVerdict.ANTICONSERVATIVE: "#fbeee4",
    CalibrationVerdict.CONSERVATIVE: "#e6f0f7",
}


@dataclass(frozen=True)
class MeasureScale:
    """A measure as an axis. Values within `tolerance` of `target` are calibrated."""

    measure: str
    alpha: float
    label: str
    target: float | None = None
    tolerance: float = 0

    def get_entry(self, cell: PerformanceCell) -> Performance | None:
        """A rejection rate has a target only under the null, and a test alone has no interval."""
        if cell.is_test_only and self.measure in ("se_ratio", "coverage"):
            return None
        if self.measure == "rejection" and self.target is not None and not cell.is_null:
            return None
        row = cell.get_measure(self.measure, self.alpha)
        return row if math.isfinite(get_best_value(row)) else None

    def build_points(self, cells: Sequence[PerformanceCell]) -> FloatArray:
        """Return (4, cells): the simulated values, their two 95% limits, and the exact values."""
        points = np.full((4, len(cells)), np.nan)
        for index, row in enumerate(map(self.get_entry, cells)):
            if row and row.exact is not None:
                points[3, index] = row.exact
            if row and (limits := compute_monte_carlo_interval(row)):
                points[:3, index] = row.value, *limits
        return np.where(np.isfinite(points), points, np.nan)


class PlotSelection(NamedTuple):
    """The part of `grid` that one plot shows."""

    grid: PerformanceGrid
    scale: MeasureScale
    scenarios: Sequence[ScenarioValues]
    methods: Sequence[str]
    contrasts: Sequence[str]


def get_method_style(outcome: StudyOutcome, method: str) -> tuple[str, str]:
    """Return the colour and the marker of `method`, which are the same in every plot."""
    return get_series_style([summary.name for summary in outcome.methods].index(method))


def mark_target(
    panels: Sequence["Axes"],
    scale: MeasureScale,
    *,
    is_horizontal: bool,
    labelled_panels: Sequence["Axes"],
) -> None:
    """Shade the two sides of the target, and extend the axis so that their labels fit."""
    first_panel = panels[0]
    set_limits = first_panel.set_xlim if is_horizontal else first_panel.set_ylim
    if scale.target is None:
        set_limits(-0.03, 1.03)
        return
    if scale.measure == "bias":
        for axes in panels:
            (axes.axvline if is_horizontal else axes.axhline)(0, color="#555555", linewidth=0.8)
        return
    low, high = first_panel.get_xlim() if is_horizontal else first_panel.get_ylim()
    half_width = max(scale.target - low, high - scale.target, 4 * scale.tolerance)
    upper_margin = max(half_width * (0.7 if is_horizontal else 0.45), 2 * scale.tolerance)
    low, high = min(low, scale.target - 0.8 * half_width), max(high, scale.target + upper_margin)
    lower_region, upper_region = _REGION_COLOURS
    if scale.measure == "rejection":
        low = max(low, -0.15 * half_width)
        lower_region, upper_region = upper_region, lower_region
    set_limits(low, high)
    # Ticks and shading are restricted to the possible values of the measure.
    minimum = max(low, 0)
    maximum = min(high, 1) if scale.measure == "coverage" else high
    axis = first_panel.xaxis if is_horizontal else first_panel.yaxis
    ticks = axis.get_majorticklocs()
    axis.set_ticks([tick for tick in ticks if minimum <= round(tick, 9) <= maximum])
    regions = {
        lower_region: (minimum, scale.target - scale.tolerance),
        upper_region: (scale.target + scale.tolerance, maximum),
    }
    for axes in panels:
        draw_span = axes.axvspan if is_horizontal else axes.axhspan
        draw_line = axes.axvline if is_horizontal else axes.axhline
        for verdict, limits in regions.items():
            draw_span(*limits, color=_REGION_COLOURS[verdict], linewidth=0, zorder=0)
        draw_line(scale.target, color="#555555", linewidth=0.8, zorder=1)
    target_position = (scale.target - low) / (high - low)
    positions = {lower_region: 0, CalibrationVerdict.CALIBRATED: target_position, upper_region: 1}
    for axes in labelled_panels:
        _label_regions(axes, positions, is_horizontal)


def _label_regions(
    axes: "Axes", positions: dict[CalibrationVerdict, float], is_horizontal: bool
) -> None:
    """`positions` has the three labels in ascending order, in axes coordinates."""
    for index, (verdict, position) in enumerate(positions.items()):
        if is_horizontal:
            alignment = ("left", "center", "right")[index]
            axes.text(position, 1.03, verdict.value, transform=axes.transAxes, ha=alignment, size=9)
        elif verdict.is_miscalibrated or 0.38 < position < 0.62:  # Otherwise two would overlap.
            alignment = ("bottom", "center", "top")[index]
            text = verdict.replace(" ", "\n")
            axes.text(1.01, position, text, transform=axes.transAxes, va=alignment, size=9)


def add_method_legend(
    canvas: "Canvas", outcome: StudyOutcome, methods: Sequence[str], exact_style: dict[str, Any]
) -> None:
    from matplotlib.lines import Line2D

    entries = []
    for method in methods:
        colour, marker = get_method_style(outcome, method)
        entries.append((Line2D([], [], color=colour, marker=marker), method))
    if exact_style:
        entries.append((Line2D([], [], color="black", **exact_style), "exact value"))
    add_legend(canvas, entries)
