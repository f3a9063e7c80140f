"""The distribution of an OLS t statistic when the errors e are normal with any covariance V.

Let Q be an orthonormal basis of X and m the part of the mean outside it. An estimate is
x = δ + k′Q′e, and the residual sum of squares is S = |(I − QQ′)e + m|². In general they are
dependent, and x² > cS is an event about an indefinite quadratic form. Its probability comes from
inverting the characteristic function (Gil-Pelaez 1951; Imhof 1961).

With G = (I + zV)⁻¹, A = Q′GQ and g = Q′Gm, all that is needed has the size of A:

    E exp(−zS/2) = det(I + zV)^(−1/2) det(A)^(−1/2) exp(−z (m′Gm − g′A⁻¹g) / 2),

and under that tilt x is normal, with mean δ + k′A⁻¹g and variance k′A⁻¹Q′VGQk.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lmmcheck.array_types import FloatArray
from lmmcheck.exact.spectrum import CondensedSpectrum

ComplexArray = NDArray[np.complex128]

_ACCURACY = 1e-9
_MAX_NODE_COUNT = 2**16
_CHUNK_ENTRY_COUNT = 1_000_000
# A Lipschitz function of normal draws deviates by this many SDs with probability below 1e-12.
_TAIL_SD_COUNT = 7.5


@dataclass(frozen=True)
class TStatistics:
    spectrum: CondensedSpectrum  # for the vectors [Q, m]
    expected_rss: float  # E S

    def compute_exceedance(
        self, weights: FloatArray, variances: FloatArray, centers: FloatArray, c: FloatArray
    ) -> FloatArray:
        """P(x² > cS), for each column k of `weights` with its var(x), δ and c.

        It is NaN if the integral does not converge, as when S is a constant.
        """
        # Extreme tails would need the most nodes, so they are set to 0 or 1 from a bound.
        expected_rss, rss_scale = (
            self.expected_rss,
            min(self.spectrum.max_eigenvalue, self.expected_rss),
        )
        margin = _TAIL_SD_COUNT * (np.sqrt(variances) + np.sqrt(c * rss_scale))
        is_certain = np.abs(centers) - margin > np.sqrt(c * expected_rss)
        is_impossible = np.abs(centers) + margin < np.sqrt(c * (expected_rss - rss_scale))
        probabilities: FloatArray = is_certain.astype(float)
        if not (is_undetermined := ~is_certain & ~is_impossible).any():
            return probabilities
        weights, centers, c = (
            weights[:, is_undetermined],
            centers[is_undetermined],
            c[is_undetermined],
        )

        def evaluate_characteristic(u: FloatArray) -> ComplexArray:
            log_laplace, shift, variance = self._compute_tilted_moments(np.asarray(1j * u), weights)
            scaled_frequency = 1j * u[:, None] / c
            variance_factor = 1 - scaled_frequency * variance
            exponent = log_laplace[:, None] + scaled_frequency * (centers + shift) ** 2 / (
                2 * variance_factor
            )
            return np.asarray(np.exp(exponent) / np.sqrt(variance_factor))

        unit = 1 / (expected_rss + float(((centers**2 + variances[is_undetermined]) / c).max()))
        probabilities[is_undetermined] = np.clip(
            _compute_positive_probability(evaluate_characteristic, unit), 0, 1
        )
        return probabilities

    def compute_expected_root_rss(self) -> float:
        """E √S, from √s = ∫ (1 − exp(−us)) u^(−3/2) du / 2√π, by the trapezoid rule in log u."""
        step = 1 / 3
        u = np.exp(np.arange(-14, 25, step))
        no_weights = np.zeros((self.spectrum.grams.shape[1] - 1, 0))
        log_laplace = self._compute_tilted_moments(2 * u / self.expected_rss + 0j, no_weights)[
            0
        ].real
        # Subtract the integral for a constant S, so that the integrand decays fast at both ends.
        correction = step * ((np.exp(log_laplace) - np.exp(-u)) / np.sqrt(u)).sum()
        return math.sqrt(self.expected_rss) * float(1 - correction / (2 * math.sqrt(math.pi)))

    def _compute_tilted_moments(
        self, z: ComplexArray, weights: FloatArray
    ) -> tuple[ComplexArray, ...]:
        """Compute log E exp(−zS/2), and the mean shift and variance of each x under the tilt."""
        spectrum = self.spectrum
        size, rank = spectrum.grams.shape[1], len(weights)
        step = max(_CHUNK_ENTRY_COUNT // (size**2 + len(spectrum.values)), 1)
        if len(z) > step:
            parts = [
                self._compute_tilted_moments(z[start : start + step], weights)
                for start in range(0, len(z), step)
            ]
            return tuple(map(np.concatenate, zip(*parts, strict=True)))
        eigenvalues = 1 + z[:, None] * spectrum.values
        grams = _combine_matrices(1 / eigenvalues, spectrum.grams)
        weighted_grams = _combine_matrices(
            spectrum.values / eigenvalues, spectrum.grams[:, :rank, :rank] @ weights
        )
        a, g = grams[:, :rank, :rank], grams[:, :rank, rank:]
        right_sides = np.concatenate(
            [g, np.broadcast_to(weights, (len(z), *weights.shape))], axis=2
        )
        solved = np.linalg.solve(a, right_sides)
        with_g = (g * solved).sum(axis=1)
        log_det = np.log(eigenvalues) @ spectrum.counts + _compute_log_determinant(a)
        log_laplace = -(log_det + z * (grams[:, rank, rank] - with_g[:, 0])) / 2
        return log_laplace, with_g[:, 1:], (solved[:, :, 1:] * weighted_grams).sum(axis=1)


def _combine_matrices(coefficients: ComplexArray, matrices: FloatArray) -> ComplexArray:
    return np.tensordot(coefficients.real, matrices, 1) + 1j * np.tensordot(
        coefficients.imag, matrices, 1
    )


def _compute_log_determinant(a: ComplexArray) -> ComplexArray:
    """Compute the branch that is continuous in z: all pivots of A are in the right half-plane."""
    if a.shape[1] == 1:
        return np.asarray(np.log(a[:, 0, 0]))
    half = a.shape[1] // 2
    leading_block, off_diagonal_block = a[:, :half, :half], a[:, :half, half:]
    return _compute_log_determinant(leading_block) + _compute_log_determinant(
        a[:, half:, half:]
        - off_diagonal_block.mT @ np.linalg.solve(leading_block, off_diagonal_block)
    )


def _compute_positive_probability(
    evaluate_characteristic: Callable[[FloatArray], ComplexArray], unit: float
) -> FloatArray:
    """1/2 + ∫ Im φ(u) / u du / π, for each column of φ.

    With u = unit · sinh(x) the integrand is even and analytic in x, and falls off exponentially.
    So the error of the trapezoid rule is squared each time that its step is halved.
    """

    def sum_integrand(x: FloatArray) -> FloatArray:
        return np.asarray((1 / np.tanh(x)) @ evaluate_characteristic(unit * np.sinh(x)).imag)

    # |φ| is non-increasing, so the range ends where it first becomes negligible.
    ends = np.arange(1.0, 60)
    with np.errstate(all="ignore"):
        is_negligible = np.abs(evaluate_characteristic(unit * np.sinh(ends))) < _ACCURACY / 100
    if not (is_past_range := is_negligible.all(axis=1)).any():
        return np.full(is_negligible.shape[1], np.nan)
    end, step = ends[is_past_range.argmax()], 1 / 8
    integral = step * (
        sum_integrand(np.array([1e-9])) / 2 + sum_integrand(np.arange(step, end, step))
    )
    has_converged = np.zeros(len(integral), dtype=bool)
    while not has_converged.all() and end / step < _MAX_NODE_COUNT:
        previous_integral, integral = (
            integral,
            (integral + step * sum_integrand(np.arange(step / 2, end, step))) / 2,
        )
        has_converged, step = np.abs(integral - previous_integral) < _ACCURACY, step / 2
    return np.where(has_converged, 0.5 + integral / math.pi, np.nan)
