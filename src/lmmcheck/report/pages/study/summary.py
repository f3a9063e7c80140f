"""The opening paragraphs of a study's report: verdicts, power and warnings, as sentences."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from lmmcheck.report.document import Paragraph
from lmmcheck.report.formatting import (
    format_count,
    format_percent,
    format_range,
    format_truncated_list,
    join_with_and,
)
from lmmcheck.study import (
    CalibrationVerdict,
    CellCalibration,
    FitCount,
    Performance,
    PerformanceGrid,
    StudyOutcome,
    format_scenario,
    get_best_value,
)

_MAX_VERDICT_CLAUSE_COUNT = 5
_MAX_POWER_CLAUSE_COUNT = 4
# If every power is above this, it rounds to 100% and is not mentioned.
_SATURATED_POWER = 0.995
_MIN_NOTABLE_SE_ERROR = 0.05


def build_summary(
    grid: PerformanceGrid, calibrations: Sequence[CellCalibration]
) -> list[Paragraph]:
    outcome = grid.outcome
    headline = " ".join(
        [*_describe_verdicts(outcome, calibrations), *_describe_worst_cell(outcome, calibrations)]
    )
    power = " ".join(_describe_power(grid, calibrations))
    if not (headline or power):
        source = "The replicates give" if outcome.replicates else "Exact theory gives"
        headline = f"{source} no coverage, error rate or power for these methods and contrasts."
    first, *others = filter(None, [headline, power])
    return [Paragraph(first, "finding"), *map(Paragraph, others), *_build_warnings(outcome)]


def _describe_verdicts(
    outcome: StudyOutcome, calibrations: Sequence[CellCalibration]
) -> Iterator[str]:
    calibrations_by_method: dict[str, list[CellCalibration]] = defaultdict(list)
    for calibration in calibrations:
        calibrations_by_method[calibration.cell.method].append(calibration)
    methods_by_description: dict[str, list[str]] = defaultdict(list)
    for method, method_calibrations in calibrations_by_method.items():
        methods_by_description[_describe_method(outcome, method_calibrations)].append(method)
    totals = Counter(calibration.verdict for calibration in calibrations)
    if len(methods_by_description) > _MAX_VERDICT_CLAUSE_COUNT:
        verdicts = filter(totals.get, CalibrationVerdict)
        counts = join_with_and([f"{verdict} in {totals[verdict]:,}" for verdict in verdicts])
        method_count = len(calibrations_by_method)
        yield f"Over {len(calibrations):,} cases, the {method_count} methods are {counts}."
    elif methods_by_description:
        clauses = (
            f"{format_truncated_list(names)} {'are' if len(names) > 1 else 'is'} {description}"
            for description, names in methods_by_description.items()
        )
        first_names = next(iter(methods_by_description.values()))
        yield f"{'Methods' if len(first_names) > 1 else 'Method'} {'; '.join(clauses)}."
    if totals[CalibrationVerdict.UNDECIDED]:
        yield "More replicates would settle what is undecided."


def _describe_method(outcome: StudyOutcome, calibrations: Sequence[CellCalibration]) -> str:
    """Describe one method's verdicts, as in "too confident for a, and right for b and c"."""
    scenario_count = len(outcome.scenarios)
    pairs = [(calibration.verdict, calibration.cell.contrast) for calibration in calibrations]
    miscalibrated_contrasts = {contrast for verdict, contrast in pairs if verdict.is_miscalibrated}
    undecided_count = sum(verdict is CalibrationVerdict.UNDECIDED for verdict, _ in pairs)
    if scenario_count > 1 and undecided_count and not miscalibrated_contrasts:
        return f"nowhere found wrong, but undecided in {undecided_count:,} of {len(pairs):,} cases"
    contrast_counts: dict[CalibrationVerdict, Counter[str]] = defaultdict(Counter)
    for verdict, contrast in pairs:
        # A contrast that is miscalibrated in any scenario is listed only as miscalibrated.
        if verdict.is_miscalibrated or contrast not in miscalibrated_contrasts:
            contrast_counts[verdict][contrast] += 1
    is_uniform = all(
        set(counts.values()) == {scenario_count} for counts in contrast_counts.values()
    )
    parts = []
    for verdict in filter(contrast_counts.get, CalibrationVerdict):
        names = [
            name if is_uniform else f"{name} ({count:,} of {scenario_count:,} scenarios)"
            for name, count in contrast_counts[verdict].items()
        ]
        if is_uniform and len(names) == len(outcome.contrasts) > 2:
            names = [f"all {len(names)} contrasts"]
        parts.append(f"{verdict} for {format_truncated_list(names)}")
    text = f"{', '.join(parts[:-1])}, and {parts[-1]}" if len(parts) > 1 else parts[0]
    return f"{text} in every scenario" if is_uniform and scenario_count > 1 else text


def _describe_worst_cell(
    outcome: StudyOutcome, calibrations: Sequence[CellCalibration]
) -> Iterator[str]:
    alpha = outcome.alphas[0]
    candidates = [
        (calibration.error_rate, calibration.cell)
        for calibration in calibrations
        if calibration.verdict.is_miscalibrated and not math.isnan(calibration.error_rate)
    ]
    if not candidates:
        return
    # Any error rate above alpha is worse than any below it.
    _, cell = max(candidates, key=lambda pair: (pair[0] > alpha, abs(pair[0] - alpha)))
    text = f"{'At worst, for' if len(candidates) > 1 else 'For'} {cell.contrast}"
    if cell.scenario:
        text += f" at {format_scenario(cell.scenario)}"
    row = None if cell.is_test_only else cell.get_measure("coverage", alpha)
    if row:
        text += f", the {100 * (1 - alpha):g}% interval of {cell.method} covers the truth"
    else:
        row = cell.get_measure("rejection", alpha)
        text += f", the {100 * alpha:g}% test of {cell.method} rejects a true null"
    assert row is not None
    text += f" {_format_rate(row)} of the time"
    ratio = math.nan if cell.is_test_only else get_best_value(cell.get_measure("se_ratio"))
    if 0.005 < ratio < 10 and abs(ratio - 1) >= _MIN_NOTABLE_SE_ERROR:
        text += f", and its SE is {ratio:.2f} times the true one"
    yield f"{text}."


def _format_rate(row: Performance) -> str:
    return format_percent(get_best_value(row), row.mcse if row.exact is None else None)


def _format_rate_range(rows: Sequence[Performance]) -> str:
    rates = [(get_best_value(row), _format_rate(row)) for row in rows]
    return format_range(min(rates)[1], max(rates)[1])


def _describe_power(
    grid: PerformanceGrid, calibrations: Sequence[CellCalibration]
) -> Iterator[str]:
    """The power of a biased or anticonservative test is not meaningful, so it is omitted."""
    alpha = grid.outcome.alphas[0]
    classified_tests, invalid_tests = set(), set()
    for calibration in calibrations:
        test_name = calibration.cell.contrast, calibration.cell.method
        classified_tests.add(test_name)
        if calibration.verdict in (CalibrationVerdict.BIASED, CalibrationVerdict.ANTICONSERVATIVE):
            invalid_tests.add(test_name)
    rows_by_test: dict[tuple[str, str], list[Performance]] = defaultdict(list)
    for cell in grid:
        row, test_name = cell.get_measure("rejection", alpha), (cell.contrast, cell.method)
        is_valid_power = not cell.is_null and test_name not in invalid_tests
        if row and is_valid_power and not math.isnan(get_best_value(row)):
            rows_by_test[test_name].append(row)
    all_rows = [row for rows in rows_by_test.values() for row in rows]
    if not all_rows or (calibrations and min(map(get_best_value, all_rows)) > _SATURATED_POWER):
        return
    if len(rows_by_test) > _MAX_POWER_CLAUSE_COUNT:
        text = _format_rate_range(all_rows)
        if invalid_tests:
            text += " where the test is neither biased nor too confident"
    else:
        text = join_with_and(
            [
                f"{_format_rate_range(rows)} for {contrast} by {method}"
                for (contrast, method), rows in rows_by_test.items()
            ]
        )
    yield f"At the {100 * alpha:g}% level, power is {text}."
    if names := [" by ".join(name) for name in rows_by_test if name not in classified_tests]:
        tests = format_truncated_list(names)
        yield f"Without a true null, the level of the test is unchecked for {tests}."


def _build_warnings(outcome: StudyOutcome) -> Iterator[Paragraph]:
    counts_by_method: dict[str, list[FitCount]] = defaultdict(list)
    for count in outcome.fits:
        counts_by_method[count.method].append(count)
    for method, counts in counts_by_method.items():
        if any(count.failed for count in counts):
            yield Paragraph(_describe_failures(outcome, method, counts), "warning")
    if any(row.disagrees for row in outcome.performance):
        yield Paragraph(summarize_agreement(outcome), "warning")


def _describe_failures(outcome: StudyOutcome, method: str, counts: Sequence[FitCount]) -> str:
    attempts = format_count(sum(count.attempted for count in counts), "fit")
    failures = f"{sum(count.failed for count in counts):,} of {attempts}"
    unusable_scenarios = [count for count in counts if count.failed == count.attempted]
    if not unusable_scenarios:
        return f"Method {method} failed in {failures}, which its measures leave out."
    text = f"Method {method} gave no usable fit"
    if len(outcome.scenarios) > 1:
        text += f" in {format_count(len(unusable_scenarios), 'scenario')}"
    causes = sum((Counter(count.messages) for count in unusable_scenarios), Counter[str]())
    main_causes = (cause for cause, _ in causes.most_common(1))
    return " ".join([f"{text}: {failures} failed.", *main_causes])


def summarize_agreement(outcome: StudyOutcome) -> str:
    if disagreement_count := sum(row.disagrees for row in outcome.performance):
        return (
            "Simulation disagrees with exact theory, by more than chance allows, in "
            f"{format_count(disagreement_count, 'value')}: see ! in the tables."
        )
    if not any(row.exact is not None for row in outcome.performance):
        return "No simulated value has an exact one beside it."
    return "No simulated value disagrees with exact theory."
