"""The fixed part, y = Xβ + error, reparameterised to be well scaled and orthogonal."""

from dataclasses import dataclass

import numpy as np

from lmmcheck.array_types import BoolArray, FloatArray
from lmmcheck.errors import InputError
from lmmcheck.oracle.conditioning import (
    compute_standardizing_basis,
    mark_unaliased_columns,
    multiply_exactly,
)
from lmmcheck.oracle.dataset import Dataset

# For the component of a contrast outside the row space of X, relative to the terms that cancel.
_ESTIMABLE_TOLERANCE = 1e-7


@dataclass(frozen=True)
class Regression:
    """`y` = `x` γ + error, where `y` = y − X `origin`, `x` = X `basis`, β = `origin` + `basis` γ.

    This is the same model for any origin and any basis, with or without an intercept. The origin
    is the OLS estimate. Aliased columns have zeros in both.
    """

    y: FloatArray
    x: FloatArray  # (rows, rank)
    origin: FloatArray
    basis: FloatArray  # (coefficients, rank)
    aliased: BoolArray
    projection: FloatArray  # (rank, coefficients): X = `x` `projection`

    @property
    def log_determinant_of_basis(self) -> float:
        return float(np.log(np.abs(self.basis[~self.aliased].diagonal())).sum())

    def transform_contrasts(self, contrasts: FloatArray) -> FloatArray:
        """Rows L on β, as rows on γ."""
        rows = multiply_exactly(contrasts, self.basis)
        remainder = np.abs(contrasts - rows @ self.projection)
        scales = np.outer(np.linalg.norm(rows, axis=1), np.linalg.norm(self.projection, axis=0))
        if (remainder > _ESTIMABLE_TOLERANCE * scales)[:, self.aliased].any():
            raise InputError(
                "The contrast depends on an aliased coefficient, so these data cannot estimate it. "
                "Compare only combinations of levels that were observed."
            )
        if not rows.any():
            raise InputError("The contrast is zero. Give at least one coefficient a weight.")
        return rows


def standardize_regression(data: Dataset) -> Regression:
    n = len(data.y)
    is_retained = mark_unaliased_columns(data.x)
    if n <= is_retained.sum():
        raise InputError(
            f"The fixed effects fit all {n} rows exactly, so there are no residual df. "
            "Add rows or drop terms."
        )
    basis = np.zeros((len(is_retained), is_retained.sum()))
    basis[is_retained] = compute_standardizing_basis(data.x[:, is_retained])
    x = multiply_exactly(data.x, basis)
    origin = basis @ np.linalg.lstsq(x, data.y)[0]
    y = multiply_exactly(np.column_stack([data.y, data.x]), np.append(1.0, -origin)[:, None])
    projection = np.linalg.lstsq(x, data.x)[0].astype(float)
    return Regression(y[:, 0], x, origin, basis, ~is_retained, projection)
