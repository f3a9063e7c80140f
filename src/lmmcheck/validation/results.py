"""The results of checking a property: discrepancies, verdicts, causes and outcomes."""

import math
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field
from enum import Enum, StrEnum, auto
from typing import Any, Literal

CheckStatus = Literal["pass", "imprecise", "flagged", "fail", "skip"]
Tier = Literal["ordinary", "hard"]

# In order of increasing severity.
STATUSES: tuple[CheckStatus, ...] = ("skip", "pass", "imprecise", "flagged", "fail")
TIERS: tuple[Tier, ...] = ("ordinary", "hard")


class Cause(StrEnum):
    """The causes of a failure that concern a whole fit. Reports print the values."""

    STOPPED_EARLY = "stopped early"
    SEARCH_BREAKDOWN = "search broke down"
    LOWER_MAXIMUM = "another peak"
    FLAT_LIKELIHOOD = "flat likelihood"
    NOT_OPTIMUM = "not the optimum"
    DECLARED_UNCONVERGED = "declared unconverged"
    DIFFERENT_MODEL = "fitted another model"
    MISNAMED_COEFFICIENTS = "misnamed coefficients"
    MISREPORTED_VARIANCES = "misreported variances"
    IMPOSSIBLE_VARIANCES = "impossible variances"


class FieldCause(str):
    """The cause of a failure in one field of a fit record, such as "wrong formula for se"."""


class SkipReason(Enum):
    """The reasons for a skip that the runner handles differently from any other."""

    UNMET_ASSUMPTION = auto()  # the property rejected the case with `hypothesis.assume`
    UNSUPPORTED_MODEL = auto()  # the backend replied `unsupported`


@dataclass(frozen=True)
class Discrepancy:
    """The difference between an observed and an expected number."""

    quantity: str
    observed: float
    expected: float
    error: float  # in the units of `tolerance`; infinite if either number is not finite
    tolerance: float
    fails_above: float

    @property
    def status(self) -> CheckStatus:
        if self.error <= self.tolerance:
            return "pass"
        return "imprecise" if self.error <= self.fails_above else "fail"

    @property
    def tolerance_ratio(self) -> float:
        """`error / tolerance`, with 0/0 = 0."""
        if self.tolerance == 0:
            return math.inf if self.error else 0.0
        return self.error / self.tolerance

    def __str__(self) -> str:
        return f"{self.quantity} is {self.observed:.10g}, and should be {self.expected:.10g}."


@dataclass(frozen=True)
class Verdict:
    """The verdict of a property, or of a field check, on one case."""

    status: CheckStatus
    diagnosis: str | None = None  # the reason for a status other than `pass`
    discrepancy: Discrepancy | None = None  # the one with the maximum `tolerance_ratio`
    cause: str | None = None  # a Cause, a FieldCause, a backend's error kind or a property's name
    conventions: tuple[str, ...] = ()
    skip_reason: SkipReason | None = None

    @property
    def severity(self) -> tuple[int, float]:
        tolerance_ratio = self.discrepancy.tolerance_ratio if self.discrepancy else 0.0
        return STATUSES.index(self.status), tolerance_ratio


@dataclass(frozen=True)
class CheckOutcome:
    """The outcome of one property in one tier, over all its cases."""

    backend: str
    property: str
    statement: str  # the property in one sentence
    tier: Tier
    status: CheckStatus
    examples: int  # the number of distinct cases that were compared, excluding shrinking
    diagnosis: str | None = None  # the reason for a status other than `pass`
    largest: Discrepancy | None = None  # relative to its tolerance; in `case`, if there is one
    case: Mapping[str, Any] | None = None  # the shrunk arguments of the property, as JSON values
    counterexample: str | None = None  # the directory in which `case` is saved
    counts: Mapping[CheckStatus, int] = field(default_factory=dict)  # of cases, by status
    cause: str | None = None  # equal for failures that have one cause
    conventions: tuple[str, ...] = ()
    setting: float | None = None  # the mildest at which a hard property did not pass
    confirmed: bool | None = None  # whether a rerun of `case` gave the same status

    def to_dict(self) -> dict[str, Any]:
        """One entry of `checks`. Non-finite numbers become "inf", "-inf" and "nan"."""
        entry = asdict(self)
        if self.largest is not None:
            entry["largest"] = {
                key: str(value) if isinstance(value, float) and not math.isfinite(value) else value
                for key, value in entry["largest"].items()
            }
        return entry


def is_successful(outcomes: Collection[CheckOutcome]) -> bool:
    """Whether no check failed and at least one case was compared."""
    has_failure = any(outcome.status == "fail" for outcome in outcomes)
    return not has_failure and any(outcome.examples for outcome in outcomes)
