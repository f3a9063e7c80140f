"""The entries of [data] and [fits], and the number and range types of a claim file."""

import math
from collections.abc import Mapping
from decimal import Decimal
from functools import cached_property
from typing import Annotated, ClassVar, Self, get_args

from pydantic import model_validator

from lmmcheck.backends import require_builtin_backend
from lmmcheck.data import FileOptions, Section, format_label, validate_section, validate_with
from lmmcheck.errors import InputError, format_value, parse_integer
from lmmcheck.generation import MODEL_KEY_HINTS, parse_quantity, restrict_to_choices, to_items
from lmmcheck.language import EstimationMethod, ModelSpec, Node, Number
from lmmcheck.model import DfMethod, parse_model_spec
from lmmcheck.size_limits import MAX_RANGE_STEP_COUNT, MAX_ROW_COUNT, MAX_SEARCHED_ROW_COUNT


def _parse_number(value: object) -> float:
    if isinstance(value, str) or not isinstance(node := parse_quantity(value), Number):
        raise InputError(f"Expected a number without quotes, got {format_value(value)}.")
    return node.value


def _parse_proportion(value: object) -> float:
    if not 0 < (number := _parse_number(value)) < 1:
        raise InputError(f"Expected a number between 0 and 1, got {format_value(value)}.")
    return number


def _parse_number_or_text(value: object) -> float | str:
    return value if isinstance(value, str) else _parse_number(value)


FiniteNumber = Annotated[float, validate_with(_parse_number)]
Proportion = Annotated[float, validate_with(_parse_proportion)]
# A number is exact, and a quoted number is rounded.
ExactOrRoundedNumber = Annotated[float | str, validate_with(_parse_number_or_text)]


class SearchRange(Section):
    """The values min, min + step, min + 2 step and so on, and finally max."""

    example: ClassVar = "{ min = 0, max = 5, step = 0.1 }"

    min: FiniteNumber
    max: FiniteNumber
    step: FiniteNumber = 1.0

    @cached_property
    def step_count(self) -> int:
        width = Decimal(str(self.max)) - Decimal(str(self.min))
        return math.ceil(width / Decimal(str(self.step)))

    def get_value(self, step_index: int) -> float:
        """Decimal arithmetic makes a counterexample 0.3 and not 0.30000000000000004."""
        return min(float(Decimal(str(self.min)) + step_index * Decimal(str(self.step))), self.max)

    @model_validator(mode="after")
    def _validate_steps(self) -> Self:
        if self.step <= 0 or not 1 <= self.step_count <= MAX_RANGE_STEP_COUNT:
            raise InputError(
                f"A range needs 1 to {MAX_RANGE_STEP_COUNT:,} steps from 'min' up to 'max', got "
                f"min = {self.min:g}, max = {self.max:g}, step = {self.step:g}."
            )
        if "step" not in self.model_fields_set and (self.min % 1 or self.max % 1):
            raise InputError("'min' or 'max' is not an integer. Add a 'step', such as 0.01.")
        return self


_ColumnSource = Node | SearchRange | tuple[object, ...]


def _parse_column_source(value: object) -> _ColumnSource:
    if isinstance(value, dict):
        return validate_section(SearchRange, value)
    return to_items(value) if isinstance(value, list) else parse_quantity(value)


def _parse_row_numbers(value: object) -> tuple[int, ...]:
    return tuple(parse_integer(item, 1, MAX_ROW_COUNT) for item in to_items(value))


def _parse_row_count_range(value: object) -> tuple[int, int]:
    bounds = validate_section(SearchRange, value) if isinstance(value, dict) else None
    if bounds and bounds.step != 1:
        raise InputError("Every row count from 'min' to 'max' is searched. Remove 'step'.")
    limits = (bounds.min, bounds.max) if bounds else (value, value)
    minimum, maximum = (parse_integer(limit, 1, MAX_SEARCHED_ROW_COUNT) for limit in limits)
    return minimum, maximum


def _parse_levels(value: object) -> tuple[str, ...]:
    return () if value == [] else tuple(map(format_label, to_items(value)))


def _parse_backend(value: object) -> str:
    return require_builtin_backend(str(value))


class DataEntry(FileOptions):
    """An entry of [data]. `origin` is the file's key `from`."""

    file: str | None = None
    origin: str | None = None
    study: str | None = None
    rows: Annotated[tuple[int, int], validate_with(_parse_row_count_range)] | None = None
    columns: Mapping[str, Annotated[_ColumnSource, validate_with(_parse_column_source)]] = {}
    without_rows: Annotated[tuple[int, ...], validate_with(_parse_row_numbers)] = ()
    where: Annotated[Node, validate_with(parse_quantity)] | None = None
    factors: Mapping[str, Annotated[tuple[str, ...], validate_with(_parse_levels)]] = {}

    @property
    def searched_columns(self) -> dict[str, SearchRange]:
        columns = self.columns.items()
        return {name: source for name, source in columns if isinstance(source, SearchRange)}

    @model_validator(mode="after")
    def _validate_source(self) -> Self:
        sources = self.file, self.origin, self.study, self.rows
        source_count = sum(source is not None for source in sources)
        if source_count > 1:
            raise InputError("Set only one of 'file', 'from', 'study' and 'rows'.")
        has_list = any(isinstance(source, tuple) for source in self.columns.values())
        if not source_count and not has_list:
            raise InputError(
                "The entry has no source of rows. Set 'file', 'from', 'study' or 'rows', or give "
                "a column as a list."
            )
        file_keys = FileOptions.model_fields.keys() & self.model_fields_set
        if self.file is None and file_keys:
            raise InputError(f"{min(file_keys)!r} requires 'file'. Remove it.")
        return self


class FitEntry(Section):
    """An entry of [fits]. The keys are the parameters of `lmmcheck.fit`."""

    key_hints: ClassVar = MODEL_KEY_HINTS

    formula: str
    data: str
    method: Annotated[EstimationMethod, restrict_to_choices(*get_args(EstimationMethod))] = "REML"
    residual: str | None = None
    variance_by: str | None = None
    weights: str | None = None
    df: Annotated[DfMethod, restrict_to_choices(*get_args(DfMethod))] = "satterthwaite"
    alpha: Proportion = 0.05
    backend: Annotated[str, validate_with(_parse_backend)] = "lmmcheck"

    @cached_property
    def spec(self) -> ModelSpec:
        return parse_model_spec(
            self.formula,
            method=self.method,
            weights=self.weights,
            residual=self.residual,
            variance_by=self.variance_by,
        )

    @model_validator(mode="after")
    def _validate_df(self) -> Self:
        if self.spec.groups and self.df == "kenward-roger" and self.method == "ML":
            raise InputError('df = "kenward-roger" needs REML, got method = "ML". Change one.')
        if self.backend != "lmmcheck" and "df" in self.model_fields_set:
            raise InputError(f"The backend {self.backend} reports its own tests. Remove 'df'.")
        return self
