"""The rule for linear dependence, and how partitions of the rows relate.

A vector v is a combination Σ a[i] b[i] of others if the remainder is no longer than either of

    RANK_TOLERANCE × (|v| + Σ |a[i]| |b[i]|)      the rounding error of the terms that cancel
    SAVED_DATA_PRECISION × |v − mean(v)|          for a column of data only.

The engine's Gram-Schmidt kernel applies the same rule with these constants. The oracle has its own.
"""

import numpy as np

from lmmcheck.array_types import BoolArray, FloatArray, IntArray

# Exact dependence leaves about 1e-16, and the cube of a calendar year leaves 1e-10.
RANK_TOLERANCE = 1e-12
# A column that was derived from others and then saved to eight digits leaves their span by less
# than this fraction of its SD. The cube of four calendar years leaves it by more.
SAVED_DATA_PRECISION = 4e-8


def compute_row_norms(vectors: FloatArray) -> FloatArray:
    """Compute the norm of each row, as a column to divide by. A zero row gets 1."""
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.where(norms > 0, norms, 1.0)


def solve_in_basis(targets: FloatArray, basis: FloatArray) -> FloatArray | None:
    """Return A with `targets` = A `basis`, or None if there is none. Rows are columns of data."""
    target_norms, basis_norms = compute_row_norms(targets), compute_row_norms(basis)
    unit_targets = targets / target_norms
    tolerances = SAVED_DATA_PRECISION * _compute_centered_norms(unit_targets)
    weights = _solve_combination(unit_targets, basis / basis_norms, tolerances)
    return None if weights is None else np.asarray(weights * target_norms / basis_norms.T)


def find_independent_rows(vectors: FloatArray, *, is_data: bool = False) -> BoolArray:
    """Mark the rows of `vectors` that are not combinations of earlier rows.

    Set `is_data` if they are columns of a model matrix, and not for rows of a contrast matrix.
    """
    unit_vectors = vectors / compute_row_norms(vectors)
    precision = SAVED_DATA_PRECISION if is_data else 0.0
    tolerances = precision * _compute_centered_norms(unit_vectors)
    # R of a QR decomposition has the same dependencies, and few entries.
    coordinates = np.asarray(np.linalg.qr(unit_vectors.T, mode="r")).T
    is_independent = np.zeros(len(vectors), dtype=bool)
    for index, tolerance in enumerate(tolerances):
        weights = _solve_combination(coordinates[[index]], coordinates[is_independent], tolerance)
        is_independent[index] = weights is None
    return is_independent


def compute_rank(vectors: FloatArray, *, is_data: bool = False) -> int:
    """Count the rows that `find_independent_rows` marks."""
    return int(find_independent_rows(vectors, is_data=is_data).sum())


def _compute_centered_norms(vectors: FloatArray) -> FloatArray:
    return np.asarray(np.linalg.norm(vectors - vectors.mean(axis=1, keepdims=True), axis=1))


def _solve_combination(
    targets: FloatArray, basis: FloatArray, data_tolerances: FloatArray
) -> FloatArray | None:
    """Apply the rule to rows of norm 1."""
    weights = np.linalg.lstsq(basis.T, targets.T, rcond=RANK_TOLERANCE)[0].T
    remainders = np.linalg.norm(targets - weights @ basis, axis=1)
    rounding_errors = RANK_TOLERANCE * (1 + np.abs(weights).sum(axis=1))
    is_dependent = remainders <= np.maximum(rounding_errors, data_tolerances)
    return np.asarray(weights, dtype=np.float64) if is_dependent.all() else None


def is_constant_within(values: FloatArray | IntArray, groups: IntArray) -> bool:
    """Whether the rows of each group share one value. The rows are the last axis."""
    representative_rows = np.zeros(groups.max() + 1, dtype=np.intp)
    representative_rows[groups] = np.arange(len(groups))
    return bool((values == values[..., representative_rows[groups]]).all())


def is_same_partition(first: IntArray, second: IntArray) -> bool:
    return is_constant_within(first, second) and is_constant_within(second, first)
