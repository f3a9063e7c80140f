"""The results of a study, as dataclasses. Reports are built from this alone."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from lmmcheck.array_types import FloatArray

# The values of the parameters that are axes of the grid: empty if the study has one scenario.
ScenarioValues = Mapping[str, float | str]

# Every measure in the order of reports, with its label.
MEASURES = {
    "bias": "Bias",
    "empirical_se": "Empirical SE",
    "model_se": "Model SE",
    "se_ratio": "SE ratio",
    "mse": "MSE",
    "coverage": "Coverage",
    "rejection": "Rejection",
    "interval_width": "Interval width",
    "bias_eliminated_coverage": "Bias-eliminated coverage",
    "noncoverage_below": "Interval below the truth",
    "noncoverage_above": "Interval above the truth",
    # Only exact theory gives these.
    "design_effect": "Design effect",
    "effective_sample_size": "Effective sample size",
    "gls_se": "GLS SE",
    "residual_variance": "Expected residual variance",
}
RATES = (
    "coverage",
    "rejection",
    "bias_eliminated_coverage",
    "noncoverage_below",
    "noncoverage_above",
)


@dataclass(frozen=True)
class MethodSummary:
    name: str
    formula: str
    is_ols: bool  # no random term and no residual structure
    options: Mapping[str, str]  # the other keys that the study file gives it


@dataclass(frozen=True)
class ContrastSummary:
    name: str
    text: tuple[str, ...]  # one line, or the lines of a joint test
    joint: bool


@dataclass(frozen=True)
class TrueValue:
    scenario: ScenarioValues
    contrast: str
    values: tuple[float, ...]  # one for each line of the contrast
    varies: bool  # it differs between replicates, and `values` holds its mean
    stated: bool  # the study file declares it


@dataclass(frozen=True)
class Performance:
    """One measure of one method for one contrast.

    From exact theory alone, `value` is `exact`, and `mcse` and `n_used` are None.
    """

    scenario: ScenarioValues
    method: str
    contrast: str
    measure: str
    value: float
    mcse: float | None
    n_used: int | None
    exact: float | None
    alpha: float | None = None  # for the measures that depend on it
    # The value is significantly different from `exact`, allowing for the number of comparisons.
    disagrees: bool = False
    # For a rate, if fits failed: its value if every failed fit counted as 0, and as 1.
    bounds: tuple[float, float] | None = None


@dataclass(frozen=True)
class Difference:
    """A measure of `method` minus that of `versus`, on the replicates where both have a value.

    The measure `relative_precision` is a ratio: the variance of `versus` over that of `method`.
    """

    scenario: ScenarioValues
    method: str
    versus: str
    contrast: str
    measure: str
    value: float
    mcse: float | None
    n_used: int | None
    exact: float | None
    alpha: float | None = None


@dataclass(frozen=True, eq=False)
class Intervals:
    """The first replicates' intervals at the first alpha, minus the true value, to be plotted."""

    scenario: ScenarioValues
    method: str
    contrast: str
    error: FloatArray
    lower: FloatArray
    upper: FloatArray


@dataclass(frozen=True)
class FitCount:
    """The counts of one method's fits. Singular fits are used, and failed fits are not."""

    scenario: ScenarioValues
    method: str
    attempted: int
    failed: int
    singular: int
    messages: Mapping[str, int]  # the cause of each failure, and how often it occurred


@dataclass(frozen=True)
class Note:
    """Why something is absent, such as an exact value or a contrast that cannot be estimated."""

    text: str
    scenario: ScenarioValues | None = None  # None: every scenario, method or contrast
    method: str | None = None
    contrast: str | None = None


@dataclass(frozen=True)
class StudyOutcome:
    name: str  # the stem of the study file, or "study"
    title: str
    aim: str
    seed: int
    replicates: int  # of each scenario; 0 for exact theory alone
    alphas: tuple[float, ...]
    scenarios: tuple[ScenarioValues, ...]
    methods: tuple[MethodSummary, ...]
    contrasts: tuple[ContrastSummary, ...]
    truths: tuple[TrueValue, ...]
    performance: tuple[Performance, ...]
    fits: tuple[FitCount, ...]
    notes: tuple[Note, ...]
    differences: tuple[Difference, ...] = ()
    data: Mapping[str, str] = field(
        default_factory=dict
    )  # the keys that define the data-generating model
    intervals: tuple[Intervals, ...] = field(default=(), compare=False, repr=False)

    @property
    def ok(self) -> bool:
        """Whether every method gave a usable fit in every scenario."""
        return all(count.failed < count.attempted for count in self.fits)
