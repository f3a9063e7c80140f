"""Aggregation of results: over the cases of one check, and over checks by cause."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from lmmcheck.validation.check_execution import UNMET_CONDITIONS, CheckResult
from lmmcheck.validation.results import (
    STATUSES,
    Cause,
    CheckStatus,
    FieldCause,
    SkipReason,
    Tier,
    Verdict,
)

CheckKey = tuple[str, Tier]  # a property's name and a tier

# These occur on arbitrary fits, and so in whichever property requests the fit.
_INTERMITTENT_CAUSES = (
    Cause.STOPPED_EARLY,
    Cause.SEARCH_BREAKDOWN,
    Cause.LOWER_MAXIMUM,
    Cause.FLAT_LIKELIHOOD,
    Cause.DECLARED_UNCONVERGED,
)


@dataclass
class CheckCounts:
    """The results of one property in one tier, accumulated over cases."""

    status_counts: Counter[CheckStatus] = field(default_factory=Counter)
    conventions: dict[str, None] = field(default_factory=dict)  # an ordered set
    failures: list[CheckResult] = field(default_factory=list)
    worst_pass: Verdict | None = None  # the one nearest its tolerance
    skip_counts: Counter[Verdict] = field(default_factory=Counter)

    def add_result(self, result: CheckResult) -> None:
        verdict = result.verdict
        if verdict.skip_reason is SkipReason.UNMET_ASSUMPTION:
            return
        self.status_counts[verdict.status] += 1
        if verdict.status != "fail":
            self.conventions |= dict.fromkeys(verdict.conventions)
        if verdict.status == "pass":
            self._update_worst_pass(verdict)
        elif verdict.status == "skip":
            skip = Verdict("skip", verdict.diagnosis, skip_reason=verdict.skip_reason)
            self.skip_counts[skip] += 1
        else:
            self.failures.append(result)

    def merge_counts(self, other: "CheckCounts") -> None:
        self.status_counts += other.status_counts
        self.skip_counts += other.skip_counts
        self.conventions |= other.conventions
        self.failures += other.failures
        if other.worst_pass:
            self._update_worst_pass(other.worst_pass)

    def _update_worst_pass(self, verdict: Verdict) -> None:
        if not self.worst_pass or verdict.severity > self.worst_pass.severity:
            self.worst_pass = verdict

    @property
    def example_count(self) -> int:
        """The number of cases whose numbers were compared."""
        counts = self.status_counts
        return counts["pass"] + counts["imprecise"] + counts["fail"]

    def get_worst_failure(self) -> CheckResult | None:
        """Select by severity, then mildest setting, commonest cause, being saved and row count."""
        cause_counts = Counter(
            (failure.verdict.status, failure.verdict.cause) for failure in self.failures
        )

        def get_sort_key(failure: CheckResult) -> tuple[int, ...]:
            verdict = failure.verdict
            return (
                -STATUSES.index(verdict.status),
                failure.setting_index,
                -cause_counts[verdict.status, verdict.cause],
                failure.saved_directory is None,
                failure.fitted_cases[0].row_count if failure.fitted_cases else 0,
            )

        return min(self.failures, key=get_sort_key, default=None)

    def get_pass_or_skip_verdict(self) -> Verdict:
        """The verdict of a check that has no failure: the worst pass, or the commonest skip."""

        def get_sort_key(skip: Verdict) -> tuple[bool, int]:
            # A missing field is more informative than the models that the backend lacks.
            return skip.skip_reason is not SkipReason.UNSUPPORTED_MODEL, self.skip_counts[skip]

        return self.worst_pass or max(self.skip_counts, key=get_sort_key, default=UNMET_CONDITIONS)


def assign_causes(failures: Mapping[CheckKey, CheckResult]) -> dict[CheckKey, str]:
    """Return the reported cause of each failure, which is equal for failures of one defect.

    A defect that appears only in a transformed case is attributed to the transform, so its cause
    includes the property's name.
    """
    untransformed_causes = {
        failure.verdict.cause for failure in failures.values() if not failure.is_of_variant
    }
    causes = {}
    for (name, tier), failure in failures.items():
        cause = failure.verdict.cause or name
        is_common_field_defect = isinstance(cause, FieldCause) and cause in untransformed_causes
        is_shared = tier == "ordinary" and (cause in _INTERMITTENT_CAUSES or is_common_field_defect)
        is_due_to_transform = failure.is_of_variant and not is_shared and cause != name
        causes[name, tier] = f"{cause}, in {name}" if is_due_to_transform else str(cause)
    return causes
