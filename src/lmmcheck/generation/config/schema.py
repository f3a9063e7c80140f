"""The entries of [design], [truth] and [missing]."""

from collections.abc import Iterator, Mapping
from typing import Annotated, ClassVar, Self

from pydantic import BeforeValidator, model_validator

from lmmcheck.data import Section, validate_with
from lmmcheck.errors import InputError, format_value, require_distinct
from lmmcheck.generation.config.value_types import (
    EffectValues,
    Names,
    Quantities,
    Quantity,
    iter_leaves,
    parse_quantity,
    to_items,
)
from lmmcheck.language import (
    Call,
    Name,
    Node,
    ResidualSpec,
    Term,
    check_random_term_count,
    get_children,
    parse_expression,
    parse_groups,
)
from lmmcheck.model import parse_residual

# Labels, numbers, or a call of seq().
Levels = tuple[str, ...] | tuple[Node, ...] | Call


def _parse_levels(value: object) -> Levels:
    if isinstance(value, str) and value.lstrip().startswith("seq"):
        match parse_expression(value):
            case Call("seq") as call:
                return call
    if not isinstance(value, list | tuple):
        raise InputError(
            f'Found {format_value(value)}. Write a list of levels, or "seq(from, to)".'
        )
    require_distinct(item for item in to_items(value) if isinstance(item, str))
    if all(isinstance(item, str) for item in value):
        return tuple(value)
    return tuple(map(parse_quantity, value))


class DesignEntry(Section):
    example: ClassVar = '{ units = 20 }, { levels = [0, 1] } or { value = "normal(0, 1)" }'

    units: Quantity | None = None
    within: Names = ()
    levels: Annotated[Levels, validate_with(_parse_levels)] | None = None
    value: Quantity | None = None
    per: Names = ()
    fixed: bool = False

    @model_validator(mode="after")
    def _validate_kind(self) -> Self:
        if sum(kind is not None for kind in (self.units, self.levels, self.value)) != 1:
            raise InputError("Give exactly one of 'units', 'levels' and 'value'.")
        if self.within and self.units is None:
            raise InputError("'within' goes with 'units'. For levels or a value, write 'per'.")
        if self.per and self.units is not None:
            raise InputError("'per' goes with 'levels' or 'value'. For units, write 'within'.")
        return self


class VarianceSpec(Section):
    """The covariance and the distribution of one random term."""

    example: ClassVar = "{ variance = 4 } or { sd = 2 }"

    variance: EffectValues | None = None
    sd: EffectValues | None = None
    correlation: EffectValues | None = None
    distribution: Quantity = Name("normal")

    @model_validator(mode="after")
    def _validate_scale(self) -> Self:
        if (self.variance is None) == (self.sd is None):
            raise InputError("Give exactly one of 'variance' and 'sd'.")
        return self

    def iter_expressions(self) -> Iterator[Node]:
        for nested in (self.variance, self.sd, self.correlation):
            yield from iter_leaves(nested)
        yield from get_children(self.distribution)


class ResidualVarianceSpec(VarianceSpec):
    structure: Annotated[ResidualSpec, validate_with(parse_residual)] | None = None

    @model_validator(mode="after")
    def _validate_correlation(self) -> Self:
        if self.correlation is not None and self.structure is None:
            raise InputError("A correlation needs a structure. Add one, such as 'ar1(t | id)'.")
        return self

    def iter_expressions(self) -> Iterator[Node]:
        yield from super().iter_expressions()
        if self.structure:
            yield from self.structure.group
            yield from iter_leaves(self.structure.time)


def _require_table(example: str) -> BeforeValidator:
    def validate_table(value: object) -> object:
        if not isinstance(value, dict):
            raise InputError(
                f"Found {format_value(value)}. Write a table of lines such as {example}."
            )
        return value

    return BeforeValidator(validate_table)


class CellMeans(Section):
    example: ClassVar = '{ by = "arm", means = [10, 12] }'

    by: Names
    means: Quantities


class Truth(Section):
    key_hints: ClassVar = {
        "response": 'Name the outcome, as in response = "y".',
        "residual": "Add a line such as residual = { sd = 1 }.",
    }

    response: str
    mean: Quantity | None = None
    cells: CellMeans | None = None
    random: Annotated[
        Mapping[str, VarianceSpec], _require_table('random."1 | id" = { sd = 2 }')
    ] = {}
    residual: ResidualVarianceSpec

    @model_validator(mode="after")
    def _validate_mean(self) -> Self:
        if self.mean is None and self.cells is None:
            raise InputError("The response has no mean. Add 'mean' or 'cells'.")
        check_random_term_count(len(self.random))
        return self

    def iter_mean_expressions(self) -> Iterator[Node]:
        yield from iter_leaves(self.mean)
        if self.cells:
            yield from map(Name, self.cells.by)
            yield from iter_leaves(self.cells.means)

    def iter_random_expressions(self) -> Iterator[Node]:
        for term, variance_spec in self.random.items():
            yield parse_expression(term)
            yield from variance_spec.iter_expressions()
        yield from self.residual.iter_expressions()


def _parse_dropout(value: object) -> tuple[Node, Term]:
    match parse_expression(value) if isinstance(value, str) else None:
        case Call("|", (time, unit)):
            return time, parse_groups(unit)[-1]
    raise InputError(f"Found {format_value(value)}. Write a time and a unit, as in 'visit | id'.")


class MissingnessSpec(Section):
    probability: Quantity
    dropout: Annotated[tuple[Node, Term], validate_with(_parse_dropout)] | None = None

    def iter_expressions(self) -> Iterator[Node]:
        yield self.probability
        if self.dropout:
            yield self.dropout[0]
            yield from self.dropout[1]
