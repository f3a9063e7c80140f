"""Each replicate's contribution to the measures that are means, such as 1 if it covers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.model import Estimates, compute_t_half_width

# The measures that are means and depend on alpha. Methods are compared on the first three.
ALPHA_DEPENDENT_MEASURES = (
    "coverage",
    "rejection",
    "interval_width",
    "noncoverage_below",
    "noncoverage_above",
)
# An unbounded interval has this width, so that sums of squares stay finite.
MAX_INTERVAL_WIDTH = 1e120
# A p value equal to alpha rejects, also if rounding raises it: 1 - 190 / 200 exceeds 0.05.
_P_TOLERANCE = 1e-10

ScoreKey = tuple[str, float | None]


def list_score_keys(alphas: Sequence[float], *, paired: bool = False) -> list[ScoreKey]:
    """The measure and alpha of each row of `Scores.values`. The paired ones come first."""
    measures = ALPHA_DEPENDENT_MEASURES[:3] if paired else ALPHA_DEPENDENT_MEASURES
    return [
        ("bias", None),
        ("mse", None),
        *((name, alpha) for name in measures for alpha in alphas),
    ]


@dataclass(frozen=True)
class Scores:
    """Of one method for one contrast. The last axis is the replicate; NaN is missing."""

    values: FloatArray  # (keys, replicates)
    se: FloatArray
    lower: FloatArray  # (alphas, replicates), minus the true value; `upper` likewise
    upper: FloatArray

    @property
    def error(self) -> FloatArray:
        return np.asarray(self.values[0])

    @classmethod
    def from_estimates(
        cls, estimates: Estimates, truth: FloatArray, alphas: Sequence[float]
    ) -> "Scores":
        levels, nan_values = np.array(alphas)[:, None], np.full(len(truth), np.nan)
        values = np.empty((2 + len(ALPHA_DEPENDENT_MEASURES) * len(alphas), len(truth)))
        covered, rejected, width, below, above = values[2:].reshape(-1, len(alphas), len(truth))
        estimate = nan_values if estimates.estimate is None else estimates.estimate
        se = nan_values if estimates.se is None else estimates.se
        error = np.subtract(estimate, truth, out=values[0])
        np.square(error, out=values[1])
        rejected[:] = np.nan
        if estimates.lower is not None and estimates.upper is not None:
            lower, upper = estimates.lower.T - truth, estimates.upper.T - truth
        else:
            half_width = compute_t_half_width(
                se, nan_values if estimates.df is None else estimates.df, alphas
            )
            lower, upper = error - half_width, error + half_width
            rejected[:] = np.abs(estimate) > half_width
        np.minimum(upper - lower, MAX_INTERVAL_WIDTH, out=width)
        below[:], above[:] = upper < 0, lower > 0
        np.subtract(1 - below, above, out=covered)
        if (is_missing := np.isnan(width)).any():
            for row in (covered, rejected, below, above):
                row[is_missing] = np.nan
        if estimates.p_value is not None:
            rejected[:] = np.where(
                np.isnan(estimates.p_value),
                np.nan,
                estimates.p_value <= levels * (1 + _P_TOLERANCE),
            )
        return cls(values, se, lower, upper)
