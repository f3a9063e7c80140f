"""F tests, each at its own L: Satterthwaite's df depend on the rows, not only on their span."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np
from scipy.special import fdtrc

from lmmcheck.array_types import FloatArray
from lmmcheck.backends import MalformedValueError, get_field, require_field, to_float_array
from lmmcheck.model import compute_rank
from lmmcheck.validation.checks.field_checks.degrees_of_freedom import (
    SATTERTHWAITE_VARIANTS,
    WaldTestFunction,
    compare_with_variants,
    get_kenward_roger_variants,
    skip_if_nonlinear,
)
from lmmcheck.validation.checks.field_checks.t_tests import compare_derived_number
from lmmcheck.validation.checks.reported_values import ReportedFit
from lmmcheck.validation.checks.type3_variants import Type3Variants
from lmmcheck.validation.comparison import Comparison, SkippedField
from lmmcheck.validation.reference.reference_fit import ReferenceFit

Results = list[Comparison | SkippedField]

_MIN_DEN_DF = 2.5
_FEW_DF = "With so few df, the moments that define this number do not exist."
_DIRECTION_COUNT = 24  # contrasts that sample the df within a hypothesis


def check_f_tests(reported: ReportedFit) -> Iterator[Comparison | SkippedField]:
    for term in require_field(reported.record, "f_tests"):
        if term in reported.type3_variants:
            yield from _check_type3_test(reported, term, reported.type3_variants[term])
        elif (rows := _read_hypothesis(reported, term)) is not None:
            yield from _check_hypothesis(reported, term, rows)


def _read_hypothesis(reported: ReportedFit, term: str) -> FloatArray | None:
    """Over the model's coefficients. None where its columns cannot be matched to them."""
    names, order = reported.model.names, list(reported.record["coef"])
    if (reported_rows := get_field(reported.record, ("f_tests", term, "L"))) is None:
        reported_rows, order = get_field(reported.solution.case.hypotheses, (term,)), list(names)
    if reported_rows is None or set(order) != set(names):
        return None
    rows = np.atleast_2d(to_float_array(f"L of {term}", reported_rows))
    if rows.shape[1] != len(names) or not np.isfinite(rows).all() or not rows.any():
        raise MalformedValueError(
            f"L of {term} is not a hypothesis about {len(names)} coefficients."
        )
    return rows[:, [order.index(name) for name in names]]


def _is_mismatch(result: Comparison | SkippedField) -> bool:
    return isinstance(result, Comparison) and result.get_max_discrepancy().status != "pass"


def _check_type3_test(reported: ReportedFit, term: str, variants: Type3Variants) -> Results:
    """Against the variant that most numbers meet. What an unknown one could explain is skipped."""
    column_indices = [variants.coefficient_names.index(name) for name in reported.model.names]
    candidates = []
    for convention, contrasts in variants.hypotheses:
        rows = contrasts[:, column_indices]
        results = list(_check_hypothesis(reported, term, rows))
        passed_fields = [
            result.fields[0][-1]
            for result in results
            if isinstance(result, Comparison) and not _is_mismatch(result)
        ]
        candidates.append((passed_fields, convention, rows, results))
        if len(passed_fields) == len(results):
            break
    passed_fields, convention, rows, results = max(candidates, key=lambda entry: len(entry[0]))

    def review_result(result: Comparison | SkippedField) -> Comparison | SkippedField:
        if isinstance(result, SkippedField):
            return result
        path = result.fields[0]
        if not _is_mismatch(result) or path[-1] == "p":
            conventions = "; ".join(filter(None, [convention, result.convention]))
            return replace(result, convention=conventions or None)
        if not variants.is_exhaustive and "F" not in passed_fields:
            reason = f"programs differ in the hypothesis that they test for {term} in this model"
        elif (
            path[-2:] == ("satterthwaite", "den_df")
            and not reported.program.has_known_contrast_rows
            and _is_possible_den_df(reported.fit, rows, result.get_max_discrepancy().observed)
        ):
            reason = "these df depend on the rows in which the program writes the hypothesis"
        else:
            return result
        return SkippedField(
            path, f"{result.get_max_discrepancy()} But {reason}. Give its L in `f_tests`."
        )

    return list(map(review_result, results))


def _is_possible_den_df(fit: ReferenceFit, rows: FloatArray, den_df: float) -> bool:
    """Fai and Cornelius's df lie between the least and the greatest df of a single contrast.

    Those are found by sampling, so the range is widened by a quarter at each end.
    """
    whitened_rows = np.linalg.solve(np.linalg.cholesky(rows @ fit.vcov @ rows.T), rows)
    weights = np.random.default_rng(0).normal(size=(_DIRECTION_COUNT, len(rows)))
    df = [fit.test_satterthwaite(row, "observed").den_df for row in weights @ whitened_rows]
    margin = np.ptp(df) / 4
    return bool(min(df) - margin < den_df < max(df) + margin)


def _check_hypothesis(
    reported: ReportedFit, term: str, rows: FloatArray
) -> Iterator[Comparison | SkippedField]:
    rank, methods = compute_rank(rows), ("satterthwaite", "kenward_roger")
    for parent in [("f_tests", term), *(("f_tests", term, method) for method in methods)]:
        if (num_df := get_field(reported.record, path := (*parent, "num_df"))) is not None:
            yield Comparison(
                f"num_df of {term}", observed=num_df, expected=rank, tolerance=0, fields=(path,)
            )
    for method in methods[: 2 if reported.solution.case.method == "REML" else 1]:
        if get_field(reported.record, ("f_tests", term, method)) is not None:
            yield from _check_statistics(reported, term, rows, rank, method)


def _check_statistics(
    reported: ReportedFit, term: str, rows: FloatArray, rank: int, method: str
) -> Iterator[Comparison | SkippedField]:
    is_adjusted, label = method == "kenward_roger", method.replace("_", "-").title()
    variants = get_kenward_roger_variants(reported) if is_adjusted else SATTERTHWAITE_VARIANTS
    run_test = cache(lambda test, fit: test(fit, rows))

    def compute_field(field: str, test: WaldTestFunction, fit: ReferenceFit) -> float:
        result = run_test(test, fit)
        return float(result.statistic if field == "F" else result.den_df)

    usual = run_test(variants[0][1], reported.fit)
    f_path, df_path, p_path = (("f_tests", term, method, field) for field in ("F", "den_df", "p"))
    for path in (f_path, df_path):
        if get_field(reported.record, path) is None:
            continue
        matches_moments = is_adjusted or (path == df_path and rank > 1)
        if not usual.den_df > _MIN_DEN_DF * matches_moments:
            yield SkippedField(path, _FEW_DF)
            continue
        quantity, compute_expected = (
            f"{label}'s {path[-1]} for {term}",
            partial(compute_field, path[-1]),
        )
        scale = usual.statistic + (2 if reported.optimum else 0.01) if path == f_path else None
        if path == f_path and not is_adjusted:  # Wald's statistic does not depend on cov(θ̂).
            yield reported.compare_field(
                quantity, path, partial(compute_expected, variants[0][1]), scale=scale
            )
            continue
        result = compare_with_variants(reported, quantity, path, variants, compute_expected, scale)
        yield skip_if_nonlinear(reported, result, path) if path == f_path else result
    yield from compare_derived_number(
        reported, f"{label}'s p for {term}", p_path, partial(fdtrc, rank), (df_path, f_path), 1e-10
    )
