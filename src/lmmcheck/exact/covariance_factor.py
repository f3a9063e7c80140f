"""A covariance as a sparse factor, V = FF′, derived from the map that generates the random part."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from lmmcheck.array_types import FloatArray, IntArray
from lmmcheck.generation import (
    ExchangeableComponent,
    IndependentComponent,
    LoadingsComponent,
    RandomComponent,
)
from lmmcheck.size_limits import MAX_EXACT_ENTRY_COUNT


class ExactSizeError(Exception):
    """An exact value would exceed a time or memory limit. The message is the reason."""


@dataclass(frozen=True)
class CovarianceFactor:
    """V = diag(d) + LL′, with d = `diagonal_variances` and L = `loadings`."""

    diagonal_variances: FloatArray  # (rows,)
    loadings: sparse.csr_array  # (rows, draws)

    @classmethod
    def from_components(
        cls, components: Sequence[RandomComponent], row_indices: IntArray, scale: FloatArray
    ) -> "CovarianceFactor":
        """Build the covariance of the rows `row_indices`, each multiplied by its `scale`."""
        diagonal_variances, blocks = (
            np.zeros(len(row_indices)),
            [sparse.csr_array((len(row_indices), 0))],
        )
        for component in _split_exchangeable_components(components):
            if (draw_count := int(component.draw_ranks.max()) + 1) * component.units.codes.shape[
                1
            ] > MAX_EXACT_ENTRY_COUNT:
                raise ExactSizeError(
                    f"it has too many series of up to {draw_count:,} correlated rows"
                )
            responses = component.compute_impulse_responses()[:, row_indices] * scale
            if isinstance(component, IndependentComponent):
                diagonal_variances += responses[0] ** 2
                continue
            draw_rank, row = np.nonzero(responses)
            draws, column = np.unique(
                component.units.codes[0, row_indices[row]] * draw_count + draw_rank,
                return_inverse=True,
            )
            shape = len(row_indices), len(draws)
            blocks.append(sparse.csr_array((responses[draw_rank, row], (row, column)), shape=shape))
        return cls(diagonal_variances, sparse.csr_array(sparse.hstack(blocks, format="csr")))

    def aggregate_rows(self, weights: sparse.csr_array) -> "CovarianceFactor":
        """Return the covariance of weighted sums of disjoint sets of rows."""
        return CovarianceFactor(
            weights.multiply(weights) @ self.diagonal_variances, weights @ self.loadings
        )

    @cached_property
    def variances(self) -> FloatArray:
        return np.asarray(
            self.diagonal_variances + self.loadings.multiply(self.loadings).sum(axis=1)
        )

    def multiply_vectors(self, vectors: FloatArray) -> FloatArray:
        return np.asarray(
            self.diagonal_variances[:, None] * vectors + self.loadings @ (self.loadings.T @ vectors)
        )

    def compute_quadratic_forms(self, vectors: FloatArray) -> FloatArray:
        """Compute w′Vw for each column w of `vectors`, as a sum of squares."""
        return np.asarray(
            self.diagonal_variances @ vectors**2 + ((self.loadings.T @ vectors) ** 2).sum(axis=0)
        )


def _split_exchangeable_components(
    components: Sequence[RandomComponent],
) -> Iterator[RandomComponent]:
    """Replace a positive common correlation by a random intercept, whose factor is sparser."""
    for component in components:
        if isinstance(component, ExchangeableComponent) and component.rho >= 0:
            yield LoadingsComponent(
                component.units, (component.sd * np.sqrt(component.rho))[:, None]
            )
            yield IndependentComponent.from_sd(
                component.sd * np.sqrt(1 - component.rho), component.is_present.shape[1]
            )
        else:
            yield component
