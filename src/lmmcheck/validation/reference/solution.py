"""What is known of a case before any program has fitted it: its model, and its optimum."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.backends import Case, EngineFitBatch, GivenVarianceFitter, fit_model_matrices
from lmmcheck.errors import InputError
from lmmcheck.model import ModelMatrices, Variances, get_replicate_variances
from lmmcheck.oracle import (
    Dataset,
    find_best_fit,
    fit_at_indefinite_variances,
    fit_at_variances,
    mark_independent_columns,
    select_dataset,
)
from lmmcheck.validation.comparison import Tolerance
from lmmcheck.validation.reference.engine_reference import EngineReference
from lmmcheck.validation.reference.oracle_reference import OracleReference
from lmmcheck.validation.reference.reference_fit import ReferenceFit

_MIN_RESIDUAL_ROW_COUNT = 8
_EXACT_FIT_TOLERANCE = 1e-10
_START_RATIOS = (1e-4, 1.0, 1e2, 1e4)  # variances, over the total
# A negative eigenvalue of a correlation matrix down to this is the rounding of six digits.
_MIN_EIGENVALUE = -5e-6


class ReferenceSolution:
    """The engine proposes the optimum, and the oracle evaluates it if `uses_oracle`.

    Any point with a higher likelihood proves that a fit stopped early, whatever its source. The
    oracle's own search costs ten times as much, so it is kept for `searched_maximum`.
    """

    def __init__(
        self, case: Case, model: ModelMatrices | None = None, *, uses_oracle: bool = True
    ) -> None:
        self.case, self.uses_oracle = case, uses_oracle
        self.model = model or case.build_model_matrices()
        self.higher_maximum: ReferenceFit | None = None  # than the engine's

    def evaluate_at(
        self, variances: Variances, *, allows_indefinite_g: bool = False
    ) -> ReferenceFit:
        """Raises InputError if `variances` are impossible."""
        is_indefinite = any(map(_is_indefinite, variances.random))
        if is_indefinite and not allows_indefinite_g:
            raise InputError("G is not a covariance. Make it positive semidefinite.")
        if self.uses_oracle:
            evaluate = fit_at_indefinite_variances if is_indefinite else fit_at_variances
            fit = evaluate(self.model, variances, self.case.method)
            return OracleReference(fit, is_indefinite=is_indefinite)
        _validate_residual(self.model, variances)
        return EngineReference(self._fitter, self.data, variances, is_indefinite=is_indefinite)

    @cached_property
    def data(self) -> Dataset:
        return select_dataset(self.model)

    @cached_property
    def _fitter(self) -> GivenVarianceFitter:
        return GivenVarianceFitter(self.model, self.case.method)

    def compute_variance_ses(self, variances: Variances) -> list[FloatArray]:
        """The SEs of the diagonal of each G, and last of the residual variances.

        They are from the expected information, which also gives a variance of zero an SE.
        """
        batch = self._fitter.fit_at(variances).with_information("expected")
        ses = np.sqrt(np.maximum(batch.estimate_variances()[1][0].diagonal(), 0))
        return np.split(ses, np.cumsum([len(g) for g in variances.random], dtype=int))

    def with_columns(self, names: list[str]) -> "ReferenceSolution":
        """The same model, coded with only these of its coefficients."""
        columns = [self.model.names.index(name) for name in names]
        model = replace(self.model, x=self.model.x[:, columns], names=tuple(names))
        target = ReferenceSolution(self.case, model, uses_oracle=self.uses_oracle)
        if self.higher_maximum:
            target.add_candidate(self.higher_maximum.variances)
        return target

    @cached_property
    def engine_batch(self) -> EngineFitBatch:
        return fit_model_matrices(self.model, self.case.method)

    @cached_property
    def _engine_maximum(self) -> ReferenceFit | None:
        batch = self.engine_batch
        try:
            return (
                self.evaluate_at(get_replicate_variances(batch.parameters, 0))
                if batch.is_converged[0]
                else None
            )
        except InputError:
            return None

    @property
    def proposed_maximum(self) -> ReferenceFit | None:
        """None where the engine finds no maximum, or cannot tell the parameters apart."""
        return self.higher_maximum or self._engine_maximum

    def add_candidate(self, variances: Variances) -> None:
        """If `variances` beat `proposed_maximum`, the nearest local maximum replaces it."""
        with suppress(InputError):
            fit, proposed = self.evaluate_at(variances), self.proposed_maximum
            loglik = proposed.loglik if proposed else self.engine_batch.loglik[0]
            if fit.loglik > loglik + Tolerance.LOGLIK.passes:
                self.higher_maximum = fit.nearest_maximum or self.higher_maximum

    @cached_property
    def searched_maximum(self) -> ReferenceFit | None:
        fit = find_best_fit(self.model, self.case.method) if self.uses_oracle else None
        return OracleReference(fit) if fit else None

    def find_local_maxima(self, best: ReferenceFit) -> Iterator[ReferenceFit]:
        """Where a search ends if it starts from a G of each size, from tiny to huge."""
        for ratio in _START_RATIOS if best.data.terms else ():
            start = replace(best.variances, random=build_diagonal_g(best, ratio))
            if maximum := self.evaluate_at(start).nearest_maximum:
                yield maximum

    @cached_property
    def is_well_posed(self) -> bool:
        """Whether every parameter is well identified, so that any program should fit the case."""
        x, n = self.model.x[0].T, len(self.model.y[0])
        if n < 2 * x.shape[1] + _MIN_RESIDUAL_ROW_COUNT or not mark_independent_columns(x).all():
            return False
        groups = [(term.group, len(term.names)) for term in self.model.random_terms]
        groups += [(group, 1) for group in [self.model.residual_term.group] if group]
        for group, _ in groups:
            effects = sum(size for other, size in groups if other.name == group.name)
            means = np.eye(len(group.levels))[group.codes]
            within = x - means @ (means.T @ x / means.sum(axis=0)[:, None])
            between = x.shape[1] - np.linalg.matrix_rank(within, tol=1e-8) if x.size else 0
            if len(group.levels) < between + effects + 1 or n < effects * len(group.levels) + 4:
                return False
        return not self._is_fitted_exactly() and self.proposed_maximum is not None

    def _is_fitted_exactly(self) -> bool:
        """By X with free effects for the groups. The likelihood can then rise without limit as σ²
        falls to zero, or ρ rises to one, so no local maximum is the correct answer.
        """
        model = self.model
        effects = [(term.group, z) for term in model.random_terms for z in term.z[0]]
        effects += [(group, np.ones(1)) for group in [model.residual_term.group] if group]
        blocks = [np.eye(len(group.levels))[group.codes] * z[:, None] for group, z in effects]
        columns, y = np.hstack([model.x[0].T, *blocks]), model.y[0]
        residuals = y - columns @ np.linalg.lstsq(columns, y)[0]
        return bool(np.linalg.norm(residuals) <= _EXACT_FIT_TOLERANCE * np.linalg.norm(y))

    @cached_property
    def has_interior_maximum(self) -> bool:
        """Whether there is an optimum, with no variance or correlation at or beside a limit."""
        return self.proposed_maximum is not None and self.proposed_maximum.is_interior


def build_diagonal_g(fit: ReferenceFit, ratio: float) -> tuple[FloatArray, ...]:
    """For each term, a G in which each effect supplies `ratio` times the total variance."""
    variance = ratio * fit.total_variance
    return tuple(np.diag(variance / np.mean(term.z**2, axis=0)) for term in fit.data.terms)


def _is_indefinite(covariance: FloatArray) -> bool:
    """Raises InputError unless `covariance` is finite and symmetric."""
    sds = np.sqrt(np.abs(covariance.diagonal()))
    asymmetry = np.abs(covariance - covariance.T)
    if not (np.isfinite(covariance).all() and (asymmetry <= 1e-5 * np.outer(sds, sds)).all()):
        raise InputError("G is not a covariance. Make it finite and symmetric.")
    if covariance[sds == 0].any():
        return True
    sds[sds == 0] = 1
    return bool(np.linalg.eigvalsh(covariance / np.outer(sds, sds))[0] < _MIN_EIGENVALUE)


def _validate_residual(model: ModelMatrices, variances: Variances) -> None:
    """Random effects can make V positive definite although R is not."""
    rho, structure = np.asarray(variances.correlation), model.residual_term.structure
    is_valid = bool(np.isfinite(variances.residual).all() and (variances.residual >= 0).all())
    if structure.is_unstructured:
        is_valid &= bool(np.isfinite(rho).all()) and not _is_indefinite(rho)
    elif structure.parameter_names:
        lower, upper = structure.get_bounds()
        is_valid &= bool(((lower <= rho) & (rho <= upper)).all())
    if not is_valid:
        raise InputError("R is not a covariance. Check the residual variances and correlations.")
