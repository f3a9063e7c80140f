"""Matching a program's coefficients to the model's."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from lmmcheck.backends import MalformedValueError, require_field, to_float_array
from lmmcheck.model import find_independent_rows
from lmmcheck.oracle import mark_unaliased_columns
from lmmcheck.validation.checks.reported_values import ReportedFit
from lmmcheck.validation.reference.reference_fit import UndeterminedError

_COEFFICIENT_FIELDS = ("coef", "se", "satterthwaite_df", "kenward_roger", "t_tests", "intervals")


def normalize_interaction_names(reported: ReportedFit) -> ReportedFit:
    """`b:a` is the coefficient `a:b`. Which way round R writes it depends on the package."""
    names = reported.model.names
    by_parts = {tuple(sorted(name.split(":"))): name for name in names}
    new_names = {
        reported_name: by_parts[parts]
        for reported_name in reported.record.get("coef") or ()
        if reported_name not in names
        and (parts := tuple(sorted(reported_name.split(":")))) in by_parts
    }

    def rename_keys(value: Any) -> Any:
        if not isinstance(value, Mapping):
            return value
        return {new_names.get(key, key): rename_keys(item) for key, item in value.items()}

    def rename_coefficients(record: Any) -> Any:
        return record and {
            k: rename_keys(v) if k in _COEFFICIENT_FIELDS else v for k, v in record.items()
        }

    if not new_names:
        return reported
    return replace(
        reported,
        record=rename_coefficients(reported.record),
        rounding=rename_coefficients(reported.rounding),
    )


def select_retained_columns(reported: ReportedFit) -> ReportedFit:
    """Of aliased columns, a program may keep any that span the model."""
    model, coef = reported.model, require_field(reported.record, "coef")
    if unknown_names := [name for name in coef if name not in model.names]:
        raise MalformedValueError(
            f"`coef` has {unknown_names[0]!r}, and the model has {list(model.names)}."
        )
    solution, x = reported.solution, reported.solution.data.x
    if (
        is_retained := mark_unaliased_columns(x)
        if solution.uses_oracle
        else ~solution.engine_batch.is_aliased[0]
    ).all():
        return reported
    values = to_float_array("`coef`", [coef.get(name) for name in model.names])
    is_reported = np.isfinite(values) & (values != 0)
    if is_reported.sum() > is_retained.sum():
        raise UndeterminedError("The fit uses a generalised inverse for aliased coefficients.")
    if find_independent_rows(x[:, is_reported].T, is_data=True).sum() == is_retained.sum():
        is_retained = is_reported
    names = [
        name
        for name, is_column_retained in zip(model.names, is_retained, strict=True)
        if is_column_retained
    ]
    return replace(reported, solution=solution.with_columns(names))
