"""The observed and the fitted profile of each unit of a fit."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from lmmcheck.analysis import UnitProfiles
from lmmcheck.array_types import IntArray
from lmmcheck.errors import InputError
from lmmcheck.output import require_owned_files
from lmmcheck.report.figure_style import create_figure, draw_svg
from lmmcheck.report.plots.legends import COLOURS, add_legend, wrap_label

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas

_MAX_UNIT_COUNT = 300
_MAX_POSITION_COUNT = 30  # for means and tick labels
_PLOT_SUFFIXES = (".svg", ".png", ".pdf")
# The metadata by which `require_owned_files` identifies a plot that may be overwritten.
_SIGNATURE_METADATA = {".png": {"Software": "lmmcheck"}, ".pdf": {"Creator": "lmmcheck"}}


def save_profiles(profiles: UnitProfiles, path: Path) -> None:
    require_plot_path(path)
    try:
        if path.suffix.lower() == ".svg":
            path.write_text(
                draw_svg(partial(_draw_profiles, profiles), "profiles"), encoding="utf-8"
            )
        else:
            with create_figure("profiles") as figure:
                _draw_profiles(profiles, figure)
                figure.savefig(path, dpi=200, metadata=_SIGNATURE_METADATA[path.suffix.lower()])
    except OSError as error:
        raise InputError(
            f"Cannot write {str(path)!r}: {error.strerror}. Use another path."
        ) from None


def require_plot_path(path: Path) -> None:
    if path.suffix.lower() not in _PLOT_SUFFIXES:
        raise InputError(f"plot: End the name {str(path)!r} in .svg, .png or .pdf.")
    if not path.parent.is_dir():
        raise InputError(f"plot: There is no directory {str(path.parent)!r}. Create it first.")
    require_owned_files([path], "--plot")


def _draw_profiles(profiles: UnitProfiles, canvas: "Canvas") -> None:
    unit_codes, unit_count = profiles.units.codes, len(profiles.units.levels)
    spaced_codes = np.linspace(0, unit_count - 1, min(unit_count, _MAX_UNIT_COUNT))
    plotted_codes = np.unique(spaced_codes.round().astype(int))
    row_indices = np.flatnonzero(np.isin(unit_codes, plotted_codes))
    row_indices = row_indices[np.lexsort((profiles.position[row_indices], unit_codes[row_indices]))]
    indices_by_unit = np.split(row_indices, np.flatnonzero(np.diff(unit_codes[row_indices])) + 1)
    arm_codes = profiles.arms.codes if profiles.arms else np.zeros(len(unit_codes), dtype=np.intp)

    canvas.set_size_inches(8, 4.1)
    values_by_title = {"Observed": profiles.observed, "Fitted": profiles.fitted}
    panels = canvas.subplots(1, 2, sharex=True, sharey=True)
    style: dict[str, Any] = {"alpha": 0.5 if len(plotted_codes) < 50 else 0.25, "linewidth": 0.8}
    for axes, (title, values) in zip(panels, values_by_title.items(), strict=True):
        for indices in indices_by_unit:
            x, colour = profiles.position[indices], _get_arm_colour(arm_codes[indices[0]])
            axes.plot(x, values[indices], ".-", color=colour, markersize=3, **style)
        if _has_common_positions(profiles):
            _draw_means(axes, profiles, arm_codes)
        axes.set(title=title, xlabel=wrap_label(profiles.position_name, 36))
        if profiles.ticks and len(profiles.ticks) <= _MAX_POSITION_COUNT:
            labels = [wrap_label(tick, 14) for tick in profiles.ticks]
            rotation = 45 if len("".join(labels)) > 30 else 0
            axes.set_xticks(range(len(labels)), labels, rotation=rotation)
    panels[0].set_ylabel(wrap_label(profiles.response, 36))
    count_text = f"the {unit_count}"
    if len(plotted_codes) < unit_count:
        count_text = f"{len(plotted_codes)} of the {unit_count:,}"
    title = f"One line for each of {count_text} levels of {profiles.units.name}"
    canvas.suptitle(wrap_label(title, 76))
    _draw_legend(canvas, profiles)


def _get_arm_colour(arm_code: int) -> str:
    return COLOURS[(1, 0, 2, 3, 4, 5)[arm_code]]


def _has_common_positions(profiles: UnitProfiles) -> bool:
    return len(np.unique(profiles.position)) <= _MAX_POSITION_COUNT


def _draw_means(axes: "Axes", profiles: UnitProfiles, arm_codes: IntArray) -> None:
    for arm_code in np.unique(arm_codes):
        is_in_arm = arm_codes == arm_code
        positions, codes = np.unique(profiles.position[is_in_arm], return_inverse=True)
        means = np.bincount(codes, profiles.population[is_in_arm]) / np.bincount(codes)
        axes.plot(positions, means, color="white", linewidth=4.5)
        axes.plot(positions, means, color=_get_arm_colour(arm_code), linewidth=2.5)


def _draw_legend(canvas: "Canvas", profiles: UnitProfiles) -> None:
    from matplotlib.lines import Line2D

    entries = []
    if arms := profiles.arms:
        entries = [
            (Line2D([], [], color=_get_arm_colour(code)), f"{arms.name} = {level}")
            for code, level in enumerate(arms.levels)
        ]
    if _has_common_positions(profiles):
        colour = "#555555" if arms else _get_arm_colour(0)
        entries.append((Line2D([], [], color=colour, linewidth=2.5), "Mean of the fixed part"))
    if entries:
        add_legend(canvas, entries)
