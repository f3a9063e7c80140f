"""Comparing each field of one fit record with the reference.

The reference rebuilds V from the variances that the program reported, and recomputes every other
field. Then it compares those variances with the optimum.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from lmmcheck.backends import MalformedValueError, MissingFieldError
from lmmcheck.model import RecordFields
from lmmcheck.validation.checks.coefficient_names import (
    normalize_interaction_names,
    select_retained_columns,
)
from lmmcheck.validation.checks.field_checks import (
    counts,
    estimates,
    f_tests,
    intervals,
    optimum,
    standard_errors,
    t_tests,
)
from lmmcheck.validation.checks.field_checks import degrees_of_freedom as small_samples
from lmmcheck.validation.checks.reported_values import ReportedFit
from lmmcheck.validation.comparison import Comparison, SkippedField, select_comparisons
from lmmcheck.validation.reference.reference_fit import UndeterminedError
from lmmcheck.validation.results import Cause, CheckStatus, SkipReason, Verdict

FieldCheck = Callable[[ReportedFit], Iterator[Comparison | SkippedField]]

# Checks that need only the record and the data, with no search.
RECOMPUTED_CHECKS: Mapping[str, FieldCheck] = {
    "n_obs": counts.check_row_count,
    "variances": estimates.check_variances,
    "loglik": estimates.check_loglik,
    "coef": estimates.check_coefficients,
    "se": standard_errors.check_standard_errors,
    "vcov": standard_errors.check_vcov,
    "blups": estimates.check_blups,
    "n_params": counts.check_parameter_count,
    "aic": counts.check_information_criteria,
    "singular": counts.check_singular_flag,
    "satterthwaite_df": small_samples.check_satterthwaite_df,
    "kenward_roger": small_samples.check_kenward_roger,
    "t_tests": t_tests.check_t_tests,
    "f_tests": f_tests.check_f_tests,
    "intervals": intervals.check_intervals,
}
SEARCH_CHECKS: Mapping[str, FieldCheck] = {
    "optimum": optimum.check_optimum,
    "searched_optimum": optimum.check_searched_optimum,
}
CHECK_NAMES: tuple[str, ...] = ("names", *RECOMPUTED_CHECKS, "optimum", "estimates")
_CHECKS_AT_OPTIMUM = (
    "coef",
    "se",
    "variances",
    "loglik",
    "vcov",
    "blups",
    "satterthwaite_df",
    "kenward_roger",
    "f_tests",
    "aic",
    "intervals",
)
_CHECKS_VALID_UNDER_FREQUENCY_WEIGHTS = (
    "names",
    "variances",
    "loglik",
    "coef",
    "blups",
    "n_params",
)

CHECK_DEPENDENCIES = {
    "vcov": ("se",),
    "aic": ("n_params",),
    "f_tests": ("satterthwaite_df", "kenward_roger"),
    "t_tests": ("coef", "se", "satterthwaite_df"),
    "intervals": ("coef", "se", "satterthwaite_df"),
}

UNSUPPORTED_MODEL_MESSAGE = "The program cannot state this model"


def classify_error_response(record: RecordFields) -> Verdict | None:
    """The verdict on a response that is an error, unsupported or declared unconverged."""
    if "unsupported" in record:
        diagnosis = f"{UNSUPPORTED_MODEL_MESSAGE}: {record['unsupported']}"
        return Verdict("skip", diagnosis, skip_reason=SkipReason.UNSUPPORTED_MODEL)
    if "error" in record:
        cause = record.get("trouble", "refused")
        status: CheckStatus = "fail" if cause == "malformed reply" else "flagged"
        return Verdict(status, f"{cause.capitalize()}. {record['error']}".strip(), cause=cause)
    if not record.get("converged", True):
        diagnosis = " ".join(["Declared unconverged.", *record.get("warnings", ())])
        return Verdict("flagged", diagnosis, cause=Cause.DECLARED_UNCONVERGED)
    return None


def get_most_severe_verdict(comparisons: Iterable[Comparison]) -> Verdict:
    """Raises MalformedValueError. With nothing to compare, the verdict is `skip`."""
    comparison_list = list(comparisons)
    if not comparison_list:
        return Verdict("skip", "The program reports nothing for this.")
    named = (
        comparison.convention.split("; ") for comparison in comparison_list if comparison.convention
    )
    conventions = tuple(dict.fromkeys(name for names in named for name in names))
    verdicts = (
        Verdict(discrepancy.status, None, discrepancy)
        for discrepancy in map(Comparison.get_max_discrepancy, comparison_list)
    )
    worst = max(verdicts, key=lambda verdict: verdict.severity)
    diagnosis = None if worst.status == "pass" else str(worst.discrepancy)
    return replace(worst, diagnosis=diagnosis, conventions=conventions)


def _run_checks(
    reported: ReportedFit, check_names: Iterable[str]
) -> Iterator[Comparison | SkippedField]:
    for check_name in check_names:
        try:
            yield from RECOMPUTED_CHECKS[check_name](reported)
        except MissingFieldError:
            continue
        except UndeterminedError as reason:
            yield SkippedField((check_name,), str(reason))


class FitChecker:
    """Runs each check of one record on first use, and caches the result."""

    def __init__(self, reported: ReportedFit) -> None:
        self.submitted = normalize_interaction_names(reported)
        self._comparison_cache: dict[str, list[Comparison] | Exception] = {}
        self._verdicts: dict[str, Verdict] = {}
        self.skipped: list[SkippedField] = []  # by the checks that have run

    @property
    def record(self) -> RecordFields:
        return self.submitted.record

    def get_comparisons(self, check_name: str) -> list[Comparison]:
        """Raises MissingFieldError, UndeterminedError or MalformedValueError."""
        if check_name not in self._comparison_cache:
            try:
                with np.errstate(all="ignore"):
                    results = list(self._run_check(check_name))
                skipped = [result for result in results if isinstance(result, SkippedField)]
                self.skipped += skipped
                if not (comparisons := select_comparisons(results)):
                    raise (
                        UndeterminedError(skipped[0].reason)
                        if skipped
                        else MissingFieldError(check_name)
                    )
                self._comparison_cache[check_name] = comparisons
            except (MissingFieldError, UndeterminedError, MalformedValueError) as error:
                self._comparison_cache[check_name] = error
        if isinstance(cached_result := self._comparison_cache[check_name], Exception):
            raise cached_result
        return cached_result

    def get_verdict(self, check_name: str) -> Verdict:
        """The verdict without its cause, whose diagnosis can require a search."""
        if check_name not in self._verdicts:
            self._verdicts[check_name] = self._compute_verdict(check_name)
        return self._verdicts[check_name]

    def _compute_verdict(self, check_name: str) -> Verdict:
        try:
            return get_most_severe_verdict(self.get_comparisons(check_name))
        except MissingFieldError as missing:
            return Verdict("skip", f"The program does not report `{missing.args[0]}`.")
        except UndeterminedError as reason:
            return Verdict("skip", str(reason))
        except MalformedValueError as error:
            return Verdict("fail", str(error))

    def is_undetermined(self, check_name: str) -> bool:
        return self.get_verdict(check_name).status == "skip" and isinstance(
            self._comparison_cache[check_name], UndeterminedError
        )

    @cached_property
    def has_frequency_weights(self) -> bool:
        is_weighted = self.submitted.solution.case.weights is not None
        return is_weighted and estimates.FREQUENCY_WEIGHTS in self.get_verdict("loglik").conventions

    @cached_property
    def reported(self) -> ReportedFit:
        return select_retained_columns(self.submitted)

    def _compare_coefficient_count(self) -> Comparison:
        names, coef = self.reported.model.names, self.record["coef"]
        missing_names = [name for name in names if name not in coef]
        if missing_names and self.submitted.rounding is not None:
            raise UndeterminedError("Only some of the coefficients were typed.")
        return Comparison(
            "The number of coefficients"
            + (f", which lack {missing_names[0]!r}," if missing_names else ""),
            observed=len(names) - len(missing_names),
            expected=len(names),
            tolerance=0,
        )

    def _run_check(self, check_name: str) -> Iterator[Comparison | SkippedField]:
        if check_name == "names":
            yield self._compare_coefficient_count()
            return
        if self.get_verdict("names").status == "fail":
            raise UndeterminedError("The fit has the wrong coefficients.")
        if check_name not in _CHECKS_VALID_UNDER_FREQUENCY_WEIGHTS and self.has_frequency_weights:
            raise UndeterminedError(
                f"This follows another convention: {estimates.FREQUENCY_WEIGHTS}."
            )
        if check_name == "estimates":
            yield from self._compare_with_optimum()
            return
        if check_name not in ("variances", "n_obs") and self.has_impossible_variances:
            raise UndeterminedError("The fit's variances are impossible.")
        if check_name == "intervals" and self.is_undetermined("se"):
            raise UndeterminedError("The SEs behind the intervals cannot be judged.")
        yield from {**RECOMPUTED_CHECKS, **SEARCH_CHECKS}[check_name](self.reported)

    @cached_property
    def _variance_error(self) -> Exception | None:
        try:
            _ = self.reported.fit
        except (MalformedValueError, MissingFieldError, UndeterminedError) as error:
            return error
        return None

    @property
    def has_variances(self) -> bool:
        """Whether the record gives them all, possible or not."""
        return not isinstance(self._variance_error, MissingFieldError)

    @property
    def has_impossible_variances(self) -> bool:
        return isinstance(self._variance_error, MalformedValueError)

    @cached_property
    def at_optimum(self) -> ReportedFit:
        solution = self.reported.solution
        if (best := solution.proposed_maximum or solution.searched_maximum) is None:
            raise UndeterminedError(optimum.NO_MAXIMUM)
        if self._variance_error is None:
            best = optimum.select_higher_maximum(self.reported.fit, best)
        return replace(self.reported, optimum=best)

    def _compare_with_optimum(self) -> Iterator[Comparison | SkippedField]:
        """Without variances, the only check of the estimates. With them, it sizes the error."""
        if not self.has_variances:
            yield from optimum.compare_without_variances(
                self.at_optimum, partial(_run_checks, check_names=_CHECKS_AT_OPTIMUM)
            )
            return
        if (optimum_verdict := self.get_verdict("optimum")).status == "skip":
            raise UndeterminedError(
                optimum_verdict.diagnosis or "The fit's variances are impossible."
            )
        results = _run_checks(self.at_optimum, ("coef", "se", "variances"))
        for comparison in select_comparisons(results):
            # Where the likelihood is flat, a good fit can be far from the optimum.
            yield (
                comparison
                if optimum_verdict.status == "fail"
                else optimum.limit_to_imprecise(comparison)
            )
