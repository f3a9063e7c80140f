"""Changes of basis that preserve the model and make it independent of units and origins."""

import math
from fractions import Fraction

import numpy as np

from lmmcheck.array_types import BoolArray, FloatArray
from lmmcheck.model import SAVED_DATA_PRECISION

# Columns of length 1 are dependent if a combination of them is this near zero: far above rounding
# error, and far below the 1e-7 of a squared calendar year. It is deliberately separate from
# the constant in `model.rank`, which the oracle checks.
RANK_TOLERANCE = 1e-12


def multiply_exactly(a: FloatArray, b: FloatArray) -> FloatArray:
    """a @ b with each entry rounded once, so that cancellation costs no digits.

    Halves of 26 bits multiply exactly (Dekker 1971), and `math.fsum` adds exactly.
    """
    terms = np.concatenate(
        [u[:, None, :] * v.T for u in _split_mantissas(a) for v in _split_mantissas(b)], axis=-1
    )
    sums = [[math.fsum(entry) for entry in row] for row in terms.tolist()]
    return np.array(sums).reshape(len(a), b.shape[1])


def _split_mantissas(values: FloatArray) -> tuple[FloatArray, FloatArray]:
    scaled = values * (2.0**27 + 1)
    high = scaled - (scaled - values)
    return high, values - high


def mark_independent_columns(matrix: FloatArray) -> BoolArray:
    """The columns that are not combinations of those before them."""
    norms = np.linalg.norm(matrix, axis=0)
    unit = matrix / np.where(norms > 0, norms, 1.0)
    is_retained = np.zeros(len(norms), dtype=bool)
    for column in range(len(is_retained)):
        is_retained[column] = True
        is_retained[column] = (
            np.linalg.matrix_rank(unit[:, is_retained], tol=RANK_TOLERANCE) == is_retained.sum()
        )
    return is_retained


def mark_unaliased_columns(x: FloatArray) -> BoolArray:
    """The independent columns of X, less any that only the rounding of a saved file makes so."""
    is_retained = mark_independent_columns(x)
    while len(indices := np.flatnonzero(is_retained)):
        remainders = np.abs(np.diag(np.linalg.qr(x[:, is_retained], mode="r")))
        centered_norms = np.linalg.norm(x - x.mean(axis=0), axis=0)[is_retained]
        if not (is_rounding_error := remainders <= SAVED_DATA_PRECISION * centered_norms).any():
            break
        is_retained[indices[is_rounding_error.argmax()]] = False
    return is_retained


def compute_standardizing_basis(matrix: FloatArray) -> FloatArray:
    """The triangular T for which the columns of `matrix @ T` are orthogonal with mean square 1."""
    return np.triu(np.linalg.inv(np.linalg.qr(matrix, mode="r"))) * math.sqrt(len(matrix))


def compute_exact_root(covariance: FloatArray) -> FloatArray:
    """Λ with ΛΛ' = `covariance`, by Cholesky's method with pivoting, in rational arithmetic.

    Rounding can leave a singular matrix slightly indefinite. That remainder is dropped.
    """
    remainder = np.array([[Fraction(entry) for entry in row] for row in covariance.tolist()])
    root = np.zeros(covariance.shape)
    for column in range(len(root)):
        j = remainder.diagonal().argmax()
        if remainder[j, j] <= 0:
            break
        root[:, column] = remainder[j].astype(float) / math.sqrt(remainder[j, j])
        remainder = remainder - np.outer(remainder[j], remainder[j]) / remainder[j, j]
    return root
