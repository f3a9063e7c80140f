"""The columns of `estimates.csv`, whose numbers read back to the last bit."""

import csv
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from io import StringIO

import numpy as np
from pydantic_core import to_json

from lmmcheck.data import is_spreadsheet_formula
from lmmcheck.study.config.study import Study
from lmmcheck.study.pipelines import build_method_pipeline
from lmmcheck.study.replicates import Columns, Replicates

TABLE_NAME = "estimates.csv"


@dataclass(frozen=True)
class CsvLayout:
    """A row has the scenario's values, the replicate's number from 1, and the other columns."""

    axis_names: Sequence[str]
    numeric_names: Sequence[str]
    boolean_names: Sequence[str]  # METHOD.singular
    text_names: Sequence[str]  # METHOD.failure

    @classmethod
    def from_study(cls, study: Study) -> "CsvLayout":
        fits = {
            method: build_method_pipeline(study, method).build_failed_estimates("")
            for method in study.methods
        }
        truths = {
            name: np.zeros((1, len(estimand.contrast)))
            for name, estimand in study.contrasts.items()
        }
        columns = Replicates(fits, truths).to_columns(study.alphas)
        names_by_type = (
            [name for name, values in columns.items() if values.dtype == dtype]
            for dtype in (float, bool, object)
        )
        return cls([f"scenario.{name}" for name in study.scenarios[0].values], *names_by_type)

    @classmethod
    def from_header(cls, header: bytes) -> "CsvLayout":
        names = parse_first_row(header)
        axis_count = names.index("replicate")
        method_count = sum(name.endswith(".failure") for name in names[axis_count:])
        boolean_start, text_start = len(names) - 2 * method_count, len(names) - method_count
        return cls(
            names[:axis_count],
            names[axis_count + 1 : boolean_start],
            names[boolean_start:text_start],
            names[text_start:],
        )

    @property
    def value_names(self) -> list[str]:
        return [*self.numeric_names, *self.boolean_names, *self.text_names]

    def format_header(self) -> bytes:
        return _format_row([*self.axis_names, "replicate", *self.value_names])

    def format_rows(self, axis_values: Iterable[object], start: int, columns: Columns) -> bytes:
        """Format consecutive replicates, of which the first has the index `start`."""
        numbers = np.column_stack([columns[name] for name in self.numeric_names])
        # JSON's writer is several times as fast as repr, and its numbers are valid CSV too.
        numeric_rows = to_json(numbers.tolist(), inf_nan_mode="constants")[2:-2].split(b"],[")
        cells = [np.where(columns[name], "TRUE", "FALSE").tolist() for name in self.boolean_names]
        cells += [columns[name].tolist() for name in self.text_names]
        prefix = _format_row([*axis_values, 0]).removesuffix(b"0\n")
        suffixes = map(cache(_format_row), zip(*cells, strict=True))
        rows = enumerate(zip(numeric_rows, suffixes, strict=True), start + 1)
        return b"".join([b"%b%d,%b,%b" % (prefix, number, *row) for number, row in rows])

    def parse_rows(self, content: bytes) -> Columns:
        dtype = [
            ("numeric", float, (len(self.numeric_names),)),
            ("boolean", "U1", (len(self.boolean_names),)),
            ("text", object, (len(self.text_names),)),
        ]
        first_index = len(self.axis_names) + 1
        table = np.loadtxt(
            _open_text(content),
            np.dtype(dtype),
            comments=None,
            delimiter=",",
            quotechar='"',
            usecols=range(first_index, first_index + len(self.value_names)),
            ndmin=1,
        )
        texts = np.frompyfunc(cache(_unescape_cell), 1, 1)(table["text"].T)
        values = [*table["numeric"].T, *(table["boolean"].T == "T"), *texts]
        return dict(zip(self.value_names, values, strict=True))


def parse_first_row(content: bytes) -> list[str]:
    return list(map(_unescape_cell, next(csv.reader(_open_text(content)))))


def _escape_cell(cell: object) -> object:
    """A leading space stops a spreadsheet from running the cell.

    An apostrophe could not be distinguished from that of a text parameter, such as '+LPS'.
    """
    return f" {cell}" if isinstance(cell, str) and is_spreadsheet_formula(cell) else cell


def _unescape_cell(cell: str) -> str:
    return cell.removeprefix(" ") if is_spreadsheet_formula(cell) else cell


def _open_text(content: bytes) -> StringIO:
    return StringIO(content.decode(errors="surrogatepass"), newline="")


def _format_row(cells: Iterable[object]) -> bytes:
    buffer = StringIO()
    # The default terminator is what makes the writer quote a cell with either of its characters.
    csv.writer(buffer).writerow(map(_escape_cell, cells))
    return buffer.getvalue().removesuffix("\r\n").encode(errors="surrogatepass") + b"\n"
