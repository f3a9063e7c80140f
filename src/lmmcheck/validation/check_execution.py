"""Running one property on one case, and diagnosing a failure with the oracle."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from hypothesis.errors import HypothesisDeprecationWarning, UnsatisfiedAssumption

from lmmcheck.backends import Case, EngineBackend, MalformedValueError, MissingFieldError
from lmmcheck.validation.checks.diagnosis import determine_cause, format_diagnosis
from lmmcheck.validation.checks.fit_checker import CHECK_NAMES, FitChecker, get_most_severe_verdict
from lmmcheck.validation.comparison import Comparison
from lmmcheck.validation.fitter import CheckAborted, Fitter
from lmmcheck.validation.property import Property, format_exception_line
from lmmcheck.validation.reference.reference_fit import UndeterminedError
from lmmcheck.validation.results import Cause, CheckStatus, SkipReason, Verdict

PropertyArguments = Mapping[str, Any]

UNMET_CONDITIONS = Verdict(
    "skip",
    "No generated case met the property's conditions.",
    skip_reason=SkipReason.UNMET_ASSUMPTION,
)


@dataclass(frozen=True)
class CheckResult:
    """The result of one property on one case."""

    verdict: Verdict
    arguments: PropertyArguments
    fitted_cases: tuple[Case, ...] = ()  # the one with the defective fit is first
    setting_index: int = 0  # in `Property.settings`
    is_of_variant: bool = False  # whether the defective fit is of a transformed shared case
    saved_directory: Path | None = None  # from which `arguments` were replayed
    is_confirmed: bool | None = None  # whether a rerun gave the same status

    @property
    def is_counterexample(self) -> bool:
        return self.verdict.status in ("flagged", "fail")


def run_check(prop: Property, fitter: Fitter, arguments: PropertyArguments) -> CheckResult:
    verdict, depends_on_optimizer = _evaluate_property(prop, fitter, arguments)
    defective_fit = fitter.used_checkers[-1] if fitter.used_checkers else None
    if verdict.status in ("imprecise", "fail") and verdict.cause is None:
        if diagnosis := _diagnose_defective_fit(fitter, verdict, depends_on_optimizer):
            verdict, defective_fit = diagnosis
        elif defective_fit:
            verdict = _diagnose_correct_fits(prop, arguments, verdict, depends_on_optimizer)
    if verdict.status == "flagged" and defective_fit and "coef" in defective_fit.record:
        evidence = _describe_flagged_fit(defective_fit)
        verdict = replace(verdict, diagnosis=f"{verdict.diagnosis} {evidence}")

    checkers = sorted(fitter.used_checkers, key=lambda checker: checker is not defective_fit)
    cases = tuple(checker.submitted.solution.case for checker in checkers)
    conventions = tuple(dict.fromkeys([*verdict.conventions, *fitter.conventions]))
    return CheckResult(
        replace(verdict, conventions=conventions),
        arguments,
        cases,
        setting_index=prop.settings.index(arguments["setting"]) if prop.settings else 0,
        is_of_variant=prop.uses_shared_cases and bool(cases) and cases[0] != arguments["case"],
    )


def _evaluate_property(
    prop: Property, fitter: Fitter, arguments: PropertyArguments
) -> tuple[Verdict, bool]:
    """Return the verdict, and whether it is `fail` only in numbers that an optimizer affects."""
    try:
        comparisons = _call_property(prop, fitter, arguments)
        if not comparisons:
            return Verdict("fail", "The property compared nothing.", cause=prop.name), False
        verdict = get_most_severe_verdict(comparisons)
        return verdict, verdict.status == "fail" and all(
            comparison.limits.optimised
            for comparison in comparisons
            if comparison.get_max_discrepancy().status == "fail"
        )
    except Exception as error:
        return _convert_exception(error, prop), False


def _call_property(
    prop: Property, fitter: Fitter, arguments: PropertyArguments
) -> list[Comparison]:
    fitter.start_check()
    if prop.uses_fitter:
        arguments = {"fitter": fitter, **arguments}
    with np.errstate(all="ignore"), warnings.catch_warnings():
        # A rerun or a replay calls the property, and so its `assume`, outside Hypothesis.
        warnings.simplefilter("ignore", HypothesisDeprecationWarning)
        result = prop.check(**arguments)
        return [result] if isinstance(result, Comparison) else list(result or ())


def _convert_exception(error: Exception, prop: Property) -> Verdict:
    match error:
        case UnsatisfiedAssumption():
            return UNMET_CONDITIONS
        case CheckAborted():
            return error.verdict
        case MissingFieldError():
            return Verdict("skip", f"The program does not report `{error.args[0]}`.")
        case UndeterminedError():
            return Verdict("skip", str(error))
        case MalformedValueError():
            return Verdict("fail", str(error))
    return Verdict("fail", f"The check raised {format_exception_line(error)}", cause=prop.name)


def _describe_flagged_fit(checker: FitChecker) -> str:
    for check_name in CHECK_NAMES:
        verdict = checker.get_verdict(check_name)
        if verdict.status == "fail":
            return f"The warning is deserved: {verdict.diagnosis}"
    return "The oracle finds no failure in its numbers."


def _diagnose_defective_fit(
    fitter: Fitter, verdict: Verdict, depends_on_optimizer: bool
) -> tuple[Verdict, FitChecker] | None:
    """Add the cause to `verdict`, if the oracle finds a defect in a fit that the property used."""
    if field_check := _find_field_check(fitter, verdict.status):
        checker, check_name = field_check
        if field_check in fitter.used_field_checks:
            verdict = replace(checker.get_verdict(check_name), conventions=verdict.conventions)
    elif field_check := _find_field_check(fitter, "imprecise"):
        checker, check_name = field_check
        if depends_on_optimizer:
            verdict = replace(verdict, status="imprecise")
    else:
        return None
    return _with_cause(verdict, determine_cause(checker, check_name)), checker


def _find_field_check(fitter: Fitter, status: CheckStatus) -> tuple[FitChecker, str] | None:
    """Return the first field check with `status`, starting with those that the property ran."""
    all_field_checks = [
        (checker, check_name)
        for checker in reversed(fitter.used_checkers)
        for check_name in CHECK_NAMES
        if check_name not in fitter.excluded_field_checks
    ]
    for checker, check_name in [*fitter.used_field_checks, *all_field_checks]:
        if checker.get_verdict(check_name).status == status:
            return checker, check_name
    return None


def _diagnose_correct_fits(
    prop: Property, arguments: PropertyArguments, verdict: Verdict, depends_on_optimizer: bool
) -> Verdict:
    """Explain a failure of `prop` in which the oracle accepts every fit."""
    if verdict.status == "imprecise" and verdict.conventions:
        return verdict
    engine_verdict, _ = _evaluate_property(prop, Fitter(EngineBackend()), arguments)
    if engine_verdict.status == "fail":
        remark = "The oracle accepts each fit, and the engine fails too, so doubt the property."
        return replace(verdict, diagnosis=f"{verdict.diagnosis} {remark}")
    if depends_on_optimizer or verdict.status == "imprecise":
        return _with_cause(replace(verdict, status="imprecise"), Cause.FLAT_LIKELIHOOD)
    return verdict


def _with_cause(verdict: Verdict, cause: str) -> Verdict:
    return replace(verdict, cause=cause, diagnosis=format_diagnosis(cause, str(verdict.diagnosis)))
