"""One data set as a CSV file that lmmcheck, pandas and R read back unchanged."""

import csv
import re
from io import StringIO

import numpy as np

from lmmcheck.data.table import Column, Factor, Table

# Text that a spreadsheet would evaluate. Levels such as "-" and "+LPS" cannot call a function.
_SPREADSHEET_FORMULA = re.compile(r"[=@].|[-+].*[(|!]", re.DOTALL)


def extract_data_columns(table: Table) -> dict[str, list[str | float | None]]:
    """Return the rows of the first replicate of `table`, by column. None is a missing value."""
    replicate = table.get_replicate(0).take_rows(np.flatnonzero(table.row_mask[0]))
    return {name: _to_cell_values(column) for name, column in replicate.columns.items()}


def render_data(table: Table) -> str:
    """A spreadsheet formula gets a leading space, which makes it text. The readers strip it."""
    columns = extract_data_columns(table)
    cells = (map(_format_cell, values) for values in columns.values())
    buffer = StringIO()
    header_writer = csv.writer(buffer, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    header_writer.writerow(map(_format_cell, columns))
    csv.writer(buffer, lineterminator="\n").writerows(zip(*cells, strict=True))
    return buffer.getvalue()


def _format_cell(value: str | float | None) -> str | float:
    if isinstance(value, str) and _SPREADSHEET_FORMULA.match(value):
        return f" {value}"
    return "NA" if value is None else value


def _to_cell_values(column: Column) -> list[str | float | None]:
    if isinstance(column, Factor):
        return [None if code < 0 else column.levels[code] for code in column.codes[0].tolist()]
    if (column == np.round(column)).all() and np.abs(column).max(initial=0) < 2**53:
        return list(column[0].astype(np.int64).tolist())
    return [None if np.isnan(value) else value for value in column[0].tolist()]
