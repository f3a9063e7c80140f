"""Entries of a model's V = ZGZ' + R at given pairs of rows, with their derivatives."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from lmmcheck.array_types import BoolArray, FloatArray, IntArray
from lmmcheck.model.model_matrices import ModelMatrices, Variances

# Beyond this many pairs of a grouping, each row is paired only with some rows of its group.
_MAX_PAIR_COUNT = 200_000


def select_row_pairs(
    partitions: Iterable[IntArray], row_count: int, rng: np.random.Generator
) -> IntArray:
    """Pair each row with itself and with rows of its groups, as (2, pairs).

    The pairs always connect all rows of a group, so they show any difference between partitions.
    """
    pairs = [np.tile(np.arange(row_count), (2, 1))]
    for codes in partitions:
        order = np.lexsort([rng.random(row_count), codes])
        max_distance = min(np.bincount(codes).max() - 1, max(_MAX_PAIR_COUNT // row_count, 1))
        for distance in range(1, max_distance + 1):
            first, second = order[:-distance], order[distance:]
            pairs.append(np.stack([first, second])[:, codes[first] == codes[second]])
    return np.hstack(pairs)


@dataclass(frozen=True)
class PairCovariance:
    """V[j, k] of one data set, for each column (j, k) of `pairs`."""

    model: ModelMatrices
    pairs: IntArray

    @cached_property
    def strata(self) -> IntArray:
        """(2, pairs)."""
        strata = self.model.residual_term.strata
        return strata.codes[self.pairs] if strata else np.zeros_like(self.pairs)

    @cached_property
    def is_diagonal(self) -> BoolArray:
        return np.asarray(self.pairs[0] == self.pairs[1])

    @cached_property
    def is_correlated(self) -> BoolArray:
        """Whether the rows differ, and are in one group of the residual structure."""
        if (group := self.model.residual_term.group) is None:
            return np.zeros_like(self.is_diagonal)
        return np.asarray(np.equal(*group.codes[self.pairs]) & ~self.is_diagonal)

    @cached_property
    def lags(self) -> FloatArray:
        """The time between the rows of each correlated pair, and 1 if there is none."""
        if (time := self.model.residual_term.time) is None:
            return np.ones(self.pairs.shape[1])
        return np.where(self.is_correlated, np.abs(np.subtract(*time[0][self.pairs])), 1.0)

    @cached_property
    def _times(self) -> FloatArray:
        """(2, pairs). An uncorrelated pair has the time of its first row twice."""
        time = self.model.residual_term.time
        times = self.strata.astype(np.float64) if time is None else time[0][self.pairs]
        return np.where(self.is_correlated, times, times[0])

    @cached_property
    def _inverse_weights(self) -> FloatArray:
        return np.asarray(1 / np.sqrt(self.model.weights[0][self.pairs].prod(axis=0)))

    @cached_property
    def random_jacobian(self) -> sparse.csr_array:
        """The derivatives by the lower triangle of each G in turn. V is linear in those."""
        blocks = [sparse.csr_array((self.pairs.shape[1], 0))]
        for term in self.model.random_terms:
            rows, columns = np.tril_indices(len(term.names))
            first, second = term.z[0][:, self.pairs[0]], term.z[0][:, self.pairs[1]]
            products = first[rows] * second[columns] + first[columns] * second[rows]
            products[rows == columns] /= 2
            blocks.append(sparse.csr_array((products * np.equal(*term.group.codes[self.pairs])).T))
        return sparse.hstack(blocks, format="csr")

    def compute_correlations(self, variances: Variances) -> FloatArray:
        """Compute the correlation of the residuals of each pair."""
        if (rho := variances.correlation) is None:
            return self.is_diagonal.astype(np.float64)
        structure = self.model.residual_term.structure
        parameters = rho if structure.is_unstructured else rho.reshape(-1, 1)
        correlations = structure.compute_correlations(parameters, *self._times)
        return np.where(self.is_correlated, correlations, self.is_diagonal)

    def compute_covariances(self, variances: Variances) -> FloatArray:
        entries = [g[np.tril_indices(len(g))] for g in variances.random]
        random_part = self.random_jacobian @ np.concatenate([[], *entries])
        residual_part = self._compute_scales(variances) * self.compute_correlations(variances)
        return np.asarray(random_part + residual_part)

    def compute_residual_jacobian(self, variances: Variances) -> sparse.csr_array:
        """Differentiate by each stratum's variance, and then by each entry of `correlation`.

        Of the matrix of `un`, only the entries below the diagonal are parameters.
        """
        pair_indices, stratum_count = np.arange(self.pairs.shape[1]), len(variances.residual)
        scales = self._compute_scales(variances)
        by_variance = scales * self.compute_correlations(variances) / 2
        values = [by_variance / variances.residual[strata] for strata in self.strata]
        columns, column_count = list(self.strata), stratum_count
        if (rho := variances.correlation) is not None:
            structure = self.model.residual_term.structure
            if structure.is_unstructured:
                offsets = self.strata.max(axis=0) * stratum_count + self.strata.min(axis=0)
                values.append(scales * self.is_correlated)
                columns.append(stratum_count + offsets)
            else:
                slopes = structure.compute_derivatives(rho.reshape(-1, 1), *self._times)
                values += list(scales * slopes * self.is_correlated)
                columns += [np.full_like(pair_indices, stratum_count + i) for i in range(rho.size)]
            column_count += rho.size
        indices = np.tile(pair_indices, len(values)), np.concatenate(columns)
        return sparse.csr_array((np.concatenate(values), indices), (len(scales), column_count))

    def _compute_scales(self, variances: Variances) -> FloatArray:
        products = variances.residual[self.strata].prod(axis=0)
        return np.asarray(np.sqrt(products) * self._inverse_weights)
