"""The estimates and true values of consecutive replicates, and their flat columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmmcheck.analysis import MethodEstimates
from lmmcheck.array_types import FloatArray
from lmmcheck.data import format_key_path
from lmmcheck.model import ESTIMATE_FIELDS, LIMIT_FIELDS, Estimates
from lmmcheck.study.config.study import Study

Columns = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class Replicates:
    """Consecutive replicates of one scenario."""

    methods: Mapping[str, MethodEstimates]
    truths: Mapping[str, FloatArray]  # of each contrast: (replicates, lines)

    @property
    def replicate_count(self) -> int:
        return len(next(iter(self.truths.values())))

    def to_columns(self, alphas: Sequence[float]) -> Columns:
        """Flat columns, such as `gap.truth`, `ols.gap.estimate`, `ols.singular`, `ols.failure`.

        All but the last two kinds are floats. A method has the same columns in every chunk.
        """
        columns: dict[str, NDArray[Any]] = {}
        for contrast, values in self.truths.items():
            names = _get_truth_column_names(contrast, values.shape[1])
            columns.update(zip(names, values.T, strict=True))
        for method, method_estimates in self.methods.items():
            for contrast, estimates in method_estimates.estimates.items():
                names_by_field = _get_field_column_names(method, contrast, tuple(alphas))
                for field, values in estimates.get_provided_fields().items():
                    columns.update(zip(names_by_field[field], np.atleast_2d(values.T), strict=True))
            columns[format_key_path(method, "singular")] = method_estimates.is_singular
            columns[format_key_path(method, "failure")] = method_estimates.failure_reason
        return columns

    @classmethod
    def from_columns(cls, columns: Columns, study: Study) -> "Replicates":
        """The inverse of `to_columns`. It ignores other columns, and methods that have none."""
        methods = {
            method: MethodEstimates(
                {
                    contrast: _read_estimates(columns, method, contrast, study.alphas)
                    for contrast in study.select_estimands(method)
                },
                np.asarray(columns[format_key_path(method, "singular")], dtype=bool),
                np.asarray(columns[format_key_path(method, "failure")], dtype=object),
            )
            for method in study.methods
            if format_key_path(method, "failure") in columns
        }
        truths = {
            name: _stack_columns(columns, _get_truth_column_names(name, len(estimand.contrast)))
            for name, estimand in study.contrasts.items()
        }
        return cls(methods, truths)


def _read_estimates(
    columns: Columns, method: str, contrast: str, alphas: tuple[float, ...]
) -> Estimates:
    fields = {}
    for field, names in _get_field_column_names(method, contrast, alphas).items():
        if names[0] in columns:
            values = _stack_columns(columns, names)
            fields[field] = values if field in LIMIT_FIELDS else values[:, 0]
    return Estimates.from_fields(fields)


def _stack_columns(columns: Columns, names: Sequence[str]) -> FloatArray:
    return np.column_stack([columns[name] for name in names]).astype(float, copy=False)


def _get_truth_column_names(contrast: str, line_count: int) -> list[str]:
    name = format_key_path(contrast, "truth")
    return [name] if line_count == 1 else [f"{name}_{line + 1}" for line in range(line_count)]


@lru_cache(maxsize=4096)
def _get_field_column_names(
    method: str, contrast: str, alphas: tuple[float, ...]
) -> dict[str, list[str]]:
    names = {field: format_key_path(method, contrast, field) for field in ESTIMATE_FIELDS}
    return {
        field: [f"{name}_{alpha}" for alpha in alphas] if field in LIMIT_FIELDS else [name]
        for field, name in names.items()
    }
