"""Which conventions a program follows, detected on probe cases that separate the definitions.

A convention is a definition that a program uses consistently. One that appears only under some
condition is a defect. One that permits any value on a boundary is accepted only if detected here.
"""

from dataclasses import replace

import numpy as np

from lmmcheck.backends import Backend, Case
from lmmcheck.language import EstimationMethod
from lmmcheck.validation.checks.fit_checker import FitChecker, classify_error_response
from lmmcheck.validation.checks.reported_values import ReportedFit
from lmmcheck.validation.reference.solution import ReferenceSolution


class ConventionDetector:
    """Fits the probe cases lazily, once a number differs from the standard definition."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self._checkers: dict[EstimationMethod, list[FitChecker]] = {}

    def __call__(self, check_name: str, method: EstimationMethod) -> frozenset[str] | None:
        """The conventions detected in `check_name`, or None if every probe case was skipped."""
        if method not in self._checkers:
            case = replace(_build_probe_case(), method=method)
            cases = case.with_term("(1 | g)"), case.with_residual("cs(1 | g)")
            replies = [
                ReportedFit(ReferenceSolution(probe_case), self.backend.fit(probe_case))
                for probe_case in cases
            ]
            self._checkers[method] = [
                FitChecker(reported)
                for reported in replies
                if not classify_error_response(reported.record)
            ]
        verdicts = [checker.get_verdict(check_name) for checker in self._checkers[method]]
        if check_name in ("se", "vcov") and all(verdict.status == "skip" for verdict in verdicts):
            verdicts = [checker.get_verdict("estimates") for checker in self._checkers[method]]
        if all(verdict.status == "skip" for verdict in verdicts):
            return None
        return frozenset(
            name for verdict in verdicts if verdict.status != "fail" for name in verdict.conventions
        )


def _build_probe_case() -> Case:
    """The between and within slopes differ, so the estimate depends on τ²."""
    rng, g = np.random.default_rng(3), np.repeat(np.arange(12), 3)
    between, within = rng.normal(size=12)[g], rng.normal(size=len(g))
    y = 2 * between + 1.5 * rng.normal(size=12)[g] + rng.normal(size=len(g))
    labels = [f"g{code}" for code in g]
    case = Case("y ~ x", {}, {}).with_column("g", labels, dict.fromkeys(labels))
    return case.with_column("x", (between + 0.5 * within).round(2)).with_column("y", y.round(3))
