"""The power of one method's test of one contrast, as one parameter changes."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from lmmcheck.errors import InputError
from lmmcheck.exact import NOT_ESTIMABLE_NOTE, compute_exact_measures
from lmmcheck.generation import DataProcess, Scenario
from lmmcheck.language import Call, list_names, parse_expression
from lmmcheck.parallel import Executor, run_single_threaded
from lmmcheck.study.config.study import Study
from lmmcheck.study.outcome import Performance, StudyOutcome
from lmmcheck.study.power.null_hypotheses import (
    DOMAIN_ERRORS,
    EffectMinimum,
    find_effect_minima,
    generate_null_hypotheses,
    set_parameter,
)
from lmmcheck.study.power.points import PowerPoint
from lmmcheck.study.power.solution import Bias, ErrorRate
from lmmcheck.study.repeated_draws import RepeatedDrawsError
from lmmcheck.study.runner import run_study

# A count that is invalid at the next integer may be valid in steps, as n is in n / 2.
_MAX_COUNT_STEP = 12
# A parameter that is invalid at this offset, in both directions, must be an integer.
_FRACTIONAL_OFFSET = 1e-3
# Size is simulated until this many rejections are expected, within a factor of `replicates`.
_SIZE_REJECTION_COUNT, _MAX_SIZE_FACTOR = 100, 4


class NoExactPowerError(Exception):
    """Exact power is unavailable at a value, for example because the design is too large."""


class PowerCurve:
    """`study` has one method, one contrast and one alpha."""

    def __init__(
        self,
        study: Study,
        scenario: Scenario,
        parameter: str,
        executor: Executor,
        report_progress: Callable[[float], None],
    ) -> None:
        self.study, self.scenario, self.parameter = study, scenario, parameter
        self.executor, self.report_progress = executor, report_progress
        (self.method,), (self.contrast,) = study.methods, study.contrasts
        self.is_exact = True
        self.points: dict[tuple[float, int | None], PowerPoint] = {}
        self._outcomes: dict[tuple[float, int], StudyOutcome] = {}

    @property
    def study_value(self) -> float:
        return float(self.scenario.settings[self.parameter])

    @cached_property
    def effect_minima(self) -> list[EffectMinimum]:
        if self.count_step:
            return []
        return find_effect_minima(self.study, self.scenario, self.parameter)

    def __call__(self, value: float, replicates: int) -> PowerPoint | None:
        """Like `compute_point`, but None if the study is invalid at `value`."""
        if self.study.generate and not self.is_valid_value(value):
            return None
        try:
            return self.compute_point(value, replicates)
        except RepeatedDrawsError:
            raise
        except InputError:
            return None

    def compute_point(self, value: float, replicates: int) -> PowerPoint:
        """A failed fit rejects nothing, so it counts against the power."""
        key = value, None if self.is_exact else replicates
        if key not in self.points:
            self.report_progress(value)
            if self.is_exact:
                self.points[key] = PowerPoint(
                    value, self._compute_exact_measure(value, "rejection")
                )
            else:
                row = self._simulate_measure(value, replicates, "rejection")
                power = row.value * (row.n_used or 0) / replicates
                self.points[key] = PowerPoint(value, power, replicates, row.n_used)
        return self.points[key]

    def compute_bias(self, value: float, replicates: int) -> Bias | None:
        """None for a test without an estimate."""
        if self.is_exact:
            return Bias(
                self._compute_exact_measure(value, "bias"),
                None,
                self._compute_exact_measure(value, "empirical_se"),
            )
        rows = {row.measure: row for row in self._simulate_outcome(value, replicates).performance}
        bias, empirical_se = rows.get("bias"), rows.get("empirical_se")
        return Bias(bias.value, bias.mcse, empirical_se.value) if bias and empirical_se else None

    def compute_size(self, value: float, replicates: int) -> ErrorRate | None:
        """The size of the test in the design at `value`, or None if no true null can be built."""
        nulls = [minimum.value for minimum in self.effect_minima if minimum.is_null]
        nearest_null = min(nulls, key=lambda null: abs(null - value), default=None)
        null_value = None if nearest_null is None else (self.parameter, nearest_null)
        excluded = {self.parameter, *self._find_count_parameters()}
        parameters = [
            name
            for name, setting in self.scenario.settings.items()
            if name not in excluded and not isinstance(setting, str)
        ]
        expected_count = math.ceil(_SIZE_REJECTION_COUNT / self.study.alphas[0])
        replicates = min(max(replicates, expected_count), _MAX_SIZE_FACTOR * replicates)
        scenario = self._build_scenario(value)
        for null in generate_null_hypotheses(self.study, scenario, null_value, parameters):
            curve = PowerCurve(
                null.study, null.scenario, self.parameter, self.executor, self.report_progress
            )
            curve.is_exact = self.is_exact
            try:
                point = curve(curve.study_value, replicates)
            except NoExactPowerError:
                curve.is_exact = False
                point = curve(curve.study_value, replicates)
            if point:
                rate = point.power * (replicates / point.n_used if point.n_used else 1)
                return ErrorRate(rate, point.n_used, point.replicates, null.description)
        return None

    def build_process(self, value: float) -> DataProcess:
        return DataProcess(self.study, self._build_scenario(value))

    def is_valid_value(self, value: float) -> bool:
        try:
            self.build_process(value)
        except DOMAIN_ERRORS:
            return False
        return True

    def is_null(self, value: float) -> bool:
        process = self.build_process(value)
        return not np.any(process.compute_true_values(process.sample_batch)[self.contrast])

    @cached_property
    def count_step(self) -> int | None:
        """The step between valid values if the parameter is a count, and otherwise None."""
        start = self.study_value
        if start < 1:
            return None
        is_count = self.parameter in self._find_count_parameters()
        if not start.is_integer():  # The mean size of a pilot's clusters is not an integer.
            is_count = is_count and self.is_valid_value(round(start))
            return 1 if is_count and not self.is_valid_value(start + _FRACTIONAL_OFFSET) else None
        nearby_values = start + _FRACTIONAL_OFFSET, start - _FRACTIONAL_OFFSET
        if not is_count and any(map(self.is_valid_value, nearby_values)):
            return None
        steps = range(1, _MAX_COUNT_STEP + 1)
        return next(
            (step for step in steps if start % step == 0 and self.is_valid_value(start + step)), 1
        )

    def _find_count_parameters(self) -> set[str]:
        """The parameters on which a number of units or of levels depends."""
        study = self.study
        pilot = study.pilot
        nodes = [*pilot.units.values(), *pilot.units_within.values()] if pilot else []
        nodes += [line.units for line in study.design.values() if line.units]
        nodes += [line.levels for line in study.design.values() if isinstance(line.levels, Call)]
        names = {name for node in nodes for name in list_names(node)}
        for name, setting in reversed(list(self.scenario.settings.items())):
            if name in names and isinstance(setting, str):
                names.update(list_names(parse_expression(setting)))
        return names

    def _build_scenario(self, value: float) -> Scenario:
        return set_parameter(self.scenario, self.parameter, value)

    def _compute_exact_measure(self, value: float, measure: str) -> float:
        compute_measures = partial(
            compute_exact_measures, self.build_process(value), self.method, with_gls=False
        )
        exact_values = run_single_threaded(compute_measures).values
        if not exact_values and self.points:
            raise InputError(NOT_ESTIMABLE_NOTE)
        alpha = self.study.alphas[0] if measure == "rejection" else None
        if (exact_value := exact_values.get((self.contrast, measure, alpha))) is None:
            raise NoExactPowerError
        return exact_value

    def _simulate_outcome(self, value: float, replicates: int) -> StudyOutcome:
        if (value, replicates) not in self._outcomes:
            study = replace(
                self.study, scenarios=(self._build_scenario(value),), replicates=replicates
            )
            self._outcomes[value, replicates] = run_study(study, self.executor)
        return self._outcomes[value, replicates]

    def _simulate_measure(self, value: float, replicates: int, measure: str) -> Performance:
        outcome = self._simulate_outcome(value, replicates)
        for row in outcome.performance:
            if row.measure == measure:
                return row
        reasons = [note.text for note in outcome.notes if note.method] or ["It gives no test."]
        location = self.study.format_location(self._build_scenario(value))
        raise InputError(
            f"{location}: {self.method!r} has no power for {self.contrast!r}. {reasons[0]} "
            "Change the method, or start from another value."
        )
