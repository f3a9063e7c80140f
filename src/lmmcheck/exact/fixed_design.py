"""The exact measures of a method whose design, true mean and true covariance are constant."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lmmcheck.array_types import BoolArray, FloatArray
from lmmcheck.exact.covariance_factor import CovarianceFactor
from lmmcheck.exact.spectrum import CondensedSpectrum, compute_spectrum
from lmmcheck.exact.t_statistic import TStatistics
from lmmcheck.generation import MethodEntry
from lmmcheck.model import Projection, compute_t_half_width

# (measure name, alpha or None, value for each contrast)
MeasureValues = tuple[str, float | None, FloatArray]
# V is numerically singular if the ratio of its extreme eigenvalues is below this.
_SINGULARITY_TOLERANCE = 1e-12
# An SE below this fraction of the upper bound for its weights is rounding error.
_CANCELLATION_TOLERANCE = 1e-12


@dataclass(frozen=True)
class FixedDesign:
    """All arrays are for the rows multiplied by their root weights. An undefined measure is NaN."""

    projection: Projection
    covariance: CovarianceFactor
    offsets: FloatArray  # added to each estimate
    truths: FloatArray

    @cached_property
    def bias(self) -> FloatArray:
        return self.projection.compute_bias(self.truths - self.offsets)

    @cached_property
    def _row_weights(self) -> FloatArray:
        return self.projection.basis @ self.projection.weights

    @cached_property
    def _variances(self) -> FloatArray:
        """The variance of each estimate; exactly 0 if all random terms cancel in the contrast."""
        weights, covariance = self._row_weights, self.covariance
        variances = covariance.compute_quadratic_forms(weights)
        rounding_error = (
            _CANCELLATION_TOLERANCE**2
            * covariance.variances.sum()
            * np.vecdot(weights.T, weights.T)
        )
        return np.where(variances > rounding_error, variances, 0.0)

    @cached_property
    def _expected_rss(self) -> float:
        """E S = tr V − tr Q′VQ + m′m."""
        projection, covariance = self.projection, self.covariance
        residual_trace = (
            covariance.variances.sum() - covariance.compute_quadratic_forms(projection.basis).sum()
        )
        return float(max(residual_trace, 0) + projection.misfit @ projection.misfit)

    @cached_property
    def _spectrum(self) -> CondensedSpectrum:
        vectors = np.column_stack([self.projection.basis, self.projection.misfit])
        return compute_spectrum(self.covariance, vectors)

    @property
    def has_residuals(self) -> bool:
        row_count, rank = self.projection.basis.shape
        total_variance = self.covariance.variances.sum()
        return bool(
            row_count > rank > 0
            and self._expected_rss > _SINGULARITY_TOLERANCE * total_variance > 0
        )

    def iter_estimate_measures(self) -> Iterator[MeasureValues]:
        """Yield the measures of the least-squares estimate, which do not assume normality."""
        yield "bias", None, self.bias
        yield "empirical_se", None, np.sqrt(self._variances)
        yield "mse", None, self._variances + self.bias**2

    @property
    def is_constant(self) -> BoolArray:
        return np.asarray(self._variances == 0)

    def iter_design_measures(self) -> Iterator[MeasureValues]:
        """Yield Kish's design effect: the variance divided by that under independent rows."""
        effect = self._variances / (self.covariance.variances @ self._row_weights**2)
        yield "design_effect", None, effect
        yield "effective_sample_size", None, len(self._row_weights) / effect

    def _get_variance_divisor(self, method_entry: MethodEntry) -> int:
        row_count, rank = self.projection.basis.shape
        return int(row_count if method_entry.method == "ML" else row_count - rank)

    def _compute_se_factors(self, method_entry: MethodEntry) -> FloatArray:
        """Compute f for each contrast, where the model SE is f√S."""
        return np.asarray(
            np.linalg.norm(self.projection.weights, axis=0)
            / self._get_variance_divisor(method_entry) ** 0.5
        )

    def iter_se_measures(self, method_entry: MethodEntry) -> Iterator[MeasureValues]:
        """Yield the measures of the OLS standard error, which do not assume normality."""
        model_se = self._compute_se_factors(method_entry) * math.sqrt(self._expected_rss)
        yield "model_se", None, model_se
        yield "se_ratio", None, model_se / np.sqrt(self._variances)
        variance = self._expected_rss / self._get_variance_divisor(method_entry)
        yield "residual_variance", None, np.full(len(model_se), variance)

    def iter_interval_measures(
        self, method_entry: MethodEntry, alphas: Sequence[float]
    ) -> Iterator[MeasureValues]:
        """Yield the measures of the OLS t interval, for normal errors."""
        row_count, rank = self.projection.basis.shape
        df = {"normal": math.inf, "residual": row_count - rank}.get(
            method_entry.df, self._get_variance_divisor(method_entry)
        )
        se_multipliers = compute_t_half_width(self._compute_se_factors(method_entry), df, alphas)
        statistics = TStatistics(self._spectrum, self._expected_rss)
        # One integral covers all alphas, contrasts and centers (truth, zero, expectation).
        shape = 3, *se_multipliers.shape
        centers = np.stack([self.bias, self.bias + self.truths, np.zeros_like(self.bias)])[:, None]
        is_required = np.broadcast_to(self.projection.is_estimable, shape).copy()
        is_required[2] &= self.bias != 0
        contrast = np.nonzero(is_required)[2]
        probabilities = np.full(shape, np.nan)
        probabilities[is_required] = statistics.compute_exceedance(
            self.projection.weights[:, contrast],
            self._variances[contrast],
            np.broadcast_to(centers, shape)[is_required],
            np.broadcast_to(se_multipliers**2, shape)[is_required],
        )
        widths = 2 * se_multipliers * statistics.compute_expected_root_rss()
        probabilities[2] = np.where(self.bias != 0, probabilities[2], probabilities[0])
        for alpha, noncoverage, rejection, centered_noncoverage, width in zip(
            alphas, *probabilities, widths, strict=True
        ):
            yield "coverage", alpha, 1 - noncoverage
            yield "rejection", alpha, rejection
            yield "interval_width", alpha, width
            yield "bias_eliminated_coverage", alpha, 1 - centered_noncoverage

    @property
    def is_symmetric(self) -> BoolArray:
        """Whether negating the errors swaps non-coverage below and above."""
        return np.asarray((self.bias == 0) & ~self.projection.misfit.any())

    def iter_gls_measures(self) -> Iterator[MeasureValues]:
        """Yield the SE with V known: the minimum over linear unbiased estimates of this model."""
        spectrum, weights = self._spectrum, self.projection.weights
        se = np.full(weights.shape[1], np.nan)
        if spectrum.min_eigenvalue > _SINGULARITY_TOLERANCE * spectrum.max_eigenvalue:
            information = np.tensordot(1 / spectrum.values, spectrum.grams[:, :-1, :-1], 1)
            se = np.sqrt((weights * np.linalg.solve(information, weights)).sum(axis=0))
        yield "gls_se", None, se
