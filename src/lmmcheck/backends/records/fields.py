"""Reading the fields of a program's fit record, any of which may be absent."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lmmcheck.array_types import BoolArray, FloatArray
from lmmcheck.model import (
    ModelMatrices,
    RecordFields,
    Variances,
    find_unestimated_pairs,
    group_term_indices,
)

_COMPLETION_STEP_COUNT = 2_000


class MissingFieldError(KeyError):
    """The program does not report a field. The argument is the field's dotted path."""


class MalformedValueError(ValueError):
    """A reported value has the wrong names or shape, or is not numeric."""


def get_field(record: object, path: Sequence[str]) -> Any:
    """Return the value at this path of keys, or None."""
    for depth, key in enumerate(path):
        if record is None or (isinstance(record, list | tuple) and not record):
            return None
        if not isinstance(record, Mapping):
            raise MalformedValueError(
                f"`{'.'.join(path[:depth])}` is {record!r:.60}, and not an object."
            )
        record = record.get(key)
    return record


def require_field(record: object, *path: str) -> Any:
    if (value := get_field(record, path)) is None:
        raise MissingFieldError(".".join(path))
    return value


def to_float_array(quantity: str, values: object) -> FloatArray:
    try:
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        raise MalformedValueError(f"{quantity} is {values!r:.60}, which is not numbers.") from None


def read_variances(model: ModelMatrices, record: RecordFields) -> Variances:
    return Variances(read_g_matrices(model, record, record), *_read_residual(model, record))


def read_g_matrices(
    model: ModelMatrices, values: RecordFields, record: RecordFields
) -> tuple[FloatArray, ...]:
    """Return a matrix for each term from `values`, whose rows are ordered as in `record`."""
    matrices: dict[int, FloatArray] = {}
    groups = group_term_indices(model)
    if groups and set(require_field(record, "random")) != set(groups):
        raise MalformedValueError(
            f"`random` has the groups {list(record['random'])}, not {list(groups)}."
        )
    for group, term_indices in groups.items():
        names = [name for index in term_indices for name in model.random_terms[index].names]
        terms = get_field(record, ("random", group, "terms")) or names
        reported_names = [terms] if isinstance(terms, str) else list(terms)
        cov = np.atleast_2d(
            to_float_array(f"G of {group}", require_field(values, "random", group, "cov"))
        )
        if sorted(map(str, reported_names)) != sorted(names) or cov.shape != (len(names),) * 2:
            raise MalformedValueError(
                f"G of {group} is {cov.shape} for {reported_names}, and should be for {names}."
            )
        for index in term_indices:
            effect_indices = list(map(reported_names.index, model.random_terms[index].names))
            matrices[index] = cov[np.ix_(effect_indices, effect_indices)]
    return tuple(matrices[index] for index in range(len(model.random_terms)))


def _read_residual(
    model: ModelMatrices, record: RecordFields
) -> tuple[FloatArray, FloatArray | None]:
    def read_number(*path: str) -> float:
        values = to_float_array(f"`{'.'.join(path)}`", require_field(record, *path))
        if values.size != 1:
            raise MalformedValueError(
                f"`{'.'.join(path)}` has {values.size} numbers, and should have one."
            )
        return float(values.item())

    residual, field = model.residual_term, "residual_params"
    levels = residual.strata.levels if residual.strata else ()
    if residual.structure.is_unstructured:
        reported_levels = [str(level) for level in get_field(record, (field, "levels")) or levels]
        cov = to_float_array("The residual covariance", require_field(record, field, "cov"))
        if not set(levels) <= set(reported_levels) or cov.shape != (len(reported_levels),) * 2:
            raise MalformedValueError(
                f"The residual covariance is {cov.shape} for {reported_levels}, not {levels}."
            )
        level_indices = list(map(reported_levels.index, levels))
        cov = cov[np.ix_(level_indices, level_indices)]
        sds = np.sqrt(cov.diagonal())
        correlation = cov / np.outer(sds, sds)
        return cov.diagonal(), _complete_correlation(correlation, find_unestimated_pairs(residual))
    parameters = [read_number(field, name) for name in residual.structure.parameter_names]
    rho = residual.structure.to_correlation(np.array(parameters)) if parameters else None
    if not levels:
        return np.array([read_number("sigma2")]), rho
    if get_field(record, (field, "variances")):
        return np.array([read_number(field, "variances", level) for level in levels]), rho
    sd_ratios = np.array([read_number(field, "sd_ratio", level) for level in levels])
    return read_number("sigma2") * sd_ratios**2, rho


def _complete_correlation(correlation: FloatArray, is_free: BoolArray) -> FloatArray:
    """Set the entries that V lacks so that the matrix is positive definite, if it can be.

    It alternates between raising the eigenvalues to a floor and restoring the other entries.
    """
    completed = np.where(is_free, 0.0, correlation)
    if not (is_free.any() and np.isfinite(completed).all()):
        return completed
    for floor in np.geomspace(0.3, 1e-5, _COMPLETION_STEP_COUNT):
        values, vectors = np.linalg.eigh(completed)
        if values[0] > floor / 4:
            break
        completed = np.where(
            is_free, (vectors * np.maximum(values, floor)) @ vectors.T, correlation
        )
    return completed
