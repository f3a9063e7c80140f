"""The outcome of a study from exact theory alone."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from lmmcheck.exact import ExactMeasures, compute_exact_measures
from lmmcheck.generation import DataProcess, Scenario
from lmmcheck.parallel import run_single_threaded
from lmmcheck.study.config.study import Study
from lmmcheck.study.measures.accumulators import TruthAccumulator
from lmmcheck.study.measures.differences import (
    compute_exact_differences,
)
from lmmcheck.study.outcome import (
    MEASURES,
    Difference,
    Note,
    Performance,
    StudyOutcome,
)
from lmmcheck.study.outcomes.builder import build_outcome, build_true_values
from lmmcheck.study.pipelines import validate_backend_name


def build_exact_outcome(study: Study) -> StudyOutcome:
    study.require_analyses()
    for method in study.methods:
        validate_backend_name(study, method)
    rows: list[Performance] = []
    differences: list[Difference] = []
    truths, notes = [], []
    for scenario in study.scenarios:
        process = DataProcess(study, scenario)
        accumulators = {
            contrast: TruthAccumulator.from_values(values, 1)
            for contrast, values in process.compute_true_values(process.sample_batch).items()
        }
        for truth in build_true_values(study, scenario, accumulators):
            is_constant = process.is_sample_representative and not truth.varies
            if truth.contrast in process.conditional_methods or is_constant:
                truths.append(truth)
            else:
                verb = "depends" if truth.varies else "may depend"
                text = f"Its true value {verb} on what is drawn in each replicate."
                notes.append(Note(text, scenario.values, contrast=truth.contrast))
        scenario_rows: list[Performance] = []
        for method in study.methods:
            exact = run_single_threaded(
                partial(compute_exact_measures, process, method, with_gls=True)
            )
            notes += [Note(text, scenario.values, method, name) for name, text in exact.notes]
            scenario_rows += _build_exact_rows(study, scenario, method, exact)
        rows += scenario_rows
        differences += compute_exact_differences(scenario_rows)
    outcome = build_outcome(study, 0, truths, rows, (), notes)
    return replace(outcome, differences=tuple(differences))


def _build_exact_rows(
    study: Study, scenario: Scenario, method: str, exact: ExactMeasures
) -> Iterator[Performance]:
    measure_names = list(MEASURES)
    keys = sorted(exact.values, key=lambda key: measure_names.index(key[1]))
    for contrast in study.contrasts:
        for _, measure, alpha in (key for key in keys if key[0] == contrast):
            value = exact.values[contrast, measure, alpha]
            yield Performance(
                scenario.values, method, contrast, measure, value, None, None, value, alpha
            )
