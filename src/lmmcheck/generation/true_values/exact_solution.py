"""A true quantity in a method's own parameters, where the method's model reproduces the truth."""

from collections.abc import Mapping

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.errors import InputError
from lmmcheck.model import RANK_TOLERANCE

# Relative to the target: far above rounding error, and far below any real misspecification.
_TOLERANCE = 1e-9
# A solution below this fraction of its summands is rounding error.
_ZERO_TOLERANCE = 1e-12

EXPLICIT_TRUTH_HINT = (
    'State its true value, as in { contrast = "...", truth = 0.5 }. If only the weights of rows '
    'are ambiguous, `average_over` chooses them: "rows", or a column such as "cluster".'
)


def solve_exactly(basis: FloatArray, target: FloatArray, weights: FloatArray) -> FloatArray | None:
    """Compute weights · θ for the θ that solves θ · basis = target.

    Parameters
    ----------
    basis : (replicates or 1, parameters, equations)
    target : (replicates or 1, equations)
    weights : (replicates or 1, quantities, parameters)

    Returns
    -------
    (replicates or 1, quantities), or None if there is no solution or a quantity is undetermined.
    """
    norms = np.linalg.norm(basis, axis=2, keepdims=True)
    norms[norms == 0] = 1
    basis, weights = basis / norms, weights / norms.mT
    inverse = np.linalg.pinv(basis, rtol=RANK_TOLERANCE)
    solution = target[:, None] @ inverse
    magnitude = np.abs(target).max(axis=1, keepdims=True)
    if (np.abs((solution @ basis)[:, 0] - target) > _TOLERANCE * magnitude).any():
        return None
    undetermined = np.abs(weights @ (basis @ inverse) - weights).max(axis=2)
    # A replicate in which a quantity is undetermined has no estimate of it either.
    if not (undetermined < 1e-7 * np.abs(weights).max(axis=2)).all(axis=1).any():
        return None
    values = (weights @ solution.mT)[:, :, 0]
    bound = np.abs(weights).sum(axis=2) * np.linalg.norm(solution, axis=2)
    return np.where(np.abs(values) <= _ZERO_TOLERANCE * bound, 0.0, values)


def are_equal(first: FloatArray, second: FloatArray) -> bool:
    return bool(np.allclose(first, second, rtol=_TOLERANCE, atol=0))


def get_common_value(value_by_label: Mapping[str, FloatArray]) -> FloatArray:
    """Return the value that all labels share, or raise `InputError` if they differ."""
    (first_label, first), *others = value_by_label.items()
    for label, value in others:
        if not are_equal(first, value):
            raise InputError(
                f"The true value is {first.mean():.6g} for {first_label} and {value.mean():.6g} "
                f"for {label}. Write one contrast for each, and list it in the `contrasts` of "
                f"its methods. Or choose one for all. {EXPLICIT_TRUTH_HINT}"
            )
    return first
