"""The model in units where the arithmetic is safe, and what it takes to return to the user's.

Rows are multiplied by the roots of their weights. X and each term's Z are replaced by orthonormal
bases of their own spans, and y by its OLS residual with variance 1. None of this changes the
model, so units, offsets and calendar years never reach the optimiser.
"""

from dataclasses import dataclass

import numpy as np

from lmmcheck.array_types import BoolArray, FloatArray, IntArray
from lmmcheck.engine.batch import Batched
from lmmcheck.engine.kernels.linalg import diagonal
from lmmcheck.engine.kernels.segments import Basis, Segments, orthonormalise
from lmmcheck.engine.preprocessing.elimination_plan import Plan
from lmmcheck.language import EstimationMethod
from lmmcheck.model import SAVED_DATA_PRECISION, ModelMatrices

# Residuals within a few roundings of the numbers that cancelled are an exact fit.
_EXACT_FIT = 4 * np.finfo(float).eps
# A null vector of X is only as exact as the column that was saved.
_ESTIMABLE = 1e-7


@dataclass(frozen=True)
class Scaling(Batched):
    """β = x_axes (shift + scale β̃),  G = scale² z_axes G̃ z_axes',  R = scale² R̃."""

    x_axes: FloatArray  # (batch, p, p); the column of an aliased coefficient is a null vector of X
    x_lengths: FloatArray  # (batch, p)
    aliased: BoolArray  # (batch, p)
    shift: FloatArray  # (batch, p)
    scale: FloatArray  # (batch,)
    z_axes: tuple[FloatArray, ...]  # (batch, q, q), in the order of Plan.terms
    n_obs: IntArray  # (batch,)
    deviance_constant: FloatArray  # (batch,)
    exact_fit: BoolArray  # (batch,)


@dataclass(frozen=True)
class ScaledRows:
    """Arrays are (batch, columns, rows) or (batch, rows), in the plan's order."""

    x: FloatArray
    y: FloatArray
    # Weighted only, since blocks with the same Z would no longer be alike after z_axes.
    z: tuple[FloatArray, ...]
    present: BoolArray
    time: FloatArray | None


def fixed_basis(x: FloatArray, roots: FloatArray | None) -> Basis:
    """The basis of X after its rows are multiplied by these (batch, rows) root weights."""
    return orthonormalise(x, Segments.whole(x.shape[-1]), roots, SAVED_DATA_PRECISION)


def least_squares(basis: Basis, y: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Coefficients on the basis, residuals, and their sum of squares."""
    rows, residuals, coefficients = Segments.whole(y.shape[1]), y[:, None], np.zeros(1)
    for _ in range(2):
        left = rows.remainder([residuals], basis.vectors, rows, whole=True)
        residuals, squares = left.rest, left.products[:, 0, 0, 0]
        coefficients = coefficients + (correction := left.loadings[0][:, 0, :, 0])
        # Only if nearly all of y cancelled is there rounding for a second pass to remove.
        if not (squares < 1e-6 * np.vecdot(correction, correction)).any():
            break
    return coefficients, residuals[:, 0], squares


def standardise(
    model: ModelMatrices, plan: Plan, method: EstimationMethod
) -> tuple[ScaledRows, Scaling]:
    weights = plan.in_order(model.weights)
    present = weights > 0
    n_obs = present.sum(axis=1)
    is_plain = bool((weights == present).all())  # Every weight is 0 or 1.
    roots = (
        None if is_plain and present.all() else (weights if is_plain else np.sqrt(weights))[:, None]
    )

    def weighted(columns: FloatArray) -> FloatArray:
        ordered = plan.in_order(columns)
        return ordered if roots is None else np.multiply(ordered, roots, order="C")

    basis = fixed_basis(plan.in_order(model.x), None if roots is None else roots[:, 0])
    x_axes, kept, lengths = basis.axes, basis.kept[..., 0], basis.lengths[..., 0]
    shift, residuals, squares = least_squares(basis, weighted(model.y[:, None])[:, 0])
    cancelled = np.vecdot(abs(x_axes @ shift[..., None])[..., 0], lengths)
    exact_fit = (np.sqrt(squares) <= _EXACT_FIT * cancelled) | (n_obs <= kept.sum(axis=1))

    dimension = n_obs - kept.sum(axis=1) * (method == "REML")
    variance = squares / dimension
    constant = dimension * np.log(2 * np.pi * variance)
    if not is_plain:
        constant -= np.log(weights + ~present).sum(axis=1)
    if method == "REML":
        constant -= 2 * np.log(diagonal(x_axes)).sum(axis=1)
    scale = np.sqrt(variance)
    residuals *= 1 / scale[:, None]
    residuals[~np.isfinite(constant)] = 0  # so that NaN stays out of what replicates share

    # The weights divide a residual, and multiplying the rows has just undone that.
    z = tuple(
        plan.in_order(model.random_terms[term].z) * present[:, None]
        if term == plan.residual_term
        else weighted(model.random_terms[term].z)
        for term in plan.terms
    )
    z_axes = tuple(_mean_square_one(columns, n_obs) for columns in z)
    time = None if model.residual_term.time is None else plan.in_order(model.residual_term.time)
    return (
        ScaledRows(basis.vectors, residuals[:, None], z, present, time),
        Scaling(x_axes, lengths, ~kept, shift, scale, z_axes, n_obs, constant, exact_fit),
    )


def _mean_square_one(z: FloatArray, n_obs: IntArray) -> FloatArray:
    basis = orthonormalise(z, Segments.whole(z.shape[-1]), whole=False)
    # An aliased effect gets a zero axis, and so shows up as a variance with no information.
    axes = basis.axes * basis.kept[:, None, :, 0]
    scaled: FloatArray = axes * np.sqrt(n_obs)[:, None, None]
    return scaled


def project_contrasts(
    contrasts: FloatArray, axes: FloatArray, lengths: FloatArray, aliased: BoolArray
) -> tuple[FloatArray, BoolArray]:
    """(batch, r, p) contrasts as contrasts of the coefficients on the basis, and if estimable.

    A contrast is estimable if it is not zero and is orthogonal to each null vector of X, judged
    with the columns of X at equal length.
    """
    rows = contrasts @ axes
    estimable = np.broadcast_to(contrasts.any(axis=2), rows.shape[:2])
    if aliased.any():
        lengths = np.where(lengths > 0, lengths, np.inf)
        sizes = np.linalg.norm(contrasts / lengths[:, None], axis=2, keepdims=True)
        reach = np.linalg.norm(axes * np.nan_to_num(lengths, posinf=0)[..., None], axis=1)
        noise = _ESTIMABLE * sizes * reach[:, None] + _ESTIMABLE * abs(contrasts) @ abs(axes)
        estimable = estimable & ~(aliased[:, None] & (abs(rows) > noise)).any(axis=2)
        rows = rows * ~aliased[:, None]
    return rows, estimable
