"""The options of `lmmcheck.fit` that say how to read its data."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypedDict

from lmmcheck.data import DataSource, ReadOptions, Table, format_label, read_table
from lmmcheck.errors import InputError
from lmmcheck.language import ModelSpec, list_names


class DataOptions(TypedDict, total=False):
    factors: Mapping[str, Sequence[object]] | Sequence[str]
    numeric: Sequence[str]
    wide: str | None
    sheet: str | None
    decimal: str | None
    encoding: str


def read_model_table(
    data: DataSource, specs: Sequence[ModelSpec], cluster: str | None, options: DataOptions
) -> Table:
    """Read the columns that `specs` and `cluster` name. The first spec determines the response."""
    read_options: dict[str, Any] = {
        **options,
        "factors": normalize_factor_levels(options.get("factors")),
        "numeric": _normalize_column_names("numeric", options.get("numeric")),
        "response": next(iter(list_names(specs[0].formula.response)), None),
    }
    names = [name for spec in specs for name in spec.names]
    if cluster is not None:
        names.append(cluster)
    label_names = set(names).difference(*(spec.numeric_names for spec in specs))
    return read_table(data, names, label_names, ReadOptions(**read_options))


def normalize_factor_levels(
    factors: Mapping[str, Sequence[object]] | Sequence[str] | None,
) -> dict[str, list[str]]:
    """Return the labels of each factor's declared levels, which are empty if it has none."""
    if not isinstance(factors, Mapping):
        return {name: [] for name in _normalize_column_names("factors", factors)}
    for name, levels in factors.items():
        if isinstance(levels, str) or not isinstance(levels, Iterable):
            raise InputError(
                f"factors: The levels of {name!r} must be a list, which may be empty, got "
                f"{levels!r}."
            )
    return {name: [format_label(level) for level in levels] for name, levels in factors.items()}


def _normalize_column_names(option: str, value: object) -> list[str]:
    if value is None or isinstance(value, str):
        return [value] if value else []
    if not isinstance(value, Iterable):
        raise InputError(f"{option}: Expected a list of column names, got {value!r}.")
    return [str(name) for name in value]
