"""The zip plot of Morris, White and Crowther (2019): intervals ranked by |error| / half-width."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import zip_longest
from typing import TYPE_CHECKING

import numpy as np

from lmmcheck.report.document import Figure
from lmmcheck.report.plots.legends import COLOURS, wrap_label
from lmmcheck.report.usable_fits import describe_usable_fits
from lmmcheck.study import Intervals, PerformanceGrid, format_scenario, get_best_value

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas

_MAX_METHOD_COUNT, _MAX_CONTRAST_COUNT, _MAX_COLUMN_COUNT = 6, 3, 3
_NONCOVERING_COLOUR, _COVERING_COLOUR = COLOURS[0], "#8fb4d0"


def build_zip_figures(grid: PerformanceGrid) -> Iterator[Figure]:
    """Plot the scenario with the lowest coverage, for its lowest methods and contrasts."""
    outcome, alpha = grid.outcome, grid.outcome.alphas[0]
    candidates = []
    for sample in outcome.intervals:
        cell = grid.get_cell(sample.scenario, sample.method, sample.contrast)
        coverage = cell.get_measure("coverage", alpha)
        if coverage and not cell.is_test_only and len(sample.error) > 1:
            candidates.append((get_best_value(coverage), sample))
    if not candidates:
        return
    candidates.sort(key=lambda pair: pair[0])
    scenario = candidates[0][1].scenario
    samples = [sample for _, sample in candidates if sample.scenario == scenario]
    methods = list(dict.fromkeys(sample.method for sample in samples))
    contrasts = list(dict.fromkeys(sample.contrast for sample in samples))
    caption = (
        f"The first {max(len(sample.error) for sample in samples):,} intervals, less the true "
        "value and ranked by how nearly they miss it. Misses are orange, and should begin at the "
        "dashed line. Very long intervals are cut off."
    )
    if len(outcome.scenarios) > 1:
        caption += f" This is the scenario with the lowest coverage: {format_scenario(scenario)}."
    if len(methods) > _MAX_METHOD_COUNT or len(contrasts) > _MAX_CONTRAST_COUNT:
        caption += " Only the methods and contrasts with the lowest coverage are shown."
    del methods[_MAX_METHOD_COUNT:], contrasts[_MAX_CONTRAST_COUNT:]
    methods = [method.name for method in outcome.methods if method.name in methods]
    contrasts = [contrast.name for contrast in outcome.contrasts if contrast.name in contrasts]
    cells = (grid.get_cell(scenario, method, name) for method in methods for name in contrasts)
    caption += describe_usable_fits(
        outcome, (cell.get_measure("coverage", alpha) for cell in cells)
    )
    yield Figure("zip", caption, partial(_draw_zip_plot, samples, methods, contrasts, alpha))


def _draw_zip_plot(
    samples: Sequence[Intervals],
    methods: Sequence[str],
    contrasts: Sequence[str],
    alpha: float,
    canvas: "Canvas",
) -> None:
    rows_per_contrast = math.ceil(len(methods) / _MAX_COLUMN_COUNT)
    column_count = math.ceil(len(methods) / rows_per_contrast)
    row_count = rows_per_contrast * len(contrasts)
    canvas.set_figheight(0.5 + 1.75 * row_count)
    subplots = canvas.subplots(row_count, column_count, sharey=True, squeeze=False)
    for panels, contrast in zip(subplots.reshape(len(contrasts), -1), contrasts, strict=True):
        by_method = {sample.method: sample for sample in samples if sample.contrast == contrast}
        limits = np.abs(
            np.concatenate([[*sample.lower, *sample.upper] for sample in by_method.values()])
        )
        half_width = 1.3 * float(np.quantile([0, *limits[limits < 1e100]], 0.9)) or 1
        for axes, method in zip_longest(panels, methods):
            axes.set(xlim=(-half_width, half_width), ylim=(0, 100))
            axes.locator_params(axis="x", nbins=3, steps=[1, 2, 5, 10])
            axes.tick_params(labelsize=9)
            if method in by_method:
                axes.set_title(wrap_label(method, 45 // column_count), fontsize=9.5)
                _draw_intervals(axes, by_method[method], half_width, alpha)
            else:
                axes.set_axis_off()
        for axes in panels[::column_count]:
            axes.set_ylabel(wrap_label(contrast, 16))
    canvas.supxlabel("Interval less the true value", fontsize="medium")
    canvas.supylabel("Centile", fontsize="medium")


def _draw_intervals(axes: "Axes", sample: Intervals, half_width: float, alpha: float) -> None:
    is_valid = ~np.isnan(sample.lower)
    error, lower, upper = sample.error[is_valid], sample.lower[is_valid], sample.upper[is_valid]
    is_noncovering = (lower > 0) | (upper < 0)
    # The error over the distance to the limit on the truth's side: |t| / its critical value.
    with np.errstate(divide="ignore", invalid="ignore"):
        relative_error = np.nan_to_num(error / (error - np.where(error > 0, lower, upper)))
    order = np.lexsort([np.abs(relative_error), is_noncovering])
    centiles = 100 * (np.arange(len(order)) + 0.5) / len(order)
    line_width = min(150 / max(len(order), 1), 2)  # in points, so that adjacent segments touch
    # One NaN-separated path per colour keeps the file small.
    segments = np.clip([lower[order], upper[order], np.nan * centiles], -half_width, half_width).T
    masks = {_COVERING_COLOUR: ~is_noncovering[order], _NONCOVERING_COLOUR: is_noncovering[order]}
    for colour, mask in masks.items():
        x, y = segments[mask].ravel(), np.repeat(centiles[mask], 3)
        axes.plot(x, y, color=colour, linewidth=line_width, solid_capstyle="projecting")
    axes.axvline(0, color="#555555", linewidth=0.8)
    axes.axhline(100 * (1 - alpha), color="black", linewidth=0.8, linestyle="--")
