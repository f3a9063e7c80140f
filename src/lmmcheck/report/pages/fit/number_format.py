"""Numbers as a model summary prints them: each column has a common number of decimals."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from lmmcheck.report.formatting import MISSING_TEXT

DF_NAMES = {
    "satterthwaite": "Satterthwaite df",
    "kenward-roger": "Kenward-Roger df",
    "residual": "residual df",
    "normal": "infinite df",
}
T_HEADER = ("Estimate", "Std. Error", "df", "t value", "Pr(>|t|)")

_MAX_CELL_WIDTH = 11


def format_fixed(value: float, decimals: int) -> str:
    return MISSING_TEXT if math.isnan(value) else f"{value:z.{decimals}f}"


def format_aligned(
    values: Iterable[float], reference_values: Iterable[float] | None = None
) -> list[str]:
    """Format `values` with the decimals that give four digits of the smallest reference value.

    `reference_values` defaults to `values`. If a cell would be too wide, all cells use scientific
    notation.
    """
    values = list(values)
    reference_values = values if reference_values is None else reference_values
    magnitudes = [abs(value) for value in reference_values if value and math.isfinite(value)]
    exponent = int(f"{min(magnitudes, default=1):.3e}".partition("e")[2])
    cells = [format_fixed(value, max(0, 3 - exponent)) for value in values]
    if all(len(cell) <= _MAX_CELL_WIDTH for cell in cells):
        return cells
    return [
        f"{value:.4e}" if value and math.isfinite(value) else format_fixed(value, 0)
        for value in values
    ]


def format_p_value(p_value: float) -> str:
    if math.isnan(p_value) or p_value >= 0.001:
        return format_fixed(p_value, 4)
    return f"{p_value:.1e}" if p_value > 1e-16 else "<1e-16"


def format_confidence_level(alpha: float) -> str:
    return f"{100 * (1 - alpha):.10g}%"


def format_t_rows(tests: Sequence[Mapping[str, Any]]) -> list[tuple[str, ...]]:
    """Return the cells of the `T_HEADER` columns for each test."""
    ses = [test["se"] for test in tests]
    estimates = format_aligned((test["estimate"] for test in tests), ses)
    rows: list[tuple[str, ...]] = []
    for estimate, se, test in zip(estimates, format_aligned(ses), tests, strict=True):
        df, t = format_fixed(test["df"], 1), format_fixed(test["t"], 3)
        rows.append((estimate, se, df, t, format_p_value(test["p"])))
    return rows
