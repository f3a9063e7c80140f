"""The denominators of a study's measures, which a report shows wherever a fit was excluded."""

from collections import defaultdict
from collections.abc import Iterable

from lmmcheck.report.formatting import format_range, join_with_and
from lmmcheck.study import Difference, Performance, StudyOutcome


def has_unusable_fits(
    outcome: StudyOutcome, rows: Iterable[Performance | Difference | None]
) -> bool:
    return any(row and row.n_used is not None and row.n_used < outcome.replicates for row in rows)


def describe_usable_fits(outcome: StudyOutcome, rows: Iterable[Performance | None]) -> str:
    """Return a sentence for the caption of a plot of `rows`, or "" if every fit was usable."""
    rows_by_method: dict[str, list[Performance]] = defaultdict(list)
    for row in filter(None, rows):
        rows_by_method[row.method].append(row)
    clauses = []
    for method, method_rows in rows_by_method.items():
        if has_unusable_fits(outcome, method_rows):
            counts = [row.n_used or 0 for row in method_rows]
            count_range = format_range(f"{min(counts):,}", f"{max(counts):,}")
            clauses.append(f"{count_range} for {method}")
    if not clauses:
        return ""
    return f" Usable fits, of {outcome.replicates:,}: {join_with_and(clauses)}."
