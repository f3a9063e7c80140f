"""The true covariance of the rows, expressed in the covariance parameters of a coded model.

Between any two rows a model's covariance is linear in the entries of each G and in the residual
covariances of its strata. So the true covariances of some pairs of rows give linear equations.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from lmmcheck.array_types import FloatArray, IntArray
from lmmcheck.generation.random_part.components import DenseComponent, RandomPart, SerialComponent
from lmmcheck.generation.true_values.exact_solution import solve_exactly
from lmmcheck.model import CodedVariance, Coding, ModelMatrices, select_row_pairs

# For each grouping, enough pairs to cover every combination of strata or effects many times.
_MIN_PAIR_COUNT, _PAIRS_PER_PARAMETER = 300, 40


def solve_variance(
    coded: CodedVariance, coding: Coding, random_part: RandomPart, scale: FloatArray
) -> FloatArray | None:
    """Return (replicates or 1,), or None unless the model determines it by an exact fit.

    `scale` is the derivative of the model's response in the true one, (replicates or 1, rows).
    """
    model = coding.model
    pairs = _select_pairs(coding, random_part)
    first, second = coding.row_indices[pairs]
    weights = model.weights[:, pairs].prod(axis=1)
    is_used = weights > 0
    covariances = sum(
        component.compute_covariances(first, second) for component in random_part.components
    )
    target = np.where(is_used, covariances * scale[:, first] * scale[:, second], 0.0)
    variances, others = _list_random_parts(model, pairs)
    residual_variances, residual_others = _list_residual_parts(model, pairs, random_part)
    precision = np.sqrt(np.where(is_used, weights, 1))
    parts = [
        *variances,
        *(part / precision for part in residual_variances),
        *others,
        *(part / precision for part in residual_others),
    ]
    basis = np.stack(np.broadcast_arrays(*(part * is_used for part in parts)), axis=1)
    sums = (
        [coded.positions]
        if coded.total_positions is None
        else [coded.positions, coded.total_positions]
    )
    selectors = np.array([np.isin(np.arange(len(parts)), positions) for positions in sums])
    values = solve_exactly(basis, target, selectors[None].astype(np.float64))
    if values is None or not values[:, 1:].all():
        return None
    return np.asarray(values[:, 0] / values[:, 1:].prod(axis=1))


def _select_pairs(coding: Coding, random_part: RandomPart) -> IntArray:
    model, generator = coding.model, np.random.default_rng(0)
    residual, row_count = model.residual_term, len(coding.row_indices)
    groups = [term.group for term in model.random_terms] + (
        [residual.group] if residual.group else []
    )
    partitions = [group.codes for group in groups]
    partitions += [
        component.units.codes[0, coding.row_indices] for component in random_part.components
    ]
    sizes = [len(term.names) for term in model.random_terms]
    sizes.append(len(residual.strata.levels) if residual.strata else 1)
    max_count = max(_MIN_PAIR_COUNT, _PAIRS_PER_PARAMETER * max(sizes) ** 2)
    candidates = [select_row_pairs([], row_count, generator)]
    candidates += [select_row_pairs([p], row_count, generator)[:, row_count:] for p in partitions]
    return np.hstack([generator.permutation(pairs, axis=1)[:, :max_count] for pairs in candidates])


def _list_random_parts(
    model: ModelMatrices, pairs: IntArray
) -> tuple[list[FloatArray], list[FloatArray]]:
    """List the coefficients of each variance, and of each covariance, of G at `pairs`."""
    variances, covariances = [], []
    for term in model.random_terms:
        first = term.z[:, :, pairs[0]] * np.equal(*term.group.codes[pairs])
        second = term.z[:, :, pairs[1]]
        variances += list((first * second).swapaxes(0, 1))
        for j, k in combinations(range(len(term.names)), 2):
            covariances.append(first[:, j] * second[:, k] + first[:, k] * second[:, j])
    return variances, covariances


def _list_residual_parts(
    model: ModelMatrices, pairs: IntArray, random_part: RandomPart
) -> tuple[list[FloatArray], list[FloatArray]]:
    """List the same for R. A serial correlation is nonlinear, and is fixed at its true value."""
    residual, is_diagonal = model.residual_term, np.equal(*pairs)[None]
    strata = np.sort(residual.strata.codes[pairs], axis=0) if residual.strata else 0 * pairs
    stratum_count = len(residual.strata.levels) if residual.strata else 1
    correlations = np.zeros_like(is_diagonal, dtype=np.float64)
    if residual.group:
        correlations += np.equal(*residual.group.codes[pairs]) & ~is_diagonal
    component = random_part.components[-1]
    if residual.time is not None and not residual.structure.is_markov:
        if isinstance(component, DenseComponent) and component.structure == residual.structure:
            times, is_used = residual.time[:, pairs.T], model.weights[:, pairs.T] > 0
            matrices = component.structure.build_matrices(component.parameters, times, is_used)
            correlations = correlations * matrices[..., 0, 1]
        else:
            correlations = np.zeros_like(correlations)
    elif residual.time is not None:
        rho = component.rho if isinstance(component, SerialComponent) else np.zeros((1, 1))
        lags = np.abs(residual.time[:, pairs[0]] - residual.time[:, pairs[1]])
        correlations = correlations * rho ** (np.round(lags) if (rho < 0).any() else lags)

    def select_cells(values: FloatArray, cells: Sequence[tuple[int, ...]]) -> Iterator[FloatArray]:
        return (values * ((strata[0] == j) & (strata[1] == k)) for j, k in cells)

    same = [(stratum, stratum) for stratum in range(stratum_count)]
    different = list(combinations(range(stratum_count), 2)) if residual.group else []
    if residual.time is not None:
        variances = select_cells(is_diagonal + correlations, same)
        return list(variances), list(select_cells(correlations, different))
    covariances = select_cells(correlations, [*same, *different])
    return list(select_cells(1.0 * is_diagonal, same)), [p for p in covariances if p.any()]
