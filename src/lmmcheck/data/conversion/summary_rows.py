"""Detecting totals and means below the data, which would be fitted as observations."""

import re
from collections.abc import Callable, Collection, Sequence

import numpy as np

from lmmcheck.data.conversion.text_columns import TextColumn

_SUMMARY_WORDS = (
    r"(grand |sub)?totals?|sum|means?|average|avg|median|overall|std\.? ?dev\.?|standard deviation"
    r"|summe|gesamt|mittelwert|moyenne"
)
SUMMARY_PATTERN = re.compile(rf"(?i)({_SUMMARY_WORDS})(?P<suffix>[ :(].*)?")
# These may also be a person's initials or a state.
_ABBREVIATION_PATTERN = re.compile(r"(?i)(sd|sem?|std|min|max|all|n):?")
_SEARCHED_ROW_COUNT = 8  # at the end of the table


def reject_labelled_summary(
    name: str,
    cells: list[str],
    describe_row: Callable[[int], str],
    declared_levels: Collection[str],
) -> None:
    for cell in cells[-_SEARCHED_ROW_COUNT:]:
        label = cell.strip()
        is_summary = label not in declared_levels and _is_summary_label(label, cells[0])
        if is_summary and cells.count(cell) == 1:
            TextColumn(name, cells, describe_row).reject_cell(
                label,
                "so that row looks like a summary of the others. Remove it, or if it is data, "
                f'name that level, as in --factor "{name}={label}".',
            )


def _is_summary_label(label: str, first_cell: str) -> bool:
    """An ambiguous `label`, such as "SD" or "Total protein", counts only among ids like p12."""
    has_numbered_ids = any(map(str.isdigit, first_cell))
    if match := SUMMARY_PATTERN.fullmatch(label):
        return has_numbered_ids or not (match["suffix"] or "").strip(" :")
    return has_numbered_ids and bool(_ABBREVIATION_PATTERN.fullmatch(label))


def reject_unlabelled_summary(
    first_cells: list[str], numeric_columns: Sequence[TextColumn]
) -> None:
    """Raise if only the last row has an empty first cell, and it has a column's sum or mean."""
    if len(first_cells) < 4 or first_cells[-1].strip() or not all(map(str.strip, first_cells[:-1])):
        return
    for column in numeric_columns:
        values = column.to_numbers()[0]
        last_value, preceding = values[-1], values[:-1][np.isfinite(values[:-1])]
        if len(np.unique(preceding)) < 3:
            continue
        summaries = [preceding.sum()]
        if not float(last_value).is_integer():  # An integer equal to the mean could be data.
            summaries.append(preceding.mean())
        if np.isclose(last_value, summaries, rtol=1e-6, atol=0).any():
            TextColumn(column.name, column.cells[-1:], lambda _: "its last row").reject_cell(
                column.cells[-1],
                "which is the sum or the mean of the others. Remove that summary, or if it is "
                "data, fill the row's first cell.",
            )
