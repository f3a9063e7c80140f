"""Random columns with the structure that mixed models describe, for a search over data."""

from collections.abc import Sequence

import numpy as np

from lmmcheck.array_types import FloatArray, IntArray

# Each component's SD is log-uniform within this factor of the residual SD, so ICCs span 0 to 1.
_MAX_SD_RATIO = 30.0
# Group effects mask a negative residual correlation, so this proportion of draws has none.
_RESIDUAL_ONLY_PROPORTION = 0.25


def draw_clustered_column(
    row_count: int,
    groupings: Sequence[IntArray],
    covariates: Sequence[FloatArray],
    rng: np.random.Generator,
) -> FloatArray:
    """Draw residuals plus random intercepts, slopes and fixed effects, scaled to lie in [0, 1].

    Parameters
    ----------
    row_count : int
        The length of the result.
    groupings : sequence of ndarray
        Each grouping's code for every row, from 0.
    covariates : sequence of ndarray
        Numeric columns. A missing value counts as the mean.
    rng : Generator
        The source of the draws.
    """

    def draw_sd(probability: float) -> float:
        """Return zero with probability 1 - `probability`."""
        return float(_MAX_SD_RATIO ** rng.uniform(-0.5, 1)) if rng.random() < probability else 0.0

    if rng.random() < _RESIDUAL_ONLY_PROPORTION:
        kind = str(rng.choice(["serial", "serial", "negative", "heteroscedastic"]))
        return _scale_to_unit_interval(_draw_residuals(kind, row_count, groupings, rng))
    kind = str(rng.choice(["serial", "heteroscedastic", "independent", "independent"]))
    column = _draw_residuals(kind, row_count, groupings, rng)
    standardized = [_standardize_values(covariate) for covariate in covariates]
    for covariate in standardized:
        column += draw_sd(0.4) * rng.normal() * covariate
    for codes in groupings:
        group_count = int(codes.max()) + 1
        column += draw_sd(0.7) * rng.normal(size=group_count)[codes]
        for covariate in standardized:
            column += draw_sd(0.3) * rng.normal(size=group_count)[codes] * covariate
            # A contextual effect: the slope between groups differs from the slope within them.
            column += draw_sd(0.15) * rng.normal() * _compute_group_means(covariate, codes)
    return _scale_to_unit_interval(column)


def _scale_to_unit_interval(column: FloatArray) -> FloatArray:
    return np.asarray((column - column.min()) / (np.ptp(column) or 1))


def _draw_residuals(
    kind: str, row_count: int, groupings: Sequence[IntArray], rng: np.random.Generator
) -> FloatArray:
    """Independent, serially correlated, negatively correlated within groups, or heteroscedastic."""
    residuals = rng.normal(size=row_count)
    codes = np.zeros(row_count, np.intp)
    if groupings:
        codes = groupings[int(rng.integers(len(groupings)))]
    if kind == "serial":
        # The cube root favours strong correlations of either sign.
        rho, last_residuals = np.cbrt(rng.uniform(-1, 1)), np.zeros(codes.max() + 1)
        for row_index, code in enumerate(codes):
            residuals[row_index] += rho * last_residuals[code]
            last_residuals[code] = residuals[row_index]
    elif kind == "negative":
        residuals -= rng.uniform(0.5, 1) * _compute_group_means(residuals, codes)
    elif kind == "heteroscedastic":
        residuals *= rng.lognormal(size=codes.max() + 1)[codes]
    return residuals


def _compute_group_means(values: FloatArray, codes: IntArray) -> FloatArray:
    return np.asarray(np.bincount(codes, values)[codes] / np.bincount(codes)[codes])


def _standardize_values(values: FloatArray) -> FloatArray:
    if not (is_finite := np.isfinite(values)).any():
        return np.zeros(len(values))
    centered = np.where(is_finite, values - values[is_finite].mean(), 0)
    return np.asarray(centered / (centered.std() or 1))
