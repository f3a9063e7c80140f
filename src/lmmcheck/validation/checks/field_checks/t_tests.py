"""A fit's t tests follow from its own estimates, SEs and df, which have separate checks."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numpy as np
from scipy.special import stdtr

from lmmcheck.backends import get_field, require_field
from lmmcheck.validation.checks.reported_values import ReportedFit
from lmmcheck.validation.comparison import Comparison, FieldPath, Tolerance

_SOURCES: dict[str, list[FieldPath]] = {
    "estimate": [("coef",)],
    "se": [("se",), ("kenward_roger", "se")],
    "df": [("satterthwaite_df",), ("kenward_roger", "df")],
}


def check_t_tests(reported: ReportedFit) -> Iterator[Comparison]:
    for name in reported.model.names:
        if test := get_field(require_field(reported.record, "t_tests"), (name,)):
            yield from _check_t_test(reported, name, test)


def _check_t_test(reported: ReportedFit, name: str, test: dict[str, float]) -> Iterator[Comparison]:
    def get_path(field: str) -> FieldPath:
        return ("t_tests", name, field)

    def compare_entry(
        field: str, formula: Callable[..., Any], *inputs: FieldPath
    ) -> Iterator[Comparison]:
        quantity, floor = f"{field} in the t test of {name}", 1e-10 if field in ("t", "p") else 0.0
        return compare_derived_number(reported, quantity, get_path(field), formula, inputs, floor)

    for field, sources in _SOURCES.items():
        values = {(*path, name): get_field(reported.record, (*path, name)) for path in sources}
        paths = [path for path, value in values.items() if value is not None]
        # A test may use df that the record holds nowhere else, such as containment's.
        is_unrecorded_df = field == "df" and not float(test.get("df", 0)) % 1 > 0
        if paths and field in test and not is_unrecorded_df:
            nearest_path = min(paths, key=lambda path: abs(values[path] - test[field]))
            yield from compare_entry(field, float, nearest_path)
    if test.get("se", 0) > 0:
        estimate_path = ("coef", name) if name in reported.record["coef"] else get_path("estimate")
        yield from compare_entry("t", np.divide, estimate_path, get_path("se"))
    yield from compare_entry(
        "p", lambda df, t: 2 * stdtr(df, -abs(t)), get_path("df"), get_path("t")
    )


def compare_derived_number(
    reported: ReportedFit,
    quantity: str,
    path: FieldPath,
    formula: Callable[..., Any],
    inputs: tuple[FieldPath, ...],
    min_scale: float,
) -> Iterator[Comparison]:
    """The entry at `path` against `formula` of the entries at `inputs`, if the record has all."""
    observed, *values = (get_field(reported.record, field) for field in (path, *inputs))
    if observed is None or None in values or not np.isfinite(expected := formula(*values)):
        return
    errors = [reported.get_rounding(*field) for field in inputs]
    ranges = [(value - error, value + error) for value, error in zip(values, errors, strict=True)]
    propagated_error = np.fmax.reduce([abs(formula(*ends) - expected) for ends in product(*ranges)])
    yield Comparison(
        quantity,
        observed=observed,
        expected=expected,
        scale=abs(expected) + max(min_scale, np.finfo(float).tiny),
        tolerance=Tolerance.RECOMPUTED,
        allowance=reported.get_rounding(*path) + propagated_error,
        fields=(path,),
    )
