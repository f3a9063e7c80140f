"""Transforming a fit to another parameterisation of its model, without evaluating a likelihood."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from lmmcheck.array_types import FloatArray, IntArray
from lmmcheck.backends import read_variances, require_field
from lmmcheck.model import RandomTerm
from lmmcheck.validation.checks.fit_checker import FitChecker
from lmmcheck.validation.comparison import Comparison, Tolerance
from lmmcheck.validation.fitter import build_skip_error


class Reparameterization:
    """y' = a·y + Xb, X' = XT, Z' = ZS and w' = c·w, with the original's rows in `order`."""

    def __init__(
        self, original: FitChecker, changed: FitChecker, a: float, order: IntArray
    ) -> None:
        self.original_record, self.variant_record = original.record, changed.record
        self.original_model, self.variant_model = original.submitted.model, changed.submitted.model
        self.method, self.a, self.order = original.submitted.solution.case.method, a, order
        x = self.original_model.x[0].T[order]
        t, best = (
            _solve_change_of_basis(x, self.variant_model.x[0].T),
            original.submitted.solution.proposed_maximum,
        )
        if t is None or best is None:
            raise build_skip_error("The change makes another model.")
        self.inverse, self.optimum = np.linalg.inv(t), best
        self.b = np.linalg.lstsq(x, self.variant_model.y[0] - a * self.original_model.y[0, order])[
            0
        ]
        self.terms = [self._find_matching_term(term) for term in self.variant_model.random_terms]

    def _find_matching_term(self, term: RandomTerm) -> tuple[int, FloatArray]:
        """The original term with the same groups and the same span, and a·S⁻¹."""
        for position, old in enumerate(self.original_model.random_terms):
            pairs = set(zip(old.group.codes[self.order], term.group.codes, strict=True))
            s = _solve_change_of_basis(old.z[0].T[self.order], term.z[0].T)
            if len(pairs) == len(old.group.levels) == len(term.group.levels) and s is not None:
                return position, self.a * np.linalg.inv(s)
        raise build_skip_error("The change makes another model.")

    def get_comparisons_by_check(self) -> dict[str, Callable[[], Iterator[Comparison]]]:
        """By the name of the check that each transfers to the variant."""
        return {
            "loglik": self.compare_loglik,
            "coef": self.compare_coefficients,
            "se": partial(self.compare_rescaled_coefficients, "The SE", "se", power=1),
            "satterthwaite_df": partial(
                self.compare_rescaled_coefficients, "Satterthwaite's df", "satterthwaite_df"
            ),
            "kenward_roger": partial(
                self.compare_rescaled_coefficients, "Kenward-Roger's df", "kenward_roger", "df"
            ),
            "variances": self.compare_variances,
            "blups": self.compare_blups,
        }

    def compare_loglik(self) -> Iterator[Comparison]:
        """A density of n numbers, or under REML of n − p, with log|X'V⁻¹X| as well."""
        n, p = len(self.order), len(self.inverse)
        shift = -n * np.log(abs(self.a))
        if self.method == "REML":
            shift += p * np.log(abs(self.a)) + np.linalg.slogdet(self.inverse)[1]
        yield Comparison(
            "The log-likelihood",
            observed=require_field(self.variant_record, "loglik"),
            expected=require_field(self.original_record, "loglik") + shift,
            tolerance=Tolerance.LOGLIK,
        )

    def compare_coefficients(self) -> Iterator[Comparison]:
        if self.variant_model.names:
            before = np.array(
                [self.original_record["coef"][name] for name in self.original_model.names]
            )
            expected = self.inverse @ (self.a * before + self.b)
            errors = np.sqrt(np.diag(self.inverse @ self.optimum.vcov @ self.inverse.T))
            yield Comparison(
                "The coefficient",
                observed=self.variant_record["coef"],
                expected=dict(zip(self.variant_model.names, expected, strict=True)),
                scale=abs(self.a) * errors,
                tolerance=Tolerance.COEFFICIENT,
            )

    def compare_rescaled_coefficients(
        self, quantity: str, *path: str, power: int = 0
    ) -> Iterator[Comparison]:
        """Of each coefficient that is only a multiple of an original one."""
        expected = {}
        for name, row in zip(self.variant_model.names, self.inverse, strict=True):
            if len(sources := np.flatnonzero(row)) == 1:
                value = require_field(
                    self.original_record, *path, self.original_model.names[sources[0]]
                )
                expected[name] = value * abs(self.a * row[sources[0]]) ** power
        if expected:
            yield Comparison(
                quantity,
                observed={
                    name: require_field(self.variant_record, *path, name) for name in expected
                },
                expected=expected,
                scale=expected,
                tolerance=Tolerance.ESTIMATE,
            )

    def compare_variances(self) -> Iterator[Comparison]:
        before, after = (
            read_variances(self.original_model, self.original_record),
            read_variances(self.variant_model, self.variant_record),
        )
        for term, g, (position, inverse_transform) in zip(
            self.variant_model.random_terms, after.random, self.terms, strict=True
        ):
            effect_scales = self._compute_effect_scales(position, inverse_transform)
            yield Comparison(
                f"G of {term.group.name}",
                observed=g,
                expected=inverse_transform @ before.random[position] @ inverse_transform.T,
                scale=np.outer(effect_scales, effect_scales),
                tolerance=Tolerance.ESTIMATE,
            )
        factor = (
            self.a**2
            * self.variant_model.weights[0, 0]
            / self.original_model.weights[0, self.order[0]]
        )
        yield Comparison(
            "The residual variance",
            observed=after.residual,
            expected=factor * before.residual,
            scale=factor * max(self.optimum.total_variance, before.residual.max()),
            tolerance=Tolerance.ESTIMATE,
        )
        if before.correlation is not None and after.correlation is not None:
            yield Comparison(
                "The residual correlation",
                observed=after.correlation,
                expected=before.correlation,
                tolerance=Tolerance.ESTIMATE,
            )

    def _compute_effect_scales(self, position: int, inverse_transform: FloatArray) -> FloatArray:
        """The size at which each of a term's new effects would supply the total variance."""
        old = self.optimum.total_variance / np.mean(
            self.original_model.random_terms[position].z[0] ** 2, axis=1
        )
        return np.asarray(np.sqrt(inverse_transform**2 @ old))

    def compare_blups(self) -> Iterator[Comparison]:
        for term, (position, inverse_transform) in zip(
            self.variant_model.random_terms, self.terms, strict=True
        ):
            old = self.original_model.random_terms[position]
            sources = dict(zip(term.group.codes, old.group.codes[self.order], strict=True))
            pairs = [
                (term.group.levels[new], old.group.levels[old_code])
                for new, old_code in sources.items()
            ]
            yield Comparison(
                f"The BLUP in {term.group.name}",
                observed={new: _read_blups(self.variant_record, term, new) for new, _ in pairs},
                expected={
                    new: inverse_transform @ _read_blups(self.original_record, old, old_code)
                    for new, old_code in pairs
                },
                scale=self._compute_effect_scales(position, inverse_transform),
                tolerance=Tolerance.ESTIMATE,
            )


def _read_blups(record: object, term: RandomTerm, level: str) -> FloatArray:
    return np.array(
        [require_field(record, "blups", term.group.name, level, name) for name in term.names]
    )


def _solve_change_of_basis(old: FloatArray, new: FloatArray) -> FloatArray | None:
    """T with new = old T, if the two have one span."""
    if old.shape != new.shape:
        return None
    t = np.linalg.lstsq(old, new)[0].astype(float)
    lengths = np.linalg.norm(new, axis=0)
    t[np.abs(t) * np.linalg.norm(old, axis=0)[:, None] < 1e-12 * lengths] = 0
    residual_norms = np.linalg.norm(new - old @ t, axis=0)
    return t if (residual_norms <= 1e-10 * lengths).all() else None
