"""The analysis of one data set: a fit, and the tests that were requested with it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from inspect import signature
from typing import TypeVar, get_args

import numpy as np
from numpy.typing import ArrayLike

from lmmcheck.analysis.contrast_tests import ContrastEstimate, estimate_contrast
from lmmcheck.analysis.data_options import DataOptions, read_model_table
from lmmcheck.analysis.nested_comparison import NestedComparison, compare_nested_fits
from lmmcheck.backends import (
    OPTIONAL_FIELDS,
    Estimation,
    FTestResult,
    build_cr2_record,
    build_estimate_fields,
    build_f_test_record,
    build_model_fields,
    build_optional_fields,
    build_prediction_record,
    build_t_test_fields,
    fit_data_set,
    get_kenward_roger_skip_reason,
)
from lmmcheck.data import DataSource, Table, is_missing
from lmmcheck.errors import InputError, locate_errors, suggest_name
from lmmcheck.language import EstimationMethod, Name
from lmmcheck.model import (
    Coding,
    DfMethod,
    Grouping,
    ModelVariables,
    RecordFields,
    build_coding,
    build_contrast_weights,
    build_icc_design,
    find_unit,
    parse_model_spec,
)

_Choice = TypeVar("_Choice", bound=str)


@dataclass(frozen=True, eq=False)
class FitAnalysis:
    estimation: Estimation
    df_method: DfMethod
    alpha: float
    cluster: Grouping | None
    contrasts: tuple[ContrastEstimate, ...]
    comparison: NestedComparison | None
    unit: tuple[Grouping, int] | None  # a grouping and the index of one of its levels
    shows_blups: bool

    @property
    def is_successful(self) -> bool:
        return self.estimation.converged and not (self.comparison and self.comparison.problem)

    def estimate_contrast(self, text: str, df: str | None) -> ContrastEstimate:
        weights = build_contrast_weights(text, self.estimation.coding)
        df_method = self._get_df_method(df)
        return estimate_contrast(weights, self.estimation, df_method, self.alpha, self.cluster)

    def compute_f_test(self, matrix: ArrayLike, df: str | None) -> FTestResult:
        column_count = len(self.estimation.model.names)
        try:
            hypothesis = np.array(matrix, dtype=np.float64, ndmin=2)
        except (TypeError, ValueError):
            hypothesis = np.zeros(())
        if hypothesis.shape[1:] != (column_count,) or not np.isfinite(hypothesis).all():
            raise InputError(
                f"L: Give rows of {column_count} finite numbers, one for each coefficient."
            )
        if not hypothesis.any():
            raise InputError("L: Every entry is zero, so it tests nothing. Give a nonzero row.")
        return self.estimation.compute_f_test(hypothesis, self._get_df_method(df))

    def _get_df_method(self, df: str | None) -> DfMethod:
        return self.df_method if df is None else _resolve_df_method(df, self.estimation.method)

    @cached_property
    def base_fields(self) -> RecordFields:
        """The fields of the fit record that are cheap to compute."""
        return (
            build_model_fields(self.estimation)
            | build_estimate_fields(self.estimation)
            | build_t_test_fields(self.estimation, self.df_method, self.alpha)
        )

    def build_full_record(self) -> RecordFields:
        """Return the fit record, without `unit`."""
        fields, warnings = OPTIONAL_FIELDS, self.base_fields["warnings"]
        skip_reason = get_kenward_roger_skip_reason(self.estimation)
        if skip_reason and self.df_method != "kenward-roger":
            fields, warnings = fields - {"kenward_roger"}, [*warnings, skip_reason]
        return (
            self.base_fields
            | {"kenward_roger": None, "warnings": warnings}
            | build_optional_fields(self.estimation, self.df_method, self.alpha, fields)
            | self._build_requested_fields()
        )

    def build_summary_record(self) -> RecordFields:
        """Return only the fields that the printed summary shows, without `unit`."""
        return {
            **self.base_fields,
            **self._build_requested_fields(),
            "f_tests": build_f_test_record(self.estimation, [self.df_method]),
            "icc_has_slopes": build_icc_design(self.estimation.coding).has_slopes,
            "blups": build_prediction_record(self.estimation) if self.shows_blups else None,
        }

    def _build_requested_fields(self) -> RecordFields:
        cluster, comparison = self.cluster, self.comparison
        return {
            "cr2": build_cr2_record(self.estimation, cluster, self.alpha) if cluster else None,
            "contrasts": [asdict(contrast) for contrast in self.contrasts],
            "comparison": asdict(comparison) if comparison else None,
        }


def analyze_data_set(
    formula: str,
    data: DataSource,
    method: str,
    weights: str | None,
    residual: str | None,
    variance_by: str | None,
    *,
    df: str,
    alpha: float,
    cluster: str | None,
    contrasts: Sequence[str],
    against: str | None,
    unit: str | float | None,
    blups: bool,
    reading: DataOptions,
) -> FitAnalysis:
    """Validate the arguments of `lmmcheck.fit`, and carry it out."""
    criterion: EstimationMethod = _resolve_choice("method", method, get_args(EstimationMethod))
    df_method = _resolve_df_method(df, criterion)
    if not isinstance(alpha, float | int) or not 0 < alpha < 1:
        raise InputError(f"alpha: {alpha!r} is not between 0 and 1. For 95% intervals give 0.05.")
    if not isinstance(cluster, str | None):
        raise InputError(f"cluster: Expected the name of a column, got {cluster!r}.")
    options = {"weights": weights, "residual": residual, "variance_by": variance_by}
    specs = [parse_model_spec(formula, method=criterion, **options)]
    if against is not None:
        with locate_errors("against"):
            specs.append(parse_model_spec(against, method=criterion, **options))
    for name in reading.keys() - DataOptions.__optional_keys__:
        valid_names = [*DataOptions.__annotations__, *signature(analyze_data_set).parameters]
        raise InputError(f"There is no option {name!r}. {suggest_name(name, valid_names)}")
    table = read_model_table(data, specs, cluster, reading)

    # Every argument is validated before the fit, which can be slow.
    coding = build_coding(specs[0], table)
    clusters = None if cluster is None else _build_cluster_grouping(table, coding, cluster)
    contrast_texts = [contrasts] if isinstance(contrasts, str) else contrasts
    all_weights = [build_contrast_weights(text, coding) for text in contrast_texts]
    unit_level = None if unit is None else find_unit(coding.model, unit)

    estimation, comparison = fit_data_set(coding, criterion), None
    if against is not None:
        is_included = np.isin(np.arange(table.row_count), coding.row_indices)[None]
        with locate_errors("against"):
            other_estimation = fit_data_set(build_coding(specs[1], table, is_included), criterion)
            comparison = compare_nested_fits(estimation, other_estimation)
    tests = tuple(
        estimate_contrast(contrast_weights, estimation, df_method, alpha, clusters)
        for contrast_weights in all_weights
    )
    return FitAnalysis(estimation, df_method, alpha, clusters, tests, comparison, unit_level, blups)


def _resolve_choice(option: str, value: object, choices: Sequence[_Choice]) -> _Choice:
    for choice in choices:
        if str(value).casefold().replace("_", "-") == choice.casefold():
            return choice
    raise InputError(f"{option}: {value!r} is not known. {suggest_name(str(value), choices)}")


def _resolve_df_method(df: object, method: EstimationMethod) -> DfMethod:
    df_method: DfMethod = _resolve_choice("df", df, get_args(DfMethod))
    if df_method == "kenward-roger" and method != "REML":
        raise InputError("df: Kenward-Roger is defined for REML fits. Use REML, or satterthwaite.")
    return df_method


def _build_cluster_grouping(table: Table, coding: Coding, cluster: str) -> Grouping:
    # Not the table of `coding`, in which the rows that are in no group share one id.
    table = table.take_rows(coding.row_indices)
    if (has_no_cluster := is_missing(table.get_column(cluster))).any():
        row_number = coding.row_indices[np.argmax(has_no_cluster)] + 1
        raise InputError(
            f"cluster: {cluster!r} is missing in row {row_number}. Fill it, or drop the row."
        )
    clusters = ModelVariables(table, [cluster]).get_grouping((Name(cluster),))
    if len(clusters.levels) < 2:
        raise InputError(f"cluster: {cluster!r} has one level. Name a column that has several.")
    return clusters
