"""The joint test with CR2 errors: Pustejovsky and Tipton's (2018) approximate Hotelling test.

The CR2 covariance of q whitened contrasts is approximated by a Wishart matrix with the same total
variance, under independent errors. For one contrast its df are Bell and McCaffrey's.
"""

import numpy as np
from scipy.special import chdtrc, fdtrc

from lmmcheck.array_types import BoolArray, FloatArray
from lmmcheck.engine.inference.cr2 import compute_cr2_terms
from lmmcheck.model import Grouping, ModelMatrices

_MIN_EIGENVALUE = 1e-10


@np.errstate(all="ignore")
def compute_cr2_joint_p_value(
    model: ModelMatrices,
    cluster: Grouping,
    contrast_matrix: FloatArray,
    df: FloatArray | None = None,
) -> FloatArray:
    """Return NaN if there are too few clusters. With `df`, use the unscaled F with those df."""
    estimate, rows, is_estimable, adjusted, cross_terms, scores = compute_cr2_terms(
        model, cluster, contrast_matrix
    )
    is_nonzero = contrast_matrix.any(axis=2)
    # Dependent rows of `contrast_matrix` are dropped. The others get an expected covariance of I.
    norms = np.linalg.norm(rows, axis=2, keepdims=True)
    norms[norms == 0] = 1
    root, is_retained = _compute_inverse_root((rows / norms) @ (rows / norms).mT)
    transform, q = root / norms.mT, is_retained.sum(axis=1)
    diagonal_terms = cross_terms @ adjusted.mT
    root, has_information = _compute_inverse_root(
        transform @ (diagonal_terms - cross_terms @ cross_terms.mT).sum(axis=1) @ transform.mT
    )
    transform = root @ transform
    cross_terms, diagonal_terms = (
        transform[:, None] @ cross_terms,
        transform[:, None] @ diagonal_terms @ transform[:, None].mT,
    )

    scores = scores @ transform.mT
    root, is_spanned = _compute_inverse_root(scores.mT @ scores, relative=True)
    statistic = np.square(root @ transform @ estimate[..., None]).sum(axis=(1, 2)) / q
    if df is None:
        wishart_df = q * (q + 1) / _compute_total_variance(diagonal_terms, cross_terms)
        df = wishart_df - q + 1
        statistic = statistic * df / wishart_df
    p = np.where(np.isinf(df), chdtrc(q, q * statistic), fdtrc(q, df, statistic))
    is_valid = (
        (is_estimable | ~is_nonzero).all(axis=1) & (has_information.sum(axis=1) == q) & (q > 0)
    )
    return np.where(is_valid & (is_spanned.sum(axis=1) == q), p, np.nan)


def _compute_inverse_root(
    matrix: FloatArray, *, relative: bool = False
) -> tuple[FloatArray, BoolArray]:
    """Return W with W `matrix` W′ = diag(mask), and the mask of the nonzero eigenvalues."""
    values, axes = np.linalg.eigh(np.nan_to_num(matrix, posinf=0, neginf=0))
    is_retained = values > _MIN_EIGENVALUE * (values[:, -1:] if relative else 1)
    return axes.mT / np.sqrt(np.where(is_retained, values, np.inf))[..., None], is_retained


def _compute_total_variance(diagonal_terms: FloatArray, cross_terms: FloatArray) -> FloatArray:
    """Compute Σ tr(M²) + (tr M)² over pairs of clusters (g, h).

    M[g, h] = diagonal_terms[g] δ[g, h] − cross_terms[g] cross_terms[h]′.
    """

    def sum_trace_terms(blocks: FloatArray) -> FloatArray:
        traces = np.trace(blocks, axis1=2, axis2=3)
        return np.asarray((blocks * blocks.mT).sum(axis=(1, 2, 3)) + (traces**2).sum(axis=1))

    flat = cross_terms.reshape(*cross_terms.shape[:2], -1)
    gram = (flat.mT @ flat).reshape(
        len(cross_terms), *cross_terms.shape[2:], *cross_terms.shape[2:]
    )
    all_pairs_sum = (gram * (gram + gram.swapaxes(1, 3))).sum(axis=(1, 2, 3, 4))
    cross_products = cross_terms @ cross_terms.mT
    return np.asarray(
        all_pairs_sum
        - sum_trace_terms(cross_products)
        + sum_trace_terms(diagonal_terms - cross_products)
    )
