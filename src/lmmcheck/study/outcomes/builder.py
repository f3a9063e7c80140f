"""Combining simulated and exact values into the outcome of a study."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from lmmcheck.data import format_key_path
from lmmcheck.exact import ExactMeasures
from lmmcheck.generation import DataProcess, Scenario
from lmmcheck.study.config.source_keys import format_named_effects
from lmmcheck.study.config.study import Study
from lmmcheck.study.measures.accumulators import MeasureAccumulator, TruthAccumulator
from lmmcheck.study.measures.agreement import FAMILYWISE_ERROR_RATE, compute_agreement_p_value
from lmmcheck.study.measures.differences import (
    compute_simulated_differences,
)
from lmmcheck.study.measures.measure_notes import build_measure_notes
from lmmcheck.study.measures.performance import compute_contrast_measures
from lmmcheck.study.outcome import (
    ContrastSummary,
    Difference,
    FitCount,
    Intervals,
    MethodSummary,
    Note,
    Performance,
    StudyOutcome,
    TrueValue,
)


@dataclass(frozen=True)
class ScenarioResult:
    scenario: Scenario
    accumulator: MeasureAccumulator
    exact: Mapping[str, ExactMeasures]
    is_normal: bool


def build_simulated_outcome(study: Study, results: Sequence[ScenarioResult]) -> StudyOutcome:
    rows: list[Performance] = []
    p_values: list[float | None] = []
    differences: list[Difference] = []
    truths, fits, notes, intervals = [], [], [], []
    for result in results:
        scenario_values, scenario_rows = result.scenario.values, []
        truths += build_true_values(study, result.scenario, result.accumulator.truths)
        for method, accumulator in result.accumulator.methods.items():
            failures = accumulator.failures
            counts = accumulator.attempted_count, failures.total(), accumulator.singular_count
            fits.append(FitCount(scenario_values, method, *counts, dict(failures.most_common())))
            method_rows = list(_build_performance_rows(study, result, method))
            scenario_rows += method_rows
            for contrast, text in build_measure_notes(study, method, accumulator, method_rows):
                notes.append(Note(text, scenario_values, method, contrast))
            for contrast, contrast_accumulator in accumulator.contrasts.items():
                limits = contrast_accumulator.first_intervals
                intervals.append(Intervals(scenario_values, method, contrast, *limits))
        rows += scenario_rows
        p_values += [
            compute_agreement_p_value(row, is_normal=result.is_normal) for row in scenario_rows
        ]
        pairs = result.accumulator.pairs
        differences += compute_simulated_differences(pairs, scenario_rows, study.alphas)
    notes += _explain_population_values(study)
    replicate_count = max(result.accumulator.replicate_count for result in results)
    if replicate_count < study.replicates:
        notes.append(Note("The study stopped early, because a method gave no usable fit."))
    # Bonferroni's bound, which is valid however the comparisons are correlated.
    threshold = FAMILYWISE_ERROR_RATE / max(sum(p_value is not None for p_value in p_values), 1)
    rows = [
        replace(row, disagrees=True) if p_value is not None and p_value < threshold else row
        for row, p_value in zip(rows, p_values, strict=True)
    ]
    outcome = build_outcome(study, replicate_count, truths, rows, fits, notes)
    return replace(outcome, differences=tuple(differences), intervals=tuple(intervals))


def _build_performance_rows(
    study: Study, result: ScenarioResult, method: str
) -> Iterator[Performance]:
    accumulator, exact = result.accumulator.methods[method], result.exact[method].values
    for contrast, contrast_accumulator in accumulator.contrasts.items():
        for estimate in compute_contrast_measures(
            contrast_accumulator, accumulator.attempted_count, study.alphas
        ):
            yield Performance(
                result.scenario.values,
                method,
                contrast,
                estimate.measure,
                estimate.value,
                None if math.isnan(estimate.mcse) else estimate.mcse,
                estimate.n_used,
                exact.get((contrast, estimate.measure, estimate.alpha)),
                estimate.alpha,
                bounds=estimate.bounds,
            )


def build_true_values(
    study: Study, scenario: Scenario, accumulators: Mapping[str, TruthAccumulator]
) -> list[TrueValue]:
    declared_names = {
        name for name, estimand in study.contrasts.items() if estimand.truth is not None
    }
    values = {name: accumulator.values for name, accumulator in accumulators.items()}
    varying_names = {
        name for name, accumulator in accumulators.items() if accumulator.varies
    } - declared_names
    if varying_names:
        process = DataProcess(study, scenario)
        for name in varying_names & process.conditional_methods.keys():
            values[name] = tuple(process.compute_population_value(name)[0].tolist())
    return [
        TrueValue(scenario.values, name, values[name], accumulator.varies, name in declared_names)
        for name, accumulator in accumulators.items()
    ]


def _explain_population_values(study: Study) -> Iterator[Note]:
    if study.generate:
        return
    process = DataProcess(study, study.scenarios[0])
    text = (
        "The true value is that of the population. This method's SE is conditional on the drawn "
        "columns, so it omits their sampling variance. To compare the method with each sample's "
        "own value, give it a contrast of its own."
    )
    for contrast, methods in process.conditional_methods.items():
        if not process.is_conditional(contrast):
            yield from (Note(text, method=method, contrast=contrast) for method in methods)


def build_outcome(
    study: Study,
    replicates: int,
    truths: Iterable[TrueValue],
    rows: Iterable[Performance],
    fits: Iterable[FitCount],
    notes: Iterable[Note],
) -> StudyOutcome:
    methods = []
    for name, entry in study.methods.items():
        options = {
            key: study.source_entries[format_key_path("methods", name, key)]
            for key, value in entry
            if key in entry.model_fields_set and key != "formula" and value is not None
        }
        methods.append(MethodSummary(name, entry.formula, entry.is_ols, options))
    return StudyOutcome(
        name=study.name,
        title=study.title,
        aim=study.aim,
        seed=study.seed,
        replicates=replicates,
        alphas=study.alphas,
        scenarios=tuple(scenario.values for scenario in study.scenarios),
        methods=tuple(methods),
        contrasts=tuple(
            ContrastSummary(name, estimand.contrast, estimand.is_joint)
            for name, estimand in study.contrasts.items()
        ),
        truths=tuple(truths),
        performance=tuple(rows),
        fits=tuple(fits),
        notes=tuple(notes),
        data=_describe_data(study),
    )


def _describe_data(study: Study) -> dict[str, str]:
    """Return the keys of the data-generating model, with each listed value beside its effect."""
    entries = {
        key: text for key, text in study.source_entries.items() if not key.startswith("methods.")
    }
    variance_specs = {f"truth.random ({term})": spec for term, spec in study.truth.random.items()}
    variance_specs["truth.residual"] = study.truth.residual
    keys_with_lists = [
        key
        for key, spec in variance_specs.items()
        if any(type(value) is tuple for _, value in spec)
    ]
    if keys_with_lists:
        random_part = DataProcess(study, study.scenarios[0]).probe_batch.random_part
        for key, names in zip(variance_specs, random_part.effect_names, strict=True):
            if key in keys_with_lists and names:
                entries[key] = format_named_effects(variance_specs[key], names)
    return entries
