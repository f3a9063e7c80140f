"""The plots of a study: each main measure against its target, and the zip plot."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from lmmcheck.report.document import Figure
from lmmcheck.report.plots.legends import wrap_label
from lmmcheck.report.plots.scales import (
    MeasureScale,
    PlotSelection,
    add_method_legend,
    get_method_style,
    mark_target,
)
from lmmcheck.report.plots.scenario_grid import MAX_PANEL_COUNT, ScenarioLayout, draw_grid
from lmmcheck.report.plots.zip_plot import build_zip_figures
from lmmcheck.report.usable_fits import describe_usable_fits
from lmmcheck.study import (
    RATE_TOLERANCE,
    SE_RATIO_TOLERANCE,
    PerformanceCell,
    PerformanceGrid,
    format_scenario,
    get_scenario_key,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

# A larger plot is illegible, so it is truncated and its caption refers to the tables.
_MAX_METHOD_COUNT, _MAX_ROW_COUNT = 12, 48


def build_study_figures(grid: PerformanceGrid, *, with_bias: bool) -> Iterator[Figure]:
    alpha = grid.outcome.alphas[0]
    interval, test = f"the {100 * (1 - alpha):g}% interval", f"the {100 * alpha:g}% test"
    tolerance = RATE_TOLERANCE * alpha
    scales = {
        "se-ratio": MeasureScale("se_ratio", alpha, "Model SE / true SE", 1, SE_RATIO_TOLERANCE),
        "coverage": MeasureScale(
            "coverage", alpha, f"Coverage of {interval}", 1 - alpha, tolerance
        ),
        **({"bias": MeasureScale("bias", alpha, "Bias", 0)} if with_bias else {}),
        "size": MeasureScale(
            "rejection", alpha, f"True nulls rejected by {test}", alpha, tolerance
        ),
        "power": MeasureScale("rejection", alpha, f"Power of {test}"),
    }
    for name, scale in scales.items():
        cells = [cell for cell in grid if scale.get_entry(cell)]
        if name == "power":  # The curve of a non-null contrast includes its null scenarios.
            nonnull_contrasts = {cell.contrast for cell in cells if not cell.is_null}
            cells = [cell for cell in cells if cell.contrast in nonnull_contrasts]
        if cells:
            yield _build_figure(grid, name, scale, cells)
    yield from build_zip_figures(grid)


def _build_figure(
    grid: PerformanceGrid, name: str, scale: MeasureScale, cells: Sequence[PerformanceCell]
) -> Figure:
    outcome = grid.outcome
    all_methods = list(dict.fromkeys(cell.method for cell in cells))
    all_contrasts = list(dict.fromkeys(cell.contrast for cell in cells))
    keys = {get_scenario_key(cell.scenario) for cell in cells}
    scenarios = [scenario for scenario in outcome.scenarios if get_scenario_key(scenario) in keys]
    is_single, layout = len(scenarios) == 1, ScenarioLayout.from_scenarios(scenarios)
    methods = all_methods[:_MAX_METHOD_COUNT]
    contrasts = all_contrasts[: _MAX_ROW_COUNT // len(methods) if is_single else MAX_PANEL_COUNT]
    constants = {
        parameter: value
        for parameter, value in scenarios[0].items()
        if all(scenario[parameter] == value for scenario in scenarios)
    }
    caption = (
        f"{scale.label}, with {format_scenario(constants)}." if constants else f"{scale.label}."
    )
    if outcome.replicates:
        shape = "Bands" if layout.axis else "Bars"
        caption += f" {shape} are 95% Monte Carlo intervals, and may be too narrow to see."
    if not is_single and not layout.has_panel_per_curve(len(contrasts)):
        caption += " A method has a curve for each setting of the other parameters."
    if name == "power":
        caption += " A test that is too confident gains power falsely."
    if methods != all_methods or contrasts != all_contrasts:
        caption += " The other methods and contrasts are in the tables."
    plotted_cells = (
        cell for cell in cells if cell.method in methods and cell.contrast in contrasts
    )
    caption += describe_usable_fits(outcome, map(scale.get_entry, plotted_cells))
    draw = _draw_single_scenario if is_single else draw_grid
    selection = PlotSelection(grid, scale, scenarios, methods, contrasts)
    return Figure(name, caption, partial(draw, selection))


def _draw_single_scenario(selection: PlotSelection, canvas: "Canvas") -> None:
    """Draw one row per contrast, with a bar from the target to the value of each method."""
    grid, scale, scenarios, methods, contrasts = selection
    outcome = grid.outcome
    row_height = max(0.55, 0.17 * (len(methods) + 1))
    canvas.set_figheight(0.9 + row_height * len(contrasts))
    axes, has_exact = canvas.subplots(), False
    for index, method in enumerate(methods):
        colour, marker = get_method_style(outcome, method)
        cells = [grid.get_cell(scenarios[0], method, contrast) for contrast in contrasts]
        simulated, low, high, exact = scale.build_points(cells)
        y = np.arange(len(contrasts)) + (index + 1) / (len(methods) + 1) - 0.5
        if scale.target is not None:
            bar_ends = np.where(np.isnan(simulated), exact, simulated)
            axes.hlines(y, scale.target, bar_ends, color=colour, linewidth=6, alpha=0.3)
        axes.hlines(y, low, high, color=colour, linewidth=2)
        axes.plot(simulated if outcome.replicates else exact, y, marker, color=colour, markersize=6)
        if outcome.replicates:
            axes.plot(exact, y, "|", color="black", markersize=13, markeredgewidth=1.2)
            has_exact |= not np.isnan(exact).all()
    axes.set_yticks(range(len(contrasts)), [wrap_label(name, 14) for name in contrasts])
    axes.set(ylim=(len(contrasts) - 0.5, -0.5), xlabel=scale.label, ylabel="Contrast")
    axes.tick_params(axis="y", length=0)
    for boundary in np.arange(len(contrasts) - 1) + 0.5:
        axes.axhline(boundary, color="#cccccc", linewidth=0.6)
    mark_target([axes], scale, is_horizontal=True, labelled_panels=[axes])
    exact_style = {"marker": "|", "markersize": 13, "ls": ""}
    add_method_legend(canvas, outcome, methods, exact_style if has_exact else {})
