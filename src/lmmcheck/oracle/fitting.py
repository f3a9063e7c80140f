"""The oracle's fit of one data set, at fixed variances or at the maximum of the likelihood."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lmmcheck.array_types import BoolArray, FloatArray
from lmmcheck.errors import InputError
from lmmcheck.language import EstimationMethod
from lmmcheck.model import ModelMatrices, Variances
from lmmcheck.oracle.components import EffectsComponent, build_components
from lmmcheck.oracle.dataset import Dataset, select_dataset
from lmmcheck.oracle.likelihood import (
    DevianceExpansion,
    GlsSolution,
    compute_expected_information,
    expand_deviance,
    solve_gls,
)
from lmmcheck.oracle.optimizer.global_search import find_global_maximum
from lmmcheck.oracle.parameters import extract_variances, set_variances
from lmmcheck.oracle.regression import standardize_regression


@dataclass(frozen=True)
class OracleFit:
    """Only `variances` is rounded to the units of the data: all else is computed from roots."""

    data: Dataset
    solution: GlsSolution

    @property
    def loglik(self) -> float:
        return -self.solution.deviance / 2

    @property
    def variances(self) -> Variances:
        return extract_variances(self.solution.components)

    @property
    def aliased(self) -> BoolArray:
        return self.solution.regression.aliased

    @property
    def coef(self) -> FloatArray:
        """β̂ = (X'V⁻¹X)⁻¹X'V⁻¹y, with zero for an aliased column."""
        return self.solution.regression.origin + self._compute_vcov_root() @ self.solution.fitted

    @property
    def vcov(self) -> FloatArray:
        """(X'V⁻¹X)⁻¹."""
        root = self._compute_vcov_root()
        return root @ root.T

    def _compute_vcov_root(self) -> FloatArray:
        return self.solution.regression.basis @ np.linalg.inv(self.solution.t)

    @property
    def is_singular(self) -> bool:
        """Whether the G of a random term has less than full rank, up to the rounding of G."""
        return any(
            component.sds.min() <= 1e-7 * component.sds.max()
            for component in self._get_random_components()
        )

    @property
    def blups(self) -> tuple[FloatArray, ...]:
        """b̂ = GZ'V⁻¹(y − Xβ̂) = Λ(WZΛ)'e for each term: (levels, effects), 0 for an absent level."""
        predictions = []
        for term, component in zip(self.data.terms, self._get_random_components(), strict=True):
            spherical = self.solution.e @ self.solution.whiten_matrix(component.compute_root())
            blups = np.zeros((len(term.group.levels), len(term.names)))
            observed_levels = np.unique(term.group.codes)
            blups[observed_levels] = (
                component.compute_g_factor() @ spherical.reshape(len(term.names), -1)
            ).T
            predictions.append(blups)
        return tuple(predictions)

    @cached_property
    def expansion(self) -> DevianceExpansion:
        return expand_deviance(self.solution)

    @cached_property
    def expected(self) -> tuple[FloatArray, FloatArray]:
        return compute_expected_information(self.solution)

    def _get_random_components(self) -> list[EffectsComponent]:
        return [
            component
            for component in self.solution.components[:-1]
            if isinstance(component, EffectsComponent)
        ]


def fit_at_variances(
    model: ModelMatrices,
    variances: Variances,
    method: EstimationMethod = "REML",
    replicate: int = 0,
) -> OracleFit:
    """Generalised least squares at these variances, which have no replicate axis."""
    data = select_dataset(model, replicate)
    solution = solve_gls(
        standardize_regression(data), set_variances(build_components(data), variances), method
    )
    if solution is None:
        raise InputError(
            "V is singular at these variances, so there is no likelihood. Check that the residual "
            "variances are positive and that no residual correlation is at its limit."
        )
    return OracleFit(data, solution)


def find_best_fit(
    model: ModelMatrices, method: EstimationMethod = "REML", replicate: int = 0, *, effort: int = 1
) -> OracleFit | None:
    """Find the global maximum, or None if the likelihood only increases towards a singular V.

    `effort` multiplies the number of restarts. The result is deterministic.
    """
    data = select_dataset(model, replicate)
    regression = standardize_regression(data)
    # OLS residuals below this are the rounding error of y.
    if np.abs(regression.y).max() <= 1e-15 * np.abs(data.y).max():
        return None
    maximum = find_global_maximum(regression, build_components(data), method, effort)
    return OracleFit(data, maximum) if maximum else None
