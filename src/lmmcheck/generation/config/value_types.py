"""The value types of the keys of a study file, and their parsers."""

import sys
from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Annotated, Any, cast

from pydantic import GetPydanticSchema

from lmmcheck.data import NESTING_ERROR_MESSAGE, validate_with
from lmmcheck.errors import InputError, format_value, parse_integer, require_distinct, suggest_name
from lmmcheck.language import Node, Number, parse_expression
from lmmcheck.size_limits import (
    MAX_ALPHA_COUNT,
    MAX_REPLICATE_COUNT,
    MAX_TOML_DEPTH,
    MAX_TOML_LENGTH,
    check_size_limit,
)

MIN_ALPHA = 1e-12
MAX_SEED = 2**63 - 1
# A quantity, a list of quantities, a list of such lists, and so on.
NestedNodes = Node | tuple[Any, ...]
# Quantities by effect name; for correlations, nested by a second effect name.
NodesByName = Mapping[str, Any]


def to_toml_value(value: Any, depth: int = 0) -> Any:
    """Convert ranges and NumPy arrays and scalars to the lists and numbers of parsed TOML."""
    if depth > MAX_TOML_DEPTH:
        raise InputError(NESTING_ERROR_MESSAGE)
    if isinstance(value, Mapping):
        if invalid_keys := [key for key in value if not isinstance(key, str)]:
            raise InputError(
                f"The key {format_value(invalid_keys[0])} is not text. Put it in quotes."
            )
        return {key: to_toml_value(item, depth + 1) for key, item in value.items()}
    if hasattr(value, "tolist") and not callable(value):
        value = value.tolist()
    if not isinstance(value, list | tuple | range):
        return value
    if value[MAX_TOML_LENGTH:]:  # The size limit of a file implies the same bound.
        raise InputError(f"A list has over {MAX_TOML_LENGTH:,} items. Shorten it.")
    return [to_toml_value(item, depth + 1) for item in value]


def parse_quantity(value: object) -> Node:
    """Parse a finite number, or a string that contains an expression."""
    if isinstance(value, str):
        return parse_expression(value)
    if not isinstance(value, Real) or isinstance(value, bool):
        raise InputError(
            f"Found {format_value(value)}. Write a number, or an expression in quotes."
        )
    if not abs(cast(float, value)) <= sys.float_info.max:
        raise InputError(f"Found {format_value(value)}. Write a finite number.")
    return Number(float(value))


def iter_leaves(nested: NestedNodes | NodesByName | None) -> Iterator[Node]:
    if isinstance(nested, Mapping):
        yield from iter_leaves(tuple(nested.values()))
    elif isinstance(nested, tuple):
        for item in nested:
            yield from iter_leaves(item)
    elif nested is not None:
        yield nested


def has_shape(nested: NestedNodes, shape: tuple[int, ...]) -> bool:
    if not isinstance(nested, tuple):
        return not shape
    return shape[:1] == (len(nested),) and all(has_shape(item, shape[1:]) for item in nested)


def parse_replicate_count(value: object) -> int:
    return parse_integer(value, 1, MAX_REPLICATE_COUNT)


def parse_seed(value: object) -> int:
    return parse_integer(value, 0, MAX_SEED)


def restrict_to_choices(*choices: str) -> GetPydanticSchema:
    def validate_choice(value: object) -> object:
        if value not in choices:
            quotes = "" if isinstance(value, str) else "It has to be text in quotes. "
            raise InputError(
                f"Found {format_value(value)}. {quotes}{suggest_name(str(value), choices)}"
            )
        return value

    return validate_with(validate_choice)


def to_items(value: object) -> tuple[object, ...]:
    """Return the items of a non-empty list; a scalar is a list of one."""
    if not isinstance(value, list | tuple):
        return (value,)
    if not value:
        raise InputError("The list is empty. Give it at least one item.")
    return tuple(value)


def _parse_nested(value: object) -> NestedNodes:
    if isinstance(value, list | tuple):
        return tuple(map(_parse_nested, to_items(value)))
    return parse_quantity(value)


def _parse_effect_values(value: object) -> NestedNodes | NodesByName:
    if isinstance(value, Mapping):
        return {name: _parse_effect_values(entry) for name, entry in value.items()}
    return _parse_nested(value)


def _parse_names(value: object) -> tuple[str, ...]:
    items = to_items(value)
    names = tuple(item for item in items if isinstance(item, str))
    if len(names) < len(items):
        raise InputError(f"Found {format_value(value)}. Write text in quotes, or a list of such.")
    require_distinct(names)
    return names


def _parse_alphas(value: object) -> tuple[float, ...]:
    items = to_items(value)
    alphas = tuple(float(item) for item in items if isinstance(item, float) and 0 < item < 1)
    if len(alphas) < len(items):
        raise InputError(
            f"Found {format_value(value)}. Write a number between 0 and 1, or a list of such."
        )
    if min(alphas) < MIN_ALPHA:
        raise InputError(f"Found {min(alphas)}. Write at least {MIN_ALPHA}.")
    check_size_limit(len(alphas), MAX_ALPHA_COUNT, "levels", "List fewer.")
    require_distinct(alphas)
    return alphas


Quantity = Annotated[Node, validate_with(parse_quantity)]
Quantities = Annotated[NestedNodes, validate_with(_parse_nested)]
EffectValues = Annotated[NestedNodes | NodesByName, validate_with(_parse_effect_values)]
Names = Annotated[tuple[str, ...], validate_with(_parse_names)]
Alphas = Annotated[tuple[float, ...], validate_with(_parse_alphas)]
