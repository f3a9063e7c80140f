"""The interface of a reader: a function from a path and a ReadRequest to a RawTable."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from lmmcheck.data.table import Factor
from lmmcheck.errors import InputError, locate_errors, suggest_name
from lmmcheck.size_limits import MAX_CELL_COUNT, MAX_FILE_COLUMN_COUNT, MAX_ROW_COUNT

if TYPE_CHECKING:
    import pandas as pd

DEFAULT_ENCODING = "utf-8"
HEADER_SEARCH_ROW_COUNT = 50

ValueLabels = Mapping[Any, str]


@dataclass(frozen=True)
class RawTable:
    """The selected columns, as text cells or as series of the type that the file declares."""

    columns: Mapping[str, "list[str] | pd.Series[Any]"]
    row_count: int
    describe_row: Callable[[int], str] = lambda row_index: f"row {row_index + 1}"
    default_decimal_mark: str = "."  # applies if no number determines the mark
    # The first column by name, even if it is not selected. It labels summary rows such as "Total".
    first_column: Mapping[str, list[str]] = field(default_factory=dict)
    value_labels: Mapping[str, ValueLabels] = field(default_factory=dict)
    value_label_errors: Mapping[str, str] = field(default_factory=dict)  # why they are unreadable
    # The `columns` whose coding the file declares too, as for R's factors.
    factors: Mapping[str, Factor] = field(default_factory=dict)
    # As in R: blank text is a level, and digits sort as text, so "10" comes before "9".
    has_literal_text: bool = False


class HeaderScore(NamedTuple):
    """Compared lexicographically. The last two counts are capped at 2, to rule out only a title."""

    required_name_count: int
    stacked_name_count: int
    name_count: int


@dataclass(frozen=True)
class ReadRequest:
    required_names: Collection[str]  # These also identify the header and the sheet.
    is_optional: Callable[[str], bool]  # Such a column is read too, if its name is unique.
    is_stacked: Callable[[str], bool]  # Such a column of a wide table is required if it exists.
    sheet: str | None
    encoding: str
    decimal: str | None

    def reject_unsupported_options(self, supported_options: Collection[str]) -> None:
        is_set = {"sheet": self.sheet is not None, "encoding": self.encoding != DEFAULT_ENCODING}
        for option in filter(is_set.get, is_set):
            if option not in supported_options:
                raise InputError(f"{option}: This data format has no such option. Leave it out.")

    def find_columns(self, header: Sequence[object], row_count: int | None) -> dict[str, int]:
        """Map each column to read to its index. `row_count` is None for data already in memory."""
        if row_count is not None:
            check_table_size(row_count, len(header))
        names = [normalize_text(str(name)) for name in header]
        name_counts = Counter(filter(None, names))
        stacked_names = list(filter(self.is_stacked, name_counts))
        for name in (*self.required_names, *stacked_names):
            if not name_counts[normalize_text(name)]:
                raise InputError(f"There is no column {name!r}. {suggest_name(name, name_counts)}")
            if name_counts[normalize_text(name)] > 1:
                raise InputError(f"Two columns are called {name!r}. Rename one.")
        spellings = {normalize_text(name): name for name in (*stacked_names, *self.required_names)}
        column_indices = {
            spellings.get(name, name): index
            for index, name in enumerate(names)
            if name in spellings or (name_counts[name] == 1 and self.is_optional(name))
        }
        if row_count and row_count * len(column_indices) > MAX_CELL_COUNT:
            raise InputError(
                f"The {len(column_indices):,} columns to read have over {MAX_CELL_COUNT:,} cells. "
                "Keep fewer rows or columns."
            )
        return column_indices

    def is_required(self, name: str) -> bool:
        """Whether an error in column `name` is raised. An optional column is omitted instead."""
        return name in self.required_names or self.is_stacked(name)

    @contextmanager
    def handle_column_errors(self, name: str) -> Iterator[None]:
        """Name the column in an InputError, or suppress the error if the column is optional."""
        try:
            with locate_errors(f"Column {name!r}"):
                yield
        except InputError:
            if self.is_required(name):
                raise

    def score_header(self, cells: Iterable[object]) -> HeaderScore:
        """Score a row as a candidate for the header."""
        names = {name for cell in cells if (name := normalize_text(str(cell)))}
        folded_names = set(map(str.casefold, names))
        return HeaderScore(
            sum(normalize_text(name).casefold() in folded_names for name in self.required_names),
            min(sum(map(self.is_stacked, names)), 2),
            min(len(folded_names), 2),
        )

    def select_sheet(self, kind: str, headers: Mapping[str, Sequence[object]]) -> str:
        """Return `sheet` if it is set, or else the key of the one best-matching header.

        `kind` is the noun for error messages: "sheet" or "data frame".
        """
        if self.sheet is not None:
            if self.sheet not in headers:
                hint = suggest_name(self.sheet, headers)
                raise InputError(f"There is no {kind} {self.sheet!r}. {hint}")
            return self.sheet
        scores = {name: self.score_header(header)[:2] for name, header in headers.items() if header}
        if not scores:
            raise InputError(f"The file has no {kind} with data. Save it again with one.")
        best_name, *tied_names = (name for name in scores if scores[name] == max(scores.values()))
        if tied_names and scores[best_name][0] == len(self.required_names):
            raise InputError(
                f"Both {best_name!r} and {tied_names[0]!r} have these columns. Name the {kind} to "
                "read with --sheet."
            )
        return best_name


def normalize_text(text: str) -> str:
    """Strip whitespace and compose accented letters (Unicode NFC)."""
    return unicodedata.normalize("NFC", text.strip())


def check_table_size(row_count: int = 0, column_count: int = 0) -> None:
    if row_count > MAX_ROW_COUNT:
        raise InputError(f"The data have over {MAX_ROW_COUNT:,} rows. Keep fewer.")
    if column_count > MAX_FILE_COLUMN_COUNT:
        raise InputError(
            f"The data have over {MAX_FILE_COLUMN_COUNT:,} columns. Keep those of the model."
        )


@contextmanager
def translate_reader_errors(description: str, hint: str = "save it again") -> Iterator[None]:
    """Convert to InputError whatever a format's library raises on a corrupt file."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:120].rstrip(".") or type(error).__name__
        raise InputError(
            f"Cannot read it as {description} file: {cause}. Check that its extension matches its "
            f"format, or {hint}."
        ) from None
