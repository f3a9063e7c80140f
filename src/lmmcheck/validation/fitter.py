"""The backend as a property sees it. Fits are cached, so properties share the fit of a case."""

import time
from collections import OrderedDict
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from lmmcheck.backends import Backend, Case, MissingFieldError
from lmmcheck.model import RecordFields
from lmmcheck.validation.checks.convention_detection import ConventionDetector
from lmmcheck.validation.checks.field_checks.estimates import FREQUENCY_WEIGHTS
from lmmcheck.validation.checks.field_checks.standard_errors import JOINT_INFORMATION_SES
from lmmcheck.validation.checks.fit_checker import FitChecker, classify_error_response
from lmmcheck.validation.checks.reported_values import ReportedFit
from lmmcheck.validation.comparison import Comparison
from lmmcheck.validation.reference.solution import ReferenceSolution
from lmmcheck.validation.results import Verdict

# After a timeout, later fits get this multiple of the slowest successful fit.
_TIMEOUT_FACTOR = 3
_MIN_TIMEOUT_SECONDS = 2.0
_CACHE_SIZE = 40  # exceeds the number of fits that all properties request for one shared case


class CheckAborted(Exception):
    """Ends the check of the current case with `verdict`."""

    def __init__(self, verdict: Verdict) -> None:
        self.verdict = verdict


def build_skip_error(reason: str, conventions: tuple[str, ...] = ()) -> CheckAborted:
    return CheckAborted(Verdict("skip", reason, conventions=conventions))


class _StrictRecord(dict[str, Any]):
    """A fit record in which reading a missing field skips the case."""

    def __missing__(self, key: str) -> Any:
        raise MissingFieldError(key)


def _to_strict_record(record: Mapping[str, Any]) -> RecordFields:
    return _StrictRecord(
        (key, _to_strict_record(value) if isinstance(value, Mapping) else value)
        for key, value in record.items()
    )


class Fitter:
    """The backend under test, which a property receives as `fitter`.

    A method that needs a fit ends the check of the current case if the backend returns an error,
    does not support the model or declares the fit unconverged.

    Parameters
    ----------
    backend : Backend
        From `open_backend`.
    """

    def __init__(self, backend: Backend) -> None:
        self.backend, self.name = backend, backend.name
        self._solutions: OrderedDict[str, ReferenceSolution] = OrderedDict()
        self._checkers: dict[str, dict[frozenset[str] | None, FitChecker]] = {}
        self._convention_detector = ConventionDetector(backend)
        # The engine reuses the fit with which it proposes the optimum.
        self._effective_backend = backend.with_engine_cache(
            lambda case: self.get_reference_solution(case).engine_batch
        )
        self._max_fit_seconds = 0.0
        self.start_check()

    # For properties

    def fit(self, case: Case, wanted: Collection[str] | None = None) -> RecordFields:
        """Fit `case` with the backend.

        Parameters
        ----------
        case : Case
        wanted : collection of str, optional
            The optional fields that the property reads. By default, all.

        Returns
        -------
        dict
            The fit record, with SEs of a recognized convention converted to those of (X'V⁻¹X)⁻¹.
            Reading a field that the backend did not report skips the case.
        """
        checker = self.get_fit_checker(case, wanted)
        if checker.has_frequency_weights:
            reason = f"Another convention: {FREQUENCY_WEIGHTS}."
            raise build_skip_error(reason, (FREQUENCY_WEIGHTS,))
        record, se_verdict = dict(checker.record), checker.get_verdict("se")
        has_unchecked_ses = se_verdict.status == "skip" and "se" in record
        if has_unchecked_ses and checker.submitted.can_follow("se", JOINT_INFORMATION_SES):
            del record["se"]
            record.pop("vcov", None)
        elif se_verdict.conventions and se_verdict.status != "fail":
            self.conventions += se_verdict.conventions
            vcov = checker.reported.fit.vcov
            record["se"] = checker.reported.label_coefficients(np.sqrt(vcov.diagonal()))
            record.pop("vcov", None)
        return _to_strict_record(record)

    def compare_with_oracle(self, case: Case, check_name: str) -> list[Comparison]:
        """Compare one field of the fit, such as "se", with the oracle.

        The case is skipped if there is no fit. Call `require_fit` first to report that instead.
        """
        return self.run_field_check(self.get_baseline_checker(case), check_name)

    def require_fit(self, case: Case) -> None:
        """End the check with the backend's error or warning, unless the fit converged."""
        self.get_fit_checker(case)

    def require_interior(self, *cases: Case) -> None:
        """Skip unless each of `cases` has an interior optimum, as the ordinary tier guarantees."""
        if not all(self.get_reference_solution(case).has_interior_maximum for case in cases):
            raise build_skip_error("The optimum of the changed case is on a boundary.")

    def is_well_posed(self, case: Case) -> bool:
        """Whether the data identify every parameter well enough for any backend to fit `case`."""
        return self.get_reference_solution(case).is_well_posed

    def estimate_residual_sd(self, case: Case) -> float:
        """Return σ at the reference optimum, or 1 if there is none. The backend is not called."""
        optimum = self.get_reference_solution(case).proposed_maximum
        return float(np.sqrt(optimum.variances.residual[0])) if optimum else 1.0

    def get_conventions(
        self, case: Case, check_name: str, wanted: Collection[str] | None = None
    ) -> tuple[str, ...]:
        """Return the alternative conventions under which the field `check_name` is correct."""
        verdict = self.get_fit_checker(case, wanted).get_verdict(check_name)
        return verdict.conventions if verdict.status == "pass" else ()

    # For the runner and the metamorphic relations

    def start_check(self) -> None:
        """Reset the log of what the current property has done with the current case."""
        self.used_checkers: list[FitChecker] = []
        self.used_field_checks: list[tuple[FitChecker, str]] = []
        self.excluded_field_checks: set[str] = set()  # They fail on the untransformed case.
        self.conventions: list[str] = []

    def get_reference_solution(self, case: Case) -> ReferenceSolution:
        return self._get_cached_solution(repr(case), case)

    def get_response_checker(self, case: Case, wanted: Collection[str] | None = None) -> FitChecker:
        """Return the checker of the backend's response, even if that is an error."""
        key = repr(case)
        solution = self._get_cached_solution(key, case)
        checkers = self._checkers.setdefault(key, {})
        requested_fields = None if wanted is None or None in checkers else frozenset(wanted)
        if requested_fields not in checkers:
            record = self._request_fit(case, requested_fields)
            reported_fit = ReportedFit(solution, record, get_conventions=self._convention_detector)
            checkers[requested_fields] = FitChecker(reported_fit)
        return checkers[requested_fields]

    def get_fit_checker(self, case: Case, wanted: Collection[str] | None = None) -> FitChecker:
        """Like `get_response_checker`, but raise CheckAborted unless the fit converged."""
        checker = self.get_response_checker(case, wanted)
        if checker not in self.used_checkers:
            self.used_checkers.append(checker)
        if verdict := classify_error_response(checker.record):
            raise CheckAborted(verdict)
        return checker

    def get_baseline_checker(self, case: Case) -> FitChecker:
        """Like `get_fit_checker`, but an error is a skip, since another property reports it."""
        try:
            return self.get_fit_checker(case)
        except CheckAborted as error:
            skip = Verdict("skip", error.verdict.diagnosis, skip_reason=error.verdict.skip_reason)
            raise CheckAborted(skip) from None

    def run_field_check(self, checker: FitChecker, check_name: str) -> list[Comparison]:
        self.used_field_checks.append((checker, check_name))
        return checker.get_comparisons(check_name)

    def _get_cached_solution(self, key: str, case: Case) -> ReferenceSolution:
        if key not in self._solutions:
            self._solutions[key] = ReferenceSolution(case)
            if len(self._solutions) > _CACHE_SIZE:
                evicted_key, _ = self._solutions.popitem(last=False)
                self._checkers.pop(evicted_key, None)
        self._solutions.move_to_end(key)
        return self._solutions[key]

    def _request_fit(self, case: Case, requested_fields: Collection[str] | None) -> RecordFields:
        """Reduce the timeout after a hang, since a backend may hang on a third of the cases."""
        start_time = time.monotonic()
        record = self._effective_backend.fit(case, requested_fields)
        if record.get("trouble") != "timeout":
            self._max_fit_seconds = max(self._max_fit_seconds, time.monotonic() - start_time)
        elif self._max_fit_seconds:
            timeout_seconds = max(_MIN_TIMEOUT_SECONDS, _TIMEOUT_FACTOR * self._max_fit_seconds)
            self.backend.reduce_timeout(timeout_seconds)
        return record
