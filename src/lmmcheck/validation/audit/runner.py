"""Programs' fits of the user's own data, with a verdict on each check of each."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from threadpoolctl import threadpool_limits

from lmmcheck.backends import (
    OPTIONAL_FIELDS,
    Backend,
    Case,
    EngineFitBatch,
    Estimation,
    MalformedValueError,
    MissingFieldError,
    build_engine_record,
    fit_data_set,
    get_kenward_roger_skip_reason,
    parse_record,
)
from lmmcheck.data import Column
from lmmcheck.language import EstimationMethod
from lmmcheck.model import Coding, RecordFields, Variances
from lmmcheck.size_limits import MAX_ORACLE_ENTRY_COUNT, MAX_ORACLE_SEARCH_ENTRY_COUNT
from lmmcheck.validation.audit.coefficient_labels import (
    collect_named_levels,
    format_name,
    parse_labels,
)
from lmmcheck.validation.audit.reported_record import (
    Listing,
    list_effect_names,
    list_labels,
    parse_listing,
)
from lmmcheck.validation.audit.unchecked_fields import find_unchecked_fields
from lmmcheck.validation.checks.convention_detection import ConventionDetector
from lmmcheck.validation.checks.diagnosis import get_verdicts
from lmmcheck.validation.checks.field_checks.standard_errors import INFLATED_ML_SES
from lmmcheck.validation.checks.fit_checker import FitChecker
from lmmcheck.validation.checks.program_conventions import identify_program
from lmmcheck.validation.checks.reported_values import ReportedFit
from lmmcheck.validation.reference.reference_fit import UndeterminedError
from lmmcheck.validation.reference.reference_levels import list_possible_references, recode_model
from lmmcheck.validation.reference.solution import ReferenceSolution
from lmmcheck.validation.results import Verdict

# These follow from the variances in closed form, so optimiser error does not apply. The margin
# over the limit for a pass is for variances that were converted from four digits before typing.
_CLOSED_FORM_CHECKS = ("loglik", "coef", "se")
_MAX_TYPED_ERROR = 3e-4


@dataclass(frozen=True)
class AuditedFit:
    backend: str
    version: str | None
    record: RecordFields
    verdicts: Mapping[str, Verdict]
    is_typed: bool
    unchecked: Mapping[str, str]  # the reason, for each field of `record` that no check verified
    optimum: RecordFields  # under the program's own reference levels


@dataclass(frozen=True)
class _CodedSolution:
    """The model under one choice of reference levels."""

    fitted: Estimation
    solution: ReferenceSolution

    def build_optimum_record(self) -> RecordFields:
        fitted = self.fitted
        if maximum := self.solution.higher_maximum:
            fitted = fitted.with_variances(maximum.variances)
        return parse_record(build_engine_record(fitted, {"satterthwaite_df", "intervals"}))


@dataclass(frozen=True)
class _Submission:
    name: str
    version: str | None
    checker: FitChecker
    coded_solution: _CodedSolution
    listing: Listing | None = None


class Auditor:
    """Collects the fits first, since each may show a higher maximum than the reference."""

    def __init__(self, case: Case, fitted: Estimation, columns: Mapping[str, Column]) -> None:
        """`fitted` is the engine's fit of `case`. `columns` are those of the user's file."""
        self.case, self._fitted, self._columns = case, fitted, columns
        self._size = fitted.batch.covariance_parameter_count * fitted.n_obs**2
        self.uses_oracle = self._size <= MAX_ORACLE_ENTRY_COUNT
        self._coded_solutions: list[_CodedSolution] = []
        self._submissions: list[_Submission] = []

    def add_backend(self, backend: Backend) -> None:
        # Like the oracle, pbkrtest inverts V as one matrix.
        is_dense = "pbkrtest" in backend.version or get_kenward_roger_skip_reason(self._fitted)
        is_slow = is_dense and not self.uses_oracle
        record = backend.fit(
            self.case, OPTIONAL_FIELDS - {"kenward_roger"} if is_slow else OPTIONAL_FIELDS
        )
        name, coef = backend.name, record.get("coef", {})
        if name in [submission.name for submission in self._submissions]:
            name += f" ({len(self._submissions) + 1})"
        coded_solution = self._select_solution(
            list(coef), coef, list_effect_names(record), is_last=False
        )
        program = identify_program(record.get("version"))
        reported = ReportedFit(
            coded_solution.solution,
            record,
            get_conventions=ConventionDetector(backend),
            program=program,
        )
        self._submissions.append(
            _Submission(name, record.get("version"), FitChecker(reported), coded_solution)
        )

    def add_listing(self, content: Mapping[str, object], *, is_last: bool) -> None:
        """`content` is as for `parse_listing`. `is_last` is for a last reference level."""
        labels, estimates = list_labels(content)
        coded_solution = self._select_solution(
            labels, estimates, list_effect_names(content), is_last=is_last
        )
        meanings = parse_labels(self._fitted.coding, labels, self._columns)
        listing = parse_listing(
            content, self._fitted.coding, coded_solution.fitted.coding, meanings
        )

        def get_conventions(check_name: str, _: EstimationMethod) -> frozenset[str] | None:
            """The SEs of a listing are the usual ones, or under ML those that nlme prints."""
            if check_name not in ("se", "vcov"):
                return None
            if listing.program.has_model_based_se:
                return frozenset()
            return frozenset([INFLATED_ML_SES]) if listing.has_solution_table else None

        reported = ReportedFit(
            coded_solution.solution,
            listing.record,
            listing.rounding,
            get_conventions,
            program=listing.program,
            type3_variants=listing.type3_variants,
        )
        self._submissions.append(
            _Submission("reported", listing.software, FitChecker(reported), coded_solution, listing)
        )

    def _select_solution(
        self,
        labels: Sequence[str],
        estimates: Mapping[str, float],
        effect_names: Sequence[str],
        *,
        is_last: bool,
    ) -> _CodedSolution:
        """By the reference levels that `labels` imply; if ambiguous, by the nearest `estimates`."""
        coding = self._fitted.coding
        meanings = parse_labels(coding, labels, self._columns)
        named_levels = collect_named_levels(coding, meanings)
        candidates = list_possible_references(coding, named_levels, is_last=is_last)

        def compute_distance(coded_solution: _CodedSolution) -> float:
            fitted = coded_solution.fitted
            coef = dict(zip(fitted.model.names, fitted.batch.coef[0], strict=True))
            return sum(
                abs(value - coef.get(format_name(cell), value))
                for label, value in estimates.items()
                for cell in meanings[label]
            )

        codings = (recode_model(coding, references, effect_names) for references in candidates)
        return min(map(self._get_solution, codings), key=compute_distance)

    def _get_solution(self, coding: Coding) -> _CodedSolution:
        key = _build_coding_key(coding)
        for coded_solution in self._coded_solutions:
            if _build_coding_key(coded_solution.fitted.coding) == key:
                return coded_solution
        fitted = self._fitted
        if _build_coding_key(fitted.coding) != key:
            fitted = fit_data_set(coding, fitted.method)
        solution = ReferenceSolution(self.case, fitted.coding.model, uses_oracle=self.uses_oracle)
        solution.engine_batch = EngineFitBatch(fitted.full_batch)
        self._coded_solutions.append(_CodedSolution(fitted, solution))
        return self._coded_solutions[-1]

    def check_submissions(self) -> tuple[AuditedFit, ...]:
        """Backends must still be open: one may be asked which conventions it follows."""
        # The oracle uses both NumPy's BLAS and SciPy's, whose idle threads starve each other.
        with threadpool_limits(1):
            return self._check_submissions()

    def _check_submissions(self) -> tuple[AuditedFit, ...]:
        is_searched = self.uses_oracle and self._size <= MAX_ORACLE_SEARCH_ENTRY_COUNT
        fitted_submissions = [
            entry for entry in self._submissions if "coef" in entry.checker.record
        ]
        solutions = list(
            dict.fromkeys(entry.coded_solution.solution for entry in fitted_submissions)
        )
        candidates: list[Variances] = []
        for submission in fitted_submissions:
            with suppress(MalformedValueError, MissingFieldError, UndeterminedError):
                candidates.append(submission.checker.submitted.fit.variances)
        for solution in solutions:
            searched = solution.searched_maximum if is_searched else None
            for variances in [*candidates, *([searched.variances] if searched else [])]:
                solution.add_candidate(variances)
        verdicts = [get_verdicts(entry.checker, search=is_searched) for entry in self._submissions]
        return tuple(map(_build_audited_fit, self._submissions, verdicts))


def _build_coding_key(coding: Coding) -> list[object]:
    """The whole layout of X, since stored contrasts can have the names of levels."""
    return [coding.fixed, *(term.names for term in coding.model.random_terms)]


def _build_audited_fit(submission: _Submission, verdicts: dict[str, Verdict]) -> AuditedFit:
    checker, listing = submission.checker, submission.listing
    optimum, unchecked = submission.coded_solution.build_optimum_record(), {}
    if "coef" in checker.record:
        unchecked = find_unchecked_fields(checker, verdicts, optimum)
    if listing:
        if checker.record.get("converged", True):
            verdicts |= {
                check_name: _apply_typed_limit(verdicts[check_name])
                for check_name in _CLOSED_FORM_CHECKS
            }
        for field, value in listing.other_fields.items():
            if value != optimum.get(field):
                unchecked[field] = "An audit has no check of this field."
    name, version = submission.name, submission.version
    return AuditedFit(name, version, checker.record, verdicts, bool(listing), unchecked, optimum)


def _apply_typed_limit(verdict: Verdict) -> Verdict:
    if (
        verdict.status == "imprecise"
        and (discrepancy := verdict.discrepancy)
        and discrepancy.error > _MAX_TYPED_ERROR
    ):
        return replace(
            verdict, status="fail", discrepancy=replace(discrepancy, fails_above=_MAX_TYPED_ERROR)
        )
    return verdict
