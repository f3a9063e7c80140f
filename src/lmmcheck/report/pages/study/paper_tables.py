"""Tables with a row for each scenario and method, and a column for each measure."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from lmmcheck.report.document import Document, ReportTable
from lmmcheck.report.formatting import MISSING_TEXT, format_six_digits, format_with_mcse
from lmmcheck.report.pages.study.tables import format_measure_label
from lmmcheck.report.renderers.json_csv import CsvTable, render_csv
from lmmcheck.report.renderers.latex import render_latex
from lmmcheck.report.renderers.markdown import render_markdown
from lmmcheck.report.usable_fits import has_unusable_fits
from lmmcheck.study import Difference, Performance, StudyOutcome, format_parameter_value

_PAPER_MEASURES = ("bias", "empirical_se", "se_ratio", "coverage", "rejection")
_PAIRED_MEASURES = ("bias", "mse", "relative_precision", "coverage", "rejection", "interval_width")

_Entry = Performance | Difference
# The entries of one table row, by column title.
_Row = Mapping[str, _Entry]
# The rows of one contrast, by the key (*parameter values, method).
_Pivot = Mapping[tuple[float | str, ...], _Row]


def render_paper_files(outcome: StudyOutcome) -> dict[str, str]:
    """Render the main measures, by file name. The CSV has full precision and MCSE columns."""
    legend = "exact values"
    if outcome.replicates:
        legend = f"{outcome.replicates:,} replicates, with Monte Carlo SEs in brackets"
    tables = list(build_measure_tables(outcome, _PAPER_MEASURES, legend))
    if not tables:
        return {}
    return {
        "tables.md": render_markdown(Document(outcome.title, tables)),
        "tables.tex": render_latex(tables),
        "tables.csv": render_csv(_build_wide_csv_table(outcome)),
    }


def build_measure_tables(
    outcome: StudyOutcome, measures: Sequence[str], legend: str
) -> Iterator[ReportTable]:
    titles = _list_titles(outcome.performance, measures)
    for contrast, pivot in _pivot_performance(outcome, measures).items():
        yield _build_table(outcome, pivot, titles, f"{contrast}: {legend}")


def build_difference_tables(outcome: StudyOutcome) -> Iterator[ReportTable]:
    """Compare with the first method that has each contrast. The CSV and JSON have all pairs."""
    baselines: dict[str, str] = {}
    for entry in outcome.differences:
        baselines.setdefault(entry.contrast, entry.versus)
    entries = [entry for entry in outcome.differences if entry.versus == baselines[entry.contrast]]
    titles = _list_titles(entries, _PAIRED_MEASURES)
    for contrast, pivot in _pivot_entries(outcome, entries, _PAIRED_MEASURES).items():
        caption = f"{contrast}: each method less {baselines[contrast]}"
        yield _build_table(outcome, pivot, titles, caption)


def _list_titles(entries: Sequence[_Entry], measures: Sequence[str]) -> list[str]:
    keys = dict.fromkeys((entry.measure, entry.alpha) for entry in entries)
    titles = (format_measure_label(*key) for name in measures for key in keys if key[0] == name)
    return list(dict.fromkeys(titles))


def _pivot_entries(
    outcome: StudyOutcome, entries: Sequence[_Entry], measures: Sequence[str]
) -> dict[str, _Pivot]:
    pivots: dict[str, dict[tuple[float | str, ...], dict[str, _Entry]]]
    pivots = {contrast.name: defaultdict(dict) for contrast in outcome.contrasts}
    for entry in entries:
        if entry.measure in measures:
            title = format_measure_label(entry.measure, entry.alpha)
            pivots[entry.contrast][*entry.scenario.values(), entry.method][title] = entry
    return {contrast: pivot for contrast, pivot in pivots.items() if pivot}


def _pivot_performance(outcome: StudyOutcome, measures: Sequence[str]) -> dict[str, _Pivot]:
    """A method without a usable fit in a scenario gets an empty row."""
    pivots = _pivot_entries(outcome, outcome.performance, measures)
    fits = {(*count.scenario.values(), count.method): count for count in outcome.fits}
    failed_keys = {key for key, count in fits.items() if count.failed == count.attempted}
    if not failed_keys:
        return pivots
    measured_methods = {entry.method for entry in outcome.performance}
    for contrast, pivot in pivots.items():
        unrelated_methods = measured_methods - {key[-1] for key in pivot}
        pivots[contrast] = {
            key: pivot.get(key, {})
            for key in fits
            if key in pivot or (key in failed_keys and key[-1] not in unrelated_methods)
        }
    return pivots


def _needs_fit_counts(outcome: StudyOutcome, pivot: _Pivot) -> bool:
    return any(not row or has_unusable_fits(outcome, row.values()) for row in pivot.values())


def _count_usable_fits(row: _Row) -> int:
    return max((entry.n_used or 0 for entry in row.values()), default=0)


def _build_table(
    outcome: StudyOutcome, pivot: _Pivot, titles: Sequence[str], caption: str
) -> ReportTable:
    titles = [title for title in titles if any(title in row for row in pivot.values())]
    labels = [*outcome.scenarios[0], "Method"]
    # As a label column, the count is repeated in each panel of a wide table.
    if has_counts := _needs_fit_counts(outcome, pivot):
        labels.append("Usable fits")
    rows = []
    for key, row in pivot.items():
        cells, fit_count = list(map(format_parameter_value, key)), _count_usable_fits(row)
        if has_counts:
            cells.append(f"{fit_count:,}")
        rows.append(cells + [_format_entry(row.get(title), fit_count) for title in titles])
    if any(len({entry.n_used for entry in row.values()}) > 1 for row in pivot.values()):
        caption += ". A measure with fewer usable fits has their number in square brackets"
    return ReportTable([*labels, *titles], rows, range(len(labels)), caption)


def _format_entry(entry: _Entry | None, usable_fit_count: int) -> str:
    if entry is None:
        return MISSING_TEXT
    if entry.n_used is None:
        return format_six_digits(entry.value)
    text = format_with_mcse(entry.value, entry.mcse)
    return f"{text} [{entry.n_used:,}]" if entry.n_used < usable_fit_count else text


def _build_wide_csv_table(outcome: StudyOutcome) -> CsvTable:
    pivots = _pivot_performance(outcome, _PAPER_MEASURES)
    has_counts = any(_needs_fit_counts(outcome, pivot) for pivot in pivots.values())

    def iter_cells(row: _Row) -> Iterator[tuple[str, object]]:
        if has_counts:
            yield "usable_fits", _count_usable_fits(row)
        for entry in row.values():
            name = entry.measure if entry.alpha is None else f"{entry.measure}_{entry.alpha:g}"
            yield name, entry.value
            if outcome.replicates:
                yield f"{name}_mcse", entry.mcse
            if has_counts:
                yield f"{name}_n_used", entry.n_used

    labels = [*(f"scenario.{name}" for name in outcome.scenarios[0]), "method"]
    return [
        {"contrast": contrast, **dict(zip(labels, key, strict=True)), **dict(iter_cells(row))}
        for contrast, pivot in pivots.items()
        for key, row in pivot.items()
    ]
