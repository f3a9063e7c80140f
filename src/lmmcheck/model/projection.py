"""Least squares on a known mean: the weights of each estimate, and the model's misfit."""

from dataclasses import dataclass

import numpy as np

from lmmcheck.array_types import BoolArray, FloatArray
from lmmcheck.model.rank import SAVED_DATA_PRECISION, compute_rank, compute_row_norms

_ESTIMABILITY_TOLERANCE = 1e-8
_RELATIVE_ROUNDING_ERROR = 1e-13


@dataclass(frozen=True)
class Projection:
    """The estimate of a contrast is k′Q′y, where k is its column of `weights`."""

    basis: FloatArray  # Q: (rows, rank), orthonormal
    weights: FloatArray  # (rank, contrasts)
    is_estimable: BoolArray
    expected_estimates: FloatArray
    tolerance: FloatArray  # a bound on the rounding error of `expected_estimates`
    misfit: FloatArray  # (rows,): the part of the mean outside the span of Q

    def compute_bias(self, truth: FloatArray) -> FloatArray:
        """Compute the bias of each estimate; exactly 0 if it is within rounding error."""
        bias = self.expected_estimates - truth
        tolerance = self.tolerance + _RELATIVE_ROUNDING_ERROR * np.abs(truth)
        return np.where(np.abs(bias) <= tolerance, 0.0, bias)

    def compute_residuals(self, vectors: FloatArray) -> FloatArray:
        return vectors - self.basis @ (self.basis.T @ vectors)


def compute_projection(x: FloatArray, mean: FloatArray, contrasts: FloatArray) -> Projection:
    """Project `mean` on `x`, (coefficients, rows). `contrasts` is (contrasts, coefficients)."""
    norms = compute_row_norms(x)[:, 0]
    u, singular_values, vt = np.linalg.svd(x.T / norms, full_matrices=False)
    rank = len(singular_values)
    # A column that the rank rule finds dependent implies a singular value below this bound.
    if (singular_values <= SAVED_DATA_PRECISION).any():
        rank = compute_rank(x, is_data=True)
    # With contiguous columns BLAS sums Q′y in blocks, which is more accurate for many rows.
    basis = np.asfortranarray(u[:, :rank])
    singular_values, vt = singular_values[:rank], vt[:rank]
    scaled_contrasts = (contrasts / norms).T
    contrast_coordinates = vt @ scaled_contrasts
    null_space_norms = np.linalg.norm(scaled_contrasts - vt.T @ contrast_coordinates, axis=0)
    contrast_norms = np.linalg.norm(scaled_contrasts, axis=0)
    is_estimable = null_space_norms < _ESTIMABILITY_TOLERANCE * contrast_norms
    weights = contrast_coordinates / singular_values[:, None]
    mean_coordinates = basis.T @ mean
    misfit = mean - basis @ mean_coordinates
    # Rounding acts on the terms of Xβ, which can be far larger than their sum.
    magnitude = np.linalg.norm(mean_coordinates / singular_values) + np.linalg.norm(mean)
    rounding_error = _RELATIVE_ROUNDING_ERROR * magnitude
    if np.linalg.norm(misfit) <= rounding_error:
        misfit = np.zeros_like(misfit)
    tolerance = rounding_error * np.linalg.norm(weights, axis=0)
    return Projection(basis, weights, is_estimable, mean_coordinates @ weights, tolerance, misfit)
