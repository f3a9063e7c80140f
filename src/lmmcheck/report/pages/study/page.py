"""The report of a study: the summary, then the evidence, then the protocol."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from lmmcheck.report.document import Block, Document, Heading, Paragraph, ReportTable
from lmmcheck.report.formatting import format_count, format_truncated_list
from lmmcheck.report.pages.study.paper_tables import (
    build_difference_tables,
    build_measure_tables,
    render_paper_files,
)
from lmmcheck.report.pages.study.protocol import build_protocol
from lmmcheck.report.pages.study.summary import build_summary
from lmmcheck.report.pages.study.tables import (
    HEADLINE_MEASURES,
    build_failure_tables,
    build_fit_count_tables,
    build_performance_tables,
    build_truth_tables,
    build_verdict_table,
)
from lmmcheck.report.plots.study_plots import build_study_figures
from lmmcheck.report.renderers.json_csv import CsvTable
from lmmcheck.study import (
    MEASURES,
    RATES,
    CalibrationVerdict,
    Difference,
    FitCount,
    Note,
    Performance,
    PerformanceGrid,
    StudyOutcome,
    TrueValue,
    classify_calibration,
    compute_rate_interval,
    format_scenario,
)

# Longer tables are omitted from the report. The CSV and JSON files have all rows.
_MAX_ROW_COUNT, _MAX_BRIEF_ROW_COUNT = 10_000, 400
_COMMON_FILE_NAMES = (
    *(f"{plot}.svg" for plot in ("se-ratio", "coverage", "bias", "size", "power")),
    *("differences.csv", "performance.csv", "truths.csv"),
)
_PAPER_FILE_NAMES = ("tables.md", "tables.tex", "tables.csv")
# The files that `theory`, `run` and `simulate` may write for a study, beside the report.
THEORY_FILE_NAMES = (*_COMMON_FILE_NAMES, *_PAPER_FILE_NAMES)
RUN_FILE_NAMES = (*_COMMON_FILE_NAMES, "zip.svg", "fits.csv")
STUDY_FILE_NAMES = (*RUN_FILE_NAMES, *_PAPER_FILE_NAMES)
_DIFFERENCE_LEGEND = (
    "Methods see the same data, so each difference is taken replicate by replicate, where both "
    "have a value. Relative precision is a ratio of variances: above 1, the method in the row is "
    "the more precise."
)


def build_study_document(outcome: StudyOutcome, *, brief: bool = False) -> Document:
    """`brief` is for a terminal: only the headline measures, with no plots and no protocol."""
    grid = PerformanceGrid(outcome)
    calibrations = classify_calibration(grid)
    shows_all_measures = not outcome.replicates or (len(outcome.scenarios) == 1 and not brief)
    measures = tuple(MEASURES) if shows_all_measures else HEADLINE_MEASURES
    tables = [*build_truth_tables(grid), *build_performance_tables(grid, measures)]
    max_row_count = _MAX_BRIEF_ROW_COUNT if brief else _MAX_ROW_COUNT
    with_bias = CalibrationVerdict.BIASED in {calibration.verdict for calibration in calibrations}
    figures = [] if brief else list(build_study_figures(grid, with_bias=with_bias))
    blocks = [
        *build_summary(grid, calibrations),
        *figures[:1],
        build_verdict_table(grid, calibrations),
        *figures[1:],
        Heading("Performance"),
        Paragraph(_format_legend(outcome), "note"),
        *_limit_rows(tables, max_row_count),
        *build_fit_count_tables(outcome),
        *_limit_rows(list(build_failure_tables(outcome)), max_row_count),
        *_build_notes(outcome),
    ]
    title = outcome.title or outcome.name
    if brief:
        return Document(title, blocks)
    other_measures = [measure for measure in MEASURES if measure not in measures]
    if tables := list(build_measure_tables(outcome, other_measures, "further measures")):
        blocks.append(Heading("Further measures", is_appendix=True))
        blocks += _limit_rows(tables, max_row_count)
    if tables := list(build_difference_tables(outcome)):
        blocks.append(Heading("Differences between methods", is_appendix=True))
        blocks += [Paragraph(_DIFFERENCE_LEGEND, "note"), *_limit_rows(tables, max_row_count)]
    blocks += build_protocol(outcome)
    return Document(title, blocks, render_paper_files(outcome), STUDY_FILE_NAMES)


def _limit_rows(tables: Sequence[ReportTable], max_row_count: int) -> Sequence[Block]:
    row_count = sum(len(table.rows) for table in tables)
    if row_count <= max_row_count:
        return tables
    text = f"{row_count:,} rows are too many to show. All are in the JSON, and in the CSV files."
    return [Paragraph(text)]


def _format_legend(outcome: StudyOutcome) -> str:
    if not outcome.replicates:
        return "Exact values. The empirical SE is the true SE of the estimate."
    legend = format_count(outcome.replicates, "replicate")
    if len(outcome.scenarios) > 1:
        legend += f" of each of {len(outcome.scenarios):,} scenarios"
    legend += (
        f", seed {outcome.seed}. Monte Carlo SEs are in brackets. The SE ratio is the model SE "
        "over the empirical SE."
    )
    rates = (row for row in outcome.performance if row.measure in RATES and row.value in (0, 1))
    if counts := [row.n_used for row in rates if row.n_used]:
        _, width = compute_rate_interval(0, min(counts))
        legend += f" A rate of 0 or 1 has an SE of 0, but its 95% interval is {width:.2g} wide."
    return legend


def _build_notes(outcome: StudyOutcome) -> Iterator[Paragraph]:
    """Yield each distinct note once, with the method, contrasts and scenarios that it concerns."""
    notes_by_key: dict[tuple[str, str | None], list[Note]] = defaultdict(list)
    for note in outcome.notes:
        notes_by_key[note.text, note.method].append(note)
    for (text, method), notes in notes_by_key.items():
        contrasts = list(dict.fromkeys(note.contrast for note in notes if note.contrast))
        labels = [format_scenario(note.scenario) for note in notes if note.scenario]
        scenario_count = len(set(labels))
        parts = [method, format_truncated_list(contrasts)]
        if 0 < scenario_count < len(outcome.scenarios):
            parts.append(f"in {scenario_count:,} scenarios" if scenario_count > 1 else labels[0])
        scope = ", ".join(filter(None, parts))
        yield Paragraph(f"Note on {scope}: {text}" if scope else text, "note")


def build_study_csv_tables(outcome: StudyOutcome) -> dict[str, CsvTable]:
    """Return tidy tables at full precision. A parameter's column is named `scenario.NAME`."""
    columns = ["contrast", "measure", "alpha", "value", "mcse", "n_used", "exact"]
    tables: dict[str, CsvTable] = {
        "performance": [
            _build_csv_row(row, "method", *columns, "disagrees") for row in outcome.performance
        ],
        "differences": [
            _build_csv_row(row, "method", "versus", *columns) for row in outcome.differences
        ],
        "truths": [
            _build_csv_row(truth, "contrast") | {"value": value, "varies": truth.varies}
            for truth in outcome.truths
            for value in truth.values
        ],
        "fits": [
            _build_csv_row(count, "method", "attempted", "failed", "singular")
            for count in outcome.fits
        ],
    }
    return {name: table for name, table in tables.items() if table}


def _build_csv_row(
    row: Performance | Difference | TrueValue | FitCount, *fields: str
) -> dict[str, object]:
    parameters = {f"scenario.{name}": value for name, value in row.scenario.items()}
    return {**parameters, **{field: getattr(row, field) for field in fields}}
