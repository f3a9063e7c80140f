"""A model evaluated at given variances: all that the checks of a fit record compare with.

The oracle implements it, and the engine does for data that are too large for dense matrices.
"""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from lmmcheck.array_types import BoolArray, FloatArray
from lmmcheck.language import EstimationMethod, TimeScale
from lmmcheck.model import Variances
from lmmcheck.oracle import Dataset, InformationKind, WaldTest

# An SD, of standardised effects and in residual SDs, below which a fit is as good as singular.
NEARLY_ZERO = 1e-2
_EXTREME_CORRELATION = 0.98
_MAX_GAP_ROW_COUNT = 2_000  # rows from which the typical gap in time is taken
_MIN_CURVATURE = 1e-8


class UndeterminedError(Exception):
    """On this fit the number has no one right value. The message says why."""


class ReferenceFit(ABC):
    data: Dataset
    method: EstimationMethod
    variances: Variances
    is_indefinite: bool  # whether some G has a negative eigenvalue beyond rounding error
    loglik: float
    coef: FloatArray  # zero for an aliased column
    vcov: FloatArray  # (X'V⁻¹X)⁻¹
    aliased: BoolArray

    @abstractmethod
    def predict_random_effects(self) -> tuple[FloatArray, ...]:
        """(levels, effects) for each term."""

    @abstractmethod
    def compute_joint_vcov(self) -> FloatArray:
        """Φ + B cov(θ̂) B' with B = ∂β̂/∂θ: β's block of the inverse information of (β, θ)."""

    @abstractmethod
    def test_satterthwaite(self, contrasts: FloatArray, information: InformationKind) -> WaldTest:
        """The Wald test that all rows of `contrasts` are zero, with Satterthwaite's df."""

    @abstractmethod
    def test_kenward_roger(self, contrasts: FloatArray, information: InformationKind) -> WaldTest:
        """The same with Kenward and Roger's adjustment, without second derivatives of V."""

    @abstractmethod
    def compute_loglik_loss(self, coef_error: FloatArray) -> float:
        """The fall in log-likelihood if `coef_error` is added to the coefficients."""

    @abstractmethod
    def _maximize_likelihood(self) -> "ReferenceFit | None": ...

    @abstractmethod
    def _predict_deviance_decrease(self) -> float: ...

    @abstractmethod
    def _compute_min_sds(self) -> list[float]: ...

    @abstractmethod
    def _compute_total_variance(self) -> float: ...

    @cached_property
    def blups(self) -> tuple[FloatArray, ...]:
        return self.predict_random_effects()

    @cached_property
    def nearest_maximum(self) -> "ReferenceFit | None":
        """Where a local search over semidefinite G ends, or None if it finds no maximum."""
        return None if self.is_indefinite else self._maximize_likelihood()

    @cached_property
    def predicted_decrease(self) -> float:
        """The fall in deviance that a local search can expect; infinite at a saddle."""
        return self._predict_deviance_decrease()

    @cached_property
    def total_variance(self) -> float:
        """Of a row, on average."""
        return self._compute_total_variance()

    @cached_property
    def relative_sds(self) -> list[float]:
        """The least SD of each random term, in any direction, over the typical residual SD."""
        residual_variances = self.variances.residual[self.data.stratum] / self.data.weights
        return [
            float(sd / np.sqrt(np.median(residual_variances))) for sd in self._compute_min_sds()
        ]

    @cached_property
    def is_residual_interior(self) -> bool:
        variances, data = self.variances, self.data
        rho = np.asarray(variances.correlation)
        if variances.residual.min() < NEARLY_ZERO**2 * variances.residual.max():
            return False
        structure = data.structure
        if structure.is_unstructured:
            return bool(np.linalg.eigvalsh(rho).min() > 1 - _EXTREME_CORRELATION)
        if not structure.parameter_names:
            return True
        if structure.is_exchangeable:
            lower_limit = -1 / max(np.bincount(data.unit).max() - 1, 1)
            return bool(0.9 * lower_limit < rho < _EXTREME_CORRELATION)
        if structure.is_markov and structure.time_scale is TimeScale.CONTINUOUS:
            return bool(0.02 < rho ** _compute_short_lag(data) < _EXTREME_CORRELATION)
        lower, upper = structure.get_bounds()
        return bool((abs(2 * rho - lower - upper) < _EXTREME_CORRELATION * (upper - lower)).all())

    @property
    def is_interior(self) -> bool:
        is_moderate = all(NEARLY_ZERO < sd < 1 / NEARLY_ZERO for sd in self.relative_sds)
        return is_moderate and self.is_residual_interior

    def compute_effect_scales(self, group: str) -> FloatArray:
        """For each effect of `group`, the size at which it would supply the total variance."""
        z = np.hstack([term.z for term in self.data.terms if term.group.name == group])
        mean_squares: FloatArray = np.maximum(np.mean(z**2, axis=0), np.finfo(float).tiny)
        return np.sqrt(self.total_variance / mean_squares)


def compute_newton_decrease(gradient: FloatArray, hessian: FloatArray) -> float:
    """g'H⁻¹g / 2, or infinity at a saddle. The parameters must be on scales of about 1."""
    curvatures, directions = np.linalg.eigh(hessian)
    if len(curvatures) and curvatures.min() < -1e-4:
        return np.inf
    return float(np.sum((gradient @ directions) ** 2 / np.maximum(curvatures, _MIN_CURVATURE)) / 2)


def _compute_short_lag(data: Dataset) -> float:
    """The lower quartile of the time differences within groups."""
    unit_sizes = np.bincount(data.unit)[data.unit]
    row_indices = np.lexsort([data.unit, unit_sizes == 1])[:_MAX_GAP_ROW_COUNT]
    time, unit = data.time[row_indices], data.unit[row_indices]
    lags = np.abs(time[:, None] - time)[unit[:, None] == unit]
    return float(np.quantile(lags[lags > 0], 0.25))
