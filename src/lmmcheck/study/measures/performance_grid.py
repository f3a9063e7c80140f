"""A study's outcome, indexed by scenario, method and contrast."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from lmmcheck.study.measures.binomial_interval import compute_rate_interval
from lmmcheck.study.outcome import RATES, Performance, ScenarioValues, StudyOutcome, TrueValue

ScenarioKey = tuple[tuple[str, float | str], ...]
# The name of a measure, and its alpha if it depends on one.
MeasureKey = tuple[str, float | None]


def get_scenario_key(scenario: ScenarioValues) -> ScenarioKey:
    return tuple(scenario.items())


def get_best_value(row: Performance | None) -> float:
    """Return the exact value if there is one, else the simulated value, else NaN."""
    if row is None:
        return math.nan
    return row.value if row.exact is None else row.exact


def compute_monte_carlo_interval(row: Performance) -> tuple[float, float] | None:
    """Return the 95% interval of the simulated `row.value`, or None if it has no MCSE."""
    if row.mcse is None or not row.n_used or not math.isfinite(row.value):
        return None
    if row.measure in RATES:
        return compute_rate_interval(row.value, row.n_used)
    return row.value - 1.96 * row.mcse, row.value + 1.96 * row.mcse


@dataclass(frozen=True)
class PerformanceCell:
    """The measures of one method for one contrast in one scenario."""

    scenario: ScenarioValues
    method: str
    contrast: str
    truth: TrueValue | None
    measures: Mapping[MeasureKey, Performance]
    is_test_only: bool  # a likelihood-ratio test, whose Wald interval is ignored

    def get_measure(self, measure: str, alpha: float | None = None) -> Performance | None:
        """`alpha` is ignored for a measure that does not depend on it."""
        return self.measures.get((measure, alpha)) or self.measures.get((measure, None))

    @property
    def is_null(self) -> bool:
        """Whether the true value is zero, so that a rejection is a type I error."""
        return self.truth is not None and not (self.truth.varies or any(self.truth.values))


class PerformanceGrid:
    """Iteration yields the cells by method, then contrast, then scenario."""

    def __init__(self, outcome: StudyOutcome) -> None:
        self.outcome = outcome
        self._truths = {
            (get_scenario_key(truth.scenario), truth.contrast): truth for truth in outcome.truths
        }
        self._test_methods = {method.name for method in outcome.methods if "test" in method.options}
        self._measures: dict[tuple[ScenarioKey, str, str], dict[MeasureKey, Performance]]
        self._measures = defaultdict(dict)
        for row in outcome.performance:
            cell_key = get_scenario_key(row.scenario), row.method, row.contrast
            self._measures[cell_key][row.measure, row.alpha] = row

    def get_truth(self, scenario: ScenarioValues, contrast: str) -> TrueValue | None:
        return self._truths.get((get_scenario_key(scenario), contrast))

    def get_cell(self, scenario: ScenarioValues, method: str, contrast: str) -> PerformanceCell:
        measures = self._measures.get((get_scenario_key(scenario), method, contrast), {})
        truth = self.get_truth(scenario, contrast)
        is_test_only = method in self._test_methods
        return PerformanceCell(scenario, method, contrast, truth, measures, is_test_only)

    def list_scenario_cells(self, method: str, contrast: str) -> list[PerformanceCell]:
        return [self.get_cell(scenario, method, contrast) for scenario in self.outcome.scenarios]

    def __iter__(self) -> Iterator[PerformanceCell]:
        for method in self.outcome.methods:
            for contrast in self.outcome.contrasts:
                yield from self.list_scenario_cells(method.name, contrast.name)
