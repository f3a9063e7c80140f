"""Cluster-robust CR2 standard errors for least squares, with Bell and McCaffrey's (2002) df.

CR2 multiplies the residuals of cluster g by (I − H_gg)^(−1/2). With Q an orthonormal basis of X,
H_gg = Q_g Q_g', and that power acts on Q_g as the same power of the p × p matrix I − Q_g'Q_g.
With weights, all of this applies to the rows multiplied by their root weights.
"""

from math import ceil

import numpy as np

from lmmcheck.array_types import BoolArray, FloatArray
from lmmcheck.engine.batch import expand, join, take
from lmmcheck.engine.inference.wald_tests import TTests
from lmmcheck.engine.kernels.contraction import contract
from lmmcheck.engine.kernels.layout import pack
from lmmcheck.engine.kernels.linalg import product
from lmmcheck.engine.kernels.segments import class_products
from lmmcheck.engine.preprocessing.problem import select_replicates, spans
from lmmcheck.engine.preprocessing.scaling import fixed_basis, least_squares, project_contrasts
from lmmcheck.model import Grouping, ModelMatrices

# A cluster that alone determines a coefficient has a leverage of 1 there, and no residual to scale.
_FULL_LEVERAGE = 1e-10
# With a leverage below this, 43 terms of the binomial series reach rounding error.
_MAX_SERIES_LEVERAGE = 0.4
_ROUNDING_ERROR = 1e-17
_SUB_BATCH_ELEMENT_COUNT = 1_000_000

_Cr2Terms = tuple[FloatArray, FloatArray, BoolArray, FloatArray, FloatArray, FloatArray]


def _adjust_contrasts(rows: FloatArray, leverage_matrices: FloatArray) -> FloatArray:
    """(batch, r, p) rows times (I − S)^(−1/2) for each (batch, clusters, p, p) S = Q_g'Q_g."""
    # The Frobenius norm bounds the leverage. Below the limit the binomial series is the cheaper.
    norms = np.sqrt(contract("bgij,bgij->bg", leverage_matrices, leverage_matrices))
    is_low = norms < _MAX_SERIES_LEVERAGE
    term = adjusted = rows[:, None]
    max_norm = norms.max(where=is_low, initial=_ROUNDING_ERROR)
    packed = pack(leverage_matrices)
    for power in range(1, 1 + ceil(np.log(_ROUNDING_ERROR) / np.log(max_norm))):
        term = product(term, packed) * (1 - 0.5 / power)
        adjusted = adjusted + term
    if not is_low.all():
        high_indices = np.nonzero(np.broadcast_to(~is_low, adjusted.shape[:2]))
        leverage, axes = np.linalg.eigh(
            np.nan_to_num(leverage_matrices[~is_low], posinf=0, neginf=0)
        )
        inverse_roots = np.where(1 - leverage > _FULL_LEVERAGE, 1 - leverage, np.inf) ** -0.5
        powers = (axes * inverse_roots[:, None]) @ axes.mT
        selected_powers = powers[np.arange(len(high_indices[0])) % len(powers)]
        adjusted[high_indices] = rows[high_indices[0] % len(rows)] @ selected_powers
    return adjusted


@np.errstate(all="ignore")
def compute_cr2_terms(model: ModelMatrices, cluster: Grouping, contrasts: FloatArray) -> _Cr2Terms:
    """The estimates, the contrasts on Q and whether they are estimable; then for each cluster the
    adjusted contrasts, those times Q_g'Q_g, and the scores whose products make the covariance.
    """
    replicate_count = len(model.y)
    sub_batch_size = _SUB_BATCH_ELEMENT_COUNT / (len(cluster.levels) * (len(model.names) + 1) ** 2)
    sub_batch_terms = (
        expand(
            _compute_sub_batch_terms(
                select_replicates(model, replicate_slice), cluster, take(contrasts, replicate_slice)
            ),
            replicate_slice.stop - replicate_slice.start,
        )
        for replicate_slice in spans(replicate_count, sub_batch_size)
    )
    return join(list(sub_batch_terms))


def _compute_sub_batch_terms(
    model: ModelMatrices, cluster: Grouping, contrasts: FloatArray
) -> _Cr2Terms:
    roots = np.sqrt(model.weights)
    basis = fixed_basis(model.x, roots)
    coef, residuals, _ = least_squares(basis, model.y * roots)
    is_aliased = ~basis.kept[..., 0]
    rows, is_estimable = project_contrasts(contrasts, basis.axes, basis.lengths[..., 0], is_aliased)

    sums = class_products(
        [basis.vectors, residuals[:, None]], cluster.codes[None], len(cluster.levels)
    )
    leverage_matrices = sums[: len(basis.vectors), :, :-1, :-1]
    adjusted = _adjust_contrasts(rows, leverage_matrices)  # cluster g's weights are Q_g times this
    scores = product(adjusted, sums[..., :-1, -1:])[..., 0]
    cross_terms = product(adjusted, leverage_matrices)
    return np.vecdot(rows, coef[:, None]), rows, is_estimable, adjusted, cross_terms, scores


@np.errstate(all="ignore")
def compute_cr2_tests(model: ModelMatrices, cluster: Grouping, contrasts: FloatArray) -> TTests:
    """Test (batch or 1, r, p) contrasts in the least-squares fit of the model's fixed part."""
    estimate, rows, is_estimable, adjusted, cross_terms, scores = compute_cr2_terms(
        model, cluster, contrasts
    )
    se = np.sqrt(np.square(scores).sum(axis=1))

    # The variance is a quadratic form whose cluster-by-cluster matrix is diag(d) − cc',
    # with d = `diagonal_terms` and c = `cross_terms`.
    cross_terms = cross_terms.swapaxes(1, 2)
    diagonal_terms = np.vecdot(cross_terms, adjusted.swapaxes(1, 2))
    cross_squares = np.vecdot(cross_terms, cross_terms)
    off_diagonal = np.square(cross_terms.mT @ cross_terms).sum(axis=(2, 3)) - np.square(
        cross_squares
    ).sum(axis=2)
    trace = (diagonal_terms - cross_squares).sum(axis=2)
    df = trace**2 / (np.square(diagonal_terms - cross_squares).sum(axis=2) + off_diagonal)

    # If the residuals carry no information on a contrast, its variance is zero and is not valid.
    has_information = trace > _FULL_LEVERAGE * np.vecdot(rows, rows)
    is_estimable = np.broadcast_to(is_estimable & has_information, se.shape)
    mask = np.where(is_estimable & (se > 0), 1, np.nan)
    return TTests(estimate * mask, se * mask, df * mask, is_estimable)
