"""The eigenvalues of V, condensed so that tr f(V) and W′f(V)W are cheap for many functions f.

V is block diagonal, and is decomposed block by block. Where a block is σ²I + UU′, the small matrix
U′U has all the eigenvalues that differ from σ².
"""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from lmmcheck.array_types import FloatArray
from lmmcheck.exact.covariance_factor import CovarianceFactor, ExactSizeError
from lmmcheck.size_limits import MAX_EXACT_COEFFICIENT_COUNT, MAX_EXACT_OPERATION_COUNT

_CHUNK_ENTRY_COUNT = 2_000_000
_EPSILON = float(np.finfo(float).eps)
# Over a range of a factor of two, a function with no singularity in the right half-plane is
# interpolated at n Chebyshev points to within about (3 + √8)⁻ⁿ: for 20 points, to rounding.
_NODES = chebpts1(20)
_INVERSE_VANDERMONDE = np.linalg.inv(chebvander(_NODES, len(_NODES) - 1))


@dataclass(frozen=True)
class CondensedSpectrum:
    """tr f(V) = Σ counts f(values), and W′f(V)W = Σ grams f(values).

    The values are interpolation nodes, so their number does not grow with the rows.
    """

    values: FloatArray  # (nodes,)
    counts: FloatArray  # (nodes,)
    grams: FloatArray  # (nodes, vectors, vectors)
    min_eigenvalue: float
    max_eigenvalue: float


def compute_spectrum(factor: CovarianceFactor, vectors: FloatArray) -> CondensedSpectrum:
    """Compute the spectrum for W = `vectors`, (rows, vectors). V may be singular, but not zero."""
    if vectors.shape[1] > MAX_EXACT_COEFFICIENT_COUNT + 1:
        raise ExactSizeError(f"the model has over {MAX_EXACT_COEFFICIENT_COUNT} coefficients")
    diagonal_variances, loadings = factor.diagonal_variances, factor.loadings
    entries = loadings.tocoo()
    base_variances = np.zeros(loadings.shape[1])
    base_variances[entries.col] = diagonal_variances[entries.row]
    is_low_rank = (
        loadings.shape[1] < len(diagonal_variances)
        and (base_variances[entries.col] == diagonal_variances[entries.row]).all()
    )
    if not is_low_rank or diagonal_variances.min() <= _EPSILON**0.5 * factor.variances.max():
        full_factor = sparse.hstack(
            [loadings, sparse.diags_array(np.sqrt(diagonal_variances))], format="csr"
        )
        values, projections = _decompose_blocks(sparse.csr_array(full_factor), vectors)
        return _condense_spectrum(values, np.ones(len(values)), projections)
    # If U′Uv = dv, the unit vector Uv/√d has the eigenvalue σ² + d in place of σ².
    increments, projections = _decompose_blocks(sparse.csr_array(loadings.T), loadings.T @ vectors)
    is_retained = increments > _EPSILON * base_variances
    increments, base_variances = increments[is_retained], base_variances[is_retained]
    projections = projections[is_retained] / np.sqrt(increments)[:, None]
    return _condense_spectrum(
        np.concatenate([diagonal_variances, base_variances + increments, base_variances]),
        np.repeat([1.0, 1.0, -1.0], [len(diagonal_variances), len(increments), len(increments)]),
        np.vstack([vectors, projections, projections]),
    )


def _decompose_blocks(root: sparse.csr_array, vectors: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Compute the eigenvalues of root · root′, and the coordinates of `vectors` in its eigenbasis.

    The results of a block are stored at the indices of its rows.
    """
    row_count = root.shape[0]
    values, projections = np.zeros(row_count), np.zeros_like(vectors)
    if not row_count:
        return values, projections
    adjacency = sparse.block_array([[None, root], [root.T, None]], format="csr")
    labels = connected_components(adjacency.astype(bool), directed=False)[1][:row_count]
    sizes = np.bincount(labels)[labels]
    if np.square(sizes, dtype=float).sum() > MAX_EXACT_OPERATION_COUNT:
        raise ExactSizeError(f"its covariance has dense blocks of up to {sizes.max():,} rows")
    order = np.argsort(labels, kind="stable")
    for size in np.unique(sizes).tolist():
        blocks = order[sizes[order] == size].reshape(-1, size)
        step = max(_CHUNK_ENTRY_COUNT // size**2, 1)
        for row_indices in np.split(blocks, range(step, len(blocks), step)):
            part = root[row_indices.ravel()]
            product = (part @ part.T).tocoo()
            dense = np.zeros((row_indices.size, size))
            dense[product.row, product.col % size] = product.data
            values[row_indices], eigenvectors = np.linalg.eigh(dense.reshape(-1, size, size))
            projections[row_indices] = eigenvectors.mT @ vectors[row_indices]
    return values, projections


def _condense_spectrum(
    values: FloatArray, signs: FloatArray, projections: FloatArray
) -> CondensedSpectrum:
    """Distribute each eigenvalue over the Chebyshev nodes between its neighboring powers of two."""
    min_eigenvalue, max_eigenvalue = float(values.min()), float(values.max())
    mantissas, exponents = np.frexp(np.maximum(values, _EPSILON * max_eigenvalue))
    nodes, counts, grams = [], [], []
    for exponent in np.unique(exponents).tolist():
        is_in_range = exponents == exponent
        node_weights = (
            chebvander(4 * mantissas[is_in_range] - 3, len(_NODES) - 1) @ _INVERSE_VANDERMONDE
        )
        node_weights *= signs[is_in_range, None]
        part = projections[is_in_range]
        nodes.append(np.ldexp((_NODES + 3) / 4, exponent))
        counts.append(node_weights.sum(axis=0))
        grams += [(part.T * weights) @ part for weights in node_weights.T]
    return CondensedSpectrum(
        np.concatenate(nodes),
        np.concatenate(counts),
        np.array(grams),
        min_eigenvalue,
        max_eigenvalue,
    )
