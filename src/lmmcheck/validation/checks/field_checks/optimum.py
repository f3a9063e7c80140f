"""Whether a fit is at the maximum of the likelihood."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from lmmcheck.model import Variances
from lmmcheck.validation.checks.reported_values import ReportedFit
from lmmcheck.validation.comparison import Comparison, SkippedField, Tolerance, select_comparisons
from lmmcheck.validation.reference.reference_fit import NEARLY_ZERO, ReferenceFit, UndeterminedError
from lmmcheck.validation.reference.solution import ReferenceSolution, build_diagonal_g

LOWER_MAXIMUM = "the fit is on a lower peak of the likelihood"
HIGHER_MAXIMUM = "the fit is above the maximum that lmmcheck found, and is taken as the reference"
INDEFINITE_G = "G is not positive definite, as SAS and SPSS allow"
NO_MAXIMUM = "lmmcheck finds no maximum of the likelihood of these data."
# A local optimiser may end at the nearest maximum, so this tolerance never fails.
_LOCAL_MAXIMUM_TOLERANCE = Tolerance(Tolerance.LOGLIK.passes, float("inf"), True)
_FIXED_EFFECT_RATIO = 1e5  # of a variance to the total, at which its effects are as good as fixed
_QUANTITY = "The log-likelihood at the reported variances"


def check_optimum(reported: ReportedFit) -> Iterator[Comparison]:
    """Against the engine's optimum, and against Newton's method from the fit itself."""
    yield _compare_with_maximum(
        reported, reported.solution.proposed_maximum or reported.solution.searched_maximum
    )


def check_searched_optimum(reported: ReportedFit) -> Iterator[Comparison]:
    """Against the oracle's own search from many starts."""
    yield _compare_with_maximum(reported, reported.solution.searched_maximum)


def limit_to_imprecise(comparison: Comparison) -> Comparison:
    """At worst `imprecise`."""
    return replace(comparison, tolerance=Tolerance(comparison.limits.passes, float("inf"), True))


def select_higher_maximum(fit: ReferenceFit, maximum: ReferenceFit) -> ReferenceFit:
    """`maximum`, unless `fit` has a higher likelihood: then `fit` or the maximum next to it."""
    if fit.is_indefinite and fit.loglik > maximum.loglik - Tolerance.BOUNDARY_LOGLIK.passes:
        return fit
    if fit.loglik > maximum.loglik + Tolerance.LOGLIK.passes:
        return fit.nearest_maximum or fit
    return maximum


def compare_without_variances(
    reported: ReportedFit, compare: Callable[[ReportedFit], Iterator[Comparison | SkippedField]]
) -> list[Comparison | SkippedField]:
    """Against the optimum. Numbers that are all those of another maximum do not fail."""
    results, best = list(compare(reported)), reported.fit
    comparisons = select_comparisons(results)
    failures = [
        comparison
        for comparison in comparisons
        if comparison.get_max_discrepancy().status == "fail"
    ]
    if not failures:
        return results
    for maximum in reported.solution.find_local_maxima(best):
        other_results = list(compare(replace(reported, optimum=maximum)))
        if {other.get_max_discrepancy().status for other in select_comparisons(other_results)} != {
            "pass"
        }:
            continue
        if maximum.loglik < best.loglik:
            return [
                replace(limit_to_imprecise(other), convention=LOWER_MAXIMUM)
                for other in comparisons
            ]
        reported.solution.add_candidate(maximum.variances)
        return other_results
    if reason := _explain_possible_higher_maximum(reported, comparisons, failures):
        raise UndeterminedError(
            f"{failures[0].get_max_discrepancy()} But {reason} Give the variances to settle it."
        )
    return results


def _explain_possible_higher_maximum(
    reported: ReportedFit, comparisons: list[Comparison], failures: list[Comparison]
) -> str | None:
    """Why numbers that are not those of the optimum may belong to a higher likelihood."""
    best = reported.fit
    loglik = reported.record.get("loglik", np.nan)
    margin = reported.get_rounding("loglik") + Tolerance.LOGLIK.fails
    if loglik < best.loglik - margin or loglik == np.inf:
        return None
    is_singular = any(
        sd < NEARLY_ZERO and len(term.names) > 1
        for sd, term in zip(best.relative_sds, best.data.terms, strict=True)
    )
    # A maximum among indefinite matrices is elsewhere only if its likelihood is higher.
    may_be_higher = (
        not loglik + reported.get_rounding("loglik") < best.loglik + Tolerance.LOGLIK.passes
    )
    if is_singular and may_be_higher and reported.program.allows_indefinite_g:
        return "G is singular at the optimum, and SAS and SPSS go on to a G that is indefinite."
    # With one variance ratio the search is exhaustive.
    is_exhaustive = reported.solution.engine_batch.covariance_parameter_count <= 2
    failed_fields = [failure.fields for failure in failures]
    is_at_optimum = len(comparisons) > 1 and failed_fields == [(("loglik",),)]
    if not loglik > best.loglik + margin or is_exhaustive or is_at_optimum:
        return None
    if loglik > _compute_loglik_bound(reported.solution, best) + margin:
        return None
    return "the log-likelihood is higher than at any maximum that lmmcheck finds."


def _compute_loglik_bound(solution: ReferenceSolution, best: ReferenceFit) -> float:
    """No variances give more. It is infinite unless the residuals are independent and alike.

    Random effects only raise log|V|, and leave at least the sum of squares that fixed effects
    for the same groups would. The sum Q at V follows from deviance(cV) = k + d log c + Q/c.
    """
    if solution.model.residual_term.correlation or solution.model.residual_term.strata:
        return np.inf
    dimension = len(best.data.y) - (~best.aliased).sum() * (best.method == "REML")

    def split_deviance(ratio: float) -> tuple[float, float]:
        random, residual = build_diagonal_g(best, ratio), best.variances.residual
        once, twice = (
            -2 * solution.evaluate_at(Variances(tuple(c * g for g in random), c * residual)).loglik
            for c in (1, 2)
        )
        squares = 2 * (once - twice + dimension * np.log(2))
        return once - squares, squares

    (constant, _), (_, squares) = split_deviance(0), split_deviance(_FIXED_EFFECT_RATIO)
    return float(-(constant + dimension * (np.log(max(squares, 0) / dimension) + 1)) / 2)


def _compare_with_maximum(reported: ReportedFit, best: ReferenceFit | None) -> Comparison:
    reported_fit, passes = reported.fit, Tolerance.LOGLIK.passes
    if best is None:
        raise UndeterminedError(NO_MAXIMUM)
    if reported_fit.is_indefinite:
        return _compare_indefinite(reported, best)
    is_higher = reported_fit.loglik > best.loglik + passes
    nearest: ReferenceFit | None = reported_fit
    if abs(best.loglik - reported_fit.loglik) > passes or reported_fit.predicted_decrease > passes:
        nearest = reported_fit.nearest_maximum
        if nearest is None and reported_fit.loglik > best.loglik:
            raise UndeterminedError("The likelihood rises without limit beside this fit.")
    if nearest and nearest.loglik > best.loglik:
        best = nearest
    tolerance = Tolerance.LOGLIK if best.is_interior else Tolerance.BOUNDARY_LOGLIK
    is_lower_maximum = (
        nearest is not None
        and nearest.loglik - reported_fit.loglik < tolerance.fails
        and best.loglik - nearest.loglik > tolerance.passes
    )
    return Comparison(
        _QUANTITY,
        observed=min(reported_fit.loglik, best.loglik),
        expected=best.loglik,
        tolerance=_LOCAL_MAXIMUM_TOLERANCE if is_lower_maximum else tolerance,
        allowance=reported.loglik_rounding,
        convention=LOWER_MAXIMUM if is_lower_maximum else HIGHER_MAXIMUM if is_higher else None,
    )


def _compare_indefinite(reported: ReportedFit, best: ReferenceFit) -> Comparison:
    """A maximum over more matrices than `best` is stationary, and at least as high."""
    fit = reported.fit
    is_saddle = np.isinf(fit.predicted_decrease)
    if is_saddle and fit.loglik > best.loglik:
        raise UndeterminedError("G is indefinite, and the likelihood is not concave there.")
    return Comparison(
        _QUANTITY,
        observed=fit.loglik,
        expected=max(best.loglik, fit.loglik + (0 if is_saddle else fit.predicted_decrease / 2)),
        tolerance=Tolerance.LOGLIK,
        allowance=reported.loglik_rounding,
        convention=INDEFINITE_G,
    )
