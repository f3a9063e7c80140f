"""Power as a function of the solved parameter, with one curve per scenario."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from lmmcheck.report.plots.legends import add_legend, get_series_style, wrap_label
from lmmcheck.study import (
    PowerPoint,
    PowerProblem,
    PowerSolution,
    compute_rate_interval,
    format_scenario,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas


def select_plotted_points(solution: PowerSolution) -> Sequence[PowerPoint]:
    """Omit the distant points of the search, which would compress the axis near the solution."""
    if solution.status != "solved" or not solution.best_point:
        return solution.curve
    max_distance = 2.5 * abs(solution.best_point.value - solution.origin) or math.inf
    return [point for point in solution.curve if abs(point.value - solution.origin) <= max_distance]


def draw_power_curves(
    solutions: Sequence[PowerSolution], problem: PowerProblem, canvas: "Canvas"
) -> None:
    axes = canvas.subplots()
    axes.axhline(problem.target, color="#555555", linewidth=0.8, linestyle=":")
    legend_entries = []
    for index, solution in enumerate(solutions):
        points = select_plotted_points(solution)
        colour, marker = get_series_style(index)
        x, y = [point.value for point in points], [point.power for point in points]
        (curve,) = axes.plot(x, y, color=colour, marker=marker, markersize=4, linewidth=1)
        legend_entries.append((curve, format_scenario(solution.scenario)))
        if points[0].replicates is None:
            curve.set_markevery(0.15)
        else:
            limits = [compute_rate_interval(point.power, point.replicates or 0) for point in points]
            axes.vlines(x, *zip(*limits, strict=True), color=colour, linewidth=1)
        if solution.status == "solved" and solution.best_point:
            axes.vlines(solution.best_point.value, 0, problem.target, color=colour, linestyle="--")
    axes.set(xlabel=wrap_label(problem.parameter, 40), ylabel="Power", ylim=(0, 1.02))
    canvas.set_figheight(3.2)
    if solutions[0].scenario:
        add_legend(canvas, legend_entries)
