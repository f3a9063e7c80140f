"""The likelihood-ratio test, for single fits, studies and claims alike."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc

from lmmcheck.array_types import BoolArray, FloatArray
from lmmcheck.model import Estimates, FitBatch, ModelMatrices

# Two fits that reach the same maximum agree in deviance to within this.
_DEVIANCE_TOLERANCE = 1e-7
# A larger model whose deviance exceeds the smaller's by more than this has missed its maximum.
_MAX_DEVIANCE_EXCESS = 1e-4
MISSED_MAXIMUM_REASON = (
    "The larger model fits worse than the smaller, so it has missed its maximum."
)


@dataclass(frozen=True)
class LikelihoodRatioTest:
    """`statistic` and `df` have an entry for each replicate, or no axis for a single fit."""

    statistic: FloatArray
    df: FloatArray
    is_mixture: bool

    @classmethod
    def from_logliks(
        cls, smaller_loglik: ArrayLike, larger_loglik: ArrayLike, df: ArrayLike, is_mixture: bool
    ) -> "LikelihoodRatioTest":
        """A statistic that is zero to within the optimiser's error becomes exactly zero."""
        statistic = 2 * np.subtract(larger_loglik, smaller_loglik)
        is_zero = (statistic >= -_MAX_DEVIANCE_EXCESS) & (statistic < _DEVIANCE_TOLERANCE)
        return cls(np.where(is_zero, 0.0, statistic), np.asarray(df), is_mixture)

    @property
    def component_dfs(self) -> list[FloatArray]:
        """The null distribution is the equal mixture of χ² on these df. χ²(0) is a mass at zero.

        One added random effect gives ½χ²(df − 1) + ½χ²(df) (Stram and Lee 1994).
        """
        return [self.df - 1, self.df] if self.is_mixture else [self.df]

    @property
    def p_value(self) -> FloatArray:
        """P(T ≥ statistic), or NaN where the larger model has missed its maximum."""
        tail_probabilities = [
            chdtrc(np.maximum(df, 1), self.statistic) * (df > 0) for df in self.component_dfs
        ]
        p_value = np.where(self.statistic == 0, 1.0, np.mean(tail_probabilities, axis=0))
        return np.where(self.statistic < 0, np.nan, p_value)


def compute_null_model_test(
    fit: FitBatch, null_model: ModelMatrices, is_testable: BoolArray, *, is_mixture: bool
) -> Estimates:
    """Fit `null_model`, and return the `p_value` of each replicate where `is_testable`."""
    if not is_testable.any():
        return Estimates(p_value=np.full(len(is_testable), np.nan))
    null_fit = fit.refit_model(null_model)
    df = fit.parameter_count - null_fit.parameter_count
    p_value = LikelihoodRatioTest.from_logliks(null_fit.loglik, fit.loglik, df, is_mixture).p_value
    reason = np.where(
        null_fit.is_converged, MISSED_MAXIMUM_REASON, "Under the null: " + null_fit.failure_reason
    )
    has_failed = is_testable & (~null_fit.is_converged | np.isnan(p_value))
    return Estimates(
        p_value=np.where(is_testable, p_value, np.nan),
        failure_reason=np.where(has_failed, reason, ""),
    )


def remove_random_effects(
    model: ModelMatrices, effects: Collection[tuple[int, int]]
) -> ModelMatrices:
    """Remove each (term index, effect index) in `effects`, together with its covariances."""
    terms = []
    for term_index, term in enumerate(model.random_terms):
        retained_indices = [
            index for index in range(len(term.names)) if (term_index, index) not in effects
        ]
        if retained_indices:
            names = tuple(term.names[index] for index in retained_indices)
            terms.append(replace(term, names=names, z=term.z[:, retained_indices]))
    return replace(model, random_terms=tuple(terms))
