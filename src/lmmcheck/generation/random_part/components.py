"""The random part of the response, as a linear map of independent standardized draws."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lmmcheck.array_types import BoolArray, FloatArray, IntArray
from lmmcheck.generation.design.units import UnitIndex, gather_rows
from lmmcheck.generation.draws.distributions import Distribution
from lmmcheck.model import Structure


@dataclass(frozen=True)
class RandomComponent(ABC):
    """One random term, or the residual. Each draw affects the rows of one unit only."""

    units: UnitIndex

    @property
    @abstractmethod
    def draw_ranks(self) -> IntArray:
        """The index of each draw among the draws of its unit."""

    @abstractmethod
    def transform_draws(self, draws: FloatArray) -> FloatArray:
        """Map (replicates, draws) to (replicates, rows). `draws` may be overwritten."""

    def compute_covariances(self, first: IntArray, second: IntArray) -> FloatArray:
        """Compute the covariance of each pair of rows, as (replicates or 1, pairs)."""
        is_same_unit = self.units.codes[:, first] == self.units.codes[:, second]
        return np.where(is_same_unit, self._compute_unit_covariances(first, second), 0.0)

    @abstractmethod
    def _compute_unit_covariances(self, first: IntArray, second: IntArray) -> FloatArray:
        """Compute the covariances, assuming that the rows of each pair are in one unit."""

    def compute_impulse_responses(self) -> FloatArray:
        """Compute the effect of a unit's k-th draw on its rows, as (draws per unit, rows).

        This applies `transform_draws` to unit vectors, for all units at once. The component must be
        shared by all replicates.
        """
        return self.transform_draws(
            np.equal.outer(np.arange(self.draw_ranks.max() + 1), self.draw_ranks).astype(float)
        )


@dataclass(frozen=True)
class LoadingsComponent(RandomComponent):
    """Each row is the sum of its unit's draws, weighted by the row's `loadings`."""

    loadings: FloatArray  # (replicates or 1, draws of a unit, rows or 1)

    @cached_property
    def draw_ranks(self) -> IntArray:
        return np.repeat(np.arange(self.loadings.shape[1]), self.units.count)

    def _compute_unit_covariances(self, first: IntArray, second: IntArray) -> FloatArray:
        return np.asarray(_multiply_pairs(self.loadings, first, second).sum(axis=1))

    def transform_draws(self, draws: FloatArray) -> FloatArray:
        def compute_contribution(draw_rank: int) -> FloatArray:
            unit_count, loadings = self.units.count, self.loadings[:, draw_rank]
            unit_draws = draws[:, draw_rank * unit_count : (draw_rank + 1) * unit_count]
            if loadings.shape[1] == 1:
                return self.units.broadcast_to_rows(unit_draws * loadings)
            values = self.units.broadcast_to_rows(unit_draws)
            values *= loadings
            return values

        total = compute_contribution(0)
        for draw_rank in range(1, self.loadings.shape[1]):
            total += compute_contribution(draw_rank)
        return total


@dataclass(frozen=True)
class IndependentComponent(RandomComponent):
    """Each row is a unit, with one draw."""

    sd: FloatArray

    @classmethod
    def from_sd(cls, sd: FloatArray, row_count: int) -> "IndependentComponent":
        return cls(UnitIndex("row", np.arange(row_count)[None], row_count), sd)

    @cached_property
    def draw_ranks(self) -> IntArray:
        return np.zeros(self.units.count, dtype=np.intp)

    def _compute_unit_covariances(self, first: IntArray, second: IntArray) -> FloatArray:
        return _multiply_pairs(self.sd, first, second)

    def transform_draws(self, draws: FloatArray) -> FloatArray:
        draws *= self.sd
        return draws


@dataclass(frozen=True)
class ExchangeableComponent(RandomComponent):
    """Correlation ρ among the m rows of a unit, by the symmetric root of its matrix.

    The mean of the draws is scaled by √(1 + (m − 1)ρ), and the deviations from it by √(1 − ρ).
    """

    sd: FloatArray
    rho: FloatArray
    is_present: BoolArray

    @cached_property
    def draw_ranks(self) -> IntArray:
        order, rank = self.units.sort_rows()
        return np.asarray(rank[0, np.argsort(order[0])])

    @cached_property
    def unit_sizes(self) -> FloatArray:
        return np.maximum(self.units.sum_by_unit(self.is_present), 1)

    def _compute_unit_covariances(self, first: IntArray, second: IntArray) -> FloatArray:
        return _multiply_pairs(self.sd, first, second) * np.where(first == second, 1, self.rho)

    def transform_draws(self, draws: FloatArray) -> FloatArray:
        within = np.sqrt(1 - self.rho)
        between = np.sqrt(np.maximum(1 + (self.unit_sizes - 1) * self.rho, 0))
        means = self.units.sum_by_unit(draws * self.is_present) / self.unit_sizes
        return np.asarray(
            self.sd * (within * draws + self.units.broadcast_to_rows((between - within) * means))
        )


@dataclass(frozen=True)
class SerialComponent(RandomComponent):
    """Correlation ρ^gap, by the recursion e[j] = a e[j − 1] + √(1 − a²) u[j] with a = ρ^gap."""

    sd: FloatArray
    rho: FloatArray
    time: FloatArray

    @cached_property
    def sorting(self) -> tuple[IntArray, IntArray]:
        return self.units.sort_rows(self.time)

    @property
    def draw_ranks(self) -> IntArray:
        return np.asarray(self.sorting[1][0])

    @cached_property
    def gaps(self) -> FloatArray:
        """The time since the unit's previous row, in sorted order; 1 for its first row."""
        order, rank = self.sorting
        return np.where(rank > 0, np.diff(gather_rows(self.time, order), prepend=0), 1.0)

    def _compute_unit_covariances(self, first: IntArray, second: IntArray) -> FloatArray:
        lags = np.abs(self.time[:, first] - self.time[:, second])
        return np.asarray(_multiply_pairs(self.sd, first, second) * self.rho**lags)

    def transform_draws(self, draws: FloatArray) -> FloatArray:
        order, rank = self.sorting
        coefficients = np.where(rank > 0, self.rho**self.gaps, 0.0)
        errors = np.sqrt(1 - coefficients**2) * draws
        # Each pass doubles the number of earlier draws accumulated in a row (a prefix scan).
        for power in range(int(rank.max()).bit_length()):
            lag = 1 << power
            errors[:, lag:] += coefficients[:, lag:] * errors[:, :-lag]
            coefficients[:, lag:] = coefficients[:, lag:] * coefficients[:, :-lag]
        return np.asarray(self.sd * gather_rows(errors, np.argsort(order, axis=1)))


@dataclass(frozen=True)
class DenseComponent(RandomComponent):
    """Any structure, by the Cholesky factor of each unit's correlation matrix."""

    sd: FloatArray
    structure: Structure
    parameters: FloatArray  # (replicates or 1, parameters)
    time: FloatArray
    is_present: BoolArray

    @cached_property
    def _row_ranks(self) -> IntArray:
        """Each row's rank in time within its unit: (replicates or 1, rows)."""
        order, ranks = self.units.sort_rows(self.time)
        return gather_rows(ranks, np.argsort(order, axis=1))

    @property
    def draw_ranks(self) -> IntArray:
        return np.asarray(self._row_ranks[0])

    @property
    def max_unit_size(self) -> int:
        return int(self._row_ranks.max()) + 1

    @cached_property
    def _padded_indices(self) -> IntArray:
        return self.units.codes * self.max_unit_size + self._row_ranks

    def _pad_units(self, values: FloatArray | BoolArray) -> FloatArray:
        """Rearrange (replicates or 1, rows) as (replicates or 1, units, max_unit_size)."""
        indices, values = np.broadcast_arrays(self._padded_indices, values)
        padded = np.zeros((len(values), self.units.count * self.max_unit_size))
        np.put_along_axis(padded, indices, values, axis=1)
        return padded.reshape(len(padded), self.units.count, -1)

    @cached_property
    def roots(self) -> FloatArray:
        """(replicates or 1, units, size, size). Raises LinAlgError unless positive definite."""
        times, is_present = self._pad_units(self.time), self._pad_units(self.is_present) > 0
        matrices = self.structure.build_matrices(self.parameters, times, is_present)
        return np.asarray(np.linalg.cholesky(matrices), dtype=np.float64)

    def _compute_unit_covariances(self, first: IntArray, second: IntArray) -> FloatArray:
        pairs = np.column_stack([first, second])
        is_present = np.broadcast_to(self.is_present, (len(self.is_present), self.time.shape[1]))
        matrices = self.structure.build_matrices(
            self.parameters, self.time[:, pairs], is_present[:, pairs]
        )
        correlations = np.where(first == second, 1, matrices[..., 0, 1])
        return _multiply_pairs(self.sd, first, second) * correlations

    def transform_draws(self, draws: FloatArray) -> FloatArray:
        errors = self.roots @ self._pad_units(draws)[..., None]
        return np.asarray(
            self.sd * gather_rows(errors.reshape(len(errors), -1), self._padded_indices)
        )


def _multiply_pairs(values: FloatArray, first: IntArray, second: IntArray) -> FloatArray:
    """The last axis is the row, or has length 1 for a value that all rows share."""
    return values**2 if values.shape[-1] == 1 else values[..., first] * values[..., second]


@dataclass(frozen=True)
class RandomPart:
    """The random terms and then the residual, each with the distribution of its draws."""

    components: tuple[RandomComponent, ...]
    distributions: tuple[Distribution, ...]
    # Per component and effect, as (replicates or 1, rows or 1). The residual's one effect is "".
    variances: tuple[Mapping[str, FloatArray], ...]
    # Per component, in the order of its lists in [truth]. For un() these are the times.
    effect_names: tuple[tuple[str, ...], ...]

    @property
    def is_normal(self) -> bool:
        return all(distribution.name == "normal" for distribution in self.distributions)

    @property
    def is_symmetric(self) -> bool:
        return all(distribution.is_symmetric for distribution in self.distributions)

    def draw_values(self, generator: np.random.Generator, replicate_count: int) -> FloatArray:
        parts = (
            component.transform_draws(
                distribution.draw_values(generator, (replicate_count, len(component.draw_ranks)))
            )
            for component, distribution in zip(self.components, self.distributions, strict=True)
        )
        total = next(parts)
        for part in parts:
            total += part
        return total

    def compute_covariance(self) -> FloatArray:
        """Compute the dense covariance of the rows, from the same map as `draw_values`.

        Draws are uncorrelated with variance 1, so it is A′A, where the rows of A are the responses
        to unit vectors. The components must be shared by all replicates.
        """
        impulse_responses = np.vstack(
            [
                component.transform_draws(np.eye(len(component.draw_ranks)))
                for component in self.components
            ]
        )
        return np.asarray(impulse_responses.T @ impulse_responses)
