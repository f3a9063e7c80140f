"""The result of a power search in one scenario."""

from dataclasses import dataclass
from typing import Literal

from lmmcheck.study.outcome import ScenarioValues
from lmmcheck.study.power.points import PowerPoint

# `exceeded` and `unreachable`: power was above, or below, the target at every evaluated point.
# `null`: the true contrast is zero for every value of the parameter.
SolutionStatus = Literal["solved", "unreachable", "exceeded", "null"]


@dataclass(frozen=True)
class ErrorRate:
    """The size of the test: its rejection rate where the true contrast is zero."""

    rate: float
    replicates: int | None  # the number with a usable fit; None if `rate` is exact
    attempted_count: int | None
    null_hypothesis: str


@dataclass(frozen=True)
class Bias:
    value: float
    mcse: float | None  # None if `value` is exact
    empirical_se: float


@dataclass(frozen=True)
class PowerSolution:
    scenario: ScenarioValues
    status: SolutionStatus
    curve: tuple[PowerPoint, ...] = ()
    best_point: PowerPoint | None = None  # the root, or else the point nearest to the target
    interval: tuple[float | None, float | None] | None = None
    error_rate: ErrorRate | None = None
    unusable_count: int = 0  # replicates of `best_point` with no usable fit
    bias: Bias | None = None
    origin: float = 0  # the value from which the search measured distances, such as a null
    is_beyond_null: bool = False  # whether a null lies between the root and the study's value
