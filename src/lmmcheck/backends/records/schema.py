"""The schema of a fit record, against which every program's response is validated."""

from collections.abc import Mapping
from numbers import Real
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from pydantic import (
    AfterValidator,
    BeforeValidator,
    PlainValidator,
    TypeAdapter,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)
from typing_extensions import TypedDict  # pydantic rejects typing's before Python 3.12.

from lmmcheck.errors import BackendError
from lmmcheck.model import RecordFields

# How a program can fail other than by returning an error for a case.
ProgramErrorKind = Literal["crash", "timeout", "stray output", "malformed reply"]

STDERR_HINT = "Send logs to standard error."

_NON_FINITE_TEXTS = {"inf", "-inf", "nan"}
_MAX_QUOTATION_LENGTH = 200


class RecordShapeError(BackendError):
    """The message names the field and its expected type."""


# Each parser raises a ValueError whose message is the expected type.


def _parse_number(value: object) -> float:
    if value is None or value == "NA":  # R's missing value
        return np.nan
    if isinstance(value, str) and value.lower() in _NON_FINITE_TEXTS:
        return float(value)
    if isinstance(value, bool) or not isinstance(value, Real):
        raise ValueError('a number, "inf", "-inf" or "nan"')
    return float(value)


def _parse_integer(value: object) -> int:
    if not (number := _parse_number(value)).is_integer():
        raise ValueError("a whole number")
    return int(number)


def _parse_boolean(value: object) -> bool:
    if value not in (True, False):
        raise ValueError("true or false")
    return bool(value)


def _parse_string(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError("text")
    return value


def _parse_list(value: object) -> list[object]:
    if not isinstance(value, list | tuple):
        raise ValueError("a list")
    return list(value)


def _parse_object(value: object, parse_fields: ValidatorFunctionWrapHandler) -> RecordFields:
    """Null fields are removed. Unknown fields, and the order of all fields, are preserved."""
    if isinstance(value, list) and not value:  # R writes an empty object as an empty list.
        value = {}
    if not isinstance(value, Mapping):
        raise ValueError("an object with names as keys")
    fields = {str(key): item for key, item in value.items() if item is not None}
    return {**fields, **parse_fields(fields)}


def _to_builtin(value: Any) -> Any:
    """Convert a NumPy or pandas value to Python's own types."""
    if hasattr(value, "to_dict") and getattr(value, "ndim", None) == 1:
        return value.to_dict()
    return np.asarray(value).tolist() if hasattr(value, "__array__") else value


def _require_rectangular(rows: list[list[float]]) -> list[list[float]]:
    if len(set(map(len, rows))) > 1:
        raise ValueError("a list of rows of one length")
    return rows


def _require_pair(limits: list[float]) -> list[float]:
    if len(limits) != 2:
        raise ValueError("a list of 2 numbers")
    return limits


def _require_terms_and_cov(term: RecordFields) -> RecordFields:
    if not {"terms", "cov"} <= term.keys():
        raise ValueError("an object with terms and cov")
    return term


_T = TypeVar("_T")
_TO_BUILTIN = BeforeValidator(_to_builtin)
_Number = Annotated[float, PlainValidator(_parse_number), _TO_BUILTIN]
_Integer = Annotated[int, PlainValidator(_parse_integer), _TO_BUILTIN]
_Boolean = Annotated[bool, PlainValidator(_parse_boolean), _TO_BUILTIN]
_String = Annotated[str, PlainValidator(_parse_string), _TO_BUILTIN]
_List = Annotated[list[_T], BeforeValidator(_parse_list), _TO_BUILTIN]
_Object = Annotated[_T, WrapValidator(_parse_object), _TO_BUILTIN]
_ByName = _Object[dict[str, _T]]
_Matrix = Annotated[_List[_List[_Number]], AfterValidator(_require_rectangular)]
# R writes a list of one string as that string.
_Strings = Annotated[
    _List[_String], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]


class _RandomTerm(TypedDict, total=False):
    terms: _Strings
    cov: _Matrix


class _ResidualParameters(TypedDict, total=False):
    rho: _Number
    variances: _ByName[_Number]
    sd_ratio: _ByName[_Number]
    levels: _Strings
    cov: _Matrix


class _KenwardRoger(TypedDict, total=False):
    variant: _String
    se: _ByName[_Number]
    df: _ByName[_Number]


class _Intervals(TypedDict, total=False):
    alpha: _Number
    coef: _ByName[Annotated[_List[_Number], AfterValidator(_require_pair)]]


class _FStatistic(TypedDict, total=False):
    F: _Number
    num_df: _Number
    den_df: _Number
    p: _Number


class _HypothesisTests(TypedDict, total=False):
    num_df: _Integer
    L: _Matrix
    satterthwaite: _Object[_FStatistic]
    kenward_roger: _Object[_FStatistic]


class FitRecord(TypedDict, total=False):
    n_obs: _Integer
    n_params: _Integer
    loglik: _Number
    aic: _Number
    bic: _Number
    sigma2: _Number
    coef: _ByName[_Number]
    se: _ByName[_Number]
    satterthwaite_df: _ByName[_Number]
    converged: _Boolean
    singular: _Boolean
    version: _String
    warnings: _Strings
    vcov: _Matrix
    random: _ByName[Annotated[_Object[_RandomTerm], AfterValidator(_require_terms_and_cov)]]
    residual_params: _Object[_ResidualParameters]
    kenward_roger: _Object[_KenwardRoger]
    t_tests: _ByName[_ByName[_Number]]
    intervals: _Object[_Intervals]
    f_tests: _ByName[_Object[_HypothesisTests]]
    blups: _ByName[_ByName[_ByName[_Number]]]


RECORD_FIELDS = tuple(FitRecord.__annotations__)
_RECORD_ADAPTER: TypeAdapter[Any] = TypeAdapter(_Object[FitRecord])


def parse_record(value: object) -> RecordFields:
    """Return `value` as floats, lists and dicts, or raise RecordShapeError."""
    try:
        record: RecordFields = _RECORD_ADAPTER.validate_python(value)
    except ValidationError as validation_error:
        error = validation_error.errors()[0]
        path = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in error["loc"])
        raise RecordShapeError(
            f"{path.lstrip('.') or 'It'} has to be {error['ctx']['error']}, not "
            f"{format_truncated_repr(_to_builtin(error['input']))}."
        ) from None
    for group, term in record.get("random", {}).items():
        _require_square(term["cov"], len(term["terms"]), f"random.{group}.cov", "terms")
    if "cov" in (parameters := record.get("residual_params", {})):
        level_count = len(parameters.get("levels", parameters["cov"]))
        _require_square(parameters["cov"], level_count, "residual_params.cov", "levels")
    return record


def _require_square(matrix: list[list[float]], order: int, path: str, names_field: str) -> None:
    if len(matrix) != order or any(len(row) != order for row in matrix):
        raise RecordShapeError(
            f"{path} has to be {order} by {order}, with a row for each of {names_field}."
        )


def parse_response(response: object) -> RecordFields:
    """Return a fit record, or an `unsupported` or `error` response. It never raises."""
    if isinstance(response, Mapping):
        for key in ("unsupported", "error"):
            if response.get(key) is not None:
                metadata = {
                    name: response[name] for name in ("trouble", "version") if name in response
                }
                return {key: " ".join(str(response[key]).split()), **metadata}
    try:
        record = parse_record(response)
        if "coef" not in record:
            raise RecordShapeError(
                "It has none of the fields coef, unsupported and error, only "
                f"{format_truncated_repr([*record])}."
            )
        if "vcov" in record:
            _require_square(record["vcov"], len(record["coef"]), "vcov", "coef")
    except RecordShapeError as error:
        return build_error_response("malformed reply", f"The reply is not a fit record. {error}")
    return record


def build_error_response(kind: ProgramErrorKind, reason: str) -> RecordFields:
    return {"error": reason, "trouble": kind}


def find_unrecognized_fields(record: RecordFields) -> set[str]:
    """Return the fields of a fit that no check reads, which may be misspelt."""
    return record.keys() - {*RECORD_FIELDS, "df_method"} if "coef" in record else set()


def format_truncated_repr(value: object) -> str:
    text = repr(value)
    return text if len(text) <= _MAX_QUOTATION_LENGTH else text[: _MAX_QUOTATION_LENGTH - 3] + "..."
