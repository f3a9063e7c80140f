"""The tables of a study's report, with one column per method."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lmmcheck.report.document import ReportTable
from lmmcheck.report.formatting import (
    MISSING_TEXT,
    format_percent,
    format_six_digits,
    format_with_mcse,
)
from lmmcheck.report.usable_fits import has_unusable_fits
from lmmcheck.study import (
    MEASURES,
    CalibrationVerdict,
    CellCalibration,
    Performance,
    PerformanceGrid,
    ScenarioValues,
    StudyOutcome,
    TrueValue,
    format_parameter_value,
)

HEADLINE_MEASURES = ("bias", "empirical_se", "model_se", "se_ratio", "coverage", "rejection")


class _MethodRow(NamedTuple):
    labels: Sequence[str]
    entries: Sequence[Performance | None]  # one per method


def build_verdict_table(
    grid: PerformanceGrid, calibrations: Sequence[CellCalibration]
) -> ReportTable:
    outcome = grid.outcome
    verdict_counts: dict[tuple[str, str], Counter[CalibrationVerdict]] = defaultdict(Counter)
    for calibration in calibrations:
        verdict_counts[calibration.cell.method, calibration.cell.contrast][calibration.verdict] += 1

    def format_verdicts(counts: Counter[CalibrationVerdict]) -> str:
        if list(counts.values()) == [len(outcome.scenarios)]:
            return next(iter(counts)).value
        verdicts = filter(counts.get, CalibrationVerdict)
        return (
            ", ".join(f"{verdict} in {counts[verdict]:,}" for verdict in verdicts) or MISSING_TEXT
        )

    methods = list(dict.fromkeys(calibration.cell.method for calibration in calibrations))
    rows = []
    for contrast in outcome.contrasts:
        true_values = set(_format_true_values(grid, contrast.name))
        true_value = true_values.pop() if len(true_values) == 1 else "by scenario"
        cells = (format_verdicts(verdict_counts[method, contrast.name]) for method in methods)
        rows.append([contrast.name, true_value, *cells])
    highlighted_cells = {
        format_verdicts(counts)
        for counts in verdict_counts.values()
        if any(verdict.is_miscalibrated for verdict in counts)
    }
    header = ["Contrast", "True value", *methods]
    text_columns = [0, *range(2, len(header))]
    return ReportTable(header, rows, text_columns, highlighted_cells=highlighted_cells)


def _format_true_values(grid: PerformanceGrid, contrast: str) -> list[str]:
    truths = (grid.get_truth(scenario, contrast) for scenario in grid.outcome.scenarios)
    return list(map(_format_true_value, truths))


def _format_true_value(truth: TrueValue | None) -> str:
    if truth is None:
        return MISSING_TEXT
    if len(truth.values) > 2:
        return "not all 0" if any(truth.values) else "all 0"
    text = ", ".join(f"{value:z.6g}" for value in truth.values)
    return f"{text} (mean)" if truth.varies else text


def _format_scenario_cells(scenario: ScenarioValues) -> list[str]:
    return [format_parameter_value(value) for value in scenario.values()]


def build_truth_tables(grid: PerformanceGrid) -> Iterator[ReportTable]:
    """Yield a table of the true values that differ between scenarios, if there are any."""
    outcome = grid.outcome
    columns = {}
    for contrast in outcome.contrasts:
        if len(set(cells := _format_true_values(grid, contrast.name))) > 1:
            columns[contrast.name] = cells
    if columns:
        parameters = list(outcome.scenarios[0])
        rows = [
            [*_format_scenario_cells(scenario), *values]
            for scenario, *values in zip(outcome.scenarios, *columns.values(), strict=True)
        ]
        yield ReportTable([*parameters, *columns], rows, range(len(parameters)), "True values")


def build_performance_tables(
    grid: PerformanceGrid, measures: Sequence[str]
) -> Iterator[ReportTable]:
    """Yield one table per contrast or, with several scenarios, per contrast and measure."""
    outcome = grid.outcome
    available_keys = dict.fromkeys((row.measure, row.alpha) for row in outcome.performance)
    keys = [key for measure in measures for key in available_keys if key[0] == measure]
    for contrast in outcome.contrasts:
        cells_by_scenario = [
            [grid.get_cell(scenario, method.name, contrast.name) for method in outcome.methods]
            for scenario in outcome.scenarios
        ]
        if len(outcome.scenarios) == 1:
            (cells,) = cells_by_scenario
            rows = [
                _MethodRow([format_measure_label(*key)], [cell.measures.get(key) for cell in cells])
                for key in keys
            ]
            yield from _build_method_table(outcome, contrast.name, ["Measure"], rows)
            continue
        labels = list(map(_format_scenario_cells, outcome.scenarios))
        for key in keys:
            entries = ([cell.measures.get(key) for cell in cells] for cells in cells_by_scenario)
            rows = list(map(_MethodRow, labels, entries))
            caption = f"{contrast.name}: {format_measure_label(*key)}"
            yield from _build_method_table(outcome, caption, list(outcome.scenarios[0]), rows)


def format_measure_label(measure: str, alpha: float | None) -> str:
    label = {**MEASURES, "relative_precision": "Relative precision"}[measure]
    if alpha is None:
        return label
    return f"{label}, {100 * (alpha if measure == 'rejection' else 1 - alpha):g}%"


def _format_simulated_value(entry: Performance | None) -> str:
    if entry is None or entry.n_used is None:
        return MISSING_TEXT
    text = format_with_mcse(entry.value, entry.mcse)
    return f"! {text}" if entry.disagrees else text


def _format_exact_value(entry: Performance | None) -> str:
    return MISSING_TEXT if entry is None or entry.exact is None else format_six_digits(entry.exact)


def _build_method_table(
    outcome: StudyOutcome, caption: str, label_titles: Sequence[str], rows: Sequence[_MethodRow]
) -> Iterator[ReportTable]:
    """Yield the table without its empty rows and columns, or nothing if every row is empty."""
    rows = [row for row in rows if any(row.entries)]
    if not rows:
        return
    columns = [pair for pair in _iter_columns(outcome, rows) if set(pair[1]) != {MISSING_TEXT}]
    header = [*label_titles, *(title for title, _ in columns)]
    table_rows = [
        [*row.labels, *(cells[index] for _, cells in columns)] for index, row in enumerate(rows)
    ]
    entries = (entry for row in rows for entry in row.entries)
    disagreements = {
        _format_simulated_value(entry) for entry in entries if entry and entry.disagrees
    }
    yield ReportTable(header, table_rows, range(len(label_titles)), caption, disagreements)


def _iter_columns(
    outcome: StudyOutcome, rows: Sequence[_MethodRow]
) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Yield (title, cells) for each method's simulated values, fit counts and exact values."""
    entries_by_method = list(zip(*(row.entries for row in rows), strict=True))
    exact_columns = [tuple(map(_format_exact_value, entries)) for entries in entries_by_method]
    is_exact_common = outcome.replicates and len(exact_columns) > 1 and len(set(exact_columns)) == 1
    for index, method in enumerate(outcome.methods):
        entries = entries_by_method[index]
        yield method.name, tuple(map(_format_simulated_value, entries))
        if has_unusable_fits(outcome, entries):
            counts = tuple(f"{entry.n_used:,}" if entry else MISSING_TEXT for entry in entries)
            yield f"{method.name} usable fits", counts
        if not is_exact_common:
            title = f"{method.name} exact" if outcome.replicates else method.name
            yield title, exact_columns[index]
    if is_exact_common:
        yield "Exact, for all", exact_columns[0]


def build_fit_count_tables(outcome: StudyOutcome) -> Iterator[ReportTable]:
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    causes: Counter[tuple[str, str]] = Counter()
    for count in outcome.fits:
        totals[count.method].update(Fits=count.attempted, Failed=count.failed)
        totals[count.method].update(Used=count.attempted - count.failed, Singular=count.singular)
        for cause, fit_count in count.messages.items():
            causes[count.method, cause] += fit_count
    titles = ["Fits", "Failed", "Used", "Singular"]
    rows = [[method, *(f"{totals[method][title]:,}" for title in titles)] for method in totals]
    if rows:
        yield ReportTable(["Method", *titles], rows, caption="Fits")
    if rows := [[*key, f"{fit_count:,}"] for key, fit_count in causes.items()]:
        yield ReportTable(["Method", "Cause", "Fits"], rows, (0, 1), "Why fits failed")


def build_failure_tables(outcome: StudyOutcome) -> Iterator[ReportTable]:
    """Yield the failed and singular fits by scenario, and the bounds that failures put on rates."""
    parameters = list(outcome.scenarios[0])
    rows = [
        [
            *_format_scenario_cells(count.scenario),
            *(count.method, f"{count.failed:,}", f"{count.singular:,}"),
        ]
        for count in outcome.fits
        if count.failed or count.singular
    ]
    if rows and len(outcome.scenarios) > 1:
        header = [*parameters, "Method", "Failed", "Singular"]
        caption = "Failed and singular fits by scenario"
        yield ReportTable(header, rows, range(len(parameters) + 1), caption)
    rows = [
        [
            *_format_scenario_cells(row.scenario),
            *(row.method, row.contrast, format_measure_label(row.measure, row.alpha)),
            f"{row.n_used:,}",
            *map(format_percent, row.bounds),
        ]
        for row in outcome.performance
        if row.bounds
    ]
    if rows:
        header = [*parameters, "Method", "Contrast", "Measure", "Used", "At least", "At most"]
        yield ReportTable(header, rows, range(len(parameters) + 3), "Each rate, had no fit failed")
