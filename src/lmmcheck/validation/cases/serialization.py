"""Conversion of a property's arguments to and from JSON values."""

import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from lmmcheck.backends import Case

_CASE_FIELDS = {field.name for field in fields(Case)}
# The fields that version 0.2.0 wrote. Every later field is optional.
_REQUIRED_FIELDS = {
    *("formula", "data", "factors", "method", "weights"),
    *("residual", "variance_by", "hypotheses", "alpha"),
}


def serialize_arguments(arguments: object) -> str:
    return json.dumps(arguments, default=_encode_value)


def encode_arguments(arguments: object) -> Any:
    """Non-finite numbers become the strings "inf", "-inf" and "nan"."""
    return json.loads(serialize_arguments(arguments), parse_constant=lambda name: str(float(name)))


def decode_arguments(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _decode_value(value) for name, value in arguments.items()}


def is_serializable(arguments: Mapping[str, Any]) -> bool:
    """Whether `arguments` survive a round trip, as cases, numbers, strings and their lists do."""
    return repr(decode_arguments(encode_arguments(arguments))) == repr(dict(arguments))


def _encode_value(value: object) -> object:
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else repr(value)


def _decode_value(value: Any) -> Any:
    if not (isinstance(value, Mapping) and _REQUIRED_FIELDS <= set(value) <= _CASE_FIELDS):
        return value
    case_fields = {**value, "ordered": tuple(value.get("ordered", ()))}
    for key in ("data", "factors"):
        case_fields[key] = {name: tuple(cells) for name, cells in value[key].items()}
    if value["hypotheses"] is not None:
        matrices = value["hypotheses"].items()
        case_fields["hypotheses"] = {name: tuple(map(tuple, rows)) for name, rows in matrices}
    return Case(**case_fields)
