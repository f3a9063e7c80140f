"""The correlation matrix C(ρ) of all residuals, as a square root and two derivatives.

Exchangeable and Markov structures have closed forms, which stay accurate as C nears a singular
matrix. Any other is its textbook matrix, factorised and differentiated numerically.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import ClassVar

import numpy as np

from lmmcheck.array_types import BoolArray, FloatArray
from lmmcheck.errors import InputError
from lmmcheck.language import TimeScale
from lmmcheck.oracle.dataset import Dataset
from lmmcheck.oracle.structures import build_textbook_correlation

# Central differences with these steps are accurate to about 1e-10 and 1e-8.
_FIRST_DIFFERENCE_STEP = 1e-5
_SECOND_DIFFERENCE_STEP = 1e-4


@dataclass(frozen=True)
class CorrelationMatrix(ABC):
    """ρ and its bounds are (parameters,)."""

    # Whether there is one ρ, at whose upper bound of 1 adjacent rows are equal.
    has_ridge: ClassVar[bool] = True

    lower: FloatArray
    upper: FloatArray
    time_step: float  # the unit of time in which ρ is expressed

    @property
    def search_lower(self) -> FloatArray:
        """The lower bounds for the optimizer."""
        return self.lower

    @abstractmethod
    def compute_root(self, rho: FloatArray) -> FloatArray:
        """Compute F with FF' = C. It is NaN if C is not positive definite."""

    @abstractmethod
    def compute_derivatives(self, rho: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Compute ∂C/∂ρ[i] as (k, rows, rows), and ∂²C/∂ρ[i]∂ρ[j] as (k, k, rows, rows)."""


@dataclass(frozen=True)
class CompoundSymmetry(CorrelationMatrix):
    """C = (1 − ρ) I + ρ J in a unit of m rows, for −1/(m − 1) < ρ < 1."""

    is_same_unit: BoolArray

    @property
    def search_lower(self) -> FloatArray:
        """Just above the ρ at which the mean of the largest unit has no variance."""
        return (1 - 1e-10) * self.lower

    def compute_root(self, rho: FloatArray) -> FloatArray:
        """Unit means have the eigenvalue 1 + (m − 1)ρ, and deviations from them have 1 − ρ."""
        m = self.is_same_unit.sum(axis=1)
        means = self.is_same_unit / m
        deviations = np.eye(len(m)) - means
        return np.asarray(np.sqrt(1 + (m - 1) * rho) * means + np.sqrt(1 - rho) * deviations)

    def compute_derivatives(self, rho: FloatArray) -> tuple[FloatArray, FloatArray]:
        first = self.is_same_unit - np.eye(len(self.is_same_unit))
        return first[None], np.zeros((1, 1, *first.shape))


@dataclass(frozen=True)
class Autoregressive(CorrelationMatrix):
    """C[j, k] = ρ^lag[j, k] in a unit. Lags are in units of `time_step`, and none is in (0, 1)."""

    lag: FloatArray  # 0 between units
    is_not_earlier: BoolArray  # row j is row k, or comes after it in its unit
    gap: FloatArray  # the lag since the unit's previous row; infinite for its first

    def compute_root(self, rho: FloatArray) -> FloatArray:
        """Row k brings an innovation of variance 1 − ρ^(2 gap), which then decays as ρ^lag."""
        innovation = np.ones(len(self.gap))
        has_previous = np.isfinite(self.gap)
        if rho[0] != 0:
            innovation[has_previous] = -np.expm1(2 * self.gap[has_previous] * np.log(abs(rho)))
        return np.asarray(self.is_not_earlier * rho**self.lag * np.sqrt(innovation))

    def compute_derivatives(self, rho: FloatArray) -> tuple[FloatArray, FloatArray]:
        lag = self.lag
        # At ρ = 0 the second derivative is infinite for a lag between 1 and 2. It is left out.
        is_curved = lag > 1 if rho[0] != 0 else lag >= 2
        first = lag * rho ** np.maximum(lag - 1, 0)
        second = is_curved * lag * (lag - 1) * rho ** (is_curved * (lag - 2))
        return first[None], second[None, None]


@dataclass(frozen=True)
class TextbookCorrelation(CorrelationMatrix):
    has_ridge = False

    data: Dataset

    def compute_root(self, rho: FloatArray) -> FloatArray:
        matrix = build_textbook_correlation(self.data, rho)
        try:
            return np.asarray(np.linalg.cholesky(matrix), dtype=np.float64)
        except np.linalg.LinAlgError:
            return np.full(matrix.shape, np.nan)

    def compute_derivatives(self, rho: FloatArray) -> tuple[FloatArray, FloatArray]:
        def compute_difference(center: FloatArray, offset: FloatArray) -> FloatArray:
            above = build_textbook_correlation(self.data, center + offset)
            below = build_textbook_correlation(self.data, center - offset)
            return np.asarray((above - below) / (2 * offset.sum()))

        identity = np.eye(len(rho))
        first = np.array([compute_difference(rho, _FIRST_DIFFERENCE_STEP * e) for e in identity])
        second = np.empty((len(rho), *first.shape))
        offsets = _SECOND_DIFFERENCE_STEP * identity
        for i, j in combinations_with_replacement(range(len(rho)), 2):
            above = compute_difference(rho + offsets[i], offsets[j])
            below = compute_difference(rho - offsets[i], offsets[j])
            second[i, j] = second[j, i] = (above - below) / (2 * _SECOND_DIFFERENCE_STEP)
        return first, second


def build_correlation_matrix(data: Dataset) -> CorrelationMatrix | None:
    """Return None for independent residuals. Unstructured ones are an `EffectsComponent`."""
    structure = data.structure
    if structure.is_independent:
        return None
    is_same_unit, upper = data.unit[:, None] == data.unit, np.ones(1)
    if structure.is_exchangeable:
        lower = -upper / max(is_same_unit.sum(axis=1).max() - 1, 1)
        return CompoundSymmetry(lower, upper, 1.0, is_same_unit)
    elapsed = is_same_unit * (data.time[:, None] - data.time)
    is_not_earlier = is_same_unit & (elapsed >= 0)
    has_time = structure.time_scale is not TimeScale.NONE
    if has_time and (is_not_earlier & is_not_earlier.T).sum() > len(elapsed):
        raise InputError(
            "Two rows of one unit share a time, so their residuals would be equal. "
            "Average them, or correct the times."
        )
    if not structure.is_markov:
        return TextbookCorrelation(*structure.get_bounds(), 1.0, data)
    gap = np.where(elapsed > 0, elapsed, np.inf).min(axis=1)
    # Continuous time is counted in shortest gaps, so that its units do not matter.
    is_continuous = structure.time_scale is TimeScale.CONTINUOUS
    step = float(gap.min()) if is_continuous and elapsed.any() else 1.0
    lower = np.zeros(1) if is_continuous else -upper
    return Autoregressive(lower, upper, step, np.abs(elapsed) / step, is_not_earlier, gap / step)
