"""A measure across the scenarios: curves with Monte Carlo bands, and the exact curve."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
from rich.cells import cell_len

from lmmcheck.array_types import FloatArray
from lmmcheck.report.plots.legends import wrap_label
from lmmcheck.report.plots.scales import (
    PlotSelection,
    add_method_legend,
    get_method_style,
    mark_target,
)
from lmmcheck.study import ScenarioValues, StudyOutcome, format_parameter_value, format_scenario

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas

MAX_PANEL_COUNT = 12
_MAX_TICK_LABEL_COUNT = 8
_EXACT_CURVE_STYLE: dict[str, Any] = {"ls": "--", "linewidth": 1}
_EXACT_POINT_STYLE: dict[str, Any] = {"ls": "", "marker": "_"}


@dataclass(frozen=True)
class ScenarioLayout:
    """One curve for each setting of the parameters other than `axis`.

    If `axis` is None, the scenarios are unconnected points in their original order.
    """

    axis: str | None
    x: FloatArray  # the coordinate of each scenario
    curves: dict[str, list[int]]  # the scenario indices of each curve, in ascending order of `x`

    @classmethod
    def from_scenarios(cls, scenarios: Sequence[ScenarioValues]) -> "ScenarioLayout":
        """Use the numeric parameter with the largest number of distinct values as the axis."""
        value_counts = _count_varying_values(scenarios)
        for axis in sorted(value_counts, key=lambda name: -value_counts[name]):
            if any(isinstance(scenario[axis], str) for scenario in scenarios):
                continue
            x = np.array([scenario[axis] for scenario in scenarios], float)
            curves = defaultdict(list)
            for index in np.argsort(x).tolist():
                setting = {name: scenarios[index][name] for name in value_counts if name != axis}
                curves[format_scenario(setting)].append(index)
            if min(map(len, curves.values())) > 1:
                return cls(axis, x, dict(curves))
        return cls(None, np.arange(1.0, len(scenarios) + 1), {"": list(range(len(scenarios)))})

    def has_panel_per_curve(self, contrast_count: int) -> bool:
        return contrast_count * len(self.curves) <= MAX_PANEL_COUNT


def _count_varying_values(scenarios: Sequence[ScenarioValues]) -> dict[str, int]:
    """Return the number of distinct values of each parameter that has more than one."""
    counts = {name: len({scenario[name] for scenario in scenarios}) for name in scenarios[0]}
    return {name: count for name, count in counts.items() if count > 1}


def draw_grid(selection: PlotSelection, canvas: "Canvas") -> None:
    grid, scale, scenarios, methods, contrasts = selection
    outcome, layout = grid.outcome, ScenarioLayout.from_scenarios(scenarios)
    facets = {"": list(layout.curves.values())}
    if layout.has_panel_per_curve(len(contrasts)):
        facets = {label: [curve] for label, curve in layout.curves.items()}
    panel_count = len(contrasts) * len(facets)
    column_count = 1 if panel_count <= 3 or layout.axis is None else 2
    row_count = math.ceil(panel_count / column_count)
    panel_width = 44 // column_count  # in characters
    canvas.set_figheight(0.6 + (2.6 if row_count == 1 else 1.8) * row_count)
    subplots = canvas.subplots(
        row_count, column_count, sharex=True, sharey=scale.measure != "bias", squeeze=False
    )
    panels, has_exact = list(subplots.flat[:panel_count]), False
    for unused_panel in subplots.flat[panel_count:]:
        unused_panel.remove()
        panels[-column_count].tick_params(labelbottom=True)
    for axes, (contrast, facet) in zip(panels, product(contrasts, facets), strict=True):
        band_opacity = 0.25 / len(facets[facet]) ** 0.7 if layout.axis else None
        for index, method in enumerate(methods):
            cells = [grid.get_cell(scenario, method, contrast) for scenario in scenarios]
            points = scale.build_points(cells)
            has_exact |= bool(outcome.replicates) and not np.isnan(points[3]).all()
            # Unconnected points are offset by method, so that they do not overlap.
            x = layout.x + (0 if layout.axis else 0.5 * ((index + 1) / (len(methods) + 1) - 0.5))
            for curve in facets[facet]:
                _draw_curve(axes, outcome, method, x[curve], points[:, curve], band_opacity)
        title = "\n".join(wrap_label(part, panel_width) for part in (contrast, facet) if part)
        axes.set_title(title, fontsize=10.5 if column_count == 1 else 9)
    canvas.supylabel(scale.label, fontsize="medium")
    for axes in panels[-column_count:]:
        _label_scenarios(canvas, axes, scenarios, layout, panel_width)
    last_column = list(subplots[: panel_count // column_count, -1])
    mark_target(panels, scale, is_horizontal=False, labelled_panels=last_column)
    exact_style = _EXACT_CURVE_STYLE if layout.axis else _EXACT_POINT_STYLE
    add_method_legend(canvas, outcome, methods, exact_style if has_exact else {})


def _draw_curve(
    axes: "Axes",
    outcome: StudyOutcome,
    method: str,
    x: FloatArray,
    points: FloatArray,
    band_opacity: float | None,
) -> None:
    """If `band_opacity` is None, draw unconnected points with error bars."""
    is_curve, is_dense = band_opacity is not None, len(x) > 40
    colour, marker = get_method_style(outcome, method)
    simulated, low, high, exact = points
    if is_curve:
        axes.fill_between(x, low, high, color=colour, alpha=band_opacity, linewidth=0)
    else:
        axes.vlines(x, low, high, color=colour, linewidth=0.5 if is_dense else 1.5)
    axes.plot(
        x,
        simulated if outcome.replicates else exact,
        f"{marker}-" if is_curve else marker,
        color=colour,
        markersize=2 if is_dense else 5,
        markerfacecolor="none" if is_curve else colour,
        linewidth=1.2,
    )
    if outcome.replicates and not np.isnan(exact).all():
        exact_style = _EXACT_CURVE_STYLE if is_curve else _EXACT_POINT_STYLE
        axes.plot(x, exact, color="black", markersize=2 if is_dense else 11, **exact_style)


def _label_scenarios(
    canvas: "Canvas",
    axes: "Axes",
    scenarios: Sequence[ScenarioValues],
    layout: ScenarioLayout,
    panel_width: int,
) -> None:
    """`panel_width` is in characters."""
    names = list(_count_varying_values(scenarios))
    if layout.axis:
        axes.set_xlabel(wrap_label(layout.axis, panel_width))
        values = np.unique(layout.x)
        if len(values) <= _MAX_TICK_LABEL_COUNT:
            spans_decade = values[0] > 0 and values[-1] >= 10 * values[0] and len(values) > 3
            is_log = spans_decade and np.diff(values)[-1] > 3 * np.diff(values)[0]
            axes.set_xscale("log" if is_log else "linear")
            axes.set_xticks(values, _format_tick_labels(values, is_log, panel_width))
            axes.minorticks_off()
    elif len(scenarios) <= _MAX_TICK_LABEL_COUNT and len(names) <= 3:
        labels = [
            [format_parameter_value(scenario[name]) for name in names] for scenario in scenarios
        ]
        width = panel_width // len(scenarios) - 1
        if any(cell_len(word) > width for parts in labels for word in " ".join(parts).split()):
            texts = [wrap_label(" / ".join(parts), 20) for parts in labels]
            axes.set_xticks(layout.x, texts, rotation=90, size=9)
            canvas.set_figheight(canvas.get_figheight() + 1.1)
        else:
            texts = ["\n".join(wrap_label(part, width) for part in parts) for parts in labels]
            axes.set_xticks(layout.x, texts)
        axes.set_xlabel(wrap_label(" / ".join(names), panel_width))
    else:
        axes.locator_params(axis="x", integer=True)
        axes.set_xlabel("Scenario, in the order of the tables")


def _format_tick_labels(values: FloatArray, is_log: bool, panel_width: int) -> list[str]:
    """A label that would overlap the previous one is empty."""
    positions = np.log(values) if is_log else values
    centres = 0.85 * panel_width * positions / np.ptp(positions)
    labels, min_start = [], -math.inf
    for value, centre in zip(values, centres, strict=True):
        label = f"{value:.6g}"
        if centre - len(label) / 2 >= min_start:
            labels.append(label)
            min_start = centre + len(label) / 2 + 0.5
        else:
            labels.append("")
    return labels
