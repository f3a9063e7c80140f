"""Determining the cause of a defect from the pattern of checks that do not pass.

The pattern distinguishes early termination, a different model and an incorrect formula.
"""

import math
from dataclasses import replace

import numpy as np

from lmmcheck.backends import MalformedValueError, MissingFieldError
from lmmcheck.model import RecordFields
from lmmcheck.validation.checks.field_checks import optimum
from lmmcheck.validation.checks.fit_checker import (
    CHECK_DEPENDENCIES,
    CHECK_NAMES,
    RECOMPUTED_CHECKS,
    SEARCH_CHECKS,
    FitChecker,
    classify_error_response,
    get_most_severe_verdict,
)
from lmmcheck.validation.checks.reported_values import ReportedFit
from lmmcheck.validation.comparison import Tolerance, select_comparisons
from lmmcheck.validation.reference.reference_fit import UndeterminedError
from lmmcheck.validation.reference.solution import ReferenceSolution
from lmmcheck.validation.results import Cause, FieldCause, Verdict

_CORE_CHECKS = ("loglik", "coef", "se")
_EXPLANATIONS: dict[str, str] = {
    Cause.STOPPED_EARLY: (
        "The fit agrees with itself, but other parameters have a higher likelihood."
    ),
    Cause.DIFFERENT_MODEL: (
        "The fit does not follow from its own variances in the model that was asked."
    ),
    Cause.SEARCH_BREAKDOWN: (
        "The search ended away from the maximum, with a log-likelihood that is not finite."
    ),
    Cause.MISNAMED_COEFFICIENTS: "A fit record names its coefficients as R does.",
    Cause.MISREPORTED_VARIANCES: "The fit is that of the optimum, but its variances are not.",
    Cause.LOWER_MAXIMUM: "The likelihood has several peaks, and the fit is on a lower one.",
    Cause.FLAT_LIKELIHOOD: ("The oracle accepts each fit: the likelihood hardly tells them apart."),
    Cause.NOT_OPTIMUM: "With no variances reported, the cause cannot be told.",
}


def diagnose_check(checker: FitChecker, check_name: str) -> Verdict:
    """The verdict on `check_name`, with its cause unless it passes."""
    verdict = checker.get_verdict(check_name)
    if verdict.status not in ("imprecise", "fail"):
        return verdict
    cause = determine_cause(checker, check_name)
    return replace(verdict, cause=cause, diagnosis=format_diagnosis(cause, str(verdict.diagnosis)))


def determine_cause(checker: FitChecker, check_name: str) -> str:
    """For a check that does not pass. All checks that one defect affects share its cause."""

    def has_discrepancy(check_name: str) -> bool:
        return checker.get_verdict(check_name).status in ("imprecise", "fail")

    if check_name == "names":
        return (
            Cause.MISNAMED_COEFFICIENTS if _has_correct_values(checker) else Cause.DIFFERENT_MODEL
        )
    if checker.has_impossible_variances:
        return Cause.IMPOSSIBLE_VARIANCES
    if (
        check_name == "estimates"
        and optimum.LOWER_MAXIMUM in checker.get_verdict(check_name).conventions
    ):
        return Cause.LOWER_MAXIMUM
    if checker.get_verdict("variances").status == "skip":
        return (
            Cause.NOT_OPTIMUM
            if check_name == "estimates"
            else _name_defective_field(checker, check_name)
        )
    failed_core_checks = [name for name in _CORE_CHECKS if has_discrepancy(name)]
    is_below_maximum = bool(failed_core_checks) and checker.get_verdict("optimum").status == "fail"
    if is_below_maximum and not math.isfinite(checker.record.get("loglik", 0)):
        return Cause.SEARCH_BREAKDOWN
    if "coef" in failed_core_checks and _has_unconverged_coefficients(checker):
        return Cause.STOPPED_EARLY
    if failed_core_checks and all(_is_correct_at_optimum(checker, name) for name in _CORE_CHECKS):
        if len(failed_core_checks) > 1 or not _is_correct_at_optimum(checker, "variances"):
            return Cause.MISREPORTED_VARIANCES
    elif len(failed_core_checks) > 1 or (failed_core_checks == ["loglik"] and is_below_maximum):
        # The second case is ML in place of REML, which has the same coefficients and SEs given V.
        return Cause.DIFFERENT_MODEL
    if check_name == "estimates" and (failed_core_checks or has_discrepancy("variances")):
        return _name_defective_field(checker, [*failed_core_checks, "variances"][0])
    if check_name in ("estimates", *SEARCH_CHECKS):
        if optimum.LOWER_MAXIMUM in checker.get_verdict("optimum").conventions:
            return Cause.LOWER_MAXIMUM
        return (
            Cause.STOPPED_EARLY
            if check_name != "estimates" or has_discrepancy("optimum")
            else Cause.FLAT_LIKELIHOOD
        )
    return _name_defective_field(checker, check_name)


def _has_correct_values(checker: FitChecker) -> bool:
    """Another coding of a factor also has other names, but then the numbers differ too."""
    maximum, values = (
        checker.submitted.solution.proposed_maximum,
        list(checker.record["coef"].values()),
    )
    if maximum is None or len(values) != len(maximum.coef):
        return False
    limits = Tolerance.COEFFICIENT.passes * np.sqrt(maximum.vcov.diagonal())
    return bool((np.abs(np.array(values, dtype=float) - maximum.coef) <= limits).all())


def _has_unconverged_coefficients(checker: FitChecker) -> bool:
    """A program that searches over β too has the likelihood of the β at which it stopped."""
    fit, names = checker.reported.fit, checker.reported.model.names
    if "loglik" not in checker.record or not set(names) <= set(checker.record["coef"]):
        return False
    coef_error = np.array([checker.record["coef"][name] for name in names]) - fit.coef
    loss = fit.compute_loglik_loss(coef_error)
    return bool(abs(fit.loglik - loss - checker.record["loglik"]) < 0.01 * loss)


def _name_defective_field(checker: FitChecker, check_name: str) -> str:
    """If a dependency of `check_name` has the same status, the cause names the dependency."""
    status = checker.get_verdict(check_name).status
    sources = (
        name
        for name in CHECK_DEPENDENCIES.get(check_name, ())
        if checker.get_verdict(name).status == status
    )
    kind = "inaccurate" if status == "imprecise" else "wrong formula for"
    return FieldCause(f"{kind} {next(sources, check_name)}")


def _is_correct_at_optimum(checker: FitChecker, check_name: str) -> bool:
    try:
        with np.errstate(all="ignore"):
            comparisons = select_comparisons(RECOMPUTED_CHECKS[check_name](checker.at_optimum))
            return get_most_severe_verdict(comparisons).status == "pass"
    except (MissingFieldError, UndeterminedError):
        return True
    except MalformedValueError:
        return False


def format_diagnosis(cause: str, evidence: str) -> str:
    parts = (f"{cause[0].upper()}{cause[1:]}.", evidence, _EXPLANATIONS.get(cause))
    return " ".join(filter(None, parts))


def check_fit(
    solution: ReferenceSolution,
    record: RecordFields,
    *,
    rounding: RecordFields | None = None,
    search: bool = True,
) -> dict[str, Verdict]:
    """A verdict on each of `CHECK_NAMES`, for any reply of a backend.

    `rounding` is for typed numbers. It has the shape of `record`, with the most by which printing
    can have changed each number: 0.005 for 1.23. `search` adds the oracle's own search from many
    starts to the engine's optimum.
    """
    return get_verdicts(FitChecker(ReportedFit(solution, record, rounding)), search=search)


def get_verdicts(checker: FitChecker, *, search: bool) -> dict[str, Verdict]:
    response_verdict = classify_error_response(checker.record)
    if response_verdict and "coef" not in checker.record:
        return dict.fromkeys(CHECK_NAMES, response_verdict)
    verdicts = {check_name: diagnose_check(checker, check_name) for check_name in CHECK_NAMES}
    if search:
        optimum_verdicts = verdicts["optimum"], diagnose_check(checker, "searched_optimum")
        verdicts["optimum"] = max(optimum_verdicts, key=lambda verdict: verdict.severity)
    for check_name, verdict in verdicts.items():
        if response_verdict and (
            verdict.status in ("imprecise", "fail") or check_name == "optimum"
        ):
            diagnosis = " ".join(filter(None, [response_verdict.diagnosis, verdict.diagnosis]))
            verdicts[check_name] = replace(verdict, status="flagged", diagnosis=diagnosis)
    return verdicts
