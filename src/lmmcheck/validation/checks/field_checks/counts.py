"""What a fit counts and declares: rows, parameters, information criteria and singularity."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.backends import MalformedValueError, MissingFieldError, require_field, to_float_array
from lmmcheck.model import list_unestimated_pairs
from lmmcheck.validation.checks.reported_values import ReportedFit
from lmmcheck.validation.comparison import Comparison, Tolerance
from lmmcheck.validation.reference.reference_fit import ReferenceFit, UndeterminedError

_ONLY_COVARIANCE = "only covariance parameters are counted"
_OFF_BOUNDARY = "variances of zero are not counted"
_UNESTIMATED = "covariances of times that no group shares are counted"
_ABSORBED = "the variances of a term that another one spans are not counted"
_EXACT = Tolerance(0, 0)
_TOLERANCE_AT_OPTIMUM = Tolerance(2 * Tolerance.LOGLIK.passes, 2 * Tolerance.LOGLIK.fails, True)


def count_dimensions(fit: ReferenceFit) -> tuple[int, int, int]:
    """Rows, coefficients and covariance parameters."""
    data = fit.data
    covariance = sum(math.comb(len(term.names) + 1, 2) for term in data.terms)
    covariance += data.structure.count_parameters(data.stratum_count)
    return len(data.y), int((~fit.aliased).sum()), covariance


def check_row_count(reported: ReportedFit) -> Iterator[Comparison]:
    observed, row_count = require_field(reported.record, "n_obs"), len(reported.solution.data.y)
    yield Comparison(
        "n_obs", observed=observed, expected=row_count, tolerance=0, fields=(("n_obs",),)
    )


def _count_parameters(reported: ReportedFit, fit: ReferenceFit) -> dict[tuple[str, ...], int]:
    """By each counting convention, the standard one first. SAS leaves out a variance of zero."""
    _, p, k = count_dimensions(fit)
    absorbed_count = reported.model.absorbed_parameter_count
    zero_count = sum(int((g.diagonal() == 0).sum()) for g in fit.variances.random)
    unestimated_count = len(list_unestimated_pairs(reported.model.residual_term))
    k += absorbed_count - unestimated_count
    counts: dict[tuple[str, ...], int] = {(): p + k, (_ONLY_COVARIANCE,): k}
    changes = {
        _OFF_BOUNDARY: -zero_count,
        _UNESTIMATED: unestimated_count,
        _ABSORBED: -absorbed_count,
    }
    for name, change in changes.items():
        if change:
            counts |= {(*names, name): count + change for names, count in counts.items()}
    return counts


def _count_bic_units(reported: ReportedFit, fit: ReferenceFit) -> dict[tuple[str, ...], int]:
    """BIC's n by each definition, the usual one first.

    SAS takes the subjects, or the levels of whichever random effect its program names first.
    """
    n, p, _ = count_dimensions(fit)
    counts: dict[tuple[str, ...], int] = {(): n, ("BIC's n is n − p",): n - p}
    codes = {term.group.name: term.group.codes for term in fit.data.terms}
    if reported.model.residual_term.group:
        codes[reported.model.residual_term.group.name] = fit.data.unit
    level_counts = {name: len(np.unique(values)) for name, values in codes.items()}
    if level_counts:
        counts[("BIC's n is the number of subjects",)] = min(level_counts.values())
    return counts | {(f"BIC's n is the levels of {name}",): m for name, m in level_counts.items()}


def _select_definition(
    reported: ReportedFit, check_name: str, definitions: list[list[Comparison]]
) -> list[Comparison]:
    """The first definition with the most passes, or the standard one, which is at index 0."""

    def count_passes(comparisons: list[Comparison]) -> int:
        return sum(comparison.get_max_discrepancy().status == "pass" for comparison in comparisons)

    best = max(definitions, key=count_passes)
    # The probe cases that detect conventions have no unidentified parameters.
    conventions = set((best[0].convention or "").split("; ")) - {"", _ABSORBED, _UNESTIMATED}
    return best if not conventions or reported.can_follow(check_name) else definitions[0]


def check_parameter_count(reported: ReportedFit) -> Iterator[Comparison]:
    observed = require_field(reported.record, "n_params")
    compare = partial(Comparison, observed=observed, tolerance=_EXACT, fields=(("n_params",),))
    definitions = [
        [compare("n_params", expected=count, convention="; ".join(names) or None)]
        for names, count in _count_parameters(reported, _get_fit_for_counts(reported)).items()
    ]
    yield from _select_definition(reported, "n_params", definitions)


def _get_fit_for_counts(reported: ReportedFit) -> ReferenceFit:
    """For the counts, which do not depend on the variances."""
    try:
        return reported.fit
    except (MissingFieldError, MalformedValueError, UndeterminedError):
        if reported.solution.proposed_maximum is None:
            raise
        return reported.solution.proposed_maximum


def check_information_criteria(reported: ReportedFit) -> Iterator[Comparison]:
    """AIC and BIC follow from the fit's own log-likelihood, by one count of the parameters."""
    record = reported.record
    fields = [field for field in ("aic", "bic") if record.get(field) is not None]
    if not fields or (reported.optimum and "loglik" in record):
        raise MissingFieldError("aic")
    tolerance = Tolerance.RECOMPUTED
    if "loglik" in record:
        loglik, rounding = (
            to_float_array("loglik", record["loglik"]),
            reported.get_rounding("loglik"),
        )
    else:
        loglik, rounding = np.asarray(reported.fit.loglik), reported.loglik_rounding
        tolerance = _TOLERANCE_AT_OPTIMUM if reported.optimum else tolerance
    if not np.isfinite(loglik).all():
        raise MissingFieldError("aic")
    fit = _get_fit_for_counts(reported)
    counts = _count_parameters(reported, fit)
    if (reported_count := record.get("n_params")) in counts.values():
        counts = {names: count for names, count in counts.items() if count == reported_count}
    unit_counts = _count_bic_units(reported, fit)
    definitions = [
        [
            Comparison(
                field.upper(),
                observed=record[field],
                expected=-2 * loglik + count * (2 if field == "aic" else math.log(unit_count)),
                tolerance=tolerance,
                allowance=reported.get_rounding(field) + 2 * rounding,
                convention="; ".join([*count_names, *unit_names]) or None,
                fields=((field,),),
            )
            for field in fields
        ]
        for count_names, count in counts.items()
        for unit_names, unit_count in unit_counts.items()
    ]
    yield from _select_definition(reported, "aic", definitions)


def check_singular_flag(reported: ReportedFit) -> Iterator[Comparison]:
    """Checked only where every threshold in use agrees, on standardised effects and on raw ones."""
    observed, fit = require_field(reported.record, "singular"), reported.fit
    min_relative_sd = min(fit.relative_sds, default=1.0)
    min_relative_pivot = min(
        (_compute_min_pivot(g) for g in fit.variances.random), default=math.inf
    )
    min_relative_pivot /= math.sqrt(fit.variances.residual.max())
    if max(min_relative_sd, min_relative_pivot) < 1e-6:
        expected = True
    elif min(min_relative_sd, min_relative_pivot) > 2e-3 and fit.is_residual_interior:
        expected = False
    else:
        raise UndeterminedError("The fit is near the threshold at which programs call it singular.")
    if reported.rounding is not None and (expected or min_relative_sd < 0.3):
        raise UndeterminedError("The fit is near the threshold at which programs call it singular.")
    yield Comparison(
        "`singular` (1 for true)",
        observed=observed,
        expected=float(expected),
        tolerance=_EXACT,
        fields=(("singular",),),
    )


def _compute_min_pivot(g: FloatArray) -> float:
    """The least diagonal entry of G's Cholesky factor, which is what lme4 tests."""
    try:
        return float(np.linalg.cholesky(g).diagonal().min())
    except np.linalg.LinAlgError:
        return 0.0
