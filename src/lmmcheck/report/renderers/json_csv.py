"""Machine-readable results at full precision: strict JSON, and CSV."""

import csv
import json
import math
from collections.abc import Mapping, Sequence
from io import StringIO
from typing import Any

import numpy as np

from lmmcheck.data import is_spreadsheet_formula

CsvTable = Sequence[Mapping[str, object]]


def to_json_value(value: object) -> Any:
    """Convert `value` to JSON's types. Non-finite numbers become "inf", "-inf" and "nan"."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json_value(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value


def render_json(record: Mapping[str, object]) -> str:
    """The text is ASCII, so that any console encoding can print it."""
    return json.dumps(to_json_value(record), indent=2, allow_nan=False) + "\n"


def render_csv(rows: CsvTable) -> str:
    """Write one line for each mapping. None and a missing key give an empty cell."""
    header = list(dict.fromkeys(key for row in rows for key in row))
    buffer = StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(map(_format_cell, header))
    writer.writerows([_format_cell(row.get(key)) for key in header] for row in rows)
    return buffer.getvalue()


def _format_cell(value: object) -> object:
    if not isinstance(value, str):
        return to_json_value(value)
    # Older Python versions do not quote a lone carriage return, which then ends the row.
    text = value.replace("\r", "\n")
    # The apostrophe stops a spreadsheet from evaluating the text as a formula.
    return f"'{text}" if is_spreadsheet_formula(text) else text
